"""Pareto smoothing of importance weights (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

The largest weights are replaced by the quantiles of a generalised Pareto distribution fitted to
them, whose shape k says how far to trust the result.
"""

import numpy as np

from pymc_glms._support.lazy import special


def tail_length(count: int, efficiency: float = 1.0) -> int:
    """How many of the largest weights are smoothed. `efficiency` is the draws' ESS per draw."""
    length = int(3 * np.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    return min(length, count - 1)


@np.errstate(all="ignore")
def smoothed_tail(tail: np.ndarray, cutoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of sorted weights, between a `cutoff` and one. Where none fits, k is not finite."""
    k, scale = _fit_pareto(tail - cutoff)
    growth = -np.log1p(-np.arange(0.5, tail.shape[1]) / tail.shape[1])
    smoothed = np.minimum(cutoff + scale * growth * special.exprel(k * growth), 1.0)
    return np.where(np.isfinite(k), smoothed, tail), k


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zhang and Stephens's (2009) estimate from sorted rows, with k shrunk towards a half."""
    count = excess.shape[1]
    n_grid, quartile = 30 + int(np.sqrt(count)), excess[:, [int(count / 4 - 0.5)]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(n_grid / np.arange(0.5, n_grid))) / (3 * quartile)
    shapes = np.log1p(-grid[..., None] * excess[:, None]).mean(axis=-1)
    profile = count * (np.log(-grid / shapes) - shapes - 1)
    support = np.exp(profile - profile.max(axis=1, keepdims=True))
    best = np.average(grid, axis=1, weights=support, keepdims=True)
    k = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    return np.where(quartile > excess[:, :1], (count * k + 5) / (count + 10), np.nan), -k / best
