"""The widely applicable information criterion."""

import numpy as np

from pymc_glms.comparison.results import Outcome, WaicResult, by_row, log_mean_exp, totals
from pymc_glms.errors import warn
from pymc_glms.posterior.predict import Posterior

# Vehtari, Gelman and Gabry (2017) found WAIC unreliable past this variance in any row.
LARGEST_PENALTY = 0.4


def waic(posterior: Posterior, outcome: Outcome) -> WaicResult:
    """Each row's log predictive density, less the variance of its log likelihood."""
    rows, inverse = posterior.problem.rows.distinct()
    lppd, penalty = np.empty(rows.size), np.empty(rows.size)
    for where, (logp,) in posterior.blocks(rows, "logp"):
        lppd[where], penalty[where] = log_mean_exp(logp), logp.var(axis=0, ddof=1)
    lppd, penalty = lppd[inverse], penalty[inverse]
    if (unreliable := ~(penalty <= LARGEST_PENALTY)).any():
        warn(
            f"WAIC is unreliable here: the log likelihood's variance is above {LARGEST_PENALTY} in "
            f"{outcome.rows(unreliable)}. Use loo()."
        )
    return WaicResult(
        **totals(lppd - penalty, lppd, len(posterior.flat)),
        warning=bool(unreliable.any()),
        good_k=None,
        outcome=outcome,
        p_i=by_row(penalty),
    )
