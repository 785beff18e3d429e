"""A lab study with groups, samples and every task, for dashboard and browser tests."""

from PIL import Image

from study_app.studies.lifecycle import set_state
from study_app.studies.loading import load_study
from tests.study_app.support import write_study

TRACKS_CSV = """track,file,condition,taste,image,image_alt
flute,audio/secret0.wav,,sweet,,
horn,audio/secret1.wav,,sour,,
legato,audio/secret2.wav,creamy,,,
staccato,audio/secret3.wav,rough,,,
quiet,none,,,label.png,A red label
"""
PRACTICE = {
    "name": "warmup",
    "practice": True,
    "task": "forced_choice",
    "tracks": ["flute"],
    "options": ["High", "Low"],
}
TASTING = {
    "name": "tasting",
    "tracks": ["legato", "staccato"],
    "samples": ["417", "862"],
    "instructions": "Wait for each sample, then taste it.",
    "question": "Taste sample {sample}.",
    "scales": ["sweet"],
    "points": 5,
    "pause_seconds": 20,
    "loop": True,
}
PICTURE = {"name": "picture", "tracks": ["quiet"], "groups": ["label"], "scales": ["bitter"]}
CHOICE = {
    "name": "identification",
    "task": "forced_choice",
    "tracks": ["flute", "horn"],
    "options": ["Sweet", "Sour", "Salty"],
    "expected_column": "taste",
    "rating_question": "How sure are you?",
    "scales": ["sure"],
    "labels": {"sure": "Confidence"},
}
PAIRS = {"name": "preference", "task": "paired_comparison", "tracks": ["flute", "horn"]}


def open_tasting_study(directory, blocks=(PRACTICE, TASTING, PICTURE, CHOICE, PAIRS), **keys):
    """Load and open the study "test" with `blocks`. `keys` are those of `write_study`."""
    keys = {"groups": ["plain", "label"], "tracks_per_participant": None} | keys
    write_study(directory, blocks=list(blocks), **keys)
    Image.new("RGB", (600, 400), "firebrick").save(directory / "label.png")
    names = {"track", *(name for block in blocks for name in block["tracks"])}
    lines = [line for line in TRACKS_CSV.splitlines() if line.partition(",")[0] in names]
    (directory / "tracks.csv").write_text("\n".join(lines), "utf-8")
    load_study(directory)
    return set_state("test", "open")
