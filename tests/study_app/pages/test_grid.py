import json
from copy import deepcopy

import numpy as np
import pytest

from analysis.core.errors import InputError
from study_app.participants.simulation import add_simulated_listeners
from study_app.studies.loading import load_study
from tests.study_app.support import SQLITE_ONLY, Visitor, read_rows, write_study

GRID = {
    "name": "music",
    "type": "grid",
    "text": "Do you agree?",
    "options": ["Never", "Rarely", "Often", "Always"],
    "first_point": 2,
    "items": [
        {"name": "daily", "text": "I listen <daily>."},
        {"name": "bored", "text": "Music bores me.", "reverse": True},
        {"name": "sings", "text": "I sing.", "required": False},
        {"name": "careless", "text": "I answer at random.", "flag_if": ["5"]},
    ],
    "subscales": [
        {"name": "music", "items": ["daily", "bored", "sings"]},
        {"name": "total", "items": ["daily", "bored", "sings"], "score": "sum", "min_answered": 2},
    ],
}
COLUMNS = ("daily", "bored", "sings", "careless", "music", "total")
ANSWERS = {"daily": "5", "bored": "3", "sings": "2", "careless": "2"}


def change_grid(section, index, **keys):
    grid = deepcopy(GRID)
    grid[section][index] |= keys
    return grid


def test_export_has_raw_answers_scores_and_their_definitions(
    app, open_study, read_export, run_seasoning, tmp_path
):
    open_study(tracks=2, questions=[GRID])
    Visitor(app).finish_study(**ANSWERS)
    Visitor(app).finish_study(**ANSWERS | {"sings": None, "careless": "5"})
    rows = read_export("participants")
    assert [[row[name] for name in COLUMNS] for row in rows] == [
        ["5", "3", "2", "2", "3.666667", "11"],
        ["5", "3", "", "5", "", "13.5"],
    ]
    assert ["careless" in row["flags"] for row in rows] == [False, True]

    codebook = {row["column"]: row for row in read_rows(tmp_path / "export/codebook.csv")}
    assert "Reverse-keyed" in codebook["bored"]["meaning"]
    assert "Reverse-keyed" not in codebook["daily"]["meaning"]
    assert "2 = Never" in codebook["daily"]["values"]
    assert "sum of daily, bored (reversed), sings" in codebook["total"]["meaning"]
    assert "7 minus its answer" in codebook["total"]["meaning"]
    assert codebook["total"]["values"] == "From 6 to 15"
    metadata = json.loads((tmp_path / "export/study.json").read_text())
    (grid,) = metadata["grids"]
    assert (grid["lowest_point"], grid["highest_point"]) == (2, 5)
    assert [item["name"] for item in grid["items"] if item["reverse"]] == ["bored"]
    assert grid["subscales"][0] == GRID["subscales"][0] | {"score": "mean", "min_answered": 3}
    assert (metadata["questions"]["daily"], metadata["questions"]["total"]) == ("likert", "number")

    run_seasoning("export", "test", "--format", "psytoolkit", "--out", tmp_path / "wide")
    row = read_rows(tmp_path / "wide/data.csv")[1]
    headers = ("music_1", "music_2", "music_3", "music_4", "music_score_1", "total_score_1")
    assert [row[header] for header in headers] == ["5", "3", "", "5", "", "13.5"]


@SQLITE_ONLY
def test_each_item_is_validated_and_can_drive_show_if_and_exclusion(app, open_study, read_export):
    follow_up = {"name": "why", "type": "grid", "text": "Why?", "when": "after"}
    follow_up |= {"items": [{"name": "noise", "text": "Noise"}], "subscales": [{"name": "why"}]}
    follow_up["show_if"] = {"question": "bored", "answers": ["5"]}
    open_study(tracks=2, questions=[GRID, follow_up], exclude={"answers": {"careless": ["5"]}})
    visitor = Visitor(app)
    assert "I listen &lt;daily&gt;." in visitor.advance_to("About you").html
    assert visitor.page.checked_options == []
    page = visitor.submit_form(**ANSWERS | {"daily": None, "bored": "1"})
    assert [name for name in ANSWERS if f'href="#f-{name}"' in page.html] == ["daily", "bored"]
    assert page.checked_options == [("sings", "2"), ("careless", "2")]
    visitor.finish_study(**ANSWERS, noise="6")
    Visitor(app).finish_study(**ANSWERS | {"bored": "5", "careless": "5"}, noise="6")
    rows = read_export("participants", "--all")
    assert [(r["noise"], r["why"], r["excluded"]) for r in rows] == [("", "", "0"), ("6", "6", "1")]


