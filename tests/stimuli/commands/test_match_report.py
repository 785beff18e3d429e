import html
import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import soundfile

HEADER = "track,sweet,bitter,sour,salty,spicy"


@pytest.fixture
def run_match(run_seasoning, tmp_path):
    def run_command(*arguments):
        output_directory = tmp_path / "study"
        run_seasoning("match", *arguments, "--out", output_directory, "--runners-up", 0)
        results = json.loads((output_directory / "results.json").read_bytes())
        return results | {
            "report": html.unescape((output_directory / "report.html").read_text("utf-8"))
        }

    return run_command


@pytest.fixture
def write_table(tmp_path):
    def write_lines(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return write_lines


def test_skip_accepts_every_name_that_the_report_shows(run_match, targets, corpus):
    report = run_match(targets, corpus)["report"]
    credit, track = re.search(r'14rem">(.+?) <small>\[(piece\d\d)\]<', report).groups()
    for pattern in (f"{credit}\n[{track}]", credit, track, credit.upper()):
        results = run_match(targets, corpus, "--skip", pattern)
        assert results["skipped"] == [track]
        assert track not in [row["source"] for row in results["matches"]]
        assert f"left out 1 piece on request: {track}" in results["methods"]


def test_skip_prefers_an_exact_name_to_accent_case_and_credit_matches(run_match, write_table):
    titles = {"má": "", "mà": "", "ma": "má", "Cm": "", "CM": "", "x": "cm"}
    rows = (f"{track},.5,.5,.5,.5,.5,{title}" for track, title in titles.items())
    corpus = write_table("c.csv", f"{HEADER},title", *rows)
    targets = write_table("t.csv", HEADER, "CM,.9,0,0,0,0", "Cm,0,.9,0,0,0")
    for pattern, expected in {"má": "má", "Cm": "Cm", "cm": "x"}.items():
        assert run_match(targets, corpus, "--skip", pattern)["skipped"] == [expected]


def test_normalize_lufs_is_reachable_by_every_clip(run_seasoning, run_match, write_table, tmp_path):
    tone = 0.005 * np.sin(np.arange(32000) / 3)
    soundfile.write(tmp_path / "steady.wav", tone, 16000)
    tone[16000] = 0.6
    soundfile.write(tmp_path / "peaky.wav", tone, 16000)
    rows = ("steady,.9,0,0,0,0,steady.wav", "peaky,0,.9,0,0,0,peaky.wav")
    corpus = write_table("c.csv", f"{HEADER},file", *rows)
    study_file = tmp_path / "study/study.toml"

    results = run_match(write_table("t.csv", HEADER, "a,.8,0,0,0,0"), corpus)
    assert tomllib.loads(study_file.read_text("utf-8"))["listening"]["normalize_lufs"] == -23
    assert "−23 LUFS" in results["methods"] and "players read audio/ beside it" in results["report"]
    assert results["matches"][0]["end"] == 2

    targets = write_table("t.csv", HEADER, "a,.8,0,0,0,0", "b,0,.8,0,0,0")
    assert "would distort a clip" in " ".join(run_match(targets, corpus)["notes"])
    assert "would clip" in run_seasoning("load", study_file.parent, fails=True)
    study_file.unlink()
    assert -50 < run_match(targets, corpus)["normalize_lufs"] < -30
    run_seasoning("load", study_file.parent)

    study_file.write_text('slug = "existing"\n')
    assert "at its own loudness" in run_match(targets, corpus)["methods"]


def test_report_sentences_depend_on_the_result(run_match, write_table):
    header = f"{HEADER},label_source,start"
    rows = ["a,.1,.5,.6,0,0,model-labelled,", "b,.5,.5,.5,0,0,panel,", "c,.9,.5,.4,0,0,panel,"]
    targets = write_table("t.csv", HEADER, "x,.1,.1,.4,0,0", "y,.5,.2,.5,0,0", "z,.9,.3,.6,0,0")
    corpus = write_table("c.csv", header, *rows)
    report = run_match(targets, corpus, "--tastes", "sweet,bitter,sour")["report"]
    for expected in (
        "3 segments (1 model-labelled) of 3 pieces",
        "distance in sweet, bitter and sour",
        "Every target has its nearest piece",
        "do not vary in bitter.",
        "do not rise with the targets in sour.",
        "gives no start for a, b and c",
    ):
        assert expected in report
    assert "not found" not in report and "players" not in report


def test_labeller_notes_name_the_tables_that_they_apply_to(
    run_seasoning, run_match, targets, corpus, narrow_features, tmp_path
):
    labelled, model = tmp_path / "labelled.csv", tmp_path / "model"
    run_seasoning("label", "train", corpus, "--out", model, "--folds", 50)
    assert json.loads((model / "results.json").read_bytes())["folds"] == 12
    run_seasoning("label", "apply", narrow_features, "--model", model, "--out", labelled)
    assert run_match(targets, labelled)["notes"][0].startswith("On tracks that it had not heard")
    assert run_match(targets, corpus, labelled)["notes"][0].startswith("For labelled.csv: On")
    pd.concat(map(pd.read_csv, [corpus, labelled])).to_csv(corpus, index=False)
    assert "(36 of 72 segments)" in run_seasoning("label", "train", corpus, "--out", model)
