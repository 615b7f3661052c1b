"""What a fit says of waiting times, and of the chance that any outcome exceeds a value."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pymc_glms.api.answers import Answers
from pymc_glms.effects import averages, ratios
from pymc_glms.effects.survival import Survival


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

    def hazard_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise the factor by which one unit of each column multiplies the hazard.

        It serves the ``exponential`` family, and ``weibull`` with a constant shape.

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
        return ratios.hazard_ratios(self.record.of_formula("hazard_ratios()"), prob)
