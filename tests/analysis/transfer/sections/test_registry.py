import json

import pandas as pd

from analysis.core.inference import NotEstimableError
from analysis.core.report import Paragraph, Section
from analysis.transfer import pipeline, write_results
from analysis.transfer.sections.base import TransferSection
from analysis.transfer.sections.overview import DataSummary
from tests.analysis.transfer.support import make_corpus


class TrackRatio(TransferSection):
    def compute_result(self, inputs):
        small, large = inputs.disjoint
        self.json_entries["track_ratio"] = large.track_count / small.track_count
        self.tables["track_ratio"] = pd.DataFrame({"ratio": [2]})
        self.findings = ["The ratio is 2."]
        self.methods = ["Track counts were divided."]

    def build_report_sections(self):
        return [Section("Track ratio", [Paragraph("Twice as many.")])]


class NotEstimableSection(TransferSection):
    title = "Tempo"

    def compute_result(self, inputs):
        raise NotEstimableError("There is no bpm column.")


def test_registered_sections_appear_in_every_output(run_transfer, monkeypatch, tmp_path):
    monkeypatch.setattr(pipeline, "SECTIONS", (TrackRatio, NotEstimableSection, DataSummary))
    write_results(run_transfer(make_corpus(20), make_corpus(40, seed=1)), tmp_path / "out")
    results = json.loads((tmp_path / "out/results.json").read_bytes())
    assert results["track_ratio"] == 2 and "track_ratio.csv" in results["files"]
    assert results["finding"]["headline"] == "The ratio is 2."
    assert results["finding"]["details"] == ["Skipped tempo. There is no bpm column."]
    assert results["skipped"] == {"tempo": "There is no bpm column."}
    assert results["methods"].endswith("Track counts were divided.")
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Twice as many." in report and "Skipped. There is no bpm column." in report
