"""Summary text of `targets`, for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from analysis.core import formatting
from analysis.core.cells import align_columns
from analysis.core.formatting import NO_VALUE, format_count, format_list, format_number
from analysis.core.names import TASTES
from stimuli.food.dose import TASTANT_KINDS
from stimuli.food.food_table import PLAIN_WATER
from stimuli.food.naming import get_name_key
from stimuli.food.panel import RESAMPLES
from stimuli.food.summary import format_agreement_lines
from stimuli.food.targets.pipeline import FoodTargets

_MAX_PRINTED_DISHES = 30
_MIN_PRINTED_VALUE = 0.005
# Sources average these with powdered and sweetened products, but a recipe means the plain drink.
_DRINKS = ("water", "coffee", "tea")
_DRINK_WARNING_THRESHOLD = 0.1
UNMEASURED_LEGEND = (
    "? marks a taste with no measurement in that food, or in one of the dish's foods. The missing "
    "part counts as 0, so the true value may be higher."
)
_VECTOR_SENTENCES = {
    "paper": "Each food's taste profile followed equation 1 of Spanio, Frezzato and Rodà (2026), "
    "in which the logarithms of its compounds' and nutrients' amounts weight their tastes; umami "
    "was counted as salty and the five tastes were scaled to sum to 1 [give α, β and the model "
    "of compound tastes].",
    "dose": "For each food and taste, the amounts of the tasted compounds were divided by "
    "recognition thresholds [say which: the built-in ones are model-labelled], summed, and divided "
    "by a midpoint to give a dose d and an intensity d/(1\u00a0+\u00a0d). Compounds that were not "
    "measured counted as absent, and masking between tastes was not modelled.",
}
_UNKNOWN_ORIGIN = "[Say how its tastes were obtained.]"
_BLEND_SENTENCES = {
    "paper": "A dish's target was the mean of its ingredients' profiles, {}, scaled to sum to 1.",
    "dose": "A dish's target was the intensity of the mean of its ingredients' doses, {}.",
}


def format_targets_headline(result: FoodTargets) -> str:
    targets = format_count(len(result.tables["targets"]), "target")
    return f"{targets} from {format_count(len(result.used_foods), 'food')}."


def format_food_tastes(food: pd.Series) -> str:
    """Format a food's vector in descending order, as in "sweet 0.82, salty 0.10"."""
    tastes = [taste for taste in TASTES if food[taste] >= _MIN_PRINTED_VALUE]
    tastes.sort(key=lambda taste: -food[taste])
    values = ", ".join(f"{taste}\N{NO-BREAK SPACE}{format_number(food[taste])}" for taste in tastes)
    unmeasured = food["unmeasured"] and f"not measured: {format_list(food['unmeasured'].split())}"
    return "; ".join(filter(None, [values, unmeasured])) or "no taste"


def _is_equally_weighted(recipes: pd.DataFrame) -> bool:
    return all(recipes.groupby("dish")["share"].nunique() == 1)


def list_warnings(result: FoodTargets) -> list[str]:
    """Return warnings about missing weights, misleading food names and unmeasured tastes."""
    warnings, used_foods = [], result.used_foods
    recipes = result.tables.get("recipes")
    has_blends = recipes is not None and recipes["dish"].duplicated().any()
    if has_blends and _is_equally_weighted(recipes) and not result.options.equal_weights:
        remedy = 'If the recipes give amounts, call that column "weight".'
        warnings.append(f"In every dish the ingredients count equally. {remedy}")
    for _, food in used_foods[used_foods["food"].map(get_name_key).isin(_DRINKS)].iterrows():
        tastes = [taste for taste in ("sweet", "salty") if food[taste] >= _DRINK_WARNING_THRESHOLD]
        if values := format_list(f"{taste} {format_number(food[taste])}" for taste in tastes):
            advice = "Use another food, or give your own values in the table of foods."
            if result.food_table.suggest_names(food["food"]) == [PLAIN_WATER]:
                advice = f'Did you mean "{PLAIN_WATER}"?'
            warnings.append(
                f'The table\'s "{food["food"]}" has {values}, unlike the plain drink: '
                f"its source may count powders or sweetened kinds. {advice}"
            )
    targets = result.tables["targets"]
    for taste in TASTES:
        if names := used_foods.loc[used_foods["unmeasured"].str.contains(taste), "food"].tolist():
            warning = f"No {TASTANT_KINDS[taste]} was measured in {format_list(names, 5)}"
            warning += f", so {taste} may be too low."
            is_unknown = targets["unmeasured"].str.contains(taste) & (targets[taste] == 0)
            if tracks := targets.loc[is_unknown, "track"].tolist():
                warning += f" It is unknown, and written as 0, for {format_list(tracks, 5)}."
            warnings.append(warning)
    return warnings


