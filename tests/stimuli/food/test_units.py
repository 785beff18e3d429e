import pytest

from stimuli.food.composition import parse_unit


@pytest.mark.parametrize(
    ("unit", "factor"),
    {
        "mg/100 g freshweight": 1,
        "MG per 100 G": 1,
        "g/kg fresh weight": 100,
        "mg/kg fresh sample": 0.1,
        "mg/kg puree": 0.1,
        "mg/g": 100,
        "µg/100 g": 0.001,
        "μg/g FW": 0.1,
        "ug/L": 0.0001,
        "mg/100 ml": 1,
        "ppm": 0.1,
        "%": 1000,
        "% (w/w)": 1000,
        "mg kg⁻¹ FW": 0.1,
        "mg·100 g-1": 1,
        "mg_per_100g": 1,
        "mg/100 g, fresh weight": 1,
    }.items(),
)
def test_parse_unit_returns_conversion_factor(unit, factor):
    assert parse_unit(unit).factor == pytest.approx(factor)


@pytest.mark.parametrize(
    "unit",
    [
        "",
        "mg",
        "IU/100 g",
        "kcal/100g",
        "RE",
        "mg/0 g",
        "mg/1,5 g",
        "mg/g DW",
        "g/kg of dry matter",
    ],
)
def test_parse_unit_rejects_non_concentrations_and_dry_weights(unit):
    assert parse_unit(unit).error
