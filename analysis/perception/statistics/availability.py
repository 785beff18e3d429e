"""Helpers for estimates that may be `Unavailable`."""

from collections.abc import Callable, Mapping
from typing import Any

from analysis.core.inference import Unavailable, try_estimate

NO_RESIDUAL = "The ratings leave no unexplained variation from which to estimate uncertainty."


def select_available[K, T](estimates: Mapping[K, T | Unavailable]) -> dict[K, T]:
    return {key: item for key, item in estimates.items() if not isinstance(item, Unavailable)}


def try_estimate_row[*A](estimator: Callable[[*A], dict[str, Any]], *args: *A) -> dict[str, Any]:
    """Return the table row from `estimator`, or {"reason": ...} if it is not estimable."""
    row = try_estimate(estimator, *args)
    return {"reason": row.reason} if isinstance(row, Unavailable) else row
