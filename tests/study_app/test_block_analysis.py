"""`analyze`, `power --pilot` and `label train` on exports with blocks, groups and other tasks."""

import json
import shutil

import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.perception import analyze
from analysis.perception.output import format_summary
from analysis.perception.study import ReadOptions
from stimuli.audio.labelling.rated_clips import read_rated_clips
from study_app.export import write_export
from study_app.participants.simulation import add_simulated_listeners
from study_app.studies.loading import load_study
from tests.study_app.support import QUICK_ANALYSIS, SQLITE_ONLY, write_study

pytestmark = SQLITE_ONLY
CHOICE = {"task": "forced_choice", "tracks": ["a", "b"], "options": ["sweet", "sour"]}
MIXED_BLOCKS = [
    {"name": "warm_up", "practice": True, "tracks": ["intro"]},
    {"name": "naming", **CHOICE, "scales": ["confidence"]},
    {"name": "tasting", "tracks": ["a", "b"], "scales": ["sweet"], "points": 5},
    {
        "name": "beer",
        "tracks": ["a", "c", "quiet"],
        "scales": ["sweet", "mood"],
        "groups": ["label"],
    },
    {"name": "preference", "task": "paired_comparison", "tracks": ["c", "d"]},
]


@pytest.fixture
def export_study(app, tmp_path):
    """A function that exports 12 simulated listeners' responses to `blocks`."""

    def write_simulated_export(blocks, columns=None, **keys):
        names = sorted({name for block in blocks for name in block["tracks"]})
        keys |= {"blocks": blocks, "tracks_per_participant": None}
        directory = write_study(tmp_path / "study", len(names), **keys)
        files = ["none" if n == "quiet" else f"audio/secret{i}.wav" for i, n in enumerate(names)]
        tracks = pd.DataFrame({"track": names, "file": files, **(columns or {})})
        tracks.to_csv(directory / "tracks.csv", index=False)
        load_study(directory)
        add_simulated_listeners("test", 12, seed=1)
        write_export("test", tmp_path / "export", file_format="psytoolkit")
        return tmp_path / "export"

    return write_simulated_export


def analyze_quickly(source, **options):
    return analyze(source, permutations=99, **options)


def get_means(results):
    return results.profiles.set_index(["track", "scale"])["mean"].dropna().to_dict()


def read_means(export, *blocks):
    ratings = pd.read_csv(export / "ratings.csv")
    ratings = ratings[ratings["block"].isin(blocks)]
    return pytest.approx(ratings.groupby(["track", "scale"])["rating"].mean().to_dict())


def test_each_format_gives_one_blocks_ratings(export_study, run_seasoning, tmp_path):
    columns = {"mood": "calm", "condition": ["random", "Slow", "", "", "", "No music"]}
    export = export_study(MIXED_BLOCKS, columns, groups=["plain", "label"])
    for name in ("export.zip", "export.xlsx"):
        write_export("test", tmp_path / name)
    for source in (export, export / "data.csv", tmp_path / "export.zip", tmp_path / "export.xlsx"):
        first, beer = analyze_quickly(source), analyze_quickly(source, block="beer")
        assert (get_means(first), first.rating_range) == (read_means(export, "tasting"), (1, 5))
        assert (get_means(beer), beer.rating_range) == (read_means(export, "beer"), (1, 7))
        counts = beer.quality.sample
        assert (counts.analysed, counts.not_analysed) == (6, {"other_blocks": 6})
    assert get_means(analyze_quickly(export, block="naming")) == read_means(export, "naming")

    out = tmp_path / "results"
    summary = run_seasoning("analyze", "--study", "test", "--by", "group", "--out", out)
    for text in (" ".join(summary.split()), (out / "report.html").read_text("utf-8")):
        assert "The ratings of the block “tasting” were analysed." in text
        assert "the blocks “naming” and “beer” were not analysed" in text
        assert "choices (choices.csv) of the block “naming”" in text
        assert "paired_comparisons.csv" in text
        assert "group: label" in text
    plan = run_seasoning(
        "power", "--pilot", export, "--block", "beer", "--out", tmp_path / "plan", "--no-report"
    )
    assert "counts only participants who give these ratings" in " ".join(plan.split())
    examples = read_rated_clips(export, ReadOptions(block=("beer",)), tmp_path / "study", out)
    assert list(examples.tracks) == ["a", "c"]

    for source, block, message in (
        (export, "preference", "Choose from: naming, tasting, beer"),
        (export, ["tasting", "beer"], "different points"),
        (export / "choices.csv", (), "not analysed yet"),
        (shutil.copy(export / "ratings.csv", tmp_path), (), "name the blocks to pool"),
    ):
        with pytest.raises(InputError, match=message):
            analyze(source, block=block)

    # The site flags over all blocks, so the analysed one's ratings cannot decide.
    participants = pd.read_csv(export / "participants.csv").assign(flags="", flagged=0)
    participants.loc[0, "flags"] = "identical_ratings;speeding"
    participants.to_csv(export / "participants.csv", index=False)
    assert list(analyze_quickly(export).quality.flags["flag"]) == ["identical_ratings", "speeding"]

    ratings = pd.read_csv(export / "ratings.csv")
    ratings[ratings["block"] != "beer"].to_csv(export / "ratings.csv", index=False)
    with pytest.raises(InputError, match="In beer, there are no ratings"):
        analyze(export, block="beer")


