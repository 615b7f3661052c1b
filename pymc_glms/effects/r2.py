"""Bayesian R² (Gelman, Goodrich, Gabry and Vehtari 2019), with the model's residual variance."""

import numpy as np
import xarray as xr

from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import Draws


def r2(draws: Draws) -> xr.DataArray:
    """In each draw, the variance of E[y] over rows, as a share of that plus the mean Var[y]."""
    outcome = draws.outcome
    if not outcome.is_number:
        raise ModelError(
            f"{outcome.name} is not one number in each row, so it has no variance to explain. "
            "Use loo() and pg.compare to judge how well it is predicted."
        )
    _, first, inverse = np.unique(draws.identical_rows(), return_index=True, return_inverse=True)
    weights, centre = np.bincount(inverse, outcome.weights), outcome.as_numbers(outcome.y).mean()

    def sums(where: slice, *moments: np.ndarray) -> np.ndarray:
        mean, variance = outcome.moments(*moments)
        return np.array(
            [x @ weights[where] for x in (mean - centre, np.square(mean - centre), variance)]
        )

    total = weights.sum()
    linear, squares, residual = sum(draws.map(sums, ["mean", "variance"], first), np.zeros((3, 1)))
    if np.isinf(residual).mean() > 0.5:
        raise ModelError(
            f"The variance of {outcome.name} is infinite in most draws. Use loo() and pg.compare."
        )
    explained = np.maximum(squares - linear**2 / total, 0.0) / max(total - 1, total / 2)
    chains, length = draws.values.shape[:2]
    values = (explained / (explained + residual / total)).reshape(chains, length)
    return xr.DataArray(
        values, {"chain": range(chains), "draw": range(length)}, ["chain", "draw"], "r2"
    )
