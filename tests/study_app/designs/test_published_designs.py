"""Ten published designs at small scale. `run_design` compares each export with what was sent."""

import html
import re
from collections import Counter
from itertools import pairwise

import pytest

from tests.study_app.designs.scripted import count_spread
from tests.study_app.support import SQLITE_ONLY

TASTE_OPTIONS = ["Sweet", "Sour", "Salty", "Bitter"]


def list_positions(participants, column="track"):
    return [item for p in participants for item in enumerate(p.list_values(column))]


def list_track_names(participants):
    return [name for participant in participants for name in participant.list_values("track")]


def is_looped(trial):
    return bool(re.search(r"<audio[^>]* loop", trial.page_html))


def test_coded_samples_under_two_soundtracks(run_design):
    """After Crisinel et al. 2012."""
    run = run_design("tasting", 8)
    sequences = [
        tuple((trial.track["condition"], trial.sample) for trial in finisher.trials)
        for finisher in run.finishers
    ]
    assert Counter(sequences) == {
        (("sweet", "417"), ("bitter", "862")): 2,
        (("sweet", "862"), ("bitter", "417")): 2,
        (("bitter", "417"), ("sweet", "862")): 2,
        (("bitter", "862"), ("sweet", "417")): 2,
    }
    assert all(list(t.ratings) == ["bitter_sweet", "intensity", "liking"] for t in run.trials)
    assert max(int(row["rating"]) for row in run.tables["ratings"]) > 50
    assert all(finisher.row["seat"] == finisher.answers["_seat"] for finisher in run.finishers)
    assert [row["condition"] for row in run.tables["tracks"]] == ["sweet", "bitter"]


@SQLITE_ONLY
def test_two_chocolates_by_two_soundtracks_within_participants(run_design):
    """After Reinoso-Carvalho et al. 2017."""
    run = run_design("tasting-factorial", 8)
    orders = [finisher.list_values("condition") for finisher in run.finishers]
    assert all(len(set(order)) == 4 for order in orders)
    assert count_spread(list_positions(run.finishers, "condition"), 4 * 4) == 0
    assert count_spread((pair for order in orders for pair in pairwise(order)), 4 * 3) == 0
    assert all(map(is_looped, run.trials))
    for finisher in run.finishers:
        assert finisher.headings[-7:][1::2] == ["Short pause"] * 3
        assert finisher.headings.count("Short pause") == 3
    assert {(row["music"], row["chocolate"], row["sample"]) for row in run.tables["tracks"]} == {
        (trial.track["music"], trial.track["chocolate"], trial.sample) for trial in run.trials
    }


def test_three_groups_with_a_label_and_a_song(run_design):
    """After Reinoso-Carvalho et al. 2016."""
    run = run_design("between-groups", 9)
    presentations = Counter(
        (finisher.row["group"], bool(trial.track["image"]), "<audio" in trial.page_html)
        for finisher in run.finishers
        for trial in finisher.trials
    )
    assert presentations == {
        ("nothing", False, False): 3,
        ("label", True, False): 3,
        ("label_and_music", True, True): 3,
    }
    assert all(
        f'alt="{t.track["image_alt"]}"' in t.page_html for t in run.trials if t.track["image"]
    )
    assert {(row["block"], row["track"]) for row in run.tables["ratings"]} == {
        ("unlabelled", "drink_alone"),
        ("labelled", "drink_with_label"),
        ("labelled_with_music", "drink_with_label_and_music"),
    }


@SQLITE_ONLY
def test_one_song_and_one_chocolate_each(run_design):
    """After Reinoso-Carvalho et al. 2020."""
    run = run_design("between-factorial", 12)
    cells = Counter((p.row["group"], *p.list_values("track")) for p in run.finishers)
    assert cells == {
        (f"{music}_music", f"{music}_{chocolate}"): 3
        for music in ("soft", "hard")
        for chocolate in ("milk", "dark")
    }


@SQLITE_ONLY
def test_taste_choice_then_confidence(run_design):
    """After Wang, Woods and Spence 2015."""
    run = run_design("forced-choice", 8)
    assert count_spread(list_track_names(run.finishers), 8) == 0
    assert count_spread(list_positions(run.finishers), 8 * 8) <= 2
    assert all(list(trial.ratings) == ["confidence"] for trial in run.trials)
    option_orders = [{tuple(t.options.values()) for t in p.trials} for p in run.finishers]
    assert all(len(orders) == 1 for orders in option_orders)
    assert len(set().union(*option_orders)) > 3
    for finisher in run.finishers:
        (practice,) = finisher.practice_trials
        rows = run.list_rows("other_trials", finisher)
        assert {row["scale"]: row["answer"] for row in rows} == {
            "choice": practice.options[practice.answers["choice"]],
            "confidence": practice.answers["confidence"],
        }


