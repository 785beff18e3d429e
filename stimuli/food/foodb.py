"""Reader for FooDB's CSV dump. Its large tables have a fixed layout and are streamed by Arrow."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, ignore_progress
from stimuli.food.columns import InputTable
from stimuli.food.composition import FoodComposition, UnusedRowCounts, compute_median_amounts
from stimuli.food.naming import disambiguate_names

_REQUIRED_TABLES = ("Content", "Food", "Compound")
_FLAVOUR_TABLES = ("Flavor", "CompoundsFlavor")
_BLOCK_BYTES = 4 << 20
_ID, _TEXT, _NUMBER = pa.int64(), pa.binary(), pa.float64()
_CONTENT_COLUMNS = {
    "food_id": _ID,
    "source_id": _ID,
    "source_type": _TEXT,
    "orig_content": _NUMBER,
    "orig_unit": pa.dictionary(pa.int32(), _TEXT),
}
_OPTIONAL_COLUMNS = {"standard_content": _NUMBER, "orig_unit_expression": _TEXT}
# A blank, a CAS number or an InChIKey.
_NOT_SMILES = r"|NA|NULL|[\d-]+|(?:InChIKey=)?[A-Z]{14}-[A-Z]{10}-[A-Z]"
_REMEDY = "Use the file as it comes in FooDB's CSV download, without saving it again."

ColumnTypes = dict[str, pa.DataType]


def read_foodb(
    directory: Path,
    progress: ProgressCallback = ignore_progress,
    on_smiles: Callable[[list[str]], None] = lambda smiles: None,
) -> FoodComposition:
    """Read the dump. `on_smiles` receives each batch's SMILES that have a positive amount."""
    files = _find_tables(directory)
    foods = _read_catalog(files["Food"])
    compounds = _read_compounds(files)
    nutrients = _read_catalog(files["Nutrient"]) if "Nutrient" in files else compounds.iloc[:0]
    compounds = compounds.assign(nutrient=False, id=compounds.index.astype(str))
    nutrients = nutrients[["name"]].assign(smiles="", descriptors="", nutrient=True, id="")
    substances = pd.concat([compounds, nutrients], ignore_index=True)
    smiles = substances["smiles"].to_numpy()
    unused_counts: UnusedRowCounts = Counter()
    codes_by_unit: dict[str, int] = {}
    empty = np.empty(0, np.int32)
    parts = [[empty, empty, np.empty(0), empty]]
    for rows in _read_batches(files["Content"], _CONTENT_COLUMNS, _OPTIONAL_COLUMNS, progress):
        # Despite its name, standard_content is in orig_unit too.
        amount = pc.coalesce(rows["orig_content"], rows["standard_content"])
        batch, values = rows.filter(pc.is_valid(amount)), amount.drop_null().to_numpy()
        food_index = foods.index.get_indexer(batch["food_id"].fill_null(-1).to_numpy())
        substance_index = _find_substances(batch, compounds.index, nutrients.index)
        has_food = food_index >= 0
        is_matched = has_food & (substance_index >= 0)
        unused_counts["no amount", ""] += len(rows) - len(batch)
        unused_counts["points to no food", ""] += int((~has_food).sum())
        unused_counts["points to no compound or nutrient", ""] += int((has_food ^ is_matched).sum())
        on_smiles(smiles[np.unique(substance_index[is_matched & (values > 0)])].tolist())
        unit_codes = _encode_units(batch, codes_by_unit)
        columns = food_index.astype(np.int32), substance_index, values, unit_codes
        parts.append([column[is_matched] for column in columns])
    food_index, substance_index, values, unit_codes = map(np.concatenate, zip(*parts, strict=True))
    del parts  # Frees a copy of the largest table.
    arrays = {"food": food_index, "substance": substance_index, "amount": values}
    measurements = pd.DataFrame(arrays, copy=False)
    measurements["unit"] = pd.Categorical.from_codes(unit_codes, list(codes_by_unit))
    amounts, unconverted_counts = compute_median_amounts(measurements, substances["smiles"])
    unused_counts += unconverted_counts
    foods["food"] = disambiguate_names(foods["name"], foods.index)
    foods = foods[["food", "group"]].reset_index(drop=True)
    return FoodComposition(foods, substances, amounts, unused_counts, list(files.values()))


def _find_tables(directory: Path) -> dict[str, Path]:
    nested_files = list(directory.glob("*/Content.csv*"))
    if len(nested_files) == 1 and not any(directory.glob("Content.csv*")):
        directory = nested_files[0].parent
    files = {
        name: path
        for name in (*_REQUIRED_TABLES, "Nutrient", *_FLAVOUR_TABLES)
        for path in (directory / f"{name}.csv.gz", directory / f"{name}.csv")
        if path.is_file()
    }
    required_tables = _REQUIRED_TABLES + (_FLAVOUR_TABLES if files.keys() & _FLAVOUR_TABLES else ())
    if missing_tables := [name for name in required_tables if name not in files]:
        remedy = "Specify the directory unpacked from FooDB's CSV download (foodb.ca/downloads)."
        messages = (f"There is no {name}.csv here." for name in missing_tables)
        raise InputError(*(Problem(message, remedy, directory) for message in messages))
    return files


