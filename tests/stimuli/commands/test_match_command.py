import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from scipy.spatial.distance import cdist

from analysis.core.names import TASTES
from tests.study_app.support import Visitor


def test_matched_study_loads_collects_ratings_and_trains_a_labeller(
    run_seasoning, app, targets, corpus, music, tmp_path
):
    output_directory, export = tmp_path / "test", tmp_path / "export"
    run_seasoning(
        "match",
        targets,
        corpus,
        "--out",
        output_directory,
        "--controls",
        "random,adversarial",
        "--no-report",
    )
    tracks = pd.read_csv(output_directory / "tracks.csv")
    matches = pd.read_csv(output_directory / "matches.csv")
    assert tracks["source"].is_unique
    assert tracks.groupby("condition")["sweet"].agg(list).tolist() == [[90, 10, 30]] * 3
    labels = pd.read_csv(corpus).set_index(["track", "start"])[list(TASTES)]
    for track, match in zip(tracks.itertuples(), matches.itertuples(), strict=True):
        target = np.array([getattr(track, taste) for taste in TASTES]) / 100
        distance = np.linalg.norm(labels.loc[track.source, track.start] - target)
        assert match.distance == pytest.approx(distance)
        assert match.compatibility == pytest.approx(100 * (1 - distance / 5**0.5))
        piece = soundfile.read(music / f"{track.source}.flac")[0][track.start * 16000 :]
        np.testing.assert_array_equal(
            soundfile.read(output_directory / track.file)[0][800:-800], piece[800:15200]
        )
        assert track.credit == f"Synthetic <b> – Tone {int(track.source[-2:])}"

    distances = cdist(tracks[list(TASTES)] / 100, labels)
    chance = json.loads((output_directory / "results.json").read_text())["chance_compatibility"]
    assert chance == pytest.approx(100 * (1 - distances.mean() / 5**0.5))

    study = output_directory / "study.toml"
    study_text = study.read_text("utf-8").replace("min_fraction = 1.0", "min_fraction = 0")
    study_text = re.sub(r'(?s)consent = """.*?"""', 'consent = "I agree to take part."', study_text)
    study.write_text(study_text.replace("sound_check = true", "sound_check = false"), "utf-8")
    run_seasoning("load", output_directory, "--open")
    visitor = Visitor(app)
    visitor.open_page()
    visitor.finish_study()
    run_seasoning("export", "test", "--out", export)
    assert set(pd.read_csv(export / "tracks.csv")["source"]) == set(tracks["source"])
    ratings = pd.read_csv(export / "ratings.csv")
    assert len(ratings) == 45
    ratings.assign(rating=1 + ratings.index % 7).to_csv(export / "ratings.csv", index=False)
    shutil.rmtree(output_directory)
    run_seasoning("label", "train", export, "--out", tmp_path / "model")
    assert len(pd.read_csv(tmp_path / "model/held_out.csv")) == 9


def test_rerun_keeps_the_study_file_and_removes_stale_clips(
    run_seasoning, targets, corpus, tmp_path
):
    output_directory = tmp_path / "study"
    run_seasoning(
        "match",
        targets,
        corpus,
        "--out",
        output_directory,
        "--controls",
        "random",
        "--no-report",
    )
    first_source = pd.read_csv(output_directory / "matches.csv")["source"][0]
    (output_directory / "study.toml").write_text("mine")
    (output_directory / "audio/practice.wav").touch()
    (tmp_path / "credits.csv").write_text(
        "track,artist,license\n" + "".join(f"piece{n:02},Me,CC0\n" for n in range(12))
    )
    options = ("--skip", first_source, "--credits", tmp_path / "credits.csv", "--no-report")
    run_seasoning("match", targets, corpus, "--out", output_directory, *options)
    tracks = pd.read_csv(output_directory / "tracks.csv")
    assert first_source not in set(tracks["source"]) and set(tracks["credit"]) == {"Me (CC0)"}
    assert (output_directory / "study.toml").read_text() == "mine"
    assert len(list((output_directory / "audio").iterdir())) == 4


