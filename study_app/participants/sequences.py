"""Assign a participant's group, orders and page sequence, and later their stimuli."""

from collections.abc import Collection
from functools import partial
from random import Random
from typing import Any

import numpy as np

from study_app.catalog.design import Design
from study_app.counterbalancing import LevelDrawer, build_latin_row, count_latin_rows
from study_app.participants.counts import GROUP_FACTOR, StudyCounts, format_stratum
from study_app.schema.blocks import Block
from study_app.schema.participant import Participant


def has_initial_assignment(design: Design) -> bool:
    """Return whether `assign_sequence` draws anything that the balance counts."""
    spec, blocks = design.spec, design.blocks.values()
    has_orders = spec.block_order == "counterbalanced" or any(b.has_levels for b in blocks)
    return bool(spec.groups) or has_orders or design.serves_samples


def _order_blocks(design: Design, group: str | None, drawer: LevelDrawer) -> list[Block[Any]]:
    # A practice block stays in front of the scored block that follows it in study.toml.
    units: list[list[Block[Any]]] = [[]]
    for block in design.list_group_blocks(group):
        units[-1].append(block)
        if not block.spec.practice:
            units.append([])
    trailing_practice = units.pop()
    if design.spec.block_order == "shuffled":
        drawer.random.shuffle(units)
    elif design.spec.block_order == "counterbalanced" and len(units) > 1:
        row = drawer.draw_level(f"/blocks/{group or ''}", count_latin_rows(len(units)))
        units = [units[index] for index in build_latin_row(len(units), row)]
    return [block for unit in (*units, trailing_practice) for block in unit]


def assign_sequence(
    design: Design,
    participant: Participant,
    counts: StudyCounts | None,
    random: Random,
    open_groups: Collection[str | None] = (),
) -> None:
    """Put `participant` on the first page of their own sequence. The caller updates `counts`.

    The group is one of `open_groups`, or of all. Without `counts`, draws are independent.
    """
    spec, drawer = design.spec, LevelDrawer(random)
    language = participant.language if "language" in spec.balance_by else None
    is_balanced = spec.assignment == "balanced"
    participant.group = None
    if spec.groups:
        if counts and is_balanced:
            drawer.get_counts = partial(counts.get_level_counts, format_stratum(language, None))
        candidates = [index for index, group in enumerate(spec.groups) if group in open_groups]
        index = drawer.draw_level(GROUP_FACTOR, len(spec.groups), candidates)
        participant.group = spec.groups[index]
    balanced_group = participant.group if "group" in spec.balance_by else None
    participant.stratum = format_stratum(language, balanced_group)
    if counts and is_balanced:
        drawer.get_counts = partial(counts.get_level_counts, participant.stratum)
    blocks = _order_blocks(design, participant.group, drawer)
    for block in blocks:
        block.draw_levels(drawer)
    participant.levels, participant.stimuli = drawer.levels, {}
    participant.page_ids = design.build_sequence(participant.group, blocks)
    participant.page_id = participant.page_ids[0]
    # The experimenter needs the samples' order before the first trial.
    if design.serves_samples:
        assign_stimuli(design, participant, counts, random)


def assign_stimuli(
    design: Design, participant: Participant, counts: StudyCounts | None, random: Random
) -> None:
    """Draw the stimuli of `participant`'s blocks. Without `counts`, they are the first to draw."""
    stimuli = {}
    for block in design.list_group_blocks(participant.group):
        matrix = None
        if design.spec.assignment == "balanced" and counts:
            matrix = counts.get_stimulus_counts(participant.stratum, block)
        elif design.spec.assignment == "balanced":
            matrix = np.zeros(block.count_shape, np.int32)
        stimuli[block.name] = block.draw_stimuli(matrix, participant.levels, random)
    participant.stimuli = stimuli
