import csv
import html
import re

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from study_app import languages
from study_app.catalog.queries import require_study
from study_app.database import open_connection
from study_app.studies.archive import pack_study, unpack_study
from study_app.translations.table_reader import read_translations
from study_app.translations.table_writer import encode_csv
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    edit_stored_design,
    inject_database_error,
    write_study,
)

HEADING = "Piece {number} of {count}"
CONSENT = "I have read this and agree to take part."


def read_cells(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_cells(file, rows):
    file.parent.mkdir(exist_ok=True)
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_overrides(directory, language, texts):
    rows = [{"english": english, "translation": text} for english, text in texts.items()]
    write_cells(directory / f"translations/{language}.csv", rows)


def fill_table(file, blank=()):
    """Pseudo-translate every string but those in `blank`: "Begin" becomes "⟦Begin⟧"."""
    rows = read_cells(file)
    for row in rows:
        is_blank = row["english"] in blank
        row["translation"] = "" if is_blank else f"⟦{row['english']}{row['plural_form']}⟧"
    write_cells(file, rows)


def read_design(slug="test"):
    with open_connection() as connection:
        return require_study(connection, slug).design


@pytest.fixture
def write_translated_study(run_seasoning, tmp_path):
    def write_directory(language, blank=(), **keys):
        directory = write_study(tmp_path / "study", **{"languages": [language]} | keys)
        run_seasoning("translate", directory, language)
        fill_table(directory / f"translations/{language}.csv", blank)
        return directory

    return write_directory


@SQLITE_ONLY
def test_filled_table_supplies_all_visible_text(app, run_seasoning, write_translated_study):
    keys = {"title": "⟦T⟧", "consent": "⟦C⟧", "attention_checks": [{"answer": 2}]}
    run_seasoning("load", write_translated_study("ar", **keys), "--open")
    visitor = Visitor(app)
    visitor.open_page()
    pages = [visitor.submit_form(consent=None).html]
    assert "pieces.two⟧" in visitor.advance_to("⟦What to do").html
    visitor.advance_to("⟦Piece 1 of 2⟧")
    assert "⟦Choose an answer.⟧" in visitor.submit_form(sweet=None).html
    assert "⟦Play again⟧" in visitor.page.html
    with inject_database_error("commit"):
        assert visitor.submit_form().heading == "⟦This page was not saved yet⟧"
    assert "“\u20682\u2069”" in visitor.advance_to("⟦Before you go on").html
    visitor.advance_to("⟦Thank you⟧")
    assert visitor.open_page("/s/test/nothing").heading == "⟦Page not found⟧"
    assert visitor.post_data("/s/test/", {}).heading == "⟦This page is out of date⟧"
    visitor.open_page("/s/test/withdraw")
    assert "⟦No answers are" in visitor.submit_form(visitor.page.forms[0], code="X").html
    pages += [response.text for response in visitor.responses if response.text]
    for page in pages:
        assert '<html lang="ar" dir="rtl">' in page
        text = re.sub("<[^>]*>", " ", page)
        for _ in range(2):
            text = re.sub("⟦[^⟦⟧]*⟧", "", text)
        assert not re.findall("[a-z]{2,}", text)


@SQLITE_ONLY
def test_study_with_missing_strings_does_not_open(
    researcher, run_seasoning, write_translated_study
):
    directory = write_translated_study("nl", blank=["Begin", "Sweet"])
    assert "“Begin” and “Sweet”" in run_seasoning("load", directory, "--open", fails=True)
    assert "2 missing strings: “Begin” and “Sweet”" in run_seasoning("load", directory)
    assert "translations/nl.csv" in run_seasoning("open", "test", fails=True)
    form = researcher.open_page("/dashboard/studies/test/").find_form("state/open")
    assert "2 missing strings" in researcher.submit_form(form).html
    assert "(draft)" in run_seasoning("status")
    output = run_seasoning("load", write_translated_study("nl"), "--open")
    assert "This supplies 2 missing strings" in output and "can't open" not in output


@SQLITE_ONLY
def test_reload_of_open_study_cannot_add_missing_strings(
    app, run_seasoning, write_translated_study, tmp_path
):
    run_seasoning("load", write_translated_study("nl"), "--open")
    assert "“Begin”" in run_seasoning("load", write_translated_study("nl", ["Begin"]), fails=True)
    directory = write_translated_study("nl", languages=["nl", "sv"])
    assert "'sv' has" in run_seasoning("load", directory, fails=True)
    # As stored by a version that opened a study in any language.
    with edit_stored_design() as design:
        del design["translations"]
    assert CONSENT in Visitor(app).open_page().html
    output = run_seasoning("load", write_translated_study("nl", ["Begin"]), "--open")
    assert "1 missing string" in output and "It is open" in output


@SQLITE_ONLY
def test_overrides_stay_text_and_within_their_study(app, researcher, run_seasoning, tmp_path):
    text = """<b a='"'>100% %s %(x)s &amp; {"""
    directory = write_study(tmp_path / "study")
    overridden = "Begin", "Play", "Choose an answer.", "Sweet"
    texts = dict.fromkeys(overridden, text) | {HEADING: text + "{count}/{number}%"}
    write_overrides(directory, "en", texts)
    run_seasoning("load", directory, "--open")
    run_seasoning("load", write_study(tmp_path / "other", slug="other"), "--open")
    visitor, other_visitor = Visitor(app), Visitor(app)
    assert html.unescape(visitor.open_page().html).count(text) == 1
    assert visitor.advance_to("<b").heading == text + "2/1%"
    page = visitor.submit_form(sweet=None).html
    assert "<b a" not in page and "Choose an answer." not in page and "Sweet" not in page
    assert "&#34;play&#34;: &#34;&lt;b" in page
    other_visitor.open_page("/s/other/")
    assert "100%" not in other_visitor.advance_to("Piece 1 of 2").html
    assert "100%" in researcher.open_page("/dashboard/studies/test/preview/").html
    assert languages.current_study_strings.get() is languages.NO_STUDY_STRINGS


def test_strings_survive_copy_and_download_and_changes_are_recorded(
    app, run_seasoning, read_export, tmp_path
):
    directory = write_study(tmp_path / "study", languages=["de", "en"])
    texts = {"Begin": "=Los", "Sweet": "Süss"}
    write_overrides(directory, "de", texts)
    run_seasoning("load", directory, "--open")
    Visitor(app).advance_to("Vielen Dank")
    run_seasoning("copy", "test", "pilot")
    with (tmp_path / "study.zip").open("wb") as stream:
        pack_study(read_design("pilot"), stream)
    run_seasoning("delete", "pilot", "--yes")
    run_seasoning("load", tmp_path / "study.zip")
    assert read_design("pilot").translations == {"de": texts}

    run_seasoning("translate", directory, "de")
    assert "becomes" not in run_seasoning("load", directory)
    write_overrides(directory, "de", texts | {"Begin": "Start"})
    assert "translations/de.csv: '=Los' becomes 'Start'." in run_seasoning("load", directory)
    rows = [r for r in read_export("wordings") if r["key"] == "interface: Begin"]
    assert [row["text"] for row in rows] == ["'=Los", "Begin", "Start", "Begin"]
    write_overrides(directory, "de", {"Sweet": "Bitter", "Bitter": "Süss"})
    message = run_seasoning("load", directory, "--yes", fails=True)
    assert "translations, key rating.labels.sweet" in message and "another position" in message


@SQLITE_ONLY
def test_rerun_keeps_typed_cells_and_prefills_the_rest(run_seasoning, tmp_path):
    directory = write_study(tmp_path / "study")
    assert 'Add "pt-BR" to `languages`' in run_seasoning("translate", directory, "pt_br")
    file = directory / "translations/pt-BR.csv"
    rows = [row | {"checked by": ""} for row in read_cells(file) if row["english"] != "Finish"]
    row = next(row for row in rows if row["english"] == "Begin")
    assert row["translation"] == "Começar" and "Model-translated" in row["note"]
    row |= {"translation": "=Vamos {x}", "checked by": "lab"}
    write_cells(file, [*rows, row | {"english": "Begun"}])
    assert "unknown or repeated: 1 row" in run_seasoning("translate", directory, "pt-BR", "--xlsx")
    run_seasoning("translate", directory, "pt-BR")
    assert [file.name for file in file.parent.iterdir()] == ["pt-BR.xlsx"]
    sheet = openpyxl.load_workbook(file.with_suffix(".xlsx")).active
    cells = {english: others for english, *others in sheet.values}
    assert cells["Begin"] == ["=Vamos {x}", None, "Shown in: consent.", "lab"]
    assert (cells["Finish"][0], cells["Begun"][0]) == ("Concluir", "=Vamos {x}")
    assert "no language code" in run_seasoning("translate", directory, "../nl", fails=True)


@SQLITE_ONLY
def test_invalid_cells_are_reported_by_row(run_seasoning, tmp_path):
    directory = write_study(tmp_path / "study", languages=["ru"])
    plural = "You will rate {num} pieces."
    cases = [
        (HEADING, "", "{number}", "translation: The placeholder {count} is missing"),
        ("Begin", "", "{name}", "translation: {name} is no placeholder"),
        ("Finish", "", "?????", "translation: '?????' lost its letters"),
        ("Pause", "", "Zako?cz", "translation: 'Zako?cz' lost its letters"),
        ("Back", "", "#NAME?", "translation: #NAME? is a spreadsheet's"),
        ("Play", "", "x" * 1001, "translation: This has 1,001 characters"),
        ("Beginning", "", "x", "english: There is no string 'Beginning'"),
        (plural, "two", "{num}", "plural_form: 'two' is no plural form of 'ru'"),
        # Russian's "one" is also the form of 21.
        (plural, "one", "x", "translation: The placeholder {num} is missing"),
        ("begin", "", "x", "translation: Row 3 has another translation"),
    ]
    rows = [dict(zip(("english", "plural_form", "translation"), c, strict=False)) for c in cases]
    write_cells(directory / "translations/ru.csv", rows)
    message = run_seasoning("load", directory, fails=True)
    for row_number, case in enumerate(cases, 2):
        assert f"ru.csv, row {row_number}, column {case[3]}" in message
    (directory / "translations/RU.xlsx").touch()
    assert "also a table for 'ru'" in run_seasoning("load", directory, fails=True)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text("%(){}s<>&'\",;=+-\\ éש", max_size=12))
