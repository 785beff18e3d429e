"""The finding and methods paragraph of a power plan."""

import math
from collections import defaultdict

from analysis.core.formatting import (
    NO_VALUE,
    format_count,
    format_list,
    format_number,
    format_percent,
)
from analysis.core.results import Finding
from analysis.power.assumptions import compute_min_participants
from analysis.power.planning import PowerPlan
from analysis.power.runner import PowerEstimate
from analysis.power.search import MAX_PARTICIPANTS, MAX_TRACKS, Recommendation
from analysis.power.simulation import PERMUTATION_COUNT

_STUDY_NOUNS = "simulated study", "simulated studies"
_PAPER_DESIGN_CAUTION = (
    "This reproduces the paper's simulation, which overstates a real study's power. It draws a new "
    "target for every rating, whereas a real track has one target, so that the evidence for a "
    "slope grows with the tracks rather than the ratings. It also assigns tracks at random and "
    "fits by ML rather than REML. For the real design, run power --assume paper."
)


def format_power(power: float) -> str:
    """Format `power` as a percentage, never 0% or 100%, which a simulation cannot establish."""
    return format_percent(min(max(power, 0.001), 0.999)) if math.isfinite(power) else NO_VALUE


def format_power_interval(low: float, high: float) -> str:
    """Format the interval, rounded outwards so that its bounds differ."""
    if math.isnan(low):
        return NO_VALUE
    return f"{math.floor(round(100 * low, 6))} to {math.ceil(round(100 * high, 6))}%"


def describe_result(plan: PowerPlan, recommendation: Recommendation) -> str:
    """Describe the target power, and the scales on which `recommendation` reaches it."""
    scale_count = len(plan.design.effects)
    scales = " on every scale" * (scale_count > 1)
    if len(recommendation.scales) < scale_count + len(plan.omitted_scales):
        scales = f" on {format_list(recommendation.scales, 30)} only"
    return f"{plan.goal} to detect the slope{scales}"


def describe_estimate(plan: PowerPlan, recommendation: Recommendation) -> str:
    """Describe the estimated power of `recommendation`, and the estimation method."""
    has_weakest = plan.design.has_distinct_effects and len(recommendation.scales) > 1
    power = format_power(recommendation.power) + " on the weakest of those scales" * has_weakest
    power += " after Holm's adjustment" * (len(plan.design.effects) > 1)
    if not recommendation.simulations:
        return f"{power}, by approximation"
    simulations = format_count(recommendation.simulations, *_STUDY_NOUNS)
    bounds = format_power_interval(recommendation.low, recommendation.high)
    return f"{power}, in {simulations} (95% interval {bounds})"


def describe_point(plan: PowerPlan, point: PowerEstimate) -> str:
    scale_count = len(plan.design.effects)
    holm_clause = f" ({format_power(point.power_holm)} after Holm's adjustment)" * (scale_count > 1)
    average_clause = ", averaged over the scales," * plan.design.has_distinct_effects
    return (
        f"With {point.participants:,} participants and {point.tracks:,} tracks, the chance of "
        f"detecting a scale's slope{average_clause} is {format_power(point.power)}{holm_clause}."
    )


def _describe_headline(plan: PowerPlan) -> str:
    design, recommendation = plan.design, plan.recommendation
    if not recommendation:
        sample = f"no sample of up to {MAX_PARTICIPANTS:,} participants"
        return f"With {design.tracks:,} tracks, {sample} gives {plan.goal} to detect a slope."
    result = describe_result(plan, recommendation)
    sample = f"{recommendation.participants:,} participants"
    tracks = f"{recommendation.tracks:,} tracks"
    if design.as_paper:
        return f"In the paper's simulation, {sample} give {result}."
    if recommendation.tracks != design.tracks:
        return f"Recruit {sample} and use {tracks}, not {design.tracks:,}, for {result}."
    return f"Recruit {sample}: with {tracks}, that gives {result}."


def _describe_shortfall(plan: PowerPlan) -> list[str]:
    """Describe the scales below the target power with the design's tracks, and the alternatives."""
    design, goal = plan.design, plan.goal
    same_tracks = plan.needed.fewest_participants
    more_tracks = plan.needed.fewest_tracks or plan.needed.more_of_both
    covered_scales = same_tracks.scales if same_tracks else []
    limits = plan.needed.limit_holm_by_scale
    limits = {scale: limit for scale, limit in limits.items() if scale not in covered_scales}

    def format_scales(scales: list[str]) -> str:
        return f" on {format_list(scales, 30)}" * design.has_distinct_effects

    sentences, prefix = [], f"With {design.tracks:,} tracks"
    if capped_scales := [scale for scale, limit in limits.items() if limit < plan.wanted]:
        # Rounded down, so that a limit below the target power is not printed as equal to it.
        values = [format_power(math.floor(100 * limits[scale]) / 100) for scale in capped_scales]
        values = values if design.has_distinct_effects else values[:1]
        sentences.append(
            f"{prefix}, no number of participants reaches {goal}{format_scales(capped_scales)}: "
            f"the {'limits are' if len(values) > 1 else 'limit is'} {format_list(values, 30)}."
        )
    if scales := [scale for scale in limits if scale not in capped_scales]:
        sentences += [f"{prefix}, {goal}{format_scales(scales)} takes thousands of participants."]
    is_searched = not (design.same_tracks or design.as_paper) and design.tracks < MAX_TRACKS
    if limits and is_searched and not more_tracks:
        alternative = f"Up to {MAX_TRACKS} tracks, with as many listeners per track"
        sentences.append(f"{alternative}, do not reach it either.")
    sentences += [
        f"Alternatively, {option.participants:,} participants and {option.tracks:,} tracks give "
        f"{describe_result(plan, option)}: {describe_estimate(plan, option)}."
        for option in (same_tracks, more_tracks)
        if option and option is not plan.recommendation
    ]
    return sentences


