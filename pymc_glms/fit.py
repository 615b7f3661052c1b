"""A fitted model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms import seeds
from pymc_glms.checks import residuals, statistics
from pymc_glms.comparison import kfold, loo, waic
from pymc_glms.comparison.results import KFoldResult, LooResult, Outcome, WaicResult
from pymc_glms.errors import require_choice
from pymc_glms.graph.problem import Problem
from pymc_glms.posterior import display, tables
from pymc_glms.posterior.predict import Posterior, thin
from pymc_glms.sampling.diagnostics import Diagnostics, diagnose
from pymc_glms.sampling.sample import Samples
from pymc_glms.sampling.settings import Settings

if TYPE_CHECKING:
    from pymc_glms.glm import GLM


class Fit:
    """Posterior draws of a model, from :meth:`GLM.fit` or :func:`load_fit`.

    Methods return new objects and never change the fit. ``data=None`` means the fitted rows. Arrays
    have dims ``(chain, draw, obs)``, and a last dim where there are categories or several
    responses. ``draws=`` thins them to that many draws in all. Where new data names an unseen
    group, the array's ``new_groups`` attribute says so.

    Examples
    --------
    >>> from pymc_glms.models import roaches
    >>> fit = roaches.negbinomial.fit(seed=1)
    >>> fit.expected().dims
    ('chain', 'draw', 'obs')
    """

    def __init__(
        self,
        model: GLM,
        frame: pd.DataFrame,
        problem: Problem,
        samples: Samples,
        settings: Settings,
        seed: int,
        dropped: int,
    ) -> None:
        self._model, self._frame, self._samples = model, frame, samples
        self._settings, self._seed, self._dropped = settings, seed, dropped
        self._posterior = Posterior(problem, samples.values)
        self._loo = loo.LeaveOneOut(self._posterior, self._outcome)

    @property
    def model(self) -> GLM:
        """The model, with the fitted rows as its own data."""
        return self._model

    @property
    def data(self) -> pd.DataFrame:
        """The fitted rows, unused columns included."""
        return self._frame.copy()

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, for ArviZ's functions and for PyMC's with ``model.build()``."""
        return tables.to_datatree(self._posterior.problem, self._samples)

    def to_arviz(
        self,
        log_likelihood: bool = True,
        predictive: bool = True,
        seed: seeds.Seed = None,
        *,
        draws: int | None = None,
    ) -> xr.DataTree:
        """Copy `idata`, and add the pointwise groups.

        Parameters
        ----------
        log_likelihood, predictive
            Whether to add what ``az.loo`` and ArviZ's predictive plots need. Categories are
            positions here, as they are in PyMC.
        seed
            For the predictive draws. The default is the fit's.
        draws
            See `Fit`.

        Returns
        -------
        xarray.DataTree

        Examples
        --------
        >>> "log_likelihood" in fit.to_arviz()
        True
        """
        posterior, groups = self._posterior.thinned(draws), {}
        if log_likelihood:
            groups["log_likelihood"] = posterior.array(posterior.problem.rows, "logp")
        if predictive:
            settled = self._seed_or_own(seed)
            groups["posterior_predictive"] = posterior.array(
                posterior.problem.rows, "random", settled
            )
        kept = {name: thin(x, draws) for name, x in self._samples.statistics.items()}
        samples = replace(self._samples, values=posterior.values, statistics=kept)
        return tables.to_datatree(posterior.problem, samples, groups)

    def summary(self, prob: float = 0.95, group_effects: bool = False) -> pd.DataFrame:
        """Summarise each parameter, unrounded.

        Parameters
        ----------
        prob
            The mass of the central interval from ``lower`` to ``upper``.
        group_effects
            Whether to add each group's effects, as ``r_group[level,term]``.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> fit.summary().index.tolist()
        ['Intercept', 'roach100', 'treatment', 'senior', 'shape']
        """
        return tables.summarise(self._names(group_effects), self._samples, prob)

    def draws(self, group_effects: bool = False) -> pd.DataFrame:
        """List the draws, chain after chain.

        Parameters
        ----------
        group_effects
            As for `summary`.

        Returns
        -------
        pandas.DataFrame
            A column for each row of `summary`.

        Examples
        --------
        >>> fit.draws().shape
        (4000, 5)
        """
        names = self._names(group_effects)
        return pd.DataFrame(self._samples.flat[:, : len(names)], columns=names, copy=True)

    def diagnostics(self) -> Diagnostics:
        """Say whether the draws can be trusted.

        Returns
        -------
        Diagnostics

        Examples
        --------
        >>> fit.diagnostics().ok
        True
        """
        samples = self._samples
        return diagnose(self._posterior.problem, samples.values, samples.mixing, samples.attempts)

    def expected(
        self, data: Any = None, seed: seeds.Seed = None, *, draws: int | None = None
    ) -> xr.DataArray:
        """Draw E[y], with exposure, trials and the zero part included.

        Parameters
        ----------
        data, draws
            See `Fit`.
        seed
            For the effects of unseen groups. The default is the fit's.

        Returns
        -------
        xarray.DataArray
            Each category's probability, for ``cumulative`` and ``categorical``.

        Examples
        --------
        >>> fit.expected(fit.data.head(3), draws=100).shape
        (4, 25, 3)
        """
        posterior = self._posterior.thinned(draws)
        return posterior.labelled(posterior.rows(data), "mean", self._seed_or_own(seed))

    def parameter(
        self, name: str, data: Any = None, seed: seeds.Seed = None, *, draws: int | None = None
    ) -> xr.DataArray:
        """Draw one parameter of the family for each row, on its natural scale.

        Parameters
        ----------
        name
            Such as ``"mu"`` or ``"zi"``.
        data, seed, draws
            As for `expected`. The data needs only this parameter's predictors.

        Returns
        -------
        xarray.DataArray

        Examples
        --------
        >>> fit.parameter("shape").shape
        (4, 1000, 262)
        """
        posterior = self._posterior.thinned(draws)
        require_choice("parameter", name, (p.name for p in posterior.problem.family.parameters))
        rows = posterior.rows(data, trials=False, only=name)
        return posterior.labelled(rows, name, self._seed_or_own(seed), name)

    def predict(
        self, data: Any = None, seed: seeds.Seed = None, *, draws: int | None = None
    ) -> xr.DataArray:
        """Draw new outcomes from the posterior predictive distribution.

        Parameters
        ----------
        data, draws
            See `Fit`. The data needs no response column.
        seed
            The same seed gives the same outcomes.

        Returns
        -------
        xarray.DataArray
            Categories come as their labels.

        Examples
        --------
        >>> fit.predict(seed=1).dtype
        dtype('int64')
        """
        posterior = self._posterior.thinned(draws)
        return posterior.labelled(posterior.rows(data), "random", seeds.settle(seed))

    def log_likelihood(self, data: Any = None, *, draws: int | None = None) -> xr.DataArray:
        """Compute each row's log likelihood, with all constants.

        Parameters
        ----------
        data, draws
            See `Fit`. The effect of an unseen group is integrated over, row by row.

        Returns
        -------
        xarray.DataArray
            Always with dims ``(chain, draw, obs)``.

        Examples
        --------
        >>> fit.log_likelihood().shape
        (4, 1000, 262)
        """
        posterior = self._posterior.thinned(draws)
        return posterior.labelled(posterior.rows(data, outcome=True), "logp")

    def contrast(
        self, a: Any, b: Any, kind: str = "difference", *, draws: int | None = None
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

        Returns
        -------
        xarray.DataArray

        Examples
        --------
        >>> flat = {"roach100": 0.5, "senior": 0, "exposure2": 1}
        >>> ratio = fit.contrast(flat | {"treatment": 1}, flat | {"treatment": 0}, "ratio")
        >>> round(float(ratio.median()), 1)
        0.5
        """
        return self._posterior.thinned(draws).contrast(a, b, kind, self._seed)

    def residuals(self, kind: str = "pearson", seed: seeds.Seed = None) -> pd.Series:
        """Compute a residual for each fitted row.

        Parameters
        ----------
        kind
            ``"raw"`` is y minus the posterior mean of E[y]. ``"pearson"`` divides that by the root
            of the posterior mean of Var[y]. ``"quantile"`` is y's randomised rank among its
            predictive draws, as a normal score.
        seed
            For ``"quantile"``. The default is the fit's.

        Returns
        -------
        pandas.Series
            With the data's index.

        Examples
        --------
        >>> len(fit.residuals("quantile", seed=1))
        262
        """
        values = residuals.residuals(self._posterior, kind, self._seed_or_own(seed))
        return pd.Series(values, index=self._frame.index, name=f"{kind} residual")

    def check(self, seed: seeds.Seed = None) -> pd.DataFrame:
        """Compare statistics of the outcome with those of replicated datasets.

        Parameters
        ----------
        seed
            The default is the fit's.

        Returns
        -------
        pandas.DataFrame
            A row for each statistic that applies: its ``observed`` value, the replicates' ``lower``
            and ``upper``, the share ``p`` of replicates above the observed value, and ``ok``.

        Examples
        --------
        >>> fit.check(seed=1).index.tolist()
        ['mean', 'sd', 'zeros', 'max', 'dispersion']
        """
        return statistics.check_table(self._posterior, self._seed_or_own(seed))

    def loo(
        self,
        repair: bool = True,
        *,
        max_repairs: int = 50,
        seed: seeds.Seed = None,
        executor: Any = None,
        progress: bool = True,
    ) -> LooResult:
        """Estimate predictive accuracy by leaving out one row at a time.

        Parameters
        ----------
        repair
            Recompute each row whose Pareto k is high, by refits and bridge sampling. False gives
            plain PSIS, with a warning if any k is high.
        max_repairs
            With more distinct rows to repair than this, raise and point to `kfold`.
        seed
            For the refits. The default is the fit's.
        executor, progress
            As for :func:`fit_many`.

        Returns
        -------
        LooResult

        Examples
        --------
        >>> round(fit.loo().elpd, -1)
        -900.0
        """
        return self._loo.result(repair, max_repairs, self._seed_or_own(seed), executor, progress)

    def waic(self) -> WaicResult:
        """Estimate predictive accuracy by WAIC, and warn where that is unreliable.

        Returns
        -------
        WaicResult
            ``.elpd`` is on the log scale, and ``.waic`` on the books' deviance scale.

        Examples
        --------
        >>> from pymc_glms.models import basketball
        >>> round(basketball.binomial.fit(seed=1).waic().waic, -1)
        420.0
        """
        return waic.waic(self._posterior, self._outcome)

    def kfold(
        self,
        k: int = 10,
        seed: seeds.Seed = None,
        *,
        stratify: str | None = None,
        group: str | None = None,
        folds: Sequence[Any] | np.ndarray | None = None,
        executor: Any = None,
        progress: bool = True,
    ) -> KFoldResult:
        """Estimate predictive accuracy by refitting without each of `k` folds.

        Parameters
        ----------
        k, seed
            The number of folds, and the seed for the split and the refits.
        stratify
            A column whose values are to be spread evenly over the folds.
        group
            A column whose rows are to be held out together.
        folds
            Each row's fold, instead of a random split.
        executor, progress
            As for :func:`fit_many`.

        Returns
        -------
        KFoldResult

        Examples
        --------
        >>> fit.kfold(5, seed=1, stratify="treatment").n_folds
        5
        """
        settled = seeds.settle(seed)
        split = kfold.assign_folds(self._frame, k, settled, stratify, group, folds)
        return kfold.kfold(
            self._posterior, self._outcome, self._settings, split, settled, executor, progress
        )

    def save(self, path: str | Path) -> None:
        """Write the fit as one NetCDF file, which :func:`load_fit` and ArviZ can open.

        Parameters
        ----------
        path
            An earlier file there is replaced only once the new one is whole. Columns that the
            model does not use, and the table's index, are never written.

        Examples
        --------
        >>> fit.save("roaches.nc")
        """
        from pymc_glms.posterior.storage import save_fit

        save_fit(self, path)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    @property
    def _outcome(self) -> Outcome:
        return Outcome.of(self._posterior.problem, self._frame)

    def _names(self, group_effects: bool) -> list[str]:
        layout = self._posterior.problem.layout
        return layout.names[: None if group_effects else layout.n_summary]

    def _seed_or_own(self, seed: seeds.Seed) -> int:
        return self._seed if seed is None else seeds.settle(seed)
