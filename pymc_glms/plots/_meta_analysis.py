"""The figures of a meta-analysis: the forest plot and the funnel plot."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support.lazy import special
from pymc_glms.api.fit import Fit
from pymc_glms.effects.coefficients import LARGEST_LOG
from pymc_glms.effects.meta_analysis import MetaAnalysis
from pymc_glms.errors import ModelError, require_share
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._effects_grid import value_in_each_level
from pymc_glms.plots._outcome import formula_record, levels_of, require_exact

MOST_STUDIES, LONGEST_NAME = 1000, 90
# In inches: a row of the forest, and its axes.
ROW, WIDTH = 0.23, 4.0
FUNNEL_STEPS = 16


class Line(NamedTuple):
    """A line of the forest plot: a heading, a study's `row`, or the `draws` of a summary."""

    name: str
    row: int | None = None
    draws: np.ndarray | None = None
    is_prediction: bool = False


def forest(
    fit: Fit,
    label: str | None = None,
    *,
    by: str | None = None,
    exp: bool = False,
    prob: float = 0.95,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot each study's estimate and weight, over the mean and the interval for a new study.

    Where the studies' true effects differ, each is also drawn as the model sees it. The true
    effects are those before any truncation. A censored estimate is drawn as the range that it is
    known to lie in.

    Parameters
    ----------
    fit
        Of up to 1,000 estimates with known standard errors, as in ``y | se(s) ~ 1 + (1 | study)``.
    label
        The column that names the rows. The default is the finest grouping, or else the index.
    by
        A column whose values are subgroups. If the formula has it, each gets a mean of its own.
    exp
        Show the exponentials on a log axis, as for log odds ratios.
    prob
        The mass of the central intervals.
    caption, ax
        Whether to write a note below the figure; and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> trials = {"study": list("ABCD"), "y": [0.3, 0.1, 0.6, 0.2], "s": [0.2, 0.1, 0.3, 0.2]}
    >>> fit = pg.GLM("y | se(s) ~ 1 + (1 | study)", family="gaussian").fit(trials, seed=1)
    >>> pg.plots.forest(fit).axes[0].get_yticklabels()[-1].get_text()
    'a new study'
    """
    meta, probs = MetaAnalysis(formula_record(fit)), _quantile_probs(prob)
    outcome, scale = meta.outcome, _scale(meta, exp)
    if len(outcome) > MOST_STUDIES:
        raise ModelError(
            f"A forest plot names up to {MOST_STUDIES:,} rows, not {len(outcome):,}. Use "
            "pg.plots.funnel."
        )
    lines, weights = _lines(meta, label, by), meta.weights()
    observed = scale(outcome.y + np.outer(special.ndtri(probs), meta.errors))
    summaries = {
        at: scale(np.quantile(x.draws, probs)) for at, x in lines.items() if x.draws is not None
    }
    places = np.empty(len(outcome))
    for at, line in lines.items():
        if line.row is not None:
            places[line.row] = at
    exact = ~outcome.censored
    figures = _as_text(np.array([*observed.T[exact], *summaries.values()]))
    names = [line.name for line in lines.values()]
    # The axes keep their width, however much is written on either side.
    width = WIDTH + 1 + ticks.LETTER * (max(map(len, names)) + max(map(len, figures)))
    figure, ax = style.panel(ax, (width, 1.7 + ROW * (max(lines) + 2)))

    has_own_effects = bool(meta.is_heterogeneous or meta.moderators)
    rise = 0.16 * has_own_effects
    entries = {
        "observed, sized by weight": _draw_observed(
            ax, places[exact] - rise, observed[:, exact], weights[exact]
        )
    }
    if has_own_effects:
        pooled = scale(np.quantile(meta.studies(), probs, axis=0))
        ax.hlines(places + 0.26, pooled[0], pooled[2], color=style.MODEL, linewidth=1)
        (entries["true effect, by the model"],) = ax.plot(
            pooled[1], places + 0.26, "o", color=style.MODEL, ms=2.5
        )
    for at, (low, middle, high) in summaries.items():
        if lines[at].is_prediction:
            ax.plot([low, high], [at, at], color=style.ALERT, linewidth=2.5, solid_capstyle="butt")
        else:
            corners = at + np.array([0, 0.4, 0, -0.4])
            ax.fill([low, middle, high, middle], corners, color=style.DATA, linewidth=0, zorder=2)
    _finish_x_axis(ax, outcome.name, exp)
    if outcome.is_censored:
        ranges = scale(np.array(outcome.ranges)[:, ~exact])
        entries["censored: in this range"] = _draw_ranges(ax, places[~exact] - rise, ranges)

    ax.set_yticks(list(lines), names)
    for tick, line in zip(ax.get_yticklabels(), lines.values(), strict=True):
        tick.set_fontweight("bold" if line.row is None and line.draws is None else "normal")
    ax.set_ylim(max(lines) + 0.8, -1.6)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#EEEEEE")
    ax.set_axisbelow(True)
    percentages = [f"{x:z.1%}" for x in weights[exact]]
    ticks.write_beside(ax, ["weight", *percentages], [-1, *places[exact]], right_edge=42)
    heading = f"estimate ({100 * prob:g}% interval)"
    edge = 52 + 4.6 * max(map(len, [heading, *figures]))
    ticks.write_beside(ax, [heading, *figures], [-1, *places[exact], *summaries], right_edge=edge)
    style.legend(ax, entries)
    if caption:
        has_one_mean = len(summaries) == 1 + meta.is_heterogeneous
        style.caption([ax], _forest_caption(meta, prob, by if has_one_mean else None))
    return figure


def funnel(
    fit: Fit,
    *,
    exp: bool = False,
    prob: float = 0.95,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot the estimates against their standard errors, inside the limits that the model predicts.

    If imprecise studies lie mostly on one side, those on the other may have gone unpublished.

    Parameters
    ----------
    fit
        As for `forest`. With moderators, each estimate is shown less what they predict for it.
    exp, prob, caption, ax
        As for `forest`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.plots.funnel(pg.get_model("schools.multilevel").fit(seed=1)).axes[0].get_ylabel()
    'standard error'
    """
    meta, probs = MetaAnalysis(formula_record(fit)), _quantile_probs(prob)
    outcome, scale = meta.outcome, _scale(meta, exp)
    require_exact(outcome)
    centre = meta.overall.mean() if meta.moderators else 0.0
    # The limits bend most near the top.
    errors = 1.06 * (meta.errors.max() or 1.0) * np.linspace(0, 1, FUNNEL_STEPS) ** 1.5
    limits = np.array([np.quantile(meta.new_estimates(x), probs) for x in errors]) - centre
    low, _, high = scale(limits.T)
    figure, ax = style.panel(ax, (6.4, 4.6))
    region = ax.fill_betweenx(errors, low, high, color=style.MODEL, alpha=0.15, linewidth=0)
    middle = np.zeros(()) if meta.moderators else np.median(meta.overall)
    ax.axvline(float(scale(middle)), color=style.MODEL, linewidth=1.2)
    values = scale(meta.residuals() if meta.moderators else outcome.y)
    size = 5 if len(values) <= 200 else 2.5
    (points,) = ax.plot(values, meta.errors, "o", color=style.DATA, ms=size, alpha=0.7, mew=0)
    entries = {"observed": points, f"{100 * prob:g}% predicted": region}
    if meta.is_heterogeneous:
        sides = scale(middle + special.ndtri(probs) * [1, 0, 1] * errors[-1])
        look: dict[str, Any] = {"color": style.MODEL, "linewidth": 0.9, "linestyle": ":"}
        (entries["from error alone"],) = ax.plot(sides, [errors[-1], 0, errors[-1]], **look)
    ax.set(ylim=(errors[-1], 0), ylabel="standard error")
    _finish_x_axis(ax, f"residual of {outcome.name}" if meta.moderators else outcome.name, exp)
    style.legend(ax, entries)
    if caption:
        notes = ["The line is the mean effect."]
        if meta.moderators:
            notes = [f"Each estimate is less its prediction from {', '.join(meta.moderators)}."]
        if "floor" in outcome.by_row:
            notes.append("The limits are those before truncation.")
        style.caption([ax], " ".join(notes))
    return figure


def _quantile_probs(prob: float) -> np.ndarray:
    require_share("prob", prob)
    return np.array([(1 - prob) / 2, 0.5, (1 + prob) / 2])


def _scale(meta: MetaAnalysis, exp: bool) -> Callable[[Any], np.ndarray]:
    return partial(_exponential, meta.outcome.name) if exp else np.asarray


def _finish_x_axis(ax: Axes, name: str, exp: bool) -> None:
    """With a line at no effect, unless that is far from all that is drawn."""
    if exp:
        ax.set_xscale("log")
        ticks.plain_log_ticks(ax.xaxis)
    low, high = np.log(ax.get_xlim()) if exp else ax.get_xlim()
    if max(low, -high) < high - low:
        ax.axvline(1 if exp else 0, color=style.GUIDE, linewidth=0.8, linestyle="--", zorder=1)
    ax.set_xlabel(style.text(f"exp({name})" if exp else name, 60))


def _lines(meta: MetaAnalysis, label: str | None, by: str | None) -> dict[float, Line]:
    """By their places, counted from the top."""
    outcome, names = meta.outcome, ticks.distinct_names(_names(meta, label), LONGEST_NAME)
    levels, blocks = levels_of(outcome, by), []
    fixed_by_subgroup = [
        name
        for name in outcome.predictors
        if by is not None and value_in_each_level(outcome.table, name, str(by))
    ]
    for level, rows in levels.items():
        block = [Line(names[row], row) for row in rows]
        if by is not None:
            block.insert(0, Line(style.short(f"{by} = {level}", LONGEST_NAME)))
        if fixed_by_subgroup:
            name = style.short(f"mean of {level}", LONGEST_NAME)
            block.append(Line(name, draws=meta.mean(rows, fixed_by_subgroup)))
        blocks.append(block)
    blocks.append([Line("mean", draws=meta.overall)])
    if meta.is_heterogeneous:
        blocks[-1].append(Line("a new study", draws=meta.new_estimates(0.0), is_prediction=True))
    numbered = ((gaps, line) for gaps, block in enumerate(blocks) for line in block)
    return {at + 0.7 * gaps: line for at, (gaps, line) in enumerate(numbered)}


def _forest_caption(meta: MetaAnalysis, prob: float, unmodelled: str | None) -> str:
    notes = ["Posterior medians."]
    if meta.is_heterogeneous:
        table = meta.heterogeneity(prob)[["median", "lower", "upper"]]
        notes.append(f"τ = {style.interval(*table.loc['tau'])},")
        notes.append("I² = {:.0%} ({:.0%} to {:.0%}).".format(*table.loc["I2"]))
    if meta.moderators:
        notes.append(
            f"The mean and a new study are at the studies' average {', '.join(meta.moderators)}, "
            "in which each study counts once. The weights are inverse variances."
        )
    if unmodelled is not None:
        notes.append(f"For each subgroup's own mean, add {unmodelled} to the formula.")
    return " ".join(notes)


def _draw_observed(ax: Axes, at: np.ndarray, quantiles: np.ndarray, weights: np.ndarray) -> Any:
    ax.hlines(at, quantiles[0], quantiles[2], color=style.DATA, linewidth=0.9)
    areas = np.maximum(64 * weights / weights.max(initial=0), 6)
    return ax.scatter(quantiles[1], at, areas, color=style.DATA, marker="s", linewidths=0, zorder=2)


def _draw_ranges(ax: Axes, at: np.ndarray, ranges: np.ndarray) -> Any:
    """An open end runs to the edge of the axes."""
    is_end = np.isfinite(ranges) & ((ranges > 0) | (ax.get_xscale() != "log"))
    ax.plot(ranges[is_end], np.array([at, at])[is_end], "|", color=style.GUIDE)
    limits = ax.set_xlim(ax.get_xlim())
    return ax.hlines(at, *ranges.clip(*limits), color=style.GUIDE, linestyle=":")


def _exponential(name: str, logs: np.ndarray) -> np.ndarray:
    if (largest := np.abs(logs[np.isfinite(logs)]).max(initial=0)) > LARGEST_LOG:
        raise ModelError(
            f"exp=True is for logs, such as log odds ratios, but the intervals of {name} reach a "
            f"size of {style.number(largest)}, whose exponential cannot be drawn. Leave it out."
        )
    return np.exp(logs)


def _names(meta: MetaAnalysis, label: str | None) -> list[str]:
    table, groups = meta.outcome.table, meta.design.outcome_groups
    if label is None and not groups:
        return list(map(str, table.frame.index))
    columns = [str(label)]
    if label is None:
        finest = max(groups, key=lambda term: len(term.cells))
        columns = [name for factor in finest.factors for name in factor.columns]
    table.require(columns)
    return [", ".join(map(str, x)) for x in zip(*map(table.series, columns), strict=True)]


def _as_text(quantiles: np.ndarray) -> list[str]:
    """All to the digits that the narrow intervals need, unless those are too many."""
    widths = np.ptp(quantiles, axis=1)
    narrowest = max(widths.min(), np.median(widths) / 10)
    return [style.interval(middle, low, high, narrowest) for low, middle, high in quantiles]
