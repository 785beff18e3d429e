import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core import quality_rules as rules
from analysis.core import rating_patterns


@st.composite
def draw_rating_pages(draw):
    """One participant's ratings by track, mostly equal so that the thresholds are crossed."""
    scale_count = draw(st.integers(1, 5))
    page = st.lists(st.sampled_from([4] * 9 + [-1]), min_size=scale_count, max_size=scale_count)
    uniform_page = st.integers(1, 2).map(lambda rating: [rating] * scale_count)
    return draw(st.lists(draw(st.sampled_from([page, page | uniform_page])), min_size=1))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(draw_rating_pages(), min_size=1, max_size=4))
def test_vectorised_rules_match_definitions(participants):
    rows = [
        (participant_index, track_index, rating)
        for participant_index, pages in enumerate(participants)
        for track_index, page in enumerate(pages)
        for rating in page
    ]
    participant_index, track_index, rating = np.random.default_rng(0).permutation(rows).T
    is_identical_rater = rating_patterns.find_identical_raters(participant_index, rating)
    is_straight_liner = rating_patterns.find_straight_liners(participant_index, track_index, rating)
    for index, pages in enumerate(participants):
        counts = Counter(value for page in pages for value in page)
        mode_share = max(counts.values()) / counts.total()
        uniform_share = np.mean([len(page) >= 3 and len(set(page)) == 1 for page in pages])
        assert is_identical_rater[index] == (counts.total() >= 20 and mode_share == 1)
        assert is_straight_liner[index] == (
            counts.total() >= 10 and (mode_share >= 0.9 or uniform_share >= 0.8)
        )


def test_short_listening_threshold_is_quarter_of_tracks():
    participant_index = np.array([0] * 4 + [1] * 5 + [2] * 4)
    listened_s = np.array([4.9, 10, 10, 10, 4.9, 10, 10, 10, 10, 5, 5, 5, 5])
    is_flagged = rating_patterns.find_short_listeners(
        participant_index, listened_s, np.full(13, 10)
    )
    assert is_flagged.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("exclusion", "expected"),
    [
        ("Anna's brother", [rules.RESEARCHER_CAUSE]),
        ("", [rules.RESEARCHER_CAUSE]),
        ("Rule: Anna's brother", [rules.RESEARCHER_CAUSE]),
        ("Rule: answer to Anna", [rules.RESEARCHER_CAUSE]),
        ("Rule: answer to deaf", ["for their answer to “deaf”"]),
        ("Anna; Rule: gave identical ratings", [rules.IDENTICAL_CAUSE, rules.RESEARCHER_CAUSE]),
        (
            "Rule: failed 2 of 3 checks; finished in under 2.5 minutes",
            ["for failing attention checks", "for finishing in under 2.5 minutes"],
        ),
    ],
)
def test_exclusion_causes_contain_no_typed_text(exclusion, expected):
    assert rules.get_exclusion_causes(exclusion, ["deaf"]) == expected


def test_quality_rules_import_neither_pandas_nor_scipy():
    code = (
        "import sys, analysis.core.quality_rules; assert not {'pandas', 'scipy'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
