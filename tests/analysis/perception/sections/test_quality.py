"""Participant selection from a table, and its description in the shareable outputs."""

import pandas as pd
import pytest

from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    analyze_source,
    read_results_json,
    run_cli,
    simulate_tables,
    write_facts,
)

pytestmark = pytest.mark.usefixtures("reduce_resamples", "skip_sensitivity", "skip_pdf")

RATINGS, TRACKS = simulate_tables(12, 8, 3, tracks_per_participant=8)
NAMES = list(RATINGS["participant"].unique())
COLUMNS = ["participant", "track", "scale", "rating"]


def add_constant_rater(name, rating_count):
    return pd.concat([RATINGS, RATINGS.head(rating_count).assign(participant=name, rating=4)])


def analyze_long_table(directory, table, **options):
    table.to_csv(directory / "data.csv", index=False)
    return analyze_source(directory / "data.csv", **options)


def get_flag_counts(results):
    return {row.flag: row.n for row in results.quality.flag_counts if row.n}


def test_few_identical_ratings_are_included_and_not_flagged(tmp_path):
    rows = [(f"p{n}", "smooth", "sweet", 4 + 2 * (n < 10)) for n in range(30)]
    rows += [(f"p{n}", "harsh", "sweet", 4) for n in range(30)]
    results = analyze_long_table(tmp_path, pd.DataFrame(rows, columns=COLUMNS))
    means = results.profiles.set_index("track")["mean"]
    assert means["smooth"] - means["harsh"] == pytest.approx(2 * 10 / 30)
    assert (results.n_participants, results.quality.n_flagged) == (30, 0)
    assert "No participant in the data was left out." in results.methods


@pytest.mark.parametrize(
    ("rating_count", "analysed_count", "flag_counts"),
    [(3, 13, {}), (9, 13, {}), (19, 13, {"straight_lining": 1}), (20, 12, {})],
)
def test_twenty_or_more_identical_ratings_exclude_participant(
    tmp_path, rating_count, analysed_count, flag_counts
):
    results = analyze_long_table(tmp_path, add_constant_rater("flat", rating_count))
    assert (results.n_participants, get_flag_counts(results)) == (analysed_count, flag_counts)
    sentence = (
        "Of the 13 participants in the data, 1 was excluded for giving the same rating "
        "throughout, leaving 12."
    )
    assert (sentence in results.methods) == (analysed_count == 12)


def test_zero_in_excluded_column_keeps_identical_rater(tmp_path):
    results = analyze_long_table(tmp_path, add_constant_rater("flat", 24).assign(excluded=0))
    assert results.n_participants == 13
    assert "1 gave 20 or more ratings, all the same (identical ratings)" in results.methods


@pytest.mark.usefixtures("sensitivity")
def test_constant_table_with_few_ratings_per_participant_is_analyzed(tmp_path):
    table = RATINGS[RATINGS["track"] < "t004"].assign(rating=4)
    assert (
        run_cli(
            "analyze", write_export(tmp_path, table, TRACKS), "--out", tmp_path / "out"
        ).exit_code
        == 0
    )
    assert read_results_json(tmp_path / "out")["n_participants"] == 12


def test_exported_identical_flag_on_few_ratings_is_ignored(tmp_path):
    write_export(tmp_path, add_constant_rater("flat", 3), TRACKS)
    write_facts(tmp_path, TRACKS.columns[1:], questions={"deaf": "choice"})
    flags = ["deaf", *[""] * 11, "identical_ratings"]
    participant_table = {"participant": [*NAMES, "flat"], "excluded": 0, "flags": flags}
    participant_table |= {
        "flagged": [int(bool(cell)) for cell in flags],
        "deaf": ["Yes"] + ["No"] * 12,
    }
    pd.DataFrame(participant_table).to_csv(tmp_path / "participants.csv", index=False)
    results = analyze_source(tmp_path)
    assert (results.n_participants, get_flag_counts(results)) == (13, {"deaf": 1})


