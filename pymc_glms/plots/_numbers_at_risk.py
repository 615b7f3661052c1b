"""The table below a survival plot: how many units are under observation at each tick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pymc_glms.plots import _style as style
from pymc_glms.posterior.outcome import Outcome

LINE_POINTS, FONT = 12.0, 8.5


def numbers_at_risk(
    ax: Axes, outcome: Outcome, labels: Sequence[Mapping[str, Any]], shades: Sequence[Any]
) -> float:
    """A line for each curve's values of some columns. It gives the table's height in points."""
    table, lines = outcome.table, {}
    for label, shade in zip(labels, shades, strict=True):
        rows = np.ones(len(outcome), dtype=bool)
        for name, value in label.items():
            rows &= name in table.names and (table.series(name) == value).to_numpy(
                bool, na_value=False
            )
        lines[", ".join(style.setting(*pair) for pair in label.items()) or "all"] = rows, shade
    # Chosen values of a measurement describe few of the rows, or none.
    if not np.any([rows for rows, _ in lines.values()], axis=0).all():
        lines = {"all": (np.ones(len(outcome), dtype=bool), style.DATA)}

    def write(words: str, x: Any, line: int, shift: float = 0, **look: Any) -> Any:
        place = ("data" if look["ha"] == "center" else "axes fraction", ax.xaxis.label)
        offset = shift, -2 - LINE_POINTS * line
        keywords = {"textcoords": "offset points", "va": "top", "fontsize": FONT} | look
        return ax.annotate(words, (x, 0), offset, place, **keywords)

    write("Number at risk", 0, 0, ha="left", color=style.DATA, fontweight="bold")
    margin = 8 + 3 * len(f"{outcome.weights.sum():,.0f}")
    for line, (name, (_, shade)) in enumerate(lines.items(), 1):
        write(style.short(name, 28), 0, line, -margin, ha="right", color=shade)
    numbers: list[Any] = []

    def follow_ticks(ax: Axes) -> None:
        while numbers:
            numbers.pop().remove()
        low, high = ax.get_xlim()
        ticks = [x for x in ax.get_xticks() if low <= x <= high]
        if ticks and ticks[0] - low > (high - low) / 12:  # The curves start between two ticks.
            ticks.insert(0, np.nextafter(low, np.inf))
        for time in ticks:
            at_risk = outcome.weights * (outcome.bounds[0] < time) * (outcome.y >= time)
            for line, (rows, shade) in enumerate(lines.values(), 1):
                count = f"{at_risk[rows].sum():,.0f}"
                numbers.append(write(count, time, line, ha="center", color=shade))

    # The automatic ticks would change with the layout, after the numbers were written.
    ax.locator_params("x", nbins=7)
    follow_ticks(ax)
    ax.callbacks.connect("xlim_changed", follow_ticks)
    return LINE_POINTS * (len(lines) + 1) + 2
