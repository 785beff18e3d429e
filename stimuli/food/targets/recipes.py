"""Reader for recipes, and the blending of their ingredients' vectors."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.errors import MAX_DISPLAYED_PROBLEMS, InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES
from analysis.core.tables import Table
from stimuli.food import dose
from stimuli.food.columns import InputTable
from stimuli.food.equation import normalize_rows
from stimuli.food.food_table import PLAIN_WATER, FoodTable
from stimuli.food.naming import find_name_index, format_quoted_list, get_identity_key, get_name_key

_WEIGHT_PREFIXES = ("weight", "gram", "amount", "quantit", "mass", "peso")


def read_recipes(path: Path, food_table: FoodTable, equal_weights: bool = False) -> pd.DataFrame:
    """Return rows of `dish`, `ingredient`, `food`, `food_index` (-1 for water) and `share`."""
    table = InputTable(path, "dish", "ingredient", expect=["weight"])
    dishes, ingredients = table.columns
    if dishes.empty:
        raise table.make_error("There are no recipes.", "Add a row per ingredient.")
    for name, column in ("dish", dishes), ("ingredient", ingredients):
        table.reject_cells(column, column == "", f"No {name} is named.", "Enter it in every row.")
    dishes = dishes.map(unescape_formula).groupby(dishes.map(get_identity_key)).transform("first")
    index_by_key = {"water": -1, PLAIN_WATER: -1} | food_table.index_by_key
    food_indices = ingredients.map(lambda name: find_name_index(name, index_by_key))
    unknown_names = ingredients[food_indices.isna() & (ingredients != "")]
    table.problems += _list_unknown_ingredients(unknown_names, food_table, path)
    weights = pd.Series(1.0, dishes.index) if equal_weights else _read_weights(table, dishes)
    if food_table.method == "paper":
        is_only_water = ((food_indices == -1) | (weights == 0)).groupby(dishes).transform("all")
        is_only_water &= (food_indices == -1) & (weights > 0)
        table.reject_cells(dishes, is_only_water, '"{}" is only water.', "Add another food.")
    table.raise_problems()
    recipes = pd.DataFrame({"dish": dishes, "ingredient": ingredients.map(unescape_formula)})
    recipes["food"] = food_indices.map(food_table.foods["food"]).fillna(PLAIN_WATER)
    recipes["food_index"] = food_indices.astype(int)
    weights /= weights.groupby(dishes).transform("max")
    return recipes.assign(share=weights / weights.groupby(dishes).transform("sum"))


def _list_unknown_ingredients(names: pd.Series, food_table: FoodTable, path: Path) -> list[Problem]:
    """Return one problem per unknown name, located at its first row."""
    problems = []
    for index, (_, cells) in enumerate(names.groupby(names.map(get_name_key), sort=False)):
        message, remedy = "No vector.", ""
        # Suggestions are slow to compute, and problems beyond the limit are not printed.
        if index < MAX_DISPLAYED_PROBLEMS:
            message, remedy = food_table.describe_unknown_food(cells.iloc[0])
        first_row, *later_rows = cells.index
        if later_rows:
            noun = "rows" if later_rows[1:] else "row"
            message += f" It is also in {noun} {format_list(later_rows)}."
        problems.append(Problem(message, remedy, path, first_row, str(names.name)))
    return problems


def _parse_weights(table: Table, header: str, problems: list[Problem]) -> pd.Series:
    """Parse the column. An invalid cell is added to `problems` and read as 1."""
    try:
        return table.numbers(header)
    except InputError as error:
        problems += error.problems
        valid_rows = table.frame.drop([problem.row for problem in error.problems])
        weights = _parse_weights(replace(table, frame=valid_rows), header, problems)
        return weights.reindex(table.frame.index, fill_value=1.0)


def _find_weight_header(table: InputTable) -> str | None:
    """Return a header such as "Weight (g)", or None. Raise InputError if several hold numbers."""
    cells = table.source.frame
    candidates = [name for name in cells if get_name_key(name).startswith(_WEIGHT_PREFIXES)]
    numeric_headers = [name for name in candidates if cells[name].str.match(r"[.,]?\d").any()]
    if len(numeric_headers) > 1:
        message = f"The columns {format_quoted_list(numeric_headers)} could each hold the weights."
        raise table.make_error(message, 'Rename the correct one to "weight".')
    return next(iter(numeric_headers or candidates), None) or table.find_header("share")


def _read_weights(table: InputTable, dishes: pd.Series) -> pd.Series:
    header = table.find_header("weight") or _find_weight_header(table)
    if header is None:
        return pd.Series(1.0, dishes.index)
    if table.find_header("unit"):
        units = table.get_column("unit").map(get_name_key)
        has_mixed_unit = units != units.groupby(dishes).transform("first")
        message = '"{}" is not the unit of the dish\'s first row.'
        table.reject_cells(units, has_mixed_unit, message, "Use one unit per dish.")
    weights = _parse_weights(table.source, header, table.problems)
    has_weights = weights.notna().groupby(dishes).transform("any")
    remedy = "Weigh all of a dish's ingredients, or none."
    table.reject_cells(weights, has_weights & weights.isna(), "The weight is missing.", remedy)
    table.reject_cells(weights, weights < 0, "The weight {} is negative.")
    has_zero_total = weights.groupby(dishes).transform("max") == 0
    table.reject_cells(weights, has_zero_total, "The dish's weights are all 0.")
    return weights.fillna(1.0)


def blend_recipes(
    recipes: pd.DataFrame, food_table: FoodTable
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the targets in recipe order, and the recipes with each row's contribution per taste.

    A dish's contributions sum to its target, in proportion to each row's weighted vector or
    dose.
    """
    tastes, dishes = list(TASTES), recipes["dish"].to_numpy()
    vectors = food_table.foods[tastes].to_numpy()
    is_dose = food_table.method == "dose"
    # The appended row is for water, whose `food_index` is -1.
    vectors = np.vstack([dose.compute_dose(vectors) if is_dose else vectors, np.zeros(len(TASTES))])
    ingredient_values = pd.DataFrame(vectors[recipes["food_index"]], recipes.index, tastes)
    weighted_values = ingredient_values.mul(recipes["share"], axis="index")
    mixtures = weighted_values.groupby(dishes, sort=False).sum()
    convert_mixtures = dose.compute_intensity if is_dose else normalize_rows
    targets = pd.DataFrame(convert_mixtures(mixtures.to_numpy()), mixtures.index, tastes)
    contributions = weighted_values * (targets / mixtures).fillna(0).loc[dishes].to_numpy()
    recipes = recipes.drop(columns="food_index").join(contributions)
    return targets.rename_axis("track").reset_index(), recipes
