"""A study that uses every task, and functions that write variants of it."""

import csv
import re
import tomllib
from copy import deepcopy

import tomli_w
from PIL import Image

from tests.study_app.support import OPTIONAL_LISTENING, write_tone

EXAMPLE = tomllib.loads("""
groups = ["plain", "label"]

[[blocks]]
name = "tasting"
task = "rating"
tracks = ["creamy", "rough", "quiet"]
groups = ["label"]
question = "Taste sample {sample}."

[[blocks]]
name = "identification"
task = "forced_choice"
tracks = ["a", "b", "c", "d"]
options = ["sweet", "sour", "salty", "bitter"]
expected_column = "taste"

[[blocks]]
name = "preference"
task = "paired_comparison"
tracks = ["a", "b", "c", "d"]
pair_by = "taste"
points = 2
""")
TRACKS = {
    "creamy": {"condition": "Creamy", "sample": "417"},
    "rough": {"condition": "Rough", "sample": "093"},
    "quiet": {"condition": "Silence", "sample": "862", "file": "none", "image": "red.png"},
    "a": {"taste": "sweet", "system": "base"},
    "b": {"taste": "sweet", "system": "tuned"},
    "c": {"taste": "sour", "system": "base"},
    "d": {"taste": "sour", "system": "tuned"},
}
REQUIRED_KEYS = {"slug": "test", "title": "A study", "consent": "Some terms."}


def write_design(directory, keys, tracks):
    """Write a study. `tracks` has each track's cells by column, and `file` defaults to a tone."""
    rows = [{"track": name, "file": f"{name}.wav"} | cells for name, cells in tracks.items()]
    for index, name in enumerate(tracks):
        write_tone(directory / f"{name}.wav", 300 + 40 * index)
    for colour in ("red", "blue"):
        Image.new("RGB", (30, 20), colour).save(directory / f"{colour}.png")
    with (directory / "tracks.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    keys = REQUIRED_KEYS | {"listening": OPTIONAL_LISTENING} | keys
    (directory / "study.toml").write_text(tomli_w.dumps(keys), "utf-8")
    return directory


def write_example(directory, edits=None):
    """Write `EXAMPLE` with `edits`, whose keys are "KEY", "BLOCK_NUMBER.KEY" or "TRACK:COLUMN".

    A value of None removes the key.
    """
    keys, tracks = deepcopy(EXAMPLE), deepcopy(TRACKS)
    for path, value in (edits or {}).items():
        section, key = keys, path
        if match := re.fullmatch(r"(\d)\.(.+)", path):
            section, key = keys["blocks"][int(match[1]) - 1], match[2]
        elif ":" in path:
            name, key = path.split(":")
            section = tracks[name]
        section[key] = value
        if value is None:
            del section[key]
    return write_design(directory, keys, tracks)


def list_pages(visitor, **answers):
    """Finish the study with `answers`, and return each page after the consent."""
    visitor.open_page()
    pages = []
    while visitor.page.form:
        assert len(pages) < 80, visitor.page.heading
        pages.append(visitor.submit_form(**answers))
    return pages
