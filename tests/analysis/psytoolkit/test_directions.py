"""Ratings are invariant to the order of a script's anchors and questions."""

import pytest

from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from study_app.importing.conversion import ScriptConversion
from tests.analysis.psytoolkit.scripts import parse_text


@pytest.fixture
def read_ratings(tmp_path):
    def read_cells(script, **cells):
        (tmp_path / "survey.txt").write_text(script, "utf-8")
        rows = [["participant", *cells], *([f"p{n}", *cells.values()] for n in range(3))]
        table = "\n".join(",".join(map(str, row)) for row in rows)
        (tmp_path / "data.csv").write_text(table, "utf-8")
        dataset = read_study(
            tmp_path / "data.csv", ReadOptions(survey=tmp_path / "survey.txt")
        ).ratings
        return {
            (dataset.tracks[track], dataset.scales[scale]): value
            for track, scale, value in zip(
                dataset.track_index, dataset.scale_index, dataset.value, strict=True
            )
        }

    return read_cells


def build_scale(name, *anchors):
    return "\n".join([f"scale: {name}", *(f"- {anchor}" for anchor in anchors), "", ""])


def build_trial(name, kind="scale s", item="Dolce"):
    return f"l: {name}\nt: {kind}\na: {name}.mp3\nq: Che gusto ha?\n- {item}\n\n"


@pytest.mark.parametrize(
    ("anchors", "highest", "lowest"),
    [
        (["{score=3} Molto", "{score=2} Poco", "{score=1} Per niente"], 3, 1),
        (["{score=100} Molto", "{score=50} Poco", "{score=0} Per niente"], 100, 0),
        (["{score=2} Poco", "{score=3} Molto", "{score=1} Per niente"], 3, 1),
        (["3 Molto", "2", "1 Per niente"], 1, 3),
    ],
)
def test_descending_anchors_keep_their_values(read_ratings, anchors, highest, lowest):
    ratings = read_ratings(
        build_scale("s", *anchors) + build_trial("a") + build_trial("b"), a_1=highest, b_1=lowest
    )
    assert ratings == {("a", "sweet"): 3, ("b", "sweet"): 1}


def test_trial_with_reversed_anchors_is_reverse_coded(read_ratings):
    script = build_scale("s", "No", "Poco", "Molto") + build_scale("back", "Molto", "Poco", "No")
    script += build_trial("a") + build_trial("b") + build_trial("c", "scale back")
    assert set(read_ratings(script, a_1=3, b_1=3, c_1=1).values()) == {3}


def test_slider_with_swapped_ends_is_reverse_coded(read_ratings):
    forward_item, reversed_item = (
        "{min=0,max=9,left=No,right=Molto} Dolce",
        "{min=0,max=9,left=Molto,right=No} Dolce",
    )
    script = (
        build_trial("a", "range", forward_item)
        + build_trial("b", "range", forward_item)
        + build_trial("c", "range", reversed_item)
    )
    assert set(read_ratings(script, a_1=8, b_1=8, c_1=1).values()) == {8}


def test_questions_that_name_their_clip_are_matched_in_any_order(read_ratings):
    script = build_scale("s", "No", "Some", "Much")
    for dish, tastes in {"ramen": ["sweet", "bitter"], "tea": ["bitter", "sweet"]}.items():
        for taste in tastes:
            script += f"l: {dish}_{taste}\nt: scale s\na: {dish}.mp3\n"
            script += f"q: How {taste} is the {dish} music?\n-\n\n"
    ratings = read_ratings(script, ramen_sweet_1=3, ramen_bitter_1=1, tea_bitter_1=1, tea_sweet_1=3)
    assert ratings["tea", "sweet"] == ratings["ramen", "sweet"] == 3


def test_question_about_another_taste_matches_no_scale(read_ratings):
    script = build_scale("s", "No", "Some", "Much")
    for name, taste in {"a": "sweet", "b": "sweet", "c": "sour"}.items():
        script += f"l: {name}\nt: scale s\na: {name}.mp3\n"
        script += f"q: Listen to the whole piece of music. How {taste} does it sound to you?\n-\n\n"
    assert read_ratings(script, a_1=1, b_1=2, c_1=3) == {("a", "sweet"): 1, ("b", "sweet"): 2}


def test_import_notes_reordered_anchors():
    script = (
        build_scale("s", "{score=2} Molto", "{score=1} No") + build_trial("a") + build_trial("b")
    )
    conversion = ScriptConversion(parse_text(script))
    assert conversion.keys["rating"]["point_labels"] == ["No", "Molto"]
    assert any("lowest value" in note.message for note in conversion.notes)


@pytest.mark.parametrize(
    ("anchors", "highest", "opt_out"),
    [
        (["No", "Poco", "Molto", "Non so"], 3, 4),
        (["Don't know", "No", "Poco", "Molto"], 4, 1),
        (["{score=1} No", "{score=2} Poco", "{score=3} Molto", "{score=99} N/A"], 3, 99),
    ],
)
def test_opt_out_option_is_not_a_rating(read_ratings, anchors, highest, opt_out):
    script = build_scale("s", *anchors) + build_trial("a") + build_trial("b") + build_trial("c")
    ratings = read_ratings(script, a_1=highest, b_1=opt_out, c_1=highest)
    assert ratings == {("a", "sweet"): 3, ("c", "sweet"): 3}
    conversion = ScriptConversion(parse_text(script + "l: mood\nt: scale s\nq: Mood\n- Calm\n"))
    assert conversion.keys["rating"]["point_labels"] == ["No", "Poco", "Molto"]
    assert len(conversion.keys["questions"][0]["options"]) == 4
    assert any("Don't know" in note.message for note in conversion.notes)
