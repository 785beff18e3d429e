"""Name keys, lookup and spelling suggestions for foods and compounds.

Unlike the header keys of `analysis.core.names`, these keep accents, underscores and synonyms
distinct.
"""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import cache

import pandas as pd

from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import normalize_spacing

_MAX_SUGGESTIONS = 4
_WORD = re.compile(r"[^\W\d_]{3}")


def get_exact_key(name: str) -> str:
    """Return a key that ignores spacing and Unicode form, but not letter case."""
    return normalize_spacing(unescape_formula(name)).replace("’", "'")


def get_name_key(name: str) -> str:
    """Return the lookup key, which ignores spacing, Unicode form and letter case."""
    return get_exact_key(name).casefold()


def get_identity_key(name: str) -> str:
    """Return the key that groups rows. Case is ignored, except in symbols such as CO and Co."""
    return get_name_key(name) if _WORD.search(name) else get_exact_key(name)


def split_alternatives(cell: str) -> list[str]:
    """Return the name key of each alternative in a cell such as "a | b"."""
    return [key for part in cell.split("|") if (key := get_name_key(part))]


def index_names(names: pd.Series) -> dict[str, int]:
    """Map keys to the index of `names`. Names that differ only in case get quoted, exact keys."""
    keys = names.map(get_name_key)
    exact_keys = names.map(lambda name: f'"{get_exact_key(name)}"')
    return dict(zip(keys.mask(keys.duplicated(keep=False), exact_keys), names.index, strict=True))


def find_name_index(cell: str, index_by_key: Mapping[str, int]) -> int | None:
    """Return the index for the whole `cell` or for its first known alternative, or None."""
    names = filter(str.strip, (cell, *cell.split("|")))
    keys = (key for name in names for key in (f'"{get_exact_key(name)}"', get_name_key(name)))
    return next((index_by_key[key] for key in keys if key in index_by_key), None)


def find_similar_names(cell: str, names_by_key: Mapping[str, str]) -> list[str]:
    """Suggest up to _MAX_SUGGESTIONS names that differ from `cell` by a typo or by whole words."""
    similar_keys = []
    for key in split_alternatives(cell):
        similar_keys += [candidate for candidate in names_by_key if _is_misspelling(key, candidate)]
        words = _get_word_stems(key)
        sort_keys = {
            candidate: (len(words ^ stems), len(candidate))
            for candidate in names_by_key
            if words <= (stems := _get_word_stems(candidate)) or stems <= words
        }
        similar_keys += sorted(sort_keys, key=sort_keys.__getitem__)
    names = [names_by_key[key] for key in dict.fromkeys(similar_keys) if key != get_name_key(cell)]
    return names[:_MAX_SUGGESTIONS]


def format_quoted_list(names: Iterable[str]) -> str:
    return format_list(f'"{name}"' for name in names)


@cache
def _get_word_stems(key: str) -> frozenset[str]:
    """Return the stems of the words in `key`: "tomatoes" and "tomato" have the same stem."""
    words = re.findall(r"\w+", key) or [key]
    return frozenset(re.sub(r"(?<=...)(ies|es|s|e|y)$", "", word) for word in words)


def _is_misspelling(key: str, candidate: str) -> bool:
    """Compare by anagram or similarity. A lower threshold would match "chickpea" to "chicken"."""
    return key[0] == candidate[:1] and (
        sorted(key) == sorted(candidate) or SequenceMatcher(None, key, candidate).ratio() > 0.82
    )


def disambiguate_names(names: pd.Series, ids: pd.Series | pd.Index) -> pd.Series:
    """Append the ID in parentheses to each name that occurs more than once."""
    is_duplicate = names.map(get_identity_key).duplicated(keep=False)
    return names.mask(is_duplicate, names + " (" + ids.astype(str) + ")")
