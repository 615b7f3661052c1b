"""A formula's variables, evaluated on one table with what was learned from the fitted one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.labels import Factor, Label
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, first_few
from pymc_glms.formulas.expressions import Expression


@dataclass
class Learned:
    """What new data must share with the fitted data."""

    constants: dict[Any, Any] = field(default_factory=dict)
    levels: dict[Expression, tuple[Label, ...]] = field(default_factory=dict)


class Variables:
    """Evaluates each variable once. While `fitting`, it fills in `learned`."""

    def __init__(self, table: Table, learned: Learned, *, fitting: bool) -> None:
        self.table, self.learned, self.fitting = table, learned, fitting
        self._codes: dict[Expression, np.ndarray] = {}

    def numbers(self, expression: Expression) -> np.ndarray:
        """Finite values."""
        values = expression.evaluate(self.table, self.learned.constants, self.fitting)
        if (bad := ~np.isfinite(values)).any():
            inputs = first_few(self.table.series(expression.columns[0])[bad])
            raise DataError(
                f"{expression.text} is not finite in {self.table.rows(bad)}, where "
                f"{expression.columns[0]!r} is {inputs}. Correct or drop those rows: a value "
                "under log() must be positive."
            )
        return values

    def factor(self, expression: Expression) -> Factor:
        """The values as labels."""
        if expression.column is not None:
            return self.table.factor(expression.column)
        return Factor.of(expression.text, pd.Series(self.numbers(expression)))

    def levels(self, expression: Expression) -> tuple[Label, ...] | None:
        """A predictor's levels, or None if it is numeric."""
        if self.fitting and expression not in self.learned.levels and self._is_factor(expression):
            factor = self.factor(expression).seen()
            factor.refuse_respellings()
            if len(factor.levels) < 2:
                raise DataError(
                    f"{expression.text!r} has only one level, {factor.levels[0]!r}. "
                    "Remove it from the formula."
                )
            self.learned.levels[expression] = factor.levels
        return self.learned.levels.get(expression)

    def codes(self, expression: Expression) -> np.ndarray:
        """Each row's position among a predictor's fitted levels."""
        if expression not in self._codes:
            self._codes[expression] = self.positions(expression, self.learned.levels[expression])
        return self._codes[expression]

    def positions(self, expression: Expression, levels: tuple[Label, ...]) -> np.ndarray:
        """Each row's position among `levels`; any other label is refused."""
        factor = self.factor(expression)
        positions = factor.positions_in(levels)
        if (unseen := positions < 0).any():
            labels = (factor.levels[code] for code in np.unique(factor.codes[unseen]))
            raise DataError(
                f"{expression.text!r} has the level {first_few(labels)} in "
                f"{self.table.rows(unseen)}, which the fitted data did not have. "
                f"The levels are {first_few(levels, 20)}."
            )
        return positions

    def _is_factor(self, expression: Expression) -> bool:
        if expression.wrapper == "C":
            return True
        return expression.column is not None and self.table.is_factor(expression.column)
