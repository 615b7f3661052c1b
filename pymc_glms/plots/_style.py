"""The shared look. It is set on each figure, never in Matplotlib's global settings."""

import io
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends import BackendFilter, backend_registry
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter1d

from pymc_glms.errors import ModelError

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F", "#000000")
MODEL, ALERT = COLOURS[:2]
DATA, GUIDE = "#222222", "#999999"
MOST_PANELS, MOST_DIGITS = 24, 12
TALLEST = 12.0
_KEY: dict[str, Any] = {"frameon": False, "fontsize": 9, "handlelength": 1.6, "columnspacing": 1.2}


class _Figure(Figure):
    def _repr_png_(self) -> bytes | None:
        # Under a backend that only writes files, such as Agg, a notebook would show no picture.
        file_backends = backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)
        if matplotlib.get_backend().lower() not in file_backends:
            return None
        picture = io.BytesIO()
        self.savefig(picture, format="png", bbox_inches="tight")
        return picture.getvalue()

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


def colour(position: int, count: int = 1) -> Any:
    """The colour of one of `count` series. No two share one."""
    if count <= len(COLOURS):
        return COLOURS[position % len(COLOURS)]
    return matplotlib.colormaps["turbo"](0.04 + 0.92 * position / (count - 1))


def paler(shade: Any) -> Any:
    """Half way to white, for marks that lie behind the data."""
    return tuple((1 + channel) / 2 for channel in to_rgb(shade))


def text(words: object, width: int = 0) -> str:
    """The user's words, kept from being read as mathematics, and wrapped if a width is given."""
    return (textwrap.fill(str(words), width) if width else str(words)).replace("$", r"\$")


def short(words: object, most: int = 40) -> str:
    """As `text`, on one line. A long label loses its middle, as labels differ at the ends."""
    line = " ".join(str(words).split())
    if len(line) > most:
        line = f"{line[: most // 2]}…{line[-(most - most // 2 - 1) :]}"
    return text(line)


def setting(name: object, value: object) -> str:
    """A column and the value that it is held at."""
    return f"{name} = {value_names([value])[0]}"


def value_names(values: Sequence[object]) -> list[str]:
    """Numbers to four digits, or as many as tell them apart. A year has no comma."""

    def name(value: object, digits: int) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        plain = float(value)
        return number(plain, digits) if abs(plain) >= 1e4 else f"{plain:z.{digits}g}"

    for digits in range(4, 18):
        names = [name(value, digits) for value in values]
        if len(set(names)) >= len(set(map(str, values))):
            break
    return names


def number(value: float, digits: int = 3) -> str:
    """To some significant digits, with no exponent unless it is extreme."""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value:z,.{digits}g}"


