"""Input and output of `compounds predict`."""

import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formulas import escape_formula
from analysis.core.tables import read_table
from stimuli.food.columns import SMILES_ALIASES, InputTable
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.models import StructureModel, TasteModel

_ID_ALIASES, _NAME_ALIASES = ("compound_id", "id"), ("compound", "compound_name", "name")
_SIGNED_NUMBER = re.compile(r"[-+][\d.,]+(?:[eE][-+]?\d+)?")


def predict_table(path: Path, model: TasteModel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cells of the table at `path`, and each row's `smiles`, `id`, `name` and scores."""
    table = InputTable(path, expect=[*SMILES_ALIASES, *_ID_ALIASES, *_NAME_ALIASES])
    lookup_aliases = () if isinstance(model, StructureModel) else _ID_ALIASES + _NAME_ALIASES
    (keys,) = table.require_columns(table.smiles_aliases + lookup_aliases)
    if keys.empty:
        raise table.make_error("The table has no rows.", "Add the compounds.")
    if conflicts := [header for name in CLASSES if (header := table.find_header(name))]:
        message, remedy = "The predictions need this column's name.", "Rename or delete it."
        raise InputError(*(Problem(message, remedy, path, column=header) for header in conflicts))
    aliases = {"smiles": table.smiles_aliases, "id": _ID_ALIASES, "name": _NAME_ALIASES}
    compounds = pd.DataFrame({key: table.get_column(*names) for key, names in aliases.items()})
    return table.source.frame, compounds.join(model.score_compounds(compounds))


def identify_predictions(source: Path, file: Path) -> list[Path]:
    """Return `file` if it has exactly the columns that predictions for `source` have."""
    with suppress(InputError):
        if list(read_table(file).frame) == [*read_table(source).frame, *CLASSES]:
            return [file]
    return []


def write_predictions(cells: pd.DataFrame, scores: pd.DataFrame, file: Path) -> None:
    def escape_cell(cell: str) -> str:
        return cell if _SIGNED_NUMBER.fullmatch(cell) else escape_formula(cell)

    rows = cells.map(escape_cell).rename(columns=escape_cell).join(scores[list(CLASSES)])
    rows.to_csv(file, index=False, encoding="utf-8", float_format="%.8g")
