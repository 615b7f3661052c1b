"""Coefficients with a learned scale, in coordinates that are near normal whatever the data.

The non-centred form is ``u = scale * v`` with ``v ~ Normal(0, 1)``. It samples badly when the data
say much about ``u``, as the centred form does when they say little. Suppose that the log likelihood
is about ``score * u - information * u**2 / 2``. Then ``v``, given everything else, is normal with
precision ``P = 1 + scale**2 * information`` and mean ``scale * score / P``. The sampler's ``z`` is
``v`` standardised by that normal. The change of variables is exact, so a poor approximation can
cost speed but never changes the posterior. It is the partial non-centring of Papaspiliopoulos,
Roberts and Sköld (2007), with the weight set by the likelihood's curvature.

A normal likelihood's score and information are exactly some constants over ``sigma**2``. Where they
follow sigma, the last group term's ``z`` is standard normal and independent of all else, as if the
effects had been integrated out. So no funnel opens as sigma nears zero.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pt, sparse
from pymc_glms.engine.program import Program
from pymc_glms.engine.steps import Slot
from pymc_glms.families.links import IDENTITY
from pymc_glms.parts.residuals import Units
from pymc_glms.parts.shared.block import Channel
from pymc_glms.problem.conditionals import innovation_filter


def derivatives(program: Program, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """Each row's slope and curvature. With no estimate they are zero: the non-centred form."""
    if program.estimate is None:
        return np.zeros(program.rows.size), np.zeros(program.rows.size)
    return program.estimate.derivatives(channel)


def whitened(program: Program, channel: Channel, matrix: Any) -> Any:
    """The columns to which those derivatives apply: in a series, the columns' innovations."""
    problem, name = program.problem, channel[0]
    if program.estimate is None or problem.series is None or name == "sigma":
        return matrix
    values = program.estimate.values
    innovations = innovation_filter(problem, values)
    if name == "mu":
        return innovations @ matrix
    # A curve's slope comes before the filter, and the derivatives already have each row's own.
    slope = problem.likelihood.evaluate(
        f"slope:{name}", problem.arguments(values[None], program.rows)
    )
    slope = np.nan_to_num(slope[0][0])
    undone = np.divide(1, slope, out=np.zeros(len(slope)), where=np.abs(slope) > 1e-100)
    return sparse.diags_array(undone) @ innovations @ sparse.diags_array(slope) @ matrix


def sigma_to_follow(program: Program, matrices: Sequence[Any]) -> tuple[Slot, float]:
    """The sd of errors about the one predictor, and its square at the estimate; or else ones.

    The information in the matrices' columns is inversely proportional to its square.
    """
    problem = program.problem
    is_plain = all(part is problem.series for part in problem.likelihood.derived)
    if (
        "sigma" not in program.shared
        or problem.likelihood.links != {"mu": IDENTITY}
        or not is_plain
    ):
        return _one(program), 1.0
    sigma = program.shared["sigma"]
    if "ar" in program.shared:
        sigma = _under_autoregression(program, sigma, matrices)
    return sigma, float(estimate_of(program, sigma)) ** 2


def _under_autoregression(program: Program, sigma: Slot, matrices: Sequence[Any]) -> Slot:
    """As ``ar`` nears one, a series says ever less about a column that is constant within it."""
    assert program.problem.series
    units, ar = program.problem.series.units(program.rows), program.shared["ar"].reshape(1)
    lagged, inner = np.mean([_quadratic_in_ar(matrix, units) for matrix in matrices], axis=0)
    result = program.new(1)
    program.apply(
        _effective_sigma, result, sigma=sigma.reshape(1), ar=ar, lagged=lagged, inner=inner
    )
    return result[0]


def _quadratic_in_ar(matrix: Any, units: Units) -> np.ndarray:
    """For steps of one, the terms of the innovations' sum of squares, as shares of the columns'."""
    ordered, follows = sparse.csr_array(matrix)[units.order], units.follows[1:]
    earlier, later, squares = ordered[:-1][follows], ordered[1:][follows], ordered.power(2).sum()
    inner = earlier.power(2).sum() + later.power(2).sum() - squares
    return np.array([(earlier * later).sum(), inner]) / (squares or 1.0)


def _effective_sigma(
    sigma: Tensor, ar: Tensor, lagged: Tensor, inner: Tensor
) -> tuple[Tensor, Tensor]:
    return pt.zeros_like(ar), sigma / pt.sqrt(1 - 2 * lagged * ar + inner * pt.sqr(ar))


def _one(program: Program) -> Slot:
    """As a slot, so that one compiled step serves whether or not it follows sigma."""
    one = program.new(1)
    program.copy(np.ones(1), one)
    return one[0]


def estimate_of(program: Program, slot: Slot) -> np.ndarray:
    """A slot's entries at the estimate."""
    if program.estimate is None:
        return np.zeros(slot.shape)
    return slot.of(program.estimate.workspace)


def add_scores(
    program: Program,
    channel: Channel,
    matrix: Any,
    curvature: np.ndarray,
    at_estimate: np.ndarray,
    target: Slot,
    basis: np.ndarray | None = None,
) -> None:
    """Write the scores of ``matrix @ basis``, which follow the predictor's earlier summands.

    The matrix has been `whitened`.
    """
    if program.estimate is None:
        return
    weighted = (sparse.diags_array(curvature) @ matrix).T
    constant = np.array(at_estimate)
    for summand in (*program.summands, *program.stand_ins):
        if summand.channel == channel:
            coupling = weighted @ whitened(program, channel, summand.matrix)
            if summand.means is not None:
                ones = whitened(program, channel, np.ones(program.rows.size))
                coupling = coupling - np.outer(weighted @ ones, summand.means)
            coupling = coupling if basis is None else basis.T @ coupling
            constant += coupling @ estimate_of(program, summand.slot)
            program.multiply(-coupling, summand.slot, target)
    program.copy(constant, target)


def standardised(
    scale: Tensor, z: Tensor, score: Tensor, information: Tensor, sigma: Tensor
) -> tuple[Tensor, Tensor]:
    """The log prior with its Jacobian, and the coefficient."""
    gain = scale / pt.sqr(sigma)
    precision = 1 + scale * gain * information
    v = gain * score / precision + z / pt.sqrt(precision)
    return -0.5 * (pt.sqr(v) + pt.log(precision)), scale * v
