"""Conversion of targets and a corpus's labels to a common scale."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analysis.core.errors import InputError, Problem
from analysis.core.inference import Array
from stimuli.matching.inputs import MatchOptions, ScaleRange

# The targets' file and the corpus's first file, for error messages.
InputFiles = tuple[Path, Path]

# The maximum error in the sum of five shares that were rounded to two decimals.
_SUM_TOLERANCE = 0.0251
# Predicted labels may exceed their scale by up to this fraction of its length.
_LABEL_RANGE_TOLERANCE = 0.25
# Rating scales end at 11 or below, so only a larger value implies a scale of 0–100.
_MAX_RATING_SCALE_POINT = 11


@dataclass(frozen=True)
class TasteSpace:
    """Targets and labels (NaN where unusable) in the same units, as offsets from `minimum`."""

    targets: Array
    labels: Array
    minimum: float
    max_distance: float
    explanation: str

    def compute_compatibility(self, euclidean_distance: Any) -> Any:
        return 100 * (1 - euclidean_distance / self.max_distance)


def _detect_range(
    values: Array, explicit_range: ScaleRange | None, tolerance: float, file: Path, option: str
) -> ScaleRange:
    min_value, max_value = np.nanmin(values), np.nanmax(values)
    for low, high in [explicit_range] if explicit_range else [(0, 1), (0, 100)]:
        margin = (tolerance + 1e-9) * (high - low)
        is_in_range = low - margin <= min_value and max_value <= high + margin
        if is_in_range and (explicit_range or high == 1 or max_value > _MAX_RATING_SCALE_POINT):
            return low, high
    message = f"The tastes run from {min_value:g} to {max_value:g}, "
    if explicit_range:
        message += f"which is outside {explicit_range[0]:g} to {explicit_range[1]:g}."
    else:
        message += "which does not identify their scale."
    raise InputError(Problem(message, f"Correct them, or give its ends, as in {option} 1-7.", file))


def build_taste_space(
    targets: Array, labels: Array, files: InputFiles, options: MatchOptions
) -> TasteSpace:
    """Map intensities onto the corpus's scale, or normalise both sides if either sums to 1 or 100.

    The result has the leading columns, `options.tastes`. The others only inform scale detection.
    """
    width = len(options.tastes)
    target_range, corpus_range = options.target_range, options.corpus_range
    low, high = _detect_range(
        labels[:, :width], corpus_range, _LABEL_RANGE_TOLERANCE, files[1], "--corpus-range"
    )
    target_low, target_high = _detect_range(targets, target_range, 0, files[0], "--target-range")
    target_scale, corpus_scale = f"{target_low:g} to {target_high:g}", f"{low:g} to {high:g}"
    targets, labels = (targets - target_low) / (target_high - target_low), labels - low
    has_labels = np.isfinite(labels).any(axis=0)
    text = ""
    if not target_range and has_labels.sum() > 1:
        if _has_unit_sums(targets, target_high):
            text = f"Every target sums to {target_high:g}, so they were read as shares. "
            text += f"Each segment's labels ({corpus_scale}) were made to sum to 1"
        elif not corpus_range and _has_unit_sums(labels[:, has_labels] / high, high):
            text = f"Every segment's labels sum to {high:g}, so they were read as shares. "
            text += f"Each target's tastes ({target_scale}) were made to sum to 1"
    if text:
        if not has_labels.sum() == width == targets.shape[1]:
            text += f", over the {has_labels.sum()} tastes in both"
        text += f", so the longest distance is √{min(width, 2)}."
        targets = np.nan_to_num(_normalize_to_shares(targets[:, has_labels]))
        labels = _normalize_to_shares(np.maximum(labels[:, has_labels], 0))
        return TasteSpace(targets[:, :width], labels[:, :width], 0, min(width, 2) ** 0.5, text)
    text = f"The targets were read on a scale of {target_scale}"
    if (target_low, target_high) == (low, high):
        text += ", which is the corpus's too"
    else:
        text += f" and mapped linearly onto the corpus's, {corpus_scale}"
    span = high - low
    text += f", so the longest distance is {'' if span == 1 else f'{span:g} × '}√{width}."
    return TasteSpace(targets[:, :width] * span, labels[:, :width], low, span * width**0.5, text)


def _normalize_to_shares(values: Array) -> Array:
    totals = values.sum(axis=1, keepdims=True)
    return values / np.where(totals > 0, totals, np.nan)


def _has_unit_sums(unit_values: Array, scale_maximum: float) -> bool:
    totals = unit_values.sum(axis=1)
    deviations = np.abs(totals[np.isfinite(totals)] - 1)
    # With fewer than three rows, intensities often sum to about 100 by chance.
    tolerance = 1e-3 if scale_maximum == 100 and len(deviations) < 3 else _SUM_TOLERANCE
    return bool(len(deviations) and (deviations < tolerance).all())
