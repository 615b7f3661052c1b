"""The rows at which an effects plot predicts."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.design import Design
from pymc_glms.design.labels import Factor
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError, nearest, require_choice

MOST_LEVELS = 30
GRID_POINTS = 60


class Grid:
    """Every combination of the plotted columns' values, with the other predictors held still.

    Attributes
    ----------
    frame
        The rows: `facet` varies slowest, then `by`, then the columns along the axis, `xs`.
    values
        What each plotted column takes.
    held
        Where the other predictors are.
    continuous
        Whether x is a line rather than a set of positions.
    """

    def __init__(
        self,
        table: Table,
        designs: Sequence[Design],
        xs: list[str],
        by: str | None,
        facet: str | None,
        at: Mapping[str, Any],
    ) -> None:
        self.table, self.xs, self.by, self.facet = table, xs, by, facet
        self.predictors = list(dict.fromkeys(x for one in designs for x in one.predictor_columns))
        self.labelled = {name for design in designs for name in _label_columns(design)}
        plotted = [name for name in (facet, by, *xs) if name]
        table.require(plotted + self.predictors)
        table.require_complete(plotted, "Every row needs a value to be placed.")
        if len(set(plotted)) < len(plotted):
            raise ModelError("A column can have only one of the roles x, by and facet.")
        free = [name for name in self.predictors if name not in plotted]
        for name in at:
            require_choice("predictor to hold with at=", name, free)

        self.continuous = len(xs) == 1 and self._is_number(xs[0]) and len(self._levels(xs[0])) > 2
        self.values = {name: self._values(name) for name in plotted}
        self.frame = pd.DataFrame(product(*self.values.values()), columns=plotted, dtype=object)
        for name in plotted:
            if name not in self.predictors:
                self._follow(name, [other for other in free if other not in at])
        self.held = {x: at.get(x, self._typical(x)) for x in free if x not in self.frame}
        self.frame = self.frame.assign(**self.held)

    @property
    def ticks(self) -> list[str]:
        """A name for each position along the axis."""
        return ["/".join(map(str, cell)) for cell in product(*(self.values[x] for x in self.xs))]

    def _levels(self, name: str) -> list[Any]:
        return list(self.table.factor(name).seen().levels)

    def _is_number(self, name: str) -> bool:
        return name not in self.labelled and self.table.factor(name).is_numeric

    def _values(self, name: str) -> list[Any]:
        levels = self._levels(name)
        if not (self.continuous and name in self.xs):
            if len(levels) > MOST_LEVELS:
                raise ModelError(
                    f"{name!r} has {len(levels):,} values; the limit is {MOST_LEVELS}."
                )
            return levels
        if name in self.predictors:
            return np.linspace(min(levels), max(levels), GRID_POINTS).tolist()
        kept = np.linspace(0, len(levels) - 1, GRID_POINTS).round().astype(int)
        return sorted(levels[position] for position in set(kept))

    def _typical(self, name: str) -> Any:
        if self._is_number(name):
            return self.table.numbers(name).mean()
        factor = self.table.factor(name)
        return factor.levels[np.bincount(factor.codes).argmax()]

    def _follow(self, name: str, predictors: list[str]) -> None:
        """Move the predictors that a column outside the model determines."""
        argument = self.table.factor(name).seen()
        mappings = {other: _as_function(self.table.factor(other), argument) for other in predictors}
        if not any(mappings.values()):
            hint = nearest(name, self.predictors)
            raise ModelError(f"The model does not depend on {name!r}. {hint}")
        for other, mapping in mappings.items():
            if mapping:
                self.frame[other] = [mapping[value] for value in self.frame[name]]


def _label_columns(design: Design) -> list[str]:
    factors = [x for p in design.predictors.values() for group in p.groups for x in group.factors]
    return [
        name for expression in (*design.learned.levels, *factors) for name in expression.columns
    ]


def _as_function(result: Factor, argument: Factor) -> dict[Any, Any] | None:
    """How one column follows from another, as ``contact_high`` does from ``contact``."""
    pairs = np.unique(np.column_stack([argument.codes, result.codes]), axis=0)
    if len(pairs) > len(argument.levels):
        return None
    # When no value of the argument repeats, every column is a function of it. Only order tells.
    steps = np.diff(pairs[:, 1])
    if len(pairs) > len(argument.codes) / 2 and not (np.all(steps > 0) or np.all(steps < 0)):
        return None
    return {argument.levels[a]: result.levels[b] for a, b in pairs}
