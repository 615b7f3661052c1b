"""Step sizes for the central differences that give the slope of E[y], whatever the model.

No one step suits every row: ``log(x)`` needs a short one near zero, and rounding error spoils a
short one elsewhere. So each row's step is tried on a few draws, and kept only if a shorter one
gives the same slope. Where none does, the derivative does not exist, and is refused. A difference
of exactly zero may come from a step below the model's precision, so it is checked separately.
"""

from collections.abc import Iterator

import numpy as np

from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.posterior.draws import Draws, at_most, gather, keep_batch

PILOT_DRAWS, PILOT_ROWS = 8, 20_000
# Relative errors: the target, and the most that a row's best step may have.
CONVERGED, TOLERATED = 1e-6, 1e-3
# The longest step, in sds of the column; and the share of a step that checks it. That share is no
# simple fraction, or two steps over rounded values would often give the same wrong slope.
LONGEST, SHORTER = 1e-2, np.sqrt(5) - 2
# How many rows, and places along the column, show whether E[y] is a step function.
PROBE_ROWS, PROBE_POINTS = 200, 16


def difference_points(
    posterior: Draws, table: Table, name: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, a value of the column `name` just below its own, and one just above."""
    table.require_complete([name], "Fill them in, or drop those rows.")
    inverse = posterior.rows(table.frame, "per trial").distinct()[1]
    values = table.numbers(name)
    first, inverse = distinct_rows([inverse, values], len(table))
    search = _StepSearch(at_most(posterior, PILOT_DRAWS), table, name, seed)
    found = [search.best(rows) for rows in np.array_split(first, -(-len(first) // PILOT_ROWS))]
    steps, errors, is_flat = np.hstack(found)[:, inverse]
    if search.refusal and np.isinf(errors).any():
        raise type(search.refusal)(
            f"A slope needs predictions on either side of each row's {name!r}, and they are "
            f"refused. {search.refusal}"
        ) from search.refusal
    if (failed := errors > TOLERATED).any():
        raise ModelError(
            f"The slope along {name!r} is infinite or undefined where it is "
            f"{first_few(np.unique(values[failed]))}, in {table.rows(failed)}: the model jumps or "
            "is too steep there, or rounds the column. Compare two values with values=(a, b), or "
            "leave those rows out with data=."
        )
    if is_flat.all() and search.is_step_function(first[:: -(-len(first) // PROBE_ROWS)]):
        raise ModelError(
            f"The model rounds {name!r} or compares it with a value, so it jumps and has no slope. "
            "Give values=(a, b)."
        )
    return search.clipped(values - steps), search.clipped(values + steps)


class _StepSearch:
    def __init__(self, posterior: Draws, table: Table, name: str, seed: int) -> None:
        self.posterior, self.table, self.name, self.seed = posterior, table, name, seed
        self.values, fitted = table.numbers(name), posterior.outcome.table.numbers(name)
        known = np.append(self.values, fitted)
        self.limits = np.nanmin(known), np.nanmax(known)
        self.spread = np.nanstd(fitted) or np.nanstd(known)
        self.refusal: DataError | ModelError | None = None

    def clipped(self, values: np.ndarray) -> np.ndarray:
        """A log or a root may end just beyond the values that are known to work."""
        return np.clip(values, *self.limits)

    def best(self, rows: np.ndarray) -> np.ndarray:
        """The best step for each of some rows, over its error, over whether E[y] is flat."""
        steps, errors = np.zeros(len(rows)), np.full(len(rows), np.inf)
        pending, flat_steps = np.arange(len(rows)), np.zeros(len(rows))
        for candidate in self._candidates(self.values[rows]):
            offsets = np.outer([-1, -SHORTER, 0, SHORTER, 1], candidate[pending])
            points = self.clipped(self.values[rows[pending]] + offsets)
            means = self._means_or_nan(rows[pending], points)
            strict, lenient = np.where(
                flat := _are_equal(means), np.inf, self._errors(points, means)
            )
            flat_steps[pending] = np.maximum(flat_steps[pending], flat * candidate[pending])
            is_better = (strict <= CONVERGED) | (lenient < errors[pending])
            better = pending[is_better]
            steps[better], errors[better] = candidate[better], lenient[is_better]
            pending = pending[~(strict <= CONVERGED)]
            if not pending.size:
                break
        is_flat = np.zeros(len(rows), dtype=bool)
        for side in (-1, 1):
            if (doubtful := np.flatnonzero((errors > TOLERATED) & (flat_steps > 0))).size:
                level = doubtful[self._is_flat(rows[doubtful], side * LONGEST * self.spread)]
                steps[level], errors[level], is_flat[level] = flat_steps[level], 0, True
        return np.array([steps, errors, is_flat])

    def is_step_function(self, rows: np.ndarray) -> bool:
        """Whether E[y] changes along the column, though its slope is zero at every point tried."""
        shares = np.arange(1, PROBE_POINTS + 1) * SHORTER % 1
        places = self.limits[0] + np.ptp(self.limits) * np.r_[0, 1, shares]
        points = self.clipped(np.append(places, places[2:] + 1e-6 * self.spread))
        means = self._means(rows, np.repeat(points[:, None], len(rows), axis=1))
        here, beside = np.split(means[2:], 2)
        return np.array_equal(here, beside) and bool(np.ptp(means, axis=0).any())

    def _is_flat(self, rows: np.ndarray, step: float) -> np.ndarray:
        """Whether E[y] stays the same all through a step to one side."""
        points = self.clipped(self.values[rows] + step * np.array([[0], [SHORTER], [1]]))
        return _are_equal(self._means_or_nan(rows, points)) & (points[0] != points[-1])

    def _candidates(self, values: np.ndarray) -> Iterator[np.ndarray]:
        spreads = np.full(len(values), self.spread)
        yield from (1e-4 * spreads, 1e-6 * spreads, 1e-4 * np.abs(values))
        yield from (share * spreads for share in (LONGEST, 1e-8, 1e-10, 1e-12))

    def _errors(self, points: np.ndarray, means: np.ndarray) -> np.ndarray:
        """How far the slope over each step is from that over a part of it.

        It is relative to the slope and then, for a slope near zero, to the uncertainty in E[y] too.
        """
        centre, x = means[2], points[:, None, :, None]
        with np.errstate(all="ignore"):
            slopes, curvatures = [], []
            for below, above in ((0, 4), (1, 3)):
                width = x[above] - x[below]
                slopes.append((means[above] - means[below]) / width)
                curvatures.append(np.abs(means[above] - 2 * centre + means[below]) / width)
            # At a cusp the two sides cancel in the slope, but a shorter step has more curvature.
            cusp = np.maximum(curvatures[1] - curvatures[0], 0)
            rounding = np.spacing(np.abs(centre)) / width
            error = (np.abs(slopes[0] - slopes[1]) + cusp + rounding).max(axis=(0, 2))
            size = np.abs(slopes[0]).max(axis=(0, 2))
            uncertainty = (centre.std(axis=0) + 1e-9 * np.abs(centre) + 1e-300).max(axis=(0, 2))
            return error / [size, size + 10 * uncertainty / self.spread]

    def _means_or_nan(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """A step may leave the range in which the model is defined, and a shorter one may not."""
        try:
            return self._means(rows, points)
        except (DataError, ModelError) as refusal:
            self.refusal = self.refusal or refusal
            return np.full((len(points), 1, len(rows), 1), np.nan)

    def _means(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """E[y] as (point, draw, row, label)."""
        repeated = Table(self.table.frame.iloc[np.tile(rows, len(points))])
        moved = self.posterior.rows(repeated.assign({self.name: points.ravel()}), "per trial")
        batches = self.posterior.map_rows(moved, keep_batch, ["mean"], seed=self.seed)
        means = gather(batches, moved.size)
        return means.reshape(len(means), *points.shape, -1).swapaxes(0, 1)


def _are_equal(means: np.ndarray) -> np.ndarray:
    """For each row, whether E[y] is exactly the same at every point."""
    return (means == means[0]).all(axis=(0, 1, 3))
