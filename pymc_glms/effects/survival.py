"""P(y > t) and E[min(y, t)], before any censoring or truncation, averaged over a table's rows."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._support.listed import as_list, is_one_value
from pymc_glms._support.memory import require_memory
from pymc_glms.design.rows import Rows
from pymc_glms.effects import follow_up
from pymc_glms.effects.averager import Averager, Setting
from pymc_glms.effects.interpolation import ChebyshevSeries
from pymc_glms.errors import ModelError, first_few, warn
from pymc_glms.posterior.draws import Draws, at_most, count_of
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.likelihood import Arguments, Likelihood

TIMES_AT_ONCE = 16
PILOT_DRAWS = 40


class Survival:
    """Averages of the rows' survival curves, in which a row weighs as its P(y > since | y > entry).

    The rows stand for units as they were at the time `entry`.
    """

    def __init__(self, averager: Averager, since: Any = None) -> None:
        self.averager, self.posterior = averager, averager.posterior
        self.likelihood = _require_log_tails(self.posterior)
        self.since = -np.inf if since is None else float(read_times("since", [since])[0])
        self.entry = -np.inf
        # The outcome is a whole row's count, so its trials do not weigh.
        if averager.weight_column is None:
            averager.weights = averager.roles.weights(averager.table)

    @classmethod
    def of_units(cls, averager: Averager, since: Any = None) -> "Survival":
        """In which each unit counts once, however many rows it has.

        They are as at the start of the follow-up, since nobody was seen to end before that.
        """
        model = cls(averager, since)
        if (outcome := model.posterior.outcome).has_follow_up:
            model.entry = min(model.since, outcome.bounds[0].min())
        units = averager.roles.units(averager.table)
        averager.weights = averager.weights * follow_up.rows_to_average(averager, units)
        return model

    @property
    def knots(self) -> np.ndarray:
        """The times at which the hazard may jump."""
        if not isinstance(self.posterior, Posterior):
            return np.zeros(0)
        return np.array(self.posterior.problem.design.learned.baseline.get("knots", ()))

    def curves(self, times: Any) -> xr.DataArray:
        """P(y > t) at each time."""
        return self._labelled("survival", "time", read_times("times", times), areas=False)

    def restricted_means(self, limit: Any) -> xr.DataArray:
        """E[min(y, limit)], for one limit or for each of a list."""
        limits, outcome = read_times("limit", limit), self.posterior.outcome
        if limits.min() <= self.since:
            raise ModelError(f"limit must be greater than since, which is {self.since:g}.")
        found = self._labelled("restricted mean", "limit", limits, areas=True)
        if (end := follow_up.end_of_follow_up(outcome)) < limits.max():
            few, both = at_most(self.posterior, PILOT_DRAWS), np.array([end, limits.max()])
            areas = [self.average(setting, both, True, few) for setting in self.averager.settings()]
            within, whole = np.median(areas, axis=1).T
            if note := follow_up.extrapolation_note(outcome, whole, within):
                warn(note)
        if not is_one_value(limit):
            return found
        return found.squeeze(found.dims[-1], drop=True)

    def rows(self, setting: Setting) -> Rows:
        """The table's rows with some columns set, and without their bounds."""
        rows = self.averager.roles.unbounded_rows(self.averager.frame(setting))
        return self.averager.with_true_values(rows, setting)

    def average(
        self, setting: Setting, times: np.ndarray, areas: bool, posterior: Draws | None = None
    ) -> np.ndarray:
        """The curve, or with `areas` the restricted mean, as (draw, cell, time)."""
        interpolate = areas or len(times) > TIMES_AT_ONCE
        return self.averaging(setting, interpolate, posterior)(times, areas)

    def averaging(
        self, setting: Setting, interpolate: bool, posterior: Draws | None = None
    ) -> Callable[[np.ndarray, bool], np.ndarray]:
        """`average`, as a function of the times and of `areas` that may be called many times.

        With `interpolate`, a `ChebyshevSeries` stands for the rows wherever it has converged.
        """
        draws, rows, seed = posterior or self.posterior, self.rows(setting), self.averager.seed
        cells = self.averager.cell_means(rows.distinct()[1])
        series = ChebyshevSeries.of(draws, rows, cells, seed) if interpolate else None

        def among_survivors(times: np.ndarray, areas: bool) -> np.ndarray:
            stops = np.append(np.maximum(times, self.since), self.since)
            by_row = partial(self.areas_by_row if areas else self.survival_by_row, stops)
            if not series or (means := series.average(by_row)) is None:
                means = cells.means(draws.map_rows(rows, cells.add_up, [by_row], cells.rows, seed))
            return self.conditional(means)

        def average(times: np.ndarray, areas: bool) -> np.ndarray:
            chunks = np.array_split(times, -(-len(times) // TIMES_AT_ONCE))
            found = np.concatenate([among_survivors(x, areas) for x in chunks], axis=-1)
            return found + _origin(self.since) if areas else found

        return average

    def survival_by_row(self, times: np.ndarray, arguments: Arguments) -> np.ndarray:
        """P(y > t | y > entry) at each time, as (draw, row, time)."""
        logs = self.likelihood.log_survival(arguments, times)
        if np.isfinite(self.entry):
            logs = logs - self.likelihood.log_survival(arguments, np.array([self.entry]))
        return np.moveaxis(np.exp(logs), 0, -1)

    def areas_by_row(self, times: np.ndarray, arguments: Arguments) -> np.ndarray:
        """The area under each row's curve from the last time, `since`, to each of the others.

        The last entry is P(y > since), for `conditional`.
        """
        support, since = self.likelihood.family.support, times[-1]
        found = self.survival_by_row(times, arguments)
        at_start, origin = found[..., -1], _origin(since)

        def bound(time: float) -> np.ndarray:
            return np.full((1, 1), np.floor(time) if support.discrete else time)

        is_below = since < support.lower if support.closed else since <= support.lower
        floor = {} if is_below else {"floor": bound(since)}
        for at, time in enumerate(times[:-1]):
            at_end, mean_within = found[..., at], time
            if time > max(since, support.lower):
                ceiling = {"ceiling": bound(time)} if time < support.upper else {}
                (mean_within,) = self.likelihood.evaluate("mean", arguments, **floor, **ceiling)
                mean_within = np.where(at_end < at_start * (1 - 1e-14), mean_within, time)
            found[..., at] = at_end * (time - origin) + (at_start - at_end) * (mean_within - origin)
        return found

    def conditional(self, means: np.ndarray) -> np.ndarray:
        """Condition on y > since: divide some averages by the last, which is P(y > since)."""
        if (means[..., -1] < np.finfo(float).tiny).any():
            raise ModelError(
                f"The model leaves no chance of outlasting {self.since:g}. Give a lower value "
                "of since=."
            )
        return means[..., :-1] / means[..., -1:]

    def _labelled(self, name: str, dim: str, times: np.ndarray, areas: bool) -> xr.DataArray:
        averager, settings = self.averager, list(self.averager.settings())
        follow_up.require_within_span(self.posterior.outcome, self.since, times)
        cells = len(settings) * averager.count * len(times) * count_of(self.posterior)
        require_memory(3 * cells, f"The {name} at {len(times):,} times", "Ask for fewer.")
        results = [self.average(setting, times, areas)[..., None] for setting in settings]
        return averager.labelled(results, name, (dim, list(times)))


def read_times(what: str, given: Any) -> np.ndarray:
    """One finite number or several. Whole numbers stay so, to label a table."""
    listed = as_list(given)
    is_number = (
        isinstance(x, Real) and not isinstance(x, bool) and math.isfinite(x) for x in listed
    )
    if not listed or not all(is_number):
        raise ModelError(f"{what} must be finite, in the outcome's units; not {first_few(listed)}.")
    return np.array(listed)


def _require_log_tails(posterior: Draws) -> Likelihood:
    outcome, likelihood = posterior.outcome, posterior.likelihood
    if outcome.labels:
        raise ModelError(
            f"{outcome.name} is not one measurement or count, so it has no survival curve. Use "
            "average_prediction()."
        )
    if likelihood is None:
        raise ModelError(
            "A survival curve needs a distribution that is one of pg.families.names(). Use "
            "predict(), and count its draws above each time."
        )
    if not (family := likelihood.family).has_tails:
        raise ModelError(
            f"A survival curve needs a method `log_tails` in the family {family.name}."
        )
    return likelihood


def _origin(time: float) -> float:
    """Where an area is measured from. With no start, it is a mean, and so is measured from 0."""
    return time if np.isfinite(time) else 0.0
