"""The paired-comparison task: two tracks, and a forced or graded preference."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from analysis.core.export_schema import PAIRED_COMPARISONS, TRIAL_COLUMNS
from analysis.core.formatting import format_count, format_list
from analysis.core.names import normalize_spacing
from analysis.core.study_files import MAX_BUTTONS, WideColumn
from study_app.assignment import Counts
from study_app.counterbalancing import Levels
from study_app.languages import gettext as _
from study_app.pages import base
from study_app.pages.base import Cell, Column, LabelGroup, Page, Phase, cache_per_language
from study_app.pages.fields import Fields, PointsField, translate_text
from study_app.pages.scales import describe_points
from study_app.pages.task import Measure, Task
from study_app.schema.blocks import SAMPLE, Block, BlockSpec, Stimuli
from study_app.schema.keys import (
    SPELLING_REMEDY,
    Contradiction,
    Points,
    Text,
    find_spelling_variants,
    localize_text,
)
from study_app.schema.participant import Participant, Trial
from study_app.schema.spec import StudySpec

# The field stores a point from 1, for the first track, to `points`, for the second.
_FIELD = "preference"
_WIDE_ITEMS = ("first_track", "second_track", _FIELD)
# The keys that name a column of tracks.csv, and what each requires of a pair's two values.
_PAIRING_KEYS = {"pair_by": "the same", "pair_across": "a different"}


class PairBlock(Block["PairBlockSpec"]):
    """Assigns each trial the least assigned pair of the track whose pairs are least assigned.

    Drawing a pair takes time linear in the number of tracks.
    """

    has_latin_order = False

    def _list_values(self, column: str) -> list[str]:
        return [normalize_spacing(track.get_text(column)) for track in self.tracks]

    @cached_property
    def pool_ids(self) -> NDArray[np.intp]:
        """A number per track. Only tracks with equal numbers are paired."""
        return np.unique(self._list_values(self.spec.pair_by or ""), return_inverse=True)[1]

    @cached_property
    def cell_ids(self) -> NDArray[np.intp]:
        """A number per track, unique to its pool. Tracks with equal numbers are never paired."""
        if not (column := self.spec.pair_across):
            return np.arange(len(self.tracks))
        value_ids = np.unique(self._list_values(column), return_inverse=True)[1]
        return np.unique(self.pool_ids * len(self.tracks) + value_ids, return_inverse=True)[1]

    @cached_property
    def partner_counts(self) -> NDArray[np.intp]:
        """For each track, the number of tracks that it can be paired with."""
        pool_ids, cell_ids = self.pool_ids, self.cell_ids
        return np.bincount(pool_ids)[pool_ids] - np.bincount(cell_ids)[cell_ids]

    @cached_property
    def max_trial_count(self) -> int:
        return int(self.partner_counts.sum()) // 2

    def is_shared_by_pairs(self, column: str) -> bool:
        """Return whether the two tracks of every pair have the same value in `column`."""
        cells = set(zip(self.pool_ids, self._list_values(column), strict=True))
        return len(cells) == len(set(self.pool_ids))

    @cached_property
    def serves_samples(self) -> bool:
        """Samples that differ within a pair belong to the tracks' other blocks."""
        has_own_samples = any(self._list_values(SAMPLE)) and self.is_shared_by_pairs(SAMPLE)
        return bool(self.spec.samples) or has_own_samples

    @cached_property
    def count_shape(self) -> tuple[int, int]:
        """A row per first track: a count per second track, then its totals as first and second."""
        return len(self.tracks), len(self.tracks) + 2

    def _check_column(self, key: str, column: str) -> Iterable[Contradiction]:
        if not any(values := self._list_values(column)):
            yield Contradiction(key, f"tracks.csv has no values in {column!r}. Add that column.")
        elif names := [t.name for t, value in zip(self.tracks, values, strict=True) if not value]:
            message = f"{column!r} is blank for {format_list(map(repr, names), 6)}."
            yield Contradiction(key, f"{message} Fill that column in tracks.csv.")
        for first, second in find_spelling_variants(values):
            message = f"{column!r} has both {first!r} and {second!r}."
            yield Contradiction(key, f"{message} {SPELLING_REMEDY}")

    def find_pairing_contradictions(self) -> list[Contradiction]:
        """Check that every track can be in a pair."""
        spec = self.spec
        if len(spec.tracks) < 2:
            return [Contradiction("tracks", "A pair needs two tracks. List at least two.")]
        columns = {key: column for key in _PAIRING_KEYS if (column := getattr(spec, key))}
        if problems := [p for item in columns.items() for p in self._check_column(*item)]:
            return problems
        names = [repr(self.tracks[i].name) for i in np.flatnonzero(self.partner_counts == 0)]
        if not names:
            return []
        rules = (f"{_PAIRING_KEYS[key]} {column!r}" for key, column in columns.items())
        message = (
            f"There is no pair for {format_list(names, 6)}, since a pair needs two tracks with "
            f"{' and '.join(rules)}. Add a track to pair with, or remove these from the block."
        )
        return [Contradiction([*columns][-1], message)]

    def find_contradictions(self) -> Iterable[Contradiction]:
        spec = self.spec
        yield from (problems := self.find_pairing_contradictions())
        if not problems and self.max_trial_count < self.trial_count:
            message = f"The block has only {format_count(self.max_trial_count, 'pair')}."
            yield Contradiction("per_participant", f"{message} Give a lower number.")
        for track in filter(lambda track: track.is_silent, self.tracks):
            message = f"The track {track.name!r} has no audio to compare. Give it a file."
            yield Contradiction("tracks", message)
        if spec.condition_order:
            yield Contradiction("condition_order", "Pairs have no such order. Remove this key.")
        if (label_count := len(spec.point_labels)) not in (0, spec.points):
            message = f"There are {label_count} labels. Give {spec.points}, one a point."
            yield Contradiction("point_labels", message)

    def draw_stimuli(self, counts: Counts | None, levels: Levels, random: Random) -> Stimuli:
        size = len(self.tracks)
        counts = np.zeros(self.count_shape, np.int32) if counts is None else counts
        pool_ids, cell_ids = self.pool_ids, self.cell_ids
        # Per track: its pairs that this participant has not had, and their total count.
        free_counts, free_totals = self.partner_counts.copy(), counts[:, size:].sum(axis=1)
        # Per track: its uses by this participant, and how much more often it was first than second.
        use_counts, side_biases = np.zeros(size, int), counts[:, size] - counts[:, size + 1]
        generator = np.random.default_rng(random.getrandbits(64))
        partners = defaultdict[int, list[int]](list)
        pairs = []
        for _trial in range(self.trial_count):
            means = np.where(free_counts > 0, free_totals / np.maximum(free_counts, 1), np.inf)
            first = _find_minimum(generator, means, use_counts)
            pair_counts = (counts[first, :size] + counts[:, first]).astype(float)
            is_excluded = (pool_ids != pool_ids[first]) | (cell_ids == cell_ids[first])
            pair_counts[is_excluded] = pair_counts[partners[first]] = np.inf
            second = _find_minimum(generator, pair_counts, means, use_counts)
            for index, partner in ((first, second), (second, first)):
                partners[index].append(partner)
                free_counts[index] -= 1
                free_totals[index] -= int(pair_counts[second])
                use_counts[index] += 1
            # The pair's less used order, or else the one that evens out the tracks' sides.
            first, second = min(
                random.sample([(first, second), (second, first)], 2),
                key=lambda pair: (counts[pair], side_biases[pair[0]]),
            )
            side_biases[[first, second]] += 1, -1
            pairs.append((first, second))
        pairs = random.sample(pairs, len(pairs)) if self.spec.shuffle else sorted(pairs, key=sorted)
        return [[self.tracks[index].name for index in pair] for pair in pairs]

    def count_stimuli(self, counts: Counts, stimuli: Stimuli, increment: int) -> None:
        for names in stimuli:
            first, second = (self.track_indexes[name] for name in names)
            counts[[first, first, second], [second, -2, -1]] += increment


