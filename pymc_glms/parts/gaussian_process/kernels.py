"""How correlation falls with distance, in the notation of Rasmussen and Williams (2006)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pymc_glms._support.lazy import special
from pymc_glms.design.covariance import Covariance
from pymc_glms.design.matrices import Matrix, name_in
from pymc_glms.distributions import LogNormal, Prior
from pymc_glms.errors import DataError, require_choice
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.shared import notation

# Each is a Matern kernel of this order. The squared exponential is their limit.
ORDERS = {"exp_quad": np.inf, "exponential": 0.5, "matern32": 1.5, "matern52": 2.5}
# A table of distances may be moved this far, as a share of its largest, to make a kernel valid.
MOST_DISTORTION = 0.05
MOST_LEVELS = 1_000


def kernel_in(call: Invocation) -> str:
    """The kernel that a call names."""
    name = call.keywords.get("cov", "exp_quad").strip("\"'")
    require_choice("kernel", name, ORDERS)
    return name


class Stationary(Covariance):
    """A kernel of the distances between points, which are the levels."""

    shape, sd = "lscale", "sdgp"

    def __init__(self, kernel: str) -> None:
        self.name, self.order = kernel, ORDERS[kernel]

    def separations(self, levels: Any, others: Any) -> np.ndarray:
        points = np.array(levels)
        return np.linalg.norm(points[:, None] - np.reshape(others, (-1, points.shape[1])), axis=-1)

    def kernel(self, xp: Any, separations: Any, shape: Any) -> Any:
        if self.order == np.inf:
            return xp.exp(-0.5 * (separations / shape) ** 2)
        if self.order == 0.5:
            return xp.exp(-separations / shape)
        scaled = (2 * self.order) ** 0.5 * separations / shape
        return (1 + scaled if self.order == 1.5 else 1 + scaled + scaled**2 / 3) * xp.exp(-scaled)

    def default_prior(self, separations: np.ndarray) -> Prior:
        """From the distance between neighbours to a few times the greatest, at two sds each way.

        A much shorter scale is like noise, and a much longer one like a trend.
        """
        nearest = np.where(separations > 0, separations, np.inf).min(axis=1)
        low, high = np.log([np.median(nearest), 4 * separations.max()])
        return LogNormal(round((low + high) / 2, 9), round(max((high - low) / 4, 1.0), 9))

    def frequencies(self, beyond: np.ndarray, dimensions: int) -> np.ndarray:
        """For a length scale of one, the frequencies above which these shares of variance lie."""
        if self.order == np.inf:
            return np.sqrt(special.chdtri(dimensions, beyond))
        rest = special.betaincinv(self.order, dimensions / 2, beyond)
        return np.sqrt(2 * self.order * (1 / rest - 1))

    def latex(self) -> str:
        return rf"K_{{{notation.text(self.name)}}}(\rho)"


class OnDistances(Stationary):
    """The same kernels, for levels whose distances are given as a table."""

    function = "gp"

    def __init__(self, call: Invocation, matrices: Mapping[str, Matrix]) -> None:
        super().__init__(kernel_in(call))
        given = matrices[self.matrices_in(call)[0]]
        if len(given.labels) > MOST_LEVELS:
            raise DataError(
                f"The matrix {given.name!r} has {len(given.labels):,} labels, and the limit for "
                f"distances is {MOST_LEVELS:,}. Give the places' coordinates instead: gp(x, z)."
            )
        if np.diag(given.values).any() or given.values.min() < 0:
            raise DataError(
                f"The matrix {given.name!r} does not hold distances, which are zero on the "
                "diagonal and never negative. For covariances, write (1 | gr(..., cov = ...))."
            )
        self.matrix, self.known = self._valid(given), given.labels

    @classmethod
    def matrices_in(cls, call: Invocation) -> list[str]:
        kernel_in(call)
        return [name_in(call, call.named(["x", "distance", "cov"]).get("distance"), "distance")]

    def check(self, levels: Sequence[Any]) -> None:
        if not self.separations(levels, levels).any():
            raise DataError(
                f"In the matrix {self.matrix.name!r}, the data's levels are all 0 apart."
            )

    def separations(self, levels: Sequence[Any], others: Sequence[Any]) -> np.ndarray:
        return self.matrix.between(levels, others)

    def _valid(self, given: Matrix) -> Matrix:
        """The nearest distances for which the kernel is a covariance at every length scale.

        By Schoenberg's theorem they must be those of points in some flat space; for the exponential
        kernel, their roots must. Rounded distances, and those over a globe, nearly are.
        """
        power = 1 if self.order == 0.5 else 2
        centred = given.values**power - (given.values**power).mean(axis=0)
        sizes, axes = np.linalg.eigh((centred.mean(axis=1)[:, None] - centred) / 2)
        if sizes[0] >= -1e-12 * sizes[-1]:
            return given
        products = axes * np.maximum(sizes, 0) @ axes.T
        squares = np.diag(products)[:, None] + np.diag(products) - products - products.T
        distances = np.maximum(squares, 0) ** (1 / power)
        if np.abs(distances - given.values).max() > MOST_DISTORTION * given.values.max():
            other = (
                'Try cov = "exponential", which suits trees and globes, or give'
                if power > 1
                else "Give"
            )
            raise DataError(
                f"With the distances in the matrix {given.name!r}, the kernel {self.name!r} is not "
                f"positive semi-definite. {other} the places' coordinates: gp(x, z)."
            )
        return Matrix(given.name, given.labels, distances)
