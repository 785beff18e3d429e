"""The headphone test: a volume page, an example, and Huggins-pitch trials."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator

from analysis.core import quality_rules
from analysis.core.export_schema import PARTICIPANTS
from analysis.core.study_files import WideColumn
from analysis.psytoolkit.layout import HEADPHONE_SCORE
from study_app.languages import gettext as _
from study_app.pages import base
from study_app.pages.base import Cell, Column, Page, PageType, Phase, cache_per_language
from study_app.pages.fields import Fields, PointsField
from study_app.schema.keys import Contradiction
from study_app.schema.media import Audio
from study_app.schema.participant import Participant, Trial
from study_app.schema.spec import ExclusionRules, Listening, StudySpec

if TYPE_CHECKING:
    from stimuli.audio.clips.preparing import Clip

HEADPHONE_TRIALS = 6
_NOISES = range(1, 4)
_EXAMPLE_ANSWER = 2
_DEFAULT_ATTEMPTS = 2
# Page IDs, and the keys of their audio.
_CALIBRATION, _EXAMPLE = "headphones.calibration", "headphones.example"


class HeadphoneListening(Listening):
    headphone_test: Literal["off", "flag", "screen_out"] = "off"
    headphone_pass_mark: int = Field(default=HEADPHONE_TRIALS, ge=1, le=HEADPHONE_TRIALS)
    headphone_attempts: int | None = Field(default=None, ge=1, le=5)

    @field_validator("headphone_test", mode="before")
    @classmethod
    def _convert_boolean(cls, value: Any) -> Any:
        return ("flag" if value else "off") if isinstance(value, bool) else value


class HeadphoneExclusionRules(ExclusionRules):
    failed_headphone_test: bool = False


class HeadphoneSpec(StudySpec):
    listening: HeadphoneListening = HeadphoneListening()
    exclude: HeadphoneExclusionRules = HeadphoneExclusionRules()


def _get_score(participant: Participant) -> int | None:
    """Return the last attempt's number of correct answers, or None until the test has ended."""
    return participant.page_state.get("headphone_score")


