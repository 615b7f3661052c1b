"""The model's survival curves, over those of the data."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms.api.fit import Fit
from pymc_glms.checks.at_risk import cumulative_hazards
from pymc_glms.checks.survival import enough_entered, survival_curve
from pymc_glms.effects.averager import Averager
from pymc_glms.effects.follow_up import require_within_span
from pymc_glms.effects.survival import PILOT_DRAWS, Survival, read_times
from pymc_glms.errors import ModelError, first_few, require_share
from pymc_glms.plots import _style as style
from pymc_glms.plots._numbers_at_risk import curve_names, numbers_at_risk
from pymc_glms.plots._outcome import levels_of, record_of
from pymc_glms.posterior.draws import Draws, at_most
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.problem.bounded import log_tails
from pymc_glms.problem.likelihood import Arguments

TIMES, MOST_CURVES = 64, 12
# The curves of a large table use fewer draws.
MOST_CELLS, DRAWS = 50_000_000, (200, 1000)
# More marks of censoring than this would hide the curve, so an even sample of them is drawn.
MOST_MARKS = 150


def survival(
    fit: Fit,
    by: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    data: Any = None,
    since: float | None = None,
    prob: float = 0.95,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot survival curves with their intervals, and the numbers at risk.

    Without `at` or `data`, the curves are *unadjusted*: each describes its own rows, and is drawn
    over their Kaplan-Meier curve, with a mark where a row is censored. Under delayed entry or other
    truncation the rows are a selected sample, which both curves allow for.

    Parameters
    ----------
    fit
        A fit of one measurement or count.
    by
        A column. Each of its levels has a colour, and is averaged over its own rows.
    at, data
        As for :meth:`Fit.survival`. ``at={"treated": [0, 1]}`` gives *adjusted* curves, which are
        averaged over the same rows, and so differ by the treatment alone.
    since
        The time at which the curves start from 1. For unadjusted curves with delayed entry, the
        default is the first time by which ten rows of every level have entered, or a quarter of a
        small level's.
    prob
        The mass of the central interval.
    caption, ax
        Whether to write a note below the figure; and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.survival(fit, by="treatment").axes[0].get_ylabel()
    'share above'
    """
    record = record_of(fit)
    require_share("prob", prob)
    outcome, is_adjusted = record.outcome, bool(at) or data is not None
    # Adjusted curves are estimates, and the others are a check against the fitted rows.
    posterior = record.pooled if is_adjusted else record.draws
    averager = Averager(posterior, data, at, by, None, record.seed)
    settings = [{x: one[x] for x in averager.listed} for one in averager.settings()]
    cells = [{}] if by is None else [{str(by): level} for level in averager.levels[str(by)]]
    labels = [setting | cell for setting, cell in product(settings, cells)]
    if len(labels) > MOST_CURVES:
        raise ModelError(
            f"{first_few(labels[0])} has {len(labels)} values, and the limit for curves is "
            f"{MOST_CURVES}. Choose a few with at=, or group them in a new column, as with pd.qcut."
        )
    levels = [] if is_adjusted else list(levels_of(outcome, by).values())
    start = max((enough_entered(outcome, rows) for rows in levels), default=-np.inf)
    start = start if since is None else float(read_times("since", [since])[0])
    make = Survival.of_units if is_adjusted else Survival
    model = make(averager, start if np.isfinite(start) else None)
    times = _times(outcome, start, model.knots)
    if is_adjusted:
        require_within_span(outcome, start, times)
        draws = _thinned(model, len(settings) * (model.rows({}).distinct()[1].max() + 1))
        curves = np.hstack([model.average(x, times, False, draws) for x in averager.settings()])
        note = _adjusted_note(averager)
    else:
        curves, note = _unadjusted(model, levels, times)

    names, title = curve_names(labels)
    widest = min(max(map(len, names)), 48)  # Long names stand on both sides of the axes.
    size = 6.8 + 0.13 * widest * (widest > 24), 4.4 + 0.17 * len(names) * outcome.has_follow_up
    figure, ax = style.panel(ax, size)
    shades = [style.colour(number, len(names)) for number in range(len(names))]
    entries = {
        name or "model": _draw_model(
            ax, times, curves[:, number], prob, shade, outcome.support.discrete
        )
        for number, (name, shade) in enumerate(zip(names, shades, strict=True))
    }
    for rows, shade in zip(levels, [style.DATA] if by is None else shades, strict=False):
        _draw_data(ax, outcome, rows, (start, times[0]), shade)
    if levels:
        entries["Kaplan-Meier"] = Line2D([], [], color=style.DATA, linewidth=0.9)
    ylabel = "share with no event yet" if outcome.right_censored.any() else "share above"
    ax.set(xlim=times[[0, -1]], ylim=(0, 1.02), xlabel=style.text(outcome.name, 70), ylabel=ylabel)
    style.legend(ax, entries)
    if title and (key := ax.get_legend()):
        key.set_title(style.short(title))
        key.get_title().set_fontsize(9)
        key.set_alignment("left")
    height = 0.0
    if outcome.has_follow_up or np.isfinite(outcome.span[1]):
        height = numbers_at_risk(ax, outcome, labels, shades)
    if caption:
        among = f" Among those that reach {outcome.name} = {start:g}." if np.isfinite(start) else ""
        style.caption([ax], f"{note} Bands are {100 * prob:g}% intervals.{among}")
        ax.texts[-1].set_y(ax.texts[-1].get_position()[1] - height)
    return figure


