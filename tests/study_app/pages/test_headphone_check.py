"""The headphone test's calibration, example, attempts and pass mark."""

import io
from random import Random

import numpy as np
import pytest
import soundfile

from study_app.studies.loading import load_study
from tests.study_app.pages.playback import FULL_PLAYBACK, find_hidden_tone
from tests.study_app.support import (
    OPTIONAL_LISTENING,
    SQLITE_ONLY,
    Visitor,
    edit_stored_design,
    read_assigned_tracks,
    read_participants,
)

SCREEN_OUT = OPTIONAL_LISTENING | {"headphone_test": "screen_out"}


@pytest.fixture
def answer_trials(advance_clock):
    def answer_trials(visitor, miss_count=0, trial_count=6):
        for index in range(trial_count):
            expected = find_hidden_tone(visitor.fetch_response(visitor.page.audio).data)
            advance_clock(10)
            visitor.submit_form(
                answer=expected % 3 + 1 if index < miss_count else expected, **FULL_PLAYBACK
            )

    return answer_trials


@SQLITE_ONLY
def test_calibration_and_example_precede_trials(app, open_study):
    open_study(listening=SCREEN_OUT)
    visitor = Visitor(app)
    calibration = visitor.fetch_response(visitor.advance_to("Headphone volume").audio).data
    assert "the tone is in noise 2" in visitor.submit_form().html
    example = visitor.fetch_response(visitor.page.audio).data
    assert find_hidden_tone(example) == 2
    assert visitor.submit_form().heading == "Headphone check 1 of 6"
    trial = visitor.fetch_response(visitor.page.audio).data
    assert trial != example

    noise, rate = soundfile.read(io.BytesIO(calibration))
    assert np.array_equal(noise[:, 0], noise[:, 1])
    trial_level = soundfile.read(io.BytesIO(trial))[0][:rate].std()
    assert noise[rate : 2 * rate].std() == pytest.approx(trial_level, rel=0.03)


@pytest.mark.parametrize(
    ("keys", "miss_counts", "heading"),
    [
        ({}, [1, 0], "Piece 1 of 2"),
        ({}, [1, 2], "Thank you for trying"),
        ({"headphone_pass_mark": 5}, [1], "Piece 1 of 2"),
        ({"headphone_pass_mark": 5, "headphone_attempts": 1}, [2], "Thank you for trying"),
        ({"headphone_attempts": 3}, [6, 3, 0], "Piece 1 of 2"),
    ],
)
@SQLITE_ONLY
def test_last_attempt_determines_outcome(
    app, open_study, answer_trials, read_export, keys, miss_counts, heading
):
    open_study(listening=SCREEN_OUT | keys)
    visitor = Visitor(app)
    for attempt_index, miss_count in enumerate(miss_counts):
        page = visitor.advance_to("Headphone volume")
        assert (f"attempt {attempt_index + 1} of" in page.html) == (attempt_index > 0)
        visitor.advance_to("Headphone check 1")
        answer_trials(visitor, miss_count)
    assert visitor.page.heading == heading

    (participant,) = read_export("participants", "--all")
    assert participant["headphone_score"] == str(6 - miss_counts[-1])
    assert ("failed_headphone_test" in participant["flags"]) == (heading != "Piece 1 of 2")
    numbers = [int(row["number"]) for row in read_export("other_trials", "--all")]
    assert numbers == list(range(1, 6 * len(miss_counts) + 1))


@SQLITE_ONLY
def test_form_from_first_attempt_is_ignored_in_second(
    app, open_study, answer_trials, advance_clock
):
    open_study(listening=SCREEN_OUT)
    visitor = Visitor(app)
    first_page = visitor.advance_to("Headphone check 1")
    answer_trials(visitor, miss_count=1)
    assert visitor.advance_to("Headphone check 1").audio != first_page.audio
    advance_clock(10)
    assert visitor.submit_form(first_page.form, **FULL_PLAYBACK).heading == "Headphone check 1 of 6"


@SQLITE_ONLY
def test_design_without_training_keeps_its_pages_after_reload(
    app, open_study, answer_trials, tmp_path
):
    open_study(listening=SCREEN_OUT)
    with edit_stored_design() as design:
        del design["media"]["headphones.calibration"], design["media"]["headphones.example"]
        del design["spec"]["listening"]["headphone_pass_mark"]
        del design["spec"]["listening"]["headphone_attempts"]
    visitor = Visitor(app)
    visitor.advance_to("What to do")
    assert visitor.submit_form().heading == "Headphone check 1 of 6"
    answer_trials(visitor, miss_count=1, trial_count=2)

    load_study(tmp_path / "test")
    assert visitor.open_page().heading == "Headphone check 3 of 6"
    for number in range(3, 7):
        expected = Random(f"{read_participants()[0].seed} headphones {number}").choice([1, 2, 3])
        assert find_hidden_tone(visitor.fetch_response(visitor.page.audio).data) == expected
        answer_trials(visitor, trial_count=1)
    assert visitor.page.heading == "Thank you for trying"


@pytest.mark.parametrize(
    ("mode", "miss_count", "heading", "flags"),
    [
        ("screen_out", 0, "Piece 1 of 2", ""),
        (True, 1, "Piece 1 of 2", "failed_headphone_test"),
        ("screen_out", 1, "Thank you for trying", "failed_headphone_test"),
    ],
)
def test_failure_flags_or_screens_out_by_mode(
    app, open_study, advance_clock, read_export, mode, miss_count, heading, flags
):
    open_study(listening=OPTIONAL_LISTENING | {"headphone_test": mode, "headphone_attempts": 1})
    visitor = Visitor(app)
    visitor.advance_to("Headphone check 1 of 6")
    for trial in range(6):
        answer = find_hidden_tone(visitor.fetch_response(visitor.page.audio).data)
        advance_clock(10)
        visitor.submit_form(
            answer=answer % 3 + 1 if trial < miss_count else answer, **FULL_PLAYBACK
        )
    assert visitor.page.heading == heading
    (participant,) = read_export("participants", "--all")
    assert (participant["headphone_score"], participant["flags"]) == (str(6 - miss_count), flags)
    assert bool(read_assigned_tracks(is_counted=True)) == heading.startswith("Piece")
