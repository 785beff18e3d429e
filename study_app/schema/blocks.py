"""A block: the trials of one task, whose stimuli are assigned and balanced as a unit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from analysis.core.export_schema import CONDITIONS
from analysis.core.formatting import format_count
from study_app.assignment import Counts, draw_balanced_tracks
from study_app.counterbalancing import LevelDrawer, Levels, build_latin_row, count_latin_rows
from study_app.schema.keys import Contradiction, Identifier, TaggedSection, Text, find_duplicates
from study_app.schema.media import Track

DEFAULT_TASK = "rating"
# The column of tracks.csv, and the placeholder in a question, that holds a tasting sample's code.
SAMPLE = "sample"

# For each trial in order, the names of its tracks in order.
type Stimuli = list[list[str]]


@dataclass(frozen=True, eq=False)
class Block[Spec: BlockSpec]:
    """Assigns one track to each trial. A task with other stimuli subclasses it."""

    name: str
    # Its key in study.toml, such as "blocks[2]".
    key: str
    spec: Spec
    tracks: list[Track]

    @cached_property
    def trial_count(self) -> int:
        return self.spec.per_participant or self.max_trial_count

    @cached_property
    def max_trial_count(self) -> int:
        return len(self.spec.tracks)

    @property
    def has_valid_trial_count(self) -> bool:
        return len(self.tracks) == len(self.spec.tracks) and (
            0 < self.trial_count <= self.max_trial_count
        )

    @cached_property
    def track_indexes(self) -> dict[str, int]:
        return {track.name: index for index, track in enumerate(self.tracks)}

    @cached_property
    def count_shape(self) -> tuple[int, int]:
        """A row per track: a count per serial position, then one per co-assigned track."""
        return len(self.tracks), self.trial_count + len(self.tracks)

    @cached_property
    def conditions(self) -> list[list[int]]:
        """The track indexes of each condition. Tracks without one form a single condition."""
        indexes: dict[str, list[int]] = {}
        for index, track in enumerate(self.tracks):
            indexes.setdefault(track.condition, []).append(index)
        return list(indexes.values())

    @cached_property
    def has_equal_shares(self) -> bool:
        """Whether there are several conditions, and everyone gets as many trials of each."""
        sizes = list(map(len, self.conditions))
        return len(sizes) > 1 and len(set(sizes)) == 1 and self.trial_count % len(sizes) == 0

    @cached_property
    def latin_items(self) -> list[list[int]]:
        """The sets of track indexes that a balanced Latin square orders. Empty without one."""
        spec, order = self.spec, self.spec.condition_order
        if not spec.shuffle or order == "mixed":
            return []
        has_only_controls = all(track.condition in CONDITIONS for track in self.tracks)
        is_interleaved = bool(order or spec.samples) or not has_only_controls
        # Interleaving unequal shares would leave the last positions to the largest conditions.
        if order == "grouped" or (is_interleaved and self.has_equal_shares):
            return self.conditions
        # Samples can be crossed with positions only if the order of tracks is systematic.
        is_complete = self.trial_count == len(self.tracks) > 1
        return [[i] for i in range(len(self.tracks))] if spec.samples and is_complete else []

    @cached_property
    def has_latin_order(self) -> bool:
        return bool(self.latin_items)

    @property
    def has_levels(self) -> bool:
        """Whether `draw_levels` draws any."""
        return self.has_latin_order or bool(self.spec.samples and not self.spec.shuffle)

    @cached_property
    def serves_samples(self) -> bool:
        return bool(self.spec.samples) or any(track.get_text(SAMPLE) for track in self.tracks)

    def find_contradictions(self) -> Iterable[Contradiction]:
        """Check the block's keys against its tracks. Each key is relative to the block's."""
        order = self.spec.condition_order
        if self.trial_count > self.max_trial_count:
            message = f"The block has only {len(self.spec.tracks)} tracks. Give a lower number."
            yield Contradiction("per_participant", message)
        elif order and not self.spec.shuffle:
            message = "`shuffle = false` keeps the order of `tracks`. Remove one of the two."
            yield Contradiction("condition_order", message)
        elif order and len(self.conditions) < 2:
            message = "The block's tracks do not differ in `condition`."
            yield Contradiction("condition_order", f"{message} Fill that column in tracks.csv.")
        elif order == "interleaved" and not self.has_equal_shares:
            message = (
                "Interleaving needs as many tracks in each condition, and a `per_participant` "
                f'that is a multiple of {len(self.conditions)}. Use "grouped" or "mixed".'
            )
            yield Contradiction("condition_order", message)

    def check_samples(self) -> Iterable[Contradiction]:
        sample_count, has_valid_count = len(self.spec.samples), self.has_valid_trial_count
        if has_valid_count and sample_count not in (0, self.trial_count):
            samples = format_count(sample_count, "sample")
            message = f"The block lists {samples}. Give {self.trial_count}, one a trial."
            yield Contradiction("samples", message)
        for sample in find_duplicates(self.spec.samples):
            yield Contradiction("samples", f"{sample!r} is listed twice. Give each its own code.")
        if sample_count and any(track.get_text(SAMPLE) for track in self.tracks):
            message = f"The block's tracks have a `{SAMPLE}` in tracks.csv. Remove one of the two."
            yield Contradiction("samples", message)

    def draw_levels(self, drawer: LevelDrawer) -> None:
        """Draw the participant's rows of the Latin squares of conditions and of samples."""
        sample_row_count = count_latin_rows(len(self.spec.samples))
        if self.has_latin_order:
            row = drawer.draw_level(f"{self.name}/order", count_latin_rows(len(self.latin_items)))
            if self.spec.samples:
                # One order of samples lasts for a cycle of condition orders, which crosses them.
                drawer.draw_next_level(f"{self.name}/samples/{row}", sample_row_count)
        elif self.spec.samples and not self.spec.shuffle:
            drawer.draw_level(f"{self.name}/samples", sample_row_count)

    def get_sample(self, levels: Levels, index: int, stimuli: list[str]) -> str:
        """Return the code of the sample served in the trial at `index`, or "" if there is none."""
        if not (samples := self.spec.samples):
            return self.tracks[self.track_indexes[stimuli[0]]].get_text(SAMPLE)
        factor = f"{self.name}/samples"
        if self.has_latin_order:
            factor += f"/{levels[f'{self.name}/order'][0]}"
        elif self.spec.shuffle:
            # The tracks are balanced over positions, and so over a fixed order of samples.
            return samples[index]
        return samples[build_latin_row(len(samples), levels[factor][0])[index]]

    def _arrange_conditions(self, row: int, shares: list[int]) -> list[int]:
        """Return the condition of each trial, given each condition's number of trials."""
        if self.spec.condition_order == "grouped":
            order = build_latin_row(len(shares), row)
            return [condition for condition in order for _ in range(shares[condition])]
        rounds = (build_latin_row(len(shares), row + offset) for offset in range(shares[0]))
        return [condition for order in rounds for condition in order]

    def draw_stimuli(self, counts: Counts | None, levels: Levels, random: Random) -> Stimuli:
        """Draw a participant's stimuli to balance `counts`, or independently if that is None."""
        arrange = None
        if self.has_latin_order:
            arrange = partial(self._arrange_conditions, levels[f"{self.name}/order"][0])
            counts = np.zeros(self.count_shape, np.int32) if counts is None else counts
        if counts is None:
            indexes = random.sample(range(len(self.tracks)), self.trial_count)
        else:
            positions, pairs = counts[:, : self.trial_count], counts[:, self.trial_count :]
            conditions = self.latin_items or self.conditions
            indexes = draw_balanced_tracks(positions, pairs, conditions, random, arrange)
        return [[self.tracks[i].name] for i in (indexes if self.spec.shuffle else sorted(indexes))]

    def count_stimuli(self, counts: Counts, stimuli: Stimuli, increment: int) -> None:
        indexes = np.array([self.track_indexes[name] for (name,) in stimuli])
        counts[indexes, np.arange(len(indexes))] += increment
        counts[indexes[:, None], self.trial_count + indexes] += increment


class BlockSpec(TaggedSection):
    """One of [[blocks]]. A task's page type subclasses it, with the task's name as `tag`."""

    tag_key, noun, variants = "task", "block", {}
    block_class: ClassVar[type[Block[Any]]] = Block

    name: Identifier | None = None
    task: str = DEFAULT_TASK
    tracks: list[str] = Field(min_length=1)
    # Empty for every group.
    groups: list[str] = []
    practice: bool = False
    per_participant: int | None = Field(default=None, ge=1)
    shuffle: bool = True
    condition_order: Literal["interleaved", "grouped", "mixed"] | None = None
    samples: list[Annotated[str, Field(min_length=1, max_length=60)]] = []
    instructions: Text | None = None
    pause_seconds: float = Field(default=0.0, ge=0, le=3600)
    pause_text: Text | None = None
