"""Survey platforms' test rows, missing-value codes and identifying columns are removed."""

import csv
from collections import Counter

import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.perception.sources import read_study
from analysis.perception.study import SCREENED_OUT, SPAM, TEST_RESPONSE, UNFINISHED, ReadOptions
from tests.analysis.perception.support import run_cli

RATINGS = [
    {"A_1": 5 + index % 3, "A_2": 2, "B_1": 1 + index % 2, "B_2": 4, "C_1": 3, "C_2": 1 + index}
    for index in range(6)
]
DROPPED_RATINGS = dict.fromkeys(RATINGS[0], 1)
QUALTRICS = {"ResponseId": "R_1", "Status": 0, "Finished": 1, "DistributionChannel": "anonymous"}
SOSCI = {"QUESTNNR": "base", "MODE": "interview", "FINISHED": "T", "STATUS": "complete"}
# Platform -> metadata of a valid response, and (changed cells, drop reason) of invalid ones.
PLATFORMS = {
    "qualtrics codes": (
        QUALTRICS,
        [
            ({"Status": 1}, TEST_RESPONSE),
            ({"Status": 2, "Finished": 0}, TEST_RESPONSE),
            ({"DistributionChannel": "preview"}, TEST_RESPONSE),
            ({"Status": 8}, SPAM),
            ({"Finished": 0}, UNFINISHED),
        ],
    ),
    "qualtrics labels": (
        QUALTRICS | {"Status": "IP Address", "Finished": "True"},
        [
            ({"Status": "Survey Preview"}, TEST_RESPONSE),
            ({"Status": "Spam"}, SPAM),
            ({"Finished": "False"}, UNFINISHED),
        ],
    ),
    "qualtrics progress": ({"ResponseId": "R", "Progress": 100}, [({"Progress": 45}, UNFINISHED)]),
    "sosci": (
        SOSCI,
        [
            ({"MODE": "debug"}, TEST_RESPONSE),
            ({"MODE": "pretest"}, TEST_RESPONSE),
            ({"STATUS": "screenout"}, SCREENED_OUT),
            ({"FINISHED": "F"}, UNFINISHED),
        ],
    ),
    "limesurvey": ({"submitdate": "2026-01-01 10:00"}, [({"submitdate": ""}, UNFINISHED)]),
    "unipark": (
        {"dispcode": 31, "tester": 0},
        [
            ({"dispcode": 22}, UNFINISHED),
            ({"dispcode": 37}, SCREENED_OUT),
            ({"tester": 1}, TEST_RESPONSE),
        ],
    ),
    "redcap": ({"record_id": 1, "survey_complete": 2}, [({"survey_complete": 0}, UNFINISHED)]),
    "alchemer": ({"Status": "Complete"}, [({"Status": "Partial"}, UNFINISHED)]),
    "spreadsheet": ({"completed": "VERO"}, [({"completed": "FALSO"}, UNFINISHED)]),
}


