"""Load-time checks that prevent an incomplete study from opening."""

import pytest

from study_app.studies.loading import load_study
from tests.study_app.support import (
    OPTIONAL_LISTENING,
    SQLITE_ONLY,
    Visitor,
    edit_stored_design,
    write_study,
)

pytestmark = SQLITE_ONLY

SONA_LINK = "https://x.sona-systems.com/webstudy_credit.aspx?experiment_id=1&credit_token=T"
SCREEN_OUT = OPTIONAL_LISTENING | {"headphone_test": "screen_out"}


@pytest.mark.parametrize(
    "keys",
    [
        {"consent": "REPLACE THIS with something."},
        {"consent": "with the text that your ethics board approved: who runs the study"},
        {"languages": ["en", "it"], "consent": {"en": "Terms.", "it": "REPLACE THIS"}},
        {"recruitment": {"platform": "prolific", "codes": {"finished": "YOUR-CODE"}}},
    ],
)
def test_study_with_placeholder_text_cannot_open(app, run_seasoning, researcher, tmp_path, keys):
    directory = write_study(tmp_path / "unfinished", **keys)
    assert "placeholder" in run_seasoning("load", directory, "--open", fails=True)
    assert "no studies" in run_seasoning("status")
    run_seasoning("load", directory)
    assert "placeholder" in run_seasoning("open", "test", fails=True)
    token = researcher.open_page("/dashboard/").find_form("upload").hidden_fields
    assert "placeholder" in researcher.post_data("/dashboard/studies/test/state/open", token).html
    assert "(draft)" in run_seasoning("status")

    run_seasoning("load", write_study(tmp_path / "finished"), "--open")
    assert "placeholder" in run_seasoning("load", directory, "--yes", fails=True)
    assert "Some terms." in Visitor(app).open_page().html


def test_stored_study_is_served_despite_failing_load_checks(app, open_study, run_seasoning):
    open_study()
    with edit_stored_design() as design:
        design["spec"] |= {"consent": "REPLACE THIS", "languages": ["en", "it"]}
        design["spec"]["rating"]["scales"] = ["sweet", "calm"]
        design["spec"]["recruitment"] = {"platform": "sona", "links": {"finished": SONA_LINK}}
    run_seasoning("open", "test")
    visitor = Visitor(app)
    visitor.open_page("/s/test/?id=1001")
    assert "credit_token=T" in visitor.finish_study().html


@pytest.mark.parametrize(
    ("platform", "link", "expected"),
    [
        ("sona", SONA_LINK + "&survey_code=${e://Field/id}", "credit nobody"),
        ("sona", SONA_LINK + "&survey_code=${id}", "credit nobody"),
        ("sona", SONA_LINK + "&survey_code=", "credit nobody"),
        ("sona", SONA_LINK + "&survey_code=1234&id={id}", "credit nobody"),
        ("sona", SONA_LINK, "credit nobody"),
        ("other", "https://panel.example/done?pid={{%PROLIFIC_PID%}}", "would not be filled"),
        ("other", "https://panel.example/done?pid=[ID]", "would not be filled"),
        ("sona", SONA_LINK + "&survey_code=XXXX", None),
        ("sona", SONA_LINK + "&survey_code=%SURVEY_CODE%", None),
        ("other", "https://panel.example/done?next=%2F%C3%A8&pid={id}", None),
        ("other", "https://panel.example/done", None),
    ],
)
def test_completion_link_requires_supported_id_placeholder(
    run_seasoning, tmp_path, platform, link, expected
):
    recruitment = {"platform": platform, "links": {"finished": link}}
    output = run_seasoning(
        "load", write_study(tmp_path, recruitment=recruitment), fails=bool(expected)
    )
    assert not expected or ("key recruitment.links.finished" in output and expected in output)


def test_screen_out_requires_completion_code(run_seasoning, tmp_path):
    recruitment = {"platform": "prolific", "codes": {"finished": "C1"}}
    directory = write_study(tmp_path / "study", listening=SCREEN_OUT, recruitment=recruitment)
    assert "Add `screened_out`" in run_seasoning("load", directory, fails=True)
    recruitment["codes"]["screened_out"] = "C2"
    run_seasoning("load", write_study(directory, listening=SCREEN_OUT, recruitment=recruitment))


def test_multilingual_study_requires_scale_labels(run_seasoning, tmp_path):
    keys = {"languages": ["en", "it"], "rating": {"scales": ["calm"]}}
    message = run_seasoning("load", write_study(tmp_path / "study", **keys), fails=True)
    assert "'calm' has no label" in message
    keys["rating"]["labels"] = {"calm": {"en": "Calm", "it": "Calmo"}}
    run_seasoning("load", write_study(tmp_path / "study", **keys))


def test_scale_names_may_differ_only_by_accent(app, tmp_path):
    study = load_study(write_study(tmp_path / "study", rating={"scales": ["má", "mà"]}))
    assert study.design.spec.rating.scales == ["má", "mà"]
