import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

from analysis.transfer import cart
from analysis.transfer.cart import SortedFeatures


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0, 1, 4]))
def test_tree_importances_match_scikit_learn(seed, depth, decimals):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(600, 5)).round(decimals)
    y = x[:, 0] * x[:, 1] + 2 * np.sign(x[:, 2]) + rng.normal(size=600)
    weights = rng.poisson(1, 600)
    trees = [
        DecisionTreeRegressor(max_depth=depth, random_state=state).fit(x, y, weights)
        for state in range(2)
    ]
    # In a node of a few rows, features tie, and either may take the split.
    if trees[0].tree_.n_node_samples[trees[0].tree_.feature >= 0].min() > 15:
        actual = SortedFeatures(x).compute_importances(y, weights[None], depth, seed)
        assert actual == pytest.approx(trees[0].feature_importances_, abs=1e-9)


def test_identical_features_share_importance_equally():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(80, 1)), 4, axis=1)
    actual = SortedFeatures(x).compute_importances(
        rng.normal(size=80), rng.poisson(1, (400, 80)), 8, 1
    )
    assert actual == pytest.approx([0.25] * 4, abs=0.03)


def test_constant_features_or_labels_give_zero_importance():
    varying, constant = np.arange(10.0), np.full(10, 0.1)
    for x, y in ((varying, constant), (constant, varying)):
        assert SortedFeatures(x[:, None]).compute_importances(
            y, np.ones((2, 10)), 8, 1
        ).tolist() == [0]


def test_kernels_compile_without_a_writable_cache(monkeypatch):
    # With this locator numba finds no cache directory, as in a read-only install.
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "ZipCacheLocator")
    kernel = cart._compile_kernel(cart._centre_labels.py_func)
    assert kernel(np.arange(4), np.arange(4.0), np.ones(4), np.empty((4, 2))) == 4
    assert kernel.stats.cache_path is None
