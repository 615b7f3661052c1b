"""One statistic of the replicates, against the data's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support import seeds
from pymc_glms.api.fit import Fit
from pymc_glms.checks.statistics import check_statistics, tail_share
from pymc_glms.checks.trends import Pair
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._outcome import MOST_CELLS, levels_of, record_of, replicates
from pymc_glms.posterior.record import Record
from pymc_glms.posterior.tallies import Tally

_WORDING = {"zeros": "share of zeros in", "dispersion": "sum of squared Pearson residuals of"}


def ppc_statistic(
    fit: Fit,
    statistic: str | Callable[[np.ndarray], float] = "dispersion",
    by: Any = None,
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
        A row of ``fit.check()``, or any function from an array of outcomes to a number. Categories
        come as their labels or, if the function cannot take those, as their scores.
    by
        A column. Each of its levels then gets an interval, in place of the histogram.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.ppc_statistic(fit, "zeros").axes[0].get_xlabel()
    'share of zeros in y'
    """
    record = record_of(fit)
    levels = levels_of(record.outcome, by)
    if callable(statistic):
        pairs = _own_statistic(record, statistic, levels, record.seed_or_own(seed))
        name = getattr(statistic, "__name__", "")
        wording = f"{name if name.isidentifier() else 'statistic'} of"
    else:
        own = record.seed_or_own(seed)
        found = {level: check_statistics(record.draws, own, rows) for level, rows in levels.items()}
        require_choice(
            "statistic", statistic, dict.fromkeys(x for one in found.values() for x in one)
        )
        pairs = {level: one[statistic] for level, one in found.items() if statistic in one}
        wording = _WORDING.get(statistic, f"{statistic} of")
    if by is None:
        figure, ax = style.panel(ax)
        _draw_histogram(ax, *pairs[None])
    else:
        figure, ax = style.panel(ax, (7.2, 0.6 + ticks.height_for_rows(len(pairs))))
        _draw_levels(ax, pairs)
        ax.set_ylabel(style.text(by, 40))
    ax.set_xlabel(style.text(f"{wording} {record.outcome.name}", 60))
    return figure


def _own_statistic(
    record: Record, function: Callable[..., Any], levels: dict[Any, np.ndarray], seed: int
) -> dict[Any, Pair]:
    outcome = record.outcome
    if np.any(outcome.weights % 1):
        raise ModelError(
            "A function cannot weigh fractions of rows. Name a row of check() instead."
        )
    count = int(np.clip(MOST_CELLS // outcome.weights.sum(), 100, 1000))
    observed, drawn = (replicates(record, count, seed, kind) for kind in ("completed", "random"))

    def apply(read: Callable[[np.ndarray], np.ndarray]) -> dict[Any, Pair]:
        def values(tally: Tally) -> np.ndarray:
            return np.array([float(function(read(y))) for y in tally.written_out()])

        return {
            level: (values(observed.among(rows)), values(drawn.among(rows)))
            for level, rows in levels.items()
        }

    for read in (outcome.decode, outcome.as_numbers) if outcome.is_number else (outcome.decode,):
        try:
            return apply(read)
        except (TypeError, ValueError) as error:
            cause = error
    example = (
        f"lambda y: np.mean(y == {outcome.labels[0]!r})" if outcome.support.labels else "np.median"
    )
    raise ModelError(
        f"The statistic must turn an array of {outcome.name} into one number, as {example} does."
    ) from cause


def _draw_histogram(ax: Axes, observed: np.ndarray, drawn: np.ndarray) -> None:
    if not (np.isfinite(observed).any() and np.isfinite(drawn).any()):
        raise ModelError("The statistic is not finite for the data, or for any replicate.")
    ends = np.ravel([np.quantile(x[np.isfinite(x)], [0.002, 0.998]) for x in (observed, drawn)])
    low, high = ends.min(), ends.max()
    if low > 0 and high > 30 * low:
        edges = np.geomspace(low, high, 60)
        ax.set_xscale("log")
        ticks.plain_log_ticks(ax.xaxis)
    else:
        edges = _even_edges(drawn, low, high)
    bars = ax.stairs(*np.histogram(drawn, edges), color=style.MODEL, alpha=0.6, fill=True)
    data: Artist
    if np.ptp(observed):
        data = ax.stairs(*np.histogram(observed, edges), color=style.DATA, linewidth=1.5)
    else:
        data = ax.axvline(observed[0], color=style.DATA, linewidth=2)
    ax.set_ylabel("replicates")
    style.legend(
        ax, {"observed": data, f"replicates ({tail_share(observed, drawn):.1%} above)": bars}
    )


def _draw_levels(ax: Axes, pairs: dict[Any, Pair]) -> None:
    names = list(pairs)
    if len(names) > ticks.MOST_NAMED_ROWS:
        names.sort(key=lambda level: np.median(pairs[level][1]))
    at, drawn = range(len(names)), np.column_stack([pairs[level][1] for level in names])
    marks = style.draw_intervals(ax, at, drawn, flip=True)
    observed, size = [pairs[level][0].mean() for level in names], 4.5 if len(names) <= 60 else 2
    (data,) = ax.plot(observed, at, "D", color=style.DATA, markersize=size)
    ticks.name_rows(ax, names)
    style.legend(ax, {"observed": data, "replicates, 50% and 95%": marks})


def _even_edges(drawn: np.ndarray, low: float, high: float) -> np.ndarray:
    """About forty bins. For a statistic on a lattice, each holds as many of its points."""
    gaps = np.diff(np.unique(drawn[np.isfinite(drawn)]))
    span = high - low or 1.0
    lattice = gaps[gaps > 1e-9 * span].min(initial=span / 10)
    width = lattice * np.ceil(span / 40 / lattice)
    return np.arange(low - lattice / 2, high + width, width)
