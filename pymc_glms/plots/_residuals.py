"""Residuals against fitted values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support import seeds
from pymc_glms._support.lazy import stats
from pymc_glms.api.fit import Fit
from pymc_glms.checks.residuals import fitted_moments
from pymc_glms.checks.residuals import residuals as residuals_of
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import is_skewed, plain_rows, quantile_bins, record_of
from pymc_glms.plots._ticks import plain_log_ticks
from pymc_glms.posterior.draws import Draws, at_most
from pymc_glms.posterior.outcome import Outcome

# A picture of many rows needs few draws of each.
MOST_CELLS, FEWEST_DRAWS = 4_000_000, 200


def residuals(
    fit: Fit, kind: str | None = None, *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot residuals against fitted values, with a smooth line through them that should be level.

    Under ``cox`` with censored rows, the fitted values are the relative hazards.

    Parameters
    ----------
    fit
        The fit.
    kind, seed
        As for :meth:`Fit.residuals`. The default is ``"pearson"`` for a measurement, and
        ``"quantile"`` for an outcome that is discrete or censored. A binary outcome's other kinds
        are averaged in bins. Weighted rows are shown as their copies, up to 5,000.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.residuals(fit).axes[0].get_ylabel()
    'Quantile residual'
    """
    record = record_of(fit)
    outcome = record.outcome
    if kind is None:
        is_measured = outcome.support.measure == "density" and not outcome.is_censored
        kind = "pearson" if is_measured else "quantile"
    rows = plain_rows(outcome)
    draws = at_most(record.draws, max(MOST_CELLS // len(rows), FEWEST_DRAWS))
    values = residuals_of(draws, kind, record.seed_or_own(seed), rows)
    figure, ax = style.panel(ax)
    ax.axhline(0, color=style.GUIDE, linewidth=0.8)
    ax.set_xlabel(style.text(f"predicted {_fitted_name(outcome)}", 70))
    if outcome.support.labels == "two" and kind != "quantile":
        fitted, variance = fitted_moments(draws)
        _binned(ax, fitted, outcome.y - fitted, variance, outcome.weights)
        return figure
    fitted = (fitted_moments(draws)[0] if outcome.has_mean else _relative_hazards(draws))[rows]
    size, alpha = (4.5, 0.7) if len(values) < 1000 else (2, 0.3)
    ax.plot(fitted, values, "o", color=style.MODEL, markersize=size, alpha=alpha, markeredgewidth=0)
    (line,) = ax.plot(*_local_means(fitted, values), color=style.ALERT, linewidth=2)
    entries = {"local mean": line}
    for bound in (-2, 2) if kind != "raw" else ():
        guide = ax.axhline(bound, color=style.GUIDE, linestyle="--", linewidth=0.8)
        entries["about 95% should lie between these"] = guide
    style.legend(ax, entries)
    if (is_skewed(outcome) or not outcome.has_mean) and fitted.min() > 0:
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis)
    ax.set_ylabel(f"{kind.title()} residual")
    return figure


def _fitted_name(outcome: Outcome) -> str:
    if outcome.support.labels == "two":
        return f"probability of {outcome.name} = {outcome.labels[1]}"
    return outcome.name if outcome.has_mean else "relative hazard"


def _relative_hazards(draws: Draws) -> np.ndarray:
    """They stand in for the mean wait, which Cox's model cannot give."""
    return np.concatenate(list(draws.map(lambda _, mu: mu.mean(axis=0), ["parameter:mu"])))


def _local_means(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means of x and y among rows of similar rank in x. A window has about sqrt(10 n) rows."""
    ranks, width = stats.rankdata(x), np.sqrt(10 * len(x)) / 2
    centres = np.unique(np.quantile(ranks, np.linspace(0, 1, 50), method="nearest"))
    windows = (np.exp(-0.5 * np.square((ranks - centre) / width)) for centre in centres)
    means = np.array([np.average([x, y], axis=1, weights=window) for window in windows])
    return means[:, 0], means[:, 1]


def _binned(
    ax: Axes, fitted: np.ndarray, raw: np.ndarray, variance: np.ndarray, weights: np.ndarray
) -> None:
    bins = quantile_bins(fitted, fitted, int(np.clip(np.sqrt(len(raw)), 2, 40)))
    sizes = np.bincount(bins, weights)
    centres, means, variances = (
        np.bincount(bins, weights * x) / sizes for x in (fitted, raw, variance)
    )
    bound = 2 * np.sqrt(variances / sizes)
    ranges = ax.vlines(centres, -bound, bound, color="#CCCCCC", linewidth=4)
    (points,) = ax.plot(centres, means, "o", color=style.MODEL)
    ax.set_ylabel("average residual")
    style.legend(ax, {"one bin of rows": points, "two standard errors": ranges})
