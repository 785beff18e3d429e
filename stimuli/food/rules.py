"""The editable rule tables that assign tastes to substances. The defaults are in data/."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.staging import stage_new_directory
from analysis.core.text import read_text
from stimuli.food.columns import InputTable
from stimuli.food.naming import get_name_key, split_alternatives

DATA_DIRECTORY = Path(__file__).parent / "data"
RULE_TABLES = ("nutrients", "minerals", "descriptors", "tastants", "midpoints")
_SUFFIXES = (".csv", ".xlsx", ".xls", ".ods", ".tsv", ".txt")
SIX_TASTES = (*TASTES, "umami")
NO_TASTE = "none"
_TASTELESS = {NO_TASTE, "unflavored", "unflavoured", "undefined", "tasteless"}


@dataclass(frozen=True)
class TasteRules:
    """The parsed rule tables.

    `nutrients`, `minerals` and `descriptors` map a name key to a taste or NO_TASTE. `tastants`
    is indexed by the key of every synonym, and has `substance`, `taste`, `threshold` and
    `part_of`. `midpoints` is indexed by taste.
    """

    nutrients: dict[str, str]
    minerals: dict[str, str]
    descriptors: dict[str, str]
    tastants: pd.DataFrame
    midpoints: pd.Series
    files: list[Path]


def load_rules(directory: Path | None = None, nutrients_path: Path | None = None) -> TasteRules:
    """Read the default tables, overridden by those in `directory` and by `nutrients_path`."""
    files = {name: DATA_DIRECTORY / f"{name}.csv" for name in RULE_TABLES}
    if directory is not None:
        overrides = {name: path for name in files if (path := _find_override(directory, name))}
        if not overrides:
            file_names = ", ".join(f"{name}.csv" for name in RULE_TABLES)
            message = f"This is not a directory with any of {file_names}."
            remedy = "Create one with `seasoning food-tables DIR`."
            raise InputError(Problem(message, remedy, directory))
        files |= overrides
    files["nutrients"] = nutrients_path or files["nutrients"]
    return TasteRules(
        _read_taste_mapping(files["nutrients"], "nutrient"),
        _read_taste_mapping(files["minerals"], "mineral"),
        _read_taste_mapping(files["descriptors"], "descriptor"),
        _read_tastants(files["tastants"]),
        _read_midpoints(files["midpoints"]),
        list(files.values()),
    )


def _find_override(directory: Path, name: str) -> Path | None:
    """Return the file for the table `name` in `directory`, with any supported suffix, or None."""
    file_names = {name + suffix for suffix in _SUFFIXES}
    matches = sorted(path for path in directory.glob("*") if path.name.lower() in file_names)
    if len(matches) > 1:
        message = f"{format_list(path.name for path in matches)} are each the table of {name}."
        raise InputError(Problem(message, "Keep only the one with your edits here.", directory))
    return matches[0] if matches else None


def copy_tables(directory: Path) -> None:
    with stage_new_directory(directory) as staging_directory:
        for file in DATA_DIRECTORY.glob("*.csv"):
            shutil.copyfile(file, staging_directory / file.name)


def _read_taste_mapping(path: Path, name_column: str) -> dict[str, str]:
    if path.suffix.lower() == ".json":
        try:
            items = json.loads(read_text(path))
            # Concatenating "" raises TypeError for a value that is not a string.
            entries = [(None, item[name_column] + "", item["flavor"] + "") for item in items]
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            message = f'This is not a JSON list of entries with a "{name_column}" and a "flavor".'
            raise InputError(Problem(message, "Specify nutrients_flavor.json.", path)) from error
    else:
        table = InputTable(path, name_column, "taste", expect=["reason"])
        entries = list(pd.concat(table.columns, axis="columns").itertuples())
    tastes: dict[str, str] = {}
    problems = []
    for row, name, taste_text in entries:
        key = canonicalize_name(taste_text)
        taste = NO_TASTE if key in _TASTELESS else key
        if taste not in (*SIX_TASTES, NO_TASTE):
            message = f'"{name}" has the unknown taste "{taste_text}".'
            remedy = f"Write one of {', '.join(SIX_TASTES)} or {NO_TASTE}."
            problems.append(Problem(message, remedy, path, row))
        elif tastes.setdefault(get_name_key(name), taste) != taste:
            problems.append(Problem(f'"{name}" has two tastes.', "Keep one.", path, row))
    if problems:
        raise InputError(*problems)
    return tastes


def _read_taste_values(table: InputTable) -> tuple[pd.Series, pd.Series]:
    """Return the first two required columns: tastes, and numbers that must be positive."""
    tastes = table.columns[0].map(canonicalize_name)
    numbers = table.source.numbers(table.columns[1].name)
    remedy = f"Write one of {', '.join(TASTES)}."
    table.reject_cells(tastes, ~tastes.isin(TASTES), '"{}" is not a taste.', remedy)
    table.reject_cells(numbers, ~(numbers > 0), '"{}" is not above 0.')
    return tastes, numbers


def _read_tastants(path: Path) -> pd.DataFrame:
    table = InputTable(path, "taste", "threshold", "substance", "names", "part_of")
    *_, substances, synonyms, totals = table.columns
    tastes, thresholds = _read_taste_values(table)
    keys, total_keys = substances.map(get_name_key), totals.map(get_name_key)
    rows = pd.DataFrame({"taste": tastes, "threshold": thresholds, "part_of": total_keys})
    rows["substance"] = substances.groupby(keys).transform("first")
    first_rows = rows.groupby(keys).first()
    is_inconsistent = tastes != keys.map(first_rows["taste"])
    is_inconsistent |= total_keys != keys.map(first_rows["part_of"])
    message = '"{}" has another taste or part_of in an earlier row.'
    table.reject_cells(substances, is_inconsistent, message, "Make them agree.")
    is_unknown = ~total_keys.isin(["", *first_rows.index[first_rows["part_of"] == ""]])
    remedy = "Specify a substance that is not itself a part."
    table.reject_cells(totals, is_unknown, '"{}" is not a total in this table.', remedy)
    rows["part_of"] = total_keys.map(first_rows["substance"]).fillna("")

    rows_by_key: dict[str, int] = {}
    for row, substance_key in keys.items():
        substance_keys = [] if substance_key in rows_by_key else [substance_key]
        for key in substance_keys + split_alternatives(synonyms[row]):
            if rows_by_key.setdefault(key, row) != row:
                table.problems.append(Problem(f'"{key}" is in two rows.', "Keep one.", path, row))
    table.raise_problems()
    return rows.loc[list(rows_by_key.values())].set_axis(list(rows_by_key))


def _read_midpoints(path: Path) -> pd.Series:
    table = InputTable(path, "taste", "midpoint")
    tastes, midpoints = _read_taste_values(table)
    if sorted(tastes) != sorted(TASTES):
        remedy = f"List {', '.join(TASTES)}."
        table.problems.append(Problem("Each taste needs one row.", remedy, path))
    table.raise_problems()
    return midpoints.set_axis(tastes)[list(TASTES)]
