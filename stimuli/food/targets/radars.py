"""The targets as radars, like the paper's Figure 2."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.core.inference import Array
from analysis.core.names import TASTES
from analysis.perception.figures.radars import Radars


class TargetRadars(Radars):
    """One outline per target. Zero is offset from the centre, so a single taste has an area."""

    def __init__(self, targets: pd.DataFrame) -> None:
        names = targets["track"].str.replace("_", " ")
        labels = [f"{number}.\N{NO-BREAK SPACE}{name}" for number, name in enumerate(names, 1)]
        rows = targets.assign(label=labels).melt(["track", "label"], TASTES, "scale", "z")
        super().__init__(rows.assign(target_z=np.nan))
        self.limit = max(math.ceil(10 * rows["z"].max() - 1e-9), 1) / 10

    def compute_outlines(self, matrix: pd.DataFrame) -> list[Array]:
        return super().compute_outlines(1.7 * matrix - 0.7 * self.limit)

    @property
    def caption(self) -> str:
        return f"Each target, from 0 near the centre to {self.limit:g} at the rim."

    def draw_figure(self) -> Figure:
        figure = super().draw_figure()
        figure.legends.clear()
        return figure
