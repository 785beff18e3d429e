"""Writing a corpus as CSV or Parquet, with the settings that produced it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.core.errors import InputError, Problem
from analysis.core.formulas import escape_formula
from analysis.core.output import OutputCommand, stage_output_file, validate_output_file

if TYPE_CHECKING:
    import pandas as pd

_METADATA_KEY = b"sonic-seasoning"


def validate_table_path(path: Path, command: str, inputs: Iterable[Path] = ()) -> None:
    """Raise InputError before long work if `command` could not write its table to `path`."""
    if path.is_dir() or path.suffix.lower() not in (".csv", ".parquet"):
        message = "The table can be written as a CSV or a Parquet file."
        raise InputError(Problem(message, "End its name in .csv or .parquet.", path))
    validate_output_file(path, _get_output_command(command), inputs)


def _get_output_command(command: str) -> OutputCommand:
    def identify_table(path: Path) -> list[Path]:
        """Return the table and its settings file, if `command` wrote them."""
        settings = read_table_settings(path)
        if not settings or command != ("label apply" if "labeller" in settings else "features"):
            return []
        return [path] if _is_parquet(path) else [path, _get_settings_path(path)]

    return OutputCommand(command, identify_table)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _get_settings_path(path: Path) -> Path:
    return path.with_suffix(".settings.json")


def _escape_formulas(cells: pd.Series) -> pd.Index:
    codes, unique_cells = cells.factorize()
    return unique_cells.map(escape_formula)[codes]


def write_corpus(table: pd.DataFrame, path: Path, settings: dict[str, Any], command: str) -> None:
    """Write `table`, with `settings` in the Parquet metadata or in NAME.settings.json."""
    from pyarrow import Table, csv, parquet

    text = json.dumps(settings, indent=2) + "\n"
    with stage_output_file(path, _get_output_command(command)) as staged, staged.open("wb") as file:
        if _is_parquet(path):
            arrow_table = Table.from_pandas(table, preserve_index=False)
            parquet.write_table(arrow_table.replace_schema_metadata({_METADATA_KEY: text}), file)
        else:
            escaped = {name: _escape_formulas(table[name]) for name in table.select_dtypes(str)}
            table = table.assign(**escaped).rename(columns=escape_formula)
            csv.write_csv(Table.from_pandas(table, preserve_index=False), file)
            _get_settings_path(staged).write_text(text, encoding="utf-8")


def read_table_settings(path: Path) -> dict[str, Any]:
    """Return the table's stored settings, or {}. They affect report text only."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if _is_parquet(path):
            from pyarrow import parquet

            # Arrow fails to encode a path with characters outside the locale's encoding.
            with path.open("rb") as file:
                return dict(json.loads(parquet.read_schema(file).metadata[_METADATA_KEY]))
        return dict(json.loads(_get_settings_path(path).read_bytes()))
    return {}
