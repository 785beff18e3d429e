"""Conversion of a script's jumps to `show_if` and the headphone test's keys, or else to notes."""

import re
from collections.abc import Iterator
from html import unescape
from math import ceil

from analysis.psytoolkit.questions import ConvertedQuestion
from analysis.psytoolkit.rating_items import CHOICE_TYPES, get_scores
from analysis.psytoolkit.script import Script, ScriptQuestion
from analysis.psytoolkit.task import is_headphone_check
from study_app.pages.headphone_check import HEADPHONE_TRIALS

_RULE = re.compile(r"if\s+\$(\w+)\s*(==|!=|<=|>=|<|>|=)\s*(-?\d{1,9})\s+(?:then\s+)?goto\s+(\w+)")
_UNCONDITIONAL = re.compile(r"(?:else\s+)?goto\s+(\w+)")
_SIGNS = {"==": [0], "=": [0], "!=": [-1, 1], "<": [-1], ">": [1], "<=": [-1, 0], ">=": [0, 1]}
_JUMP_REMEDY = (
    "To ask a question of only some participants, give it `show_if`. To exclude participants by "
    "an answer, use `answers` under [exclude]."
)
_SCORING_RULE = re.compile(r"if\s+\$(\w+)\s*==?\s*\d+\s+then\s+1")
_SUM = re.compile(r"sum(\s+\$\w+)+|calc\s+\(?\s*\$\w+(\s*\+\s*\$\w+)+\s*\)?")
_MAX_ATTEMPTS = 5
_MAX_TRIALS = 50


def find_exit_pages(script: Script) -> set[ScriptQuestion]:
    """Return the info pages that end the survey early, or are reachable only by a jump."""
    questions = [question for question in script.questions if question.type not in ("set", "jump")]
    last_audio_line = max((question.line for question in questions if question.audio), default=0)
    pages, has_ended = set(), False
    for question in questions:
        is_early = question.line < last_audio_line
        is_end = question.has_option("end") or "end" in map(str.lower, question.get_values("j"))
        if question.type == "info" and (is_end if is_early else has_ended):
            pages.add(question)
        has_ended = (is_end and question not in pages) or (has_ended and not is_early)
    return pages


def _is_satisfied(rule: re.Match[str], value: float) -> bool:
    return (value > int(rule[3])) - (value < int(rule[3])) in _SIGNS[rule[2]]


def find_jump_target(jump: ScriptQuestion, variable: str, value: float) -> str | None:
    """Return the label that `jump` leads to if `variable` is `value`; None if no rule applies."""
    for item in jump.items:
        if rule := _UNCONDITIONAL.fullmatch(item.html):
            return rule[1]
        rule = _RULE.fullmatch(unescape(item.html))
        if rule and rule[1] == variable and _is_satisfied(rule, value):
            return rule[4]
    return None


def _parse_skip(
    jump: ScriptQuestion, by_label: dict[str, ScriptQuestion]
) -> tuple[ScriptQuestion, ScriptQuestion, set[int]] | None:
    """Return the tested question, the target of `jump` and the option indices that trigger it."""
    rules = [rule for item in jump.items if (rule := _RULE.fullmatch(item.html))]
    if len(rules) != len(jump.items) or len({rule[1] for rule in rules}) != 1:
        return None
    source = by_label.get(rules[0][1])
    targets = [by_label.get(rule[4]) for rule in rules]
    if not source or source.type not in CHOICE_TYPES or source.line > jump.line or None in targets:
        return None
    jumps: dict[int, ScriptQuestion | None] = {}
    for rule, target in zip(rules, targets, strict=True):
        for option, score in enumerate(get_scores(source.items)):
            if _is_satisfied(rule, score):
                jumps.setdefault(option, target)
    successor = next((item for item in by_label.values() if item.line > jump.line), None)
    skips = {
        option: target for option, target in jumps.items() if target and target is not successor
    }
    skip_targets = set(skips.values())
    return (source, skip_targets.pop(), set(skips)) if len(skip_targets) == 1 else None


