"""Blocks of rows: normal residuals that are correlated within a unit, such as a patient.

A term gives each row a unit and a position in it, such as a visit. Its part gives the correlations
of the positions. The graph here and the conditionals of ``problem/conditionals.py`` follow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pymc_glms.design.rows import Rows, distinct_rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import split_outside_brackets
from pymc_glms.parts.base import Part, RowWise, TermPart
from pymc_glms.parts.shared.forms import Builder, DataSource, Prediction
from pymc_glms.parts.shared.joining import Row

# A gap this near to a whole number is that number, but for rounding.
ROUNDING = 1e-6
# The mean and the sd of a row's standardised residual, given those of other rows.
GIVEN = ("residual.mean", "residual.sd")


@dataclass(frozen=True)
class Units:
    """Rows sorted by unit, and then by position. `order` has their places in the table.

    A gap that is within `slack` of one or more whole steps counts as those.
    """

    order: np.ndarray
    unit: np.ndarray
    position: np.ndarray
    slack: float

    @classmethod
    def of(cls, position: np.ndarray, unit: np.ndarray, slack: float = ROUNDING) -> "Units":
        """From arrays in the table's order."""
        order = np.lexsort((position, unit))
        return cls(order, unit[order], position[order], slack)

    def take(self, kept: np.ndarray) -> "Units":
        """Some of the sorted rows."""
        return Units(self.order[kept], self.unit[kept], self.position[kept], self.slack)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's unit, in the order of a whole table."""
        return self.unit[np.argsort(self.order)].astype(int)

    @cached_property
    def follows(self) -> np.ndarray:
        """Whether each row has an earlier one in its unit."""
        return np.diff(self.unit, prepend=np.nan) == 0

    @cached_property
    def gaps(self) -> np.ndarray:
        """From the row before; zero in a unit's first row."""
        gaps = np.diff(self.position, prepend=0.0) * self.follows
        whole = np.rint(gaps)
        return np.where(np.abs(gaps - whole) < np.where(whole, self.slack, ROUNDING), whole, gaps)

    @property
    def repeats(self) -> np.ndarray:
        """Whether each row has the unit and the position of the row before."""
        return self.follows & (self.gaps == 0)

    @cached_property
    def patterns(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each set of positions that some units have, and their sorted rows as (unit, position)."""
        starts = np.flatnonzero(~self.follows)
        seen = np.zeros((len(starts), int(self.position.max()) + 1), dtype=bool)
        seen[np.cumsum(~self.follows) - 1, self.position.astype(int)] = True
        first, pattern = distinct_rows([seen], len(seen))
        return [
            (np.flatnonzero(own), starts[pattern == at, None] + np.arange(own.sum()))
            for at, own in enumerate(seen[first])
        ]


@dataclass(frozen=True)
class WithinUnits(SpecialTerm):
    """A term whose two columns are each row's position, and a number for its unit.

    Attributes
    ----------
    groups
        The factors whose combinations are the units.
    """

    joins_rows = True

    groups: tuple[Expression, ...]

    def positions(self, variables: Variables) -> np.ndarray:
        """Of each row. A mean needs none, so one that the term cannot place is NaN."""
        raise NotImplementedError

    @staticmethod
    def parse(position: str, unit: str | None) -> tuple[Expression, ...]:
        """The variables of its two arguments."""
        groups = split_outside_brackets(unit, ":") if unit else []
        return tuple(map(Expression.parse, [position, *groups]))

    @property
    def variables(self) -> tuple[Expression, ...]:
        return (self.variable, *self.groups)

    @property
    def slack(self) -> float:
        """See `Units`."""
        return ROUNDING

    def encode(self, variables: Variables) -> np.ndarray:
        codes = [variables.factor(group).codes for group in self.groups]
        unit = distinct_rows(codes, len(variables.table))[1]
        return np.column_stack([self.positions(variables), unit])

    def checked_units(self, variables: Variables) -> Units:
        """Of the fitted table, which must have neighbours, and no position twice in a unit."""
        for group in self.groups:
            variables.factor(group).refuse_respellings()
        encoded = self.encode(variables)
        units = Units.of(encoded[:, 0], encoded[:, 1], self.slack)
        if units.repeats.any():
            at = int(units.repeats.argmax())
            row, factors = units.order[at], map(variables.factor, self.variables)
            (_, time), *labels = [(x.name, x.levels[x.codes[row]]) for x in factors]
            within = "".join(f" where {name!r} is {label!r}," for name, label in labels)
            is_same = (np.abs(encoded - encoded[row]) < ROUNDING).all(axis=1)
            raise DataError(
                f"{self.variable.text!r} repeats the time {time!r}{within} in "
                f"{variables.table.rows(is_same)}. A series has one row for each time. Name what "
                f"tells them apart, as in {self.function}(time, group) or "
                f"{self.function}(time, group:subgroup)."
            )
        if not units.follows.any():
            raise DataError(
                f"In {self.name}, no series has two rows, so nothing can be correlated."
            )
        return units


class CorrelatedResiduals[T: WithinUnits](TermPart[T], RowWise):
    """The part for such a term.

    A subclass gives the positions' correlation matrix, for draws in `correlations` and as a graph
    by `share_correlations`. Where there are too many positions for a matrix, it gives `whitening`
    and `given_earlier` instead.

    Any subset of a unit's rows has the same kind of distribution, so a row is left out by dropping
    it. It comes before the known errors of ``se(s, sigma = TRUE)``, which are independent.

    Attributes
    ----------
    graph_input
        A value that is shared only in the graph, which has all the rows at once.
    """

    graph_input: ClassVar[str] = "residual.unit"
    reads: tuple[str, ...] = GIVEN

    @property
    def scale(self) -> str:
        """The argument that is the sd of the residuals."""
        return "se" if self.design.response.left.fixes_sigma else "sigma"

    @property
    def has_noise(self) -> bool:
        """Whether an independent error of known size is added to each residual."""
        return self.design.response.left.adds_sigma

    @property
    def is_markov(self) -> bool:
        """Whether an outcome, given its two neighbours, depends on no other."""
        return False

    def correlations(self, values: np.ndarray) -> np.ndarray:
        """As (draw, position, position)."""
        raise NotImplementedError

    def describe(self) -> str:
        """What its parameters mean, for the printed fit."""
        raise NotImplementedError

    def confounded_groups(self, parts: Sequence[Part]) -> str | None:
        """What to say, if no data could tell some group effects from these residuals."""
        return None

    # The rows.

    def units(self, rows: Rows) -> Units:
        """Of rows whose outcomes are drawn or scored together."""
        if self.key not in rows.arrays:
            names = first_few(name for x in self.term.variables for name in x.columns)
            raise DataError(
                f"New outcomes are correlated by {self.term.name}, so every row needs {names}. "
                "Fill that in, or use expected()."
            )
        position, unit = rows[self.key].T
        if np.isnan(position).any():
            raise DataError(
                f"The rows at positions {first_few(np.flatnonzero(np.isnan(position)))} have a "
                f"value of {self.term.variable.text!r} that the fitted data did not have, so "
                f"{self.term.name} has no correlation for them. expected() needs none."
            )
        units = Units.of(position, unit, self.term.slack)
        if units.repeats.any():
            at = int(units.repeats.argmax())
            raise DataError(
                f"The rows at positions {first_few(np.sort(units.order[at - 1 : at + 1]))} have "
                f"the same time in one series of {self.term.name}. Give each series a label of its "
                "own, or use expected()."
            )
        return units

    def reweighted(self, rows: Rows, weights: np.ndarray) -> Rows:
        """Rows whose likelihood has each outcome, given the others, to the power of its weight.

        A row of weight ``w`` is as its unit to that power, and the unit without it to ``1 - w``.
        """
        rows, weights = rows.take(np.flatnonzero(weights)), weights[weights > 0]
        if not (partial := np.flatnonzero(weights != 1)).size:
            return self.linked(rows.replace(weight=weights))
        (row,), unit = partial, rows[self.key][:, 1]
        is_mate = unit == unit[row]
        others = np.setdiff1d(np.flatnonzero(is_mate), row)
        both = rows.take(np.concatenate([np.arange(rows.size), others]))
        both[self.key][rows.size :, 1] = unit.max() + 1
        powers = np.where(is_mate, weights[row], 1.0), np.full(len(others), 1 - weights[row])
        return self.linked(both.replace(weight=np.concatenate(powers)))

    def linked(self, rows: Rows) -> Rows:
        """With the arrays by which its graph finds each row's neighbours."""
        position, unit = rows[self.key].T.astype(int)
        return rows.replace(**{"residual.position": position, "residual.unit": unit})

    # For draws.

    def predict(self, prediction: Prediction) -> bool:
        """A row by itself has no use for the correlations."""
        return True

    def whitening(self, values: np.ndarray, units: Units) -> np.ndarray:
        """The inverse of the Cholesky factor of the sorted rows' correlation matrix.

        It is (band, draw, row): LAPACK's lower band storage, with the diagonal first.
        """
        matrix, width = self.correlations(values), max(len(x) for x, _ in units.patterns)
        bands = np.zeros((width, len(values), len(units.order)))
        for positions, rows in units.patterns:
            inverse = np.linalg.inv(np.linalg.cholesky(matrix[:, positions[:, None], positions]))
            i, j = np.tril_indices(len(positions))
            bands[i - j, :, rows[:, j]] = inverse[:, i, j].T
        return bands

    # The graph.

    def share_correlations(
        self, builder: Builder, matrix: Any, positions: Callable[[DataSource], str]
    ) -> None:
        """Hand the likelihood the matrix, and say how ``code()`` numbers the positions."""
        builder.share("residual.correlations", matrix)
        builder.share("residual.position", builder.data("visit", "residual.position", positions))
        unit = builder.data("series", "residual.unit", lambda x: x.series(self.term.groups))
        builder.share("residual.unit", unit)

    def marginal_sd(self, row: Row) -> Any:
        """Of each row's residual."""
        return row.natural(self.scale)

    def given_earlier(self, row: Row, z: Any, sd: Any) -> tuple[Any, Any]:
        """The mean and the sd of each standardised residual, given the earlier rows of its unit."""
        pt, values = row.pt, row.values
        matrix, visit = values["residual.correlations"], values["residual.position"]
        unit = values["residual.unit"]
        blank = row.let("blank", pt.zeros((unit.max() + 1, matrix.shape[0])))
        seen = row.let("seen", blank[unit, visit].set(1))
        # A missing visit stands in each unit's matrix as an independent residual of zero.
        both = seen[:, :, None] * seen[:, None, :]
        padded = row.let("padded", pt.where(both, matrix, pt.eye(matrix.shape[0])))
        root = row.let("unit_root", pt.linalg.cholesky(padded))
        white = pt.linalg.solve_triangular(root, blank[unit, visit].set(z), lower=True, b_ndim=1)
        spread = row.let("spread", root[unit, visit, visit])
        return z - spread * row.let("innovations", white)[unit, visit], spread

    def add_noise(self, row: Row) -> None:
        """With nothing given, a row has its marginal distribution."""
        values, mean, sd = row.values, row.natural("mu"), self.marginal_sd(row)
        if self.graph_input in values:
            given = self.given_earlier(row, row.let("residual", (values["y"] - mean) / sd), sd)
        else:
            given = tuple(values[name] for name in GIVEN if name in values)
        if given:
            mean, sd = mean + sd * given[0], sd * given[1]
        values["mu"] = row.let("mean_given_earlier", mean)
        values[self.scale] = row.let("sd_given_earlier", sd)
