"""`analyze` and `power` read ratings from a stored study or an export directory."""

import json

from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import SQLITE_ONLY

pytestmark = SQLITE_ONLY


def test_error_for_study_without_ratings_names_its_slug(open_study, run_seasoning, tmp_path):
    open_study()
    for command in ("analyze", "power"):
        error = run_seasoning(command, "--study", "test", "--out", tmp_path / "out", fails=True)
        assert error.startswith("Error: Study test: There are no ratings")
        assert "ratings.csv" not in error and "file" not in error


def test_power_results_match_for_stored_study_and_export_file(open_study, run_seasoning, tmp_path):
    open_study()
    add_simulated_listeners("test", 12, seed=2)

    def run_power_analysis(*source):
        run_seasoning("power", *source, "--margin", 0.5, "--no-report", "--out", tmp_path / "out")
        return json.loads((tmp_path / "out/results.json").read_bytes())["scales"]

    expected_scales = run_power_analysis("--study", "test")
    for file_format in ("xlsx", "zip"):
        run_seasoning("export", "test", "--out", tmp_path / file_format, "--format", file_format)
        (tmp_path / file_format / "~$test.xlsx").write_bytes(b"Excel's lock")
        assert run_power_analysis("--pilot", tmp_path / file_format) == expected_scales
    run_seasoning("export", "test", "--out", tmp_path / "zip", "--format", "xlsx")
    error = run_seasoning("analyze", tmp_path / "zip", "--out", tmp_path / "results", fails=True)
    assert "test-export.zip and test.xlsx. Name the one" in error
