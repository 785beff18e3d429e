"""Survey metadata: the platform, and its preview, spam, screened-out and unfinished responses.

A known platform's metadata drops rows before the ratings are read. In any other table a similar
column could be a question, so it drops participants, and only with supporting evidence.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count
from analysis.core.names import canonicalize_name, group_names
from analysis.core.tables import Table
from analysis.core.tables.layout import count_numbers
from analysis.core.tables.numerals import MISSING
from analysis.perception.sources.unvalidated import UnvalidatedRatings
from analysis.perception.study import SCREENED_OUT, SPAM, TEST_RESPONSE, UNFINISHED

_MAX_DESCRIPTION_ROWS = 2
_DISPLAY_ORDER = re.compile(r"(.+)_DO(_.+)?")
# Spreadsheets and Qualtrics translate booleans into the user's language.
_TRUE_LITERALS = {"t", "true", "vero", "wahr", "vrai", "verdadero"}
_FALSE_LITERALS = {"f", "false", "falso", "falsch", "faux"}
_TRUE = {*_TRUE_LITERALS, "1", "y", "yes", "si", "ja", "oui"}
_FALSE = {*_FALSE_LITERALS, "0", "n", "no", "nein", "non"}
_COMPLETION_KEYS = ("finished", "completed", "complete", "is_finished", "is_complete")
_REASON_BY_FLAG_KEY = {
    **dict.fromkeys(("preview", "is_preview", "is_test", "test_response", "debug"), TEST_RESPONSE),
    **dict.fromkeys(("spam", "is_spam"), SPAM),
}
_STATUS_KEYS = ("status", "response_type", "response_status", "participant_status")
_MARKER_KEYS = {*_STATUS_KEYS, *_COMPLETION_KEYS, *_REASON_BY_FLAG_KEY, "mode"}
_COMPLETE_STATUSES = ("", "finished", "complete", "completed", "approved", "awaiting_review")
_SITE_STATUSES = ("active", "left", "screened_out", "withdrawn", "unfinished", "incomplete")
_REASON_BY_STATUS = {
    "survey_preview|offline_survey_preview|survey_test|preview": TEST_RESPONSE,
    "spam|survey_preview_spam|imported_spam": SPAM,
    "screenout|disqualified|quota_full|over_?quota|quality_fail": SCREENED_OUT,
    "partial|in_progress|abandoned|timed_out|returned": UNFINISHED,
}
_PRECEDENCE = (TEST_RESPONSE, SPAM, SCREENED_OUT, UNFINISHED)
# Participants marked as unfinished gave at most this fraction of the others' number of ratings.
_MAX_UNFINISHED_FRACTION = 0.9


@dataclass(frozen=True)
class Platform:
    """`signature` and `metadata` are patterns for `get_header_key` of a header.

    The first of `missing_codes` is the code for a question that was shown and not answered.
    """

    name: str
    signature: str
    metadata: str
    missing_codes: tuple[int, ...] = ()


PSYTOOLKIT = Platform("PsyToolkit", "time_end", "")
LIMESURVEY = Platform(
    "LimeSurvey",
    "submitdate|startlanguage|start_language",
    "submitdate|date_submitted|last_?page|seed|startdate|datestamp|date_started|date_last_action",
)
QUALTRICS = Platform(
    "Qualtrics",
    "responseid|distribution_?channel|recorded_?date|location_?latitude",
    r"(start|end|recorded)_?date|status|progress|finished|distribution_?channel"
    r"|q_(terminateflag|recaptcha.*|relevantid.*|ballotboxstuffing)",
    (-99,),
)
SOSCI = Platform(
    "SoSci Survey",
    "questnnr|time_sum|maxpage|lastdata",
    r"case|serial|ref|mode|started|mailsent|lastdata|status|finished|q_viewer|lastpage"
    r"|maxpage|missing|missrel|time_rsi|deg_time|time\d+",
    (-9, -8, -3, -2, -1),
)
UNIPARK = Platform(
    "Unipark", "dispcode", r"lfdn|tester|dispcode|lastpage|quality|rts\d+", (-99, -77, -66)
)
REDCAP = Platform("REDCap", "record_id|redcap_.+", "redcap_.+|.+_complete|.+_timestamp")
_UNKNOWN_PLATFORM = Platform("", "", "")
_PLATFORMS = (PSYTOOLKIT, LIMESURVEY, QUALTRICS, SOSCI, UNIPARK, REDCAP)
# Platform -> header key -> pattern of the normalized cell -> reason to drop the row.
_ROW_RULES: dict[Platform, dict[str, dict[str, str]]] = {
    PSYTOOLKIT: {"time_end": {"": UNFINISHED}},
    QUALTRICS: {
        # The numeric Status is a bit field: 1 preview, 2 test, 4 imported, 8 spam, 16 offline.
        "status": _REASON_BY_STATUS | {"1|2|17": TEST_RESPONSE, "8|9|12": SPAM},
        "response_type": _REASON_BY_STATUS,
        "distributionchannel": {"preview|test": TEST_RESPONSE},
        "distribution_channel": {"preview|test": TEST_RESPONSE},
        "q_terminateflag": {"screened|quotamet": SCREENED_OUT},
    },
    SOSCI: {
        "status": _REASON_BY_STATUS,
        "response_type": _REASON_BY_STATUS,
        "mode": {"debug|admin|pretest|orphan": TEST_RESPONSE},
    },
    LIMESURVEY: {"submitdate": {"|n": UNFINISHED}, "date_submitted": {"|n": UNFINISHED}},
    UNIPARK: {
        "dispcode": {"3[5-7]|41": SCREENED_OUT, "(?!3[1-4]$).*": UNFINISHED},
        "tester": {"1": TEST_RESPONSE},
    },
}
# Each of these headers alone could be a question or a track.
_PLATFORM_BY_HEADERS = {
    ("CASE", "FINISHED"): SOSCI,
    ("CASE", "MODE", "LASTPAGE"): SOSCI,
    ("StartDate", "Finished"): QUALTRICS,
    ("Duration (in seconds)", "Finished"): QUALTRICS,
    ("Duration (in seconds)", "Progress"): QUALTRICS,
}


def get_header_key(header: str) -> str:
    """Return `header` in lower case with single underscores: "duration_in_seconds"."""
    return re.sub(r"[\W_]+", "_", canonicalize_name(header)).strip("_")


def index_headers(headers: list[str]) -> dict[str, str]:
    """Map each key to its first header. A platform's "Status" precedes a question's "status"."""
    return {key: group[0] for key, group in group_names(headers, get_header_key).items()}


def detect_platform(headers: list[str]) -> Platform:
    keys = index_headers(headers)
    for platform in _PLATFORMS:
        if any(re.fullmatch(platform.signature, key) for key in keys):
            return platform
    matches = (p for names, p in _PLATFORM_BY_HEADERS.items() if set(names).issubset(headers))
    return next(matches, _UNKNOWN_PLATFORM)


def _find_metadata_headers(platform: Platform, headers: list[str]) -> list[str]:
    keys = index_headers(headers) if platform.metadata else {}
    metadata = [header for key, header in keys.items() if re.fullmatch(platform.metadata, key)]
    if platform is QUALTRICS:
        # Display-order headers, such as Q5_DO_1, resemble a track's scales.
        questions = {re.sub(r"_\d+$", "", header) for header in headers}
        for match in filter(None, map(_DISPLAY_ORDER.fullmatch, headers)):
            if match[1] in questions or match[1].startswith(("FL_", "BL_", "Block")):
                metadata.append(match[0])
    return metadata


def extract_metadata(
    table: Table, platform: Platform, headers: list[str]
) -> tuple[Table, pd.Series]:
    """Return `table` without the metadata among `headers`, and each row's drop reason, if any."""
    # Rows of question text and import IDs follow these headers. A response has a number or blank.
    for _ in range(_MAX_DESCRIPTION_ROWS if platform in (QUALTRICS, SOSCI) else 0):
        cells = table.frame[table.named_headers].head(1).to_numpy().ravel().tolist()
        if all(cells) and not count_numbers(cells):
            table = replace(table, frame=table.frame.iloc[1:])
    frame = table.frame.drop(columns=_find_metadata_headers(platform, headers))
    return replace(table, frame=frame), _find_dropped_rows(table, platform, headers)


