import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import effectsize_smd

from analysis.core.inference import NotEstimableError
from analysis.transfer import tags
from analysis.transfer.sections.moods import compute_mood_effects
from tests.analysis.transfer.support import make_sample


def test_mood_effects_match_scipy_and_statsmodels():
    y = np.random.default_rng(0).normal(size=200) + (np.arange(200) < 40)
    y[-10:] = np.nan
    moods = tags.read_tags(pd.Series(['["calm"]'] * 40 + ["rare"] * 3 + [""] * 157), np.arange(200))
    (row,) = compute_mood_effects(make_sample(y[:, None], y), moods, as_paper=False).itertuples()
    calm, not_calm = y[:40], y[40:190]
    assert row.d == pytest.approx(stats.ttest_ind(calm, not_calm)[0] * np.sqrt(1 / 40 + 1 / 150))
    welch = stats.ttest_ind(calm, not_calm, equal_var=False)
    mann_whitney = stats.mannwhitneyu(calm, not_calm, use_continuity=False, method="asymptotic")
    assert row.p == pytest.approx(max(welch.pvalue, mann_whitney.pvalue), rel=1e-6, abs=0)
    variance = effectsize_smd(
        calm.mean(), calm.std(ddof=1), 40, not_calm.mean(), not_calm.std(ddof=1), 150
    )[1]
    assert row.high - row.d == pytest.approx(stats.t.ppf(0.975, 188) * np.sqrt(variance), rel=0.01)
    with pytest.raises(NotEstimableError, match="100 segments"):
        compute_mood_effects(make_sample(y[:, None], y), moods, as_paper=True)


def test_false_positive_rate_holds_for_rare_moods_and_skewed_labels():
    moods = tags.read_tags(pd.Series(np.arange(600) // 10).astype(str), np.arange(600))
    labels = np.exp(1.5 * np.random.default_rng(0).normal(size=(20, 600, 1)))
    tables = [compute_mood_effects(make_sample(y, y), moods, as_paper=False) for y in labels]
    assert sum(table["p_holm"].min() < 0.05 for table in tables) <= 2
