"""Input tables whose columns have several accepted names, with cell-level validation errors."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.tables import read_table

GROUP_ALIASES = ("group", "food_group")
SMILES_ALIASES = ("smiles", "canonicalized_smiles", "canonical_smiles", "standardized_smiles")


class InputTable:
    """The table at `path`, and a list of `problems` that one InputError reports together.

    Each of `required` is a column name or a tuple of aliases, and `columns` has their cells.
    `expect` has other names that identify the header row. A column's `name` is its header.
    """

    def __init__(
        self, path: Path, *required: str | tuple[str, ...], expect: Iterable[str] = ()
    ) -> None:
        alias_groups = [(names,) if isinstance(names, str) else names for names in required]
        self.source = read_table(path, expect=[*chain(*alias_groups), *expect])
        self.problems: list[Problem] = []
        self.columns = self.require_columns(*alias_groups)

    def find_header(self, *aliases: str) -> str | None:
        return next(filter(None, map(self.source.find_header, aliases)), None)

    def get_column(self, *aliases: str) -> pd.Series:
        """Return the column for the first of `aliases` that the table has, or empty strings."""
        header = self.find_header(*aliases)
        return self.source.frame[header] if header else pd.Series("", self.source.frame.index)

    def require_columns(self, *alias_groups: tuple[str, ...]) -> list[pd.Series]:
        """Return a column for each tuple of aliases. An error reports the first alias."""
        names = (self.find_header(*aliases) or aliases[0] for aliases in alias_groups)
        return [self.source.frame[header] for header in self.source.require(*names)]

    @property
    def smiles_aliases(self) -> tuple[str, ...]:
        """SMILES_ALIASES, plus `cas_number` under FooDB's shifted header, also in extracts."""
        is_from_foodb = self.find_header("orig_content", "moldb_inchikey")
        return (*SMILES_ALIASES, "cas_number") if is_from_foodb else SMILES_ALIASES

    def parse_numbers(self, *names: str) -> pd.DataFrame:
        """Return the columns of `names` that the table has, as floats, keyed by name."""
        headers = {name: header for name in names if (header := self.find_header(name))}
        return pd.DataFrame({name: self.source.numbers(header) for name, header in headers.items()})

    def reject_cells(
        self, column: pd.Series, is_invalid: pd.Series, message: str, remedy: str = "Correct it."
    ) -> None:
        """Add a problem per row where `is_invalid` is true. `{}` in `message` is the cell value."""
        header = column.name if column.name in self.source.frame else self.find_header(column.name)
        for row, cell in self.source.frame.loc[is_invalid, header].items():
            text = message.format(f"{cell:.60}")
            self.problems.append(Problem(text, remedy, self.source.path, row, header))

    def make_error(self, message: str, remedy: str, column: str | None = None) -> InputError:
        return InputError(Problem(message, remedy, self.source.path, column=column))

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(*sorted(self.problems, key=lambda problem: problem.row or 0))