def _read_batches(
    path: Path, required: ColumnTypes, optional: ColumnTypes, progress: ProgressCallback
) -> Iterator[pa.RecordBatch]:
    """Stream the given columns of `path`. An `optional` column that the file lacks is null."""
    options = csv.ReadOptions(block_size=_BLOCK_BYTES), csv.ParseOptions(newlines_in_values=True)
    types = required | optional
    convert_options = csv.ConvertOptions(
        column_types=types, include_columns=list(types), include_missing_columns=True
    )
    try:
        header = pd.read_csv(path, nrows=0, encoding_errors="replace").columns
        if messages := [f'There is no column "{name}".' for name in required if name not in header]:
            raise InputError(*(Problem(message, _REMEDY, path) for message in messages))
        with pa.OSFile(str(path)) as file:
            stream = pa.input_stream(file, compression="gzip" if path.suffix == ".gz" else None)
            total_mb = file.size() // 10**6
            for batch in csv.open_csv(stream, *options, convert_options):
                yield batch
                read_mb = total_mb if file.closed else file.tell() // 10**6
                progress(f"Megabytes of {path.name} read", read_mb, total_mb)
    except (pa.ArrowException, OSError, EOFError, ValueError, zlib.error) as error:
        message = f"The file is damaged or is not FooDB's ({error!s:.160})."
        raise InputError(Problem(message, _REMEDY, path)) from error


def _read_columns(path: Path, required: ColumnTypes, optional: ColumnTypes) -> pd.DataFrame:
    """Read the given columns of `path`. A missing `optional` column has empty strings."""
    types = required | optional
    batches = _read_batches(path, required, optional, ignore_progress)
    table = pa.Table.from_batches(batches, pa.schema(types))
    text_names = [name for name in types if types[name] == _TEXT]
    return table.to_pandas().assign(**{name: _decode_cells(table[name]) for name in text_names})


def _decode_cells(cells: pa.Array) -> pd.Series:
    return cells.fill_null(b"").to_pandas().str.decode("utf-8", "replace", dtype=str).str.strip()


def _read_catalog(path: Path) -> pd.DataFrame:
    """Read Food, Nutrient or Flavor as an InputTable, since users edit them in spreadsheets."""
    table = InputTable(path, "id", "name", expect=["food_group"])
    ids, names = table.columns
    is_invalid = ~ids.str.fullmatch(r"0|[1-9][0-9]{0,17}") | ids.duplicated()
    remedy = "Restore the row's FooDB id."
    table.reject_cells(ids, is_invalid, '"{}" is not an id, or is repeated.', remedy)
    table.raise_problems()
    catalog = pd.DataFrame({"name": names, "group": table.get_column("food_group")})
    return catalog.set_axis(pd.Index(ids.astype(np.int64), name="id"))


def _read_compounds(files: dict[str, Path]) -> pd.DataFrame:
    # In the dump of 2020 the header is shifted, which puts the SMILES under cas_number.
    headers = ("moldb_smiles", "cas_number")
    path = files["Compound"]
    table = _read_columns(path, {"id": _ID, "name": _TEXT}, dict.fromkeys(headers, _TEXT))
    if table["id"].hasnans or not table["id"].is_unique:
        raise InputError(Problem("An id is blank or repeated.", _REMEDY, path, column="id"))
    table = table.set_index("id")
    candidates = [table[name].mask(table[name].str.fullmatch(_NOT_SMILES), "") for name in headers]
    table["smiles"] = max(candidates, key=lambda column: (column != "").sum())
    table["descriptors"] = ""
    if "Flavor" in files:
        columns = {"compound_id": _ID, "flavor_id": _ID}
        links = _read_columns(files["CompoundsFlavor"], columns, {"source_type": _TEXT})
        links = links[links["source_type"].isin(["Compound", ""])]
        links = links.join(_read_catalog(files["Flavor"]), on="flavor_id", how="inner")
        descriptors = (links["name"] + "|").groupby(links["compound_id"]).sum().str[:-1]
        table["descriptors"] = descriptors.reindex(table.index, fill_value="")
    return table[["name", "smiles", "descriptors"]]


def _find_substances(batch: pa.RecordBatch, compounds: pd.Index, nutrients: pd.Index) -> np.ndarray:
    """Return each row's index in the IDs `compounds` followed by `nutrients`, or -1."""
    source_ids = batch["source_id"].fill_null(-1).to_numpy()
    substance_index = np.full(len(batch), -1, np.int32)
    # Compounds and nutrients have separate, overlapping ID ranges.
    for kind, ids, offset in (b"Compound", compounds, 0), (b"Nutrient", nutrients, len(compounds)):
        has_kind = np.asarray(pc.equal(batch["source_type"], kind))
        indices = ids.get_indexer(source_ids[has_kind])
        substance_index[has_kind] = np.where(indices < 0, -1, indices + offset)
    return substance_index


def _encode_units(batch: pa.RecordBatch, codes_by_unit: dict[str, int]) -> np.ndarray:
    """Return each row's code in `codes_by_unit`, adding new units to it.

    "(dry weight)" is appended to the unit if `orig_unit_expression` contains "dry".
    """
    names = _decode_cells(batch["orig_unit"].dictionary).tolist()
    basis = batch["orig_unit_expression"].fill_null(b"")
    is_dry_weight = np.asarray(pc.match_substring(basis, "dry", ignore_case=True))
    name_indices = batch["orig_unit"].indices.to_numpy() + len(names) * is_dry_weight
    names += [f"{name} (dry weight)" for name in names]
    codes = [codes_by_unit.setdefault(name, len(codes_by_unit)) for name in names]
    return np.array(codes, np.int32)[name_indices]
