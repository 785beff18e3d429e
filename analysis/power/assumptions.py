"""Parameters of a simulation: the design, its effects and SDs, and their source."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import standardize_columns
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.tables import read_table


@dataclass(frozen=True)
class ScaleEffect:
    """One scale: rating = slope × target + participant + track + residual, all normal."""

    scale: str
    slope: float
    sd_participant: float
    sd_track: float
    sd_residual: float

    @property
    def sds(self) -> tuple[float, float, float]:
        return self.sd_participant, self.sd_track, self.sd_residual


@dataclass(frozen=True)
class SimulationDesign:
    """`as_paper` selects the paper's simulation: a target per rating, random assignment and ML.

    With `raw_targets`, targets are uniform on 1–7; otherwise they are z-scores over the tracks.
    With `same_tracks`, the true track means have exactly the assumed slope and residual SD.
    """

    participants: int
    tracks: int
    per_participant: int
    effects: tuple[ScaleEffect, ...]
    as_paper: bool = False
    raw_targets: bool = False
    same_tracks: bool = False

    @property
    def has_distinct_effects(self) -> bool:
        return len({replace(effect, scale="") for effect in self.effects}) > 1


# The mixed models of `analyze` on the ratings of Spanio, Frezzato and Rodà, in z units.
OBSERVED_EFFECTS = (
    ScaleEffect("sweet", 0.466, 0.262, 0.352, 0.778),
    ScaleEffect("bitter", 0.419, 0.344, 0.285, 0.804),
    ScaleEffect("sour", 0.397, 0.341, 0.484, 0.714),
    ScaleEffect("salty", 0.268, 0.378, 0.332, 0.834),
    ScaleEffect("spicy", 0.352, 0.470, 0.369, 0.748),
)
# Their assumptions before data collection, in scale points.
PRIOR_EFFECT = ScaleEffect("any", 0.15, 1.2, 1.0, 1.5)
PAPER_TRACK_COUNT = 20
MIN_TRACKS = 4
TARGET_RANGE = (1, 7)


def compute_min_participants(track_count: int, per_participant: int) -> int:
    """Return the participant count that gives every track two ratings, and at least 3."""
    return max(3, math.ceil(2 * track_count / per_participant))


def average_effects(effects: tuple[ScaleEffect, ...], name: str = "typical") -> ScaleEffect:
    """Return an effect with the mean absolute slope and the mean variances of `effects`."""
    sds = np.sqrt(np.square([effect.sds for effect in effects]).mean(axis=0))
    slope = float(np.mean([abs(effect.slope) for effect in effects]))
    return ScaleEffect(name, slope, *sds.tolist())


_PAPER_CITATION = "Spanio, Frezzato and Rodà (2026)"
_OBSERVED_SOURCE = f"Sonic Seasoning's own refit of the ratings published by {_PAPER_CITATION}"


@dataclass(frozen=True)
class Assumptions:
    """`name` is "observed", "paper" or "pilot", and `source` a noun phrase for the effects' origin.

    `files` are the pilot's or the targets' paths; if there are any, they define `tracks` and the
    scales. `omitted_scales` are their scales on which no slope can be tested.
    """

    name: str
    source: str
    effects: tuple[ScaleEffect, ...]
    tracks: int = PAPER_TRACK_COUNT
    per_participant: int = 10
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    omitted_scales: list[str] = field(default_factory=list)


ASSUMPTIONS = {
    "observed": Assumptions("observed", _OBSERVED_SOURCE, OBSERVED_EFFECTS),
    "paper": Assumptions("paper", f"the prior assumptions of {_PAPER_CITATION}", (PRIOR_EFFECT,)),
}


def apply_targets(assumptions: Assumptions, path: Path, scales: Sequence[str] = ()) -> Assumptions:
    """Restrict `assumptions` to the tracks at `path`, and to the `scales` whose targets vary.

    `scales` defaults to the table's taste columns. A scale without an effect gets the average
    one.
    """
    table = read_table(path, expect=("track", *(scales or TASTES)))
    scales = list(dict.fromkeys(scales)) or [taste for taste in TASTES if table.find_header(taste)]
    if not scales:
        message = f"No column is named {format_list(TASTES)}."
        raise InputError(Problem(message, "Name the target columns with --scale-order.", path))
    if len(table.frame) < MIN_TRACKS:
        message = f"A study needs at least {MIN_TRACKS} tracks; this table has {len(table.frame)}."
        raise InputError(Problem(message, "Give it a row for each track.", path))
    headers = table.require(*scales)
    columns = [table.numbers(header) for header in headers]
    if problems := [
        Problem("The target is blank.", "Fill it in, or delete the row.", path, row, header)
        for header, column in zip(headers, columns, strict=True)
        for row in column.index[column.isna() & column.notna().any()]
    ]:
        raise InputError(*problems)
    targets = np.column_stack(columns)
    is_varying = np.isfinite(standardize_columns(targets)).all(axis=0)
    planned_scales = list(compress(scales, is_varying))
    constant_scales = list(compress(scales, ~is_varying))
    message = f"The targets for {format_list(constant_scales)} do not vary between tracks"
    if not is_varying.any():
        remedy = "Use tracks whose targets differ."
        raise InputError(Problem(f"{message}, so no slope can be tested.", remedy, path))

    effects = {effect.scale: effect for effect in assumptions.effects}
    mean_effect, source = average_effects(assumptions.effects), assumptions.source
    matches = {scale: effects.get(canonicalize_name(scale)) for scale in planned_scales}
    if len(effects) > 1 and (unmatched := [name for name, match in matches.items() if not match]):
        source += f" (averaged over its scales for {format_list(unmatched)})"
    return replace(
        assumptions,
        source=source,
        effects=tuple(replace(match or mean_effect, scale=name) for name, match in matches.items()),
        tracks=len(targets),
        cautions=[f"{message}, so no slope can be tested there."] * bool(constant_scales),
        files=[path],
        omitted_scales=constant_scales,
    )
