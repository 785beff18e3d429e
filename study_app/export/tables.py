"""The export's tables, streamed row by row, so that no study has to fit in memory."""

import json
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, Select, Text, cast, func, select, true

from analysis.core import export_schema as schema
from analysis.core.names import join_options
from analysis.core.progress import ProgressCallback, ignore_progress, track_progress
from study_app.catalog.queries import Study
from study_app.catalog.wording import list_versions_seen, read_wording_history
from study_app.export import codebook
from study_app.export.codebook import Rows
from study_app.models import consents, participants, trials
from study_app.pages.base import Cell
from study_app.participants import records
from study_app.participants.overview import count_statuses, read_speeding_thresholds
from study_app.participants.quality import get_payment_outcome, list_flags
from study_app.schema.blocks import Block
from study_app.schema.participant import Answer, Participant, Trial

_BATCH_ROWS = 2000
# Excludes IDs that a spreadsheet would alter: leading zeros, over 15 digits, and "12e45".
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]\d\d?)?", re.ASCII)


def format_time(timestamp: float | None, pattern: str = "%Y-%m-%dT%H:%M:%SZ") -> str | None:
    return None if timestamp is None else time.strftime(pattern, time.gmtime(timestamp))


def format_answer(answer: Answer | None) -> Cell:
    return join_options(answer) if isinstance(answer, list) else answer


class NumericText(str):
    """A number from a text cell: written to CSV as it was typed, and to a workbook as a number."""