def _normalize_cell(cell: str) -> str:
    return "" if cell.upper() in MISSING else get_header_key(cell.removesuffix(".0"))


def _get_completion_rule(cells: pd.Series, table: Table, platform: Platform) -> dict[str, str]:
    """Validate the completion column `cells`. Return its rule, which is empty if it is blank."""
    values = {cell: _normalize_cell(cell) for cell in cells.unique()}
    if invalid_cells := [cell for cell in values if values[cell] not in {*_TRUE, *_FALSE, ""}]:
        message = f"This {platform.name} column does not say whether the response is finished."
        row = cells.isin(invalid_cells).idxmax()
        raise InputError(Problem(message, "Write 1 or 0.", table.path, row, cells.name))
    return {"|".join([*_FALSE, ""]): UNFINISHED} if any(values.values()) else {}


def _find_dropped_rows(table: Table, platform: Platform, headers: list[str]) -> pd.Series:
    """Return the drop reason that the columns `headers` give for each row; "" for a valid row."""
    columns = {key: table.frame[header] for key, header in index_headers(headers).items()}
    rules = dict(_ROW_RULES.get(platform, {}))
    if platform in (QUALTRICS, SOSCI) and "finished" in columns:
        rules["finished"] = _get_completion_rule(columns["finished"], table, platform)
    elif platform is QUALTRICS:
        rules["progress"] = {r"\d\d?": UNFINISHED}
    elif platform is REDCAP:
        # Each form has a status, and the last form that anyone completed ends the study.
        forms = [key for key in columns if key.endswith("_complete")]
        completed_forms = [key for key in forms if columns[key].isin(["2", "Complete"]).any()]
        rules = {key: {"|0|incomplete": UNFINISHED} for key in completed_forms[-1:]}
    masks = {reason: np.zeros(len(table.frame), bool) for reason in _PRECEDENCE}
    for key in rules.keys() & columns.keys():
        values = {cell: _normalize_cell(cell) for cell in columns[key].unique()}
        for pattern, reason in rules[key].items():
            if matches := [cell for cell, value in values.items() if re.fullmatch(pattern, value)]:
                masks[reason] |= columns[key].isin(matches).to_numpy()
    return pd.Series(np.select(list(masks.values()), _PRECEDENCE, ""), table.frame.index, str)


