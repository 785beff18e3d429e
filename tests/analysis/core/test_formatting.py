import numpy as np
import pytest

from analysis.core import formatting


@pytest.mark.parametrize(
    ("p", "text"),
    [(1e-9, "< 0.0001"), (1e-4, "0.0001"), (0.04996, "0.04996"), (0.0503, "0.0503"), (1, "1.000")],
)
def test_p_value_never_rounds_to_zero_or_alpha(p, text):
    assert formatting.format_p_value(p) == text


def test_numbers_lists_and_percentages_are_formatted():
    assert [formatting.format_number(value) for value in (-0.001, -1234.5, np.nan)] == [
        "0.00",
        "−1,234.50",
        "–",
    ]
    assert [formatting.format_list(value, 2) for value in ("", "a", "abcd")] == [
        "",
        "a",
        "a, b and 2 more",
    ]
    assert formatting.format_percent(0.998) == "over 99%"
