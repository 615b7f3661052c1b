"""A simultaneous test that ranks are uniform, after Säilynoja, Bürkner and Vehtari (2022).

At each possible rank, the count at or below it is binomial. The statistic is the smallest of those
pointwise tail probabilities, and its exact distribution comes from following the counts' paths.
"""

import numpy as np
from scipy import optimize, stats


def cumulative_counts(ranks: np.ndarray, n_ranks: int) -> np.ndarray:
    """How many ranks are at or below 0, 1, ..., ``n_ranks - 1``."""
    return np.bincount(ranks.astype(int), minlength=n_ranks).cumsum()


def p_value(ranks: np.ndarray, n_ranks: int) -> float:
    """The chance that uniform ranks stray at least as far, anywhere."""
    tails = _pointwise_tails(len(ranks), n_ranks)
    return _chance_of_leaving(
        tails > tails[np.arange(n_ranks), cumulative_counts(ranks, n_ranks)].min() * (1 + 1e-9)
    )


def band(n_simulations: int, n_ranks: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest cumulative counts that pass the test at this level."""
    tails = _pointwise_tails(n_simulations, n_ranks)

    def excess(log_limit: float) -> float:
        return _chance_of_leaving(tails > np.exp(log_limit)) - level

    inside = tails > np.exp(
        optimize.bisect(excess, np.log(level / n_ranks) - 2, 0.0, xtol=1e-6) - 1e-5
    )
    return inside.argmax(axis=1), n_simulations - inside[:, ::-1].argmax(axis=1)


def _pointwise_tails(n_simulations: int, n_ranks: int) -> np.ndarray:
    """As (rank, count)."""
    counts, shares = np.arange(n_simulations + 1), np.arange(1, n_ranks + 1)[:, None] / n_ranks
    law = stats.binom(n_simulations, shares)
    return np.minimum(law.cdf(counts), law.sf(counts - 1))


def _chance_of_leaving(inside: np.ndarray) -> float:
    # Multinomial counts are independent Poisson counts, given their total.
    n_ranks, n_simulations = inside.shape[0], inside.shape[1] - 1
    arrivals = np.trim_zeros(
        stats.poisson.pmf(np.arange(n_simulations + 1), n_simulations / n_ranks), "b"
    )
    paths = np.ones(1)
    for allowed in inside:
        paths = (
            np.pad(np.convolve(paths, arrivals), (0, n_simulations))[: n_simulations + 1] * allowed
        )
    return float(np.clip(1 - paths[-1] / stats.poisson.pmf(n_simulations, n_simulations), 0, 1))
