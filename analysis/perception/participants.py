"""The sample table and the --by groups, from participant columns, without identifying values."""

import re

import numpy as np
import pandas as pd

from analysis.core import export_schema
from analysis.core.errors import InputError, Problem
from analysis.core.inference import Array
from analysis.core.names import canonicalize_name, find_name
from analysis.core.tables.numerals import MISSING
from analysis.perception.ratings import Ratings
from analysis.perception.study import RatingDataset

_NO_ANSWER_LABEL = "(no answer)"
_RARE_LABEL = "(answers given once)"
_CHOICE_CODES = range(16)
_MAX_NUMERIC_GROUPS = 9
_MAX_GROUPS = 20
_MAX_ANSWER_LENGTH = 60

# A table does not declare its free-text columns. A report quotes an undeclared column's answer only
# if it is a stock answer, or a frequent answer in a common demographic column.
_MASKED_LABEL = "(text, not quoted here)"
_MIN_QUOTED_COUNT = 5
_MIN_QUOTED_SHARE = 1 / 3
_STOCK_ANSWER = re.compile(
    r"yes|no|si|true|false|vero|falso|(fe)?male|(wo)?man|non-?binary|other|altro|maschio|femmina"
    r"|uomo|donna|[mfyn]|headphones|speakers|\d{1,2}"
)
_DEMOGRAPHIC = re.compile(
    r"gender|sex|sesso|genre|age_(group|range)|device|(native_)?language|lingua|handedness"
    r"|education|group|condition|musician|musical_training"
)
_YEAR_RANGE = (1900, 2100)

_DESCRIPTIVE_COLUMNS = {"language", "headphone_score", "minutes"}
# Any table may have its own `group`, so only study.json identifies the site's.
SITE_COLUMNS = export_schema.COLUMNS[export_schema.PARTICIPANTS].keys() - {"group"}
_METADATA_COLUMNS = SITE_COLUMNS - _DESCRIPTIVE_COLUMNS
_GROUPABLE_COLUMNS = {"flagged", "failed_checks", "simulated", "consent", "wording_version"}


def get_natural_sort_key(name: str) -> tuple[list[str], str]:
    """Return a key that sorts "track 2" before "track 10", ignoring case and spacing."""
    parts = re.split(r"(\d+)", canonicalize_name(name))
    return [part.zfill(20) if part.isdigit() else part for part in parts], name


def get_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return the column whose canonical header matches `name`, or blanks if there is none."""
    headers = [header for header in table if canonicalize_name(header) == canonicalize_name(name)]
    return table[headers[0]] if headers else pd.Series("", index=table.index, dtype=str)


def parse_numbers(answers: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(answers.str.replace(",", "."), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def is_yes(answers: pd.Series) -> pd.Series:
    """Return a mask of the `answers` that are a positive number or a word for true."""
    return parse_numbers(answers).gt(0) | answers.str.casefold().isin(["true", "yes", "vero", "sì"])


def count_simulated_participants(study: RatingDataset, ratings: Ratings) -> int:
    return int(is_yes(get_column(study.participant_table, "simulated"))[ratings.participants].sum())


def get_group_header(facts: export_schema.StudyMetadata | None) -> str:
    """Return the header of an export's assigned group, which a question called group displaces."""
    return export_schema.get_participant_headers(["group"], facts.questions if facts else ())[
        "group"
    ]


def is_assigned_group(study: RatingDataset, header: str) -> bool:
    return bool(study.facts and study.facts.groups) and header == get_group_header(study.facts)


def list_grid_columns(facts: export_schema.StudyMetadata | None) -> set[str]:
    """Return the headers of the items and the subscale scores of an export's grid questions."""
    parts = (
        grid.get(key) for grid in (facts.grids if facts else ()) for key in ("items", "subscales")
    )
    items = (item for part in parts if isinstance(part, list) for item in part)
    return {str(item.get("name")) for item in items if isinstance(item, dict)}


def _get_column_key(study: RatingDataset, header: str) -> str | None:
    """Return the canonical name of a column, or None for a question that study.json declares."""
    if study.facts and header in study.facts.questions:
        return None
    return canonicalize_name(header).removeprefix(export_schema.SITE_PREFIX)


def _get_question_type(study: RatingDataset, name: str) -> str | None:
    """Return "number", "choice", "multiple", "guessed" (an inferred choice) or None (private)."""
    if declared_type := study.facts and study.facts.questions.get(name):
        aliases = {"text": None, "long_text": None, "likert": "choice"}
        return aliases.get(declared_type, declared_type)
    if (study.facts and name == "language") or is_assigned_group(study, name):
        return "choice"
    answers = study.participant_table[name].loc[lambda text: ~text.str.upper().isin(MISSING)]
    if answers.empty:
        return None
    numbers = parse_numbers(answers)
    if numbers.notna().mean() >= 0.8:
        is_quantity = canonicalize_name(name) in ("age", "minutes")
        if is_quantity or not numbers.dropna().isin(_CHOICE_CODES).all():
            return None if numbers.min() > 9999 else "number"
        if numbers.notna().all():
            return "choice"
    is_short = answers.str.len().max() <= _MAX_ANSWER_LENGTH
    is_repeated = answers.duplicated(keep=False)
    has_few_options = is_repeated.mean() > 0.5 and answers[is_repeated].nunique() <= 40
    return "guessed" if is_short and has_few_options else None


def _categorize_answers(answers: pd.Series, question_type: str) -> pd.Series:
    """Return a row per chosen option, with labels for blank and possibly identifying answers."""
    if question_type == "multiple":
        answers = answers.str.split("; ").explode()
    if question_type == "guessed":
        # An undeclared column may be free text, so unique answers are masked.
        answers = answers.where(answers.duplicated(keep=False) | (answers == ""), _RARE_LABEL)
    return answers.replace("", _NO_ANSWER_LABEL)


