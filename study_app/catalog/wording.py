"""The texts that participants read, and the history of their versions."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from study_app.catalog.design import Design
from study_app.catalog.queries import Study
from study_app.languages import current_language, current_study_strings
from study_app.models import past_wordings
from study_app.schema.keys import Text, localize_text
from study_app.schema.participant import Participant
from study_app.translations.strings import collect_custom_strings

# Text by key, then by language.
Texts = dict[str, dict[str, str]]
# Prefixes the key of an interface string that the study supplies or overrides.
STRING_KEY_PREFIX = "interface: "


def get_source_key(design: Design, text_key: str) -> str:
    """Return the key of study.toml that supplies the text under `text_key`."""
    for page_type in design.page_types.values():
        text_key = page_type.get_source_key(text_key)
    return text_key


def collect_texts(design: Design) -> Texts:
    """Return the texts as displayed, with default labels filled in. Consent has its own table."""
    all_texts: Texts = {}
    for language in design.spec.languages:
        texts: dict[str, Text | None] = {"title": design.spec.title}
        with current_language.set(language), current_study_strings.set(design.strings):
            for page_type in design.page_types.values():
                texts |= page_type.collect_texts()
        for key, text in (texts | {"debrief": design.spec.debrief}).items():
            if text:
                all_texts.setdefault(key, {})[language] = localize_text(text, language)
    custom_strings = collect_custom_strings(design.spec.languages, design.translations)
    return all_texts | {STRING_KEY_PREFIX + key: texts for key, texts in custom_strings.items()}


class WordingVersion(NamedTuple):
    number: int
    texts: Texts
    # None for the current version.
    replaced_at: float | None


def list_versions_seen(versions: list[WordingVersion], participant: Participant) -> list[int]:
    """List the numbers of the `versions` in effect from consent to the last stored page."""
    numbers = []
    for number, _texts, replaced_at in versions:
        if replaced_at is None or replaced_at > participant.started_at:
            numbers.append(number)
            if replaced_at is None or replaced_at > participant.answered_at:
                break
    return numbers


def read_wording_history(connection: Connection, study: Study) -> list[WordingVersion]:
    """Return the versions in chronological order, ending with the current one."""
    query = select(past_wordings).filter_by(study_id=study.id).order_by(past_wordings.c.version)
    rows = [WordingVersion(r.version, r.texts, r.replaced_at) for r in connection.execute(query)]
    return [*rows, WordingVersion(len(rows) + 1, collect_texts(study.design), None)]


def archive_wording(connection: Connection, study: Study) -> None:
    """Record the texts of `study.design`, which is about to be replaced."""
    version = len(read_wording_history(connection, study))
    row = {"version": version, "replaced_at": time.time(), "texts": collect_texts(study.design)}
    connection.execute(insert(past_wordings), row | {"study_id": study.id})
