"""Selection of the blocks whose ratings can be analysed as one set.

Blocks are pooled if they ask the same, and no participant can rate a track in two of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from analysis.core import export_schema as schema
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import find_name
from analysis.core.tables import Table
from analysis.perception.blocks import RATING_TASK, BlockFacts, BlockSelection
from analysis.perception.study import ReadOptions


def _find_names(options: ReadOptions, names: Sequence[str], path: Path) -> list[str]:
    """Return the `names` that --block gives, in the order of `names`."""
    matches = {name: find_name(name, names) for name in options.block}
    unknown_names = [name for name, match in matches.items() if match is None]
    if not unknown_names:
        return [name for name in names if name in matches.values()]
    if options.is_block_optional:
        return []
    remedy = f"Choose from: {', '.join(names)}." if names else "Leave out --block."
    message = '--block: this source has no block "{}" with ratings.'
    raise InputError(*(Problem(message.format(name), remedy, path) for name in unknown_names))


def reject_block_option(options: ReadOptions, path: Path) -> None:
    """Raise `InputError` if --block is given for the source `path`, which has no blocks."""
    _find_names(options, [], path)


def _find_conflict(first: BlockFacts, second: BlockFacts) -> str | None:
    """Return why the two blocks' ratings cannot be one set, whatever their wording, or None."""
    if first.rating_range != second.rating_range:
        return "their scales have different points"
    if set(first.scales) != set(second.scales):
        return "they have different scales"
    shares_group = not (first.groups and second.groups) or set(first.groups) & set(second.groups)
    if shares_group and (tracks := sorted(set(first.tracks) & set(second.tracks))):
        return f'a participant can rate "{tracks[0]}" in both'
    return None


def _choose_default_blocks(rated_blocks: list[BlockFacts]) -> list[BlockFacts]:
    """Return the first rating block, with all blocks that ask the same if no two conflict."""
    first = next((block for block in rated_blocks if block.task == RATING_TASK), rated_blocks[0])
    similar_blocks = [block for block in rated_blocks if block.has_same_question(first)]
    has_conflict = any(_find_conflict(*pair) for pair in combinations(similar_blocks, 2))
    return [first] if has_conflict else similar_blocks


def select_blocks(
    blocks: list[BlockFacts], groups: list[str], options: ReadOptions, path: Path
) -> BlockSelection:
    """Choose among a study's `blocks`, by --block or by default."""
    rated_blocks = {block.name: block for block in blocks if block.scales}
    if not rated_blocks:
        responses = format_list(dict.fromkeys(block.describe_responses() for block in blocks))
        message = f"This study asks for no ratings, and its {responses} are not analysed yet."
        remedy = "They are in the study's export, which a statistics program can read."
        raise InputError(Problem(message, remedy, path))
    selected_blocks = [rated_blocks[name] for name in _find_names(options, [*rated_blocks], path)]
    for first, second in combinations(selected_blocks, 2):
        if conflict := _find_conflict(first, second):
            message = f'--block: "{first.name}" and "{second.name}" cannot be pooled: {conflict}.'
            raise InputError(Problem(message, "Analyse one at a time.", path))
    selected_blocks = selected_blocks or _choose_default_blocks([*rated_blocks.values()])
    return BlockSelection(blocks, selected_blocks, groups)


def _keep_block_rows(table: Table, header: str, names: Sequence[str]) -> Table:
    return replace(table, frame=table.frame[table.frame[header].map(unescape_formula).isin(names)])


def _drop_trial_columns(table: Table) -> Table:
    """Drop the site's columns that could be constant within a participant but describe a trial."""
    return replace(table, frame=table.frame.drop(columns=["block", "sample"], errors="ignore"))


def select_declared_rows(table: Table, selection: BlockSelection) -> Table:
    """Return the rows of an export's ratings `table` that belong to the selected blocks."""
    if len(selection.blocks) > 1:
        (header,) = table.require("block")
        names = table.frame[header].drop_duplicates().map(unescape_formula)
        declared_names = [block.name for block in selection.blocks]
        if len(unknown_names := names[~names.isin(declared_names)]):
            message = f'{schema.STUDY} has no block "{unknown_names.iloc[0]}".'
            remedy = f"Use one of: {', '.join(declared_names)}."
            raise InputError(Problem(message, remedy, table.path, unknown_names.index[0], header))
        table = _keep_block_rows(table, header, selection.names)
    return _drop_trial_columns(table)


def select_undeclared_rows(table: Table, options: ReadOptions) -> tuple[Table, list[str]]:
    """Apply --block to a long `table` that no study.json describes. Return it with any notes.

    Another program's `block` column selects rows only on request.
    """
    is_site_table = set(schema.COLUMNS[schema.RATINGS]) <= set(table.frame)
    if not (is_site_table or options.block):
        return table, []
    header = table.find_header("block")
    all_names = list(map(unescape_formula, table.frame[header].unique())) if header else []
    notes = []
    if header and (names := _find_names(options, sorted(all_names), table.path)):
        table = _keep_block_rows(table, header, names)
        notes.append(f"On request, the only blocks read are {format_list(names, 100)}.")
    elif is_site_table and len(all_names) > 1:
        message = (
            f"These ratings are from the blocks {format_list(sorted(all_names))}, and only "
            f"{schema.STUDY} says whether those ask the same."
        )
        remedy = "Analyse the whole export, or name the blocks to pool with --block A,B."
        raise InputError(Problem(message, remedy, table.path))
    elif not header:
        reject_block_option(options, table.path)
    return _drop_trial_columns(table) if is_site_table else table, notes


def reject_choice_table(table: Table) -> None:
    """Raise `InputError` if `table` is an export's table of choices or of paired comparisons."""
    if {"option_order", "preference_score"} & set(table.frame) and "block" in table.frame:
        message = "This table has choices or paired comparisons, which are not analysed yet."
        remedy = "Open it in a statistics program. For any ratings, name the whole export."
        raise InputError(Problem(message, remedy, table.path))
