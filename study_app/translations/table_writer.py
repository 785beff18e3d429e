"""Write a translation table. Web workers do so too, so this imports no pandas."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from analysis.core.formatting import format_list
from analysis.core.formulas import escape_formula
from study_app.languages import get_primary_subtag
from study_app.translations.strings import InterfaceString

# In a study directory.
TABLES_DIRECTORY = "translations"
ENGLISH, TRANSLATION, PLURAL_FORM, NOTE = COLUMNS = "english", "translation", "plural_form", "note"

# Cells by header.
type Row = dict[str, str]


def get_table_name(language: str) -> str:
    return f"{TABLES_DIRECTORY}/{language}.csv"


def build_row(string: InterfaceString, language: str, text: str) -> Row:
    notes = [f"Shown in: {', '.join(string.locations)}."]
    if string.plural_form:
        counts = ", ".join(map(str, string.counts[:5])) + ("…" if string.counts[5:] else ".")
        notes.append(f"For {{num}} = {counts}")
    if names := string.required_placeholders:
        notes.append(f"Keep {format_list(f'{{{name}}}' for name in names)} untranslated.")
    if text and text == string.shipped_text and get_primary_subtag(language) != "en":
        notes.append("Model-translated.")
    cells = string.english, text, string.plural_form, " ".join(notes)
    return dict(zip(COLUMNS, cells, strict=True))


def _list_lines(rows: Sequence[Mapping[str, str]]) -> Iterable[list[str]]:
    headers = list(dict.fromkeys(header for row in rows for header in row))
    return [headers, *([row.get(header, "") for header in headers] for row in rows)]


def encode_csv(rows: Sequence[Mapping[str, str]]) -> bytes:
    """Return `rows` with a byte order mark, without which Excel misreads UTF-8."""
    stream = io.StringIO()
    csv.writer(stream).writerows(map(escape_formula, line) for line in _list_lines(rows))
    return stream.getvalue().encode("utf-8-sig")


def encode_workbook(rows: Sequence[Mapping[str, str]]) -> bytes:
    from xlsxwriter import Workbook

    stream = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with Workbook(stream, options) as workbook:
        sheet = workbook.add_worksheet()
        text_format = workbook.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        for column_index, width in enumerate((55, 55, 12, 55)):
            sheet.set_column(column_index, column_index, width, text_format)
        sheet.freeze_panes(1, 0)
        for row_index, line in enumerate(_list_lines(rows)):
            sheet.write_row(row_index, 0, line)
    return stream.getvalue()
