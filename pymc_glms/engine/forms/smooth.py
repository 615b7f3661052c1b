"""A smooth, whose columns the sampler takes as B-splines where it can."""

from typing import Any

import numpy as np

from pymc_glms._support.lazy import interpolate, sparse
from pymc_glms.engine.forms.gaussian import add_independent
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.parts.smooth import Smooth, splines


@fast_form(Smooth)
def smooth(part: Smooth, program: Program) -> None:
    encoded, by = program.rows[part.key], part.multiplier(program.rows)
    if part.line:
        lines = encoded[:, : len(part.line)] * by[:, None]
        program.add(Summand(part.channel, lines, program.scalars(part.line), block=part.line))
    sds = program.scalars(part.sds)
    if part.term.period:
        return add_independent(program, part, sds[0])
    matrix, mixing = _as_b_splines(part, encoded)
    matrix, program.sort_key = sparse.diags_array(by).tocsr() @ matrix, encoded[:, 0]
    if not part.term.second:
        return add_independent(program, part, sds[0], factors=(matrix, mixing))
    # A surface's blocks are standardised one after another. Then one product serves them all.
    first, coefficients = len(program.summands), program.new(len(mixing))
    for at, span in enumerate(part.spans):
        add_independent(program, part, sds[at], span)
    program.multiply(mixing, program.value(part.effects), coefficients)
    program.summands[first:] = [Summand(part.channel, matrix, coefficients)]


def _as_b_splines(part: Smooth, encoded: np.ndarray) -> tuple[Any, np.ndarray]:
    """The penalised columns as ``matrix @ mixing``. A row of the first has 4 entries, or 16."""
    term, margins = part.term, []
    for at, knots in enumerate(np.array(x) for x in (term.knots, term.second_knots) if x):
        x = (encoded[:, at] / term.units[at] + term.means[at]) * knots.std() + knots.mean()
        padded = np.pad(knots, 3, mode="edge")
        points = np.convolve(padded[1:-1], np.ones(3) / 3, "valid")
        x, points = (values.clip(knots[0], knots[-1]) for values in (x, points))
        at_rows, at_points = (interpolate.BSpline.design_matrix(v, padded, 3) for v in (x, points))
        columns = splines.spline_columns(points, knots)
        margins.append((at_rows, np.linalg.solve(at_points.toarray(), columns)))
    (matrix, mixing), *others = margins
    for rows, second in others:
        i, j = np.indices((len(mixing), len(second))).reshape(2, -1)
        matrix, mixing = matrix[:, i] * rows[:, j], splines.surface_columns(mixing[i], second[j])
    # B-splines add up to one, so their coefficients are centred and detrended as values are.
    return matrix, term.detrended(mixing)[:, len(part.line) :]
