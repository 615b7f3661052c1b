"""Replicated Kaplan-Meier curves, of the same rows followed over the same times as the data's.

Who is at risk at each time shapes such a curve, and the model says nothing of when a row enters or
is lost. So the rows at risk are taken from the data, and the model says how many of them end.
"""

import numpy as np

from pymc_glms._support import weighted
from pymc_glms.checks.survival import product_limit, weight_in_range
from pymc_glms.posterior.draws import Draws, array_of, at_most, batches, count_of
from pymc_glms.problem.bounded import at_rows, log_tails

# The hazard is piecewise constant, over about this many intervals of time.
INTERVALS = 80
# A large table pins its parameters down, so its replicates can share a few of the draws.
MOST_CELLS, FEWEST_DRAWS = 5_000_000, 4


def replicated_curves(
    draws: Draws, rows: np.ndarray, times: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """The share above each of some rising times, as (replicate, time)."""
    outcome, rng = draws.outcome, np.random.default_rng([seed, rows[0]])
    weights, exits = outcome.weights[rows], outcome.y[rows]
    times = np.append(np.nextafter(times[:1], -np.inf), times)
    if outcome.support.discrete:
        times[:1] = np.floor(times[:1])
    # Short intervals wherever many rows leave, and none that is long.
    by_rank = weighted.quantiles(exits, weights, np.linspace(0, 1, INTERVALS // 2))
    even = np.linspace(times[0], times[-1], INTERVALS // 2)
    knots = np.unique(times[np.searchsorted(times[:-1], [by_rank, even])])
    some = at_most(draws, min(count, max(MOST_CELLS // (len(rows) * INTERVALS), FEWEST_DRAWS)))
    hazards = cumulative_hazards(draws, some, rows, knots, seed)
    at_risk = np.ceil(weight_in_range(times[1:], outcome.bounds[0][rows], exits, weights) - 1e-6)
    curves = []
    for number in range(count):
        chances = -np.expm1(-np.diff(np.interp(times, knots, hazards[number % len(hazards)])))
        curves.append(product_limit(rng.binomial(at_risk.astype(np.int64), chances), at_risk))
    return np.array(curves)


def cumulative_hazards(
    draws: Draws, some: Draws, rows: np.ndarray, knots: np.ndarray, seed: int
) -> np.ndarray:
    """Of the rows that are at risk in each interval, taken together, as (draw, knot)."""
    outcome, lengths = draws.outcome, np.diff(knots)
    events, exposure = np.zeros((count_of(some), len(lengths))), np.zeros(len(lengths))
    for where in batches(len(rows), count_of(some) * len(knots)):
        batch = rows[where]
        entries = np.minimum(outcome.bounds[0][batch], outcome.y[batch])
        ends = np.clip(knots, entries[:, None], outcome.y[batch, None])
        at_risk = np.diff(ends) / lengths
        logs = log_survival(draws, some, batch, ends, seed)
        expected = -np.diff(logs.clip(min=-1e300)).clip(max=0)
        if outcome.support.discrete:  # A row can end only once at one count.
            steps = np.maximum(np.diff(ends), 1)
            expected = -steps * np.expm1(-expected / steps)
        events += outcome.weights[batch] @ expected
        exposure += outcome.weights[batch] @ at_risk
    hazards = np.divide(events, exposure, out=np.zeros(events.shape), where=exposure > 0)
    if outcome.support.discrete:
        hazards = -lengths * np.log1p(-(hazards / lengths).clip(max=1 - 1e-12))
    return np.cumulative_sum(hazards.clip(max=700), axis=1, include_initial=True)


def log_survival(
    draws: Draws, some: Draws, rows: np.ndarray, values: np.ndarray, seed: int
) -> np.ndarray:
    """The log of P(y > value) for (row, value), as (draw, row, value), up to a row's constant."""
    if some.likelihood:
        arguments = some.arguments(rows, seed)
        repeated = at_rows(arguments, np.repeat(np.arange(len(rows)), values.shape[1]))
        _, above = log_tails(some.likelihood, repeated, values.reshape(1, -1))
        return above.reshape(-1, *values.shape)
    # An outcome of no known family has only its replicates to say so.
    pools = np.sort(array_of(draws, "random", rows, seed).T)
    below = [np.searchsorted(*pair, "right") for pair in zip(pools, values, strict=True)]
    return np.log(pools.shape[1] + 0.5 - np.array([below]))
