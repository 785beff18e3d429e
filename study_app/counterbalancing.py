"""Balanced Latin squares, and the choice of a participant's level of a factor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from study_app.assignment import Counts

# By factor name: the index of the participant's level, and the factor's number of levels.
type Levels = dict[str, list[int]]

# Factors are crossed up to this many combinations of levels, which bounds the stored counts.
MAX_CROSSED_CELLS = 256


def count_latin_rows(size: int) -> int:
    """Return the number of orders in a balanced Latin square. An odd `size` needs two squares."""
    return size * (1 + size % 2)


def build_latin_row(size: int, row: int) -> list[int]:
    """Return a row of a Williams design, modulo its number of rows.

    Over all rows, each item is equally often in each position and directly after each other item.
    """
    row %= count_latin_rows(size)
    offsets = ((index + 1) // 2 * (1 if index % 2 else -1) for index in range(size))
    order = [(row + offset) % size for offset in offsets]
    return order[::-1] if row >= size else order


@dataclass
class LevelDrawer:
    """Draws one participant's levels, and collects them in `levels`."""

    random: Random
    # Returns a factor's participant counts, given its name and number of levels. None draws
    # every level independently.
    get_counts: Callable[[str, int], Counts] | None = None
    levels: Levels = field(default_factory=dict)

    # The entries of `levels` with which the next factor is crossed.
    _crossed_levels: list[list[int]] = field(default_factory=list)

    def _list_least_assigned(
        self, factor: str, level_count: int, candidates: Sequence[int]
    ) -> Sequence[int]:
        if not self.get_counts:
            return candidates
        counts = self.get_counts(factor, level_count)
        min_count = min(counts[index] for index in candidates)
        return [index for index in candidates if counts[index] == min_count]

    def draw_level(self, factor: str, level_count: int, candidates: Sequence[int] = ()) -> int:
        """Return the least assigned of `candidates` or of all levels.

        Ties go to the level least assigned together with the levels drawn before, then at random.
        """
        factors, crossed_levels = [factor], self._crossed_levels
        cell_count = level_count * math.prod(count for _index, count in crossed_levels)
        if crossed_levels and cell_count <= MAX_CROSSED_CELLS:
            factors.append(f"{factor}/given {[index for index, _count in crossed_levels]}")
        candidates = candidates or range(level_count)
        for name in factors:
            candidates = self._list_least_assigned(name, level_count, candidates)
        index = self.random.choice(candidates)
        self.levels |= {name: [index, level_count] for name in factors}
        if cell_count <= MAX_CROSSED_CELLS:
            crossed_levels.append([index, level_count])
        return index

    def draw_next_level(self, factor: str, level_count: int) -> int:
        """Return the first least assigned level, so that successive participants cycle in order."""
        candidates = self._list_least_assigned(factor, level_count, range(level_count))
        index = candidates[0] if self.get_counts else self.random.choice(candidates)
        self.levels[factor] = [index, level_count]
        return index
