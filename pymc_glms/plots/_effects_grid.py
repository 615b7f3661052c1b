"""The rows at which an effects plot predicts."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support import weighted
from pymc_glms.design.labels import plain_label
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.table import Table
from pymc_glms.effects.roles import ColumnRoles, holds_numbers
from pymc_glms.errors import ModelError, nearest, require_choice
from pymc_glms.plots import _style as style

MOST_LEVELS = 60
GRID_POINTS, SMOOTH_POINTS, SURFACE_POINTS = 60, 240, 30
# A number with more values than this gives its colours or panels to a few quantiles.
MOST_VALUES, QUANTILES = 8, (0.1, 0.5, 0.9)

# The columns along the axis, for the colours, and for the panels.
type Aesthetics = tuple[list[str], str | None, str | None]


class Grid:
    """Every combination of the plotted columns' values, with the other predictors held still.

    Attributes
    ----------
    frame
        The rows: `facet` varies slowest, then `by`, then the columns along the axis, `xs`.
    values
        What each plotted column takes.
    held
        Where the other predictors are. The frame has only those that ``at`` gave.
    followers
        For a column of levels, the predictors that keep the value that they have in each level.
    is_near_data
        False in the rows where a level's own spline would be extrapolated.
    continuous, is_surface
        Whether x is a line rather than a set of positions; and whether it is a plane.
    """

    def __init__(
        self,
        table: Table,
        roles: Sequence[ColumnRoles],
        aesthetics: Aesthetics,
        at: Mapping[str, list[Any]],
    ) -> None:
        predictors = list(dict.fromkeys(name for x in roles for name in x.predictors + x.bounds))
        self.table, self.predictors, (self.xs, self.by, self.facet) = table, predictors, aesthetics
        self.labelled = {name for x in roles for name in x.labels}
        self.discontinuous = {name for x in roles for name in x.discontinuous}
        plotted = [name for name in (self.facet, self.by, *self.xs) if name is not None]
        table.require_complete(plotted, "Every row needs a value to be placed.")
        if len(set(plotted)) < len(plotted):
            raise ModelError("A column can have only one of the roles x, by and facet.")
        for name in at:
            require_choice("column for at=", name, [*predictors, *plotted])
        self.smooth = {name for x in roles for name in x.smooth}
        self.continuous = len(self.xs) == 1 and self._is_a_line(self.xs[0])
        self.is_surface = len(self.xs) == 2 and all(
            self._is_a_line(x, 2 if x in self.smooth else MOST_VALUES) for x in self.xs
        )
        logged = {name for x in roles for name in x.logged if self.continuous or self.is_surface}
        self.scales = ["log" if name in logged else "linear" for name in self.xs]
        self.values = {name: self._values(name, at.get(name)) for name in plotted}
        self.frame = pd.DataFrame(product(*self.values.values()), columns=plotted, dtype=object)
        free = [name for name in predictors if name not in plotted and name not in at]
        for name in plotted:
            if name not in predictors:
                self._follow(name, free)
        given = {name: values[0] for name, values in at.items() if name not in plotted}
        self.given, self.frame = given, self.frame.assign(**given)
        self.followers = {
            name: followed
            for name in (self.facet, self.by, *given)
            if name in predictors and (followed := self._keep_own_values(name, free))
        }
        self.held = given | {name: self._typical(name) for name in free if name not in self.frame}
        self.is_near_data = np.ones(len(self.frame), dtype=bool)
        if self.continuous and self.xs[0] not in at:
            for name in filter(None, (self.facet, self.by)):
                if any((self.xs[0], name) in x.splines_by for x in roles):
                    self.is_near_data &= self._in_own_range(name)

    @property
    def ticks(self) -> list[str]:
        """A name for each position along the axis."""
        names = (style.value_names(self.values[x]) for x in self.xs)
        return ["/".join(cell) for cell in product(*names)]

    def positions(self, name: str | None) -> np.ndarray:
        """Which of a column's plotted values each fitted row is at or, for a number, nearest to."""
        if name is None:
            return np.zeros(len(self.table), dtype=int)
        values = self.values[name]
        if self._has_many_numbers(name):
            return np.abs(self.table.numbers(name)[:, None] - np.array(values)).argmin(axis=1)
        return self.table.factor(name).positions_in(list(map(plain_label, values)))

    def is_number(self, name: str) -> bool:
        """Whether the model reads a column as a measurement."""
        series = self.table.series(name)
        if name not in self.predictors and isinstance(series.dtype, pd.CategoricalDtype):
            return False
        return name not in self.labelled and holds_numbers(self.table, name)

    def _is_a_line(self, name: str, fewest: int = 2) -> bool:
        # Between the values of a column that the model compares, as in I(dose == 1), lies nothing.
        fewest = MOST_LEVELS if name in self.discontinuous else fewest
        return self._has_many_numbers(name, fewest)

    def _has_many_numbers(self, name: str, fewest: int = MOST_VALUES) -> bool:
        return self.is_number(name) and self.table.series(name).nunique() > fewest

    def _values(self, name: str, given: list[Any] | None) -> list[Any]:
        if (self.continuous or self.is_surface) and name in self.xs:
            return self._along(name, given)
        if not given and name not in self.xs and self._has_many_numbers(name):
            return self._quantiles(name)
        levels = given or self.table.seen_levels(name)
        if len(levels) > MOST_LEVELS:
            raise ModelError(
                f"{name!r} has {len(levels):,} values, and the limit is {MOST_LEVELS}. Choose some "
                f"with at={{{name!r}: [...]}}, or for a grouping use pg.plots.group_effects."
            )
        return levels

    def _along(self, name: str, given: list[Any] | None) -> list[Any]:
        count = SMOOTH_POINTS if name in self.smooth else GRID_POINTS
        count = SURFACE_POINTS if self.is_surface else count
        space = np.geomspace if self.scales[self.xs.index(name)] == "log" else np.linspace
        if given:
            ends = Table(pd.DataFrame({name: given})).numbers(name)
            if not np.ptp(ends) > 0:
                raise ModelError(f"{name!r} is on the axis, so at= needs a range, as in [0, 3].")
            space = space if ends.min() > 0 else np.linspace  # The model refuses these values.
            return space(ends.min(), ends.max(), count).tolist()
        if name in self.predictors and name not in self.discontinuous:
            values = self.table.numbers(name)
            return space(values.min(), values.max(), count).tolist()
        levels = sorted(self.table.seen_levels(name))
        kept = np.unique(np.linspace(0, len(levels) - 1, count).round().astype(int))
        return [levels[position] for position in kept]

    def _quantiles(self, name: str) -> list[Any]:
        values = self.table.numbers(name)
        found = np.quantile(values, QUANTILES, weights=self.table.weights, method="inverted_cdf")
        if len(set(found)) < len(QUANTILES):
            found = np.quantile(np.unique(values), QUANTILES, method="inverted_cdf")
        rounded = np.round(found, 1 - int(np.floor(np.log10(np.diff(found).min()))))
        inside = values.min() <= rounded.min() and rounded.max() <= values.max()
        is_smooth = name in self.predictors and name not in self.discontinuous
        return list(map(plain_label, rounded if is_smooth and inside else found))

    def _typical(self, name: str) -> Any:
        weights = self.table.weights
        if self.is_number(name):
            values = self.table.numbers(name)
            # Nothing lies between a few codes, such as 0 and 1.
            if name in self.discontinuous or len(np.unique(values)) <= MOST_VALUES:
                return plain_label(weighted.median(values, weights))
            mean = float(np.average(values, weights=weights))
            if np.isinf(mean):  # Some rows have no bound.
                return mean
            return mean if abs(mean) > 1e-12 * values.std() else 0.0  # A centred column's is 1e-17.
        return self.table.seen_levels(name)[
            np.bincount(self.table.factor(name).seen().codes, weights).argmax()
        ]

    def _in_own_range(self, name: str) -> np.ndarray:
        """Whether x is among the values that it has in the fitted rows of each level."""
        along, values = np.array(self.values[self.xs[0]]), pd.Series(self.table.numbers(self.xs[0]))
        ends = values.groupby(self.positions(name)).agg(["min", "max"])
        # A level that no row has is all extrapolation, and is asked for as such.
        ends = ends.reindex(range(len(self.values[name]))).fillna({"min": -np.inf, "max": np.inf})
        first = np.searchsorted(along, ends["min"])
        last = np.maximum(np.searchsorted(along, ends["max"], "right") - 1, first)
        level = pd.Index(self.values[name], dtype=object).get_indexer(self.frame[name])
        place = np.arange(len(self.frame)) % len(along)
        return (first[level] <= place) & (place <= last[level])

    def _keep_own_values(self, name: str, predictors: list[str]) -> list[str]:
        """Move the predictors that are constant within each level, and name them."""
        if self._has_many_numbers(name):
            return []
        levels, followed = list(map(plain_label, self.frame[name])), []
        for other in (x for x in predictors if x not in self.frame):
            mapping = value_in_each_level(self.table, other, name)
            if mapping and mapping.keys() >= set(levels):
                self.frame[other] = [mapping[level] for level in levels]
                followed.append(other)
        return followed

    def _follow(self, name: str, predictors: list[str]) -> None:
        """Move the predictors that a column outside the model determines."""
        argument = self.table.factor(name).seen()
        mappings = {other: _as_function(self.table, other, name) for other in predictors}
        if not any(mappings.values()):
            hint = nearest(name, self.predictors)
            raise ModelError(f"The model does not depend on {name!r}. {hint}")
        if not set(self.frame[name]) <= set(argument.levels):
            raise ModelError(f"{name!r} is not in the model, so it can take only its own values.")
        for other, mapping in mappings.items():
            if mapping:
                self.frame[other] = [mapping[value] for value in self.frame[name]]


def value_in_each_level(table: Table, name: str, by: str) -> dict[Any, Any] | None:
    """If a column varies, but never within a level of `by`."""
    if table.series(name).nunique() > table.series(by).nunique():
        return None
    values, levels = table.factor(name).seen(), table.factor(by).seen()
    first = distinct_rows([levels.codes, values.codes], len(table))[0]
    if len(first) > len(levels.levels) or len(values.levels) < 2:
        return None
    return {levels.levels[levels.codes[row]]: values.levels[values.codes[row]] for row in first}


def _as_function(table: Table, name: str, argument: str) -> dict[Any, Any] | None:
    """How one column follows from another, as ``contact_high`` does from ``contact``."""
    mapping = value_in_each_level(table, name, argument)
    if mapping is None or len(mapping) <= len(table) / 2:
        return mapping
    # If the argument's values hardly repeat, any column is a function of it by accident. Then a
    # column counts only if it always rises with the argument, or always falls.
    codes = np.column_stack([table.factor(x).codes for x in (argument, name)])
    steps = np.diff(np.unique(codes, axis=0)[:, 1])
    return mapping if np.all(steps > 0) or np.all(steps < 0) else None
