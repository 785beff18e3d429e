"""Attention checks: their instructions, scoring and export."""

import re

import pytest

from tests.study_app.support import OPTIONAL_LISTENING, SCALES, SQLITE_ONLY, Visitor, write_tone

HEAT = ["Cold", "Cool", "Hot"]
SIZE = ["Small", "Medium", "Large"]


@pytest.mark.parametrize(
    ("rating", "text", "request_parts", "second_points"),
    [
        ({"anchors": {"heat": HEAT, "size": HEAT}}, None, ["“Cool” on every"], ["Cool", "Cool"]),
        (
            {"anchors": {"heat": HEAT, "size": SIZE}},
            None,
            ["Heat: “Cool”", "Size: “Medium”"],
            ["Cool", "Medium"],
        ),
        (
            {"point_labels": HEAT, "anchors": {"size": ["Small", "Large"]}},
            None,
            ["Heat: “Cool”", "Size: “2”"],
            ["Cool", "2"],
        ),
        ({"point_labels": ["-", "-", "Hot"]}, None, ["“2” on every"], ["2 = -", "2 = -"]),
        ({"point_labels": HEAT}, "Choose 2.", ["Choose 2."], ["2 = Cool", "2 = Cool"]),
        ({"point_labels": HEAT}, "Choose cool.", ["Choose cool."], ["Cool", "Cool"]),
    ],
)
@SQLITE_ONLY
def test_instruction_names_point_by_its_displayed_label(
    app, open_study, read_export, rating, text, request_parts, second_points
):
    check = {"answer": 2, "after": 1} | ({"text": text} if text else {})
    open_study(rating={"scales": ["heat", "size"], "points": 3} | rating, attention_checks=[check])
    visitor = Visitor(app)
    html = visitor.advance_to("Before you go on").html
    assert all(part in html for part in request_parts)
    assert re.findall(r'value="2">([^<]*)</label>', html) == second_points
    assert "2 = " not in visitor.submit_form(heat="2", size="2").html
    visitor.submit_form()
    assert read_export("participants")[0]["failed_checks"] == "0"


def test_practice_and_attention_trials_are_exported_separately(
    app, open_study, tmp_path, read_export
):
    write_tone(tmp_path / "test/practice.wav", 999)
    open_study(
        listening=OPTIONAL_LISTENING | {"practice": ["practice.wav"]},
        attention_checks=[{"answer": 2}, {"answer": 6, "text": "Pick six.", "after": 2}],
    )
    visitor = Visitor(app)
    assert visitor.fetch_response(visitor.advance_to("Practice 1 of 1").audio).status_code == 200
    assert visitor.submit_form().heading == "Piece 1 of 2"
    assert "choose “2” on every scale" in visitor.submit_form(sweet="4").html
    assert visitor.submit_form(**dict.fromkeys(SCALES, "2")).heading == "Piece 2 of 2"
    assert "Pick six." in visitor.submit_form().html
    assert visitor.submit_form(sweet="6").heading == "Thank you"

    assert len(read_export()) == 10
    other_trials = {
        (row["kind"], row["number"], row["correct"]) for row in read_export("other_trials")
    }
    assert other_trials == {("practice", "1", ""), ("attention", "1", "1"), ("attention", "2", "0")}
    (participant,) = read_export("participants")
    assert (participant["failed_checks"], participant["flags"]) == (
        "1",
        "failed_check;straight_lining;short_listening",
    )
