"""Does the misfit depend on a predictor?

The rows are put in bins by that predictor. In each bin the residuals are added up and divided by
the sd that the model gives their sum, and the statistic is the sum of those squares. It is about
the number of bins if the model is right, and large if any bin is off: from a curve, a missing level
or, since every category has its own residual, odds that are not proportional.
"""

import numpy as np
from pandas.api.types import infer_dtype

from pymc_glms._support import weighted
from pymc_glms._support.lazy import sparse
from pymc_glms.design.table import Table
from pymc_glms.posterior.draws import Draws
from pymc_glms.posterior.imputed import Completed
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.tallies import Tally

NUMERIC_BINS, MOST_LEVELS = 6, 60
# A number with no more values than this gets a bin for each.
FEW_VALUES = 8

type Pair = tuple[np.ndarray, np.ndarray]  # A statistic of the data, and of each replicate.
type BinSums = tuple[np.ndarray, np.ndarray]  # Some bins, and a sum for each as (bin, draw, ...).


class Trends:
    """Sums by bin and draw of the residuals and their variances, for the data and the replicates.

    Attributes
    ----------
    bins
        For each predictor, the bin of each of `rows`. It is -1 where the value is missing.
    imputed_bins
        The same as (draw, row), for the predictors whose missing values each draw imputes.
    """

    def __init__(self, outcome: Outcome, rows: np.ndarray, draws: Draws) -> None:
        self.outcome, self.rows = outcome, rows
        filled = draws.filled if isinstance(draws, Completed) else {}
        bins = {x: _bins(outcome, x, rows) for x in outcome.predictors if x not in filled}
        self.bins = {name: codes for name, codes in bins.items() if codes.max() > 0}
        self.imputed_bins = {
            name: _bins_by_draw(x, rows) for name, x in filled.items() if x is not None
        }
        counts = [codes.max() + 1 for codes in self.bins.values()]
        self.starts = np.cumsum([0, *counts, *[NUMERIC_BINS] * len(self.imputed_bins)])
        self.places = np.empty((len(rows), len(self.bins)), dtype=np.int32)
        for at, codes in enumerate(self.bins.values()):
            self.places[:, at] = np.where(codes < 0, self.starts[-1], self.starts[at] + codes)
        self.sums: dict[str, list[np.ndarray]] = {}

    def of_batch(self, tally: Tally, mean: np.ndarray, variance: np.ndarray) -> list[BinSums]:
        """The sums of a batch's residuals, and of their variances."""
        if not (self.bins or self.imputed_bins):
            return []
        terms = residuals_and_variances(self.outcome, tally.values, mean, variance)
        return [self._by_bin(tally, x) for x in terms]

    def _by_bin(self, tally: Tally, cells: np.ndarray) -> BinSums:
        at, cells = np.searchsorted(self.rows, tally.rows), np.atleast_3d(cells)
        found = [sum_by_bin(tally, self.places[at], cells)] if self.bins else []
        for start, codes in zip(
            self.starts[len(self.bins) :], self.imputed_bins.values(), strict=False
        ):
            sums = [tally.total(cells * (codes[:, at, None] == x)) for x in range(NUMERIC_BINS)]
            found.append((start + np.arange(NUMERIC_BINS), np.array(sums)))
        shape = found[-1][1].shape[1:]
        bins = np.concatenate([present for present, _ in found])
        return bins, np.concatenate([np.broadcast_to(x, (len(x), *shape)) for _, x in found])

    def add(self, kind: str, batch: list[BinSums]) -> None:
        """Take in what `of_batch` gave."""
        if kind not in self.sums:
            # The extra bin is for missing values, which say nothing of a trend.
            self.sums[kind] = [
                np.zeros((self.starts[-1] + 1, *batch[0][1].shape[1:])) for _ in batch
            ]
        for total, (present, sums) in zip(self.sums[kind], batch, strict=True):
            total[present] += sums

    def statistics(self) -> dict[str, Pair]:
        """For each predictor."""
        if not (names := [*self.bins, *self.imputed_bins]):
            return {}
        observed, replicated = (self._chi_squared(*self.sums[x]) for x in ("completed", "random"))
        return dict(zip(names, zip(observed, replicated, strict=True), strict=True))

    def _chi_squared(self, residuals: np.ndarray, variances: np.ndarray) -> np.ndarray:
        squares = np.divide(
            np.square(residuals), variances, out=np.zeros(residuals.shape), where=variances > 0
        )
        return np.add.reduceat(squares[:-1].sum(axis=2), self.starts[:-1])


def residuals_and_variances(
    outcome: Outcome, values: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> Pair:
    """What each entry adds to its bin, as (draw, entry, ...)."""
    if outcome.support.labels == "ordered":
        # At or below each category, which is where the odds should be proportional.
        at_or_below = np.triu(np.ones((outcome.width, outcome.width - 1)))
        expected = mean @ at_or_below
        observed = at_or_below[values.astype(np.int64, copy=False)]
        return observed - expected, expected * (1 - expected)
    if outcome.support.labels:
        return outcome.by_label(values) - mean, variance
    # Rows differ widely in spread, so each counts in its own sds.
    with np.errstate(all="ignore"):
        residuals = outcome.residual(values, mean, variance)
    return np.where(np.isfinite(residuals), residuals, 0.0), np.ones((1, values.shape[1]))


def sum_by_bin(tally: Tally, places: np.ndarray, cells: np.ndarray) -> BinSums:
    """Add up a tally's cells, which are (draw, entry, ...), in each of the entries' `places`."""
    cells, factors = np.atleast_3d(cells), tally.counts[0]
    if len(tally.counts) > 1:
        cells, factors = cells * tally.counts[..., None], np.ones(len(factors))
    present, bins = np.unique(places, return_inverse=True)
    entries = np.repeat(np.arange(len(places)), places.shape[1])
    membership = sparse.csr_array((factors[entries], (bins.ravel(), entries)))
    sums = membership @ cells.swapaxes(0, 1).reshape(len(places), -1)
    return present, sums.reshape(len(present), len(cells), -1)


def _bins_by_draw(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From values as (chain, draw, row). The first draw places the edges."""
    values = values[..., rows].reshape(-1, len(rows))
    edges = np.quantile(values[0], np.arange(1, NUMERIC_BINS) / NUMERIC_BINS)
    return np.searchsorted(edges, values).astype(np.int8)


def _bins(outcome: Outcome, name: str, rows: np.ndarray) -> np.ndarray:
    """A number from 0 for each row. The rarest levels of a large factor share the last bin."""
    series = outcome.table.series(name)
    if infer_dtype(series).startswith(("date", "timedelta", "period")):
        series = series.rank()
    known, bins = ~outcome.table.missing(name)[rows], np.full(len(rows), -1)
    if not known.any():
        return bins
    table, weights = Table(series.iloc[rows[known]].to_frame(name)), outcome.weights[rows[known]]
    if (
        series.dtype.kind in "iuf"
        and name not in outcome.label_columns
        and series.nunique() > FEW_VALUES
    ):
        values = table.numbers(name)
        edges = weighted.quantiles(values, weights, np.arange(1, NUMERIC_BINS) / NUMERIC_BINS)
        codes = np.searchsorted(edges, values)
    else:
        codes = table.factor(name).codes
    commonest_first = np.argsort(np.argsort(-np.bincount(codes, weights), kind="stable"))
    shared = np.minimum(commonest_first, MOST_LEVELS - 1)[codes]
    bins[known] = np.unique(shared, return_inverse=True)[1]
    return bins
