"""The log density of standardised residuals `z` that are correlated within units, as plain loops.

Each adds its gradient to the arguments whose names start with ``d_``.
"""

import math

import numpy as np


def autoregressive(
    ar: np.ndarray,
    gaps: np.ndarray,
    gap_of: np.ndarray,
    weight: np.ndarray,
    z: np.ndarray,
    noise: np.ndarray,
    by_gap: np.ndarray,
    by_row: np.ndarray,
    d_ar: np.ndarray,
    d_z: np.ndarray,
    d_noise: np.ndarray,
) -> float:
    """The Kalman filter, and then its adjoint. A gap of zero starts a series.

    `by_gap` and `by_row` are scratch space.
    """
    rho, d_rho = by_gap[0], by_gap[1]
    means, variances, precisions = by_row[0], by_row[1], by_row[2]
    for k in range(len(gaps)):
        rho[k] = ar[0] ** gaps[k] if gaps[k] > 0 else 0.0
    logp = mean = variance = last = log_total = 0.0
    for i in range(len(z)):
        means[i], variances[i], r = mean, variance, rho[gap_of[i]]
        total, miss = 1 - r * r * (1 - variance) + noise[i], z[i] - r * mean
        if total != last:
            last, log_total = total, math.log(total)
        precisions[i] = 1 / total
        logp -= 0.5 * weight[i] * (log_total + miss * miss * precisions[i])
        mean, variance = z[i], 0.0
        if noise[i] > 0:
            lost = noise[i] * precisions[i]
            mean, variance = z[i] - lost * miss, noise[i] * (1 - lost)
    d_mean = d_variance = 0.0
    for i in range(len(z) - 1, -1, -1):
        r, precision = rho[gap_of[i]], precisions[i]
        miss, lost = z[i] - r * means[i], noise[i] * precision
        d_lost = -d_mean * miss - d_variance * noise[i]
        d_miss = -d_mean * lost - weight[i] * miss * precision
        d_total = precision * (0.5 * weight[i] * (miss * miss * precision - 1) - d_lost * lost)
        d_noise[i] += d_variance * (1 - lost) + d_lost * precision + d_total
        d_z[i] += d_mean + d_miss
        d_rho[gap_of[i]] -= d_miss * means[i] + 2 * r * (1 - variances[i]) * d_total
        d_mean, d_variance = -r * d_miss, r * r * d_total
    for k in range(len(gaps)):
        if gaps[k] > 0:
            d_ar[0] += d_rho[k] * gaps[k] * rho[k] / ar[0] if ar[0] else d_rho[k] * (gaps[k] == 1)
    return logp


def unstructured(
    factor: np.ndarray,
    patterns: np.ndarray,
    sizes: np.ndarray,
    counts: np.ndarray,
    weight: np.ndarray,
    z: np.ndarray,
    scratch: np.ndarray,
    d_factor: np.ndarray,
    d_z: np.ndarray,
) -> float:
    """The positions' correlation matrix is ``factor @ factor.T``.

    The rows come unit by unit. So many `counts` of units have each of the `patterns`, whose first
    `sizes` entries are their positions. They share one inverse.
    """
    matrix, d_matrix, inverse, solved = scratch[0], scratch[1], scratch[2], scratch[3, 0]
    width, logp, row = len(factor), 0.0, 0
    for i in range(width):
        for j in range(width):
            for k in range(width):
                matrix[i, j] += factor[i, k] * factor[j, k]
    for pattern in range(len(sizes)):
        at, size, log_det, total = patterns[pattern], sizes[pattern], 0.0, 0.0
        for i in range(size):
            for j in range(size):
                inverse[i, j] = matrix[at[i], at[j]]
        for k in range(size):  # Gauss-Jordan elimination, in place.
            pivot, inverse[k, k] = inverse[k, k], 1.0
            log_det += math.log(pivot)
            for j in range(size):
                inverse[k, j] /= pivot
            for i in range(size):
                if i != k:
                    share, inverse[i, k] = inverse[i, k], 0.0
                    for j in range(size):
                        inverse[i, j] -= share * inverse[k, j]
        for _ in range(counts[pattern]):
            power = weight[row]
            for i in range(size):
                entry = 0.0
                for j in range(size):
                    entry += inverse[i, j] * z[row + j]
                solved[i] = entry
                logp -= 0.5 * power * entry * z[row + i]
                d_z[row + i] -= power * entry
                for j in range(i + 1):
                    d_matrix[at[i], at[j]] += power * entry * solved[j]
            total, row = total + power, row + size
        logp -= 0.5 * total * log_det
        for i in range(size):
            for j in range(i + 1):
                d_matrix[at[i], at[j]] -= total * inverse[i, j]
    for i in range(width):
        for j in range(width):
            for k in range(j + 1):
                d_factor[i, k] += d_matrix[max(i, j), min(i, j)] * factor[j, k]
    return logp