def _find_minimum(generator: np.random.Generator, *keys: Any) -> int:
    """Return the index with the lowest of `keys`, compared in order. Ties are broken at random."""
    indexes = np.arange(len(keys[0]))
    for key in keys:
        indexes = indexes[key[indexes] == key[indexes].min()]
    return int(generator.choice(indexes))


class PairBlockSpec(BlockSpec):
    tag, block_class = "paired_comparison", PairBlock

    pair_by: str | None = None
    pair_across: str | None = None
    question: Text | None = None
    points: Points = 2
    low: Text | None = None
    high: Text | None = None
    point_labels: list[Text] = Field(default=[], max_length=MAX_BUTTONS)


class PairedComparisonPage(Task[StudySpec]):
    name, order, export_file = "paired_comparison", 22, PAIRED_COMPARISONS

    def list_questions(self, block: Block[Any]) -> dict[str, Text | None]:
        return {f"{block.key}.question": block.spec.question}

    def find_contradictions(self) -> Iterable[Contradiction]:
        yield from super().find_contradictions()
        for block in self.blocks:
            assert isinstance(block, PairBlock)
            if not block.has_valid_trial_count or block.find_pairing_contradictions():
                continue
            for key, name in self.list_placeholders(block):
                if all(t.get_text(name) for t in block.tracks) and not block.is_shared_by_pairs(
                    name
                ):
                    message = f"The two tracks of a pair can differ in {name!r}."
                    yield Contradiction(key, f'{message} Set `pair_by = "{name}"` in the block.')

    def list_locked_columns(self) -> Iterable[str]:
        yield from super().list_locked_columns()
        yield from filter(None, (getattr(b.spec, k) for b in self.blocks for k in _PAIRING_KEYS))

    def list_label_groups(self) -> Iterable[LabelGroup]:
        for block in self.blocks:
            numbers = range(1, len(block.spec.point_labels) + 1)
            yield LabelGroup([f"{block.key}.point_labels[{n}]" for n in numbers], "anchors")
            yield LabelGroup([f"{block.key}.low", f"{block.key}.high"], "anchors")
        yield LabelGroup([f"{block.key}.question" for block in self.blocks], "questions")

    def describe_block(self, block: Block[Any]) -> str:
        pairs = format_count(block.max_trial_count, "pair")
        return f"compared in {pairs} on {block.spec.points} points"

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        assert page.block
        question = self.format_question(page.block.spec.question, page, participant)
        return self._build_field(page.block, question or _("Which do you prefer?"))

    @cache_per_language
    def _build_field(self, block: Block[Any], question: str) -> Fields:
        spec = block.spec
        ends = translate_text(spec.low) or _("Clip A"), translate_text(spec.high) or _("Clip B")
        point_labels = list(map(translate_text, spec.point_labels)) or ends * (spec.points == 2)
        points = range(1, spec.points + 1)
        return {_FIELD: PointsField(question, points, point_labels, *ends, style="bipolar")}

    def get_template_values(self, page: Page, participant: Participant) -> dict[str, Any]:
        player_labels = {"player_labels": [_("Clip A"), _("Clip B")]}
        return super().get_template_values(page, participant) | player_labels

    def list_measures(self, block: Block[Any]) -> list[Measure]:
        return [Measure(_("Preferred"), high=block.spec.points - 1)]

    def describe_measures(self, block: Block[Any]) -> str:
        caption = _("Comparisons by usable finishers, and the share that each track won.")
        if block.spec.points > 2:
            caption += " " + _("A graded response counts as a partial win.")
        return caption

    def get_count_label(self) -> str:
        return _("Comparisons")

    def list_responses(self, block: Block[Any], trial: Trial) -> list[tuple[str, Cell]]:
        points, point = block.spec.points, trial.answers[_FIELD]
        offset = 2 * point - points - 1
        track = self.content.tracks_by_name[trial.stimuli[offset > 0]]
        preferred = _("Preferred"), (track.label or track.name) if offset else None
        return [preferred, (_("Response"), f"{point} / {points}")] if points > 2 else [preferred]

    def measure_trial(self, block: Block[Any], trial: Trial) -> list[list[int]]:
        point = trial.answers[_FIELD]
        return [[block.spec.points - point], [point - 1]]

    def get_block_facts(self, block: Block[Any]) -> dict[str, Any]:
        return {key: getattr(block.spec, key) for key in ("points", *_PAIRING_KEYS)}

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        if not (blocks := self.scored_blocks):
            return {}
        language, questions, values = self.spec.main_language, {}, {}
        for block in blocks:
            spec = block.spec
            questions[block.name] = localize_text(spec.question or "", language)
            anchors = spec.point_labels, spec.low or "Clip A", spec.high or "Clip B"
            points = range(1, spec.points + 1)
            values[block.name] = describe_points(
                language, points, *anchors, "bipolar" if spec.points > 2 else "numbered"
            )
        question = base.join_by_block(questions)
        meaning = "The point chosen." + (question and f" Asked: {question}")
        text_keys = tuple(f"{block.key}." for block in blocks)
        columns = {
            "participant": Column(TRIAL_COLUMNS["participant"]),
            "block": Column(TRIAL_COLUMNS["block"], "; ".join(questions)),
            "first_track": Column("The track presented as Clip A."),
            "second_track": Column("The track presented as Clip B."),
            "chosen_track": Column("The track that the response favours; empty at the midpoint."),
            "preference_score": Column(
                "The response, in equal steps.", "From -1 (first track) to 1 (second track)"
            ),
            "response": Column(meaning, base.join_by_block(values), text_keys),
            **{name: Column(TRIAL_COLUMNS[name]) for name in base.TIMING_COLUMNS},
        }
        described_columns = {(self.export_file, name): column for name, column in columns.items()}
        return described_columns | self.describe_sample_column(self.export_file)

    def build_export_rows(self, code: str, trial: Trial) -> Iterable[Sequence[Cell]]:
        points, point = self.content.blocks[str(trial.block)].spec.points, trial.answers[_FIELD]
        score = (2 * point - points - 1) / (points - 1)
        chosen_track = trial.stimuli[score > 0] if score else None
        response = chosen_track, int(score) if score.is_integer() else round(score, 6), point
        timing = trial.number, trial.listened_s, trial.plays, trial.response_s
        yield code, trial.block, *trial.stimuli, *response, *timing, *self.get_sample_cells(trial)

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        """Yield, for each trial in order, its two tracks and the point chosen."""
        for block in self.scored_blocks:
            for number in range(1, block.trial_count + 1):
                for name in _WIDE_ITEMS:
                    source: dict[str, Any] = {"block": block.name, "response": f"{number}.{name}"}
                    yield Phase.BLOCKS, WideColumn(label=f"{block.name}_{number}_{name}", **source)

    def build_wide_reader(self, column: WideColumn) -> base.WideReader | None:
        if column.response is None or all(block.name != column.block for block in self.blocks):
            return None
        number, _separator, name = column.response.partition(".")

        def read_cell(_participant: Participant, trials: base.TrialIndex) -> Cell:
            trial = trials.get((self.name, column.block, int(number)))
            return trial and (*trial.stimuli, trial.answers[_FIELD])[_WIDE_ITEMS.index(name)]

        return read_cell
