"""Search for the smallest design in which each scale's Holm-adjusted power reaches the target."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

from analysis.core.inference import TOLERANCE, compute_wilson_interval
from analysis.power.assumptions import SimulationDesign, compute_min_participants
from analysis.power.runner import PowerEstimate, SimulationRunner, approximate_point
from analysis.power.simulation import APPROXIMATION_DRAW_COUNT

MAX_PARTICIPANTS = 5000
MAX_TRACKS = 500
# Above this participant count, a design with more tracks is searched for as an alternative.
_LARGE_SAMPLE_SIZE = 120
# A search may simulate several sizes, so its limit is below a curve's: about 60 by 330.
_MAX_CHECK_COST = 31_000


@dataclass(frozen=True)
class Recommendation:
    """A design that reaches the target power on `scales`, which may not be all of them.

    `power` is the lowest Holm-adjusted power among `scales`, with its Monte Carlo interval.
    `simulations` is 0 where power was approximated.
    """

    participants: int
    tracks: int
    scales: list[str]
    power: float
    low: float
    high: float
    simulations: int
    by_scale: dict[str, float]
    by_scale_holm: dict[str, float]


@dataclass(frozen=True)
class SampleSizeResult:
    """The `limit` fields are the power with unlimited participants and the design's tracks.

    `fewest_participants` has those tracks, and covers the scales that reach the target power,
    `wanted`. `fewest_tracks` (with the design's participants) or else `more_of_both` covers all.
    """

    wanted: float
    limit: float
    limit_holm: float
    limit_holm_by_scale: dict[str, float]
    fewest_participants: Recommendation | None
    fewest_tracks: Recommendation | None
    more_of_both: Recommendation | None

    def select_recommendation(self) -> Recommendation | None:
        """Prefer a design that covers every scale, then one with the requested track count."""
        same_tracks = self.fewest_participants
        if same_tracks and len(same_tracks.scales) == len(self.limit_holm_by_scale):
            return same_tracks
        return self.fewest_tracks or self.more_of_both or same_tracks


def _build_recommendation(point: PowerEstimate, scales: list[str]) -> Recommendation:
    power = min(point.by_scale_holm[scale] for scale in scales)
    draw_count = point.simulations or APPROXIMATION_DRAW_COUNT // len(point.by_scale)
    estimate = power, *compute_wilson_interval(power, draw_count), point.simulations
    by_scale = point.by_scale, point.by_scale_holm
    return Recommendation(point.participants, point.tracks, scales, *estimate, *by_scale)


def find_sample_size(
    design: SimulationDesign, target_power: float, runner: SimulationRunner, study_count: int
) -> SampleSizeResult:
    """Bisect on approximate power, then verify with `study_count` simulations unless that is 0."""
    participant_count, track_count = design.participants, design.tracks
    all_scales = [effect.scale for effect in design.effects]
    stage, max_cost = "to check the smallest design", _MAX_CHECK_COST if study_count else 0

    def search_sizes(
        sizes: range, make_design: Callable[[int], SimulationDesign], scales: list[str]
    ) -> Recommendation | None:
        def approximate_power(size: int) -> float:
            point = approximate_point(make_design(size), runner.seed)
            return _build_recommendation(point, scales).power

        index = bisect_left(sizes, target_power, key=approximate_power)
        while index < len(sizes):
            designs = [make_design(sizes[index])]
            (point,) = runner(designs, study_count, stage, with_distance=False, max_cost=max_cost)
            candidate = _build_recommendation(point, scales)
            if candidate.power >= target_power - TOLERANCE:
                return candidate
            index += math.ceil(sizes[index] / 10)
        return None

    def set_participants(count: int) -> SimulationDesign:
        return replace(design, participants=count)

    def scale_both(count: int) -> SimulationDesign:
        scaled_count = math.ceil(participant_count * count / track_count)
        return replace(design, tracks=count, participants=scaled_count)

    min_count = compute_min_participants(track_count, design.per_participant)
    sizes = range(min_count, max(min_count, MAX_PARTICIPANTS) + 1)
    max_powers = approximate_point(set_participants(sizes[-1]), runner.seed).by_scale_holm
    feasible_scales = [scale for scale, power in max_powers.items() if power >= target_power]
    by_participants = by_tracks = by_both = None
    if feasible_scales:
        by_participants = search_sizes(sizes, set_participants, feasible_scales)
    is_small = by_participants and by_participants.participants <= _LARGE_SAMPLE_SIZE
    is_sufficient = is_small and feasible_scales == all_scales
    if not (is_sufficient or design.same_tracks or design.as_paper):
        max_tracks = min(MAX_TRACKS, participant_count * design.per_participant // 2)
        sizes = range(track_count + 1, max_tracks + 1)
        by_tracks = search_sizes(sizes, lambda count: replace(design, tracks=count), all_scales)
        if not by_tracks:
            max_tracks = min(MAX_TRACKS, MAX_PARTICIPANTS * track_count // participant_count)
            by_both = search_sizes(range(track_count + 1, max_tracks + 1), scale_both, all_scales)
    limit = approximate_point(set_participants(10**9), runner.seed, unlimited=True)
    limits = limit.power, limit.power_holm, limit.by_scale_holm
    return SampleSizeResult(target_power, *limits, by_participants, by_tracks, by_both)
