"""The types of [[questions]]. Each is one class, which declares its keys and builds its field."""

from collections.abc import Iterable, Mapping
from random import Random
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from analysis.core.names import join_options
from analysis.core.study_files import MAX_BUTTONS, StrictModel
from study_app.pages import fields
from study_app.pages.base import Answers, Column
from study_app.pages.fields import Option, ResponseField, ScaleStyle, translate_text
from study_app.pages.scales import describe_points, get_default_points
from study_app.schema.keys import (
    Contradiction,
    FirstPoint,
    Name,
    Points,
    TaggedSection,
    Text,
    localize_text,
)
from study_app.schema.participant import Answer


class ShowIf(StrictModel):
    question: str
    answers: list[str] = Field(min_length=1)


class Question(TaggedSection):
    """In every method, `language` is the study's main language, in which answers are stored.

    A question's *items* each have one field and one answer. Most questions are their own only item.
    """

    tag_key, noun, variants = "type", "question", {}
    substitute: ClassVar = {"name": "invalid", "type": "text", "text": "?"}

    name: Name
    type: str
    text: Text
    intro: Text | None = None
    required: bool = True
    when: Literal["before", "after"] = "before"
    show_if: ShowIf | None = None

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        raise NotImplementedError

    def describe_values(self, language: str) -> str:
        """Return the codebook's description of the possible answers."""
        return "Free text"

    def get_export_type(self) -> str:
        """Return the type under which the analysis summarises the answers."""
        return self.type

    def get_codes(self, language: str) -> dict[int, str | int]:
        """Return the stored value of each option, by the number that the form sends."""
        return {}

    def list_options(self) -> list[Text]:
        return []

    def list_flagged_answers(self) -> list[str]:
        return []

    def count_wide_items(self) -> int:
        """Return the number of options that each have a 0/1 column in PsyToolkit's layout."""
        return 0

    def get_locked_values(self, language: str) -> dict[str, Any]:
        return self.model_dump(exclude={"name", "text", "intro", "low", "high"})

    def simulate_answer(self, language: str, random: Random) -> Answer | None:
        return None

    # Questions with several items, or with scores, override the remaining methods.

    def find_contradictions(self, key: str) -> Iterable[Contradiction]:
        return ()

    def expand_items(self) -> dict[str, Question]:
        """Return each item as a question, by the suffix that it adds to this question's key."""
        return {"": self}

    def build_item_field(self, item: Question, language: str, **options: Any) -> ResponseField:
        return item.build_field(translate_text(item.text), language, **options)

    def collect_item_texts(self) -> Mapping[str, Text]:
        """Return the items' texts other than `text`, by a key under this question's."""
        return {}

    def list_item_text_keys(self, item: Question) -> list[str]:
        """Return prefixes, under this question's key, of the texts displayed for `item`."""
        return [""]

    def describe_item(self, item: Question, language: str) -> str:
        return localize_text(item.text, language)

    def list_score_names(self) -> list[str]:
        return []

    def compute_scores(self, answers: Answers) -> dict[str, float]:
        """Return the scores that `answers` define, by name."""
        return {}

    def describe_scores(self) -> dict[str, Column]:
        return {}

    def get_grid_facts(self) -> dict[str, Any]:
        """Return an entry of `StudyMetadata.grids`, or nothing."""
        return {}

    def simulate_answers(self, language: str, random: Random) -> Answers:
        answer = self.simulate_answer(language, random)
        return {} if answer is None else {self.name: answer}


class NumberQuestion(Question):
    tag = "number"

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        return self

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        return fields.NumberField(label, self.min, self.max, **options)

    def describe_values(self, language: str) -> str:
        return "A number"

    def simulate_answer(self, language: str, random: Random) -> Answer:
        low = self.min or 0
        high = low + 50 if self.max is None else min(self.max, low + 50)
        return round(random.triangular(low, high, low))


