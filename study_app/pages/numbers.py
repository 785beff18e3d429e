"""Parsing a typed number, with either decimal separator. An ambiguous one is never guessed."""

import re

from babel.numbers import get_decimal_symbol
from wtforms import ValidationError

from study_app.languages import current_language, find_locale
from study_app.languages import gettext as _

MAX_MAGNITUDE = 1e15

# Phone keyboards and input methods produce these forms of the ASCII characters.
_TO_ASCII = str.maketrans(
    "\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH COMMA}\N{FULLWIDTH FULL STOP}"
    "\N{ARABIC DECIMAL SEPARATOR}\N{RIGHT SINGLE QUOTATION MARK}\N{ARABIC THOUSANDS SEPARATOR}",
    "--,..''",
    # Direction marks, which right-to-left keyboards and copied text add.
    "\u200e\u200f\u061c\u2066\u2067\u2068\u2069",
)
_DECIMAL = re.compile(r"(?P<integer>[+-]?\d*)(?:(?P<decimal>[.,])(?P<fraction>\d*))?")
_GROUPED = re.compile(
    r"(?P<integer>[+-]?(?!0)\d{1,3}(?P<group>[.,'\s])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))[.,](?P<fraction>\d+))?"
)


def _get_decimal_separator() -> str:
    return get_decimal_symbol(find_locale(current_language.get()) or "en")


def parse_number(text: str) -> int | float:
    """Return the value of `text`, such as "1,5", "07" or "1.234,5", or raise ValidationError."""
    text = text.translate(_TO_ASCII).strip()
    decimal, grouped = _DECIMAL.fullmatch(text), _GROUPED.fullmatch(text)
    # "1,234" matches both. It is a decimal only with the separator of the page's language, and
    # "1.000" in no language, since participants bring their own conventions to a foreign page.
    if decimal and grouped:
        fraction = decimal["fraction"]
        if decimal["decimal"] != _get_decimal_separator() or int(fraction) == 0:
            as_decimal = f"{decimal['integer']}{_get_decimal_separator()}{fraction}"
            readings = {
                "large": decimal["integer"] + fraction,
                "small": as_decimal.rstrip("0").rstrip(".,"),
            }
            message = _("This can be read in two ways. Enter %(large)s or %(small)s.")
            raise ValidationError(message % readings)
    match = decimal or grouped
    if match and any(map(str.isdecimal, text)):
        integer = re.sub(r"[.,'\s]", "", match["integer"])
        number = float(f"{integer}.{match['fraction'] or 0}")
        if abs(number) < MAX_MAGNITUDE:
            return int(number) if number.is_integer() else number
    raise ValidationError(_("Enter a number."))


def format_number(number: float) -> str:
    """Format `number` so that `parse_number` accepts it in the page's language."""
    return f"{number:.15g}".replace(".", _get_decimal_separator())
