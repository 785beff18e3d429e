"""Test of whether a corpus's features predict a taste on held-out tracks.

A model trained on one corpus copies even its noise into the labels of another, so two corpora
can agree on associations that neither has. Transfer therefore requires this test to pass in
both.

The predictor is a ridge regression on ranks. Generalised cross-validation (GCV) selects its
penalty, and is the test statistic because one matrix product gives it for every penalty.
"""

from dataclasses import dataclass

import numpy as np

from analysis.core.inference import Array
from analysis.transfer import resampling
from analysis.transfer.resampling import TransferOptions, draw_permutation_null
from analysis.transfer.samples import CorpusSample, standardize_ranks

# Ridge penalties per track, for standardised features.
PENALTIES = np.logspace(-2, 2, 9)


@dataclass(frozen=True)
class HeldOutFit:
    """`r_squared` is leave-one-out, against the training mean. `p` is 1 unless it is positive."""

    r_squared: float
    p: float
    tracks: int


# By taste, then by corpus.
HeldOutFits = dict[str, dict[str, HeldOutFit]]


def get_max_held_out_p(fits: HeldOutFits, taste: str) -> float:
    """Return the larger p of the two corpora, or NaN if `fits` is empty (the paper's method)."""
    return max(fit.p for fit in fits[taste].values()) if fits else np.nan


def fit_held_out(sample: CorpusSample, taste: str, options: TransferOptions) -> HeldOutFit:
    """Fit and test the ridge regression of `taste`. `sample` must have one row per track."""
    rng = resampling.create_rng(options.seed, "held out", sample.name, taste)
    rows, _ = sample.select_taste(taste)
    rows = rows[resampling.subsample_rows(len(rows), rng)]
    track_count = len(rows)
    x, y = standardize_ranks(sample.x[rows]), standardize_ranks(sample.get_labels(taste)[rows])
    components, singular_values, _ = np.linalg.svd(x, full_matrices=False)
    shrinkage = singular_values**2 / (singular_values**2 + track_count * PENALTIES[:, None])
    residual_df = track_count - 1 - shrinkage.sum(axis=1)

    def compute_gcv(labels: Array) -> Array:
        explained = (labels @ components) ** 2 @ (shrinkage * (2 - shrinkage)).T
        return track_count * (y @ y - explained) / residual_df**2

    def score_permuted(permutations: Array) -> Array:
        return compute_gcv(y[permutations]).min(axis=1)

    observed_gcv, strata = compute_gcv(y), sample.segment_strata[rows]
    null = draw_permutation_null(score_permuted, strata, options.permutations, rng)
    best_shrinkage = shrinkage[observed_gcv.argmin()]
    leverage = 1 / track_count + components**2 @ best_shrinkage
    errors = (y - components @ (best_shrinkage * (y @ components))) / (1 - leverage)
    r_squared = float(1 - errors @ errors * (track_count - 1) / track_count**2)
    p = resampling.compute_upper_p(-observed_gcv.min(), -null) if r_squared > 0 else 1.0
    return HeldOutFit(r_squared, p, track_count)
