import re

import matplotlib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.core.figures import apply_figure_style, create_figure, render_figure, shorten_labels


@pytest.mark.parametrize("title", ["Tiramisù", "Борщ"])
def test_pdf_embeds_font_with_all_glyphs(title, caplog):
    with apply_figure_style(), matplotlib.rc_context({"pdf.compression": 0}):
        figure, axes = create_figure()
        axes.set_title(title)
        pdf = render_figure(figure)["pdf"]
    assert set(re.findall(rb"/BaseFont /\w+\+([\w-]+)", pdf)) == {b"DejaVuSans"}
    assert b"/FontFile2" in pdf
    assert not caplog.records


def test_shorten_labels_keeps_distinguishing_words():
    parts = [(model, taste) for model in ("A", "B") for taste in ("sweet", "sour")]
    names = [f"generated_by_model_{model}_prompt_{taste}_final_mixdown" for model, taste in parts]
    for label, (model, taste) in zip(shorten_labels(names, 20), parts, strict=True):
        assert len(label) <= 20 and model in label and taste in label
    assert shorten_labels(["short", "short"]) == ["short", "short"]


@given(st.lists(st.text("ab _\x07…(1)", max_size=30), max_size=8), st.integers(10, 24))
def test_shorten_labels_returns_distinct_printable_labels(infixes, max_length):
    names = [f"{'prefix ' * 3}{infix} the suffix" for infix in infixes] + infixes
    labels = shorten_labels(names, max_length)
    assert len(set(labels)) == len(set(names)) == len(set(zip(names, labels, strict=True)))
    assert all(label.isprintable() for label in labels)
