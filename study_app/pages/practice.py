"""Practice trials: rating pages whose responses are kept apart from the ratings."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from analysis.core.study_files import WideColumn
from study_app.languages import gettext as _
from study_app.pages.base import Page, Phase, WideReader
from study_app.pages.scaled_task import ScaledBlockSpec
from study_app.pages.scales import ScalesPage, ScalesSpec, build_scale_reader
from study_app.pages.task import PLACEHOLDER
from study_app.schema.keys import AudioFile, Contradiction
from study_app.schema.media import Audio
from study_app.schema.participant import Participant
from study_app.schema.spec import Listening


class PracticeListening(Listening):
    practice: list[AudioFile] = Field(default=[], max_length=20)


class PracticeSpec(ScalesSpec):
    listening: PracticeListening = PracticeListening()


class PracticePage(ScalesPage[PracticeSpec]):
    name, order, spec_model = "practice", 25, PracticeSpec

    def find_contradictions(self) -> Iterable[Contradiction]:
        rating, specs = self.spec.rating, (block.spec for block in self.content.blocks.values())
        scale_sets = (s.resolve_scales(rating) for s in specs if isinstance(s, ScaledBlockSpec))
        is_used = any(scales and scales.scales == rating.scales for scales in scale_sets)
        if self.spec.listening.practice and not is_used:
            message = (
                "These files would be rated on the scales of [rating], which no block uses. "
                "List them in tracks.csv, and in a block with `practice = true`."
            )
            yield Contradiction("listening.practice", message, ("blocks", "rating.scales"))

    def list_pages(self) -> Iterable[Page]:
        for number in range(1, len(self.spec.listening.practice) + 1):
            yield Page(f"practice.{number}", self, Phase.PREPARATION, number, rank=2, is_trial=True)

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return self.find_media(f"listening.practice[{page.number}]")

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        """A practice file has no row in tracks.csv, from which to fill placeholders."""
        return {"question": PLACEHOLDER.sub("…", self.spec.rating.translate_question())}

    def get_page_label(self, page: Page) -> str:
        return _("Practice %(number)s") % {"number": page.number}

    def build_wide_reader(self, column: WideColumn) -> WideReader | None:
        trial_key, points = (self.name, None, column.practice), self.spec.rating.values
        return build_scale_reader(column, trial_key, points) if column.practice else None
