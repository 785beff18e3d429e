"""The coverage of the 95% intervals in simulated studies.

python -m benchmarks.interval_coverage [--studies 500]
"""

from typing import Any

import click
import numpy as np
import pandas as pd

from analysis.perception.ratings import build_paired_profiles
from analysis.perception.statistics import alignment, bootstrap
from benchmarks.simulated_ratings import SD_PARTICIPANT, SD_RESIDUAL, simulate_study
from benchmarks.timing import print_row, print_table

SCENARIOS: dict[str, dict[str, Any]] = {
    "Like the paper": {},
    "20 listeners": {"participants": 20},
    "200 listeners": {"participants": 200},
    "No effect": {"slope": 0},
    "Tracks that hardly differ": {"slope": 0.15, "sd_track": 0.15},
    "Nearly perfect targets": {"slope": 0.6, "sd_track": 0.1},
    "One scale": {"scales": 1},
    "40 tracks, 100 listeners": {"tracks": 40, "participants": 100},
}


def check_intervals(seed: int, resample_count: int, scenario: dict[str, Any]) -> dict[str, float]:
    """Return whether each interval contains its true value, in one simulated study."""
    study = simulate_study(seed=seed, **scenario)
    profiles = build_paired_profiles(study.ratings.cells, study.targets)
    errors = bootstrap.compute_resampling_errors(study.ratings, resample_count, seed)
    fit_intervals = bootstrap.compute_fit_intervals(study.ratings, profiles, errors)
    truth = alignment.compute_fit_statistics(study.truth[None], study.targets)[0]
    intervals = {
        "Distance": fit_intervals.distance,
        "Mantel r": fit_intervals.mantel_r,
        "m²": fit_intervals.m2,
    }
    margins = bootstrap.compute_profile_margins(study.ratings, errors)
    resampled = alignment.compute_fit_statistics(profiles.perceived + errors, study.targets)[:, 2]
    low, high = np.quantile(resampled, [0.025, 0.975])

    permutations = alignment.generate_permutations(len(study.targets), 999, seed)
    pooled = alignment.fit_pooled_slope(profiles.perceived, study.targets, permutations)
    slope, sd_track = scenario.get("slope", 0.38), scenario.get("sd_track", 0.36)
    true_slope = slope / np.linalg.norm([slope, sd_track, SD_PARTICIPANT, SD_RESIDUAL])
    return {
        **{
            name: interval.low <= true_value <= interval.high
            for (name, interval), true_value in zip(intervals.items(), truth, strict=True)
        },
        "Track profile": np.mean(np.abs(profiles.perceived - study.truth) <= margins),
        "Pooled slope": pooled.low <= true_slope <= pooled.high,
        "m², percentile (not used)": low <= truth[2] <= high,
    }


def compute_coverage(study_count: int, resample_count: int, scenario: dict[str, Any]) -> pd.Series:
    return pd.DataFrame(
        check_intervals(seed, resample_count, scenario) for seed in range(study_count)
    ).mean()


@click.command(help=__doc__)
@click.option("--studies", "study_count", default=500)
@click.option("--resamples", "resample_count", default=500)
def main(study_count: int, resample_count: int) -> None:
    for index, (name, scenario) in enumerate(SCENARIOS.items()):
        rates = compute_coverage(study_count, resample_count, scenario)
        if not index:
            print_table(["Study", *rates.index])
        print_row(name, *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    main()
