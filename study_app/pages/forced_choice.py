"""The forced-choice task: one track and one option, optionally followed by ratings."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any

from pydantic import Field

from analysis.core.export_schema import CHOICES, TRIAL_COLUMNS
from analysis.core.formatting import format_list
from analysis.core.names import canonicalize_name, join_options
from analysis.core.study_files import TRACKS_FILE, WideColumn
from study_app.languages import gettext as _
from study_app.pages import base
from study_app.pages.base import Cell, Column, LabelGroup, Page, Phase, cache_per_language
from study_app.pages.fields import Fields, Option, OptionsField, translate_text
from study_app.pages.scaled_task import ScaledBlockSpec, ScaledTask
from study_app.pages.scales import RatingScales, ScalesSpec
from study_app.pages.task import Measure
from study_app.schema.blocks import Block
from study_app.schema.keys import Contradiction, Text, find_duplicates, localize_text
from study_app.schema.media import Track
from study_app.schema.participant import Participant, Trial

# The field stores the option's number from 1, which a corrected option text does not change.
_FIELD = "choice"


class ChoiceBlockSpec(ScaledBlockSpec):
    """`question` introduces the options. Ratings follow only if the block lists `scales`."""

    tag = "forced_choice"

    options: list[Text] = Field(min_length=2, max_length=30)
    shuffle_options: bool = True
    expected_column: str | None = None
    rating_question: Text | None = None

    def list_overrides(self) -> dict[str, Any]:
        return super().list_overrides() | {"question": self.rating_question}

    def resolve_scales(self, defaults: RatingScales) -> RatingScales | None:
        return super().resolve_scales(defaults) if self.scales else None


class ForcedChoicePage(ScaledTask[ScalesSpec]):
    name, order, export_file = "forced_choice", 21, CHOICES

    @cached_property
    def options(self) -> dict[str, list[str]]:
        """Each block's options in the main language, which the export uses."""
        language = self.spec.main_language
        return {b.name: [localize_text(o, language) for o in b.spec.options] for b in self.blocks}

    @cached_property
    def expected_numbers(self) -> dict[tuple[str, str], int]:
        """The expected option's number by block and track, or 0 if the value is no option."""
        numbers = {}
        for block in self.blocks:
            options = self.options[block.name]
            for track in block.tracks if block.spec.expected_column else ():
                if text := track.get_text(block.spec.expected_column):
                    option = _match_option(text, options)
                    numbers[block.name, track.name] = options.index(option) + 1 if option else 0
        return numbers

    def list_questions(self, block: Block[Any]) -> dict[str, Text | None]:
        keys = ("question", "rating_question")
        return {f"{block.key}.{key}": getattr(block.spec, key) for key in keys}

    def find_contradictions(self) -> Iterable[Contradiction]:
        yield from super().find_contradictions()
        for block in self.blocks:
            for key, message in self._check_block(block):
                dependencies = (TRACKS_FILE,) if key == "expected_column" else ()
                yield Contradiction(f"{block.key}.{key}", message, dependencies)

    def _check_block(self, block: Block[ChoiceBlockSpec]) -> Iterable[tuple[str, str]]:
        spec, options = block.spec, self.options[block.name]
        versions = ([localize_text(o, code) for o in spec.options] for code in self.spec.languages)
        for option in dict.fromkeys(o for texts in versions for o in find_duplicates(texts)):
            yield "options", f"{option!r} is listed twice. Remove one."
        if _FIELD in (spec.scales or ()):
            yield "scales", f"The choice itself is called {_FIELD!r}. Use another name."
        for key, value in spec.list_overrides().items() if not spec.scales else ():
            if value is not None:
                message = "This is a key of the ratings that follow the choice. Add `scales`."
                yield "rating_question" if key == "question" else key, message
        if (column := spec.expected_column) is None:
            return
        if block.tracks and not any(track.get_text(column) for track in block.tracks):
            yield "expected_column", f"tracks.csv has no values in {column!r}. Add that column."
        numbers = self.expected_numbers
        tracks = (track for track in block.tracks if numbers.get((block.name, track.name)) == 0)
        if values := [f"{track.get_text(column)!r} for {track.name!r}" for track in tracks]:
            message = f"tracks.csv expects {format_list(values, 6)}."
            remedy = f"Use one of the options ({', '.join(options)}), or leave the cell blank."
            yield "expected_column", f"{message} {remedy}"

    def get_locked_values(self) -> dict[str, Any]:
        """Lock the expected options by number, so that they can follow a corrected text."""
        locked_values = super().get_locked_values()
        for block in self.blocks:
            expected = {n: self.expected_numbers.get((block.name, n)) for n in block.track_indexes}
            locked_values[f"{block.key}.expected_column"] = expected
            locked_values[f"{block.key}.options"] = len(block.spec.options)
        return locked_values

    def list_label_groups(self) -> Iterable[LabelGroup]:
        for block in self.blocks:
            numbers = range(1, len(block.spec.options) + 1)
            yield LabelGroup([f"{block.key}.options[{number}]" for number in numbers], "options")
        keys = [key for block in self.blocks for key in self.list_questions(block)]
        yield LabelGroup(keys, "questions")

    def describe_block(self, block: Block[Any]) -> str:
        return f"a choice of {', '.join(self.options[block.name])}"

    def _list_displayed_numbers(self, block: Block[Any], participant: Participant) -> list[int]:
        """Return the option numbers in the participant's order, which is the same on every page."""
        numbers = list(range(1, len(block.spec.options) + 1))
        if block.spec.shuffle_options:
            Random(f"{participant.seed} options").shuffle(numbers)
        return numbers

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        assert page.block
        spec = page.block.spec
        question = self.format_question(spec.question, page, participant)
        choices = [
            Option(number, number, translate_text(spec.options[number - 1]))
            for number in self._list_displayed_numbers(page.block, participant)
        ]
        field = OptionsField(question or _("Which of these fits best?"), choices)
        return {_FIELD: field} | super().build_fields(page, participant)

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        assert page.block
        question = self.format_question(page.block.spec.rating_question, page, participant)
        return super().get_template_values(page, participant) | {"rating_question": question}

    def apply_trial(self, page: Page, participant: Participant, trial: Trial) -> None:
        assert page.block
        if expected := self.expected_numbers.get((page.block.name, trial.stimuli[0])):
            trial.correct = trial.answers[_FIELD] == expected
        trial.details["option_order"] = self._list_displayed_numbers(page.block, participant)

    @cache_per_language
    def list_measures(self, block: Block[Any]) -> list[Measure]:
        option_shares = [Measure(translate_text(option)) for option in block.spec.options]
        return option_shares + super().list_measures(block)

    def describe_measures(self, block: Block[Any]) -> str:
        return _(
            "Listeners, the share who chose each option and any mean ratings, of usable finishers."
        )

    def find_expected_measure(self, block: Block[Any], track: Track) -> int | None:
        number = self.expected_numbers.get((block.name, track.name))
        return number - 1 if number else None

    def list_responses(self, block: Block[Any], trial: Trial) -> list[tuple[str, Cell]]:
        options = list(map(translate_text, block.spec.options))
        responses: list[tuple[str, Cell]] = [(_("Choice"), options[trial.answers[_FIELD] - 1])]
        if block.spec.expected_column:
            number = self.expected_numbers.get((block.name, trial.stimuli[0]))
            responses.append((_("Expected"), options[number - 1] if number else None))
        return responses + super().list_responses(block, trial)

    def measure_trial(self, block: Block[Any], trial: Trial) -> list[list[int]]:
        (ratings,) = super().measure_trial(block, trial)
        numbers = range(1, len(block.spec.options) + 1)
        return [[*(int(number == trial.answers[_FIELD]) for number in numbers), *ratings]]

    def format_answers(self, block: Block[Any], answers: dict[str, Any]) -> dict[str, Cell]:
        choice = self.options[block.name][answers[_FIELD] - 1]
        return {_FIELD: choice} | super().format_answers(block, answers)

    def get_block_facts(self, block: Block[Any]) -> dict[str, Any]:
        return {"options": self.options[block.name]} | super().get_block_facts(block)

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        if not (blocks := self.scored_blocks):
            return {}
        language = self.spec.main_language
        questions = {b.name: localize_text(b.spec.question or "", language) for b in blocks}
        question = base.join_by_block(questions)
        options = base.join_by_block({b.name: "; ".join(self.options[b.name]) for b in blocks})
        text_keys = tuple(f"{b.key}.{key}" for b in blocks for key in ("question", "options"))
        meaning = "The option chosen." + (question and f" Asked: {question}")
        columns = {
            "participant": Column(TRIAL_COLUMNS["participant"]),
            "block": Column(TRIAL_COLUMNS["block"], "; ".join(questions)),
            "track": Column("The track, as in tracks.csv."),
            "choice": Column(meaning, options, text_keys),
            "expected": Column("The option expected for this track; empty without one.", options),
            "correct": Column("1 if the expected option was chosen, 0 if not; empty without one."),
            "choice_position": Column("Position of the chosen option on the page, from 1."),
            "option_order": Column("The options as displayed, separated by semicolons."),
            **{name: Column(TRIAL_COLUMNS[name]) for name in base.TIMING_COLUMNS},
        }
        described_columns = {(CHOICES, name): column for name, column in columns.items()}
        return described_columns | self.describe_sample_column(CHOICES)

    def build_export_rows(self, code: str, trial: Trial) -> Iterable[Sequence[Cell]]:
        block, (track,), number = str(trial.block), trial.stimuli, trial.answers[_FIELD]
        options, order = self.options[block], trial.details["option_order"]
        expected = self.expected_numbers.get((block, track))
        yield (
            *(code, block, track, options[number - 1]),
            *((options[expected - 1], int(number == expected)) if expected else (None, None)),
            *(order.index(number) + 1, join_options(options[n - 1] for n in order)),
            *(trial.number, trial.listened_s, trial.plays, trial.response_s),
            *self.get_sample_cells(trial),
        )

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        for block in self.scored_blocks:
            for name in block.track_indexes:
                label = f"{block.name}_{name}_choice"
                yield Phase.BLOCKS, WideColumn(label=label, block=block.name, response=name)

    def build_wide_reader(self, column: WideColumn) -> base.WideReader | None:
        """Write the option's number, as PsyToolkit does."""
        if column.block not in self.options or column.response is None:
            return None
        trial_key = self.name, column.block, column.response

        def read_cell(_participant: Participant, trials: base.TrialIndex) -> Cell:
            return trials[trial_key].answers[_FIELD] if trial_key in trials else None

        return read_cell

    def simulate_trials(
        self, pages: list[Page], participant: Participant, simulation: base.Simulation
    ) -> list[dict[str, Any]]:
        """Choose the expected option half of the time, and otherwise any option."""
        trials = super().simulate_trials(pages, participant, simulation)
        for page, answers in zip(pages, trials, strict=True):
            assert page.block
            expected = self.expected_numbers.get(
                (page.block.name, page.get_stimuli(participant)[0])
            )
            guess = simulation.random.randint(1, len(page.block.spec.options))
            answers[_FIELD] = simulation.random.choice([expected or guess, guess])
        return trials


def _match_option(text: str, options: list[str]) -> str | None:
    """Return the one option that `text` names: exactly, or else ignoring case and accents."""
    if text in options:
        return text
    matches = [option for option in options if canonicalize_name(option) == canonicalize_name(text)]
    return matches[0] if len(matches) == 1 else None
