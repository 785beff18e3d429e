"""Simulated studies with known parameters, for the analysis benchmarks and tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.inference import Array, standardize_profiles
from analysis.core.names import TASTES
from analysis.perception.ratings import Ratings

SD_PARTICIPANT, SD_RESIDUAL = 0.35, 0.78


@dataclass(frozen=True)
class SimulatedStudy:
    """`truth` holds the population means as z-scores, before rounding to scale points."""

    ratings: Ratings
    targets: Array
    truth: Array

    def build_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the ratings table, rounded to a scale from 1 to 7, and the tracks table."""
        ratings = self.ratings
        columns = {
            "participant": ratings.participants[ratings.participant_index],
            "track": ratings.tracks[ratings.track_index],
            "scale": ratings.scales[ratings.scale_index],
            "rating": np.clip(np.round(4 + 1.3 * ratings.value), 1, 7).astype(int),
        }
        tracks = pd.DataFrame((50 + 15 * self.targets).round(3), columns=ratings.scales)
        tracks.insert(0, "track", ratings.tracks)
        return pd.DataFrame(columns), tracks


def simulate_study(
    participants: int = 49,
    tracks: int = 20,
    scales: int = 5,
    *,
    tracks_per_participant: int = 10,
    slope: float | Array = 0.38,
    sd_track: float = 0.36,
    seed: int = 0,
) -> SimulatedStudy:
    """Draw ratings from a mixed model. The defaults approximate the paper's study."""
    rng = np.random.default_rng(seed)
    targets = standardize_profiles(rng.normal(size=(tracks, scales)))
    means = slope * targets + sd_track * rng.normal(size=targets.shape)
    assigned_tracks = np.argsort(rng.random((participants, tracks)), axis=1)[
        :, :tracks_per_participant
    ]
    values = means[assigned_tracks] + SD_PARTICIPANT * rng.normal(size=(participants, 1, scales))
    values += SD_RESIDUAL * rng.normal(size=values.shape)
    participant_index, trial_index, scale_index = np.indices(values.shape).reshape(3, -1)
    ratings = Ratings(
        np.array([f"p{index:05}" for index in range(participants)], dtype=object),
        np.array([f"t{index:03}" for index in range(tracks)], dtype=object),
        np.array([*TASTES, *(f"scale{index}" for index in range(6, 31))][:scales], dtype=object),
        participant_index,
        assigned_tracks[participant_index, trial_index],
        scale_index,
        values.ravel(),
    )
    total_sd = np.sqrt(means.var(axis=0) + SD_PARTICIPANT**2 + SD_RESIDUAL**2)
    return SimulatedStudy(ratings, targets, (means - means.mean(axis=0)) / total_sd)


def write_export(
    directory: Path, ratings: pd.DataFrame, tracks: pd.DataFrame | None = None
) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    ratings.to_csv(directory / "ratings.csv", index=False)
    if tracks is not None:
        tracks.to_csv(directory / "tracks.csv", index=False)
    return directory
