"""The ranks from simulation-based calibration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms.calibration import uniformity
from pymc_glms.calibration.simulations import Calibration
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style


def calibration(result: Calibration, *, ax: Axes | None = None) -> Figure:
    """Plot how far each quantity's ranks are from uniform, with the band that passes the test.

    Parameters
    ----------
    result
        From :func:`pymc_glms.calibrate`. Past 24 quantities, those with the lowest p are shown.
    ax
        Axes to draw all the quantities on. The default is a panel for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> result = pg.calibrate(pg.get_model("basketball.binomial"), simulations=20, seed=1)
    >>> len(pg.plots.calibration(result).axes)
    3
    """
    if not isinstance(result, Calibration):
        raise ModelError(
            f"This plot takes what pg.calibrate returns, not a {type(result).__name__}."
        )
    ranks = result.ranks.dropna()
    if ranks.empty:
        raise ModelError("No simulation was ranked. See the result's .simulations.")
    level, count = result.level / ranks.shape[1], len(ranks)
    shares = np.arange(1, result.n_ranks + 1) / result.n_ranks
    low, high = (bound / count - shares for bound in uniformity.band(count, result.n_ranks, level))
    names = [name for name in ranks if name in result.p_values.nsmallest(style.MOST_PANELS).index]
    figure, axes = style.panels(1 if ax else len(names), ax, height=2.3)
    for panel in axes:
        panel.fill_between(shares, low, high, color="#E4E4E4", linewidth=0)
    for position, name in enumerate(names):
        panel, p = axes[position % len(axes)], result.p_values[name]
        difference = (
            uniformity.cumulative_counts(ranks[name].to_numpy(), result.n_ranks) / count - shares
        )
        panel.plot(shares, difference, color=style.MODEL if p >= level else style.ALERT)
        if not ax:
            panel.set_title(
                style.text(f"{name} (p = {p:.2g}){' FAILS' if p < level else ''}", 34), fontsize=9
            )
    style.label_axes(axes, "rank of the truth, as a share", "ECDF minus uniform")
    return figure