def format_dish_rows(result: FoodTargets, max_dishes: int) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield up to `max_dishes` dishes, each with its ingredients' rows and its target's."""
    recipes = result.tables["recipes"].groupby("dish")
    for target in result.tables["targets"].head(max_dishes).to_dict("records"):
        dish, rows = target["track"], []
        for row in recipes.get_group(dish).to_dict("records"):
            food, (first_choice, *fallbacks) = row["food"], row["ingredient"].split("|")
            # If water substitutes for a food without data, name both.
            if fallbacks and food == PLAIN_WATER and get_name_key(first_choice) != PLAIN_WATER:
                food = f"{first_choice.strip()} as {food}"
            name = f"{food} ({formatting.format_percent(row['share'])})"
            unmeasured = result.unmeasured_by_food.get(row["food"], "")
            rows.append([name, *(_format_contribution(row, taste, unmeasured) for taste in TASTES)])
        yield dish, [*rows, ["Target", *(format_target_value(target, taste) for taste in TASTES)]]


def format_target_value(target: Mapping[str, Any], taste: str) -> str:
    """Format `target[taste]`. Unlike a contribution, a measured 0 is printed as a number."""
    if taste in target["unmeasured"]:
        return _format_contribution(target, taste, target["unmeasured"])
    return format_number(target[taste])


def _format_contribution(row: Mapping[str, Any], taste: str, unmeasured: str) -> str:
    """Format `row[taste]`, with "?" appended if `unmeasured` names `taste`."""
    text = format_number(row[taste]) if row[taste] >= _MIN_PRINTED_VALUE else ""
    return f"{text}?" if taste in unmeasured else text or NO_VALUE


def format_methods_paragraph(result: FoodTargets, version: str, seed: int) -> str:
    food_table, targets = result.food_table, result.tables["targets"]
    sentences = [
        f"Targets on five tastes ({format_list(TASTES)}) were computed with Sonic Seasoning "
        f"{version} from a table of {format_count(len(food_table.foods), 'food')} [name the source "
        f"of its composition data].",
        _VECTOR_SENTENCES[food_table.method] if food_table.is_computed else _UNKNOWN_ORIGIN,
    ]
    if (recipes := result.tables.get("recipes")) is None:
        sentences.append(
            f"The targets were the {len(targets)} foods picked by farthest-point sampling and a "
            "local search for a maximum of the smallest Euclidean distance between two of them."
        )
    else:
        weighting = "equally" if _is_equally_weighted(recipes) else "by their shares of the recipe"
        foods = format_count(len(result.used_foods), "food")
        sentences.append(f"We blended {format_count(len(targets), 'recipe')} from {foods}.")
        sentences.append(_BLEND_SENTENCES[food_table.method].format(f"weighted {weighting}"))
    counts = {taste: targets["unmeasured"].str.contains(taste).sum() for taste in TASTES}
    if unmeasured_phrases := [f"{taste} in {count:,}" for taste, count in counts.items() if count]:
        sentences.append(
            f"Of the {format_count(len(targets), 'target')}, measurements were lacking for "
            f"{format_list(unmeasured_phrases)}; the missing part counted as 0."
        )
    if "comparison" in result.tables:
        sentences.append(
            "Agreement with the other targets was Spearman's ρ per taste, with 95% percentile "
            f"intervals from {RESAMPLES:,} resamples of the targets (seed {seed})."
        )
    return " ".join(sentences)


def format_targets_summary(result: FoodTargets) -> str:
    lines = [format_targets_headline(result)]
    if "recipes" in result.tables:
        table = [["What each ingredient adds", *TASTES]]
        for dish, (*ingredients, (_, *target)) in format_dish_rows(result, _MAX_PRINTED_DISHES):
            table.append([f"{dish:.44}", *target])
            table += [[f"  {name}", *contributions] for name, *contributions in ingredients]
        lines += ["", *align_columns(table)]
        if (omitted_count := len(result.tables["targets"]) - _MAX_PRINTED_DISHES) > 0:
            lines.append(f"and {format_count(omitted_count, 'more dish', 'more dishes')}")
        if result.has_unmeasured_tastes:
            lines.append(UNMEASURED_LEGEND)
    if warnings := list_warnings(result):
        lines += ["", *warnings]
    if result.options.compare:
        lines += format_agreement_lines(result.options.compare.name, result.tables["comparison"])
    return "\n".join(lines)
