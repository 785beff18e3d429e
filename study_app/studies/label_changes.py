"""Classify changed labels as corrections, or as changes to the meaning of stored answers."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from study_app.catalog.design import Design
from study_app.catalog.wording import Texts, collect_texts, get_source_key
from study_app.schema.keys import localize_text
from study_app.studies.similarity import Similarity, compare_texts, may_be_reversed

# These texts belong to different scales or questions, so may be rewritten or be equal.
_UNORDERED_KINDS = ("questions", "parallel_anchors")
# "uncertain" needs the researcher's confirmation that the meaning is unchanged.
Verdict = Literal["meaning_changed", "uncertain"]


class LabelChange(NamedTuple):
    key: str
    description: str
    verdict: Verdict


def _is_moved(kind: str, key: str, old: dict[str, str], new: dict[str, str]) -> bool:
    """Return whether `new[key]` resembles another key's old text more than `old[key]`."""
    same_key_similarity = compare_texts(old[key], new[key]) if key in old else Similarity.DIFFERENT
    for other_key, other_text in old.items():
        similarity = compare_texts(other_text, new[key])
        if other_key == key or similarity <= max(same_key_similarity, Similarity.DIFFERENT):
            continue
        # A new "Somewhat agree" is no move of an "Agree" that keeps its key.
        is_unmoved = other_key in new and compare_texts(other_text, new[other_key]) >= similarity
        if not is_unmoved or (kind not in _UNORDERED_KINDS and similarity >= Similarity.EQUIVALENT):
            return True
    return False


def _classify_rewording(kind: str, key: str, group: dict[str, Similarity]) -> Verdict | None:
    """Classify a change to a main-language text that was neither moved nor negated."""
    similarity = group.get(key, Similarity.IDENTICAL)
    if kind in _UNORDERED_KINDS or similarity >= Similarity.MISSPELLED:
        return None
    if kind == "options":
        # Stored answers take an option's new text, so they would assert what nobody chose.
        return "uncertain" if similarity == Similarity.EXTENDED else "meaning_changed"
    # With two anchors, an unchanged one fixes the direction of the scale.
    is_anchored = kind == "anchors" and len(group) == 2 and max(group.values()) > similarity
    return None if similarity == Similarity.EXTENDED or is_anchored else "uncertain"


def _compare_group(
    kind: str, old: dict[str, str], new: dict[str, str], *, is_main_language: bool
) -> Iterator[LabelChange]:
    similarities = {key: compare_texts(old[key], new[key]) for key in new if key in old}
    # One rewritten translation cannot reverse a group, but two may have been swapped.
    rewritten_count = sum(value <= Similarity.DIFFERENT for value in similarities.values())
    for key, text in new.items():
        if old.get(key) == text:
            continue
        change = f"{old[key]!r} becomes {text!r}" if key in old else f"{text!r} is added"
        similarity = similarities.get(key, Similarity.IDENTICAL)
        verdict = _classify_rewording(kind, key, similarities)
        if not is_main_language:
            verdict = "uncertain" if verdict and rewritten_count > 1 else None
        is_new_question = kind == "questions" and similarity == Similarity.DIFFERENT
        is_rewritten = is_new_question or similarity == Similarity.EXTENDED
        if _is_moved(kind, key, old, new):
            description = f"{change}, which participants saw in another position."
            yield LabelChange(key, description, "meaning_changed")
        elif similarity == Similarity.NEGATED:
            yield LabelChange(key, f"{change}, which is its opposite.", "meaning_changed")
        elif verdict:
            yield LabelChange(key, f"{change}, which is more than a spelling fix.", verdict)
        elif is_rewritten and may_be_reversed(old[key], text):
            yield LabelChange(key, f"{change}, which may be its opposite.", "uncertain")


def _compare_versions(design: Design, old_texts: Texts, new_texts: Texts) -> Iterator[LabelChange]:
    """Compare two versions of the texts in each language that participants could read."""
    main_language, *translations = old_texts["title"]
    groups = [g for page_type in design.page_types.values() for g in page_type.list_label_groups()]
    for keys, kind in groups:
        main_texts = _select_texts(old_texts, keys, main_language)
        for language in (main_language, *filter(design.spec.languages.__contains__, translations)):
            old, new = (_select_texts(texts, keys, language) for texts in (old_texts, new_texts))
            is_main_language = language == main_language
            is_first_translation = not is_main_language and old == main_texts
            for change in _compare_group(kind, old, new, is_main_language=is_main_language):
                if change.verdict == "meaning_changed" or not is_first_translation:
                    yield change


def _select_texts(texts: Texts, keys: list[str], language: str) -> dict[str, str]:
    return {key: localize_text(texts[key], language) for key in keys if key in texts}


def _is_rewritten(old: dict[str, str], new: dict[str, str]) -> bool:
    return any(compare_texts(old[c], new[c]) < Similarity.EXTENDED for c in old.keys() & new.keys())


def find_label_changes(
    old_design: Design, new_design: Design, earlier_versions: Sequence[Texts]
) -> list[LabelChange]:
    """Return the changes that are not plain corrections, one for each key in study.toml.

    Two reloads can reverse a scale one end at a time, so a rewritten text is also compared with
    `earlier_versions`. Those may predate all ratings, so they only require confirmation.
    """
    old_texts, new_texts = collect_texts(old_design), collect_texts(new_design)
    candidates = list(_compare_versions(new_design, old_texts, new_texts))
    candidates += [
        LabelChange(change.key, f"Since an earlier reload, {change.description}", "uncertain")
        for texts in earlier_versions
        for change in _compare_versions(new_design, texts, new_texts)
        if _is_rewritten(old_texts.get(change.key, {}), new_texts[change.key])
    ]
    changes: dict[str, LabelChange] = {}
    for change in sorted(candidates, key=lambda change: change.verdict == "uncertain"):
        key = get_source_key(new_design, change.key)
        changes.setdefault(key, change._replace(key=key))
    return list(changes.values())
