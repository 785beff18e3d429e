"""`new --template` and `demo --template`."""

import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import soundfile

import stimuli.demo
from study_app.commands import demo
from study_app.server import Server
from study_app.studies.design_templates import TEMPLATE_SUMMARIES, writing
from tests.study_app.support import ROOT, SQLITE_ONLY, find_free_port, read_rows, write_tone

pytestmark = SQLITE_ONLY
# A commented-out key or section, as opposed to prose.
COMMENTED_KEY = re.compile(r"^# (?=\w+ = |\[\w+\]$)", re.MULTILINE)


@pytest.fixture
def use_tones(monkeypatch):
    """Replace the synthesis of each clip, but not the lookup of its profile."""

    def write_clip(file, _profile, seed, _duration_s):
        write_tone(file, 300 + 50 * seed)

    monkeypatch.setattr(stimuli.demo, "_write_clip", write_clip)


@pytest.mark.parametrize("name", TEMPLATE_SUMMARIES)
def test_template_opens_as_written_and_with_commented_keys(
    name, app, use_tones, run_seasoning, tmp_path
):
    directory = tmp_path / "My trial"
    run_seasoning("new", directory, "--template", name)
    assert "It is open, at /s/my-trial/." in run_seasoning("load", directory, "--open")
    text = (directory / "study.toml").read_text("utf-8")
    spec = tomllib.loads(text)
    assert spec["synthetic_audio"] and "synthetic" in str(spec["title"])
    assert (spec["listening"]["min_fraction"], spec["listening"]["sound_check"]) == (1, True)
    for row in read_rows(directory / "tracks.csv"):
        assert row["file"] == "none" or "synthetic" in row["credit"]
    text, key_count = COMMENTED_KEY.subn("", text.replace('"my-trial"', '"edited"'))
    (directory / "study.toml").write_text(text, "utf-8")
    assert key_count and "It is open" in run_seasoning("load", directory, "--open")


def test_template_audio_is_reproducible_and_distinct(run_seasoning, tmp_path):
    clips = []
    for directory, name in ((tmp_path / "a", "tasting"), (tmp_path / "b", "Tasting_Factorial")):
        run_seasoning("new", directory, "--template", name)
        files = sorted((directory / "audio").iterdir())
        assert all(soundfile.info(file).duration == pytest.approx(6, abs=0.1) for file in files)
        clips.append([file.read_bytes() for file in files])
    assert clips[0] == clips[1] and len(set(clips[0])) == 2


def test_help_error_and_docs_list_every_template(run_seasoning, tmp_path):
    files = (Path(writing.__file__).parent / "files").glob("*.csv")
    assert {file.stem for file in files} == set(TEMPLATE_SUMMARIES)
    error = run_seasoning("new", tmp_path / "study", "--template", "../rating", fails=True)
    assert "no template '../rating'" in error and not (tmp_path / "study").exists()
    docs = (ROOT / "docs/templates.md").read_text("utf-8")
    for text in (error, run_seasoning("new", "--help"), run_seasoning("demo", "--help")):
        assert all(f"  {name}  " in text for name in TEMPLATE_SUMMARIES)
    assert all(f"| `{name}` |" in docs for name in TEMPLATE_SUMMARIES)


def test_template_does_not_overwrite_a_directory(run_seasoning, tmp_path):
    (tmp_path / "study.toml").write_text("original", "utf-8")
    assert "not empty" in run_seasoning("new", tmp_path, "--template", "rating", fails=True)
    assert (tmp_path / "study.toml").read_text("utf-8") == "original"


def test_demo_serves_a_template_without_a_report(app, run_seasoning, read_export, monkeypatch):
    def refuse_analysis(_slug):
        raise demo.AnalysisFailedError("This design\nhas no analysis.")

    served_urls = []
    monkeypatch.setattr(Server, "serve_forever", lambda server: served_urls.append(server.url))
    monkeypatch.setattr(demo, "_write_report", refuse_analysis)
    # The second run must keep the first one's participants, and add none.
    for _ in range(2):
        output = run_seasoning("demo", "--template", "between-groups", "--port", find_free_port())
        assert f"{served_urls.pop()}/s/demo-between-groups/" in output
        assert "This design has no analysis." in output
    rows = read_export("participants", slug="demo-between-groups")
    assert {row["simulated"] for row in rows} == {"1"}
    assert list(Counter(row["group"] for row in rows).values()) == [16, 16, 16]
