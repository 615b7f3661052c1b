"""E[y] averaged over a table's rows, and compared between one situation and another."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support.listed import as_list, is_one_value
from pymc_glms._support.memory import require_memory
from pymc_glms.design.table import Table, as_frame
from pymc_glms.effects import follow_up
from pymc_glms.effects.averager import Averager, Setting
from pymc_glms.effects.roles import ColumnRoles, roles_of
from pymc_glms.effects.slopes import difference_points
from pymc_glms.errors import (
    DataError,
    ModelError,
    first_few,
    nearest,
    require_choice,
    require_share,
    warn,
)
from pymc_glms.posterior.draws import Draws
from pymc_glms.posterior.estimates import summarize

KINDS = ("difference", "ratio", "odds_ratio")
MOST_LEVELS = 200
# A number with no more values than this, such as a dose, has levels to compare in pairs.
MOST_DOSES = 12


def finish(draws: xr.DataArray, prob: float, summary: bool) -> pd.DataFrame | xr.DataArray:
    """The draws, or their table: headed by what it averages over, and with no empty cells."""
    require_share("prob", prob)
    if not summary:
        return draws
    table = summarize(draws, prob).rename_axis(columns=draws.attrs.get("over"))
    empty = draws.isnull().all(["chain", "draw"]).to_numpy().ravel()
    return table[~empty] if not empty.all() else table


def pooled(by_table: list[xr.DataArray]) -> xr.DataArray:
    """The chains of each imputed table's answer, one table after another."""
    first, *others = by_table
    if not others:
        return first
    for dim in first.dims:
        if any(set(x.indexes[dim]) != set(first.indexes[dim]) for x in others):
            raise DataError(
                f"The imputed tables differ in their values of {dim!r}, so their averages cannot "
                "be pooled. Put the column in bands that every table has, or pass data=."
            )
    whole = xr.concat([x.reindex_like(first) for x in by_table], "chain", join="exact")
    return whole.assign_coords(chain=range(whole.sizes["chain"]))


def average_prediction(averager: Averager) -> xr.DataArray:
    """A value for each setting and cell."""
    follow_up.require_means(averager.roles.outcome, of_fitted_rows=averager.is_fitted)
    settings = list(averager.settings())
    if settings[1:]:
        averager.posterior = averager.posterior.jointly(map(averager.frame, settings))
    results = [averager.average(setting) for setting in settings]
    _warn_of_follow_up(averager, settings)
    return averager.labelled(results, averager.roles.outcome.name)


def average_effect(averager: Averager, x: Any, values: Any, kind: str) -> xr.DataArray:
    """Contrasts of averages or, for a measurement with no `values`, the average slope."""
    roles, name, settings = averager.roles, str(x), list(averager.settings())
    follow_up.require_means(roles.outcome, of_fitted_rows=averager.is_fitted)
    _require_kind(roles, kind)
    if name not in roles.predictors:
        if name in roles.unused_by_mean:
            raise ModelError(f"E[y] does not depend on {name!r}, given the other predictors.")
        if name in roles.outcome.predictors:
            raise ModelError(f"{name!r} is only a grouping, so its effect needs groups='fitted'.")
        hint = nearest(name, roles.predictors)
        raise ModelError(f"The model does not depend on {name!r}. {hint}")
    if values is None and roles.levels(name) is None:
        _require_slope(roles, name, kind)
        slopes = [_slope(averager, name, setting)[:, :, None] for setting in settings]
        _warn_of_follow_up(averager, settings)
        return averager.labelled(slopes, kind, ("effect", [f"{name}: slope"]))
    levels, pairs = _comparisons(roles, name, values)
    if name in averager.at:
        raise ModelError(f"{name!r} cannot be both compared and held by at=. Use values=(a, b).")
    frames = (averager.frame(one | {name: level}) for one in settings for level in levels)
    averager.posterior, results = averager.posterior.jointly(frames), []
    for setting in settings:
        means = [averager.average(setting | {name: level}) for level in levels]
        cells = 3 * len(settings) * len(pairs) * means[0].size
        require_memory(cells, f"{len(pairs):,} comparisons", "Choose two with values=(a, b).")
        results.append(np.stack([_compared(means[b], means[a], kind) for a, b in pairs], axis=2))
    _warn_of_follow_up(averager, [one | {name: level} for one in settings for level in levels])
    sign = "-" if kind == "difference" else "/"
    effects = [f"{name}: {levels[b]} {sign} {levels[a]}" for a, b in pairs]
    return averager.labelled(results, kind, ("effect", effects))


