"""E[y] along a predictor, over the data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms.comparison.compare import Fits, by_name, mix, model_weights
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.families import Family
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._effects_data import Observations
from pymc_glms.plots._effects_grid import Grid
from pymc_glms.plots._outcome import fit_outcome_axis, outcome_label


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
    shares, first = model_weights(fits, weights), next(iter(fits.values()))
    problem = first._posterior.problem
    response, scored = problem.design.response, _shows_scores(problem.family, kind)
    by_label = first._posterior.label_dim is not None and not scored
    if by_label and by is not None:
        raise ModelError(f"The colours show {response.name}. Use facet={by!r} in place of by.")
    table, xs = _all_columns(fits), [x] if isinstance(x, str) else list(x)
    designs = [each._posterior.problem.design for each in fits.values()]
    grid = Grid(table, designs, xs, by, facet, at or {})
    observations = Observations(problem, table, grid, data_by, by_label)
    facets, colours = (grid.values[name] if name else [None] for name in (facet, by))
    series = [f"{by} = {value}" for value in colours] if by else ["expected, with 95% interval"]
    series = list(map(str, response.labels)) if by_label else series

    drawn = mix(fits, shares, grid.frame, "mean", first._seed, None, trials=False).to_numpy()
    drawn = drawn @ response.scores if scored else drawn
    # To (draw, panel, series, x). Colours and labels never both have more than one entry.
    n_x = len(grid.ticks)
    drawn = drawn.reshape(-1, len(facets), len(colours), n_x, len(series) // len(colours))
    drawn = drawn.swapaxes(3, 4).reshape(-1, len(facets), len(series), n_x)

    figure, axes = style.panels(len(facets), ax, height=2.6)
    entries = {}
    for position, panel in enumerate(axes):
        for number, name in enumerate(series):
            shade, dodge = style.colour(number), 0.08 * (number - (len(series) - 1) / 2)
            entries[name] = _draw_curve(panel, grid, drawn[:, position, number], shade, dodge)
            observations.draw(panel, position, number, shade if len(series) > 1 else style.DATA)
        if facet:
            panel.set_title(style.text(f"{facet} = {facets[position]}"), fontsize=10)
    ylabel = f"probability of {response.name}"
    if response.several or not by_label:
        ylabel = outcome_label(response)
        fit_outcome_axis(axes[0], problem)
    style.label_axes(axes, style.text(" / ".join(xs)), style.text(ylabel, 26 if facet else 44))
    entries[f"observed, by {data_by}" if data_by else "observed"] = observations.key
    _annotate(figure, axes, entries, _caption(grid, shares))
    return figure


def _shows_scores(family: Family, kind: str | None) -> bool:
    if kind is not None:
        require_choice("kind", kind, ("score", "probability"))
        if not (family.has_cutpoints if kind == "score" else family.support.categories):
            raise ModelError(f"kind={kind!r} does not apply to {family.name}. Leave it out.")
    return family.has_cutpoints and kind != "probability"


def _all_columns(fits: Mapping[str, Fit]) -> Table:
    """The fits share their rows, but a loaded one has only the columns that it uses."""
    frame = pd.concat([fit._frame.reset_index(drop=True) for fit in fits.values()], axis=1)
    return Table(frame.loc[:, ~frame.columns.duplicated()])


def _draw_curve(ax: Axes, grid: Grid, drawn: np.ndarray, shade: str, dodge: float) -> Any:
    along = grid.values[grid.xs[0]]
    if not grid.continuous:
        along = [position + dodge for position in range(len(grid.ticks))]
        ax.set_xticks(range(len(along)), [style.text(tick) for tick in grid.ticks])
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
    ribbon = ax.fill_between(along, low, high, color=shade, alpha=0.2, linewidth=0)
    marks = "-" if grid.continuous else "s-"
    return ribbon, ax.plot(along, drawn.mean(axis=0), marks, color=shade, markersize=5, zorder=3)[0]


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
