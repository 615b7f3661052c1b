"""Scores of several models, and the reliability of one model's LOO."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms.api.fit import Fit
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._outcome import record_of

MOST_LABELLED = 15
# A model this many times further behind than the nearer ones is left off the scale.
FAR_BEHIND = 6


def compare(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Plot each model's distance from the best, with one and two standard errors of that distance.

    A model that is so far behind that it would hide the others' differences gets an arrow instead.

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
    >>> import pymc_glms as pg
    >>> table = pg.compare(pg.fit_many(["m10.11", "m10.12"], seed=1))
    >>> pg.plots.compare(table).axes[0].get_xlabel()
    'difference in elpd loo (higher is better)'
    """
    if not isinstance(table, pd.DataFrame) or not {"elpd", "se", "dse"} <= set(table.columns):
        raise ModelError("pg.plots.compare takes the table that pg.compare returns.")
    criterion = table.attrs.get("criterion", "")
    factor = -2 if criterion == "waic" else 1
    behind, errors = (table["elpd"].max() - table["elpd"]).to_numpy(), table["dse"].to_numpy()
    gaps, at, near = -factor * behind, np.arange(len(table)), _on_the_scale(behind, errors)
    longest = min(max(len(str(name)) for name in table.index), 40)
    figure, ax = style.panel(
        ax, (6.2 + 0.06 * longest, 0.5 + ticks.height_for_rows(len(table) + 1))
    )
    ax.axvline(0, color=style.GUIDE, linewidth=0.8, linestyle="--")
    entries: dict[str, Artist] = {}
    for count, width in ((1, 4), (2, 1.2)):
        reach = count * abs(factor) * errors[near]
        bars = ax.hlines(
            at[near], gaps[near] - reach, gaps[near] + reach, style.MODEL, linewidth=width
        )
        entries[f"± {count} se of the difference"] = bars
    ax.plot(gaps[near], at[near], "o", color=style.MODEL, markerfacecolor="white")
    if not near.all():
        edge, arrow = (0.02, "<") if factor > 0 else (0.98, ">")
        ax.margins(x=0.1)
        place = np.full(np.sum(~near), edge), at[~near]
        (entries["off the scale"],) = ax.plot(
            *place, arrow, color=style.ALERT, transform=ax.get_yaxis_transform()
        )
    ticks.name_rows(ax, list(table.index))
    ticks.write_beside(
        ax,
        [
            f"{gap:,.1f} ± {abs(factor) * error:,.1f}"
            if gap or error
            else f"best: {factor * elpd:,.1f}"
            for gap, error, elpd in zip(gaps, errors, table["elpd"], strict=True)
        ],
    )
    name = "WAIC (lower is better)" if factor < 0 else f"elpd {criterion} (higher is better)"
    ax.set_xlabel(f"difference in {name}")
    style.legend(ax, entries)
    return figure


def _on_the_scale(behind: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The best two, and each further model that is not far behind those before it."""
    order = np.argsort(behind)
    reach = np.maximum.accumulate(np.maximum(behind + 2 * errors, 1.0)[order])
    is_close = np.append([True, True], behind[order][2:] < FAR_BEHIND * reach[1:-1])[: len(order)]
    return np.logical_and.accumulate(is_close)[np.argsort(order)]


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
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.pareto_k(fit).axes[0].get_ylabel()
    'Pareto k'
    """
    record_of(fit)
    outcome = fit.pointwise.draws.outcome
    names = outcome.frame.index
    if label is not None:
        outcome.table.require([str(label)])
        names = pd.Index(outcome.table.series(str(label)))
    k, limit = fit.pointwise.table["pareto_k"].to_numpy(), fit.pointwise.good_k
    ceiling = 1.15 * np.max(k, where=np.isfinite(k), initial=1.0)
    shown, low, high = np.minimum(k, ceiling), np.flatnonzero(k <= limit), np.flatnonzero(k > limit)
    figure, ax = style.panel(ax)
    line = ax.axhline(limit, color=style.GUIDE, linewidth=0.9, linestyle="--")
    ax.plot(
        low, shown[low], "o", color=style.MODEL, markersize=3.5 if len(k) < 1000 else 1.5, alpha=0.7
    )
    entries = {f"limit of {limit:.2g}": line}
    if len(high):
        (entries[f"{len(high)} above it"],) = ax.plot(high, shown[high], "^", color=style.ALERT)
    labelled: list[int] = []
    for row in high[np.argsort(-k[high])]:
        is_near = (abs(row - np.array(labelled)) < 0.3 * len(k)) & (
            abs(shown[row] - shown[labelled]) < 0.06 * np.ptp(shown)
        )
        if len(labelled) < MOST_LABELLED and not is_near.any():
            labelled.append(row)
            words = style.short(names[row], 20) + (" (infinite)" if np.isinf(k[row]) else "")
            offset, side = (5, "left") if row < len(k) / 2 else (-5, "right")
            ax.annotate(
                words,
                (row, shown[row]),
                (offset, 2),
                textcoords="offset points",
                fontsize=8,
                ha=side,
            )
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="unit" if fit.pointwise.outcome.is_split else "row", ylabel="Pareto k")
    style.legend(ax, entries)
    return figure
