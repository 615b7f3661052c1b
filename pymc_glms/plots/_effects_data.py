"""The observations under an effects plot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pymc_glms.design.table import Table
from pymc_glms.graph.problem import Problem
from pymc_glms.plots import _style as style
from pymc_glms.plots._effects_grid import Grid
from pymc_glms.plots._outcome import per_trial


class Observations:
    """One point for each row, or for each row and label, with its panel, series and line."""

    def __init__(
        self, problem: Problem, table: Table, grid: Grid, data_by: str | None, by_label: bool
    ) -> None:
        response, rows = problem.design.response, problem.rows
        if data_by:
            table.require_complete([data_by], "Every row needs a value to be placed.")

        def positions(name: str | None) -> np.ndarray:
            return table.factor(name).seen().codes if name else np.zeros(rows.size, dtype=int)

        if grid.continuous:
            x = table.numbers(grid.xs[0])
        else:
            sizes = [len(grid.values[name]) for name in grid.xs]
            x = np.ravel_multi_index([positions(name) for name in grid.xs], sizes)
        y = per_trial(response, rows, rows["y"])
        if by_label and not response.several:
            y = 1.0 * (rows["y"][:, None] == np.arange(len(response.labels)))
        points = pd.DataFrame({"x": x, "panel": positions(grid.facet), "line": positions(data_by)})
        points["weight"] = rows.arrays.get("trials", 1.0)
        if by_label:
            points = pd.concat([points.assign(y=one, series=at) for at, one in enumerate(y.T)])
        else:
            points = points.assign(y=y, series=positions(grid.by))
        self.points, self.continuous, self.joined = points.dropna(), grid.continuous, bool(data_by)
        # Zeros and ones cannot be read as points, only as shares.
        indicators = problem.family.support.labels and (
            by_label or not problem.family.has_cutpoints
        )
        self.as_means = self.joined or indicators or not grid.continuous
        self.look: dict[str, Any] = {"marker": "o", "markersize": 4, "markeredgewidth": 0}
        self.look |= {"linewidth": 0.8, "alpha": 0.45} if self.joined else {"linestyle": "none"}

    @property
    def key(self) -> Line2D:
        """The legend's entry."""
        return Line2D([], [], color=style.DATA, **self.look)

    def draw(self, ax: Axes, panel: int, series: int, shade: str) -> None:
        """Draw one series of one panel."""
        points = self.points[(self.points["panel"] == panel) & (self.points["series"] == series)]
        if not self.as_means:
            alpha = float(np.clip(12 / np.sqrt(len(points) + 1), 0.1, 0.8))
            ax.plot(points["x"], points["y"], color=shade, alpha=alpha, **self.look)
            return
        cells = points["x"].to_numpy()
        if self.continuous and points["x"].nunique() > 12:
            cells = pd.qcut(cells, 8, labels=False, duplicates="drop")
        weighted = points[["x", "y"]].mul(points["weight"], axis=0).assign(weight=points["weight"])
        sums = weighted.groupby([points["line"].to_numpy(), cells]).sum()
        for _, line in sums[["x", "y"]].div(sums["weight"], axis=0).groupby(level=0):
            ax.plot(line["x"], line["y"], color=shade, zorder=2 if self.joined else 4, **self.look)
