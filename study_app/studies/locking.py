"""Detect changes to the keys and tracks that are locked once a study has ratings."""

import re
from typing import Any

from analysis.core.errors import Problem
from analysis.core.formatting import format_list
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE, StrictModel
from study_app.catalog.design import Design
from study_app.schema.blocks import SAMPLE
from study_app.schema.keys import AudioFile, Text, find_values, format_key, set_value
from study_app.schema.spec import UNLOCKED_KEYS

_INDEX = re.compile(r"\[\d+\]")
_MAX_VALUE_LENGTH = 80
_CHECKSUM_LENGTH = 64


def _collect_locked_values(design: Design) -> dict[str, Any]:
    """Return each locked key's value, with texts removed and audio files as their checksums."""
    keys = design.spec.model_dump(exclude={"slug", *UNLOCKED_KEYS})
    for path, _text in find_values(design.spec, Text):
        set_value(keys, path, None)
    for path, _name in find_values(design.spec, AudioFile):
        set_value(keys, path, design.media[format_key(path)].sha256)
    keys["tracks_per_participant"] = None if design.spec.blocks else design.trial_count
    for name in [name for name in keys if isinstance(getattr(design.spec, name), StrictModel)]:
        keys |= {f"{name}.{key}": value for key, value in keys.pop(name).items()}
    for number, block_keys in enumerate(keys.pop("blocks"), 1):
        keys |= {f"blocks[{number}].{key}": value for key, value in block_keys.items()}
    keys["blocks"] = list(design.blocks) if design.spec.blocks else []
    page_types = design.page_types.values()
    unlocked_keys = {key for page_type in page_types for key in page_type.unlocked_keys}
    keys = {k: value for k, value in keys.items() if _INDEX.sub("", k) not in unlocked_keys}
    for page_type in page_types:
        keys |= page_type.get_locked_values()
    return keys


def _describe_change(key: str, old: Any, new: Any) -> str:
    if key.endswith(".options") and isinstance(old, int):
        return f"The number of options changes from {old} to {new}."
    if isinstance(old, dict) and isinstance(new, dict):
        names = [repr(name) for name in old | new if old.get(name) != new.get(name)]
        return f"This changes for {format_list(names, 6)}."
    texts = _format_value(old), _format_value(new)
    return "This changes from {} to {}.".format(*texts) if all(texts) else "This changes."


def _format_value(value: Any) -> str | None:
    """Return None unless `value` is a scalar or a list of names, as study.toml has it."""
    is_list = isinstance(value, list)
    is_names = is_list and all(isinstance(v, str) and len(v) != _CHECKSUM_LENGTH for v in value)
    if not is_names and not isinstance(value, str | int | float | None):
        return None
    if value is None or value == []:
        return "none"
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else text[:_MAX_VALUE_LENGTH] + "…"


def find_design_changes(old: Design, new: Design) -> list[Problem]:
    """Return a problem, without a remedy, for each locked key or track that differs."""
    old_values, new_values = _collect_locked_values(old), _collect_locked_values(new)
    changes = [
        Problem(_describe_change(key, value, new_values[key]), file=STUDY_FILE, key=key)
        for key, value in old_values.items()
        if new_values.get(key, value) != value
    ]
    # A participant's stored sequence must not name a page that is gone.
    if not changes and old.timeline.keys() != new.timeline.keys():
        changes.append(Problem("A page is added or removed.", file=STUDY_FILE, key="blocks"))
    columns = [c for page_type in old.page_types.values() for c in page_type.list_locked_columns()]
    columns += [SAMPLE]
    old_tracks = {track.name: track for track in old.tracks}
    new_tracks = {track.name: track for track in new.tracks}
    for name in old_tracks | new_tracks:
        before, after = old_tracks.get(name), new_tracks.get(name)
        if before is None or after is None:
            change = "is new" if before is None else "is gone"
        elif (before.audio and before.audio.sha256) != (after.audio and after.audio.sha256):
            change = "has other audio"
        elif (before.targets, before.condition) != (after.targets, after.condition):
            change = "has other targets or another condition"
        elif (before.image and before.image.sha256) != (after.image and after.image.sha256):
            change = "has another image"
        elif column := next((c for c in columns if before.get_text(c) != after.get_text(c)), None):
            change = f"has another value in {column!r}"
        else:
            continue
        changes.append(Problem(f"The track {name!r} {change}.", file=TRACKS_FILE))
    return changes
