"""The quadratic approximation to the likelihood that group effects are standardised by."""

import numpy as np

from pymc_glms.design.rows import Rows, distinct_rows
from pymc_glms.graph.default_priors import predictor_scale
from pymc_glms.graph.layout import GroupBlock
from pymc_glms.graph.linear import family_arguments, group_contribution
from pymc_glms.graph.pointwise import evaluate
from pymc_glms.graph.problem import Problem
from pymc_glms.sampling.inputs import Arrays


def quadratic_inputs(problem: Problem, rows: Rows, estimate: np.ndarray | None) -> Arrays:
    """The approximation around an estimate. With none, the effects are plainly non-centred.

    In a term's predictor ``eta``, a row's log likelihood has slope ``pull - stiffness * eta``.
    """
    arrays: Arrays = {}
    for position, block in enumerate(problem.layout.blocks):
        pull = stiffness = np.zeros(rows.size)
        if estimate is not None:
            pull, stiffness = _approximate(problem, rows, estimate[None], position)
        arrays |= {f"group{position}.pull": pull, f"group{position}.stiffness": stiffness}
        design, level = rows[block.term.design_key], rows[block.term.level_key]
        for i, j in zip(*np.tril_indices(block.width), strict=True):
            products = stiffness * design[:, i] * design[:, j]
            information = np.bincount(level, products, len(block.term.cells))
            arrays[f"group{position}.H{i}.{j}"] = information.astype(float)
    return arrays


def _approximate(
    problem: Problem, rows: Rows, values: np.ndarray, position: int
) -> tuple[np.ndarray, np.ndarray]:
    layout, block = problem.layout, problem.layout.blocks[position]
    eta, slope, stiffness = _derivatives(problem, rows, values, block)
    if problem.family.has_cutpoints:
        eta = eta - values[0, layout.cutpoints].mean()
    for later in layout.blocks[position + 1 :]:
        if later.predictor is block.predictor and later.output == block.output:
            eta = eta - group_contribution(later, values, rows)[0]
            # Rows that share a finer group's effect say less about this one than their number.
            _, cell = distinct_rows([rows[b.term.level_key] for b in (block, later)], rows.size)
            loadings = rows[later.term.design_key] @ later.covariance_factor(values)[0]
            shared = np.bincount(cell, stiffness * np.square(loadings).sum(axis=1))[cell]
            stiffness = stiffness / (1 + shared)
    return slope + stiffness * eta, stiffness


def _derivatives(
    problem: Problem, rows: Rows, values: np.ndarray, block: GroupBlock
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    name = block.predictor.parameter
    step = 1e-2 * predictor_scale(problem.design, problem.rows, name).unit
    arguments = family_arguments(problem.layout, np.repeat(values, 3, axis=0), rows)
    eta = arguments[name][..., block.output] if block.predictor.several else arguments[name]
    eta += np.array([[-step], [0.0], [step]])
    below, at, above = evaluate(problem.design.specification, "logp", arguments) * rows["weight"]
    with np.errstate(invalid="ignore"):
        slope, stiffness = (above - below) / (2 * step), (2 * at - above - below) / step**2
    usable = np.isfinite(stiffness)
    return eta[1], np.where(usable, slope, 0.0), np.where(usable, np.maximum(stiffness, 0.0), 0.0)