def test_match_lists_missing_audio_until_audio_directory_is_given(run_seasoning, tmp_path):
    header = "track_id,chunk_id,sweetness,bitterness,saltyness,sourness,spiciness\n"
    (tmp_path / "train.csv").write_text(header + "2,0,.1,.1,.1,.1,.1\n5,0,.5,.5,.5,.5,.5\n")
    (tmp_path / "validation.csv").write_text(header + "2,1,.9,.1,.1,.1,.1\n7,0,,.1,.1,.1,.1\n")
    (tmp_path / "targets.csv").write_text(f"track,{','.join(TASTES)}\ncake,90,10,10,10,10\n")
    output_directory, fma_directory = tmp_path / "out", tmp_path / "fma/000"
    command = (
        "match",
        *(tmp_path / f"{n}.csv" for n in ("targets", "train", "validation")),
        "--out",
        output_directory,
    )
    output = run_seasoning(*command)
    assert (
        "--audio" in output
        and "1 segment." in output
        and not (output_directory / "study.toml").exists()
    )
    assert pd.read_csv(output_directory / "needed.csv").iloc[0, :3].tolist() == [2, 30, 60]

    fma_directory.mkdir(parents=True)
    soundfile.write(fma_directory / "000002.mp3", np.sin(np.arange(8000 * 50)) / 4, 8000)
    run_seasoning(*command, "--audio", fma_directory.parent)
    assert soundfile.info(output_directory / "audio/001-cake.flac").duration == 20
    assert not (output_directory / "needed.csv").exists()
    run_seasoning("load", output_directory)


def test_match_writes_nothing_for_invalid_input(run_seasoning, targets, corpus, music, tmp_path):
    output_directory, valid_targets = tmp_path / "out", targets.read_text("utf-8")

    def get_error_output(*options):
        return run_seasoning(
            "match", targets, corpus, "--out", output_directory, *options, fails=True
        )

    targets.write_text(valid_targets + "\ntiramisù,1,,much,3,4", "utf-8")
    message = get_error_output()
    assert all(part in message for part in ("3 problems", "also in row 2", "row 5, column amaro"))
    targets.write_text(valid_targets + "\nwater,0,0,0,0,0\nsalt,0,0,0,90,0", "utf-8")
    assert "undefined for water" in get_error_output("--metric", "cosine")
    assert "needs 15 pieces" in get_error_output("--controls", "random,adversarial")
    assert "No track is called piece99" in get_error_output("--skip", "piece99")
    assert "outside 0 to 50" in get_error_output("--target-range", "0-50")
    for file in music.iterdir():
        file.write_bytes(b"no longer audio")
    assert "is damaged" in get_error_output()
    assert not output_directory.exists()


def test_match_refuses_to_overwrite_another_study(run_seasoning, targets, corpus, tmp_path):
    output_directory = tmp_path / "out"
    run_seasoning("new", output_directory)
    assert "not written by `match`" in run_seasoning(
        "match", targets, corpus, "--out", output_directory, fails=True
    )


def test_report_plays_every_choice_and_passes_axe(
    run_seasoning, browser, targets, corpus, tmp_path
):
    run_seasoning("match", targets, corpus, "--out", tmp_path / "study", "--controls", "random")
    page = browser.new_page(viewport={"width": 320, "height": 640})
    page.goto((tmp_path / "study/report.html").as_uri())
    assert "<i>chili" in page.inner_text("main") and not page.query_selector("main i, main b")
    assert "0 to 100" in page.inner_text("#section-1")
    lengths = page.evaluate("""Promise.all([...document.querySelectorAll("audio")].map(audio =>
        new Promise(done => {
            audio.onloadedmetadata = audio.onerror = () => done(audio.duration);
            audio.preload = "metadata";
            audio.load();
        })))""")
    assert lengths == pytest.approx([1] * 12, abs=0.15)
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.close()


def test_shares_are_preserved_when_matching_on_fewer_tastes(run_seasoning, tmp_path):
    header = f"track,{','.join(TASTES)}\n"
    targets = tmp_path / "t.csv"
    corpus = tmp_path / "c.csv"
    targets.write_text(header + "cake,.4,.2,.2,.1,.1\n")
    corpus.write_text(header + "alike,.8,.4,.4,.2,.2\nfiery,.4,.2,.9,.9,.9\n")
    run_seasoning(
        "match",
        targets,
        corpus,
        "--tastes",
        "sweet,bitter",
        "--no-report",
        "--out",
        tmp_path / "out",
    )
    match = pd.read_csv(tmp_path / "out/matches.csv").iloc[0]
    assert match["source"] == "alike" and match["distance"] == pytest.approx(0, abs=1e-9)
