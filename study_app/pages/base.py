"""The interface between a page type and the rest of the study app."""

from annotationlib import get_annotations
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from functools import wraps
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, NamedTuple, Self, cast

import numpy as np

from analysis.core import export_schema
from analysis.core.names import join_options
from analysis.core.study_files import TRACKS_FILE, WideColumn
from study_app.languages import get_cache_key
from study_app.pages.fields import Fields
from study_app.schema.blocks import Block
from study_app.schema.content import StudyContent
from study_app.schema.keys import Contradiction, Text, find_values, format_key
from study_app.schema.media import Audio, Image
from study_app.schema.participant import Answer, Participant, Trial
from study_app.schema.recruitment import Outcome
from study_app.schema.spec import StudySpec

if TYPE_CHECKING:
    from stimuli.audio.clips.preparing import Clip

type Answers = dict[str, Answer]
type Cell = str | int | float | None
# A participant's trial rows, with `stimuli` and `answers`. The key is the page type, the block, and
# either the first stimulus or the number from 1 among the trials with that type and block.
type TrialIndex = dict[tuple[str, str | None, str | int | None], Any]
type WideReader = Callable[[Participant, TrialIndex], Cell]
# A template from `analysis.core.quality_rules`, and the values of its fields.
type ExclusionReason = tuple[str, dict[str, Any]]


TIMING_COLUMNS = ("position", "listened_s", "plays", "response_s")


class Phase(IntEnum):
    """The parts of the timeline, in order."""

    OPENING = 1
    INSTRUCTIONS = 2
    PREPARATION = 3
    BLOCKS = 4
    CLOSING = 5


@dataclass(frozen=True, eq=False)
class Page:
    """An entry of the timeline. Participants store `id`, so it must not change between versions."""

    id: str
    type: PageType[Any]
    phase: Phase
    # Distinguishes the pages of one type or one block, from 1.
    number: int = 1
    _: KW_ONLY
    # In `Phase.BLOCKS`, how many scored trials precede a page that belongs to no block.
    after: int = 0
    # Orders the pages that have the same `phase` and `after`, or `block` and `number`.
    rank: int = 0
    block: Block[Any] | None = None
    # Empty for every group.
    groups: Sequence[str] = ()
    # Whether the response is stored as a trial, with listening enforced.
    is_trial: bool = False

    @property
    def is_scored(self) -> bool:
        """Whether the page is a trial of a block that is not practice."""
        return bool(self.is_trial and self.block and not self.block.spec.practice)

    def get_stimuli(self, participant: Participant) -> list[str]:
        if not (self.block and self.is_trial):
            return []
        return participant.stimuli[self.block.name][self.number - 1]

    def get_sample(self, participant: Participant) -> str:
        """Return the code of the sample that is tasted on this page, or "" if there is none."""
        if not (self.block and self.is_trial and self.block.serves_samples):
            return ""
        stimuli = self.get_stimuli(participant)
        return self.block.get_sample(participant.levels, self.number - 1, stimuli)


class Playback(NamedTuple):
    # The share of each clip that must be heard.
    min_fraction: float = 1.0
    max_plays: int | None = None
    # Whether the page can be submitted after its audio failed to play.
    is_skippable: bool = False
    is_looped: bool = False


class Column(NamedTuple):
    """A codebook entry. For a column of `export_schema`, `meaning` extends the standard one."""

    meaning: str = ""
    values: str | None = None
    # Prefixes of the text keys whose earlier wordings the entry lists.
    text_keys: tuple[str, ...] = ()


class LabelGroup(NamedTuple):
    """Keys of texts that a reload could swap, which would change the meaning of responses."""

    keys: list[str]
    # "options" are stored as answers, and "anchors" are points of one scale. "parallel_anchors"
    # and "questions" belong to different scales or questions, so may be rewritten or be equal.
    kind: str


@dataclass(frozen=True)
class Simulation:
    random: Random
    generator: np.random.Generator
    # For what a page type draws once for all simulated participants.
    cache: dict[str, Any] = field(default_factory=dict)


