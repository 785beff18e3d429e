import pytest
from hypothesis import given
from hypothesis import strategies as st

from study_app.studies.similarity import Similarity, compare_texts


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Hi-fi", "hifi", Similarity.EQUIVALENT),
        ("Si", "Sì", Similarity.EQUIVALENT),
        ("Proffesional", "Professional", Similarity.MISSPELLED),
        ("Male", "Female", Similarity.DIFFERENT),
        ("Increase", "Decrease", Similarity.NEGATED),
        ("< 5 years", "> 5 years", Similarity.DIFFERENT),
        ("1-2", "12", Similarity.DIFFERENT),
        ("-3", "3", Similarity.DIFFERENT),
        ("Sample A", "Sample B", Similarity.DIFFERENT),
        ("とても甘い", "とても辛い", Similarity.DIFFERENT),
        ("Agree", "Disagree", Similarity.NEGATED),
        ("Expert", "Non-expert", Similarity.NEGATED),
        ("Gradevole", "Sgradevole", Similarity.NEGATED),
    ],
)
def test_compare_texts_classifies_edits(old, new, expected):
    assert compare_texts(old, new) == expected


@given(st.text(max_size=20), st.text(max_size=20))
def test_similarity_is_symmetric_for_any_text(old, new):
    assert compare_texts(old, new) == compare_texts(new, old)
