"""Rank tests between groups, with fractional group membership.

`shares` is (rows, groups), and each row sums to 1: a track in two genres has weight 0.5 in each.
Kruskal–Wallis's H is then (n − 1) times the R² of the ranks on the shares, and Dunn's z a
contrast of weighted mean ranks over its exact permutation SD. Where every row has one group,
these are the usual tie-corrected statistics.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from analysis.core.inference import Array, Unavailable, divide_or_nan, require_estimable
from analysis.transfer.samples import CorpusSample, list_usable_tastes


@dataclass(frozen=True)
class RankTest:
    """`epsilon_squared` is H / (n − 1): the share of the variance in ranks that groups explain."""

    H: float
    df: int
    p: float
    epsilon_squared: float
    n: int
    p_holm: float = np.nan


RankTests = dict[str, RankTest | Unavailable]


@dataclass(frozen=True)
class GroupedLabels:
    """The non-missing labels `y` of one taste, and the `shares` of the groups that contain any."""

    y: Array
    shares: sparse.csr_array
    names: list[str]


def encode_one_hot(group_indices: Array, group_count: int) -> sparse.csr_array:
    """Return `shares` for rows that each belong to exactly one group."""
    rows = np.arange(len(group_indices))
    return sparse.csr_array((np.ones(len(rows)), (rows, group_indices)), (len(rows), group_count))


def group_labels(y: Array, shares: sparse.csr_array, names: list[str]) -> GroupedLabels:
    rows = np.flatnonzero(np.isfinite(y))
    columns = np.flatnonzero(shares[rows].sum(axis=0))
    require_estimable(len(columns) > 1, "Fewer than two groups have labels for this taste.")
    require_estimable(np.ptp(y[rows]) > 0, "The labels in the groups are all the same.")
    return GroupedLabels(y[rows], shares[rows][:, columns], [names[index] for index in columns])


def run_kruskal_wallis(groups: GroupedLabels) -> RankTest:
    n, shares = len(groups.y), groups.shares
    centred = stats.rankdata(groups.y) - (n + 1) / 2
    sums = shares.T @ centred
    gram = (shares.T @ shares).toarray()
    coefficients, _, rank, _ = np.linalg.lstsq(gram, sums, rcond=1e-10)
    require_estimable(rank > 1, "Every track has the same mix of groups.")
    r_squared = max(0.0, float(sums @ coefficients / (centred @ centred)))
    statistic, df = (n - 1) * r_squared, int(rank) - 1
    p = float(special.chdtrc(df, statistic))
    if (excess_kurtosis := n * (centred**4).sum() / (centred @ centred) ** 2 - 3) > 0:
        # With most labels tied and some groups small, H varies more than χ² does. This χ² is scaled
        # to H's variance under permutation.
        leverages = (shares * (shares @ np.linalg.pinv(gram, rcond=1e-10))).sum(axis=1)
        inflation = 1 + excess_kurtosis * n * leverages.var() / (2 * df)
        p = max(p, float(special.chdtrc(df / inflation, statistic / inflation)))
    return RankTest(statistic, df, p, r_squared, n)


def run_dunn_tests(groups: GroupedLabels, *, correct_ties: bool) -> pd.DataFrame:
    """Test every pair of `groups` two-sided, with Bonferroni's adjustment and Cliff's delta.

    Delta is P(first > second) − P(first < second) for random rows of the two groups.
    """
    n, ranks = len(groups.y), stats.rankdata(groups.y)
    weights = groups.shares @ sparse.diags_array(1 / groups.shares.sum(axis=0))
    first, second = np.triu_indices(len(groups.names), 1)
    means, overlap = weights.T @ ranks, (weights.T @ weights).toarray()
    squares = overlap[first, first] + overlap[second, second] - 2 * overlap[first, second]
    variance = (ranks.var(ddof=1) if correct_ties else n * (n + 1) / 12) * squares
    z = (means[first] - means[second]) / np.sqrt(np.where(squares > 1e-15, variance, np.inf))
    p = 2 * special.ndtr(-np.abs(z))

    levels, level_indices = np.unique(groups.y, return_inverse=True)
    level_weights = (encode_one_hot(level_indices, len(levels)).T @ weights).tocsc()
    delta = np.empty(overlap.shape)
    for group in range(len(delta)):
        share = level_weights[:, [group]].toarray().ravel()
        delta[:, group] = level_weights.T @ (2 * share.cumsum() - share - 1)
    names = np.array(groups.names, dtype=object)
    table = pd.DataFrame({"first": names[first], "second": names[second], "z": z, "p": p})
    return table.assign(p_bonferroni=np.minimum(p * len(p), 1), cliffs_delta=delta[first, second])


def compute_mean_tastes(sample: CorpusSample, shares: sparse.csr_array) -> pd.DataFrame:
    """Return weighted mean labels with a row per group. `shares` has a row per row of `sample`."""
    means = {}
    for taste in list_usable_tastes(sample):
        labels = sample.get_labels(taste)
        group_sizes = shares.T @ np.isfinite(labels).astype(float)
        means[taste] = divide_or_nan(shares.T @ np.nan_to_num(labels), group_sizes)
    return pd.DataFrame(means)
