"""Summary text of `foods`, for the terminal and the report."""

import pandas as pd

from analysis.core.formatting import format_count, format_interval, format_list, format_number
from stimuli.food.equation import find_best_ratio
from stimuli.food.pipeline import FoodVectors


def format_foods_headline(result: FoodVectors) -> str:
    food_count = len(result.tables["foods"])
    used_row_count = result.row_count - result.tables["unused"]["rows"].sum()
    rows_text = f"{used_row_count:,} of {format_count(result.row_count, 'row')}"
    text = f"Vectors for {format_count(food_count, 'food')}, from {rows_text}."
    if no_vector_count := len(result.tables["foods_without_data"]):
        text += f" No vector for {no_vector_count:,} more"
        text += ", for which nothing in the source gives a taste."
    return text


def format_unused_reasons(result: FoodVectors) -> list[str]:
    lines = []
    for reason, rows in result.tables["unused"].groupby("reason", sort=False):
        examples = format_list([f"{subject:.40}" for subject in rows["what"] if subject], 3)
        line = f"{format_count(rows['rows'].sum(), 'row')}: {reason}"
        lines.append(f"{line} ({examples})" if examples else line)
    return lines


def describe_sweep(result: FoodVectors) -> str:
    curve, options = result.tables["sweep"], result.options
    ratios, objective, food_count = curve["ratio"], curve["objective"], curve.at[0, "foods"]
    span = f"from {ratios.min():g} to {ratios.max():g}"
    if objective.nunique() == 1:
        text = f"Every α/β {span} separates the food groups equally, as when one term is empty."
    elif (best_ratio := find_best_ratio(curve)) is None:
        end_ratio = ratios.max() if objective.iloc[-1] == objective.max() else ratios.min()
        text = f"The search found no optimum for α/β {span}: "
        text += f"the objective is highest at {end_ratio:g}, the edge of that range."
    else:
        text = f"Food groups separate best at α/β = {best_ratio:g}, of the ratios {span}."
    text += f" Every ratio was scored on the same {format_count(food_count, 'food')}: "
    text += "those with a group and a vector at every ratio."
    if ratios.min() > 0:
        text += " Too few foods have a vector at α = 0 to score that ratio."
    weights = f"α = {options.alpha:g} and β = {options.beta:g}"
    return f"{text} The vectors stay at {weights}; --alpha changes them."


def format_agreement_lines(label: str, agreements: pd.DataFrame) -> list[str]:
    """Return a blank line, a heading that names the reference `label`, and a line per taste."""
    lines = ["", f"Spearman with {label} (95% interval):"]
    for taste, n, rho, low, high, *_ in agreements.itertuples(index=False):
        lines.append(
            f"  {taste:<7}{format_number(rho):>6}  ({format_interval(low, high)}; n = {n})"
        )
    return lines


def format_foods_summary(result: FoodVectors) -> str:
    tables, lines = result.tables, [format_foods_headline(result)]
    if reasons := format_unused_reasons(result):
        lines += ["", "Not used (see unused.csv):", *(f"  {line}" for line in reasons)]
    if "sweep" in tables:
        lines += ["", describe_sweep(result)]
    if "panel" in tables:
        for scope, agreements in tables["panel"].groupby("foods", sort=False):
            lines += format_agreement_lines(f"the panel, {scope} foods", agreements)
        if unmatched_count := len(tables["panel_unmatched"]):
            text = f"No vector for {unmatched_count} of the panel's names: see panel_unmatched.csv."
            lines += ["", text]
    return "\n".join(lines)
