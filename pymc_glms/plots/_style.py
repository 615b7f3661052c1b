"""The shared look. It is set on each figure, never in Matplotlib's global settings."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter1d

from pymc_glms.errors import ModelError

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#000000")
MODEL, ALERT = COLOURS[:2]
DATA, GUIDE = "#222222", "#999999"
MOST_PANELS = 24


class _Figure(Figure):
    def _ipython_display_(self) -> None:
        # As a cell's result, a pyplot figure would otherwise be shown twice.
        from IPython import get_ipython
        from IPython.display import display

        formatter = get_ipython().display_formatter
        bundle = {
            kind: shown
            for kind, render in formatter.formatters.items()
            if (shown := render(self)) is not None
        }
        display(bundle, raw=True)
        if len(bundle) > 1:
            plt.close(self)


def colour(position: int) -> str:
    """The colour of one of several series."""
    return COLOURS[position % len(COLOURS)]


def text(words: object, width: int = 0) -> str:
    """The user's words, kept from being read as mathematics, and wrapped if a width is given."""
    return (textwrap.fill(str(words), width) if width else str(words)).replace("$", r"\$")


def grid(
    rows: int, columns: int, size: tuple[float, float], **sharing: Any
) -> tuple[Figure, np.ndarray]:
    """A new figure with rows and columns of quiet axes."""
    figure, axes = plt.subplots(
        rows,
        columns,
        figsize=size,
        layout="constrained",
        squeeze=False,
        FigureClass=_Figure,
        **sharing,
    )
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GUIDE)
        ax.tick_params(color=GUIDE, labelsize=9)
    return figure, axes


def panel(ax: Axes | None, size: tuple[float, float] = (6.4, 3.8)) -> tuple[Figure, Axes]:
    """The caller's axes, or new ones."""
    if ax is None:
        figure, axes = grid(1, 1, size)
        return figure, axes[0, 0]
    root = ax.get_figure(root=True)
    assert root is not None
    return root, ax


def panels(count: int, ax: Axes | None = None, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """Panels on shared axes, at most four to a row."""
    if count == 1:
        figure, only = panel(ax)
        return figure, [only]
    if ax is not None:
        raise ModelError(f"This figure has {count} panels, so it cannot be drawn on one ax.")
    if count > MOST_PANELS:
        raise ModelError(f"This figure would have {count} panels, and the limit is {MOST_PANELS}.")
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    size = (min(3.3 * columns + 0.5, 11), height * rows + 0.3)
    figure, axes = grid(rows, columns, size, sharex=True, sharey=True)
    for position in range(count, axes.size):
        axes.flat[position - columns].tick_params(labelbottom=True)
        axes.flat[position].remove()
    return figure, list(axes.flat[:count])


def label_axes(axes: list[Axes], x: str, y: str) -> None:
    """Label the outer panels."""
    columns = axes[0].get_gridspec().ncols if len(axes) > 1 else 1  # type: ignore[union-attr]
    for position, ax in enumerate(axes):
        ax.set_xlabel(x if position + columns >= len(axes) else "")
        ax.set_ylabel("" if position % columns else y)


def legend(ax: Axes, entries: Mapping[str, Any], *, above: bool = True) -> None:
    """A key above the axes, where it hides nothing, or else beside them."""
    handles, labels = list(entries.values()), [text(label, 0 if above else 34) for label in entries]
    place: dict[str, Any]
    if above and sum(map(len, labels)) < 70:
        place = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "ncols": len(labels),
            "borderaxespad": 0.2,
        }
    else:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(
        handles, labels, frameon=False, fontsize=9, handlelength=1.6, columnspacing=1.2, **place
    )


def draw_intervals(
    ax: Axes, at: Any, draws: np.ndarray, shade: str = MODEL, flip: bool = False
) -> Any:
    """The median with 50% and 95% intervals, for each column of draws. Gives a legend handle."""
    low, lower, median, upper, high = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    thin = min(1.0, 40 / len(median)) ** 0.6
    lines = ax.hlines if flip else ax.vlines
    lines(at, low, high, color=shade, linewidth=1.2 * thin)
    lines(at, lower, upper, color=shade, linewidth=4 * thin)
    place = (median, at) if flip else (at, median)
    look: dict[str, Any] = {"marker": "o", "color": shade, "markerfacecolor": "white"}
    ax.plot(*place, linestyle="none", markersize=5.5 * thin, **look)
    return Line2D([], [], markersize=5.5, **look)


def bandwidth(values: np.ndarray) -> float:
    """Silverman's rule."""
    spreads = values.std(), np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.34
    return 0.9 * min((x for x in spreads if x > 0), default=0.1) * len(values) ** -0.2


def smooth(
    values: np.ndarray, limits: tuple[float, float], width: float, bounds: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """A kernel density between the limits, reflected at the bounds of the support."""
    low, high = max(limits[0] - 4 * width, bounds[0]), min(limits[1] + 4 * width, bounds[1])
    counts, edges = np.histogram(values, 400, (low, high))
    step = edges[1] - edges[0]
    heights = gaussian_filter1d(counts / (len(values) * step), max(width / step, 1), mode="reflect")
    return edges[:-1] + step / 2, heights
