"""A fit's draws, checks and scores. `Fit` is one class, whose methods fill several files."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_glms._support import seeds
from pymc_glms.checks import residuals, statistics
from pymc_glms.comparison.splitting import FOLDS, held_out_of
from pymc_glms.errors import ModelError
from pymc_glms.posterior import display
from pymc_glms.posterior.record import Record
from pymc_glms.sampling.diagnostics import Diagnostics

# The scores are ArviZ's classes. It is slow to import, so it waits until one is asked for.
if TYPE_CHECKING:
    from pymc_glms.comparison.loo import LeaveOneOut
    from pymc_glms.comparison.pointwise import Pointwise
    from pymc_glms.comparison.results import KFoldResult, LooResult, WaicResult


class Results:
    """The methods of `Fit` that check and score. Other modules read `record` and `pointwise`."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @cached_property
    def pointwise(self) -> "Pointwise":
        """The log likelihood's summaries by row, which every score shares."""
        if self.record.why_unscored:
            raise ModelError(self.record.why_unscored)
        from pymc_glms.comparison.pointwise import Pointwise

        return Pointwise(self.record.draws)

    @cached_property
    def _loo(self) -> "LeaveOneOut":
        from pymc_glms.comparison.loo import LeaveOneOut

        return LeaveOneOut(self.pointwise, self.record.settings.sampler)

    @property
    def data(self) -> pd.DataFrame:
        """The fitted rows, unused columns included."""
        return self.record.outcome.frame.copy()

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
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.draws().shape
        (4000, 5)
        """
        names = self.record.names[: self.record.n_shown if group_effects else self.record.n_summary]
        return pd.DataFrame(self.record.samples.flat[:, : len(names)], columns=names, copy=True)

    def diagnostics(self) -> Diagnostics:
        """Say whether the draws can be trusted.

        Returns
        -------
        Diagnostics

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.diagnostics().ok
        True
        """
        return self.record.diagnostics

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
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> len(fit.residuals("quantile", seed=1))
        262
        """
        values = residuals.residuals(self.record.draws, kind, self.record.seed_or_own(seed))
        return pd.Series(values, index=self.record.outcome.frame.index, name=f"{kind} residual")

    def check(self, seed: seeds.Seed = None, by: Any = None, *, serial: Any = None) -> pd.DataFrame:
        """Compare statistics of the outcome with those of replicated datasets.

        Parameters
        ----------
        seed
            The default is the fit's.
        by
            A column. The statistics are then computed within each of its levels.
        serial
            A column of times, or a pair such as ``("time", "id")`` for several series. It adds the
            rows ``serial[1]`` to ``serial[3]``: the residuals' autocorrelation at those lags.

        Returns
        -------
        pandas.DataFrame
            A row for each statistic that applies: its ``observed`` value, the replicates' ``lower``
            and ``upper``, the share ``p`` of replicates above the observed value, and ``ok``.
            A row ``trend[x]`` asks whether the misfit depends on the predictor ``x``.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.check(seed=1).index.tolist()[:6]
        ['mean', 'sd', 'zeros', 'max', 'dispersion', 'trend[roach100]']
        """
        if isinstance(seed, str) and by is None:  # Text can only be a column.
            seed, by = None, seed
        return statistics.check_table(self.record.draws, self.record.seed_or_own(seed), by, serial)

    def loo(
        self,
        repair: bool = True,
        *,
        max_repairs: int = 50,
        seed: seeds.Seed = None,
        executor: Any = None,
        progress: bool = True,
    ) -> "LooResult":
        """Estimate predictive accuracy by leaving out one row at a time.

        Parameters
        ----------
        repair
            Recompute each row whose Pareto k is high: by integrating out its groups' effects, or
            else by refits. False gives plain PSIS, with a warning if any k is high.
        max_repairs
            With more distinct rows to refit than this, raise and point to `kfold`.
        seed
            For the refits. The default is the fit's.
        executor, progress
            As for :func:`fit_many`.

        Returns
        -------
        LooResult

        Examples
        --------
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> round(fit.loo().elpd, -1)
        -900.0
        """
        return self._loo.result(
            repair, max_repairs, self.record.seed_or_own(seed), executor, progress
        )

    def waic(self) -> "WaicResult":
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
        return self.pointwise.waic()

    def kfold(
        self,
        k: int = FOLDS,
        seed: seeds.Seed = None,
        *,
        stratify: str | None = None,
        group: str | None = None,
        folds: Sequence[Any] | np.ndarray | None = None,
        executor: Any = None,
        progress: bool = True,
    ) -> "KFoldResult":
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
        >>> import pymc_glms as pg
        >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
        >>> fit.kfold(5, seed=1, stratify="treatment").n_folds
        5
        """
        from pymc_glms.comparison.kfold import cross_validate

        settled = seeds.settle(seed)
        held_out = held_out_of(self.record.outcome, settled, k, stratify, group, folds)
        return cross_validate(
            self.pointwise, self.record.settings, held_out, settled, executor, progress
        )

    def __repr__(self) -> str:
        return display.as_text(self.record)

    def _repr_html_(self) -> str:
        return display.as_html(self.record)
