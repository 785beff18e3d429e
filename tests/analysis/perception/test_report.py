"""The `analyze` command, its output directory and its report."""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    find_page_violations,
    get_visible_columns,
    read_results_json,
    run_cli,
    simulate_tables,
    write_facts,
)

SPECIAL_LABELS = ["<script>alert(1)</script>", "=1+1", r"$\frac$ 苦", "a\x07b & c", "x" * 150]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """The output of an analysis with every report section."""
    directory = tmp_path_factory.mktemp("study")
    ratings, tracks = simulate_tables(20, 12, tracks_per_participant=9)
    tracks["label"] = SPECIAL_LABELS + list("abcdefg")
    tracks["condition"] = ["matched"] * 8 + ["random"] * 4
    write_export(directory, ratings, tracks.assign(loudness_lufs=np.linspace(-30, -10, 12)))
    write_facts(directory, tracks.columns[1:4], title="<b>Ours</b>", not_exported={"left": 2})
    participant_columns = {
        "participant": ratings["participant"].unique(),
        "device": ["a", "<i>"] * 10,
    }
    pd.DataFrame(participant_columns).assign(simulated=1).to_csv(
        directory / "participants.csv", index=False
    )
    (directory / "exclusions.csv").write_text("participant,reason\nx1,Took part twice\n")
    options = [
        "--by",
        "device",
        "--flag",
        "device=a",
        "--compare",
        directory,
        "--permutations",
        199,
    ]
    assert run_cli("analyze", directory, *options, "--out", directory / "out").exit_code == 0
    return directory / "out"


def test_report_orders_cautions_finding_effects_quality_and_methods(output_directory):
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    markers = [
        "Simulated data",
        'class="lead"',
        "<h2>Effect",
        "Who was analysed",
        "<h2>Methods",
    ]
    offsets = [page.index(part) for part in markers]
    assert offsets == sorted(offsets)
    assert read_results_json(output_directory)["provenance"]["inputs"][0]["sha256"] in page


def test_report_header_includes_study_slug(output_directory):
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    assert "(study: test)" in page.partition("</header>")[0]


def test_user_text_is_escaped_in_html_csv_and_svg(output_directory):
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    assert not any(tag in page for tag in ("<script", "<b>", "<i>"))
    assert "'=1+1" in set(pd.read_csv(output_directory / "per_track.csv")["label"])
    assert (
        r"$\frac$ 苦"
        in ElementTree.parse(output_directory / "figures/distances.svg").getroot().itertext()
    )


def test_each_figure_is_written_as_svg_and_pdf(output_directory):
    figures = {path.stem: path for path in output_directory.glob("figures/*.svg")}
    assert {"radars", "distances", "null_distribution", "biplot_heard"} <= set(figures)
    for path in figures.values():
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_report_is_accessible_and_self_contained(output_directory, browser):
    assert find_page_violations(browser, output_directory / "report.html") == []


def test_estimates_and_p_are_visible_in_narrow_viewport(output_directory, browser):
    report = output_directory / "report.html"
    assert {"Estimate", "p"} <= set(get_visible_columns(browser, report, "All scales together"))
    assert {"Slope", "p (Holm)"} <= set(get_visible_columns(browser, report, "Mixed model"))


@pytest.mark.parametrize("shape", [(1, 2, 1), (4, 4, 9)])
@pytest.mark.parametrize("with_targets", [False, True])
@pytest.mark.usefixtures("reduce_resamples", "skip_pdf")
def test_report_of_degenerate_study_has_no_nan(tmp_path, shape, with_targets):
    ratings, tracks = simulate_tables(*shape, seed=2)
    write_export(tmp_path, ratings, tracks.iloc[:, :3] if with_targets else None)
    assert run_cli("analyze", tmp_path, "--out", tmp_path / "out").exit_code == 0
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert ">nan<" not in page and " nan" not in page
    assert read_results_json(tmp_path / "out")["n_tracks"] == shape[1]


def test_bad_input_writes_nothing(tmp_path):
    cli_result = run_cli("analyze", tmp_path / "missing.csv", "--out", tmp_path / "out")
    assert cli_result.exit_code == 1 and "missing.csv" in cli_result.stderr
    assert run_cli("analyze", "--out", tmp_path / "out").exit_code == 2
    assert "as in 0-10" in run_cli("analyze", tmp_path, "--range", "7-1", "--out", tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_no_report_skips_slow_imports_and_prints_in_cp1252(tmp_path):
    write_export(tmp_path, *simulate_tables(slope=-0.5))
    command = [sys.executable, "-X", "importtime", "-m", "study_app", "analyze", tmp_path]
    process = subprocess.run(
        [*command, "--out", tmp_path, "--no-report", "--permutations", "99"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert re.search(rb"Pooled slope +-0\.\d{3} +-0\.\d{3} to", process.stdout)
    assert not any(name in process.stderr for name in (b"matplotlib", b"scipy.stats", b"flask"))
