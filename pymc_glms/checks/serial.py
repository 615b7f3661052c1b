"""Are the residuals of neighbouring times alike?

The statistic is their autocorrelation at each of a few lags. A lag counts the distinct times of a
series, however far apart they are. Rows that share a series and a time are pooled.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pymc_glms._support.memory import require_memory
from pymc_glms.checks.trends import BinSums, Pair, residuals_and_variances, sum_by_bin
from pymc_glms.design.rows import distinct_rows
from pymc_glms.errors import DataError, ModelError
from pymc_glms.parts.residuals import Units
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.tallies import Tally

LAGS = (1, 2, 3)


def times_and_series(outcome: Outcome, serial: Any) -> np.ndarray:
    """Each row's rank in time and the number of its series, from ``check``'s ``serial``."""
    names = list(map(str, serial if isinstance(serial, tuple | list) else [serial]))
    if not names:
        raise ModelError("serial names a column of times, or is a pair such as ('time', 'id').")
    if not len(outcome.frame.columns):
        raise DataError(f"serial={serial!r} needs the fitted rows. Pass data= to from_pymc.")
    table, (time, *groups) = outcome.table, names
    table.require_complete(names, "Every row needs a value to be placed.")
    times = table.series(time)
    is_text = infer_dtype(times) in ("string", "mixed", "mixed-integer", "bytes")
    if is_text and not times.astype(str).str.match(r"\d{4}-\d\d").all():
        raise DataError(
            f"{time!r} is text, which has no order in time. Convert it to numbers or dates, or "
            "declare its order in a pandas Categorical. The time comes first: ('time', 'id')."
        )
    series = distinct_rows([table.factor(name).codes for name in groups], len(table))[1]
    found = np.array([pd.factorize(times, sort=True)[0], series])
    units = Units.of(*found)
    if not (units.follows & ~units.repeats).any():
        raise DataError(f"With serial={serial!r}, no series has two times. The time comes first.")
    return found


class Serial:
    """Sums by time and draw of the residuals and their variances, as `Trends` has them by bin."""

    def __init__(self, outcome: Outcome, rows: np.ndarray, places: np.ndarray) -> None:
        units = Units.of(*places[:, rows])
        self.outcome, self.rows, self.series = outcome, rows, units.unit[~units.repeats]
        self.cells = (np.cumsum(~units.repeats) - 1)[np.argsort(units.order), None]
        self.sums: dict[str, list[np.ndarray]] = {}

    def of_batch(self, tally: Tally, mean: np.ndarray, variance: np.ndarray) -> list[BinSums]:
        """The sums of a batch's residuals, and of their variances."""
        cells = self.cells[np.searchsorted(self.rows, tally.rows)]
        terms = residuals_and_variances(self.outcome, tally.values, mean, variance)
        return [sum_by_bin(tally, cells, x) for x in terms]

    def add(self, kind: str, batch: list[BinSums]) -> None:
        """Take in what `of_batch` gave."""
        if kind not in self.sums:
            shapes = [(len(self.series), *sums.shape[1:]) for _, sums in batch]
            what = f"The residuals of {len(self.series):,} times"
            require_memory(2 * int(np.prod(shapes[0])), what, "Check a fit to fewer series.")
            self.sums[kind] = [np.zeros(shape, dtype=np.float32) for shape in shapes]
        for at, (present, sums) in enumerate(batch):
            # Copies that are simulated in bulk have other counts in each draw.
            if self.sums[kind][at].shape[1] < sums.shape[1]:
                self.sums[kind][at] = self.sums[kind][at].repeat(sums.shape[1], axis=1)
            self.sums[kind][at][present] += sums

    def statistics(self) -> dict[str, Pair]:
        """For each lag that some series is long enough for."""
        observed, replicated = (self._by_lag(*self.sums[x]) for x in ("completed", "random"))
        return {f"serial[{lag}]": (observed[lag], replicated[lag]) for lag in observed}

    def _by_lag(self, residuals: np.ndarray, variances: np.ndarray) -> dict[int, np.ndarray]:
        scores = residuals / np.sqrt(np.where(variances > 0, variances, np.inf))
        scores -= scores.mean(axis=0, dtype=float)

        def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.einsum("tdk,tdk->d", first, second, dtype=float)

        found = {}
        for lag in LAGS:
            if (later := lag + np.flatnonzero(self.series[lag:] == self.series[:-lag])).size:
                first, second = scores[later - lag], scores[later]
                sizes = np.sqrt(products(first, first) * products(second, second))
                found[lag] = products(first, second) / np.where(sizes > 0, sizes, np.inf)
        return found
