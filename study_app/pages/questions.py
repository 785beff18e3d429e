"""[[questions]]: one page of them before the tracks, and one after."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from pydantic import Field

from analysis.core import export_schema, quality_rules
from analysis.core.study_files import WideColumn
from study_app.languages import gettext as _
from study_app.pages import base
from study_app.pages.base import Answers, Cell, Column, Page, PageType, Phase
from study_app.pages.fields import Condition, Fields, ResponseField, translate_text
from study_app.pages.question_types import Question
from study_app.pages.scales import recode_point
from study_app.schema import keys as schema_keys
from study_app.schema.keys import Contradiction, Text, find_duplicates, localize_text
from study_app.schema.participant import Answer, Participant, Trial
from study_app.schema.spec import ExclusionRules, StudySpec

RESERVED_QUESTION_NAMES = {
    *export_schema.COLUMNS[export_schema.PARTICIPANTS].keys() - export_schema.RENAMABLE_COLUMNS,
    quality_rules.FAILED_CHECK,
    quality_rules.FAILED_HEADPHONE_TEST,
    quality_rules.REPEATED_SOUND_CHECK,
    quality_rules.IDENTICAL_RATINGS,
    "csrf_token",
}
# Unlike a question, a score cannot take the name of one of the site's columns.
_RESERVED_SCORE_NAMES = {*export_schema.RENAMABLE_COLUMNS, "seat"}
_MAX_ITEMS = 500
_PHASES = {"before": Phase.OPENING, "after": Phase.CLOSING}


class AnswerExclusionRules(ExclusionRules):
    answers: dict[str, list[str]] = {}


class QuestionsSpec(StudySpec):
    questions: list[Question] = Field(default=[], max_length=200)
    exclude: AnswerExclusionRules = AnswerExclusionRules()


def _matches_answer(answer: Answer | None, named_answers: list[str]) -> bool:
    """Return whether `answer`, or any part of a multiple choice, is in `named_answers`."""
    parts = answer if isinstance(answer, list) else [answer]
    return any(part is not None and str(part) in named_answers for part in parts)


class QuestionsPage(PageType[QuestionsSpec]):
    name, order, spec_model = "questions", 30, QuestionsSpec
    unlocked_keys = ("questions", "exclude.answers")

    @cached_property
    def questions(self) -> dict[str, Question]:
        return {question.name: question for question in self.spec.questions}

    @cached_property
    def items(self) -> dict[str, Question]:
        """The items of all questions, by the name under which each one's answer is stored."""
        return {item.name: item for q in self.spec.questions for item in q.expand_items().values()}

    @cached_property
    def parents(self) -> dict[str, Question]:
        """The question that each of `items` belongs to."""
        return {item.name: q for q in self.spec.questions for item in q.expand_items().values()}

    @cached_property
    def codes(self) -> dict[str, dict[int, str | int]]:
        return {name: item.get_codes(self.spec.main_language) for name, item in self.items.items()}

    def _find_codes(self, name: str, named_answers: list[str]) -> list[int]:
        return [code for code, value in self.codes[name].items() if str(value) in named_answers]

    def _check_answers(self, key: str, name: str, answers: list[str]) -> Iterable[Contradiction]:
        if not (values := list(map(str, self.codes.get(name, {}).values()))):
            message = (
                f"{name!r} has no options. Name a question that has."
                if name in self.items
                else f"{name!r} has several items. Name one of them."
            )
            yield Contradiction(key, message)
        for answer in answers if values else []:
            if answer not in values:
                message = f"{answer!r} is not an answer to {name!r}. Use one of {values}."
                yield Contradiction(key, message, ("languages",))

    def _check_names(self) -> Iterable[Contradiction]:
        """Items and scores are columns. A grid is not, so one of its scores may share its name."""
        names, item_count = [], 0
        for number, question in enumerate(self.spec.questions, 1):
            item_names = [item.name for item in question.expand_items().values()]
            score_names = question.list_score_names()
            key = f"questions[{number}].subscales"
            for name in score_names:
                yield from schema_keys.check_column_names(key, [name], _RESERVED_SCORE_NAMES)
            own_names = item_names + score_names
            names += own_names if question.name in own_names else [question.name, *own_names]
            item_count += len(item_names)
        yield from schema_keys.check_column_names("questions", names, RESERVED_QUESTION_NAMES)
        if item_count > _MAX_ITEMS:
            message = f"There are {item_count} questions and grid items. Give at most {_MAX_ITEMS}."
            yield Contradiction("questions", message)

    def find_contradictions(self) -> Iterable[Contradiction]:
        questions, languages, earlier_names = self.spec.questions, self.spec.languages, set[str]()
        yield from self._check_names()
        for number, question in sorted(enumerate(questions, 1), key=lambda q: _PHASES[q[1].when]):
            key, options = f"questions[{number}]", question.list_options()
            versions = ([localize_text(text, code) for text in options] for code in languages)
            duplicates = {option for texts in versions for option in find_duplicates(texts)}
            for option in sorted(duplicates):
                yield Contradiction(f"{key}.options", f"{option!r} is listed twice. Remove one.")
            yield from question.find_contradictions(key)
            items = question.expand_items()
            for suffix, item in items.items():
                if flagged_answers := item.list_flagged_answers():
                    flag_key = f"{key}{suffix}.flag_if"
                    yield from self._check_answers(flag_key, item.name, flagged_answers)
            if (show_if := question.show_if) and show_if.question in earlier_names:
                yield from self._check_answers(f"{key}.show_if", show_if.question, show_if.answers)
            elif show_if:
                message = f"No earlier question is called {show_if.question!r}. Name one that is."
                yield Contradiction(f"{key}.show_if", message, ("questions",))
            earlier_names |= {question.name, *(item.name for item in items.values())}
        for name, answers in self.spec.exclude.answers.items():
            key = f"exclude.answers.{name}"
            if name in self.items or name in self.questions:
                yield from self._check_answers(key, name, answers)
            else:
                yield Contradiction(key, "No question has this name. Correct it.", ("questions",))

    def list_pages(self) -> Iterable[Page]:
        for when, phase in _PHASES.items():
            if any(question.when == when for question in self.spec.questions):
                yield Page(f"questions.{when}", self, phase)

    def get_locked_values(self) -> dict[str, Any]:
        """Rules name options by text. Locking their codes lets a rule follow a corrected text."""
        rules = self.spec.exclude.answers
        locked_values: dict[str, Any] = {
            "questions": list(self.questions),
            "exclude.answers": {name: self._find_codes(name, rules[name]) for name in rules},
        }
        for name, question in self.questions.items():
            values = question.get_locked_values(self.spec.main_language)
            flagged_answers = question.list_flagged_answers()
            values["flag_if"] = self._find_codes(name, flagged_answers) if flagged_answers else []
            if rule := question.show_if:
                values["show_if"] = rule.question, self._find_codes(rule.question, rule.answers)
            locked_values |= {f"questions.{name}.{key}": value for key, value in values.items()}
        return locked_values

    def _get_option_texts(self, name: str) -> dict[str, Text]:
        options = enumerate(self.questions[name].list_options(), 1)
        return {f"questions.{name}.options[{number}]": text for number, text in options}

    def _get_item_texts(self, name: str) -> dict[str, Text]:
        texts = self.questions[name].collect_item_texts()
        return {f"questions.{name}.{key}": text for key, text in texts.items()}

    def collect_texts(self) -> Mapping[str, Text | None]:
        texts = {}
        for name, question in self.questions.items():
            for key in ("intro", "text", "low", "high"):
                texts[f"questions.{name}.{key}"] = getattr(question, key, None)
            texts |= self._get_option_texts(name) | self._get_item_texts(name)
        return texts

    def list_label_groups(self) -> Iterable[base.LabelGroup]:
        for key in ("low", "high", "text"):
            keys = [f"questions.{name}.{key}" for name in self.questions]
            yield base.LabelGroup(keys, "questions" if key == "text" else "parallel_anchors")
        for name in self.questions:
            yield base.LabelGroup(list(self._get_item_texts(name)), "questions")
            yield base.LabelGroup(list(self._get_option_texts(name)), "options")
            yield base.LabelGroup([f"questions.{name}.low", f"questions.{name}.high"], "anchors")

    def convert_answers(self, previous: Self, changed_keys: list[str], answers: Answers) -> Answers:
        """Drop answers to changed questions, and give the rest their options' corrected texts."""
        converted = dict(answers)
        for name in answers.keys() & previous.items.keys():
            answer, parent_name = converted.pop(name), previous.parents[name].name
            is_changed = any(key.startswith(f"questions.{parent_name}.") for key in changed_keys)
            if name in self.items and self.parents[name].name == parent_name and not is_changed:
                values = previous.codes[name].values(), self.codes[name].values()
                new_values: dict[Any, Any] = dict(zip(*values, strict=False))
                if isinstance(answer, list):
                    converted[name] = [new_values.get(option, option) for option in answer]
                else:
                    converted[name] = new_values.get(answer, answer)
        return {name: converted[name] for name in answers if name in converted}

    def is_field_active(self, name: str, answers: Answers) -> bool:
        show_if = self.items[name].show_if
        return show_if is None or _matches_answer(answers.get(show_if.question), show_if.answers)

    def list_branching_answers(self) -> Iterable[str]:
        return (question.show_if.question for question in self.spec.questions if question.show_if)

    def is_skipped(self, page: Page, participant: Participant) -> bool:
        return not self.build_fields(page, participant)

    def build_fields(self, page: Page, participant: Participant) -> Fields:
        """Include the questions that depend on an answer on this page, which form.js hides."""
        fields: Fields = {}
        for name, item in self.items.items():
            depends_on_page = item.show_if and item.show_if.question in fields
            is_possible = depends_on_page or self.is_field_active(name, participant.answers)
            if _PHASES[item.when] == page.phase and is_possible:
                fields[name] = self._build_field(name)
        return fields

    @base.cache_per_language
    def _build_field(self, name: str) -> ResponseField:
        item, condition = self.items[name], None
        if (rule := item.show_if) and self.items[rule.question].when == item.when:
            codes = self._find_codes(rule.question, rule.answers)
            options = self.items[rule.question].list_options()
            texts = dict(zip(self.codes[rule.question], options, strict=False))
            labels = [translate_text(texts.get(code, str(code))) for code in codes]
            condition = Condition(rule.question, codes, labels)
        return self.parents[name].build_item_field(
            item,
            self.spec.main_language,
            is_required=item.required,
            required_message=_("Answer this question."),
            intro=translate_text(item.intro),
            condition=condition,
        )

    @cached_property
    def _flagged_answers(self) -> dict[str, list[str]]:
        flagged_answers = {name: q.list_flagged_answers() for name, q in self.items.items()}
        return {name: answers for name, answers in flagged_answers.items() if answers}

    def list_flags(self, participant: Participant, trials: Sequence[Trial]) -> Iterable[str]:
        for name, answers in self._flagged_answers.items():
            if _matches_answer(participant.answers.get(name), answers):
                yield export_schema.get_answer_flag(name)

    def list_exclusion_reasons(self, participant: Participant) -> Iterable[base.ExclusionReason]:
        for name, answers in self.spec.exclude.answers.items():
            if _matches_answer(participant.answers.get(name), answers):
                yield quality_rules.ANSWER_REASON, {"question": name}

    def get_page_label(self, page: Page) -> str:
        return _("About you") if page.phase == Phase.OPENING else _("Last questions")

    def describe_answers(self) -> dict[str, Column]:
        language, columns = self.spec.main_language, {}
        for name, item in self.items.items():
            question = self.parents[name]
            meaning = question.describe_item(item, language)
            if item.intro:
                meaning += f" (Under: {localize_text(item.intro, language)[-300:]})"
            if rule := item.show_if:
                meaning += f" (Asked only if {rule.question} is {' or '.join(rule.answers)}.)"
            if flagged_answers := item.list_flagged_answers():
                flag = export_schema.get_answer_flag(name)
                alias = f" as {flag}" if flag != name else ""
                meaning += f" (Flagged{alias} if {' or '.join(flagged_answers)}.)"
            if not item.required:
                meaning += " (Optional.)"
            keys = (f"questions.{question.name}.{k}" for k in question.list_item_text_keys(item))
            columns[name] = Column(meaning, item.describe_values(language), tuple(keys))
        return columns

    @cached_property
    def _scoring_questions(self) -> dict[str, Question]:
        """The question that computes each score, by the score's name."""
        return {name: q for q in self.spec.questions for name in q.list_score_names()}

    def describe_columns(self) -> dict[tuple[str, str], Column]:
        return {
            (export_schema.PARTICIPANTS, name): column
            for question in self.spec.questions
            for name, column in question.describe_scores().items()
        }

    def get_participant_cells(self, participant: Participant) -> dict[str, Cell]:
        return {
            name: score
            for question in self.spec.questions
            for name, score in question.compute_scores(participant.answers).items()
        }

    def get_export_facts(self) -> dict[str, Any]:
        types = {name: item.get_export_type() for name, item in self.items.items()}
        types |= dict.fromkeys(self._scoring_questions, "number")
        facts: dict[str, Any] = {"questions": types, "flag_if": self._flagged_answers}
        if grids := [grid for q in self.spec.questions if (grid := q.get_grid_facts())]:
            facts["grids"] = grids
        return facts

    def list_wide_columns(self) -> Iterable[tuple[int, WideColumn]]:
        for label, question in self.questions.items():
            phase = _PHASES[question.when]
            for number, item in enumerate(question.expand_items().values(), 1):
                for option in range(1, item.count_wide_items() + 1) or [None]:
                    source: dict[str, Any] = {"question": item.name, "option": option}
                    yield phase, WideColumn(label=label, item=option or number, **source)
            for name in question.list_score_names():
                yield phase, WideColumn(label=f"{name}_score", question=name)

    def build_wide_reader(self, column: WideColumn) -> base.WideReader | None:
        name = column.question or ""
        if question := self._scoring_questions.get(name):
            return lambda participant, _trials: question.compute_scores(participant.answers).get(
                name
            )
        if name not in self.items:
            return None
        points = list(self.codes[name])
        codes = {value: code for code, value in self.codes[name].items()}

        def read_cell(participant: Participant, _trials: base.TrialIndex) -> Cell:
            answer = participant.answers.get(name)
            if isinstance(answer, list):
                return int(column.option in map(codes.get, answer))
            if answer is None:
                is_unticked = column.option and participant.status == "finished"
                is_active = self.is_field_active(name, participant.answers)
                return 0 if is_unticked and is_active else None
            if isinstance(answer, float) or not codes:
                return answer
            return recode_point(column, codes[answer], points)

        return read_cell

    def simulate_answers(self, simulation: base.Simulation) -> Answers:
        answers: Answers = {}
        for question in self.spec.questions:
            if not question.show_if:
                answers |= question.simulate_answers(self.spec.main_language, simulation.random)
        return answers
