"""Scores and replicates of rows whose residuals are correlated within units."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pymc_glms._support.memory import require_memory
from pymc_glms.design.rows import Rows
from pymc_glms.errors import DataError
from pymc_glms.families.continuous import Gaussian
from pymc_glms.parts.levels import LevelEffects
from pymc_glms.parts.residuals import Units
from pymc_glms.posterior.draws import Quantity, batches
from pymc_glms.problem.conditionals import Conditionals, Residuals
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.problem.problem import Problem

# Of draws by rows: how many are worked on at a time, and how many scores are kept at once.
CELLS_AT_ONCE, MOST_KEPT = 400_000, 20_000_000


def further_arguments(
    problem: Problem,
    values: np.ndarray,
    rows: Rows,
    quantities: Sequence[Quantity],
    chosen: np.ndarray,
    seed: int,
) -> Callable[[np.ndarray], Arguments]:
    """What a batch of the `chosen` rows needs from the others, as a function of its positions.

    A row's ``"logp"`` is given all the other rows, which is what LOO needs. Its ``"held_out_logp"``
    is given the earlier ones, so that a unit adds up to its joint density. Random outcomes share
    one draw of their unit's ``"residual"``, which a forecast's rows bring with them.
    """
    if (part := problem.series) is None:
        return lambda positions: {}
    if "logp" in quantities or "held_out_logp" in quantities:
        scores = _scorer(problem, values, rows, chosen, given_all="logp" in quantities)
        return lambda positions: {"logp": scores(positions)}
    if "random" not in quantities:
        return lambda positions: {}
    if "residual" in rows.arrays:
        return lambda positions: {"residual": rows["residual"][positions].T}
    wanted, rng = np.unique(chosen), np.random.default_rng([seed, 4])
    units = part.units(rows.take(wanted))
    residuals = empty_by_row(values, len(wanted))
    rng.standard_normal(out=residuals.T)
    for some in batches_of_draws(values, len(wanted)):
        conditionals = Conditionals(part.whitening(values[some], units))
        residuals[some, units.order] = conditionals.correlated(residuals[some, units.order])
    return lambda positions: {"residual": residuals[:, np.searchsorted(wanted, positions)]}


def outcomes(likelihood: Likelihood, arguments: Arguments, seed: list[int]) -> np.ndarray:
    """From each row's standardised ``"residual"``, with any independent error added."""
    errors = arguments["se"] if {"se", "sigma"} <= arguments.keys() else None
    mean, variance = likelihood.moments(
        arguments if errors is None else arguments | {"se": 0 * errors}
    )
    drawn = mean + np.sqrt(variance) * arguments["residual"]
    return drawn if errors is None else np.random.default_rng(seed).normal(drawn, errors)


