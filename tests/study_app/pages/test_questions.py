import openpyxl
import pytest

from tests.study_app.support import SQLITE_ONLY, Visitor

PLAYS_CONDITION = {"question": "plays", "answers": ["Yes"]}
QUESTIONS = [
    {"name": "height", "type": "number", "text": "Height?", "min": 1, "max": 3},
    {
        "name": "plays",
        "type": "choice",
        "text": "Play?",
        "options": ["No", "Yes"],
        "flag_if": ["Yes"],
    },
    {
        "name": "which",
        "type": "multiple",
        "text": "Which?",
        "options": ["A", "B", "C"],
        "show_if": PLAYS_CONDITION,
    },
    {"name": "mood", "type": "likert", "text": "Mood?", "points": 5, "low": "Bad", "high": "Good"},
    {"name": "town", "type": "text", "text": "Town?", "required": False},
    {
        "name": "story",
        "type": "long_text",
        "text": "Story?",
        "when": "after",
        "show_if": PLAYS_CONDITION,
    },
]
VALID_ANSWERS = {"height": "1,75", "plays": "2", "which": ["1", "3"], "mood": "4", "town": ""}


@pytest.fixture
def visitor(app, open_study):
    open_study(questions=QUESTIONS)
    visitor = Visitor(app)
    visitor.advance_to("About you")
    return visitor


def get_answers(row):
    return [row[question["name"]] for question in QUESTIONS]


def test_all_question_types_are_exported_and_flags_do_not_exclude(visitor, read_export):
    visitor.submit_form(**VALID_ANSWERS)
    visitor.advance_to("Last questions", sweet="3")
    visitor.submit_form(story="Two\r\nlines\0, “quoted”")
    (row,) = read_export("participants")
    assert get_answers(row) == ["1.75", "Yes", "A; C", "4", "", "Two\nlines, “quoted”"]
    assert (row["flagged"], row["flags"]) == ("1", "plays;short_listening")


def test_hidden_question_is_neither_required_nor_stored(visitor, read_export):
    visitor.submit_form(**VALID_ANSWERS | {"plays": "1"})
    visitor.advance_to("Piece 2")
    assert visitor.submit_form().heading == "Thank you"
    assert get_answers(read_export("participants")[0]) == ["1.75", "No", "", "4", "", ""]


@SQLITE_ONLY
def test_invalid_answers_show_errors_and_valid_answers_persist(visitor):
    for name, value, message in [
        ("height", "tall", "Enter a number."),
        ("height", "nan", "Enter a number."),
        ("height", "0.5", "Enter 1 or more."),
        ("height", "4", "Enter 3 or less."),
        ("height", " ", "Answer this question."),
        ("plays", "3", "Choose from"),
        ("plays", ["1", "2"], "Choose from"),
        ("which", None, "Answer this question."),
        ("mood", "6", "Choose from"),
        ("town", "x" * 301, "at most 300"),
    ]:
        page = visitor.submit_form(**VALID_ANSWERS | {name: value})
        assert page.heading == "About you"
        assert message in page.html
        assert f'href="#f-{name}"' in page.html
        assert name == "mood" or ("mood", "4") in page.checked_options


def test_free_text_is_escaped_in_pages_and_exports(
    visitor, researcher, read_export, run_seasoning, tmp_path
):
    formula, markup = '=HYPERLINK("x")', '"><script>alert(1)</script>{{7*7}}'
    page = visitor.submit_form(**VALID_ANSWERS | {"town": markup, "mood": None})
    assert page.form.text_fields["town"] == markup
    visitor.submit_form(**VALID_ANSWERS | {"town": markup})
    visitor.finish_study(story=formula)

    (row,) = read_export("participants")
    assert (row["town"], row["story"]) == (markup, "'" + formula)
    dashboard_html = researcher.open_page(
        f"/dashboard/studies/test/participants/{row['participant']}"
    ).html
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}" in dashboard_html
    run_seasoning("export", "test", "--format", "xlsx", "--out", tmp_path)
    cell = openpyxl.load_workbook(tmp_path / "test.xlsx")["participants"][2][-1]
    assert (cell.value, cell.data_type) == (formula, "s")


@SQLITE_ONLY
def test_dict_method_names_work_as_field_names(app, open_study):
    open_study(
        questions=[{"name": "pop", "type": "text", "text": "?"}], rating={"scales": ["clear"]}
    )
    visitor = Visitor(app)
    assert "data-if" not in visitor.advance_to("About you").html
    assert 'class="error"' not in visitor.advance_to("Piece 1").html
