"""Import notes for the script features that a study does not support."""

from collections.abc import Iterator

from analysis.core.study_files import MAX_BUTTONS
from analysis.psytoolkit.questions import is_recruiter_id_item
from analysis.psytoolkit.rating_items import CHOICE_TYPES, build_rating_items, sort_options
from analysis.psytoolkit.script import Note, ScriptItem, ScriptQuestion
from analysis.psytoolkit.task import RatingTask, is_headphone_check

SCALES_REMEDY = (
    "Every clip of a study is rated on the same scales, with the same points. Make another "
    "study for this, or use [[attention_checks]] if it is a check."
)
_REMEDY_BY_TYPE = {
    "set": "Compute it from the export; its column in data.csv stays blank.",
    "experiment": "Run it as a separate step, and link to it from the debrief.",
    "youtube": "Save its sound as a file, and add that to tracks.csv.",
    "rank": "Ask for each rank with a `choice` question.",
    "multiradio": "Ask each row as a `choice` question.",
}
_FIELD_NAMES = {"i": "image", "v": "video", "j": "jump", "b": "button text"}
_REMEDY_BY_OPTION = {
    "random": "Options and questions keep the order of study.toml. Ignore this, or reorder them.",
    "end": "No participant stops early. To exclude participants, use `answers` under [exclude].",
    "autoplay": "Participants press Play, as phones demand. There is nothing to do.",
}
_SUPPORTED_ATTRIBUTES = {"min", "max", "left", "right", "by", "require", "reverse", "score"}
# Display sizes are ignored without a note, because the pages are responsive.
_SUPPORTED_ATTRIBUTES |= {"w", "h", "width", "height", "size", "length", "start"}


def describe_omitted_question(question: ScriptQuestion) -> Note:
    """Return the note for a `question` that is not converted at all."""
    kind, remedy = f"{question.type:.30} question", _REMEDY_BY_TYPE.get(question.type)
    if is_headphone_check(question):
        kind = "headphone check"
        remedy = 'For the built-in one, set headphone_test = "screen_out" under [listening].'
    elif question.type == "info":
        kind = "page that depends on a jump, a variable or a clip"
        remedy = "If everyone should see it, add it to [[info_pages]]."
    elif question.type == "scale" and len(question.anchors) < 2:
        remedy = f'Declare "scale: {question.argument:.40}" with its anchors, and import again.'
    elif question.audio or (remedy is None and question.type in (*CHOICE_TYPES, "range", "scale")):
        remedy = SCALES_REMEDY
    remedy = remedy or "Add it by hand to [[questions]], if a type there suits it."
    return Note(question.line, f'"{question.label:.60}" ({kind}) was not carried over.', remedy)


def describe_trials(task: RatingTask) -> Iterator[Note]:
    """Yield notes on practice trials, tracks with a practice label and variable clips."""
    for trial in task.practice:
        remedy = "If it is a track, move its file from `practice` under [listening] to tracks.csv."
        yield Note(trial.line, "This became a practice trial, which is not analysed.", remedy)
    for trial in task.tracks:
        if trial.has_practice_label:
            label = trial.first_question.label
            message = f'"{label:.60}" became a track, though its label may mean practice.'
            remedy = "If it does, move its file from tracks.csv to `practice` under [listening]."
            yield Note(trial.line, message, remedy)
    for trial in task.trials:
        if trial.has_variable_audio:
            message = f'A variable chooses the clip "{trial.audio:.200}", which a study cannot do.'
            remedy = (
                "List each clip that it can be as a track in tracks.csv, in place of this one, "
                "and set `tracks_per_participant`."
            )
            yield Note(trial.line, message, remedy)


def _describe_fields(question: ScriptQuestion, is_rating: bool) -> Iterator[Note]:
    for line, key, value in question.fields:
        option, *arguments = value.lower().split() or [""]
        if key == "a":
            continue
        if key != "o":
            kind = _FIELD_NAMES.get(key, "line")
            message = f'The {kind} "{key}: {value:.60}" was not carried over.'
            yield Note(line, message, "If it matters, put it into words in study.toml.")
        elif option == "random" and is_rating and question.audio[1:]:
            message = "The rows' random order was not carried over."
            yield Note(line, message, "Remove `shuffle = false` under [[blocks]].")
        elif option == "random" and is_rating and question.type not in CHOICE_TYPES:
            message = '"o: random" became shuffle_scales: one random order for each participant.'
            yield Note(line, message, "Set it to false for a fixed order.")
        elif option == "free" and is_rating:
            yield Note(line, "Ratings can't be left blank here.", "Say so in the instructions.")
        elif arguments or option not in ("free", "require", "requie"):
            remedy = _REMEDY_BY_OPTION.get(option, "Check in the preview whether it matters.")
            yield Note(line, f'The option "o: {value:.40}" was not carried over.', remedy)


