import pytest

from stimuli.food.naming import find_similar_names
from tests.stimuli.food.support import FOODS_CSV, run_targets


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, []) for name in ("Salt", "Sugar", "Chicken", "Cream", "Wasabi", "melon", "?")),
        ("lemno", ["Lemon"]),
        ("Eggs", ["Egg"]),
        ("lime | fresh lemons", ["Lemon"]),
        ("tomatoes", ["Garden tomato"]),
    ],
)
def test_find_similar_names_suggests_only_close_matches(name, expected):
    names = "Hazelnut,Malt,Vinegar,Chickpea,Bream,Pasta,Lemon,Egg,Eggplant,Garden tomato"
    assert (
        find_similar_names(name, {candidate.lower(): candidate for candidate in names.split(",")})
        == expected
    )


def test_exact_name_resolves_case_ambiguity(cli):
    foods = cli.write_file("foods.csv", FOODS_CSV + "Lime,A,0,0,1,0,0\nlime,B,0,1,0,0,0\n")
    table = run_targets(cli, "dish,ingredient\nCM,Lime\nCm,lime\nmá,HONEY\nmà,salt\n", foods)
    expected = {"CM": "sour", "Cm": "bitter", "má": "sweet", "mà": "salty"}
    assert table.idxmax(axis=1).to_dict() == expected
    cli.write_file("r.csv", "dish,ingredient\nX,LIME\n")
    assert '"Lime" and "lime"' in cli.get_error(
        "targets", "r.csv", "--foods", foods, "--out", "u.csv"
    )
