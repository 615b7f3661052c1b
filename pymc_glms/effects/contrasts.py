"""E[y] in one situation against E[y] in another."""

from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._support.memory import require_memory
from pymc_glms.design.table import Table, as_frame
from pymc_glms.effects import follow_up
from pymc_glms.effects.inputs import Inputs, inputs_of
from pymc_glms.errors import DataError, ModelError, require_choice, warn
from pymc_glms.posterior.draws import Draws

KINDS = ("difference", "ratio", "odds_ratio")


def require_kind(inputs: Inputs, kind: str) -> None:
    """Refuse a kind of comparison that has no meaning for the family."""
    require_choice("kind of contrast", kind, KINDS)
    if kind != "difference" and inputs.outcome_is_log:
        raise ModelError(
            f"The outcome is {inputs.outcome.name}, and a ratio of logs has no meaning. Use "
            "summary(exp=True), or take the difference, which is the log of a ratio."
        )
    if kind == "odds_ratio" and not inputs.mean_is_probability:
        raise ModelError(f"The mean of {inputs.outcome.name} is no probability. Use kind='ratio'.")


def compared(one: np.ndarray, other: np.ndarray, kind: str) -> np.ndarray:
    """The first against the second."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if kind == "odds_ratio":
            one, other = one / (1 - one), other / (1 - other)
        return one - other if kind == "difference" else one / other


def contrast(posterior: Draws, a: Any, b: Any, kind: str, seed: int) -> xr.DataArray:
    """E[y] at the rows of `a` against that at the rows of `b`, for one trial."""
    inputs = inputs_of(posterior)
    require_kind(inputs, kind)
    frames = [inputs.table.frame if x is None else as_frame(x) for x in (a, b)]
    posterior = posterior.jointly(frames)
    tables = [posterior.rows(frame, "per trial") for frame in frames]
    remedy = "They would follow the columns that differ. Fill them in, or use average_effect()."
    for frame in frames:
        Table(frame).require_complete(inputs.imputed, remedy)
    sizes = [rows.size for rows in tables]
    if sizes[0] != sizes[1] and 1 not in sizes:
        raise DataError(f"A contrast pairs rows, but a has {sizes[0]} and b has {sizes[1]}.")
    first, second = (posterior.labelled(rows, "mean", seed, kind) for rows in tables)
    if note := max(follow_up.note_on_means(posterior, frame, seed) for frame in frames):
        warn(note)
    notes = dict.fromkeys(x.attrs["new_groups"] for x in (first, second) if x.attrs)
    require_memory(2 * max(first.size, second.size), "The contrast", "Ask for fewer with draws=.")
    longer = first if sizes[0] >= sizes[1] else second
    result = longer.copy(data=compared(first.to_numpy(), second.to_numpy(), kind))
    return result.assign_attrs(new_groups=". ".join(notes)) if notes else result
