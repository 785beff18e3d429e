"""Conversion of a script to the keys of study.toml, the tracks and the import notes."""

from collections import Counter
from itertools import groupby
from typing import Any

from analysis.core.errors import InputError, Problem
from analysis.core.study_files import MAX_BUTTONS, MAX_TEXT_LENGTH, WideColumn
from analysis.psytoolkit.layout import HEADPHONE_SCORE, build_script_columns
from analysis.psytoolkit.questions import ConvertedQuestion, convert_question, is_recruiter_id_item
from analysis.psytoolkit.rating_items import RatingItem
from analysis.psytoolkit.script import Script, ScriptQuestion
from analysis.psytoolkit.task import RatingTask, find_task, get_file_name, is_headphone_check
from study_app.importing import diagnostics
from study_app.importing.jumps import convert_headphone_check, convert_jumps, find_exit_pages
from study_app.languages import gettext as _
from study_app.pages.questions import RESERVED_QUESTION_NAMES


def join_paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))[:MAX_TEXT_LENGTH]


def get_page_text(question: ScriptQuestion) -> str:
    """Return the text of an info page, with its items as a bulleted list."""
    return "\n".join([question.text, *(f"• {item.text}" for item in question.items)]).strip()


def build_rating_keys(task: RatingTask) -> dict[str, Any]:
    scales, points = task.scales, task.points
    prompts = {item.question.text for item in scales.values()}
    shared_prompt = prompts.pop() if len(prompts) == 1 else ""
    # An item without text uses the prompt as its legend, so the heading must not repeat it.
    if shared_prompt and not all(item.text for item in scales.values()):
        shared_prompt = ""

    def get_label(item: RatingItem) -> str:
        return " ".join(filter(None, ["" if shared_prompt else item.question.text, item.text]))

    def get_anchors(item: RatingItem) -> list[str]:
        item_anchors = list(item.anchors) or [str(points[0]), str(points[-1])]
        return item_anchors if len(points) <= MAX_BUTTONS else [item_anchors[0], item_anchors[-1]]

    pages = [q for q in task.tracks[0].questions if q.type == "info" and "{$" not in q.text]
    heading = join_paragraphs(*map(get_page_text, pages), shared_prompt)
    labels = {name: get_label(item) for name, item in scales.items() if get_label(item)}
    if not heading and len(scales) == 1 and labels:
        heading = labels.popitem()[1]
    keys: dict[str, Any] = {
        "question": heading or _("Listen, then answer."),
        "scales": list(scales),
        "points": len(points),
        "first_point": points[0],
    }
    scale_anchors = {name: get_anchors(item) for name, item in scales.items()}
    first_anchors = next(iter(scale_anchors.values()))
    if any(texts != first_anchors for texts in scale_anchors.values()):
        keys["anchors"] = scale_anchors
    elif len(first_anchors) == len(points):
        keys["point_labels"] = first_anchors
    else:
        keys |= {"low": first_anchors[0], "high": first_anchors[-1]}
    grids = [item.question for item in scales.values() if item.text and item.question.items[1:]]
    if any(question.has_option("random") for question in grids):
        keys["shuffle_scales"] = True
    return keys | ({"labels": labels} if labels else {})


