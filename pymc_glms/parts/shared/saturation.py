"""Which rows inform a slope: not those whose outcome is all but sure to lie at an edge.

At a dose that kills every animal, a steeper curve fits no better. So a slope is measured by the
lower doses alone, and its default prior must be scaled to those.
"""

import numpy as np

from pymc_glms._support import weighted
from pymc_glms._support.lazy import special
from pymc_glms.design.rows import Rows
from pymc_glms.families import Family
from pymc_glms.parts.shared import spreads

# The rough fit climbs under Student t priors of these scales in turn. The first lets any effect
# that the data show escape from zero, and the second brings back those that separation sent off.
PRIOR_SCALES = (1e4, 2.5)
MOST_ITERATIONS, MOST_HALVINGS, TOLERANCE = 50, 30, 1e-4
# No row loses all its weight, or a column that only such rows have would have no step.
LARGEST_LOG_ODDS = 25


def shares_at_edges(family: Family, rows: Rows, output: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of each row's trials whose outcome is as low as can be seen, and as high.

    A category is compared with the baseline, so there the edges are any outcome but those two.
    """
    y, support = rows["y"], family.support
    if family.has_baseline and y.ndim == 1:
        return 1.0 * (y != output + 1), 1.0 * (y != 0)
    if family.has_baseline:
        totals = np.maximum(y.sum(axis=1), 1e-300)
        return 1 - y[:, output + 1] / totals, 1 - y[:, 0] / totals
    y = y if y.ndim == 1 else y[:, output]
    if support.trials:
        return 1 - (share := y / np.maximum(rows["trials"], 1)), share
    ends = (y.min(), y.max()) if family.has_cutpoints else (support.lower, support.upper)
    below, above = open_ends(rows)
    is_exact = ~(below | above)
    return 1.0 * (below | is_exact & (y == ends[0])), 1.0 * (above | is_exact & (y == ends[1]))


def open_ends(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are censored with no lower limit, and with no upper one."""
    if "censored" not in rows.arrays:
        return np.zeros(rows.size, dtype=bool), np.zeros(rows.size, dtype=bool)
    floor, ceiling = rows.arrays.get("floor", -np.inf), rows.arrays.get("ceiling", np.inf)
    is_censored = rows["censored"] > 0
    return is_censored & (rows["low"] <= floor), is_censored & (rows["high"] >= ceiling)


def log_odds_of_edges(
    matrix: np.ndarray, low: np.ndarray, high: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Of lying at the low edge and at the high one, as (edge, row)."""
    of_low = _log_odds(matrix, low, weights)
    of_high = -of_low if np.allclose(low + high, 1) else _log_odds(matrix, high, weights)
    return np.array([of_low, of_high])


def _log_odds(matrix: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From a rough logistic regression, by Newton's method."""
    varying = [x for x in matrix.T if np.ptp(x)]
    if not (varying and np.ptp(shares)):
        return np.zeros(len(shares))
    scaled = [(x - weighted.median(x, weights)) / spreads.step(x, weights) for x in varying]
    columns = np.column_stack([np.ones(len(shares)), *scaled])

    def log_posterior(slopes: np.ndarray, scale: float) -> float:
        eta = columns @ slopes
        log_prior = -2 * np.log1p(np.square(slopes[1:] / scale) / 3).sum()
        return weights @ (shares * eta - np.logaddexp(0, eta)) + log_prior

    slopes = np.zeros(columns.shape[1])
    slopes[0] = special.logit(np.average(shares, weights=weights).clip(1e-9, 1 - 1e-9))
    for scale in PRIOR_SCALES:
        reached = log_posterior(slopes, scale)
        for _ in range(MOST_ITERATIONS):
            chances = special.expit(columns @ slopes)
            ridge = np.append(0, 4 / (3 * scale**2 + slopes[1:] ** 2))
            gradient = (weights * (shares - chances)) @ columns - ridge * slopes
            weighted_columns = columns * np.sqrt(weights * chances * (1 - chances))[:, None]
            curvature = weighted_columns.T @ weighted_columns + np.diag(ridge)
            curvature += np.diag(1e-12 * np.diag(curvature) + 1e-12)
            newton_step = np.linalg.solve(curvature, gradient)
            if gradient @ newton_step < TOLERANCE:
                break
            for _ in range(MOST_HALVINGS):
                if (tried := log_posterior(slopes + newton_step, scale)) > reached:
                    slopes, reached = slopes + newton_step, tried
                    break
                newton_step /= 2
    return (columns @ slopes).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
