"""Importing option scores, headphone pass marks, similar names and oversized scripts."""

import tomllib

import pytest

from tests.study_app.support import Visitor, read_rows, write_tone

pytestmark = pytest.mark.parametrize("database", ["sqlite"])

OPTIONS = "- {score=3} Very\n- {score=2} Slightly\n- {score=1} Not at all\n"


def build_trials(*names):
    return "".join(f"l: {n}\nt: radio\na: {n}.wav\nq: How sweet?\n{OPTIONS}\n" for n in names)


def build_headphone_check(trial_count, rules):
    trials = "".join(
        f"l: hp{n}\na: hp{n}.wav\nt: radio\nq: Which is the quietest?\n- 1\n- 2\n- 3\n\n"
        f"l: ok{n}\nt: set\n- if $hp{n} == 2 then 1\n- if $hp{n} != 2 then 0\n\n"
        for n in range(trial_count)
    )
    total = "l: total\nt: set\n- sum " + " ".join(f"$ok{n}" for n in range(trial_count))
    jump = "l: gate\nt: jump\n" + "\n".join(f"- {rule}" for rule in rules)
    pages = "l: fail\nt: info\nq: Sorry\nj: end\n\nl: pass\nt: info\nq: Good\n\n"
    return f"{trials}{total}\n\n{jump}\n\n{pages}"


@pytest.fixture
def import_script(run_seasoning, tmp_path):
    def run_import(script, *, fails=False):
        (tmp_path / "survey.txt").write_text(script, "utf-8")
        arguments = (tmp_path / "survey.txt", "--out", tmp_path / "test")
        return " ".join(run_seasoning("import-psytoolkit", *arguments, fails=fails).split())

    return run_import


def read_spec(tmp_path):
    return tomllib.loads((tmp_path / "test/study.toml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("options", "expected"), [((), "3"), (("--choice-values", "positions"), "1")]
)
def test_highest_score_is_the_highest_point(
    app, import_study, run_seasoning, tmp_path, options, expected
):
    import_study(build_trials("CM", "Cm"), *options)
    assert read_spec(tmp_path)["rating"]["point_labels"] == ["Not at all", "Slightly", "Very"]
    Visitor(app).advance_to("Thank you", sweet="3")
    run_seasoning("export", "test", "--out", tmp_path / "wide", "--format", "psytoolkit")
    ratings = read_rows(tmp_path / "wide/ratings.csv")
    assert {(row["track"], row["rating"]) for row in ratings} == {("CM", "3"), ("Cm", "3")}
    assert read_rows(tmp_path / "wide/data.csv")[0]["CM_1"] == expected


@pytest.mark.parametrize(
    ("trial_count", "rules", "expected"),
    [
        (6, ["if $total >= 5 then goto pass"], 5),
        (6, ["if $total &lt; 4 then goto fail", "goto pass"], 4),
        (6, [f"if $total == {n} then goto {'pass' if n > 4 else 'fail'}" for n in range(7)], 5),
        (3, ["if $total > 1 then goto pass"], 4),
        (6, ["if $other > 1 then goto pass"], None),
    ],
)
def test_pass_mark_is_imported(import_script, tmp_path, trial_count, rules, expected):
    output = import_script(build_headphone_check(trial_count, rules) + build_trials("a", "b"))
    listening = read_spec(tmp_path)["listening"]
    assert listening.get("headphone_pass_mark") == expected
    assert listening["headphone_attempts"] == 1
    assert ("No pass mark was found" in output) == (expected is None)


def test_consonance_pass_mark_is_imported(import_script, tmp_path, real_data):
    import_script((real_data / "psytoolkit/consonance/survey.txt").read_text("utf-8"))
    assert read_spec(tmp_path)["listening"]["headphone_pass_mark"] == 5


def test_clip_does_not_match_similarly_named_file(import_script, tmp_path):
    for frequency, name in enumerate(["upper/CM", "lower/Cm", "one/x", "two/x", "upper/DM"], 200):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_tone(tmp_path / f"{name}.wav", frequency)
    output = import_script(build_trials("CM", "Cm", "x", "DM", "Dm"))
    files = dict(row.values() for row in read_rows(tmp_path / "test/tracks.csv"))
    for track, source in {"CM": "upper/CM.wav", "Cm": "lower/Cm.wav"}.items():
        assert (tmp_path / "test" / files[track]).read_bytes() == (tmp_path / source).read_bytes()
    assert '"x.wav" could be any of' in output
    assert '"Dm.wav" is missing' in output


def test_variable_clip_is_not_reported_missing(import_script):
    output = import_script(build_trials("a").replace("a.wav", "{$pick}.wav"))
    assert "A variable chooses the clip" in output
    assert "Save it as" not in output


@pytest.mark.parametrize(
    "script",
    [
        "scale: s\n" + "- a\n" * 1000 + "\nl: q\nt: scale s\na: a.wav\n" + "- b\n" * 601,
        "l: q\nt: range\na: a.wav\n" + "- {max=1000}\n" * 601,
        f"l: q\nt: range\na: a.wav\nq: {'word ' * 10_000}\n" + "- {max=1}\n" * 201,
    ],
    ids=["scale", "range", "wording"],
)
def test_script_over_expansion_limit_is_rejected(import_script, script):
    assert "more than the limit of" in import_script(script, fails=True)