class ScriptConversion:
    """A converted script. `files` and `source_lines` give each audio source's path and line."""

    def __init__(self, script: Script) -> None:
        if not (task := find_task(script)):
            message = "No question here rates a clip, so this is not a listening study."
            remedy = (
                "A trial is a scale, range or radio question with one clip, in an a: line or an "
                "<audio> tag. Two clips on one question are not supported."
            )
            raise InputError(Problem(message, remedy, script.path))
        self.script, self.task = script, task
        self.notes = script.notes
        self.notes += diagnostics.describe_trials(task)
        self.source_lines: dict[str, int] = {}
        self.files: dict[str, str] = {}
        self.trials = task.trials
        self.headphone_total, headphone_keys = convert_headphone_check(script)
        # Trial question -> rating item -> scale name.
        self.scale_names: dict[ScriptQuestion, dict[RatingItem, str]] = {}
        for trial in self.trials:
            for question in trial.questions:
                self.scale_names.setdefault(question, {})
            for scale, item in trial.ratings.items():
                self.scale_names[item.question][item] = scale
        self.tracks = {
            trial.name: self._add_file(trial.audio, trial.first_question) for trial in task.tracks
        }
        self.questions: list[ConvertedQuestion] = []
        self.pages: list[ScriptQuestion] = []
        self._convert_questions()
        convert_jumps(script, self.questions)

        self.keys: dict[str, Any] = {}
        self._build_blocks()
        self._convert_info_pages()
        practice = [self._add_file(trial.audio, trial.first_question) for trial in task.practice]
        self.keys["listening"] = {"min_fraction": 0.0, "sound_check": False, "practice": practice}
        self.keys["listening"] |= headphone_keys
        self.keys["rating"] = build_rating_keys(task)
        self.keys["questions"] = [item.keys for item in self.questions]
        self.columns = build_script_columns(script, task, self.questions)
        if total := self.headphone_total:
            score = WideColumn(label=total.label, question=HEADPHONE_SCORE)
            self.columns = [score if item.label == total.label else item for item in self.columns]

    def _add_file(self, source: str, question: ScriptQuestion) -> str:
        """Return the path of `source` in the study. A duplicate file name gets a subdirectory."""
        if source not in self.files:
            path = f"audio/{get_file_name(source)}"
            if path.casefold() in map(str.casefold, self.files.values()):
                path = f"audio/{len(self.files) + 1}/{get_file_name(source)}"
            self.files[source] = path
            lines = (line for line, key, value in question.fields if (key, value) == ("a", source))
            self.source_lines[source] = next(lines, question.line)
        return self.files[source]

    def _convert_questions(self) -> None:
        used_names, exit_pages = set(RESERVED_QUESTION_NAMES), find_exit_pages(self.script)
        clips = {trial.audio for trial in self.trials}
        audio_pages = {item.page for item in self.script.questions if item.audio and item.page}
        for question in self.script.questions:
            if question.type == "jump":
                continue
            if question is self.headphone_total:
                message = f'"{question.label:.60}" now holds the built-in headphone test\'s score.'
                remedy = "Its column in data.csv stays blank until you set `headphone_test`."
                self.script.add_note(question.line, message, remedy)
                continue
            if question in self.scale_names:
                self._add_trial_notes(question, self.scale_names[question])
                continue
            if question.type == "info":
                is_converted = question not in exit_pages and "{$" not in question.text
                is_converted &= clips.isdisjoint(question.audio) or question.block is None
                self.pages += [question] if is_converted else []
            elif question.audio or question.page in audio_pages or is_headphone_check(question):
                is_converted = False
            else:
                questions = list(convert_question(question, used_names))
                self.questions += questions
                first_item = question.items_or_blank[0]
                is_converted = bool(questions) or is_recruiter_id_item(question, first_item)
            if not is_converted:
                self.notes.append(diagnostics.describe_omitted_question(question))
                continue
            self.notes += diagnostics.describe_changes(question, is_rating=False)
            if question.block:
                message = "In this random block, only the clips are drawn and shuffled."
                remedy = "Its other questions and pages are shown to everyone, in order."
                self.script.add_note(question.block.line, message, remedy)
        for item in self.questions:
            if item.source.line > self.trials[0].line:
                item.keys["when"] = "after"
            if self.trials[0].line < item.source.line < self.trials[-1].line:
                message = "This question stood among the clips, and now comes after them."
                self.script.add_note(item.source.line, message, 'Or set when = "before".')

    def _add_trial_notes(self, question: ScriptQuestion, ratings: dict[RatingItem, str]) -> None:
        rated_numbers = {item.number for item in ratings}
        if question.type == "info":
            texts = [get_page_text(q) for q in self.task.tracks[0].questions if q.type == "info"]
            if get_page_text(question) not in texts or "{$" in question.text:
                message = "This text differs from the first clip's, and was not carried over."
                self.script.add_note(question.line, message, "All clips share one `question`.")
        elif not rated_numbers:
            message = f'"{question.label:.60}" is not among the scales, and was not carried over.'
            self.script.add_note(question.line, message, diagnostics.SCALES_REMEDY)
            return
        self.notes += diagnostics.describe_changes(question, is_rating=True)
        remedy = diagnostics.SCALES_REMEDY
        for number, row in enumerate(question.items, 1):
            if question.type in ("scale", "range") and number not in rated_numbers:
                self.script.add_note(row.line, "This item was not carried over.", remedy)
        for item, scale in ratings.items():
            reference = self.task.scales[scale]
            if question.audio[1:] and question.items[item.number - 1].text:
                message = "Each row's clip now has a page of its own, without the row's text."
                self.script.add_note(question.line, message, "Check the wording in the preview.")
            if item is reference and item.is_possibly_unordered:
                message = "These options became the ordered points of a scale, which are averaged."
                remedy = "If they are categories, count them in the export instead."
                self.script.add_note(question.line, message, remedy)
            if (item.question.text, item.anchors) != (reference.question.text, reference.anchors):
                message = f"This clip now has the wording of line {reference.question.line}."
                remedy = "All clips share one: reword it under [rating] so that it suits them all."
                self.script.add_note(question.line, message, remedy)

    def _build_blocks(self) -> None:
        blocks: list[dict[str, Any]] = []
        # Script line -> number of tracks that a participant has rated at that line.
        self.rated_counts: dict[int, int] = {}
        pages = {question.page or question: question for question in self.script.questions}
        page_counts = Counter(question.block for question in pages.values())
        rated_count = 0
        for section, group in groupby(self.task.tracks, lambda trial: trial.first_question.block):
            trials = list(group)
            block: dict[str, Any] = {"tracks": [trial.name for trial in trials]}
            sample_size = len(trials)
            if section is None:
                block["shuffle"] = False
                self.rated_counts |= {t.line: rated_count + n for n, t in enumerate(trials, 1)}
            elif section.count and section.count < page_counts[section]:
                sample_size = min(section.count, sample_size)
                block["per_participant"] = sample_size
                message = f'"random: begin {section.count}" was read as {sample_size} clips'
                message += " for each participant."
                self.script.add_note(section.line, message, "Correct the number if it is not.")
            rated_count += sample_size
            self.rated_counts[trials[-1].line] = rated_count
            blocks.append(block)
        if blocks[1:] or "shuffle" in blocks[0]:
            self.keys["blocks"] = blocks
        elif "per_participant" in blocks[0]:
            self.keys["tracks_per_participant"] = rated_count

    def _convert_info_pages(self) -> None:
        """Convert each info page to `instructions`, `debrief`, an `intro` or [[info_pages]]."""
        start_line, last_line = self.trials[0].line, self.trials[-1].line
        first_track_line = self.task.tracks[0].line
        pages, debrief_texts = [], []
        leading_pages = [page for page in self.pages if page.line < start_line]
        for page in reversed(self.pages):
            text = join_paragraphs(get_page_text(page))
            keys: dict[str, Any] = {"text": text}
            successor = next((q for q in self.questions if q.source.line > page.line), None)
            if successor and (page.line < start_line) != (successor.source.line < start_line):
                successor = None
            is_first = successor and successor is self.questions[0] and page.line < start_line
            if page.audio:
                keys = {"text": text or page.label, "file": self._add_file(page.audio[0], page)}
                if page.audio[1:]:
                    message = "Only this page's first clip was carried over."
                    remedy = "Give each a page in [[info_pages]]."
                    self.script.add_note(page.line, message, remedy)
            elif not text:
                continue
            elif successor and not is_first and not start_line < page.line < last_line:
                successor.keys["intro"] = join_paragraphs(text, successor.keys.get("intro"))
                continue
            elif page.line > last_line:
                debrief_texts.append(text)
                continue
            elif not successor and leading_pages and page is leading_pages[-1]:
                self.keys["instructions"] = text
                continue
            if page.line < start_line:
                keys["before"] = "questions" if is_first else "instructions"
            elif page.line > first_track_line:
                counts = (count for line, count in self.rated_counts.items() if line < page.line)
                keys["after"] = max(counts, default=0)
            pages.append(keys)
        self.keys["info_pages"] = pages[::-1]
        if debrief_texts:
            self.keys["debrief"] = join_paragraphs(*reversed(debrief_texts))
