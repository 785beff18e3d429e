"""Find groups and blocks that cannot work together, or with the tracks."""

import difflib
from collections.abc import Iterator

from analysis.core.study_files import TRACKS_FILE
from study_app.catalog.design import Design
from study_app.schema.keys import Contradiction, check_group_names, find_duplicates
from study_app.schema.spec import MAX_TRIALS_PER_PARTICIPANT

_DEPENDENCIES = (TRACKS_FILE, "blocks", "tracks_per_participant")
# Per block, since each suggestion compares a name with every unlisted track.
_MAX_SUGGESTIONS = 5


def check_groups(design: Design) -> Iterator[Contradiction]:
    spec = design.spec
    for name in find_duplicates(group.casefold() for group in spec.groups):
        yield Contradiction("groups", f"{name!r} is listed twice. Rename one.")
    if len(spec.groups) == 1:
        yield Contradiction("groups", "List at least two groups, or remove this key.")
    if "group" in spec.quota_by and not spec.groups:
        yield Contradiction("quota_by", "The study has no `groups`. Add them.", ("groups",))
    unknown_groups = [
        contradiction
        for number, block in enumerate(spec.blocks, 1)
        for contradiction in check_group_names(
            f"blocks[{number}].groups", block.groups, spec.groups
        )
    ]
    yield from unknown_groups
    scored_blocks = [block for block in spec.blocks if not block.practice]
    if spec.blocks and not scored_blocks:
        yield Contradiction("blocks", "Every block is practice. Add one that is not.")
    # A misspelt group explains why the real one has no block.
    elif spec.blocks and not unknown_groups:
        for group in spec.groups:
            if not any(group in (block.groups or [group]) for block in scored_blocks):
                message = f"The group {group!r} has no block. Add it to a block's `groups`."
                yield Contradiction("groups", message, ("blocks",))


def check_blocks(design: Design) -> Iterator[Contradiction]:
    spec = design.spec
    if spec.blocks and spec.tracks_per_participant:
        message = "With [[blocks]], each has its own `per_participant`. Remove this key."
        yield Contradiction("tracks_per_participant", message)
    names = [block.name or f"block_{number}" for number, block in enumerate(spec.blocks, 1)]
    for name in find_duplicates(name.casefold() for name in names):
        yield Contradiction("blocks", f"Two blocks are called {name!r}. Give each its own `name`.")
    listed_names = {name for block in spec.blocks for name in block.tracks}
    unlisted_names = [n for n in design.tracks_by_name if spec.blocks and n not in listed_names]
    suggested_names = set[str]()
    for block in design.blocks.values() if spec.blocks else ():
        key, duplicates = f"{block.key}.tracks", find_duplicates(block.spec.tracks)
        for name in duplicates:
            yield Contradiction(key, f"The track {name!r} is listed twice. Remove one.")
        unknown_names = [name for name in block.spec.tracks if name not in design.tracks_by_name]
        for index, name in enumerate(unknown_names):
            candidates = unlisted_names if index < _MAX_SUGGESTIONS else []
            suggested_names.update(matches := difflib.get_close_matches(name, candidates, n=1))
            remedy = f"Did you mean {matches[0]!r}?" if matches else "Make the two agree."
            message = f"The track {name!r} is not in tracks.csv. {remedy}"
            yield Contradiction(key, message, _DEPENDENCIES)
        if not (duplicates or unknown_names):
            for contradiction in (*block.find_contradictions(), *block.check_samples()):
                yield contradiction._replace(key=f"{block.key}.{contradiction.key}")
    for name in (name for name in unlisted_names if name not in suggested_names):
        message = f"The track {name!r} is in no block. Add it to one, or remove its row."
        yield Contradiction("blocks", message, _DEPENDENCIES)
    yield from _check_trial_count(design)


def _check_trial_count(design: Design) -> Iterator[Contradiction]:
    limit, track_count = MAX_TRIALS_PER_PARTICIPANT, len(design.tracks)
    group_blocks = map(design.list_group_blocks, design.trial_counts)
    # `Block.find_contradictions` reports a block whose own count is impossible.
    trial_count = max(
        sum(b.trial_count for b in blocks if b.has_valid_trial_count or not design.spec.blocks)
        for blocks in group_blocks
    )
    if design.spec.blocks and trial_count > limit:
        message = (
            f"A participant would get {trial_count:,} trials. "
            f"Set the blocks' `per_participant` so that they add up to {limit} or fewer."
        )
        yield Contradiction("blocks", message, _DEPENDENCIES)
    elif not design.spec.blocks and trial_count > (limit := min(limit, track_count)):
        message = (
            f"Each participant would rate {trial_count} of the {track_count} tracks in "
            f"tracks.csv. Set it to {limit} or fewer."
        )
        yield Contradiction("tracks_per_participant", message, _DEPENDENCIES)
