"""Importance transfer: agreement of random forest feature importances between the corpora.

A feature's importance is its mean over 30 forests, each grown on another bootstrap of at most
5,000 rows. Transfer is Spearman's ρ between the corpora's importances. Its interval comes from
the ρ of every small-corpus forest with every large-corpus forest.

Even on noise, forests favour uncorrelated features in both corpora, so the chance level is above
0. The null gives the small corpus unrelated links of the observed strength: random weights on
its features, plus noise. To limit run time, the test uses one shallow forest for each null draw
and for the observed labels. `p` is the maximum of this test's and the held-out test's, which
covers labels that are only noise. `chance` is estimated from full-depth forests on permuted
labels.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import joblib
import numpy as np
import pandas as pd

from analysis.core.features import FAMILIES, get_feature_family
from analysis.core.inference import Array, require_estimable
from analysis.core.progress import track_progress
from analysis.transfer import resampling
from analysis.transfer.correlation import TransferTest, compute_naive_p
from analysis.transfer.resampling import TransferOptions
from analysis.transfer.samples import CorpusSample, compute_z_scores

if TYPE_CHECKING:
    from analysis.transfer.cart import SortedFeatures

BOOTSTRAP_COUNT = 30
TREE_COUNT = 30
MAX_DEPTH = 8
NULL_DRAW_COUNT = 199
TEST_TREE_COUNT = 50
TEST_MAX_DEPTH = 2
TEST_MAX_ROWS = 500
_CHANCE_DRAW_COUNT = 12
_CHANCE_TREE_COUNT = 100


def _map_in_threads[T](
    grow_forest: Callable[[T], Array], tasks: Sequence[T], stage: str, options: TransferOptions
) -> Array:
    with ThreadPoolExecutor(options.jobs or joblib.cpu_count()) as executor:
        forests = executor.map(grow_forest, tasks)
        return np.array(list(track_progress(forests, len(tasks), stage, options.progress)))


def _build_training_set(
    sample: CorpusSample, taste: str, max_rows: int, rng: np.random.Generator
) -> tuple[SortedFeatures, Array]:
    from analysis.transfer.cart import SortedFeatures  # numba takes half a second to load.

    rows, labels = sample.select_taste(taste)
    selection = resampling.subsample_rows(len(rows), rng, max_rows)
    return SortedFeatures(sample.x[rows[selection]]), labels[selection]


def bootstrap_importances(
    sample: CorpusSample, taste: str, stage: str, options: TransferOptions
) -> Array:
    """Return importances with shape (bootstraps, features). `stage` labels the progress."""
    rng = resampling.create_rng(options.seed, "forests", sample.name, taste)
    features, y = _build_training_set(sample, taste, resampling.MAX_SAMPLED_ROWS, rng)

    def grow_forest(task_rng: np.random.Generator) -> Array:
        rows = task_rng.integers(len(y), size=len(y))
        weights = resampling.draw_bootstrap_counts(rows, len(y), TREE_COUNT, task_rng)
        return features.compute_importances(y, weights, MAX_DEPTH, int(task_rng.integers(2**62)))

    return _map_in_threads(grow_forest, rng.spawn(BOOTSTRAP_COUNT), stage, options)


def _draw_unrelated_labels(x: Array, y: Array, r_squared: float, rng: np.random.Generator) -> Array:
    """Return (draws, rows): `y`, reordered by the ranks of random weights on `x` plus noise."""
    weights = rng.standard_normal((x.shape[1], NULL_DRAW_COUNT))
    links = compute_z_scores(compute_z_scores(x) @ weights).T
    signal_share = max(r_squared, 0)
    scores = signal_share**0.5 * links + (1 - signal_share) ** 0.5 * rng.normal(size=links.shape)
    return np.sort(y)[scores.argsort().argsort()]


def grow_null_forests(
    sample: CorpusSample, taste: str, r_squared: float, stage: str, options: TransferOptions
) -> list[Array]:
    """Return importances for observed and unrelated labels (shallow), and shuffled ones (deep).

    An unrelated link explains `r_squared` of the labels' variance.
    """
    rng = resampling.create_rng(options.seed, "shuffled forests", taste)
    features, y = _build_training_set(sample, taste, TEST_MAX_ROWS, rng)

    def grow_forests(labels: list[Array], tree_count: int, depth: int) -> Array:
        weights = resampling.draw_bootstrap_counts(np.arange(len(y)), len(y), tree_count, rng)
        seeds = rng.integers(2**62, size=len(labels)).tolist()

        def grow_forest(index: int) -> Array:
            return features.compute_importances(labels[index], weights, depth, seeds[index])

        return _map_in_threads(grow_forest, range(len(labels)), stage, options)

    shuffled_labels = [rng.permutation(y) for _ in range(_CHANCE_DRAW_COUNT)]
    unrelated_labels = _draw_unrelated_labels(features.values.T, y, r_squared, rng)
    shallow = grow_forests([y, *unrelated_labels], TEST_TREE_COUNT, TEST_MAX_DEPTH)
    shuffled = grow_forests(shuffled_labels, _CHANCE_TREE_COUNT, MAX_DEPTH)
    return [shallow[0], shallow[1:], shuffled]


def run_transfer_test(
    small: Array, large: Array, nulls: list[Array] | None, p_held_out: float = np.nan
) -> TransferTest:
    """Compare (bootstraps, features) importances. If `nulls` is None, return the naive p."""
    small_means, large_means = small.mean(axis=0), large.mean(axis=0)
    rho = float(resampling.compute_spearman(small_means, large_means))
    require_estimable(np.isfinite(rho), "The forests found no feature more important than another.")
    draws = resampling.compute_spearman(small[:, None], large[None]).ravel()
    interval = resampling.compute_fisher_interval(rho, draws)
    if nulls is None:
        return TransferTest(rho, *interval, compute_naive_p(small_means, large_means))
    null_rhos = (resampling.compute_spearman(null, large_means) for null in nulls)
    observed, unrelated, shuffled = map(np.nan_to_num, null_rhos)
    p_unrelated = resampling.compute_upper_p(float(observed), unrelated)
    test = TransferTest(rho, *interval, max(p_held_out, p_unrelated), chance=float(shuffled.mean()))
    return replace(test, p_held_out=p_held_out, p_unrelated=p_unrelated)


def tabulate_importances(
    forests: dict[tuple[str, str], Array], features: list[str], *, by_family: bool
) -> pd.DataFrame:
    """Tabulate `forests`, keyed by (taste, corpus), per feature or summed `by_family`."""
    groups = [_get_feature_family(name) for name in features] if by_family else features
    names = list(dict.fromkeys(groups))
    membership = np.array(groups)[:, None] == np.array(names)
    key_columns = {"family": names, "features": membership.sum(axis=0)}
    key_columns = key_columns if by_family else {"feature": names}
    tables = []
    for (taste, corpus), importances in forests.items():
        totals = importances @ membership
        low, high = resampling.compute_percentile_interval(totals)
        values = {"importance": totals.mean(axis=0), "low": low, "high": high}
        tables.append(pd.DataFrame({"taste": taste, "corpus": corpus} | key_columns | values))
    return pd.concat(tables, ignore_index=True)


def _get_feature_family(name: str) -> str:
    family = get_feature_family(name)
    return family if family in FAMILIES else name.partition("_")[0]