@SQLITE_ONLY
def test_load_names_the_key_of_an_invalid_grid(app, tmp_path):
    dependent = {"name": "more", "type": "text", "text": "?"}
    dependent["show_if"] = {"question": "music", "answers": ["2"]}
    for questions, key, message in [
        ([GRID | {"items": []}], "questions[1].items", "at least 1"),
        ([GRID | {"options": [], "points": 12}], "questions[1]", "at most 11"),
        ([GRID | {"flag_if": ["2"]}], "questions[1]", "one of the `items`"),
        ([change_grid("items", 3, reversed=True)], "items[4].reversed", "`reverse`"),
        ([change_grid("items", 3, flag_if=["1"])], "items[4].flag_if", "not an answer"),
        ([change_grid("items", 3, name="Daily")], "questions", "used twice"),
        ([change_grid("items", 3, name="status")], "questions", "its own column"),
        ([change_grid("subscales", 1, name="daily")], "questions", "used twice"),
        ([change_grid("subscales", 1, name="group")], "subscales", "its own column"),
        ([change_grid("subscales", 0, items=["dayly"])], "subscales[1].items", "no item 'dayly'"),
        ([change_grid("subscales", 0, items=["daily"] * 2)], "subscales[1].items", "twice"),
        ([change_grid("subscales", 0, min_answered=4)], "min_answered", "3 or less"),
        ([GRID, dependent], "questions[2].show_if", "Name one of them"),
    ]:
        with pytest.raises(InputError) as error:
            load_study(write_study(tmp_path / "study", tracks=2, questions=questions))
        (problem,) = error.value.problems
        assert problem.key.endswith(key)
        assert message in str(problem)


@SQLITE_ONLY
def test_reload_corrects_wording_but_not_keying_or_scoring(app, open_study, read_export, tmp_path):
    def reload_grid(grid):
        load_study(write_study(tmp_path / "test", tracks=2, questions=[grid]))

    open_study(tracks=2, questions=[GRID])
    Visitor(app).finish_study(**ANSWERS)
    swapped_grid = change_grid("items", 0, text="I sing.")
    swapped_grid["items"][2]["text"] = GRID["items"][0]["text"]
    for grid, key in [
        (change_grid("items", 1, reverse=False), "questions.music.items.bored.reverse"),
        (change_grid("subscales", 0, score="sum"), "questions.music.subscales.music.score"),
        (GRID | {"items": GRID["items"][:3]}, "questions.music.items"),
        (swapped_grid, "questions.music.items.daily.text"),
    ]:
        with pytest.raises(InputError) as error:
            reload_grid(grid)
        assert key in [problem.key for problem in error.value.problems]

    reload_grid(change_grid("items", 1, text="Music bores me!"))
    assert read_export("participants")[0]["total"] == "11"
    codebook = {row["column"]: row for row in read_rows(tmp_path / "export/codebook.csv")}
    assert "“Music bores me.” in place of" in codebook["bored"]["meaning"]
    assert "in place of" not in codebook["daily"]["meaning"]


@SQLITE_ONLY
def test_translated_grid_is_displayed_in_the_participants_language(app, open_study):
    grid = change_grid("items", 1, text={"en": "Music bores me.", "it": "La musica mi annoia."})
    open_study(tracks=2, languages=["en", "it"], questions=[grid])
    visitor = Visitor(app, Accept_Language="it")
    visitor.open_page()
    assert "La musica mi annoia." in visitor.submit_form().html


@SQLITE_ONLY
def test_preview_follows_a_condition_on_an_item(open_study, researcher):
    follow_up = {"name": "why", "type": "text", "text": "Why?", "when": "after"}
    follow_up["show_if"] = {"question": "bored", "answers": ["5"]}
    open_study(tracks=2, questions=[GRID, follow_up])
    researcher.open_page("/dashboard/studies/test/preview/")
    assert "Why?" in researcher.advance_to("Last questions", **ANSWERS | {"bored": "5"}).html


@SQLITE_ONLY
def test_simulated_items_correlate_as_keyed(open_study, read_export):
    open_study(tracks=2, questions=[GRID])
    add_simulated_listeners("test", 60, seed=1)
    rows = read_export("participants")
    correlations = np.corrcoef([[int(row[name]) for row in rows] for name in COLUMNS[:3]])
    assert correlations[0, 1] < -0.25
    assert correlations[0, 2] > 0.25
