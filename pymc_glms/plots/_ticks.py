"""Tick labels that can be read: names that do not collide, and plain numbers on a log axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pymc_glms.plots import _style as style

# In inches, at the ticks' size: a wide letter, and a line of text.
LETTER, LINE = 0.08, 0.17
MOST_NAMED_ROWS = 50


def name_columns(ax: Axes, labels: Sequence[object], *, may_skip: bool = False) -> None:
    """Name the positions 0, 1, ... of the x axis: level if they fit, and otherwise slanted.

    Labels that are in order, such as bins, `may_skip` some positions instead.
    """
    names, room = distinct_names(style.value_names(labels), 28), style.inches(ax) / len(labels)
    widest, look = LETTER * (max(map(len, names)) + 1), dict[str, Any]()
    every = int(np.ceil(widest / room))
    if every > 1 and not may_skip:
        every, look = int(np.ceil(LINE / room)), {"rotation": 90}
        if room > 1.6 * LINE:
            look = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(names), every), names[::every], **look)
    ax.set_xlim(-0.6, len(names) - 0.4)


def distinct_names(labels: Sequence[object], most: int) -> list[str]:
    """Shortened, but less where that would give two of them one name."""
    for length in (most, most + 12, most + 24):
        names = [style.short(label, length) for label in labels]
        if len(set(names)) == len(set(map(str, labels))):
            break
    return names


def height_for_names(labels: Sequence[object]) -> float:
    """The inches that slanted names may take from a figure."""
    longest = min(max(len(str(label)) for label in labels), 28)
    return 0.06 * longest if longest * len(labels) > 60 else 0.0


def name_rows(ax: Axes, labels: Sequence[object]) -> None:
    """Name the positions 0, 1, ... of the y axis from the top, or evenly spaced ones of many."""
    every = int(np.ceil(len(labels) / MOST_NAMED_ROWS))
    ax.set_yticks(range(0, len(labels), every), distinct_names(labels[::every], 40))
    ax.set_ylim(len(labels) - 0.4, -0.6)


def height_for_rows(count: int) -> float:
    """Of a figure that names its rows."""
    return min(1.2 + 0.3 * count, 10.0)


def write_beside(
    ax: Axes, lines: Sequence[str], at: Sequence[float] = (), right_edge: float | None = None
) -> None:
    """A column of text to the right of the rows, which are `at` 0, 1, ... by default.

    With a `right_edge`, in points from the axes, the lines are aligned on it.
    """
    place: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    look: dict[str, Any] = {"ha": "right" if right_edge else "left", "va": "center", "fontsize": 8}
    for row, words in zip(at or range(len(lines)), lines, strict=True):
        ax.annotate(words, (1, row), (right_edge or 6, 0), color="#444444", **place, **look)


class _RoundNumbers(ticker.Locator):
    """1, 2, 5, 10 and so on, as densely as there is room for, however short the range."""

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        lowest = np.floor(np.log10(low)) if low > 0 else 0
        powers = 10.0 ** np.arange(lowest, np.log10(max(high, 1)) + 1)
        for steps in ((1, 2, 5), (1, 3), (1,)):
            ticks = np.append(0, np.outer(powers, steps))
            ticks = ticks[(ticks >= low) & (ticks <= high)]
            if len(ticks) <= 9:
                break
        if len(ticks) < 3:
            return ticker.MaxNLocator(5).tick_values(low, high)
        return ticks[:: int(np.ceil(len(ticks) / 9))]


def plain_log_ticks(axis: Axis) -> None:
    """For an axis with a ``log`` or a ``symlog`` scale."""
    axis.set_major_locator(_RoundNumbers())
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: style.number(value)))
