"""The representation that both methods share: pair weights and per-substance taste loadings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.core.names import TASTES

MAX_CONTRIBUTORS = 10


@dataclass(frozen=True)
class TasteWeights:
    """A weight per food and substance.

    `pairs` is sorted by food and has `food` and `substance` (row indices), `amount` and
    `weight`. A pair contributes its weight times its substance's row of `loadings` (substances,
    tastes).
    """

    pairs: pd.DataFrame
    substance_names: list[str]
    loadings: np.ndarray
    food_count: int

    def compute_totals(self) -> np.ndarray:
        """Return the summed contributions, with shape (foods, tastes)."""
        offsets = self.pairs["food"].searchsorted(range(self.food_count + 1))
        shape = self.food_count, len(self.substance_names)
        matrix = sparse.csr_array((self.pairs["weight"], self.pairs["substance"], offsets), shape)
        return matrix @ self.loadings

    def tabulate_contributions(self, food_names: list[str]) -> pd.DataFrame:
        """Return the MAX_CONTRIBUTORS largest shares per food and taste, and their remainder."""
        substance = self.pairs["substance"].to_numpy()
        amount, weight = self.pairs["amount"].to_numpy(), self.pairs["weight"].to_numpy()
        offsets = self.pairs["food"].searchsorted(range(self.food_count + 1))
        rows = []
        for food, start, end in zip(food_names, offsets[:-1], offsets[1:], strict=True):
            taste_values = (weight[start:end, None] * self.loadings[substance[start:end]]).T
            for taste, values in zip(TASTES, taste_values, strict=True):
                nonzero = np.flatnonzero(values)
                ranking = nonzero[np.argsort(-values[nonzero])]
                shares = values[ranking] / values.sum()
                for rank, pair_index in enumerate(start + ranking[:MAX_CONTRIBUTORS]):
                    name = self.substance_names[substance[pair_index]]
                    rows.append((food, taste, name, amount[pair_index], shares[rank]))
                if len(ranking) > MAX_CONTRIBUTORS:
                    remainder = shares[MAX_CONTRIBUTORS:].sum()
                    rows.append((food, taste, "(all others)", np.nan, remainder))
        return pd.DataFrame(rows, columns=["food", "taste", "compound", "mg_per_100g", "share"])
