"""The effects of storing a design under an existing slug, computed before it is applied."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.formatting import format_count, format_list
from analysis.core.study_files import STUDY_FILE
from study_app.catalog.design import Design
from study_app.catalog.queries import Study
from study_app.catalog.wording import (
    STRING_KEY_PREFIX,
    collect_texts,
    get_source_key,
    read_wording_history,
)
from study_app.models import participants, trials
from study_app.schema.keys import localize_text
from study_app.schema.spec import UNLOCKED_KEYS
from study_app.studies.identity import is_same_study
from study_app.studies.label_changes import find_label_changes
from study_app.studies.locking import find_design_changes
from study_app.studies.review import describe_missing_strings, find_placeholders
from study_app.translations.strings import find_missing_strings, list_interface_strings
from study_app.translations.table_writer import TABLES_DIRECTORY, get_table_name

_LOCKED_REMEDY = (
    "The study has ratings, whose meaning this would change. "
    "Undo it, or give the new version a slug of its own."
)
_POOLING_WARNING = "Earlier and later answers will be pooled, so each must mean the same as before."
_MAX_CHANGES_LISTED = 12
_MAX_QUOTED_LENGTH = 60


@dataclass(frozen=True)
class ReloadPlan:
    stored: Study
    design: Design
    # Changes to locked keys, tracks and label meanings. Empty if the study has ratings.
    design_changes: list[Problem]
    # Rewritten labels of a study with ratings, which may or may not mean the same.
    uncertain_changes: list[Problem]
    is_unrelated: bool
    # Real participants only.
    participant_count: int
    active_count: int
    simulated_count: int

    @property
    def needs_confirmation(self) -> bool:
        return self.is_unrelated or bool(self.uncertain_changes)

    @property
    def has_changes(self) -> bool:
        return self.design.model_dump() != self.stored.design.model_dump()

    @property
    def stored_checksum(self) -> str:
        """A checksum of the stored design, which ties a confirmation to that version."""
        return hashlib.sha256(self.stored.design.model_dump_json().encode()).hexdigest()[:16]

    def to_dict(self) -> dict[str, str | bool | list[str]]:
        """Return the content of the confirmation page as JSON values."""
        return {
            "slug": self.stored.slug,
            "needs_confirmation": True,
            "stored_checksum": self.stored_checksum,
            "is_unrelated": self.is_unrelated,
            "warnings": [*self.list_warnings(), *self.list_consequences()],
            "changes": self.list_changes(),
        }

    def list_warnings(self) -> list[str]:
        """List the reasons for `needs_confirmation`."""
        if self.is_unrelated:
            return [
                f"The slug {self.stored.slug!r} belongs to {self.stored.design.title!r} "
                f"({self.stored.state}), and {self.design.title!r} looks like a different study. "
                f"To keep both, change the slug in {STUDY_FILE}."
            ]
        count_text = format_count(len(self.uncertain_changes), "label")
        message = f"The study has ratings, and this rewrites {count_text}. {_POOLING_WARNING}"
        return [message] if self.uncertain_changes else []

    def list_consequences(self) -> list[str]:
        lines = []
        if self.design_changes and self.active_count:
            count_text = format_count(self.active_count, "unfinished participant")
            lines.append(f"The answers so far of {count_text} are deleted, and they start again.")
        if self.design_changes and self.simulated_count:
            count_text = format_count(self.simulated_count, "simulated listener")
            lines.append(f"This removes {count_text}.")
        old_checksums = self.stored.design.consent.checksums
        new_checksums = self.design.consent.checksums
        if any(new_checksums.get(code) != checksum for code, checksum in old_checksums.items()):
            suffix = ", and unfinished participants are asked again" if self.active_count else ""
            lines.append(f"The consent text changes{suffix}.")
        return lines

    def list_changes(self) -> list[str]:
        lines = [*map(str, self.uncertain_changes + self.design_changes), *self._list_rewordings()]
        lines += self._list_string_changes()
        old, new = self.stored.design.spec, self.design.spec
        if keys := [key for key in UNLOCKED_KEYS if getattr(old, key) != getattr(new, key)]:
            lines.insert(0, f"{STUDY_FILE} changes in {format_list(keys)}.")
        if not self.design_changes and self.design.tracks != self.stored.design.tracks:
            lines.append("Labels, credits or other columns of the tracks change.")
        if (omitted_count := len(lines) - _MAX_CHANGES_LISTED) > 0:
            return [
                *lines[:_MAX_CHANGES_LISTED],
                f"And {format_count(omitted_count, 'more change')}.",
            ]
        return lines

    def _list_rewordings(self) -> list[str]:
        # With equal tables, so that only study.toml's changes are listed here.
        design = self.design.replace_fields(translations=self.stored.design.translations)
        old, new = collect_texts(self.stored.design), collect_texts(design)
        listed_keys = {change.key for change in (*self.design_changes, *self.uncertain_changes)}
        lines = {}
        for key in new if self.design_changes else new | old:
            if key.startswith(STRING_KEY_PREFIX):
                continue
            source_key = get_source_key(self.design, key)
            if source_key in listed_keys or (self.design_changes and key not in old):
                continue
            for language in reversed(self.stored.design.spec.languages):
                texts = [localize_text(version.get(key, ""), language) for version in (old, new)]
                if texts[0] != texts[1]:
                    message = _describe_rewording(*texts)
                    lines[source_key] = str(Problem(message, file=STUDY_FILE, key=source_key))
        return list(lines.values())

    def _list_string_changes(self) -> Iterator[str]:
        designs = self.stored.design, self.design
        for language in self.stored.design.spec.languages:
            old, new = (design.translations.get(language, {}) for design in designs)
            if old == new or language not in self.design.spec.languages:
                continue
            table_name, strings = get_table_name(language), list_interface_strings(language)
            supplied_keys = {s.key for s in strings if not s.shipped_text} & new.keys() - old.keys()
            if supplied_keys:
                count_text = format_count(len(supplied_keys), "missing string")
                yield f"{table_name}: This supplies {count_text}."
            for string in (string for string in strings if string.key not in supplied_keys):
                texts = [version.get(string.key, string.default_text) for version in (old, new)]
                if texts[0] != texts[1]:
                    subject = f"The text for {string.english!r}"
                    yield f"{table_name}: {_describe_rewording(texts[0], texts[1], subject)}"


def _describe_rewording(old: str, new: str, subject: str = "This") -> str:
    is_short = all(0 < len(text) <= _MAX_QUOTED_LENGTH for text in (old, new))
    return f"{old!r} becomes {new!r}." if is_short else f"{subject} changes."


def _find_new_opening_problems(old: Design, new: Design) -> list[Problem]:
    """A study that was opened with a problem, before that was refused, can still be corrected."""
    old_keys = {problem.key for problem in find_placeholders(old)}
    problems = [problem for problem in find_placeholders(new) if problem.key not in old_keys]
    old_missing = find_missing_strings(old.spec.languages, old.translations)
    for language, strings in find_missing_strings(new.spec.languages, new.translations).items():
        if new_strings := [s for s in strings if s not in old_missing.get(language, ())]:
            problems.append(describe_missing_strings(language, new_strings))
    return problems


def plan_reload(connection: Connection, stored: Study, design: Design) -> ReloadPlan:
    """Raise InputError for a reload that no confirmation can allow."""
    is_in_study, is_real = participants.c.study_id == stored.id, ~participants.c.simulated
    query = select(trials.c.number).join(participants).where(is_in_study, is_real).limit(1)
    has_ratings = connection.scalar(query.where(trials.c.block.is_not(None))) is not None
    changes = find_design_changes(stored.design, design)
    is_unrelated = bool(changes) and not is_same_study(stored.design, design)
    uncertain_changes = []
    earlier_versions = [v.texts for v in read_wording_history(connection, stored)[:-1]]
    # The tables supply the default labels.
    is_table_change = stored.design.translations != design.translations
    is_table_change &= stored.design.spec == design.spec
    label_file = TABLES_DIRECTORY if is_table_change else STUDY_FILE
    for change in find_label_changes(stored.design, design, earlier_versions):
        problem = Problem(change.description, file=label_file, key=change.key)
        if change.verdict == "meaning_changed":
            changes.append(problem)
        elif has_ratings:
            uncertain_changes.append(problem)
    if has_ratings and is_unrelated:
        message = f"{stored.slug!r} belongs to {stored.design.title!r}, which has ratings."
        raise InputError(Problem(message, "Give this study another slug.", STUDY_FILE, key="slug"))
    if has_ratings and changes:
        raise InputError(*(replace(change, remedy=_LOCKED_REMEDY) for change in changes))
    if stored.state != "draft":
        raise_problems(_find_new_opening_problems(stored.design, design))

    conditions = is_real, is_real & (participants.c.status == "active"), ~is_real
    count_query = select(*(func.count().filter(condition) for condition in conditions))
    counts: Sequence[int] = connection.execute(count_query.where(is_in_study)).one()
    if not changes:
        # The assignment counts are indexed by the stored order of tracks.
        tracks = [design.tracks_by_name[name] for name in stored.design.tracks_by_name]
        design = design.replace_fields(tracks=tracks)
    return ReloadPlan(stored, design, changes, uncertain_changes, is_unrelated, *counts)