def build_finding(plan: PowerPlan) -> Finding:
    design, point, details = plan.design, plan.reference_point, []
    if recommendation := plan.recommendation:
        details.append(f"Power at that size is {describe_estimate(plan, recommendation)}.")
        min_count = compute_min_participants(recommendation.tracks, design.per_participant)
        if recommendation.participants == min_count:
            details.append("It is the smallest sample that gives every track two listeners.")
        details.append("It counts only participants who finish and are not excluded.")
    details += _describe_shortfall(plan)
    if plan.sizes_requested or not recommendation:
        details.append(describe_point(plan, point))
        if math.isfinite(point.power_permutation):
            power = format_power(point.power_permutation)
            details.append(f"There, the permutation test of the overall match has {power} power.")
    tracks_clause = "the same tracks again, with" if design.same_tracks else "new tracks, and"
    details.append(f"This assumes {tracks_clause} new listeners.")
    cautions = [_PAPER_DESIGN_CAUTION] * design.as_paper + plan.cautions
    return Finding(_describe_headline(plan), details, cautions)


def _describe_sample_size(plan: PowerPlan) -> list[str]:
    design, recommendation = plan.design, plan.recommendation
    task = (
        f"each rating {design.per_participant} of {(recommendation or design).tracks:,} tracks "
        f"({'random' if design.as_paper else 'balanced'} assignment) on "
        f"{format_count(len(design.effects), 'scale')}"
    )
    if recommendation:
        sample = f"A sample of {recommendation.participants:,} participants"
        result = describe_result(plan, recommendation)
        result = f"at least {result}: {describe_estimate(plan, recommendation)}"
    else:
        sample = f"No sample of up to {MAX_PARTICIPANTS:,} participants"
        result = f"{plan.goal} to detect a slope"
    sentences = [f"{sample}, {task}, gives {result}."]
    if plan.sizes_requested or not recommendation:
        sentences.append(describe_point(plan, plan.reference_point))
    return sentences


def _describe_curve(size_name: str, points: list[PowerEstimate]) -> list[str]:
    """Return one clause per distinct simulation count in `points`."""
    sizes_by_count = defaultdict(list)
    for point in points:
        sizes_by_count[point.simulations].append(f"{getattr(point, size_name):,}")
    clauses = []
    for count, sizes in sizes_by_count.items():
        size_range = f"{len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"
        size_list = size_range if len(sizes) > 4 else format_list(sizes)
        clauses.append(f"{_describe_estimation(count)} for {size_list} {size_name}")
    return clauses


def _describe_estimation(count: int) -> str:
    return f"from {format_count(count, *_STUDY_NOUNS)}" if count else "by approximation"


def _describe_simulations(plan: PowerPlan) -> list[str]:
    extra_points = [point for point in plan.tracks_curve if point.tracks != plan.design.tracks]
    clauses = _describe_curve("participants", plan.curve) + _describe_curve("tracks", extra_points)
    if grid := plan.variance_grid:
        clauses.append(f"{_describe_estimation(grid[0].simulations)} for a grid of SDs")
    sentences = [f"Power at each point was estimated {'; '.join(clauses)}."]
    estimates = [*plan.curve, *extra_points, *plan.variance_grid, plan.recommendation]
    if not all(estimate and estimate.simulations for estimate in estimates):
        method = "draws the slope's t statistic directly, without simulating ratings"
        sentences.append(f"The approximation {method}.")
    return sentences


def describe_methods(plan: PowerPlan) -> str:
    design = plan.design
    targets = "uniform on 1–7" if design.raw_targets else "normal and z-scored"
    slopes = format_number(design.effects[0].slope)
    if design.has_distinct_effects:
        slopes = format_list((f"{e.scale} {format_number(e.slope)}" for e in design.effects), 30)
    prefix = f"Slopes ({slopes}) and the"
    df_rule = ", capped at tracks − 2 where the tracks' variance was estimated as 0"
    sentences = [
        *_describe_sample_size(plan),
        *_describe_simulations(plan),
        f"Targets were {targets}, one per {'rating' if design.as_paper else 'track and scale'}.",
        prefix if plan.slope is None else f"Every slope was {plan.slope:g}. The",
        f"SDs of participants, tracks and residuals came from {plan.source}.",
        "Track effects were held at the assumed slope and scatter, as for the same tracks again."
        if design.same_tracks
        else "Track effects were drawn anew for each study, as for new tracks.",
        "Ratings were continuous, and scales independent. The model was rating ~ target + "
        f"(1 | participant) + (1 | track), fitted by {'ML' if design.as_paper else 'REML'}, with "
        "its slope tested two-sided at α = 0.05 on Satterthwaite degrees of freedom"
        f"{df_rule * (not design.as_paper)}.",
    ]
    if not design.as_paper and any(point.simulations for point in plan.curve + plan.tracks_curve):
        sentences += [f"The distance test used up to {PERMUTATION_COUNT} permutations per study."]
    version = plan.provenance.versions["sonic-seasoning"]
    sentences.append(f"We used Sonic Seasoning {version} (seed {plan.provenance.seed}).")
    return " ".join(sentences)
