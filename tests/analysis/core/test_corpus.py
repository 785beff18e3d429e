import numpy as np
import pandas as pd
import pytest

from analysis.core.corpus import read_corpus
from analysis.core.errors import InputError
from analysis.core.features import count_chroma_bins, group_feature_headers

CANONICAL_CSV = (
    "track,start,mfcc_mean_01,zcr_mean_01,sweet,label_source\n007,0,1.5,2,0.1,model-labelled\n"
)


@pytest.fixture
def read_texts(tmp_path):
    def save_and_read(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return read_corpus(paths, **options)

    return save_and_read


def test_tables_with_different_header_spellings_are_concatenated(read_texts):
    released_csv = (
        "Track_ID;saltyness;Start;ZCR mean;mfcc_1_mean;Sweetness\nNA;0,5;30;3;4,5;\n'=a;;x;1;1;1\n"
    )
    corpus = read_texts(CANONICAL_CSV, released_csv, need=("features", "labels"))
    assert corpus.tracks.tolist() == ["007", "NA", "=a"]
    assert corpus.features.to_dict("list") == {
        "zcr_mean_01": [2, 3, 1],
        "mfcc_mean_01": [1.5, 4.5, 1],
    }
    assert corpus.labels.fillna(-1).to_dict("list") == {
        "sweet": [0.1, -1, 1],
        "salty": [-1, 0.5, -1],
    }
    assert corpus.get_metadata_column("Label source").tolist() == ["model-labelled", "", ""]
    with pytest.raises(InputError, match=r'1.csv, row 3, column start: "x" is not a number'):
        corpus.parse_metadata_numbers("start")


def test_table_without_features_is_joined_on_track(read_texts):
    corpus = read_texts(
        "track,zcr_mean_01\nb,1\na,2\nb,3\nc,4\n", "track,sour,genre\na,1,Pop\nb,2,Rock\n"
    )
    assert corpus.labels["sour"].fillna(-1).tolist() == [2, 1, 2, -1]
    assert corpus.get_metadata_column("genre").tolist() == ["Rock", "Pop", "Rock", ""]


def test_zero_based_bands_are_renumbered():
    names = group_feature_headers(
        ["chroma_cqt_std_1", "chroma_cqt_std_0", "rms_mean", "mfcc_skew_01", "x"]
    )
    assert names == {
        "chroma_cqt_std_01": ["chroma_cqt_std_0"],
        "chroma_cqt_std_02": ["chroma_cqt_std_1"],
        "rmse_mean_01": ["rms_mean"],
    }
    assert count_chroma_bins(names) == {"chroma_cqt": 2}


@pytest.mark.parametrize("index_row", ["track_id,,,\n", ""])
@pytest.mark.parametrize("line_end", ["\n", "\n\n", "\n,,,\n"])
def test_three_row_header_is_joined(read_texts, index_row, line_end):
    text = (
        f"feature,mfcc,mfcc,sweet\nstatistics,mean,std,\nnumber,1,01,\n{index_row}2,,,\n5,1,2,3\n"
    )
    corpus = read_texts(text.replace("\n", line_end))
    assert corpus.tracks.tolist() == ["2", "5"]
    assert corpus.features.iloc[1].to_dict() == {"mfcc_mean_01": 1, "mfcc_std_01": 2}
    assert corpus.labels["sweet"][1] == 3


def test_fma_features_match_pandas(real_data, tmp_path):
    path = real_data / "fma/features.csv"
    table = pd.read_csv(path, header=[0, 1, 2], index_col=0)
    table.to_parquet(tmp_path / "fma.parquet")
    for corpus in map(read_corpus, (path, tmp_path / "fma.parquet")):
        np.testing.assert_allclose(corpus.features, table["mfcc"][["mean", "std"]], rtol=1e-12)
        assert corpus.tracks.tolist() == list(map(str, table.index))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["id,zcr_mean_01,sweet\n1,2,3\n"], "No column says which track"),
        (["track,zcr_mean_01,sweet\n,2,high\n"], r"(?s)row 2, column track.*row 2, column sweet"),
        (["track,zcr_mean_01,zcr_mean_1,sweet\na,1,2,3\n"], 'each mean "zcr_mean_01"'),
        (["track,zcr_mean_01,sweet\n"], "no rows"),
        (["track,sweet\na,1\n"], "no audio features"),
        (["track,zcr_mean_01,sweet\na,1,\n"], "no taste labels"),
        (
            [CANONICAL_CSV, "track,zcr_mean_01,sweet\na,1,1\n"],
            "differ in their features: mfcc_mean_01",
        ),
        ([CANONICAL_CSV, "track,sweet\n007,1\n"], "repeats the columns sweet"),
        ([CANONICAL_CSV, "track,sour\n007,1\n007,2\n"], 'row 3.*"007" twice'),
        ([CANONICAL_CSV, "track,sour\n7,1\n"], "none of its tracks"),
    ],
)
def test_invalid_corpus_is_rejected(read_texts, texts, message):
    with pytest.raises(InputError, match=message):
        read_texts(*texts, need=("features", "labels"))


def test_duplicate_path_is_rejected(read_texts):
    with pytest.raises(InputError, match="named twice"):
        read_corpus(read_texts(CANONICAL_CSV).paths * 2)


def test_nfd_and_nfc_track_ids_are_joined(read_texts):
    nfd_csv = "track,zcr_mean_01\nte\u0300,1\nb,2\n"
    corpus = read_texts(nfd_csv, "track,sour\ntè,3\nb,4\n")
    assert corpus.tracks.tolist() == ["tè", "b"]
    assert corpus.labels["sour"].tolist() == [3, 4]


@pytest.mark.parametrize("row_count", [1, 20_000])
@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_metadata_numbers_use_decimal_mark_of_source_file(read_texts, delimiter, row_count):
    def build_italian_csv(end):
        return ("track;end;sweet\n" + f"a;{end};0,1234\n" * row_count).replace(";", delimiter)

    english_csv = "track,end,sweet\nb,1.125,0.5\n"
    assert read_texts(build_italian_csv("12,345"), english_csv).parse_metadata_numbers(
        "end"
    ).tolist()[-2:] == [
        12.345,
        1.125,
    ]
    with pytest.raises(InputError, match="could have decimals or mean 1230"):
        read_texts(build_italian_csv("1.230")).parse_metadata_numbers("end")
