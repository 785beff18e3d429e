"""Removal of missing-value codes, such as -99, and of columns that identify a participant."""

import re
from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from analysis.core import export_schema
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.tables import Table
from analysis.core.tables.numerals import normalize_numeral
from analysis.perception.participants import (
    SITE_COLUMNS,
    get_group_header,
    list_grid_columns,
    parse_numbers,
)
from analysis.perception.sources.screening import Platform, get_header_key
from analysis.perception.study import ReadOptions

# As the value of --missing-values, this turns every code off.
NO_CODES = ("none",)
_NEGATIVE_CODES = (-7, -8, -9, -66, -77, -88, -97, -98, -99, -888, -998, -999, -9999)
_POSITIVE_CODES = (99, 888, 997, 998, 999, 9999, 99999)
_KEY_COLUMNS = ("participant", "track", "scale")
_PRIVATE_HEADER = re.compile(
    r"prolific|mturk|worker|comment|feedback|e_?mail|(end|post|zip)code|^(time|client)_(start|end)"
    r"|latitud|longitud(?!inal)|(breiten|langen)grad|coordinat[ei]|user_?agent|ip_?ad+r|postal"
    r"|birth_?(date|day)|date_?of_?birth|data_di_nascita|geburtsdatum|external_?ref|^recipient"
    r"|(response|session|subject|student|user|device)id|refer+er|refurl|operating_system"
    r"|(^|[^a-z])(p?id|[ug]uid|sona|ip(v[46])?|code|codice|token|matricola|ssn|iban|dob|url"
    r"|(sur|first|last|full|given|family|nick|user|host|vor|nach)?name|(cog)?nome|(pre)?nom"
    r"|apellidos?|initials|signature|mail|correo|(tele)?phone|telefono?|tel|cellulare|address"
    r"|adresse|indirizzo|street|zip|plz|cap|lat|lon|lng|gps|geo|notes?)($|[^a-z])"
)
# "location" may hold "lab" and "home", but as numbers these are coordinates or registry numbers.
_PRIVATE_IF_NUMERIC = re.compile(
    r"(^|_)(location|coords?)($|_)|^(long|loc|position|mobile|student)(_(number|no|nr))?$"
)
# These name or number a group of participants, or describe music.
_HARMLESS_HEADER = re.compile(
    r"(group|gruppo|condition|cohort|batch|site|lab|list|order|version|language|country)"
    r"_?(id|code|name)|(time|key)_?signature"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
IP_ADDRESS = r"\d{1,3}(\.\d{1,3}){3}|([0-9a-fA-F]{0,4}:){3,7}[0-9a-fA-F]{0,4}"
# Matches an IP or e-mail address, a URL, a user agent, coordinates or a telephone number.
_PRIVATE_CELL = re.compile(
    rf"{IP_ADDRESS}|[^@\s]+@[^@\s]+\.[^@\s]+|https?://\S+|Mozilla/\d.*"
    r"|\(?-?\d{1,2}\.\d{3,}[,; ]+-?\d{1,3}\.\d{3,}\)?|\+\d[\d ()-]{7,}"
)
_MAX_CATEGORY_CODE = 15
_CLOSED_QUESTION_TYPES = ("choice", "multiple", "likert")


def _find_code_cells(frame: pd.DataFrame, codes: Collection[str]) -> pd.DataFrame:
    """Return a mask of the cells of `frame` that equal one of `codes`, as text or as a number."""
    cells = pd.Series(list({cell for h in frame for cell in frame[h].unique().tolist()}), dtype=str)
    numbers = parse_numbers(cells.map(normalize_numeral).astype(str))
    numeric_codes = parse_numbers(pd.Series(list(codes), dtype=str)).dropna()
    return frame.isin(list(cells[cells.isin(codes) | numbers.isin(numeric_codes)]))


def _get_platform_codes(table: Table, platform: Platform, options: ReadOptions) -> list[str]:
    """Return the codes of `platform` that cannot be points of the rating scale."""
    low, high = options.rating_range or (0, 0)
    if platform.missing_codes and low <= (code := platform.missing_codes[0]) <= high:
        code_mask = _find_code_cells(table.frame[table.named_headers], [str(code)])
        for header, is_code in code_mask.items():
            if is_code.any():
                message = f"{code} could be a rating, or the code of {platform.name} for no answer."
                remedy = f"Add --missing-values={code} or --missing-values=none."
                raise InputError(Problem(message, remedy, table.path, is_code.idxmax(), header))
    return [str(code) for code in platform.missing_codes if not low <= code <= high]


def blank_missing_codes(
    table: Table, platform: Platform, options: ReadOptions, notes: list[str]
) -> Table:
    """Blank the cells that hold a code of `options.missing_values`, or else of `platform`."""
    codes = options.missing_values or _get_platform_codes(table, platform, options)
    if not codes or options.missing_values == NO_CODES:
        return table
    is_code = _find_code_cells(table.frame, codes)
    is_code[list(table.find_headers(_KEY_COLUMNS).values())] = False
    if not is_code.any(axis=None):
        return table
    cells = table.frame.to_numpy()[is_code.to_numpy()]
    code_list = format_list(sorted(set(cells)))
    notes.append(f"Cells coded {code_list}, read as no answer: {len(cells):,}.")
    return replace(table, frame=table.frame.mask(is_code, ""))


def blank_outlying_codes(participant_table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Blank conventional codes, such as an age of -99 or 999, that lie far from all other answers.

    Ratings need no such rule, because a rating outside the scale is an error.
    """
    participant_table, descriptions = participant_table.copy(), []
    # A duration is measured, not coded, and can be far above all others.
    for header in participant_table.columns.drop("minutes", errors="ignore"):
        numbers = parse_numbers(participant_table[header])
        answers = numbers[~numbers.isin([*_NEGATIVE_CODES, *_POSITIVE_CODES])].dropna()
        if answers.empty:
            continue
        extent = answers.abs().max()
        codes = [code for code in _NEGATIVE_CODES if answers.min() >= 0 or -code > 3 * extent]
        if not (numbers == -9).any():
            # Codes are assigned from -9 up. Without -9, these are answers, such as a UTC offset.
            codes = [code for code in codes if code not in (-7, -8)]
        codes += [code for code in _POSITIVE_CODES if code > 3 * extent]
        if (is_code := numbers.isin(codes)).any():
            participant_table[header] = participant_table[header].mask(is_code, "")
            code_list = format_list(f"{code:g}" for code in numbers[is_code].unique())
            descriptions.append(f"{code_list} in {header}")
    if descriptions:
        note = f"Read as codes for no answer: {format_list(descriptions, 30)}."
        notes.append(f"{note} To keep them, use --missing-values none.")
    return participant_table


def _is_identifying(header: str, cells: pd.Series) -> bool:
    keys = [get_header_key(header), get_header_key(_WORD_START.sub("_", header))]
    answers = pd.Series(cells.unique(), dtype=str)
    if answers.str.casefold().isin(["", "yes", "no", "sì", "true", "false"]).all() and any(answers):
        return False
    if any(map(_PRIVATE_HEADER.search, keys)) and not _HARMLESS_HEADER.fullmatch(keys[0]):
        return True
    if any(map(_PRIVATE_IF_NUMERIC.search, keys)):
        numbers = parse_numbers(answers).dropna()
        if not numbers.isin(range(_MAX_CATEGORY_CODE + 1)).all():
            return True
    return any(_PRIVATE_CELL.fullmatch(answer[:300]) for answer in answers.tolist())


def drop_identifying_columns(
    participant_table: pd.DataFrame, facts: export_schema.StudyMetadata | None
) -> pd.DataFrame:
    """Drop columns by header and content, except standard export columns and closed questions."""
    question_types = facts.questions if facts else {}
    safe_headers = {name for name, kind in question_types.items() if kind in _CLOSED_QUESTION_TYPES}
    safe_headers.update(SITE_COLUMNS, list_grid_columns(facts))
    if facts and facts.groups:
        safe_headers.add(get_group_header(facts))
    columns = participant_table.drop(columns=list(safe_headers), errors="ignore").items()
    return participant_table.drop(columns=[h for h, cells in columns if _is_identifying(h, cells)])
