import json
import re

from study_app.commands.temporary_export import open_temporary_export
from study_app.jobs import create_job
from tests.study_app.support import SQLITE_ONLY, Visitor, read_assigned_tracks, read_participants

TOWN = {"name": "town", "type": "text", "text": "Town?"}


def test_exclusion_is_applied_listed_and_reversible(app, open_study, run_seasoning, read_export):
    open_study()
    Visitor(app).finish_study()
    Visitor(app).finish_study()
    included_code, excluded_code = (participant.code for participant in read_participants())
    run_seasoning("exclude", "test", excluded_code.lower(), "--reason", "A colleague")
    assert {row["participant"] for row in read_export()} == {included_code}
    assert read_export("exclusions") == [{"participant": excluded_code, "reason": "A colleague"}]
    assert [row["excluded"] for row in read_export("participants", "--all")] == ["0", "1"]
    run_seasoning("include", "test", excluded_code)
    assert len(read_export()) == 20
    assert "no participant 'nobody'" in run_seasoning("include", "test", "nobody", fails=True)
    assert "needs a reason" in run_seasoning(
        "exclude", "test", included_code, "--reason", " ", fails=True
    )


def test_exclusion_rules_apply_on_completion(app, open_study, read_export, advance_clock):
    deaf = {"name": "deaf", "type": "choice", "text": "?", "options": ["No", "Yes"]}
    rules = {"identical_ratings": True, "faster_than_minutes": 5, "answers": {"deaf": ["Yes"]}}
    open_study(tracks=8, questions=[deaf], exclude=rules)
    for seconds, answers in [(301, {}), (0, {}), (301, {"sweet": "1"}), (301, {"deaf": "2"})]:
        visitor = Visitor(app)
        visitor.advance_to("About you")
        advance_clock(seconds)
        visitor.finish_study(**answers)
    assert len(read_export("participants")) == 1
    assert [row["reason"] for row in read_export("exclusions")] == [
        "Rule: finished in under 5 minutes",
        "Rule: gave identical ratings",
        "Rule: answer to deaf",
    ]


def test_manual_exclusion_is_combined_with_rule_reason(app, open_study, run_seasoning, read_export):
    open_study(tracks=8, exclude={"identical_ratings": True})
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    run_seasoning("exclude", "test", read_participants()[0].code, "--reason", "Late")
    visitor.finish_study(sweet="1")
    assert read_export("exclusions")[0]["reason"] == "Late; Rule: gave identical ratings"


def test_withdrawal_before_completion_deletes_all_responses(app, open_study, read_export, tmp_path):
    open_study(questions=[TOWN])
    visitor = Visitor(app)
    stale_form = visitor.advance_to("Piece 2", town="Padova").form
    assert (
        visitor.submit_form(visitor.open_page("/s/test/withdraw").forms[0]).heading
        == "You have withdrawn"
    )
    assert visitor.submit_form(stale_form).heading == "You have withdrawn"
    assert read_export("ratings", "--all") == read_export("participants", "--all") == []
    assert json.loads((tmp_path / "export/study.json").read_text())["not_exported"] == {
        "withdrawn": 1
    }
    (erased_participant,) = read_participants()
    assert (erased_participant.answers, erased_participant.code, erased_participant.started_at) == (
        {},
        None,
        0,
    )
    assert read_assigned_tracks() == [[]]


def test_private_code_withdraws_from_any_device_after_close(
    app, open_study, run_seasoning, read_export
):
    open_study()
    Visitor(app).finish_study()
    code = re.search(r'class="code">([\w-]+)', Visitor(app).finish_study().html)[1]
    run_seasoning("close", "test")
    second_visitor = Visitor(app)
    form = second_visitor.open_page("/s/test/withdraw").forms[0]
    for invalid_code in ("", "AAAA-AAAA-AAAA-AAAA"):
        assert "No answers are stored" in second_visitor.submit_form(form, code=invalid_code).html
    assert (
        second_visitor.submit_form(form, code=code.lower().replace("-", " ")).heading
        == "You have withdrawn"
    )
    assert [participant.status for participant in read_participants()] == ["finished", "withdrawn"]
    assert len(read_export()) == 10


@SQLITE_ONLY
def test_erased_answer_is_absent_from_instance_files(app, open_study, settings, run_seasoning):
    open_study(questions=[TOWN])
    for town in ("Padova", "Vicenza", "Treviso"):
        Visitor(app).finish_study(town=town)
    (create_job(settings, "test", "export").directory / "copy").write_text("Vicenza")
    with open_temporary_export("test"):
        run_seasoning("erase", "test", read_participants()[1].code, "--yes")
        files = [file for file in settings.instance.rglob("*") if file.is_file()]
        stored_bytes = b"".join(file.read_bytes() for file in files)
    assert b"Padova" in stored_bytes
    assert b"Vicenza" not in stored_bytes
