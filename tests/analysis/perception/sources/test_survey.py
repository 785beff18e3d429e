import csv
import json
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.perception import analyze, write_results
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from tests.analysis.psytoolkit.scripts import DISHES, TASTING, build_grid_trial, find_line_number


def write_old_export(directory, style, suffix="csv", edit_rows=None):
    """Write an export in which participant p rates (p + track + item) % 4; p4 is unfinished."""
    separator = ":" if style == "colon" else "_"
    single_suffix = "" if style == "bare" else f"{separator}1"
    header = [
        "participant",
        f"code{single_suffix}",
        *(f"language{separator}{n}" for n in (1, 2, 3)),
    ]
    header += [
        f"plays{single_suffix}",
        *(f"{dish}{separator}{n}" for dish in DISHES for n in (1, 2, 3)),
    ]
    rows = [[*header, "TIME_start", "TIME_end", "TIME_total"]]
    for p in range(5):
        ratings = [(p + track + item) % 4 for track in range(6) for item in range(3)]
        end = ["2026-01-01-10-09", 9] if p < 4 else ["", ""]
        rows.append([f"p{p}", 700, 1, p % 2, 0, 1 + p % 2, *ratings, "2026-01-01-10-00", *end, ""])
    if edit_rows:
        edit_rows(rows)
    (directory / "survey.txt").write_text(TASTING, "utf-8")
    file = directory / f"data.{suffix}"
    if suffix == "xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(file)
    else:
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
    return file, ReadOptions(survey=directory / "survey.txt")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("style", ["colon", "underscore", "bare"])
def test_script_defines_columns_in_every_header_style(style, suffix, tmp_path):
    study = read_study(*write_old_export(tmp_path, style, suffix))
    ratings = study.ratings
    assert (list(ratings.scales), study.rating_range) == (["salty", "sweet", "sour"], (0, 3))
    assert sorted(ratings.tracks) == sorted(DISHES)
    # The third item is reversed: a 2 in the file is the point 1.
    ramen = (ratings.participants[ratings.participant_index] == "p0") & (
        ratings.tracks[ratings.track_index] == "ramen"
    )
    assert list(ratings.value[ramen]) == [0, 1, 1]
    assert study.participant_table.loc["p1"].to_dict() == {
        "language": "English; Italian",
        "plays": "Yes",
        "minutes": "9",
    }
    assert study.left_out.to_numpy().tolist() == [["p4", "Did not finish."]]


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        (0, 6, "other_1", r"no column for ramen \(item 1\)"),
        (2, 6, 4, "row 3, column ramen_1: 4 is not on the scale from 0 to 3"),
        (2, 8, 4, "row 3, column ramen_3: 4 is no answer"),
    ],
)
def test_table_that_mismatches_script_is_rejected(row, column, cell, message, tmp_path):
    def edit_rows(rows):
        rows[row][column] = cell

    with pytest.raises(InputError, match=message):
        read_study(*write_old_export(tmp_path, "underscore", edit_rows=edit_rows))


def test_reworded_trial_is_noted(tmp_path):
    file, read_options = write_old_export(tmp_path, "bare")

    def get_wording_notes(trial, **options):
        read_options.survey.write_text(TASTING.replace(build_grid_trial("tea"), trial), "utf-8")
        notes = read_study(file, replace(read_options, **options)).notes
        return [note for note in notes if "worded differently" in note]

    reworded_trial = build_grid_trial("tea").replace("does this evoke", "do you like")
    (note,) = get_wording_notes(reworded_trial)
    assert f"line {find_line_number(TASTING, 'l: ramen')}: tea." in note
    assert not get_wording_notes(reworded_trial, skip_tracks=("tea",))
    assert not get_wording_notes(build_grid_trial("tea").replace("How", "(2/6) How"))


def test_track_with_practice_label_is_read_and_noted(tmp_path):
    file, read_options = write_old_export(tmp_path, "bare")
    for path in (file, read_options.survey):
        path.write_text(path.read_text("utf-8").replace("ramen", "training_day"), "utf-8")
    study = read_study(file, read_options)
    assert "training_day" in study.ratings.tracks
    assert "may mean practice: training_day" in " ".join(study.notes)


def test_paper_export_with_synthetic_script_matches_reference(real_data, tmp_path):
    paper = real_data / "paper"
    items = "\n- ".join(["", "Salato", "Dolce", "Acido", "Amaro", "Piccante"])
    script = "scale: seven" + "".join(f"\n- {n}" for n in range(1, 8))
    for track in pd.read_csv(paper / "tracks.csv")["track"]:
        script += f"\n\nl: {track}\na: {track}.mp3\nt: scale seven\nq: Quanto?{items}"
    (tmp_path / "survey.txt").write_text(script, "utf-8")
    options = {"survey": tmp_path / "survey.txt", "targets": paper / "target_vectors.xlsx"}
    write_results(analyze(paper / "data.csv", **options, permutations=99), tmp_path, report=False)
    actual, expected = (
        json.loads(f.read_bytes()) for f in (tmp_path / "results.json", paper / "expected.json")
    )
    assert actual["n_ratings"] == expected["n_ratings"]
    assert actual["permutation"]["observed"] == pytest.approx(expected["permutation"]["observed"])


def test_consonance_export_gives_column_means_and_no_identifiers(real_data, tmp_path):
    directory = real_data / "psytoolkit/consonance"
    study = read_study(directory / "data.csv", ReadOptions(survey=directory / "survey.txt"))
    table = pd.read_csv(directory / "data.csv", index_col=False)
    expected = table[table["TIME_end"].notna()].filter(like="Chord").mean()
    means = dict(zip(study.ratings.tracks + ":1", study.ratings.cells.means[:, 0], strict=True))
    assert means == pytest.approx(expected.to_dict())
    assert (study.left_out["reason"] == "Did not finish.").sum() == 8

    write_results(analyze(directory / "data.csv", survey=directory / "survey.txt"), tmp_path)
    output_text = "".join(file.read_text("utf-8") for file in tmp_path.glob("*.*"))
    assert "Music-loving non-musician" in output_text
    identifiers = table[["participant", "prolific_id:1", "endcode"]].stack().dropna()
    assert not [value for value in identifiers if value in output_text]
