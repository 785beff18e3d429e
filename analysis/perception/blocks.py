"""An export's blocks, the selection that is analysed, and the sentences that describe it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from analysis.core.export_schema import CHOICES, PAIRED_COMPARISONS
from analysis.core.formatting import format_list

RATING_TASK = "rating"
# The responses of each other task, and their file.
_RESPONSES = {
    "forced_choice": f"choices ({CHOICES})",
    "paired_comparison": f"paired comparisons ({PAIRED_COMPARISONS})",
}
_DEFAULT_NAME = re.compile(r"block_\d+")


@dataclass(frozen=True)
class BlockFacts:
    """An item of `blocks` in study.json. Empty `groups` mean all, and empty `scales` no ratings."""

    name: str
    task: str
    tracks: list[str]
    groups: list[str] = field(default_factory=list)
    scales: list[str] = field(default_factory=list)
    lowest_point: int = 1
    highest_point: int = 7
    options: list[str] = field(default_factory=list)
    rating_texts: dict[str, str] = field(default_factory=dict)

    @property
    def rating_range(self) -> tuple[int, int]:
        return self.lowest_point, self.highest_point

    def has_same_question(self, other: BlockFacts) -> bool:
        first, second = (
            (b.task, set(b.options), set(b.scales), b.rating_range, b.rating_texts)
            for b in (self, other)
        )
        return first == second

    def describe_responses(self) -> str:
        return _RESPONSES.get(self.task, f"{self.task.replace('_', ' ')} responses")


def _format_names(noun: str, names: list[str]) -> str:
    """Return a phrase such as: the blocks “a” and “b”."""
    return f"the {noun}{'s' * (len(names) > 1)} {format_list((f'“{n}”' for n in names), 50)}"


@dataclass(frozen=True)
class BlockSelection:
    """`selected` are those of the study's `blocks` that are analysed. `groups` are the study's."""

    blocks: list[BlockFacts]
    selected: list[BlockFacts]
    groups: list[str]

    @property
    def names(self) -> list[str]:
        return [block.name for block in self.selected]

    @property
    def tracks(self) -> set[str]:
        return {track for block in self.selected for track in block.tracks}

    @property
    def first_rating_block(self) -> BlockFacts | None:
        return next((block for block in self.blocks if block.task == RATING_TASK), None)

    @property
    def is_partial(self) -> bool:
        return len(self.selected) < len(self.blocks)

    @property
    def tracks_by_group(self) -> dict[str, frozenset[str]]:
        """The selected tracks of each group that gets a selected block."""
        blocks_by_group = {
            group: [block for block in self.selected if group in (block.groups or self.groups)]
            for group in self.groups
        }
        return {
            group: frozenset(track for block in blocks for track in block.tracks)
            for group, blocks in blocks_by_group.items()
            if blocks
        }

    @property
    def omitted_groups(self) -> list[str]:
        return [group for group in self.groups if group not in self.tracks_by_group]

    @property
    def has_group_tracks(self) -> bool:
        """Whether the analysed groups differ in their tracks."""
        return len(set(self.tracks_by_group.values())) > 1

    def describe_selection(self) -> Iterable[str]:
        """Yield the sentences that say which ratings were analysed, unless that is evident."""
        blocks = _format_names("block", self.names)
        if len(self.selected) > 1:
            if self.is_partial or not all(map(_DEFAULT_NAME.fullmatch, self.names)):
                is_alike = all(block.has_same_question(self.selected[0]) for block in self.selected)
                caveat = "" if is_alike else ", although their tasks or wording differ"
                yield f"The ratings of {blocks} were pooled{caveat}."
        elif self.is_partial:
            yield f"The ratings of {blocks} were analysed."
        if names := [b.name for b in self.blocks if b.scales and b not in self.selected]:
            yield f"Those of {_format_names('block', names)} were not analysed."
        if groups := self.omitted_groups:
            yield f"Participants in {_format_names('group', groups)} gave none of these ratings."

    def describe_cautions(self) -> Iterable[str]:
        if any(block.scales and block not in self.selected for block in self.blocks):
            yield " ".join([*self.describe_selection(), "To choose, use --block NAME."])
        elif sentences := " ".join(self.describe_selection()):
            yield sentences
        names_by_responses: dict[str, list[str]] = {}
        for block in self.blocks:
            if block.task != RATING_TASK:
                names_by_responses.setdefault(block.describe_responses(), []).append(block.name)
        if phrases := format_list(
            f"the {responses} of {_format_names('block', names)}"
            for responses, names in names_by_responses.items()
        ):
            yield f"In the export, but not analysed yet: {phrases}."
        if self.has_group_tracks:
            yield (
                "The groups had different tracks, so a difference between such tracks may come "
                "from anything else in which the groups differ."
            )
