"""Create a study directory's translation table, or complete the one that it has."""

from pathlib import Path
from typing import NamedTuple

from analysis.core.staging import open_staging_directory, publish_files
from study_app.translations import table_writer
from study_app.translations.strings import list_interface_strings
from study_app.translations.table_reader import find_table_files, read_rows
from study_app.translations.table_writer import NOTE, TRANSLATION, Row


class TableUpdate(NamedTuple):
    file: Path
    string_count: int
    blank_count: int
    # Filled rows that match no string, or give a second translation of one.
    unmatched_count: int


def update_table(study_directory: Path, language: str, *, as_workbook: bool) -> TableUpdate:
    """Write a row for every string, keeping typed cells and added columns, even invalid ones."""
    old_file = find_table_files(study_directory).get(language)
    old_rows: dict[str, Row] = {}
    unmatched_rows = []
    for _number, string, cells in read_rows(old_file, language) if old_file else ():
        previous_text = string and old_rows.get(string.key, {}).get(TRANSLATION)
        if string and not previous_text:
            old_rows[string.key] = cells
        elif cells[TRANSLATION] not in ("", previous_text):
            unmatched_rows.append(cells)
    rows = []
    for string in list_interface_strings(language):
        cells = old_rows.get(string.key, {})
        text = cells.get(TRANSLATION) or string.shipped_text
        row = table_writer.build_row(string, language, text)
        # Only the note that was written for the prefilled text is replaced.
        prefilled_note = table_writer.build_row(string, language, string.shipped_text)[NOTE]
        if cells.get(NOTE) not in (None, "", prefilled_note):
            row[NOTE] = cells[NOTE]
        rows.append(row | {header: cell for header, cell in cells.items() if header not in row})

    if old_file and old_file.suffix.lower() not in (".csv", ".tsv"):
        as_workbook = True
    encode_rows = table_writer.encode_workbook if as_workbook else table_writer.encode_csv
    directory = study_directory / table_writer.TABLES_DIRECTORY
    name = f"{language}.xlsx" if as_workbook else f"{language}.csv"
    with open_staging_directory(directory, name) as staging_directory:
        (staging_directory / name).write_bytes(encode_rows(rows + unmatched_rows))
        publish_files(staging_directory, directory, [old_file.name] if old_file else [])
    blank_count = sum(not row[TRANSLATION] for row in rows)
    return TableUpdate(directory / name, len(rows), blank_count, len(unmatched_rows))
