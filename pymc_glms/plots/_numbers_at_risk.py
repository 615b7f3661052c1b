"""The table below a survival plot: how many units are under observation at each tick."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pymc_glms.plots import _style as style
from pymc_glms.posterior.outcome import Outcome

LINE_POINTS, FONT = 12.0, 8.5
LONGEST_NAME = 28


def curve_names(labels: Sequence[Mapping[str, Any]]) -> tuple[list[str], str]:
    """From each curve's values of some columns. Long names leave the columns to a title."""
    names = [", ".join(style.setting(*pair) for pair in label.items()) for label in labels]
    if max(map(len, names)) <= LONGEST_NAME:
        return names, ""
    values = [[style.setting("", x).removeprefix(" = ") for x in one.values()] for one in labels]
    return [", ".join(x) for x in values], ", ".join(labels[0])


def numbers_at_risk(
    ax: Axes, outcome: Outcome, labels: Sequence[Mapping[str, Any]], shades: Sequence[Any]
) -> float:
    """A line for each curve's values of some columns. It gives the table's height in points."""
    table = outcome.table

    def has(name: str, value: Any) -> np.ndarray:
        return (table.series(name) == value).to_numpy(bool, na_value=False)

    # Chosen values of a measurement describe few of the rows, or none.
    columns = [x for x in labels[0] if x in table.names]
    columns = [x for x in columns if np.any([has(x, one[x]) for one in labels], axis=0).all()]
    kept = [{name: label[name] for name in columns} for label in labels]
    if columns != list(labels[0]):
        shades = [style.DATA] * len(labels)
    everyone = np.ones(len(outcome), dtype=bool)
    lines = {
        name or "all": (np.all([everyone, *(has(*x) for x in label.items())], axis=0), shade)
        for name, label, shade in zip(curve_names(kept)[0], kept, shades, strict=True)
    }

    def write(words: str, x: Any, line: int, shift: float = 0, **look: Any) -> Any:
        place = ("data" if look["ha"] == "center" else "axes fraction", ax.xaxis.label)
        offset = shift, -2 - LINE_POINTS * line
        return ax.annotate(
            words, (x, 0), offset, place, "offset points", va="top", size=FONT, **look
        )

    write("Number at risk", 0, 0, ha="left", color=style.DATA, fontweight="bold")
    margin = 8 + 3 * len(f"{outcome.weights.sum():,.0f}")
    for line, (name, (_, shade)) in enumerate(lines.items(), 1):
        write(style.short(name, LONGEST_NAME), 0, line, -margin, ha="right", color=shade)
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
