"""The dashboard, the quota, the export and the report count and flag the same participants."""

import json
import re
from collections import Counter

import pytest

from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import (
    QUICK_ANALYSIS,
    SCALES,
    SQLITE_ONLY,
    Visitor,
    read_overview,
    read_participants,
    read_rows,
)

ALL_FOURS = dict.fromkeys(SCALES, "4")
DEAF = {"name": "deaf", "type": "choice", "text": "?", "options": ["No", "Yes"], "flag_if": ["Yes"]}


@pytest.fixture
def run_analysis(run_seasoning, shorten_analysis, tmp_path):
    """Return results.json for the stored study, or for a fresh export made with `options`."""

    def run_analysis(*options, member=""):
        source = ["--study", "test"]
        if options:
            export_directory = tmp_path / "".join(options)
            run_seasoning("export", "test", "--out", export_directory, *options)
            source = [export_directory / member]
        output_options = [*QUICK_ANALYSIS, "--out", tmp_path / "results"]
        run_seasoning("analyze", *source, *output_options)
        return json.loads((tmp_path / "results/results.json").read_text("utf-8"))

    return run_analysis


def get_flag_counts(results):
    return {row["flag"]: row["n"] for row in results["quality"]["flag_counts"] if row["n"]}


@SQLITE_ONLY
@pytest.mark.parametrize("has_rule", [False, True])
def test_manual_decision_overrides_rule_in_every_source(
    app, open_study, run_seasoning, run_analysis, tmp_path, has_rule
):
    open_study(tracks=8, quota=5, exclude={"identical_ratings": has_rule})
    add_simulated_listeners("test", 4, seed=1)
    Visitor(app).finish_study(**ALL_FOURS)
    assert read_overview().usable_count == run_analysis()["n_participants"] == 5 - has_rule
    assert bool(Visitor(app).open_page().form) == has_rule

    code = read_participants()[-1].code
    run_seasoning("exclude", "test", code, "--reason", "Careless")
    assert read_overview().usable_count == run_analysis("--all")["n_participants"] == 4
    run_seasoning("include", "test", code)
    assert read_overview().usable_count == 5
    for options in ([], ["--all", "--format", "xlsx"]):
        assert run_analysis(*options)["n_participants"] == 5
    assert run_analysis("--format", "psytoolkit", member="data.csv")["n_participants"] == 5

    standalone_file = (tmp_path / "--formatpsytoolkit/data.csv").copy(tmp_path / "alone.csv")
    options = ["--scale-order", ",".join(SCALES), *QUICK_ANALYSIS, "--out", tmp_path / "alone"]
    assert "5 listeners" in run_seasoning("analyze", standalone_file, *options)


@SQLITE_ONLY
def test_identical_ratings_rule_ignores_short_sessions(app, open_study, read_export):
    open_study(tracks=2, exclude={"identical_ratings": True})
    Visitor(app).finish_study(**ALL_FOURS)
    (participant,) = read_export("participants")
    assert not re.search("identical|straight", participant["flags"])


def test_dashboard_export_and_report_agree_on_flags(
    app, open_study, run_seasoning, read_export, run_analysis, researcher, advance_clock, tmp_path
):
    open_study(tracks=8, questions=[DEAF])
    behaviours = [(60, {}), (60, {}), (60, {"deaf": "2"}), (60, ALL_FOURS), (60, {"_listened": 0})]
    for seconds, answers in [*behaviours, (19, {}), (21, {}), (1, ALL_FOURS)]:
        visitor = Visitor(app)
        visitor.open_page()
        while visitor.page.form:
            advance_clock(seconds)
            visitor.submit_form(**{"sweet": "5", "_listened": 0.5} | answers)
    codes = [participant.code for participant in read_participants()]
    run_seasoning("exclude", "test", codes[-1], "--reason", "A test run")

    expected = {
        (codes[2], "deaf"),
        (codes[3], "identical_ratings"),
        (codes[3], "straight_lining"),
        (codes[4], "short_listening"),
        (codes[5], "speeding"),
    }
    rows = read_export("participants")
    assert {
        (row["participant"], flag) for row in rows for flag in row["flags"].split(";") if flag
    } == expected
    expected_counts = Counter(flag for _, flag in expected)
    assert read_overview().flags == get_flag_counts(run_analysis()) == expected_counts
    assert read_overview().unusable_flags.total() == 3
    assert "1 answered “Yes” to “deaf”" in run_analysis("--all")["methods"]
    assert {tuple(row.values()) for row in read_rows(tmp_path / "results/flags.csv")} == expected
    page = researcher.open_page("/dashboard/studies/test/participants/?show=flagged").html
    assert [code for code in codes if code in page] == [*codes[2:6], codes[7]]


def test_speeding_is_relative_to_the_assigned_group(
    app, open_study, read_export, run_analysis, researcher, advance_clock
):
    open_study(tracks=3, groups=["fast", "slow"])
    # A third of the pooled median is 5.3 s, which would flag the whole fast group and nobody else.
    seconds_by_group = {"fast": [4, 4, 4, 1], "slow": [90, 90, 90, 28]}
    expected = []
    for _ in range(8):
        visitor = Visitor(app)
        visitor.open_page()
        visitor.submit_form()
        participant = read_participants()[-1]
        seconds = seconds_by_group[participant.group].pop(0)
        expected += [participant.code] * (seconds in (1, 28))
        while visitor.page.form:
            advance_clock(seconds)
            visitor.submit_form(sweet="5", _listened=0.5)

    rows = read_export("participants")
    assert [row["participant"] for row in rows if row["flags"] == "speeding"] == expected
    results = run_analysis()
    assert read_overview().flags == get_flag_counts(results) == {"speeding": 2}
    assert "under a third of the group's" in results["methods"]
    page = researcher.open_page("/dashboard/studies/test/participants/?show=flagged").html
    assert [row["participant"] for row in rows if row["participant"] in page] == expected


@SQLITE_ONLY
def test_methods_account_for_all_participants_with_and_without_all_option(
    app, open_study, run_seasoning, run_analysis, advance_clock
):
    open_study(tracks=8, exclude={"identical_ratings": True})
    add_simulated_listeners("test", 5, seed=1)
    for heading in ("What to do", "Piece 3"):
        Visitor(app).advance_to(heading)
    advance_clock(3600)
    for heading in ("Piece 1", "Piece 2", "Piece 2"):
        Visitor(app).advance_to(heading)
    Visitor(app).finish_study(**ALL_FOURS)
    Visitor(app).finish_study()
    codes = [participant.code for participant in read_participants()]
    for code in (codes[0], codes[6], codes[7]):
        run_seasoning("exclude", "test", code, "--reason", "Quillon's flatmate")
    run_seasoning("erase", "test", codes[8], "--yes")

    results = run_analysis()
    assert results["methods"].startswith(
        "Of the 12 participants (simulated ones included) who began the study, 2 left before the "
        "end, 2 were still taking part, 1 withdrew and 2 were excluded (1 by the researchers' "
        "decision, 1 for giving the same rating throughout), leaving 5. We analysed 100 ratings by "
        "1 real and 4 simulated listeners"
    )
    results_with_all = run_analysis("--all", "--format", "zip")
    assert results_with_all["methods"] == results["methods"]
    assert not any(text in json.dumps([results, results_with_all]) for text in [*codes, "Quillon"])
    assert "2 excluded" in run_seasoning("status", "test")
