"""Observed against predicted frequencies, of counts and of categories."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms import seeds
from pymc_glms.errors import ModelError
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import posterior_of, replicates

MOST_BINS = 24
REPLICATES = 400


def ppc_rootogram(fit: Fit, *, seed: seeds.Seed = None, ax: Axes | None = None) -> Figure:
    """Hang each count's observed frequency from its predicted one, on a square-root scale.

    A bar that ends below zero is a count that the model predicts too seldom. Large counts share
    bins, and the last bin is open, so a long predicted tail cannot stretch the axis.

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
    >>> pg.plots.ppc_rootogram(fit).axes[0].get_xticklabels()[0].get_text()
    '0'
    """
    problem = posterior_of(fit).problem
    support, name = problem.family.support, problem.design.response.name
    if support.labels or not support.discrete:
        other = "ppc_bars" if support.labels else "ppc_density"
        raise ModelError(f"A rootogram is for counts, which {name} is not. Use pg.plots.{other}.")
    labels, observed, drawn = _binned_counts(fit, seed)
    low, high = np.sqrt(np.quantile(drawn, [0.025, 0.975], axis=0))
    expected, at = np.sqrt(drawn.mean(axis=0)), np.arange(len(labels))
    figure, ax = style.panel(ax)
    bars = ax.bar(at, -np.sqrt(observed), bottom=expected, color="#CCCCCC")
    ribbon = ax.fill_between(at, low, high, color=style.MODEL, alpha=0.2, linewidth=0, zorder=2)
    (line,) = ax.plot(at, expected, "o-", color=style.MODEL, markersize=4)
    ax.axhline(0, color=style.DATA, linewidth=0.8)
    ax.use_sticky_edges = False
    _name_bins(ax, labels, name)
    ax.set_ylabel("square root of the frequency")
    style.legend(ax, {"observed, hanging": bars, "predicted, with 95% interval": (ribbon, line)})
    return figure


def ppc_bars(fit: Fit, *, seed: seeds.Seed = None, ax: Axes | None = None) -> Figure:
    """Plot how often each category or count occurs, against the replicates' intervals.

    Parameters
    ----------
    fit
        A fit of categories or counts. With several count columns, each bar is a column's total.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> pg.plots.ppc_bars(pg.get_model("m10.16").fit(seed=1)).axes[0].get_xlabel()
    'career'
    """
    problem = posterior_of(fit).problem
    response, outcomes = problem.design.response, problem.rows["y"]
    if not problem.family.support.discrete:
        raise ModelError(
            f"{response.name} is continuous, so it has no bars. Use pg.plots.ppc_density."
        )
    labels = list(map(str, response.labels))
    if response.several:
        observed, drawn = outcomes.sum(axis=0), replicates(fit, REPLICATES, seed).sum(axis=1)
    elif labels:
        observed, drawn = _frequencies(fit, np.arange(len(labels)), seed)
    else:
        labels, observed, drawn = _binned_counts(fit, seed)
    figure, ax = style.panel(ax)
    bars = ax.bar(range(len(labels)), observed, color="#CCCCCC")
    marks = style.draw_intervals(ax, range(len(labels)), drawn)
    _name_bins(ax, labels, response.name)
    ax.set_ylabel("total" if response.several else "rows")
    style.legend(ax, {"observed": bars, "predicted, with 50% and 95% intervals": marks})
    return figure


def _binned_counts(fit: Fit, seed: seeds.Seed) -> tuple[list[str], np.ndarray, np.ndarray]:
    outcomes = fit._posterior.problem.rows["y"]
    smallest, largest = int(outcomes.min()), int(outcomes.max())
    if largest < MOST_BINS:
        starts = np.arange(largest + 2)
    elif smallest > largest / 8:
        step = -(-(largest - smallest + 1) // 12)
        starts = np.append(0, np.arange(smallest, largest + step + 1, step))
    else:
        starts = np.append(0, np.unique(np.geomspace(1, largest + 1, 16).round().astype(int)))
    labels = [f"{a}" if b == a + 1 else f"{a}-{b - 1}" for a, b in pairwise(starts)] + [
        f"{starts[-1]}+"
    ]
    return labels, *_frequencies(fit, starts, seed)


def _frequencies(fit: Fit, starts: np.ndarray, seed: seeds.Seed) -> tuple[np.ndarray, np.ndarray]:
    """The rows in each bin: of the data, and of each replicate."""
    datasets = (fit._posterior.problem.rows["y"], *replicates(fit, REPLICATES, seed))
    bins = (np.searchsorted(starts, values.ravel(), side="right") - 1 for values in datasets)
    counts = np.array([np.bincount(found, minlength=len(starts)) for found in bins])
    return counts[0], counts[1:]


def _name_bins(ax: Axes, labels: list[str], name: str) -> None:
    crowded = len(labels) * max(map(len, labels)) > 75
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    ax.set_xticks(range(len(labels)), [style.text(label) for label in labels], **slant)
    ax.set_xlabel(style.text(name))