@dataclass
class Export:
    """A study's tables. `connection` must be a snapshot, so that they are mutually consistent."""

    connection: Connection
    study: Study
    everyone: bool
    progress: ProgressCallback = ignore_progress

    def __post_init__(self) -> None:
        study, everyone = self.study, self.everyone
        self.design, self.now = study.design, time.time()
        self.wording = read_wording_history(self.connection, study)
        self.columns = codebook.collect_columns(self.design)
        columns = participants.c
        has_status = columns.status != "withdrawn" if everyone else columns.status == "finished"
        self.is_in_scope = (columns.study_id == study.id) & has_status
        self.is_exported = self.is_in_scope & (true() if everyone else columns.exclusion.is_(None))

    def build_tables(self) -> dict[str, Rows]:
        exclusions = select(*participants.c["code", "exclusion"]).where(self.is_in_scope)
        exclusions = exclusions.where(participants.c.exclusion.is_not(None))
        consent_query = select(*consents.c["checksum", "language", "text"])
        consent_query = consent_query.filter_by(study_id=self.study.id).order_by("checksum")
        bodies: dict[str, Rows] = {
            schema.TRACKS: self._build_track_rows(),
            schema.EXCLUSIONS: self.stream_rows(exclusions.order_by(participants.c.id)),
            schema.CONSENTS: self.stream_rows(consent_query),
            schema.WORDINGS: self._build_wording_rows(),
        }
        tables: dict[str, Rows] = {
            file: chain([list(columns)], bodies.get(file) or self._build_trial_rows(file))
            for file, columns in self.columns.items()
        }
        tables[schema.PARTICIPANTS] = self._build_participant_rows()
        return tables | {schema.CODEBOOK: codebook.build_codebook_rows(self.design, self.wording)}

    def collect_metadata(self) -> schema.StudyMetadata:
        status_counts = count_statuses(self.connection, self.study, self.now)
        omitted_statuses = [] if self.everyone else ["active", "left", "screened_out"]
        facts: dict[str, Any] = {}
        for page_type in self.design.page_types.values():
            facts |= page_type.get_export_facts()
        return schema.StudyMetadata(
            slug=self.study.slug,
            title=self.design.title,
            tracks_per_participant=self.design.trial_count,
            min_fraction=self.design.spec.listening.min_fraction,
            synthetic_audio=self.design.spec.synthetic_audio,
            not_exported={name: status_counts[name] for name in (*omitted_statuses, "withdrawn")},
            groups=self.design.spec.groups,
            blocks=list(map(self._describe_block, self.design.scored_blocks)),
            **facts,
        )

    def _describe_block(self, block: Block[Any]) -> dict[str, Any]:
        facts = {"name": block.name, "task": block.spec.task, "groups": block.spec.groups}
        facts |= {"tracks": block.spec.tracks, "trials_per_participant": block.trial_count}
        return facts | self.design.get_task(block).get_block_facts(block)

    def count_participants(self) -> int:
        return self.connection.execute(select(func.count()).where(self.is_exported)).scalar_one()

    def count_block_rows(self, file: str) -> int:
        """Return the fewest rows that block trials make in `file` if everyone has finished."""
        exporters = [t for t in self.design.page_types.values() if t.export_file == file]
        row_counts = (
            sum(
                t.count_export_rows(b)
                for t in exporters
                for b in self.design.list_group_blocks(group)
            )
            for group in self.design.trial_counts
        )
        return self.count_participants() * min(row_counts)

    def stream_rows(self, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
        yield from self.connection.execute(query.execution_options(yield_per=_BATCH_ROWS))

    def stream_participants(self) -> Iterator[Participant]:
        query = records.SELECT_PARTICIPANTS.where(self.is_exported).order_by(participants.c.id)
        return map(records.build_participant, self.stream_rows(query))

    def _build_trial_rows(self, file: str) -> Rows:
        exporters = (t for t in self.design.page_types.values() if t.export_file == file)
        page_types = {name: t for t in exporters for name in t.list_exported_types()}
        trial = trials.c
        order = (
            (trial.page_type, trial.number) if file == schema.OTHER_TRIALS else (trial.position,)
        )
        # Casting skips SQLAlchemy's slower JSON decoding, and lets equal values be parsed once.
        rows = self.stream_rows(
            select(participants.c.code, trial.position, trial.page_type, trial.number, trial.block)
            .add_columns(cast(trial.stimuli, Text), cast(trial.answers, Text))
            .add_columns(trial.listened_s, trial.plays, trial.response_s, trial.correct)
            .add_columns(cast(trial.details, Text))
            .join_from(participants, trials)
            .where(self.is_exported, trial.page_type.in_(page_types))
            .order_by(participants.c.id, *order)
        )
        blocks = [block for block in self.design.scored_blocks if block.spec.task in page_types]
        if max_count := self.count_participants() * sum(block.trial_count for block in blocks):
            rows = track_progress(rows, max_count, "Exporting", self.progress)
        parse_json = lru_cache(4096)(json.loads)
        for code, position, name, number, block, stimuli, answers, *scores, details in rows:
            values = position, name, number, block, parse_json(stimuli), json.loads(answers)
            stored_trial = Trial(*values, *scores)
            stored_trial.details = parse_json(details)
            yield from page_types[name].build_export_rows(code, stored_trial)

    def _get_page_type_cells(self, participant: Participant) -> dict[str, Cell]:
        cells: dict[str, Cell] = {}
        for page_type in self.design.page_types.values():
            cells |= page_type.get_participant_cells(participant)
        return cells

    def _build_participant_rows(self) -> Rows:
        names = self.columns[schema.PARTICIPANTS]
        answer_names = codebook.collect_answer_columns(self.design)
        headers = schema.get_participant_headers(names, answer_names)
        yield [*headers.values(), *answer_names]
        inactivity_cutoff = records.get_inactivity_cutoff(self.study, self.now)
        speeding_thresholds = read_speeding_thresholds(self.connection, self.study)
        for participant in self.stream_participants():
            flags = list_flags(participant, speeding_thresholds)
            version_numbers = list_versions_seen(self.wording, participant)
            has_finished = participant.status == "finished"
            cells = self._get_page_type_cells(participant) | {
                "participant": participant.code,
                "status": participant.get_reported_status(inactivity_cutoff),
                "simulated": int(participant.simulated),
                "excluded": int(participant.exclusion is not None),
                "flagged": int(bool(flags)),
                "flags": schema.FLAG_SEPARATOR.join(flags),
                "language": participant.language,
                "consent": participant.consent,
                "consented_at": format_time(participant.started_at),
                "finished_at": format_time(participant.answered_at if has_finished else None),
                "minutes": round(participant.minutes, 2) if participant.minutes >= 0 else None,
                "earlier_consents": ";".join(participant.earlier_consents),
                "reconsented_at": format_time(participant.reconsented_at),
                "group": participant.group,
                "wording_version": ";".join(map(str, version_numbers)),
            }
            answers = map(participant.answers.get, answer_names)
            yield [*map(cells.get, names), *map(format_answer, answers)]

    def _build_wording_rows(self) -> Rows:
        for version in self.wording:
            for key, texts in version.texts.items():
                for language, text in texts.items():
                    yield version.number, key, language, text, format_time(version.replaced_at)

    def _build_track_rows(self) -> Rows:
        for track in self.design.tracks:
            cells: dict[str, Cell] = {
                "track": track.name,
                "label": track.label or track.name,
                "credit": track.credit,
                "condition": track.condition,
                "image": track.image.sha256 if track.image else None,
                **track.targets,
            }
            for name, text in track.other_columns.items():
                cells[name] = NumericText(text) if _NUMBER.fullmatch(text) else text
            if audio := track.audio:
                loudness = None if audio.loudness_lufs is None else round(audio.loudness_lufs, 2)
                cells |= {"duration_s": round(audio.duration_s, 3), "loudness_lufs": loudness}
                cells["sha256"] = audio.sha256
            yield [cells.get(name) for name in self.columns[schema.TRACKS]]

    def build_payment_rows(self) -> Rows:
        """Yield rows sorted by ID and in whole minutes, so that none links to the other tables."""
        yield ["recruiter_id", "outcome", "minutes", "failed_checks"]
        recruiter_id = participants.c.recruiter_id
        query = records.SELECT_PARTICIPANTS.filter_by(study_id=self.study.id).order_by(recruiter_id)
        inactivity_cutoff = records.get_inactivity_cutoff(self.study, self.now)
        for row in self.stream_rows(query.where(recruiter_id.is_not(None))):
            participant = records.build_participant(row)
            outcome = get_payment_outcome(self.design, participant, inactivity_cutoff)
            failed_count = self._get_page_type_cells(participant)["failed_checks"]
            yield participant.recruiter_id, outcome, math.ceil(participant.minutes), failed_count
