"""[[info_pages]] and a block's `instructions`: a text to read, with optional audio."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from analysis.core.study_files import StrictModel
from study_app.languages import gettext as _
from study_app.pages.base import Page, PageType, Phase, Playback
from study_app.schema.keys import AudioFile, Contradiction, Text, check_group_names
from study_app.schema.media import Audio
from study_app.schema.participant import Participant
from study_app.schema.spec import StudySpec

# By `before`: the phase, and the rank. Among the tracks, an attention check comes first.
_POSITIONS = {
    "questions": (Phase.OPENING, -1),
    "instructions": (Phase.INSTRUCTIONS, -1),
    "tracks": (Phase.BLOCKS, 1),
}


class Information(StrictModel):
    text: Text
    file: AudioFile | None = None
    before: Literal["questions", "instructions", "tracks"] = "tracks"
    after: int = Field(default=0, ge=0)
    groups: list[str] = []


class InformationSpec(StudySpec):
    info_pages: list[Information] = Field(default=[], max_length=50)


class InformationPage(PageType[InformationSpec]):
    name, order, spec_model = "info", 40, InformationSpec

    def find_contradictions(self) -> Iterable[Contradiction]:
        for number, information in enumerate(self.spec.info_pages, 1):
            key = f"info_pages[{number}].after"
            if information.after and information.before != "tracks":
                message = "A page among the tracks takes no `before`. Remove one of the two."
                yield Contradiction(key, message)
            yield from self.check_position(key, information.after)
            groups_key = f"info_pages[{number}].groups"
            yield from check_group_names(groups_key, information.groups, self.spec.groups)

    def list_pages(self) -> Iterable[Page]:
        for number, information in enumerate(self.spec.info_pages, 1):
            phase, rank = _POSITIONS[information.before]
            options: dict[str, Any] = {"after": information.after, "groups": information.groups}
            yield Page(f"info.{number}", self, phase, number, rank=rank, **options)
        for block in self.content.blocks.values():
            if block.spec.instructions:
                yield Page(f"instructions.{block.name}", self, Phase.BLOCKS, 0, block=block)

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        if page.block:
            return {"text": page.block.spec.instructions}
        return {"text": self.spec.info_pages[page.number - 1].text}

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return self.find_media(f"info_pages[{page.number}].file")

    def get_playback(self, page: Page) -> Playback:
        return Playback(min_fraction=0.0, is_skippable=True)

    def get_page_label(self, page: Page) -> str:
        if page.block:
            return f"{page.block.name}: {_('What to do')}"
        return _("Information page %(number)s") % {"number": page.number}
