"""The sound check: participants count beeps, and repeat it until they are right."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Self

from analysis.core import quality_rules
from study_app.languages import gettext as _
from study_app.pages.base import Page, PageType, Phase, cache_per_language
from study_app.pages.fields import Fields, PointsField
from study_app.schema.media import Audio
from study_app.schema.participant import Participant, Trial
from study_app.schema.spec import Listening, StudySpec

if TYPE_CHECKING:
    from stimuli.audio.clips.preparing import Clip

BEEP_COUNTS = range(2, 8)


class SoundCheckListening(Listening):
    sound_check: bool = True


class SoundCheckSpec(StudySpec):
    listening: SoundCheckListening = SoundCheckListening()


class SoundCheckPage(PageType[SoundCheckSpec]):
    name, order, spec_model = "sound_check", 70, SoundCheckSpec

    def synthesize_audio(self, previous: Self | None) -> Mapping[str, Clip]:
        from stimuli.audio.clips.listening_checks import synthesize_sound_check

        beep_counts = BEEP_COUNTS if self.spec.listening.sound_check else ()
        return {f"sound_check.{count}": synthesize_sound_check(count) for count in beep_counts}

    def list_pages(self) -> Iterable[Page]:
        if self.spec.listening.sound_check:
            yield Page(self.name, self, Phase.PREPARATION, is_trial=True)

    def get_attempt_index(self, participant: Participant) -> int:
        return participant.page_state.get("sound_check_misses", 0)

    def get_trial_number(self, page: Page, participant: Participant) -> int:
        return self.get_attempt_index(participant) + 1

    def get_expected_answer(self, page: Page, participant: Participant) -> int:
        """Draw each attempt independently, so that a wrong guess rules nothing out."""
        attempt_index = self.get_attempt_index(participant)
        return Random(f"{participant.seed} sound_check {attempt_index}").choice(BEEP_COUNTS)

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return self.find_media(f"sound_check.{self.get_expected_answer(page, participant)}")

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        return self._build_answer_field()

    @cache_per_language
    def _build_answer_field(self) -> Fields:
        return {"answer": PointsField(_("How many beeps did you hear?"), BEEP_COUNTS)}

    def apply_trial(self, page: Page, participant: Participant, trial: Trial) -> None:
        trial.correct = trial.answers["answer"] == self.get_expected_answer(page, participant)
        if not trial.correct:
            participant.page_id = page.id
            participant.update_page_state(sound_check_misses=trial.number)

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        if self.get_attempt_index(participant) >= quality_rules.MIN_SOUND_CHECK_MISSES:
            yield quality_rules.REPEATED_SOUND_CHECK

    def get_page_label(self, page: Page) -> str:
        return _("Sound check")

    def get_scale(self, field_name: str) -> None:
        return None
