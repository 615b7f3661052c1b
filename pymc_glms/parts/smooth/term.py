"""What a smooth's call asks for, and the basis that it learns from the fitted table."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_glms.design.expansions import require_distinct, whole_option
from pymc_glms.design.labels import Label
from pymc_glms.design.response import Response
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import NUMBER, Invocation
from pymc_glms.parts.shared import spreads
from pymc_glms.parts.smooth import splines

FEWEST_KNOTS = 3
MOST_SURFACE_COLUMNS = 900
MOST_LEVELS = 50
BLOCK_ROWS = 4096
WIDEST_GAP = 40  # In interquartile ranges of the distinct values.

type Numbers = tuple[float, ...]


def _run(function: Callable[..., np.ndarray], *arguments: Any, **constants: Any) -> np.ndarray:
    """A block of rows at a time, which keeps the intermediate arrays small."""
    starts = range(0, max(len(arguments[0]), 1), BLOCK_ROWS)
    blocks = ([x[start : start + BLOCK_ROWS] for x in arguments] for start in starts)
    return np.concatenate([function(*block, **constants) for block in blocks])


@dataclass(frozen=True)
class SmoothTerm(SpecialTerm):
    """A curve, a curve that repeats, or a surface; for all rows, or for each level of `by`.

    Its columns are the lines, the penalised basis, and then those of `by`: its values, or an
    indicator for each of its `levels`.

    Attributes
    ----------
    gaps
        For each of its `axes`, the arguments of `close_gaps`.
    means, trends, units
        The arguments of `detrend`. They make the smooth average zero over the fitted rows, and its
        lines the ones that least squares would put through it. Files of format 2 have only `means`.
    is_departure
        Another smooth has the same axes, so this one's lines are penalised with the rest.
    shows_period
        Another smooth would have the same name.
    """

    function, synonyms, options = "s", ("te", "t2"), ("k", "period")
    knots: Numbers = ()
    means: Numbers = ()
    trends: Numbers = ()
    units: Numbers = (1.0,)
    second: Expression | None = None
    second_knots: Numbers = ()
    gaps: tuple[tuple[Numbers, Numbers], ...] = (((), ()),)
    period: float | None = None
    waves: int = 0
    by: Expression | None = None
    levels: tuple[Label, ...] = ()
    is_departure: bool = False
    shows_period: bool = False

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Any]]:
        """The options include `second` and `by`, which are variables."""
        keywords = dict(call.keywords)
        if "bs" in keywords:
            raise ModelError(
                f'{call.text} takes no bs. For a smooth that repeats, as bs = "cc" does, give '
                "its period: s(month, period = 12). For random effects, write (1 | g)."
            )
        others = [x for x in call.positional[1:] if not re.fullmatch(rf"[-+]?{NUMBER}|c\(.*", x)]
        if len(others) > 1:
            raise ModelError(f"{call.text} has too many columns. A smooth takes one or two.")
        texts = {"second": next(iter(others), None), "by": keywords.pop("by", None)}
        positional = (*call.positional[:1], *(x for x in call.positional[1:] if x not in others))
        variable, options = super().read(call._replace(positional=positional, keywords=keywords))
        period = options.get("period", 1.0)
        if not (isinstance(period, float) and 0 < period < math.inf):
            raise ModelError(f"In {call.text}, period must be a positive number, not {period!r}.")
        if others and "period" in options:
            raise ModelError(f"In {call.text}, only a smooth of one column can have a period.")
        return variable, options | {k: Expression.parse(x) for k, x in texts.items() if x}

    @classmethod
    def unlearned(cls, variable: Expression, options: dict[str, Any]) -> Self:
        """The term as far as its call can tell."""
        second, by, period = map(options.get, ("second", "by", "period"))
        return cls(variable, second=second, by=by, period=period)

    @classmethod
    def variables_in(cls, call: Invocation) -> tuple[Expression, ...]:
        return cls.unlearned(*cls.read(call)).variables

    @classmethod
    def implied(
        cls, call: Invocation, calls: Sequence[Invocation], variables: Variables
    ) -> tuple[Expression, ...]:
        """A curve averages zero, so a slope that varies needs its average beside it."""
        by = cls.read(call)[1].get("by")
        smooths = (cls.unlearned(*cls.read(x)) for x in calls if cls.kinds[x.function] is cls)
        has_line = any(by in x.axes and not (x.by or x.period) for x in smooths)
        return (by,) if by and variables.levels(by) is None and not has_line else ()

    def beside(self, terms: Sequence[SpecialTerm]) -> Self:
        smooths = [x for x in terms if isinstance(x, SmoothTerm) and {*x.axes} == {*self.axes}]
        if self.period:
            return replace(
                self, shows_period=len({x.period for x in smooths if x.by == self.by}) > 1
            )
        curves = [x for x in smooths if not x.period and (x.levels or not x.by)]
        if self.levels and self is not min(curves, key=lambda x: bool(x.by)):
            return replace(self, is_departure=True, units=(1.0,) * len(self.units))
        return self

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        term, weights = cls.unlearned(variable, options), variables.table.weights
        term = replace(term, levels=term._learn_levels(variables))
        if term.second and variables.levels(term.second) is not None:
            x, f = (axis.text for axis in term.axes)
            raise DataError(
                f"{f!r} holds labels. For a curve for each, write {f} + s({x}, by = {f})."
            )
        values = [variables.numbers(axis) for axis in term.axes]
        distinct = [_distinct(x, term.period) for x in values]
        # With too many knots for its rows, a curve could pass through every measurement.
        rows = math.inf if response.family.support.discrete else weights.sum()
        counts = term._knot_counts(options.get("k"), distinct, rows)
        if term.period:
            term = replace(term, waves=counts[0] // 2, units=())
        else:
            gaps = tuple(map(_vast_gaps, distinct))
            knots = list(map(_place_knots, distinct, gaps, counts))
            units = [float(np.std(x)) for x in knots]
            term = replace(term, gaps=gaps, knots=knots[0], units=tuple(units))
            if term.second:
                term = replace(term, second_knots=knots[1], units=(*units, math.prod(units)))
        columns = term._basis(values, _run)
        means = np.average(columns, axis=0, weights=weights)
        lines, basis = np.hsplit(columns - means, [len(term.units)])
        trends = np.linalg.pinv(lines * np.sqrt(weights[:, None])) * np.sqrt(weights) @ basis
        return replace(term, means=tuple(means.tolist()), trends=tuple(trends.ravel().tolist()))

    def _learn_levels(self, variables: Variables) -> tuple[Label, ...]:
        if self.by is None:
            return ()
        levels, name = variables.levels(self.by), self.by.text
        if levels is None:
            return ()
        if len(levels) > MOST_LEVELS:
            raise DataError(
                f"{self.name} would be {len(levels):,} smooths, and the limit is {MOST_LEVELS}. "
                f"For so many groups, write {self.stem} + (1 + {self.variable.text} | {name})."
            )
        for axis in () if self.period else self.axes:
            ranges = (
                pd.Series(variables.numbers(axis)).groupby(variables.codes(self.by)).agg(np.ptp)
            )
            if flat := [levels[code] for code in ranges.index[ranges == 0]]:
                raise DataError(
                    f"{axis.text!r} has one value where {name!r} is {first_few(flat)}, so "
                    f"{self.name} has no curve there. Merge such levels, or drop their rows."
                )
        return levels

    def _knot_counts(self, asked: Any, distinct: Sequence[np.ndarray], rows: float) -> list[int]:
        """By default there are so many that the penalty limits the curve, and not their number."""
        curves = len(self.levels) or 1
        if asked is None:
            for values in distinct:
                require_distinct(self.name, values, FEWEST_KNOTS)
            points = max(map(len, distinct)) / curves
            if self.second:
                wanted = min(np.clip(points ** (1 / 3), 8, 14), math.sqrt(rows / curves / 2))
            else:
                wanted = min(np.clip(2 * math.sqrt(points), 30, 80), max(rows / curves / 3, 5))
            return [min(max(round(wanted), FEWEST_KNOTS), len(values)) for values in distinct]
        listed = asked if self.second and isinstance(asked, tuple) else [asked] * len(distinct)
        counts = [whole_option(self.name, "k", count, FEWEST_KNOTS) for count in listed]
        if len(counts) != len(distinct) or math.prod(counts) > MOST_SURFACE_COLUMNS:
            raise ModelError(
                f"In {self.name}, k counts the knots along each column, as in k = 8 or "
                f"k = c(12, 5). Their product may be at most {MOST_SURFACE_COLUMNS}."
            )
        for values, count in zip(distinct, counts, strict=True):
            require_distinct(f"{self.name} with k = {count}", values, count)
        return counts

    def encode(self, variables: Variables) -> np.ndarray:
        columns = self.columns([variables.numbers(axis) for axis in self.axes])
        if self.by is None:
            return columns
        if not self.levels:
            return np.column_stack([columns, variables.numbers(self.by)])
        return np.hstack([columns, np.eye(len(self.levels))[variables.codes(self.by)]])

    def columns(self, values: Sequence[Any], run: Callable[..., Any] = _run) -> Any:
        """The lines and the basis at some values of its axes. Another `run` writes source."""
        return self.detrended(self._basis(values, run), run)

    def detrended(self, basis: Any, run: Callable[..., Any] = _run) -> Any:
        """The same, from the plain columns of the basis."""
        trends = self.trends or (0.0,) * len(self.units) * sum(self.block_sizes)
        return run(splines.detrend, basis, means=self.means, trends=trends, units=self.units)

    def _basis(self, values: Sequence[Any], run: Callable[..., Any]) -> Any:
        if self.period:
            return run(splines.periodic_columns, *values, period=self.period, waves=self.waves)
        margins, all_knots = [], (self.knots, self.second_knots)
        for x, knots, (edges, moves) in zip(values, all_knots, self.gaps, strict=False):
            near = run(splines.close_gaps, x, edges=edges, moves=moves) if edges else x
            margins.append(run(splines.spline_columns, near, knots=knots))
        return run(splines.surface_columns, *margins) if self.second else margins[0]

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        lines = encoded[:, : self.n_lines]
        if self.by is None:
            return lines
        return np.hstack([lines * x[:, None] for x in encoded[:, len(self.means) :].T])

    @property
    def n_lines(self) -> int:
        """How many of its columns have plain slopes."""
        return 0 if self.is_departure else len(self.units)

    @property
    def block_sizes(self) -> list[int]:
        """How many penalised coefficients share each ``sds``."""
        if self.period:
            return [2 * self.waves]
        first, second = len(self.knots) - 2, len(self.second_knots) - 2
        lines = len(self.units) - self.n_lines
        return [lines + 2 * first, 2 * second, first * second] if self.second else [lines + first]

    @property
    def axes(self) -> tuple[Expression, ...]:
        """The one or two variables that it is smooth in."""
        return (self.variable, self.second) if self.second else (self.variable,)

    @property
    def variables(self) -> tuple[Expression, ...]:
        return (*self.axes, self.by) if self.by else self.axes

    @property
    def stem(self) -> str:
        """Its name without `by`, such as ``s(x, z)``."""
        period = f"[{self.period:g}]" if self.shows_period else ""
        return f"s({', '.join(axis.text for axis in self.axes)}){period}"

    @property
    def name(self) -> str:
        return f"{self.stem}:{self.by.text}" if self.by else self.stem


def _distinct(values: np.ndarray, period: float | None) -> np.ndarray:
    """The values in order, less those that differ from another only by rounding or by periods."""
    if period:
        return np.unique(np.round(1e7 * (values - values.min()) / period) % 1e7)
    ordered = np.unique(values)
    rounding = 1e-8 * spreads.step(values, np.ones(len(values)))
    return ordered[np.diff(ordered, prepend=-np.inf) > rounding]


def _vast_gaps(distinct: np.ndarray) -> tuple[Numbers, Numbers]:
    """How to shrink outlying gaps, which would make the basis ill-conditioned and set its scale."""
    lower, middle, upper = np.quantile(distinct, [0.25, 0.5, 0.75], method="nearest")
    excess = np.maximum(np.diff(distinct) - WIDEST_GAP * (upper - lower), 0)
    # Values move towards the middle, from either side, so that most stay exactly where they are.
    below, above = np.split(excess, [np.searchsorted(distinct, middle)])
    moves = np.concatenate([below[::-1].cumsum()[::-1], [0], -above.cumsum()])
    edges = np.union1d(np.flatnonzero(excess), np.flatnonzero(excess) + 1)
    return tuple(distinct[edges].tolist()), tuple(moves[edges].tolist())


def _place_knots(distinct: np.ndarray, gaps: tuple[Numbers, Numbers], count: int) -> Numbers:
    near = splines.close_gaps(distinct, *gaps) if gaps[0] else distinct
    knots = np.quantile(near, np.linspace(0, 1, count))
    # Knots closer than this would leave the penalty with too few digits.
    closest = 1e-4 * np.ptp(knots)
    return tuple((knots[0] + np.append(0, np.maximum(np.diff(knots), closest).cumsum())).tolist())
