"""A parsed table, with header lookup and numeric conversion."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.names import canonicalize_name, group_names, is_standard_name, match_names
from analysis.core.tables import numerals
from analysis.core.tables.layout import UNNAMED_PREFIX

# Returns whether the column with this header is read only as numbers.
NumericPredicate = Callable[[str], bool]

_MAX_LISTED_HEADERS = 12
_RENAME_REMEDY = "Rename or delete all but one of these columns."


@dataclass(frozen=True, eq=False)
class Table:
    """`frame` holds stripped text, "" for a blank, indexed by row as a spreadsheet numbers it.

    `delimiter` is None for a workbook or Parquet. Columns read as `numeric` may hold floats
    instead, and `float_marks` are the decimal marks that those were written with.
    """

    path: Path
    frame: pd.DataFrame
    delimiter: str | None = ","
    float_marks: frozenset[str] = frozenset()

    @property
    def named_headers(self) -> list[str]:
        """The headers present in the file. R and pandas write row numbers without a header."""
        return [header for header in self.frame.columns if not header.startswith(UNNAMED_PREFIX)]

    def find_header(self, name: str) -> str | None:
        """Return the header that matches `name` in any spelling, or None."""
        return self.find_headers([name]).get(name)

    def find_headers(self, names: Collection[str]) -> dict[str, str]:
        """Map `names` one-to-one to headers in any spelling. An exact match wins.

        A standard name such as "sweet" must not have a second, unclaimed column such as "Dolce".
        """
        candidates = {name: self._headers_by_key.get(canonicalize_name(name), []) for name in names}
        try:
            headers = match_names(names, chain.from_iterable(candidates.values()))
        except InputError as error:
            problem = replace(error.problems[0], remedy=_RENAME_REMEDY, file=self.path)
            raise InputError(problem) from error
        for name, header in headers.items():
            claimed_headers = set(headers.values()) - {header}
            duplicates = [match for match in candidates[name] if match not in claimed_headers]
            if len(duplicates) > 1 and is_standard_name(name):
                quoted_headers = " and ".join(f'"{duplicate}"' for duplicate in duplicates)
                message = f'The columns {quoted_headers} each mean "{name}".'
                raise InputError(Problem(message, _RENAME_REMEDY, self.path))
        return headers

    def require(self, *names: str) -> list[str]:
        """Return the header for each of `names`. Raise `InputError` listing those missing."""
        headers = self.find_headers(names)
        header_list = ", ".join(map('"{:.40}"'.format, self.frame.columns[:_MAX_LISTED_HEADERS]))
        if self.frame.shape[1] > _MAX_LISTED_HEADERS:
            header_list += f" and {self.frame.shape[1] - _MAX_LISTED_HEADERS} more"
        remedy = f"Add it, or rename one of these: {header_list}."
        messages = [f'There is no column "{name}".' for name in names if name not in headers]
        raise_problems([Problem(message, remedy, self.path) for message in messages])
        return [headers[name] for name in names]

    def numbers(self, header: str) -> pd.Series:
        """Return column `header` as floats, NaN if missing. `InputError` lists invalid cells."""
        if self.frame[header].dtype.kind == "f":
            return self.frame[header]
        codes, unique_cells = pd.factorize(self.frame[header])
        texts = unique_cells.tolist()
        is_decimal = cache(lambda mark: self._is_decimal_mark(mark, texts))
        values = np.empty(len(texts))
        problems = {}
        for code, text in enumerate(texts):
            try:
                values[code] = numerals.parse_number(text, is_decimal)
            except numerals.InvalidNumberError as error:
                problems[code] = Problem(error.args[0], error.args[1], self.path, column=header)
        if problems:
            is_invalid = np.isin(codes, list(problems))
            cells = zip(self.frame.index[is_invalid].tolist(), codes[is_invalid], strict=True)
            raise InputError(*(replace(problems[code], row=row) for row, code in cells))
        return pd.Series(values[codes], index=self.frame.index, name=header)

    def _is_decimal_mark(self, mark: str, column: list[str]) -> bool | None:
        """Return whether `mark` in 1,234 or 1.234 is decimal, or None if that is ambiguous.

        Evidence in order of precedence: `column`, the other columns, the delimiter.
        """
        if mark == "." and self.delimiter is None:
            # Stored numbers have a point. Beside decimal commas, the cell may be typed text.
            return None if "," in numerals.detect_decimal_marks(column) else True
        if marks := numerals.detect_decimal_marks(column) or self._decimal_marks:
            if marks == {mark}:
                return True
            is_grouping = mark not in marks and numerals.has_thousands_separator(column, mark)
            return False if is_grouping else None
        # Tabs imply no locale, and 1.500 in a column with 200 may be a grouped integer.
        if self.delimiter not in (",", ";") and any(map(str.isdecimal, column)):
            return None
        return True if mark == ("," if self.delimiter == ";" else ".") else None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        texts = (column for _, column in self.frame.items() if column.dtype.kind != "f")
        cells = (text for column in texts for text in column.unique().tolist())
        return numerals.detect_decimal_marks(cells) | self.float_marks

    @cached_property
    def _headers_by_key(self) -> dict[str, list[str]]:
        return group_names(self.frame.columns, canonicalize_name)
