"""The density of any draws: parameters, contrasts or predictions."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms.api.fit import Fit
from pymc_glms.errors import DataError
from pymc_glms.plots import _style as style


def density(
    draws: Any,
    reference: float | str | None = "auto",
    *,
    xlabel: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the density of one or several quantities, with the probability on each side of a line.

    Parameters
    ----------
    draws
        An array, a Series, a DataFrame such as ``fit.draws()``, a ``DataArray`` such as a contrast,
        or a dict of those. Rows with identical draws are shown once.
    reference
        Where the line goes, or None for no line. The default is 1 for a ratio from
        :meth:`Fit.contrast`, and otherwise 0.
    xlabel
        What the draws measure. The default is their name, where they have one.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.density(fit.draws()["treatment"]).axes[0].get_xlabel()
    'treatment'
    """
    series = _split(draws.draws() if isinstance(draws, Fit) else draws)
    if not 0 < len(series) <= len(style.COLOURS):
        raise DataError(
            f"density shows 1 to {len(style.COLOURS)} quantities, not {len(series)}. Select some."
        )
    if infinite := [
        name for name, values in series.items() if not (values.size and np.isfinite(values).all())
    ]:
        raise DataError(f"The draws of {infinite[0]!r} are empty, missing or infinite.")
    name = getattr(draws, "name", None) if isinstance(draws, pd.Series | xr.DataArray) else None
    line = (
        (1.0 if name in ("ratio", "odds_ratio") else 0.0)
        if isinstance(reference, str)
        else reference
    )
    figure, ax = style.panel(ax)
    entries = {}
    for number, (label, values) in enumerate(series.items()):
        low, high = np.quantile(values, [0.001, 0.999])
        # A quantity that stays on one side of zero is not smoothed across it.
        bounds = (0 if values.min() >= 0 else -np.inf, np.inf)
        along, heights = style.kernel_density(
            values, (low, high), 1.2 * style.bandwidth(values), bounds
        )
        ax.fill_between(along, heights, color=style.colour(number), alpha=0.2, linewidth=0)
        key = label if line is None else _key(label if len(series) > 1 else "", values, line)
        entries[key] = ax.plot(along, heights, color=style.colour(number))[0]
    if line is not None:
        ax.axvline(line, color=style.DATA, linewidth=0.9, linestyle="--")
    if name is None:
        name = next(iter(series)) if len(series) == 1 else "value"
    ax.set(xlabel=style.text(xlabel or name, 70), ylabel="density", ylim=(0, None))
    style.legend(ax, entries)
    return figure


def _key(label: str, values: np.ndarray, line: float) -> str:
    """Beside a name there is room for one side's share only."""
    below, above = np.mean(values < line), np.mean(values > line)
    if not label:
        return f"{below:.1%} below {line:g}, {above:.1%} above"
    return f"{label}: {below:.1%} below {line:g}"


def _split(draws: Any) -> dict[str, np.ndarray]:
    """A flat vector for each quantity."""
    if isinstance(draws, Mapping | pd.DataFrame):
        parts = {str(name): _split(values) for name, values in draws.items()}
        return {
            name if len(found) == 1 else f"{name}, {inner}": values
            for name, found in parts.items()
            for inner, values in found.items()
        }
    if not isinstance(draws, xr.DataArray) or "draw" not in draws.dims:
        return {str(getattr(draws, "name", None) or "value"): _as_numbers(draws).ravel()}
    if "obs" in draws.dims and (draws == draws.isel(obs=0, drop=True)).all():
        draws = draws.isel(obs=0, drop=True)
    others = [dim for dim in draws.dims if dim not in ("chain", "draw")]
    if varying := [dim for dim in others if draws.sizes[dim] > 1]:
        # A label that every quantity shares would only crowd out the others.
        draws, others = draws.squeeze([dim for dim in others if dim not in varying]), varying
    columns = _as_numbers(draws.transpose(*others, ...))
    cells = product(
        *([f"row {x}" if dim == "obs" else str(x) for x in draws[dim].to_numpy()] for dim in others)
    )
    names = [", ".join(cell) or str(draws.name or "value") for cell in cells]
    return dict(zip(names, columns.reshape(len(names), -1), strict=True))


def _as_numbers(draws: Any) -> np.ndarray:
    try:
        return np.asarray(draws, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(
            "density needs draws that are numbers. For categories, plot fit.expected()."
        ) from error
