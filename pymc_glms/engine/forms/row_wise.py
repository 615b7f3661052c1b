"""Parts that change the family's arguments row by row.

The likelihood's step runs their own graph. Here they only supply what that reads.
"""

from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, sparse
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.engine.standardise import (
    add_scores,
    derivatives,
    estimate_of,
    standardised,
)
from pymc_glms.engine.steps import Slot
from pymc_glms.parts.known_errors import KnownErrors
from pymc_glms.parts.missing import MissingSlope, TrueValues, given_measurement
from pymc_glms.parts.nonlinear import Arithmetic

# Far out, a Student-t row's slope is about this over its residual.
HEAVY_TAIL = 4


@fast_form(Arithmetic)
@fast_form(KnownErrors)
def reads_data_alone(part: Arithmetic | KnownErrors, program: Program) -> None:
    """The likelihood finds their arrays among the rows."""


@fast_form(MissingSlope)
def missing_slope(part: MissingSlope, program: Program) -> None:
    slope = program.scalars(part.block)
    program.shared[part.shared_name] = slope[0]
    program.stand_ins.append(Summand(part.channel, program.rows[part.key], slope))


@fast_form(TrueValues)
def true_values(part: TrueValues, program: Program) -> None:
    """The latent noise is partially non-centred, since an outcome may inform it little or much."""
    program.shared[part.sigma_name] = sigma = program.scalars(part.sigma)[0]
    if not (count := len(part.noise)):
        return
    rows, noise = program.rows, program.value(part.noise)
    own = sparse.eye_array(count + 1, count, k=-1, format="csr")[rows[part.uncertain]]
    centre, true = program.new(count), program.new(count)
    for x in program.summands:
        if x.channel == (part.predictor.parameter, 0):
            matrix = own.T @ x.matrix
            program.multiply(matrix if x.means is None else matrix - x.means, x.slot, centre)
    program.apply(
        _standardised_noise,
        noise,
        true,
        z=program.free(part.noise),
        centre=centre,
        sigma=sigma,
        value=own.T @ rows[part.value],
        seen=own.T @ rows[part.seen],
        error=own.T @ rows[part.error],
        **_evidence(part.slopes[0], program, own, true),
    )
    program.add(Summand((part.noise_name, 0), own, noise))
    program.is_local[part.noise.at] = program.is_standardised[part.noise.at] = True


def _evidence(part: MissingSlope, program: Program, own: Any, true: Slot) -> dict[str, Any]:
    """The score and the information of the slope times each true value. `own` maps it to rows."""
    slope, channel = program.value(part.block), part.channel
    found, coefficient = estimate_of(program, true), estimate_of(program, slope)[0]
    gradient, curvature = derivatives(program, channel)
    if program.problem.design.may_have_several_modes:  # A heavy tail has a slope but no curvature.
        curvature = np.maximum(curvature, np.square(gradient) / HEAVY_TAIL)
    program.stand_ins = [x for x in program.stand_ins if x.slot != slope]
    information = own.T @ curvature
    at_estimate = own.T @ gradient + information * coefficient * found
    score = program.new(own.shape[1])
    add_scores(program, channel, own, curvature, at_estimate, score)
    # Any later predictor's true values follow this one's.
    column = program.rows[part.key][:, 0]
    column = column + own @ (found - own.T @ column)
    program.stand_ins.append(Summand(channel, column[:, None], slope))
    program.stand_ins.append(Summand(channel, own * coefficient, true))
    growth = _growth_of_sigma(program)
    return {"slope": slope[0], "score": score, "information": information, "growth": growth}


def _growth_of_sigma(program: Program) -> Slot:
    """The ratio of any sigma to its estimate. The information is divided by its square."""
    growth = program.new(1)
    if program.estimate and "sigma" in program.shared:
        sigma = program.shared["sigma"].reshape(1)
        program.multiply(1 / estimate_of(program, sigma)[:, None], sigma, growth)
    else:
        program.copy(np.ones(1), growth)
    return growth[0]


def _standardised_noise(
    z: Tensor,
    slope: Tensor,
    score: Tensor,
    information: Tensor,
    growth: Tensor,
    **measurement: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The log prior with its Jacobian, the noise, and the true value."""
    mean, sd = given_measurement(**measurement)
    score, information = slope * (score - information * slope * mean), slope**2 * information
    logp, departure = standardised(sd, z, score, information, growth)
    return logp, departure / sd, mean + departure