def _adjusted_note(averager: Averager) -> str:
    whose = "fitted" if averager.is_fitted else "given"
    within = f" that have its {averager.by[0]}" if averager.by else ""
    held = [
        f"{name} set as labelled" if name in averager.listed else style.setting(name, values[0])
        for name, values in averager.at.items()
    ]
    settings = f", with {' and '.join(held)}" if held else ""
    return f"Adjusted: each curve is the model's average over the {whose} rows{within}{settings}."


def _unadjusted(
    model: Survival, levels: list[np.ndarray], times: np.ndarray
) -> tuple[np.ndarray, str]:
    """The model's counterparts of the data's curves, and a note that says so."""
    outcome, by = model.posterior.outcome, model.averager.by
    if outcome.units is not None and np.bincount(outcome.units, ~outcome.right_censored).max() > 1:
        raise ModelError(
            "Some units have several events, so the Kaplan-Meier curve of their rows is not a "
            "share of units. For the wait until a first event, give at= or data=, as in "
            "at={'treated': [0, 1]}."
        )
    if np.isfinite(outcome.bounds[0]).any() and outcome.has_follow_up:
        curves = np.stack([_at_risk(model, rows, times) for rows in levels], axis=1)
        note = "Unadjusted: the model's curves are for the rows at risk at each time."
    else:
        model.posterior = _thinned(model, model.posterior.identical_rows().max() + 1)
        curves = _within_bounds(model, levels, times)
        note = "Unadjusted: each of the model's curves is an average over its own rows."
    if by and set(outcome.predictors) - set(by):
        note += f" They may differ in more than {by[0]}."
    return curves, note + " Marks show censoring." * outcome.has_follow_up * outcome.is_censored


def _draw_model(
    ax: Axes, times: np.ndarray, curves: np.ndarray, prob: float, shade: Any, is_count: bool
) -> Any:
    ends = np.quantile(curves, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    fill: dict[str, Any] = {"step": "post" if is_count else None, "alpha": 0.2, "linewidth": 0}
    band = ax.fill_between(times, *ends, color=shade, **fill)
    steps = "steps-post" if is_count else "default"
    return band, *ax.plot(times, curves.mean(axis=0), color=shade, lw=1.8, drawstyle=steps)


def _draw_data(
    ax: Axes, outcome: Outcome, rows: np.ndarray, starts: tuple[float, float], shade: Any
) -> None:
    """The curve is among those that reach the first of `starts`, and is drawn from the second."""
    values, shares = survival_curve(outcome, rows, starts[0])
    ax.step([starts[1], *values], [1, *shares], where="post", color=shade, linewidth=0.9)
    if not (outcome.has_follow_up and values.size):
        return
    is_lost = outcome.right_censored & (outcome.y > starts[0])
    if outcome.units is not None:  # A row that its unit's next one continues is not lost.
        is_lost &= outcome.y == pd.Series(outcome.y).groupby(outcome.units).transform("max")
    lost = np.unique(outcome.y[rows][is_lost[rows]])
    lost = lost[:: 1 + len(lost) // MOST_MARKS]
    heights = shares[np.searchsorted(values, lost)]
    ax.scatter(lost, heights, s=30, marker="|", color=shade, linewidths=0.7, zorder=3)


def _thinned(model: Survival, n_rows: int) -> Draws:
    cells = (TIMES + len(model.knots)) * n_rows
    return at_most(model.posterior, np.clip(MOST_CELLS // cells, *DRAWS))


def _at_risk(model: Survival, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's product, with the model's hazards in place of the events."""
    posterior, knots = _thinned(model, len(model.posterior.outcome)), times
    if posterior.outcome.support.discrete:  # Rows can end at the very first count.
        knots = np.unique(np.floor([max(model.since, times[0] - 1), *times]))
    hazards = cumulative_hazards(posterior, posterior, rows, knots, model.averager.seed)
    is_seen = np.append(-np.inf, times[:-1]) < posterior.outcome.y[rows].max()
    return np.where(is_seen, np.exp(-hazards[:, -len(times) :]), np.nan)


def _within_bounds(model: Survival, levels: list[np.ndarray], times: np.ndarray) -> np.ndarray:
    """As in Turnbull's estimate, a row also stands for those like it that its bounds hid."""
    few, outcome = at_most(model.posterior, PILOT_DRAWS), model.posterior.outcome

    def chance(arguments: Arguments) -> np.ndarray:
        low, high = (
            log_tails(model.likelihood, arguments, arguments[end])[1]
            for end in ("floor", "ceiling")
        )
        return -np.exp(low) * np.expm1(high - low)

    if np.isfinite(outcome.bounds).any():
        chances = few.array(few.rows(None), chance).mean(axis=0)
        model.averager.weights = model.averager.weights / chances.clip(1e-100)
    # Under an upper bound, the data can show only the shares among the values below it.
    tops = [outcome.bounds[1][rows].max() for rows in levels]
    curves = model.average({}, np.append(times, tops), areas=False)
    hidden = np.diagonal(curves[..., len(times) :], axis1=1, axis2=2)[..., None]
    return ((curves[..., : len(times)] - hidden) / (1 - hidden)).clip(0)


def _times(outcome: Outcome, start: float, cuts: np.ndarray) -> np.ndarray:
    """To the end of the follow-up, and closer together early on, where a curve bends most."""
    seen = outcome.exits
    first = max(start, outcome.support.lower)
    first, last = first if np.isfinite(first) else seen.min(), seen.max()
    if first >= last:
        raise ModelError(f"No row goes beyond {first:g}. Give a lower value of since=.")
    times = np.append(first + (last - first) * np.linspace(0, 1, TIMES) ** 1.5, cuts)
    return np.unique((np.floor(times) if outcome.support.discrete else times).clip(first, last))
