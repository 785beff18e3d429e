"""Parallel execution of simulations, with results independent of the process count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from analysis.core.inference import ALPHA, Array, compute_wilson_interval, split_batches
from analysis.core.progress import ProgressCallback
from analysis.power import simulation
from analysis.power.assumptions import SimulationDesign
from analysis.power.simulation import APPROXIMATION_DRAW_COUNT, approximate_power, simulate_studies

# Fitting time is cubic in the smaller factor, and the approximation is best in large designs. This
# allows about 120 participants by 200 tracks.
MAX_DEFAULT_COST = 70_000


@dataclass(frozen=True)
class PowerEstimate:
    """Power of one scale's slope, averaged over the scales, with 95% Monte Carlo intervals.

    `power_weakest` is the minimum of the scales' Holm-adjusted powers. `simulations` is 0, and
    the permutation test's power NaN, where power was approximated.
    """

    participants: int
    tracks: int
    simulations: int
    power: float
    low: float
    high: float
    power_holm: float
    holm_low: float
    holm_high: float
    power_weakest: float
    weakest_low: float
    weakest_high: float
    power_permutation: float
    permutation_low: float
    permutation_high: float
    by_scale: dict[str, float]
    by_scale_holm: dict[str, float]


def _summarize_powers(
    design: SimulationDesign, powers: tuple[Array, Array], distance_power: float, study_count: int
) -> PowerEstimate:
    """Summarize each scale's (unadjusted, Holm) `powers`. `study_count` is 0 if approximated."""
    unadjusted, adjusted = powers
    if not design.has_distinct_effects:
        # Scales with one effect differ only by Monte Carlo error.
        unadjusted, adjusted = (np.full_like(row, row.mean()) for row in powers)
    names = [effect.scale for effect in design.effects]
    draw_count = study_count or APPROXIMATION_DRAW_COUNT // len(names)

    def add_interval(power: float, trial_count: int = draw_count) -> tuple[float, float, float]:
        return float(power), *compute_wilson_interval(power, trial_count)

    return PowerEstimate(
        design.participants,
        design.tracks,
        study_count,
        # Scales are simulated independently, but Holm's adjustment couples them within a study.
        *add_interval(unadjusted.mean(), draw_count * len(names)),
        *add_interval(adjusted.mean()),
        *add_interval(adjusted.min()),
        *add_interval(distance_power),
        dict(zip(names, unadjusted.tolist(), strict=True)),
        dict(zip(names, adjusted.tolist(), strict=True)),
    )


def _summarize_batches(design: SimulationDesign, batches: list[Array]) -> PowerEstimate:
    p = np.concatenate(batches)
    distance_power = np.mean(p[:, -1] < ALPHA) if np.isfinite(p[:, -1]).all() else np.nan
    powers = simulation.compute_rejection_rates(p[:, :-1])
    return _summarize_powers(design, powers, float(distance_power), len(p))


def approximate_point(
    design: SimulationDesign, seed: int, unlimited: bool = False
) -> PowerEstimate:
    return _summarize_powers(design, approximate_power(design, seed, unlimited), np.nan, 0)


def _estimate_cost(design: SimulationDesign) -> int:
    """Return the number of array elements needed to fit one scale of one study."""
    return design.participants * design.tracks + 3 * min(design.participants, design.tracks) ** 2


@dataclass(frozen=True)
class SimulationRunner:
    """Process pool for simulations. `jobs` is the process count; None uses every core."""

    seed: int
    jobs: int | None
    progress: ProgressCallback

    def __call__(
        self,
        designs: Sequence[SimulationDesign],
        study_count: int,
        stage_suffix: str,
        *,
        with_distance: bool = True,
        max_cost: int = MAX_DEFAULT_COST,
    ) -> list[PowerEstimate]:
        """Simulate each of `designs`, or approximate it if its cost exceeds `max_cost`.

        All designs use common random numbers, which keeps curves and grids smooth.
        """
        tasks = [
            (index, batch.stop - batch.start, [self.seed, batch.start])
            for index, cost in enumerate(map(_estimate_cost, designs))
            if cost <= max_cost
            for batch in split_batches(study_count, cost, 150_000)
        ]
        if not tasks:
            return [approximate_point(design, self.seed) for design in designs]
        outcomes = Parallel(self.jobs or -1, return_as="generator")(
            delayed(simulate_studies)(designs[index], count, seed, with_distance)
            for index, count, seed in tasks
        )
        batches: list[list[Array]] = [[] for _ in designs]
        stage, completed_count = f"Studies simulated {stage_suffix}", 0
        total_count = sum(count for _, count, _ in tasks)
        self.progress(stage, completed_count, total_count)
        for outcome, (index, count, _) in zip(outcomes, tasks, strict=True):
            batches[index].append(outcome)
            completed_count += count
            self.progress(stage, completed_count, total_count)
        return [
            _summarize_batches(design, parts) if parts else approximate_point(design, self.seed)
            for design, parts in zip(designs, batches, strict=True)
        ]
