"""Summaries and warnings for a valid study."""

from analysis.core.errors import Problem
from analysis.core.formatting import format_count, format_list
from analysis.core.study_files import STUDY_FILE
from study_app.catalog.design import Design
from study_app.catalog.queries import Study
from study_app.schema.keys import Text, find_values, format_key
from study_app.translations.strings import InterfaceString, find_missing_strings
from study_app.translations.table_writer import get_table_name

NOTICEABLE_SPREAD_LU = 6
_MAX_STRINGS_LISTED = 20
_PLACEHOLDER_CODES = {"YOUR-CODE", "ANOTHER-CODE"}


def describe_study(study: Study) -> list[str]:
    """Return the summary and warning lines that `load` prints for `study`."""
    design = study.design
    counts = " or ".join(map(str, sorted(set(design.trial_counts.values()))))
    tasks = {
        block: design.get_task(block).describe_block(block) for block in design.blocks.values()
    }
    lines = [f"Loaded {study.slug}: {len(design.tracks)} tracks, {counts} for each participant"]
    if len(set(tasks.values())) == 1 and not design.spec.groups:
        lines[0] += f", {next(iter(tasks.values()))}."
    else:
        lines[0] += "."
        for block, task in tasks.items():
            trials = format_count(
                block.trial_count, "practice trial" if block.spec.practice else "trial"
            )
            groups = f", for {format_list(block.spec.groups)}" if block.spec.groups else ""
            lines.append(f"  {block.name}: {trials}{groups}, {task}.")
    audio = {track.name: track.audio for track in design.tracks if track.audio}
    levels = sorted((a.loudness_lufs, n) for n, a in audio.items() if a.loudness_lufs is not None)
    if len(levels) == 1:
        lines.append(f"Loudness: {levels[0][0]:.1f} LUFS.")
    elif levels:
        (low, quietest), (high, loudest) = levels[0], levels[-1]
        lines.append(
            f"Loudness: {low:.1f} LUFS ({quietest}) to {high:.1f} LUFS ({loudest}), "
            f"a spread of {high - low:.1f} LU."
        )
        if high - low > NOTICEABLE_SPREAD_LU:
            remedy = "To even it, set normalize_lufs under [listening]."
            lines.append(f"Loudness sways ratings. {remedy}")
    names_by_signature: dict[str, str] = {}
    for name, track_audio in audio.items():
        # Tracks may share audio in order to differ in something else, such as the sample.
        track = design.tracks_by_name[name]
        signature = f"{track_audio.sha256} {track.image} {track.condition} {track.other_columns}"
        if (first_name := names_by_signature.setdefault(signature, name)) != name:
            lines.append(f"{name} has the same audio as {first_name}.")
    for page_type in design.page_types.values():
        lines += page_type.list_load_remarks()
    lines += [
        f"The table for {language!r} is unused. To use it, add the code to `languages`."
        for language in design.translations
        if language not in design.spec.languages
    ]
    return [*lines, *list_untranslated_texts(design), *map(str, find_opening_problems(design))]


def list_untranslated_texts(design: Design) -> list[str]:
    if len(design.spec.languages) == 1:
        return []
    # An option such as "No" may well be the same in two languages.
    texts = find_values(design.spec, Text)
    keys = [format_key(p) for p, text in texts if isinstance(text, str) and "options" not in p]
    message = f"These texts have one version for all languages: {format_list(keys, 6)}."
    return [message] if keys else []


def find_opening_problems(design: Design) -> list[Problem]:
    """Find everything that prevents the study from being opened."""
    missing_strings = find_missing_strings(design.spec.languages, design.translations)
    problems = [describe_missing_strings(*item) for item in missing_strings.items()]
    return find_placeholders(design) + problems


def describe_missing_strings(language: str, strings: list[InterfaceString]) -> Problem:
    texts = (f"“{s.english}”" + (f" ({s.plural_form})" if s.plural_form else "") for s in strings)
    count_text = format_count(len(strings), "missing string")
    message = (
        f"A study can't open with missing strings, and {language!r} has {count_text}: "
        f"{format_list(texts, _MAX_STRINGS_LISTED)}."
    )
    remedy = (
        f"Run `seasoning translate DIR {language}`, fill in the blank cells of this table, "
        "and load the study again."
    )
    return Problem(message, remedy, get_table_name(language))


def find_placeholders(design: Design) -> list[Problem]:
    """Find template text that participants must never see. A study with any can't be opened."""
    spec, messages = design.spec, {}
    if design.consent.is_placeholder:
        messages["consent"] = "The consent text is still the placeholder"
    if spec.recruitment and _PLACEHOLDER_CODES.intersection(spec.recruitment.codes.values()):
        messages["recruitment.codes"] = "A completion code is still the placeholder"
    remedy = "Replace it and load the study again."
    return [
        Problem(f"{message}, so the study can only be a draft.", remedy, STUDY_FILE, key=key)
        for key, message in messages.items()
    ]
