"""Parser for PsyToolkit survey scripts. Unrecognized lines are reported as notes."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from analysis.core.errors import InputError, Problem
from analysis.core.names import find_name
from analysis.core.study_files import MAX_POINTS
from analysis.core.text import read_text
from analysis.psytoolkit.markup import PlainText, parse_html

MAX_SCRIPT_MB = 2
MAX_QUESTIONS = 5000
MAX_ITEMS = 30_000
MAX_TOTAL_POINTS = 600_000
MAX_TOTAL_CHARACTERS = 10_000_000
MAX_NAMED_SCALES = 500
_FIELD = re.compile(r"([a-z]|scale|random|page)\s*:(.*)", re.IGNORECASE)
# Within q: text, a line that starts with any other key, such as "A:", is more text.
_KEYS_THAT_END_TEXT = (*"ltqaivobjcLT", "scale", "random", "page")
_ITEM = re.compile(r"-\s*(?:\{(?!\$)([^{}]*)\})?(.*)")
_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d{0,9})?|\.\d{1,9})")
_FLAGS = "reverse|no_number|require|other|email"
_FILE_SEPARATOR = re.compile(
    r"(?<=\.mp3|\.wav|\.ogg|\.m4a|flac)[ ,]++(?=.{1,200}?\.(?:mp3|wav|ogg|m4a|flac))", re.I
)
# Anchors can contain commas, so split only at a comma that precedes another attribute.
_ATTRIBUTE_SEPARATOR = re.compile(rf",(?=\s*(?:\w+\s*=|(?:{_FLAGS})\s*(?:,|$)))")


class Note(NamedTuple):
    """A diagnostic for the researcher. `line` is 0 if it concerns the whole script."""

    line: int
    message: str
    remedy: str = ""


class ScriptField(NamedTuple):
    line: int
    key: str
    value: str


@dataclass
class ScriptItem:
    line: int
    html: str = ""
    attributes: dict[str, str] = field(default_factory=dict)

    @cached_property
    def content(self) -> PlainText:
        return parse_html(self.html)

    @property
    def text(self) -> str:
        return " ".join(self.content.text.split())

    @property
    def end_labels(self) -> list[ScriptItem]:
        """The left and right labels of a slider."""
        return [ScriptItem(self.line, self.attributes.get(end, "")) for end in ("left", "right")]

    def get_number(self, name: str) -> float | None:
        text = self.attributes.get(name, "")
        return float(text) if _NUMBER.fullmatch(text) else None

    def apply_reverse(self, values: list[float]) -> list[float]:
        """Return `values`, in reverse order if this item has the {reverse} attribute."""
        return values[::-1] if "reverse" in self.attributes else values


@dataclass(eq=False)
class ScriptSection:
    """A random block or a page. `count` is the N of "random: begin N"."""

    line: int
    count: int | None = None


@dataclass(eq=False)
class ScriptQuestion:
    line: int
    block: ScriptSection | None
    page: ScriptSection | None
    label: str = ""
    type: str = ""
    # The rest of the t: line, such as the name of a scale.
    argument: str = ""
    html: list[str] = field(default_factory=list)
    items: list[ScriptItem] = field(default_factory=list)
    # All fields except l:, t: and q:.
    fields: list[ScriptField] = field(default_factory=list)
    anchors: list[ScriptItem] = field(default_factory=list)
    # Whether the table stores a radio or drop answer as its score rather than its position.
    is_stored_as_score: bool = False

    @cached_property
    def content(self) -> PlainText:
        return parse_html("\n".join(self.html))

    @property
    def text(self) -> str:
        return self.content.text

    @cached_property
    def audio(self) -> list[str]:
        field_files = chain.from_iterable(map(_FILE_SEPARATOR.split, self.get_values("a")))
        item_files = [file for item in self.items for file in item.content.audio]
        return list(dict.fromkeys([*filter(None, field_files), *self.content.audio, *item_files]))

    @property
    def items_or_blank(self) -> list[ScriptItem]:
        """The items, or one empty item if the question has none."""
        return self.items or [ScriptItem(self.line)]

    def get_values(self, key: str) -> list[str]:
        return [field.value for field in self.fields if field.key == key]

    def has_option(self, *names: str) -> bool:
        return any(value.lower().split()[0] in names for value in self.get_values("o") if value)


@dataclass
class Script:
    path: Path
    questions: list[ScriptQuestion] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add_note(self, line: int, message: str, remedy: str = "Check the section.") -> None:
        self.notes.append(Note(line, message, remedy))


def _count_points(question: ScriptQuestion) -> float:
    """Return the number of response points of all items, each of which is held in memory."""
    if question.type != "range":
        return len(question.items_or_blank) * len(question.anchors)
    point_count = 0.0
    for item in question.items_or_blank:
        span = (item.get_number("max") or 100) - (item.get_number("min") or 0)
        point_count += min(abs(span / min(item.get_number("by") or 1, 1)), MAX_POINTS)
    return point_count


def _check_limit(count: float, limit: int, unit: str, path: Path) -> None:
    if count > limit:
        message = f"The script has more than the limit of {limit:,} {unit}."
        raise InputError(Problem(message, "Split the script.", path))


class _ScriptParser:
    def __init__(self, path: Path) -> None:
        self.script = Script(path)
        self.scales: dict[str, list[ScriptItem]] = {}
        self.sections: dict[str, ScriptSection] = {}
        self.question: ScriptQuestion | None = None
        # The list that receives items, and what a line without a key continues: "q", "item" or "".
        self.items: list[ScriptItem] | None = None
        self.context = ""

    def parse_line(self, line_number: int, line: str) -> None:
        match = _FIELD.fullmatch(line)
        if match and self.context == "q" and match[1] not in _KEYS_THAT_END_TEXT:
            match = None
        if not line:
            self.context = self.context if self.context == "q" else ""
        elif match:
            self.context = ""
            self.parse_field(ScriptField(line_number, match[1].lower(), match[2].strip()))
        elif (item := _ITEM.fullmatch(line)) and self.items is not None:
            pairs = (part.partition("=") for part in _ATTRIBUTE_SEPARATOR.split(item[1] or ""))
            attributes = {
                key.strip().lower(): text.strip() for key, _, text in pairs if key.strip()
            }
            self.items.append(ScriptItem(line_number, item[2].strip(), attributes))
            self.context = "item"
        elif self.context == "q" and self.question:
            self.question.html.append(line)
        elif self.context == "item" and self.items:
            self.items[-1].html += f" {line}"
        else:
            message = f'"{line:.60}" belongs to no question.'
            self.script.add_note(line_number, message, "Check whether it matters.")

    def parse_field(self, script_field: ScriptField) -> None:
        line, key, value = script_field
        if key == "scale":
            _check_limit(len(self.scales) + 1, MAX_NAMED_SCALES, "scales", self.script.path)
            self.question, self.items = None, []
            self.scales[value] = self.items
            return
        if key in ("random", "page"):
            self.question = self.items = None
            self.parse_section(script_field)
            return
        question = self.question
        if question is None or key == "l" or (key == "t" and question.type):
            block, page = self.sections.get("random"), self.sections.get("page")
            question = self.question = ScriptQuestion(line, block, page)
            self.script.questions.append(question)
            _check_limit(len(self.script.questions), MAX_QUESTIONS, "questions", self.script.path)
            self.items = question.items
        if key == "l":
            question.label = value
        elif key == "t":
            kind, question.argument = [*value.split(None, 1), "", ""][:2]
            question.type = kind.lower()
            question.anchors = self.scales.get(question.argument, [])
        elif key == "q":
            question.html.append(value)
            self.context = "q"
        else:
            question.fields.append(script_field)

    def parse_section(self, script_field: ScriptField) -> None:
        line, key, value = script_field
        begin = re.fullmatch(r"begin(?:\s+([1-9]\d{0,5}))?", value.lower())
        if value.lower().startswith("begin"):
            if not begin:
                self.script.add_note(line, f'"{value:.40}" was read as "begin".')
            self.close_section(key)
            self.sections[key] = ScriptSection(line, int(begin[1]) if begin and begin[1] else None)
        elif value.lower() != "end" or self.sections.pop(key, None) is None:
            self.script.add_note(line, f'"{key}: {value:.40}" neither begins nor ends a section.')

    def close_section(self, key: str) -> None:
        if section := self.sections.pop(key, None):
            message = f'"{key}: begin" has no "{key}: end" of its own'
            self.script.add_note(section.line, f"{message}, and runs to the next or the end.")

    def build_script(self) -> Script:
        self.close_section("random")
        self.close_section("page")
        questions, path = self.script.questions, self.script.path
        if not any(question.type for question in questions):
            message = "This is not a PsyToolkit survey script: no question has a t: line."
            remedy = "Copy the text of the survey from PsyToolkit's editor into a text file."
            raise InputError(Problem(message, remedy, path))
        arguments = {question.argument for question in questions}
        anchors = {n: self.scales.get(find_name(n, self.scales) or n, []) for n in arguments}
        first_lines: dict[str, int] = {}
        character_count = 0
        for number, question in enumerate(questions, 1):
            question.label = question.label or f"question{number}"
            question.type = question.type or "radio"
            question.anchors = question.anchors or anchors[question.argument]
            first_line = first_lines.setdefault(question.label, question.line)
            if first_line != question.line:
                new_label = f"{question.label}_line{question.line}"
                message = f'The label "{question.label}" is also on line {first_line}.'
                self.script.add_note(question.line, message, f'This one is now "{new_label}".')
                question.label = new_label
            # Each item holds a copy of the text that the items share.
            texts = [question.label, *question.html, *(anchor.html for anchor in question.anchors)]
            character_count += len(question.items_or_blank) * sum(map(len, texts))
        _check_limit(sum(map(_count_points, questions)), MAX_TOTAL_POINTS, "response points", path)
        _check_limit(character_count, MAX_TOTAL_CHARACTERS, "characters of wording", path)
        return self.script


def parse_script(text: str, path: Path) -> Script:
    _check_limit(len(re.findall(r"[\r\n][ \t]*-", text)), MAX_ITEMS, "items", path)
    parser = _ScriptParser(path)
    # splitlines() also splits at form feeds, so its line numbers would differ from an editor's.
    for line_number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if not line.lstrip().startswith("#"):
            parser.parse_line(line_number, re.sub(r"[\x00-\x1f\x7f]", " ", line).strip())
    return parser.build_script()


def read_script(path: Path) -> Script:
    return parse_script(read_text(path, limit_mb=MAX_SCRIPT_MB), path)
