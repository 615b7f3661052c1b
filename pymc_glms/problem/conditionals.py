"""The normal conditionals of residuals that are correlated within units.

A part gives ``T``, which whitens the standardised residuals of the sorted rows. It is banded, with
one band for each earlier row on which a residual depends. The draws' matrices are laid end to end
as one, so that LAPACK runs every recursion, at a cost that is linear in the rows.

Independent errors, with variances ``N``, make the covariance of the whitened residuals
``I + T N T'``. That is banded too, and its Cholesky factor ``L`` is the Kalman filter.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from pymc_glms._support.lazy import sparse
from pymc_glms.design.rows import Rows
from pymc_glms.parts.residuals import GIVEN, CorrelatedResiduals, Units
from pymc_glms.problem.likelihood import Arguments, Likelihood

# With errors, a row depends on all the earlier ones. An approximate filter keeps two to this power.
DOUBLINGS = 6


@dataclass(frozen=True)
class Conditionals:
    """For vectors as (..., draw, row), in units of each row's marginal sd without its error.

    Attributes
    ----------
    whitening
        ``T``, as (band, draw, row).
    noise
        ``N``, as (draw, row). It needs a ``T`` of two bands.
    """

    whitening: np.ndarray
    noise: np.ndarray | None = None

    @cached_property
    def _factor(self) -> np.ndarray:
        """``L``, as bands."""
        if self.noise is None:
            return np.ones((1, 1, 1))
        diagonal, below = self.whitening
        own = 1 + _times(np.square(self.whitening), self.noise)
        bands = np.array([own, diagonal * below * self.noise])
        return lapack.dpbtrf(bands.reshape(2, -1), lower=1)[0].reshape(bands.shape)

    def _filtered(self, vectors: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        if self.noise is None:
            return vectors
        return _solve(self._factor, vectors, transposed=transposed)

    def innovations(self, vectors: np.ndarray) -> np.ndarray:
        """Each entry less its mean given the earlier ones, over `sd_given_earlier`."""
        return self._filtered(_times(self.whitening, vectors))

    @property
    def sd_given_earlier(self) -> np.ndarray:
        """Of each entry."""
        return self._factor[0] / self.whitening[0]

    def times_precision(self, vectors: np.ndarray) -> np.ndarray:
        """By the inverse of the covariance matrix."""
        filtered = self._filtered(self.innovations(vectors), transposed=True)
        return _transposed_times(self.whitening, filtered)

    def deletion_residuals(self, vectors: np.ndarray) -> np.ndarray:
        """Each entry less its mean given all the others, over `sd_given_others`."""
        return self.times_precision(vectors) * self.sd_given_others

    @cached_property
    def sd_given_others(self) -> np.ndarray:
        """From the precision matrix's diagonal (Bürkner, Gabry and Vehtari 2021)."""
        if self.noise is None:
            return np.square(self.whitening).sum(axis=0) ** -0.5
        (diagonal, below), root = self.whitening, self._factor[0]
        slope = self._factor[1] / root
        # Takahashi's recursion, from the last row back, gives the diagonal of inv(L L').
        recursion = np.array([np.ones(slope.shape), -np.square(slope)])
        later = np.roll(_solve(recursion, root**-2, transposed=True), -1, axis=-1)
        return (np.square(diagonal / root) + np.square(below - slope * diagonal) * later) ** -0.5

    def correlated(self, normals: np.ndarray) -> np.ndarray:
        """Residuals without their errors, from independent standard normals."""
        return _solve(self.whitening, normals)

    def times_correlations(self, vectors: np.ndarray) -> np.ndarray:
        """By the correlation matrix of the residuals without their errors."""
        return self.correlated(_solve(self.whitening, vectors, transposed=True))

    def innovation_filter(self) -> Any:
        """`innovations` times their sds at the first draw, as a sparse matrix."""
        matrix = sparse.diags_array(1 / self.whitening[0, 0]) @ _as_sparse(self.whitening[:, 0])
        if self.noise is None:
            return matrix
        # The product is a series in powers of the share of each innovation that the next one keeps.
        own, below = self._factor[:, 0]
        kept = -below[:-1] / own[:-1] * self.whitening[0, 0, :-1] / self.whitening[0, 0, 1:]
        power = sparse.diags_array(kept, offsets=-1, shape=matrix.shape, format="csr")
        for _ in range(DOUBLINGS):
            matrix, power = matrix + power @ matrix, power @ power
        return matrix


