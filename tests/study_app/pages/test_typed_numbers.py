"""Parsing of typed numbers, and rejection of ambiguous input."""

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st
from wtforms import ValidationError

from study_app.pages.numbers import parse_number
from tests.study_app.support import Visitor

AMOUNT = {"name": "amount", "type": "number", "text": "Amount?"}
HUNGER = {"name": "hunger", "type": "likert", "text": "Hungry?", "points": 21, "first_point": -10}


@pytest.fixture
def database():
    return "sqlite"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5", 1.5),
        (",5", 0.5),
        ("07", 7),
        ("3.", 3),
        ("0,125", 0.125),
        ("1.125", 1.125),
        ("1234,567", 1234.567),
        ("1,000,000", 1_000_000),
        ("1.234,5", 1234.5),
        ("-1,234.5", -1234.5),
        ("12\N{NO-BREAK SPACE}000", 12_000),
        ("\N{MINUS SIGN}2", -2),
        ("\N{FULLWIDTH DIGIT THREE}\N{FULLWIDTH DIGIT FOUR}", 34),
    ],
)
def test_unambiguous_numbers_are_parsed(text, expected):
    assert parse_number(text) == expected


@pytest.mark.parametrize(
    "text",
    ["1,000", "1.000", "-2,500", "1 5", "1,2,3", "1,000,5", "1_0", "2²", "-", ".", "9" * 400],
)
def test_ambiguous_or_malformed_numbers_are_rejected(text):
    with pytest.raises(ValidationError):
        parse_number(text)


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**10), 10**10), st.integers(0, 2), st.sampled_from(["en", "it", "fr"]))
def test_localized_number_is_parsed_exactly_or_rejected(digits, fraction_digits, locale):
    expected = digits / 10**fraction_digits
    text = format_decimal(expected, locale=locale)
    # On an English page, "1.234" is a decimal.
    if locale != "it" or "," in text or not 1000 <= abs(expected) < 1_000_000:
        try:
            assert parse_number(text) == expected
        except ValidationError:
            assert 1000 <= abs(expected) < 1_000_000


@pytest.mark.parametrize(
    ("language", "ambiguous", "suggestions", "decimal"),
    [("en", "1,250", ["1250", "1.25"], "1.125"), ("it", "1.250", ["1250", "1,25"], "1,125")],
)
def test_ambiguous_separator_prompts_for_correction(
    app, open_study, read_export, language, ambiguous, suggestions, decimal
):
    open_study(questions=[AMOUNT], languages=[language])
    visitor = Visitor(app)
    visitor.open_page()
    visitor.submit_form()
    page = visitor.submit_form(amount=ambiguous)
    assert page.form.text_fields["amount"] == ambiguous
    assert all(f" {suggestion}" in page.html for suggestion in suggestions)
    visitor.submit_form(amount=decimal)
    assert read_export("participants", "--all")[0]["amount"] == "1.125"


def test_slider_field_accepts_equivalent_number_formats(app, open_study, read_export):
    rating = {"scales": ["a", "b"], "points": 1001, "first_point": 0}
    open_study(tracks=2, questions=[HUNGER], rating=rating)
    visitor = Visitor(app)
    visitor.advance_to("About you")
    assert "whole number from -10 to 10" in visitor.submit_form(hunger="1,5").html
    visitor.submit_form(hunger="-07")
    visitor.advance_to("Piece 1")
    page = visitor.submit_form(a="1,000", b="1001")
    assert "Enter 1000 or 1." in page.html
    assert "whole number from 0 to 1000" in page.html
    visitor.submit_form(a="07", b=" 0,0 ")
    assert [row["rating"] for row in read_export()] == ["7", "0"]
    assert read_export("participants")[0]["hunger"] == "-7"
