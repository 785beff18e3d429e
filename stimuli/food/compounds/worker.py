"""Entry points of the light model's worker processes. Few imports keep their start-up short."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from stimuli.extras import import_lightgbm
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.features import compute_features
from stimuli.food.compounds.molecules import build_graph


def initialize_worker() -> None:
    # Block LightGBM's optional imports, which take as long as scoring thousands of molecules.
    sys.modules.update(dict.fromkeys(("pandas", "pyarrow", "sklearn")))  # type: ignore[arg-type]


def predict_probabilities(trees: str, smiles: list[str]) -> dict[str, list[float]]:
    """Return the CLASSES probabilities by SMILES, which are NaN for an invalid one."""
    graph = build_graph(smiles)
    scores = np.full((len(smiles), len(CLASSES)), np.nan)
    if graph.is_valid.any():
        features = compute_features(graph)
        scores[graph.is_valid] = _load_booster(trees).predict(features, num_threads=1)
    return dict(zip(smiles, scores.tolist(), strict=True))


@lru_cache(1)
def _load_booster(trees: str) -> Any:
    return import_lightgbm().Booster(model_str=trees)
