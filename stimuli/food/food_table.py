"""Reader for a table of food vectors: the output of `foods`, the authors' release or a user's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES
from stimuli.food import naming
from stimuli.food.columns import GROUP_ALIASES, InputTable
from stimuli.food.dose import join_taste_names
from stimuli.food.equation import merge_umami, normalize_rows
from stimuli.food.naming import format_quoted_list, get_name_key
from stimuli.food.options import METHODS

# An ingredient with a zero vector, unless the food table has a row of that name.
PLAIN_WATER = "plain water"
_FOOD_ALIASES = ("food", "food_name", "name", "food_id")


@dataclass(frozen=True)
class FoodTable:
    """Food vectors and their lookup index.

    `foods` has `food`, `group`, `unmeasured` and the tastes. `index_by_key` maps name keys to
    its rows. `is_computed` is true for a table from `foods` or from the authors, whose `method`
    is therefore known.
    """

    foods: pd.DataFrame
    index_by_key: dict[str, int]
    method: str
    files: list[Path]
    names_without_vector: list[str]
    is_computed: bool

    def suggest_names(self, cell: str) -> list[str]:
        """Return other food names that are similar to `cell`."""
        if get_name_key(cell) in ("water", "acqua"):
            return [PLAIN_WATER]
        water_names = [PLAIN_WATER] if get_name_key(cell).endswith(" water") else []
        names_by_key = {get_name_key(name): name for name in self.foods["food"]}
        return list(dict.fromkeys(water_names + naming.find_similar_names(cell, names_by_key)))

    def describe_unknown_food(self, cell: str) -> tuple[str, str]:
        """Return the error message and remedy for a name that has no vector."""
        key = get_name_key(cell)
        if variants := [name for name in self.foods["food"] if get_name_key(name) == key]:
            remedy = f"Use an exact name: {format_quoted_list(variants)}."
            return f'"{cell:.80}" is ambiguous.', remedy
        suggestions = format_quoted_list(self.suggest_names(cell))
        hint = f"The nearest names are {suggestions}." if suggestions else ""
        if self._keys_without_data.intersection([key, *naming.split_alternatives(cell)]):
            message = f'"{cell:.80}" has no vector: the source lists it, but without taste data.'
            return message, hint or f'Use another food, or "{PLAIN_WATER}" for one with no taste.'
        message = f'"{cell:.80}" has no vector: no food has that name.'
        return message, hint or f"Use a name from {self.files[0].name}."

    @cached_property
    def _keys_without_data(self) -> set[str]:
        names = list(self.names_without_vector)
        if (path := self.files[0].with_name("foods_without_data.csv")).is_file():
            names += InputTable(path, "food", expect=["group"]).columns[0].tolist()
        return set(map(get_name_key, names))


def read_food_table(path: Path, method: str | None = None) -> FoodTable:
    """Read `path`: a table of vectors, or an output directory of `foods`."""
    path = path / "foods.csv" if path.is_dir() else path
    table = InputTable(path, _FOOD_ALIASES, *TASTES, expect=["umami"])
    names, tastes = table.columns[0], table.parse_numbers(*TASTES, "umami")
    has_data = tastes.notna().any(axis="columns")
    method = _resolve_method(table, method, tastes[has_data].sum(axis="columns"))
    table.reject_cells(names, names == "", "The food name is blank.", "Enter a name.")
    is_duplicate = names.map(naming.get_exact_key).duplicated() & (names != "")
    table.reject_cells(names, is_duplicate, '"{}" is listed twice.', "Keep one row.")
    limit, range_text = (1, "from 0 to under 1") if method == "dose" else (np.inf, "of 0 or more")
    for _, values in tastes.items():
        is_out_of_range = has_data & ~values.between(0, limit, inclusive="left")
        table.reject_cells(values, is_out_of_range, f'"{{}}" is not a number {range_text}.')
    table.raise_problems()

    ids, id_header = table.get_column("food_id"), table.find_header("food_id")
    foods = names.map(unescape_formula).to_frame("food")
    foods["group"] = table.get_column(*GROUP_ALIASES)
    foods["unmeasured"] = table.get_column("unmeasured")
    vectors = merge_umami(tastes)
    foods[list(TASTES)] = normalize_rows(vectors) if "umami" in tastes else vectors
    files, catalog_path = [path], path.with_name("foodb_foods.csv")
    if names.name == id_header and catalog_path.is_file():
        foods.update(_read_released_names(catalog_path, ids))
        files.append(catalog_path)
    has_vector = has_data if method == "dose" else foods[list(TASTES)].sum(axis="columns") > 0
    names_without_vector = foods.loc[~has_vector, "food"].tolist()
    foods, ids = foods[has_vector].reset_index(drop=True), ids[has_vector].reset_index(drop=True)
    if foods.empty:
        raise table.make_error("No food has a vector.", "Specify what `foods` wrote.")
    index_by_key = naming.index_names(ids) | naming.index_names(foods["food"])
    is_computed = bool(table.find_header("unmeasured") or ("umami" in tastes and id_header))
    is_computed |= path.name == "foods.csv" and path.with_name("contributions.csv").is_file()
    if is_computed and method == "paper" and not table.find_header("unmeasured"):
        # Equation 1 gives exactly 0 only where the source reports no substance of that taste.
        foods["unmeasured"] = join_taste_names((foods[list(TASTES)] == 0).to_numpy())
    return FoodTable(foods, index_by_key, method, files, names_without_vector, is_computed)


def _resolve_method(table: InputTable, requested_method: str | None, row_sums: pd.Series) -> str:
    """Return the declared method; else "paper" if `row_sums` are 1; else `requested_method`."""
    declared_methods = set(table.get_column("method").map(get_name_key)) - {""}
    if len(declared_methods) > 1 or declared_methods - set(METHODS):
        message = "The rows don't all name the same method, paper or dose."
        raise table.make_error(message, "Use one run of `foods`.", table.find_header("method"))
    is_normalized = np.allclose(row_sums, 1, atol=0.03)
    inferred_method = "paper" if is_normalized else requested_method or "paper"
    method = declared_methods.pop() if declared_methods else inferred_method
    if requested_method and requested_method != method:
        remedy = f"Run `seasoning foods --method {requested_method}`, or omit --method."
        raise table.make_error(f"These are the {method} method's vectors.", remedy)
    return method


def _read_released_names(path: Path, ids: pd.Series) -> pd.DataFrame:
    """Return `food`, and `group` if the catalog at `path` has one, for each of `ids`."""
    table = InputTable(path, ("id", "food_id"), ("name", "food_name", "food"), expect=GROUP_ALIASES)
    catalog_ids, names = table.columns
    catalog = table.source.frame[~catalog_ids.duplicated()].set_index(catalog_ids.name)
    foods = naming.disambiguate_names(ids.map(catalog[names.name]).fillna(ids), ids).to_frame(
        "food"
    )
    if group_header := table.find_header(*GROUP_ALIASES):
        foods["group"] = ids.map(catalog[group_header]).fillna("")
    return foods
