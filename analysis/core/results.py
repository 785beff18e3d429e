"""An analysis's output directory: results.json, CSV tables and provenance."""

import json
import math
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.core import output
from analysis.core.formatting import format_path
from analysis.core.formulas import escape_formula
from analysis.core.output import OutputCommand, compute_checksum
from analysis.core.staging import list_files

if TYPE_CHECKING:
    import pandas as pd

RESULTS_FILE = "results.json"
# Command -> top-level keys that only its results.json has.
_SIGNATURE_KEYS = {
    "analyze": ["mixed_model"],
    "power": ["curve", "precision"],
    "transfer": ["corpora"],
    "foods": ["foods_without_data"],
    "targets": ["targets"],
    "label train": ["backend"],
    "match": ["mean_compatibility"],
}
# Dataclass field metadata that omits the field from results.json.
NOT_IN_JSON = {"json": False}


@dataclass(frozen=True)
class Provenance:
    """`inputs` gives each file's name and SHA-256. Paths are not published."""

    seed: int
    inputs: list[dict[str, str]]
    versions: dict[str, str]
    paths: list[Path] = field(metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Finding:
    """A summary of a result. `cautions`, such as simulated or sparse data, are displayed first."""

    headline: str
    details: list[str]
    cautions: list[str]


def collect_provenance(files: Iterable[Path], seed: int) -> Provenance:
    paths = list(dict.fromkeys(files))
    inputs = [{"file": format_path(path.name), "sha256": compute_checksum(path)} for path in paths]
    versions = {"python": platform.python_version()}
    for package in ("sonic-seasoning", "numpy", "scipy", "pandas"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[package] = "not installed"
    return Provenance(seed, inputs, versions, paths)


def _get_json_field_names(dataclass_or_instance: Any) -> list[str]:
    return [item.name for item in fields(dataclass_or_instance) if item.metadata.get("json", True)]


def to_json_value(value: Any) -> Any:
    """Convert dataclasses, frames and arrays to strict JSON. NaN and infinity become None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if is_dataclass(value):
        return {name: to_json_value(getattr(value, name)) for name in _get_json_field_names(value)}
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return to_json_value(value.to_dict("records") if hasattr(value, "columns") else value.tolist())


def fill_missing_fields(values: dict[str, Any], result_type: Any) -> dict[str, Any]:
    """Return `values` with None for each missing JSON field of the dataclass `result_type`."""
    return dict.fromkeys(_get_json_field_names(result_type)) | values


def tabulate_results(results: dict[str, Any], key: str) -> pd.DataFrame:
    """Return a row per result, named in column `key`. An unavailable result has only `reason`."""
    import pandas as pd

    return pd.DataFrame({key: name, **vars(result)} for name, result in results.items())


def write_table(table: pd.DataFrame, path: Path) -> None:
    def escape_cell(cell: Any) -> Any:
        return escape_formula(cell) if isinstance(cell, str) else cell

    table = table.apply(lambda cells: cells.map(escape_cell) if cells.dtype.kind == "O" else cells)
    table.rename(columns=escape_cell).to_csv(path, index=False, float_format="%.10g")


def _identify_results(command: str, directory: Path) -> list[Path]:
    """Return results.json and the files that it lists, if its keys show that `command` wrote it."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        results = json.loads((directory / RESULTS_FILE).read_bytes())
        has_provenance = "sonic-seasoning" in results["provenance"]["versions"]
        if has_provenance and any(key in results for key in _SIGNATURE_KEYS[command]):
            names = {RESULTS_FILE, *results["files"]}
            files = [*directory.glob("*"), *directory.glob("*/*")]
            return [file for file in files if file.relative_to(directory).as_posix() in names]
    return []


def validate_results_directory(directory: Path, command: str) -> None:
    """Raise InputError before long work if `directory` holds results of another origin."""
    output_command = OutputCommand(command, partial(_identify_results, command))
    output.validate_output_directory(directory, output_command, RESULTS_FILE)


@contextmanager
def stage_results(
    directory: Path,
    command: str,
    results: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    inputs: Iterable[Path] = (),
) -> Iterator[Path]:
    """Write results.json, `tables`, and what the block adds to the yielded staging directory."""
    output_command = OutputCommand(command, partial(_identify_results, command))
    with output.stage_output_directory(directory, output_command, inputs) as staging_directory:
        for name, table in tables.items():
            write_table(table, staging_directory / f"{name}.csv")
        yield staging_directory
        document = {**results, "files": list_files(staging_directory)}
        text = json.dumps(document, indent=2, allow_nan=False)
        (staging_directory / RESULTS_FILE).write_text(text + "\n", encoding="utf-8")
