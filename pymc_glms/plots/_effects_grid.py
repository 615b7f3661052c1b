"""The rows at which an effects plot predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Grid:
    """Every combination of the plotted columns' values, with the other predictors held still.

    Attributes
    ----------
    frame
        The rows. The first of `values` varies slowest.
    values
        What each plotted column takes.
    held
        Where the other predictors are.
    continuous
        Whether x is a line rather than a set of positions.
    """

    frame: pd.DataFrame
    values: dict[str, list[Any]]
    held: dict[str, Any]
    continuous: bool

    @classmethod
    def over(
        cls,
        table: Table,
        designs: Sequence[Design],
        splits: list[str],
        xs: list[str],
        at: Mapping[str, Any],
    ) -> "Grid":
        """`splits` are the columns for panels and colours, and `xs` those along the axis."""
        plotted = splits + xs
        predictors = list(
            dict.fromkeys(name for design in designs for name in design.predictor_columns)
        )
        table.require(plotted + predictors)
        table.refuse_missing(plotted, "Every row needs a value to be placed.")
        if len(set(plotted)) < len(plotted):
            raise ModelError("A column can have only one of the roles x, by and facet.")
        for name in at:
            require_choice(
                "predictor to hold with at=", name, (p for p in predictors if p not in plotted)
            )
        labelled = {name for design in designs for name in _label_columns(design)}

        def is_number(name: str) -> bool:
            return name not in labelled and table.factor(name).is_numeric

        factors = {name: table.factor(name).seen() for name in plotted}
        continuous = len(xs) == 1 and is_number(xs[0]) and len(factors[xs[0]].levels) > 2
        values = {}
        for name, factor in factors.items():
            values[name] = list(factor.levels)
            if continuous and name == xs[0]:
                if name in predictors:
                    numbers = table.numbers(name)
                    values[name] = np.linspace(numbers.min(), numbers.max(), GRID_POINTS).tolist()
                else:
                    kept = np.linspace(0, len(factor.levels) - 1, GRID_POINTS).round().astype(int)
                    values[name] = sorted(values[name][position] for position in set(kept))
            elif len(factor.levels) > MOST_LEVELS:
                raise ModelError(
                    f"{name!r} has {len(factor.levels):,} values; the limit here is {MOST_LEVELS}."
                )
        frame = pd.DataFrame(list(product(*values.values())), columns=plotted, dtype=object)
        for name in (name for name in plotted if name not in predictors):
            others = [other for other in predictors if other not in frame and other not in at]
            tied = {
                other: found
                for other in others
                if (found := _as_function(table.factor(other), factors[name]))
            }
            if not tied:
                raise ModelError(
                    f"The model does not depend on {name!r}. {nearest(name, predictors)}"
                )
            for other, mapping in tied.items():
                frame[other] = [mapping[value] for value in frame[name]]
        held = {}
        for name in (name for name in predictors if name not in frame):
            factor = table.factor(name)
            typical = (
                table.numbers(name).mean()
                if is_number(name)
                else factor.levels[np.bincount(factor.codes).argmax()]
            )
            frame[name] = held[name] = at.get(name, typical)
        return cls(frame, values, held, continuous)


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
