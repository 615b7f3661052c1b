"""Bayesian R² (Gelman, Goodrich, Gabry and Vehtari 2019), with the model's residual variance."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import xarray as xr

from pymc_glms._support import weighted
from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import Draws, at_most

PILOT_DRAWS = 20


def r2(posterior: Draws) -> xr.DataArray:
    """In each draw, the variance of E[y] over rows, as a share of that plus the mean Var[y].

    Rows differ in E[y] through their trials, offsets and bounds too, and that explains nothing. So
    the variance is taken about a baseline in which the rows differ in those alone.
    """
    outcome, fitted = posterior.outcome, posterior.rows(None)
    outcome.require_mean()
    if not outcome.is_number:
        raise ModelError(
            f"{outcome.name} is not one number in each row, so it has no variance to explain. "
            "Use loo() and pg.compare to judge how well it is predicted."
        )
    if posterior.likelihood is None:
        raise ModelError(
            f"R² needs a formula for the variance of {outcome.name}, and so a distribution that is "
            "one of pg.families.names(). Use loo() and pg.compare."
        )
    rows, inverse = fitted.distinct()
    weights = np.bincount(inverse, outcome.weights)
    baselines: Iterable[np.ndarray] = repeat(outcome.as_numbers(outcome.y).mean())
    is_scaled = False
    if exposures := _exposures(posterior, rows):
        alike = rows.take(np.full(rows.size, _typical_row(posterior, rows, exposures, weights)))
        baselines = (mean for _, mean, _ in _moments(posterior, alike.replace(**exposures)))
        is_scaled = outcome.support.lower == 0 and not outcome.support.categories

    sums = np.zeros((6, 1))
    for (where, mean, variance), baseline in zip(
        _moments(posterior, rows), baselines, strict=False
    ):
        gap, unit = mean - baseline, baseline if is_scaled else np.ones_like(mean)
        terms = gap, unit, gap * gap, gap * unit, unit * unit, variance
        sums = sums + [term @ weights[where] for term in terms]
    gaps, units, gap_squares, products, unit_squares, residual = sums
    if np.isinf(residual).mean() > 0.5:
        raise ModelError(
            f"The variance of {outcome.name} is infinite in most draws. Use loo() and pg.compare."
        )
    # The baseline is stretched, or else shifted, to have the same total as E[y].
    excess, total = gaps / units, weights.sum()
    squares = gap_squares - 2 * excess * products + excess**2 * unit_squares
    explained = np.maximum(squares, 0.0) / max(total - 1, total / 2)
    chains, length = posterior.values.shape[:2]
    values = (explained / (explained + residual / total)).reshape(chains, length)
    return xr.DataArray(
        values, {"chain": range(chains), "draw": range(length)}, ["chain", "draw"], "r2"
    )


def _moments(posterior: Draws, rows: Rows) -> Iterable[tuple[slice, np.ndarray, np.ndarray]]:
    return posterior.map_rows(
        rows, lambda where, *both: (where, *posterior.outcome.moments(*both)), ["mean", "variance"]
    )


def _exposures(posterior: Draws, rows: Rows) -> dict[str, np.ndarray]:
    """The trials, bounds and offsets that differ between the rows."""
    keys = [x for x in ("trials", "floor", "ceiling", *posterior.offset_keys) if x in rows.arrays]
    return {key: rows[key] for key in keys if (rows[key] != rows[key][0]).any()}


def _typical_row(
    posterior: Draws, rows: Rows, exposures: dict[str, np.ndarray], weights: np.ndarray
) -> int:
    """The row whose E[y] would be the median, if all had the same exposure."""
    common = {key: weighted.median(x, weights) for key, x in exposures.items()}
    common |= {"floor": -np.inf, "ceiling": np.inf, "trials": np.max(exposures.get("trials", 1))}
    even = rows.replace(**{key: np.full(rows.size, common[key]) for key in exposures})
    batches = _moments(at_most(posterior, PILOT_DRAWS), even)
    means = np.concatenate([mean.mean(axis=0) for _, mean, _ in batches])
    return int(np.argmax(means == weighted.median(means, weights)))
