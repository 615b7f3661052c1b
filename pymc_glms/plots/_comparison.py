"""Scores of several models, and the reliability of one model's LOO."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import posterior_of

MOST_LABELLED = 15


def compare(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Plot each model's score and its difference from the best, each with a standard error.

    Parameters
    ----------
    table
        The result of :func:`pymc_glms.compare`. WAIC is shown on the deviance scale.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pg.compare(pg.fit_many(["m10.11", "m10.12"], seed=1))
    >>> pg.plots.compare(table).axes[0].get_xlabel()
    'elpd loo (higher is better)'
    """
    if not isinstance(table, pd.DataFrame) or not {"elpd", "se", "dse"} <= set(table.columns):
        raise ModelError("pg.plots.compare takes the table that pg.compare returns.")
    criterion = table.attrs.get("criterion", "")
    factor = -2 if criterion == "waic" else 1
    scores, at = factor * table["elpd"].to_numpy(), np.arange(len(table))
    best = int(table["elpd"].argmax())
    figure, ax = style.panel(ax, (6.8, 1.3 + 0.55 * len(table)))
    ax.axvline(scores[best], color=style.GUIDE, linewidth=0.8, linestyle="--")
    own = ax.errorbar(scores, at, xerr=abs(factor) * table["se"], fmt="o", color=style.MODEL)
    rest = at != best
    errors = abs(factor) * table["dse"][rest]
    gaps = ax.errorbar(
        scores[rest], at[rest] + 0.25, xerr=errors, fmt="^", color=style.ALERT, markersize=5
    )
    ax.set_yticks(at, [style.text(name, 34) for name in table.index])
    xlabel = "WAIC (lower is better)" if factor < 0 else f"elpd {criterion} (higher is better)"
    ax.set(ylim=(len(table) - 0.4, -0.5), xlabel=xlabel)
    style.legend(ax, {"score ± se": own, "difference from the best ± se": gaps})
    return figure


def pareto_k(fit: Fit, label: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Plot each row's Pareto k, before any repair, and label the high ones.

    Parameters
    ----------
    fit
        The fit.
    label
        A column to label rows with. The default is the data's index.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> pg.plots.pareto_k(fit).axes[0].get_ylabel()
    'Pareto k'
    """
    posterior_of(fit)
    names = fit._frame.index
    if label is not None:
        Table(fit._frame).require([label])
        names = pd.Index(Table(fit._frame).series(label))
    k, limit = fit._loo.psis["pareto_k"].to_numpy(), fit._loo.good_k
    ceiling = 1.15 * np.max(k, where=np.isfinite(k), initial=1.0)
    shown, high = np.minimum(k, ceiling), np.flatnonzero(k > limit)
    figure, ax = style.panel(ax)
    line = ax.axhline(limit, color=style.GUIDE, linewidth=0.9, linestyle="--")
    ax.plot(
        np.flatnonzero(k <= limit),
        shown[k <= limit],
        "o",
        color=style.MODEL,
        markersize=3.5,
        alpha=0.7,
    )
    (marks,) = ax.plot(high, shown[high], "^", color=style.ALERT)
    for row in high[np.argsort(-k[high])][:MOST_LABELLED]:
        words = style.text(names[row]) + " (infinite)" * bool(np.isinf(k[row]))
        ax.annotate(words, (row, shown[row]), (5, 2), textcoords="offset points", fontsize=8)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="row", ylabel="Pareto k")
    style.legend(
        ax,
        {f"limit of {limit:.2g}": line} | ({f"{len(high)} above it": marks} if len(high) else {}),
    )
    return figure
