"""The times at which an averaged survival curve crosses some levels, in each draw."""

from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._support.listed import as_list
from pymc_glms.effects import follow_up
from pymc_glms.effects.averager import Setting
from pymc_glms.effects.survival import Survival
from pymc_glms.errors import ModelError, require_share, warn

# A curve is interpolated over this change in its log odds. The error is about its square / 8.
LINEAR_WITHIN = 0.04
MOST_ROUNDS = 60


def crossings(model: Survival, levels: Any) -> xr.DataArray:
    """Infinite where a curve does not fall so far within the model's span of times."""
    if not (levels := as_list(levels)):
        raise ModelError("Give a level of the survival curve, such as 0.5 for the median.")
    for level in levels:
        require_share("A level", level)
    outcome, averager = model.posterior.outcome, model.averager
    follow_up.require_within_span(outcome, model.since, np.array([model.since]))
    results = [_search(model, x, np.array(levels))[..., None] for x in averager.settings()]
    end = follow_up.end_of_follow_up(outcome)
    if np.isinf(outcome.span[1]) and np.any(np.median(results, axis=1) > end):
        warn(
            f"A quantile of {outcome.name} lies beyond the follow-up, which ends at {end:.6g}, so "
            "it rests on the family's tail and not on data. Prefer a level that the curve reaches."
        )
    return averager.labelled(results, outcome.name, ("level", levels))


def _search(model: Survival, setting: Setting, levels: np.ndarray) -> np.ndarray:
    """As (draw, cell, level). One grid serves all the draws, and is refined where any crosses."""
    outcome = model.posterior.outcome
    discrete = outcome.support.discrete
    first = max(model.since, outcome.support.lower)
    last = min(outcome.span[1], outcome.support.upper)
    new = np.append(np.quantile(outcome.exits, np.linspace(0, 1, 5)), [first, first + 1])
    times, curves, average = np.zeros(0), None, model.averaging(setting, interpolate=True)
    for _ in range(MOST_ROUNDS):
        new = new[np.isfinite(new)].clip(first, last)
        if not (new := np.setdiff1d(np.floor(new) if discrete else new, times)).size:
            break
        more, order = average(new, False), np.argsort(np.append(times, new))
        times = np.append(times, new)[order]
        curves = more if curves is None else np.concatenate([curves, more], axis=-1)[..., order]
        after = np.stack([(curves > level).sum(axis=-1) for level in levels], axis=-1)
        ends = np.clip([after - 1, after], 0, len(times) - 1)
        above, below = (np.take_along_axis(curves, end, axis=-1) for end in ends)
        steep = np.unique(
            after[above - below > LINEAR_WITHIN * levels * (1 - levels) * (not discrete)]
        )
        inner = np.linspace(times[steep - 1], times[steep], 4)[1:-1].ravel()
        is_outside = [(curves[..., 0, None] <= levels).any(), (after == len(times)).any()]
        outer = times[[0, -1]] + 3 * (np.ptp(times) or 1) * np.array([-1, 1])
        new = np.concatenate([inner, inner + 0.5 * discrete, outer[is_outside]])
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.where(discrete | (above == below), 1.0, (above - levels) / (above - below))
    found = times[ends[0]] + share * (times[ends[1]] - times[ends[0]])
    return np.where(below > levels, np.inf, found + 0 * below)  # An empty cell stays NaN.
