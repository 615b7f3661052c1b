"""What a fit says of waiting times, and of the chance that any outcome exceeds a value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.api.answers import Answers
from pymc_glms.effects import averages, coefficients, incidence, quantiles
from pymc_glms.effects.averager import Averager
from pymc_glms.effects.survival import Survival
from pymc_glms.errors import ModelError


class SurvivalAnswers(Answers):
    """The answers that need the family's distribution function."""

    def survival(
        self,
        times: float | Sequence[float],
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
        since: float | None = None,
        prob: float = 0.95,
        summary: bool = True,
    ) -> Any:
        """Average P(y > t) over the rows, before any censoring or truncation.

        Each unit in ``id()`` counts once. Fitted rows that start late are no fair sample of units,
        so they need ``id()``, `data` or `at`.

        Parameters
        ----------
        times
            One value of the outcome, or several. It may be any measurement or count.
        since
            Describe those who outlast this time. The result is the average of P(y > t) over the
            average of P(y > since).
        data, at, by, weights, groups, prob, summary
            As for `average_prediction`.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.survival([0, 100])["mean"].round(1).to_dict()
        {0: 0.7, 100: 0.1}
        """
        found = self._averaged(
            lambda x: Survival.of_units(x, since).curves(times), data, at, by, weights, groups
        )
        return averages.finish(found, prob, summary)

    def restricted_mean(
        self,
        limit: float | Sequence[float],
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
        since: float | None = None,
        prob: float = 0.95,
        summary: bool = True,
    ) -> Any:
        """Average E[min(y, limit)] over the rows: the area under the survival curve up to a limit.

        Parameters
        ----------
        limit
            Such as the end of the follow-up. A list gives a result for each.
        data, at, by, weights, groups, since, prob, summary
            As for `survival`.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.restricted_mean(10, at={"treatment": [0, 1]}).index.tolist()
        [0, 1]
        """
        found = self._averaged(
            lambda x: Survival.of_units(x, since).restricted_means(limit),
            data,
            at,
            by,
            weights,
            groups,
        )
        return averages.finish(found, prob, summary)

    def quantiles(
        self,
        levels: float | Sequence[float] = 0.5,
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
        since: float | None = None,
        prob: float = 0.95,
        summary: bool = True,
    ) -> Any:
        """Find the times at which the averaged survival curve falls to some levels.

        Under ``cox``, a curve that is still above a level when the follow-up ends gives infinity.
        If such draws lie outside the interval, the mean and sd count them as that end.

        Parameters
        ----------
        levels
            Shares that are still waiting. 0.5 gives the median, and 0.75 an earlier time.
        data, at, by, weights, groups, since, prob, summary
            As for `survival`.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("cats.cox").fit(seed=1)
        >>> fit.quantiles(0.5, by="black")["median"].is_monotonic_increasing
        True
        """
        found = self._averaged(
            lambda x: quantiles.crossings(Survival.of_units(x, since), levels),
            *(data, at, by, weights, groups),
        )
        result = averages.finish(found, prob, summary)
        if not summary:
            return result
        end = self.record.outcome.span[1]
        capped = averages.finish(found.clip(max=end), prob, summary)
        return capped.where(result["upper"] <= end, result.fillna(np.inf))

    def hazard_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise the factor by which one unit of each column multiplies the hazard.

        It serves ``cox``, ``exponential``, ``weibull`` with a constant shape, and the cloglog link.

        Parameters
        ----------
        prob
            The mass of the central interval from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
            A row for each coefficient but the intercept. Above 1, the event comes sooner.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> waits = {"days": [3, 9, 5, 20, 31, 12], "treated": [0, 0, 0, 1, 1, 1]}
        >>> fit = pg.GLM("days ~ treated", family="exponential").fit(waits, seed=1)
        >>> bool(fit.hazard_ratios().loc["treated", "median"] < 1)
        True
        """
        return coefficients.hazard_ratios(self.record.of_formula("hazard_ratios()"), prob)


def cumulative_incidence(
    fits: Mapping[Any, Answers],
    times: float | Sequence[float],
    data: Any = None,
    *,
    at: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    weights: str | None = None,
    groups: str = "fitted",
    since: float | None = None,
    prob: float = 0.95,
    summary: bool = True,
) -> Any:
    """Average the risk of each of several competing events by some times.

    Parameters
    ----------
    fits
        By cause, a fit of the same rows in which that cause is the event and the others are
        censoring. Their families and predictors may differ. A large table uses fewer of their
        draws.
    times, data, at, by, weights, groups, since, prob, summary
        As for :meth:`Fit.survival`. With `since`, the risks are of those who are free of every
        event at that time.

    Returns
    -------
    pandas.DataFrame or xarray.DataArray
        By cause and time.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> cats = pg.load_dataset("cats")
    >>> adopted = pg.GLM("Surv(days_to_event, 1 - censored) ~ 1", family="cox").fit(cats, seed=1)
    >>> left = pg.GLM("Surv(days_to_event, censored) ~ 1", family="cox").fit(cats, seed=1)
    >>> pg.cumulative_incidence({"adopted": adopted, "left": left}, 30).index.tolist()
    [('adopted', 30), ('left', 30)]
    """
    is_dict = isinstance(fits, Mapping) and all(isinstance(x, Answers) for x in fits.values())
    if not is_dict or len(fits) < 2:
        raise ModelError(
            "cumulative_incidence takes a dict with a fit for each of two or more causes. With "
            "one cause alone, the risk is one minus survival(times)."
        )
    incidence.require_competing({cause: fit.record.outcome for cause, fit in fits.items()})
    tables = [x.record.by_table if data is None else [x.record.pooled] for x in fits.values()]
    if len(set(map(len, tables))) > 1:
        raise ModelError("Fit every cause to the same imputed tables, or give data=.")
    seed, results = next(iter(fits.values())).record.seed, []
    for posteriors in zip(*tables, strict=True):
        averagers = [
            Averager(x.for_groups(groups), data, None, by, weights, seed) for x in posteriors
        ]
        # A column in at= need be a predictor of only one cause.
        settable = [name for averager in averagers for name in averager.roles.settable]
        for averager in averagers:
            averager.hold(at, settable)
        causes = {x: Survival.of_units(one, since) for x, one in zip(fits, averagers, strict=True)}
        results.append(incidence.cumulative_incidence(causes, times))
    return averages.finish(averages.pooled(results), prob, summary)
