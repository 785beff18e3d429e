"""Helpers shared by the tests of `analyze` and `power`."""

import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from analysis.core.errors import InputError
from analysis.perception import analyze
from benchmarks.simulated_ratings import simulate_study, write_export
from seasoning.cli import main

PAPER_ORDER = "salty,sweet,sour,bitter,spicy"


def simulate_tables(participants=16, tracks=8, scales=3, tracks_per_participant=6, **options):
    """Return a ratings table and a tracks table for a small simulated study."""
    return simulate_study(
        participants, tracks, scales, tracks_per_participant=tracks_per_participant, **options
    ).build_tables()


def analyze_source(source, **options):
    return analyze(source, permutations=199, **options)


def analyze_tables(directory, ratings, tracks=None, **options):
    return analyze_source(write_export(directory, ratings, tracks), **options)


def get_error_message(source, **options):
    with pytest.raises(InputError) as exception_info:
        analyze_source(source, **options)
    return str(exception_info.value)


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_results_json(directory):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((directory / "results.json").read_bytes(), parse_constant=reject_constant)


def evaluate_r(code, *arguments):
    """Return the value of the R expression `code`, which reads `arguments` from `args`."""
    if not shutil.which("Rscript"):
        pytest.skip("Rscript is not installed")
    script = f"args <- commandArgs(TRUE); cat(jsonlite::toJSON({{{code}}}, digits=12))"
    command = ["Rscript", "-", *map(str, arguments)]
    process = subprocess.run(command, input=script, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def pivot_to_wide(ratings, separator="_"):
    """Return the long table `ratings` in PsyToolkit's wide layout."""
    suffix = {scale: str(n) for n, scale in enumerate(ratings["scale"].unique(), 1)}
    headers = ratings["track"] + separator + ratings["scale"].map(suffix)
    wide_table = ratings.assign(header=headers).pivot(
        index="participant", columns="header", values="rating"
    )
    return (
        wide_table.astype("Int64").reset_index().assign(TIME_end="2026-01-01-10-00", TIME_total=8)
    )


def build_study_facts(scales, **changes):
    return {
        "slug": "test",
        "title": "A test",
        "scales": list(scales),
        "lowest_point": 1,
        "highest_point": 7,
        "tracks_per_participant": 6,
        "min_fraction": 1,
        "synthetic_audio": False,
        "questions": {},
        "not_exported": {},
    } | changes


def write_facts(directory, scales, **changes):
    (directory / "study.json").write_text(json.dumps(build_study_facts(scales, **changes)))


def get_visible_columns(browser, report, caption):
    """Return the column headings that are visible without scrolling at a width of 320 px."""
    page = browser.new_page(viewport={"width": 320, "height": 800})
    page.goto(report.as_uri())
    table = page.get_by_role("group", name=caption)
    edge = table.bounding_box()["x"] + table.bounding_box()["width"] + 1
    boxes = [(th.inner_text(), th.bounding_box()) for th in table.locator("thead th").all()]
    page.close()
    return [name.split("\n")[0] for name, box in boxes if box["x"] + box["width"] <= edge]


def find_page_violations(browser, report):
    """Return accessibility violations, network requests and horizontal overflow."""
    from axe_playwright_python.sync_playwright import Axe

    violations = []
    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
    page = browser.new_page()
    page.on(
        "request", lambda r: r.url.startswith(("data:", report.as_uri())) or violations.append(r)
    )
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for width in (1200, 320):
        page.set_viewport_size({"width": width, "height": 800})
        if page.evaluate("document.documentElement.scrollWidth") > width:
            violations.append(f"scrolls sideways at {width}")
    axe_results = Axe().run(page, options={"runOnly": tags, "resultTypes": ["violations"]})
    violations += [violation["id"] for violation in axe_results.response["violations"]]
    violations += page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.alt)")
    violations += ["script"] * page.locator("script").count()
    page.close()
    return violations
