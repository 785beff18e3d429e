"""Training and evaluation of the light model on labelled SMILES."""

from itertools import batched
from pathlib import Path

import pandas as pd
from scipy import sparse
from sklearn.metrics import f1_score

from analysis.core.names import canonicalize_name
from analysis.core.progress import ProgressCallback, track_progress
from stimuli.extras import import_lightgbm
from stimuli.food.columns import SMILES_ALIASES, InputTable
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.features import compute_features
from stimuli.food.compounds.light_model import LightModel
from stimuli.food.compounds.models import CHUNK_SIZE, INVALID_SMILES
from stimuli.food.compounds.molecules import build_graph, canonicalize_smiles, parse_smiles

# Chosen by cross-validation within FART's training split; see docs/compounds.md.
ROUNDS = 150
PARAMETERS = {
    "objective": "multiclass",
    "num_class": len(CLASSES),
    "learning_rate": 0.06,
    "num_leaves": 63,
    "feature_fraction": 0.1,
    "min_data_in_leaf": 2,
    "lambda_l2": 1,
    "max_bin": 63,
    "extra_trees": True,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    # OpenMP's idle threads spin, which makes training many times slower on a busy machine.
    "num_threads": 1,
    "verbose": -1,
}
MIN_MOLECULES = 20
_TASTE_ALIASES = ("taste", "canonicalized_taste", "label", "class")


def read_labelled_molecules(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the valid and the invalid rows of `smiles` and `taste` (an index into CLASSES)."""
    table = InputTable(path, SMILES_ALIASES, _TASTE_ALIASES)
    smiles, labels = table.columns
    tastes = labels.map(canonicalize_name).replace("tasteless", "undefined")
    remedy = f"Write one of {', '.join(CLASSES)}."
    table.reject_cells(labels, ~tastes.isin(CLASSES), '"{}" is not a class.', remedy)
    table.raise_problems()
    rows = pd.DataFrame({"smiles": smiles, "taste": tastes.map(CLASSES.index)})
    valid_rows = rows.loc[[parse_smiles(text) is not None for text in smiles]]
    if len(valid_rows) < MIN_MOLECULES or valid_rows["taste"].nunique() < 2:
        remedy = f"Provide at least {MIN_MOLECULES}, with at least two different tastes."
        raise table.make_error(f"There are {len(valid_rows)} valid molecules.", remedy)
    return valid_rows, rows.drop(valid_rows.index).assign(problem=INVALID_SMILES)


def train_model(rows: pd.DataFrame, seed: int, progress: ProgressCallback) -> LightModel:
    lightgbm = import_lightgbm()
    chunks = list(batched(rows["smiles"], CHUNK_SIZE, strict=False))
    steps = track_progress(chunks, len(chunks), "Thousands of molecules described", progress)
    features = sparse.vstack([compute_features(build_graph(chunk)) for chunk in steps], "csr")
    # Weights are higher for rare tastes, and lower for molecules with several labels.
    label_counts = rows.groupby("smiles")["taste"].transform("nunique")
    weights = 1 / label_counts**3 / rows.groupby("taste").transform("size") ** 0.25
    dataset = lightgbm.Dataset(features, rows["taste"], weight=weights / weights.mean())
    callbacks = [lambda state: progress("Training", state.iteration + 1, ROUNDS)]
    booster = lightgbm.train(PARAMETERS | {"seed": seed}, dataset, ROUNDS, callbacks=callbacks)
    return LightModel(booster.model_to_string())


def drop_training_molecules(test_rows: pd.DataFrame, training_rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `test_rows` whose molecule is not in `training_rows`, ignoring stereochemistry."""
    training_smiles = training_rows["smiles"].map(canonicalize_smiles)
    return test_rows[~test_rows["smiles"].map(canonicalize_smiles).isin(training_smiles)]


def evaluate_model(model: LightModel, rows: pd.DataFrame) -> tuple[float, float]:
    """Return the accuracy and the macro F1 on `rows`."""
    labels = model.score_compounds(rows)[list(CLASSES)].to_numpy().argmax(axis=1)
    return (labels == rows["taste"]).mean(), f1_score(rows["taste"], labels, average="macro")
