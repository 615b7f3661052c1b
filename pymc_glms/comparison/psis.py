"""Leave-one-out by Pareto-smoothed importance sampling.

Leaving a row out weights each draw by one over the row's likelihood. ArviZ does this a row at a
time, which for 100,000 rows takes minutes. This takes many rows at once, and a test holds it to
ArviZ's.
"""

import numpy as np

from pymc_glms.sampling import pareto


def log_mean_exp(log_terms: np.ndarray) -> np.ndarray:
    """The log of the average over the first axis. SciPy's would import JAX, if it is there."""
    greatest = np.nan_to_num(log_terms.max(axis=0), neginf=0.0)
    with np.errstate(all="ignore"):
        return greatest + np.log(np.exp(log_terms - greatest).mean(axis=0))


def leave_one_out(logp: np.ndarray, efficiency: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's elpd and Pareto k, from its log likelihood as (row, draw)."""
    count = logp.shape[1]
    n_tail = pareto.tail_length(count, efficiency)
    least = logp.min(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        weights = np.exp(least - logp)
        weights.partition(count - n_tail - 1, axis=1)
        cutoff, tail = weights[:, [-n_tail - 1]], np.sort(weights[:, -n_tail:], axis=1)
        smoothed, k = pareto.smoothed_tail(tail, cutoff)
        # A weight that was not smoothed, times its likelihood, is the same for every draw.
        log_ratios = np.where(
            np.isfinite(k), np.log(smoothed) - np.log(np.maximum(tail, 1e-308)), 0.0
        )
        above = np.logaddexp(np.log(count - n_tail), log_mean_exp(log_ratios.T) + np.log(n_tail))
        elpd = least[:, 0] + above - np.log(weights[:, :-n_tail].sum(axis=1) + smoothed.sum(axis=1))
    # A row that is equally likely under every draw, as with zero trials, has no tail to fit.
    is_constant = weights.min(axis=1) > 1 - 1e-9
    return elpd, np.where(is_constant, 0.0, np.nan_to_num(k[:, 0], nan=np.inf, posinf=np.inf))
