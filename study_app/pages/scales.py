"""[rating]: the scales that rating, practice and attention-check pages share."""

from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import Any, Self

from pydantic import Field, model_validator

from analysis.core import export_schema
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.study_files import MAX_BUTTONS, StrictModel, WideColumn
from study_app.languages import gettext as _
from study_app.pages.base import (
    Cell,
    Page,
    PageType,
    Playback,
    TrialIndex,
    WideReader,
    cache_per_language,
)
from study_app.pages.fields import Fields, PointsField, ScaleStyle, translate_text
from study_app.schema.blocks import Block
from study_app.schema.keys import (
    Contradiction,
    FirstPoint,
    Name,
    Points,
    Text,
    check_column_names,
    localize_text,
)
from study_app.schema.participant import Participant
from study_app.schema.spec import StudySpec


def get_default_points(style: ScaleStyle | None) -> dict[str, int]:
    """Return the defaults of the keys that depend on `style`."""
    return {"points": 101, "first_point": 0} if style == "line" else {"points": 7, "first_point": 1}


class RatingScales(StrictModel):
    question: Text | None = None
    scales: list[Name] = Field(default=list(TASTES), min_length=1, max_length=30)
    labels: dict[str, Text] = {}
    style: ScaleStyle = "numbered"
    # With no static default, a dump that excludes defaults keeps both, whatever the `style`.
    points: Points
    first_point: FirstPoint
    low: Text | None = None
    high: Text | None = None
    point_labels: list[Text] = Field(default=[], max_length=MAX_BUTTONS)
    # A scale's own two ends, or its own label for every point.
    anchors: dict[str, list[Text]] = {}
    shuffle_scales: bool = False

    @model_validator(mode="before")
    @classmethod
    def _apply_default_points(cls, keys: Any) -> Any:
        return get_default_points(keys.get("style")) | keys if isinstance(keys, dict) else keys

    @property
    def values(self) -> range:
        return range(self.first_point, self.first_point + self.points)

    def get_anchors(self, scale: str) -> tuple[list[Text], Text | None, Text | None]:
        """Return the labels of a scale's points, of its low end and of its high end."""
        anchors = self.anchors.get(scale)
        if not anchors:
            return self.point_labels, self.low, self.high
        if len(anchors) == self.points and self.style == "numbered":
            return anchors, None, None
        return [], anchors[0], anchors[-1]

    def reduce_labels_to_ends(self) -> Self:
        """Return a copy that keeps only the first and last of each list of point labels."""
        anchors = {scale: texts[:1] + texts[-1:] for scale, texts in self.anchors.items()}
        low, *_middle, high = self.point_labels if self.point_labels[1:] else (self.low, self.high)
        ends = {"low": low, "high": high}
        return self.model_copy(update={"anchors": anchors, "point_labels": [], **ends})

    def translate_anchors(self, scale: str) -> tuple[list[str], str, str]:
        """Return `get_anchors` as displayed, with the default ends filled in."""
        point_labels, low, high = self.get_anchors(scale)
        ends = translate_text(low) or _("Not at all"), translate_text(high) or _("Very strongly")
        return list(map(translate_text, point_labels)), *ends

    def translate_question(self) -> str:
        default = _("How strongly does this music evoke each of these?")
        return translate_text(self.question) or default

    def translate_label(self, scale: str) -> str:
        taste_labels = {
            "sweet": _("Sweet"),
            "bitter": _("Bitter"),
            "sour": _("Sour"),
            "salty": _("Salty"),
            "spicy": _("Spicy"),
        }
        label = translate_text(self.labels.get(scale)) or taste_labels.get(canonicalize_name(scale))
        return label or (scale[0].upper() + scale[1:]).replace("_", " ")

    def collect_texts(self) -> dict[str, str]:
        """Return the displayed label of each scale, and of each of its labelled points."""
        texts, points = {}, self.values
        for scale in self.scales:
            texts[f"labels.{scale}"] = self.translate_label(scale)
            labels, low, high = self.translate_anchors(scale)
            anchors = dict(zip(points, labels, strict=False)) or {points[0]: low, points[-1]: high}
            texts |= {f"anchors.{scale}.{point}": text for point, text in anchors.items()}
        return texts

    def get_anchor_source(self, anchor: str) -> str:
        """Return the key that supplies the text of `anchor`, which is "SCALE.POINT"."""
        scale, _separator, point = anchor.rpartition(".")
        number = int(point) - self.first_point + 1
        if scale in self.anchors:
            return f"anchors.{anchor}"
        if self.point_labels:
            return f"point_labels[{number}]"
        return "low" if number == 1 else "high"

    def describe_values(self, language: str) -> str:
        points = {
            scale: describe_points(language, self.values, *self.get_anchors(scale), self.style)
            for scale in self.scales
        }
        by_scale = " | ".join(f"{scale}: {text}" for scale, text in points.items())
        return by_scale if self.anchors else points[self.scales[0]]

    def find_contradictions(
        self, key: str, languages: list[str], other_scales: list[str]
    ) -> Iterable[Contradiction]:
        """Check the keys under `key`. `labels` and `anchors` may also name `other_scales`."""
        point_keys = ("rating.points", "rating.first_point", "rating.style")
        reserved = {*export_schema.COLUMNS[export_schema.TRACKS], "file"}
        yield from check_column_names(f"{key}.scales", self.scales, reserved)
        for name in ("labels", "anchors"):
            for scale in getattr(self, name):
                if scale not in self.scales + other_scales:
                    message = f"There is no such scale. The scales are: {', '.join(self.scales)}."
                    yield Contradiction(
                        f"{key}.{name}.{scale}", message, ("rating.scales", "blocks")
                    )
        for scale in self.scales if len(languages) > 1 else []:
            if scale not in self.labels and canonicalize_name(scale) not in TASTES:
                example = ", ".join(f'{language} = "…"' for language in languages)
                message = (
                    f"The scale {scale!r} has no label, so every language would show its name. Add "
                    f'`labels."{scale}" = {{ {example} }}` under [rating], or one text for all.'
                )
                dependencies = ("languages", "rating.scales", "rating.labels")
                yield Contradiction(f"{key}.labels", message, dependencies)
        is_numbered = self.style == "numbered"
        for scale, anchors in self.anchors.items():
            labels_each_point = is_numbered and len(anchors) == self.points <= MAX_BUTTONS
            if scale in self.scales and len(anchors) != 2 and not labels_each_point:
                message = (
                    f"Give the two ends or, with up to {MAX_BUTTONS} points, a label for each."
                    if is_numbered
                    else f"A {self.style} scale has labels only at its ends. Give two."
                )
                yield Contradiction(f"{key}.anchors.{scale}", message, point_keys)
        if self.point_labels and not is_numbered:
            message = (
                f"A {self.style} scale has labels only at its ends. Give `low` and `high` instead, "
                'or set `style = "numbered"`.'
            )
            yield Contradiction(f"{key}.point_labels", message)
        elif (label_count := len(self.point_labels)) not in (0, self.points):
            message = f"There are {label_count} labels. Give {self.points}, one a point."
            yield Contradiction(f"{key}.point_labels", message, point_keys)


