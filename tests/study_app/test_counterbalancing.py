from collections import Counter
from itertools import pairwise, permutations

import pytest

from study_app.counterbalancing import build_latin_row, count_latin_rows


@pytest.mark.parametrize("size", range(2, 10))
def test_latin_rows_balance_positions_and_successions(size):
    rows = [build_latin_row(size, row) for row in range(count_latin_rows(size))]
    assert all(sorted(row) == list(range(size)) for row in rows)
    repetitions = len(rows) // size
    positions = Counter(item for row in rows for item in enumerate(row))
    assert list(positions.values()) == [repetitions] * size**2
    successions = Counter(pair for row in rows for pair in pairwise(row))
    assert successions == dict.fromkeys(permutations(range(size), 2), repetitions)
