"""Reader for a wide PsyToolkit table: a row per participant, with headers such as `track_1`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import canonicalize_name, is_standard_name, normalize_name
from analysis.core.tables import Table
from analysis.core.tables.numerals import MISSING
from analysis.perception.sources import unvalidated
from analysis.perception.sources.tracks import TrackTable
from analysis.perception.sources.unvalidated import TIMING_COLUMNS, UnvalidatedRatings, parse_column
from analysis.perception.study import ReadOptions

_NUMBERED_HEADER = re.compile(r"(.+)[_:](\d{1,4})")
_Cells = dict[tuple[str, str, str], pd.Series]
# Question label -> item number -> header.
_Questions = dict[str, dict[int, str]]


def _restore_cells(table: Table) -> Table:
    """Remove formula escapes from headers such as -6dB_1, and blank cells such as R's NA.

    Blank cells identify unfinished rows and the questions that every participant answered.
    """
    frame = table.frame.rename(columns=lambda h: h if h[1:] in table.frame else unescape_formula(h))
    for header in frame.columns.drop(table.find_header("participant") or []):
        if markers := [cell for cell in frame[header].unique() if cell and cell.upper() in MISSING]:
            frame[header] = frame[header].mask(frame[header].isin(markers), "")
    return replace(table, frame=frame)


class WideResponses:
    """A wide table with a participant name per row. `finished` omits dropped and duplicate rows."""

    def __init__(self, table: Table, drop_reasons: pd.Series, options: ReadOptions) -> None:
        table = _restore_cells(table)
        self.options, self.notes = options, list[str]()
        key, is_dropped = table.find_header("participant"), drop_reasons != ""
        names = table.frame[key] if key else pd.Series("", index=table.frame.index)
        # A preview or an abandoned attempt may have the same ID as the valid response.
        is_unnamed = (names == "") | (is_dropped & names.duplicated(keep=False))
        names = names.mask(is_unnamed, "row " + names.index.astype(str))
        self.table, self.names, self.drop_reasons = table, names, drop_reasons[is_dropped]
        self.finished = replace(table, frame=table.frame[~is_dropped & ~names.duplicated()])
        self.problems = unvalidated.find_duplicates(names, "participant", table.path)

    def select_tracks(self, names: list[str]) -> list[str]:
        return unvalidated.select_tracks(names, self.options, self.notes, self.problems)

    def build_ratings(
        self, cells: _Cells, answers: pd.DataFrame, scales: list[str]
    ) -> UnvalidatedRatings:
        """Build the result from `cells`, which maps (track, scale, header) to ratings."""
        names, path = self.names, self.finished.path
        if not cells:
            raise InputError(*self.problems or [Problem("No track is left.", "Skip fewer.", path)])
        levels = ["track", "scale", "column"]
        rows = pd.concat(cells, names=[*levels, None]).rename("rating").reset_index(levels)
        rows = rows.assign(participant=names[rows.index].to_numpy())
        answers = answers.set_index(names)[~names.duplicated().to_numpy()]
        return UnvalidatedRatings(
            path=path,
            rows=rows.assign(**dict.fromkeys(TIMING_COLUMNS, float("nan"))),
            participant_table=answers.loc[:, ~answers.columns.duplicated()],
            scales=scales,
            drop_reasons=dict(zip(names[self.drop_reasons.index], self.drop_reasons, strict=True)),
            notes=self.notes,
            problems=self.problems,
            row_numbers=dict(zip(names, names.index, strict=True)),
        )


def _group_headers(table: Table, scale_count: int, bare_headers: set[str]) -> _Questions:
    """Group headers by question. With one scale, `bare_headers` such as chord_2 are not split."""
    questions: _Questions = {}
    for header in table.named_headers:
        match = _NUMBERED_HEADER.fullmatch(header)
        if match and not (scale_count == 1 and header in bare_headers):
            questions.setdefault(match[1], {})[int(match[2])] = header
        elif scale_count == 1:
            questions.setdefault(header, {})[1] = header
    return questions


def _build_missing_order_error(table: Table) -> InputError:
    groups = [items for items in _group_headers(table, 0, set()).values() if 1 in items]
    if not groups and not table.find_header("TIME_end"):
        message = (
            "This is neither a long table, with the columns participant, track, scale and rating, "
            "nor a wide PsyToolkit table, with columns such as ramen_1 and ramen_2."
        )
        return InputError(Problem(message, "Check the file and its headers.", table.path))
    modal_size = Counter(map(len, groups)).most_common(1)[0][0] if groups else 0
    example = next((list(items.values()) for items in groups if len(items) == modal_size), [])
    message = (
        "A wide PsyToolkit table numbers the scales of each track"
        + (f" ({format_list(example, 5)})" if example else "")
        + " but doesn't say which suffix is which taste, and a wrong guess gives wrong results."
    )
    remedy = (
        "Give your survey script with --survey, or the order of its items as "
        "--scale-order FIRST,SECOND,..."
    )
    return InputError(Problem(message, remedy, table.path))


def _find_tracks(
    responses: WideResponses, questions: _Questions, named_labels: list[str]
) -> list[str]:
    """Return the `questions` that are tracks. `named_labels` come from --tracks or the targets."""
    table, options = responses.finished, responses.options
    scale_count = len(options.scale_order)
    suffixes = set(range(1, scale_count + 1))
    candidates = [name for name, items in questions.items() if set(items) == suffixes]
    sizes = Counter(len(items) for items in questions.values() if len(items) > 1)
    problems = []
    for name in (name for name in named_labels if name not in candidates):
        message = f'The track "{name}" has the columns {format_list(questions[name].values())}'
        message += f", but --scale-order names {scale_count}."
        problems.append(Problem(message, "Name one scale for each suffix, from 1 up.", table.path))
    raise_problems(problems)
    if options.tracks:
        return named_labels
    if not named_labels and scale_count == 1:
        message = "With one scale, a track's column looks like any other question's."
        remedy = 'Give the script with --survey, or name the tracks, as in --tracks "chord*".'
        raise InputError(Problem(message, remedy, table.path))
    if not candidates or (not named_labels and max(sizes.values()) > len(candidates)):
        size = sizes.most_common(1)[0][0] if sizes else 1
        message = f"--scale-order names {scale_count} scales, but most questions here have {size}."
        remedy = "Name one scale for each suffix, or choose the tracks with --tracks."
        raise InputError(Problem(message, remedy, table.path))
    non_tracks = [name for name in candidates if name not in named_labels]
    if scale_count > 1:
        # If participants heard a sample of tracks, a question that all answered is a questionnaire.
        answer_rates = {name: (table.frame[questions[name][1]] != "").mean() for name in candidates}
        is_sampled = pd.Series(answer_rates)[named_labels or candidates].median() < 0.8
        non_tracks = [name for name in non_tracks if is_sampled and answer_rates[name] == 1]
    # Report these too: a track with a missing or extra column resembles a questionnaire.
    non_tracks += [name for name, items in questions.items() if set(items) not in ({1}, suffixes)]
    if labels := [n for n in non_tracks if not n.lower().startswith(("time_", "participant"))]:
        responses.notes.append(f"Read as questions, not as tracks: {format_list(labels, 100)}.")
    return [name for name in candidates if name not in non_tracks]


def check_scale_order(scales: Sequence[str]) -> None:
    keys = {canonicalize_name(s) if is_standard_name(s) else normalize_name(s) for s in scales}
    if len(keys) < len(scales):
        raise InputError(Problem("--scale-order names a scale twice.", "Name each one once."))


def read_wide_table(responses: WideResponses, targets: TrackTable | None) -> UnvalidatedRatings:
    table, options, problems = responses.table, responses.options, responses.problems
    scales = list(options.scale_order)
    if not scales:
        raise _build_missing_order_error(table)
    check_scale_order(scales)

    def find_requested(names: Collection[str]) -> list[str]:
        """Return the `names` that --tracks, or else the targets, name."""
        if options.tracks:
            named_labels: Collection[str] = unvalidated.match_patterns(options.tracks, names)
        else:
            named_labels = targets.find_rows(names) if targets else ()
        return [name for name in names if name in named_labels]

    bare_headers = set(find_requested(table.named_headers)) if len(scales) == 1 else set()
    if all(header.endswith(("_1", ":1")) for header in bare_headers):
        bare_headers = set()
    all_questions = _group_headers(table, len(scales), bare_headers)

    note = f"Suffixes 1 to {len(scales)} were read as {format_list(scales, 100)}, in that order."
    responses.notes += [note] if len(scales) > 1 else []
    questions = {name: all_questions[name] for name in responses.select_tracks(list(all_questions))}
    named_labels = find_requested(all_questions)
    named_tracks = [name for name in named_labels if name in questions]
    tracks = _find_tracks(responses, questions, named_tracks)
    cells = {}
    for track in tracks:
        for number, header in questions[track].items():
            ratings = parse_column(responses.finished, header, problems)
            cells[track, scales[number - 1], header] = ratings.dropna()

    # Participant columns: the single-item questions that are not tracks.
    labels = {
        items[1]: "minutes" if canonicalize_name(name) == "time_total" else name
        for name, items in _group_headers(table, 1, bare_headers).items()
        if set(items) == {1} and name not in tracks and items[1] != table.find_header("participant")
    }
    answers = table.frame[list(labels)].rename(columns=labels)
    raw_data = responses.build_ratings(cells, answers, scales)
    # With one scale, a question is a track only if --tracks or the targets name it.
    raw_data.omitted_tracks = [
        name
        for name, items in all_questions.items()
        if name not in questions
        and len(items) == len(scales)
        and (len(scales) > 1 or name in named_labels or (targets and targets.find_rows([name])))
    ]
    return raw_data
