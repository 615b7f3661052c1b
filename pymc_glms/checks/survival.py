"""The share of outcomes above each value, estimated from data that is partly censored."""

import numpy as np

from pymc_glms.posterior.outcome import Outcome


def survival_curve(outcome: Outcome, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values in order, and the estimated share above each.

    With censoring on the right alone, this is Kaplan and Meier's (1958) estimate. Otherwise it is
    Turnbull's (1976), which is the same idea for any ranges.
    """
    y, weights = outcome.y[rows], outcome.weights[rows]
    censored = outcome.by_row.get("censored", np.zeros(len(outcome)))[rows] > 0
    if not censored.any() or np.isinf(outcome.by_row["high"][rows][censored]).all():
        times, at = np.unique(y, return_inverse=True)
        at_risk = np.cumsum(np.bincount(at, weights)[::-1])[::-1]
        return times, np.cumprod(1 - np.bincount(at, weights * ~censored) / at_risk)
    low = np.where(censored, outcome.by_row["low"][rows], np.nextafter(y, -np.inf))
    high = np.where(censored, outcome.by_row["high"][rows], y)
    return _turnbull(low, high, weights)


def _turnbull(
    low: np.ndarray, high: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Share each row among the values in its range, by their masses, until that settles."""
    ends = np.unique(high)
    first, last = np.searchsorted(ends, low, "right"), np.searchsorted(ends, high, "right")
    masses = np.full(len(ends), 1 / len(ends))
    for _ in range(2000):
        below = np.append(0, np.cumsum(masses))
        claims = weights / (below[last] - below[first])
        changes = np.bincount(first, claims, len(ends) + 1) - np.bincount(
            last, claims, len(ends) + 1
        )
        updated = masses * np.cumsum(changes)[:-1] / weights.sum()
        settled, masses = np.abs(updated - masses).sum() < 1e-6, updated
        if settled:
            break
    finite = np.isfinite(ends)
    return ends[finite], (1 - np.cumsum(masses))[finite]
