"""A study's progress statistics, for the dashboard and the `status` command."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Column, ColumnElement, Connection, Row, case, func, literal, or_, select

from analysis.core import quality_rules as rules
from study_app.catalog.queries import Study
from study_app.models import FINISHED, participants, response_totals, study_counts
from study_app.pages.base import Page
from study_app.pages.task import Measure
from study_app.participants.counts import StudyCounts
from study_app.participants.records import get_inactivity_cutoff
from study_app.schema.media import Track
from study_app.schema.participant import split_flags
from study_app.schema.spec import StudySpec

_columns = participants.c


class TrackProgress(NamedTuple):
    track: Track
    participant_count: int
    # The mean of each measure; empty without participants.
    means: list[float]
    # Index in `means` of the response that the track is expected to get.
    expected_index: int | None


class BlockProgress(NamedTuple):
    name: str
    # Empty for every group.
    groups: list[str]
    caption: str
    count_label: str
    measures: list[Measure]
    tracks: list[TrackProgress]


class Breakdown(NamedTuple):
    """Participant counts by "group", by "language" or by both, as `keys` says."""

    keys: tuple[str, ...]
    # By the values of `keys`: the "usable", "active" and "left" counts. None counts the excluded.
    cells: dict[tuple[str, ...], Counter[str]]
    # The study's quota, if it applies to each of `cells`.
    quota: int | None


class Overview(NamedTuple):
    """`flags`, `minutes` and `blocks` are over usable finishers, whom the report also counts."""

    status_counts: Counter[str]
    usable_count: int
    # Finishers only, so that finished = usable + excluded.
    excluded_count: int
    simulated_count: int
    dropout_counts: list[tuple[Page, int]]
    flags: Counter[str]
    # Over the excluded and the unfinished.
    unusable_flags: Counter[str]
    # The quartiles; empty without finishers.
    minutes: list[float]
    blocks: list[BlockProgress]
    breakdowns: list[Breakdown]
    # See `list_quota_keys`.
    quota_keys: tuple[str, ...]

    @property
    def started_count(self) -> int:
        return self.status_counts.total()


def _list_factor_values(spec: StudySpec) -> dict[str, list[str]]:
    """Return the groups and the languages, each only if the study distinguishes any."""
    values = {"group": spec.groups, "language": spec.languages if spec.languages[1:] else []}
    return {key: names for key, names in values.items() if names}


def list_quota_keys(spec: StudySpec) -> tuple[str, ...]:
    """Return the keys of `quota_by` that divide the participants. Without any, it is a total."""
    return tuple(key for key in _list_factor_values(spec) if key in spec.quota_by)


def _count_participants(
    connection: Connection, study: Study, now: float, *column_names: str
) -> list[Row[*tuple[Any, ...]]]:
    """Count by reported status, page, flags, exclusion, `simulated` and `column_names`."""
    is_idle = _columns.seen_at < get_inactivity_cutoff(study, now)
    status = case(((_columns.status == "active") & is_idle, "left"), else_=_columns.status)
    keys = [_columns.flags, _columns.exclusion.is_not(None).label("excluded"), _columns.simulated]
    keys += [_columns[name] for name in column_names]
    is_in_study = _columns.study_id == study.id
    # Finishers are most of a study, and are counted from their index alone.
    finishers = select(literal("finished"), literal(None), *keys, func.count())
    finishers = finishers.where(is_in_study, FINISHED).group_by(*keys)
    is_unfinished = _columns.status.in_(["active", "screened_out", "withdrawn"])
    unfinished = select(status.label("reported"), _columns.page_id, *keys, func.count())
    unfinished = unfinished.where(is_in_study, is_unfinished)
    unfinished = unfinished.group_by("reported", _columns.page_id, *keys)
    return [*connection.execute(finishers), *connection.execute(unfinished)]


def count_statuses(connection: Connection, study: Study, now: float) -> Counter[str]:
    status_counts = Counter[str]()
    for status, *_, count in _count_participants(connection, study, now):
        status_counts[status] += count
    return status_counts


def compute_overview(connection: Connection, study: Study, now: float) -> Overview:
    status_counts, dropouts = Counter[str](), Counter[str]()
    flags, unusable_flags = Counter[str](), Counter[str]()
    excluded_count = simulated_count = 0
    rows = _count_participants(connection, study, now, *_list_factor_values(study.design.spec))
    for status, page_id, stored_flags, is_excluded, is_simulated, *_, count in rows:
        status_counts[status] += count
        excluded_count += count * (is_excluded and status == "finished")
        simulated_count += count * is_simulated
        if status == "left":
            dropouts[page_id] += count
        flag_counts = flags if status == "finished" and not is_excluded else unusable_flags
        flag_counts.update(dict.fromkeys(split_flags(stored_flags), count))

    is_speeding = build_speeding_condition(read_speeding_thresholds(connection, study))
    query = select(_columns.exclusion.is_(None).label("is_usable"), func.count())
    query = query.where(_columns.study_id == study.id, FINISHED, is_speeding).group_by("is_usable")
    for is_usable, count in connection.execute(query):
        (flags if is_usable else unusable_flags)[rules.SPEEDING] += count

    pages = study.design.timeline.values()
    usable_query = select(study_counts.c.usable_count).filter_by(study_id=study.id)
    return Overview(
        status_counts=status_counts,
        usable_count=connection.execute(usable_query).scalar_one(),
        excluded_count=excluded_count,
        simulated_count=simulated_count,
        dropout_counts=[(page, dropouts[page.id]) for page in pages if page.id in dropouts],
        flags=flags,
        unusable_flags=unusable_flags,
        minutes=_read_quartiles(connection, study, _columns.minutes, (1, 2, 3)),
        blocks=list(_read_block_progress(connection, study)),
        breakdowns=list(_build_breakdowns(study, rows)),
        quota_keys=list_quota_keys(study.design.spec),
    )


def _build_breakdowns(study: Study, rows: list[Row[*tuple[Any, ...]]]) -> Iterator[Breakdown]:
    spec = study.design.spec
    factor_values, quota_keys = _list_factor_values(spec), list_quota_keys(spec)
    key_sets: list[tuple[str, ...]] = [(key,) for key in factor_values]
    # Groups are then filled or balanced within each language.
    if len(factor_values) == 2 and "language" in (*spec.quota_by, *spec.balance_by):
        key_sets.append(tuple(factor_values))
    for keys in key_sets:
        cells = {values: Counter[str]() for values in product(*(factor_values[k] for k in keys))}
        for row in rows:
            status, values = row[0], tuple(getattr(row, key) for key in keys)
            if status in ("finished", "active", "left") and not row.excluded and all(values):
                # A reload can remove a language that has participants.
                counts = cells.setdefault(values, Counter())
                counts["usable" if status == "finished" else status] += row[-1]
        yield Breakdown(keys, cells, study.quota if keys == quota_keys else None)


def _read_block_progress(connection: Connection, study: Study) -> Iterator[BlockProgress]:
    query = select(response_totals.c.stratum).filter_by(study_id=study.id).distinct()
    counts, strata = StudyCounts(connection, study), connection.scalars(query).all() or [""]
    for block in study.design.scored_blocks:
        totals = np.sum([counts.get_response_totals(stratum, block) for stratum in strata], axis=0)
        task, tracks = study.design.get_task(block), []
        for track, (count, *sums) in zip(block.tracks, totals.tolist(), strict=True):
            means = [total / count for total in sums] if count else []
            expected_index = task.find_expected_measure(block, track)
            tracks.append(TrackProgress(track, count, means, expected_index))
        labels = task.describe_measures(block), task.get_count_label()
        yield BlockProgress(
            block.name, block.spec.groups, *labels, task.list_measures(block), tracks
        )


def _read_quartiles(
    connection: Connection,
    study: Study,
    column: Column[float],
    quarters: tuple[int, ...],
    *filters: ColumnElement[bool],
) -> list[float]:
    """Return quartiles of `column` over the usable finishers who pass `filters`, if any."""
    conditions = _columns.study_id == study.id, FINISHED, _columns.exclusion.is_(None), column >= 0
    query = select(column).where(*conditions).where(*filters)
    row_count = connection.execute(query.with_only_columns(func.count())).scalar_one()
    query = query.order_by(column).limit(2)
    quartiles = []
    for quarter in quarters if row_count else ():
        offset, remainder = divmod((row_count - 1) * quarter, 4)
        # Outside a snapshot, a concurrent exclusion can leave fewer than `row_count` rows.
        if neighbors := connection.scalars(query.offset(offset)).all():
            quartiles.append((neighbors[0] * (4 - remainder) + neighbors[-1] * remainder) / 4)
    return quartiles if len(quartiles) == len(quarters) else []


def read_speeding_thresholds(connection: Connection, study: Study) -> dict[str | None, float]:
    """Return by group the `median_response_s` below which a finisher is flagged.

    Groups can have trials of different lengths. None is the group of a study without groups.
    """
    thresholds, column = {}, _columns.median_response_s
    for group in study.design.spec.groups or (None,):
        medians = _read_quartiles(connection, study, column, (2,), _columns.group == group)
        thresholds[group] = rules.get_speeding_threshold(medians[0]) if medians else 0.0
    return thresholds


def build_speeding_condition(thresholds: dict[str | None, float]) -> ColumnElement[bool]:
    return or_(
        *(
            (_columns.group == group) & (_columns.median_response_s < threshold)
            for group, threshold in thresholds.items()
        )
    )
