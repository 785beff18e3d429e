import json
import shutil
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import openpyxl
import pytest

from analysis.core.errors import InputError
from study_app.commands.temporary_export import open_temporary_export
from study_app.export import write_export
from study_app.jobs import create_job
from study_app.participants.removal import erase_participant
from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import (
    QUICK_ANALYSIS,
    SCALES,
    SQLITE_ONLY,
    Visitor,
    read_participants,
    read_rows,
    write_study,
)

pytestmark = pytest.mark.usefixtures("shorten_analysis")

TABLES = ["ratings", "participants", "tracks", "exclusions", "other_trials", "consents", "wordings"]


def test_unfinished_participants_require_all_option(
    app, open_study, read_export, advance_clock, tmp_path
):
    open_study()
    Visitor(app).advance_to("Piece 2")
    advance_clock(3600)
    Visitor(app).finish_study()
    Visitor(app).advance_to("Piece 1")
    assert len(read_export()) == 10
    omitted_counts = json.loads((tmp_path / "export/study.json").read_text("utf-8"))["not_exported"]
    assert omitted_counts == {"active": 1, "left": 1, "screened_out": 0, "withdrawn": 0}
    assert len(read_export("ratings", "--all")) == 15
    assert [row["status"] for row in read_export("participants", "--all")] == [
        "left",
        "finished",
        "active",
    ]


def test_codebook_lists_exactly_the_exported_columns(app, open_study, read_export, tmp_path):
    mood = {"name": "mood", "type": "likert", "text": "Mood?", "options": ["Low", "Fair", "High"]}
    open_study(questions=[mood], rating={"low": "None", "high": "Lots"})
    codebook = {(row["file"], row["column"]): row for row in read_export("codebook")}
    exported_columns = {
        (f"{name}.csv", column)
        for name in TABLES
        for column in (tmp_path / f"export/{name}.csv")
        .read_text("utf-8")
        .splitlines()[0]
        .split(",")
    }
    assert set(codebook) == exported_columns
    assert codebook["ratings.csv", "rating"]["values"] == "From 1 to 7; 1 = None; 7 = Lots"
    assert "2 = Fair" in codebook["participants.csv", "mood"]["values"]


@SQLITE_ONLY
def test_all_formats_give_identical_ratings_and_results(app, open_study, run_seasoning, tmp_path):
    open_study(tracks=8)
    add_simulated_listeners("test", 16, seed=2)
    Visitor(app).advance_to("Piece 3")
    run_seasoning("export", "test", "--out", tmp_path / "csv")
    run_seasoning("export", "test", "--out", tmp_path / "all", "--all")
    run_seasoning("export", "test", "--out", tmp_path, "--format", "xlsx")
    run_seasoning("export", "test", "--out", tmp_path, "--format", "zip")
    run_seasoning("export", "test", "--out", tmp_path / "wide", "--format", "psytoolkit", "--all")
    standalone_file = shutil.copy(tmp_path / "wide/data.csv", tmp_path / "alone.csv")
    _, *cells = openpyxl.load_workbook(tmp_path / "test.xlsx")["ratings"].values
    rows = read_rows(tmp_path / "csv/ratings.csv")
    assert [row[:4] for row in cells] == [
        (row["participant"], row["track"], row["scale"], int(row["rating"])) for row in rows
    ]
    assert {row["simulated"] for row in read_rows(tmp_path / "csv/participants.csv")} == {"1"}

    findings = []
    for source in (
        [tmp_path / "csv"],
        [tmp_path / "all"],
        [tmp_path / "test.xlsx"],
        [tmp_path / "test-export.zip"],
        [tmp_path / "wide"],
        [tmp_path / "wide/data.csv"],
        [
            standalone_file,
            "--scale-order",
            ",".join(SCALES),
            "--targets",
            tmp_path / "wide/tracks.csv",
        ],
        ["--study", "test"],
    ):
        assert (
            "simulated"
            in run_seasoning("analyze", *source, *QUICK_ANALYSIS, "--out", tmp_path / "out").lower()
        )
        results = json.loads((tmp_path / "out/results.json").read_text("utf-8"))
        findings.append(
            [results[key] for key in ("n_ratings", "permutation", "mantel", "mixed_model")]
        )
    assert findings[1:] == findings[:1] * 7


@SQLITE_ONLY
def test_failed_export_writes_nothing_and_preserves_study_directory(
    app, open_study, run_seasoning, tmp_path
):
    open_study()
    assert "The studies are: test" in run_seasoning(
        "export", "tset", "--out", tmp_path / "out", fails=True
    )
    assert not (tmp_path / "out").exists()
    assert "not written by" in run_seasoning(
        "export", "test", "--out", tmp_path / "test", fails=True
    )


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("name", "member"), [("a.XLSX", "xl/workbook.xml"), ("a.zip", "ratings.csv")]
)
def test_out_option_accepts_file_path(open_study, run_seasoning, tmp_path, name, member):
    open_study()
    run_seasoning("export", "test", "--out", tmp_path / "test" / name)
    with zipfile.ZipFile(tmp_path / "test" / name) as archive:
        assert member in archive.namelist()


