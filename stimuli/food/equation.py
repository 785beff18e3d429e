"""The paper's method (equation 1) and its grid search for α/β.

W(t) = α Σ ln(1 + c) P(t | compound) + β Σ ln(1 + n) [the rules assign taste t to n]

The second sum covers nutrients, minerals and pungent compounds. Umami is added to salty before
the L1 normalisation, which is equivalent to adding it afterwards.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.names import TASTES
from stimuli.food.composition import FoodComposition
from stimuli.food.compounds import CLASSES
from stimuli.food.compounds.models import TasteModel
from stimuli.food.dose import find_tastants
from stimuli.food.naming import get_name_key, split_alternatives
from stimuli.food.rules import SIX_TASTES, TasteRules
from stimuli.food.weights import TasteWeights

SWEEP_RATIOS = np.linspace(0, 3, 16).round(10)
SPREAD_WEIGHT = 10


def merge_umami(tastes: pd.DataFrame) -> np.ndarray:
    """Return an array in TASTES order, with umami added to salty. Missing columns count as 0."""
    six_tastes = tastes.reindex(columns=SIX_TASTES).fillna(0.0)
    six_tastes["salty"] += six_tastes["umami"]
    return six_tastes[list(TASTES)].to_numpy(float)


def normalize_rows(totals: np.ndarray) -> np.ndarray:
    """Scale each row of `totals` to sum to 1. A row whose sum is 0 becomes NaN."""
    with np.errstate(invalid="ignore"):
        return totals / totals.sum(axis=1, keepdims=True)


def compute_terms(
    composition: FoodComposition, rules: TasteRules, model: TasteModel | None
) -> tuple[TasteWeights, TasteWeights, pd.Series]:
    """Return the two sums, not multiplied by α and β, and the reason per excluded substance."""
    amounts, full_index = composition.amounts, composition.substances.index
    total_amounts = np.bincount(amounts["substance"], amounts["amount"], len(full_index))
    substances = composition.substances[total_amounts > 0]
    substances["key"] = [get_name_key(name) for name in substances["name"]]
    compounds = substances[~substances["nutrient"] & ~substances["key"].isin(rules.minerals)]
    if model is not None:
        scores = model.score_compounds(compounds)
    elif CLASSES[0] in compounds or compounds.empty:
        scores = compounds.reindex(columns=CLASSES)
        scores["problem"] = np.where(scores[CLASSES[0]].isna(), "no probabilities", "")
    else:
        columns = ", ".join(CLASSES)
        remedy = f"Specify a model with --model, or give a flat table the columns {columns}."
        message = "The compounds have no taste probabilities."
        raise InputError(Problem(message, remedy, composition.files[0]))
    is_unlisted = substances["nutrient"] & ~substances["key"].isin(rules.nutrients)
    nutrient_reasons = pd.Series("not in the table of nutrients", substances.index[is_unlisted])
    reasons = pd.concat([scores.loc[scores["problem"] != "", "problem"], nutrient_reasons])

    pungent_index = find_tastants(substances["name"], rules).query("taste == 'spicy'").index
    rule_tastes = np.zeros((len(full_index), len(SIX_TASTES)))
    has_rule = substances["key"].isin(rules.nutrients | rules.minerals)
    has_rule |= substances["descriptors"] != ""
    rows = substances.loc[has_rule, ["key", "nutrient", "descriptors"]]
    for index, key, is_nutrient, descriptors in rows.itertuples():
        tastes = {(rules.nutrients if is_nutrient else rules.minerals).get(key)}
        tastes.update(map(rules.descriptors.get, split_alternatives(descriptors)))
        rule_tastes[index] = [taste in tastes for taste in SIX_TASTES]
    rule_tastes[pungent_index, SIX_TASTES.index("spicy")] = 1

    pairs = amounts.assign(weight=np.log1p(amounts["amount"]))
    loadings = merge_umami(pd.DataFrame(rule_tastes, columns=SIX_TASTES))
    names = composition.substances["name"].tolist()
    rule_term = TasteWeights(pairs, names, loadings, len(composition.foods))
    return replace(rule_term, loadings=merge_umami(scores.reindex(full_index))), rule_term, reasons


def sweep_ratios(classifier: TasteWeights, rule: TasteWeights, groups: pd.Series) -> pd.DataFrame:
    """Return the paper's objective at each α/β, or no rows if the groups cannot be compared.

    The index depends on the number of foods, so every ratio is scored on the same ones: those
    with a group and a vector at every ratio. If too few have a vector at 0, that ratio is omitted.
    The spread is the mean over the five tastes of their SD (n − 1) across foods.
    """
    from sklearn.metrics import calinski_harabasz_score

    classifier_totals, rule_totals = classifier.compute_totals(), rule.compute_totals()
    has_group = groups.to_numpy() != ""
    for ratios in (SWEEP_RATIOS, SWEEP_RATIOS[1:]):
        # No term is negative, so a food with a vector at the lowest ratio has one at all.
        is_scored = (ratios[0] * classifier_totals + rule_totals).any(axis=1) & has_group
        if 1 < groups[is_scored].nunique() < is_scored.sum():
            break
    else:
        return pd.DataFrame()
    rows, group_codes = [], pd.factorize(groups[is_scored])[0]
    for ratio in ratios:
        vectors = normalize_rows(ratio * classifier_totals[is_scored] + rule_totals[is_scored])
        calinski_harabasz = calinski_harabasz_score(vectors, group_codes)
        spread = vectors.std(axis=0, ddof=1).mean()
        # Rounding errors must not decide between ratios that give the same vectors.
        objective = float(f"{calinski_harabasz + SPREAD_WEIGHT * spread:.9g}")
        rows.append((ratio, len(vectors), calinski_harabasz, spread, objective))
    columns = ["ratio", "foods", "calinski_harabasz", "spread", "objective"]
    return pd.DataFrame(rows, columns=columns)


def find_best_ratio(curve: pd.DataFrame) -> float | None:
    """Return the ratio that maximises the objective, or None if an end of the grid does."""
    objective = curve["objective"]
    if objective.iloc[[0, -1]].max() == objective.max():
        return None
    return float(curve.at[objective.idxmax(), "ratio"])
