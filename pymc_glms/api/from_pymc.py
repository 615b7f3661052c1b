"""A PyMC model that the user has sampled, as a fit."""

from typing import Any

import pymc as pm
import xarray as xr

from pymc_glms.api.fit import Fit
from pymc_glms.design.table import as_frame
from pymc_glms.errors import DataError, ModelError
from pymc_glms.handwritten.posterior import GraphPosterior
from pymc_glms.handwritten.provenance import read_posterior, require_own_draws
from pymc_glms.handwritten.record import GraphRecord
from pymc_glms.handwritten.snapshot import shapes_of, take_snapshot
from pymc_glms.posterior.datatree import SAMPLED


def from_pymc(model: Any, idata: Any, data: Any = None) -> Fit[Any]:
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
    Fit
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
    draws = GraphPosterior.of(snapshot, free, None if data is None else as_frame(data))
    statistics = {}
    if "sample_stats" in idata.children and "diverging" in idata["sample_stats"]:
        statistics["diverging"] = idata["sample_stats"]["diverging"].transpose(*SAMPLED).to_numpy()
    fit = Fit(model, GraphRecord.of(draws, statistics))
    fit.idata = idata
    return fit