class ScalesSpec(StudySpec):
    rating: RatingScales = RatingScales.model_validate({})


def describe_points(
    language: str,
    values: range,
    labels: Sequence[Text],
    low: Text | None,
    high: Text | None,
    style: ScaleStyle = "numbered",
) -> str:
    """Return a scale's range and anchors, for the codebook."""
    texts: dict[int, Text | None] = {values[0]: low, values[-1]: high}
    texts |= zip(values, labels, strict=False)
    labelled = [(point, text) for point, text in sorted(texts.items()) if text]
    anchors = [f"{point} = {localize_text(text, language)}" for point, text in labelled]
    description = [f"From {values[0]} to {values[-1]}", *anchors]
    if style != "numbered" and not labels:
        is_line = style == "line" or len(values) > MAX_BUTTONS
        description.append(f"shown as {'a line' if is_line else 'points'} without numbers")
    return "; ".join(description)


def recode_point(column: WideColumn, point: int, points: Sequence[int]) -> Cell:
    """Return the value that an imported PsyToolkit column has for `point`."""
    if len(column.written) != len(points):
        return point
    value = column.written[point - points[0]]
    return int(value) if value % 1 == 0 else value


def build_scale_reader(column: WideColumn, trial_key: Any, points: range) -> WideReader | None:
    """Implement `build_wide_reader` for the trial that a `TrialIndex` has under `trial_key`."""

    def read_cell(_participant: Participant, trials: TrialIndex) -> Cell:
        point = trials[trial_key].answers.get(column.scale) if trial_key in trials else None
        return None if point is None else recode_point(column, point, points)

    return read_cell if column.scale else None


class ScalesPage[Spec: ScalesSpec](PageType[Spec]):
    """The base class of pages with a field for each scale."""

    def get_scales(self, block: Block[Any] | None) -> RatingScales | None:
        return self.spec.rating

    def get_playback(self, page: Page) -> Playback:
        return Playback(self.spec.listening.min_fraction, self.spec.listening.max_plays)

    def list_numbered_scales(self, page: Page) -> Collection[str]:
        """Return the scales that display each point's number, whatever their labels or style."""
        return ()

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        if not (rating := self.get_scales(page.block)):
            return {}
        scales, numbered_scales = rating.scales, self.list_numbered_scales(page)
        if rating.shuffle_scales:
            # One order for all of a participant's pages.
            scales = Random(f"{participant.seed} scales").sample(scales, len(scales))
        return {s: self._build_field(page.block, s, s in numbered_scales) for s in scales}

    @cache_per_language
    def _build_field(
        self, block: Block[Any] | None, scale: str, shows_numbers: bool
    ) -> PointsField:
        rating = self.get_scales(block)
        assert rating
        label, anchors = rating.translate_label(scale), rating.translate_anchors(scale)
        return PointsField(
            label, rating.values, *anchors, style=rating.style, shows_numbers=shows_numbers
        )
