"""Comparison with R and with the paper's reference values.

Written with R 4.2.2, vegan 2.6.4, lme4 1.1.31 and lmerTest 3.1.3.
"""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from analysis.perception import analyze
from analysis.perception.statistics import mixed
from analysis.perception.statistics.slope_differences import fit_slope_interaction
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.simulated_groups import simulate_groups
from tests.analysis.perception.support import (
    PAPER_ORDER,
    evaluate_r,
    read_results_json,
    run_cli,
    simulate_tables,
)

STUDY_REFERENCE = """
lapply(Sys.glob(file.path(args, "study*")), function(directory) {
  long <- read.csv(file.path(directory, "ratings.csv"))
  tracks <- read.csv(file.path(directory, "tracks.csv"), row.names = 1)
  parts <- split(long, factor(long$scale, unique(long$scale)))
  target <- scale(tracks[names(parts)])
  perceived <- sapply(parts, function(p) tapply(scale(p$rating), p$track, mean)[rownames(tracks)])
  models <- sapply(parts, function(p) {
    p$x <- target[p$track, p$scale[1]]
    model <- lmerTest::lmer(scale(rating) ~ x + (1 | participant) + (1 | track), p)
    track_p <- anova(lm(rating ~ participant + track, p))["track", "Pr(>F)"]
    row <- coef(summary(model))[2, ]
    theta <- lme4::getME(model, "theta")["track.(Intercept)"]
    df <- if (theta < 1e-3) nrow(tracks) - 2 else Inf
    p_capped <- 2 * pt(-abs(row[4]), min(df, row[3]))
    c(row[c(1, 2, 3, 5)], lme4::isSingular(model, 1e-3), track_p, p_capped)
  })
  list(models = t(models), holm = p.adjust(models[7, ], "holm"), overall = c(
    mean(sqrt(rowSums((perceived - target)^2))),
    vegan::mantel(dist(target), dist(perceived), permutations = 0)$statistic,
    vegan::procrustes(target, perceived, symmetric = TRUE)$ss,
    vegan::mantel.partial(
      dist(target), dist(perceived), dist(tracks$loudness_lufs), permutations = 0
    )$statistic))
})
"""
INTERACTION_REFERENCE = """
lapply(Sys.glob(file.path(args, "groups*.csv")), function(file) {
  d <- read.csv(file)
  d$group <- factor(d$group)
  model <- z ~ target * group + (1 + target || participant) + (1 | track)
  fixed <- lmerTest::lmer(model, d)
  general <- lmerTest::lmer(update(model, ~ . + (1 | track:group)), d)
  test <- function(fit) unlist(anova(fit)["target:group", c("DenDF", "Pr(>F)")])
  c(coef(summary(fixed))["target:group1", 1], test(fixed), test(general)[2])
})
"""
LIKELIHOOD_REFERENCE = """{
  d <- read.csv(file.path(args, "likelihood.csv"))
  model <- lmerTest::lmer(y ~ x + (1 | participant) + (1 | track), d, REML = FALSE)
  c(coef(summary(model))[2, 1:3], as.data.frame(lme4::VarCorr(model))$sdcor)
}"""
# Participants, tracks, scales and tracks per participant; then the SD of the tracks.
DESIGNS = [
    ((30, 12, 1, 6), 0.36),
    ((20, 9, 8, 6), 0.36),
    ((6, 25, 2, 22), 0.36),
    ((25, 8, 4, 6), 0),
    ((60, 5, 3, 3), 2),
]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("r_inputs")


@pytest.fixture(scope="module")
def study_directories(input_directory):
    directories = []
    for seed, (shape, sd_track) in enumerate(DESIGNS):
        ratings, tracks = simulate_tables(*shape, sd_track=sd_track, seed=seed)
        rng = np.random.default_rng(seed)
        ratings = ratings[rng.random(len(ratings)) > 0.15]
        ratings = ratings[ratings.groupby("participant")["rating"].transform("nunique") > 1]
        tracks["loudness_lufs"] = rng.uniform(-30, -10, len(tracks))
        directories.append(write_export(input_directory / f"study{seed}", ratings, tracks))
    return directories


@pytest.fixture(scope="module")
def group_tables(input_directory):
    rng = np.random.default_rng(0)
    tables = [
        simulate_groups(rng, (14, 25), (0.5, 0.2), 10, sd_cell=0.4, keep_rate=0.7),
        simulate_groups(rng, (12, 8, 15), (0.1, 0.5, 0.5), 9, sd_cell=0.4, keep_rate=0.8),
        simulate_groups(rng, (4, 5), (0.3, 0.3), 40, sd_cell=0.4),
        simulate_groups(rng, (25, 25), (0.6, 0.3), 150, sd_cell=0.6, keep_rate=0.04),
    ]
    for index, table in enumerate(tables):
        table.to_csv(input_directory / f"groups{index}.csv", index=False)
    return tables


