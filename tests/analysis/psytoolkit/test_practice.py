import pytest

from analysis.psytoolkit.task import find_task
from tests.analysis.psytoolkit.scripts import parse_text

ANNOUNCEMENT = "l: intro\nt: info\nq: First, some practice.\n\n"


def build_trial(label, clip=None):
    return f"l: {label}\na: {clip or label}.wav\nt: range\nq: Good?\n- {{min=1,max=5}}\n\n"


TRACKS = "".join(map(build_trial, "abcd"))
BLOCK = f"random: begin\n{TRACKS}random: end\n"


def get_practice_names(script):
    return [trial.name for trial in find_task(parse_text(script)).practice]


@pytest.mark.parametrize("tracks", [TRACKS, BLOCK], ids=["in order", "random"])
@pytest.mark.parametrize(
    "label", ["training_day", "practice_makes_perfect", "prova_d_orchestra", "for_example_blues"]
)
def test_label_that_could_be_a_title_is_a_track(label, tracks):
    assert get_practice_names(build_trial(label) + tracks) == []


@pytest.mark.parametrize(
    "label", ["practice", "Training2", "practiceTrial_1", "warm_up_a", "ex01", "brano_di_prova"]
)
def test_generic_practice_label_marks_practice(label):
    assert get_practice_names(build_trial(label) + TRACKS) == [label]


def test_title_after_practice_trial_is_a_track():
    assert get_practice_names(
        ANNOUNCEMENT + build_trial("practice") + build_trial("training_day") + BLOCK
    ) == ["practice"]


def test_specific_label_requires_announcement_or_repeated_clip():
    assert get_practice_names(ANNOUNCEMENT + build_trial("practice_soup") + TRACKS) == [
        "practice_soup"
    ]
    assert get_practice_names(build_trial("practice_soup", "b") + TRACKS) == ["practice_soup"]


def test_announcement_marks_trials_before_random_block():
    assert get_practice_names(ANNOUNCEMENT + build_trial("soup") + BLOCK) == ["soup"]


def test_trial_in_tracks_random_block_is_a_track():
    assert get_practice_names(f"random: begin\n{build_trial('train')}{TRACKS}random: end\n") == []
