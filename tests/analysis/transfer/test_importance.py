import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor

from analysis.transfer import importance
from analysis.transfer.importance import bootstrap_importances
from analysis.transfer.resampling import TransferOptions
from tests.analysis.transfer.support import make_sample


def test_importances_match_scikit_learn_within_its_seed_variation():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(200, 10)), rng.integers(2, size=(200, 2))])
    y = x[:, :4] @ [1, 0.7, 0.5, 0.3] + x[:, 10] + rng.normal(size=200)

    def fit_reference():
        draws = rng.integers(200, size=(30, 200))
        forests = (
            RandomForestRegressor(10, max_depth=8, random_state=rows[0]).fit(x[rows], y[rows])
            for rows in draws
        )
        return np.mean([forest.feature_importances_ for forest in forests], axis=0)

    actual = bootstrap_importances(make_sample(x, y), "sweet", "", TransferOptions()).mean(0)
    first, second = fit_reference(), fit_reference()
    assert actual.sum() == pytest.approx(1)
    assert np.abs(actual - first).sum() < 2 * np.abs(first - second).sum() < 0.2


def test_importances_are_invariant_to_threads_and_unlabelled_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 6)), np.append(rng.normal(size=40), [np.nan] * 20)
    expected = bootstrap_importances(
        make_sample(x[:40], y[:40]), "sweet", "", TransferOptions(jobs=1)
    )
    assert (
        expected == bootstrap_importances(make_sample(x, y), "sweet", "", TransferOptions(jobs=3))
    ).all()


def test_naive_p_matches_scipy():
    small, large = np.random.default_rng(0).random((2, 30, 20))
    result = importance.run_transfer_test(small, large, None)
    expected = stats.spearmanr(small.mean(0), large.mean(0))
    assert (result.rho, result.p) == pytest.approx(tuple(expected))


def test_redundant_features_raise_the_chance_level_but_p_stays_uniform(monkeypatch):
    monkeypatch.setattr(importance, "BOOTSTRAP_COUNT", 4)
    monkeypatch.setattr(importance, "TEST_TREE_COUNT", 8)
    monkeypatch.setattr(importance, "_CHANCE_TREE_COUNT", 10)
    tests = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(2, 60, 16))
        x[..., :8] = x[..., :1] + 0.05 * x[..., 1:9]
        pair = [
            make_sample(x[index], rng.normal(size=60), name)
            for index, name in enumerate(["small", "large"])
        ]
        forests = [
            bootstrap_importances(corpus, "sweet", "", TransferOptions(seed=seed, jobs=1))
            for corpus in pair
        ]
        nulls = importance.grow_null_forests(
            pair[0], "sweet", 0, "", TransferOptions(seed=seed, jobs=1)
        )
        tests.append(importance.run_transfer_test(*forests, nulls, 0))
    rho, chance = np.mean([[test.rho, test.chance] for test in tests], axis=0)
    assert rho > 0.4
    assert chance == pytest.approx(rho, abs=0.15)
    assert stats.kstest([test.p for test in tests], "uniform").pvalue > 0.01


def test_family_importance_is_the_sum_over_its_features():
    forests = {("sweet", "small"): np.array([[0.1, 0.2, 0.3, 0.4], [0.3, 0.2, 0.1, 0.4]])}
    names = ["mfcc_mean_01", "mfcc_std_01", "key_C", "bpm"]
    table = importance.tabulate_importances(forests, names, by_family=True).set_index("family")
    assert table["importance"].to_dict() == pytest.approx({"mfcc": 0.4, "key": 0.2, "bpm": 0.4})
    assert table.loc["mfcc", ["low", "high"]].tolist() == pytest.approx([0.305, 0.495])
