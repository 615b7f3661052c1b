"""A smooth, whose columns the sampler takes as B-splines where it can."""

from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from pymc_glms._support.lazy import sparse
from pymc_glms.engine.forms.gaussian import add_independent
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.parts.smooth import Smooth, splines


@fast_form(Smooth)
def smooth(part: Smooth, program: Program) -> None:
    encoded, by = program.rows[part.key], part.multiplier(program.rows)
    if part.line:
        lines = encoded[:, : len(part.line)] * by[:, None]
        program.add(Summand(part.channel, lines, program.scalars(part.line), block=part.line))
    sds, factors = program.scalars(part.sds), None
    if len(part.term.units) == 1:
        matrix, mixing = _as_b_splines(part, encoded[:, 0])
        factors, program.sort_key = (sparse.diags_array(by).tocsr() @ matrix, mixing), encoded[:, 0]
    for at, span in enumerate(part.spans):
        add_independent(program, part, sds[at], span, factors)


def _as_b_splines(part: Smooth, line: np.ndarray) -> tuple[Any, np.ndarray]:
    """The penalised columns as ``matrix @ mixing``, with four entries in a row of the first."""
    term, knots = part.term, np.array(part.term.knots)
    x = (line / term.units[0] + term.means[0]) * knots.std() + knots.mean()
    padded = np.pad(knots, 3, mode="edge")
    points = np.convolve(padded[1:-1], np.ones(3) / 3, "valid").clip(knots[0], knots[-1])
    columns = term.detrended(splines.spline_columns(points, knots))[:, len(part.line) :]
    mixing = np.linalg.solve(BSpline.design_matrix(points, padded, 3).toarray(), columns)
    return BSpline.design_matrix(x.clip(knots[0], knots[-1]), padded, 3), mixing
