"""Outcomes of new rows, given the fitted rows of the same series."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms.design.rows import Rows, distinct_rows
from pymc_glms.design.table import Table, as_frame
from pymc_glms.design.variables import Variables
from pymc_glms.parts.residuals import CorrelatedResiduals, Units
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.series import batches_of_draws, empty_by_row
from pymc_glms.problem.conditionals import Conditionals, Residuals


def forecast(posterior: Posterior, data: Any, seed: int) -> xr.DataArray:
    """As (chain, draw, obs)."""
    frame, part = as_frame(data), posterior.problem.series
    rows = posterior.rows(frame)
    assert part
    part.units(rows)  # It refuses rows that it cannot place.
    old, new = np.split(_same_units(part, posterior.outcome.frame, frame), [-rows.size])
    residuals = _given_fitted(posterior, rows, old, new, np.random.default_rng([seed, 4]))
    result = posterior.labelled(rows.replace(residual=residuals.T), "random", seed)
    if (is_new := ~np.isin(new, old)).any():
        result.attrs["new_series"] = (
            f"No fitted row is in the series of {Table(frame).rows(is_new)}"
        )
    return result


def _given_fitted(
    posterior: Posterior, rows: Rows, old: np.ndarray, new: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Standardised residuals, as (draw, row). `old` and `new` number the two tables' units.

    They are drawn for the fitted and the new rows together, and then moved by their regression on
    how far that draw misses the fitted residuals (Matheron's rule).
    """
    problem, values = posterior.problem, posterior.flat
    part, fitted = problem.series, problem.rows
    assert part
    position = np.concatenate([fitted[part.key][:, 0], rows[part.key][:, 0]])
    is_known = np.isin(old, new)
    if part.is_markov:
        order = Units.of(position, np.concatenate([old, new])).order
        is_new = order >= fitted.size
        is_known &= np.isin(np.arange(fitted.size), order[np.roll(is_new, 1) | np.roll(is_new, -1)])
    known = np.flatnonzero(is_known)
    position = np.concatenate([position[known], position[fitted.size :]])
    both = Units.of(position, np.concatenate([old[known], new]), part.term.slack)
    # A new row at a fitted row's time has that row's residual.
    cell = np.empty(len(position), dtype=int)
    cell[both.order], cells = np.cumsum(~both.repeats) - 1, both.take(~both.repeats)
    given = Units.of(position[: len(known)], old[known], part.term.slack)
    seen, fitted = cell[given.order], fitted.take(known[given.order])
    residuals = empty_by_row(values, rows.size)
    for some in batches_of_draws(values, len(position)):
        prior = Conditionals(part.whitening(values[some], cells))
        drawn = prior.correlated(rng.normal(size=prior.whitening.shape[1:]))
        if known.size:
            conditionals, z, _ = Residuals.of(problem, values[some], fitted, given)
            errors, weights = z - drawn[:, seen], np.zeros(drawn.shape)
            if conditionals.noise is not None:
                errors -= rng.normal(0, np.sqrt(conditionals.noise))
            weights[:, seen] = conditionals.times_precision(errors)
            drawn += prior.times_correlations(weights)
        residuals[some] = drawn[:, cell[len(known) :]]
    return residuals


def _same_units(part: CorrelatedResiduals, fitted: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """One numbering for the units of the fitted rows, and then of the new ones."""
    tables = [Variables(Table(x), part.design.learned, fitting=False) for x in (fitted, new)]
    codes = []
    for group in part.term.groups:
        ours, theirs = (table.factor(group).seen() for table in tables)
        theirs.refuse_respellings(ours.levels)
        found = theirs.positions_in(ours.levels)
        codes.append(np.append(ours.codes, np.where(found < 0, -1 - theirs.codes, found)))
    return distinct_rows(codes, len(fitted) + len(new))[1]