def _describe_item(question: ScriptQuestion, item: ScriptItem) -> Iterator[Note]:
    if is_recruiter_id_item(question, item):
        remedy = (
            "Fill in [recruitment] at the top of study.toml: the ID is then read from the link, "
            "and kept out of every export. Until then no ID is collected."
        )
        yield Note(question.line, f'"{question.label:.60}" asks for a recruiter\'s ID.', remedy)
    if "start" in item.attributes:
        message = "The starting value was not carried over: nothing is preselected."
        yield Note(item.line, message, "Mention it when you compare with old data.")
    if "score" in item.attributes and question.type not in ("scale", *CHOICE_TYPES):
        message = "The option's score was not carried over: data.csv holds 1 or 0 for it."
        yield Note(item.line, message, "Recode it in your analysis.")
    for name in sorted(item.attributes.keys() - _SUPPORTED_ATTRIBUTES):
        remedy = "Check in the preview whether it matters."
        if name == "other":
            remedy = "For the text box, add a `text` question with `show_if`."
        yield Note(item.line, f"The item's {{{name:.30}}} was not carried over.", remedy)


def _describe_anchors(question: ScriptQuestion, is_rating: bool) -> Iterator[Note]:
    """Yield notes on lost anchors, such as the images of the Self-Assessment Manikin."""
    sliders = question.items if question.type == "range" else []
    for anchor in [*question.anchors, *(end for item in sliders for end in item.end_labels)]:
        for kind in anchor.content.dropped_elements:
            message = f"The {kind} in this label was not carried over."
            yield Note(anchor.line, message, "Put it into words.")
    point_counts = {item.number: len(item.points) for item in build_rating_items(question)}
    for number, item in enumerate(sliders, 1):
        if number not in point_counts and not is_rating:
            message = "This slider became a number field, and its labels were not carried over."
            yield Note(item.line, message, "Put them into the question's `text`.")
    point_count = max(point_counts.values(), default=0) if is_rating else len(question.anchors)
    if question.type != "range" and point_count > MAX_BUTTONS:
        message = f"More than {MAX_BUTTONS} points became a slider, with labels only at its ends."
        yield Note(question.line, message, "Explain the other points in the question's text.")


def describe_changes(question: ScriptQuestion, is_rating: bool) -> Iterator[Note]:
    """Yield notes on the features that a converted `question` loses."""
    line = question.line
    yield from _describe_fields(question, is_rating)
    for item in question.items:
        yield from _describe_item(question, item)
    yield from _describe_anchors(question, is_rating)
    contents = [question.content, *(item.content for item in question.items)]
    for kind in dict.fromkeys(kind for content in contents for kind in content.dropped_elements):
        yield Note(line, f"The {kind} in the text was not carried over.", "Put it into words.")
    if any(content.has_emphasis for content in contents):
        yield Note(line, "Bold, italics and colours became plain text.", "Reword it if need be.")
    if any("{$" in content.text for content in contents):
        yield Note(line, "The text shows a variable, which stays as typed.", "Reword it.")
    order = sort_options(question) if question.type == "scale" or is_rating else []
    if question.type in ("scale", *CHOICE_TYPES) and order != sorted(order):
        message = "The options are now shown from the lowest value to the highest."
        yield Note(line, message, "data.csv keeps the script's values.")
    if is_rating and any(rating_item.opt_outs for rating_item in build_rating_items(question)):
        message = 'An option such as "Don\'t know" was not carried over: it is no point of a scale.'
        yield Note(line, message, "Ask participants to give their best guess.")
    for rating_item in build_rating_items(question) if question.type == "range" else []:
        item, points = question.items_or_blank[rating_item.number - 1], rating_item.points
        if item.get_number("by") not in (None, 1) or (item.get_number("min") or 0) != points[0]:
            message = f"The slider has the whole steps {points[0]} to {points[-1]} here."
            yield Note(item.line, message, "data.csv keeps the script's units; check the ends.")
