"""E[y] along a predictor or over two, drawn over the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree

from pymc_glms.api.scores import Fits
from pymc_glms.errors import ModelError, require_count, require_share, warn
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._effects_curves import MOST_SERIES, Curves, Request, curves_for
from pymc_glms.plots._effects_grid import Grid
from pymc_glms.plots._outcome import fit_outcome_axis

# More single rows than this would bury the curve, and more dots the map.
MOST_POINTS, MOST_DOTS = 500, 2000
BINS = 10
# A place on a map is coloured if a row is within this share of the map's width.
NEAR = 0.1
# A band that flares to this many times the height of all the rest is cut off.
FLARE = 4


def effects(
    fit: Fits,
    x: str | Sequence[str],
    by: str | None = None,
    facet: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: Any = "stacking",
    kind: str | None = None,
    groups: str | None = None,
    parameter: str | None = None,
    average: bool = False,
    prob: float = 0.95,
    lines: int | None = None,
    points: bool | None = None,
    data_by: str | None = None,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot E[y] and its interval along a predictor, over the data.

    Parameters
    ----------
    fit
        A fit, or a dict of fits to average.
    x
        A column; a list of discrete columns, whose combinations are set side by side; or two
        measurements, for a map of the surface, which is blank far from the fitted rows.
    by, facet
        Columns that give a colour, and a panel, to each of their values. A number with many values
        is shown at its 10th, 50th and 90th percentiles. For a smooth by a factor, or of two
        measurements, `by` is the smooth's other column by default.
    at
        Values for the other predictors. The rest sit at their mean, at the median of a few values
        or at the commonest level, and the figure says where. One that is constant within each
        colour or panel keeps that value. A list chooses the values of `by` or `facet`, or the range
        of `x`. Without one, a level that has a spline of its own keeps to its own rows' range.
    weights
        For several fits, as for :func:`average`.
    kind
        For ordered categories, ``"score"`` (the default) or ``"probability"``.
    groups
        As for :meth:`Fit.expected`, for each grouping that is not in `x`, `by`, `facet` or `at`.
        ``"fitted"`` averages over the fitted groups. The default is ``"population"``, since the
        observed means are over many groups too. It is ``"fitted"`` with `average`, for a non-linear
        formula, or where a few groups say little of the population; and ``"typical"`` for a
        `parameter`.
    parameter
        A parameter with a formula, such as ``"zi"`` or ``"sigma"``, to plot in place of E[y].
    average
        Average over the fitted rows' other predictors, in place of holding them still.
    prob
        The mass of the central interval.
    lines
        Draw this many curves, each from one draw of the parameters, in place of the mean and its
        interval.
    points
        True shows every row, and False none. The default shows rows where there are few, and
        otherwise their means. Estimates with known errors are sized by their precision. Censored
        outcomes are never shown.
    data_by
        A column. The observed means of each of its values are joined.
    caption
        Whether to write below the figure how it was made.
    ax
        The axes to draw on, if there is one panel.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.effects(fit, "roach100", by="treatment", at={"senior": 0}).axes[0].get_xlabel()
    'roach100'
    """
    curves = curves_for(fit, Request(x, by, facet, at, weights, kind, groups, parameter, average))
    require_share("prob", prob)
    if curves.grid.is_surface:
        if lines is not None:
            raise ModelError("A surface has no curves. Put one column on the axis, or drop lines=.")
        if curves.grid.by is not None or curves.labels:
            first, second = curves.grid.xs
            raise ModelError(
                "A surface uses its colours for one expected value. Use facet= in place of by=, or "
                f"put {first!r} on the axis and give facet={second!r}."
            )
        label = f"expected {_axis_label(curves)}"
        axes = draw_surface(curves.grid, curves.draws.mean(axis=0), label, points, ax)
        notes = "" if points is False else "Dots show where the rows lie. "
        notes += "Places far from any row are left blank. " + _caption(curves, None)
    else:
        axes, notes = _draw_curves(curves, prob, lines, points, data_by, ax)
    scale_axes(axes, curves.grid)
    if caption:
        style.caption(
            axes, f"{curves.follow_up_note} {notes}", 62 if curves.grid.is_surface else 80
        )
    elif curves.follow_up_note:
        warn(curves.follow_up_note)
    return style.figure_of(axes[0])


