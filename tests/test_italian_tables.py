import pytest

from analysis.core.corpus import read_corpus
from analysis.core.errors import InputError
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from stimuli.food.flat_table import read_flat_table
from stimuli.food.food_table import read_food_table
from stimuli.food.targets.recipes import read_recipes


@pytest.fixture
def save_italian_csv(tmp_path):
    """A function that saves rows as Italian Excel does, below a title row."""

    def save_rows(name, *rows, encoding="cp1252"):
        (tmp_path / name).write_bytes(
            "\r\n".join(["Titolo del foglio", "", *rows]).encode(encoding)
        )
        return tmp_path / name

    return save_rows


def test_italian_recipes_foods_and_corpora_are_read(save_italian_csv):
    header = "Alimento;Dolce;Amaro;Acido;Salato;Piccante"
    foods = read_food_table(save_italian_csv("f.csv", header, "caffè;0;1;0;0;0", "miele;1;0;0;0;0"))
    recipes = save_italian_csv("r.csv", "Piatto;Ingrediente;Peso", "007;caffè;1,5", "007;miele;0,5")
    assert read_recipes(recipes, foods)["share"].tolist() == pytest.approx([0.75, 0.25])
    compound_file = save_italian_csv(
        "c.csv", "Alimento;Composto;Quantità;Unità", "caffè;caffeina;0,5;g/100g"
    )
    assert read_flat_table(compound_file, []).amounts["amount"].tolist() == [500]
    corpus = read_corpus(save_italian_csv("m.csv", "Brano;Genere;Dolce", "NA;Pop;0,5"))
    assert (
        corpus.tracks[0],
        corpus.get_metadata_column("genre")[0],
        corpus.labels["sweet"][0],
    ) == (
        "NA",
        "Pop",
        0.5,
    )


def test_track_spelling_variants_are_merged_or_rejected(save_italian_csv):
    def read_ratings(first_spelling):
        rows = [
            f"p{index};{name};dolce;{index + 1}"
            for index, name in enumerate([first_spelling, "tè", "tè", "tè"])
        ]
        file = save_italian_csv("v.csv", "Partecipante;Brano;Scala;Voto", *rows, encoding="utf-8")
        return read_study(file, ReadOptions())

    assert list(read_ratings("te\u0300").ratings.tracks) == ["tè"]
    for misspelling in ("TÈ", "tè."):
        with pytest.raises(InputError, match=r'row 4: The track .* Is it "tè"'):
            read_ratings(misspelling)
