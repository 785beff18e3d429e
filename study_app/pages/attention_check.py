"""[[attention_checks]]: a page like a rating page that asks for one point on every scale."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from analysis.core import quality_rules
from analysis.core.names import TASTES
from analysis.core.study_files import MAX_BUTTONS, StrictModel
from study_app.languages import gettext as _
from study_app.pages.base import Cell, ExclusionReason, Page, Phase, cache_per_language
from study_app.pages.fields import translate_text
from study_app.pages.scaled_task import ScaledBlockSpec
from study_app.pages.scales import RatingScales, ScalesPage, ScalesSpec
from study_app.schema.blocks import Block
from study_app.schema.keys import AudioFile, Contradiction, Text
from study_app.schema.media import Audio
from study_app.schema.participant import Participant, Trial
from study_app.schema.recruitment import Outcome
from study_app.schema.spec import ExclusionRules

_INTEGER = re.compile(r"-?\d+")
# The one scale of a check in a study that has none to imitate.
_FALLBACK_SCALE = "answer"


class AttentionCheck(StrictModel):
    substitute: ClassVar = {"answer": 1}

    answer: int
    text: Text | None = None
    file: AudioFile | None = None
    after: int | None = Field(default=None, ge=0)


class AttentionExclusionRules(ExclusionRules):
    failed_checks: int | None = Field(default=None, ge=1)


class AttentionSpec(ScalesSpec):
    attention_checks: list[AttentionCheck] = Field(default=[], max_length=20)
    exclude: AttentionExclusionRules = AttentionExclusionRules()


def _count_failures(participant: Participant) -> int:
    return participant.page_state.get("failed_checks", 0)


class AttentionCheckPage(ScalesPage[AttentionSpec]):
    name, order, spec_model = "attention", 50, AttentionSpec
    payment_state_keys = ("failed_checks",)

    @cached_property
    def _imitated_scales(self) -> RatingScales | None:
        """[rating] if it lists scales, or else the first block's that can show the checks."""
        defaults, answers = self.spec.rating, {check.answer for check in self.spec.attention_checks}
        if defaults.scales != list(TASTES):
            return defaults
        specs = (block.spec for block in self.content.scored_blocks)
        for spec in (spec for spec in specs if isinstance(spec, ScaledBlockSpec)):
            scales = spec.resolve_scales(defaults)
            has_answers = scales and scales.points <= MAX_BUTTONS and answers <= set(scales.values)
            if has_answers or scales is defaults:
                return scales
        return None

    @cache_per_language
    def get_scales(self, block: Block[Any] | None) -> RatingScales:
        keys = {"scales": [_FALLBACK_SCALE], "labels": {_FALLBACK_SCALE: _("Your answer")}}
        return self._imitated_scales or self.spec.rating.model_copy(update=keys)

    def find_contradictions(self) -> Iterable[Contradiction]:
        points = (self._imitated_scales or self.spec.rating).values
        checks = self.spec.attention_checks
        for number, check in enumerate(checks, 1):
            key = f"attention_checks[{number}]"
            if check.answer not in points:
                message = f"This is off the scale. Give a point from {points[0]} to {points[-1]}."
                dependencies = ("rating.points", "rating.first_point", "blocks", key)
                yield Contradiction(f"{key}.answer", message, dependencies)
            yield from self.check_position(f"{key}.after", check.after)
        if (self.spec.exclude.failed_checks or 0) > len(checks):
            message = (
                "The study has fewer attention checks than this. Add some, or lower the number."
            )
            yield Contradiction("exclude.failed_checks", message, ("attention_checks",))

    def list_load_remarks(self) -> Iterable[str]:
        is_prolific = self.spec.recruitment and self.spec.recruitment.platform == "prolific"
        if is_prolific and self.spec.exclude.failed_checks == 1:
            yield (
                "One failed check excludes a participant from the analysis. In a study of 5 "
                "minutes or more, Prolific allows a rejection only after two."
            )

    def list_pages(self) -> Iterable[Page]:
        for number in range(1, len(self.spec.attention_checks) + 1):
            yield Page(f"attention.{number}", self, Phase.BLOCKS, number, is_trial=True)

    def get_position(self, page: Page, trial_count: int) -> int:
        after, spacing = (
            self._get_check(page).after,
            trial_count / (len(self.spec.attention_checks) + 1),
        )
        return round(spacing * page.number) if after is None else min(after, trial_count)

    def _get_check(self, page: Page) -> AttentionCheck:
        return self.spec.attention_checks[page.number - 1]

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return self.find_media(f"attention_checks[{page.number}].file")

    @cache_per_language
    def _name_expected_points(self, page: Page) -> dict[str, str | None]:
        """Return each scale's label for the expected point, or None where a number must name it.

        That is where it has no label or a repeated one, or the check's text omits the label.
        """
        check, rating = self._get_check(page), self.get_scales(None)
        custom_text = translate_text(check.text).casefold()
        names: dict[str, str | None] = dict.fromkeys(rating.scales)
        for scale in rating.scales:
            if not (labels := rating.translate_anchors(scale)[0]):
                continue
            label = labels[rating.values.index(check.answer)]
            # A second number beside a numeric label would be the ambiguous one.
            has_numeric_labels = all(map(_INTEGER.search, labels))
            is_quoted = re.search(rf"(?<!\w){re.escape(label.casefold())}(?!\w)", custom_text)
            if labels.count(label) == 1 and (not custom_text or is_quoted or has_numeric_labels):
                names[scale] = label
        return names

    def list_numbered_scales(self, page: Page) -> Collection[str]:
        return [scale for scale, name in self._name_expected_points(page).items() if name is None]

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        check, names = self._get_check(page), self._name_expected_points(page)
        point_names = {scale: name or str(check.answer) for scale, name in names.items()}
        return {"check": check, "point_names": point_names}

    def apply_trial(self, page: Page, participant: Participant, trial: Trial) -> None:
        trial.correct = set(trial.answers.values()) == {self._get_check(page).answer}
        if not trial.correct:
            participant.update_page_state(failed_checks=_count_failures(participant) + 1)

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        if _count_failures(participant):
            yield quality_rules.FAILED_CHECK

    def get_outcome(self, participant: Participant) -> Outcome | None:
        limit = self.spec.exclude.failed_checks
        return "failed_checks" if limit and _count_failures(participant) >= limit else None

    def list_exclusion_reasons(self, participant: Participant) -> Iterable[ExclusionReason]:
        if self.get_outcome(participant):
            check_count = len(self.spec.attention_checks)
            counts = {"failed_count": _count_failures(participant), "check_count": check_count}
            yield quality_rules.FAILED_CHECKS_REASON, counts

    def get_page_label(self, page: Page) -> str:
        return _("Attention check %(number)s") % {"number": page.number}

    def get_participant_cells(self, participant: Participant) -> dict[str, Cell]:
        return {"failed_checks": _count_failures(participant)}
