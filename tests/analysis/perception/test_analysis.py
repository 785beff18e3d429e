"""The findings, flags and sensitivity repeats of `analyze`."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from analysis.core.errors import InputError
from analysis.perception import Unavailable
from analysis.perception.output import build_tables, format_summary, serialize_results
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    analyze_source,
    analyze_tables,
    get_error_message,
    simulate_tables,
    write_facts,
)

pytestmark = pytest.mark.usefixtures("reduce_resamples", "skip_sensitivity")

RATINGS, TRACKS = simulate_tables()
PARTICIPANTS = RATINGS["participant"].unique()


def write_export_with_participants(directory, ratings=RATINGS, **columns):
    write_export(directory, ratings, TRACKS)
    participant_table = pd.DataFrame({"participant": PARTICIPANTS, **columns})
    participant_table.to_csv(directory / "participants.csv", index=False)
    return directory


@pytest.mark.parametrize(
    ("slope", "expected"),
    [
        (0.8, "matched the tracks' targets better than chance."),
        (0, "no evidence that listeners"),
        (-0.8, "no evidence of an overall match, but ratings ran against the target for sweet"),
        (np.array([1, 1, 1, -0.8]), "overall, but ran against them for salty."),
    ],
)
def test_headline_follows_slope_sign(tmp_path, slope, expected):
    assert (
        expected
        in analyze_tables(tmp_path, *simulate_tables(24, 14, 4, slope=slope)).finding.headline
    )


def test_negative_pooled_slope_is_reported_as_negative(tmp_path):
    summary = format_summary(analyze_tables(tmp_path, *simulate_tables(24, 14, slope=-0.8)))
    assert "pooled slope is negative" in summary and "not proof" not in summary


def test_duplicate_targets_raise_chance_level(tmp_path):
    ratings, tracks = simulate_tables(tracks=6, scales=2)
    results = analyze_tables(tmp_path, ratings, tracks.assign(sweet=[1, 0] * 3, bitter=[0, 1] * 3))
    assert results.tracks.nearest_own_by_chance == 3
    assert "cannot reach p < 0.05" in format_summary(results)
    distinct = analyze_tables(tmp_path, *simulate_tables(tracks=6, slope=0))
    assert distinct.tracks.nearest_own_by_chance == 1
    assert "cannot reach" not in format_summary(distinct)


@pytest.mark.usefixtures("sensitivity")
def test_methods_omit_unused_range_and_inestimable_repeats(tmp_path):
    five_points = analyze_tables(
        tmp_path, RATINGS.assign(rating=RATINGS["rating"].clip(1, 5)), TRACKS
    )
    assert "1 to 7" not in five_points.methods and "each track left out" in five_points.methods
    assert "from 1 to 7" in analyze_tables(tmp_path, RATINGS, TRACKS).methods
    assert (
        "repeated"
        not in analyze_tables(
            tmp_path, *simulate_tables(tracks=3, tracks_per_participant=3)
        ).methods
    )


def test_summary_reports_participants_and_tracks_omitted_by_condition(tmp_path):
    tracks = TRACKS.assign(condition=["random"] + ["matched"] * 7)
    extra_ratings = (
        RATINGS[RATINGS["track"] == "t000"].head(3).assign(participant="v", rating=[1, 2, 3])
    )
    summary = format_summary(analyze_tables(tmp_path, pd.concat([RATINGS, extra_ratings]), tracks))
    assert "1 rated no track in the matched condition, leaving 16." in summary
    assert "Not computed: comparison of conditions" in summary
    without_targets = analyze_tables(tmp_path, RATINGS, tracks[["track", "condition"]])
    assert (without_targets.n_tracks, without_targets.n_ratings) == (8, len(RATINGS))


def test_swapped_scales_give_no_match_despite_significant_mantel(tmp_path):
    ratings, tracks = simulate_tables(30, 20, slope=0.9, sd_track=0.1, seed=3)
    results = analyze_tables(
        tmp_path, ratings, tracks.set_axis(["track", "bitter", "sour", "sweet"], axis=1)
    )
    assert results.mantel.p < 0.01 and results.procrustes.p < 0.01
    assert "no evidence" in results.finding.headline
    assert "swapped or reversed" in format_summary(results)


@pytest.mark.usefixtures("sensitivity")
def test_flags_are_raised_and_sensitivity_omits_flagged_participants(tmp_path):
    participant_column = RATINGS["participant"]
    ratings = RATINGS.assign(
        response_s=np.where(participant_column == PARTICIPANTS[0], 4, 20),
        listened_s=np.where(participant_column == PARTICIPANTS[1], 3, 15),
    )
    indicators = np.eye(len(PARTICIPANTS), dtype=int)
    directory = write_export_with_participants(
        tmp_path,
        ratings,
        failed_checks=indicators[2],
        flags=np.where(indicators[3], "ears", ""),
        cold=indicators[4],
    )
    results = analyze_source(directory, flag=["cold=1"])
    flags = ["speeding", "short_listening", "failed_check", "ears", "cold=1"]
    assert dict(results.quality.flags.to_numpy()) == dict(zip(PARTICIPANTS, flags, strict=False))
    assert results.n_participants == 16
    subset_results = analyze_tables(
        tmp_path / "alone", RATINGS[~participant_column.isin(PARTICIPANTS[:5])], TRACKS
    )
    assert_row_matches_results(results.sensitivity.iloc[0], subset_results)


def assert_row_matches_results(row, subset_results):
    assert list(row[["distance", "p", "mantel_r", "m2", "slope:sour"]]) == approx(
        [
            *(subset_results.permutation.observed, subset_results.permutation.p),
            *(
                subset_results.mantel.r,
                subset_results.procrustes.m2,
                subset_results.mixed_model["sour"].beta,
            ),
        ]
    )


@pytest.mark.usefixtures("sensitivity")
def test_sensitivity_rows_equal_separate_analyses_of_subsets(tmp_path):
    directory = write_export_with_participants(
        tmp_path, device=["phone", "hifi"] * 8, age=range(20, 36)
    )
    rows = analyze_source(directory, by=["Device", "age"]).sensitivity.set_index("subset")
    assert rows.loc[["age: 27.5 or below", "age: above 27.5"], "n_participants"].tolist() == [8, 8]
    phones = RATINGS[RATINGS["participant"].isin(PARTICIPANTS[::2])]
    assert_row_matches_results(
        rows.loc["device: phone"], analyze_tables(tmp_path / "phones", phones, TRACKS)
    )
    assert_row_matches_results(rows.loc["t004"], analyze_source(directory, skip_tracks=["t004"]))


@pytest.mark.usefixtures("sensitivity")
def test_sensitivity_skips_mantel_p_above_track_limit(tmp_path):
    results = analyze_tables(tmp_path, *simulate_tables(20, 52, 2, tracks_per_participant=26))
    subset_results, row = (
        analyze_source(tmp_path, skip_tracks=["t051"]),
        results.sensitivity.iloc[-1],
    )
    assert [row["distance"], row["mantel_r"]] == approx(
        [subset_results.permutation.observed, subset_results.mantel.r]
    )
    assert np.isnan(row["mantel_p"])


@pytest.mark.parametrize("has_facts", [True, False])
def test_results_omit_free_text_and_identifiers(tmp_path, has_facts):
    story = [f"private story {n}" for n in range(16)]
    ids = [f"{n:024x}" for n in range(16)]
    genres = ["jazz; rock", "jazz"] * 8
    write_export_with_participants(
        tmp_path, story=story, prolific_id=ids, genres=genres, word=["private"] * 16
    )
    if has_facts:
        kinds = {"story": "long_text", "word": "text", "genres": "multiple"}
        write_facts(tmp_path, TRACKS.columns[1:], questions=kinds)
    results = analyze_source(tmp_path)
    text = json.dumps(serialize_results(results))
    assert "private story" not in text and ids[3] not in text
    assert "Free text" in get_error_message(tmp_path, by=["story"])
    if has_facts:
        assert results.sample[["answer", "n"]].to_numpy().tolist() == [["jazz", 16], ["rock", 8]]


def test_sample_counts_coded_choices_with_one_text_answer(tmp_path):
    results = analyze_source(
        write_export_with_participants(tmp_path, gender=["rather not say", *[1, 2, 2] * 5])
    )
    counts = [["(answers given once)", 1], ["1", 5], ["2", 10]]
    assert sorted(results.sample[["answer", "n"]].to_numpy().tolist()) == counts


def test_sample_summarizes_numeric_column_with_text_answers(tmp_path):
    results = analyze_source(
        write_export_with_participants(tmp_path, age=["n/a", "rather not say", *range(20, 34)]),
        by=["age"],
    )
    assert results.sample[["n", "mean"]].to_numpy().tolist() == [[14, 26.5]]
    assert "rather" not in json.dumps(serialize_results(results))


def test_simulated_participants_and_synthetic_audio_are_disclosed(tmp_path):
    write_facts(
        write_export_with_participants(tmp_path, simulated=1),
        TRACKS.columns[1:],
        synthetic_audio=True,
    )
    results = analyze_source(tmp_path)
    assert (serialize_results(results)["simulated_participants"], results.synthetic_audio) == (
        16,
        True,
    )
    for text in (format_summary(results), results.methods):
        assert "simulated" in text and "synthetic" in text


def test_main_tests_use_only_matched_tracks(tmp_path):
    slope = np.repeat([0.9, 0, -0.9], 8)[:, None]
    ratings, tracks = simulate_tables(30, 24, tracks_per_participant=12, slope=slope)
    tracks["condition"] = np.repeat(["Matched", "random", "adversarial"], 8)
    results = analyze_tables(tmp_path, ratings, tracks)
    matched = ratings[ratings["track"] < "t008"]
    subset_results = analyze_tables(
        tmp_path / "alone", matched, tracks.head(8).drop(columns="condition")
    )
    assert (results.permutation, results.mixed_model) == (
        subset_results.permutation,
        subset_results.mixed_model,
    )
    assert results.conditions.means["distance"].is_monotonic_increasing
    assert results.conditions.contrasts["p_holm"][1] < 0.01
    assert "matched condition" in results.methods and "Conditions" not in subset_results.methods
    write_export(tmp_path, ratings, tracks.replace({"random": "rnd"}))
    assert 'condition "rnd"' in get_error_message(tmp_path)


def test_summary_reports_significant_loudness_correlation(tmp_path):
    sweet = RATINGS[RATINGS["scale"] == "sweet"].groupby("track")["rating"].mean().to_numpy()
    results = analyze_tables(tmp_path, RATINGS, TRACKS.assign(loudness_lufs=5 * sweet - 40))
    assert results.loudness.scales["r"][0] == approx(1)
    assert "loudness also goes with the ratings for sweet" in format_summary(results)


def test_agreement_is_significant_for_split_halves_but_not_unrelated_studies(tmp_path):
    ratings, tracks = simulate_tables(60, 12, slope=0.7)
    is_first_half = ratings["participant"] < "p00030"
    second = write_export(tmp_path / "second", ratings[~is_first_half].replace({"sweet": "Dolce"}))
    comparison = analyze_tables(tmp_path, ratings[is_first_half], tracks, compare=second).comparison
    assert comparison.agreement.test.p == 0.005 and comparison.agreement.scales["r"].min() > 0.7
    separate_slope = analyze_source(second, targets=tmp_path / "tracks.csv").mixed_model["Dolce"]
    row = comparison.effects.set_index("effect").loc["Slope, sweet"]
    assert [row["other_estimate"], row["other_low"]] == approx(
        [separate_slope.beta, separate_slope.low_holm]
    )
    unrelated = write_export(tmp_path / "unrelated", *simulate_tables(30, 12, seed=9))
    assert analyze_source(tmp_path, compare=unrelated).comparison.agreement.test.p > 0.05


@pytest.mark.usefixtures("sensitivity")
def test_seed_affects_only_resampled_statistics(tmp_path):
    first, same_seed, different_seed = (
        analyze_tables(tmp_path, RATINGS, TRACKS, seed=seed) for seed in (1, 1, 2)
    )
    assert serialize_results(first) == serialize_results(same_seed)
    assert (
        first.intervals != different_seed.intervals
        and first.mixed_model == different_seed.mixed_model
    )


@pytest.mark.usefixtures("sensitivity")
def test_degenerate_studies_give_unavailable_with_reason(tmp_path):
    two_tracks = analyze_tables(tmp_path, RATINGS[RATINGS["track"] < "t002"], TRACKS)
    assert (
        "3 tracks" in two_tracks.permutation.reason
        and "3 rated" in two_tracks.mixed_model["sour"].reason
    )
    assert serialize_results(two_tracks)["mantel"]["r"] is None

    single_listener = analyze_tables(
        tmp_path, RATINGS[RATINGS["participant"] == PARTICIPANTS[0]], TRACKS
    )
    assert "2 listeners" in single_listener.mixed_model[
        "sour"
    ].reason and "only 1 listener" in format_summary(single_listener)

    constant = RATINGS.assign(rating=RATINGS["rating"].mask(RATINGS["scale"] == "sour", 1))
    constant_scales = analyze_tables(tmp_path, constant, TRACKS.assign(bitter=0.1))
    assert (
        constant_scales.tracks.scales == ["sweet"] and "bitter and sour" in constant_scales.notes[0]
    )
    assert "rating on this scale is the same" in constant_scales.mixed_model["sour"].reason
    assert "same target" in constant_scales.mixed_model["bitter"].reason
    assert constant_scales.mixed_model["sweet"].p_holm == constant_scales.mixed_model["sweet"].p

    unanimous = RATINGS.assign(rating=RATINGS["track"].str[-1].astype(int) % 7 + 1)
    assert (
        "no unexplained" in analyze_tables(tmp_path, unanimous, TRACKS).mixed_model["sour"].reason
    )


def test_study_without_targets_gets_descriptive_results(tmp_path):
    results = analyze_tables(tmp_path, RATINGS)
    assert isinstance(results.permutation, Unavailable) and "no targets" in format_summary(results)
    assert results.profiles["z_low"].notna().all() and results.reliability["sweet"].icc_mean > 0
    assert "permut" not in results.methods


def test_zero_track_variance_caps_degrees_of_freedom(tmp_path):
    results = analyze_tables(tmp_path, *simulate_tables(8, 4, 1, slope=0.4, sd_track=0, seed=1))
    slope = results.mixed_model["sweet"]
    assert slope.singular and slope.df_satterthwaite > 15 and slope.p_satterthwaite < 0.05
    assert slope.p == slope.p_track_df == approx(2 * stats.t.sf(abs(slope.t), 4 - 2))
    assert slope.p > 0.05 and slope.low < 0 < slope.high
    assert "rose" not in results.finding.headline and "matched" not in results.finding.headline
    assert "No link between target and rating was shown for sweet." in results.finding.details
    assert (
        "Singular fit for sweet: the tracks'" in format_summary(results)
        and "capped" in results.methods
    )
    regular_results = analyze_tables(tmp_path, *simulate_tables(30, 8, 1, sd_track=1))
    assert "singular" not in (format_summary(regular_results) + regular_results.methods).lower()


@pytest.mark.parametrize(("tracks", "scales", "min_tracks"), [(6, 5, 10), (9, 5, 10), (4, 2, 5)])
def test_mahalanobis_is_unavailable_with_too_few_tracks(tmp_path, tracks, scales, min_tracks):
    results = analyze_tables(tmp_path, *simulate_tables(8, tracks, scales))
    assert f"at least {min_tracks} tracks" in results.other_distances["mahalanobis"].reason
    assert results.other_distances["cosine"].p > 0


def test_sample_does_not_mask_rare_export_language(tmp_path):
    write_facts(
        write_export_with_participants(tmp_path, language=["it"] + ["en"] * 15), TRACKS.columns[1:]
    )
    assert analyze_source(tmp_path).sample[["answer", "n"]].to_numpy().tolist() == [
        ["en", 15],
        ["it", 1],
    ]


@pytest.mark.parametrize("kind", ["practice", "attention"])
def test_failed_check_is_listed_only_with_attention_trials(tmp_path, kind):
    (tmp_path / "other_trials.csv").write_text(f"participant,kind\n{PARTICIPANTS[0]},{kind}\n")
    checks = analyze_source(
        write_export_with_participants(tmp_path, failed_checks=0)
    ).quality.checks
    assert ("failed_check" in checks) == (kind == "attention")


@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("sensitivity")
@settings(max_examples=24, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 7), st.integers(2, 6), st.integers(1, 3), st.integers(0, 999))
def test_any_tiny_study_gives_results_or_input_error(
    tmp_path, participant_count, track_count, scale_count, seed
):
    rng = np.random.default_rng(seed)
    ratings, table = simulate_tables(participant_count, track_count, scale_count, seed=seed)
    ratings = ratings[rng.random(len(ratings)) < rng.choice([0.6, 1])]
    ratings["rating"] = ratings["rating"].clip(rng.integers(1, 5), 5)
    table[table.columns[1:]] = rng.integers(3, size=(track_count, scale_count))
    table["loudness_lufs"] = rng.choice([-20, -10], track_count)
    if seed % 3 == 0:
        table["condition"] = rng.choice(["matched", "random"], track_count)
    try:
        results = analyze_tables(tmp_path, ratings, table, compare=tmp_path if seed % 2 else None)
    except InputError as error:
        assert error.problems
        return
    assert json.dumps(serialize_results(results), allow_nan=False) and build_tables(results)
    assert "nan" not in format_summary(results) + results.methods
    for test in (
        results.permutation,
        results.mantel,
        results.procrustes,
        *results.mixed_model.values(),
    ):
        assert isinstance(test, Unavailable) or 0 < test.p <= 1
