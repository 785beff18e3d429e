"""Distinguish a new version of a stored study from an unrelated study with the same slug."""

import tomllib
from collections import Counter

from analysis.core.study_files import STUDY_FILE
from study_app.catalog.design import Design
from study_app.schema.keys import localize_text
from study_app.studies import STARTER_DIRECTORY
from study_app.studies.similarity import Similarity, compare_texts, tokenize_text

# The minimum fraction of words that an edited title or consent shares with its last version.
_MIN_WORD_OVERLAP = 0.6


def _is_mostly_shared(old: set[str], new: set[str]) -> bool:
    return 2 * len(old & new) >= min(len(old), len(new))


def _has_same_audio(old: Design, new: Design) -> bool:
    # Normalisation changes the stored checksum, and a downloaded study has no source files.
    old_checksums, new_checksums = (
        [{t.audio.sha256, t.audio.source_sha256} - {""} for t in design.tracks if t.audio]
        for design in (old, new)
    )
    all_old_checksums = set[str]().union(*old_checksums)
    shared_count = sum(bool(checksums & all_old_checksums) for checksums in new_checksums)
    return 2 * shared_count >= min(len(old_checksums), len(new_checksums))


def _is_text_retained(old: str, new: str) -> bool:
    return compare_texts(old, new) >= Similarity.EXTENDED


def _is_text_edited(old: str, new: str) -> bool:
    old_words, new_words = Counter(tokenize_text(old)), Counter(tokenize_text(new))
    overlap = 2 * (old_words & new_words).total() / max(1, (old_words + new_words).total())
    return overlap >= _MIN_WORD_OVERLAP or _is_text_retained(old, new)


def is_same_study(old: Design, new: Design) -> bool:
    """Return whether two of audio, title and consent match, for designs that differ otherwise.

    The starter's title and placeholder consent are ignored.
    """
    language = old.spec.main_language
    titles = old.title, localize_text(new.spec.title, language)
    consents = old.consent.get_text(language), new.consent.get_text(language)
    starter_title = tomllib.loads((STARTER_DIRECTORY / STUDY_FILE).read_text("utf-8"))["title"]
    has_custom_title, has_custom_consent = (
        old.title != starter_title,
        not old.consent.is_placeholder,
    )
    if _has_same_audio(old, new):
        has_same_scales = _is_mostly_shared(
            {*old.list_target_scales()}, {*new.list_target_scales()}
        )
        return (
            (has_custom_title and _is_text_edited(*titles))
            or (has_custom_consent and _is_text_edited(*consents))
            or not has_custom_consent
            or (not has_custom_title and has_same_scales)
        )
    if has_custom_consent and not _is_text_retained(*consents):
        return False
    if has_custom_title:
        return _is_text_retained(*titles)
    return _is_mostly_shared({t.name for t in old.tracks}, {t.name for t in new.tracks})