class NormalModel(Protocol):
    """What is read here of a `Problem` whose outcomes are normal."""

    @property
    def series(self) -> CorrelatedResiduals | None: ...

    @property
    def rows(self) -> Rows: ...

    @property
    def likelihood(self) -> Likelihood: ...

    def arguments(self, values: np.ndarray, rows: Rows) -> Arguments: ...


class Residuals(NamedTuple):
    """The residuals `z` of a normal model, over their marginal `sd`, as (draw, sorted row)."""

    conditionals: Conditionals
    z: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, problem: NormalModel, values: np.ndarray, rows: Rows, units: Units) -> "Residuals":
        """For `rows` that are sorted as their `units` are."""
        part, arguments = problem.series, problem.arguments(values, rows)
        errors = None
        if part and part.has_noise:
            errors, arguments["se"] = arguments["se"], np.zeros((1, 1))
        mean, variance = problem.likelihood.moments(arguments)
        sd = np.sqrt(variance)
        whitening = part.whitening(values, units) if part else np.ones((1, *sd.shape))
        noise = None if errors is None else np.square(errors / sd)
        return cls(Conditionals(whitening, noise), (rows["y"] - mean) / sd, sd)


def given_earlier(problem: NormalModel, values: np.ndarray) -> dict[str, np.ndarray]:
    """The arguments that condition each fitted row on the earlier rows of its unit."""
    if (part := problem.series) is None:
        return {}
    units = part.units(problem.rows)
    with np.errstate(all="ignore"):
        conditionals, z, _ = Residuals.of(problem, values, problem.rows.take(units.order), units)
        sd = conditionals.sd_given_earlier
        mean = z - sd * conditionals.innovations(z)
        if conditionals.noise is not None:  # The likelihood adds the row's own error.
            sd = np.sqrt(np.maximum(np.square(sd) - conditionals.noise, 0))
    rank = np.argsort(units.order)
    return dict(zip(GIVEN, (mean[:, rank], sd[:, rank]), strict=True))


def innovation_filter(problem: NormalModel, values: np.ndarray) -> Any:
    """At one draw, the sparse matrix that turns the fitted rows' residuals into innovations."""
    assert problem.series
    units = problem.series.units(problem.rows)
    conditionals, _, sd = Residuals.of(problem, values[None], problem.rows.take(units.order), units)
    in_sds, rank = conditionals.innovation_filter(), np.argsort(units.order)
    matrix = (sparse.diags_array(sd[0]) @ in_sds @ sparse.diags_array(1 / sd[0])).tocsr()
    return matrix[rank][:, rank]


def _times(bands: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    product = bands[0] * vectors
    for lag, band in enumerate(bands[1:], 1):
        product[..., lag:] += band[:, :-lag] * vectors[..., :-lag]
    return product


def _transposed_times(bands: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    product = bands[0] * vectors
    for lag, band in enumerate(bands[1:], 1):
        product[..., :-lag] += band[:, :-lag] * vectors[..., lag:]
    return product


def _solve(bands: np.ndarray, vectors: np.ndarray, *, transposed: bool = False) -> np.ndarray:
    columns, side = vectors.reshape(-1, bands[0].size).T, "T" if transposed else "N"
    solution, _ = lapack.dtbtrs(bands.reshape(len(bands), -1), columns, uplo="L", trans=side)
    return solution.T.reshape(vectors.shape)


def _as_sparse(bands: np.ndarray) -> Any:
    size = bands.shape[1]
    return sparse.dia_array((bands, -np.arange(len(bands))), shape=(size, size)).tocsr()
