"""The model y ~ x + (1 | participant) + (1 | track), with Satterthwaite's df as in lmerTest.

Data sets of one shape are fitted as a batch, for the power simulations. The factor with more
levels is absorbed in closed form, so one evaluation of the deviance is one Cholesky
factorisation the size of the smaller (dense) factor, regardless of the number of ratings.

The search runs over asinh(SD ratio × √group size). The deviance is even and smooth in that
parameter, so a variance of zero is an ordinary minimum and needs no constraint.
"""

from dataclasses import dataclass

import numpy as np

from analysis.core.inference import Array, compute_two_sided_p

_STEP = 1e-3
_STENCIL = _STEP * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, -1)])
_TOLERANCE = 1e-6
_MAX_ITERATIONS = 100
# Above this parameter value, the residual variance is below floating-point precision.
_MAX_PARAMETER = 10.0
_MIN_CURVATURE = 1e-4


@dataclass(frozen=True)
class RandomInterceptFits:
    """One value per data set. Without a predictor, `beta` is the intercept.

    `df` and `p` are lmerTest's. If `sd_track` is 0 they count ratings rather than tracks, so a
    predictor with one value per track is tested by `df_capped` and `p_capped`.
    """

    beta: Array
    se: Array
    df: Array
    sd_participant: Array
    sd_track: Array
    sd_residual: Array
    converged: Array
    track_count: Array

    @property
    def df_capped(self) -> Array:
        return np.where(self.sd_track > 0, self.df, np.minimum(self.df, self.track_count - 2))

    @property
    def p_capped(self) -> Array:
        return compute_two_sided_p(self.beta / self.se, self.df_capped)

    @property
    def p(self) -> Array:
        return compute_two_sided_p(self.beta / self.se, self.df)


