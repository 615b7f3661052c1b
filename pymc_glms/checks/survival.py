"""The share of outcomes above each value, estimated from data that is censored or truncated."""

import numpy as np

from pymc_glms.posterior.outcome import Outcome

ENOUGH_ROWS = 10


def survival_curve(
    outcome: Outcome, rows: np.ndarray, since: float = -np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Values in order, and the estimated share above each, before any censoring or truncation.

    With censoring on the right and delayed entry alone, this is Kaplan and Meier's (1958) estimate.
    Otherwise it is Turnbull's (1976), which is the same idea for any ranges. The data says nothing
    of values that no row's bounds allow, so the shares are among the others that are above `since`.
    """
    (low, high), (floor, ceiling) = np.array([outcome.ranges, outcome.bounds])[..., rows]
    weights, censored = outcome.weights[rows], outcome.censored[rows]
    floor = np.minimum(floor, low)  # A measurement may lie on its bound.
    if np.isfinite(ceiling).any() or np.isfinite(high[censored]).any():
        times, shares = _turnbull((low, high), (floor, ceiling), weights)
        later = times > since
        return times[later], shares[later] / max(shares[~later].min(initial=1.0), 1e-12)
    exits = outcome.y[rows]
    times, at = np.unique(exits, return_inverse=True)
    events = np.bincount(at, weights * ~censored)[times > since]
    times = times[times > since]
    return times, product_limit(events, weight_in_range(times, floor, exits, weights))


def enough_entered(outcome: Outcome, rows: np.ndarray) -> float:
    """When enough rows have entered. The events of the first one or two would end a curve."""
    entries, weights = outcome.bounds[0][rows], outcome.weights[rows]
    share = min(ENOUGH_ROWS / weights.sum(), 0.25)
    return float(np.quantile(entries, share, weights=weights, method="inverted_cdf"))


def weight_in_range(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each of some sorted values, the weight of the rows that have low < value <= high."""
    first, last = np.searchsorted(values, [low, high], "right")
    return _sum_over_ranges(first, last, weights, len(values))


def product_limit(events: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    """The share that outlasts each time, from the events among the rows at risk at that time."""
    hazards = np.divide(events, at_risk, out=np.zeros(len(events)), where=events > 0)
    return np.cumprod(1 - hazards.clip(0, 1))


def _turnbull(
    ranges: tuple[np.ndarray, np.ndarray],
    bounds: tuple[np.ndarray, np.ndarray],
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Turnbull's EM algorithm: share each row among the values in its range, by their masses.

    A value's mass is its share of the rows, over its chance of being within their bounds.
    """
    ends = np.unique([ranges[1], bounds[0]])
    places = np.searchsorted(ends, [ranges, bounds], "right")
    masses = np.full(len(ends), 1 / len(ends))
    for _ in range(2000):
        below = np.append(0, np.cumsum(masses))
        expected_counts, chances = (
            _sum_over_ranges(
                first, last, weights / np.maximum(below[last] - below[first], 1e-12), len(ends)
            )
            for first, last in places
        )
        updated = masses * expected_counts.clip(0) / np.maximum(chances, weights.min())
        updated /= updated.sum()
        has_converged, masses = np.abs(updated - masses).sum() < 1e-6, updated
        if has_converged:
            break
    finite = np.isfinite(ends)
    return ends[finite], (1 - np.cumsum(masses))[finite].clip(0, 1)


def _sum_over_ranges(
    first: np.ndarray, last: np.ndarray, amounts: np.ndarray, size: int
) -> np.ndarray:
    """At each of `size` places, the sum of the amounts that have first <= place < last."""
    changes = np.bincount(first, amounts, size + 1) - np.bincount(last, amounts, size + 1)
    return np.cumsum(changes)[:-1]
