"""A backward step of the server's clock neither blocks participants nor alters durations."""

import time

import pytest

from tests.study_app.support import Visitor, update_participants

FULL_PLAYBACK = {"_heard": "1", "_listened": "20", "_plays": "1"}


@pytest.fixture
def visitor(app, open_study):
    listening = {"min_fraction": 1, "sound_check": False}
    open_study(seconds=20, listening=listening, exclude={"faster_than_minutes": 0.9})
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    return visitor


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def advance_both_clocks(advance_clock, monkeypatch):
    """A function that advances both the wall clock and the monotonic clock by `seconds`."""

    def advance_clocks(seconds):
        monotonic = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + seconds)
        advance_clock(seconds)

    return advance_clocks


@pytest.mark.parametrize("step_seconds", [15, 3600])
@pytest.mark.parametrize("reports_first", [False, True])
def test_backward_clock_step_preserves_durations(
    visitor, advance_both_clocks, advance_clock, read_export, step_seconds, reports_first
):
    advance_both_clocks(30)
    advance_clock(-step_seconds)
    form = visitor.page.form
    if reports_first:
        visitor.post_data("/s/test/listening", form.hidden_fields | FULL_PLAYBACK)
    assert visitor.submit_form(form, **FULL_PLAYBACK).heading == "Piece 2 of 2"
    assert "Listen to the audio" in visitor.submit_form(**FULL_PLAYBACK).html
    advance_both_clocks(30)
    assert visitor.submit_form(sweet="5", **FULL_PLAYBACK).heading == "Thank you"

    (participant,) = read_export("participants")
    assert 1 <= float(participant["minutes"]) < 2
    assert all(float(row["response_s"]) >= 30 for row in read_export())


def test_clock_step_across_reboot_neither_blocks_nor_excludes(
    visitor, advance_both_clocks, advance_clock, read_export
):
    advance_both_clocks(300)
    advance_clock(-3600)
    update_participants({"boot_time": 0.0})
    assert "Listen to the audio" in visitor.submit_form().html
    assert visitor.submit_form(**FULL_PLAYBACK).heading == "Piece 2 of 2"
    advance_both_clocks(21)
    visitor.submit_form(sweet="5", **FULL_PLAYBACK)

    (participant,) = read_export("participants")
    assert float(participant["minutes"]) >= 0.68
    assert {row["listened_s"] for row in read_export()} == {"20.0"}