def interval(median: float, low: float, high: float, unit: float = 0.0) -> str:
    """An estimate and its ends, to the decimals that give `unit`, or the shorter arm, 2 digits."""
    unit = unit or min(median - low, high - median) or abs(median) or 1.0
    decimals = max(0, 1 - math.floor(math.log10(unit)))
    is_long = len(f"{max(abs(low), abs(high)):.{decimals}f}") > MOST_DIGITS
    form = ".4g" if is_long else f"z,.{decimals}f"
    return f"{median:{form}} ({low:{form}} to {high:{form}})"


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
    return figure_of(ax), ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even if the axes are in a part of it."""
    root = ax.get_figure(root=True)
    assert root is not None
    return root


def panels(
    count: int, ax: Axes | None = None, height: float = 3.1, size: tuple[float, float] = (6.4, 3.8)
) -> tuple[Figure, list[Axes]]:
    """Panels on shared axes, at most four to a row. `size` is for a single one."""
    if count == 1:
        figure, only = panel(ax, size)
        return figure, [only]
    if ax is not None:
        raise ModelError(f"This figure has {count} panels, so it cannot be drawn on one ax.")
    if count > MOST_PANELS:
        raise ModelError(f"This figure would have {count} panels, and the limit is {MOST_PANELS}.")
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    size = (min(3.3 * columns + 0.5, 11), min(height * rows + 0.5, TALLEST))
    figure, axes = grid(rows, columns, size, sharex=True, sharey=True)
    for position in range(count, axes.size):
        axes.flat[position - columns].tick_params(labelbottom=True)
        axes.flat[position].remove()
    return figure, list(axes.flat[:count])


def title_panel(ax: Axes, name: object, value: object) -> None:
    """Say which rows a panel is for."""
    ax.set_title(text(textwrap.shorten(setting(name, value), 90, placeholder="…"), 32), fontsize=9)


def label_axes(axes: list[Axes], x: str, y: str) -> None:
    """Label the outer panels."""
    columns = axes[0].get_gridspec().ncols if len(axes) > 1 else 1  # type: ignore[union-attr]
    for position, ax in enumerate(axes):
        ax.set_xlabel(x if position + columns >= len(axes) else "")
        ax.set_ylabel("" if position % columns else y)


def relabel(figure: Figure, labels: Mapping[str, str]) -> Figure:
    """Put words in place of the columns' names on a figure's axes.

    Parameters
    ----------
    figure
        From any of these plots. It is changed in place.
    labels
        The words for each column, or for a whole label such as ``"y / n"``. Columns that the axes
        do not name are ignored, so a whole codebook may be given.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> figure = pg.plots.effects(pg.get_model("roaches.negbinomial").fit(seed=1), "treatment")
    >>> pg.plots.relabel(figure, {"y": "Roaches caught"}).axes[0].get_ylabel()
    'Roaches caught'
    """
    words = {text(name): text(label) for name, label in labels.items()}
    names = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.])(?:{names})(?![\w.])")
    for ax in figure.axes if words else ():
        for label, length in zip((ax.xaxis.label, ax.yaxis.label), ax.bbox.size, strict=True):
            old = " ".join(label.get_text().split())
            new = pattern.sub(lambda name: words[name[0]], old)
            # On this axis, the word is never a column.
            if new != old and (label, old) != (ax.yaxis.label, "density"):
                label.set_text(textwrap.fill(new, max(20, int(length / figure.dpi / 0.07))))
    return figure


def legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    """A key above the axes if it fits in two lines there, or else beside them. It hides nothing."""
    labels = [short(label, 48) for label in entries]
    per_line = int(inches(ax) // (0.55 + 0.068 * max(map(len, labels))))
    if sum(0.55 + 0.068 * len(label) for label in labels) < inches(ax):
        per_line = len(labels)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "labelspacing": 0.25}
    if 2 * per_line >= len(labels):
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": per_line}
    ax.legend(entries.values(), labels, borderaxespad=0.2, **_KEY, **place)


def shared_legend(axes: list[Axes], entries: Mapping[str, Any]) -> None:
    """One key for all the panels."""
    if len(axes) == 1:
        legend(axes[0], entries)
        return
    figure, labels = axes[0].figure, [short(label, 48) for label in entries]
    per_line = max(1, int(figure.bbox.width / figure.dpi // (0.6 + 0.068 * max(map(len, labels)))))
    figure.legend(entries.values(), labels, loc="outside upper left", ncols=per_line, **_KEY)


def caption(axes: list[Axes], words: str, width: int = 80) -> None:
    """A note below the figure, in lines of this `width` if there is one panel."""
    look: dict[str, Any] = {"fontsize": 8.5, "color": "#555555"}
    words = textwrap.shorten(words, 400, placeholder="…")
    if not words:
        return
    if len(axes) > 1:
        axes[0].figure.supxlabel(text(words, 45 * min(len(axes), 3)), x=0.01, ha="left", **look)
        return
    below: dict[str, Any] = {"xycoords": ("axes fraction", axes[0].xaxis.label), "va": "top"}
    axes[0].annotate(
        text(words, width), (0, 0), (0, -4), textcoords="offset points", **below, **look
    )


def inches(ax: Axes) -> float:
    """About how wide the axes will be."""
    return float(ax.bbox.width / ax.figure.dpi)


def draw_intervals(
    ax: Axes, at: Any, draws: np.ndarray, shade: Any = MODEL, flip: bool = False
) -> Any:
    """The median with 50% and 95% intervals, for each column of draws. Gives a legend handle."""
    low, lower, median, upper, high = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
    thin = min(1.0, 40 / len(median)) ** 0.6
    lines = ax.hlines if flip else ax.vlines
    lines(at, low, high, color=shade, linewidth=1.2 * thin)
    lines(at, lower, upper, color=shade, linewidth=4 * thin)
    # A stroke across the interval marks the median, since a dot would cover a short interval.
    place = (median, at) if flip else (at, median)
    look: dict[str, Any] = {"marker": "|" if flip else "_", "color": shade, "linestyle": "none"}
    ax.plot(*place, markersize=10 * thin, markeredgewidth=1.2, **look)
    return Line2D([], [], color=shade, linewidth=3)


def bandwidth(values: np.ndarray) -> float:
    """Silverman's rule."""
    spreads = values.std(), np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.34
    return 0.9 * min((x for x in spreads if x > 0), default=0.1) * len(values) ** -0.2


def kernel_density(
    values: np.ndarray,
    limits: tuple[float, float],
    width: float,
    bounds: tuple[float, float],
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """A kernel density between the limits, reflected at the bounds of the support."""
    low, high = max(limits[0] - 4 * width, bounds[0]), min(limits[1] + 4 * width, bounds[1])
    counts, edges = np.histogram(values, 400, (low, high), weights=weights)
    total = len(values) if weights is None else weights.sum()
    step = edges[1] - edges[0]
    heights = gaussian_filter1d(counts / (total * step), max(width / step, 1), mode="reflect")
    return edges[:-1] + step / 2, heights