def write_table(tmp_path, rows, layout="wide"):
    rows = [{"participant": index} | row for index, row in enumerate(rows)]
    if layout == "long":
        scales = {"1": "joy", "2": "calm"}
        rows = [
            {key: value for key, value in row.items() if key not in RATINGS[0]}
            | {"rating": row.get(header), "track": header[0], "scale": scales[header[-1]]}
            for header in RATINGS[0]
            for row in rows
        ]
    with (tmp_path / "data.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return tmp_path / "data.csv"


def read_rows(tmp_path, rows, layout="wide", **options):
    read_options = ReadOptions(scale_order=("joy", "calm"), **options)
    return read_study(write_table(tmp_path, rows, layout), read_options)


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_only_real_finished_responses_are_read(tmp_path, platform, layout):
    metadata, dropped = PLATFORMS[platform]
    rows = [metadata | ratings for ratings in RATINGS]
    rows += [metadata | changes | DROPPED_RATINGS for changes, _ in dropped]
    study = read_rows(tmp_path, rows, layout)
    assert sorted(study.ratings.participants) == list("012345")
    assert study.ratings.cells.means[0, 0] == 6
    assert Counter(study.left_out["reason"]) == Counter(reason for _, reason in dropped)


def test_workbook_with_only_ratings_sheet_is_read_as_table(tmp_path):
    rows = [QUALTRICS | ratings for ratings in RATINGS] + [
        QUALTRICS | DROPPED_RATINGS | {"Status": 1}
    ]
    table = pd.read_csv(write_table(tmp_path, rows, "long"))
    table.to_excel(tmp_path / "data.xlsx", sheet_name="Ratings", index=False)
    assert list(read_study(tmp_path / "data.xlsx", ReadOptions()).left_out["reason"]) == [
        TEST_RESPONSE
    ]


def test_questions_named_like_metadata_drop_no_participant(tmp_path):
    answers = [
        {"mode": "pretest", "status": "test", "completed": "degree", "progress": 10},
        {"mode": "posttest", "status": "1", "completed": "no", "progress": 100},
    ]
    rows = [ratings | answers[index % 2] for index, ratings in enumerate(RATINGS)]
    study = read_rows(tmp_path, rows)
    assert study.left_out.empty
    assert list(study.participant_table) == list(answers[0])


def test_unknown_completion_value_is_rejected(tmp_path):
    rows = [QUALTRICS | ratings | {"Finished": "Igaz"} for ratings in RATINGS]
    with pytest.raises(InputError, match=r"row 2, column Finished: .*Write 1 or 0"):
        read_rows(tmp_path, rows)


def test_table_of_only_previews_reports_drop_reasons(tmp_path):
    with pytest.raises(InputError, match=r"6 \(preview or test response\)"):
        read_rows(tmp_path, [QUALTRICS | ratings | {"Status": 1} for ratings in RATINGS])


def test_description_rows_and_display_order_are_not_ratings(tmp_path):
    rows = [QUALTRICS | ratings | {"A_DO_1": 2, "A_DO_2": 1} for ratings in RATINGS]
    descriptions = [dict.fromkeys(rows[0], text) for text in ("A question", '{"ImportId":"x"}')]
    pd.DataFrame(descriptions + rows).to_csv(tmp_path / "data.csv", index=False)
    study = read_study(tmp_path / "data.csv", ReadOptions(scale_order=("joy", "calm")))
    assert (list(study.ratings.tracks), len(study.ratings.value)) == (["A", "B", "C"], 36)


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    ("metadata", "code", "options"),
    [
        (QUALTRICS, -99, {}),
        (QUALTRICS, "\N{MINUS SIGN}99", {}),
        (SOSCI, -9, {}),
        (SOSCI, -1, {}),
        ({"dispcode": 31}, -77, {}),
        ({}, ".", {}),
        ({}, 0, {"missing_values": ("0", "skipped")}),
        ({}, "skipped", {"missing_values": ("0", "skipped")}),
    ],
)
def test_missing_code_is_not_a_rating(tmp_path, metadata, code, options, layout):
    rows = [metadata | ratings for ratings in RATINGS]
    rows[0]["A_1"] = code
    study = read_rows(tmp_path, rows, layout, **options)
    assert len(study.ratings.value) == 35
    assert study.ratings.cells.means[0, 0] == pytest.approx(31 / 5)


def test_code_within_rating_range_requires_missing_values_option(tmp_path):
    rows = [QUALTRICS | ratings for ratings in RATINGS]
    rows[1]["A_1"] = -99
    with pytest.raises(InputError, match=r"row 3, column A_1: .*--missing-values"):
        read_rows(tmp_path, rows, rating_range=(-100, 100))
    for codes, expected in {("none",): 36, ("-99",): 35}.items():
        study = read_rows(tmp_path, rows, rating_range=(-100, 100), missing_values=codes)
        assert len(study.ratings.value) == expected


def test_negative_point_of_a_bipolar_scale_is_a_rating(tmp_path):
    rows = [SOSCI | ratings | {"A_2": -1} for ratings in RATINGS]
    assert read_rows(tmp_path, rows, rating_range=(-7, 7)).ratings.cells.means[0, 1] == -1


@pytest.mark.parametrize(
    ("answers", "blank_count"),
    [
        ([20, 30, 40, 50, 60, -99], 1),
        ([20, 30, 40, 50, -9, 999], 2),
        ([20, 30, 40, 50, 80, 99], 0),
        ([-5, -3, 0, 4, 10, -9], 0),
    ],
)
def test_outlying_code_is_blanked_without_platform(tmp_path, answers, blank_count):
    rows = [ratings | {"age": age} for ratings, age in zip(RATINGS, answers, strict=True)]
    assert (read_rows(tmp_path, rows).participant_table["age"] == "").sum() == blank_count


