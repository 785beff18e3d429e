"""Reading a user's TOML file, with size limits and errors that name the cause."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from analysis.core.errors import InputError, Problem
from analysis.core.text import read_text

MAX_TOML_MB = 1
# tomllib's memory use is quadratic in the parts of a dotted key, and it recurses into brackets.
MAX_DEPTH = 16
MAX_TABLES = 50_000
MAX_TOKEN_LENGTH = 1000

_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+(?:"{3,5})?'
    r"|'''(?:[^']|'(?!''))*+(?:'{3,5})?"
    r'|"(?:[^"\\\n]|\\.)*+"?'
    r"|'[^'\n]*+'?"
    r"|#[^\n]*+",
    re.DOTALL,
)
_LITERAL_OR_NON_ASCII = re.compile(rf"({_STRING_OR_COMMENT.pattern})|[^\0-\x7f]", re.DOTALL)
_TOKEN = re.compile(r"[][{}.,=\n]|[^][{}.,=\s]++")
_SYNTAX_REMEDIES = {
    "Cannot overwrite a value": "Remove one of the two lines that set this key.",
    "Cannot declare": "Merge the two sections of this name.",
    "Unescaped '\\'": "Write paths with forward slashes (audio/a.mp3).",
    "Invalid hex value": "Write paths with forward slashes (audio/a.mp3).",
    "Illegal character '\\n'": 'Close the quote, or use three (""") for several lines of text.',
}
_DEFAULT_REMEDY = (
    'Write key = value, with straight quotes (") around text, a decimal point (0.5), and true or '
    "false in lower case."
)


def read_toml(path: Path) -> dict[str, Any]:
    """Parse the file at `path`. Raise `InputError` for any invalid or oversized content."""
    text = re.sub(r"\r\n?", "\n", read_text(path, limit_mb=MAX_TOML_MB))
    # Text copied from a chat or a web page may come with its Markdown code fence.
    text = re.sub(r"\A```\w*(\n.*\n)```\s*\Z", r"\1", text, flags=re.DOTALL)
    text = _LITERAL_OR_NON_ASCII.sub(lambda match: match[1] or _normalize_space(match[0]), text)
    _check_limits(path, _STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), text))
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        remedies = (remedy for cause, remedy in _SYNTAX_REMEDIES.items() if cause in error.msg)
        remedy = next(remedies, _DEFAULT_REMEDY)
        raise InputError(Problem(f"This is not valid TOML: {error}.", remedy, path)) from error


def _normalize_space(character: str) -> str:
    """Replace a no-break space and drop a zero-width one: TOML rejects both outside strings."""
    return {"Zs": " ", "Cf": ""}.get(unicodedata.category(character), character)


def _check_limits(path: Path, syntax: str) -> None:
    """Check nesting and size. `syntax` is the document without its strings and comments."""
    line_number, bracket_depth, dot_count, table_count = 1, 0, 0, 0
    for token in _TOKEN.findall(syntax):
        line_number += token == "\n"
        bracket_depth = max(0, bracket_depth + (token in "[{") - (token in "]}"))
        dot_count = 0 if token in ",=\n" else dot_count + (token == ".")
        table_count += token in "[{."
        if bracket_depth > MAX_DEPTH or dot_count >= MAX_DEPTH:
            cause = f"line {line_number} is nested more deeply than the limit of {MAX_DEPTH}"
        elif len(token) > MAX_TOKEN_LENGTH:
            cause = f"line {line_number} has a token over the length limit of {MAX_TOKEN_LENGTH:,}"
        elif table_count > MAX_TABLES:
            cause = f"it exceeds the limit of {MAX_TABLES:,} lists, tables and decimals"
        else:
            continue
        message = f"This is not valid TOML for a study: {cause}."
        raise InputError(Problem(message, "Shorten it, and put any text in quotes.", path))
