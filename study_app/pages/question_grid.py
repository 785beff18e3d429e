"""The grid question: items on one scale, which may be reverse-keyed and scored as subscales."""

from collections.abc import Iterable, Mapping
from random import Random
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from analysis.core.study_files import MAX_BUTTONS, StrictModel
from study_app.pages.base import Answers, Column
from study_app.pages.fields import GridRow, ResponseField, translate_text
from study_app.pages.question_types import LikertQuestion, Question
from study_app.schema.keys import Contradiction, Name, Text, find_duplicates, localize_text

_SCORE_DECIMALS = 6
# Of a simulated answer about its participant's latent trait, as a fraction of the scale.
_SIMULATED_ITEM_SD = 0.15


class GridItem(StrictModel):
    name: Name
    text: Text
    reverse: bool = False
    # None inherits the grid's `required`.
    required: bool | None = None
    flag_if: list[str] = []


class Subscale(StrictModel):
    name: Name
    # None selects every item of the grid.
    items: list[str] | None = Field(default=None, min_length=1)
    score: Literal["mean", "sum"] = "mean"
    # None requires all of `items`.
    min_answered: int | None = Field(default=None, ge=1)


class GridQuestion(LikertQuestion):
    tag = "grid"

    items: list[GridItem] = Field(min_length=1, max_length=100)
    subscales: list[Subscale] = Field(default=[], max_length=30)

    @model_validator(mode="after")
    def _validate_grid(self) -> Self:
        if self.style == "line" or len(self.values) > MAX_BUTTONS:
            raise ValueError(
                f"A grid has at most {MAX_BUTTONS} `points`, and no line. For a line or a slider, "
                "use a likert question for each item."
            )
        if self.flag_if:
            raise ValueError("A grid takes no `flag_if`. Move it to one of the `items`.")
        return self

    def _resolve_subscale(self, subscale: Subscale) -> tuple[list[str], int]:
        """Return `subscale.items` and `subscale.min_answered`, with their defaults filled in."""
        names = subscale.items or [item.name for item in self.items]
        return names, subscale.min_answered or len(names)

    def find_contradictions(self, key: str) -> Iterable[Contradiction]:
        item_names = [item.name for item in self.items]
        for number, subscale in enumerate(self.subscales, 1):
            subscale_key = f"{key}.subscales[{number}]"
            names, min_answered = self._resolve_subscale(subscale)
            for name in (name for name in names if name not in item_names):
                message = f"This grid has no item {name!r}. Use one of: {', '.join(item_names)}."
                yield Contradiction(f"{subscale_key}.items", message)
            for name in find_duplicates(subscale.items or ()):
                message = f"{name!r} is listed twice. Remove one."
                yield Contradiction(f"{subscale_key}.items", message)
            if min_answered > len(names):
                message = f"This exceeds the subscale's item count. Give {len(names)} or less."
                yield Contradiction(f"{subscale_key}.min_answered", message)

    def expand_items(self) -> dict[str, Question]:
        shared_values = {key: getattr(self, key) for key in LikertQuestion.model_fields}
        questions: dict[str, Question] = {}
        for number, item in enumerate(self.items, 1):
            values = shared_values | item.model_dump(exclude={"reverse"}, exclude_none=True)
            values["type"] = LikertQuestion.tag
            questions[f".items[{number}]"] = LikertQuestion.model_construct(**values)
        return questions

    def build_item_field(self, item: Question, language: str, **options: Any) -> ResponseField:
        is_first, is_last = item.name == self.items[0].name, item.name == self.items[-1].name
        row = GridRow(self.name, translate_text(self.text), is_first, is_last)
        options["intro"] = options["intro"] if is_first else ""
        return super().build_item_field(item, language, grid_row=row, **options)

    def collect_item_texts(self) -> Mapping[str, Text]:
        return {f"items.{item.name}.text": item.text for item in self.items}

    def list_item_text_keys(self, item: Question) -> list[str]:
        return ["intro", "text", "low", "high", "options", f"items.{item.name}."]

    def describe_item(self, item: Question, language: str) -> str:
        meaning = super().describe_item(item, language)
        meaning += f" (An item of the grid {self.name}: {localize_text(self.text, language)[:300]})"
        if any(other.reverse and other.name == item.name for other in self.items):
            meaning += " (Reverse-keyed. This column has the raw answer, not reversed.)"
        return meaning

    def get_locked_values(self, language: str) -> dict[str, Any]:
        values = super().get_locked_values(language)
        values["items"] = [item.name for item in self.items]
        values["subscales"] = self.list_score_names()
        for item in self.items:
            values[f"items.{item.name}.reverse"] = item.reverse
            values[f"items.{item.name}.required"] = item.required
            values[f"items.{item.name}.flag_if"] = item.flag_if
        for subscale in self._describe_subscales():
            prefix = f"subscales.{subscale.pop('name')}"
            values |= {f"{prefix}.{key}": value for key, value in subscale.items()}
        return values

    def _reverse_point(self, point: int) -> int:
        return self.values[0] + self.values[-1] - point

    def list_score_names(self) -> list[str]:
        return [subscale.name for subscale in self.subscales]

    def compute_scores(self, answers: Answers) -> dict[str, float]:
        keyed_points = {
            item.name: self._reverse_point(point) if item.reverse else point
            for item in self.items
            if isinstance(point := answers.get(item.name), int)
        }
        scores: dict[str, float] = {}
        for subscale in self.subscales:
            names, min_answered = self._resolve_subscale(subscale)
            points = [keyed_points[name] for name in names if name in keyed_points]
            if len(points) >= min_answered:
                factor = len(names) if subscale.score == "sum" else 1
                score = round(sum(points) * factor / len(points), _SCORE_DECIMALS)
                scores[subscale.name] = int(score) if score.is_integer() else score
        return scores

    def describe_scores(self) -> dict[str, Column]:
        reversed_names = {item.name for item in self.items if item.reverse}
        columns = {}
        for subscale in self.subscales:
            names, min_answered = self._resolve_subscale(subscale)
            terms = ", ".join(name + " (reversed)" * (name in reversed_names) for name in names)
            meaning = f"A subscale of the grid {self.name}: the {subscale.score} of {terms}."
            if reversed_names.intersection(names):
                meaning += f" A reversed item counts as {self._reverse_point(0)} minus its answer."
            if min_answered == len(names):
                meaning += " Empty if any of these is unanswered."
            else:
                meaning += (
                    f" Empty with fewer than {min_answered} answered; otherwise an unanswered item "
                    "counts as the mean of the answered ones."
                )
            factor = len(names) if subscale.score == "sum" else 1
            values = f"From {self.values[0] * factor} to {self.values[-1] * factor}"
            columns[subscale.name] = Column(meaning, values)
        return columns

    def _describe_subscales(self) -> list[dict[str, Any]]:
        descriptions = []
        for subscale in self.subscales:
            names, min_answered = self._resolve_subscale(subscale)
            descriptions.append(
                subscale.model_dump() | {"items": names, "min_answered": min_answered}
            )
        return descriptions

    def get_grid_facts(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "lowest_point": self.values[0],
            "highest_point": self.values[-1],
            "items": [{"name": item.name, "reverse": item.reverse} for item in self.items],
            "subscales": self._describe_subscales(),
        }

    def simulate_answers(self, language: str, random: Random) -> Answers:
        """Draw a latent trait for each subscale, so that its items correlate as keyed."""
        traits: dict[str, float] = {}
        for subscale in self.subscales:
            # An item of several subscales follows the first.
            names, trait = self._resolve_subscale(subscale)[0], random.triangular()
            traits = dict.fromkeys(names, trait) | traits
        answers: Answers = {}
        for item, question in zip(self.items, self.expand_items().values(), strict=True):
            if item.flag_if or item.name not in traits:
                answers |= question.simulate_answers(language, random)
                continue
            fraction = min(1, max(0, random.gauss(traits[item.name], _SIMULATED_ITEM_SD)))
            point = self.values[round(fraction * (len(self.values) - 1))]
            answers[item.name] = self._reverse_point(point) if item.reverse else point
        return answers