@SQLITE_ONLY
def test_matching_in_two_languages(run_design):
    """After Knoeferle et al. 2015."""
    run = run_design("cross-cultural", 4, languages=("en", "it"))
    for language, option in (("en", "Sweet"), ("it", "Dolce")):
        finishers = [finisher for finisher in run.finishers if finisher.language == language]
        assert count_spread(list_positions(finishers, "taste"), 4 * 4) == 0
        assert count_spread(list_track_names(finishers), 8) == 0
        assert all(option in trial.options.values() for p in finishers for trial in p.trials)
    countries = {"1": "United Kingdom", "2": "Italy", "3": "Elsewhere"}
    assert all(p.row["country"] == countries[p.answers["country"]] for p in run.finishers)


@SQLITE_ONLY
def test_naming_the_taste_that_a_piece_was_composed_for(run_design):
    """After Mesz et al. 2012."""

    def use_fixed_options_alone(spec):
        tracks = [name for block in spec["blocks"] for name in block["tracks"]]
        block = {"task": "forced_choice", "tracks": tracks, "per_participant": 3}
        options = {"options": TASTE_OPTIONS, "shuffle_options": False, "expected_column": "taste"}
        spec["blocks"] = [block | options]

    run = run_design("forced-choice", 9, use_fixed_options_alone)
    assert count_spread(list_track_names(run.finishers), 9) <= 1
    assert count_spread(list_positions(run.finishers), 9 * 3) <= 2
    assert all(list(trial.options.values()) == TASTE_OPTIONS for trial in run.trials)
    assert {row["correct"] for row in run.tables["choices"]} == {"", "0", "1"}
    assert not run.tables.get("ratings")


@SQLITE_ONLY
def test_norms_with_a_scored_questionnaire(run_design):
    """After Guedes et al. 2023."""
    run = run_design("norms", 9)
    assert count_spread(list_track_names(run.finishers), 12) <= 1
    assert count_spread(list_positions(run.finishers), 12 * 4) <= 2
    assert all(
        list(t.answers) == ["choice", "valence", "arousal", "familiarity"] for t in run.trials
    )
    for finisher in run.finishers:
        assert len(set(finisher.list_values("track"))) == 4
        items = (
            "listens_daily",
            "seeks_music",
            "indifferent",
            "plays",
            "reads_notation",
            "untaught",
        )
        points = [int(finisher.answers[item]) for item in items]
        assert [int(finisher.row[item]) for item in items] == points
        engagement = (points[0] + points[1] + 6 - points[2]) / 3
        assert float(finisher.row["engagement"]) == pytest.approx(engagement, abs=1e-3)
        assert float(finisher.row["training"]) == points[3] + points[4] + 6 - points[5]


def test_pairs_on_a_slider_then_twelve_scales(run_design):
    """After Spanio et al. 2025."""
    run = run_design("paired-comparison", 6)
    sides, rated_names = [], []
    for finisher in run.finishers:
        pair_trials, rating_trials = finisher.trials[:4], finisher.trials[4:]
        rows = sorted(run.list_rows("paired_comparisons", finisher), key=lambda r: r["position"])
        for trial, row in zip(pair_trials, rows, strict=True):
            first, second = trial.tracks
            assert first["taste"] == second["taste"]
            assert first["condition"] != second["condition"]
            assert f"sounds more {first['taste']}?" in trial.page_html
            sides.append((first["track"], second["track"]))
            score = (int(trial.answers["preference"]) - 51) / 50
            assert float(row["preference_score"]) == pytest.approx(score)
            assert row["chosen_track"] == (sides[-1][score > 0] if score else "")
        assert [len(trial.ratings) for trial in rating_trials] == [12, 12]
        rated_names += [trial.track["track"] for trial in rating_trials]
    assert count_spread(map(frozenset, sides), 3 * 4) <= 2
    assert count_spread(sides, 3 * 4 * 2) <= 2
    assert count_spread(rated_names, 3) == 0
    assert {row["block"] for row in run.tables["paired_comparisons"]} == {"comparison"}
    assert {row["block"] for row in run.tables["ratings"]} == {"description"}


@SQLITE_ONLY
def test_mean_opinion_scores_of_three_systems(run_design):
    """An evaluation of generated music."""
    run = run_design("generated-music", 6)
    assert count_spread(list_positions(run.finishers, "condition"), 3 * 6) == 0
    assert count_spread(list_track_names(run.finishers), 12) <= 1
    for finisher in run.finishers:
        assert list(Counter(finisher.list_values("condition")).values()) == [2, 2, 2]
        assert [trial.track["track"] for trial in finisher.practice_trials] == ["example"]
    assert all(f"“{t.track['prompt']}”" in html.unescape(t.page_html) for t in run.trials)
    assert {row["block"] for row in run.tables["ratings"]} == {"evaluation"}
