import pandas as pd
import pytest

from analysis.core.corpus import read_corpus
from analysis.transfer.findings import build_finding
from benchmarks.transfer_scenarios import make_corpora
from tests.analysis.transfer.support import FEATURES


def test_segments_of_shared_tracks_count_for_one_corpus(run_transfer):
    small, large = make_corpora(FEATURES, "same-tracks-noise", 0, small_count=120)
    result = run_transfer(small, large)
    assert (result.overlap.tracks, result.overlap.identical_rows) == (120, 0)
    assert result.overlap.removed == {"small": 60, "large": 60}
    assert "120 labelled tracks in common" in build_finding(result).cautions[0]
    assert build_finding(result).headline.startswith("There is no evidence")
    paper = build_finding(run_transfer(small, large, method="paper"))
    assert "keeps them in both" in paper.cautions[0] and "carry over" not in paper.headline


@pytest.mark.parametrize("match_by", ["id", "features"])
def test_shared_tracks_do_not_change_the_correlations(run_transfer, match_by):
    small, large = make_corpora(FEATURES, "unrelated", 0, small_count=100)
    copies = small[:40].copy()
    if match_by == "id":
        copies[FEATURES.columns] += 0.01
    else:
        copies["track"] += 1000
    expected = run_transfer(small, large).correlations.profiles
    result = run_transfer(small, pd.concat([copies, large]))
    assert result.overlap.removed == {"small": 0, "large": 40}
    pd.testing.assert_frame_equal(result.correlations.profiles, expected)


def test_coincident_ids_remove_no_tracks(run_transfer):
    small, large = make_corpora(FEATURES, "shared", 0, small_count=100)
    overlap = run_transfer(small, large.assign(track=range(len(large)))).overlap
    assert (overlap.tracks, overlap.coincident_ids) == (0, 100)


def test_generated_track_ids_contain_no_directory(tmp_path):
    paths = [tmp_path / name / "features.csv" for name in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_text("zcr_mean_01,sweet\n1,2\n")
    expected = ["features.csv row 2", "features.csv (2) row 2"]
    assert read_corpus(paths, row_per_track=True).tracks.tolist() == expected
