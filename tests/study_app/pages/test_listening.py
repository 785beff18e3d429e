"""Required listening time, playback reports and the sound check."""

import pytest

from tests.study_app.pages.playback import FULL_PLAYBACK, find_hidden_tone
from tests.study_app.support import (
    OPTIONAL_LISTENING,
    SQLITE_ONLY,
    Visitor,
    count_beeps,
)


def test_rating_requires_reported_playback_and_elapsed_time(
    app, open_study, advance_clock, read_export
):
    open_study(seconds=40, listening={"min_fraction": 0.5, "sound_check": False})
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    assert visitor.submit_form(**FULL_PLAYBACK).heading == "Piece 1 of 2"
    advance_clock(21)
    for reported_fraction in (None, "0.49", "nan", "inf", "lots"):
        assert "Listen to the audio" in visitor.submit_form(_heard=reported_fraction).html
    assert read_export("ratings", "--all") == []

    assert visitor.submit_form(_heard="0.5", _listened="9999", _plays="2").heading == "Piece 2 of 2"
    row = read_export("ratings", "--all")[0]
    assert row["plays"] == "2"
    assert 21 <= float(row["listened_s"]) == float(row["response_s"]) < 999


def test_reported_play_count_survives_reload_and_never_decreases(
    app, open_study, advance_clock, read_export
):
    open_study(listening=OPTIONAL_LISTENING | {"max_plays": 2})
    visitor = Visitor(app)
    hidden_fields = visitor.advance_to("Piece 1").form.hidden_fields
    visitor.post_data(
        "/s/test/listening", hidden_fields | FULL_PLAYBACK | {"_plays": "2", "_position": "0.25"}
    )
    visitor.post_data("/s/test/listening", hidden_fields | {"_plays": "1", "_listened": "0.1"})
    assert 'data-state="2.0 1.0 2.0 0.25"' in visitor.open_page().html
    advance_clock(5)
    assert 'data-state="0 0 0 0"' in visitor.submit_form().html
    row = read_export("ratings", "--all")[0]
    assert (row["plays"], row["listened_s"]) == ("2", "2.0")


def test_sound_check_repeats_until_beep_count_is_correct(
    app, open_study, advance_clock, read_export
):
    open_study(listening={"min_fraction": 0})
    visitor = Visitor(app)
    visitor.advance_to("Sound check")
    for _ in range(2):
        beep_count = count_beeps(visitor.fetch_response(visitor.page.audio).data)
        assert "Listen to the audio" in visitor.submit_form(answer=beep_count, **FULL_PLAYBACK).html
        advance_clock(10)
        failed_page = visitor.page
        assert (
            "not the right number"
            in visitor.submit_form(answer=2 + (beep_count == 2), **FULL_PLAYBACK).html
        )
        assert visitor.page.audio != failed_page.audio
    advance_clock(10)
    beep_count = count_beeps(visitor.fetch_response(visitor.page.audio).data)
    assert visitor.submit_form(answer=beep_count, **FULL_PLAYBACK).heading == "Piece 1 of 2"
    visitor.finish_study()
    assert [row["correct"] for row in read_export("other_trials")] == ["0", "0", "1"]
    assert read_export("participants")[0]["flags"] == "repeated_sound_check;short_listening"


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("listening", "heading", "decode_answer"),
    [
        ({"min_fraction": 0}, "Sound check", count_beeps),
        (OPTIONAL_LISTENING | {"headphone_test": True}, "Headphone check 1", find_hidden_tone),
    ],
)
def test_check_answers_vary_between_participants(
    app, open_study, listening, heading, decode_answer
):
    open_study(listening=listening)

    def read_new_participant_answer():
        visitor = Visitor(app)
        return decode_answer(visitor.fetch_response(visitor.advance_to(heading).audio).data)

    first_answer = read_new_participant_answer()
    assert any(read_new_participant_answer() != first_answer for _ in range(24))
