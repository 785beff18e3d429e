"""Synthetic corpora and samples for the transfer tests."""

import json

import numpy as np
import pandas as pd

from analysis.transfer.samples import CorpusSample

LABEL_COLUMNS = ["sweetness", "bitterness", "saltyness", "sourness", "spiciness"]
BAND_COUNTS = {"zcr": 1, "tonnetz": 3, "mfcc": 4, "spectral_contrast": 2}
GENRES = ["Rock", "Punk", "Jazz", "Techno"]
GENRE_WORDS = ["guitar drums loud", "shout fast raw", "piano swing brass", "synth beat club"]


def make_corpus(track_count, *, segments=1, chroma=4, signal=True, gaps=False, seed=0):
    """Return a synthetic corpus in the authors' layout, with the same loadings for every `seed`."""
    names = [
        f"{family}_{statistic}_{band:02}"
        for family, bands in {**BAND_COUNTS, "chroma_cqt": chroma}.items()
        for statistic in ("mean", "std")
        for band in range(1, bands + 1)
    ]
    structure_rng, rng = np.random.default_rng(99), np.random.default_rng([seed, track_count])
    effects = np.array([np.roll([0.8, -0.5, 0.3, -0.1], shift) for shift in (0, 1, 2, 3, 0)]).T
    loadings = np.eye(4)[np.arange(len(names)) % 4].T * structure_rng.uniform(0.5, 2, len(names))
    track = np.repeat(np.arange(track_count), rng.integers(1, 2 * segments, track_count))

    def draw_noise(column_count):
        track_noise = rng.normal(size=(track_count, column_count))[track]
        return track_noise + 0.3 * rng.normal(size=(len(track), column_count))

    scores = draw_noise(4)
    table = pd.DataFrame(scores @ loadings + 0.7 * draw_noise(len(names)), columns=names)
    table[LABEL_COLUMNS] = (scores if signal else draw_noise(4)) @ effects + 0.4 * draw_noise(5)
    if gaps:
        table[LABEL_COLUMNS] = table[LABEL_COLUMNS].mask(
            rng.random((track_count, 1))[track] > [0.9, 0.8, 0.9, 0.8, 0.4]
        )
    main_genres = scores[np.searchsorted(track, np.arange(track_count))].argmax(axis=1)
    metadata = pd.DataFrame(
        {
            "track_id": [f"{index:04}" for index in range(track_count)],
            "key": rng.choice(["C", "D", "E"], track_count),
            "bpm": rng.integers(60, 180, track_count),
            "genre": [
                ", ".join([GENRES[index], *rng.choice(GENRES, rng.integers(2))])
                for index in main_genres
            ],
            "moods": [json.dumps([["calm"], ["dark"], [], []][index]) for index in main_genres],
            "keywords": [json.dumps(GENRE_WORDS[index].split()[:1]) for index in main_genres],
            "description": [
                " ".join(rng.choice(GENRE_WORDS[index].split(), 4)) for index in main_genres
            ],
        }
    )
    return metadata.iloc[track].reset_index(drop=True).join(table.round(5))


def make_sample(x, y, name="small", track=None):
    y = y.reshape(len(y), -1)
    features = [f"mfcc_mean_{band + 1:02}" for band in range(x.shape[1])]
    tastes = ["sweet", "bitter", "sour", "salty", "spicy"][: y.shape[1]]
    track = np.arange(len(x)) if track is None else track
    return CorpusSample(name, features, tastes, x, y, track, np.ones(len(x), dtype=int))


def make_factor_data(row_count):
    """Return 12 features with 3 latent factors, and 2 labels that depend on the factors."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(row_count, 3))
    x = np.repeat(scores * [2, 1.5, 1], 4, axis=1) + rng.normal(size=(row_count, 12))
    return x * np.arange(1, 13) + 50, scores[:, :2] * [1, 0.3] + rng.normal(size=(row_count, 2))


def make_features(track_count=300):
    """Return synthetic features with one dominant factor, like loudness in real features."""
    rng = np.random.default_rng(0)
    names = [f"{family}_mean_{band:02}" for family in ("mfcc", "tonnetz") for band in range(1, 11)]
    factors = rng.normal(size=(track_count, 4)) * [1, 0.5, 0.4, 0.3]
    values = factors @ rng.normal(size=(4, 20)) + rng.normal(size=(track_count, 20))
    return pd.DataFrame(values, columns=names)


FEATURES = make_features()
