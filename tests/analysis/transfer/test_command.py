import json

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from click.testing import CliRunner
from scipy import stats

from analysis.core import figures
from analysis.core.names import TASTES
from analysis.transfer import transfer
from analysis.transfer.findings import format_summary
from analysis.transfer.sections.genres import Genres
from seasoning.cli import main
from tests.analysis.transfer.support import make_corpus

pytestmark = pytest.mark.usefixtures("reduce_draw_counts")
METADATA_COLUMNS = ["genre", "moods", "keywords", "description"]


@pytest.fixture
def small():
    return make_corpus(150, chroma=6, gaps=True)


@pytest.fixture
def large():
    return make_corpus(250, segments=3, chroma=3)


@pytest.fixture
def run_command(write_table, tmp_path):
    """Function that runs `transfer`, and returns results.json or, on failure, stderr.

    A DataFrame argument is first written to a file with `suffix`.
    """

    def run_command(*arguments, report=False, suffix="parquet"):
        arguments = [
            write_table(value, f"t{index}.{suffix}") if isinstance(value, pd.DataFrame) else value
            for index, value in enumerate(arguments)
        ]
        arguments += ["--out", tmp_path / "out", "--permutations", 199, "--jobs", 1]
        arguments += ["--no-report"] * (not report)
        command = ["transfer", *map(str, arguments)]
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        if result.exit_code:
            assert not (tmp_path / "out").exists()
            return result.stderr
        return json.loads((tmp_path / "out/results.json").read_text("utf-8"))

    return run_command


@pytest.fixture
def skip_rendering(monkeypatch):
    """Draw the figures, but skip their layout and serialization."""
    monkeypatch.setattr(figures, "render_figure", lambda figure: {"svg": b""})


def read_report(directory):
    return (directory / "out/report.html").read_text("utf-8")


