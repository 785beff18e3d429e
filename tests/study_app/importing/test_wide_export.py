import re

import pytest

from study_app.participants.simulation import add_simulated_listeners
from tests.analysis.psytoolkit.scripts import DISHES, TASTING
from tests.study_app.pages.playback import find_hidden_tone
from tests.study_app.support import Visitor, read_rows


@pytest.fixture
def export_wide(run_seasoning, tmp_path):
    def export_rows(*options):
        run_seasoning(
            "export", "test", "--out", tmp_path / "wide", "--format", "psytoolkit", *options
        )
        return read_rows(tmp_path / "wide/data.csv")

    return export_rows


def test_wide_export_preserves_labels_positions_and_scores(app, import_study, export_wide):
    import_study(TASTING)
    answers = {"language_2": ["1", "3"], "plays": "2", "years": "2.5", "hunger": "-7"}
    Visitor(app).advance_to("About you")
    Visitor(app).advance_to("Thank you", **answers, salty="1", sweet="2", sour="3", comments="=1+1")
    (row,) = export_wide()
    assert re.fullmatch(r"\d{4}(-\d\d){4}", row["TIME_end"])
    assert list(row)[-3:] == ["TIME_start", "TIME_end", "TIME_total"]
    assert list(row.items())[:8] == [
        ("participant", row["participant"]),
        ("code_1", row["participant"]),
        ("language_1", "1"),
        ("language_2", "0"),
        ("language_3", "1"),
        ("plays_1", "2"),
        ("years_1", "2.5"),
        ("hunger_1", "-7"),
    ]
    assert (row["stroop_1"], row["comments_1"]) == ("", "'=1+1")
    cells = sorted("".join(row[f"{dish}_{n}"] for n in (1, 2, 3)) for dish in DISHES)
    assert cells == ["", "", "120", "120", "120", "120"]
    assert [bool(row["TIME_end"]) for row in export_wide("--all")] == [False, True]
    assert {"plays:1", "chili_2:3"} <= export_wide("--headers", "colon")[0].keys()
    assert {"plays", "chili_2_3"} <= export_wide("--headers", "bare")[0].keys()


@pytest.mark.parametrize("database", ["sqlite"])
def test_columns_follow_edits_made_after_the_import(
    app, import_study, export_wide, run_seasoning, tmp_path
):
    import_study(TASTING)
    file = tmp_path / "test/study.toml"
    file.write_text(
        file.read_text("utf-8").replace('name = "hunger"', 'name = "appetite"'), "utf-8"
    )
    run_seasoning("load", file.parent)
    Visitor(app).advance_to("Thank you", appetite="9")
    (row,) = export_wide()
    assert (row["hunger_1"], row["appetite_1"]) == ("", "9")


@pytest.mark.parametrize("database", ["sqlite"])
def test_wide_export_read_with_script_matches_long_export(
    import_study, export_wide, run_seasoning, tmp_path
):
    import_study(TASTING)
    add_simulated_listeners("test", 12, seed=1)
    assert {row["simulated"] for row in export_wide()} == {"1"}
    standalone_table = (tmp_path / "wide/data.csv").rename(tmp_path / "alone.csv")
    run_seasoning("analyze", "--study", "test", "--no-report", "--out", tmp_path / "a")
    survey = ["--survey", tmp_path / "survey.txt"]
    assert "simulated" in run_seasoning(
        "analyze", standalone_table, *survey, "--no-report", "--out", tmp_path / "b"
    )
    assert read_rows(tmp_path / "a/profiles.csv") == read_rows(tmp_path / "b/profiles.csv")


def build_headphone_check(trials):
    question = "l: hp{0}\na: hp{0}.wav\nt: radio\nq: Which is the quietest?\n- 1\n- 2\n- 3\n\n"
    scoring = "l: ok{0}\nt: set\n- if $hp{0} == 2 then 1\n- if $hp{0} != 2 then 0\n\n"
    parts = [(question + scoring).format(n) for n in range(trials)]
    return "".join(parts) + "l: total\nt: set\n- sum " + " ".join(f"$ok{n}" for n in range(trials))


@pytest.mark.parametrize("database", ["sqlite"])
@pytest.mark.parametrize(
    ("trials", "cells"), [(6, ("5", None)), (3, ("", "5"))], ids=["six trials", "three trials"]
)
def test_headphone_score_is_exported_as_script_total_or_new_column(
    app, import_study, export_wide, run_seasoning, advance_clock, tmp_path, trials, cells
):
    import_study(f"{build_headphone_check(trials)}\n{TASTING}")
    file = tmp_path / "test/study.toml"
    text = file.read_text("utf-8").replace("[listening]", '[listening]\nheadphone_test = "flag"')
    file.write_text(text, "utf-8")
    run_seasoning("load", file.parent)
    visitor = Visitor(app)
    visitor.advance_to("Headphone check 1 of 6")
    for trial in range(6):
        answer = find_hidden_tone(visitor.fetch_response(visitor.page.audio).data)
        advance_clock(10)
        visitor.submit_form(
            answer=answer if trial else answer % 3 + 1, _heard="1", _listened="2", _plays="1"
        )
    (row,) = export_wide("--all")
    assert (row["total_1"], row.get("headphone_score")) == cells
