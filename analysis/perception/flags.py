"""Quality flags of the included participants, by the rules in `analysis.core.quality_rules`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from analysis.core import quality_rules as rules
from analysis.core.errors import InputError, Problem
from analysis.core.export_schema import FLAG_SEPARATOR, get_answer_flag
from analysis.core.names import fold_name
from analysis.core.rating_patterns import (
    find_identical_raters,
    find_short_listeners,
    find_straight_liners,
)
from analysis.perception.participants import (
    find_question_header,
    get_column,
    get_group_header,
    is_yes,
    parse_numbers,
)
from analysis.perception.ratings import Ratings
from analysis.perception.study import RatingDataset, is_site_export

# Replaces an unrecognised flag from the source, which may be free text.
SOURCE_FLAG = "flagged"
_TRIAL_FLAGS = rules.IDENTICAL_RATINGS, rules.STRAIGHT_LINING, rules.SPEEDING, rules.SHORT_LISTENING


@dataclass(frozen=True)
class FlagCount:
    """`definition` completes the sentence "The participant ..."."""

    flag: str
    definition: str
    n: int


def _get_track_times(study: RatingDataset, participants: pd.Index) -> pd.Series:
    """Return the median `response_s` of each of `participants` for whom it is recorded."""
    return study.trials.groupby("participant")["response_s"].median().reindex(participants).dropna()


def _needs_site_flags(study: RatingDataset) -> bool:
    """Return whether the site's flags rest on other trials than the analysed ones with audio."""
    if not study.blocks or "flags" not in study.participant_table:
        return False
    return study.blocks.is_partial or bool(study.silent_tracks or study.untargeted_tracks)


def _apply_rules(study: RatingDataset, ratings: Ratings) -> dict[str, pd.Index]:
    """Return the flagged participants of each rule on trials for which the source has data."""
    table = study.participant_table.loc[ratings.participants]
    if _needs_site_flags(study):
        names = table["flags"].str.split(FLAG_SEPARATOR).explode()
        return {flag: names.index[names == flag] for flag in _TRIAL_FLAGS}
    participant, track, value = ratings.participant_index, ratings.track_index, ratings.value
    by_flag = {
        rules.IDENTICAL_RATINGS: table.index[find_identical_raters(participant, value)],
        rules.STRAIGHT_LINING: table.index[find_straight_liners(participant, track, value)],
    }

    if (times := _get_track_times(study, table.index)).empty:
        times = parse_numbers(get_column(table, "minutes")).loc[lambda minutes: minutes >= 0]
    if len(times):
        groups = pd.Series("", index=table.index)
        if study.facts and study.facts.groups:
            groups = get_column(table, get_group_header(study.facts))
        thresholds = times.groupby(groups).transform("median").map(rules.get_speeding_threshold)
        by_flag[rules.SPEEDING] = times.index[times < thresholds]

    trials = study.trials[study.trials["participant"].isin(table.index)].dropna(subset="listened_s")
    if len(trials):
        median_listened = trials.groupby("track")["listened_s"].transform("median")
        durations = trials["track"].map(study.tracks["duration_s"]).fillna(median_listened)
        indices, names = pd.factorize(trials["participant"])
        mask = find_short_listeners(indices, trials["listened_s"].to_numpy(), durations.to_numpy())
        by_flag[rules.SHORT_LISTENING] = names[mask]
    return by_flag


def _find_by_answer(study: RatingDataset, flag_option: str) -> pd.Index:
    """Return the participants who match `flag_option`, which is COLUMN=ANSWER."""
    name, separator, value = (part.strip() for part in flag_option.partition("="))
    if not separator:
        message = f'--flag "{flag_option}" has no "=".'
        raise InputError(Problem(message, "Write it as COLUMN=ANSWER."))
    header = find_question_header(study, name, "--flag")
    answers = study.participant_table[header].str.split("; ").explode()
    # Spellings that differ only in case are one answer, unless `value` is exactly one of them.
    matches = answers == value
    if not matches.any():
        matches = answers.map(fold_name) == fold_name(value)
    if not matches.any():
        message = f'--flag: no participant answered "{value}" to "{header}".'
        raise InputError(Problem(message, "Give the answer as the file has it."))
    return matches.index[matches]


def _read_source_flags(participant_table: pd.DataFrame) -> set[tuple[str, str]]:
    """Return the (participant, flag) pairs of the `flags` and `flagged` columns."""
    cells = get_column(participant_table, "flags").where(lambda text: text != "NA", "")
    has_unnamed_flag = (cells == "") & is_yes(get_column(participant_table, "flagged"))
    names = (
        cells.mask(has_unnamed_flag, SOURCE_FLAG).str.split(FLAG_SEPARATOR).explode().str.strip()
    )
    # Older exports have this flag from 2 ratings up, so only the ratings decide it.
    return set(names[~names.isin(["", rules.IDENTICAL_RATINGS])].items())


def _define_answer_flag(question: str, answers: Sequence[str]) -> str:
    quoted_answers = " or ".join(f"“{answer}”" for answer in answers)
    action = f"answered {quoted_answers}" if answers else "gave a flagged answer"
    return f"{action} to “{question}”"


def find_flags(
    study: RatingDataset, ratings: Ratings, flag_options: Sequence[str]
) -> tuple[pd.DataFrame, list[FlagCount]]:
    """Flag the participants of `ratings` by the rules, the source and the --flag values.

    Return a row per participant and flag, and a count for each flag that the source has data for.
    """
    table, facts = study.participant_table.loc[ratings.participants], study.facts
    participants_by_flag = _apply_rules(study, ratings)
    if ((failed_checks := get_column(table, "failed_checks")) != "").any():
        participants_by_flag[rules.FAILED_CHECK] = table.index[is_yes(failed_checks)]
    for option in flag_options:
        participants_by_flag[option] = table.index.intersection(_find_by_answer(study, option))
    rows = {(name, flag) for flag, names in participants_by_flag.items() for name in names}
    rows |= _read_source_flags(table)

    checks = {*participants_by_flag, *(flag for _, flag in rows)}
    headphone_scores = parse_numbers(get_column(table, "headphone_score"))
    if is_site_export(facts) and headphone_scores.notna().any():
        checks.add(rules.FAILED_HEADPHONE_TEST)
    flag_if = facts.flag_if if facts else {}
    definitions = {flag: text for flag, text in rules.FLAG_DEFINITIONS.items() if flag in checks}
    if rules.SPEEDING in participants_by_flag and _get_track_times(study, table.index).empty:
        definitions[rules.SPEEDING] = "had a total time under a third of the sample's median"
    if rules.SPEEDING in definitions and facts and facts.groups:
        definitions[rules.SPEEDING] = definitions[rules.SPEEDING].replace("sample's", "group's")
    for question in table.columns.drop(SOURCE_FLAG, errors="ignore"):
        if (flag := get_answer_flag(question)) in checks or question in flag_if:
            definitions[flag] = _define_answer_flag(question, flag_if.get(question, []))
    for option in flag_options:
        question, _, answer = option.partition("=")
        definitions[option] = _define_answer_flag(question.strip(), [answer.strip()])

    reported_rows = {(name, flag if flag in definitions else SOURCE_FLAG) for name, flag in rows}
    counts = Counter(flag for _, flag in reported_rows)
    if counts[SOURCE_FLAG]:
        definitions[SOURCE_FLAG] = "had another flag in the source"
    flag_counts = [FlagCount(flag, text, counts[flag]) for flag, text in definitions.items()]
    return pd.DataFrame(sorted(rows), columns=["participant", "flag"]), flag_counts
