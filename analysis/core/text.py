"""File reading within size and expansion limits; decoding of UTF-8, UTF-16 and Windows-1252."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from analysis.core.errors import InputError, Problem

MAX_UNPACKED_MB = 600
# A file of any size may unpack to this much. Beyond it, MAX_EXPANSION_RATIO applies.
BASE_UNPACKED_MB = 10
MAX_EXPANSION_RATIO = 200
MAX_TEXT_MB = 600

# Any legacy encoding decodes as Windows-1252 without an error, and statistical detectors
# misidentify short names, so the result is validated. This matches a non-ASCII character, except
# where Western European spelling expects it.
_UNEXPECTED_IN_WINDOWS_1252 = re.compile(
    r"""(?<!\w)[À-ÿ]{2} | [À-ÿ]{4} | (?=[^\0-\x7f]) (?!
        [àáâäåçéëíîóôöúüß€°©®«»µ\xa0]                # No other common letter in Windows-1250
        | (?<![aeáéíóú])[èìòù](?!\w) | [èê][b-df-hj-np-tv-xzç]{1,3}(e|(?<=s)\b)
        | (?<=[aeiou])ñ[aeiouáéíóú] | ã[oe] | õe | (?<=a)ï | œu | (?<=[or])û[lt]
        | (?<![aeiouyáéíóú])[æø][b-df-hj-np-tv-z] | (?<!\w)[¿¡£½¼¾±×·•]
        | [‘“„](?=.{0,500}?[’”“]) | (?<=[\w.!?\ ])[’”“–—…™] | [’”–—…](?![^\0-?])
        | (?<=\d)[ºª×]
    ).""",
    re.VERBOSE | re.IGNORECASE,
)
_SAVE_AS_UTF8 = (
    "Open it in the program that wrote it and save it as UTF-8 (a table: as CSV UTF-8 or XLSX)."
)


def get_unpacked_limit(file_size: int, limit_mb: int = MAX_UNPACKED_MB) -> int:
    """Return the number of bytes that a file of `file_size` bytes may unpack to."""
    proportional = max(BASE_UNPACKED_MB * 1_000_000, MAX_EXPANSION_RATIO * file_size)
    return min(proportional, limit_mb * 1_000_000)


def check_unpacked_size(path: Path, byte_count: int, limit: int | None = None) -> None:
    """Raise `InputError` if `byte_count` exceeds `limit`, by default that of the file `path`."""
    limit = limit or get_unpacked_limit(path.stat().st_size)
    if byte_count > limit:
        limit_text = f"{limit / 1e6:,.0f} MB for a file of its size"
        message = f"Unpacked, the file is larger than the limit of {limit_text}."
        remedy = "Use an uncompressed CSV file, or keep only the part that you need."
        raise InputError(Problem(message, remedy, path))


def read_bytes(path: Path, *, limit_mb: int) -> bytes:
    """Return the content of `path`. Reject a file larger than `limit_mb` before reading it."""
    try:
        if not path.exists():
            remedy = "Check its name and directory."
            raise InputError(Problem("There is no such file.", remedy, path))
        if not path.is_file():
            raise InputError(Problem("This is not a file.", "Name a file, not a directory.", path))
        if path.stat().st_size > limit_mb * 1_000_000:
            message = f"The file is larger than the limit of {limit_mb} MB."
            raise InputError(Problem(message, "Keep only the part that you need.", path))
        return path.read_bytes()
    except OSError as error:
        message = f"The file can't be read ({error.strerror})."
        remedy = "Close it in other programs and check its permissions."
        raise InputError(Problem(message, remedy, path)) from error


def read_text(path: str | Path, *, limit_mb: int = MAX_TEXT_MB) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, without its byte-order mark."""
    return decode_text(read_bytes(Path(path), limit_mb=limit_mb), Path(path))


def decode_text(data: bytes, path: Path) -> str:
    # The library's heuristics assume prose, so they are disabled: with a minimal sample and no
    # threshold, the first encoding that decodes every byte is selected.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        message = (
            "This is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark, "
            "or it has a NUL character."
        )
        raise InputError(Problem(message, _SAVE_AS_UTF8, path))
    text = str(match)
    if match.encoding == "cp1252" and (unexpected := _UNEXPECTED_IN_WINDOWS_1252.search(text)):
        line_number = text.count("\n", 0, unexpected.start()) + 1
        message = (
            f"The file is not UTF-8, and the encoding of line {line_number} is uncertain: "
            f'Windows-1252 would give "{unexpected[0]}".'
        )
        raise InputError(Problem(message, _SAVE_AS_UTF8, path))
    return text
