"""A study's design: its content, compiled to a timeline of pages."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, cast

from pydantic import field_validator

from study_app.pages.base import Page, PageType, Phase
from study_app.pages.consent import ConsentPage
from study_app.pages.registry import get_spec_model, list_page_types
from study_app.pages.task import Task
from study_app.schema.blocks import Block
from study_app.schema.content import StudyContent
from study_app.schema.spec import StudySpec


def _arrange_pages(pages: list[Page], blocks: list[Block[Any]]) -> list[Page]:
    """Order the `pages` that belong to one of `blocks`, or to none."""
    # By block: the number of scored trials before it, and its index.
    offsets, trial_count = {}, 0
    for index, block in enumerate(blocks):
        offsets[block] = trial_count, index
        trial_count += 0 if block.spec.practice else block.trial_count
    first_scored_index = next((i for i, b in enumerate(blocks) if not b.spec.practice), len(blocks))

    def get_sort_key(page: Page) -> tuple[float, ...]:
        if page.phase != Phase.BLOCKS:
            return page.phase, page.rank
        if page.block is None:
            # Directly after a scored trial, or else after the opening practice.
            after = page.type.get_position(page, trial_count)
            return page.phase, after, -1 if after else first_scored_index - 0.5, 0, page.rank
        after, index = offsets[page.block]
        after += 0 if page.block.spec.practice else max(0, page.number - 1)
        return page.phase, after, index, page.number, page.rank

    return sorted((p for p in pages if p.block is None or p.block in offsets), key=get_sort_key)


class Design(StudyContent, frozen=True):
    @field_validator("spec", mode="before")
    @classmethod
    def _validate_with_all_keys(cls, spec: Any) -> StudySpec:
        return get_spec_model().model_validate(spec)

    @cached_property
    def page_types(self) -> dict[str, PageType[Any]]:
        return {page_type.name: page_type(self) for page_type in list_page_types()}

    @property
    def consent(self) -> ConsentPage:
        return cast(ConsentPage, self.page_types[ConsentPage.name])

    def get_task(self, block: Block[Any]) -> Task[Any]:
        return cast(Task[Any], self.page_types[block.spec.task])

    @cached_property
    def timeline(self) -> dict[str, Page]:
        """Every page after consent that any participant can get, by ID and in the default order."""
        pages = [page for page_type in self.page_types.values() for page in page_type.list_pages()]
        return {page.id: page for page in _arrange_pages(pages, list(self.blocks.values()))}

    def build_sequence(self, group: str | None, blocks: list[Block[Any]]) -> list[str]:
        """Return the page IDs of a participant in `group` who gets `blocks` in this order."""
        pages = [page for page in self.timeline.values() if not page.groups or group in page.groups]
        return [page.id for page in _arrange_pages(pages, blocks)]

    def list_target_scales(self, invalid_keys: Collection[str] = ()) -> list[str]:
        return [
            scale
            for page_type in self.page_types.values()
            for key, scales in page_type.get_target_scales().items()
            if key not in invalid_keys
            for scale in scales
        ]
