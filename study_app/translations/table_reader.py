"""Find, read and validate the translation tables of a study directory."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import normalize_spacing
from analysis.core.tables import read_table
from study_app.languages import PLACEHOLDER
from study_app.schema.spec import Language
from study_app.translations.strings import InterfaceString, list_interface_strings
from study_app.translations.table_writer import (
    COLUMNS,
    ENGLISH,
    PLURAL_FORM,
    TABLES_DIRECTORY,
    TRANSLATION,
    Row,
)

MAX_TABLES = 50
MAX_STRING_LENGTH = 1000

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_CONTROL_CHARACTERS = re.compile(r" *[\x00-\x1f\x7f]+ *")
# Typing in a right-to-left script leaves direction marks inside the braces.
_LOOSE_PLACEHOLDER = re.compile(r"\{[\s\u200e\u200f\u061c]*(\w+)[\s\u200e\u200f\u061c]*\}")
_FORMULA_ERROR = re.compile(r"#(N/A|[A-ZÀ-Ý¡¿/0]+[!?])|Err:\d+")
# What remains of a text that was saved in an encoding without its letters: "????", "Zako?cz".
_LOST_LETTERS = re.compile(r"\?{3}|\ufffd|^[\W\d]*\?[\W\d]*$|^[^/]*[A-Za-z]\?[a-z]")


class TableRow(NamedTuple):
    number: int
    # None if the row's `english` and `plural_form` identify no string.
    string: InterfaceString | None
    cells: Row


def parse_language_code(text: str) -> str | None:
    """Return `text` in the standard letter case, as "pt-BR" for "pt_br". None if it is no code."""
    primary, *subtags = re.split("[-_]", text.strip())
    code = "-".join([primary.lower(), *(t.title() if len(t) == 4 else t.upper() for t in subtags)])
    try:
        return str(TypeAdapter(Language).validate_python(code))
    except ValidationError:
        return None


def find_table_files(study_directory: Path) -> dict[str, Path]:
    """Return the table of each language. Spreadsheets' lock files and hidden files are ignored."""
    directory = study_directory / TABLES_DIRECTORY
    files: dict[str, Path] = {}
    for file in sorted(directory.iterdir()) if directory.is_dir() else ():
        if file.suffix.lower() not in _TABLE_SUFFIXES or file.name.startswith((".", "~")):
            continue
        if (language := parse_language_code(file.stem)) is None:
            remedy = "Name it by its language code, as in nl.csv, or move it elsewhere."
            raise InputError(Problem("This table's name is no language code.", remedy, file))
        if language in files:
            message = f"{files[language].name} is also a table for {language!r}."
            raise InputError(Problem(message, "Delete the one that is out of date.", file))
        files[language] = file
    if len(files) > MAX_TABLES:
        message = f"There are {len(files)} tables, and the limit is {MAX_TABLES}."
        raise InputError(Problem(message, "Remove those that the study doesn't use.", directory))
    return files


def _fold_english(text: str) -> str:
    return normalize_spacing(text).translate(_STRAIGHT_QUOTES).casefold()


def read_rows(file: Path, language: str) -> list[TableRow]:
    """Return the table's rows, with the standard columns under their standard headers."""
    table = read_table(file, expect=COLUMNS)
    table.require(ENGLISH, TRANSLATION)
    names = {header: name for name, header in table.find_headers(COLUMNS).items()}
    strings = {
        (_fold_english(english), string.plural_form): string
        for string in list_interface_strings(language)
        for english in string.english_forms or [string.english]
    }
    rows = []
    for number, *texts in table.frame.itertuples():
        headers = (names.get(header, header) for header in table.frame.columns)
        cells = dict(zip(headers, map(unescape_formula, texts), strict=True))
        key = _fold_english(cells[ENGLISH]), cells.get(PLURAL_FORM, "").lower()
        rows.append(TableRow(number, strings.get(key), cells))
    return rows


def _normalize_text(text: str) -> str:
    text = _CONTROL_CHARACTERS.sub(" ", text).strip()
    return _LOOSE_PLACEHOLDER.sub(lambda match: f"{{{match[1].lower()}}}", text)


def _check_text(string: InterfaceString, text: str) -> Iterator[tuple[str, str]]:
    """Yield the message and the remedy of each problem with the translation `text`."""
    if len(text) > MAX_STRING_LENGTH:
        yield f"This has {len(text):,} characters.", f"Use at most {MAX_STRING_LENGTH:,}."
    elif _FORMULA_ERROR.fullmatch(text):
        yield f"{text} is a spreadsheet's formula error.", "Type the translation as plain text."
    elif _LOST_LETTERS.search(PLACEHOLDER.sub("", text)):
        message = f"{text!r:.40} lost its letters when the file was saved."
        yield message, "Save the table as CSV UTF-8, or as an XLSX workbook."
    else:
        names = PLACEHOLDER.findall(text)
        allowed = format_list(f"{{{name}}}" for name in string.placeholders)
        remedy = f"Use only {allowed}, untranslated." if allowed else "Remove the braces."
        unknown_names = [name for name in dict.fromkeys(names) if name not in string.placeholders]
        for name in unknown_names:
            yield f"{{{name}}} is no placeholder of this string.", remedy
        for name in string.required_placeholders if not unknown_names else ():
            if name not in names:
                yield f"The placeholder {{{name}}} is missing.", "Add it where its value belongs."


def _describe_unknown_row(file: Path, language: str, row: TableRow) -> Problem:
    english = _fold_english(row.cells[ENGLISH])
    strings = list_interface_strings(language)
    if forms := [s.plural_form for s in strings if english in map(_fold_english, s.english_forms)]:
        message = f"{row.cells.get(PLURAL_FORM, '')!r:.40} is no plural form of {language!r}."
        return Problem(message, f"Use one of: {', '.join(forms)}.", file, row.number, PLURAL_FORM)
    remedy = (
        f"Restore `{ENGLISH}` and `{PLURAL_FORM}` as `seasoning translate` wrote them, or delete "
        f"the row. Your own wording goes under `{TRANSLATION}`, also for English."
    )
    message = f"There is no string {row.cells[ENGLISH]!r:.80}."
    return Problem(message, remedy, file, row.number, ENGLISH)


def _read_texts(file: Path, language: str) -> tuple[dict[str, str], list[Problem]]:
    texts: dict[str, str] = {}
    row_numbers: dict[str, int] = {}
    problems = []
    for row in read_rows(file, language):
        if not (text := _normalize_text(row.cells[TRANSLATION])):
            continue
        if row.string is None:
            problems.append(_describe_unknown_row(file, language, row))
            continue
        messages, key = list(_check_text(row.string, text)), row.string.key
        if texts.setdefault(key, text) != text:
            message = f"Row {row_numbers[key]} has another translation of this string."
            messages.append((message, "Delete one of the rows."))
        row_numbers.setdefault(key, row.number)
        problems += [Problem(*message, file, row.number, TRANSLATION) for message in messages]
    return texts, problems


def read_translations(study_directory: Path) -> tuple[dict[str, dict[str, str]], list[Problem]]:
    """Return the filled cells by language and string key, and the problems of all tables."""
    translations, problems = {}, []
    try:
        files = find_table_files(study_directory)
    except InputError as error:
        return {}, list(error.problems)
    for language, file in files.items():
        try:
            texts, table_problems = _read_texts(file, language)
        except InputError as error:
            texts, table_problems = {}, list(error.problems)
        problems += table_problems
        if texts:
            translations[language] = texts
    return translations, problems
