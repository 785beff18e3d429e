"""The `foods` pipeline: read a composition source and compute a taste vector per food."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.names import TASTES
from analysis.core.progress import ProgressCallback
from stimuli.food import dose, equation
from stimuli.food.composition import FoodComposition
from stimuli.food.compounds.models import TasteModel
from stimuli.food.flat_table import read_flat_table
from stimuli.food.foodb import read_foodb
from stimuli.food.naming import get_name_key
from stimuli.food.options import FoodOptions
from stimuli.food.panel import PanelRatings, compare_with_panel
from stimuli.food.rules import DATA_DIRECTORY, TasteRules


@dataclass(frozen=True)
class FoodVectors:
    """`tables` has at least foods, contributions, unused and foods_without_data."""

    options: FoodOptions
    row_count: int
    tables: dict[str, pd.DataFrame]
    has_default_rules: bool

    def build_results(self) -> dict[str, object]:
        """Return the content of results.json."""
        tables = self.tables
        results = {"options": self.options, "rows": self.row_count}
        results |= {name: len(tables[name]) for name in ("foods", "foods_without_data")}
        results["unused"] = tables["unused"].groupby("reason", sort=False)["rows"].sum().to_dict()
        results |= {name: tables[name] for name in ("sweep", "panel") if name in tables}
        if "sweep" in tables:
            results["best_ratio"] = equation.find_best_ratio(tables["sweep"])
        return results


def read_source(
    source: Path, rules: TasteRules, model: TasteModel | None, progress: ProgressCallback
) -> FoodComposition:
    """Read a FooDB directory or a flat table. `model` starts scoring while FooDB is being read."""
    if source.is_dir():
        return read_foodb(source, progress, model.prefetch_scores if model else lambda smiles: None)
    if source.name.lower().endswith((".tar.gz", ".tar", ".tgz", ".zip")) and source.exists():
        remedy = "Unpack it, and specify FooDB's directory or the flat table."
        raise InputError(Problem("This is an archive.", remedy, source))
    return read_flat_table(source, rules.nutrients)


def compute_food_vectors(
    composition: FoodComposition,
    rules: TasteRules,
    options: FoodOptions,
    model: TasteModel | None,
    panel: PanelRatings | None,
) -> FoodVectors:
    groups = composition.foods["group"]
    # Group names that differ only in letter case take their most frequent spelling.
    spellings = {get_name_key(group): group for group in groups.value_counts().index[::-1]}
    foods = composition.foods.assign(group=groups.map(get_name_key).map(spellings))
    names, source = composition.substances["name"], composition.files[0]
    tables = {}
    tastants = dose.find_tastants(names, rules)
    weights = dose.compute_dose_weights(composition, tastants, rules)
    is_measured = dose.find_measured_tastes(weights)
    # Vitamin C is listed for almost every food, so it does not count as a measured acid.
    is_unmeasured = ~dose.find_measured_tastes(weights, ignored_substance="Ascorbic acid")
    if options.method == "dose":
        reasons = pd.Series("not in the table of tastants", names.index.drop(tastants.index))
        vectors = dose.compute_intensity(weights.compute_totals())
        has_vector = is_measured.any(axis=1)
    else:
        classifier_term, rule_term, reasons = equation.compute_terms(composition, rules, model)
        loadings = options.alpha * classifier_term.loadings + options.beta * rule_term.loadings
        weights = replace(rule_term, loadings=loadings)
        vectors = equation.normalize_rows(weights.compute_totals())
        has_vector = vectors.sum(axis=1) > 0
        # Equation 1 also takes tastes from the classifier and the nutrients.
        is_unmeasured &= vectors == 0
        if options.sweep:
            tables["sweep"] = equation.sweep_ratios(classifier_term, rule_term, foods["group"])
            if tables["sweep"].empty:
                message = "--sweep needs at least two food groups, and more foods than groups."
                remedy = 'Add a column "group", or leave --sweep out.'
                raise InputError(Problem(message, remedy, source))
    foods[list(TASTES)] = vectors
    if options.method == "dose":
        foods["method"] = "dose"
    foods["unmeasured"] = dose.join_taste_names(is_unmeasured)

    unused_counts = composition.unused_counts + composition.count_excluded_rows(reasons)
    unused_rows = [(*key, count) for key, count in unused_counts.most_common()]
    if not has_vector.any():
        message = "No food contains a substance with a taste."
        for reason, subject, row_count in unused_rows[:3]:
            message += f" {row_count} of the rows: {reason}{subject and f' ({subject:.40})'}."
        remedy = "Check the amounts, the units (such as mg/100 g) and the compounds."
        raise InputError(Problem(message, remedy, source))
    if panel:
        tables |= compare_with_panel(foods[has_vector], is_measured, panel, options.seed)
    tables["foods"] = foods[has_vector]
    tables["contributions"] = weights.tabulate_contributions(foods["food"].tolist())
    tables["unused"] = pd.DataFrame(unused_rows, columns=["reason", "what", "rows"])
    tables["foods_without_data"] = foods.loc[~has_vector, ["food", "group"]]
    has_default_rules = all(file.parent == DATA_DIRECTORY for file in rules.files)
    return FoodVectors(options, composition.row_count, tables, has_default_rules)
