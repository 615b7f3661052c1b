"""A fitted model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pymc_glms._support import seeds
from pymc_glms.api.survival import SurvivalAnswers
from pymc_glms.effects import averages, coefficients
from pymc_glms.effects.meta_analysis import MetaAnalysis
from pymc_glms.effects.r2 import r2
from pymc_glms.effects.sensitivity import sensitivity
from pymc_glms.errors import require_choice
from pymc_glms.posterior import datatree
from pymc_glms.posterior.estimates import estimates, parameter_table
from pymc_glms.posterior.forecast import forecast
from pymc_glms.posterior.imputed import true_values
from pymc_glms.posterior.record import FitRecord, Record
from pymc_glms.storage.files import save_record


class Fit[Model](SurvivalAnswers):
    """Posterior draws, from a model's ``fit``, from :func:`load_fit` or from :func:`from_pymc`.

    Methods return new objects and never change the fit. ``data=None`` means the fitted rows. Arrays
    have dims ``(chain, draw, obs)``, and a last dim where there are categories or several
    responses. ``draws=`` thins them to that many draws in all. Where new data names an unseen
    group, the array's ``new_groups`` attribute says so. The fitted rows of imputed tables are the
    first table's, and results for each of those rows have only that table's chains.

    ``groups=`` says which group effects to use. ``"fitted"`` is each row's own. ``"typical"`` sets
    them to zero. ``"population"`` averages over all the groups that there could be, within each
    draw. The last two need no group column.

    A hand-written model has no formula to say what each variable is. So its fit refuses those two
    choices of groups, ``exp=True``, `group_effects`, `imputed`, `parameter`, `heterogeneity` and
    `hazard_ratios`. A fit from `from_pymc` cannot build its model again, so it also refuses new
    rows, refits and `save`.

    Examples
    --------
    >>> from pymc_glms.models import roaches
    >>> fit = roaches.negbinomial.fit(seed=1)
    >>> fit.expected().dims
    ('chain', 'draw', 'obs')
    """

    def __init__(self, model: Model, record: Record) -> None:
        super().__init__(record)
        self._model = model

    @property
    def model(self) -> Model:
        """The `GLM` or `PyMCModel`, with the fitted rows as its own data; or the ``pm.Model``."""
        return self._model

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, for ArviZ's functions and for PyMC's with ``model.build()``."""
        samples = self.record.samples
        return datatree.to_datatree(self.record.draws.problem, samples.values, samples.statistics)

    def to_arviz(
        self,
        log_likelihood: bool = True,
        predictive: bool = True,
        seed: seeds.Seed = None,
        *,
        draws: int | None = None,
    ) -> xr.DataTree:
        """Copy `idata`, and add the groups that ArviZ's functions need.

        ``log_prior`` is always added, and so is ``prior`` where the priors can be drawn from.

        Parameters
        ----------
        log_likelihood, predictive
            Whether to add what ``az.loo`` and ArviZ's predictive plots need. Categories are
            positions here, as they are in PyMC. A weighted row is written out once for each copy.
            A fit with censored rows gets no predictive draws, and warns. One that cannot be
            scored, being of imputed tables or of the priors alone, gets no log likelihood.
        seed
            For the predictive draws. The default is the fit's.
        draws
            See `Fit`.

        Returns
        -------
        xarray.DataTree

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> "log_likelihood" in fit.to_arviz()
        True
        """
        return datatree.to_arviz(
            self.record, log_likelihood, predictive, self.record.seed_or_own(seed), draws
        )

    def summary(
        self,
        prob: float = 0.95,
        group_effects: bool = False,
        *,
        exp: bool = False,
        interval: str = "central",
    ) -> pd.DataFrame:
        """Summarise each parameter, unrounded.

        A hand-written model's are its free variables, and its deterministics that are not by row.

        Parameters
        ----------
        prob
            The mass of the interval from ``lower`` to ``upper``.
        group_effects
            Whether to add each group's effects, as ``r_group[level,term]``.
        exp
            Give only the coefficients that are logs of ratios, as those ratios. The heading says
            whether they are of odds, risks, rates or times. An intercept becomes the baseline.
        interval
            ``"central"`` leaves equal mass in each tail. ``"hdi"`` is the highest-density interval:
            the shortest one that holds that mass.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.summary().index.tolist()
        ['Intercept', 'roach100', 'treatment', 'senior', 'shape']
        """
        record = self.record
        if exp:
            return coefficients.ratios(record.of_formula("exp=True"), prob, interval)
        count = record.n_shown if group_effects else record.n_summary
        return parameter_table(record, range(count), prob, interval=interval)

    def group_effects(self, group: str, prob: float = 0.95) -> pd.DataFrame:
        """Summarise how far each level of a grouping is from the typical one, on the link's scale.

        Parameters
        ----------
        group
            As in the formula, such as ``"school"`` or ``"school:class"``.
        prob
            The mass of the central interval from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
            A row for each level and effect.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("kline.multilevel").fit(seed=1)
        >>> fit.group_effects("culture").index[0]
        ('Chuuk', 'Intercept')
        """
        return coefficients.group_effects(self.record.of_formula("group_effects()"), group, prob)

    def heterogeneity(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise how much the true effects differ, in a meta-analysis of ``y | se(s)``.

        Parameters
        ----------
        prob
            The mass of the central interval from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
            ``tau`` is the sd of the true effects about what any moderators predict, from all the
            group terms and ``sigma`` together. ``I2`` is its share of a typical estimate's
            variance, from 0 to 1. ``new_study`` is the true effect in a new study, about the mean.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> pg.get_model("schools.multilevel").fit(seed=1).heterogeneity().index.tolist()
        ['tau', 'I2', 'new_study']
        """
        return MetaAnalysis(self.record.of_formula("heterogeneity()")).heterogeneity(prob)

    def imputed(self, column: str, prob: float = 0.95) -> pd.DataFrame:
        """Summarise the true values of a predictor that the formula has as ``mi(column)``.

        Parameters
        ----------
        column
            The predictor.
        prob
            The mass of the central interval from ``lower`` to ``upper``.

        Returns
        -------
        pandas.DataFrame
            A row for each fitted row. A value that was seen exactly is itself, with an sd of zero.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> data = {"y": [1.1, 2.3, 2.8, 4.2, 5.1, 5.8], "x": [1, 2, None, 4, 5, 6]}
        >>> fit = pg.GLM("y ~ mi(x)", family="gaussian").fit(data, seed=1)
        >>> fit.imputed("x")["median"].round().tolist()
        [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
        """
        draws = true_values(
            self.record.of_formula("imputed()").draws, str(column), self.record.seed
        )
        return estimates(draws, self.record.outcome.frame.index, prob)

    def parameter(
        self,
        name: str,
        data: Any = None,
        seed: seeds.Seed = None,
        *,
        draws: int | None = None,
        groups: str = "fitted",
    ) -> xr.DataArray:
        """Draw one parameter of the family for each row, on its natural scale.

        Parameters
        ----------
        name
            Such as ``"mu"`` or ``"zi"``, or a parameter of a non-linear formula.
        data, seed, draws
            As for `expected`. The data needs only this parameter's predictors.
        groups
            See `Fit`.

        Returns
        -------
        xarray.DataArray

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.parameter("shape").shape
        (4, 1000, 262)
        """
        names = self.record.of_formula("parameter()").draws.problem.design.parameter_names
        posterior = self.record.draws_for(data).thinned(draws).for_groups(groups)
        require_choice("parameter", name, names)
        rows = posterior.rows(data, "parameter", only=names[name])
        return posterior.labelled(
            rows, f"parameter:{names[name]}", self.record.seed_or_own(seed), name
        )

    def forecast(
        self, data: Any, seed: seeds.Seed = None, *, draws: int | None = None
    ) -> xr.DataArray:
        """Draw outcomes for new rows, given the fitted rows of the same series or unit.

        Under ``ar`` or ``unstr``, `predict` describes a fresh series, and this continues a fitted
        one or fills its gaps. In any other model the two are the same.

        Parameters
        ----------
        data
            The new rows, with their times and series. One at a fitted time has the residual that
            was seen there. The array's ``new_series`` attribute names any rows with no fitted one.
        seed, draws
            As for `predict`.

        Returns
        -------
        xarray.DataArray
            Shaped as the result of `predict`.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("unemployment.autoregressive").fit(seed=1)
        >>> fit.forecast({"year": [2017, 2018, 2019]}, seed=1).shape
        (4, 1000, 3)
        """
        settled = self.record.seed_or_own(seed)
        if self.record.outcome.series is None:
            return self.predict(data, settled, draws=draws)
        return forecast(self.record.of_formula("forecast()").draws.thinned(draws), data, settled)

    def log_likelihood(self, data: Any = None, *, draws: int | None = None) -> xr.DataArray:
        """Compute each row's log likelihood, with all constants, times its weight.

        Parameters
        ----------
        data, draws
            See `Fit`. The effect of an unseen group is integrated over, row by row. Under ``ar``
            or ``unstr``, each row is given the other rows of its series in the same table.

        Returns
        -------
        xarray.DataArray
            Always with dims ``(chain, draw, obs)``.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.log_likelihood().shape
        (4, 1000, 262)
        """
        posterior = self.record.draws_for(data).thinned(draws)
        return posterior.labelled(posterior.rows(data, "likelihood"), "logp", self.record.seed)

    def r2(self) -> xr.DataArray:
        """Draw Bayesian R²: the share of the outcome's variance that the predictions account for.

        Differences that come from the rows' trials, offsets or bounds are left out. An exposure in
        a hand-written model cannot be told from a predictor, so it counts as one.

        Returns
        -------
        xarray.DataArray
            With dims ``(chain, draw)``. Ordered categories count as their scores.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("kline.population").fit(seed=1)
        >>> round(float(fit.r2().median()), 1)
        0.9
        """
        return averages.pooled([r2(draws) for draws in self.record.by_table])

    def sensitivity(self) -> pd.DataFrame:
        """Say how much each parameter depends on the priors, and how much on the data.

        Each is raised to a power a little above and below 1, and the change in the posterior is
        measured without refitting. Above 0.05 the change is worth a look. The diagnosis says that
        prior and data disagree only where their centres are about two standard errors apart.

        Returns
        -------
        pandas.DataFrame
            For each free parameter of `summary`: ``prior``, ``likelihood`` and a ``diagnosis``.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.sensitivity().loc["treatment", "diagnosis"]
        'ok'
        """
        return sensitivity(self.record)

    def save(self, path: str | Path) -> None:
        """Write the fit as one NetCDF file, which :func:`load_fit` and ArviZ can open.

        The file holds no code, so loading a `PyMCModel`'s fit needs ``model=``, unless the model
        is in the catalogue.

        Parameters
        ----------
        path
            An earlier file there is replaced only once the new one is whole. Columns that the
            model does not use, and the table's index, are never written.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.save("roaches.nc")
        """
        if isinstance(self.record, FitRecord):
            return save_record(self.record, path)
        from pymc_glms.storage.handwritten_fits import save_handwritten

        return save_handwritten(self.record, path)  # type: ignore[arg-type]
