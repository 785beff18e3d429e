"""The dose method: taste intensities from each tastant's amount divided by its threshold.

A taste's dose is the sum of amount / threshold over its substances, divided by the taste's
midpoint. Its intensity is dose / (1 + dose). Doses are linear in concentration, so the weighted
mean of the ingredients' doses is the dose of their mixture.
"""

import re

import numpy as np
import pandas as pd

from analysis.core.names import TASTES
from stimuli.food.composition import FoodComposition
from stimuli.food.naming import get_name_key
from stimuli.food.rules import TasteRules
from stimuli.food.weights import TasteWeights

# The substance that was not measured, for each taste in a food's `unmeasured` column.
TASTANT_KINDS = {
    "sweet": "sugar",
    "bitter": "bitter compound",
    "sour": "acid other than vitamin C",
    "salty": "sodium",
    "spicy": "pungent compound",
}
# Stereochemical prefixes, as in "beta-D-glucopyranose" or "(-)-quinic acid".
_ISOMER_PREFIX = re.compile(r"^(?:(?:\([-+±/rsez\d,]+\)|dl?|l|alpha|beta|α|β|trans|cis)-)+")


def compute_intensity(dose: np.ndarray) -> np.ndarray:
    return dose / (1 + dose)


def compute_dose(intensities: np.ndarray) -> np.ndarray:
    return intensities / (1 - intensities)


def find_tastants(names: pd.Series, rules: TasteRules) -> pd.DataFrame:
    """Return the tastant table's rows for the `names` that it lists, indexed like `names`."""
    listed_keys = set(rules.tastants.index)
    name_keys = map(get_name_key, names.tolist())
    keys = [key if key in listed_keys else _ISOMER_PREFIX.sub("", key) for key in name_keys]
    return rules.tastants.reindex(keys).set_axis(names.index).dropna(subset="taste")


def compute_dose_weights(
    composition: FoodComposition, tastants: pd.DataFrame, rules: TasteRules
) -> TasteWeights:
    """Return amount / threshold per food and tastant. `tastants` is from `find_tastants`."""
    amounts = composition.amounts
    rows = amounts[amounts["substance"].isin(tastants.index)]
    rows = rows.join(tastants, on="substance", suffixes=("_index", ""))
    rows["weight"] = rows["amount"] / rows["threshold"]
    # Synonyms are repeated measurements of one substance, so take their median, not their sum.
    pairs = rows.groupby(["food", "substance", "part_of"])[["amount", "weight"]].median()
    pairs = _reconcile_totals(pairs.reset_index())

    tastes = rules.tastants.groupby("substance")["taste"].first()
    loadings = (tastes.to_numpy()[:, None] == TASTES) / rules.midpoints.to_numpy()
    pairs["substance"] = tastes.index.get_indexer(pairs["substance"])
    total_names = set(rules.tastants["part_of"])
    names = [f"{name} (unspecified)" if name in total_names else name for name in tastes.index]
    return TasteWeights(pairs, names, loadings, len(composition.foods))


def find_measured_tastes(weights: TasteWeights, ignored_substance: str = "") -> np.ndarray:
    """Return a (foods, tastes) mask: true if any tastant of the taste was measured, even as 0."""
    is_measured = np.zeros((weights.food_count, len(TASTES)), dtype=bool)
    is_included = np.array(weights.substance_names) != ignored_substance
    pairs = weights.pairs[is_included[weights.pairs["substance"]]]
    is_measured[pairs["food"], weights.loadings.argmax(axis=1)[pairs["substance"]]] = True
    return is_measured


def join_taste_names(mask: np.ndarray) -> list[str]:
    """Return an `unmeasured` cell for each row of the boolean `mask`, whose columns are TASTES."""
    return [" ".join(np.compress(row, TASTES)) for row in mask]


def _reconcile_totals(pairs: pd.DataFrame) -> pd.DataFrame:
    """Reconcile totals, such as sugars, with their named parts, so that no amount counts twice.

    Parts that exceed their total are scaled down to it, and the total is reduced to the
    remainder.
    """
    substance_keys = pd.MultiIndex.from_frame(pairs[["food", "substance"]])
    total_keys = pd.MultiIndex.from_frame(pairs[["food", "part_of"]])
    part_sums = pairs.groupby(["food", "part_of"])["amount"].sum()
    amounts = pairs["amount"].set_axis(substance_keys)
    total = amounts.reindex(total_keys)
    remainder = 1 - part_sums.reindex(substance_keys, fill_value=0).to_numpy() / amounts
    # A zero total with non-zero parts is treated as missing, so the parts are not scaled.
    part_scale = np.where(total > 0, total / part_sums.reindex(total_keys).to_numpy(), 1)
    factor = np.where(pairs["part_of"] != "", np.fmin(part_scale, 1), np.fmax(remainder, 0))
    return pairs.assign(amount=pairs["amount"] * factor, weight=pairs["weight"] * factor)
