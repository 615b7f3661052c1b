"""The model's survival curves, over those of the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms.api.fit import Fit
from pymc_glms.checks.at_risk import cumulative_hazards
from pymc_glms.checks.survival import enough_entered, survival_curve
from pymc_glms.effects.survival import TRIAL_DRAWS, Survival, read_times
from pymc_glms.effects.tally import Averager
from pymc_glms.errors import ModelError, require_share
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import levels_of
from pymc_glms.posterior.draws import at_most
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.bounded import log_tails
from pymc_glms.problem.likelihood import Arguments

TIMES, MOST_CURVES = 64, 12
# The curves of a large table use fewer draws.
MOST_CELLS, FEWEST_DRAWS = 100_000_000, 200


def survival(
    fit: Fit,
    by: str | None = None,
    *,
    since: float | None = None,
    prob: float = 0.95,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot :meth:`Fit.survival` with its interval, over the data's Kaplan-Meier curve.

    Under delayed entry or other truncation the rows are a selected sample, which the data's curve
    allows for. The model's curve then does so too, and can differ from the rows' plain average.

    Parameters
    ----------
    fit
        A fit of one measurement or count.
    by
        A column. Each of its levels has a colour, and is averaged over its own rows.
    since
        The time at which the curves start from 1. With delayed entry, the default is the first
        time by which ten rows of every level have entered, or a quarter of a small level's.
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
    if not isinstance(fit, Fit):
        raise ModelError("This plot takes the fit of a GLM. For others, use pg.plots.ppc_survival.")
    require_share("prob", prob)
    outcome, posterior = fit.record.outcome, fit.record.draws
    levels = levels_of(outcome, by)
    if len(levels) > MOST_CURVES:
        raise ModelError(
            f"{by!r} has {len(levels)} values, and the limit for curves is {MOST_CURVES}. Group "
            "them in a new column, as with pd.qcut, and fit that table."
        )
    start = max(enough_entered(outcome, rows) for rows in levels.values())
    start = start if since is None else float(read_times("since", [since])[0])
    posterior = _thinned(posterior, posterior.identical_rows().max() + 1)
    averager = Averager(posterior, None, None, by, None, fit.record.seed)
    model = Survival(averager, start if np.isfinite(start) else None)
    times = _times(outcome, start, [])
    enters_late = np.isfinite(outcome.bounds[0]).any()
    if of_rows_at_risk := enters_late and outcome.has_follow_up:
        curves = np.stack([_at_risk(model, rows, times) for rows in levels.values()], axis=1)
    else:
        curves = _within_bounds(model, list(levels.values()), times)
    lower, upper = np.quantile(curves, [(1 - prob) / 2, (1 + prob) / 2], axis=0)

    figure, ax = style.panel(ax, (6.8, 4.2))
    entries: dict[str, Any] = {}
    is_count = outcome.support.discrete
    for at, (level, rows) in enumerate(levels.items()):
        shade, name = (
            style.colour(at, len(levels)),
            style.setting(str(by), level) if by else "model",
        )
        fill: dict[str, Any] = {"step": "post" if is_count else None, "alpha": 0.2, "linewidth": 0}
        band = ax.fill_between(times, lower[at], upper[at], color=shade, **fill)
        steps = "steps-post" if is_count else "default"
        (line,) = ax.plot(times, curves[:, at].mean(axis=0), color=shade, lw=1.8, drawstyle=steps)
        entries[name] = band, line
        values, shares = survival_curve(outcome, rows, start)
        own = shade if by else style.DATA
        ax.step([times[0], *values], [1, *shares], where="post", color=own, linewidth=0.9)
    entries["Kaplan-Meier"] = Line2D([], [], color=style.DATA, linewidth=0.9)
    ylabel = "share with no event yet" if outcome.right_censored.any() else "share above"
    ax.set(xlim=times[[0, -1]], ylim=(0, 1.02), xlabel=style.text(outcome.name, 70), ylabel=ylabel)
    style.legend(ax, entries)
    if caption:
        among = f" Among those that reach {start:g}." if np.isfinite(start) else ""
        whose = " are for the rows at risk at each time, and" if of_rows_at_risk else ""
        style.caption([ax], f"The model's curves{whose} have {100 * prob:g}% intervals.{among}")
    return figure


def _thinned(posterior: Posterior, n_rows: int) -> Posterior:
    return at_most(posterior, max(MOST_CELLS // (TIMES * n_rows), FEWEST_DRAWS))


def _at_risk(model: Survival, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's product, with the model's hazards in place of the events."""
    posterior, knots = _thinned(model.posterior, len(model.posterior.outcome)), times
    if posterior.outcome.support.discrete:  # Rows can end at the very first count.
        knots = np.unique(np.floor([max(model.since, times[0] - 1), *times]))
    hazards = cumulative_hazards(posterior, posterior, rows, knots, model.averager.seed)
    is_seen = np.append(-np.inf, times[:-1]) < posterior.outcome.y[rows].max()
    return np.where(is_seen, np.exp(-hazards[:, -len(times) :]), np.nan)


def _within_bounds(model: Survival, levels: list[np.ndarray], times: np.ndarray) -> np.ndarray:
    """As in Turnbull's estimate, a row also stands for those like it that its bounds hid."""
    few, outcome = at_most(model.posterior, TRIAL_DRAWS), model.posterior.outcome

    def chance(arguments: Arguments) -> np.ndarray:
        low, high = (
            log_tails(few.likelihood, arguments, arguments[end])[1] for end in ("floor", "ceiling")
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


def _times(outcome: Outcome, start: float, cuts: list[float]) -> np.ndarray:
    """To the end of the follow-up, and closer together early on, where a curve bends most."""
    seen = outcome.exits
    first = max(start, outcome.support.lower)
    first, last = first if np.isfinite(first) else seen.min(), seen.max()
    if first >= last:
        raise ModelError(f"No row goes beyond {first:g}. Give a lower value of since=.")
    times = np.append(first + (last - first) * np.linspace(0, 1, TIMES) ** 1.5, cuts)
    return np.unique((np.floor(times) if outcome.support.discrete else times).clip(first, last))
