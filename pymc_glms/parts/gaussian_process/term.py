"""What a call of ``gp`` asks for, and the knots that it learns from the fitted table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pymc_glms.design.expansions import require_distinct
from pymc_glms.design.response import Response
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, nearest
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.gaussian_process.kernels import MOST_LEVELS, kernel_in
from pymc_glms.parts.gaussian_process.knots import cubic_stencils, knots_and_weights

# Up to this many distinct points are each a knot. With more, a grid has so many for each column.
MOST_EXACT, KNOTS_A_COLUMN = 400, 200
# Two columns whose sds differ by more than this factor are taken to be in different units.
MOST_SD_RATIO = 10


@dataclass(frozen=True)
class ProcessTerm(SpecialTerm):
    """A process over one or two columns. Its array has each row's knots, then their weights.

    A point that the knots do not cover is a new level, which stands as the row's one knot.

    Attributes
    ----------
    knots
        The distinct points; or, if there is a `spacing`, the points of a square grid near them.
    """

    function, is_basis = "gp", False
    second: Expression | None = None
    kernel: str = "exp_quad"
    knots: tuple[tuple[float, ...], ...] = ()
    origin: tuple[float, ...] = ()
    spacing: float = 0.0

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Any]]:
        for name in call.keywords.keys() - {"cov", "k", "iso"}:
            hint = nearest(name, ["cov", "k", "iso", "distance"])
            raise ModelError(f"{call.text} has no argument {name!r}. {hint}")
        if len(call.positional) not in (1, 2):
            raise ModelError(f"{call.text} takes one or two columns, as in gp(x) or gp(x, z).")
        first, *more = map(Expression.parse, call.positional)
        options: dict[str, Any] = {"second": next(iter(more), None), "kernel": kernel_in(call)}
        if "k" in call.keywords:
            count, least = call.option("k", call.keywords["k"]), 5 ** len(call.positional)
            if count not in range(least, MOST_LEVELS + 1):
                raise ModelError(
                    f"In {call.text}, k counts all the knots. It must be a whole number of at "
                    f"least {least} and at most {MOST_LEVELS:,}."
                )
            options["k"] = count
        if "iso" in call.keywords:
            options["iso"] = call.option("iso", call.keywords["iso"])
            if options["iso"] is not True:
                raise ModelError(
                    f"In {call.text}, iso can only be TRUE, since a process has one length scale. "
                    "For a smoothness along each column, write s(x, z)."
                )
        return first, options

    @classmethod
    def variables_in(cls, call: Invocation) -> tuple[Expression, ...]:
        variable, options = cls.read(call)
        return cls(variable, options["second"]).variables

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        term = cls(variable, options["second"], options["kernel"])
        for axis in (x for x in term.variables if variables.levels(x) is not None):
            raise DataError(
                f"{axis.text!r} holds labels, and {term.name} needs numbers. Give the levels' "
                f"distances as a matrix: gp({axis.text}, distance = D)."
            )
        points = np.unique(term.points(variables), axis=0)
        require_distinct(term.name, np.arange(len(points)), 3)
        if "iso" not in options:
            term._require_one_unit(points)
        if len(points) > options.get("k", MOST_EXACT):
            origin, spacing, points = _grid(
                points, options.get("k", KNOTS_A_COLUMN * points.shape[1])
            )
            term = replace(term, origin=tuple(origin.tolist()), spacing=spacing)
        return replace(term, knots=tuple(map(tuple, points.tolist())))

    def _require_one_unit(self, points: np.ndarray) -> None:
        """With one length scale, a column of far smaller spread would have next to no effect."""
        sds = points.std(axis=0)
        if np.ptp(points, axis=0).all() and sds.max() > MOST_SD_RATIO * sds.min():
            x, z = (axis.text for axis in self.variables)
            raise DataError(
                f"{self.name} has one length scale for both columns, but their sds are "
                f"{sds[0]:.3g} and {sds[1]:.3g}, so it would all but ignore one. If their units "
                f"differ, write s({x}, {z}), which learns a smoothness for each, or "
                f"gp(scale({x}), scale({z})). If they are in one unit, as on a long, narrow "
                f"map, say so: gp({x}, {z}, iso = TRUE)."
            )

    def points(self, variables: Variables) -> np.ndarray:
        """Each row's, as (row, column)."""
        return np.column_stack([variables.numbers(x) for x in self.variables]) + 0.0

    def encode(self, variables: Variables) -> np.ndarray:
        points, columns, is_new = self._located(variables)
        columns[is_new] = 0.0
        order = np.unique(points[is_new], axis=0, return_inverse=True)[1]
        columns[is_new, 0], columns[is_new, columns.shape[1] // 2] = len(self.knots) + order, 1.0
        return columns

    def new_levels(self, variables: Variables) -> list[Any]:
        points, _, is_new = self._located(variables)
        return list(map(tuple, np.unique(points[is_new], axis=0).tolist()))

    def _located(self, variables: Variables) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' points, their knots and weights, and which of them lack a knot."""
        points, grid = self.points(variables), {"origin": self.origin, "spacing": self.spacing}
        distinct, inverse = np.unique(points, axis=0, return_inverse=True)
        columns = knots_and_weights(np.array(self.knots), *distinct.T, **grid)[inverse]  # type: ignore[arg-type]
        return points, columns, (columns[:, : columns.shape[1] // 2] == len(self.knots)).any(axis=1)

    @property
    def has_derivative(self) -> bool:
        return self.kernel != "exponential"

    @property
    def variables(self) -> tuple[Expression, ...]:
        return (self.variable, self.second) if self.second else (self.variable,)

    @property
    def name(self) -> str:
        return f"gp({', '.join(x.text for x in self.variables)})"


def _grid(points: np.ndarray, most: float) -> tuple[np.ndarray, float, np.ndarray]:
    """The origin, spacing and knots of the finest grid whose stencils need no more knots."""
    coarse, found = 2 * float(np.ptp(points, axis=0).max()), None
    fine = 1e-9 * coarse
    while coarse > 1.01 * fine:
        spacing = float(np.sqrt(coarse * fine))
        # This keeps the edge of the data, and of tables on a grid of their own, off the knots.
        origin = points.min(axis=0) - spacing / np.pi
        cells = np.unique(np.floor((points - origin) / spacing), axis=0)
        if len(cells) <= most:
            cells = np.unique(cubic_stencils(cells)[0].reshape(-1, points.shape[1]), axis=0)
        if len(cells) <= most:
            coarse, found = spacing, (origin, spacing, origin + spacing * cells)
        else:
            fine = spacing
    assert found
    return found
