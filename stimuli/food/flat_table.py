"""Reader for a flat composition table, which has one row per measurement."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from stimuli.food.columns import GROUP_ALIASES, InputTable
from stimuli.food.composition import FoodComposition, compute_median_amounts
from stimuli.food.compounds import CLASSES
from stimuli.food.naming import get_identity_key, get_name_key

_REQUIRED_ALIASES = (
    ("food", "food_name", "orig_food_common_name"),
    ("compound", "compound_name", "name"),
    ("amount", "orig_content"),
    ("unit", "orig_unit"),
)


def read_flat_table(path: Path, nutrients: Collection[str]) -> FoodComposition:
    """Read the table at `path`. A compound whose name key is in `nutrients` is a nutrient."""
    table = InputTable(path, *_REQUIRED_ALIASES, expect=[*GROUP_ALIASES, "smiles", *CLASSES])
    food_names, compound_names, amount_cells, units = table.columns
    values = table.source.numbers(amount_cells.name)
    compound_names = compound_names.str.rstrip(". ")
    has_names = (food_names != "") & (compound_names != "")
    if not has_names.any():
        raise table.make_error("No row names a food and a compound.", "Add a row.")
    table.reject_cells(values, values < 0, "The amount {} is negative.")
    food_codes = _factorize_names(food_names[has_names])
    compound_codes = _factorize_names(compound_names[has_names])

    foods = pd.DataFrame({"food": food_names.groupby(food_codes).first().array})
    foods["group"] = _get_first_values(table.get_column(*GROUP_ALIASES), food_codes)
    names = compound_names.groupby(compound_codes).first().array
    smiles = _get_first_values(table.get_column(*table.smiles_aliases), compound_codes)
    substances = pd.DataFrame({"name": names, "id": "", "smiles": smiles})
    descriptors = _get_first_values(table.get_column("descriptors", "descriptor"), compound_codes)
    substances["descriptors"] = descriptors.str.replace("[;,]", "|", regex=True)
    substances["nutrient"] = [get_name_key(name) in nutrients for name in names]
    if all(map(table.find_header, CLASSES)):
        substances[list(CLASSES)] = _read_probabilities(table, compound_codes).to_numpy()
    table.raise_problems()

    rows = pd.DataFrame({"food": food_codes, "substance": compound_codes})
    rows = rows.assign(amount=values, unit=units.astype("category"))
    amounts, unused_counts = compute_median_amounts(rows.dropna(subset="amount"), smiles)
    unused_counts["no food or no compound is named", ""] = int((~has_names).sum())
    unused_counts["no amount", ""] = int(rows["amount"].isna().sum())
    return FoodComposition(foods, substances, amounts, +unused_counts, [path])


def _factorize_names(names: pd.Series) -> pd.Series:
    """Return integer codes in order of first appearance, grouping `names` by `get_identity_key`."""
    codes, spellings = pd.factorize(names)
    return pd.Series(pd.factorize(spellings.map(get_identity_key))[0][codes], names.index)


def _get_first_values(column: pd.Series, codes: pd.Series) -> pd.Series:
    """Return the first non-blank cell of `column` per code. R writes a blank as NA."""
    cells = column[codes.index]
    return cells.mask(cells.isin(["", "NA"])).groupby(codes).first().fillna("")


def _read_probabilities(table: InputTable, codes: pd.Series) -> pd.DataFrame:
    probabilities = table.parse_numbers(*CLASSES)
    has_probabilities = probabilities.notna().any(axis="columns")
    first_values = probabilities.groupby(codes).transform("first")
    for name, column in probabilities.items():
        is_out_of_range = has_probabilities & ~column.between(0, 1)
        remedy = "Write all five probabilities from 0 to 1, or leave all five blank."
        table.reject_cells(column, is_out_of_range, '"{}" is not a probability.', remedy)
        is_inconsistent = ~is_out_of_range & ((column - first_values[name]).abs() > 1e-3)
        message = "An earlier row gives this compound another probability than {}."
        table.reject_cells(column, is_inconsistent, message, "Make them agree, or rename one.")
    return probabilities.groupby(codes).first()
