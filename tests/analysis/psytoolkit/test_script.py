import codecs
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.psytoolkit.markup import parse_html
from analysis.psytoolkit.script import read_script
from analysis.psytoolkit.task import find_task
from tests.analysis.psytoolkit.scripts import (
    DISHES,
    SLIDERS,
    TASTING,
    draw_mutated_script,
    parse_text,
)


def build_radio(label, text, audio=None):
    clip = f"a: {audio}.mp3\n" if audio else ""
    return f"l: {label}\n{clip}t: radio\nq: {text}\n- 1\n- 2\n- 3\n\n"


def get_labels(task):
    return {t.name: {s: i.question.label for s, i in t.ratings.items()} for t in task.tracks}


def test_parse_html_extracts_text_and_audio():
    content = parse_html(
        '<style>p {}</style><p>Is 1 < 2?<br>S&igrave;</p><ul><li>a<li><a href="https://x.org">b</a>'
        '</ul><img src="x.png"><audio><source src="a.mp3"><source src="a.ogg">No audio</audio>'
    )
    assert content.text == "Is 1 < 2?\nSì\n\n• a\n• b (https://x.org)"
    assert (content.audio, content.dropped_elements) == (["a.mp3"], ["image"])


def test_grid_items_become_scales():
    task = find_task(parse_text(TASTING))
    assert (list(task.scales), task.points) == (["salty", "sweet", "sour"], range(4))
    assert [trial.name for trial in task.tracks] == DISHES
    assert task.scales["sour"].stored_values == (3, 2, 1, 0)


def test_questions_on_one_page_share_a_clip():
    task = find_task(parse_text(SLIDERS))
    assert [trial.name for trial in task.practice] == ["practice"]
    assert get_labels(task)["b"] == {"valence": "b_valence", "arousal": "b_arousal"}


@pytest.mark.parametrize("arrangement", ["same file", "follows", "two passes", "swapped"])
def test_questions_are_matched_to_clip_and_scale(arrangement):
    sweet = [build_radio(f"{c}_1", "How sweet is it?", c) for c in "abc"]
    sour = [build_radio(f"{c}_2", "How sour is it?", arrangement != "follows" and c) for c in "abc"]
    pairs = list(zip(sweet, sour, strict=True))
    if arrangement == "swapped":
        pairs[1] = pairs[1][::-1]
    parts = sweet + sour if arrangement == "two passes" else [q for pair in pairs for q in pair]
    task = find_task(parse_text("".join(parts) + build_radio("fun", "Was it fun?")))
    assert get_labels(task) == {c: {"sweet": f"{c}_1", "sour": f"{c}_2"} for c in "abc"}


def test_numeric_option_labels_define_points():
    text = "l: a\na: a.mp3\nt: radio\nq: Sweet?\n- 0 not at all\n- 1\n- 2 very"
    (item,) = find_task(parse_text(text)).scales.values()
    assert (item.points, item.stored_values) == (range(3), (1, 2, 3))


def test_clip_on_separate_page_is_rated_by_next_question():
    trial = (
        "l: play_{0}\nt: info\na: {0}.mp3\n\nl: {0}\nt: range\nq: Does it suit {0}?\n- {{max=5}}\n"
    )
    task = find_task(parse_text("".join(map(trial.format, ["tea", "cake"]))))
    assert [(t.name, t.audio) for t in task.tracks] == [("tea", "tea.mp3"), ("cake", "cake.mp3")]


def test_unrelated_audio_questions_are_not_in_task():
    text = "".join(build_radio(c, f"Clip {n}: how sweet is it?", c) for n, c in enumerate("abc"))
    text += build_radio("d", "Clip 4: how sour is it?", "d") + build_radio(
        "again", "Clip 5: how sweet is it?", "a"
    )
    text += "".join(build_radio(f"h{n}", "Which sound is the quietest?", f"h{n}") for n in range(6))
    assert list(get_labels(find_task(parse_text(text)))) == ["a", "b", "c", "again"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_script_parses_identically_in_each_encoding(encoding, tmp_path):
    text = TASTING.replace("Do you play?", "Suoni? Perché?")
    (tmp_path / "s.txt").write_bytes(codecs.encode(text.replace("\n", " \r\n"), encoding))
    actual, expected = read_script(tmp_path / "s.txt").questions, parse_text(text).questions
    assert [(q.line, q.label, q.text) for q in actual] == [
        (q.line, q.label, q.text) for q in expected
    ]


def test_unrecognized_lines_are_noted_with_line_numbers():
    script = parse_text("stray\nrandom: end\npage: begin\nl: a\nt: info\nl: a\nt: info")
    assert sorted(note.line for note in script.notes) == [1, 2, 3, 6]


def test_oversized_scripts_and_other_files_are_rejected(tmp_path):
    (tmp_path / "big.txt").write_bytes(b"#" * 2_000_001)
    with pytest.raises(InputError, match="limit of 2 MB"):
        read_script(tmp_path / "big.txt")
    with pytest.raises(InputError, match="5,000 questions"):
        parse_text("l: a\n" * 5001)
    with pytest.raises(InputError, match="30,000 items"):
        parse_text("t: radio" + "\n- a" * 30_001)
    with pytest.raises(InputError, match="not a PsyToolkit survey script"):
        parse_text("participant,age_1\n1,20")


@given(draw_mutated_script() | st.text())
def test_arbitrary_text_gives_script_or_input_error(text):
    with suppress(InputError):
        script = parse_text(text)
        assert len({question.label for question in script.questions}) == len(script.questions)
        if task := find_task(script, without_audio=True):
            assert all(list(trial.ratings) == list(task.scales) for trial in task.tracks)
