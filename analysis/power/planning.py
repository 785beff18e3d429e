"""Power analysis: curves over participants and tracks, the smallest design, and a grid of SDs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.results import Provenance, collect_provenance
from analysis.power.assumptions import (
    ASSUMPTIONS,
    MIN_TRACKS,
    OBSERVED_EFFECTS,
    Assumptions,
    SimulationDesign,
    average_effects,
    compute_min_participants,
)
from analysis.power.runner import MAX_DEFAULT_COST, PowerEstimate, SimulationRunner
from analysis.power.search import Recommendation, SampleSizeResult, find_sample_size

DEFAULT_PARTICIPANT_COUNTS = tuple(range(20, 121, 10))
DEFAULT_SIMULATION_COUNT = 1000
_REFERENCE_SAMPLE_SIZE = 50
_TRACK_FACTORS = (0.5, 1.5, 2)
_MAX_SIZE = 1_000_000
# Simulation cost limit for requested sizes: about 500 participants by 500 tracks.
_MAX_REQUESTED_COST = 1_000_000


@dataclass(frozen=True)
class GridCell:
    """Unadjusted power of the average scale's slope for one pair of SDs."""

    sd_participant: float
    sd_track: float
    simulations: int
    power: float
    low: float
    high: float


@dataclass(frozen=True)
class PowerPlan:
    """`design` has the participant count at which the tracks and the SDs are varied.

    `wanted` is the target power, and `recommendation` the headline's design. `slope` overrides the
    assumed slopes unless it is None. `sizes_requested` is true if `participants` was given.
    """

    assumed: str
    source: str
    slope: float | None
    wanted: float
    design: SimulationDesign
    omitted_scales: list[str]
    sizes_requested: bool
    recommendation: Recommendation | None
    cautions: list[str]
    notes: list[str]
    curve: list[PowerEstimate]
    tracks_curve: list[PowerEstimate]
    needed: SampleSizeResult
    variance_grid: list[GridCell]
    provenance: Provenance

    @property
    def reference_point(self) -> PowerEstimate:
        return next(point for point in self.curve if point.participants == self.design.participants)

    @property
    def goal(self) -> str:
        return f"{100 * self.wanted:g}% power"


def find_size_problems(
    sizes: Sequence[tuple[int, int]], per_participant: int, min_tracks: int
) -> list[Problem]:
    """Return a problem for each infeasible (participant count, track count) in `sizes`."""
    problems, track_count = [], min(tracks for _, tracks in sizes)
    if track_count < min_tracks:
        message = f"A study needs at least {min_tracks} tracks, and --tracks is {track_count}."
        problems.append(Problem(message, "Raise --tracks."))
    elif per_participant > track_count:
        message = f"A participant cannot rate {per_participant} of {track_count} tracks."
        problems.append(Problem(message, "Lower --per-participant or raise --tracks."))
    for count, tracks in dict.fromkeys(sizes):
        if count < (min_count := compute_min_participants(tracks, per_participant)):
            message = f"{count:,} participants cannot give each of {tracks:,} tracks two ratings."
            problems.append(Problem(message, f"Give --participants at least {min_count}."))
    return problems


def _validate_design(
    design: SimulationDesign, participants: list[int], tracks: list[int], assumptions: Assumptions
) -> None:
    problems = []
    if design.as_paper and (assumptions.name != "paper" or design.same_tracks):
        message = "--design paper uses the paper's own assumptions and new tracks."
        problems.append(Problem(message, "Leave out --assume, --pilot, --study and --same-tracks."))
    if design.same_tracks and set(tracks) != {assumptions.tracks}:
        message = f"--same-tracks means the {assumptions.tracks} tracks that the effects came from."
        problems.append(Problem(message, "Leave out --tracks."))
    if not all(math.isfinite(effect.slope) for effect in design.effects):
        problems.append(Problem("--slope is not a number.", "Give one such as --slope 0.3."))
    sizes = [(n, design.tracks) for n in participants] + [(design.participants, n) for n in tracks]
    problems += find_size_problems(sizes, design.per_participant, MIN_TRACKS)
    for option, size in (("--participants", max(participants)), ("--tracks", max(tracks))):
        if size > _MAX_SIZE:
            message = f"{option} {size:,} is too large to plan for."
            problems.append(Problem(message, f"Give {option} at most {_MAX_SIZE:,}."))
    if problems:
        raise InputError(*problems)


def _simulate_variance_grid(
    design: SimulationDesign, study_count: int, runner: SimulationRunner
) -> list[GridCell]:
    """Estimate power over the paper's grid of SDs, or over a grid scaled for z-scores."""
    sds = [tenths / 10 for tenths in (range(2, 21, 3) if design.raw_targets else range(1, 8))]
    mean = average_effects(design.effects)
    effects = [replace(mean, sd_participant=row, sd_track=column) for row in sds for column in sds]
    designs = [replace(design, effects=(effect,)) for effect in effects]
    points = runner(designs, study_count, "for the grid of SDs", with_distance=False)
    return [
        GridCell(*effect.sds[:2], point.simulations, point.power, point.low, point.high)
        for effect, point in zip(effects, points, strict=True)
    ]


