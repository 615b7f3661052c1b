"""Draws as tables of estimates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support.lazy import special
from pymc_glms.errors import DataError, require_choice, require_share
from pymc_glms.posterior.record import Record


def estimates(
    draws: np.ndarray, index: Any, prob: float, interval: str = "central"
) -> pd.DataFrame:
    """A row for each column of draws."""
    require_share("prob", prob)
    require_choice("interval", interval, ("central", "hdi"))
    with np.errstate(invalid="ignore"):
        lower, median, upper = np.quantile(draws, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=0)
        if interval == "hdi":
            from arviz_stats.base import array_stats

            lower, upper = array_stats.hdi(draws, prob, axis=0).T
        # Differences from one draw are exactly zero for a constant, which the mean's are not.
        sd = (draws - draws[0]).std(axis=0, ddof=1) if len(draws) > 1 else np.nan
        columns = {"mean": draws.mean(axis=0), "sd": sd, "median": median}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}, index=index)


def parameter_table(
    record: Record,
    positions: Sequence[int],
    prob: float,
    transform: Callable[[Any], Any] = np.asarray,
    interval: str = "central",
) -> pd.DataFrame:
    """Estimates of some parameters, with figures that no increasing `transform` can change."""
    at, mixing = list(positions), record.samples.mixing
    draws = transform(record.samples.flat[:, at])
    table = estimates(draws, [record.names[position] for position in at], prob, interval)
    deviations = np.abs(draws - table["median"].to_numpy())
    table.insert(3, "mad_sd", np.median(deviations, axis=0) / special.ndtri(0.75))
    return table.assign(
        ess_bulk=mixing.ess_bulk[at], ess_tail=mixing.ess_tail[at], r_hat=mixing.r_hat[at]
    )


def summarize(draws: Any, prob: float = 0.95, *, interval: str = "central") -> pd.DataFrame:
    """Summarise any draws: of a prediction, a contrast, or something computed from them.

    Parameters
    ----------
    draws
        A ``DataArray`` with a ``draw`` dimension, or a dict of them. A Series or a vector is taken
        as the draws of one quantity, and a DataFrame as one quantity in each column.
    prob
        The mass of the interval from ``lower`` to ``upper``.
    interval
        ``"central"`` leaves equal mass in each tail. ``"hdi"`` is the highest-density interval:
        the shortest one that holds that mass.

    Returns
    -------
    pandas.DataFrame
        The ``mean``, ``sd``, ``median``, ``lower`` and ``upper``, with a row for each combination
        of the other dimensions.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("kline.population").fit(seed=1)
    >>> pg.summarize(fit.expected({"log_pop": [8, 11]}))["median"].round(-1).tolist()
    [30.0, 50.0]
    """
    if not isinstance(draws, Mapping | pd.DataFrame):
        return _summarize_one(draws, prob, interval)
    parts = {name: _as_array(values) for name, values in draws.items()}
    if not parts:
        raise DataError("There are no draws to summarise.")
    tables = {name: _summarize_one(values, prob, interval) for name, values in parts.items()}
    if all(len(table) == 1 for table in tables.values()):
        return pd.concat(tables.values()).set_axis(list(tables))
    if len({table.index.nlevels for table in tables.values()}) > 1:
        tables = {
            name: table.set_axis(table.index.to_flat_index()) for name, table in tables.items()
        }
    return pd.concat(tables)


def _as_array(draws: Any) -> xr.DataArray:
    if not isinstance(draws, xr.DataArray) and np.ndim(draws) == 1:
        draws = xr.DataArray(np.asarray(draws), dims="draw", name=getattr(draws, "name", None))
    if not isinstance(draws, xr.DataArray) or "draw" not in draws.dims or not draws.size:
        raise DataError(
            "summarize takes a DataArray with a 'draw' dimension, such as fit.expected(), or a "
            "dict of them. Summarise before averaging over the draws."
        )
    if draws.dtype.kind not in "biuf":
        raise DataError(
            "These draws are labels, which have no mean. Summarise draws == label for a share, or "
            "fit.expected() for every category's probability."
        )
    return draws


def _summarize_one(draws: Any, prob: float, interval: str) -> pd.DataFrame:
    array = _as_array(draws)
    others = [dim for dim in array.dims if dim not in ("chain", "draw")]
    labels = [array.get_index(dim) for dim in others]
    if len(others) > 1:
        index = pd.MultiIndex.from_product(labels, names=others)
    else:
        index = labels[0] if others else pd.Index(["value" if array.name is None else array.name])
    flat = array.transpose(..., *others).to_numpy().reshape(-1, len(index)).astype(float)
    return estimates(flat, index, prob, interval)
