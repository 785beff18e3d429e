"""The page that explains the task, before the listening checks."""

from collections.abc import Iterable
from typing import Any

from study_app.languages import gettext as _
from study_app.pages.base import Page, PageType, Phase
from study_app.schema.blocks import DEFAULT_TASK
from study_app.schema.keys import Text
from study_app.schema.participant import Participant
from study_app.schema.spec import StudySpec


class InstructionsSpec(StudySpec):
    instructions: Text | None = None


class InstructionsPage(PageType[InstructionsSpec]):
    name, order, spec_model = "instructions", 10, InstructionsSpec

    def list_pages(self) -> Iterable[Page]:
        yield Page(self.name, self, Phase.INSTRUCTIONS)

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        is_rating = all(block.spec.task == DEFAULT_TASK for block in self.content.blocks.values())
        return {
            "rates_pieces": is_rating and self.content.has_only_pieces,
            "trial_count": self.content.trial_counts[participant.group],
        }

    def get_page_label(self, page: Page) -> str:
        return _("What to do")