def convert_jumps(script: Script, questions: list[ConvertedQuestion]) -> None:
    """Add `show_if` to the keys of `questions`, and a note to `script` for each jump."""
    by_label = {question.label: question for question in script.questions}
    by_source = {item.source: item for item in questions}
    for jump in (question for question in script.questions if question.type == "jump"):
        outcome, remedy = "was not carried over", _JUMP_REMEDY
        if skip := _parse_skip(jump, by_label):
            source, target, jump_options = skip
            span = [item for item in script.questions if jump.line < item.line < target.line]
            dependents = [item for item in questions if jump.line < item.source.line < target.line]
            source_keys = by_source[source].keys if source in by_source else {}
            options = enumerate(source_keys.get("options", []))
            answers = [option for index, option in options if index not in jump_options]
            # A nested jump needs only its own condition, since its question has the outer one.
            conditions = (None, source_keys.get("show_if"))
            is_nested = all(item.keys.get("show_if") in conditions for item in dependents)
            is_convertible = all(
                (q in by_source and not q.get_values("j")) or q.type in ("set", "jump")
                for q in span
            )
            if dependents and answers and is_nested and is_convertible:
                for item in dependents:
                    item.keys["show_if"] = {"question": source_keys["name"], "answers": answers}
                outcome = "became `show_if` on the skipped questions"
                remedy = "Check them in the preview."
        script.add_note(jump.line, f'The jump "{jump.label}" {outcome}.', remedy)


def _find_totals(
    script: Script, trials: list[ScriptQuestion]
) -> Iterator[tuple[ScriptQuestion, int]]:
    """Yield each `set` that counts correct answers to `trials`, with the number counted."""
    labels = {trial.label for trial in trials}
    # Name of a variable that is 1 for a correct answer -> label of its trial.
    trial_by_variable = {t.label: t.label for t in trials if set(get_scores(t.items)) == {0, 1}}
    for question in script.questions:
        rules = [item.html for item in question.items] if question.type == "set" else []
        if match := next(filter(None, map(_SCORING_RULE.fullmatch, rules)), None):
            trial_by_variable[question.label] = match[1]
        elif len(rules) == 1 and _SUM.fullmatch(rules[0]):
            terms = [trial_by_variable.get(name, "") for name in re.findall(r"\$(\w+)", rules[0])]
            if labels.issuperset(terms) and len(set(terms)) == len(terms) <= _MAX_TRIALS:
                yield question, len(terms)


def _trace_scores(
    script: Script, total: ScriptQuestion, trial_count: int
) -> list[ScriptQuestion | None]:
    """Return the question that each score, from 0, leads to through the jumps that test it."""
    by_label = {question.label: question for question in script.questions}
    successors = dict(zip(script.questions, script.questions[1:], strict=False))
    variable = re.compile(rf"\${re.escape(total.label)}\b")
    jumps = [question for question in script.questions if question.type == "jump"]
    jumps = [jump for jump in jumps if any(variable.search(item.html) for item in jump.items)]

    def trace_score(score: int) -> ScriptQuestion | None:
        question = next(iter(jumps), None)
        for _ in jumps:
            if question is not None and question in jumps:
                label = find_jump_target(question, total.label, score)
                question = successors.get(question) if label is None else by_label.get(label)
        return question

    return list(map(trace_score, range(trial_count + 1)))


def convert_headphone_check(script: Script) -> tuple[ScriptQuestion | None, dict[str, int]]:
    """Return the `set` that receives the built-in score, and the keys for [listening]."""
    trials = list(filter(is_headphone_check, script.questions))
    if not trials:
        return None, {}
    totals = list(_find_totals(script, trials))
    total, trial_count = totals[0] if totals else (None, 0)
    destinations = _trace_scores(script, total, trial_count) if total else [None]
    pass_scores = [score for score, target in enumerate(destinations) if target is destinations[-1]]
    keys = {}
    # A backward jump repeats the check, so the default number of attempts applies.
    if total and not any(question and question.line < total.line for question in destinations):
        keys["headphone_attempts"] = min(len(totals), _MAX_ATTEMPTS)
    if total and pass_scores[0] > 0 and len(pass_scores) == len(destinations) - pass_scores[0]:
        pass_mark = ceil(pass_scores[0] * HEADPHONE_TRIALS / trial_count)
        keys["headphone_pass_mark"] = pass_mark
        message = (
            f"The headphone check's pass mark, {pass_scores[0]} of {trial_count}, became "
            f"headphone_pass_mark = {pass_mark} (of {HEADPHONE_TRIALS})."
        )
        script.add_note(total.line, message, "It applies once you set `headphone_test`.")
    else:
        message = "No pass mark was found for the headphone check."
        remedy = (
            f"The built-in test needs {HEADPHONE_TRIALS} of {HEADPHONE_TRIALS} unless you set "
            "`headphone_pass_mark` under [listening]."
        )
        script.add_note(trials[0].line, message, remedy)
    return total if trial_count == HEADPHONE_TRIALS else None, keys