@SQLITE_ONLY
def test_semicolon_in_option_is_not_exported_as_separator(app, open_study, read_export):
    options = ["Tea; black", "Coffee"]
    open_study(questions=[{"name": "drinks", "type": "multiple", "text": "?", "options": options}])
    visitor = Visitor(app)
    visitor.advance_to("About you")
    visitor.submit_form(drinks=["1", "2"])
    visitor.finish_study()
    assert read_export("participants")[0]["drinks"] == "Tea, black; Coffee"
    assert "Any of: Tea, black; Coffee" in [row["values"] for row in read_export("codebook")]


@SQLITE_ONLY
def test_numbers_and_accents_are_preserved_in_csv_and_workbook(
    app, run_seasoning, read_export, tmp_path
):
    study_directory = write_study(tmp_path / "study", tracks=5, title="Süße Klänge")
    cells = ["valence", "-0.50", "+2", "007", "-1+1", "12e45"]
    lines = (study_directory / "tracks.csv").read_text("utf-8").splitlines()
    rows = [f"{line},{cell}\n" for line, cell in zip(lines, cells, strict=True)]
    (study_directory / "tracks.csv").write_text("".join(rows), "utf-8")
    run_seasoning("load", study_directory)
    assert [row["valence"] for row in read_export("tracks")] == [
        "-0.50",
        "+2",
        "007",
        "'-1+1",
        "12e45",
    ]
    run_seasoning("export", "test", "--out", tmp_path / "export.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "export.xlsx")
    assert [row[-1] for row in workbook["tracks"].values][1:] == [-0.5, 2, "007", "-1+1", "12e45"]
    assert dict(workbook["study"].values)["title"] == '"Süße Klänge"'


@SQLITE_ONLY
def test_export_and_analysis_avoid_system_temporary_directory(
    open_study, run_seasoning, tmp_path, monkeypatch
):
    open_study()
    add_simulated_listeners("test", 4, seed=1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "does-not-exist"))
    for name in ("export.xlsx", "export.zip"):
        run_seasoning("export", "test", "--out", tmp_path / name)
        run_seasoning("analyze", tmp_path / name, *QUICK_ANALYSIS, "--out", tmp_path / "results")


@SQLITE_ONLY
def test_withdrawal_during_workbook_export_leaves_no_file(app, open_study, settings, run_seasoning):
    open_study()
    add_simulated_listeners("test", 4, seed=1)
    job_directory = create_job(settings, "test", "export").directory

    def erase_once(*_progress):
        if code := read_participants()[0].code:
            erase_participant("test", code)

    with chdir(job_directory), pytest.raises((InputError, OSError)):
        write_export("test", Path("out"), file_format="xlsx", progress=erase_once)
    assert not [path for path in settings.jobs_directory.rglob("*") if path.is_file()]


@SQLITE_ONLY
def test_withdrawal_during_analysis_requests_rerun(open_study):
    open_study()
    add_simulated_listeners("test", 2, seed=1)
    with (
        pytest.raises(InputError, match="Run the command again"),
        open_temporary_export("test") as source,
    ):
        erase_participant("test", read_participants()[0].code)
        (source / "ratings.csv").read_bytes()


@SQLITE_ONLY
def test_payments_reports_that_declines_are_omitted(open_study, run_seasoning, tmp_path):
    open_study(recruitment={"platform": "prolific", "codes": {"finished": "C1"}})
    assert "declined" in run_seasoning("payments", "test", "--out", tmp_path / "payments.csv")


@SQLITE_ONLY
def test_export_records_wording_versions_per_participant(
    app, open_study, run_seasoning, read_export, tmp_path
):
    skill = {"name": "skill", "type": "choice", "text": "Skill?", "options": ["Amatuer", "Pro"]}
    open_study(questions=[skill], rating={"low": "Not at al"})
    Visitor(app).finish_study()
    active_visitor = Visitor(app)
    active_visitor.advance_to("Piece 1")
    study_file = tmp_path / "test/study.toml"
    corrected_text = (
        study_file.read_text("utf-8").replace("Amatuer", "Amateur").replace("at al", "at all")
    )
    study_file.write_text(corrected_text, "utf-8")
    run_seasoning("load", study_file.parent)
    active_visitor.open_page()
    active_visitor.finish_study()
    Visitor(app).finish_study()

    assert [row["wording_version"] for row in read_export("participants")] == ["1", "1;2", "2"]
    options = [row for row in read_export("wordings") if row["key"] == "questions.skill.options[1]"]
    assert [(row["version"], row["text"], bool(row["replaced_at"])) for row in options] == [
        ("1", "Amatuer", True),
        ("2", "Amateur", False),
    ]
    meanings = {row["column"]: row["meaning"] for row in read_export("codebook")}
    assert meanings["skill"] == "Skill? (In wording version 1: “Amatuer” in place of “Amateur”.)"
    assert meanings["rating"].count("version 1: “Not at al” in place of “Not at all”") == 1
