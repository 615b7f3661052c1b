"""A formula's variables, evaluated on one table with what was learned from the fitted one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design import expansions
from pymc_glms.design.labels import Factor, Label, label_key, plain_label
from pymc_glms.design.matrices import Matrix
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, first_few, nearest
from pymc_glms.formulas.expressions import Expression

LOGICAL_LEVELS = ("False", "True")


@dataclass
class Learned:
    """What new data must share with the fitted data.

    Attributes
    ----------
    constants
        The mean and spread for each use of ``center`` or ``scale``.
    levels, logical
        Each factor's levels, the baseline first; and the variables that are true or false.
    bases
        For each basis, the function that makes its columns, and that function's arguments.
    matrices
        Those that were given with the model, by name.
    baseline
        What a baseline hazard takes from the fitted times: see ``design/follow_up.py``.
    """

    constants: dict[Any, Any] = field(default_factory=dict)
    levels: dict[Expression, tuple[Label, ...]] = field(default_factory=dict)
    logical: list[Expression] = field(default_factory=list)
    bases: dict[Expression, tuple[str, dict[str, Any]]] = field(default_factory=dict)
    matrices: dict[str, Matrix] = field(default_factory=dict)
    baseline: dict[str, Any] = field(default_factory=dict)


class Variables:
    """Evaluates each variable once. While `fitting`, it fills in `learned`."""

    def __init__(self, table: Table, learned: Learned, *, fitting: bool) -> None:
        self.table, self.learned, self.fitting = table, learned, fitting
        self._known: dict[Expression, np.ndarray] = {}

    def numbers(self, expression: Expression, excused: np.ndarray | bool = False) -> np.ndarray:
        """Values that are finite, but for the rows that are `excused`."""
        values = expression.evaluate(self.table, self.learned.constants, self.fitting)
        if (bad := ~(np.isfinite(values) | excused)).any():
            if not expression.columns:
                raise DataError(f"{expression.text} is not finite.")
            inputs = first_few(self.table.series(expression.columns[0])[bad])
            raise DataError(
                f"{expression.text} is not finite in {self.table.rows(bad)}, where "
                f"{expression.columns[0]!r} is {inputs}. A value under log() must be "
                "positive. Correct those rows, or drop any with no exposure. If zeros are real, "
                "use log1p() of a predictor, or a hurdle family for the outcome itself."
            )
        return values

    def factor(self, expression: Expression) -> Factor:
        """The values as labels."""
        if expression.column is not None:
            return self.table.factor(expression.column)
        return Factor.of(expression.text, pd.Series(self.numbers(expression)))

    def levels(self, expression: Expression) -> tuple[Label, ...] | None:
        """A predictor's levels, or None if it is numeric."""
        if self.fitting and expression not in self.learned.levels:
            if self.is_logical(expression):
                self.learned.logical.append(expression)
                self.learned.levels[expression] = LOGICAL_LEVELS
            elif self._is_factor(expression):
                self.learned.levels[expression] = self._learn_levels(expression)
        return self.learned.levels.get(expression)

    def basis(self, expression: Expression) -> np.ndarray:
        """The columns of ``poly``, ``ns`` or ``bs``."""
        if expression not in self._known:
            values, learned = self.numbers(expression), self.learned.bases
            if self.fitting:
                learned[expression] = expansions.learn_basis(expression, values, self.table.weights)
            function, arguments = learned[expression]
            self._known[expression] = expansions.FUNCTIONS[function](values, **arguments)
        return self._known[expression]

    def piece(self, expression: Expression, level: Label | None) -> np.ndarray:
        """A variable's values, one level's indicator, or one column of a basis."""
        if level is None:
            return self.numbers(expression)
        if expansions.is_basis(expression):
            return self.basis(expression)[:, int(level) - 1]
        return self.codes(expression) == self.learned.levels[expression].index(level)

    def codes(self, expression: Expression) -> np.ndarray:
        """Each row's position among a predictor's fitted levels."""
        if expression not in self._known:
            logical = expression in self.learned.logical
            levels = (0, 1) if logical else self.learned.levels[expression]
            self._known[expression] = self.positions(expression, levels)
        return self._known[expression]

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

    def _learn_levels(self, expression: Expression) -> tuple[Label, ...]:
        factor = self.factor(expression).seen()
        factor.refuse_respellings()
        if len(factor.levels) < 2:
            raise DataError(
                f"{expression.text!r} has only one level, {factor.levels[0]!r}. "
                "Remove it from the formula."
            )
        if (baseline := dict(expression.options).get("ref")) is None:
            return factor.levels
        wanted = label_key(plain_label(baseline))
        if wanted not in map(label_key, factor.levels):
            hint = nearest(wanted, map(str, factor.levels))
            raise DataError(f"{expression.text} has no level {wanted!r} for its baseline. {hint}")
        return tuple(sorted(factor.levels, key=lambda level: label_key(level) != wanted))

    def is_logical(self, expression: Expression) -> bool:
        """Whether a variable is true or false, which R codes as a factor."""
        if expression.wrapper:
            return False
        if expression.column is None:
            return expression.is_comparison
        return self.table.is_logical(expression.column)

    def _is_factor(self, expression: Expression) -> bool:
        if expression.wrapper:
            return expression.wrapper == "C"
        return expression.column is not None and self.table.is_factor(expression.column)
