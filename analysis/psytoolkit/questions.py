"""Conversion of a script's questionnaire items to [[questions]] tables of study.toml."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from analysis.core.study_files import MAX_BUTTONS, WideColumn
from analysis.psytoolkit import rating_items
from analysis.psytoolkit.rating_items import CHOICE_TYPES, RatingItem, build_rating_items
from analysis.psytoolkit.script import ScriptItem, ScriptQuestion
from analysis.psytoolkit.task import claim_name

_PLATFORM = r"prolific|m_?turk|mechanical.turk|(?<![a-z])sona(?![a-z])|cloudresearch"
_RECRUITER_LABEL = re.compile(rf"{_PLATFORM}|^(worker|panel|recruit\w*)_?id|^pid$", re.I)
_RECRUITER_TEXT = re.compile(
    rf"({_PLATFORM}|worker|panel).{{0,30}}\b(id|code|codice|number|identi\w+)\b"
    rf"|\b(id|codice)\b.{{0,80}}({_PLATFORM})",
    re.I,
)
_ID_ITEM = re.compile(r"^\W*$|\b(id|code|codice|confirm|conferma|again|repeat|ripeti)\b", re.I)
_AGE = re.compile(r"age|et[aà]", re.I)


@dataclass(frozen=True)
class ConvertedQuestion:
    """The `keys` of one [[questions]] table, its `source` question and its wide-table `columns`."""

    source: ScriptQuestion
    keys: dict[str, Any]
    columns: list[WideColumn]


def is_recruiter_id_item(question: ScriptQuestion, item: ScriptItem) -> bool:
    is_id_item = len(question.items) < 2 or _ID_ITEM.search(item.text)
    return question.type in ("textline", "textbox") and bool(
        _RECRUITER_TEXT.search(item.text)
        or _RECRUITER_LABEL.search(item.text[:20])
        or (is_id_item and _RECRUITER_LABEL.search(question.label))
        or (is_id_item and _RECRUITER_TEXT.search(question.text))
    )


def _deduplicate_labels(options: list[str]) -> list[str]:
    counts = Counter(options)
    return [
        text if text and counts[text] == 1 else f"{text} ({number})".strip()
        for number, text in enumerate(options, 1)
    ]


def _include_opt_outs(item: RatingItem) -> RatingItem:
    """Return `item` with its opt-out options as ordinary points, as a questionnaire needs."""
    if not item.opt_outs or item.question.type != "scale":
        return item
    options = item.question.anchors
    values = item.question.items_or_blank[item.number - 1].apply_reverse(
        rating_items.get_scores(options)
    )
    anchors = tuple(option.text for option in options)
    points = range(1, len(options) + 1)
    return replace(item, points=points, anchors=anchors, stored_values=tuple(values), opt_outs=())


def _build_likert_keys(item: RatingItem) -> dict[str, Any]:
    points, anchors = item.points, item.anchors
    keys: dict[str, Any] = {"type": "likert", "points": len(points)}
    if points[0] != 1:
        keys["first_point"] = points[0]
    if item.question.type == "scale" and anchors and len(points) <= MAX_BUTTONS:
        return keys | {"options": _deduplicate_labels(list(anchors))}
    return keys | ({"low": anchors[0], "high": anchors[-1]} if anchors else {})


def _build_input_keys(question: ScriptQuestion, item: ScriptItem) -> dict[str, Any]:
    limits = {end: value for end in ("min", "max") if (value := item.get_number(end)) is not None}
    if limits.get("min", 0) > limits.get("max", float("inf")):
        limits = {}
    if question.type == "textbox":
        return {"type": "long_text"}
    is_age = len(question.items) < 2 and _AGE.fullmatch(question.label)
    if limits or is_age or question.type == "range":
        return {"type": "number"} | {end: int(v) if v % 1 == 0 else v for end, v in limits.items()}
    return {"type": "text"}


def convert_question(question: ScriptQuestion, used_names: set[str]) -> Iterator[ConvertedQuestion]:
    """Yield the conversions of `question`; none for an unsupported type. Extends `used_names`."""
    label, text = question.label, question.text
    keys: dict[str, Any]
    is_optional = question.has_option("free")
    if question.type in (*CHOICE_TYPES, "check") and 1 <= len(question.items) <= 300:
        name = claim_name(label, used_names, "question")
        options = _deduplicate_labels([item.text for item in question.items])
        keys = {"name": name, "type": "choice", "text": text or label, "options": options}
        values = rating_items.get_choice_values(question)
        are_positions = values == list(range(1, len(options) + 1))
        columns = [WideColumn(label=label, question=name, written=[] if are_positions else values)]
        if question.type == "check" or len(options) == 1:
            keys["type"] = "multiple"
            is_optional |= question.type == "check" and not question.has_option("require", "requie")
            numbers = range(1, len(options) + 1)
            columns = [WideColumn(label=label, item=n, question=name, option=n) for n in numbers]
        if is_optional:
            keys["required"] = False
        yield ConvertedQuestion(question, keys, columns)
        return
    if question.type not in ("scale", "range", "textline", "textbox"):
        return
    likert_items = {item.number: _include_opt_outs(item) for item in build_rating_items(question)}
    items = question.items_or_blank
    intro = text
    for number, item in enumerate(items, 1):
        if is_recruiter_id_item(question, item) or (question.type == "scale" and not likert_items):
            continue
        name = claim_name(label if len(items) == 1 else f"{label}_{number}", used_names, "question")
        likert = likert_items.get(number)
        keys = {"name": name}
        keys |= _build_likert_keys(likert) if likert else _build_input_keys(question, item)
        keys["text"] = item.text or text or label
        if item.text and intro:
            keys["intro"], intro = intro, ""
        is_required = "require" in item.attributes or question.has_option("require", "requie")
        if is_optional or (keys["type"] in ("text", "long_text") and not is_required):
            keys["required"] = False
        values = list(likert.stored_values) if likert else []
        column = WideColumn(label=label, item=number, question=name, written=values)
        yield ConvertedQuestion(question, keys, [column])
