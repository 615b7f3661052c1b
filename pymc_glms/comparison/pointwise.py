"""One pass over the log likelihood, which serves LOO, WAIC and k-fold alike.

A row of weight 3 is three rows, of which LOO leaves out one. A weight below 1 makes a row that is
only that much of one. So each row has a *portion* of at most 1, and counts `counts` times.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from pymc_glms._support.parallel import single_threaded_blas
from pymc_glms.comparison import psis
from pymc_glms.comparison.by_unit import by_unit
from pymc_glms.comparison.results import WaicResult, by_row, counts_of, portions_of, totals
from pymc_glms.design.rows import distinct_rows
from pymc_glms.errors import ModelError, warn
from pymc_glms.posterior.draws import Draws, count_of

FEWEST_DRAWS = 100
# Vehtari, Gelman and Gabry (2017) found WAIC unreliable past this variance in any row.
LARGEST_PENALTY = 0.4
# Pareto k is an estimate. A row whose true k is 0.85 passes one time in five, and is then off by
# 0.5 to 0.8.
DOUBTFUL_K, DOUBTFUL_VARIANCE = 0.45, 0.25


def is_doubtful(table: pd.DataFrame) -> pd.Series:
    """Which rows' Pareto k may be high in truth, whatever its estimate."""
    return (table["pareto_k"] > DOUBTFUL_K) & (table["variance"] > DOUBTFUL_VARIANCE)


class Pointwise:
    """It remembers its work, which comparisons, plots and reports all ask for.

    `outcome` has the fitted rows, and the rows of `draws` are what is scored.
    """

    def __init__(self, draws: Draws) -> None:
        self.outcome, self.draws = draws.outcome, by_unit(draws)

    @property
    def good_k(self) -> float:
        """The Pareto k up to which this many draws are enough."""
        if count_of(self.draws) < FEWEST_DRAWS:
            raise ModelError(f"LOO needs a fit with at least {FEWEST_DRAWS} draws.")
        return float(min(1 - 1 / np.log10(count_of(self.draws)), 0.7))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Plain PSIS and WAIC's parts, by row. ``first`` is the first identical row."""
        draws, portions = self.draws, portions_of(self.draws.outcome)
        first, inverse = distinct_rows([draws.identical_rows(), portions], len(portions))
        with single_threaded_blas():  # A Gaussian process has a small factorisation in each draw.
            efficiency = draws.efficiency() if count_of(draws) >= FEWEST_DRAWS else None

        def summarise(where: slice, by_draw: np.ndarray) -> np.ndarray:
            logp = np.multiply(by_draw.T, portions[first[where], None], order="C")
            lppd = psis.log_mean_exp(logp.T)
            with np.errstate(all="ignore"):
                variance = logp.var(axis=1, ddof=min(1, len(by_draw) - 1))
            elpd, k = psis.leave_one_out(logp, efficiency) if efficiency else (lppd, lppd * np.nan)
            return np.column_stack([elpd, k, lppd, variance])

        table = np.vstack(list(draws.map(summarise, ["logp"], first)))[inverse]
        columns = ["elpd", "pareto_k", "lppd", "variance"]
        return pd.DataFrame(table, columns=columns).assign(first=first[inverse])

    def waic(self) -> WaicResult:
        """Each row's log predictive density, less the variance of its log likelihood."""
        outcome = self.draws.outcome
        lppd, penalty = self.table["lppd"].to_numpy(), self.table["variance"].to_numpy()
        if (unreliable := ~(penalty <= LARGEST_PENALTY)).any():
            warn(
                "WAIC is unreliable here: the log likelihood's variance is above "
                f"{LARGEST_PENALTY} in {outcome.table.rows(unreliable)}. Use loo()."
            )
        return WaicResult(
            **totals(lppd - penalty, lppd, counts_of(outcome), count_of(self.draws)),
            warning=bool(unreliable.any()),
            good_k=None,
            outcome=self.outcome,
            p_i=by_row(penalty * counts_of(outcome)),
        )
