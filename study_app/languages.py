"""The page's language, and gettext over a study's own strings and the shipped catalogs.

The .po files are compiled in memory on first use, so no .mo file can be stale or missing.
"""

import io
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.core import get_global, parse_locale
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from flask import request
from werkzeug.exceptions import HTTPException

TRANSLATIONS_DIRECTORY = Path(__file__).parent / "translations"
# Every participant string is translated into these.
SHIPPED_LANGUAGES = ["en", *sorted(file.stem for file in TRANSLATIONS_DIRECTORY.glob("*.po"))]
# The dashboard's strings are too.
INTERFACE_LANGUAGES = ["en", "it"]
# Set only if a study's last page was not in the browser's preferred language.
LANGUAGE_COOKIE = "language"
# The spelling of gettext's %(name)s in a study's strings.
PLACEHOLDER = re.compile(r"\{(\w+)\}")

_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
# Unsigned integers, which are displayed correctly in either direction.
_COUNTER_PLACEHOLDERS = {"num", "number", "count"}
_ISOLATE = "\N{FIRST STRONG ISOLATE}{}\N{POP DIRECTIONAL ISOLATE}"

# By language, then by `format_string_key`. Keys and texts spell placeholders as {name}.
type Translations = Mapping[str, Mapping[str, str]]


def format_string_key(english: str, plural_form: str = "") -> str:
    """Return the key of a study's string. With `plural_form`, `english` is the singular."""
    return f"{english} [{plural_form}]" if plural_form else english


class StudyStrings:
    """A study's `translations` as gettext messages. Hashed by identity, to key caches."""

    def __init__(self, translations: Translations) -> None:
        self.messages = {
            (language, PLACEHOLDER.sub(r"%(\1)s", key)): self._compile_text(language, key, text)
            for language, texts in translations.items()
            for key, text in texts.items()
        }

    @staticmethod
    def _compile_text(language: str, key: str, text: str) -> str:
        # Callers apply % only to plural messages and to those with placeholders.
        if not PLACEHOLDER.search(key) and not key.endswith("]"):
            return text

        def convert_placeholder(match: re.Match[str]) -> str:
            needs_isolation = is_right_to_left(language) and match[1] not in _COUNTER_PLACEHOLDERS
            return (_ISOLATE if needs_isolation else "{}").format(f"%({match[1]})s")

        return PLACEHOLDER.sub(convert_placeholder, text.replace("%", "%%"))


NO_STUDY_STRINGS = StudyStrings({})
current_language: ContextVar[str] = ContextVar("language", default="en")
current_study_strings: ContextVar[StudyStrings] = ContextVar("strings", default=NO_STUDY_STRINGS)


def get_cache_key() -> Hashable:
    """Return all that the results of `gettext` depend on, beside the message."""
    return current_language.get(), current_study_strings.get()


def get_primary_subtag(language: str) -> str:
    return language.partition("-")[0]


@lru_cache(256)
def _get_script(language: str) -> str:
    """Return the explicit or the likely script of `language`: "Hant" for "zh-TW". "" if unknown."""
    with suppress(ValueError, KeyError):
        primary, region, script, *_variants = parse_locale(language, sep="-")
        likely_subtags = get_global("likely_subtags")
        likely_locale = likely_subtags.get(f"{primary}_{region}") or likely_subtags.get(primary, "")
        return script or parse_locale(likely_locale)[2] or ""
    return ""


def is_right_to_left(language: str) -> bool:
    return _get_script(language) in _RIGHT_TO_LEFT_SCRIPTS


def isolate_text(text: str) -> str:
    """On a right-to-left page, keep `text` from being reordered with the sentence around it."""
    return _ISOLATE.format(text) if text and is_right_to_left(current_language.get()) else text


def get_text_direction(text: str) -> str:
    """Return the `dir` for `text`. "auto" alone misjudges Hebrew that starts with a Latin name."""
    is_page_rtl = is_right_to_left(current_language.get())
    is_rtl = is_page_rtl and any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return "rtl" if is_rtl else "auto"