def _may_be_identifiers(numbers: pd.Series) -> bool:
    """Return whether `numbers` may be identifiers, which their minimum or maximum would reveal."""
    is_count_or_year = numbers.median() < 1000 or numbers.between(*_YEAR_RANGE).mean() >= 0.8
    is_mostly_distinct = numbers.nunique() >= 0.8 * len(numbers)
    return bool(is_mostly_distinct and not is_count_or_year and not (numbers % 1).any())


def _is_stock_answer(answer: str) -> bool:
    is_label = answer in (_NO_ANSWER_LABEL, _RARE_LABEL)
    return is_label or bool(_STOCK_ANSWER.fullmatch(canonicalize_name(answer)))


def _count_answers(answers: pd.Series) -> pd.Series:
    """Return each answer's count, in the order of sample.csv."""
    counts = answers.value_counts()
    return counts.loc[sorted(counts.index, key=get_natural_sort_key)]


def _mask_free_text(name: str, counts: pd.Series) -> pd.Series:
    """Merge the `counts` of all answers that may be free text under one label."""
    is_quoted = counts.index.map(_is_stock_answer).to_numpy(bool)
    if _DEMOGRAPHIC.fullmatch(canonicalize_name(name)):
        is_quoted = is_quoted | (counts >= _MIN_QUOTED_COUNT)
    return counts.groupby(counts.index.where(is_quoted, _MASKED_LABEL), sort=False).sum()


def build_sample_table(study: RatingDataset, included: pd.Index, is_masked: bool) -> pd.DataFrame:
    """Return a row per answer to a choice, and one per numeric question.

    With `is_masked`, omit possible free text and identifying numbers.
    """
    rows, grid_columns = [], list_grid_columns(study.facts)
    for name in study.participant_table:
        is_metadata = _get_column_key(study, name) in _METADATA_COLUMNS
        question_type = None if is_metadata else _get_question_type(study, name)
        if name in grid_columns:
            question_type = "number"
        answers = study.participant_table.loc[included, name]
        if question_type == "number" and (numbers := parse_numbers(answers).dropna()).size:
            if is_masked and _may_be_identifiers(numbers):
                continue
            summary = numbers.agg(["mean", "std", "median", "min", "max"]).rename({"std": "sd"})
            rows.append({"question": name, "answer": "", "n": len(numbers), **summary})
        elif question_type and question_type != "number":
            counts = _count_answers(_categorize_answers(answers, question_type))
            if is_masked and question_type == "guessed":
                counts = _mask_free_text(name, counts)
            for answer, n in counts.items():
                percent = 100 * n / len(answers)
                rows.append({"question": name, "answer": answer, "n": n, "percent": percent})
    columns = ["question", "answer", "n", "percent", "mean", "sd", "median", "min", "max"]
    return pd.DataFrame(rows, columns=columns)


def find_question_header(study: RatingDataset, name: str, option: str) -> str:
    """Return the header that matches `name`, or raise `InputError` naming the CLI `option`."""
    allowed_headers = [
        header
        for header in study.participant_table
        if _get_column_key(study, header) not in _METADATA_COLUMNS - _GROUPABLE_COLUMNS
        and _get_question_type(study, header)
    ]
    if (header := find_name(name, study.participant_table.columns)) in allowed_headers:
        return str(header)
    remedy = "This source has no such columns."
    if allowed_headers:
        remedy = f"Choose from: {', '.join(allowed_headers)}."
    message = f'{option}: no participant column "{name}" holds numbers or categories.'
    raise InputError(Problem(message, f"Free text and identifiers cannot be used. {remedy}"))


def _mask_group_names(name: str, answers: pd.Series) -> pd.Series:
    """Replace each answer that may be free text by its row number for `name` in sample.csv."""
    is_demographic = _DEMOGRAPHIC.fullmatch(canonicalize_name(name))
    min_count = min(_MIN_QUOTED_COUNT, len(answers) * _MIN_QUOTED_SHARE)
    labels = {
        answer: f"(answer {row_number} in sample.csv)"
        for row_number, (answer, count) in enumerate(_count_answers(answers).items(), 1)
        if count < min_count
        and not (_is_stock_answer(answer) or (is_demographic and " " not in answer))
    }
    return answers.replace(labels)


def build_group_masks(study: RatingDataset, header: str, included: pd.Index) -> dict[str, Array]:
    """Return a mask over `included` for each answer in the column `header`, by "HEADER: ANSWER".

    A numeric column with more than _MAX_NUMERIC_GROUPS values is split at the median.
    """
    question_type = _get_question_type(study, header) or "choice"
    answers = study.participant_table.loc[included, header]
    numbers = parse_numbers(answers)
    if question_type == "number":
        answers = answers.mask(numbers.isna(), "")
        is_private = _may_be_identifiers(numbers.dropna())
        if is_private or numbers.nunique() > _MAX_NUMERIC_GROUPS:
            cutoff = "the median" if is_private else f"{numbers.median():g}"
            halves = np.where(numbers > numbers.median(), f"above {cutoff}", f"{cutoff} or below")
            answers = answers.where(numbers.isna(), halves)
    answers = _categorize_answers(answers, question_type)
    if question_type == "guessed":
        answers = _mask_group_names(header, answers)
    if answers.nunique() > _MAX_GROUPS:
        message = f'--by: "{header}" has {answers.nunique()} different answers.'
        raise InputError(Problem(message, f"Recode it into at most {_MAX_GROUPS} groups."))
    return {f"{header}: {key}": included.isin(rows.index) for key, rows in answers.groupby(answers)}
