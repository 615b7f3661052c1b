"""One statistic of the replicates, against the data's."""

from collections.abc import Callable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms import seeds
from pymc_glms.checks.statistics import check_statistics, tail_share
from pymc_glms.errors import require_choice
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import posterior_of, replicates

_WORDING = {"zeros": "share of zeros in", "dispersion": "sum of squared Pearson residuals of"}


def ppc_statistic(
    fit: Fit,
    statistic: str | Callable[[np.ndarray], float] = "dispersion",
    *,
    seed: seeds.Seed = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot a statistic of the replicated datasets as a histogram, with the data's value.

    Parameters
    ----------
    fit
        The fit.
    statistic
        A row of ``fit.check()``, or any function from an array of outcomes to a number.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> pg.plots.ppc_statistic(fit, "zeros").axes[0].get_xlabel()
    'share of zeros in y'
    """
    posterior = posterior_of(fit)
    response = posterior.problem.design.response
    if callable(statistic):
        observed = np.array([float(statistic(response.decode(posterior.problem.rows["y"].copy())))])
        drawn = np.array(
            [float(statistic(response.decode(y))) for y in replicates(fit, 1000, seed)]
        )
        name = getattr(statistic, "__name__", "")
        wording = f"{name if name.isidentifier() else 'statistic'} of"
    else:
        statistics = check_statistics(posterior, fit._seed_or_own(seed))
        require_choice(f"statistic for {response.family.name}", statistic, statistics)
        observed, drawn = statistics[statistic]
        wording = _WORDING.get(statistic, f"{statistic} of")
    ends = np.concatenate([np.nanquantile(x, [0.002, 0.998]) for x in (observed, drawn)])
    low, high = ends.min(), ends.max()
    figure, ax = style.panel(ax)
    if low > 0 and high > 30 * low:
        edges = np.geomspace(low, high, 60)
        ax.set_xscale("log")
    else:
        edges = _even_edges(drawn, low, high)
    bars = ax.stairs(*np.histogram(drawn, edges), color=style.MODEL, alpha=0.6, fill=True)
    data: Artist
    if len(observed) > 1:
        data = ax.stairs(*np.histogram(observed, edges), color=style.DATA, linewidth=1.5)
    else:
        data = ax.axvline(observed[0], color=style.DATA, linewidth=2)
    ax.set(xlabel=style.text(f"{wording} {response.name}"), ylabel="replicates")
    style.legend(
        ax, {"observed": data, f"replicates ({tail_share(observed, drawn):.1%} above)": bars}
    )
    return figure


def _even_edges(drawn: np.ndarray, low: float, high: float) -> np.ndarray:
    """About forty bins. For a statistic on a lattice, each holds as many of its points."""
    gaps = np.diff(np.unique(drawn[np.isfinite(drawn)]))
    span = high - low or 1.0
    lattice = gaps[gaps > 1e-9 * span].min(initial=span / 10)
    width = lattice * np.ceil(span / 40 / lattice)
    return np.arange(low - lattice / 2, high + width, width)
