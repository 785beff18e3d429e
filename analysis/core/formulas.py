"""Escaping of CSV cells against spreadsheet formula injection."""

import re

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?([eE][+-]?\d+)?", re.ASCII)


def _has_formula_prefix(text: str) -> bool:
    return text.lstrip(" \n").startswith(_FORMULA_PREFIXES)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_unsafe = _has_formula_prefix(text) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_unsafe else text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that escapes a formula in `cell`, if any."""
    return cell[1:] if cell.startswith("'") and _has_formula_prefix(cell[1:]) else cell