@pytest.mark.parametrize(
    ("first", "second", "is_pooled"),
    [
        ({}, {"tracks": ["c"]}, True),
        ({"groups": ["x"]}, {"groups": ["y"]}, True),
        ({}, {"groups": ["y"]}, False),
        ({}, {"tracks": ["c"], "question": "How sweet is the food?"}, False),
        ({}, {"tracks": ["c"], "low": "Bitter"}, False),
        ({}, {"tracks": ["c"], "first_point": 0}, False),
    ],
)
def test_only_equivalent_blocks_are_pooled(export_study, first, second, is_pooled):
    common = {"tracks": ["a", "b"], "scales": ["sweet"]}
    blocks = [common | {"name": "one"} | first, common | {"name": "two"} | second]
    export = export_study(blocks, groups=["x", "y"])
    results = analyze_quickly(export)
    assert get_means(results) == read_means(export, "one", *["two"] * is_pooled)
    assert get_means(analyze_quickly(export / "data.csv")) == pytest.approx(get_means(results))
    assert ("were pooled" in results.methods) == is_pooled


def test_study_without_ratings_names_its_files(export_study, run_seasoning, tmp_path):
    export = export_study([CHOICE])
    for arguments in (["analyze", "--study", "test"], ["power", "--pilot", export / "data.csv"]):
        message = run_seasoning(*arguments, "--out", tmp_path / "results", fails=True)
        assert "choices (choices.csv) are not analysed yet" in message


def test_groups_with_their_own_tracks_are_not_said_to_be_compared(export_study):
    common = {"scales": ["sweet"]}
    blocks = [common | {"tracks": list(tracks), "groups": [tracks]} for tracks in ("ab", "cd")]
    question = {"name": "group", "text": "Which band?", "type": "choice", "options": ["p", "q"]}
    export = export_study(blocks, groups=["ab", "cd"], questions=[question])
    results = analyze_quickly(export, by=["site:group", "group"])
    assert results.groups["site:group"].sizes == {"site:group: ab": 6, "site:group: cd": 6}
    assert set(results.groups["group"].sizes) == {"group: p", "group: q"}
    assert "share no listeners were not compared" in results.finding.headline
    assert "Within each set of tracks that share listeners" in format_summary(results)


def test_other_conditions_are_controls_of_the_matched_one(export_study, run_seasoning, tmp_path):
    columns = {"sweet": [1, 2, 3, 1, 2, 3, 4], "condition": [*["matched", "Noise"] * 3, ""]}
    blocks = [{"tracks": list("abcdef"), "scales": ["sweet"]}, {**CHOICE, "tracks": ["g"]}]
    export, out = export_study(blocks, columns), tmp_path / "results"
    summary = run_seasoning("analyze", export, "--compare", export, "--out", out, *QUICK_ANALYSIS)
    contrast = json.loads((out / "results.json").read_text("utf-8"))["conditions"]["contrasts"][0]
    assert (contrast["first"], contrast["second"]) == ("matched", "Noise")
    assert "no ratings" not in summary


def test_untargeted_silent_track_and_grid_scores(export_study):
    items = [{"name": "notes", "text": "I read music."}, {"name": "ear", "text": "I play by ear."}]
    grid = {
        "name": "music",
        "type": "grid",
        "text": "Is it so?",
        "options": ["No", "Partly", "Yes"],
    }
    grid |= {"items": items, "subscales": [{"name": "code", "items": ["notes", "ear"]}]}
    blocks = [{"tracks": ["a", "b", "c", "quiet"], "scales": ["sweet"]}]
    export = export_study(blocks, {"sweet": [1, 2, 3, ""]}, questions=[grid])
    results = analyze_quickly(export)
    assert (results.has_targets, results.n_tracks) == (True, 3)
    assert "Tracks without targets were not analysed: quiet." in results.finding.cautions
    # These names would otherwise be dropped as identifying.
    expected = pd.read_csv(export / "participants.csv")[["notes", "code"]].mean()
    means = results.sample.set_index("question")["mean"][expected.index]
    assert list(means) == pytest.approx(list(expected))


def test_another_table_keeps_its_own_group_and_block(database, tmp_path):
    rows = [(p, t, "sweet", 1 + (p + t) % 7, p % 2, p % 3) for p in range(12) for t in range(3)]
    table = pd.DataFrame(
        rows, columns=["participant", "track", "scale", "rating", "group", "block"]
    )
    table.to_csv(file := tmp_path / "table.csv", index=False)
    results = analyze_quickly(file, by=["group", "block"])
    assert set(results.sample["question"]) == {"group", "block"}
    assert (results.n_participants, analyze_quickly(file, block="1").n_participants) == (12, 4)