class HeadphoneCheckPage(PageType[HeadphoneSpec]):
    name, order, spec_model = "headphones", 60, HeadphoneSpec

    @property
    def is_enabled(self) -> bool:
        return self.spec.listening.headphone_test != "off"

    @property
    def has_training(self) -> bool:
        """A design stored at database revision 0002 has no training pages, and a single attempt."""
        return _EXAMPLE in self.content.media

    @property
    def max_attempts(self) -> int:
        default = _DEFAULT_ATTEMPTS if self.has_training else 1
        return self.spec.listening.headphone_attempts or default

    def find_contradictions(self) -> Iterable[Contradiction]:
        if self.spec.exclude.failed_headphone_test and not self.is_enabled:
            message = 'There is no headphone test. Add `headphone_test = "flag"` under [listening].'
            dependencies = ("listening.headphone_test",)
            yield Contradiction("exclude.failed_headphone_test", message, dependencies)
        recruitment = self.spec.recruitment
        if not recruitment or self.spec.listening.headphone_test != "screen_out":
            return
        outcomes = recruitment.codes | recruitment.links
        # SONA has no outcome for a screen-out, and a panel without `finished` expects none at all.
        expects_outcome = recruitment.platform != "sona" and "finished" in outcomes
        if expects_outcome and "screened_out" not in outcomes:
            message = (
                "Those who fail the headphone test would have no code or link to return with. "
                'Add `screened_out`, or set `headphone_test = "flag"` under [listening].'
            )
            yield Contradiction(f"recruitment.{'codes' if recruitment.codes else 'links'}", message)

    def synthesize_audio(self, previous: Self | None) -> Mapping[str, Clip]:
        from stimuli.audio.clips import listening_checks as checks

        if not self.is_enabled:
            return {}
        clips = {
            f"headphones.{index + 1}.{answer}": checks.synthesize_huggins_trial(answer - 1, index)
            for index in range(HEADPHONE_TRIALS)
            for answer in _NOISES
        }
        # A reload with an unchanged [listening] must not change the procedure.
        if previous and not previous.has_training:
            # A download renames the practice files, so their names are no change.
            old, new = (p.spec.listening.model_dump(exclude={"practice"}) for p in (previous, self))
            if old == new:
                return clips
        example = checks.synthesize_huggins_trial(_EXAMPLE_ANSWER - 1, seed=HEADPHONE_TRIALS)
        return clips | {_CALIBRATION: checks.synthesize_calibration_noise(), _EXAMPLE: example}

    def list_pages(self) -> Iterable[Page]:
        for page_id in (_CALIBRATION, _EXAMPLE) if self.has_training else ():
            yield Page(page_id, self, Phase.PREPARATION, rank=1)
        for n in range(1, HEADPHONE_TRIALS + 1) if self.is_enabled else ():
            yield Page(f"headphones.{n}", self, Phase.PREPARATION, n, rank=1, is_trial=True)

    def get_attempt_index(self, participant: Participant) -> int:
        return participant.page_state.get("failed_headphone_attempts", 0)

    def get_trial_number(self, page: Page, participant: Participant) -> int:
        return self.get_attempt_index(participant) * HEADPHONE_TRIALS + page.number

    def get_expected_answer(self, page: Page, participant: Participant) -> int:
        trial_number = self.get_trial_number(page, participant)
        return Random(f"{participant.seed} headphones {trial_number}").choice(_NOISES)

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        suffix = f".{self.get_expected_answer(page, participant)}" if page.is_trial else ""
        return self.find_media(page.id + suffix)

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        return self._build_answer_field() if page.is_trial else {}

    @cache_per_language
    def _build_answer_field(self) -> Fields:
        return {"answer": PointsField(_("Which noise had the hidden tone?"), _NOISES)}

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        constants = {"example_answer": _EXAMPLE_ANSWER, "trial_count": HEADPHONE_TRIALS}
        return constants | {"is_example": page.id == _EXAMPLE}

    def apply_trial(self, page: Page, participant: Participant, trial: Trial) -> None:
        trial.correct = trial.answers["answer"] == self.get_expected_answer(page, participant)
        score = participant.page_state.get("headphones_correct", 0) + trial.correct
        participant.update_page_state(headphones_correct=score)
        if page.number < HEADPHONE_TRIALS:
            return
        attempt_count = self.get_attempt_index(participant) + 1
        has_passed = score >= self.spec.listening.headphone_pass_mark
        if not has_passed and attempt_count < self.max_attempts:
            participant.update_page_state(
                failed_headphone_attempts=attempt_count, headphones_correct=0
            )
            participant.page_id = next(iter(self.list_pages())).id
            return
        participant.update_page_state(headphone_score=score)
        if not has_passed and self.spec.listening.headphone_test == "screen_out":
            participant.status, participant.page_id = "screened_out", page.id

    def explain_screen_out(self, participant: Participant) -> str | None:
        if _get_score(participant) is None:
            return None
        return _(
            "This study needs stereo headphones, and the check could not confirm them, "
            "so it ends here."
        )

    def _has_failed(self, participant: Participant) -> bool:
        score = _get_score(participant)
        return score is not None and score < self.spec.listening.headphone_pass_mark

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        if self._has_failed(participant):
            yield quality_rules.FAILED_HEADPHONE_TEST

    def list_exclusion_reasons(self, participant: Participant) -> Iterable[base.ExclusionReason]:
        if self.spec.exclude.failed_headphone_test and self._has_failed(participant):
            yield quality_rules.HEADPHONE_REASON, {}

    def get_page_label(self, page: Page) -> str:
        if page.is_trial:
            return _("Headphone check %(number)s") % {"number": page.number}
        return _("Headphone example") if page.id == _EXAMPLE else _("Headphone volume")

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        if not self.is_enabled:
            return {}
        pass_mark = self.spec.listening.headphone_pass_mark
        return {
            (PARTICIPANTS, "headphone_score"): Column(values=f"{pass_mark} or more is a pass"),
            (PARTICIPANTS, "headphone_attempts"): Column(values=f"At most {self.max_attempts}"),
        }

    def get_participant_cells(self, participant: Participant) -> dict[str, Cell]:
        if (score := _get_score(participant)) is None:
            return {}
        attempt_count = self.get_attempt_index(participant) + 1
        return {"headphone_score": score, "headphone_attempts": attempt_count}

    def get_scale(self, field_name: str) -> None:
        return None

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        if self.is_enabled:
            yield Phase.CLOSING, WideColumn(label=HEADPHONE_SCORE, item=0, question=HEADPHONE_SCORE)

    def build_wide_reader(self, column: WideColumn) -> base.WideReader | None:
        if column.question != HEADPHONE_SCORE:
            return None
        return lambda participant, _answers: _get_score(participant)