class _BatchDeviance:
    """The profiled deviance, from cross-products of [dense factor's indicators, 1, x, y]."""

    def __init__(self, is_rated: Array, columns: list[Array], reml: bool) -> None:
        dataset_count, _, self.dense_count = is_rated.shape
        sizes = is_rated.sum(axis=2)
        values = np.stack(columns, axis=1)
        flat_values = values.reshape(dataset_count, len(columns), -1)
        width = self.dense_count + len(columns)
        levels = np.arange(self.dense_count)

        self.gram = np.zeros((dataset_count, width, width))
        self.gram[:, levels, levels] = is_rated.sum(axis=1)
        self.gram[:, self.dense_count :, : self.dense_count] = values.sum(axis=2)
        self.gram[:, self.dense_count :, self.dense_count :] = flat_values @ flat_values.mT
        # Keeps the matrix positive definite when the model fits perfectly.
        self.gram[:, -1, -1] *= 1 + 1e-12

        # Absorbed levels with equal rating counts have equal shrinkage, so they are summed once.
        self.sizes = np.unique(sizes[sizes > 0])
        sums = np.concatenate([is_rated, values.sum(axis=3).mT], axis=2)
        self.size_counts = np.stack([(sizes == size).sum(axis=1) for size in self.sizes], axis=1)
        # Every system is a weighted sum of a term per size, the Gram matrix and an identity.
        self.terms = np.empty((dataset_count, len(self.sizes) + 2, width * width))
        self.terms[:, -2] = self.gram.reshape(dataset_count, -1)
        self.terms[:, -1] = np.diag(np.arange(width) < self.dense_count).ravel()
        for index, size in enumerate(self.sizes):
            has_size = sizes == size
            rows = has_size.any(axis=0)
            group = sums[:, rows] * has_size[:, rows, None]
            self.terms[:, index] = (group.mT @ group).reshape(dataset_count, -1)

        rating_counts = sizes.sum(axis=1)
        level_counts = self.size_counts.sum(axis=1), is_rated.any(axis=1).sum(axis=1)
        group_size = rating_counts[:, None] / np.column_stack(level_counts)
        # With one rating per level, a factor's variance is not identifiable.
        self.unit_ratio = np.where(group_size > 1, 1 / group_size, 0)
        self.reml = reml
        self.df = rating_counts - (len(columns) - 1) * reml

    def compute_ratios(self, datasets: Array, points: Array) -> Array:
        return np.sinh(points) ** 2 * self.unit_ratio[datasets, None] + 1e-30

    def __call__(self, datasets: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        """Return deviance, beta, log var(beta) and residual variance at (datasets, n, 2) points."""
        ratios = self.compute_ratios(datasets, points)
        absorbed_ratio, dense_ratio = ratios[..., :1], ratios[..., 1:]
        shrinkage = -absorbed_ratio / (1 + absorbed_ratio * self.sizes)
        weights = np.concatenate([shrinkage, np.ones_like(dense_ratio), 1 / dense_ratio], axis=-1)
        system = (weights @ self.terms[datasets]).reshape(*points.shape[:2], *self.gram.shape[1:])
        factor = np.linalg.cholesky(system)  # reads the lower triangle only
        pivots = np.diagonal(factor, axis1=-2, axis2=-1) ** 2

        absorbed_terms = np.log1p(absorbed_ratio * self.sizes) * self.size_counts[datasets, None]
        log_det = absorbed_terms.sum(axis=-1)
        log_det += np.log(pivots[..., : self.dense_count] * dense_ratio).sum(axis=-1)
        if self.reml:
            log_det += np.log(pivots[..., self.dense_count : -1]).sum(axis=-1)
        df = self.df[datasets, None]
        residual = pivots[..., -1] / df
        beta = factor[..., -1, -2] / factor[..., -2, -2]
        return log_det + df * np.log(residual), beta, np.log(residual / pivots[..., -2]), residual


def _compute_gradient(stencil_values: Array) -> Array:
    return (stencil_values[:, 1:3] - stencil_values[:, 3:5]) / (2 * _STEP)


def _compute_curvature(stencil_values: Array) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of the finite-difference Hessian."""
    differences = stencil_values - stencil_values[:, :1]
    diagonal = differences[:, 1:3] + differences[:, 3:5]
    off_diagonal = (differences[:, 5] + differences[:, 6] - diagonal.sum(axis=1)) / 2
    hessian = np.stack([diagonal[:, 0], off_diagonal, off_diagonal, diagonal[:, 1]], axis=1)
    return np.linalg.eigh(hessian.reshape(-1, 2, 2) / _STEP**2)


def _compute_newton_step(deviance: Array) -> Array:
    curvature, axes = _compute_curvature(deviance)
    gradient = np.einsum("sij,si->sj", axes, _compute_gradient(deviance))
    step = -gradient / np.maximum(np.abs(curvature), _MIN_CURVATURE)
    # At a saddle point the gradient can vanish, so use a minimum step length.
    saddle_step = np.copysign(np.maximum(np.abs(step), 0.3), step)
    step = np.where(curvature < -_MIN_CURVATURE, saddle_step, step)
    return np.einsum("sij,sj->si", axes, np.clip(step, -0.7, 0.7))


def _minimize_deviance(deviance: _BatchDeviance) -> tuple[Array, Array, Array]:
    """Return the minimiser, the deviance's outputs on its stencil, and a convergence mask."""
    dataset_count = len(deviance.df)
    best, step = np.full((dataset_count, 2), 1.3), np.zeros((dataset_count, 2))
    outputs = np.full((4, dataset_count, len(_STENCIL)), np.inf)
    active = np.arange(dataset_count)
    for _ in range(_MAX_ITERATIONS):
        trial = np.minimum(np.abs(best[active] + step[active]), _MAX_PARAMETER)
        trial_outputs = np.array(deviance(active, trial[:, None] + _STENCIL))
        improved = trial_outputs[0, :, 0] < outputs[0, active, 0]
        best[active[improved]] = trial[improved]
        outputs[:, active[improved]] = trial_outputs[:, improved]
        step[active[improved]] = _compute_newton_step(trial_outputs[0, improved])
        step[active[~improved]] /= 4
        active = active[np.abs(step[active]).max(axis=1) > _TOLERANCE]
        if not len(active):
            break
    return best, outputs, ~np.isin(np.arange(dataset_count), active)


def fit_random_intercepts(
    y: Array, x: Array | None = None, *, reml: bool = True
) -> RandomInterceptFits:
    """Fit each data set of `y`: (datasets, participants, tracks), with NaN for no rating.

    `x` broadcasts to that shape. Both must vary among the ratings.
    """
    is_rated = np.isfinite(y)
    rating_counts = is_rated.sum(axis=(1, 2), keepdims=True)
    columns = [is_rated.astype(float), np.where(is_rated, y, 0)]
    if x is not None:
        columns.insert(1, np.where(is_rated, x, 0.0))
        # Centring does not change the slope, and avoids cancellation in the cross-products.
        for column in columns[1:]:
            column -= is_rated * (column.sum(axis=(1, 2), keepdims=True) / rating_counts)
    is_transposed = y.shape[2] > y.shape[1]
    if is_transposed:
        columns = [column.mT for column in columns]

    deviance = _BatchDeviance(columns[0], columns, reml)
    best, (stencil_values, beta, log_variance, residual), converged = _minimize_deviance(deviance)

    # Satterthwaite: df = 2 / var(log var(beta)). The residual variance is profiled out, and
    # its share of that variance is 2 / (residual df).
    curvature, axes = _compute_curvature(stencil_values)
    sensitivity = np.einsum("sij,si->sj", axes, _compute_gradient(log_variance))
    curvature = np.where(curvature > _MIN_CURVATURE, curvature, np.inf)
    variance_term = (sensitivity**2 / curvature).sum(axis=1)

    ratios = deviance.compute_ratios(np.arange(len(y)), best[:, None])[:, 0]
    sd = np.sqrt(np.where(best > _STEP / 10, ratios, 0) * residual[:, :1])
    return RandomInterceptFits(
        beta=beta[:, 0],
        se=np.exp(log_variance[:, 0] / 2),
        df=1 / (1 / deviance.df + variance_term),
        sd_participant=sd[:, int(is_transposed)],
        sd_track=sd[:, int(not is_transposed)],
        sd_residual=np.sqrt(residual[:, 0]),
        converged=converged
        & (best.max(axis=1) < _MAX_PARAMETER - 1)
        & (residual[:, 0] * deviance.df > 1e-9 * deviance.gram[:, -1, -1]),
        track_count=is_rated.any(axis=1).sum(axis=1),
    )
