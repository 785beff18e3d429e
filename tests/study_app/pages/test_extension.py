"""A page type or question type that is defined in one place works in every part of the app."""

import re
from collections import Counter

import pytest

from study_app.pages.fields import ResponseField
from study_app.pages.question_types import Question
from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    read_overview,
    read_participants,
    write_study,
)
from tests.study_app.visitor_actions import submit_withdrawal

BLOCK = {
    "task": "same_or_different",
    "tracks": ["dish0", "dish1", "dish2", "dish3"],
    "per_participant": 2,
    "allow_unsure": True,
}


@pytest.fixture
def load_pairs(example_page_type, app, run_seasoning, tmp_path):
    """A function that loads and opens a study of the example task, with `block` keys replaced."""

    def load_study(*, fails=False, block=None, **keys):
        blocks = [BLOCK | (block or {})]
        directory = write_study(
            tmp_path / "test", blocks=blocks, tracks_per_participant=None, **keys
        )
        return run_seasoning("load", directory, "--open", fails=fails)

    return load_study


def count_pairs(read_export):
    return Counter(row["pair"] for row in read_export("discriminations"))


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"allow_unsur": True}, "blocks[1].allow_unsur: This key is unknown. Did you mean `allow_"),
        ({"task": "rating"}, "A rating block takes no `allow_unsure`."),
        ({"task": "ratings"}, "same_or_different."),
        ({"per_participant": 7}, "blocks[1].per_participant"),
        ({"question": {"de": "Gleich?"}}, "blocks[1].question: This text is given in de"),
    ],
)
def test_load_validates_the_new_keys(load_pairs, block, expected):
    assert expected in load_pairs(block=block, fails=True)


def test_participant_hears_both_clips_and_response_is_exported(
    app, load_pairs, read_export, advance_clock, tmp_path
):
    output = load_pairs(listening={"sound_check": False})
    assert "4 tracks, 2 for each participant, same or different." in output
    visitor = Visitor(app)
    urls = re.findall(r'<audio[^>]* src="([^"]+)"', visitor.advance_to("Pair 1 of 2").html)
    assert len({visitor.fetch_response(url).data for url in urls}) == 2
    advance_clock(2)
    assert "Listen to the audio" in visitor.submit_form(_heard="1").html
    assert "Choose an answer" in visitor.submit_form(_heard="1", _heard2="1", judgement=None).html
    visitor.submit_form(_heard="1", _heard2="1", judgement="2")
    advance_clock(2)
    assert visitor.submit_form(_heard="1", _heard2="1").heading == "Thank you"

    (participant,) = read_participants()
    first_pair, second_pair = map("+".join, participant.stimuli["block_1"])
    assert read_export("discriminations") == [
        {"participant": participant.code, "pair": first_pair, "judgement": "different"},
        {"participant": participant.code, "pair": second_pair, "judgement": "same"},
    ]
    assert read_export("ratings") == read_export("other_trials") == []
    codebook = {(row["file"], row["column"]): row["values"] for row in read_export("codebook")}
    assert codebook["discriminations.csv", "judgement"] == "same; different; unsure"


@SQLITE_ONLY
def test_dashboard_previews_and_summarises_the_new_page(load_pairs, researcher):
    load_pairs()
    researcher.open_page("/dashboard/studies/test/preview/")
    assert researcher.advance_to("Pair 2 of 2").html.count("<audio") == 2
    researcher.finish_study()
    assert read_participants() == []

    add_simulated_listeners("test", 3, seed=1)
    assert [track.participant_count for track in read_overview().blocks[0].tracks] == [3] * 4
    assert ">same</th>" in researcher.open_page("/dashboard/studies/test/").html
    page = researcher.open_page(
        f"/dashboard/studies/test/participants/{read_participants()[0].code}"
    )
    assert re.search(r">judgement</th>.*Dish \d / Dish \d", page.html, re.DOTALL)


def test_balance_replaces_dropouts_exclusions_and_withdrawals(
    app, load_pairs, read_export, advance_clock
):
    load_pairs(exclude={"always_unsure": True})
    Visitor(app).advance_to("Pair 2")
    Visitor(app).finish_study(judgement="3")
    withdrawing_visitor = Visitor(app)
    withdrawing_visitor.finish_study()
    assert count_pairs(read_export).total() == 2
    assert submit_withdrawal(withdrawing_visitor).heading == "You have withdrawn"
    assert not count_pairs(read_export)
    withdrawn = read_participants()[-1]
    assert (withdrawn.stimuli, withdrawn.page_state) == ({}, {})

    advance_clock(3600)
    for round_count in (1, 2):
        for _ in range(3):
            Visitor(app).finish_study()
        assert list(count_pairs(read_export).values()) == [round_count] * 6
    assert [row["reason"] for row in read_export("exclusions")] == ["Rule: always unsure"]


def test_first_response_locks_the_new_keys_but_not_their_texts(app, load_pairs, read_export):
    load_pairs(block={"allow_unsure": False})
    visitor = Visitor(app)
    visitor.advance_to("Pair 1")
    load_pairs()
    visitor.open_page()
    visitor.advance_to("Pair 2")

    assert "key blocks" in load_pairs(block={"allow_unsure": False}, fails=True)
    error = load_pairs(exclude={"always_unsure": True}, fails=True)
    assert "exclude.always_unsure: This changes from false to true." in error
    load_pairs(block={"question": "Are these the same?"})
    assert "Are these the same?" in visitor.open_page().html
    (row,) = (row for row in read_export("codebook") if row["column"] == "judgement")
    assert "“Are they the same?” in place of “Are these the same?”" in row["meaning"]


@SQLITE_ONLY
def test_new_question_type_is_one_class(app, open_study, read_export, monkeypatch):
    monkeypatch.setattr(Question, "variants", dict(Question.variants))

    class InitialsField(ResponseField):
        macro, row_count = "text", 1

        def parse_text(self, text):
            return "".join(word[0] for word in text.upper().split())

    class InitialsQuestion(Question):
        tag = "initials"

        def build_field(self, label, language, **options):
            return InitialsField(label, **options)

    open_study(questions=[{"name": "dish", "type": "initials", "text": "Favourite dish?"}])
    visitor = Visitor(app)
    visitor.advance_to("About you")
    assert "Answer this question" in visitor.submit_form(dish=" ").html
    visitor.finish_study(dish="lemon tart")
    assert read_export("participants")[0]["dish"] == "LT"
