"""Name matching for tastes, columns and options, with normalisation keys and synonyms."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from analysis.core.errors import InputError, Problem

TASTES = ("sweet", "bitter", "sour", "salty", "spicy")
# Corpus columns, and their values, that mark predicted labels and synthetic audio.
LABEL_SOURCE, MODEL_LABELLED = "label_source", "model-labelled"
AUDIO_SOURCE, SYNTHETIC = "audio_source", "synthetic"

_SYNONYMS = {
    "sweet": ("sweetness", "dolce", "dolcezza"),
    "bitter": ("bitterness", "amaro", "amarezza"),
    "sour": ("sourness", "acido", "aspro", "acidita"),
    "salty": ("saltiness", "saltyness", "salato", "sapidita"),
    "spicy": ("spiciness", "piccante", "piccantezza"),
    "track": ("brano", "traccia"),
    "participant": ("partecipante",),
    "scale": ("scala",),
    "rating": ("valutazione", "voto"),
    "label": ("etichetta",),
    "credit": ("crediti",),
    "condition": ("condizione",),
    "dish": ("piatto", "ricetta"),
    "ingredient": ("ingrediente",),
    "weight": ("peso",),
    "food": ("alimento", "cibo"),
    "group": ("gruppo",),
    "compound": ("composto",),
    "amount": ("quantita",),
    "unit": ("unita", "unita_di_misura"),
    "title": ("titolo",),
    "artist": ("artista", "autore"),
    "license": ("licenza",),
    "genre": ("genere",),
    "start": ("inizio",),
    "end": ("fine",),
}
_CANONICAL_NAMES = {alias: name for name, aliases in _SYNONYMS.items() for alias in aliases}
# Latin, Greek and Cyrillic diacritics. Other combining marks, as in kana, make distinct letters.
_ACCENTS = re.compile("[\u0300-\u036f]")


def replace_unicode_spaces(name: str) -> str:
    """Replace each Unicode space in `name`, such as a no-break space, with an ASCII space."""
    return "".join(" " if unicodedata.category(char) == "Zs" else char for char in name)


def normalize_name(name: str) -> str:
    """Return the key under which two names are the same name: NFC, with plain spaces."""
    return name if name.isascii() else unicodedata.normalize("NFC", replace_unicode_spaces(name))


def normalize_spacing(name: str) -> str:
    """Return `name` in NFKC form, stripped, with each run of white space as one space."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def fold_name(name: str) -> str:
    """Return a key that ignores letter case and spacing, but not accents."""
    return normalize_spacing(name.casefold()).replace(" ", "_")


def canonicalize_name(name: str) -> str:
    """Return a key that also ignores accents and synonyms: " Acidità " gives "sour"."""
    letters = _ACCENTS.sub("", unicodedata.normalize("NFD", fold_name(name)))
    key = unicodedata.normalize("NFC", letters)
    return _CANONICAL_NAMES.get(key, key)


def is_standard_name(name: str) -> bool:
    """Return whether `name` spells a taste or a column that the program itself defines."""
    return canonicalize_name(name) in _SYNONYMS


def get_scale_key(name: str) -> str:
    """Return a key that is equal for spellings of one scale, such as "Sweet" and "dolce"."""
    return canonicalize_name(name) if is_standard_name(name) else fold_name(name)


# From the strictest comparison to the loosest. The first that gives a match decides.
_NAME_KEYS = (str, normalize_name, fold_name, canonicalize_name)


class AmbiguousNameError(InputError):
    def __init__(self, name: str, matches: Iterable[str]) -> None:
        quoted_matches = " or ".join(f'"{match}"' for match in matches)
        message = f'The name "{name}" is ambiguous: it could mean {quoted_matches}.'
        super().__init__(Problem(message, "Use the exact spelling."))


def group_names(names: Iterable[str], get_key: Callable[[str], str]) -> dict[str, list[str]]:
    """Group the distinct `names` by `get_key`, preserving their order."""
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(get_key(name), []).append(name)
    return groups


def match_names(names: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Pair `names` one-to-one with `candidates`, omitting names that have no match.

    Exact matches are paired first, so a loose match never takes another name's candidate.
    Raise `AmbiguousNameError` if a loose match is not unique in either direction.
    """
    unmatched_names, unused_candidates = list(dict.fromkeys(names)), dict.fromkeys(candidates)
    pairs: dict[str, str] = {}
    for get_key in _NAME_KEYS:
        if not unmatched_names:
            break
        candidates_by_key = group_names(unused_candidates, get_key)
        names_by_candidate: dict[str, str] = {}
        for name in unmatched_names:
            matches = candidates_by_key.get(get_key(name), [])
            if len(matches) > 1:
                raise AmbiguousNameError(name, matches)
            for match in matches:
                if (matched_name := names_by_candidate.setdefault(match, name)) != name:
                    raise AmbiguousNameError(match, [matched_name, name])
                pairs[name] = match
                del unused_candidates[match]
        unmatched_names = [name for name in unmatched_names if name not in pairs]
    return pairs


def find_name(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that `name` means. Raise `AmbiguousNameError` if several tie."""
    return match_names([name], candidates).get(name)


def select_names(pattern: str, candidates: Iterable[str]) -> list[str]:
    """Return the candidates that `pattern` means, as `find_name` does. `*` matches any text."""
    names = list(dict.fromkeys(candidates))
    if "*" not in pattern or pattern in names:
        match = find_name(pattern, names)
        return [] if match is None else [match]
    for get_key in _NAME_KEYS[1:]:
        glob = re.sub(r"[\[?]", r"[\g<0>]", get_key(pattern))
        if matches := [name for name in names if fnmatchcase(get_key(name), glob)]:
            groups = group_names(matches, get_key)
            if collisions := [name for name in matches if len(groups[get_key(name)]) > 1]:
                raise AmbiguousNameError(pattern, collisions[:4])
            return matches
    return []


def join_options(options: Iterable[str]) -> str:
    """Join the selected `options` with semicolons, replacing any semicolon within an option."""
    return "; ".join(option.replace(";", ",") for option in options)
