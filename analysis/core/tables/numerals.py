"""Parsing of numbers with a decimal point or comma, and optional thousands separators."""

import math
import re
from collections.abc import Callable, Iterable

# Italian and German Excel write #N/D and #NV for #N/A. SPSS and Stata write "." or #NULL!.
MISSING = frozenset({"", "NA", "N/A", "#N/A", "#N/D", "#NV", "NAN", "NULL", "#NULL!", "."})

_TO_ASCII = str.maketrans("\N{MINUS SIGN}－＋．，０１２３４５６７８９", "--+.,0123456789")
_OPPOSITE_MARK = {".": ",", ",": "."}
_PLAIN = re.compile(r"[-+]?(?:[0-9]+([.,])?[0-9]*|([.,])[0-9]+)(?:[eE][-+]?[0-9]+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}([., '’\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]+)?"
)


class InvalidNumberError(ValueError):
    """An unparsable cell. Arguments: (message, remedy)."""


def detect_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the unambiguous decimal marks in `texts`: 0,125 is unambiguous and 1,125 is not."""
    marks = set()
    for text in map(normalize_numeral, texts):
        if _AMBIGUOUS.fullmatch(text):
            continue
        if plain := _PLAIN.fullmatch(text):
            marks.add(plain[1] or plain[2])
        elif grouped := _GROUPED.fullmatch(text):
            marks.add(grouped[2] or _OPPOSITE_MARK.get(grouped[1], ""))
    return marks.intersection(_OPPOSITE_MARK)


def has_thousands_separator(texts: Iterable[str], mark: str) -> bool:
    """Return whether any of `texts` unambiguously groups thousands with `mark`, as in 1,234.5."""
    numerals = (text for text in map(normalize_numeral, texts) if not _AMBIGUOUS.fullmatch(text))
    return any(match and match[1] == mark for match in map(_GROUPED.fullmatch, numerals))


def parse_number(cell: str, is_decimal: Callable[[str], bool | None]) -> float:
    """Parse `cell`, returning NaN for a missing value.

    `is_decimal(mark)` resolves 1,234 and 1.234, and returns None if they remain ambiguous.
    """
    text = normalize_numeral(cell)
    if (ambiguous := _AMBIGUOUS.fullmatch(text)) and not (has_decimals := is_decimal(ambiguous[1])):
        digits = text.replace(ambiguous[1], "")
        if has_decimals is None:
            message = f'"{cell}" could have decimals or mean {digits}.'
            raise InvalidNumberError(message, f"Write {text}0 or {digits}.")
        value = float(digits)
    elif _PLAIN.fullmatch(text):
        value = float(text.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(text):
        value = float(text.replace(grouped[1], "").replace(",", "."))
    elif text.upper() in MISSING:
        return math.nan
    else:
        excerpt = cell if len(cell) <= 40 else f"{cell[:40]}…"
        message = f'"{excerpt}" is not a number.'
        raise InvalidNumberError(message, "Write only a number, such as 3 or 2.5.")
    if math.isinf(value):
        raise InvalidNumberError("This number is too large to compute with.", "Correct it.")
    return value


def normalize_numeral(text: str) -> str:
    """Replace a typographic minus and the full-width forms of East Asian keyboards by ASCII."""
    return text if text.isascii() else text.translate(_TO_ASCII)
