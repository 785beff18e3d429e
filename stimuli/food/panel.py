"""Agreement of computed tastes with reference ratings, such as a human panel's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import compute_correlation
from analysis.core.names import TASTES
from stimuli.food.columns import InputTable
from stimuli.food.naming import find_name_index, get_name_key, index_names
from stimuli.food.rules import DATA_DIRECTORY

RESAMPLES = 2000
MIN_PAIRS = 5
_NAME_ALIASES = ("food", "ingredient", "track", "dish", "label", "name")


@dataclass(frozen=True)
class PanelRatings:
    """`ratings` has the rated tastes, indexed by mapped name. `labels` are the original names."""

    ratings: pd.DataFrame
    labels: list[str]
    files: list[Path]


def read_panel(path: Path, name_map: Path | None = None) -> PanelRatings:
    """Read ratings and apply `name_map`, which has a default for the Dutch SVT table."""
    table = InputTable(path, _NAME_ALIASES, expect=TASTES)
    ratings = table.parse_numbers(*TASTES)
    if ratings.columns.empty:
        remedy = f"Add any of {format_list(TASTES)}."
        raise table.make_error("There is no taste column.", remedy)
    names = labels = table.columns[0].tolist()
    if not name_map and table.find_header("svt_code"):
        name_map = DATA_DIRECTORY / "svt_names.csv"
    if name_map:
        panel_names, foods = InputTable(name_map, "panel", "food", expect=["reason"]).columns
        foods_by_key = dict(zip(map(get_name_key, panel_names), foods, strict=True))
        names = [foods_by_key.get(get_name_key(label), label) for label in labels]
    return PanelRatings(ratings.set_axis(names), labels, [path, name_map] if name_map else [path])


def match_panel(panel: PanelRatings, names: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Return the mean ratings and `panel_name`s, indexed like `names`, and the unmatched labels."""
    index_by_key = index_names(names)
    indices = [find_name_index(name, index_by_key) for name in panel.ratings.index]
    rows = panel.ratings.assign(food_index=indices, panel_name=panel.labels)
    is_unmatched = rows["food_index"].isna()
    if is_unmatched.all():
        remedy = "Use the same names in both, or for a panel give a map with --names."
        message = "No name in this table matches a food or target that has a vector."
        raise InputError(Problem(message, remedy, panel.files[0]))
    unmatched_labels = rows.loc[is_unmatched, "panel_name"].unique().tolist()
    groups = rows[~is_unmatched].astype({"food_index": int}).groupby("food_index")
    labels = groups["panel_name"].agg(lambda duplicates: " | ".join(dict.fromkeys(duplicates)))
    return groups[list(panel.ratings)].mean().assign(panel_name=labels), unmatched_labels


def compare_with_panel(
    foods: pd.DataFrame, is_measured: np.ndarray, panel: PanelRatings, seed: int
) -> dict[str, pd.DataFrame]:
    """Return the panel tables, with agreement over the "measured" foods and over "all" foods."""
    reference, unmatched_labels = match_panel(panel, foods["food"])
    vectors = foods[list(TASTES)]
    measured_rows = compute_agreement(vectors.where(is_measured[foods.index]), reference, seed)
    all_rows = compute_agreement(vectors, reference, seed).assign(foods="all")
    ratings = reference.rename(columns={taste: f"panel_{taste}" for taste in TASTES})
    return {
        "panel": pd.concat([measured_rows.assign(foods="measured"), all_rows], ignore_index=True),
        "panel_unmatched": pd.DataFrame({"name": unmatched_labels}, dtype=str),
        "panel_foods": foods[["food", *TASTES]].join(ratings, how="inner"),
    }


def compute_agreement(vectors: pd.DataFrame, reference: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return Spearman's ρ per taste over the shared rows, with a 95% percentile bootstrap interval.

    ρ is NaN for fewer than MIN_PAIRS rows, or if either column is constant.
    """
    from scipy.stats import rankdata

    rows = []
    for taste in (taste for taste in TASTES if taste in reference):
        pairs = pd.concat([vectors[taste], reference[taste]], axis=1, join="inner").dropna()
        values, pair_count = pairs.to_numpy().T, len(pairs)
        rho = low = high = np.nan
        if pair_count >= MIN_PAIRS and np.ptp(values, axis=1).all():
            indices = np.random.default_rng(seed).integers(pair_count, size=(RESAMPLES, pair_count))
            rho = float(compute_correlation(*rankdata(values, axis=-1)))
            resampled_rhos = compute_correlation(*rankdata(values[:, indices], axis=-1))
            low, high = np.nanquantile(resampled_rhos, [0.025, 0.975])
        rows.append((taste, pair_count, rho, low, high))
    return pd.DataFrame(rows, columns=["taste", "n", "rho", "low", "high"])
