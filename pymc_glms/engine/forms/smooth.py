"""A smooth, with each bend standardised given the smooth's sd."""

from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from pymc_glms._support.lazy import sparse
from pymc_glms.engine import standardise
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.engine.steps import Slot
from pymc_glms.parts.shared.block import Channel
from pymc_glms.parts.smooth import Smooth, splines


@fast_form(Smooth)
def smooth(part: Smooth, program: Program) -> None:
    encoded, count = program.rows[part.key], len(part.line)
    member = part.membership(program.rows)
    if part.line:
        lines = encoded[:, :count] * member[:, None]
        program.add(Summand(part.channel, lines, program.scalars(part.line), block=part.line))
    sds, z, bends = program.scalars(part.sds), program.free(part.bends), program.value(part.bends)
    for at, span in enumerate(part.spans):
        if count == 1:
            matrix, mixing = _as_b_splines(part, encoded[:, 0])
            program.sort_key = encoded[:, 0]
        else:
            matrix, mixing = encoded[:, count:][:, span], np.eye(span.stop - span.start)
        if part.term.by:
            matrix = sparse.diags_array(member).tocsr() @ sparse.csr_array(matrix)
        _add_bends(program, part.channel, matrix, mixing, sds[at], z[span], bends[span])
    program.is_standardised[part.bends.at] = True


def _as_b_splines(part: Smooth, line: np.ndarray) -> tuple[Any, np.ndarray]:
    """A curve's bends as ``matrix @ mixing``, where each row of the matrix has four entries."""
    term, knots = part.term, np.array(part.term.knots)
    x = (line / term.units[0] + term.means[0]) * knots.std() + knots.mean()
    padded = np.pad(knots, 3, mode="edge")
    points = np.convolve(padded[1:-1], np.ones(3) / 3, "valid").clip(knots[0], knots[-1])
    bends = term.detrended(splines.spline_columns(points, knots))[:, 1:]
    mixing = np.linalg.solve(BSpline.design_matrix(points, padded, 3).toarray(), bends)
    return BSpline.design_matrix(x.clip(knots[0], knots[-1]), padded, 3), mixing


def _add_bends(
    program: Program,
    channel: Channel,
    matrix: Any,
    mixing: np.ndarray,
    sd: Slot,
    z: Slot,
    bends: Slot,
) -> None:
    """Add ``matrix @ mixing @ bends`` to a predictor, for bends that are ``Normal(0, sd)``."""
    slope, stiffness = standardise.derivatives(program, channel)
    sigma, variance = standardise.sigma_to_follow(program)
    slope, stiffness = slope * variance, stiffness * variance
    felt = standardise.as_felt(program, channel, matrix)
    products = felt.T @ (sparse.diags_array(stiffness) @ felt)
    # Any rotation of the bends has the same prior. This one makes the data's evidence on each
    # separate, so that each can be standardised by itself.
    information, rotation = np.linalg.eigh(mixing.T @ (products @ mixing))
    at_estimate = slope @ felt + products @ (mixing @ standardise.estimate_of(program, bends))
    scores = standardise.scores_given_earlier(program, channel, felt, stiffness, at_estimate)
    score, rotated = program.new(bends.size), program.new(bends.size)
    program.multiply((mixing @ rotation).T, scores, score)
    evidence = {"score": score, "information": np.maximum(information, 0), "sigma": sigma}
    program.apply(standardise.standardised, rotated, scale=sd, z=z, **evidence)
    program.multiply(rotation, rotated, bends)
    mixed = program.new(len(mixing))
    program.multiply(mixing, bends, mixed)
    program.add(Summand(channel, matrix, mixed))
