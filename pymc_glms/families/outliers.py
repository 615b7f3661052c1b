"""Sets of rows with no outlier, from which to search for a mode.

A heavy-tailed likelihood has a mode for each cluster of rows that one line can pass through. Those
lines are found by least trimmed squares (Rousseeuw and Van Driessen 2006): lines through a few
random rows are each refitted, a few times, to the rows nearest to them.
"""

from collections.abc import Iterator

import numpy as np

from pymc_glms._support import weighted

LINES, REFITS, KEPT = 60, 4, 3
# The share of the rows that a line must fit. Below a half, each of two equal clusters is found.
SHARE = 0.4
MOST_ROWS, MOST_COLUMNS = 1000, 60
# Both keep about 99% of the rows of a normal table.
CENTRAL_DEVIATIONS, NEAR_SPREADS = 3.7, 5


def rows_without_outliers(
    columns: np.ndarray, y: np.ndarray | None, weights: np.ndarray
) -> Iterator[np.ndarray]:
    """The rows of low leverage, and then those that lie near each of the best lines."""
    leverage = np.zeros(len(columns))
    for values in columns.T:
        distances = np.abs(values - weighted.median(values, weights))
        if distances.any():
            typical = weighted.median(distances, weights * (distances > 0))
            leverage = np.maximum(leverage, distances / typical)
    if leverage.max() > CENTRAL_DEVIATIONS:
        yield leverage <= max(CENTRAL_DEVIATIONS, weighted.median(leverage, weights))
    if y is not None and 0 < columns.shape[1] <= MOST_COLUMNS:
        for line, spread in _best_lines(columns, y, weights, leverage):
            yield np.abs(y - columns @ line) <= NEAR_SPREADS * spread


def _best_lines(
    columns: np.ndarray, outcome: np.ndarray, weights: np.ndarray, leverage: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """A few lines that differ, each with the distance within which `SHARE` of the rows lie."""
    rng, width = np.random.default_rng(0), columns.shape[1]
    size = int(min(weights.sum(), MOST_ROWS))
    if (count := int(SHARE * size)) <= width:
        return
    rows = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * weights.sum() / size)
    scale = np.linalg.norm(columns[rows], axis=0) + 1e-300
    x, y = columns[rows] / scale, outcome[rows]
    chosen = rng.integers(size, size=(LINES, width + 1))
    # Many outliers far out in the predictors spoil nearly every random line.
    chosen[::2] = np.argsort(leverage[rows])[chosen[::2] // 2]
    for _ in range(REFITS):
        lines = (np.linalg.pinv(x[chosen]) @ y[chosen, None])[..., 0]
        residuals = np.abs(y - lines @ x.T)
        chosen = np.argpartition(residuals, count, axis=1)[:, :count]
    spreads = np.take_along_axis(residuals, chosen, axis=1).max(axis=1)
    spreads += 1e-12 * np.median(np.abs(y))  # An exact line still has its rounding.
    remaining = np.argsort(spreads)
    for _ in range(KEPT):
        if not remaining.size:
            return
        best = remaining[0]
        yield lines[best] / scale, spreads[best]
        gaps = np.abs((lines[remaining] - lines[best]) @ x.T).mean(axis=1)
        remaining = remaining[gaps > 2 * spreads[best]]
