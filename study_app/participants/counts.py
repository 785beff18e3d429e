"""Running counts per study, stratum and block, so that no request has to count participants.

They can all be recomputed from the participants and trials: see `recounting.rebuild_counts`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Table, Update, bindparam, insert, select, update

from study_app.assignment import Counts
from study_app.catalog.queries import Study
from study_app.models import assignment_counts, response_totals, study_counts
from study_app.schema.blocks import Block
from study_app.schema.participant import Trial

# A matrix is stored in rows of this size, so that a large one is not rewritten whole.
_CHUNK_BYTES = 4096

# Every factor's name has a slash, which no block's name has.
GROUP_FACTOR = "/group"

_IS_STUDY = study_counts.c.study_id == bindparam("study")
_LOCK = select(study_counts.c.study_id).where(_IS_STUDY).with_for_update()
_NEW_USABLE_COUNT = study_counts.c.usable_count + bindparam("increment")
_ADD_USABLE = update(study_counts).where(_IS_STUDY).values(usable_count=_NEW_USABLE_COUNT)


@cache
def _build_statements(table: Table) -> tuple[Select[*tuple[Any, ...]], Update]:
    """Return the statements that read a stratum's chunks and that update one chunk."""
    conditions = [column == bindparam(f"_{column.name}") for column in table.primary_key]
    query = select(table.c.block, table.c.chunk, table.c.counts).where(*conditions[:2])
    return query, update(table).where(*conditions)


class MatrixStore:
    """The integer matrices of one study in `table`, read on first use. A missing chunk is zero."""

    def __init__(self, connection: Connection, table: Table, study_id: int) -> None:
        self.connection, self.table, self.study_id = connection, table, study_id
        self._query, self._update = _build_statements(table)
        self._chunks: dict[str, dict[tuple[str, int], bytes]] = {}
        self._buffers: dict[tuple[str, str], bytearray] = {}

    def get_matrix(self, stratum: str, name: str, shape: tuple[int, int]) -> Counts:
        """Return a writable view, whose changes `save_changes` stores."""
        if stratum not in self._chunks:
            parameters = {"_study_id": self.study_id, "_stratum": stratum}
            rows = self.connection.execute(self._query, parameters)
            self._chunks[stratum] = {(block, chunk): data for block, chunk, data in rows}
        if (stratum, name) not in self._buffers:
            buffer = self._buffers[stratum, name] = bytearray(4 * shape[0] * shape[1])
            for (block, chunk), data in self._chunks[stratum].items():
                if block == name:
                    buffer[chunk * _CHUNK_BYTES : (chunk + 1) * _CHUNK_BYTES] = data
        return np.frombuffer(self._buffers[stratum, name], "<i4").reshape(shape)

    def save_changes(self) -> None:
        new_rows, changed_rows = [], []
        for (stratum, name), buffer in self._buffers.items():
            for chunk, offset in enumerate(range(0, len(buffer), _CHUNK_BYTES)):
                data = bytes(buffer[offset : offset + _CHUNK_BYTES])
                key = {"study_id": self.study_id, "stratum": stratum, "block": name, "chunk": chunk}
                stored_data = self._chunks[stratum].get((name, chunk))
                if stored_data is None and data != bytes(len(data)):
                    new_rows.append(key | {"counts": data})
                elif stored_data not in (None, data):
                    changed_rows.append({f"_{k}": v for k, v in key.items()} | {"counts": data})
        if new_rows:
            self.connection.execute(insert(self.table), new_rows)
        if changed_rows:
            self.connection.execute(self._update, changed_rows)


def format_stratum(language: str | None, group: str | None) -> str:
    return f"{language or ''}|{group}" if group else language or ""


class StudyCounts:
    def __init__(self, connection: Connection, study: Study) -> None:
        self.design = study.design
        # Over usable finishers and participants in progress.
        self.assignments = MatrixStore(connection, assignment_counts, study.id)
        # Over usable finishers.
        self.responses = MatrixStore(connection, response_totals, study.id)

    def get_stimulus_counts(self, stratum: str, block: Block[Any]) -> Counts:
        return self.assignments.get_matrix(stratum, block.name, block.count_shape)

    def get_level_counts(self, stratum: str, factor: str, level_count: int) -> Counts:
        return self.assignments.get_matrix(stratum, factor, (1, level_count))[0]

    def count_assignment(self, participant: Any, increment: int) -> None:
        """Count a record or a row with a participant's `stratum`, `levels` and `stimuli`."""
        stratum = participant.stratum
        for factor, (index, level_count) in participant.levels.items():
            # Groups are balanced against each other, so within the language only.
            factor_stratum = stratum.partition("|")[0] if factor == GROUP_FACTOR else stratum
            self.get_level_counts(factor_stratum, factor, level_count)[index] += increment
        for name, stimuli in participant.stimuli.items():
            block = self.design.blocks[name]
            block.count_stimuli(self.get_stimulus_counts(stratum, block), stimuli, increment)

    def get_response_totals(self, stratum: str, block: Block[Any]) -> Counts:
        """Return a row per track: its trial count, then the sum of each of the task's measures."""
        measure_count = len(self.design.get_task(block).list_measures(block))
        shape = len(block.tracks), 1 + measure_count
        return self.responses.get_matrix(stratum, block.name, shape)

    def count_responses(self, stratum: str, trials: Sequence[Trial], increment: int) -> None:
        for block in self.design.scored_blocks:
            task, indexes, rows = self.design.get_task(block), [], []
            for trial in trials:
                if trial.block == block.name:
                    indexes += [block.track_indexes[name] for name in trial.stimuli]
                    rows += [[1, *values] for values in task.measure_trial(block, trial)]
            if rows:
                totals = self.get_response_totals(stratum, block)
                np.add.at(totals, indexes, increment * np.array(rows, totals.dtype))


def lock_counts(connection: Connection, study: Study) -> None:
    """Serialize admissions and assignments in `study` until the transaction ends."""
    # SQLite admits one writer at a time.
    if connection.dialect.name != "sqlite":
        connection.execute(_LOCK, {"study": study.id}).close()


@contextmanager
def update_counts(
    connection: Connection, study: Study, usable_increment: int = 0
) -> Iterator[StudyCounts]:
    """Lock the counts, add `usable_increment` finishers, and store the block's changes."""
    if usable_increment:
        connection.execute(_ADD_USABLE, {"study": study.id, "increment": usable_increment})
    else:
        lock_counts(connection, study)
    counts = StudyCounts(connection, study)
    yield counts
    counts.assignments.save_changes()
    counts.responses.save_changes()
