"""The risk of each of several competing events, from one model of each one's hazard.

In a short step, those who are still free of every event are shared among the causes in proportion
to the hazards (Aalen and Johansen 1978). That is exact where the hazards keep their ratios.
"""

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._support.parallel import map_in_order
from pymc_glms.design.rows import distinct_rows
from pymc_glms.effects import follow_up
from pymc_glms.effects.averager import Setting
from pymc_glms.effects.survival import Survival, read_times
from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import at_most, batches, count_of
from pymc_glms.posterior.outcome import Outcome

STEPS = 48
# A large table uses fewer draws.
MOST_CELLS, FEWEST_DRAWS = 100_000_000, 400


def require_competing(outcomes: Mapping[Any, Outcome]) -> None:
    """Refuse fits that are not of the same follow-up, each with the others' events censored."""
    for cause, outcome in outcomes.items():
        is_wait = outcome.support.amounts and not outcome.support.closed
        if not (is_wait and outcome.right_censored.any() and outcome.has_follow_up):
            raise ModelError(
                f"The fit for {cause!r} must be of a continuous waiting time, in which the other "
                "causes count as censoring: Surv(time, status == 1) ~ ..., with family='cox'."
            )
    for (first, one), (second, other) in combinations(outcomes.items(), 2):
        # A time of zero is the only one that the families read differently.
        ours, theirs = (np.where(x.y > x.y.min(), x.y, 0) for x in (one, other))
        if len(one) != len(other) or not np.allclose(ours, theirs, rtol=1e-9, atol=0):
            raise ModelError(
                f"{first!r} and {second!r} were fitted to different rows or times. Fit every cause "
                "to the whole table, in which each row ends at its first event."
            )
        if (both := ~(one.censored | other.censored)).any():
            raise ModelError(
                f"{first!r} and {second!r} both end {one.table.rows(both)}, so they do not "
                "compete. In each fit, count only its own cause as the event."
            )


def cumulative_incidence(causes: Mapping[Any, Survival], times: Any) -> xr.DataArray:
    """The first cause's averager gives the cells, the settings and the weights."""
    times, models = read_times("times", times), list(causes.values())
    averager, grid = models[0].averager, _grid(models, times)
    for model in models:
        follow_up.require_within_span(model.posterior.outcome, model.since, times)
        averager.weights = np.minimum(averager.weights, model.averager.weights)
    settings = list(averager.settings())
    n_rows = _identical_rows(models, settings[0]).max() + 1
    wanted = max(MOST_CELLS // (n_rows * len(grid) * len(settings)), FEWEST_DRAWS)
    count = min(wanted, *(count_of(model.posterior) for model in models))
    for model in models:
        model.posterior = model.averager.posterior = at_most(model.posterior, count)
    wanted_at = np.searchsorted(grid, times)
    results = np.array([_risks(models, setting, grid, wanted_at) for setting in settings])
    name, labels = "cumulative incidence", ("time", list(times))
    by_cause = [
        averager.labelled([x[..., None] for x in one], name, labels)
        for one in np.split(results, len(models), axis=-1)
    ]
    dim = "cause_" if "cause" in by_cause[0].dims else "cause"
    joined = xr.concat(by_cause, xr.DataArray(list(causes), dims=dim, name=dim))
    return joined.transpose(..., dim, by_cause[0].dims[-1])


def _grid(models: list[Survival], times: np.ndarray) -> np.ndarray:
    """From the start, in short steps wherever rows leave, and through every knot."""
    start, exits = max(models[0].since, 0.0), models[0].posterior.outcome.exits
    points = [times, np.linspace(start, times.max(), STEPS // 3)]
    points += [np.quantile(exits, np.linspace(0, 1, STEPS) ** 2), *(x.knots for x in models)]
    return np.unique(np.concatenate(points).clip(start, max(times.max(), start)))


def _identical_rows(models: list[Survival], setting: Setting) -> np.ndarray:
    """A number for each row, which rows share if they are identical in every model."""
    kinds = [model.rows(setting).distinct()[1] for model in models]
    return distinct_rows(kinds, len(kinds[0]))[1]


def _risks(
    models: list[Survival], setting: Setting, grid: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """As (draw, cell, cause and time)."""
    averager, count = models[0].averager, count_of(models[0].posterior)
    cells, rows = (
        averager.cell_means(_identical_rows(models, setting)),
        [x.rows(setting) for x in models],
    )
    # Fits with one seed could have correlated draws, though their posteriors are independent.
    rng = np.random.default_rng(averager.seed)
    orders = [np.arange(count), *(rng.permutation(count) for _ in models[1:])]

    def of_batch(where: slice) -> Any:
        curves = [
            x.posterior.array(
                own.take(cells.rows[where]),
                partial(x.survival_by_row, grid),
                averager.seed,
            )[order]
            for x, own, order in zip(models, rows, orders, strict=True)
        ]
        free = np.prod(curves, axis=0)
        hazards = -np.diff(np.log(np.maximum(curves, 1e-300)))
        steps = -np.diff(free) * hazards / np.maximum(hazards.sum(axis=0), 1e-300)
        risks = np.cumulative_sum(steps, axis=-1, include_initial=True)[..., wanted]
        return cells.add_up(where, np.concatenate([*risks, free[..., :1]], axis=-1))

    slices = batches(len(cells.rows), count * len(models) * 4)
    return models[0].conditional(cells.means(map_in_order(of_batch, slices)))
