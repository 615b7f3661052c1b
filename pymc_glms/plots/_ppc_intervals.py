"""Predictive intervals against observed values: for each row, or for means of rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support import seeds
from pymc_glms.api.fit import Fit
from pymc_glms.checks.residuals import fitted_moments
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._outcome import (
    fit_outcome_axis,
    levels_of,
    observed_data,
    plain_rows,
    quantile_bins,
    record_of,
    replicates,
    require_exact,
)
from pymc_glms.posterior.draws import array_of, at_most
from pymc_glms.posterior.record import Record

MOST_ROWS = 300
MOST_LABELLED = 30
BINS = 20


def ppc_intervals(
    fit: Fit, by: Any = None, *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot each row's 50% and 95% predictive intervals, with its observed value.

    The binomial families are shown as proportions. Past 30 rows they are sorted by their
    prediction, and past 300 an evenly spaced 300 are shown. One row of a binary or ordered outcome
    says little, so those are shown as the means of rows with similar predictions.

    Parameters
    ----------
    fit
        The fit.
    by
        A column. Up to 30 rows stand together by its values. With more, each value gets the mean of
        its rows.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> admissions = pg.get_model("m10.6").fit(seed=1)
    >>> pg.plots.ppc_intervals(admissions, by="dept").axes[0].get_ylabel()
    'admit / applications'
    """
    record = record_of(fit)
    outcome = record.outcome
    require_exact(outcome)
    if outcome.support.labels == "unordered":
        raise ModelError(
            f"{outcome.name} is a category, and has no interval. Use pg.plots.ppc_bars."
        )
    levels = levels_of(outcome, by)
    many = np.ceil(outcome.weights).sum() > MOST_LABELLED
    as_means = bool(outcome.support.labels) or (by is not None and many)
    room = (
        ticks.height_for_names(list(levels)) if as_means and len(levels) <= MOST_LABELLED else 0.0
    )
    figure, ax = style.panel(ax, (7.5, 3.9 + room))
    if as_means:
        _draw_means(ax, record, by, levels, seed)
    else:
        _draw_rows(ax, record, by, levels, seed)
    ax.margins(y=0.09)
    label = outcome.axis_label
    if as_means and not label.startswith("share"):
        label = f"mean {'score of ' if outcome.support.labels else ''}{label}"
    else:
        fit_outcome_axis(ax, outcome, single_rows=True)
    ax.set_ylabel(style.text(label, 44))
    return figure


def _draw_means(
    ax: Axes, record: Record, by: Any, levels: dict[Any, np.ndarray], seed: Any
) -> None:
    outcome = record.outcome
    data = observed_data(outcome), replicates(record, 1000, seed)
    if by is None:
        fitted = fitted_moments(at_most(record.draws, 200))[0]
        sample = fitted[plain_rows(outcome)]
        bins = quantile_bins(fitted, sample, int(np.clip(len(sample) // 10, 2, BINS)))
        levels = {at: np.flatnonzero(bins == at) for at in np.unique(bins)}
    means, trials = [], outcome.weights * outcome.by_row.get("trials", 1.0)
    for rows in levels.values():
        some = [tally.among(rows) for tally in data]
        totals = [x.total(np.atleast_3d(outcome.as_numbers(x.values))) for x in some]
        means.append(np.vstack(totals) / (trials[rows].sum() or np.nan))
    values, few = np.stack(means, axis=1), by is not None and len(levels) <= MOST_LABELLED
    order = np.arange(len(levels)) if few else np.argsort(values[1:, :, 0].mean(axis=0))
    _draw(ax, record, values[0, order], values[1:, order])
    if few:
        ticks.name_columns(ax, list(levels))
        ax.set_xlabel(style.text(by, 70))
        return
    what = "bins of rows" if by is None else f"levels of {by}"
    xlabel = f"{len(levels):,} {what}, sorted by prediction" if len(levels) > 1 else "all the rows"
    ax.set(xticks=[], xlabel=style.text(xlabel, 70))


def _draw_rows(ax: Axes, record: Record, by: Any, levels: dict[Any, np.ndarray], seed: Any) -> None:
    outcome = record.outcome
    shown = outcome.some_copies(MOST_ROWS)
    shown = shown[outcome.by_row.get("trials", np.ones(len(outcome)))[shown] > 0]
    predictors = [name for name in outcome.predictors if name != str(by)]
    if len(predictors) == 1 and outcome.table.series(predictors[0]).dtype.kind in "fiu":
        shown = shown[np.argsort(outcome.table.numbers(predictors[0])[shown], kind="stable")]
    if by is not None:
        shown = np.concatenate([shown[np.isin(shown, rows)] for rows in levels.values()])
    drawn = array_of(at_most(record.draws, 2000), "random", shown, record.seed_or_own(seed))
    drawn = np.atleast_3d(outcome.per_trial(drawn, shown))
    observed = outcome.per_trial(outcome.y[shown], shown).reshape(len(shown), -1)
    if len(shown) > MOST_LABELLED:
        order = np.argsort(drawn[..., 0].mean(axis=0))
        _draw(ax, record, observed[order], drawn[:, order])
        count = int(np.ceil(outcome.weights).sum())
        some = f"{len(shown):,} of " if len(shown) < count else ""
        ax.set(xticks=[], xlabel=f"{some}{count:,} rows, sorted by prediction")
        return
    _draw(ax, record, observed, drawn)
    names, xlabel = list(outcome.frame.index[shown]), "row"
    if len(predictors) == 1:
        names, xlabel = list(outcome.table.series(predictors[0]).iloc[shown]), predictors[0]
    ticks.name_columns(ax, [f"{x:.3g}" if isinstance(x, float) else x for x in names])
    ax.set_xlabel(style.text(xlabel if by is None else f"{xlabel}, within {by}", 70))
    for number, (level, rows) in enumerate(levels.items() if by is not None else ()):
        at = np.flatnonzero(np.isin(shown, rows))
        if at.size:
            ax.axvspan(
                at[0] - 0.5, at[-1] + 0.5, color="#F2F2F2" if number % 2 else "none", zorder=0
            )
            name = style.short(level, max(3, int(80 * at.size / len(shown))))
            ax.text(
                at.mean(), 0.99, name, ha="center", va="top", transform=ax.get_xaxis_transform()
            )


def _draw(ax: Axes, record: Record, observed: np.ndarray, drawn: np.ndarray) -> None:
    """Observed values as (position, series), and their draws."""
    (count, n_series), entries = observed.shape, {}
    for series in range(n_series):
        at = np.arange(count) + 0.6 * (series - (n_series - 1) / 2) / n_series
        shade = style.colour(series, n_series)
        marks = style.draw_intervals(ax, at, drawn[..., series], style.paler(shade))
        # A white edge parts each point from the bar behind it.
        size, own = np.clip(52 / np.sqrt(count), 3.2, 6), shade if n_series > 1 else style.DATA
        look: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": size / 8}
        name = f"observed {record.outcome.labels[series]}" if n_series > 1 else "observed"
        (entries[name],) = ax.plot(at, observed[:, series], "D", color=own, markersize=size, **look)
    style.legend(ax, entries | {"predicted, 50% and 95%": marks})
