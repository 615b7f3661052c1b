"""What the predictive plots share: replicates, and the scale to show an outcome on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pymc_glms._support import seeds
from pymc_glms._support.lazy import stats
from pymc_glms.api.base import Results
from pymc_glms.checks.statistics import rows_by_level
from pymc_glms.errors import ModelError, require_count
from pymc_glms.plots import _style as style
from pymc_glms.plots._ticks import plain_log_ticks
from pymc_glms.posterior.draws import at_most
from pymc_glms.posterior.outcome import Ordered, Outcome
from pymc_glms.posterior.record import FitRecord, Record
from pymc_glms.posterior.tallies import Tally, tally_of

MOST_CELLS = 20_000_000
# This many copies can stand for a table of heavy weights, where a plot needs plain rows.
ENOUGH_COPIES = 5000


def record_of(fit: Any) -> Record:
    """What a fit holds."""
    if not isinstance(fit, Results):
        raise ModelError(
            "This plot takes one fit, from model.fit() or pg.from_pymc, not a "
            f"{type(fit).__name__}."
        )
    return fit.record


def formula_record(fit: Any) -> FitRecord:
    """What a fit holds, for a plot that reads its formula."""
    return record_of(fit).of_formula("This plot")


def replicates(record: Record, count: int, seed: seeds.Seed, kind: str = "random") -> Tally:
    """This many replicated datasets, or fewer of a very large table."""
    require_count("draws", count)
    cells = np.minimum(np.ceil(record.outcome.weights), 500).sum()  # Heavy rows are drawn in bulk.
    draws = at_most(record.draws, min(count, max(20, MOST_CELLS // cells)))
    return tally_of(draws, kind, record.seed_or_own(seed))


def observed_data(outcome: Outcome) -> Tally:
    """The data, in the form of its replicates."""
    return Tally(np.arange(len(outcome)), outcome.y[None], outcome.weights[None])


def plain_rows(outcome: Outcome) -> np.ndarray:
    """The rows, each repeated in proportion to its weight."""
    return outcome.some_copies(max(len(outcome), ENOUGH_COPIES))


def quantile_bins(values: np.ndarray, sample: np.ndarray, count: int) -> np.ndarray:
    """Each value's bin among about `count` of a `sample`, numbered from 0.

    Equal values share a bin, so that the order of the table cannot matter.
    """
    edges = np.quantile(sample, np.arange(1, count) / count, method="lower")
    # An edge at the highest value would leave the bin above it empty.
    edges = np.minimum(edges, np.unique(sample)[-2:][0])
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def levels_of(outcome: Outcome, by: Any) -> dict[Any, np.ndarray]:
    """The rows for each level of `by`, or all the rows."""
    return {None: np.arange(len(outcome))} if by is None else rows_by_level(outcome, by)


def require_exact(outcome: Outcome) -> None:
    """Refuse to show censored values as if they had been measured."""
    if outcome.is_censored:
        raise ModelError(
            f"Some values of {outcome.name} are censored, and this plot would show them as exact. "
            "Use pg.plots.ppc_survival."
        )


def is_skewed(outcome: Outcome) -> bool:
    """Whether the outcome is better seen as ``log10(y + 1)``."""
    y = outcome.y[plain_rows(outcome)].ravel()
    return bool(outcome.support.amounts and y.max() > 20 and np.ptp(y) > 0 and stats.skew(y) > 1.5)


def fit_outcome_axis(ax: Axes, outcome: Outcome, *, single_rows: bool) -> None:
    """Name ordered categories on the y axis, or make it logarithmic for skewed `single_rows`."""
    if isinstance(outcome, Ordered):
        every = -(-len(outcome.labels) // 12)
        ax.set_yticks(
            outcome.scores[::every], [style.short(x, 24) for x in outcome.labels[::every]]
        )
    elif single_rows and is_skewed(outcome):
        ax.set_yscale("symlog", linthresh=1, linscale=0.4)
        ax.set_ylim(bottom=max(ax.get_ylim()[0], -0.2))
        plain_log_ticks(ax.yaxis)
