"""Detection of a script's trials, and of its rating task: the trials that share their scales."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import PureWindowsPath
from urllib.parse import unquote

from analysis.core import export_schema
from analysis.core.names import TASTES, canonicalize_name
from analysis.psytoolkit.rating_items import CHOICE_TYPES, RatingItem, build_rating_items
from analysis.psytoolkit.script import Script, ScriptQuestion

_HEADPHONE_CHECK = re.compile(
    r"antiphase|huggins|headphone_?(check|test)|which\b.{0,40}\b(quietest|softest|hidden tone)",
    re.I,
)
PRACTICE_WORD = re.compile(
    r"practi[cs]e|example|training|warm_?up|esempio|(?<![a-z])prova(?![a-z])"
    r"|^(ex|prac|demo|train)(?=_?\d*$)",
    re.I,
)
MAX_PRACTICE = 20
_ANNOUNCEMENT = re.compile(r"practi[cs]e|warm.up|\bdi prova\b|\besempio\b", re.I)
_GENERIC_WORD = re.compile(
    r"[a-z]?|(trial|item|clip|track|sound|audio|music|stim(ulus)?|song|piece|round|block|question"
    r"|rating|rate|play|listen|brano|traccia|ascolto|di)s?"
)
MAX_SCALES = 30
_RESERVED_SCALE_NAMES = {*export_schema.COLUMNS[export_schema.TRACKS], "file", "csrf_token"}


@dataclass(eq=False)
class ScriptTrial:
    """One clip and its questions. `find_task` sets `name`, and `ratings` by scale name."""

    audio: str
    questions: list[ScriptQuestion]
    items: list[RatingItem]
    name: str = ""
    ratings: dict[str, RatingItem] = field(default_factory=dict)

    @property
    def first_question(self) -> ScriptQuestion:
        return self.questions[0]

    @property
    def line(self) -> int:
        return self.first_question.line

    @property
    def has_practice_label(self) -> bool:
        return bool(PRACTICE_WORD.search(self.first_question.label))

    @property
    def has_variable_audio(self) -> bool:
        return "{$" in self.audio

    @property
    def wording(self) -> frozenset[tuple[str, str]]:
        return frozenset(item.wording for item in self.items)

    @property
    def item_texts(self) -> frozenset[str]:
        return frozenset(text for _, text in self.wording)

    def add_questions(self, questions: list[ScriptQuestion], items: list[RatingItem]) -> None:
        self.questions += questions
        self.items += items


def get_file_name(source: str) -> str:
    """Return the last component of the path or URL `source`, as a portable file name."""
    path = unquote(re.split("[?#]", source)[0]) if "://" in source else source
    return re.sub(r'[<>:"|?*\x00-\x1f]', "_", PureWindowsPath(path).name).strip(". ") or "audio"


def is_headphone_check(question: ScriptQuestion) -> bool:
    text = " ".join([question.label, question.text, *question.audio])
    return bool(question.audio and question.type == "radio" and _HEADPHONE_CHECK.search(text))


def _split_by_item(question: ScriptQuestion) -> list[ScriptTrial]:
    """Return a trial per item if each item of `question` has its own clip; otherwise none."""
    clips = [item.content.audio for item in question.items]
    if question.type in CHOICE_TYPES or len(question.audio) < 2 or any(len(c) != 1 for c in clips):
        return []
    return [
        ScriptTrial(clips[item.number - 1][0], [question], [replace(item, text="")])
        for item in (build_rating_items(question) if clips else [])
    ]


def _group_by_clip(script: Script) -> list[ScriptTrial]:
    """Return a trial per clip, with its page and the following questions that recur after clips."""
    pages: dict[object, list[ScriptQuestion]] = {}
    for question in script.questions:
        if question.type not in ("set", "jump") and not is_headphone_check(question):
            pages.setdefault(question.page or question, []).append(question)
    trials: list[ScriptTrial] = []
    followers: dict[ScriptTrial, list[ScriptQuestion]] = {}
    for page in pages.values():
        if not any(question.audio for question in page):
            if trials and page[0].block is trials[-1].first_question.block:
                followers.setdefault(trials[-1], []).extend(page)
            continue
        if item_trials := [trial for question in page for trial in _split_by_item(question)]:
            trials += item_trials
            continue
        trials.append(ScriptTrial(next(item.audio[0] for item in page if item.audio), [], []))
        for question in page:
            if question.audio and question.audio[0] != trials[-1].audio:
                trials.append(ScriptTrial(question.audio[0], [], []))
            # A question with several clips is a comparison, not a rating.
            items = build_rating_items(question) if len(question.audio) < 2 else []
            trials[-1].add_questions([question], items)

    def get_key(question: ScriptQuestion) -> tuple[object, ...]:
        items = build_rating_items(question)
        return question.type, *([item.wording for item in items] or [(question.text, "")])

    counts = Counter(key for group in followers.values() for key in set(map(get_key, group)))
    for trial, questions in followers.items():
        for question in questions:
            is_first_rating = not trial.items and question.type in ("scale", "range")
            if question.type == "info" or not (is_first_rating or counts[get_key(question)] > 1):
                break
            trial.add_questions([question], build_rating_items(question))
    return trials


def find_trials(script: Script) -> list[ScriptTrial]:
    """Return the trials, merging those with one clip unless their questions are repeated."""
    trials: list[ScriptTrial] = []
    by_clip: dict[tuple[str, bool], list[ScriptTrial]] = {}
    for trial in _group_by_clip(script):
        clip_trials = by_clip.setdefault((trial.audio, trial.has_practice_label), [])
        wording = trial.wording
        peers = (trial for trial in clip_trials[-3:] if trial.wording.isdisjoint(wording))
        if target := next((t for t in peers if t is trials[-1] or (t.items and wording)), None):
            target.add_questions(trial.questions, trial.items)
        else:
            clip_trials.append(trial)
            trials.append(trial)
    return [trial for trial in trials if trial.items]


def _has_generic_practice_label(trial: ScriptTrial) -> bool:
    """Return whether the label has only practice and generic words, as in practice_trial_2."""
    remainder = PRACTICE_WORD.sub(" ", trial.first_question.label).lower()
    words = set(re.findall(r"[^\W\d_]+", remainder)) - set(trial.ratings)
    return trial.has_practice_label and all(map(_GENERIC_WORD.fullmatch, words))


def find_practice_trials(script: Script, trials: list[ScriptTrial]) -> list[ScriptTrial]:
    """Return the leading practice trials, which number less than half of `trials` plus one.

    A label that could be a clip's title needs an announcement, or a track with the same clip.
    """
    pages = [q for q in script.questions if q.type == "info" and q.line <= trials[0].line]
    is_announced = bool(pages and _ANNOUNCEMENT.search(pages[-1].text))
    track_clips = {trial.audio for trial in trials if trial.audio and not trial.has_practice_label}

    def is_confirmed(trial: ScriptTrial) -> bool:
        return trial.has_practice_label and (is_announced or trial.audio in track_clips)

    count = len(list(takewhile(_has_generic_practice_label, trials)))
    count = count or len(list(takewhile(is_confirmed, trials)))
    if not count and is_announced:
        block_start = next((n for n, trial in enumerate(trials) if trial.first_question.block), 0)
        count = block_start if block_start <= len(trials) / 2 else 0
    if count >= min(len(trials), len(trials) / 2 + 1):
        return []
    # A trial in the same random block as the first track is a track.
    block = trials[count].first_question.block
    practice = [t for t in trials[:count] if not block or t.first_question.block is not block]
    return practice[:MAX_PRACTICE]


@dataclass(frozen=True)
class RatingTask:
    scales: dict[str, RatingItem]
    tracks: list[ScriptTrial]
    practice: list[ScriptTrial]

    @property
    def points(self) -> range:
        return next(iter(self.scales.values())).points

    @property
    def trials(self) -> list[ScriptTrial]:
        return [*self.practice, *self.tracks]

    def is_reworded(self, trial: ScriptTrial) -> bool:
        """Return whether the wording of `trial` differs, ignoring numbers and anchor order."""

        def get_key(item: RatingItem) -> tuple[str, list[str]]:
            return item.wording[0], sorted(map(str.casefold, item.anchors))

        return any(get_key(trial.ratings[s]) != get_key(item) for s, item in self.scales.items())


def claim_name(text: str, used_names: set[str], fallback: str) -> str:
    """Convert `text` to a valid study.toml name that is not in `used_names`, and add it there."""
    stem = re.sub(r"\W+", "_", text)[:44].strip("_")
    stem = stem if re.match(r"[^\W\d_]", stem) else f"{fallback}_{stem}".strip("_")
    name, count = stem, 1
    while canonicalize_name(name) in used_names:
        count += 1
        name = f"{stem}_{count}"
    used_names.add(canonicalize_name(name))
    return name


def _find_tastes(text: str) -> set[str]:
    return {*map(canonicalize_name, re.findall(r"\w+", text))} & {*TASTES, "umami"}


def _compute_similarity(item: RatingItem, reference: RatingItem) -> float:
    """Return the similarity of two prompts, from 0 to 1; -1 if they name different tastes."""
    reference_prompt, prompt = reference.wording[0], item.wording[0]
    reference_tastes, tastes = _find_tastes(reference_prompt), _find_tastes(prompt)
    if not reference.text and reference_tastes and tastes and reference_tastes.isdisjoint(tastes):
        return -1
    return SequenceMatcher(None, prompt[:300], reference_prompt[:300]).ratio()


def _align_direction(item: RatingItem, reference: RatingItem) -> RatingItem:
    """Return `item` with its values reversed if its anchors are those of `reference` in reverse."""
    anchors = list(map(str.casefold, item.anchors))
    reference_anchors = list(map(str.casefold, reference.anchors))
    if anchors == reference_anchors or anchors[::-1] != reference_anchors:
        return item
    return replace(item, stored_values=tuple(item.stored_values or item.points)[::-1])


def _match_items(
    trial: ScriptTrial, references: list[RatingItem], min_similarity: float
) -> list[RatingItem] | None:
    """Return the item of `trial` that matches each of `references`; None if one has no match."""
    pool, matches = list(trial.items), []
    for reference in references:
        prompt, text = reference.wording
        candidates = [i for i in pool if i.points == reference.points and i.wording[1] == text]
        match = next((item for item in candidates if item.wording[0] == prompt), None)
        if match is None and candidates:
            similarity = {i: _compute_similarity(i, reference) for i in candidates[:MAX_SCALES]}
            best_item = max(similarity, key=similarity.__getitem__)
            match = best_item if reference.text or similarity[best_item] >= min_similarity else None
        if match is None:
            return None
        pool.remove(match)
        matches.append(_align_direction(match, reference))
    return matches


def _derive_scale_name(items: list[RatingItem], is_only_scale: bool) -> str:
    """Derive a scale name from a taste word, the item text, the labels or the upper anchor."""
    item = items[0]
    end_labels = item.anchors if item.question.type == "range" else ()
    for text in (item.text,) if item.text else (item.question.text, " ".join(end_labels)):
        tastes = _find_tastes(text)
        if len(tastes) == 1 and (not is_only_scale or len(text) < 80):
            return tastes.pop()
    if item.text:
        return " ".join(item.text.lower().split()[:5])
    words = [re.findall(r"[^\W\d_]+", item.question.label.lower()) for item in items]
    if not is_only_scale and len(items) > 1 and words[0]:
        if len({tuple(label[-1:]) for label in words}) == 1 and len(words[0]) > 1:
            return str(words[0][-1])
        if len({tuple(label[:1]) for label in words}) == 1:
            return str(words[0][0])
    adjective = re.search(r"\bhow (?!much|well|do|would|is|did)(\w+)", item.question.text.lower())
    return adjective[1] if adjective else end_labels[-1].lower() if end_labels else ""


def _name_trials(trials: list[ScriptTrial]) -> None:
    """Name each trial by its labels' common prefix or, if that is not unique, by its file."""
    prefixes = []
    for trial in trials:
        labels = list(dict.fromkeys(item.question.label for item in trial.ratings.values()))
        columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*labels, strict=False))
        prefix = "".join(letters[0] for letters in columns)
        if len(labels) > 1 and "_" in prefix:
            prefix = prefix.rpartition("_")[0]
        prefixes.append(prefix)
    counts, used_names = Counter(prefixes), set[str]()
    for trial, prefix in zip(trials, prefixes, strict=True):
        stem = PureWindowsPath(get_file_name(trial.audio)).stem
        name = (prefix if prefix and counts[prefix] == 1 else stem)[:150]
        trial.name = f"{name}_line{trial.line}" if name in used_names else name
        used_names.add(trial.name)