def plan(
    assumptions: Assumptions | None = None,
    *,
    as_paper: bool = False,
    participants: Sequence[int] = (),
    tracks: Sequence[int] = (),
    per_participant: int | None = None,
    scales: int | None = None,
    slope: float | None = None,
    same_tracks: bool = False,
    wanted: float = 0.8,
    simulations: int = DEFAULT_SIMULATION_COUNT,
    curve_only: bool = False,
    seed: int = 1,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> PowerPlan:
    """Run a power analysis. Keywords are the options of `seasoning power`.

    The first of `tracks` is the design's track count, and `wanted` is the target power.
    """
    assumptions = assumptions or ASSUMPTIONS["paper" if as_paper else "observed"]
    default_scale_count = len(assumptions.effects if assumptions.files else OBSERVED_EFFECTS)
    scale_count = scales or (1 if as_paper else default_scale_count)
    effects, notes, source = assumptions.effects, list(assumptions.notes), assumptions.source
    if len(effects) != scale_count:
        source += f" (averaged over {len(effects)} scales)" * (len(effects) > 1)
        effects = tuple(average_effects(effects, f"scale {n + 1}") for n in range(scale_count))
    if slope is not None:
        effects = tuple(replace(effect, slope=slope) for effect in effects)
        notes.append(f"Every slope was set to {slope:g} on request.")
    elif assumptions.name == "pilot":
        notes.append("A pilot can overstate its effects, so try a smaller --slope too.")
    if any(effect.slope < 0 for effect in effects):
        notes.append("A slope in the pilot is negative: its power is that of finding it reversed.")
    if not (as_paper or assumptions.files):
        notes.append(
            "This assumes that your targets vary between tracks on every scale. A scale whose "
            "targets do not has no slope and no power: --targets FILE checks yours."
        )
    if not (tracks or same_tracks or as_paper or assumptions.files):
        notes.append(
            f"The {assumptions.tracks} tracks are the paper's number. Power depends greatly on "
            "it, so give your own with --tracks and --per-participant."
        )
    track_counts = list(dict.fromkeys(tracks or [assumptions.tracks]))
    per_participant = per_participant or min(assumptions.per_participant, *track_counts)
    min_count = compute_min_participants(max(track_counts), per_participant)
    default_counts = [count for count in DEFAULT_PARTICIPANT_COUNTS if count >= min_count]
    default_counts = default_counts or [min_count * factor for factor in (1, 2, 5, 10)]
    participant_counts = sorted(set(participants or default_counts))
    reference_count = min(participant_counts, key=lambda n: abs(n - _REFERENCE_SAMPLE_SIZE))
    sizes = reference_count, track_counts[0]
    raw_targets = assumptions.name == "paper"
    design = SimulationDesign(*sizes, per_participant, effects, as_paper, raw_targets, same_tracks)
    _validate_design(design, participant_counts, track_counts, assumptions)

    runner = SimulationRunner(seed, jobs, progress)
    designs = [replace(design, participants=n) for n in participant_counts]
    max_cost = _MAX_REQUESTED_COST if participants else MAX_DEFAULT_COST
    curve = runner(designs, simulations, "by number of participants", max_cost=max_cost)
    # Sizes that were not requested get fewer simulations, and so wider intervals.
    reduced_count = max(simulations // 5, min(simulations, 20))
    extra_track_counts, study_count = track_counts[1:], simulations
    if not (extra_track_counts or same_tracks or curve_only):
        candidates = {round(design.tracks * factor) for factor in _TRACK_FACTORS}
        low, high = max(per_participant, MIN_TRACKS), reference_count * per_participant / 2
        extra_track_counts = [count for count in candidates if low <= count <= high]
        study_count, max_cost = reduced_count, MAX_DEFAULT_COST
    designs = [replace(design, tracks=n) for n in extra_track_counts]
    tracks_curve = runner(designs, study_count, "by number of tracks", max_cost=max_cost)
    if tracks_curve:
        tracks_curve.append(curve[participant_counts.index(reference_count)])
    sample_size = find_sample_size(design, wanted, runner, 0 if curve_only else simulations)
    return PowerPlan(
        assumed=assumptions.name,
        source=source,
        slope=slope,
        wanted=wanted,
        design=design,
        omitted_scales=[] if scales else assumptions.omitted_scales,
        sizes_requested=bool(participants),
        recommendation=sample_size.select_recommendation(),
        cautions=assumptions.cautions,
        notes=notes,
        curve=curve,
        tracks_curve=sorted(tracks_curve, key=lambda point: point.tracks),
        needed=sample_size,
        variance_grid=[] if curve_only else _simulate_variance_grid(design, reduced_count, runner),
        provenance=collect_provenance(assumptions.files, seed),
    )
