"""An exact name wins, distinct names stay distinct, and an ambiguous loose match is an error."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.names import find_name, match_names, select_names

TRACKS = ["かき", "かぎ", "má", "mà", "ma", "CM", "Cm", "sweet", "dolce", "a b", "a_b", "x*", "xy"]


@pytest.mark.parametrize("name", TRACKS)
def test_exact_name_selects_only_itself(name):
    assert select_names(name, TRACKS) == [name]
    assert select_names(unicodedata.normalize("NFD", name), TRACKS) == [name]


@pytest.mark.parametrize(
    ("name", "candidates", "expected"),
    [
        ("MÁ", ["má", "mà", "ma"], "má"),
        ("tiramisu", ["Tiramisù", "Ramen"], "Tiramisù"),
        ("Dolce", ["sweet", "sour"], "sweet"),
        ("かき", ["かぎ"], None),
        ("ไม่", ["ไม้"], None),
    ],
)
def test_closest_spelling_is_found(name, candidates, expected):
    assert find_name(name, candidates) == expected


@pytest.mark.parametrize(
    ("pattern", "candidates"), [("cm", ["CM", "Cm"]), ("ma", ["má", "mà"]), ("cm*", ["CM1", "Cm1"])]
)
def test_ambiguous_pattern_is_rejected(pattern, candidates):
    with pytest.raises(InputError, match=f'could mean "{candidates[0]}" or "{candidates[1]}"'):
        select_names(pattern, candidates)


def test_wildcard_prefers_exact_spelling():
    tracks = ["CM1", "CM2", "Cm1", "Chord[1]?", "Chord2"]
    assert select_names("CM*", tracks) == ["CM1", "CM2"]
    assert select_names("chord*", tracks) == ["Chord[1]?", "Chord2"]
    assert select_names("*[1]?", tracks) == ["Chord[1]?"]


def test_two_names_never_share_a_candidate():
    assert match_names(["Cm", "CM"], ["CM"]) == {"CM": "CM"}
    with pytest.raises(InputError, match="ambiguous"):
        match_names(["má", "mà"], ["ma"])


NAMES = st.lists(st.text("aAáà _", min_size=1, max_size=2), unique=True, max_size=6)


@settings(derandomize=True)
@given(NAMES, NAMES)
def test_matching_is_one_to_one_and_independent_of_order(names, candidates):
    try:
        pairs = match_names(names, candidates)
    except InputError:
        with pytest.raises(InputError):
            match_names(names[::-1], candidates[::-1])
        return
    assert pairs == match_names(names[::-1], candidates[::-1])
    assert len(set(pairs.values())) == len(pairs)
    assert all(pairs[name] == name for name in set(names) & set(candidates))
