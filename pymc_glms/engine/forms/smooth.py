"""A smooth, whose columns the sampler takes as B-splines where it can."""

from collections.abc import Sequence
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
    matrix, mixing, program.sort_key = _as_b_splines(part, encoded)
    matrix = sparse.diags_array(by).tocsr() @ matrix
    if not part.term.second:
        return add_independent(program, part, sds[0], factors=(matrix, mixing))
    # A surface's blocks are standardised one after another. Then one product serves them all.
    first, coefficients = len(program.summands), program.new(len(mixing))
    for at, span in enumerate(part.spans):
        add_independent(program, part, sds[at], span)
    program.multiply(mixing, program.value(part.effects), coefficients)
    program.summands[first:] = [Summand(part.channel, matrix, coefficients)]


def _as_b_splines(part: Smooth, encoded: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """The penalised columns as ``matrix @ mixing``, and the cell between knots of each row.

    A row of the matrix has 4 entries, or 16.
    """
    term = part.term
    matrix, mixing, cell = _margin(encoded[:, 0] / term.units[0] + term.means[0], term.knots)
    if term.second:
        rows, second, within = _margin(
            encoded[:, 1] / term.units[1] + term.means[1], term.second_knots
        )
        i, j = np.indices((len(mixing), len(second))).reshape(2, -1)
        matrix, mixing = matrix[:, i] * rows[:, j], splines.surface_columns(mixing[i], second[j])
        cell = cell * len(second) + within
    # B-splines add up to one, so their coefficients are centred and detrended as values are.
    return matrix, term.detrended(mixing)[:, len(part.line) :], cell


def _margin(scores: np.ndarray, places: Sequence[float]) -> tuple[Any, np.ndarray, np.ndarray]:
    """The same for one column, which is given in the knots' standard units."""
    knots = np.array(places)
    x, padded = scores * knots.std() + knots.mean(), np.pad(knots, 3, mode="edge")
    points = np.convolve(padded[1:-1], np.ones(3) / 3, "valid")
    x, points = (values.clip(knots[0], knots[-1]) for values in (x, points))
    at_rows, at_points = (interpolate.BSpline.design_matrix(v, padded, 3) for v in (x, points))
    mixing = np.linalg.solve(at_points.toarray(), splines.spline_columns(points, knots))
    return at_rows, mixing, np.searchsorted(knots, x)
