"""Groups that the fit never saw: their effects are drawn for predictions, integrated for scores."""

import hashlib
from collections.abc import Callable
from functools import cache

import numpy as np

from pymc_glms._lazy import special, stats
from pymc_glms.design.rows import Rows
from pymc_glms.graph.layout import GroupBlock
from pymc_glms.graph.linear import NewEffects, family_arguments
from pymc_glms.graph.pointwise import evaluate
from pymc_glms.graph.problem import Problem

_PROPOSAL_DEGREES = 4


def population_effects(values: np.ndarray, seed: int) -> NewEffects:
    """Draws of a new group's effects.

    They are seeded by the group's name, so its rows share them in any order, block or call.
    """
    factors: dict[int, np.ndarray] = {}

    def draw(block: GroupBlock, label: str) -> np.ndarray:
        if block.sd.start not in factors:
            factors[block.sd.start] = block.covariance_factor(values)
        digest = int.from_bytes(hashlib.sha256(label.encode()).digest()[:8])
        z = np.random.default_rng([seed, block.sd.start, digest]).normal(
            size=(len(values), block.width)
        )
        return np.einsum("dij,dj->di", factors[block.sd.start], z)

    return draw


def marginal_log_likelihood(problem: Problem, values: np.ndarray, rows: Rows) -> np.ndarray:
    """Each row's log likelihood as (draw, row), with the effects of new groups integrated out.

    New effects add one normal variable to each linear predictor that has them, however many terms
    there are, so the integral usually has one dimension.
    """
    specification, layout = problem.design.specification, problem.layout
    arguments = family_arguments(layout, values, rows)
    variances: dict[tuple[str, int], np.ndarray] = {}
    for block in layout.blocks:
        if (new := rows[block.term.level_key] >= len(block.term.cells)).any():
            loadings = (rows[block.term.design_key] * new[:, None]) @ block.covariance_factor(
                values
            )
            key = block.predictor.parameter, block.output
            variances[key] = variances.get(key, 0) + np.square(loadings).sum(axis=-1)
    conditional = evaluate(specification, "logp", arguments)
    if not variances:
        return conditional
    sds = np.sqrt(list(variances.values()))

    def integrand(z: np.ndarray) -> np.ndarray:
        shifted = arguments | {name: arguments[name].copy() for name, _ in variances}
        for (name, output), shift in zip(variances, sds * z, strict=True):
            np.atleast_3d(shifted[name])[..., output] += shift
        logp = evaluate(specification, "logp", shifted)
        return np.where(np.isnan(logp), -np.inf, logp) - 0.5 * np.square(z).sum(axis=0)

    peak, width = _find_peak(integrand, sds.shape)
    total = np.full(sds.shape[1:], -np.inf)
    for node, log_weight in zip(*_quadrature_rule(len(sds)), strict=True):
        total = np.logaddexp(total, integrand(peak + width * node[:, None, None]) + log_weight)
    return np.where(sds.any(axis=0), total + np.log(width).sum(axis=0), conditional)


@cache
def _quadrature_rule(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread quantiles of a t distribution, weighted to integrate a normal curve exactly."""
    exponent = min(4 + 2 * dimensions, 10)
    shares = stats.qmc.Sobol(dimensions, scramble=False).random_base2(exponent) + 0.5 ** (
        exponent + 1
    )
    nodes = stats.t.ppf(shares, _PROPOSAL_DEGREES)
    log_weights = -stats.t.logpdf(nodes, _PROPOSAL_DEGREES).sum(axis=1)
    return nodes, log_weights - special.logsumexp(log_weights - 0.5 * np.square(nodes).sum(axis=1))


def _find_peak(
    integrand: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method with a trust region, so that the nodes find a sharp likelihood."""
    peak, width, radius = np.zeros(shape), np.ones(shape), np.full(shape, 2.0)
    height = integrand(peak)
    for _ in range(40):
        longest = 0.0
        for axis, unit in enumerate(np.eye(shape[0])[:, :, None, None]):
            probe = 0.01 * width[axis]
            above, below = integrand(peak + probe * unit), integrand(peak - probe * unit)
            with np.errstate(all="ignore"):
                curvature = np.fmax((2 * height - above - below) / probe**2, 1.0)
                step = np.nan_to_num((above - below) / (2 * probe) / curvature)
            width[axis] = np.maximum(curvature**-0.5, 1e-8)
            step = np.clip(step, -radius[axis], radius[axis])
            reached = integrand(peak + step * unit)
            better = reached >= height
            peak[axis] += np.where(better, step, 0.0)
            height = np.where(better, reached, height)
            radius[axis] = np.where(better, 1.5 * radius[axis], np.abs(step) / 3)
            longest = max(longest, float(np.abs(step / width[axis]).max()))
        if longest < 0.2:
            break
    return peak, width