class OptionsQuestion(Question):
    """The base class of questions whose answers `flag_if`, `show_if` and [exclude] can name."""

    options: list[Text] = Field(default=[], max_length=300)
    flag_if: list[str] = []

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        codes = zip(self.get_codes(language).items(), self.options, strict=True)
        choices = [Option(code, value, translate_text(text)) for (code, value), text in codes]
        return fields.OptionsField(label, choices, **options)

    def get_codes(self, language: str) -> dict[int, str | int]:
        return {code: localize_text(text, language) for code, text in enumerate(self.options, 1)}

    def list_options(self) -> list[Text]:
        return self.options

    def list_flagged_answers(self) -> list[str]:
        return self.flag_if

    def get_locked_values(self, language: str) -> dict[str, Any]:
        return super().get_locked_values(language) | {"options": len(self.options)}

    def simulate_answer(self, language: str, random: Random) -> Answer | None:
        values = list(self.get_codes(language).values())
        weights = [0.1 if str(value) in self.flag_if else 1 for value in values]
        return random.choices(values, weights)[0]


class ChoiceQuestion(OptionsQuestion):
    tag = "choice"

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if len(self.options) < 2:
            raise ValueError("Give at least two `options`.")
        return self

    def describe_values(self, language: str) -> str:
        return f"One of: {'; '.join(map(str, self.get_codes(language).values()))}"


class MultipleQuestion(OptionsQuestion):
    tag = "multiple"

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if not self.options:
            raise ValueError("Give the `options`.")
        return self

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        return super().build_field(label, language, is_multiple=True, **options)

    def describe_values(self, language: str) -> str:
        return f"Any of: {join_options(map(str, self.get_codes(language).values()))}"

    def count_wide_items(self) -> int:
        return len(self.options)

    def simulate_answer(self, language: str, random: Random) -> None:
        return None


class TextQuestion(Question):
    tag = "text"

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        return fields.TextField(label, max_length=300, **options)


class LongTextQuestion(Question):
    tag = "long_text"

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        return fields.TextField(label, max_length=5000, row_count=5, **options)


class LikertQuestion(OptionsQuestion):
    tag = "likert"

    style: ScaleStyle = "numbered"
    points: Points | None = None
    first_point: FirstPoint | None = None
    low: Text | None = None
    high: Text | None = None

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if self.style != "numbered" and self.options:
            message = f"A {self.style} scale has labels only at its ends."
            raise ValueError(f"{message} Replace `options` with `low` and `high`.")
        if self.style != "numbered" and not (self.low and self.high):
            raise ValueError(f"A {self.style} scale shows no numbers. Give both `low` and `high`.")
        if self.options and not 2 <= len(self.options) <= MAX_BUTTONS:
            raise ValueError(f"Give 2 to {MAX_BUTTONS} `options`, one for each point.")
        if self.options and self.points not in (None, len(self.options)):
            raise ValueError("`points` differs from the number of `options`.")
        return self

    @property
    def values(self) -> range:
        defaults = get_default_points(self.style)
        first_point = defaults["first_point"] if self.first_point is None else self.first_point
        point_count = self.points or len(self.options) or defaults["points"]
        return range(first_point, first_point + point_count)

    def build_field(self, label: str, language: str, **options: Any) -> ResponseField:
        point_labels = list(map(translate_text, self.options))
        ends = translate_text(self.low), translate_text(self.high)
        return fields.PointsField(
            label, self.values, point_labels, *ends, style=self.style, **options
        )

    def describe_values(self, language: str) -> str:
        return describe_points(language, self.values, self.options, self.low, self.high, self.style)

    def get_export_type(self) -> str:
        return "number" if len(self.values) > MAX_BUTTONS else self.type

    def get_codes(self, language: str) -> dict[int, str | int]:
        return {point: point for point in self.values}

    def get_locked_values(self, language: str) -> dict[str, Any]:
        return super().get_locked_values(language) | {"points": len(self.values)}
