"""Printed tables fit the page."""

import pytest

from analysis.core.report import Section, TableBlock, write_report

# A4 less the page's 18 mm margins, in CSS pixels.
PRINTABLE_WIDTH = 657


@pytest.mark.parametrize("heading", ["s", "melancholically", "how_bitter_does_this_piece_sound"])
def test_wide_table_fits_printed_page(tmp_path, browser, heading):
    headings = [f"{heading}{index}" for index in range(14)]
    rows = [[name, *["100.0\n−88.8 to 100.0"] * 14] for name in ("x" * 90, "a long name " * 5)]
    section = Section("Means", [TableBlock("Means", ["Track", *headings], rows)])
    write_report(tmp_path, title="Wide", subtitle="", sections=[section])
    page = browser.new_page(viewport={"width": PRINTABLE_WIDTH, "height": 900})
    page.emulate_media(media="print")
    page.goto((tmp_path / "report.html").as_uri())
    printed_headings = page.locator("thead th:not(:first-child)").all_inner_texts()
    right_edges = page.locator("th, td").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    line_counts = page.locator("thead th").evaluate_all(
        """cells => cells.map(cell => {
            const range = document.createRange();
            range.selectNodeContents(cell);
            return range.getClientRects().length;
        })"""
    )
    page.close()
    assert set(line_counts) == {1}, "A one-word heading is broken across lines."
    assert printed_headings == headings and max(right_edges) <= PRINTABLE_WIDTH + 0.5
