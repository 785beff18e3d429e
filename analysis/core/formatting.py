"""Formatting of numbers, lists and paths for reports and messages."""

import math
from collections.abc import Iterable
from pathlib import Path

NO_VALUE = "–"


def format_number(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return NO_VALUE
    return f"{value:z,.{digits}f}".replace("-", "−")


def format_percent(proportion: float) -> str:
    """Format `proportion`, printing 0% and 100% only for exactly 0 and 1."""
    if 0 < proportion < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= proportion < 1 else f"{proportion:.0%}"


def format_p_value(p: float) -> str:
    """Format `p` with enough digits that it never rounds to 0 or 0.05."""
    if not math.isfinite(p):
        return NO_VALUE
    if p < 0.99999e-4:
        return "< 0.0001"
    digits = 4 if p < 0.01 else 3
    while digits < 8 and p != 0.05 and round(p, digits) == 0.05:
        digits += 1
    return f"{p:.{digits}f}"


def format_p_statement(p: float) -> str:
    text = format_p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def format_holm_p(p_holm: float, test_count: int) -> str:
    """Format `p_holm`, mentioning the adjustment only if `test_count` exceeds 1."""
    return "Holm " * int(test_count > 1) + format_p_statement(p_holm)


def _format_bound(bound: float, digits: int) -> str:
    """Add up to 4 digits where rounding would hide on which side of 0 `bound` lies."""
    precisions = (count for count in range(digits, digits + 5) if round(bound, count))
    return format_number(bound, next(precisions, digits))


def format_interval(low: float, high: float, digits: int = 2) -> str:
    if low == -math.inf and high == math.inf:
        return "unbounded"
    if not math.isfinite(low + high):
        return NO_VALUE
    return f"{_format_bound(low, digits)} to {_format_bound(high, digits)}"


def format_count(count: int, noun: str, irregular: str = "") -> str:
    return f"{count:,} {noun if count == 1 else irregular or noun + 's'}"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join `items` as "a, b and c", truncated after `max_count`."""
    names = [str(item) for item in items]
    if len(names) > max_count:
        names = [*names[:max_count], f"{len(names) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_path(path: str | Path) -> str:
    """Decode `path` as UTF-8, even if the locale's encoding could not decode it."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")
