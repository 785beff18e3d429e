"""The false positive rate of each test, with the paper's targets shuffled among its tracks.

python -m benchmarks.false_positives PAPER_DIRECTORY [--shuffles 5000]

PAPER_DIRECTORY holds data.csv and target_vectors.xlsx.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd

from analysis.core.inference import ALPHA, Array, compute_wilson_interval
from analysis.perception.ratings import Ratings, build_paired_profiles
from analysis.perception.sources import read_study
from analysis.perception.statistics import alignment, conditions
from analysis.perception.statistics.slopes import Slope, fit_slopes
from analysis.perception.study import ReadOptions
from benchmarks.timing import DIRECTORY, print_row, print_table

PAPER_SCALE_ORDER = ("salty", "sweet", "sour", "bitter", "spicy")


def compute_p_values(
    ratings: Ratings, targets: Array, seed: int, permutation_count: int
) -> dict[str, float]:
    """Return each target test's p-value; for a Holm family, the smallest adjusted p."""
    profiles = build_paired_profiles(ratings.cells, targets)
    profile_pair = profiles.perceived, profiles.target
    permutations = alignment.generate_permutations(len(targets), permutation_count, seed)
    weights = ratings.listener_counts[:, None] / ratings.listener_counts.mean()
    distance_matrices = {
        "Distance": alignment.compute_euclidean_distances(*profile_pair),
        "Weighted distance": alignment.compute_euclidean_distances(*profile_pair) * weights,
        "Cosine": alignment.compute_cosine_distances(*profile_pair),
        "Mahalanobis": alignment.compute_mahalanobis_distances(*profile_pair),
    }
    fits = {
        name: fit for name, fit in fit_slopes(ratings, targets).items() if isinstance(fit, Slope)
    }
    # A covariate correlated with the ratings, such as loudness, and random condition labels.
    rng = np.random.default_rng([seed, 1])
    covariate = profiles.perceived[:, :1] + 0.5 * rng.normal(size=(len(targets), 1))
    labels = rng.permutation(np.resize(["matched", "random", "adversarial"], len(targets)))
    return {
        **{
            name: alignment.run_distance_test(matrix, permutations).p
            for name, matrix in distance_matrices.items()
        },
        "Mantel": alignment.run_mantel_test(*profile_pair, permutations).p,
        "Partial Mantel": alignment.run_mantel_test(*profile_pair, permutations, covariate).p,
        "PROTEST": alignment.run_procrustes_test(*profile_pair, permutations).p,
        "Pooled slope": alignment.fit_pooled_slope(*profile_pair, permutations).p,
        **{f"Slope, {name}": fit.p for name, fit in fits.items()},
        "Any slope, after Holm": min(fit.p_holm for fit in fits.values()),
        "Any condition contrast, after Holm": min(
            conditions.compare_conditions(ratings, targets, labels).contrasts["p_holm"]
        ),
    }


def compute_rejection_rates(
    ratings: Ratings, targets: Array, shuffle_count: int, permutation_count: int
) -> pd.Series:
    rng = np.random.default_rng(12345)
    rows = [
        compute_p_values(ratings, rng.permutation(targets), seed, permutation_count)
        for seed in range(shuffle_count)
    ]
    return (pd.DataFrame(rows) < ALPHA).mean()


@click.command(help=__doc__)
@click.argument("paper_directory", type=DIRECTORY)
@click.option("--shuffles", "shuffle_count", default=5000)
def main(paper_directory: Path, shuffle_count: int) -> None:
    read_options = ReadOptions(paper_directory / "target_vectors.xlsx", PAPER_SCALE_ORDER)
    study = read_study(paper_directory / "data.csv", read_options)
    print_table(["Test", "Rejects", "95% interval"])
    for name, rate in compute_rejection_rates(
        study.ratings, study.targets, shuffle_count, 999
    ).items():
        low, high = compute_wilson_interval(rate, shuffle_count)
        print_row(name, f"{rate:.1%}", f"{low:.1%} to {high:.1%}")


if __name__ == "__main__":
    main()