def join_by_block(texts: Mapping[str, str | None]) -> str:
    """Return the text that all blocks share, or else each after its block's name."""
    if len(set(texts.values())) == 1:
        return next(iter(texts.values())) or ""
    return " | ".join(f"[{name}] {text}" for name, text in texts.items() if text)


def cache_per_language[Type: PageType[Any], **Arguments, Result](
    method: Callable[Concatenate[Type, Arguments], Result],
) -> Callable[Concatenate[Type, Arguments], Result]:
    """Cache a method's result by its positional arguments and the current language."""

    @wraps(method)
    def get_result(self: Type, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        key = method, get_cache_key(), args
        if key not in self.cache:
            self.cache[key] = method(self, *args, **kwargs)
        return self.cache[key]

    return get_result


class PageType[Spec: StudySpec]:
    """The behaviour of one type of page in one study. Every method has a default.

    A subclass that sets `name`, in any module of this package, is discovered. Its template has the
    module's name, and extends `pages/_page.html`.
    """

    # Stored with each trial, and the `kind` in other_trials.csv.
    name: ClassVar[str]
    # Orders the types' keys, texts and columns.
    order: ClassVar[int] = 100
    # Declares the type's keys. All but `Text` values and `unlocked_keys` lock once responses exist.
    spec_model: ClassVar[type[StudySpec]] = StudySpec
    unlocked_keys: ClassVar[tuple[str, ...]] = ()
    # Keys of `Participant.page_state` that payment depends on, which survive a withdrawal.
    payment_state_keys: ClassVar[tuple[str, ...]] = ()
    export_file: ClassVar[str] = export_schema.OTHER_TRIALS

    def __init__(self, content: StudyContent) -> None:
        self.content, self.spec = content, cast(Spec, content.spec)
        self.template = f"pages/{type(self).__module__.rpartition('.')[2]}.html"
        self.cache: dict[Any, Any] = {}

    # Loading

    def find_contradictions(self) -> Iterable[Contradiction]:
        """Check the type's keys. The media have not been ingested yet."""
        return ()

    def check_position(self, key: str, after: int | None) -> Iterable[Contradiction]:
        """Check that the value of `key` is a possible `Page.after`."""
        is_known = all(block.trial_count for block in self.content.blocks.values())
        if is_known and (after or 0) > (trial_count := self.content.trial_count):
            message = f"Participants rate only {trial_count} tracks. Give a lower number."
            dependencies = TRACKS_FILE, "blocks", "groups", "tracks_per_participant"
            yield Contradiction(key, message, dependencies)

    def get_target_scales(self) -> dict[str, list[str]]:
        """Return the columns of tracks.csv that hold targets, by the key that lists them."""
        return {}

    def synthesize_audio(self, previous: Self | None) -> Mapping[str, Clip]:
        """Return clips to add to `content.media`. `previous` belongs to the replaced design."""
        return {}

    def list_load_remarks(self) -> Iterable[str]:
        return ()

    def list_pages(self) -> Iterable[Page]:
        return ()

    def get_position(self, page: Page, trial_count: int) -> int:
        """Return `page.after` in the sequence of a participant with `trial_count` scored trials."""
        return min(page.after, trial_count)

    # Reloading

    def get_locked_values(self) -> dict[str, Any]:
        """Return what is locked within `unlocked_keys`, by the key that an error names."""
        return {}

    def list_locked_columns(self) -> Iterable[str]:
        """Yield the columns of tracks.csv that lock, beside audio, image, targets and condition."""
        return ()

    def collect_texts(self) -> Mapping[str, Text | None]:
        """Return the texts displayed in the current language, by a key that survives reloads."""
        own_keys = get_annotations(self.spec_model).keys() - StudySpec.model_fields.keys()
        texts = find_values(self.spec, Text)
        return {format_key(path): text for path, text in texts if path[0] in own_keys}

    def get_source_key(self, text_key: str) -> str:
        """Return the key of study.toml that supplies a text of `collect_texts`."""
        return text_key

    def list_label_groups(self) -> Iterable[LabelGroup]:
        return ()

    def convert_answers(self, previous: Self, changed_keys: list[str], answers: Answers) -> Answers:
        """Adapt `answers` given under the `previous` design, whose `changed_keys` differ."""
        return answers

    # Participant requests

    def is_skipped(self, page: Page, participant: Participant) -> bool:
        return False

    def list_audio(self, page: Page, participant: Participant) -> list[Audio]:
        return []

    def find_media(self, key: str) -> list[Audio]:
        """Return the audio under `key` as the result of `list_audio`: empty if there is none."""
        return [self.content.media[key]] if key in self.content.media else []

    def list_images(self, page: Page, participant: Participant) -> dict[Image, str]:
        """Return the page's images, each with its alternative text."""
        return {}

    def get_min_seconds(self, page: Page) -> float:
        """Return how long after the previous page this one can be submitted, listening aside."""
        return 0.0

    def get_playback(self, page: Page) -> Playback:
        return Playback()

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        """Return the form's fields in order. Reusing a field object reuses its blank HTML."""
        return {}

    def is_field_active(self, name: str, answers: Answers) -> bool:
        """Return whether to validate and store a field, given the `answers` before it."""
        return True

    def list_branching_answers(self) -> Iterable[str]:
        """Yield the keys of `Participant.answers` that decide what later pages display."""
        return ()

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        return {}

    def get_attempt_index(self, participant: Participant) -> int:
        """Return how often the type's pages were repeated. Each attempt has its own page tokens."""
        return 0

    def get_trial_number(self, page: Page, participant: Participant) -> int:
        return page.number

    def apply_trial(self, page: Page, participant: Participant, trial: Trial) -> None:
        """Score `trial`, and update `participant`, who is already on the next page."""

    def explain_screen_out(self, participant: Participant) -> str | None:
        return None

    # Quality

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        """`trials` are their scored trials of every task, and empty until they finish."""
        return ()

    def list_exclusion_reasons(self, participant: Participant) -> Iterable[ExclusionReason]:
        """Apply the type's [exclude] rules to a finisher whose flags are up to date."""
        return ()

    def get_outcome(self, participant: Participant) -> Outcome | None:
        """Return what to tell the recruiter about a finisher, if not "finished"."""
        return None

    # Dashboard and export

    def get_page_label(self, page: Page) -> str:
        return page.id

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        """Describe export columns by file and name. An unknown file or column is added."""
        return {}

    def describe_answers(self) -> dict[str, Column]:
        """Describe the keys of `Participant.answers`, each a column of participants.csv."""
        return {}

    def get_participant_cells(self, participant: Participant) -> dict[str, Cell]:
        return {}

    def list_exported_types(self) -> Iterable[str]:
        """Yield the names of the page types whose trials `build_export_rows` is given."""
        return [self.name]

    def count_export_rows(self, block: Block[Any]) -> int:
        """Return how many rows of `export_file` a finisher's trials in `block` make."""
        return 0

    def build_export_rows(self, code: str, trial: Trial) -> Iterable[Sequence[Cell]]:
        """Yield the rows of `export_file` for a trial of the participant with this `code`."""
        correct = None if trial.correct is None else int(trial.correct)
        timing = trial.listened_s, trial.plays, trial.response_s
        context = *timing, trial.details.get("block"), join_options(trial.stimuli)
        for name, answer in trial.answers.items():
            yield code, self.name, trial.number, self.get_scale(name), answer, correct, *context

    def get_scale(self, field_name: str) -> str | None:
        """Return the value of other_trials.csv's `scale` column for a field."""
        return field_name

    def get_export_facts(self) -> dict[str, Any]:
        """Return fields of `export_schema.StudyFacts`."""
        return {}

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        """Yield the type's columns in PsyToolkit's layout, each after its sort key, a `Phase`."""
        return ()

    def build_wide_reader(self, column: WideColumn) -> WideReader | None:
        """Return the function that computes `column`'s cells, if this type supplies them."""
        return None

    def simulate_answers(self, simulation: Simulation) -> Answers:
        return {}
