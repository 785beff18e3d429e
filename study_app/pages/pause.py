"""A timed pause before each trial of a block with `pause_seconds`, to rinse between samples."""

import time
from collections.abc import Iterable
from typing import Any

from study_app.languages import gettext as _
from study_app.pages.base import Page, PageType, Phase
from study_app.pages.sound_check import SoundCheckSpec
from study_app.pages.task import is_block_trial
from study_app.schema.keys import Contradiction
from study_app.schema.participant import Participant


class PausePage(PageType[SoundCheckSpec]):
    name, order = "pause", 80

    @property
    def is_timed(self) -> bool:
        """`min_fraction = 0` with `sound_check = false` removes every wait."""
        return self.spec.listening.min_fraction > 0 or self.spec.listening.sound_check

    def find_contradictions(self) -> Iterable[Contradiction]:
        for block in self.content.blocks.values():
            if block.spec.pause_text and not block.spec.pause_seconds:
                message = "The block has no pause. Add `pause_seconds`, or remove this key."
                yield Contradiction(f"{block.key}.pause_text", message)

    def list_load_remarks(self) -> Iterable[str]:
        if not self.is_timed and any(block.pause_seconds for block in self.spec.blocks):
            yield "With min_fraction = 0 and sound_check = false, pauses are shown but not timed."

    def list_pages(self) -> Iterable[Page]:
        for block in self.content.blocks.values():
            for n in range(1, block.trial_count + 1) if block.spec.pause_seconds else ():
                yield Page(f"pause.{block.name}.{n}", self, Phase.BLOCKS, n, rank=-1, block=block)

    def is_skipped(self, page: Page, participant: Participant) -> bool:
        """Skip the pause before the participant's first block trial, when nothing was tasted."""
        earlier_ids = participant.page_ids[: participant.page_ids.index(page.id)]
        return not any(map(is_block_trial, earlier_ids))

    def get_min_seconds(self, page: Page) -> float:
        return page.block.spec.pause_seconds if page.block and self.is_timed else 0.0

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        # A preview has no `answered_at`.
        elapsed = max(0.0, time.time() - participant.answered_at) if participant.answered_at else 0
        return {"remaining_seconds": round(max(0.0, self.get_min_seconds(page) - elapsed), 2)}

    def get_page_label(self, page: Page) -> str:
        assert page.block
        return f"{page.block.name}: {_('Short pause')} {page.number}"
