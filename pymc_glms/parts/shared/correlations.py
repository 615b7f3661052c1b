"""The entries of a correlation matrix under an LKJ prior, listed row by row below the diagonal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_glms.distributions import Call, Prior
from pymc_glms.parts.shared.forms import Builder


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """For the correlations within a group term: uniform at ``eta=1``, nearer zero above it.

    Examples
    --------
    >>> from pymc_glms.priors import LKJ
    >>> LKJ(2)
    LKJ(2)
    """

    domains = ("correlation",)
    eta: float


def cholesky_factor(correlations: np.ndarray, width: int) -> np.ndarray:
    """Of each draw's correlation matrix."""
    matrix = np.tile(np.eye(width), (*correlations.shape[:-1], 1, 1))
    rows, columns = np.tril_indices(width, -1)
    # A correlation that rounded to 1 must not make the matrix singular.
    matrix[..., rows, columns] = matrix[..., columns, rows] = correlations * (1 - 1e-14)
    return np.linalg.cholesky(matrix) if width > 1 else matrix


def sds_and_correlations(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the covariance matrix ``factor @ factor.T``."""
    sds = np.linalg.norm(factor, axis=-1)
    unit = factor / sds[..., None]
    return sds, (unit @ unit.swapaxes(-1, -2))[..., *np.tril_indices(factor.shape[-1], -1)]


def partial_shapes(width: int, eta: float) -> list[float]:
    """Under LKJ the partial correlations are independent, symmetric betas with these shapes."""
    return (eta + (width - 2 - np.tril_indices(width, -1)[1]) / 2).tolist()


def partial_correlations(factor: np.ndarray) -> np.ndarray:
    """From the Cholesky factor of a correlation matrix."""
    below = np.tril_indices(factor.shape[-1], -1)
    remaining = np.sqrt(np.square(factor)[..., ::-1].cumsum(axis=-1)[..., ::-1])
    return factor[..., *below] / remaining[..., *below]


def pymc_factor(
    builder: Builder, name: str, dims: tuple[str, ...], width: int, prior: Prior
) -> Any:
    """The Cholesky factor of a matrix with an LKJ prior. Two effects need no `dims`.

    PyMC's compute_log_likelihood fails on a ``pm.LKJCorr``, so this spells LKJ out.
    """
    pt, shapes = builder.pt, partial_shapes(width, prior.arguments["eta"])
    shape = shapes if dims else shapes[0]
    builder.comment(f"{prior} makes each partial correlation a stretched beta.")
    unit = builder.random(name, Call("Beta", {"alpha": shape, "beta": shape}), dims)
    below = builder.np.tril_indices(width, -1)
    partial = builder.let("partial", pt.eye(width)[below].set(2 * unit - 1))
    rest = builder.let("rest", 1 - pt.tril(partial, -1) ** 2)
    return builder.let("root", partial * pt.sqrt(pt.cumprod(rest, axis=1) / rest))


def unit_draws(factor: np.ndarray, dims: tuple[str, ...]) -> np.ndarray:
    """The draws of the variable that `pymc_factor` makes, from those of the factor."""
    unit = (partial_correlations(factor) + 1) / 2
    return unit if dims else unit[..., 0]
