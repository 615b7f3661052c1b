"""E[y] along a predictor, over the data."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms.comparison.compare import Fits, by_name, mix, model_weights
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.graph.problem import Problem
from pymc_glms.plots import _style as style
from pymc_glms.plots._effects_grid import Grid
from pymc_glms.plots._outcome import fit_outcome_axis, outcome_label, per_trial


def effects(
    fit: Fits,
    x: str | Sequence[str],
    by: str | None = None,
    facet: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: Any = "stacking",
    data_by: str | None = None,
    kind: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot E[y] and its 95% interval along a predictor, over the data.

    Parameters
    ----------
    fit
        A fit, or a dict of fits to average.
    x
        A column, or a list of discrete columns whose combinations are set side by side.
    by, facet
        Columns that give a colour, and a panel, to each of their values.
    at
        Values for the other predictors. The rest sit at their mean or commonest level, and the
        figure says where.
    weights
        For several fits, as for :func:`average`.
    data_by
        A column. The observed means of each of its values are joined.
    kind
        For ordered categories, ``"score"`` (the default) or ``"probability"``.
    ax
        The axes to draw on, if there is one panel.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> pg.plots.effects(fit, "roach100", by="treatment", at={"senior": 0}).axes[0].get_xlabel()
    'roach100'
    """
    fits = by_name(fit)
    first = next(iter(fits.values()))
    problem, xs = first._posterior.problem, [x] if isinstance(x, str) else list(x)
    response = problem.design.response
    if kind is not None:
        require_choice("kind", kind, ("score", "probability"))
        if not problem.family.support.categories or (
            kind == "score" and not problem.family.has_cutpoints
        ):
            raise ModelError(
                f"kind={kind!r} does not apply to {problem.family.name}. Leave it out."
            )
    scored = problem.family.has_cutpoints and kind != "probability"
    by_label = first._posterior.label_dim is not None and not scored
    if by_label and by is not None:
        raise ModelError(f"The colours show {response.name}. Use facet={by!r} in place of by.")
    frames = [each._frame.reset_index(drop=True) for each in fits.values()]
    shares = model_weights(fits, weights)
    table = Table(
        pd.concat(
            [frames[0], *(f.drop(columns=frames[0].columns, errors="ignore") for f in frames[1:])],
            axis=1,
        )
    )
    designs = [each._posterior.problem.design for each in fits.values()]
    grid = Grid.over(table, designs, [name for name in (facet, by) if name], xs, at or {})
    drawn = mix(fits, shares, grid.frame, "mean", first._seed, None, trials=False).to_numpy()
    drawn = drawn @ response.scores if scored else drawn
    facets, colours = grid.values.get(facet or "", [None]), grid.values.get(by or "", [None])
    n_x = len(grid.frame) // (len(facets) * len(colours))
    # As (draw, panel, series, x). Colours and labels never both have more than one entry.
    drawn = drawn.reshape(
        -1, len(facets), len(colours), n_x, len(response.labels) if by_label else 1
    )
    drawn = drawn.swapaxes(3, 4).reshape(len(drawn), len(facets), -1, n_x)
    series = (
        list(map(str, response.labels)) if by_label else [f"{by} = {value}" for value in colours]
    )
    observed = _observations(problem, table, grid, xs, by, facet, data_by, by_label)

    figure, axes = style.panels(len(facets), ax, height=2.6)
    entries = {}
    for position, panel in enumerate(axes):
        for number, name in enumerate(series):
            shade = style.colour(number)
            along = (
                np.array(grid.values[xs[0]])
                if grid.continuous
                else np.arange(n_x) + 0.08 * (number - (len(series) - 1) / 2)
            )
            entries[name if by or by_label else "expected, with 95% interval"] = _draw_curve(
                panel, along, drawn[:, position, number], shade, grid.continuous
            )
            own = observed[(observed["panel"] == position) & (observed["series"] == number)]
            marks = _draw_data(
                panel, own, shade if len(series) > 1 else style.DATA, grid, problem, by_label
            )
        if facet:
            panel.set_title(style.text(f"{facet} = {facets[position]}"), fontsize=10)
        if not grid.continuous:
            ticks = (
                "/".join(map(str, cell)) for cell in product(*(grid.values[name] for name in xs))
            )
            panel.set_xticks(range(n_x), [style.text(tick) for tick in ticks])
    if scored or not problem.family.has_cutpoints:
        fit_outcome_axis(axes[0], problem)
    ylabel = (
        f"probability of {response.name}"
        if by_label and not response.several
        else outcome_label(response)
    )
    style.label_axes(
        axes, style.text(" / ".join(xs)), style.text(ylabel, 26 if len(axes) > 1 else 44)
    )
    entries[f"observed, by {data_by}" if data_by else "observed"] = marks
    _annotate(figure, axes, entries, _caption(grid, shares))
    return figure


