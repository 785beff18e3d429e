"""Every source layout gives the same dataset, and each problem in a file is located."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.results import to_json_value
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    analyze_source,
    build_study_facts,
    get_error_message,
    pivot_to_wide,
    simulate_tables,
    write_facts,
)
from tests.analysis.psytoolkit.scripts import build_slider_page

SCALES = ("sweet", "bitter", "sour")
RATINGS, TRACKS = simulate_tables()


def get_statistics(results):
    parts = ("permutation", "mantel", "procrustes", "mixed_model", "intervals", "reliability")
    return to_json_value([results.n_ratings, *(getattr(results, part) for part in parts)])


def read_source(source, **options):
    return read_study(source, ReadOptions(**options))


def get_analysis_inputs(study):
    """Return the names, ratings and targets from which every statistic is computed."""
    ratings = study.ratings
    arrays = (
        ratings.tracks,
        ratings.scales,
        ratings.participant_index,
        ratings.track_index,
        ratings.scale_index,
    )
    return [array.tolist() for array in (*arrays, ratings.value, study.targets)]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    export = write_export(tmp_path_factory.mktemp("export"), RATINGS, TRACKS)
    return get_analysis_inputs(read_source(export))


@pytest.fixture
def write_csv(tmp_path):
    def write_table(table, name="data.csv", **options):
        table.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write_table


@pytest.fixture
def wide_options(write_csv):
    return {"targets": write_csv(TRACKS, "targets.csv"), "scale_order": SCALES}


@pytest.mark.parametrize("separator", ["_", ":"])
def test_wide_table_with_questionnaires_and_trailing_delimiters_is_read(
    write_csv, wide_options, expected, separator
):
    wide = pivot_to_wide(RATINGS, separator)
    for name, items in {"age": 1, "goldmsi": 2, "mood": 3}.items():
        wide = wide.assign(**{f"{name}{separator}{item + 1}": 30 for item in range(items)})
    path = write_csv(wide)
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *(f"{row}," for row in rows)]))
    study = read_source(path, **wide_options)
    assert get_analysis_inputs(study) == expected
    assert "Read as questions, not as tracks: mood and goldmsi." in study.notes
    assert list(analyze_source(path, **wide_options).sample["question"]) == ["minutes", "age"]


def test_unfinished_rows_are_listed_by_row_and_not_by_id(write_csv, wide_options, expected):
    wide = pivot_to_wide(RATINGS)
    private_id = "s.0003276e-0000-4000-8000-c710a172f6ba.txt"
    extra = wide.tail(1).assign(participant=private_id, TIME_end="")
    path = write_csv(pd.concat([wide, extra]))
    assert get_analysis_inputs(read_source(path, **wide_options)) == expected
    results = analyze_source(path, **wide_options)
    assert results.quality.left_out.to_numpy().tolist() == [["row 18", "Did not finish."]]
    assert private_id not in json.dumps(to_json_value(results))


def test_row_order_letter_case_and_italian_headers_give_same_dataset(write_csv, expected):
    long = RATINGS.sample(frac=1, random_state=0).sort_values(
        "scale", key=lambda s: s.map(SCALES.index)
    )
    long = long.assign(track=long["track"].str.upper())
    long.columns = ["Partecipante", "Brano", "Scala", "Voto"]
    targets = TRACKS[::-1].set_axis(["brano", "Dolce", "amaro", "ACIDO"], axis=1)
    targets = write_csv(targets, "t.csv", sep=";", decimal=",")
    assert get_analysis_inputs(read_source(write_csv(long, sep=";"), targets=targets)) == expected


def test_long_table_with_column_per_scale_gives_same_dataset(write_csv, wide_options, expected):
    table = RATINGS.pivot(index=["participant", "track"], columns="scale", values="rating")
    assert (
        get_analysis_inputs(read_source(write_csv(table.reset_index()), **wide_options)) == expected
    )


def test_workbook_export_gives_same_dataset(tmp_path, expected):
    facts = [(key, json.dumps(value)) for key, value in build_study_facts(SCALES).items()]
    sheets = {
        "tracks": TRACKS,
        "ratings": RATINGS,
        "study": pd.DataFrame(facts, columns=["key", "value"]),
    }
    with pd.ExcelWriter(tmp_path / "export.xlsx") as workbook:
        for name, table in sheets.items():
            table.to_excel(workbook, sheet_name=name, index=False)
    study = read_source(tmp_path / "export.xlsx")
    assert (study.title, get_analysis_inputs(study)) == ("A test", expected)


@pytest.mark.parametrize("name", ["", "ratings.csv"])
def test_unfinished_and_excluded_participants_of_export_are_dropped(
    tmp_path, write_csv, expected, name
):
    extra = [RATINGS.head(9).assign(participant=participant) for participant in ("gone", "banned")]
    write_export(tmp_path, pd.concat([RATINGS, *extra]), TRACKS)
    participant_rows = [
        (participant, "finished", 0) for participant in RATINGS["participant"].unique()
    ]
    participant_rows += [("gone", "left", 0), ("banned", "finished", 1), ("new", "active", 0)]
    write_csv(
        pd.DataFrame(participant_rows, columns=["participant", "status", "excluded"]),
        "participants.csv",
    )
    write_csv(pd.DataFrame({"participant": ["banned"], "reason": "'=Rule: fast"}), "exclusions.csv")
    study = read_source(tmp_path / name)
    assert get_analysis_inputs(study) == expected
    assert dict(study.left_out.to_numpy()) == {
        "gone": "Did not finish (left).",
        "new": "Did not finish (active).",
        "banned": "Excluded by the study. =Rule: fast",
    }


def test_zero_based_scale_requires_declared_range(tmp_path, expected):
    write_export(tmp_path, RATINGS.assign(rating=RATINGS["rating"] - 1), TRACKS)
    assert "0 is not on the scale from 1 to 7" in get_error_message(tmp_path)
    by_option = read_source(tmp_path, rating_range=(0, 6))
    write_facts(tmp_path, SCALES, lowest_point=0, highest_point=6)
    *names_and_indices, values, targets = expected
    for study in (by_option, read_source(tmp_path)):
        assert study.rating_range == (0, 6)
        assert get_analysis_inputs(study) == [*names_and_indices, [v - 1 for v in values], targets]


def test_range_inference_accepts_longer_scale_and_rejects_missing_code(tmp_path):
    nine_point_ratings = np.arange(len(RATINGS)) % 9 + 1
    write_export(tmp_path, RATINGS.assign(rating=nine_point_ratings), TRACKS)
    assert read_source(tmp_path).rating_range == (1, 9)
    coded = RATINGS.assign(rating=np.where(nine_point_ratings == 9, 9, RATINGS["rating"]))
    assert "9 is not on the scale from 1 to 7" in get_error_message(
        write_export(tmp_path, coded, TRACKS)
    )


def test_formula_escape_is_removed_from_track_name(tmp_path):
    escaped = {"track": {"t000": "'-t000"}}
    study = read_source(write_export(tmp_path, RATINGS.replace(escaped), TRACKS.replace(escaped)))
    assert "-t000" in study.ratings.tracks


def test_all_problems_are_reported_in_one_error(tmp_path):
    ratings = pd.concat([RATINGS, RATINGS.head(1)], ignore_index=True).astype(object)
    ratings.loc[[3, 4], "rating"] = [9, "high"]
    ratings.loc[5, "participant"] = ""
    ratings.loc[6, "scale"] = "sweet."
    tracks = pd.concat([TRACKS[1:], TRACKS.tail(1)], ignore_index=True)
    tracks.loc[0, "sour"] = np.nan
    message = get_error_message(write_export(tmp_path, ratings, tracks))
    for part in (
        "8 problems",
        'row 8: The scale "sweet." has only 1 rating. Is it "sweet"?',
        "row 5, column rating: 9 is not on the scale",
        "row 6, column rating",
        "row 7, column participant",
        f"row {len(ratings) + 1}: A duplicate",
        '"t000" was rated but has no target',
        '"t001" has no target for sour',
        "row 9: This track is also in row 8",
    ):
        assert part in message


def test_wide_table_requires_valid_scale_order(write_csv, wide_options):
    path = write_csv(pivot_to_wide(RATINGS))
    message = get_error_message(path, targets=wide_options["targets"])
    assert "which suffix is which taste" in message and "--scale-order" in message
    assert "names 2" in get_error_message(path, **wide_options | {"scale_order": SCALES[:2]})
    assert "names 2" in get_error_message(path, scale_order=SCALES[:2])
    assert "twice" in get_error_message(path, scale_order=["sweet", "dolce", "sour"])
    assert '"swet"' in get_error_message(
        path, **wide_options | {"scale_order": ["swet", *SCALES[1:]]}
    )


def test_wide_track_without_target_is_rejected_unless_skipped(write_csv):
    path = write_csv(pivot_to_wide(RATINGS))
    options = {"targets": write_csv(TRACKS[1:], "t.csv"), "scale_order": SCALES}
    assert '"t000" was rated but has no target' in get_error_message(path, **options)
    assert 'called "t9"' in get_error_message(path, skip_tracks=["t000", "t9"], **options)
    study = read_source(path, skip_tracks=("t000",), **options)
    assert len(study.ratings.tracks) == 7 and "Skipped on request: t000." in study.notes


def test_duplicate_wide_participant_is_rejected(write_csv, wide_options):
    wide = pivot_to_wide(RATINGS)
    path = write_csv(pd.concat([wide, wide.head(1)]))
    assert "row 18: This participant is also in row 2" in get_error_message(path, **wide_options)


@pytest.mark.parametrize("suffix", ["", "_1", ":1"])
def test_single_scale_is_read_in_each_header_style(write_csv, suffix):
    wide = pivot_to_wide(RATINGS[RATINGS["scale"] == "sweet"]).assign(age=30)
    wide.columns = wide.columns.str.replace(r"t00(\d)_1", rf"chord_\1{suffix}", regex=True)
    targets = write_csv(TRACKS.assign(track=[f"chord_{n}" for n in range(8)]), "t.csv")
    path = write_csv(wide)
    assert "--tracks" in get_error_message(path, scale_order=["sweet"])
    for options in ({"targets": targets}, {"tracks": ("chord*",)}):
        study = read_source(path, scale_order=("sweet",), **options)
        assert list(study.ratings.tracks) == [f"chord_{n}" for n in range(8)]


def test_unrated_tracks_and_scales_without_targets_are_noted(tmp_path):
    ratings = RATINGS[RATINGS["track"] != "t003"].replace({"sour": "liking"})
    results = analyze_source(write_export(tmp_path, ratings, TRACKS.drop(columns="sour")))
    assert results.tracks.scales == ["sweet", "bitter"]
    assert "t003" in results.notes[0] and "liking" in results.notes[1]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("{", "not valid JSON"), ("[]", "describe"), ('{"title": 1}', "key title")],
)
def test_malformed_study_json_is_rejected(tmp_path, text, expected_message):
    write_export(tmp_path, RATINGS)
    (tmp_path / "study.json").write_text(text)
    assert expected_message in get_error_message(tmp_path)


@pytest.mark.parametrize(
    "changes", [{"lowest_point": "1"}, {"questions": {"age": 1}}, {"flag_if": []}, {"format": 2}]
)
def test_invalid_study_json_key_is_named(tmp_path, changes):
    write_facts(write_export(tmp_path, RATINGS), SCALES, **changes)
    with pytest.raises(InputError) as error:
        read_source(tmp_path)
    assert [problem.key for problem in error.value.problems] == list(changes)


def test_invalid_source_is_rejected(tmp_path, write_csv):
    assert "no ratings.csv" in get_error_message(tmp_path)
    assert "no such file" in get_error_message(tmp_path / "missing.csv")
    assert "neither a long table" in get_error_message(
        write_csv(pd.DataFrame({"a": [1], "b": [2]}))
    )
    assert "no ratings" in get_error_message(
        write_export(tmp_path / "empty", RATINGS.head(0), TRACKS)
    )


HEADERS = ["participant", "track", "scale", "rating", "a_1", "a_2", "b:1", "b:2", "sweet"]
HEADERS += ["TIME_end", "status", "condition", "label", "listened_s"]
CELLS = ["", "1", "2", "7", "9", "2.5", "NA", "a", "b", "sweet", "matched", "finished"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from([(), ("sweet",), ("sweet", "sour")]), st.booleans())
def test_arbitrary_table_gives_dataset_or_input_error(
    tmp_path, data, scale_order, is_its_own_targets
):
    headers = data.draw(st.lists(st.sampled_from(HEADERS), min_size=1, max_size=9, unique=True))
    row = st.lists(st.sampled_from(CELLS), min_size=len(headers), max_size=len(headers))
    path = tmp_path / "any.csv"
    path.write_text("\n".join(map(",".join, [headers, *data.draw(st.lists(row, max_size=4))])))
    try:
        study = read_study(path, ReadOptions(path if is_its_own_targets else None, scale_order))
    except InputError as error:
        assert error.problems
    else:
        assert ((study.ratings.value >= 1) & (study.ratings.value <= 7)).all()


def test_statistics_are_invariant_to_participant_ids_and_row_order(tmp_path):
    names = RATINGS["participant"].unique()
    renamed = RATINGS.assign(
        participant=RATINGS["participant"].map(dict(zip(names, names[::-1], strict=True)))
    )
    first, shuffled, reversed_results = (
        analyze_source(write_export(tmp_path, table, TRACKS))
        for table in (RATINGS, pd.concat([renamed[:3], renamed[:2:-1]]), renamed[::-1])
    )
    assert get_statistics(shuffled) == get_statistics(first)
    assert shuffled.profiles.equals(first.profiles)
    # Reversing the rows also reverses the order of the scales.
    assert reversed_results.scales == first.scales[::-1]
    for part in (
        lambda r: r.intervals.distance,
        lambda r: r.noise_ceiling,
        lambda r: r.reliability["sour"],
    ):
        assert vars(part(reversed_results)) == pytest.approx(vars(part(first)), nan_ok=True)


def test_problem_in_zip_names_the_member(tmp_path):
    ratings = RATINGS.astype({"rating": str})
    ratings.loc[0, "rating"] = "much"
    directory = write_export(tmp_path / "export", ratings, pd.concat([TRACKS, TRACKS[:1]]))
    archive = Path(shutil.make_archive(tmp_path / "study", "zip", directory))
    message = get_error_message(archive)
    assert f"{archive / 'ratings.csv'}, row 2" in message
    assert f"{archive / 'tracks.csv'}, row 10" in message


def test_listening_flag_matches_track_duration_case_insensitively(tmp_path):
    ratings = RATINGS.assign(track=RATINGS["track"].str.upper(), listened_s=4)
    results = analyze_source(write_export(tmp_path, ratings, TRACKS.assign(duration_s=15)))
    assert list(results.quality.flags["flag"]) == ["short_listening"] * 16


@pytest.mark.parametrize("blank", ["NA", "NaN", "#N/A"])
def test_missing_value_markers_in_wide_table_are_blank(write_csv, blank):
    wide = pivot_to_wide(RATINGS).assign(mood_1=3, mood_2=4, mood_3=5, hand="1")
    wide.loc[0, ["participant", "hand"]] = "NA", None
    wide.loc[1, "TIME_end"] = None
    study = read_study(write_csv(wide, na_rep=blank), ReadOptions(scale_order=SCALES))
    assert set(study.ratings.tracks) == set(RATINGS["track"])
    assert study.left_out.to_numpy().tolist() == [[wide["participant"][1], "Did not finish."]]
    assert study.participant_table.loc["NA", "hand"] == ""


def test_track_with_missing_column_is_noted(write_csv):
    track = RATINGS["track"].iloc[0]
    wide = pivot_to_wide(RATINGS).drop(columns=f"{track}_3")
    study = read_study(write_csv(wide), ReadOptions(scale_order=SCALES))
    assert f"Read as questions, not as tracks: {track}." in study.notes


def test_columns_missing_from_script_are_noted(write_csv, tmp_path):
    (tmp_path / "survey.txt").write_text(build_slider_page("a") + build_slider_page("b"))
    ratings = {f"{track}_{scale}": [10, 20] for track in "abc" for scale in ("valence", "arousal")}
    wide = write_csv(
        pd.DataFrame(ratings).assign(participant=["p", "q"], TIME_end="x", simulated=1)
    )
    notes = read_study(wide, ReadOptions(survey=tmp_path / "survey.txt")).notes
    assert "Columns that the script doesn't have, left out: c_valence and c_arousal." in notes


def test_unread_scale_column_is_noted(write_csv):
    table = RATINGS.pivot(index=["participant", "track"], columns="scale", values="rating")
    table = table.reset_index().rename(columns={"sour": "suor"}).assign(age=30)
    assert read_study(write_csv(table), ReadOptions()).notes == [
        "Columns not read as ratings: suor. To choose, use --scale-order."
    ]


def test_free_text_under_uppercase_header_is_not_reported(tmp_path, write_csv):
    write_export(tmp_path, RATINGS, TRACKS)
    write_facts(tmp_path, SCALES, questions={"town": "text"})
    participant_rows = pd.DataFrame(
        {"PARTICIPANT": RATINGS["participant"].unique(), "TOWN": "Este"}
    )
    write_csv(participant_rows, "participants.csv")
    assert "Este" not in json.dumps(to_json_value(analyze_source(tmp_path)))


def test_unnamed_index_column_is_not_a_participant_column(tmp_path):
    pivot_to_wide(RATINGS).to_csv(tmp_path / "data.csv")
    assert (
        "(column A)"
        not in read_study(tmp_path / "data.csv", ReadOptions(scale_order=SCALES)).participant_table
    )
    write_export(tmp_path, RATINGS, TRACKS)
    RATINGS[["participant"]].drop_duplicates().to_csv(tmp_path / "participants.csv")
    assert "(column A)" not in read_study(tmp_path, ReadOptions()).participant_table


def test_script_option_with_semicolon_is_one_answer(write_csv, tmp_path):
    drinks = "l: drinks\nt: check\nq: Which?\n- Tea; black\n- Coffee\n"
    (tmp_path / "survey.txt").write_text(drinks + build_slider_page("a") + build_slider_page("b"))
    ratings = {f"{track}_{scale}": [10] for track in "ab" for scale in ("valence", "arousal")}
    wide = write_csv(pd.DataFrame(ratings).assign(drinks_1=1, drinks_2=1))
    participant_rows = read_study(
        wide, ReadOptions(survey=tmp_path / "survey.txt")
    ).participant_table
    assert list(participant_rows["drinks"]) == ["Tea, black; Coffee"]


def test_formula_escaped_track_matches_in_long_and_wide_exports(tmp_path, write_csv):
    first = RATINGS["track"].iloc[0]
    escaped = RATINGS.replace({"track": {first: "'-6dB"}})
    write_export(tmp_path, escaped.assign(response_s=9), None)
    write_facts(tmp_path, SCALES)
    columns = [
        {"label": track, "item": item, "track": track, "scale": scale}
        for track in RATINGS["track"].replace(first, "-6dB").unique()
        for item, scale in enumerate(RATINGS["scale"].unique(), 1)
    ]
    (tmp_path / "data_columns.json").write_text(json.dumps({"columns": columns}))
    for source in (tmp_path, write_csv(pivot_to_wide(escaped))):
        study = read_study(source, ReadOptions())
        assert len(study.ratings.value) == len(RATINGS)
        assert "-6dB" in set(study.ratings.tracks) & set(study.trials["track"])
        assert "-6dB" not in read_study(source, ReadOptions(skip_tracks=("-6dB",))).ratings.tracks
