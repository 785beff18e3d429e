"""The serving sheet, the live view and the preview of studies with groups and several tasks."""

import re
from html import unescape

from study_app.participants.removal import erase_participant, exclude_participant
from study_app.studies.loading import load_study
from tests.study_app.researcher.actions import STUDY, get_link
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, write_study
from tests.study_app.tasting_study import CHOICE, PAIRS, TASTING, open_tasting_study


def get_text(html):
    return " ".join(unescape(re.sub("<[^>]+>", " ", html)).split())


def read_table_rows(researcher, path, label):
    """Return the text of each cell, by row, of the table in the region named `label`."""
    html = researcher.open_page(STUDY + path).html
    table = re.search(rf'aria-label="{label}".*?</table>', html, re.DOTALL)[0]
    rows = re.split("<tr[^>]*>", table)[1:]
    return [list(map(get_text, re.split("</t[hd]>", row)[:-1])) for row in rows]


def read_serving_sheet(researcher):
    return read_table_rows(researcher, "serving", "Serving sheet")[1:]


def enroll_visitor(app, **answers):
    visitor = Visitor(app)
    visitor.open_page()
    visitor.submit_form(**answers)
    return visitor


def get_asked_sample(visitor):
    return re.search(r"Taste sample (\d+)", visitor.page.html)[1]


@SQLITE_ONLY
def test_serving_sheet_lists_the_samples_that_each_seat_is_asked_to_taste(
    app, researcher, tmp_path
):
    open_tasting_study(tmp_path / "study", [TASTING], seats=2, balance_by=[])
    assert get_link(researcher.open_page(STUDY), "Serving sheet") == STUDY + "serving"
    orders = set()
    for _ in range(4):
        visitor = enroll_visitor(app, _seat="2")
        empty_row, row = read_serving_sheet(researcher)
        assert empty_row == ["1", "–", "–", "Empty", ""]
        first, second = row[4].split()
        assert row[:4] == ["2", "–", first, "Active"]
        visitor.advance_to("Round 1")
        assert get_asked_sample(visitor) == first
        assert read_serving_sheet(researcher)[1][1:3] == [first, second]
        assert not re.search("creamy|rough|legato|staccato|plain|tasting", researcher.page.html)
        assert visitor.submit_form().heading == "Short pause"
        assert read_serving_sheet(researcher)[1][1:3] == ["–", second]
        visitor.submit_form()
        assert get_asked_sample(visitor) == second
        visitor.submit_form()
        assert read_serving_sheet(researcher)[1][1:4] == ["–", "–", "Finished"]
        orders.add((first, second))
    assert orders == {("417", "862"), ("862", "417")}


def test_serving_sheet_reports_shared_seats_and_ended_sessions(
    app, researcher, tmp_path, advance_clock
):
    open_tasting_study(tmp_path / "study", [TASTING], seats=1)
    for _ in range(2):
        enroll_visitor(app, _seat="1").advance_to("Round 1")
    assert ["more than once" in row[3] for row in read_serving_sheet(researcher)] == [True, True]
    erase_participant("test", read_participants()[1].code)
    assert [row[3] for row in read_serving_sheet(researcher)] == ["Active"]
    advance_clock(3600)
    assert read_serving_sheet(researcher)[0][1:4] == ["–", "–", "Left early Idle for 60 min"]
    advance_clock(3 * 3600)
    assert read_serving_sheet(researcher) == [["1", "–", "–", "Empty", ""]]


@SQLITE_ONLY
def test_serving_sheet_without_seats_lists_participants_in_order(app, researcher, tmp_path):
    open_tasting_study(tmp_path / "study", [TASTING])
    for _ in range(2):
        enroll_visitor(app)
    expected_codes = [participant.code for participant in read_participants()]
    assert [row[0] for row in read_serving_sheet(researcher)] == expected_codes
    assert "seats = " in researcher.page.html


