"""Question names that collide with built-in columns or flags."""

import csv
import json

from tests.study_app.support import QUICK_ANALYSIS, SQLITE_ONLY, Visitor, read_rows

pytestmark = SQLITE_ONLY

NAMES = ["speeding", "short_listening", "Wording version", "reconsented_at"]


def test_question_with_reserved_name_keeps_distinct_column_and_flag(
    app, open_study, run_seasoning, tmp_path
):
    choice = {"type": "choice", "text": "?", "options": ["Yes", "No"], "flag_if": ["Yes"]}
    open_study(questions=[choice | {"name": name} for name in NAMES])
    for answer in "1122":
        Visitor(app).finish_study(**dict.fromkeys(NAMES, answer))
    export_directory = tmp_path / "export"
    run_seasoning("export", "test", "--out", export_directory)

    headers = next(
        csv.reader((export_directory / "participants.csv").read_text("utf-8").splitlines())
    )
    assert len(headers) == len(set(headers))
    codebook = [
        row
        for row in read_rows(export_directory / "codebook.csv")
        if row["file"] == "participants.csv"
    ]
    assert [row["column"] for row in codebook] == headers
    first_row, *_, last_row = read_rows(export_directory / "participants.csv")
    assert [first_row[name] for name in NAMES] == ["Yes"] * 4
    assert (first_row["site:wording_version"], first_row["site:reconsented_at"]) == ("1", "")
    assert {"answer:speeding", "answer:short_listening"} < set(first_row["flags"].split(";"))
    assert "short_listening" in last_row["flags"] and "answer:" not in last_row["flags"]

    run_seasoning("analyze", export_directory, "--out", tmp_path / "results", *QUICK_ANALYSIS)
    results = json.loads((tmp_path / "results" / "results.json").read_text("utf-8"))
    counts = {row["flag"]: row["n"] for row in results["quality"]["flag_counts"]}
    assert (counts["answer:short_listening"], counts["short_listening"]) == (2, 4)
    questions = {row["question"] for row in read_rows(tmp_path / "results" / "sample.csv")}
    assert questions - {"language", "minutes"} == set(NAMES)