def effects_table(
    fit: Fits,
    x: str | Sequence[str],
    by: str | None = None,
    facet: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: Any = "stacking",
    kind: str | None = None,
    groups: str | None = None,
    parameter: str | None = None,
    average: bool = False,
    prob: float = 0.95,
) -> pd.DataFrame:
    """Give the numbers that :func:`effects` draws for the same arguments.

    Returns
    -------
    pandas.DataFrame
        The ``mean``, ``sd``, ``median``, ``lower`` and ``upper``, by the plotted columns' values.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.effects_table(fit, "treatment").index.tolist()
    [0, 1]
    """
    request = Request(x, by, facet, at, weights, kind, groups, parameter, average)
    curves = curves_for(fit, request)
    if curves.follow_up_note:
        warn(curves.follow_up_note)
    table = curves.table(prob).dropna(subset="mean")
    return table.rename_axis(columns=curves.roles.groups_heading or None)


def _draw_curves(
    curves: Curves,
    prob: float,
    lines: int | None,
    points: bool | None,
    data_by: str | None,
    ax: Axes | None,
) -> tuple[list[Axes], str]:
    """The panels, and what a caption should say of them."""
    if lines is None:
        summary = curves.table(prob)
        # A few huge draws can pull the mean out of its own interval.
        mean, low, high = summary[["mean", "lower", "upper"]].to_numpy().T
        is_skewed = bool(np.any((low < high) & ((mean < low) | (mean > high))))
        table = summary[["median" if is_skewed else "mean", "lower", "upper"]].to_numpy()
        draw, shown = draw_band, f"{'medians, ' * is_skewed}with {100 * prob:g}% intervals"
        key = f"expected{' (median)' * is_skewed}, with {100 * prob:g}% interval"
    else:
        table = _some_draws(curves, lines)
        draw, shown = _draw_lines, f"each line is one of {lines:,} draws"
        key = f"expected, in {lines:,} of the draws"
    grid, outcome, series = curves.grid, curves.outcome, _series(curves) or [key]
    parameter = curves.request.parameter
    has_points = points is not False and not parameter and not outcome.is_censored
    observations = Observations(curves, data_by, points) if has_points else None
    facets = grid.values[grid.facet] if grid.facet is not None else [None]
    # To (panel, series, x, column). Colours and labels never both have more than one entry.
    table = table.reshape(len(facets), -1, len(grid.ticks), curves.draws.shape[-1], table.shape[1])
    table = table.swapaxes(2, 3).reshape(len(facets), len(series), len(grid.ticks), -1)
    room = 0.0 if grid.continuous else ticks.height_for_names(grid.ticks)
    marks = len(series) * (1 if grid.continuous else len(grid.ticks))
    size = (6.8 + 2.6 * (len(series) > 4 or marks > 16), max(4 + room, 1.2 + 0.2 * len(series)))
    _, axes = style.panels(len(facets), ax, 2.6 + room / 2, size)
    entries, slot = {}, 0.0 if grid.continuous else min(0.8 / len(series), 0.3)
    for position, panel in enumerate(axes):
        for number, name in enumerate(series):
            shade = style.colour(number, len(series))
            shift = slot * (number - (len(series) - 1) / 2)
            entries[name] = draw(panel, grid, table[position, number], shade, shift, marks)
            if observations:
                own = shade if len(series) > 1 else style.DATA
                observations.draw(panel, position, number, own, shift + 0.35 * slot)
        if grid.facet is not None:
            style.title_panel(panel, grid.facet, facets[position])
    if not parameter and not (curves.labels and outcome.support.labels):
        fit_outcome_axis(
            axes[0], outcome, single_rows=bool(observations and not observations.as_means)
        )
    notes = [f"{shown.capitalize()}."] * (len(series) > 1)
    if lines is None and _cut_off_flares(axes[0], table, observations):
        notes.append("The widest intervals run off the scale.")
    ylabel = style.text(_axis_label(curves), 26 if len(axes) > 1 else 44)
    style.label_axes(axes, style.text(" / ".join(grid.xs), 40 if len(axes) > 1 else 70), ylabel)
    if observations:
        name = "observed means" if observations.as_means else "observed"
        entries[name if data_by is None else f"observed, by {data_by}"] = observations.key
    style.shared_legend(axes, entries)
    return axes, " ".join([*notes, _caption(curves, observations)])


