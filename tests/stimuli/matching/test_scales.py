import numpy as np
import pytest

from analysis.core.errors import InputError
from stimuli.matching.inputs import MatchOptions
from stimuli.matching.scales import build_taste_space

FILES = ("targets.csv", "corpus.csv")


@pytest.mark.parametrize(("factor", "corpus_factor"), [(1, 1), (100, 1), (1, 100), (100, 100)])
def test_targets_are_mapped_onto_the_corpus_scale(factor, corpus_factor):
    targets, labels = np.array([[0.8, 0.5, 0, 0, 0.1]]), np.array([[0.2, 0.9, 0.3, 0.1, 0.5]])
    space = build_taste_space(targets * factor, labels * corpus_factor, FILES, MatchOptions())
    np.testing.assert_allclose(space.targets, targets * corpus_factor)
    assert space.max_distance == pytest.approx(corpus_factor * 5**0.5)


def test_labels_are_normalized_when_targets_are_shares():
    targets, labels = np.array([[0.5, 0.5, 0, 0, 0]]), np.array([[0.8, 0.8, 0, 0, 0.4], [0] * 5])
    space = build_taste_space(targets, labels, FILES, MatchOptions())
    np.testing.assert_allclose(space.labels, [[0.4, 0.4, 0, 0, 0.2], [np.nan] * 5])
    assert space.max_distance == 2**0.5 and "shares" in space.explanation
    np.testing.assert_array_equal(
        build_taste_space(targets, labels, FILES, MatchOptions(target_range=(0, 1))).labels, labels
    )


def test_rating_scale_requires_an_explicit_range():
    targets, labels = np.array([[100.0, 50, 0, 0, 0]]), np.array([[1.0, 2, 3, 4, 6]])
    with pytest.raises(InputError, match=r"corpus.csv: The tastes run from 1 to 6.*--corpus-range"):
        build_taste_space(targets, labels, FILES, MatchOptions())
    space = build_taste_space(targets, labels, FILES, MatchOptions(corpus_range=(1, 7)))
    np.testing.assert_allclose(space.targets + space.minimum, [[7, 4, 1, 1, 1]])


def test_targets_are_normalized_when_labels_are_shares():
    labels = np.array([[0.8, 0.2, 0, 0, 0], [0.2] * 5, [np.nan, 0.1, 0.1, 0.1, 0.1]])
    space = build_taste_space(np.array([[40.0, 10, 0, 0, 0]]), labels, FILES, MatchOptions())
    np.testing.assert_allclose(space.targets, labels[:1])
    assert space.max_distance == 2**0.5 and "labels sum to 1" in space.explanation


def test_single_target_summing_to_about_100_is_not_read_as_shares():
    targets = np.array([[35.0, 5, 46, 15, 0]])
    space = build_taste_space(targets, np.full((3, 5), 0.5), FILES, MatchOptions())
    np.testing.assert_allclose(space.targets, targets / 100)
    assert space.max_distance == 5**0.5
