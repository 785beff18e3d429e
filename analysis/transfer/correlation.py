"""Correlation transfer and sign agreement.

A taste's profile is its correlation with each feature. Transfer is Spearman's ρ between the two
corpora's profiles. Correlated features make any two profiles agree or disagree strongly, so ρ is
compared with two nulls, in each corpus in turn: permuted labels, which have no link to the audio,
and random weights on the features, which have an unrelated link. `p` is the largest of these
one-sided p-values and of the held-out test's, since transfer requires every null to be false.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy import stats

from analysis.core.inference import TOLERANCE, Array, compute_correlation_tests, require_estimable
from analysis.core.progress import track_progress
from analysis.core.results import NOT_IN_JSON
from analysis.transfer import resampling, samples
from analysis.transfer.resampling import TransferOptions, compute_spearman, compute_upper_p
from analysis.transfer.samples import CorpusSample

TOP_FEATURE_COUNT = 5
RESAMPLE_COUNT = 1000
SUBSAMPLE_COUNT = 200
SUBSAMPLE_FRACTIONS = {"small": (0.5, 0.75), "large": (0.05, 0.1, 0.25, 0.5)}
_RIDGE_PENALTY = 0.3


@dataclass(frozen=True)
class ProfileDraws:
    """One corpus's profiles, each (..., tastes, features). The paper's method has no nulls."""

    tastes: list[str]
    features: list[str]
    observed: Array
    shuffled: Array
    unrelated: Array
    resampled: Array
    subsampled: dict[float, Array]
    track_count: int

    def drop_spectral_features(self) -> ProfileDraws:
        features = samples.list_non_spectral(self.features)
        columns = np.isin(self.features, features)
        names = "observed", "shuffled", "unrelated", "resampled"
        arrays = {name: getattr(self, name)[..., columns] for name in names}
        return replace(self, features=features, subsampled={}, **arrays)


@dataclass(frozen=True)
class TransferTest:
    """Spearman's ρ across features, with a 95% interval. `chance` is its mean for permuted labels.

    By default, `p` is the maximum of `p_held_out`, `p_unrelated` and (for correlations)
    `p_shuffled`.
    """

    rho: float
    low: float
    high: float
    p: float
    p_holm: float = np.nan
    chance: float = np.nan
    p_held_out: float = np.nan
    p_shuffled: float = np.nan
    p_unrelated: float = np.nan


@dataclass(frozen=True)
class SignAgreement:
    """`chance` is the mean of `agree` for permuted labels. `p` is combined as in `TransferTest`."""

    agree: int
    total: int
    low: float
    high: float
    chance: float
    p: float
    features: pd.DataFrame = field(metadata=NOT_IN_JSON)


class _ProfileEstimator:
    """Per-track sums of one taste's labelled rows, which make a resample one matrix product.

    Ranks are computed once on the whole corpus, and not for each resample.
    """

    def __init__(self, sample: CorpusSample, taste: str, *, ranked: bool) -> None:
        self.rows, y = sample.select_taste(taste)
        standardize = samples.standardize_ranks if ranked else samples.compute_z_scores
        self.x, self.y = standardize(sample.x[self.rows]), standardize(y[:, None])
        self.positions = np.zeros(len(sample.y), dtype=np.intp)
        self.positions[self.rows] = np.arange(len(self.rows))
        track = sample.track[self.rows]
        x, y = self.x.T, self.y.T
        terms = chain(y**0, y, y**2, x, x**2, x * y)
        self.sums = np.array([np.bincount(track, term, sample.track_count) for term in terms]).T

    def correlate_weighted(self, weights: Array) -> Array:
        """Return correlations for (draws, tracks) `weights`, with 0 where a variance is 0."""
        totals = weights @ self.sums
        means = totals / totals[:, :1].clip(1)
        y, yy = means[:, 1:2], means[:, 2:3]
        x, xx, xy = np.split(means[:, 3:], 3, axis=1)
        variances = (xx - x**2) * (yy - y**2)
        return (xy - x * y) / np.sqrt(np.where(variances > TOLERANCE, variances, np.inf))

    def correlate_permuted(self, permutations: Array) -> Array:
        return self.y[:, 0][self.positions[permutations[:, self.rows]]] @ self.x / (len(self.x) - 1)


def _draw_unrelated_profiles(
    matrices: list[Array], observed: Array, draw_count: int, rng: np.random.Generator
) -> Array:
    """Draw profiles, up to a positive factor, of labels that are random sums of the features.

    `matrices` has the standardised features of each taste's labelled rows. The tastes' weights are
    correlated as the ridge weights behind the `observed` profiles are. Independent weights would
    let two nearly identical tastes count twice for sign agreement.
    """
    covariances = np.array([x.T @ x / len(x) for x in matrices])
    penalised = covariances + _RIDGE_PENALTY * np.eye(observed.shape[1])
    mixing = np.linalg.qr(np.linalg.solve(penalised, observed[..., None])[..., 0].T, mode="r").T
    weights = mixing @ rng.standard_normal((draw_count, mixing.shape[1], observed.shape[1]))
    return (weights.swapaxes(0, 1) @ covariances).swapaxes(0, 1)


def draw_profiles(
    sample: CorpusSample, tastes: list[str], options: TransferOptions
) -> ProfileDraws:
    """Compute the observed, bootstrapped, subsampled and null profiles of `sample`.

    A track's labels are permuted jointly, among tracks with the same pattern of missing labels,
    which preserves the correlations between tastes.
    """
    estimators = [_ProfileEstimator(sample, taste, ranked=not options.as_paper) for taste in tastes]
    rng = resampling.create_rng(options.seed, "profiles", sample.name)
    tracks = np.arange(sample.track_count)
    is_missing = np.isnan([sample.get_labels(taste) for taste in tastes])
    missing_patterns = 2 ** np.arange(len(tastes)) @ is_missing

    def correlate_weighted(weights: Array) -> Array:
        return np.stack([estimator.correlate_weighted(weights) for estimator in estimators], axis=1)

    def draw_shuffled(draw_count: int) -> Array:
        permutations = resampling.draw_permutations(missing_patterns, draw_count, rng)
        profiles = [estimator.correlate_permuted(permutations) for estimator in estimators]
        return np.stack(profiles, axis=1)

    def draw_resampled(count: int) -> Array:
        return correlate_weighted(resampling.draw_bootstrap_counts(tracks, len(tracks), count, rng))

    def draw_subsampled(fraction: float, draw_count: int) -> Array:
        is_selected = np.tile(tracks < round(fraction * len(tracks)), (draw_count, 1))
        return correlate_weighted(rng.permuted(is_selected, axis=1).astype(float))

    def draw_in_batches(draw: Callable[[int], Array], total_count: int, stage: str) -> Array:
        sizes = resampling.list_batch_sizes(total_count, len(tracks))
        stage += f" the {sample.name} corpus"
        batches = map(draw, track_progress(sizes, len(sizes), stage, options.progress))
        return np.concatenate([np.empty((0, *observed.shape)), *batches])

    observed = correlate_weighted(np.ones((1, len(tracks))))[0]
    resampled = draw_in_batches(draw_resampled, RESAMPLE_COUNT, "Resampling")
    subsampled = {
        share: draw_in_batches(partial(draw_subsampled, share), SUBSAMPLE_COUNT, "Subsampling")
        for share in SUBSAMPLE_FRACTIONS[sample.name]
        if share * len(tracks) >= samples.MIN_TRACKS
    }
    null_count = 0 if options.as_paper else options.permutations
    shuffled = draw_in_batches(draw_shuffled, null_count, "Shuffling")
    unrelated = _draw_unrelated_profiles([e.x for e in estimators], observed, null_count, rng)
    draws = observed, shuffled, unrelated, resampled, subsampled
    return ProfileDraws(tastes, sample.features, *draws, len(tracks))


def compute_naive_p(small: Array, large: Array) -> float:
    """Return the paper's two-sided p of Spearman's ρ, which assumes independent features."""
    return float(compute_correlation_tests(*stats.rankdata([[small], [large]], axis=-1))["p"][0])


def _compute_nulls(
    statistic: Callable[..., Array], small: ProfileDraws, large: ProfileDraws, index: int | slice
) -> list[list[Array]]:
    """Return `statistic` of the tastes at `index` for permuted labels, and for unrelated links.

    Each list has one null distribution per corpus, with the other corpus held as observed.
    """
    pairs = (small.shuffled, large.shuffled), (small.unrelated, large.unrelated)
    nulls = []
    for small_null, large_null in pairs:
        small_varied = statistic(small_null[:, index], large.observed[index])
        nulls.append([small_varied, statistic(small.observed[index], large_null[:, index])])
    return nulls


def run_transfer_test(
    small: ProfileDraws, large: ProfileDraws, taste: str, p_held_out: float
) -> TransferTest:
    """Test the transfer of `taste`. Without null draws, return the naive p instead."""
    index = small.tastes.index(taste)
    small_profile, large_profile = small.observed[index], large.observed[index]
    rho = float(compute_spearman(small_profile, large_profile))
    skip_reason = "All the features have the same correlation with this taste."
    require_estimable(np.isfinite(rho), skip_reason)
    draws = compute_spearman(small.resampled[:, index], large.resampled[:, index])
    # Fisher's interval alone is too narrow: bootstraps vary less than new corpora would.
    interval = resampling.widen_interval(resampling.compute_fisher_interval(rho, draws), draws)
    if not len(small.shuffled):
        return TransferTest(rho, *interval, compute_naive_p(small_profile, large_profile))
    nulls = _compute_nulls(compute_spearman, small, large, index)
    p_shuffled, p_unrelated = (max(compute_upper_p(rho, null) for null in pair) for pair in nulls)
    chance = float(np.nan_to_num(nulls[0]).mean())
    p_values = p_held_out, p_shuffled, p_unrelated
    return TransferTest(rho, *interval, max(p_values), np.nan, chance, *p_values)


def _find_top_features(profiles: Array) -> Array:
    return np.argsort(-np.abs(profiles), axis=-1, kind="stable")[..., :TOP_FEATURE_COUNT]


def _count_sign_agreements(small: Array, large: Array) -> Array:
    small, large = np.broadcast_arrays(small, large)
    has_same_sign = np.take_along_axis(small * large > 0, _find_top_features(small), axis=-1)
    return has_same_sign.sum(axis=(-2, -1))


def tabulate_profiles(small: ProfileDraws, large: ProfileDraws) -> pd.DataFrame:
    keys = pd.MultiIndex.from_product([small.tastes, small.features], names=["taste", "feature"])
    values = {"small": small.observed.ravel(), "large": large.observed.ravel()}
    return pd.DataFrame(values, keys).reset_index()


def run_sign_test(small: ProfileDraws, large: ProfileDraws, p_held_out: float) -> SignAgreement:
    """Test sign agreement of each taste's top features, reselected in every draw of `small`.

    `p_held_out` tests whether any taste is predicted on held-out tracks in both corpora.
    """
    count = int(_count_sign_agreements(small.observed, large.observed))
    draws = _count_sign_agreements(small.resampled, large.resampled)
    low, high = resampling.widen_interval([count], draws)
    chance = p = np.nan
    if len(small.shuffled):
        shuffled, unrelated = _compute_nulls(_count_sign_agreements, small, large, slice(None))
        chance = float(np.mean(shuffled))
        p = max(p_held_out, *(compute_upper_p(count, null) for null in shuffled + unrelated))
    offsets = len(small.features) * np.arange(len(small.tastes))
    top_rows = offsets[:, None] + _find_top_features(small.observed)
    table = tabulate_profiles(small, large).iloc[top_rows.ravel()].reset_index(drop=True)
    table["same_sign"] = table["small"] * table["large"] > 0
    return SignAgreement(count, len(table), math.floor(low), math.ceil(high), chance, p, table)


def compute_stability(small: ProfileDraws, large: ProfileDraws) -> pd.DataFrame:
    """Tabulate transfer when one corpus is subsampled to a fraction of its tracks."""
    rows = []
    for name, varied, fixed in (("small", small, large), ("large", large, small)):
        for fraction, profiles in varied.subsampled.items():
            rhos = compute_spearman(profiles, fixed.observed)
            pair = (profiles, fixed.observed) if varied is small else (fixed.observed, profiles)
            track_count = round(fraction * varied.track_count)
            keys = {"corpus": name, "share": fraction, "tracks": track_count}
            sign_count = float(np.median(_count_sign_agreements(*pair)))
            for taste, draws in zip(small.tastes, rhos.T, strict=True):
                if len(draws := draws[np.isfinite(draws)]):
                    low, high = resampling.compute_percentile_interval(draws)
                    values = {"rho": np.median(draws), "low": low, "high": high}
                    rows.append({**keys, "taste": taste, **values, "signs_agreeing": sign_count})
    return pd.DataFrame(rows)
