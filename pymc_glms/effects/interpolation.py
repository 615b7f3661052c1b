"""Averages of a costly function over many rows that differ in their linear predictor alone.

In each draw, such a function is a smooth one of that predictor. So it is evaluated at a few points,
and the average of its Chebyshev series needs only the rows' averages of each polynomial.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev

from pymc_glms.design.rows import Rows
from pymc_glms.effects.averager import CellMeans
from pymc_glms.posterior.draws import Draws, batches
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.likelihood import Arguments

TERMS, FEWEST_ROWS = 32, 300
# The size of the last two terms, relative to the average, at which a series has converged.
TOLERANCE = 1e-5
NODES = chebyshev.chebpts1(TERMS)


@dataclass(frozen=True)
class ChebyshevSeries:
    """`arguments` have a row for each node, and `means` are as (draw, cell, term)."""

    arguments: Arguments
    means: np.ndarray

    @classmethod
    def of(cls, posterior: Draws, rows: Rows, cells: CellMeans, seed: int) -> Self | None:
        """None if the rows are few, or differ in more than their linear predictor."""
        if not isinstance(posterior, Posterior) or len(cells.rows) < FEWEST_ROWS:
            return None
        likelihood, arguments = posterior.likelihood, posterior.arguments(np.array([0, 0]), seed)
        shared = {name: arguments[name] for name in likelihood.inputs if name != "mu"}
        if posterior.averages or likelihood.derived or any(x.shape[1] > 1 for x in shared.values()):
            return None

        def over_rows(function: Callable[..., Any]) -> Any:
            return posterior.map_rows(rows, function, [lambda x: x["mu"]], cells.rows, seed)

        ends = np.hstack(list(over_rows(lambda _, x: np.stack([x.min(1), x.max(1)], axis=1))))
        centre, half_width = (
            x[:, None] / 2 for x in (ends.max(1) + ends.min(1), np.ptp(ends, 1) + 1e-9)
        )

        def add_up(where: slice, eta: np.ndarray) -> Any:
            return cells.add_up(where, chebyshev.chebvander((eta - centre) / half_width, TERMS - 1))

        return cls(shared | {"mu": centre + half_width * NODES}, cells.means(over_rows(add_up)))

    def average(self, function: Callable[[Arguments], np.ndarray]) -> np.ndarray | None:
        """Of a function that gives (draw, row, ...), as (draw, cell, ...); or None."""
        values = [
            function({name: x if len(x) == 1 else x[draws] for name, x in self.arguments.items()})
            for draws in batches(len(self.means), TERMS)
        ]
        terms = np.linalg.inv(chebyshev.chebvander(NODES, TERMS - 1)) @ np.vstack(values)
        found, error = self.means @ terms, np.abs(terms[:, -2:]).sum(axis=1, keepdims=True)
        is_unconverged = np.isnan(error) | (error > TOLERANCE * np.abs(found) + 1e-12)
        return None if is_unconverged.any() else found
