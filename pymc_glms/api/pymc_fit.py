"""The fit of a PyMC model of the user's own, with the checks, plots and comparison of ours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pymc as pm
import xarray as xr

from pymc_glms.api.answers import Answers
from pymc_glms.api.job import Sampling
from pymc_glms.design.table import as_frame
from pymc_glms.errors import DataError, ModelError
from pymc_glms.handwritten.draws import HandwrittenDraws
from pymc_glms.handwritten.packing import record_of, samples_of, to_datatree
from pymc_glms.handwritten.parameters import SAMPLED, read_posterior, split
from pymc_glms.handwritten.prior_draws import sample_priors
from pymc_glms.handwritten.provenance import require_own_draws
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.snapshot import shapes_of, take_snapshot
from pymc_glms.posterior.estimates import parameter_table
from pymc_glms.posterior.record import Record
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.settings import Settings
from pymc_glms.storage.handwritten_fits import save_built


class PyMCFit(Answers):
    """The draws of a hand-written model, from :meth:`PyMCModel.fit` or :func:`from_pymc`.

    It has the methods of `Fit`, except for those that need a formula: `r2`, `survival`,
    `restricted_mean`, `hazard_ratios`, `sensitivity`, `parameter`, `group_effects`, `imputed` and
    `to_arviz`. A fit from `from_pymc` cannot build its model again, so it also refuses new rows,
    refits and `save`.

    Attributes
    ----------
    model
        The `PyMCModel`, with the fitted rows as its own data; or the ``pm.Model`` that was given.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("kline.population").fit(seed=1)
    >>> pg.from_pymc(fit.model.build(), fit.idata).summary().index.tolist()
    ['log_pop', 'Intercept_centered', 'Intercept']
    """

    def __init__(self, model: Any, record: Record) -> None:
        super().__init__(record)
        assert isinstance(record.draws, HandwrittenDraws)
        self.model, self._draws = model, record.draws

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, for ArviZ's functions and for PyMC's."""
        return to_datatree(self._draws, self.record.samples)

    def summary(self, prob: float = 0.95, *, interval: str = "central") -> pd.DataFrame:
        """Summarise the free variables, and the deterministics that are not by row."""
        return parameter_table(self.record, range(self.record.n_summary), prob, interval=interval)

    def log_likelihood(self, data: Any = None, *, draws: int | None = None) -> xr.DataArray:
        """Compute each row's log likelihood, as :meth:`Fit.log_likelihood` does."""
        posterior = self._posterior(draws)
        return posterior.labelled(posterior.rows(data, "likelihood"), "logp", self.record.seed)

    def save(self, path: str | Path) -> None:
        """Write the draws and the columns that the model reads, for :func:`load_fit`.

        The file holds no code, so loading needs ``model=``, unless the model is in the catalogue.
        """
        if self._draws.recipe is None:
            raise ModelError(
                "A fit from from_pymc cannot be saved. Save its idata with to_netcdf, or make the "
                "model a pg.PyMCModel."
            )
        save_built(self.record, path, has_own_rows=self.model.origin is not self.model)


@dataclass(frozen=True)
class PyMCJob(Sampling[PyMCFit]):
    """The fit of a `PyMCModel`."""

    model: Any
    recipe: Recipe
    settings: Settings
    seed: int

    @property
    def task(self) -> Callable[..., Samples]:
        if self.settings.prior_only:
            return partial(sample_priors, self.recipe, self.settings, self.seed)
        return partial(self.recipe.sample, self.settings, self.seed)

    def wrap(self, samples: Samples) -> PyMCFit:
        draws = HandwrittenDraws.of_recipe(self.recipe, split(samples.values, self.recipe.shapes))
        return PyMCFit(self.model, record_of(draws, samples, self.settings, self.seed))


def from_pymc(model: Any, idata: Any, data: Any = None) -> PyMCFit:
    """Give a PyMC model that is already sampled the checks, plots and comparison of any fit.

    Parameters
    ----------
    model
        A ``pm.Model`` with one observed variable. It is copied, so later changes do not matter. If
        it has a ``pm.Potential`` whose name does not end with ``prior``, whatever needs the
        likelihood is refused.
    idata
        Its draws, as from ``pm.sample``.
    data
        A table with a row for each observation, for ``by=`` and for naming rows.

    Returns
    -------
    PyMCFit
        Its LOO is plain PSIS, with a warning where Pareto k is high.

    Raises
    ------
    DataError
        The data, deterministics or log density that `idata` records are not this model's.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("basketball.binomial").fit(seed=1)
    >>> own = pg.from_pymc(fit.model.build(), fit.idata, fit.data)
    >>> round(own.waic().elpd - fit.waic().elpd, 6) == 0
    True
    """
    if not isinstance(model, pm.Model):
        raise ModelError(f"from_pymc takes a pm.Model and its draws, not a {type(model).__name__}.")
    snapshot = take_snapshot(model)
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise DataError("idata has no posterior. Pass what pm.sample returns.")
    posterior = idata["posterior"].to_dataset()
    free = read_posterior(posterior, snapshot, shapes_of(model))
    require_own_draws(model, snapshot, idata, free)
    draws = HandwrittenDraws.of(snapshot, free, None if data is None else as_frame(data))
    statistics = {}
    if "sample_stats" in idata.children and "diverging" in idata["sample_stats"]:
        statistics["diverging"] = idata["sample_stats"]["diverging"].transpose(*SAMPLED).to_numpy()
    fit = PyMCFit(model, record_of(draws, samples_of(draws, statistics), Settings(), seed=0))
    fit.idata = idata
    return fit