def find_task(script: Script, *, without_audio: bool = False) -> RatingTask | None:
    """Return the task that most trials share. `without_audio` accepts any repeated question."""
    trials = find_trials(script)
    if not trials and without_audio:
        trials = [ScriptTrial("", [item], build_rating_items(item)) for item in script.questions]
        trials = [trial for trial in trials if trial.items]
    if not trials:
        return None
    counts = Counter(trial.wording for trial in trials)
    text_counts = Counter(trial.item_texts for trial in trials)
    ranks = [
        (counts[trial.wording], text_counts[trial.item_texts], len(trial.items)) for trial in trials
    ]
    main_trial = trials[ranks.index(max(ranks))]
    if not main_trial.audio and counts[main_trial.wording] < 2:
        return None
    points = Counter(item.points for item in main_trial.items).most_common(1)[0][0]
    references = [item for item in main_trial.items if item.points == points][:MAX_SCALES]
    # If every prompt is unique, as when it names the dish, match on the items and points alone.
    threshold = 0.0 if counts[main_trial.wording] == 1 else 0.93
    matches = {t: match for t in trials if (match := _match_items(t, references, threshold))}
    used_names = set(_RESERVED_SCALE_NAMES)
    names = [
        claim_name(_derive_scale_name(list(column), len(references) == 1), used_names, "score")
        for column in zip(matches[main_trial], *matches.values(), strict=True)
    ]
    for trial, rating_items in matches.items():
        trial.ratings = dict(zip(names, rating_items, strict=True))
    trials = list(matches)
    _name_trials(trials)
    practice = find_practice_trials(script, trials)
    return RatingTask(dict(zip(names, references, strict=True)), trials[len(practice) :], practice)
