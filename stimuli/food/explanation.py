"""The output of `explain`: each compound's contribution to a food's tastes."""

from pathlib import Path

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_percent
from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES
from stimuli.food.columns import InputTable
from stimuli.food.dose import TASTANT_KINDS
from stimuli.food.food_table import PLAIN_WATER, read_food_table
from stimuli.food.naming import find_name_index, format_quoted_list, get_exact_key, get_name_key


def explain_food(food: str, foods_path: Path) -> str:
    """Explain `food`. `foods_path` is the output directory of `foods`, or its foods.csv."""
    food_table = read_food_table(foods_path)
    path = food_table.files[0]
    if (index := find_name_index(food, food_table.index_by_key)) is None:
        if get_name_key(food) == PLAIN_WATER:
            return f"{PLAIN_WATER} tastes of nothing. In a recipe it only dilutes."
        message, remedy = food_table.describe_unknown_food(food)
        remedy += " For a dish, `targets` shows what each ingredient adds."
        raise InputError(Problem(message, remedy, path))
    vector = food_table.foods.iloc[index]
    columns = "food", "taste", "compound", "mg_per_100g", "share"
    table = InputTable(path.with_name("contributions.csv"), *columns)
    foods, tastes, compounds, *_ = table.columns
    rows = table.parse_numbers(*columns[-2:]).assign(compound=compounds)
    is_selected = foods.map(get_exact_key) == get_exact_key(vector["food"])
    lines = [f"{vector['food']}, by the {food_table.method} method"]
    for taste in sorted(TASTES, key=lambda taste: -vector[taste]):
        note = f" (no {TASTANT_KINDS[taste]} was measured)" if taste in vector["unmeasured"] else ""
        lines += ["", f"{taste} {vector[taste]:.2f}{note}"]
        for amount, share, compound in rows[is_selected & (tastes == taste)].to_numpy():
            amount_text = f", {float(f'{amount:.4g}'):,g} mg/100 g" if pd.notna(amount) else ""
            lines.append(f"  {format_percent(share):>8}  {unescape_formula(compound)}{amount_text}")
    if similar_names := food_table.suggest_names(vector["food"]):
        lines += ["", f"Similar names: {format_quoted_list(similar_names)}."]
    return "\n".join(lines)
