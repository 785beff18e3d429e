"""CCA and PLS of the tastes on all features, within one corpus.

Both overfit with many features and few tracks. Each is therefore also cross-validated over
tracks, and CCA is tested against permuted labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.core.inference import TOLERANCE, Array, divide_or_nan, require_estimable
from analysis.transfer import resampling
from analysis.transfer.resampling import TransferOptions, compute_upper_p, create_rng
from analysis.transfer.samples import CorpusSample, compute_z_scores

FOLD_COUNT = 5
MAX_PLS_COMPONENTS = 3
MIN_CCA_TRACKS = 20
_MAX_REPEATS = 10
# Folds are redrawn until about this many rows have been held out.
_HELD_OUT_ROWS = 3000


@dataclass(frozen=True)
class CcaResult:
    """The first canonical pair, with `p_holm` adjusted for the two corpora.

    `noise` and `noise_95` are the permutation mean and 95th percentile of `of_track_means`,
    which equals `in_sample` unless the rows are segments. `dimensions` is below `features` if
    the features are collinear, or too many for the track count.
    """

    in_sample: float
    held_out: float
    p: float
    of_track_means: float
    noise: float
    noise_95: float
    correlations: list[float]
    tastes: list[str]
    tracks: int
    features: int
    dimensions: int
    p_holm: float = np.nan

    @property
    def is_tested_on_means(self) -> bool:
        """Whether `noise` and `p` refer to a statistic that differs from `in_sample`."""
        return abs(self.of_track_means - self.in_sample) > 1e-6


def generate_folds(track: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield masks of held-out rows, grouping the rows by `track`."""
    for _ in range(np.clip(_HELD_OUT_ROWS // len(track), 1, _MAX_REPEATS)):
        fold = (rng.permutation(track.max() + 1) % FOLD_COUNT)[track]
        yield from (fold == fold_index for fold_index in range(FOLD_COUNT))


def select_joint_tastes(sample: CorpusSample, tastes: list[str]) -> list[str]:
    """Return the subset of `tastes` whose complete cases contain the most labels."""
    is_labelled = {taste: np.isfinite(sample.get_labels(taste)) for taste in tastes}

    def count_labels(subset: tuple[str, ...]) -> int:
        return len(subset) * int(np.all([is_labelled[taste] for taste in subset], axis=0).sum())

    subsets = chain.from_iterable(combinations(tastes, size) for size in range(len(tastes), 0, -1))
    return list(max(subsets, key=count_labels))


def _compute_whitening(values: Array, max_rank: int) -> Array:
    """Return weights that map the centred `values` to at most `max_rank` orthonormal columns."""
    centred = values - values.mean(axis=0)
    products = centred.T @ centred
    scale = np.where(np.ptp(values, axis=0) > 0, np.sqrt(products.diagonal()), np.inf)
    variances, eigenvectors = np.linalg.eigh(products / scale / scale[:, None])
    components = np.flatnonzero(variances > TOLERANCE)[-max_rank:]
    return eigenvectors[:, components] / np.sqrt(variances[components]) / scale[:, None]


def compute_canonical_pairs(x: Array, y: Array, max_rank: int) -> tuple[Array, Array, Array]:
    """Return the correlations, as R's cancor, and the weights of `x` and `y`, a column per pair."""
    x_weights, y_weights = _compute_whitening(x, max_rank), _compute_whitening(y, y.shape[1])
    products = x_weights.T @ (x.T @ (y - y.mean(axis=0))) @ y_weights
    left, correlations, right = np.linalg.svd(products, full_matrices=False)
    return correlations.clip(max=1), x_weights @ left, y_weights @ right.T


def _score_held_out(x: Array, y: Array, is_test: Array, max_rank: int) -> float:
    correlations, x_weights, y_weights = compute_canonical_pairs(x[~is_test], y[~is_test], max_rank)
    if not len(correlations):
        return 0
    x_scores, y_scores = x[is_test] @ x_weights[:, 0], y[is_test] @ y_weights[:, 0]
    return float(np.nan_to_num(inference.compute_correlation(x_scores, y_scores)))


def fit_cca(sample: CorpusSample, options: TransferOptions) -> CcaResult:
    """Fit CCA to `sample`, which has no missing labels. The test always uses track means."""
    require_estimable(
        sample.track_count >= MIN_CCA_TRACKS,
        f"CCA needs {MIN_CCA_TRACKS} tracks with complete labels; the {sample.name} corpus has "
        f"{sample.track_count}.",
    )
    rng = create_rng(options.seed, "cca", sample.name)
    x, y = compute_z_scores(sample.x), compute_z_scores(sample.y)
    # With as many dimensions as tracks, CCA would fit any labels perfectly.
    max_rank = x.shape[1] if options.as_paper else sample.track_count // 2
    correlations = compute_canonical_pairs(x, y, max_rank)[0]
    skip_reason = "The tracks with complete labels don't differ."
    require_estimable(len(correlations), skip_reason)
    held_out = [_score_held_out(x, y, fold, max_rank) for fold in generate_folds(sample.track, rng)]

    track_means = sample.average_by_track()
    white_x, white_y = (
        (values - values.mean(axis=0)) @ _compute_whitening(values, rank)
        for values, rank in ((track_means.x, max_rank), (track_means.y, y.shape[1]))
    )
    require_estimable(white_x.size and white_y.size, skip_reason)
    strata = track_means.segment_strata

    def correlate_permuted(permutations: Array) -> Array:
        products = np.stack([labels[permutations] @ white_x for labels in white_y.T], axis=-1)
        return np.linalg.svd(products, compute_uv=False)[:, 0].clip(max=1)

    null = resampling.draw_permutation_null(correlate_permuted, strata, options.permutations, rng)
    observed = float(correlate_permuted(np.arange(len(strata))[None])[0])
    return CcaResult(
        in_sample=float(correlations[0]),
        held_out=float(np.mean(held_out)),
        p=compute_upper_p(observed, null),
        of_track_means=observed,
        noise=float(null.mean()),
        noise_95=float(np.quantile(null, 0.95)),
        correlations=correlations.tolist(),
        tastes=sample.tastes,
        tracks=sample.track_count,
        features=x.shape[1],
        dimensions=_compute_whitening(x, max_rank).shape[1],
    )


def fit_pls(sample: CorpusSample, seed: int) -> pd.DataFrame:
    """Return each taste's R² from one joint model of `sample`, which has no missing labels.

    Held-out R² is relative to the training mean, and is negative for noise.
    """
    from sklearn.cross_decomposition import PLSRegression

    x, y = compute_z_scores(sample.x), compute_z_scores(sample.y)

    def sum_squared_errors(is_train: Array, is_test: Array) -> Array:
        predictions = mean = y[is_train].mean(axis=0)
        component_count = _compute_whitening(x[is_train], MAX_PLS_COMPONENTS).shape[1]
        if component_count and np.ptp(y[is_train], axis=0).any():
            model = PLSRegression(component_count).fit(x[is_train], y[is_train])
            predictions = model.predict(x[is_test])
        return np.array([((y[is_test] - value) ** 2).sum(axis=0) for value in (predictions, mean)])

    all_rows = np.ones(len(x), dtype=bool)
    rng = create_rng(seed, "pls", sample.name, *sample.tastes)
    fold_errors = [sum_squared_errors(~fold, fold) for fold in generate_folds(sample.track, rng)]
    table = pd.DataFrame({"corpus": sample.name, "taste": sample.tastes})
    in_sample = 1 - divide_or_nan(*sum_squared_errors(all_rows, all_rows))
    held_out = 1 - divide_or_nan(*np.sum(fold_errors, axis=0))
    return table.assign(tracks=sample.track_count, in_sample=in_sample, held_out=held_out)
