"""Correlated effects for the sampler, as plain loops, so that one compilation serves any width.

This is ``shared/standardise.py`` with matrices. A group's effects are ``u = L v``, where ``L L'``
is their covariance. With information ``H`` and score ``s``, ``v`` has precision
``I + L' H L = R R'``, and the sampler's ``z`` gives ``v = inv(R') (t + z)`` with
``t = inv(R) L' s``. The log prior with its Jacobian is ``-v'v / 2 - sum(log(diag(R)))``. The
gradient passes through the Cholesky factor by the rule of Murray (2016), "Differentiation of the
Cholesky decomposition".
"""

import math

import numpy as np


def covariance_factor(
    sds: np.ndarray,
    raw: np.ndarray,
    power: np.ndarray,
    factor: np.ndarray,
    correlations: np.ndarray,
) -> float:
    """Row i of ``L`` has length ``sds[i]`` and points along ``(sinh(raw...), 1)``.

    In these coordinates LKJ, with its Jacobian, is each row's last entry to the `power`, times the
    product of the hyperbolic cosines.
    """
    logp, first = 0.0, 0
    for i in range(len(sds)):
        squares = 1.0
        for j in range(i):
            squares += math.sinh(raw[first + j]) ** 2
            logp += math.log(math.cosh(raw[first + j]))
        logp -= 0.5 * power[0] * math.log(squares)
        factor[i, i] = sds[i] / math.sqrt(squares)
        for j in range(i):
            factor[i, j] = factor[i, i] * math.sinh(raw[first + j])
        for j in range(i):
            for k in range(j + 1):
                correlations[first + j] += factor[i, k] * factor[j, k] / (sds[i] * sds[j])
        first += i
    return logp


def covariance_factor_gradient(
    sds: np.ndarray,
    raw: np.ndarray,
    power: np.ndarray,
    factor: np.ndarray,
    correlations: np.ndarray,
    d_sds: np.ndarray,
    d_raw: np.ndarray,
    d_factor: np.ndarray,
    d_correlations: np.ndarray,
) -> float:
    first = 0
    for i in range(len(sds)):
        along = 0.0
        for j in range(i + 1):
            along += d_factor[i, j] * factor[i, j]
        d_sds[i] += along / sds[i]
        shrinkage = (along + power[0]) * (factor[i, i] / sds[i]) ** 2
        for j in range(i):
            x = raw[first + j]
            d_sinh = d_factor[i, j] * factor[i, i] - shrinkage * math.sinh(x)
            d_raw[first + j] += d_sinh * math.cosh(x) + math.tanh(x)
        first += i
    return 0.0


def effects(
    factor: np.ndarray,
    information: np.ndarray,
    scores: np.ndarray,
    z: np.ndarray,
    u: np.ndarray,
    matrices: np.ndarray,
    vectors: np.ndarray,
) -> float:
    """For the gradient, each group leaves ``H L``, ``R`` and ``inv(R)``, and ``t`` and ``v``."""
    width, logp = len(factor), 0.0
    for g in range(len(information)):
        for i in range(width):
            for j in range(width):
                for k in range(j, width):
                    matrices[g, 0, i, j] += information[g, i, k] * factor[k, j]
        for i in range(width):
            for j in range(i + 1):
                entry = 1.0 if i == j else 0.0
                for k in range(i, width):
                    entry += factor[k, i] * matrices[g, 0, k, j]
                for k in range(j):
                    entry -= matrices[g, 1, i, k] * matrices[g, 1, j, k]
                matrices[g, 1, i, j] = math.sqrt(entry) if i == j else entry / matrices[g, 1, j, j]
            diagonal = matrices[g, 1, i, i]
            logp -= math.log(diagonal)
            matrices[g, 2, i, i] = 1 / diagonal
            entry = 0.0
            for k in range(i, width):
                entry += factor[k, i] * scores[k, g]
            for k in range(i):
                entry -= matrices[g, 1, i, k] * vectors[g, 0, k]
                for j in range(k + 1):
                    matrices[g, 2, i, j] -= matrices[g, 1, i, k] * matrices[g, 2, k, j] / diagonal
            vectors[g, 0, i] = entry / diagonal
        for i in range(width):
            v = 0.0
            for k in range(i, width):
                v += matrices[g, 2, k, i] * (vectors[g, 0, k] + z[k, g])
            vectors[g, 1, i] = v
            logp -= 0.5 * v * v
            for k in range(i, width):
                u[k, g] += factor[k, i] * v
    return logp


def effects_gradient(
    factor: np.ndarray,
    information: np.ndarray,
    scores: np.ndarray,
    z: np.ndarray,
    u: np.ndarray,
    matrices: np.ndarray,
    vectors: np.ndarray,
    d_factor: np.ndarray,
    d_scores: np.ndarray,
    d_z: np.ndarray,
    d_u: np.ndarray,
    room: np.ndarray,
    q_and_m: np.ndarray,
) -> float:
    """Carry the gradient back through the standardisation.

    With ``q = inv(R) dv`` and ``m = inv(R') q``, the precision's gradient is
    ``-inv(R') S inv(R) / 2``.

    ``S`` is the symmetric matrix whose lower triangle is that of ``(t + z) q' + q t' + I``. The
    last two arguments, which no gradient flows through, serve as scratch space.
    """
    width = len(factor)
    for g in range(len(information)):
        for i in range(width):
            d_v = -vectors[g, 1, i]
            for k in range(i, width):
                d_v += factor[k, i] * d_u[k, g]
            for k in range(i, width):
                q_and_m[g, 0, k] += matrices[g, 2, k, i] * d_v
        for i in range(width):
            d_z[i, g] += q_and_m[g, 0, i]
            for k in range(i, width):
                q_and_m[g, 1, i] += matrices[g, 2, k, i] * q_and_m[g, 0, k]
            for j in range(width):
                a, b = max(i, j), min(i, j)
                entry = (vectors[g, 0, a] + z[a, g]) * q_and_m[g, 0, b] + (1.0 if i == j else 0.0)
                entry += q_and_m[g, 0, a] * vectors[g, 0, b]
                for k in range(j + 1):
                    room[g, 0, i, k] += entry * matrices[g, 2, j, k]
        for i in range(width):
            for k in range(i + 1):
                for j in range(width):
                    room[g, 1, k, j] += matrices[g, 2, i, k] * room[g, 0, i, j]
        for i in range(width):
            for j in range(i + 1):
                d_scores[i, g] += factor[i, j] * q_and_m[g, 1, j]
                total = d_u[i, g] * vectors[g, 1, j] + scores[i, g] * q_and_m[g, 1, j]
                for k in range(width):
                    total -= matrices[g, 0, i, k] * room[g, 1, k, j]
                d_factor[i, j] += total
    return 0.0
