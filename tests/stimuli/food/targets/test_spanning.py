import itertools

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.core.names import TASTES


def test_span_is_within_ten_percent_of_exhaustive_optimum(cli):
    points = np.random.default_rng(0).dirichlet(np.ones(5), 16)
    pd.DataFrame(points, columns=list(TASTES)).rename_axis("food").to_csv("foods.csv")
    command = ("targets", "--foods", "foods.csv", "--out", "t.csv", "--no-report", "--span")
    assert "Only 16" in cli.get_error(*command, 17)
    cli.run_command(*command, 4)
    selection = pd.read_csv("t.csv")["track"]
    best_distance = max(
        pdist(points[list(subset)]).min() for subset in itertools.combinations(range(16), 4)
    )
    assert len(selection) == 4
    assert pdist(points[selection]).min() >= 0.9 * best_distance
