"""A group term, with each group's effects standardised given the covariance."""

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.design.rows import distinct_rows
from pymc_glms.engine import loops, standardise
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.parts.groups import GroupEffects, correlations


@fast_form(GroupEffects)
def group_effects(part: GroupEffects, program: Program) -> None:
    rows, width, count = program.rows, part.width, part.count
    columns, level = part.columns(rows), rows[part.term.level_key]
    cells = (
        np.repeat(np.arange(rows.size), width),
        (level[:, None] + count * np.arange(width)).ravel(),
    )
    matrix = sparse.csr_array((columns.ravel(), cells), shape=(rows.size, width * count))
    matrix.eliminate_zeros()
    sds, z, u = program.scalars(part.sds), program.free(part.effects), program.value(part.effects)
    slope, stiffness = standardise.derivatives(program, part.channel)
    sigma, variance = standardise.sigma_to_follow(program)
    slope, stiffness = variance * slope, variance * _discounted(part, program, stiffness)
    felt = standardise.as_felt(program, part.channel, matrix)
    products = felt.T @ (sparse.diags_array(stiffness) @ felt)
    information = np.empty((width, width, count))
    for i, j in np.ndindex(width, width):
        information[i, j] = products.diagonal((j - i) * count)[min(i, j) * count :][:count]
    estimate = standardise.estimate_of(program, u).reshape(width, count)
    at_estimate = slope @ felt + np.einsum("ijg,jg->ig", information, estimate).ravel()
    scores = standardise.scores_given_earlier(program, part.channel, felt, stiffness, at_estimate)
    if width == 1:
        step, own = standardise.standardised, information.ravel()
        program.apply(step, u, scale=sds[0], z=z, score=scores, information=own, sigma=sigma)
    else:
        factor, power = program.new(width, width), np.array([width - 1 + 2 * part.eta])
        arguments = sds, program.free(part.cors), power, factor, program.value(part.cors)
        program.loops(loops.covariance_factor, loops.covariance_factor_gradient, *arguments)
        by_effect = [slot.reshape(width, count) for slot in (scores, z, u)]
        kept = program.new(3, width, width, count), program.new(2, width, count)
        given = factor, sigma.reshape(1), information
        program.loops(loops.effects, loops.effects_gradient, *given, *by_effect, *kept)
        program.inverses[part.cors] = lambda cors: _unbounded_correlations(cors, width)
    program.add(Summand(part.channel, matrix, u))
    if program.sort_key is None:
        program.sort_key = level
    program.is_local[part.effects.at] = program.is_standardised[part.effects.at] = True


def _unbounded_correlations(cors: np.ndarray, width: int) -> np.ndarray:
    factor = correlations.cholesky_factor(cors, width)
    return np.arcsinh(factor / np.diag(factor)[:, None])[np.tril_indices(width, -1)]


def _discounted(part: GroupEffects, program: Program, stiffness: np.ndarray) -> np.ndarray:
    """Rows that share a finer group's effect say less about this one than their number."""
    if program.estimate is None:
        return stiffness
    rows, parts = program.rows, program.problem.parts
    for finer in parts[parts.index(part) + 1 :]:
        if isinstance(finer, GroupEffects) and finer.channel == part.channel:
            _, cell = distinct_rows([rows[x.term.level_key] for x in (part, finer)], rows.size)
            factor = finer.covariance_factor(program.estimate.values)
            variances = np.square(rows[finer.term.design_key] @ factor).sum(axis=1)
            variances *= standardise.as_felt(program, part.channel, np.ones(rows.size)) ** 2
            stiffness = stiffness / (1 + np.bincount(cell, stiffness * variances)[cell])
    return stiffness
