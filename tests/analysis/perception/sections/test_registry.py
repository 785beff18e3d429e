"""A registered section appears in every output, with no other change."""

import copy
import pickle
from dataclasses import FrozenInstanceError

import pandas as pd
import pytest

from analysis.core.inference import Unavailable, require_estimable
from analysis.core.report import Paragraph
from analysis.perception import sections
from analysis.perception.output import build_report_sections, build_tables, serialize_results
from analysis.perception.results import AnalysisSection
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    analyze_tables,
    read_results_json,
    run_cli,
    simulate_tables,
)

RATINGS = simulate_tables(3, 2, 1)[0].assign(rating=[1, 2, 3, 4, 5, 6])


class GrandMeanSection(AnalysisSection):
    title = "Grand mean"

    grand_mean: float

    @classmethod
    def is_applicable(cls, inputs, results):
        return results.n_participants > 1

    @classmethod
    def compute_result(cls, inputs, results):
        require_estimable(results.n_participants > 2, "The grand mean needs 3 participants.")
        return cls(inputs.ratings.value.mean(), notes=["The mean pools all scales."])

    def build_tables(self, results):
        return {"grand_mean": pd.DataFrame({"mean": [self.grand_mean]})}

    def build_headlines(self, results):
        return ["The ratings have a mean."]

    def describe_findings(self, results):
        return [f"The mean rating is {self.grand_mean}."]

    def describe_methods(self, results):
        return ["All ratings were averaged."]

    def format_summary(self, results):
        return [f"Grand mean: {self.grand_mean}"]

    def build_report_blocks(self, results):
        return [Paragraph(f"Over all ratings: {self.grand_mean}")]


@pytest.fixture(autouse=True)
def register_section(monkeypatch):
    monkeypatch.setattr(sections, "SECTIONS", (*sections.SECTIONS, GrandMeanSection))


def get_report_blocks(results):
    return {section.title: section.blocks for section in build_report_sections(results)}


@pytest.mark.usefixtures("skip_pdf")
def test_registered_section_appears_in_every_output(tmp_path):
    output_directory = tmp_path / "out"
    summary = run_cli("analyze", write_export(tmp_path, RATINGS), "--out", output_directory).stdout
    data = read_results_json(output_directory)
    report = (output_directory / "report.html").read_text(encoding="utf-8")
    assert data["grand_mean"] == 3.5
    assert data["finding"]["headline"].endswith("The ratings have a mean.")
    assert "The mean rating is 3.5." in data["finding"]["details"]
    assert "The mean pools all scales." in data["notes"]
    assert "All ratings were averaged. Analyses used" in data["methods"]
    assert pd.read_csv(output_directory / "grand_mean.csv")["mean"].item() == 3.5
    assert "Grand mean: 3.5" in summary and "The mean rating is 3.5." in summary
    assert "<h2>Grand mean" in report and "Over all ratings: 3.5" in report
    assert report.index("<h2>Grand mean") < report.index("<h2>Track profiles")


def test_inestimable_section_reports_only_its_reason(tmp_path):
    results = analyze_tables(tmp_path, RATINGS.head(4))
    reason = "The grand mean needs 3 participants."
    assert results.grand_mean == Unavailable(reason)
    assert serialize_results(results)["grand_mean"] == {"reason": reason}
    assert get_report_blocks(results)["Grand mean"] == [Paragraph(reason)]
    assert "grand_mean" not in build_tables(results) and "were averaged" not in results.methods


def test_inapplicable_section_is_null_and_absent_from_text(tmp_path):
    results = analyze_tables(tmp_path, RATINGS.head(2))
    assert results.grand_mean is None and serialize_results(results)["grand_mean"] is None
    assert "Grand mean" not in get_report_blocks(results)
    assert "grand_mean" not in build_tables(results) and "were averaged" not in results.methods


def test_section_fields_are_read_only_attributes_of_results(tmp_path):
    results = analyze_tables(tmp_path, RATINGS)
    assert results.grand_mean == copy.copy(results).grand_mean == 3.5
    assert "grand_mean" in dir(results) and not hasattr(results, "median")
    assert pickle.loads(pickle.dumps(results)).methods == results.methods
    with pytest.raises(FrozenInstanceError):
        results.grand_mean = 0


def test_json_key_order_is_independent_of_registry_order(tmp_path):
    expected_keys = """
        finding title slug simulated_participants synthetic_audio n_participants n_tracks n_ratings
        scales rating_range has_targets notes permutation mantel procrustes mixed_model pooled_slope
        intervals other_distances tracks reliability noise_ceiling quality sensitivity loudness
        conditions sample profiles distributions provenance groups omitted_tracks comparison
        slope_differences grand_mean methods
    """
    assert list(serialize_results(analyze_tables(tmp_path, RATINGS))) == expected_keys.split()
