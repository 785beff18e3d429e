"""Music for the demo and the templates, synthesised from illustrative taste profiles."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import soundfile

from analysis.core.names import TASTES
from analysis.core.staging import stage_new_directory
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE
from analysis.core.tables import Table, read_table
from stimuli.demo.instruments import SAMPLE_RATE
from stimuli.demo.synthesis import DURATION_S, synthesize_clip

_PACKAGE_DIRECTORY = Path(__file__).parent
_CREDIT = "Sonic Seasoning (synthetic audio / audio sintetico)"
_TEMPLATE_CLIP_DURATION_S = 6.0


def write_demo_study(directory: Path) -> None:
    """Write study.toml, tracks.csv and the audio into a new `directory`, deterministically."""
    dishes = read_table(_PACKAGE_DIRECTORY / "dishes.csv", expect=TASTES)
    profiles = _list_profiles(dishes)
    tracks = dishes.frame.assign(credit=_CREDIT)
    tracks.insert(2, "file", "audio/" + tracks["track"] + ".mp3")
    with stage_new_directory(directory) as staging_directory, ThreadPoolExecutor(4) as pool:
        (staging_directory / "audio").mkdir()
        files = [staging_directory / file for file in tracks["file"]]
        list(pool.map(_write_clip, files, profiles, range(len(files))))
        tracks.to_csv(staging_directory / TRACKS_FILE, index=False, lineterminator="\n")
        shutil.copyfile(_PACKAGE_DIRECTORY / "study.toml", staging_directory / STUDY_FILE)


def write_template_clips(files: Iterable[Path]) -> None:
    """Write each of `files`, whose stem names a row of template_clips.csv, deterministically."""
    clips = read_table(_PACKAGE_DIRECTORY / "template_clips.csv", expect=TASTES)
    names, profiles = list(clips.frame["clip"]), _list_profiles(clips)

    def write_file(file: Path) -> None:
        index = names.index(file.stem)
        file.parent.mkdir(exist_ok=True)
        _write_clip(file, profiles[index], index, _TEMPLATE_CLIP_DURATION_S)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_file, files))


def _list_profiles(table: Table) -> list[dict[str, float]]:
    return pd.DataFrame({taste: table.numbers(taste) for taste in TASTES}).to_dict("records")


def _write_clip(
    file: Path, profile: dict[str, float], seed: int, duration_s: float = DURATION_S
) -> None:
    samples = synthesize_clip(profile, seed=seed, duration_s=duration_s)
    # soundfile cannot open a path that the locale's encoding does not cover.
    with file.open("wb") as stream:
        soundfile.write(stream, samples, SAMPLE_RATE, format="MP3")
