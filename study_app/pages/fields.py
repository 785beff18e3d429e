"""The WTForms fields of participants' pages. Each is rendered by a macro of `_fields.html`."""

from collections.abc import Sequence
from random import Random
from typing import Any, ClassVar, Literal, NamedTuple
from weakref import WeakKeyDictionary

from flask import current_app
from markupsafe import Markup
from werkzeug.datastructures import MultiDict
from wtforms import Field, ValidationError
from wtforms.form import BaseForm

from analysis.core.study_files import MAX_BUTTONS
from study_app.languages import current_language
from study_app.languages import gettext as _
from study_app.pages.numbers import format_number, parse_number
from study_app.schema.keys import Text, localize_text

type FormData = MultiDict[str, str]
# Unbound fields by name. WTForms' constructors return them, though typed as the bound class.
type Fields = dict[str, Any]
# Only "numbered" displays the points' values. "bipolar" with over `MAX_BUTTONS` points is a line.
type ScaleStyle = Literal["numbered", "bipolar", "line"]


class RenderedField(NamedTuple):
    name: str
    label: str
    html: Markup
    is_slider: bool


_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), 127])
# Rendering is most of a page's cost, and a blank field is the same for every participant.
_blank_fields: WeakKeyDictionary[Any, RenderedField] = WeakKeyDictionary()


def translate_text(text: Text | None) -> str:
    """Return a study's `text` in the current language, or "" for None."""
    return localize_text(text or "", current_language.get())


def bind_fields(fields: Fields, form_data: FormData | None = None) -> Any:
    form = BaseForm(fields)
    form.process(form_data)
    return form


def render_blank_field(name: str, unbound_field: Any) -> RenderedField:
    if unbound_field not in _blank_fields:
        _blank_fields[unbound_field] = bind_fields({name: unbound_field})[name].render()
    return _blank_fields[unbound_field]


class Condition(NamedTuple):
    """The answers to an earlier field of the same page for which a field is displayed."""

    field_name: str
    codes: list[int]
    labels: list[str]


class ResponseField(Field):
    """`data` is the value to store, or None if the field is blank."""

    macro: ClassVar[str]
    is_slider = False

    def __init__(
        self,
        label: str,
        *,
        is_required: bool = True,
        required_message: str = "",
        intro: str = "",
        condition: Condition | None = None,
        **options: Any,
    ) -> None:
        super().__init__(label, id="f-" + options["name"].replace(" ", "_"), **options)
        self.is_required, self.required_message = is_required, required_message
        self.intro, self.condition = intro, condition

    def render(self) -> RenderedField:
        macros: Any = current_app.jinja_env.get_template("pages/_fields.html").module
        html = macros.render_field(self, getattr(macros, self.macro))
        return RenderedField(self.name, str(self.label.text), html, self.is_slider)

    def process_formdata(self, valuelist: list[str]) -> None:
        text = valuelist[0].translate(_CONTROL_CHARACTERS).strip() if valuelist else ""
        self.data = self.parse_text(text) if text else None

    def pre_validate(self, form: BaseForm) -> None:
        if self.data is None and self.is_required:
            raise ValidationError(self.required_message or _("Choose an answer."))

    def parse_text(self, text: str) -> Any:
        """Return the value of the non-blank `text`, or raise ValidationError."""
        return text


class TextField(ResponseField):
    macro = "text"

    def __init__(self, label: str, max_length: int, row_count: int = 1, **options: Any) -> None:
        super().__init__(label, **options)
        self.max_length, self.row_count = max_length, row_count

    def parse_text(self, text: str) -> str:
        if len(text) > self.max_length:
            message = _("Use at most %(limit)s characters. This has %(length)s.")
            raise ValidationError(message % {"limit": self.max_length, "length": len(text)})
        return text


class NumberField(ResponseField):
    macro = "number"

    def __init__(self, label: str, low: float | None, high: float | None, **options: Any) -> None:
        super().__init__(label, **options)
        self.low, self.high = low, high

    def parse_text(self, text: str) -> float:
        number = parse_number(text)
        if self.low is not None and number < self.low:
            message = _("Enter %(least)s or more.")
            raise ValidationError(message % {"least": format_number(self.low)})
        if self.high is not None and number > self.high:
            message = _("Enter %(most)s or less.")
            raise ValidationError(message % {"most": format_number(self.high)})
        return number


class Option(NamedTuple):
    # What the form sends, what is stored, and what the participant reads.
    code: int
    value: str | int
    label: str


class OptionsField(ResponseField):
    """Radio buttons or, with `is_multiple`, checkboxes whose `data` is a list."""

    macro = "options"

    def __init__(
        self, label: str, choices: list[Option], *, is_multiple: bool = False, **options: Any
    ) -> None:
        super().__init__(label, **options)
        self.choices, self.is_multiple = choices, is_multiple

    def parse_text(self, text: str) -> Any:
        codes = set(self.raw_data or ())
        values = [choice.value for choice in self.choices if str(choice.code) in codes]
        if len(values) != len(codes) or (len(values) > 1 and not self.is_multiple):
            raise ValidationError(_("Choose from the answers shown."))
        return values if self.is_multiple else values[0]

    def draw_value(self, random: Random) -> Any:
        value = random.choice(self.choices).value
        return [value] if self.is_multiple else value


class GridRow(NamedTuple):
    """A field's position in a grid. The first row renders the grid's legend and column headers."""

    grid_name: str
    legend: str
    is_first: bool
    is_last: bool


class PointsField(ResponseField):
    """An integer scale: a row of points, a list of `point_labels`, a slider or a row of a grid."""

    macro = "points"

    def __init__(
        self,
        label: str,
        points: range,
        point_labels: Sequence[str] = (),
        low: str = "",
        high: str = "",
        *,
        style: ScaleStyle = "numbered",
        shows_numbers: bool = False,
        grid_row: GridRow | None = None,
        **options: Any,
    ) -> None:
        super().__init__(label, **options)
        self.points, self.point_labels, self.low, self.high = points, point_labels, low, high
        self.shows_numbers, self.grid_row = shows_numbers, grid_row
        self.is_unnumbered = style != "numbered" and not (shows_numbers or point_labels)
        self.is_slider = len(points) > MAX_BUTTONS or (self.is_unnumbered and style == "line")

    def parse_text(self, text: str) -> int:
        if self.is_slider:
            if (number := parse_number(text)) in self.points:
                return int(number)
            limits = {"low": self.points[0], "high": self.points[-1]}
            raise ValidationError(_("Enter a whole number from %(low)s to %(high)s.") % limits)
        if text not in map(str, self.points) or len(set(self.raw_data or ())) > 1:
            raise ValidationError(_("Choose from the answers shown."))
        return int(text)

    def draw_value(self, random: Random) -> int:
        return random.choice(self.points)