def test_participant_with_only_skipped_tracks_is_reported_as_left_out(tmp_path):
    extra_ratings = RATINGS[RATINGS["track"] == "t000"].head(3).assign(participant="visitor")
    results = analyze_long_table(
        tmp_path, pd.concat([RATINGS, extra_ratings]), skip_tracks=["t000"]
    )
    assert "13 participants in the data, 1 rated none of the selected tracks" in results.methods
    assert list(results.quality.left_out["participant"]) == ["visitor"]


@pytest.mark.parametrize(
    ("simulated_count", "expected"),
    [(0, "by 12 listeners"), (11, "by 1 real and 11 simulated listeners"), (12, "by 12 simulated")],
)
def test_real_and_simulated_listeners_are_counted_separately(tmp_path, simulated_count, expected):
    is_simulated = RATINGS["participant"].isin(NAMES[:simulated_count]).astype(int)
    assert expected in analyze_long_table(tmp_path, RATINGS.assign(simulated=is_simulated)).methods


@pytest.mark.usefixtures("sensitivity")
def test_only_csv_files_identify_participants(tmp_path):
    names = [f"Quillon{index}" for index in range(15)]
    extra_ratings = RATINGS[RATINGS["track"] == "t000"].head(3).assign(participant="visitor")
    ratings = pd.concat([add_constant_rater("flat", 24), extra_ratings])
    ratings["participant"] = ratings["participant"].map(
        dict(zip([*NAMES, "flat", "visitor"], names, strict=False))
    )
    tracks = TRACKS.assign(condition=["random"] * 2 + ["matched"] * 6)
    source = write_export(tmp_path / "source", ratings, tracks)
    participant_table = {
        "participant": names,
        "flags": ["arrived with Quillon", *[""] * 14],
        "remark": ["my tutor is Quillon"] * 8 + ["no"] * 7,
        "gender": ["Donna trans"] * 5 + ["Quillonian"] * 2 + ["male"] * 8,
        "enrolment": range(731_900, 731_915),
        "cold": [1, 1] + [0] * 13,
    }
    pd.DataFrame(participant_table).to_csv(source / "participants.csv", index=False)
    write_facts(source, TRACKS.columns[1:], questions={"enrolment": "number"})
    (source / "exclusions.csv").write_text("participant,reason\nQuillon14,Rule: is Quillon\n")

    output_directory = tmp_path / "out"
    options = ["--flag", "cold=1", "--compare", source, "--permutations", 99]
    assert run_cli("analyze", source, *options, "--out", output_directory).exit_code == 0
    shared_files = [output_directory / "report.html", output_directory / "results.json"]
    for file in [*shared_files, *output_directory.glob("figures/*.svg")]:
        assert "Quillon" not in file.read_text("utf-8"), file
    results = read_results_json(output_directory)
    assert "enrolment" not in {row["question"] for row in results["sample"]}
    assert {"Donna trans", "male", "no"} <= {row["answer"] for row in results["sample"]}
    assert "2 answered “1” to “cold”; 1 had another flag in the source" in results["methods"]
    sample_counts = results["quality"]["sample"]
    assert (sample_counts["started"], sample_counts["analysed"]) == (15, 12)
    assert sample_counts["not_analysed"] == {"no_matched_track": 1}

    left_out = pd.read_csv(output_directory / "left_out.csv")
    assert set(left_out["participant"]) == set(names[12:])
    assert "is Quillon" in left_out["reason"].sum()
    assert "arrived with Quillon" in set(pd.read_csv(output_directory / "flags.csv")["flag"])
    assert "my tutor is Quillon" in set(pd.read_csv(output_directory / "sample.csv")["answer"])


def test_speeding_rule_falls_back_to_total_time(tmp_path):
    minutes = RATINGS["participant"].map(dict(zip(NAMES, [2.9, 3, -60, *[9] * 9], strict=True)))
    paragraph = analyze_long_table(tmp_path, RATINGS.assign(minutes=minutes)).methods
    assert "1 had a total time under a third of the sample's median (speeding)" in paragraph
