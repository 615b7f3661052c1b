"""A fit's predictions, contrasts and averages."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from pymc_glms._support import seeds
from pymc_glms.api.base import Results
from pymc_glms.effects import averages
from pymc_glms.effects.averager import Averager
from pymc_glms.effects.hypothesis import hypotheses


class Answers(Results):
    """The methods of `Fit` that predict."""

    def expected(
        self,
        data: Any = None,
        seed: seeds.Seed = None,
        *,
        draws: int | None = None,
        groups: str = "fitted",
    ) -> xr.DataArray:
        """Draw E[y], with exposure, trials and the zero part included.

        Parameters
        ----------
        data, draws
            See `Fit`.
        seed
            For the effects of unseen groups. The default is the fit's.
        groups
            See `Fit`.

        Returns
        -------
        xarray.DataArray
            Each category's probability, where the outcome is a category.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.expected(fit.data.head(3), draws=100).shape
        (4, 25, 3)
        """
        posterior = self.record.draws_for(data).thinned(draws).for_groups(groups)
        return posterior.labelled(posterior.rows(data), "mean", self.record.seed_or_own(seed))

    def predict(
        self,
        data: Any = None,
        seed: seeds.Seed = None,
        *,
        draws: int | None = None,
        groups: str = "fitted",
    ) -> xr.DataArray:
        """Draw new outcomes from the posterior predictive distribution.

        Parameters
        ----------
        data, draws
            See `Fit`. The data needs no response column.
        seed
            The same seed gives the same outcomes.
        groups
            See `Fit`.

        Returns
        -------
        xarray.DataArray
            Categories come as their labels.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.predict(seed=1).dtype
        dtype('int64')
        """
        posterior = self.record.draws_for(data).thinned(draws).for_groups(groups)
        return posterior.labelled(posterior.rows(data), "random", seeds.settle(seed))

    def contrast(
        self,
        a: Any,
        b: Any,
        kind: str = "difference",
        *,
        draws: int | None = None,
        groups: str = "fitted",
    ) -> xr.DataArray:
        """Compare E[y] at the rows of `a` with that at the rows of `b`.

        Parameters
        ----------
        a, b
            Tables of equal length, or one of a single row. For the binomial families the contrast
            is per trial, and they need no trials column.
        kind
            ``"difference"``, ``"ratio"`` or, for probabilities, ``"odds_ratio"``.
        draws
            See `Fit`.
        groups
            See `Fit`.

        Returns
        -------
        xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> flat = {"roach100": 0.5, "senior": 0, "exposure2": 1}
        >>> ratio = fit.contrast(flat | {"treatment": 1}, flat | {"treatment": 0}, "ratio")
        >>> round(float(ratio.median()), 1)
        0.5
        """
        posterior = self.record.pooled.thinned(draws).for_groups(groups)
        return averages.contrast(posterior, a, b, kind, self.record.seed)

    def average_prediction(
        self,
        data: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
        prob: float = 0.95,
        summary: bool = True,
    ) -> Any:
        """Average E[y] over the rows: per trial for the binomial families, and by category.

        Parameters
        ----------
        data, groups
            See `Fit`.
        at
            Columns to set in every row. A list of values gives a result for each.
        by
            One or more columns. The average is then taken within each of their levels.
        weights
            A column that says how many people each row stands for. With `data` they are a census,
            as in poststratification. Without, the fitted rows are a survey, and the interval
            includes the chance of which people were sampled. The default is the formula's
            ``weights`` times the trials, where the rows have them.
        prob, summary
            The mass of the central interval; and whether to give a table, or else the draws.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("ucbadmit.department_gender").fit(seed=1)
        >>> table = fit.average_prediction(at={"male": [0, 1]})
        >>> table["mean"].round(2).tolist()
        [0.4, 0.38]
        """
        found = self._averaged(averages.average_prediction, data, at, by, weights, groups)
        return averages.finish(found, prob, summary)

    def average_effect(
        self,
        x: str,
        values: Sequence[Any] | str | None = None,
        *,
        kind: str = "difference",
        data: Any = None,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
        prob: float = 0.95,
        summary: bool = True,
    ) -> Any:
        """Say how the average of E[y] would change if one column changed in every row.

        For a factor or a column with two values, each level is compared with the baseline. For a
        measurement, it is the average slope, through every term and formula that uses the column.

        Parameters
        ----------
        x
            The column.
        values
            A pair ``(a, b)``, to compare ``b`` with ``a`` instead; or ``"pairwise"``, to compare
            every level with every other.
        kind
            ``"difference"``, ``"ratio"`` or ``"odds_ratio"``, of the two averages.
        data, at, by, weights, groups, prob, summary
            As for `average_prediction`.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.average_effect("treatment", kind="ratio")["median"].round(1).to_dict()
        {'treatment: 1 / 0': 0.5}
        """
        effect = partial(averages.average_effect, x=x, values=values, kind=kind)
        return averages.finish(self._averaged(effect, data, at, by, weights, groups), prob, summary)

    def hypothesis(self, *texts: str, prob: float = 0.95) -> pd.DataFrame:
        """Summarise arithmetic on the parameters, and say how probable a comparison is.

        Parameters
        ----------
        *texts
            Such as ``"x > 0"`` or ``"exp(-Intercept / dose)"``, with the operators and functions of
            a formula. A name with round brackets or spaces goes in backticks.
        prob
            The mass of the central interval from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
            A row for each text. A comparison is summarised as its left side minus its right, and
            ``probability`` is the share of draws in which it holds. An equality has none.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.hypothesis("treatment < senior")["probability"].round(1).tolist()
        [0.9]
        """
        return hypotheses(self.record, texts, prob)

    def _averaged(
        self,
        question: Callable[[Averager], xr.DataArray],
        data: Any,
        at: Mapping[str, Any] | None,
        by: Any,
        weights: Any,
        groups: str,
    ) -> xr.DataArray:
        """Over the fitted rows, each imputed table's draws go with that table."""
        tables = self.record.by_table if data is None else [self.record.pooled]
        posteriors = (draws.for_groups(groups) for draws in tables)
        return averages.pooled(
            [question(Averager(x, data, at, by, weights, self.record.seed)) for x in posteriors]
        )