def test_planted_signal_is_detected_and_reported(run_command, small, large, tmp_path, browser):
    large["genre"] = large["genre"].str.replace("Rock", "<script>$x_$").str.replace("Jazz", "=1+1")
    large["label_source"] = "model-labelled"
    results = run_command(small, large, report=True, suffix="csv")
    for taste in TASTES:
        assert results["correlation_transfer"][taste]["rho"] > 0.7
        assert results["correlation_transfer"][taste]["p"] < 0.05
        assert results["importance_transfer"][taste]["rho"] > 0.3
        assert results["genre"][taste]["p"] < 0.001 and results["genre"][taste]["n"] == 250
    assert results["sign_agreement"]["agree"] == results["sign_agreement"]["total"] == 25
    assert min(results["cca"][corpus]["held_out"] for corpus in ("small", "large")) > 0.7
    assert [pair["congruence"] > 0.95 for pair in results["factor_congruence"]] == [True] * 4
    assert len(results["features"]["compared"]) == 20
    assert {name[:3] for name in results["without_spectral"]["features"]} == {"zcr", "ton"}
    assert "carry over for" in results["finding"]["headline"]
    assert "large corpus is model-labelled" in results["finding"]["cautions"][0]
    assert "\n'=1+1," in (tmp_path / "out/genre_profiles.csv").read_text("utf-8")

    page = browser.new_page(viewport={"width": 320, "height": 700})
    page.goto((tmp_path / "out/report.html").as_uri())
    assert (page.locator("figure").count(), page.locator("script").count()) == (5, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert Axe().run(page).response["violations"] == []
    page.close()


def test_noise_gives_no_claim(run_command):
    small = make_corpus(150, gaps=True, signal=False)
    large = make_corpus(250, segments=4, signal=False)
    results = run_command(small, large)
    assert results["finding"]["headline"].startswith("There is no evidence")
    for part in ("correlation_transfer", "importance_transfer", "genre"):
        assert min(test["p_holm"] for test in results[part].values()) > 0.05
    assert results["cca"]["small"]["in_sample"] > 0.5 > results["cca"]["small"]["held_out"]


def test_results_are_invariant_to_repeated_segments_and_split_files(run_command, small, large):
    only, large = ("--only", "correlation,text"), large.drop(columns=["keywords", "description"])
    baseline = run_command(small, large, *only)
    split = run_command(small, large[:301], large[301:], *only)
    repeated = run_command(small, large.loc[large.index.repeat(3)], *only)
    for part in ("correlation_transfer", "genre"):
        assert baseline[part] == split[part]
        assert baseline[part]["sour"] == pytest.approx(repeated[part]["sour"])
    assert "cca" not in baseline
    correlation_only = run_command(small, large, "--only", "correlation")
    assert correlation_only["sign_agreement"] == baseline["sign_agreement"]


@pytest.mark.usefixtures("skip_rendering")
def test_paper_method_matches_the_authors_notebook(run_command, small, large, tmp_path):
    results = run_command(small, large, "--method", "paper", report=True)
    names = large.filter(regex="_(mean|std)_").columns
    expected = stats.spearmanr(*(t[names].corrwith(t["saltyness"]) for t in (small, large)))
    salty = results["correlation_transfer"]["salty"]
    assert [salty["rho"], salty["p"]] == pytest.approx(list(expected), rel=1e-6, abs=0)
    genre_rows = large.assign(genre=large["genre"].str.split(", ").map(set)).explode("genre")
    by_genre = [rows for _, rows in genre_rows.groupby("genre")["sourness"]]
    assert results["genre"]["sour"]["H"] == pytest.approx(stats.kruskal(*by_genre)[0])
    assert results["cca"]["small"]["tastes"] == ["sweet", "bitter", "sour", "salty"]
    assert results["cca"]["large"]["features"] == len(names) + 3 + 1
    assert "far too small" in read_report(tmp_path)


@pytest.mark.usefixtures("skip_rendering")
def test_missing_data_is_skipped_with_a_reason(run_command, small, large, tmp_path):
    small = small.drop(columns="spiciness").assign(sourness=0.5).filter(regex="^(?!zcr|tonnetz)")
    small.loc[8:, "bitterness"] = np.nan
    large.loc[:4, large.filter(like="_0").columns] = np.nan
    large.loc[9, "mfcc_mean_01"] = np.nan
    results = run_command(small, large.drop(columns=METADATA_COLUMNS), report=True)
    tests = results["correlation_transfer"]
    assert [taste for taste in TASTES if tests[taste]["rho"] is None] == ["bitter", "sour", "spicy"]
    assert "is the same" in tests["sour"]["reason"] and results["sign_agreement"]["total"] == 10
    assert "outside the spectral" in results["without_spectral"]["cca"]["large"]["reason"]
    assert results["corpora"]["large"]["rows_left_out"] == 5
    assert results["corpora"]["large"]["filled"] == 1
    assert results["genre"] == {} and set(results["skipped"]) == {"genres", "moods", "text"}
    assert "Skipped. The large corpus has no genres." in read_report(tmp_path)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_minimum_size_corpora_give_a_report(run_command, request, method):
    if method == "paper":
        request.getfixturevalue("skip_rendering")
    small = make_corpus(10).drop(columns=["bitterness", "sourness", "saltyness", "spiciness"])
    results = run_command(
        small, pd.concat([make_corpus(12, segments=2), small[:2]]), "--method", method, report=True
    )
    assert "CCA needs 20 tracks" in results["cca"]["small"]["reason"]
    assert results["rows_in_both"] == 2 and "in common" in results["finding"]["cautions"][0]


def test_missing_track_column_is_rejected_with_a_remedy(run_command, small, large):
    small, large = small.drop(columns="track_id"), large.rename(columns={"track_id": "Song"})
    message = run_command(small, large)
    assert "--track-column" in message and "--row-per-track small" in message and "Song" in message
    options = ["--row-per-track", "small", "--only", "text"]
    assert "t1.parquet: No column says" in run_command(small, large, *options)
    results = run_command(small, large, *options, "--track-column", "song")
    assert results["corpora"]["large"]["tracks"] == 250


@pytest.mark.parametrize(
    ("modify", "options", "message"),
    [
        (lambda t: t.filter(regex="track|ness|chroma"), [], "chroma has 6 bins in one and 3"),
        (lambda t: t.filter(regex="track|_0"), [], "no taste labels"),
        (lambda t: t.assign(track_id="a"), [], "has 1 track with features"),
        (lambda t: t.assign(zcr_std_01=t["zcr_std_01"].mask(t.index == 3, 1e200)), [], "row 5"),
        (lambda t: t.assign(**dict.fromkeys(t.filter(like="ness"), 1)), [], "No taste can be"),
        (lambda t: t, ["--only", "forest"], "correlation, importance, latent and text"),
        (lambda t: t, ["--track-column", "sng"], "Check --track-column"),
        (lambda t: t, ["--genres", "nowhere.csv"], "no such file"),
    ],
)
def test_invalid_input_is_rejected(run_command, small, large, modify, options, message):
    assert message in run_command(small, modify(large[:90]), *options, suffix="csv")


def test_python_api_reads_fma_tables(real_data, write_table):
    fma = real_data / "fma"
    table = pd.read_csv(fma / "features.csv", header=[0, 1, 2], index_col=0).dropna()
    # Synthetic labels that follow one real feature.
    sweet = table["mfcc", "mean", "02"] + np.random.default_rng(0).normal(0, 20, len(table))
    labels = write_table(sweet.rename("sweet").reset_index(), "labels.csv")
    small_labels = write_table(sweet[:150].rename("sweet").reset_index(), "small_labels.csv")
    results = transfer(
        [fma / "features.csv", small_labels],
        [fma / "features.csv", fma / "track_genres.csv", labels],
        genres=fma / "genres.csv",
        only=["correlation", "text"],
        permutations=199,
    )
    strongest = results.correlations.signs.features.iloc[0]
    assert strongest["feature"] == "mfcc_mean_02"
    assert strongest["large"] == pytest.approx(
        stats.spearmanr(sweet[150:], table["mfcc", "mean", "02"][150:])[0]
    )
    assert results.corpora["large"].rows_left_out == 10
    assert results.get_section(Genres).profiles["genre"].tolist() == ["Hip-Hop", "Rock"]


def test_paper_method_compares_cca_noise_with_track_means(run_command, small, large):
    large = large[["track_id", "sweetness", *large.filter(like="_0")]]
    results = run_command(small, large, "--method", "paper", "--only", "latent")
    means = large.groupby("track_id").mean(numeric_only=True)
    x = np.column_stack([np.ones(len(means)), means.filter(like="_0")])
    fitted = x @ np.linalg.lstsq(x, means["sweetness"], rcond=None)[0]
    expected = stats.pearsonr(fitted, means["sweetness"])[0]
    assert results["cca"]["large"]["of_track_means"] == pytest.approx(expected)
    assert f"{expected:.2f} for track means, where noise" in results["finding"]["details"][0]
    assert "track means" not in results["finding"]["headline"]


def test_finding_states_a_skipped_cca(run_command, large):
    large = large[["track_id", "sweetness", *large.filter(like="_0")]]
    results = run_command(make_corpus(15), large, "--only", "latent")
    assert results["finding"]["headline"].startswith(
        "Skipped CCA in the small corpus. CCA needs 20"
    )


@pytest.mark.usefixtures("skip_rendering")
def test_taste_missing_from_the_large_corpus_keeps_its_genre_keys(
    run_command, small, large, tmp_path
):
    results = run_command(small, large.drop(columns="spiciness"), "--only", "text", report=True)
    spicy = results["genre"]["spicy"]
    assert (spicy["H"], spicy["p"]) == (None, None) and "0 tracks" in spicy["reason"]
    assert results["text"]["tests"]["spicy"]["reason"] in read_report(tmp_path)


def test_summary_lists_excluded_data(write_table, small, large):
    small.loc[:2, small.filter(like="_0").columns] = np.nan
    large.loc[large["track_id"] == "0000", "genre"] = "Polka"
    summary = format_summary(
        transfer(write_table(small, "s.parquet"), write_table(large, "l.parquet"), only="text")
    )
    assert "small corpus for lack of features: 3 rows." in summary
    assert "3 in the other: 6 features." in summary and "too rare to test: Polka." in summary


def test_paper_method_has_no_minimum_genre_size(run_command, small, large):
    results = run_command(small, large.assign(genre="Rock"), "--only", "text", "--method", "paper")
    assert results["skipped"]["genres"] == "Fewer than two genres have any tracks."
