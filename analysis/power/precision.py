"""Sample size for a target reliability and interval width of the track means.

Both follow in closed form from the pilot's three variances, without targets or simulation.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import ALPHA, compute_t_margin
from analysis.core.results import Provenance, collect_provenance
from analysis.perception.statistics.reliability import compute_track_test_p
from analysis.power.assumptions import compute_min_participants
from analysis.power.pilot import Pilot, estimate_variances
from analysis.power.planning import find_size_problems
from analysis.power.search import MAX_PARTICIPANTS

DEFAULT_RELIABILITY = 0.8
# Fraction of the rating scale's range.
DEFAULT_MARGIN_FRACTION = 0.1
# Default sample sizes, as multiples of the required one.
_SIZE_FACTORS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)


@dataclass(frozen=True)
class ScalePrecisionModel:
    """One scale's SDs in scale points, with the design in which they apply."""

    sd_participant: float
    sd_track: float
    sd_residual: float
    track_count: int
    per_participant: int

    def compute_reliability(self, rating_count: float) -> float:
        """Return `icc_mean` of `analyze` for `rating_count` ratings per track."""
        # Participant offsets add error only if participants rate different subsets of tracks.
        unshared_fraction = (self.track_count - self.per_participant) / (self.track_count - 1)
        error_variance = self.sd_residual**2 + unshared_fraction * self.sd_participant**2
        return self.sd_track**2 / (self.sd_track**2 + error_variance / rating_count)

    def compute_margin(self, rating_count: float) -> float:
        """Return the expected half-width of a track mean's 95% t interval."""
        sd = math.hypot(self.sd_participant, self.sd_residual)
        return float(compute_t_margin(sd / math.sqrt(rating_count), rating_count - 1))


@dataclass(frozen=True)
class ScaleRequirements:
    """SDs in scale points, and the participant count for each target, or None if infeasible."""

    scale: str
    sd_participant: float
    sd_track: float
    sd_residual: float
    for_reliability: int | None
    for_margin: int | None


@dataclass(frozen=True)
class PrecisionEstimate:
    participants: int
    listeners_per_track: float
    scale: str
    reliability: float
    margin: float


@dataclass(frozen=True)
class PrecisionPlan:
    """`participants_needed` meets both targets on every scale, or is None if no count does."""

    tracks: int
    per_participant: int
    wanted_reliability: float
    wanted_margin: float
    participants_needed: int | None
    scales: list[ScaleRequirements]
    precision: list[PrecisionEstimate]
    source: str
    cautions: list[str]
    notes: list[str]
    provenance: Provenance


def _find_requirements(
    scale: str, model: ScalePrecisionModel, reliability: float, margin: float
) -> ScaleRequirements:
    """Search integer rating counts per track, so that the least-rated track meets the targets."""
    track_count, per_participant = model.track_count, model.per_participant
    rating_counts = range(2, MAX_PARTICIPANTS * per_participant // track_count + 1)
    min_count = compute_min_participants(track_count, per_participant)

    def find_participant_count(target: float, key: Callable[[int], float]) -> int | None:
        if (index := bisect_left(rating_counts, target, key=key)) == len(rating_counts):
            return None
        return max(min_count, math.ceil(rating_counts[index] * track_count / per_participant))

    for_reliability = find_participant_count(reliability, model.compute_reliability)
    for_margin = find_participant_count(-margin, lambda count: -model.compute_margin(count))
    sds = model.sd_participant, model.sd_track, model.sd_residual
    return ScaleRequirements(scale, *sds, for_reliability, for_margin)


def plan_precision(
    pilot: Pilot,
    *,
    participants: Sequence[int] = (),
    tracks: Sequence[int] = (),
    per_participant: int | None = None,
    reliability: float | None = None,
    margin: float | None = None,
    seed: int = 1,
) -> PrecisionPlan:
    """Plan for reliability and interval width. Keywords are the options of `seasoning power`."""
    effects, notes = estimate_variances(pilot)
    track_count = tracks[0] if tracks else pilot.track_count
    per_participant = per_participant or min(pilot.tracks_per_participant, track_count)
    min_count = compute_min_participants(track_count, per_participant)
    low, high = pilot.study.rating_range
    reliability = DEFAULT_RELIABILITY if reliability is None else reliability
    margin = round(DEFAULT_MARGIN_FRACTION * (high - low), 6) if margin is None else margin
    sizes = [(count, track_count) for count in participants or [min_count]]
    problems = find_size_problems(sizes, per_participant, 2)
    if len(set(tracks)) > 1:
        message = "Reliability is planned for one number of tracks at a time."
        problems.append(Problem(message, "Give --tracks one number."))
    if not (0 < reliability < 1 and 0 < margin < math.inf):
        remedy = "Give numbers such as --reliability 0.9 and --margin 0.5."
        message = f"--reliability {reliability:g} with --margin {margin:g} is impossible."
        problems.append(Problem(message, remedy))
    if problems:
        raise InputError(*problems)

    models, uncertain_scales = {}, []
    for index, name in enumerate(pilot.ratings.scales):
        if effect := effects.get(name):
            pooled_sd = float(pilot.ratings.cells.pooled.sd[0, index])
            sd_participant, sd_track, sd_residual = (pooled_sd * sd for sd in effect.sds)
            design = track_count, per_participant
            models[name] = ScalePrecisionModel(sd_participant, sd_track, sd_residual, *design)
            if sd_track and not compute_track_test_p(pilot.ratings.build_z_grid(index)) < ALPHA:
                uncertain_scales.append(name)
    if uncertain_scales:
        notes.append(
            "The pilot does not show that the tracks differ at all for "
            f"{format_list(uncertain_scales)}, so reliability there may take far more participants."
        )
    scales = [_find_requirements(*item, reliability, margin) for item in models.items()]
    requirements = [size for scale in scales for size in (scale.for_reliability, scale.for_margin)]
    max_size = max(filter(None, requirements), default=MAX_PARTICIPANTS)
    default_sizes = (math.ceil(factor * max_size) for factor in _SIZE_FACTORS)
    participant_counts = sorted(set(participants or (n for n in default_sizes if n >= min_count)))
    ratings_per_track = {n: n * per_participant / track_count for n in participant_counts}
    return PrecisionPlan(
        tracks=track_count,
        per_participant=per_participant,
        wanted_reliability=reliability,
        wanted_margin=margin,
        participants_needed=max_size if all(requirements) else None,
        scales=scales,
        precision=[
            PrecisionEstimate(n, k, name, model.compute_reliability(k), model.compute_margin(k))
            for n, k in ratings_per_track.items()
            for name, model in models.items()
        ],
        source=pilot.source,
        cautions=pilot.cautions,
        notes=pilot.notes + notes,
        provenance=collect_provenance(pilot.study.files, seed),
    )