def test_any_text_is_formatted_verbatim(tmp_path_factory, prefix):
    directory = tmp_path_factory.mktemp("study")
    (directory / "translations").mkdir()
    rows = [{"english": HEADING, "translation": prefix + "x.{number}/{count}"}]
    (directory / "translations/en.csv").write_bytes(encode_csv(rows))
    translations, problems = read_translations(directory)
    assert not problems
    with (
        languages.current_language.set("en"),
        languages.current_study_strings.set(languages.StudyStrings(translations)),
    ):
        heading = languages.gettext("Piece %(number)s of %(count)s") % {"number": 1, "count": 2}
    assert heading == prefix.lstrip() + "x.1/2"


@SQLITE_ONLY
def test_download_has_blank_table_of_incomplete_language(app, run_seasoning, tmp_path):
    run_seasoning("load", write_study(tmp_path / "study", languages=["ja", "de"]))
    with (tmp_path / "study.zip").open("wb") as stream:
        pack_study(read_design(), stream)
    directory = unpack_study(tmp_path / "study.zip", tmp_path / "unpacked")
    (file,) = (directory / "translations").iterdir()
    assert {row["plural_form"] for row in read_cells(file)} == {"", "other"}
    fill_table(file)
    run_seasoning("load", directory, "--open")
    assert f"⟦{CONSENT}⟧" in Visitor(app).open_page().html


@SQLITE_ONLY
def test_strings_survive_backup(run_seasoning, tmp_path, monkeypatch):
    directory = write_study(tmp_path / "study")
    write_overrides(directory, "en", {"Begin": "Go"})
    run_seasoning("load", directory)
    run_seasoning("backup", "--out", tmp_path / "backup.zip")
    monkeypatch.setenv("SEASONING_INSTANCE", str(tmp_path / "restored"))
    run_seasoning("restore", tmp_path / "backup.zip")
    write_overrides(directory, "en", {"Begin": "Start"})
    assert "'Go' becomes 'Start'" in run_seasoning("load", directory)


@SQLITE_ONLY
def test_mixed_text_gets_direction_of_its_script(app, run_seasoning, write_translated_study):
    keys = {"title": "Taste (2027)", "consent": "Sonic Lab שלום.\n\nEnglish only."}
    run_seasoning("load", write_translated_study("he", **keys), "--open")
    page = Visitor(app).open_page().html
    assert '<h1 dir="auto">Taste (2027)' in page
    assert 'dir="rtl">Sonic Lab' in page and 'dir="auto">English only.' in page
