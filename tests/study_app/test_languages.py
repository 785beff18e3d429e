import re

import pytest
from babel.messages.pofile import read_po

from study_app.languages import INTERFACE_LANGUAGES, SHIPPED_LANGUAGES, TRANSLATIONS_DIRECTORY
from study_app.translations.extraction import extract_catalogs
from tests.study_app.support import SQLITE_ONLY, Visitor, write_study

UPDATE_REMEDY = "Run `python -m study_app.translations.extraction`, and fill in the .po files."


def read_messages(name):
    with (TRANSLATIONS_DIRECTORY / name).open("rb") as stream:
        return {message.id: message for message in read_po(stream) if message.id}


def test_catalogs_match_source_messages():
    participant_ids, all_ids = ({m.id for m in catalog if m.id} for catalog in extract_catalogs())
    assert read_messages("participant.pot").keys() == participant_ids, UPDATE_REMEDY
    assert {"Begin", "Play", "Sweet", "About you", "Page not found"} <= participant_ids
    assert {"Log in", "Preferred", "Skip this page"} <= all_ids - participant_ids
    # A study's table can express no other conversion, and no literal braces.
    assert not re.findall(r"%(?!\(\w+\)s)|[{}]", "".join(map(str, participant_ids)))
    for language in SHIPPED_LANGUAGES[1:]:
        messages = read_messages(f"{language}.po")
        expected_ids = all_ids if language in INTERFACE_LANGUAGES else participant_ids
        assert messages.keys() == expected_ids, UPDATE_REMEDY
        for message in messages.values():
            forms = message.id, message.string
            for english, text in zip(*forms, strict=True) if message.pluralizable else [forms]:
                assert text, f"{language}.po lacks {english!r}"
                assert set(re.findall(r"%\S{0,20}?s", english)) == set(
                    re.findall(r"%\S{0,20}?s", text)
                )


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("language", "consent", "instructions", "check", "ending"),
    [
        ("de", "willige in die Teilnahme", "2 Stücke", "auf jeder Skala „2“", "Vielen Dank"),
        ("fr-CA", "j’accepte de participer", "2 morceaux", "sur chaque échelle", "Merci"),
        ("es-419", "acepto participar", "2 piezas", "elija «2»", "Gracias"),
        ("pt-BR", "concordo em participar", "2 trechos", "escolha “2”", "Agradecemos"),
    ],
)
def test_shipped_language_needs_no_table(
    app, open_study, language, consent, instructions, check, ending
):
    open_study(languages=[language], attention_checks=[{"answer": 2}])
    visitor = Visitor(app)
    visitor.advance_to(ending)
    html = "".join(response.text for response in visitor.responses)
    assert all(text in html for text in (consent, instructions, check, f'<html lang="{language}">'))
    assert not any(text in html for text in ("Continue<", "Withdraw", "Sweet", "Not at all"))


@SQLITE_ONLY
def test_browser_preference_selects_closest_variant(app, run_seasoning, tmp_path):
    languages = ["en", "pt-PT", "pt-BR", "zh-Hans", "zh-Hant", "de-CH", "de"]
    run_seasoning("load", write_study(tmp_path / "study", languages=languages))
    for header, expected in {
        "pt-br,en;q=0.5": "pt-BR",
        "pt": "pt-PT",
        "zh-TW": "zh-Hant",
        "zh-CN,zh-TW;q=0.9": "zh-Hans",
        "de-AT": "de",
        "nl,de-CH;q=0.9,en;q=0.8": "de-CH",
        "nl,de;q=0": "en",
        "de-!-,*": "de",
    }.items():
        assert f'<html lang="{expected}">' in Visitor(app, Accept_Language=header).open_page().html


@SQLITE_ONLY
def test_italian_responses_are_stored_in_main_language(app, open_study, read_export):
    options = [{"en": "Yes", "it": "Sì"}, "No"]
    open_study(
        languages=["en", "it"],
        title={"en": "A study", "it": "Uno studio"},
        consent={"en": "Terms.", "it": "Condizioni."},
        questions=[{"name": "sings", "type": "choice", "text": "?", "options": options}],
    )
    assert Visitor(app, Accept_Language="de").open_page().heading == "A study"
    visitor = Visitor(app, Accept_Language="it-IT,en;q=0.8")
    assert visitor.open_page("/s/test/?_language=en").heading == "A study"
    assert visitor.open_page().heading == "Uno studio"
    assert "Sì" in visitor.submit_form().html
    assert "Rispondi a questa domanda." in visitor.submit_form(sings=None).html
    visitor.headers = {}
    assert "Valuterai 2 brani." in visitor.advance_to("Che cosa fare").html
    assert '<html lang="it">' in visitor.advance_to("Brano 1 di 2").html
    assert "Piccante" in visitor.page.html
    visitor.advance_to("Grazie")
    (row,) = read_export("participants")
    texts = {consent["consent"]: consent["text"] for consent in read_export("consents")}
    assert (row["language"], row["sings"], texts[row["consent"]]) == ("it", "Yes", "Condizioni.")


@SQLITE_ONLY
def test_language_switch_redirects_to_same_dashboard_page(researcher, open_study):
    open_study()
    form = researcher.open_page("/dashboard/studies/test/participants/").find_form("language")
    assert researcher.submit_form(form, language="it").heading == "Partecipanti"
    assert (
        researcher.submit_form(form, language="it", page="//elsewhere.invalid/").heading == "Studi"
    )
