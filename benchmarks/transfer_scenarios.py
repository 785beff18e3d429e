"""Pairs of corpora with synthetic labels of known relation, on any table of features."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.corpus import read_corpus
from analysis.core.inference import Array
from analysis.core.names import TASTES
from analysis.transfer.samples import compute_z_scores

# In these, every claim of transfer is false.
NULL_SCENARIOS = (
    "noise",
    "skewed-noise",
    "unrelated",
    "unrelated-sparse",
    "unrelated-similar-tastes",
    "same-tracks-noise",
    "same-tracks-unrelated",
    "model-labelled-noise",
)
SHARED_SCENARIOS = ("shared", "shared-sparse", "same-tracks-shared", "model-labelled-shared")
_SPARSE_FEATURE_COUNT = 3
# SD of a segment around its track, in SDs of a feature.
_SEGMENT_SD = 0.3


def read_fma_features(data_directory: Path) -> pd.DataFrame:
    """Return the means and SDs of 20 MFCCs, for the tracks that have them."""
    return read_corpus(data_directory / "fma/features.csv").features.dropna()


def draw_weights(scenario: str, feature_count: int, rng: np.random.Generator) -> Array:
    """Return weights with shape (features, tastes)."""
    weights = rng.normal(size=(feature_count, len(TASTES)))
    if scenario.endswith("sparse"):
        weights *= rng.random(weights.shape).argsort(axis=0) < _SPARSE_FEATURE_COUNT
    if scenario.endswith("similar-tastes"):
        weights = weights[:, :1] + 0.2 * weights
    return weights


def make_corpora(
    features: pd.DataFrame, scenario: str, seed: int, *, small_count: int = 257, noise_sd: float = 1
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split the tracks at random. A label is a link with SD 1, plus noise with SD `noise_sd`.

    With "same-tracks", the large corpus is 3 other segments of each of the small corpus's tracks.
    With "model-labelled", it is labelled by a ridge regression fitted to the small corpus.
    """
    rng = np.random.default_rng([seed, *scenario.encode()])
    x = compute_z_scores(features.to_numpy()[rng.permutation(len(features))])
    draw_link = partial(draw_weights, scenario, x.shape[1], rng)
    weights = [draw_link()] * 2 if "shared" in scenario else [draw_link(), draw_link()]
    noise = noise_sd * rng.normal(size=(len(x), len(TASTES)))
    labels = [compute_z_scores(x @ w) * ("noise" not in scenario) + noise for w in weights]
    if scenario.startswith("skewed"):
        labels = [np.exp(1.5 * values) for values in labels]
    small, large = np.split(np.arange(len(x)), [small_count])
    if scenario.startswith("model-labelled"):
        gram = x[small].T @ x[small] + small_count * np.eye(x.shape[1])
        labels[1] = x @ np.linalg.solve(gram, x[small].T @ labels[0][small])
    segment_sd = _SEGMENT_SD * scenario.startswith("same-tracks")
    if segment_sd:
        large = small.repeat(3)

    def tabulate_tracks(tracks: Array, values: Array) -> pd.DataFrame:
        segments = x[tracks] + segment_sd * rng.normal(size=x[tracks].shape)
        columns = [*features.columns, *TASTES]
        table = pd.DataFrame(np.column_stack([segments, values[tracks]]).round(4), columns=columns)
        return table.assign(track=tracks)

    tables = tabulate_tracks(small, labels[0]), tabulate_tracks(large, labels[1])
    scores = compute_z_scores(labels[1])[:, 0] * ("shared" in scenario) + 2 * rng.normal(
        size=len(x)
    )
    return tables[0], tables[1].join(make_metadata(scores), on="track")


def make_metadata(scores: Array) -> pd.DataFrame:
    """Return a genre, a mood and a description per track, from the quantile of its score."""
    quantile = scores.argsort().argsort() / len(scores)
    genre, mood = ((count * quantile**2).astype(int).astype(str) for count in (8, 60))
    return pd.DataFrame({"genre": genre, "moods": mood, "description": "topic" + genre})
