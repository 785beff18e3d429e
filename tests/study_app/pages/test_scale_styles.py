import re

import pytest

from analysis.core.errors import InputError
from study_app.studies.loading import load_study
from tests.study_app.support import SQLITE_ONLY, Visitor, write_study

pytestmark = SQLITE_ONLY

POLES = {"low": "Sad", "high": "Happy"}
MOOD = {"name": "mood", "type": "likert", "text": "Mood?"}


def get_number_range(page):
    return re.search(r'min="(-?\d+)" max="(\d+)"', page.html).groups()


def test_blocks_take_the_default_range_of_their_own_style(app, open_study, read_export):
    blocks = [{"tracks": ["dish0"]}, {"tracks": ["dish1"], "style": "bipolar"}]
    rating = {"scales": ["valence"], "style": "line", **POLES}
    questions = [MOOD | POLES | {"style": "line"}]
    open_study(
        tracks=2, tracks_per_participant=None, rating=rating, blocks=blocks, questions=questions
    )
    visitor = Visitor(app)
    assert get_number_range(visitor.advance_to("About you")) == ("0", "100")
    assert get_number_range(visitor.advance_to("Piece 1", mood="0")) == ("0", "100")
    assert 'href="#f-valence"' in visitor.submit_form(valence="").html
    assert "from 0 to 100" in visitor.submit_form(valence="101").html
    page = visitor.submit_form(valence="100")
    assert page.form.choices["valence"] == list("1234567")
    assert page.checked_options == []
    assert "= Sad" not in page.html
    visitor.submit_form(valence="7")
    assert [row["rating"] for row in read_export()] == ["100", "7"]
    assert read_export("participants")[0]["mood"] == "0"
    values = {row["column"]: row["values"] for row in read_export("codebook")}
    assert "100 = Happy; shown as a line without numbers" in values["rating"]
    assert "7 = Happy; shown as points without numbers" in values["rating"]


def test_unnumbered_block_inherits_the_outer_point_labels_as_its_ends(app, open_study):
    rating = {"scales": ["valence", "tension"], "points": 3, "point_labels": ["Sad", "OK", "Happy"]}
    rating["anchors"] = {"tension": ["Calm", "Alert", "Tense"]}
    blocks = [{"tracks": ["dish0", "dish1"], "style": "line"}]
    open_study(tracks=2, tracks_per_participant=None, rating=rating, blocks=blocks)
    page = Visitor(app).advance_to("Piece 1")
    assert get_number_range(page) == ("0", "100")
    assert re.findall(r" = </span>(\w+)", page.html) == ["Sad", "Happy", "Calm", "Tense"]


@pytest.mark.parametrize("style", ["bipolar", "line"])
def test_attention_check_displays_the_numbers(app, open_study, read_export, style):
    rating = {"scales": ["valence"], "style": style, **POLES}
    open_study(tracks=2, rating=rating, attention_checks=[{"answer": 3, "after": 0}])
    visitor = Visitor(app)
    assert "unnumbered" not in visitor.advance_to("Before you go on").html
    assert "unnumbered" in visitor.submit_form(valence="3").html
    visitor.finish_study(valence="1")
    assert read_export("participants")[0]["failed_checks"] == "0"


def test_load_refuses_labels_that_a_style_cannot_display(app, tmp_path):
    labels = ["Low", "Middle", "High"]
    bipolar = {"style": "bipolar", "points": 3}
    for keys, key, message in [
        ({"rating": {"style": "slider"}}, "rating.style", "'line'"),
        ({"rating": bipolar | {"point_labels": labels}}, "rating.point_labels", "only at its ends"),
        ({"rating": bipolar | {"anchors": {"sour": labels}}}, "rating.anchors.sour", "Give two"),
        ({"questions": [MOOD | bipolar | {"options": labels}]}, "questions[1]", "Replace"),
        ({"questions": [MOOD | {"style": "line", "low": "Sad"}]}, "questions[1]", "Give both"),
    ]:
        with pytest.raises(InputError) as error:
            load_study(write_study(tmp_path / "study", tracks=2, **keys))
        (problem,) = error.value.problems
        assert problem.key == key
        assert message in str(problem)


def test_line_with_the_numbered_range_survives_a_dump_without_defaults(open_study):
    rating = {"style": "line", "points": 7, "first_point": 1}
    spec = open_study(tracks=2, rating=rating).design.spec
    keys = spec.model_dump(exclude_none=True, exclude_defaults=True)
    assert type(spec).model_validate(keys).rating.values == range(1, 8)
