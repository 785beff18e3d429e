"""`seasoning features`: extract a table of audio features from a music directory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from analysis.commands.console import print_text
from analysis.commands.options import PATH
from analysis.core.progress import ProgressCallback, display_progress

# A click option whose default appears in --help.
default_option = partial(click.option, show_default=True)
# These select the paper's 148-column or 92-column feature set.
chroma_option = default_option(
    "--chroma", type=click.Choice([12, 6]), default=12, help="Chroma bins."
)
mfcc_option = default_option(
    "--mfcc", type=click.IntRange(1, 40), default=20, help="How many MFCCs."
)


@contextmanager
def display_audio_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback, and suppress the decoder's warnings, which would overwrite it."""
    from stimuli.audio.formats.streaming import suppress_decoder_warnings

    with suppress_decoder_warnings(), display_progress() as progress:
        yield progress


@click.command("features")
@click.argument("music", metavar="AUDIO_DIR", type=PATH)
@click.option("--out", type=PATH, required=True, help="The table to write (.csv or .parquet).")
@default_option(
    "--segment",
    metavar="SECONDS",
    type=click.FloatRange(1, 600),
    default=30,
    help="The length of a segment, and so of a study's clips.",
)
@chroma_option
@mfcc_option
@click.option("--bpm-key", is_flag=True, help="Also estimate each segment's tempo and key.")
@click.option("--synthetic", is_flag=True, help="The music is generated: say so in every report.")
@click.option("--jobs", type=click.IntRange(1), help="Processes.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def run_features(
    music: Path, out: Path, segment: float, chroma: int, mfcc: int, bpm_key: bool, **options: Any
) -> None:
    """Cut a directory of music into segments and measure each.

    Writes the paper's 148 features, or with --chroma 6 --mfcc 10 its 92. Run the same command
    again to resume after an interruption, or to add new files.

    \b
    Example:
      seasoning features music --segment 15 --out features.csv
    """
    if math.isnan(segment):
        raise click.BadParameter("give a number of seconds.", param_hint="--segment")
    from stimuli.audio.features.extraction import extract_features
    from stimuli.audio.features.settings import FeatureSettings

    settings = FeatureSettings(segment, chroma, mfcc, bpm_key)
    with display_audio_progress() as progress:
        lines = extract_features(music, out, settings, progress, **options)
    print_text("\n".join([*lines, "", f"Wrote {out}"]))
