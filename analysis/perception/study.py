"""A study's data, independent of the source format."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.core.export_schema import StudyMetadata
from analysis.core.formatting import format_list
from analysis.core.inference import Array
from analysis.perception.blocks import BlockSelection
from analysis.perception.ratings import Ratings

# Values of `reason` in `RatingDataset.left_out`. EXCLUDED is followed by the stored exclusion text.
UNFINISHED = "Did not finish."
SCREENED_OUT = "Screened out."
TEST_RESPONSE = "Preview or test response."
SPAM = "Marked as spam."
NO_RATINGS = "Gave no ratings."
OTHER_BLOCKS = "Was in a group without the analysed blocks."
EXCLUDED = "Excluded by the study."


def is_site_export(facts: StudyMetadata | None) -> bool:
    """Return whether `facts` describe a study that this program ran: only those have a slug."""
    return bool(facts and facts.slug)


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a source. `tracks` and `skip_tracks` are names with * as a wildcard."""

    targets: Path | None = None
    scale_order: tuple[str, ...] = ()
    rating_range: tuple[float, float] | None = None
    tracks: tuple[str, ...] = ()
    skip_tracks: tuple[str, ...] = ()
    survey: Path | None = None
    # "positions" or "scores".
    choice_values: str | None = None
    missing_values: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    # Whether a source that lacks one of `block` is read as without it.
    is_block_optional: bool = False


@dataclass(frozen=True)
class RatingDataset:
    """A validated study. Tracks are sorted by name and participants by their ratings.

    ratings            those of the participants who finished and were not excluded
    targets            (tracks, scales) in the user's units; a scale without targets is NaN
    tracks             a row per track: label, condition, loudness_lufs, duration_s
    participant_table  a row per participant, with text columns
    trials             participant, track, listened_s, response_s, if the source has them
    left_out           participant, reason
    notes              sentences for the report on how the source was read
    """

    title: str
    ratings: Ratings
    targets: Array
    rating_range: tuple[float, float]
    tracks: pd.DataFrame
    participant_table: pd.DataFrame
    trials: pd.DataFrame
    left_out: pd.DataFrame
    facts: StudyMetadata | None = None
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    # Rated tracks that --tracks or --skip-tracks removed.
    omitted_tracks: list[str] = field(default_factory=list)
    # Only for an export whose study.json lists its blocks.
    blocks: BlockSelection | None = None
    # Rated tracks that have no audio.
    silent_tracks: list[str] = field(default_factory=list)
    # Rated tracks of an export that were removed because only the others have targets.
    untargeted_tracks: list[str] = field(default_factory=list)

    def describe_cautions(self) -> list[str]:
        """Return the sentences on which of an export's responses this dataset omits or pools."""
        cautions = list(self.blocks.describe_cautions()) if self.blocks else []
        if tracks := format_list(self.untargeted_tracks, 100):
            cautions.append(f"Tracks without targets were not analysed: {tracks}.")
        return cautions
