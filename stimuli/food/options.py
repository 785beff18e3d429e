"""Options of `foods` and `targets`. No third-party library is imported, so `--help` stays fast."""

from dataclasses import dataclass
from pathlib import Path

METHODS = ("paper", "dose")
# The paper's weights in equation 1.
ALPHA, BETA = 0.4, 1.0


@dataclass(frozen=True)
class FoodOptions:
    method: str
    alpha: float
    beta: float
    sweep: bool
    seed: int


@dataclass(frozen=True)
class TargetOptions:
    """The values of the `targets` options. Exactly one of `recipes` and `span` is set."""

    recipes: Path | None = None
    span: int | None = None
    equal_weights: bool = False
    compare: Path | None = None
    seed: int = 1