@pytest.fixture(scope="module")
def likelihood_grids(input_directory):
    """A predictor and a response with one value per rating."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 14, 9))
    y += 0.3 * x + rng.normal(size=(14, 1)) + rng.normal(size=9)
    y[rng.random(y.shape) < 0.4] = np.nan
    indices = np.nonzero(np.isfinite(y))
    columns = {"participant": indices[0], "track": indices[1], "x": x[indices], "y": y[indices]}
    pd.DataFrame(columns).to_csv(input_directory / "likelihood.csv")
    return x, y


@pytest.fixture(scope="module")
def r_results(input_directory, study_directories, group_tables, likelihood_grids):
    """All reference values from one R process, which takes seconds to load lmerTest."""
    code = (
        f"list(studies = {STUDY_REFERENCE}, interactions = {INTERACTION_REFERENCE}, "
        f"likelihood = {LIKELIHOOD_REFERENCE})"
    )
    return evaluate_r(code, input_directory)


@pytest.mark.usefixtures("reduce_resamples", "skip_sensitivity")
def test_unbalanced_studies_match_vegan_and_lmertest(study_directories, r_results):
    for directory, expected in zip(study_directories, r_results["studies"], strict=True):
        results = analyze(directory, permutations=99)
        fits = results.mixed_model.values()
        models = [[f.beta, f.se, f.df_satterthwaite, f.p_satterthwaite, f.singular] for f in fits]
        track_p = [scale.p for scale in results.reliability.values()]
        models = np.column_stack([models, track_p, [fit.p for fit in fits]])
        assert models == approx(np.array(expected["models"]), rel=2e-3, abs=1e-6)
        assert [fit.p_holm for fit in fits] == approx(expected["holm"], rel=2e-3, abs=1e-6)
        overall = [results.permutation.observed, results.mantel.r, results.procrustes.m2]
        assert [*overall, results.loudness.partial_mantel.r] == approx(expected["overall"])


def test_slope_interactions_match_lmertest(group_tables, r_results):
    for table, expected in zip(group_tables, r_results["interactions"], strict=True):
        fit = fit_slope_interaction(table)
        actual = [fit.slopes[1] - fit.slopes[0], fit.df_satterthwaite, fit.p_satterthwaite]
        assert actual == approx(expected[:3], rel=0.02)
        assert fit.p >= fit.p_satterthwaite
        assert fit.p_random_tracks == approx(max(expected[3], fit.p), rel=0.02)


def test_maximum_likelihood_fit_matches_lmertest(likelihood_grids, r_results):
    x, y = likelihood_grids
    fit = mixed.fit_random_intercepts(y[None], x, reml=False)
    actual = [fit.beta, fit.se, fit.df, fit.sd_participant, fit.sd_track, fit.sd_residual]
    assert np.concatenate(actual) == approx(r_results["likelihood"], rel=1e-3)


def test_paper_ratings_give_reference_values(real_data, tmp_path):
    paper = real_data / "paper"
    options = ["--targets", paper / "target_vectors.xlsx", "--scale-order", PAPER_ORDER]
    cli_result = run_cli("analyze", paper / "data.csv", *options, "--out", tmp_path, "--no-report")
    assert all(
        f" {value}" in cli_result.output for value in ("1.527 ", "0.452 ", "0.489 ", "0.511.")
    )
    assert "no permutation p is below 0.0001" in cli_result.output and "lean" in cli_result.output
    actual, expected = (
        read_results_json(tmp_path),
        json.loads((paper / "expected.json").read_bytes()),
    )
    assert [actual[key] for key in ("n_participants", "n_tracks", "n_ratings")] == [49, 20, 2450]
    statistics = (
        actual["permutation"]["observed"],
        actual["mantel"]["r"],
        actual["procrustes"]["m2"],
    )
    assert [round(value, 6) for value in statistics] == [1.527057, 0.451915, 0.488734]
    for test in ("permutation", "mantel", "procrustes"):
        assert actual[test]["p"] <= 0.0002
        assert set(expected[test]) <= set(actual[test])
    assert actual["permutation"]["null_mean"] == approx(2.365136, abs=1e-6)
    assert actual["permutation"]["null_sd"] == approx(0.140210, abs=1e-6)
    for scale, model in expected["mixed_model"].items():
        assert {key: actual["mixed_model"][scale][key] for key in model} == approx(model, rel=1e-4)
    tracks = actual["tracks"]
    assert (tracks["nearest_own"], tracks["nearest_own_restandardised"]) == (2, 5)
    assert actual["noise_ceiling"]["distance_without_noise"] == approx(0.98, abs=0.005)
    age = next(row for row in actual["sample"] if row["question"] == "age")
    assert (age["mean"], age["sd"], age["median"]) == approx((40.9, 19.2, 31), abs=0.05)


def test_third_party_psytoolkit_export_is_analyzed(real_data):
    source = real_data / "psytoolkit" / "consonance" / "data.csv"
    results = analyze(source, scale_order=["consonance"], tracks=["chord*"], rating_range=(0, 10))
    assert (results.n_participants, results.n_tracks) == (60, 31)
    reasons = results.quality.left_out["reason"].value_counts().to_dict()
    assert reasons == {"Did not finish.": 8, "Gave no ratings.": 9}
    assert not {"prolific_id", "endcode"} & set(results.sample["question"])
