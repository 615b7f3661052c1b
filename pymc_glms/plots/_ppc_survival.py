"""The share of outcomes above each value, for data that may be censored."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms._support import seeds
from pymc_glms.api.fit import Fit
from pymc_glms.checks.at_risk import replicated_curves
from pymc_glms.checks.survival import enough_entered, survival_curve
from pymc_glms.errors import ModelError, require_count
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import levels_of, plain_rows, record_of, replicates
from pymc_glms.posterior.tallies import Tally


def ppc_survival(
    fit: Fit,
    by: Any = None,
    *,
    draws: int = 50,
    seed: seeds.Seed = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the data's Kaplan-Meier curve over the curves of replicated datasets.

    Each curve is the share of outcomes above a value. With censoring on the right or delayed entry,
    a replicate follows the same rows over the same times as the data did, and the curves start
    once ten rows have entered. With other censoring, the data's censored values are filled in by
    draws from their ranges, as in ``check()``.

    Parameters
    ----------
    fit
        A fit of an outcome that is one number in each row.
    by
        A column that gives a panel to each of its levels.
    draws, seed, ax
        The number of replicates, their seed, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.ppc_survival(fit, by="treatment").axes[0].get_ylabel()
    'share above'
    """
    record = record_of(fit)
    outcome = record.outcome
    if outcome.labels:
        raise ModelError(f"{outcome.name} is not one measurement. Use pg.plots.{outcome.plots[0]}.")
    require_count("draws", draws)
    levels, y = levels_of(outcome, by), outcome.y[plain_rows(outcome)]
    # Nothing is seen before the first entry, and the few largest values would leave the axis empty.
    low = outcome.y.min() if outcome.support.lower < 0 else max(outcome.bounds[0].min(), 0.0)
    high = max(np.quantile(y, 0.995, method="higher"), np.nextafter(low, np.inf))
    # The steps are short wherever the curve is steep, so that no curve lags behind the data's.
    steep = np.quantile(y, np.linspace(0, 0.995, 600), method="lower")
    starts = [enough_entered(outcome, rows) for rows in levels.values()]
    along = np.hstack([np.linspace(low, high, 400), steep, np.nextafter(starts, np.inf).clip(low)])
    along = np.unique(np.floor(along) if outcome.support.discrete else along)
    if not outcome.has_follow_up:
        completed, drawn = (replicates(record, draws, seed, x) for x in ("completed", "random"))
    figure, axes = style.panels(len(levels), ax, height=2.8)
    for panel, (level, rows), start in zip(axes, levels.items(), starts, strict=True):
        if outcome.has_follow_up:
            values, shares = survival_curve(outcome, rows, start)
            reached = along[(along > start) & (along <= values[-1])]
            curves = replicated_curves(record.draws, rows, reached, draws, record.seed_or_own(seed))
        else:
            values, shares = along, _shares_above(completed.among(rows), along).mean(axis=0)
            reached, curves = along, _shares_above(drawn.among(rows), along)
        panel.step(reached, curves.T, where="post", color=style.MODEL, alpha=0.2, linewidth=0.7)
        (curve,) = panel.step(
            [low, *values], [1, *shares], where="post", color=style.DATA, linewidth=1.8
        )
        if by is not None:
            style.title_panel(panel, by, level)
    axes[0].set(xlim=(low - 0.02 * (high - low), high), ylim=(0, 1.02))
    style.label_axes(axes, style.text(outcome.name, 70 if by is None else 34), "share above")
    name = (
        "observed, with censored values filled in"
        if outcome.is_censored and not outcome.has_follow_up
        else "observed"
    )
    style.shared_legend(
        axes, {name: curve, "replicates": Line2D([], [], color=style.MODEL, alpha=0.6)}
    )
    return figure


def _shares_above(tally: Tally, along: np.ndarray) -> np.ndarray:
    """As (dataset, value)."""
    reached = np.array(
        [
            np.bincount(np.searchsorted(along, y), counts, len(along) + 1).cumsum()
            for y, counts in tally.datasets()
        ]
    )
    return 1 - reached[:, :-1] / reached[:, -1:]
