import pytest

from analysis.core.names import TASTES


def test_intensity_at_midpoint_is_one_half(cli):
    foods = cli.run_dose_foods(
        "All,Sucrose,10,%\nAll,Caffeine,0.1,%\nAll,L-Malic acid,0.25,%\nAll,Citric acid,0.25,%\n"
        "All,Sodium,195.5,mg/100g\nAll,Capsaicin,1.95,mg/100g\nAll,Glycine,5,%\n"
        "Syrup,Sucrose,30,%\nSpring,Sodium,0,%\nUnknown,Glycine,5,%\n"
    )
    assert foods.loc["All", list(TASTES)].tolist() == pytest.approx([0.5] * 5)
    assert foods.loc["Syrup", list(TASTES)].tolist() == [0.75, 0, 0, 0, 0]
    assert foods["unmeasured"].to_dict() == {
        "All": "",
        "Syrup": "bitter sour salty spicy",
        "Spring": "sweet bitter sour spicy",
    }


def test_totals_parts_and_synonyms_are_counted_once(cli):
    # Food -> its rows, the taste and the expected dose.
    cases = {
        "Part below total": (["Sugars,10", "Sucrose,4"], "sweet", 1),
        "Weaker part": (["Sugars,10", "Lactose,8"], "sweet", 0.2 + 0.2),
        "Parts above total": (["Sugars,10", "Sucrose,20", "Lactose,20"], "sweet", 0.5 + 0.125),
        "Trailing period": (["Sugars.,10", "Sucrose,4"], "sweet", 1),
        "Zero total": (["Sugars,0", "Sucrose,10"], "sweet", 1),
        "All zero": (["Sugars,0", "Sucrose,0"], "sweet", 0),
        "Isomers": (["D-Glucose,15", "beta-D-Glucopyranose,15"], "sweet", 1),
        "Synonyms": (["Sodium,0.1955", "Sodium chloride,0.49674"], "salty", 1),
    }
    lines = [f"{food},{row},%\n" for food, (rows, _, _) in cases.items() for row in rows]
    foods = cli.run_dose_foods("".join(lines))
    for food, (_, taste, dose) in cases.items():
        assert foods.at[food, taste] == pytest.approx(dose / (1 + dose)), food