@lru_cache(256)
def find_locale(language: str) -> Locale | None:
    """Return CLDR's locale for `language`, or else for its primary subtag."""
    for code in (language, get_primary_subtag(language)):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(code, sep="-")
    return None


def get_plural_form(language: str, count: int) -> str:
    """Return CLDR's plural category, such as "few". An unknown language has English's."""
    return (find_locale(language) or Locale("en")).plural_form(count)


@lru_cache(256)
def get_language_name(language: str) -> str:
    """Return the name of `language` in that language, with any script and region in its code."""
    locale = find_locale(language)
    primary, *subtags = language.split("-")
    if locale is None or not (name := locale.languages.get(primary)):
        return language
    details = ", ".join(locale.scripts.get(t) or locale.territories.get(t, t) for t in subtags)
    # Unlike upper(), title() leaves Georgian letters unchanged.
    return str(name[0].title() + name[1:] + (f" ({details})" if details else ""))


def get_request_language(languages: Sequence[str]) -> str:
    """Return the request's `_language` if it is in `languages`, or the browser's preference."""
    requested_language = request.values.get("_language")
    if requested_language in languages:
        return str(requested_language)
    return languages[0] if len(languages) == 1 else get_preferred_language(languages)


def get_preferred_language(languages: Sequence[str] = INTERFACE_LANGUAGES) -> str:
    """Return the browser's most preferred of `languages`, or else the first."""
    # Match primary subtags in the browser's order: "it-IT, en" selects Italian.
    for tag, quality in request.accept_languages:
        primary = get_primary_subtag(tag).lower()
        if quality and (matches := [c for c in languages if get_primary_subtag(c) == primary]):
            return _select_variant(matches, tag) if matches[1:] else matches[0]
    return languages[0]


def _select_variant(variants: list[str], tag: str) -> str:
    """Prefer the script of `tag`, then its subtags, and then a variant with no other subtag."""
    subtags = set(tag.lower().split("-"))

    def rank_variant(variant: str) -> tuple[bool, int, int]:
        own = set(variant.lower().split("-"))
        return _get_script(variant) == _get_script(tag), len(own & subtags), -len(own - subtags)

    return max(variants, key=rank_variant)


def get_last_page_language() -> str:
    return request.cookies.get(LANGUAGE_COOKIE) or get_preferred_language(SHIPPED_LANGUAGES)


def get_error_page_language(languages: Sequence[str]) -> str:
    """Return which of `languages` the page that sent this request had, without the database."""
    candidates = [get_last_page_language()]
    # Parsing the request body may be what failed.
    with suppress(HTTPException):
        candidates.insert(0, request.values.get("_language", ""))
    candidates += map(get_primary_subtag, candidates.copy())
    return next((c for c in candidates if c in languages), get_preferred_language(languages))


@cache
def load_catalog(language: str) -> NullTranslations:
    """Return the shipped catalog of `language`'s primary subtag, or else the English messages."""
    if (primary := get_primary_subtag(language)) != language:
        return load_catalog(primary)
    if language not in SHIPPED_LANGUAGES[1:]:
        return NullTranslations()
    mo_stream = io.BytesIO()
    with (TRANSLATIONS_DIRECTORY / f"{language}.po").open("rb") as po_stream:
        write_mo(mo_stream, read_po(po_stream))
    mo_stream.seek(0)
    return GNUTranslations(mo_stream)


def gettext(message: str) -> str:
    language = current_language.get()
    override = current_study_strings.get().messages.get((language, message))
    return override or load_catalog(language).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    language, messages = current_language.get(), current_study_strings.get().messages
    if messages:
        key = format_string_key(singular, get_plural_form(language, count))
        if override := messages.get((language, key)):
            return override
    return load_catalog(language).ngettext(singular, plural, count)