def _interpret_column(key: str, cells: pd.Series) -> tuple[pd.Series, bool]:
    """Return each participant's drop reason or "", and whether the column is certainly metadata."""
    reasons, values = pd.Series("", index=cells.index, dtype=str), set(cells) - {""}
    if key in _STATUS_KEYS:
        for pattern, reason in _REASON_BY_STATUS.items():
            reasons = reasons.mask(cells.str.fullmatch(pattern), reason)
        for status in values.intersection(_SITE_STATUSES):
            reasons = reasons.mask(cells == status, f"Did not finish ({status.replace('_', ' ')}).")
        is_unknown = (reasons == "") & ~cells.isin(_COMPLETE_STATUSES)
        if values.intersection(_COMPLETE_STATUSES):
            reasons = reasons.mask(is_unknown, UNFINISHED)
        return reasons, not is_unknown.any()
    if key in _COMPLETION_KEYS and values & _TRUE and values <= _TRUE | _FALSE:
        is_literal = values <= _TRUE_LITERALS | _FALSE_LITERALS
        return reasons.mask(~cells.isin(_TRUE), UNFINISHED), is_literal or key.startswith("is_")
    if key in _REASON_BY_FLAG_KEY and values <= _TRUE | _FALSE:
        is_coded = values <= {*_TRUE_LITERALS, *_FALSE_LITERALS, "0", "1"}
        is_certain = is_coded or key not in ("preview", "spam")
        return reasons.mask(cells.isin(_TRUE), _REASON_BY_FLAG_KEY[key]), is_certain
    if key == "mode":
        return reasons.mask(cells == "debug", TEST_RESPONSE), True
    return reasons, True


def find_marked_participants(raw_data: UnvalidatedRatings) -> dict[str, str]:
    """Return the drop reason of each participant that a status, completion or test column marks."""
    table = raw_data.participant_table.drop(index=list(raw_data.drop_reasons), errors="ignore")
    headers = [header for header in table if header not in raw_data.question_types]
    drop_reasons: dict[str, str] = {}
    for key, header in index_headers(headers).items():
        if table.empty or key not in _MARKER_KEYS:
            continue
        reasons, is_certain = _interpret_column(key, table[header].map(_normalize_cell))
        if not (is_marked := reasons != "").any():
            continue
        counts = raw_data.rows.groupby("participant")["rating"].count()
        counts = counts.reindex(table.index, fill_value=0)
        limit = _MAX_UNFINISHED_FRACTION * counts[~is_marked].quantile(0.25)
        if is_certain or counts[is_marked].mean() <= limit:
            drop_reasons = reasons[is_marked].to_dict() | drop_reasons
        else:
            raw_data.notes.append(
                f'The column "{header}" was read as a question, since the '
                f"{format_count(int(is_marked.sum()), 'participant')} whom it might mark as "
                "unfinished or tests gave about as many ratings as the others. To leave someone "
                'out, put 1 in a column "excluded".'
            )
    return drop_reasons
