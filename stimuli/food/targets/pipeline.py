"""The `targets` pipeline: compute a study's targets from a food table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.names import TASTES
from stimuli.food.food_table import FoodTable
from stimuli.food.options import TargetOptions
from stimuli.food.panel import compute_agreement, match_panel, read_panel
from stimuli.food.targets.recipes import blend_recipes, read_recipes


@dataclass(frozen=True)
class FoodTargets:
    """The result of `targets`.

    `tables` has targets, and optionally recipes and comparison. The targets' `unmeasured` column
    names the tastes for which any of their foods has no measurement. `used_foods` is a subset of
    `food_table.foods`.
    """

    food_table: FoodTable
    used_foods: pd.DataFrame
    unmeasured_by_food: dict[str, str]
    tables: dict[str, pd.DataFrame]
    options: TargetOptions

    @property
    def has_unmeasured_tastes(self) -> bool:
        return any(self.unmeasured_by_food.values())


def make_targets(food_table: FoodTable, options: TargetOptions) -> FoodTargets:
    """Blend `options.recipes` or, if it is None, select `options.span` foods."""
    tables = {}
    if options.recipes:
        recipes = read_recipes(options.recipes, food_table, options.equal_weights)
        targets, tables["recipes"] = blend_recipes(recipes, food_table)
        ingredients = recipes[recipes["share"] > 0]
        food_names, tracks = ingredients["food"], ingredients["dish"]
    else:
        targets = select_spanning_foods(food_table, options.span or 0)
        food_names = tracks = targets["track"]
    if options.compare:
        reference, _ = match_panel(read_panel(options.compare), targets["track"])
        tables["comparison"] = compute_agreement(targets, reference, options.seed)
    used_foods = food_table.foods[food_table.foods["food"].isin(food_names)]
    unmeasured_by_food = dict(used_foods[["food", "unmeasured"]].to_numpy())
    cells = food_names.map(lambda food: unmeasured_by_food.get(food, ""))
    cells = cells.groupby(tracks).agg(" ".join).loc[targets["track"]]
    targets["unmeasured"] = [" ".join(taste for taste in TASTES if taste in cell) for cell in cells]
    tables["targets"] = targets
    return FoodTargets(food_table, used_foods, unmeasured_by_food, tables, options)


def select_spanning_foods(food_table: FoodTable, count: int) -> pd.DataFrame:
    """Select `count` foods, approximately maximising their minimum pairwise distance.

    Farthest-point sampling is followed by a local search, which replaces each selected food with
    the food farthest from the rest of the selection.
    """
    foods = food_table.foods.drop_duplicates(TASTES)
    if count > len(foods):
        message = f"Only {len(foods)} different foods have a vector."
        raise InputError(Problem(message, "Ask for fewer with --span.", food_table.files[0]))
    points = foods[list(TASTES)].to_numpy()

    def compute_distances(point: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points - point, axis=1)

    selection = []
    distances = np.full((count, len(points)), np.inf)
    for slot in range(count):
        min_distances = distances.min(axis=0) if slot else compute_distances(points.mean(axis=0))
        selection.append(min_distances.argmax())
        distances[slot] = compute_distances(points[selection[slot]])
    previous_selection = None
    while selection != previous_selection:
        previous_selection = selection.copy()
        for slot in range(count):
            distances[slot] = np.inf
            min_distances = distances.min(axis=0)
            if min_distances.max() > min_distances[selection[slot]] + 1e-12:
                selection[slot] = min_distances.argmax()
            distances[slot] = compute_distances(points[selection[slot]])
    selected_foods = foods.iloc[sorted(selection)].rename(columns={"food": "track"})
    return selected_foods[["track", *TASTES]].reset_index(drop=True)
