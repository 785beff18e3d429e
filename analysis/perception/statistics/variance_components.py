"""REML for crossed participants and tracks, with any number of independent random terms each.

This fits one data set with random slopes or interactions; `mixed` fits random intercepts to a
batch of data sets, much faster. The terms of one factor form a block-diagonal matrix, so the
factor with more random effects is absorbed, and only the other is factorised densely.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from analysis.core.inference import Array, NotEstimableError, require_estimable
from analysis.perception.statistics.availability import NO_RESIDUAL

# The search runs over log(1 + variance ratio × ratings per random effect), from 0 to this.
_MAX_PARAMETER = 20.0
_ZERO_PARAMETER = 1e-6
_STEP = 1e-3
_MIN_CURVATURE = 1e-4


@dataclass(frozen=True)
class RandomFactor:
    """`level` indexes each rating's participant or track, from 0 without gaps.

    Each of `terms` is (ratings, columns): a level has a random coefficient for each column, and
    the columns of one term share a variance.
    """

    level: Array
    terms: Sequence[Array]

    def build_design(self) -> sparse.csr_array:
        covariates = np.hstack(self.terms)
        rows, columns = np.nonzero(covariates)
        width = covariates.shape[1]
        shape = len(self.level), (self.level.max() + 1) * width
        indices = rows, self.level[rows] * width + columns
        return sparse.csr_array((covariates[rows, columns], indices), shape)


@dataclass(frozen=True)
class ModelFit:
    """`variance_ratios` has each term's variance over the residual's, in the order given."""

    coefficients: Array
    covariance: Array
    variance_ratios: Array
    residual_df: int
    # The derivatives of `covariance` by whitened variance parameters: (parameters, p, p).
    covariance_derivatives: Array

    def compute_df(self, contrast: Array) -> float:
        """Return Satterthwaite's df for `contrast` @ coefficients."""
        variance = contrast @ self.covariance @ contrast
        gradient = self.covariance_derivatives @ contrast @ contrast / variance
        # The residual variance is profiled out, and contributes 1 / residual_df.
        return float(1 / (1 / self.residual_df + gradient @ gradient))

    def compute_f(self, contrasts: Array) -> tuple[float, float]:
        """Return F and its denominator df for the rows of `contrasts`, as lmerTest::contestMD."""
        variances, axes = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        independent = axes.T @ contrasts
        f = float(np.mean((independent @ self.coefficients) ** 2 / variances))
        dfs = np.array([self.compute_df(contrast) for contrast in independent])
        if dfs.min() <= 2:
            return f, float(dfs.min())
        expectation = (dfs / (dfs - 2)).sum()
        return f, float(2 * expectation / (expectation - len(dfs)))


class _Deviance:
    """The profiled REML deviance, from cross-products of the random designs, `fixed` and `y`."""

    def __init__(self, y: Array, fixed: Array, factors: Sequence[RandomFactor]) -> None:
        designs = [factor.build_design() for factor in factors]
        term_widths = [[term.shape[1] for term in factor.terms] for factor in factors]
        widths = np.concatenate(term_widths)
        term_indices = np.split(np.repeat(np.arange(len(widths)), widths), [sum(term_widths[0])])
        terms = [(factor.level.max() + 1, term) for factor in factors for term in factor.terms]
        self.unit_ratios = np.array([n * term.shape[1] / (term**2).sum() for n, term in terms])
        absorbed, dense = (0, 1) if designs[0].shape[1] >= designs[1].shape[1] else (1, 0)
        self.absorbed_terms = term_indices[absorbed]
        self.dense_terms = np.tile(term_indices[dense], factors[dense].level.max() + 1)

        covariates, level = np.hstack(factors[absorbed].terms), factors[absorbed].level
        self.blocks = np.zeros((level.max() + 1, covariates.shape[1], covariates.shape[1]))
        np.add.at(self.blocks, level, covariates[:, :, None] * covariates[:, None])
        dense_design = sparse.hstack([designs[dense], np.column_stack([fixed, y])], format="csr")
        self.gram = (dense_design.T @ dense_design).toarray()
        # Keeps the matrix positive definite when the model fits perfectly.
        self.gram[-1, -1] *= 1 + 1e-12
        cross = (designs[absorbed].T @ dense_design).tocsr()
        # Dense products are quicker unless each participant rated few of many tracks.
        self.cross = cross.toarray() if cross.nnz > 0.05 * np.prod(cross.shape) else cross
        self.residual_df = len(y) - fixed.shape[1]

    def get_ratios(self, parameters: Array) -> Array:
        return np.expm1(parameters) * self.unit_ratios

    def compute_fit(self, parameters: Array) -> tuple[float, Array, Array, float]:
        """Return the deviance, coefficients, their covariance and the residual sum of squares."""
        sd = np.sqrt(self.get_ratios(parameters))
        scaling = np.outer(sd[self.absorbed_terms], sd[self.absorbed_terms])
        blocks = self.blocks * scaling + np.eye(len(scaling))
        indices = np.arange(len(blocks) + 1)
        weights = sparse.bsr_array((np.linalg.inv(blocks) * scaling, indices[:-1], indices))
        system = self.gram - self.cross.T @ (weights @ self.cross)

        dense_count = len(self.dense_terms)
        column_scaling = np.r_[sd[self.dense_terms], np.ones(len(system) - dense_count)]
        system *= np.outer(column_scaling, column_scaling)
        system[np.diag_indices(dense_count)] += 1
        factor = np.linalg.cholesky(system)
        residual_squares = float(factor[-1, -1] ** 2)
        log_det = np.linalg.slogdet(blocks)[1].sum() + 2 * np.log(np.diagonal(factor)[:-1]).sum()
        inverse = np.linalg.inv(factor[dense_count:-1, dense_count:-1])
        deviance = float(log_det + self.residual_df * np.log(residual_squares))
        covariance = inverse.T @ inverse * residual_squares / self.residual_df
        return deviance, inverse.T @ factor[-1, dense_count:-1], covariance, residual_squares