def test_live_view_counts_each_quota_cell(app, researcher, tmp_path, advance_clock):
    keys = {"languages": ["en", "it"], "quota": 3, "quota_by": ["language", "group"]}
    open_tasting_study(tmp_path / "study", [PAIRS], **keys)
    enroll_visitor(app).advance_to("Round 1")
    advance_clock(3600)
    for _ in range(3):
        Visitor(app).finish_study()
    exclude_participant("test", read_participants()[-1].code, "A colleague")
    italian_visitor = Visitor(app)
    italian_visitor.open_page("/s/test/?_language=it")
    italian_visitor.submit_form()

    assert read_table_rows(researcher, "", "By language") == [
        ["Language", "Usable", "Active", "Left early"],
        ["English", "2", "0", "1"],
        ["Italiano", "0", "1", "0"],
    ]
    rows = read_table_rows(researcher, "", "By group and language")[1:]
    left, *_finishers, active = read_participants()
    for group, english_row, italian_row in [("plain", *rows[:2]), ("label", *rows[2:])]:
        assert english_row == [group, "English", "1 / 3", "0", f"{left.group == group:d}"]
        assert italian_row == [group, "Italiano", "0 / 3", f"{active.group == group:d}", "0"]
    text = get_text(researcher.page.html)
    assert "Usable 2 quota: 3 per group and language" in text
    assert "usable finishers per group and language" in text
    assert "Where people left Round 1 1" in text
    assert "Serving sheet" not in text
    assert researcher.open_page(STUDY + "serving").status == 404


@SQLITE_ONLY
def test_dashboard_displays_choices_and_comparisons_by_block(app, researcher, tmp_path):
    open_tasting_study(tmp_path / "study", [CHOICE, PAIRS | {"points": 5}])
    Visitor(app).finish_study(choice="2", sure="6", preference="2")
    (participant,) = read_participants()
    ((first, second),) = participant.stimuli["preference"]

    assert [row[:-1] for row in read_table_rows(researcher, "", "Tracks: identification")] == [
        ["Track", "Listeners", "Sweet", "Sour", "Salty", "Confidence"],
        ["flute", "1", "0%*", "100%", "0%", "6.0"],
        ["horn", "1", "0%", "100%*", "0%", "6.0"],
    ]
    rows = read_table_rows(researcher, "", "Tracks: preference")
    assert {row[0]: row[1:3] for row in rows} == {
        "Track": ["Comparisons", "Preferred"],
        first: ["1", "75%"],
        second: ["1", "25%"],
    }
    path = f"participants/{participant.code}"
    assert sorted(row[:4] for row in read_table_rows(researcher, path, "identification")) == [
        ["Track", "Choice", "Expected", "Confidence"],
        ["flute", "Sour", "Sweet", "6"],
        ["horn", "Sour", "Sour", "6"],
    ]
    pair_row = read_table_rows(researcher, path, "preference")[1]
    assert pair_row[:3] == [f"{first} / {second}", first, "2 / 5"]
    assert f"Group {participant.group}" in get_text(researcher.page.html)


@SQLITE_ONLY
def test_preview_follows_the_chosen_group(researcher, tmp_path):
    open_tasting_study(tmp_path / "study", seats=4)
    page = researcher.open_page(STUDY + "preview/?group=unknown")
    assert 'aria-current="true">plain<' in page.html
    assert researcher.advance_to("Round 5").heading == "Round 5 of 5"

    researcher.open_page(get_link(page, "label"))
    headings = []
    while researcher.page.form:
        headings.append(researcher.open_page(get_link(researcher.page, "Skip this page")).heading)
    assert headings == [
        *("What to do", "Practice 1 of 1", "Please read", "Short pause", "Round 1 of 6"),
        *("Short pause", *(f"Round {number} of 6" for number in range(2, 7)), "Thank you"),
    ]
    researcher.open_page(get_link(page, "label"))
    image_url = re.search('class="stimulus" src="(.*?)"', researcher.advance_to("Round 3").html)[1]
    assert researcher.fetch_response(image_url).mimetype.startswith("image/")
    assert researcher.finish_study(sweet="1").heading == "Thank you"
    assert read_participants() == []


@SQLITE_ONLY
def test_preview_links_omit_the_pause_before_the_first_sample(researcher, tmp_path):
    open_tasting_study(tmp_path / "study", [TASTING])
    researcher.open_page(STUDY + "preview/")
    page = researcher.open_page(get_link(researcher.advance_to("Please read"), "Skip this page"))
    assert page.heading == "Round 1 of 2"
    assert researcher.open_page(get_link(page, "Previous page")).heading == "Please read"


@SQLITE_ONLY
def test_study_page_reports_missing_translations(researcher, tmp_path):
    load_study(write_study(tmp_path / "study", languages=["en", "fi"]))
    html = researcher.open_page(STUDY).html
    assert "fill in translations/fi.csv" in html
    assert 'aria-disabled="true">Open to participants' in html