def _require_kind(roles: ColumnRoles, kind: str) -> None:
    """Refuse a kind of comparison that has no meaning for the family."""
    require_choice("kind of contrast", kind, KINDS)
    if kind != "difference" and roles.outcome_is_log:
        raise ModelError(
            f"The outcome is {roles.outcome.name}, and a ratio of logs has no meaning. Use "
            "summary(exp=True), or take the difference, which is the log of a ratio."
        )
    if kind == "odds_ratio" and not roles.mean_is_probability:
        raise ModelError(f"The mean of {roles.outcome.name} is no probability. Use kind='ratio'.")


def _compared(one: np.ndarray, other: np.ndarray, kind: str) -> np.ndarray:
    """The first against the second."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if kind == "odds_ratio":
            one, other = one / (1 - one), other / (1 - other)
        return one - other if kind == "difference" else one / other


def contrast(posterior: Draws, a: Any, b: Any, kind: str, seed: int) -> xr.DataArray:
    """E[y] at the rows of `a` against that at the rows of `b`, for one trial."""
    roles = roles_of(posterior)
    _require_kind(roles, kind)
    frames = [roles.table.frame if x is None else as_frame(x) for x in (a, b)]
    posterior = posterior.jointly(frames)
    tables = [posterior.rows(frame, "per trial") for frame in frames]
    remedy = "They would follow the columns that differ. Fill them in, or use average_effect()."
    for frame in frames:
        Table(frame).require_complete(roles.imputed, remedy)
    sizes = [rows.size for rows in tables]
    if sizes[0] != sizes[1] and 1 not in sizes:
        raise DataError(f"A contrast pairs rows, but a has {sizes[0]} and b has {sizes[1]}.")
    first, second = (posterior.labelled(rows, "mean", seed, kind) for rows in tables)
    if note := max(follow_up.extrapolation_of_means(posterior, frame, seed) for frame in frames):
        warn(note)
    notes = dict.fromkeys(x.attrs["new_groups"] for x in (first, second) if x.attrs)
    require_memory(2 * max(first.size, second.size), "The contrast", "Ask for fewer with draws=.")
    longer = first if sizes[0] >= sizes[1] else second
    result = longer.copy(data=_compared(first.to_numpy(), second.to_numpy(), kind))
    return result.assign_attrs(new_groups=". ".join(notes)) if notes else result


def _comparisons(
    roles: ColumnRoles, name: str, values: Any
) -> tuple[list[Any], list[tuple[int, int]]]:
    """Some values of a column, and the pairs of their positions to compare."""
    is_pairwise = isinstance(values, str) and values == "pairwise"
    if values is not None and not is_pairwise:
        pair = as_list(values)
        if len(pair) != 2 or not all(map(is_one_value, pair)):
            raise ModelError(
                f"values must be 'pairwise', or a pair (a, b) to compare b with a; not "
                f"{first_few(pair)}."
            )
        return pair, [(0, 1)]
    levels, most = roles.levels(name), MOST_LEVELS
    if levels is None:
        levels, most = sorted(roles.outcome.table.series(name).dropna().unique()), MOST_DOSES
    if not 2 <= len(levels) <= most:
        raise ModelError(f"{name!r} has {len(levels):,} values. Choose two with values=(a, b).")
    pairs = combinations(range(len(levels)), 2)
    return levels, [(a, b) for a, b in pairs if is_pairwise or a == 0]


def _require_slope(roles: ColumnRoles, name: str, kind: str) -> None:
    if kind != "difference":
        raise ModelError(
            f"A {kind.replace('_', ' ')} compares two values of {name!r}. Give values=(a, b)."
        )
    if name in roles.discontinuous:
        raise ModelError(
            f"The model compares {name!r} with a value, so it jumps and has no slope. Give "
            "values=(a, b)."
        )


def _slope(averager: Averager, name: str, setting: Setting) -> np.ndarray:
    if name in averager.roles.rough:
        raise ModelError(
            f"The process along {name!r} is so rough that it has no slope. Compare two values "
            "with values=(a, b)."
        )
    table = Table(averager.frame(setting))
    below, above = difference_points(averager.posterior, table, name, averager.seed)
    frames = (averager.frame(setting | {name: x}) for x in (above, below))
    averager.posterior = averager.posterior.jointly(frames)
    high, low = (averager.average(setting | {name: x}, 1 / (above - below)) for x in (above, below))
    return high - low


def _warn_of_follow_up(averager: Averager, settings: list[Setting]) -> None:
    posterior, cells, weights = averager.posterior, averager.cells, averager.weights
    for frame in map(averager.frame, settings):
        if note := follow_up.extrapolation_of_means(
            posterior, frame, averager.seed, cells, weights
        ):
            warn(note)
            return
