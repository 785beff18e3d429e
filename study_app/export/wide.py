"""The export in PsyToolkit's layout: a row per participant, for scripts written for its files."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from sqlalchemy import func, select

from analysis.core import export_schema as schema
from analysis.core.quality_rules import IDENTICAL_RATINGS
from analysis.core.study_files import HeaderStyle, WideColumn, WideLayout
from analysis.psytoolkit.layout import TIME_COLUMNS, build_headers
from study_app.catalog.design import Design
from study_app.export.codebook import Rows
from study_app.export.tables import Export, format_time
from study_app.models import participants, trials
from study_app.pages.base import TrialIndex, WideReader

_TIME_PATTERN = "%Y-%m-%d-%H-%M"
_get_source = attrgetter("track", "scale", "question", "option", "block", "response")


def _list_columns(design: Design) -> list[WideColumn]:
    """Return the imported columns, blank if their source is gone, and then those added since."""
    entries = [e for page_type in design.page_types.values() for e in page_type.list_wide_columns()]
    entries.sort(key=lambda entry: entry[0])
    remaining_columns = {_get_source(column): column for _phase, column in entries}
    columns = [
        column
        if remaining_columns.pop(_get_source(column), None) or not (column.track or column.question)
        else WideColumn(label=column.label, item=column.item)
        for column in design.spec.psytoolkit.columns
    ]
    used_names = {(column.label, column.item) for column in columns}
    for column in remaining_columns.values():
        label = column.label
        while (label, column.item) in used_names:
            label += "_new"
        used_names.add((label, column.item))
        columns.append(column.model_copy(update={"label": label}))
    return columns


def _build_reader(design: Design, column: WideColumn) -> WideReader:
    for page_type in design.page_types.values():
        if reader := page_type.build_wide_reader(column):
            return reader
    return lambda participant, _trials: participant.code if column.participant else None


def build_wide_layout(design: Design, style: HeaderStyle | None) -> WideLayout:
    columns, style = _list_columns(design), style or design.spec.psytoolkit.headers
    name_counts = Counter([*build_headers(columns, style), "participant", *TIME_COLUMNS])
    # Bare headers can coincide, as a question grid_2 does with the second item of grid.
    style = "underscore" if style == "bare" and max(name_counts.values()) > 1 else style
    return WideLayout(headers=style, columns=columns)


def _stream_trial_indexes(export: Export) -> Iterator[TrialIndex]:
    """Yield an item for each exported participant in order, including those without trials."""
    query = select(participants.c.id, *trials.c["page_type", "block", "stimuli", "answers"])
    query = query.outerjoin_from(participants, trials).where(export.is_exported)
    rows = export.stream_rows(query.order_by(participants.c.id, trials.c.position))
    for _id, participant_rows in groupby(rows, attrgetter("id")):
        index: TrialIndex = {}
        numbers = Counter[tuple[str, str | None]]()
        for row in participant_rows:
            _id, page_type, block, stimuli, _answers = row
            numbers[page_type, block] += 1
            index[page_type, block, numbers[page_type, block]] = row
            index[page_type, block, stimuli[0] if stimuli else None] = row
        yield index


def build_wide_rows(export: Export, layout: WideLayout) -> Rows:
    # PsyToolkit has no such columns, so each is written only if a participant meets its condition.
    columns = participants.c
    conditions = {
        "simulated": columns.simulated.is_(True),
        # A 0 there records the decision to keep a participant whom `analyze` would otherwise drop.
        "excluded": columns.exclusion.is_not(None) | columns.flags.contains(IDENTICAL_RATINGS),
    }
    marker_names = [
        name
        for name, condition in conditions.items()
        if export.connection.scalar(select(func.count()).where(export.is_exported, condition))
    ]
    headers = build_headers(layout.columns, layout.headers)
    has_groups = bool(export.design.spec.groups)
    group_header = schema.get_participant_headers(["group"], headers)["group"]
    yield ["participant", *[group_header] * has_groups, *headers, *marker_names, *TIME_COLUMNS]
    readers = [_build_reader(export.design, column) for column in layout.columns]
    trial_indexes = _stream_trial_indexes(export)
    for participant, trial_index in zip(export.stream_participants(), trial_indexes, strict=True):
        is_excluded = participant.exclusion is not None
        markers = {"simulated": participant.simulated, "excluded": is_excluded}
        has_finished = participant.status == "finished"
        yield [
            participant.code,
            *[participant.group] * has_groups,
            *(read_cell(participant, trial_index) for read_cell in readers),
            *(int(markers[name]) for name in marker_names),
            format_time(participant.started_at, _TIME_PATTERN),
            format_time(participant.answered_at, _TIME_PATTERN) if has_finished else None,
            round(participant.minutes) if has_finished else None,
        ]
