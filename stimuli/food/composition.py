"""The composition of foods in mg/100 g, independent of the source's format and units."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stimuli.extras import require_extra

# (reason, unit or compound name) -> number of source rows.
UnusedRowCounts = Counter[tuple[str, str]]

_MAX_AMOUNT = 100_000  # mg in 100 g
_MILLIGRAMS = {"g": 1e3, "mg": 1.0, "ug": 1e-3, "mcg": 1e-3, "ng": 1e-6}
_MILLIMOLES = {"mol": 1e3, "mmol": 1.0, "umol": 1e-3, "nmol": 1e-6}
_GRAMS = {"g": 1.0, "gr": 1.0, "ml": 1.0, "dl": 100.0, "kg": 1e3, "l": 1e3}
_ABBREVIATIONS = {"%": "g/100g", "percent": "g/100g", "mg%": "mg/100g", "ppm": "mg/kg"}
_ABBREVIATIONS |= {"ppb": "ug/kg", "mm": "mmol/l", "um": "umol/l", "nm": "nmol/l"}
_FRESH_WEIGHT = r"(of)?((fresh|wet)(weight|sample|matter)?|f\.?w\.?|puree|edibleportion)"
# A negative exponent, as in "mg kg−1".
_NEGATIVE_EXPONENT = r"([a-z]+)[\s·.*]+(\d*\s*[a-z]+)\s*\^?[-−–]1"


@dataclass(frozen=True)
class FoodComposition:
    """Amounts of substances in foods.

    `amounts` is sorted by food and has one row per pair: `food` and `substance` (row indices),
    `amount` in mg/100 g, and `rows`, the number of source rows. `foods` has `food` and `group`.
    `substances` has `name`, `id`, `smiles`, `descriptors` ("a|b"), the boolean `nutrient` and,
    if the source has them, the five class probabilities.
    """

    foods: pd.DataFrame
    substances: pd.DataFrame
    amounts: pd.DataFrame
    unused_counts: UnusedRowCounts
    files: list[Path]

    @property
    def row_count(self) -> int:
        return int(self.amounts["rows"].sum()) + self.unused_counts.total()

    def count_excluded_rows(self, reasons: pd.Series) -> UnusedRowCounts:
        """Count the source rows of excluded substances. `reasons` is indexed by substance."""
        amounts, names = self.amounts, self.substances["name"].tolist()
        row_counts = np.bincount(amounts["substance"], amounts["rows"], len(names))
        unused_counts: UnusedRowCounts = Counter()
        for index, reason in reasons.items():
            unused_counts[reason, names[index]] += int(row_counts[index])
        return +unused_counts


def compute_median_amounts(
    measurements: pd.DataFrame, smiles: pd.Series
) -> tuple[pd.DataFrame, UnusedRowCounts]:
    """Convert `measurements` to mg/100 g and return each pair's median, and the unused row counts.

    `measurements` has `food`, `substance`, `amount` and a categorical `unit`. Zeros count in the
    median.
    """
    unit_names = measurements["unit"].cat.categories
    codes = measurements["unit"].cat.codes.to_numpy()
    units = [parse_unit(text) for text in unit_names]
    substance_index = measurements["substance"].to_numpy()
    with np.errstate(over="ignore"):
        amount = measurements["amount"].to_numpy() * np.take([unit.factor for unit in units], codes)
    is_molar = np.array([unit.is_molar for unit in units], bool)[codes]
    if is_molar.any():
        require_extra("food", purpose="Converting molar amounts")
        from stimuli.food.compounds.molecules import compute_molar_mass

        molar_substances, inverse = np.unique(substance_index[is_molar], return_inverse=True)
        molar_masses = smiles.iloc[molar_substances].map(compute_molar_mass).to_numpy()
        amount[is_molar] *= molar_masses[inverse]

    unused_counts: UnusedRowCounts = Counter()
    rejection_masks = {
        "a molar amount, and no valid SMILES to weigh it by": np.isnan(amount),
        "a negative amount": amount < 0,
        "more than 100 g in 100 g": amount > _MAX_AMOUNT * (1 + 1e-9),
    }
    for reason, is_rejected in rejection_masks.items():
        for code, row_count in enumerate(np.bincount(codes[is_rejected]).tolist()):
            unused_counts[units[code].error or reason, unit_names[code]] += row_count
    is_usable = ~np.logical_or.reduce(list(rejection_masks.values()))
    pair_key = (measurements["food"].to_numpy(np.int64) * len(smiles) + substance_index)[is_usable]
    medians = pd.Series(amount[is_usable]).groupby(pair_key).agg(amount="median", rows="size")
    medians["food"], medians["substance"] = np.divmod(medians.index, len(smiles))
    return medians.reset_index(drop=True), +unused_counts


@dataclass(frozen=True)
class ConcentrationUnit:
    """The `factor` to mg/100 g, to be multiplied by g/mol if `is_molar`; or NaN and an `error`."""

    factor: float = float("nan")
    is_molar: bool = False
    error: str = ""


def parse_unit(text: str) -> ConcentrationUnit:
    """Return the conversion to mg per 100 g fresh weight, with 1 l taken as 1 kg."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u")
    if re.search(r"dry|dried|\bd\.?[wm]\b", text):
        return ConcentrationUnit(error="given per dry weight, and the water content is unknown")
    text = re.sub(r"[\s()_]|,(?!\d)", "", re.sub(_NEGATIVE_EXPONENT, r"\1/\2", text))
    text = re.sub(r"(?<=%)w/[wv]$", "", re.sub(_FRESH_WEIGHT, "", text))
    if not text:
        return ConcentrationUnit(error="no unit")
    ratio = re.fullmatch(r"([a-z]+)(?:/|per)([1-9]\d*)?([a-z]+)", _ABBREVIATIONS.get(text, text))
    numerators = _MILLIGRAMS | _MILLIMOLES
    if not ratio or ratio[1] not in numerators or ratio[3] not in _GRAMS:
        return ConcentrationUnit(error="the unit is not a known concentration by mass or moles")
    per_100_grams = 100 / (float(ratio[2] or 1) * _GRAMS[ratio[3]])
    return ConcentrationUnit(numerators[ratio[1]] * per_100_grams, ratio[1] in _MILLIMOLES)