def _observations(
    problem: Problem,
    table: Table,
    grid: Grid,
    xs: list[str],
    by: str | None,
    facet: str | None,
    data_by: str | None,
    by_label: bool,
) -> pd.DataFrame:
    """One row for each point: its x, y, weight, panel, series and line."""
    response, rows = problem.design.response, problem.rows

    def positions(name: str | None) -> np.ndarray:
        return table.factor(name).seen().codes if name else np.zeros(rows.size, dtype=int)

    if data_by:
        table.require([data_by])
        table.refuse_missing([data_by], "Every row needs a value to be placed.")
    if grid.continuous:
        x = table.numbers(xs[0])
    else:
        x = np.ravel_multi_index(
            [positions(name) for name in xs], [len(grid.values[name]) for name in xs]
        )
    y = per_trial(response, rows, rows["y"])
    if by_label and not response.several:
        y = 1.0 * (rows["y"][:, None] == np.arange(len(response.labels)))
    points = pd.DataFrame(
        {"x": x, "panel": positions(facet), "line": positions(data_by) if data_by else -1}
    )
    points["weight"] = rows.arrays.get("trials", 1.0)
    if not by_label:
        return points.assign(y=y, series=positions(by)).dropna()
    return pd.concat([points.assign(y=column, series=at) for at, column in enumerate(y.T)]).dropna()


def _draw_curve(
    ax: Axes, along: np.ndarray, drawn: np.ndarray, shade: str, continuous: bool
) -> Any:
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
    ribbon = ax.fill_between(along, low, high, color=shade, alpha=0.2, linewidth=0)
    (line,) = ax.plot(
        along, drawn.mean(axis=0), "-" if continuous else "s-", color=shade, markersize=5, zorder=3
    )
    return ribbon, line


def _draw_data(
    ax: Axes, points: pd.DataFrame, shade: str, grid: Grid, problem: Problem, by_label: bool
) -> Any:
    """The rows themselves where they can be read, and otherwise their means."""
    joined = bool((points["line"] >= 0).any())
    indicators = problem.family.support.labels and (by_label or not problem.family.has_cutpoints)
    look: dict[str, Any] = {
        "color": shade,
        "marker": "o",
        "markersize": 4,
        "markeredgewidth": 0,
        "linestyle": "none",
    }
    if grid.continuous and not joined and not indicators:
        alpha = float(np.clip(12 / np.sqrt(len(points) + 1), 0.1, 0.8))
        ax.plot(points["x"], points["y"], alpha=alpha, **look)
        return _key(look)
    cells = points["x"].to_numpy()
    if grid.continuous and points["x"].nunique() > 12:
        cells = pd.qcut(cells, 8, labels=False, duplicates="drop")
    weighted = points[["x", "y"]].mul(points["weight"], axis=0).assign(weight=points["weight"])
    sums = weighted.groupby([points["line"].to_numpy(), cells]).sum()
    means = sums[["x", "y"]].div(sums["weight"], axis=0)
    look |= (
        {"linestyle": "-", "linewidth": 0.8, "alpha": 0.45}
        if joined
        else {"alpha": 0.85, "zorder": 4}
    )
    for _, line in means.groupby(level=0):
        ax.plot(line["x"], line["y"], **look)
    return _key(look)


def _key(look: dict[str, Any]) -> Line2D:
    """The data's legend entry, in no series' colour."""
    key = Line2D([], [], **look)
    key.set_color(style.DATA)
    return key


def _caption(grid: Grid, shares: dict[str, float]) -> str:
    held = [
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in grid.held.items()
    ]
    notes = [f"Held at {', '.join(held)}."] * bool(held)
    if len(shares) > 1:
        notes.append(
            f"Weights: {', '.join(f'{name} {share:.2f}' for name, share in shares.items())}."
        )
    return " ".join(notes)


def _annotate(figure: Figure, axes: list[Axes], entries: dict[str, Any], caption: str) -> None:
    note: dict[str, Any] = {"fontsize": 8.5, "color": "#555555"}
    if len(axes) > 1:
        labels = [style.text(label) for label in entries]
        figure.legend(
            entries.values(), labels, loc="outside upper left", ncols=4, frameon=False, fontsize=9
        )
        if caption:
            figure.supxlabel(style.text(caption, 45 * min(len(axes), 3)), x=0.01, ha="left", **note)
        return
    style.legend(axes[0], entries)
    if caption:
        place: dict[str, Any] = {
            "xycoords": ("axes fraction", axes[0].xaxis.label),
            "textcoords": "offset points",
        }
        axes[0].annotate(style.text(caption, 85), (0, 0), (0, -4), va="top", **place, **note)