def _compute_hessian(function: Callable[[Array], float], point: Array, steps: Array) -> Array:
    """Return second central differences of `function` along the rows of `steps`."""
    hessian = np.empty((len(steps), len(steps)))
    for i, j in itertools.combinations_with_replacement(range(len(steps)), 2):
        signs = itertools.product((1, -1), repeat=2)
        corners = [a * b * function(point + a * steps[i] + b * steps[j]) for a, b in signs]
        hessian[i, j] = hessian[j, i] = sum(corners) / (4 * _STEP**2)
    return hessian


def _fit_parameters(deviance: _Deviance) -> ModelFit:
    # scipy.optimize is slow to import, and only --by and --compare need it.
    from scipy.optimize import minimize

    count = len(deviance.unit_ratios)
    parameters = minimize(
        lambda point: deviance.compute_fit(point)[0],
        np.ones(count),
        method="L-BFGS-B",
        bounds=[(0, _MAX_PARAMETER)] * count,
        options={"eps": 1e-6, "ftol": 1e-12, "gtol": 1e-4},
    ).x
    parameters[parameters < _ZERO_PARAMETER] = 0
    _, coefficients, covariance, squares = deviance.compute_fit(parameters)
    require_estimable(squares > 1e-6 * deviance.gram[-1, -1], NO_RESIDUAL)

    # Differences are taken in √parameter, which may cross 0. A variance of 0 is held fixed.
    roots, steps = np.sqrt(parameters), _STEP * np.eye(count)[parameters > 0]
    hessian = _compute_hessian(lambda point: deviance.compute_fit(point**2)[0], roots, steps)
    differences = [
        deviance.compute_fit((roots + step) ** 2)[2] - deviance.compute_fit((roots - step) ** 2)[2]
        for step in steps
    ]
    derivatives = np.reshape(differences, (len(steps), *covariance.shape)) / (2 * _STEP)
    curvature, axes = np.linalg.eigh(hessian)
    whitening = axes / np.sqrt(np.where(curvature > _MIN_CURVATURE, curvature, np.inf))
    derivatives = np.tensordot(whitening.T, derivatives, 1)
    ratios = deviance.get_ratios(parameters)
    return ModelFit(coefficients, covariance, ratios, deviance.residual_df, derivatives)


def fit_model(y: Array, fixed: Array, participants: RandomFactor, tracks: RandomFactor) -> ModelFit:
    """Fit centred `y` on `fixed`, a (ratings, p) matrix of full rank, and the random terms."""
    require_estimable(len(y) > fixed.shape[1], NO_RESIDUAL)
    try:
        return _fit_parameters(_Deviance(y, fixed, [participants, tracks]))
    except np.linalg.LinAlgError as error:
        raise NotEstimableError(NO_RESIDUAL) from error
