"""Residuals against fitted values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms import seeds
from pymc_glms.checks.residuals import fitted_moments
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import is_skewed, posterior_of


def residuals(
    fit: Fit, kind: str = "pearson", *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot residuals against fitted values. A binary outcome's are averaged in bins.

    Parameters
    ----------
    fit
        The fit.
    kind, seed
        As for :meth:`Fit.residuals`.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> pg.plots.residuals(fit, "quantile").axes[0].get_xlabel()
    'predicted y'
    """
    posterior = posterior_of(fit)
    values = fit.residuals(kind, seed).to_numpy()
    fitted, variance = fitted_moments(posterior)
    response = posterior.problem.design.response
    figure, ax = style.panel(ax)
    ax.axhline(0, color=style.GUIDE, linewidth=0.8)
    if response.family.support.labels == "two" and kind != "quantile":
        _binned(ax, fitted, posterior.problem.rows["y"] - fitted, variance)
        ax.set_xlabel(
            style.text(f"predicted probability of {response.name} = {response.labels[1]}")
        )
        return figure
    size, alpha = (4.5, 0.7) if len(values) < 1000 else (2, 0.3)
    ax.plot(fitted, values, "o", color=style.MODEL, markersize=size, alpha=alpha, markeredgewidth=0)
    if kind != "raw":
        guides = [
            ax.axhline(bound, color=style.GUIDE, linestyle="--", linewidth=0.8) for bound in (-2, 2)
        ]
        style.legend(ax, {"about 95% should lie between these": guides[0]})
    if is_skewed(posterior.problem):
        ax.set_xscale("log")
    ax.set(xlabel=style.text(f"predicted {response.name}"), ylabel=f"{kind.title()} residual")
    return figure


def _binned(ax: Axes, fitted: np.ndarray, raw: np.ndarray, variance: np.ndarray) -> None:
    """Rows with one prediction share a bin, so that the order of the table cannot matter."""
    count = int(np.clip(np.sqrt(len(raw)), 2, 40))
    edges = np.unique(np.quantile(fitted, np.arange(1, count) / count, method="lower"))
    bins = np.unique(np.searchsorted(edges, fitted), return_inverse=True)[1]
    sizes = np.bincount(bins)
    centres, means, variances = (np.bincount(bins, x) / sizes for x in (fitted, raw, variance))
    bound = 2 * np.sqrt(variances / sizes)
    ranges = ax.vlines(centres, -bound, bound, color="#CCCCCC", linewidth=4)
    (points,) = ax.plot(centres, means, "o", color=style.MODEL)
    ax.set_ylabel("average residual")
    style.legend(ax, {"one bin of rows": points, "two standard errors": ranges})
