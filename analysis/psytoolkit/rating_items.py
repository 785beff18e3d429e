"""Conversion of a question's items to ordered rating scales."""

import re
from dataclasses import dataclass

from analysis.core.study_files import MAX_POINTS
from analysis.psytoolkit.script import ScriptItem, ScriptQuestion

CHOICE_TYPES = ("radio", "drop")
_OPT_OUT = re.compile(
    r"\W*((i )?(don.?t|do not) know|(i )?(can.?t|cannot) (say|tell)|not applicable|n/a"
    r"|no (answer|opinion)|prefer not to \w+"
    r"|non (lo )?so|non saprei|non applicabile|preferisco non rispondere)\W*",
    re.I,
)
_MISSING_CODES = (-9, -99, -999, 99, 999)


@dataclass(frozen=True, eq=False)
class RatingItem:
    """An item that is answered with a point on a scale. `number` is its 1-based position.

    `stored_values` has the table's value for each point, or is empty if the two are equal.
    """

    question: ScriptQuestion
    number: int
    text: str
    points: range
    # Empty, the two end labels, or one label per point.
    anchors: tuple[str, ...] = ()
    stored_values: tuple[float, ...] = ()
    # Stored values of options such as "Don't know", which are not points of the scale.
    opt_outs: tuple[float, ...] = ()

    @property
    def is_possibly_unordered(self) -> bool:
        return self.question.type in CHOICE_TYPES and bool(self.anchors)

    @property
    def wording(self) -> tuple[str, str]:
        """The case-folded prompt and item text, without numbers such as those in "Clip 3 of 20"."""
        prompt = " ".join(re.findall(r"[^\W\d_]+", self.question.text.casefold()))
        return prompt, self.text.casefold() or " ".join(self.anchors).casefold()


def get_scores(options: list[ScriptItem]) -> list[float]:
    """Return each option's {score}, which defaults to its 1-based position."""
    scores = (option.get_number("score") for option in options)
    return [position if score is None else score for position, score in enumerate(scores, 1)]


def _build_range(values: list[float]) -> range | None:
    """Return `values` as a range if they are consecutive ascending integers, or else None."""
    points = range(int(values[0]), int(values[0]) + len(values))
    return points if list(points) == values and abs(points[0]) < MAX_POINTS else None


def _parse_numerals(options: list[ScriptItem]) -> list[str]:
    """Return the leading integer of each label; an empty list unless every label has one."""
    matches = [re.match(r"[-+]?\d{1,4}\b", option.text) for option in options]
    return [match[0] for match in matches if match] if all(matches) else []


def _get_options(question: ScriptQuestion) -> list[ScriptItem]:
    return question.anchors if question.type == "scale" else question.items


def _is_scored(question: ScriptQuestion) -> bool:
    return any("score" in option.attributes for option in _get_options(question))


def get_positions(question: ScriptQuestion) -> list[float]:
    return list(range(1, len(question.items) + 1))


def get_choice_values(question: ScriptQuestion) -> list[float]:
    """Return the table's value for each option of a radio or drop question."""
    return get_scores(question.items) if question.is_stored_as_score else get_positions(question)


def _find_opt_outs(options: list[ScriptItem]) -> list[int]:
    """Return the indices of opt-out options. In the middle, one is the neutral point."""
    if len(options) <= 3:
        return []
    scores = get_scores(options)
    low, high = min(scores[1:-1]), max(scores[1:-1])
    margin = 2 * (high - low)

    def is_missing_code(score: float | None) -> bool:
        return score in _MISSING_CODES and not low - margin <= score <= high + margin

    return [
        index
        for index in (0, len(options) - 1)
        if _OPT_OUT.fullmatch(options[index].text)
        or is_missing_code(options[index].get_number("score"))
    ]


def sort_options(question: ScriptQuestion) -> list[int]:
    """Return the option indices in ascending order of label number, or else of score."""
    options = _get_options(question)
    opt_outs = _find_opt_outs(options)
    indices = [index for index in range(len(options)) if index not in opt_outs]
    label_numbers = [*map(float, _parse_numerals([options[index] for index in indices]))]
    if label_numbers and _build_range(sorted(label_numbers)):
        return [index for _, index in sorted(zip(label_numbers, indices, strict=True))]
    return sorted(indices, key=get_scores(options).__getitem__) if _is_scored(question) else indices


def _build_item(
    question: ScriptQuestion, number: int, item: ScriptItem, values: list[float]
) -> RatingItem:
    options, values = _get_options(question), item.apply_reverse(values)
    scores = get_scores(options)
    order, opt_outs = sort_options(question), tuple(values[n] for n in _find_opt_outs(options))
    options, values = [options[index] for index in order], [values[index] for index in order]
    labels, numerals = [option.text for option in options], _parse_numerals(options)
    label_range = _build_range([*map(float, numerals)]) if numerals else None
    score_range = _build_range(sorted(scores[index] for index in order))
    points = (score_range if _is_scored(question) else label_range) or range(1, len(options) + 1)
    anchors = tuple(label or str(point) for label, point in zip(labels, points, strict=True))
    if label_range == points and numerals == labels:
        anchors = ()
    stored_values = () if list(points) == values else tuple(values)
    return RatingItem(question, number, item.text, points, anchors, stored_values, opt_outs)


def _build_slider(question: ScriptQuestion, number: int, item: ScriptItem) -> RatingItem | None:
    low, step = item.get_number("min") or 0, item.get_number("by") or 1
    high = item.get_number("max")
    high = 100 if high is None else high
    point_count = round((high - low) / step) + 1
    if step < 0 or not 2 <= point_count <= MAX_POINTS:
        return None
    values = [round(low + index * step, 9) for index in range(point_count)]
    points = _build_range(values)
    if points is None and step % 1 == low % 1 == 0 and max(high - low, abs(low)) < MAX_POINTS:
        points = range(int(low), int(high) + 1)
        values = list(points)
    points = points or range(point_count)
    table_values = item.apply_reverse(values)
    left, right = (end.text for end in item.end_labels)
    anchors = (left or f"{low:g}", right or f"{high:g}")
    stored_values = () if list(points) == table_values else tuple(table_values)
    return RatingItem(question, number, item.text, points, anchors, stored_values)


def build_rating_items(question: ScriptQuestion) -> list[RatingItem]:
    items = list(enumerate(question.items_or_blank, 1))
    if question.type == "range":
        return list(filter(None, (_build_slider(question, number, item) for number, item in items)))
    if question.type in CHOICE_TYPES and 2 <= len(items) <= MAX_POINTS:
        return [_build_item(question, 1, ScriptItem(question.line), get_choice_values(question))]
    if question.type == "scale" and 2 <= len(question.anchors) <= MAX_POINTS:
        values = get_scores(question.anchors)
        return [_build_item(question, number, item, values) for number, item in items]
    return []