def _scorer(
    problem: Problem, values: np.ndarray, rows: Rows, chosen: np.ndarray, *, given_all: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Scores of any of the `chosen` rows. If they are too many to keep, a batch finds its own."""
    part = problem.series
    assert part
    units = part.units(rows)
    rank, starts = np.argsort(units.order), np.flatnonzero(~units.follows)
    run = np.cumsum(~units.follows) - 1
    first, last = starts[run], np.append(starts[1:], rows.size)[run] - 1
    if part.is_markov and not new_effects(problem, rows):
        places = np.arange(rows.size)
        first, last = np.maximum(first, places - 1), np.minimum(last, places + 1)

    def scores_of(positions: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        spans = set(zip(first[rank[positions]], last[rank[positions]] + 1, strict=True))
        needed = np.unique(np.concatenate([np.arange(*span) for span in spans]))
        found = log_densities(problem, values, rows, units.take(needed), given_all=given_all)
        return lambda some: found[:, np.searchsorted(needed, rank[some])]

    is_local = np.max(last - first) * len(values) < CELLS_AT_ONCE
    if is_local and len(chosen) * len(values) > MOST_KEPT:
        return lambda positions: scores_of(positions)(positions)
    return scores_of(chosen)


def log_densities(
    problem: Problem,
    values: np.ndarray,
    rows: Rows,
    units: Units,
    given_all: bool,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """Of the rows of some `units`, as (draw, sorted row), each given the earlier ones or all.

    The effects of unseen groups are integrated out, and the rows of one unit share them; or, if
    `clusters` numbers the rows, those of one cluster do.
    """
    rows, found = rows.take(units.order), empty_by_row(values, len(units.order))
    clusters = units.unit if clusters is None else clusters[units.order]
    parts = new_effects(problem, rows)
    if not effects_stay_normal(problem, rows, clusters):
        raise DataError(
            f"These rows are in new groups of {parts[0].name!r}, whose effects covary or do more "
            "than add to the mean, so their series has no exact likelihood here. To score the "
            "model on new series, use kfold()."
        )
    loadings = _loadings(parts, rows, clusters)
    for some in batches_of_draws(values, rows.size * (1 + 4 * len(parts))):
        residuals = Residuals.of(problem, values[some], rows, units)
        conditionals = residuals.conditionals
        if given_all:
            errors, sd = conditionals.deletion_residuals(residuals.z), conditionals.sd_given_others
        else:
            errors, sd = conditionals.innovations(residuals.z), conditionals.sd_given_earlier
        if parts:
            columns = loadings(values[some]) / residuals.sd
            errors, sd_ratio = _without_effects(
                conditionals, residuals.z, columns, clusters, given_all=given_all
            )
            sd = sd * sd_ratio
        found[some] = -0.5 * (np.square(errors) + np.log(2 * np.pi * np.square(sd * residuals.sd)))
    return found


def new_effects(problem: Problem, rows: Rows) -> list[LevelEffects]:
    """The parts in which some of the rows have a level that the fit never saw."""
    parts = (part for part in problem.parts if isinstance(part, LevelEffects))
    return [part for part in parts if np.any(np.asarray(part.levels(rows)) >= part.count)]


def effects_stay_normal(problem: Problem, rows: Rows, clusters: np.ndarray) -> bool:
    """Whether a cluster's outcomes are jointly normal, with `new_effects` integrated out.

    Its new levels are taken to be independent, so it may have only one of any that covary.
    """
    design, parts = problem.design, new_effects(problem, rows)
    return (
        type(problem.family) is Gaussian
        and design.link_name == "identity"
        and design.response.left.by_row.keys() <= {"se"}
        and not (design.measured or design.response.several)
        and all({*part.channels} == {("mu", 0)} for part in parts)
        and all(len(_members(x, rows, clusters)) == 1 for x in parts if x.covariance)
    )


def _members(part: LevelEffects, rows: Rows, clusters: np.ndarray) -> np.ndarray:
    """Which rows have their cluster's first new level, which its second, and so on."""
    level = pd.Series(part.levels(rows)).where(lambda x: x >= part.count)
    own = level.groupby(clusters).rank(method="dense").to_numpy()
    return own == np.arange(1, np.nanmax(own) + 1)[:, None]


def _loadings(
    parts: Sequence[LevelEffects], rows: Rows, clusters: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """For draws: how the standard normals behind a cluster's new effects move its means."""
    shares = [_members(part, rows, clusters) for part in parts]

    def for_draws(values: np.ndarray) -> np.ndarray:
        by_effect = (np.moveaxis(x.unseen_loadings(values, rows)["mu", 0], -1, 0) for x in parts)
        pairs = zip(by_effect, shares, strict=True)
        return np.concatenate([x * member for x, members in pairs for member in members])

    return for_draws


def _without_effects(
    conditionals: Conditionals,
    z: np.ndarray,
    columns: np.ndarray,
    clusters: np.ndarray,
    *,
    given_all: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Standardised residuals with some effects integrated out, and by how much their sds grow.

    `columns` is (effect, draw, row). Recursive least squares learns each cluster's effects from its
    innovations, a row at a time.
    """
    cluster, depth = pd.factorize(clusters)[0], pd.Series(clusters).groupby(clusters).cumcount()
    errors, sd_ratio = conditionals.innovations(z), np.empty(z.shape)
    slopes = np.moveaxis(conditionals.innovations(columns), 0, -1)
    mean = np.zeros((len(z), cluster.max() + 1, len(columns)))
    covariance = np.tile(np.eye(len(columns)), (*mean.shape[:2], 1, 1))
    for at in depth.groupby(depth).indices.values():
        own, slope = cluster[at], slopes[:, at]
        gain = np.einsum("drij,drj->dri", covariance[:, own], slope)
        sd_ratio[:, at] = np.sqrt(1 + (gain * slope).sum(axis=-1))
        errors[:, at] = (errors[:, at] - (mean[:, own] * slope).sum(axis=-1)) / sd_ratio[:, at]
        gain /= sd_ratio[:, at, None]
        mean[:, own] += gain * errors[:, at, None]
        covariance[:, own] -= gain[..., :, None] * gain[..., None, :]
    if not given_all:
        return errors, sd_ratio
    slopes = np.moveaxis(conditionals.deletion_residuals(columns), 0, -1)
    leverage = np.einsum("dri,drij,drj->dr", slopes, covariance[:, cluster], slopes)
    errors = conditionals.deletion_residuals(z) - (mean[:, cluster] * slopes).sum(axis=-1)
    return errors / np.sqrt(1 - leverage), 1 / np.sqrt(1 - leverage)


def empty_by_row(values: np.ndarray, n_rows: int) -> np.ndarray:
    """An empty array of (draw, row), stored by row, since it is read in batches of rows."""
    require_memory(len(values) * n_rows, "The series' residuals", "Ask for fewer with draws=.")
    return np.empty((n_rows, len(values))).T


def batches_of_draws(values: np.ndarray, n_rows: int) -> list[slice]:
    """Slices of the draws, few enough to work on for so many rows."""
    return batches(len(values), n_rows, CELLS_AT_ONCE)