IDENTIFYING = {
    "LocationLatitude": "41.8917",
    "lon": "12.5113",
    "Location": "41.8917",
    "IPAddress": "unknown",
    "RecipientLastName": "Zzyzx",
    "firstName": "Qwfp",
    "Vorname": "Qwfp",
    "StudentNumber": "8317",
    "ZIP": "3512",
    "DateOfBirth": "1987-06-05",
    "Q7": "192.0.2.17",
    "Q8": "2001:db8::17:1",
    "Q9": "listener@example.org",
    "Q10": "Mozilla/5.0 (X11)",
    "Q11": "41.8917, 12.5113",
}


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_identifying_columns_are_dropped(tmp_path, layout):
    ordinary = {"age": 31, "site_location": "lab", "how_long": 25, "longitudinal": "yes"}
    study = read_rows(tmp_path, [ratings | IDENTIFYING | ordinary for ratings in RATINGS], layout)
    assert list(study.participant_table) == list(ordinary)


def test_report_omits_identifiers_and_missing_codes(tmp_path):
    rows = [QUALTRICS | ratings | IDENTIFYING | {"age": 30} for ratings in RATINGS]
    rows[0]["age"] = -99
    source, output_directory = write_table(tmp_path, rows), tmp_path / "out"
    result = run_cli("analyze", source, "--scale-order", "joy,calm", "--out", output_directory)
    assert result.exit_code == 0, result.output
    sample = pd.read_csv(output_directory / "sample.csv")
    assert sample[["question", "n", "mean"]].to_numpy().tolist() == [["age", 5, 30]]
    for name in ("report.html", "results.json"):
        text = (output_directory / name).read_text("utf-8")
        assert not [word for word in ("Latitude", "41.8917", "Zzyzx", "192.0.2") if word in text]


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    ("metadata", "header", "answers"),
    [
        ({}, "finished", ("yes", "no")),
        ({}, "Completed", (1, 0)),
        ({}, "status", ("finished", "studying")),
        ({}, "status", ("active", "retired")),
        ({}, "status", ("none", "partial")),
        ({}, "preview", ("no", "yes")),
        ({}, "spam", (5, 1)),
        ({}, "reads_notes", ("yes", "no")),
        ({}, "GroupCode", ("A", "B")),
        ({}, "utc_offset", (1, -8)),
        ({"case": "upper"}, "finished", ("degree", "school")),
        ({"Duration (in seconds)": 30}, "status", (1, 2)),
        ({"submitdate": "2026-01-01"}, "finished", ("Y", "N")),
        (QUALTRICS, "status", (1, 2)),
        (QUALTRICS, "finished", ("yes", "no")),
    ],
)
def test_question_keeps_its_answers_and_participants(tmp_path, metadata, header, answers, layout):
    rows = [metadata | ratings | {header: answers[i % 2]} for i, ratings in enumerate(RATINGS)]
    study = read_rows(tmp_path, rows, layout)
    assert len(study.ratings.value) == 36
    assert list(study.participant_table[header]) == list(map(str, answers)) * 3


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Finished", (1, 0)),
        ("status", ("accepted", "partial")),
        ("status", ("finished", "dropout")),
    ],
)
def test_ambiguous_status_column_drops_participants_with_fewer_ratings(
    tmp_path, header, values, layout
):
    rows = [ratings | {header: values[0]} for ratings in RATINGS]
    rows.append({"A_1": 1, "A_2": 1, header: values[1]})
    assert read_rows(tmp_path, rows, layout).left_out.to_numpy().tolist() == [["6", UNFINISHED]]


@pytest.mark.parametrize("metadata", [{}, {"ResponseId": "R"}, {"QUESTNNR": "base"}])
def test_tracks_named_like_metadata_keep_their_ratings(tmp_path, metadata):
    tracks = ("CASE", "FINISHED", "Progress", "Status", "spam", "preview", "name")
    rows = [metadata | dict.fromkeys(tracks, 1 + index) for index in range(6)]
    study = read_study(
        write_table(tmp_path, rows), ReadOptions(scale_order=("joy",), tracks=tracks)
    )
    assert (set(study.ratings.tracks), len(study.ratings.value)) == (set(tracks), 42)
