"""Observed against predicted frequencies, of counts and of categories."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support import seeds
from pymc_glms.api.fit import Fit
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._outcome import levels_of, observed_data, record_of, replicates, require_exact
from pymc_glms.plots._ppc_intervals import ppc_intervals
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.tallies import Tally

MOST_BINS = 30
REPLICATES = 400
BAR = "#CCCCCC"


def ppc_rootogram(fit: Fit, *, seed: seeds.Seed = None, ax: Axes | None = None) -> Figure:
    """Hang each count's observed frequency from its predicted one, on a square-root scale.

    A bar that ends below zero is a count that the model predicts too seldom. Where the counts range
    widely they share bins of one width, and a note gives the rows that lie beyond the last bin.

    Parameters
    ----------
    fit
        A fit of counts.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.ppc_rootogram(fit).axes[0].get_xticklabels()[0].get_text()
    '0'
    """
    record = record_of(fit)
    outcome = record.outcome
    require_exact(outcome)
    if outcome.support.labels or not outcome.support.discrete:
        raise ModelError(
            f"A rootogram is for counts, which {outcome.name} is not. Use "
            f"pg.plots.{outcome.plots[0]}."
        )
    data = observed_data(outcome), replicates(record, REPLICATES, seed)
    edges = _count_edges(*data)
    (observed,), drawn = (_frequencies(tally, edges) for tally in data)
    low, high = np.sqrt(np.quantile(drawn, [0.025, 0.975], axis=0))
    expected, at = np.sqrt(drawn.mean(axis=0)), np.arange(len(observed))
    figure, ax = style.panel(ax)
    bars = ax.bar(at, -np.sqrt(observed), bottom=expected, color=BAR)
    ribbon = ax.fill_between(at, low, high, color=style.MODEL, alpha=0.2, linewidth=0, zorder=2)
    (line,) = ax.plot(at, expected, "o-", color=style.MODEL, markersize=4)
    ax.axhline(0, color=style.DATA, linewidth=0.8)
    ax.use_sticky_edges = False
    ticks.name_columns(ax, _bin_names(edges), may_skip=True)
    ax.set(xlabel=style.text(outcome.name, 70), ylabel="square root of the frequency")
    style.legend(ax, {"observed, hanging": bars, "predicted, with 95% interval": (ribbon, line)})
    style.caption([ax], _beyond(data, edges))
    return figure


def ppc_bars(
    fit: Fit, by: Any = None, *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot how often each category or count occurs, against the replicates' intervals.

    Parameters
    ----------
    fit
        A fit of categories or counts. With several count columns, each bar is a column's total.
    by
        A column. Each of its levels gets a panel of shares or, for a binary outcome, one interval.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.plots.ppc_bars(pg.get_model("m10.16").fit(seed=1)).axes[0].get_xlabel()
    'career'
    """
    record = record_of(fit)
    outcome = record.outcome
    require_exact(outcome)
    if not outcome.support.discrete:
        raise ModelError(
            f"{outcome.name} is continuous, so it has no bars. Use pg.plots.ppc_density."
        )
    if by is not None and outcome.support.labels == "two":
        return ppc_intervals(fit, by, seed=seed, ax=ax)
    levels = levels_of(outcome, by)
    if len(levels) > style.MOST_PANELS:
        raise ModelError(
            f"{by!r} has {len(levels)} levels, and the limit is {style.MOST_PANELS} panels. "
            "Use pg.plots.ppc_statistic or check() with by=."
        )
    data = observed_data(outcome), replicates(record, REPLICATES, seed)
    edges = np.arange(len(outcome.labels) + 1) if outcome.labels else _count_edges(*data)
    names = outcome.labels or _bin_names(edges)
    room = ticks.height_for_names(names) if outcome.labels else 0.0
    figure, axes = style.panels(len(levels), ax, 2.2 + room / 2, (6.4, 3.8 + room))
    for panel, (level, rows) in zip(axes, levels.items(), strict=True):
        total = 1.0 if by is None else outcome.weights[rows].sum()
        (observed,), drawn = (_heights(outcome, x.among(rows), edges) / total for x in data)
        bars = panel.bar(range(len(names)), observed, color=BAR)
        marks = style.draw_intervals(panel, range(len(names)), drawn)
        ticks.name_columns(panel, names, may_skip=not outcome.labels)
        if by is not None:
            style.title_panel(panel, by, level)
    words = ("total", "mean") if outcome.y.ndim == 2 else ("rows", "share of rows")
    width = 70 if by is None else 34
    style.label_axes(axes, style.text(outcome.name, width), words[by is not None])
    style.shared_legend(axes, {"observed": bars, "predicted, with 50% and 95% intervals": marks})
    style.caption(axes, "" if outcome.labels else _beyond(data, edges))
    return figure


def _heights(outcome: Outcome, tally: Tally, edges: np.ndarray) -> np.ndarray:
    return tally.total(tally.values) if outcome.y.ndim == 2 else _frequencies(tally, edges)


def _count_edges(observed: Tally, drawn: Tally) -> np.ndarray:
    """Bins of one width, since a wider bin holds more and would look like another mode.

    They span the bulk of the data. Zero has a bin of its own if it alone outweighs the next one.
    """
    ((y, counts),) = observed.datasets()
    least, greatest = min(y.min(), *drawn.quantiles([0.001])), y.max()
    lower, upper = observed.quantiles([0.05, 0.95])
    if greatest - least >= MOST_BINS:
        least = max(least, 1.5 * lower - upper / 2)
        greatest = max(min(greatest, 1.25 * upper - lower / 4), least + 10)
    least, greatest = int(least), int(greatest)
    width = -(-(greatest - least + 1) // MOST_BINS)
    if least == 0 and width > 1 and counts @ (y == 0) >= counts @ ((y > 0) & (y <= width)):
        return np.append(0, np.arange(1, greatest + width + 1, width))
    return np.arange(least // width * width, greatest + width + 1, width)


def _bin_names(edges: np.ndarray) -> list[str]:
    return [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(edges)]


def _frequencies(tally: Tally, edges: np.ndarray) -> np.ndarray:
    """The rows in each bin, of each dataset."""
    return np.array(
        [
            np.bincount(np.searchsorted(edges, y, "right"), counts, len(edges) + 1)[1:-1]
            for y, counts in tally.datasets()
        ]
    )


def _beyond(data: tuple[Tally, Tally], edges: np.ndarray) -> str:
    notes = []
    sides = {
        f"below {edges[0]}": [-np.inf, edges[0]],
        f"above {edges[-1] - 1}": [edges[-1], np.inf],
    }
    for side, ends in sides.items():
        (observed,), drawn = (_frequencies(tally, np.array(ends))[:, 0] for tally in data)
        low, high = np.quantile(drawn, [0.025, 0.975])
        if observed or high:
            notes.append(
                f"Rows {side}: {observed:,.0f} observed, and {low:,.0f} to {high:,.0f} predicted."
            )
    return " ".join(notes)