def _cut_off_flares(ax: Axes, table: np.ndarray, observations: "Observations | None") -> bool:
    """Keep the axis to the data, the curves and the usual band, if a few intervals dwarf them."""
    middle, low, high = table[np.isfinite(table).all(axis=-1)].T
    seen = observations.rows["y"] if observations else []
    bulk = np.concatenate([middle, seen, [np.median(low), np.median(high)]])
    room = np.ptp(bulk)
    if ax.get_yscale() != "linear" or not 0 < FLARE * room < high.max() - low.min():
        return False
    bottom, top = max(low.min(), bulk.min() - room), min(high.max(), bulk.max() + room)
    ax.set_ylim(bottom - 0.05 * room, top + 0.05 * room)
    return True


def _some_draws(curves: Curves, lines: int) -> np.ndarray:
    """Evenly spaced draws, with a row for each row of `Curves.table`."""
    require_count("lines", lines)
    count = len(curves.draws)
    if lines > count:
        raise ModelError(f"lines={lines} is more than the {count:,} draws behind this figure.")
    return curves.draws[np.arange(lines) * count // lines].reshape(lines, -1).T


def _series(curves: Curves) -> list[str]:
    """The names of the colours, if there are several."""
    by = curves.grid.by
    if curves.labels and by is not None:
        raise ModelError(
            f"The colours show {curves.outcome.name}. Use facet={by!r} in place of by."
        )
    return list(map(str, curves.labels)) or series_names(curves.grid)


def series_names(grid: Grid) -> list[str]:
    """For each value of `by`."""
    if (by := grid.by) is None:
        return []
    values = grid.values[by]
    if len(values) > MOST_SERIES:
        raise ModelError(
            f"{by!r} has {len(values)} values, and the limit for colours is {MOST_SERIES}. Choose "
            f"some with at={{{by!r}: [...]}}."
        )
    return [style.setting(by, name) for name in style.value_names(values)]


def scale_axes(axes: list[Axes], grid: Grid) -> None:
    """Give a log axis to a column of whose log the model is a smooth."""
    for panel in axes:
        for letter, scale in zip("xy", grid.scales, strict=False):
            if scale == "log":
                panel.set(**{f"{letter}scale": scale})
                ticks.plain_log_ticks(getattr(panel, f"{letter}axis"))


def _draw_lines(
    ax: Axes, grid: Grid, table: np.ndarray, shade: Any, shift: float, marks: int
) -> Any:
    """As `draw_band`, for a table with a column for each draw."""
    alpha = float(np.clip(2 / np.sqrt(table.shape[1]), 0.05, 1))
    look: dict[str, Any] = {"color": shade, "linewidth": 0.9, "alpha": alpha, "zorder": 2}
    if grid.continuous:
        ax.plot(grid.values[grid.xs[0]], table, **look)
    else:
        ticks.name_columns(ax, grid.ticks)
        ax.plot(np.arange(len(table)) + shift, table, marker=".", **look)
    return Line2D([], [], color=shade, linewidth=0.9)


def draw_band(ax: Axes, grid: Grid, table: np.ndarray, shade: Any, shift: float, marks: int) -> Any:
    """A table of centres and ends along x, among `marks` curves or intervals. Gives a handle."""
    mean, low, high = table.T
    if grid.continuous:
        along, alpha = grid.values[grid.xs[0]], 0.22 if marks <= 4 else 0.07
        ribbon = ax.fill_between(along, low, high, color=shade, alpha=alpha, linewidth=0, zorder=2)
        return ribbon, ax.plot(along, mean, color=shade, linewidth=1.8, zorder=3)[0]
    positions = np.arange(len(mean)) + shift
    ticks.name_columns(ax, grid.ticks)
    ax.vlines(positions, low, high, color=shade, linewidth=1.6 if marks <= 40 else 1)
    return ax.plot(positions, mean, "s", color=shade, markersize=4.5 if marks <= 40 else 3)[0]


def _axis_label(curves: Curves) -> str:
    if curves.request.parameter:
        return curves.request.parameter
    if curves.labels and curves.outcome.support.labels:
        return f"probability of {curves.outcome.name}"
    return curves.outcome.axis_label


def _caption(curves: Curves, observations: "Observations | None") -> str:
    request, grid, notes = curves.request, curves.grid, []
    if request.average:
        notes.append("Averaged over the fitted rows.")
    elif curves.averaged:
        notes.append(f"Averaged over the fitted values of {' and '.join(curves.averaged)}.")
    fixed = grid.given if request.average else grid.held
    held = [style.setting(name, x) for name, x in fixed.items() if name not in curves.averaged]
    if held:
        more = f" and {len(held) - 6} more" if len(held) > 6 else ""
        notes.append(f"Held at {', '.join(held[:6])}{more}.")
    for anchor, names in grid.followers.items():
        notes.append(f"Each {anchor} has its own {', '.join(names)}.")
    if observations and len(held) > len(grid.given):
        notes.append("The observed rows vary in these, so they need not match.")
    if skipped := curves.skipped:
        how = "For a typical" if curves.groups == "typical" else "Averaged over the population of"
        notes.append(f"{how} {' and '.join(skipped)}.")
    if observations and grid.xs[0] in curves.roles.imputed:
        notes.append(f"The curve is for the true {grid.xs[0]}, and the points are as measured.")
    if observations and observations.is_sized:
        notes.append("A larger point is a more precise estimate.")
    if observations and observations.rescaled:
        notes.append("Observed values are scaled to that exposure.")
    if len(curves.shares) > 1:
        shares = (f"{name} {share:.2f}" for name, share in curves.shares.items())
        notes.append(f"Weights: {', '.join(shares)}.")
    return " ".join(notes)


class Observations:
    """One point for each row, or for each row and label, with its panel, series and line.

    Attributes
    ----------
    as_means, is_sized
        Whether it draws means in place of rows; and whether a point's area shows its precision.
    rescaled
        Whether the values were moved to the plot's offset.
    """

    def __init__(self, curves: Curves, data_by: Any, points: bool | None) -> None:
        grid, outcome = curves.grid, curves.outcome
        table, lines = grid.table, np.zeros(len(outcome), dtype=int)
        if data_by is not None:
            table.require_complete([str(data_by)], "Every row needs a value to be placed.")
            lines = table.factor(str(data_by)).codes
        places = [grid.positions(name) for name in (grid.facet, grid.by)]
        if grid.continuous:
            # An imputed value is partly made from its outcome, and would flatter the curve.
            seen = outcome.table if grid.xs[0] in curves.roles.imputed else table
            x, along = seen.numbers(grid.xs[0]), grid.values[grid.xs[0]]
            shown = (x >= along[0]) & (x <= along[-1])
        else:
            codes = np.array([grid.positions(x) for x in grid.xs])
            sizes = [len(grid.values[x]) for x in grid.xs]
            x, shown = np.ravel_multi_index(tuple(codes), sizes, "clip"), codes.min(axis=0) >= 0
        y = outcome.by_label(outcome.y) if curves.labels else outcome.as_numbers(outcome.y)
        held = grid.given if curves.request.average else grid.held
        y, exposure, self.rescaled = curves.roles.at_offset(outcome.per_trial(y), held)
        weight = outcome.weights * exposure * outcome.by_row.get("trials", 1.0)
        if has_errors := "se" in outcome.by_row:
            errors = outcome.by_row["se"]  # Beside a sigma, some may be zero.
            weight = weight / np.maximum(errors, min(errors[errors > 0], default=1.0)) ** 2
        rows = pd.DataFrame({"x": x, "panel": places[0], "line": lines, "weight": weight})
        if curves.labels:
            rows = pd.concat([rows.assign(y=one, series=at)[shown] for at, one in enumerate(y.T)])
        else:
            rows = rows.assign(y=y, series=places[1])[shown]
        self.rows, self.continuous = rows.dropna(), grid.continuous
        self.joined = data_by is not None
        if points is None:
            # Zeros and ones cannot be read as points, only as shares.
            indicators = outcome.support.labels and not curves.scored
            are_few = outcome.weights.sum() <= MOST_POINTS
            points = (grid.continuous or has_errors) and not indicators and are_few
        self.as_means = self.joined or not points
        self.is_sized = has_errors and not self.as_means
        self.look: dict[str, Any] = {"marker": "o", "markersize": 4, "markeredgewidth": 0}
        self.look |= {"linewidth": 0.8, "alpha": 0.45} if self.joined else {"linestyle": "none"}
        if self.as_means and not self.joined:
            self.look |= {"markerfacecolor": "white", "markeredgewidth": 1.1, "markersize": 4.5}

    @property
    def key(self) -> Line2D:
        """The legend's entry."""
        return Line2D([], [], color=style.DATA, **self.look)

    def draw(self, ax: Axes, panel: int, series: int, shade: Any, shift: float) -> None:
        """Draw one series of one panel, moved sideways by `shift`."""
        rows = self.rows[(self.rows["panel"] == panel) & (self.rows["series"] == series)]
        if self.is_sized:
            largest = np.clip(12_000 / (len(self.rows) + 1), 100, 400)
            areas = np.maximum(largest * rows["weight"] / self.rows["weight"].max(), 6)
            ax.scatter(rows["x"] + shift, rows["y"], areas, color=shade, alpha=0.4, linewidths=0.6)
            return
        if not self.as_means:
            alpha = float(np.clip(8 / np.sqrt(len(rows) + 1), 0.08, 0.7))
            ax.plot(rows["x"] + shift, rows["y"], color=shade, alpha=alpha, zorder=1, **self.look)
            return
        cells = rows["x"].to_numpy()
        if self.continuous and rows["x"].nunique() > 12:
            cells = pd.qcut(cells, BINS, labels=False, duplicates="drop")
        weighted = rows[["x", "y"]].mul(rows["weight"], axis=0).assign(weight=rows["weight"])
        sums = weighted.groupby([rows["line"].to_numpy(), cells]).sum()
        for _, line in sums[["x", "y"]].div(sums["weight"], axis=0).groupby(level=0):
            order = 2 if self.joined else 4
            ax.plot(line["x"] + shift, line["y"], color=shade, zorder=order, **self.look)


def draw_surface(
    grid: Grid, heights: np.ndarray, label: str, points: bool | None, ax: Axes | None
) -> list[Axes]:
    """A panel of filled contours for each facet, with a dot where each row lies."""
    across, up = (grid.values[name] for name in grid.xs)
    facets = grid.values[grid.facet] if grid.facet is not None else [None]
    heights = heights.reshape(len(facets), len(across), len(up))
    dots, panels = np.array([grid.table.numbers(x) for x in grid.xs]), grid.positions(grid.facet)
    for position, own in enumerate(heights):
        # A facet at a value that no row has is judged by all the rows.
        rows = panels == position
        own[_is_far(grid, dots[:, rows] if rows.any() else dots)] = np.nan
    if np.isnan(heights).all():
        raise ModelError(
            "No fitted row is near the ranges in at=, so the map would be blank. Change them, or "
            "use pg.plots.effects_table for the numbers."
        )
    levels = MaxNLocator(12).tick_values(np.nanmin(heights), np.nanmax(heights))
    figure, axes = style.panels(len(facets), ax, size=(6.4, 5))
    for position, panel in enumerate(axes):
        filled = panel.contourf(across, up, heights[position].T, levels, cmap="viridis")
        if points is not False:
            own = dots[:, panels == position]
            own = own[:, :: 1 + own.shape[1] // MOST_DOTS]
            panel.plot(*own, "o", color="white", markersize=2, markeredgewidth=0, alpha=0.6)
        panel.set(xlim=(across[0], across[-1]), ylim=(up[0], up[-1]))
        if grid.facet is not None:
            style.title_panel(panel, grid.facet, facets[position])
    style.label_axes(axes, *(style.text(name, 40) for name in grid.xs))
    figure.colorbar(filled, ax=axes, label=style.text(label, 44)).outline.set_visible(False)
    return axes


def _is_far(grid: Grid, dots: np.ndarray) -> np.ndarray:
    """Where no row is near, the surface is a guess, and often one that dwarfs all the rest."""
    sides, places = [], []
    for name, scale, own in zip(grid.xs, grid.scales, dots, strict=True):
        on_axis = np.log if scale == "log" else np.asarray
        side = on_axis(grid.values[name])
        width = max(np.ptp(side), np.ptp(on_axis(grid.table.numbers(name))))
        sides.append(side / width)
        places.append(on_axis(own) / width)
    points = np.unique(np.transpose(places), axis=0)
    distances = KDTree(points).query(np.dstack(np.meshgrid(*sides, indexing="ij")))[0]
    # The gaps between a few places are wide, and are no reason for holes in the map.
    return distances > max(NEAR, len(points) ** -0.5)
