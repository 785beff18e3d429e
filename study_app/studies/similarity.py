"""Classify the difference between two versions of a text, from identical to negated."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

from rapidfuzz.distance import OSA


class Similarity(IntEnum):
    NEGATED = 0
    DIFFERENT = 1
    # One version is the other with words added.
    EXTENDED = 2
    MISSPELLED = 3
    # Equal but for case, accents, spacing and punctuation.
    EQUIVALENT = 4
    IDENTICAL = 5


_TOKEN = re.compile(r"(?<!\w)[-−]?\d+(?:[.,]\d+)*|\d+|[^\W\d_]+|[^\w\s.,;:!?'’\"“”()/…–—-]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_NEGATIONS = {"not", "no", "never", "without", "non", "mai", "senza", "nicht", "kein", "pas"}
# Prefix -> the shortest stem that it negates. A short prefix begins many unrelated short words.
_NEGATING_PREFIXES = {"un": 3, "dis": 3, "non": 3, "in": 5, "im": 5, "il": 5, "ir": 5, "s": 5}
# Added among other words, these may reverse a text: "Pleasant" and "Not very pleasant".
_REVERSING_WORDS = _NEGATIONS | {
    *("none", "nothing", "neither", "lack", "lacking", "absence", "absent", "opposite", "hardly"),
    *("less", "least", "niente", "nulla", "nessun", "nessuno", "poco", "meno", "assenza"),
}
_ANTONYMS = {
    frozenset(pair.split("/"))
    for pair in (
        *("more/less", "more/fewer", "most/least", "high/low", "higher/lower", "highest/lowest"),
        *("good/bad", "better/worse", "best/worst", "well/badly", "well/poorly", "easy/hard"),
        *("easy/difficult", "strong/weak", "strongly/weakly", "like/hate", "love/hate"),
        *("enjoy/hate", "happy/sad", "positive/negative", "similar/different", "true/false"),
        *("always/never", "often/rarely", "with/without", "increase/decrease", "loud/quiet"),
        *("fast/slow", "piu/meno", "molto/poco", "bene/male", "alto/basso", "forte/debole"),
        *("facile/difficile", "sempre/mai", "con/senza", "felice/triste", "accordo/disaccordo"),
    )
}
_FUNCTION_WORDS = {"a", "an", "the", "to", "of", "at", "do", "does", "di", "il", "la", "un"}
_MIN_LENGTH_FOR_ONE_EDIT, _MIN_LENGTH_FOR_TWO_EDITS = 3, 7


@lru_cache(4096)
def tokenize_text(text: str) -> tuple[str, ...]:
    """Split `text` into words without case or accents, numbers, and symbols such as < and %."""
    letters = unicodedata.normalize("NFKD", re.sub("n['’]t\\b", " not", text.casefold()))
    return tuple(_TOKEN.findall(unicodedata.normalize("NFC", _ACCENTS.sub("", letters))))


def _is_same_word(first: str, second: str) -> bool:
    """Return whether two tokens differ by at most a typo. Numbers and ideographs must be equal."""
    if first == second:
        return True
    length = max(len(first), len(second))
    # A different beginning is more often another word: "increase" and "decrease".
    has_same_start = first[0] == second[0] or first[:2] == second[1::-1]
    if not has_same_start or length < _MIN_LENGTH_FOR_ONE_EDIT or abs(len(first) - len(second)) > 2:
        return False
    if not all(c.isalpha() and unicodedata.east_asian_width(c) != "W" for c in first + second):
        return False
    return OSA.distance(first, second) <= 1 + (length >= _MIN_LENGTH_FOR_TWO_EDITS)


def _is_subsequence(shorter: list[str], longer: list[str]) -> bool:
    remaining = iter(longer)
    return all(any(_is_same_word(word, candidate) for candidate in remaining) for word in shorter)


def _list_antonyms(word: str) -> set[str]:
    """Return the antonyms of `word`, and what remains of it without a negating prefix."""
    stems = {
        word.removeprefix(prefix)
        for prefix, min_length in _NEGATING_PREFIXES.items()
        if len(word) - len(prefix) >= min_length
    }
    return stems.union(*(pair for pair in _ANTONYMS if word in pair)) - {word}


def _is_negation(plain: list[str], negated: list[str]) -> bool:
    """Return whether `negated` is `plain` with a negation added, or one word's antonym."""
    for index, word in enumerate(negated):
        before, after = negated[:index], negated[index + 1 :]
        is_added = word in _NEGATIONS and before + after == plain
        if is_added or any([*before, w, *after] == plain for w in _list_antonyms(word)):
            return True
    return False


def may_be_reversed(old: str, new: str) -> bool:
    """Return whether `new` gains or loses all negating words of `old`, or has an antonym of one."""
    old_words, new_words = set(tokenize_text(old)), set(tokenize_text(new))
    removed, added = old_words - new_words, new_words - old_words
    return (
        old_words.isdisjoint(_REVERSING_WORDS) != new_words.isdisjoint(_REVERSING_WORDS)
        or any(_list_antonyms(word) & added for word in removed)
        or any(_list_antonyms(word) & removed for word in added)
    )


def compare_texts(old: str, new: str) -> Similarity:
    if old == new:
        return Similarity.IDENTICAL
    versions = tokenize_text(old), tokenize_text(new)
    if not all(versions):
        return Similarity.DIFFERENT
    old_numbers, new_numbers = ([t for t in tokens if t[-1].isdigit()] for tokens in versions)
    if "".join(versions[0]) == "".join(versions[1]) and old_numbers == new_numbers:
        return Similarity.EQUIVALENT
    # A last word is never a function word: "Sample A".
    content_words = (
        [*(word for word in words[:-1] if word not in _FUNCTION_WORDS), words[-1]]
        for words in versions
    )
    shorter, longer = sorted(content_words, key=len)
    if _is_negation(shorter, longer) or _is_negation(longer, shorter):
        return Similarity.NEGATED
    if not _is_subsequence(shorter, longer):
        return Similarity.DIFFERENT
    return Similarity.MISSPELLED if len(shorter) == len(longer) else Similarity.EXTENDED
