"""Effects whose correlations depend on a parameter, such as a Gaussian process's length scale.

A Cholesky factorisation at every step would cost the cube of their number. The factor is a smooth
function of that one parameter, so it is computed on a grid, and a cubic spline interpolates it. The
covariances are then within about 1e-5 of the kernel's, and a step costs only the square.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.engine import standardise
from pymc_glms.engine.program import Program
from pymc_glms.engine.steps import Slot
from pymc_glms.parts.levels import LevelEffects

# The parameter's unbounded value at node k is centre + STRETCH * sinh(k / DENSITY). So nodes are
# 0.1 apart at the estimate, and reach 13 to either side. The factor is constant beyond them.
STRETCH, DENSITY, NODES_ASIDE = 1.5, 15.0, 43
# Of the most that any level has. It keeps a level that has no rows among the well-measured ones.
LEAST_INFORMATION = 1e-3


class FactorTable(NamedTuple):
    """The spline's coefficients as (node, entry of a lower triangle), and where its nodes lie."""

    coefficients: np.ndarray
    centre: float
    parameter: Slot


def basis_and_table(
    program: Program, part: LevelEffects, products: Any
) -> tuple[np.ndarray, FactorTable]:
    """The basis in which, at the estimate, the prior and the information are both diagonal.

    The best-measured entries come first, so the others are conditioned on them.
    """
    parameter, shape = program.free(part.shape), part.shape
    if program.estimate is None:
        centre = float(shape.unbounded(np.array([*part.shape_start().values()]))[0])
    else:
        centre = float(standardise.estimate_of(program, parameter)[0])
    factor = np.linalg.cholesky(part.among(part.separations, shape.bounded(np.array([centre]))[0]))
    floor = LEAST_INFORMATION * products.diagonal().max() or 1.0
    information = products + floor * sparse.eye_array(part.count)
    basis = factor @ np.linalg.eigh(factor.T @ (information @ factor))[1][:, ::-1]
    inverse, lower = np.linalg.inv(basis), np.tril_indices(part.count)
    nodes = centre + STRETCH * np.sinh(np.arange(-NODES_ASIDE, NODES_ASIDE + 1) / DENSITY)
    factors = np.empty((len(nodes), len(lower[0])))
    for at, value in enumerate(shape.bounded(nodes[None])[0]):
        covariance = inverse @ part.among(part.separations, value) @ inverse.T
        factors[at] = np.linalg.cholesky(covariance)[lower]
    at_nodes = sparse.diags_array([1 / 6, 4 / 6, 1 / 6], offsets=[-1, 0, 1], shape=2 * [len(nodes)])
    at_nodes = at_nodes.toarray()
    at_nodes[[0, -1]] = np.eye(len(nodes))[[0, -1]]
    return basis, FactorTable(np.linalg.inv(at_nodes) @ factors, centre, parameter)


def add_steps(
    program: Program, table: FactorTable, sd: Slot, evidence: Any, z: Slot, w: Slot
) -> None:
    """Write ``w``, whose covariance has `sd` times the table's factor as its own."""
    grid = np.array([table.centre, STRETCH, DENSITY])
    given = table.coefficients, grid, evidence.information[0, 0]
    varying = table.parameter, sd, evidence.sigma.reshape(1), evidence.scores, z, w
    program.loops(effects, effects_gradient, *given, *varying, program.new(6, z.size + 5))


