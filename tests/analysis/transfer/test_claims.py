"""False positive and detection rates of claims, and their consistency with the tables."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.corpus import read_corpus
from analysis.core.names import TASTES
from analysis.transfer.findings import build_finding
from benchmarks.transfer_scenarios import NULL_SCENARIOS, SHARED_SCENARIOS, make_corpora
from seasoning.cli import main
from tests.analysis.transfer.support import FEATURES

pytestmark = pytest.mark.usefixtures("reduce_draw_counts")


@pytest.fixture(scope="module")
def fma_features(real_data):
    return read_corpus(real_data / "fma/features.csv").features.dropna()[:700]


@pytest.fixture
def run_scenario(run_transfer):
    """Function that returns a row per seed and taste, with the seed's p of sign agreement."""

    def run_scenario(scenario, seed_count, features=FEATURES, small_count=120):
        rows = []
        for seed in range(seed_count):
            tables = make_corpora(features, scenario, seed, small_count=small_count, noise_sd=0.7)
            result = run_transfer(*tables, seed=seed).correlations
            rows += [vars(test) | {"p_signs": result.signs.p} for test in result.transfer.values()]
        return pd.DataFrame(rows)

    return run_scenario


def test_unrelated_links_exceed_the_permutation_null_but_are_not_transfer(run_scenario):
    rates = (run_scenario("unrelated", 12) < 0.05).mean()
    assert rates["p_held_out"] > 0.9 and rates["p_shuffled"] > 0.08
    assert rates["p"] <= 0.05 and rates["p_signs"] < 0.1


def test_model_labelled_noise_agrees_but_is_not_transfer(run_scenario):
    tests = run_scenario("model-labelled-noise", 6)
    assert tests["rho"].mean() > 0.6 and (tests["p_shuffled"] < 0.05).mean() > 0.5
    assert (tests["p"] < 0.05).mean() <= 0.1 and (tests["p_signs"] < 0.05).mean() < 0.2


@pytest.mark.parametrize("scenario", ["shared", "model-labelled-shared"])
def test_shared_links_are_detected(run_scenario, scenario):
    assert (run_scenario(scenario, 2)["p"] < 0.05).mean() >= 0.8


@pytest.mark.parametrize(("scenario", "expected"), [("unrelated", 0), ("shared", 1)])
def test_detection_rate_on_real_features(run_scenario, fma_features, scenario, expected):
    tests = run_scenario(scenario, 2, fma_features, small_count=257)
    assert (tests["p"] < 0.05).mean() == pytest.approx(expected, abs=0.15)


def test_importance_transfer_is_not_claimed_under_the_null(run_transfer):
    for scenario in ("unrelated", "model-labelled-noise"):
        tables = make_corpora(FEATURES.filter(like="mfcc"), scenario, 0, small_count=120)
        headline = build_finding(run_transfer(*tables, only="importance")).headline
        assert headline.startswith("There is no evidence")


def test_finding_states_a_failed_importance_ablation(run_transfer):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 20)), columns=FEATURES.columns)
    link = table.filter(like="mfcc").iloc[:, :5] @ [5, 4, 3, 3, 2]
    table = table.assign(sweet=link + rng.normal(size=400), track=table.index)
    finding = build_finding(run_transfer(table[:200], table[200:], only="importance"))
    assert finding.headline.endswith("carry over for sweet.")
    assert "spectral features, this is not shown for sweet." in " ".join(finding.details)


def find_claimed_tastes(text, phrase):
    match = re.search(f"{phrase} ([^.;]*)", text)
    return set(re.findall("|".join(TASTES), match[1])) if match else set()


@settings(max_examples=8)
@given(
    scenario=st.sampled_from(SHARED_SCENARIOS + NULL_SCENARIOS[::3]),
    seed=st.integers(0, 99),
    small_count=st.sampled_from([140, 24]),
    method=st.sampled_from(["default", "default", "paper"]),
    parts=st.sets(st.sampled_from(["correlation", "importance", "latent", "text"]), min_size=1),
)
def test_headline_tables_and_methods_agree(
    tmp_path_factory, scenario, seed, small_count, method, parts
):
    directory = tmp_path_factory.mktemp("transfer")
    files, output_directory = [directory / "s.parquet", directory / "l.parquet"], directory / "out"
    tables = make_corpora(FEATURES, scenario, seed, small_count=small_count, noise_sd=0.5)
    for table, file in zip(tables, files, strict=True):
        table.drop(columns=list(TASTES[2:])).to_parquet(file, index=False)
    arguments = ["transfer", *files, "--out", output_directory, "--method", method, "--no-report"]
    arguments += ["--only", ",".join(parts), "--permutations", 199, "--jobs", 1]
    stdout = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout
    results = json.loads((output_directory / "results.json").read_bytes())
    headline, methods = results["finding"]["headline"], results["methods"]
    text = " ".join([headline, *results["finding"]["details"]])
    assert headline.replace("ρ", "rho") in stdout

    for name, claim_phrase, method_phrase in (
        ("correlation_transfer", "taste carry over for", "profiles were compared"),
        ("importance_transfer", "forests carry over for", "Impurity importances"),
        ("genre_tests", "Genres differ in", "Genres were compared"),
        ("text_tests", "Text clusters differ in", "k-means"),
    ):
        path, expected = output_directory / f"{name}.csv", set()
        assert path.exists() == (method_phrase in methods)
        if path.exists() and method == "default":
            table = pd.read_csv(path).query("p_holm < 0.05")
            expected = set((table[table["rho"] > 0] if "rho" in table else table)["taste"])
        assert find_claimed_tastes(text, claim_phrase) == expected
    for taste in find_claimed_tastes(text, "carry over for"):
        assert all(
            fit["p"] < 0.05 and fit["r_squared"] > 0 for fit in results["held_out"][taste].values()
        )
    assert ("leave-one-out" in methods) == (output_directory / "held_out.csv").exists()
    assert ("CCA of" in methods) == any(fit["p"] for fit in results.get("cca", {}).values())
    assert ("in common" in methods) == scenario.startswith("same-tracks")
    assert f"We compared {small_count} tracks against" in methods
    if signs := results.get("sign_agreement"):
        assert f"{signs['agree']} of {signs['total']} have the same sign" in text
        assert ("which is more than" in text) == (method == "default" and signs["p"] < 0.05)
