"""Factor analysis of the audio features, and factor congruence between the corpora.

Horn's parallel analysis counts the principal components of the correlation matrix that exceed
those of random data. Their loadings are rotated by varimax, without Kaiser's normalisation. A
score is the standardised features times the rotated loadings.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from analysis.core.inference import Array, adjust_holm, compute_correlation_tests, require_estimable
from analysis.core.results import NOT_IN_JSON
from analysis.transfer.resampling import TransferOptions, create_rng, subsample_rows
from analysis.transfer.samples import CorpusSample, compute_z_scores, list_usable_tastes

PARALLEL_DRAW_COUNT = 100
PAPER_MAX_FACTORS = 10
# Conventional minimum of Tucker's coefficient for two similar factors.
CONGRUENCE_THRESHOLD = 0.85


@dataclass(frozen=True)
class FactorSolution:
    """`suggested` is the factor count from parallel analysis, and `retained` the count rotated."""

    suggested: int
    retained: int
    variance_explained: float
    scree: pd.DataFrame = field(metadata=NOT_IN_JSON)
    loadings: pd.DataFrame = field(metadata=NOT_IN_JSON)
    taste_correlations: pd.DataFrame = field(metadata=NOT_IN_JSON)


def compute_correlation_matrix(x: Array) -> Array:
    z = compute_z_scores(x)
    return z.T @ z / (len(x) - 1)


def run_parallel_analysis(x: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Tabulate the eigenvalues of `x` with the 95th percentiles for normal noise of its shape."""

    def compute_eigenvalues(values: Array) -> Array:
        return np.linalg.eigvalsh(compute_correlation_matrix(values))[::-1]

    null = [compute_eigenvalues(rng.standard_normal(x.shape)) for _ in range(PARALLEL_DRAW_COUNT)]
    table = pd.DataFrame({"component": np.arange(x.shape[1]) + 1})
    return table.assign(eigenvalue=compute_eigenvalues(x), noise_95=np.quantile(null, 0.95, axis=0))


def compute_varimax_loadings(x: Array, factor_count: int) -> Array:
    """Return (features, factors), by descending variance, with each largest loading positive."""
    from statsmodels.multivariate.factor_rotation import rotate_factors

    eigenvalues, eigenvectors = np.linalg.eigh(compute_correlation_matrix(x))
    loadings = eigenvectors[:, -factor_count:] * np.sqrt(eigenvalues[-factor_count:])
    if factor_count > 1:
        loadings = rotate_factors(loadings, "varimax", max_tries=5000)[0]
    loadings = loadings[:, np.argsort(-(loadings**2).sum(axis=0))]
    return loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(factor_count)])


def find_factors(sample: CorpusSample, options: TransferOptions) -> FactorSolution:
    rng = create_rng(options.seed, "factors", sample.name)
    scree = run_parallel_analysis(sample.x[subsample_rows(len(sample.x), rng)], rng)
    suggested = int((scree["eigenvalue"] > scree["noise_95"]).cumprod().sum())
    skip_reason = f"No factor of the {sample.name} corpus's features is stronger than noise."
    require_estimable(suggested, skip_reason)
    factor_count = min(suggested, PAPER_MAX_FACTORS) if options.as_paper else suggested
    loadings = compute_varimax_loadings(sample.x, factor_count)
    names = [f"{sample.name[0].upper()}{number}" for number in range(1, factor_count + 1)]
    scores, tables = compute_z_scores(sample.x) @ loadings, []
    for taste in list_usable_tastes(sample):
        rows, labels = sample.select_taste(taste)
        tests = compute_correlation_tests(scores[rows].T, compute_z_scores(labels)[None])
        tables.append(pd.DataFrame({"factor": names, "taste": taste, "n": len(rows), **tests}))
    correlations = pd.concat(tables, ignore_index=True)
    correlations["p_holm"] = adjust_holm(correlations["p"].to_numpy())
    variance_explained = float((loadings**2).sum() / len(loadings))
    table = pd.DataFrame(loadings, pd.Index(sample.features, name="feature"), names)
    return FactorSolution(suggested, factor_count, variance_explained, scree, table, correlations)


def match_factors(small: pd.DataFrame, large: pd.DataFrame) -> pd.DataFrame:
    """Pair the factors one-to-one, maximising the sum of Tucker's congruence coefficients.

    A factor's sign is arbitrary, so the table has the absolute coefficient and a `reversed` flag.
    """
    phi = 1 - cdist(small.T, large.T, "cosine")
    rows, columns = linear_sum_assignment(np.abs(phi), maximize=True)
    table = pd.DataFrame({"small": small.columns[rows], "large": large.columns[columns]})
    return table.assign(congruence=np.abs(phi[rows, columns]), reversed=phi[rows, columns] < 0)
