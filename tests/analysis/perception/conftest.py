"""Opt-in fixtures that skip work which a test does not assert on."""

import pytest

from analysis.perception.sections.sensitivity import SensitivitySection
from analysis.perception.statistics import bootstrap


@pytest.fixture
def reduce_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 50)


@pytest.fixture
def sensitivity():
    """Request this fixture to keep the sensitivity section despite `skip_sensitivity`."""


@pytest.fixture
def skip_sensitivity(request, monkeypatch):
    if "sensitivity" not in request.fixturenames:
        monkeypatch.setattr(SensitivitySection, "is_applicable", lambda inputs, results: False)


@pytest.fixture
def skip_pdf(monkeypatch):
    """Render figures as SVG only. The PDF files are empty."""
    from matplotlib.figure import Figure

    savefig = Figure.savefig

    def save_svg(figure, stream, *, format, **options):
        if format == "svg":
            savefig(figure, stream, format=format, **options)

    monkeypatch.setattr(Figure, "savefig", save_svg)