def effects(
    table: np.ndarray,
    grid: np.ndarray,
    information: np.ndarray,
    parameter: np.ndarray,
    sd: np.ndarray,
    sigma: np.ndarray,
    scores: np.ndarray,
    z: np.ndarray,
    w: np.ndarray,
    kept: np.ndarray,
) -> float:
    """``w = sd * L v``, with each entry standardised as in ``standardise.py``, given those before.

    For the gradient, this keeps ``v``; each entry's prior mean and sd, and their derivatives in the
    parameter; and the spline's weights, followed by their first node.
    """
    v, means, sds, d_means, d_sds, weights = kept[0], kept[1], kept[2], kept[3], kept[4], kept[5]
    away = (parameter[0] - grid[0]) / grid[1]
    position, rate = grid[2] * math.asinh(away) + len(table) // 2, grid[2] / grid[1]
    rate /= math.sqrt(1 + away * away)
    if not 1 < position < len(table) - 2:
        position, rate = (1.0 if position <= 1 else len(table) - 2.000001), 0.0
    node = int(position) - 1
    t, s = position - node - 1, node + 2 - position
    a0, a1, a2, a3 = s**3 / 6, 2 / 3 - t * t + t**3 / 2, 2 / 3 - s * s + s**3 / 2, t**3 / 6
    b0, b1, b2, b3 = -s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2
    weights[0], weights[1], weights[2], weights[3], weights[4] = a0, a1, a2, a3, node
    logp, first, gain = 0.0, 0, 1 / sigma[0] ** 2
    for i in range(len(z)):
        row = slice(first, first + i + 1)
        r0, r1, r2, r3 = (
            table[node, row],
            table[node + 1, row],
            table[node + 2, row],
            table[node + 3, row],
        )
        p0 = p1 = p2 = p3 = 0.0
        for j in range(i):
            p0 += r0[j] * v[j]
            p1 += r1[j] * v[j]
            p2 += r2[j] * v[j]
            p3 += r3[j] * v[j]
        means[i] = sd[0] * (a0 * p0 + a1 * p1 + a2 * p2 + a3 * p3)
        sds[i] = sd[0] * (a0 * r0[i] + a1 * r1[i] + a2 * r2[i] + a3 * r3[i])
        d_means[i] = rate * sd[0] * (b0 * p0 + b1 * p1 + b2 * p2 + b3 * p3)
        d_sds[i] = rate * sd[0] * (b0 * r0[i] + b1 * r1[i] + b2 * r2[i] + b3 * r3[i])
        precision = 1 + sds[i] ** 2 * gain * information[i]
        score = gain * (scores[i] - information[i] * means[i])
        v[i] = sds[i] * score / precision + z[i] / math.sqrt(precision)
        w[i] = means[i] + sds[i] * v[i]
        logp -= 0.5 * (v[i] ** 2 + math.log(precision))
        first += i + 1
    return logp


def effects_gradient(
    table: np.ndarray,
    grid: np.ndarray,
    information: np.ndarray,
    parameter: np.ndarray,
    sd: np.ndarray,
    sigma: np.ndarray,
    scores: np.ndarray,
    z: np.ndarray,
    w: np.ndarray,
    kept: np.ndarray,
    g_parameter: np.ndarray,
    g_sd: np.ndarray,
    g_sigma: np.ndarray,
    g_scores: np.ndarray,
    g_z: np.ndarray,
    g_w: np.ndarray,
    g_kept: np.ndarray,
) -> float:
    """The same lines in reverse. Each ``g_`` is the log posterior's gradient in that quantity."""
    v, means, sds, d_means, d_sds, weights = kept[0], kept[1], kept[2], kept[3], kept[4], kept[5]
    a0, a1, a2, a3, node = weights[0], weights[1], weights[2], weights[3], int(weights[4])
    g_later, first, gain = g_kept[0], table.shape[1], 1 / sigma[0] ** 2
    for i in range(len(z) - 1, -1, -1):
        first -= i + 1
        curvature, score = gain * information[i], gain * (scores[i] - information[i] * means[i])
        precision = 1 + sds[i] ** 2 * curvature
        g_v = g_later[i] + g_w[i] * sds[i] - v[i]
        g_score = g_v * sds[i] / precision
        g_z[i] += g_v / math.sqrt(precision)
        g_precision = -(g_score * score + (g_v * z[i] / math.sqrt(precision) + 1) / 2) / precision
        g_mean = g_w[i] - g_score * curvature
        g_own = g_w[i] * v[i] + g_v * score / precision + 2 * g_precision * sds[i] * curvature
        g_scores[i] += g_score * gain
        g_sigma[0] -= 2 * (g_score * score + g_precision * (precision - 1)) / sigma[0]
        g_sd[0] += (g_mean * means[i] + g_own * sds[i]) / sd[0]
        g_parameter[0] += g_mean * d_means[i] + g_own * d_sds[i]
        row = slice(first, first + i)
        r0, r1, r2, r3 = (
            table[node, row],
            table[node + 1, row],
            table[node + 2, row],
            table[node + 3, row],
        )
        along = g_mean * sd[0]
        for j in range(i):
            g_later[j] += along * (a0 * r0[j] + a1 * r1[j] + a2 * r2[j] + a3 * r3[j])
    return 0.0
