"""Selection of the participants to analyse, and counts of the others by reason."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core import quality_rules as rules
from analysis.core import rating_patterns
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import Array
from analysis.core.names import canonicalize_name
from analysis.core.tables.numerals import MISSING
from analysis.perception import participants
from analysis.perception.participants import count_simulated_participants, get_column
from analysis.perception.ratings import Ratings
from analysis.perception.study import (
    EXCLUDED,
    NO_RATINGS,
    OTHER_BLOCKS,
    SCREENED_OUT,
    SPAM,
    TEST_RESPONSE,
    UNFINISHED,
    RatingDataset,
    is_site_export,
)

# Values of `reason` in left_out.csv, in addition to those that the readers give.
IDENTICAL = "Gave the same rating every time."
NO_SELECTED_TRACK = "Rated none of the selected tracks."
NO_MATCHED_TRACK = "Rated no matched track, so is only in the comparison of conditions."

# Keys of `SampleCounts.not_analysed`, in reporting order, with their singular and plural phrases.
OUTCOME_PHRASES = {
    "screened_out": ("was screened out", "were screened out"),
    "left": ("left before the end",) * 2,
    "active": ("was still taking part", "were still taking part"),
    "unfinished": ("did not finish",) * 2,
    "withdrawn": ("withdrew",) * 2,
    "no_ratings": ("gave no ratings",) * 2,
    "other_blocks": ("was in a group with other blocks", "were in groups with other blocks"),
    "no_selected_track": ("rated none of the selected tracks",) * 2,
    "no_matched_track": ("rated no track in the matched condition",) * 2,
    "other": ("was left out for another reason", "were left out for other reasons"),
}
_UNFINISHED_STATUSES = ("screened_out", "left", "active", "withdrawn")
_OUTCOME_BY_REASON = {
    UNFINISHED: "unfinished",
    SCREENED_OUT: "screened_out",
    NO_RATINGS: "no_ratings",
    OTHER_BLOCKS: "other_blocks",
    NO_SELECTED_TRACK: "no_selected_track",
    NO_MATCHED_TRACK: "no_matched_track",
}


@dataclass(frozen=True)
class SampleCounts:
    """Participant counts: `started` = `not_analysed` + `excluded` + `analysed`.

    not_analysed     by outcome; a participant who did not finish is never counted in `excluded`
    excluded         by cause, in fixed phrases; several causes of one participant form one key
    simulated        how many of `analysed` are simulated
    test_responses   previews, debugging runs and spam, which are not part of `started`
    covers_everyone  whether the source records everyone who began, as only a site export does
    """

    started: int
    not_analysed: dict[str, int]
    excluded: dict[str, int]
    analysed: int
    simulated: int
    test_responses: int
    covers_everyone: bool

    @property
    def has_omissions(self) -> bool:
        return self.started + self.test_responses > self.analysed


def find_main_tracks(study: RatingDataset) -> Array:
    """Return a mask of the tracks in the main tests: the matched ones, or all without targets."""
    is_matched = study.tracks["condition"].isin(["", "matched"]).to_numpy()
    return is_matched | np.isnan(study.targets).all()


def select_ratings(study: RatingDataset) -> tuple[Ratings, Ratings, pd.DataFrame]:
    """Return the ratings of the main tests, those of every condition, and the left-out rows.

    A value in the `excluded` column is the study's decision on that participant and is final.
    The identical-ratings rule excludes only participants without such a decision.
    """
    ratings, is_main_track = study.ratings, find_main_tracks(study)
    decisions = get_column(study.participant_table, "excluded").loc[ratings.participants]
    is_identical = rating_patterns.find_identical_raters(ratings.participant_index, ratings.value)
    is_dropped = is_identical & decisions.str.upper().isin(MISSING).to_numpy()
    if is_dropped.all():
        message = "No participant remains: each gave one identical rating throughout."
        raise InputError(Problem(message, "Check that these are the ratings.", study.files[0]))
    all_ratings = ratings.select_rows(~is_dropped[ratings.participant_index])
    if not (is_main_rating := is_main_track[all_ratings.track_index]).any():
        message = 'No rated track has the condition "matched", which the main tests use.'
        raise InputError(Problem(message, "Check the condition column.", study.files[0]))
    main_ratings = all_ratings.select_rows(is_main_rating)

    remaining_names = study.participant_table.index.difference(study.left_out["participant"])
    names_by_reason = {
        IDENTICAL: ratings.participants[is_dropped],
        NO_SELECTED_TRACK: remaining_names.difference(ratings.participants),
        NO_MATCHED_TRACK: pd.Index(all_ratings.participants).difference(main_ratings.participants),
    }
    rows = list(zip(study.left_out["participant"], study.left_out["reason"], strict=True))
    for reason, names in names_by_reason.items():
        rows += [(name, reason) for name in sorted(names, key=participants.get_natural_sort_key)]
    return main_ratings, all_ratings, pd.DataFrame(rows, columns=["participant", "reason"])


def count_sample(study: RatingDataset, ratings: Ratings, left_out: pd.DataFrame) -> SampleCounts:
    facts = study.facts
    outcomes, excluded = Counter[str](), Counter[str]()
    for status, count in facts.not_exported.items() if facts else ():
        outcomes[status if status in OUTCOME_PHRASES else "other"] += count
    status_column = get_column(study.participant_table, "status")
    statuses = status_column.reindex(left_out["participant"], fill_value="")
    test_response_count = 0
    for (reason, status), count in Counter(zip(left_out["reason"], statuses, strict=True)).items():
        if reason in (TEST_RESPONSE, SPAM):
            test_response_count += count
        elif canonicalize_name(status) in _UNFINISHED_STATUSES:
            # Only `export --all` shows their exclusions, and both exports must count alike.
            outcomes[canonicalize_name(status)] += count
        elif reason == IDENTICAL:
            excluded[rules.IDENTICAL_CAUSE] += count
        elif reason.startswith(EXCLUDED):
            exclusion = reason.removeprefix(EXCLUDED).strip()
            causes = rules.get_exclusion_causes(exclusion, facts.questions if facts else ())
            excluded["both " * (len(causes) == 2) + format_list(causes, len(causes))] += count
        else:
            # The reason may add the source's own status, as in "Did not finish (incomplete)."
            outcomes[_OUTCOME_BY_REASON.get(re.sub(r" \(.*", ".", reason), "other")] += count
    return SampleCounts(
        started=outcomes.total() + excluded.total() + len(ratings.participants),
        not_analysed={name: outcomes[name] for name in OUTCOME_PHRASES if outcomes[name]},
        excluded=dict(sorted(excluded.items(), key=lambda item: (-item[1], item[0]))),
        analysed=len(ratings.participants),
        simulated=count_simulated_participants(study, ratings),
        test_responses=test_response_count,
        covers_everyone=is_site_export(facts),
    )
