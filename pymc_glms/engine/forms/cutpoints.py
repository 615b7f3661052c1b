"""Cutpoints, alone or together with the slopes under the prior ``R2``."""

import math
from functools import cache
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.engine.forms.coefficients import add_slopes
from pymc_glms.engine.program import Program, Summand, beyond, fast_form
from pymc_glms.engine.steps import Slot, Step
from pymc_glms.families.links import Link
from pymc_glms.parts.cutpoints import MAIN, Cutpoints
from pymc_glms.parts.r2 import R2Cutpoints, R2Slopes


@fast_form(Cutpoints)
def cutpoints(part: Cutpoints, program: Program) -> None:
    value = _shared_by_all_rows(part, program)
    if part.prior.joint:
        arguments = value, np.array(list(part.prior.arguments.values())), value.gradient
        program.forward.append(Step(_log_mv_student, arguments))


@fast_form(R2Slopes)
def r2_slopes(part: R2Slopes, program: Program) -> None:
    """The cutpoints add the joint density."""
    program.copy(program.free(part.slopes), program.value(part.slopes))
    add_slopes(part, program, program.value(part.slopes))


@fast_form(R2Cutpoints)
def r2_cutpoints(part: R2Cutpoints, program: Program) -> None:
    slopes = part.coefficients
    program.apply(
        _r2_density(part.link),
        slopes=program.value(slopes.slopes),
        cutpoints=_shared_by_all_rows(part, program),
        covariance=slopes.covariance,
        power=np.array(slopes.nu + len(slopes.slopes) + len(part.block)),
    )


def _shared_by_all_rows(part: Cutpoints, program: Program) -> Slot:
    """The cutpoints' values, with their prior unless it is a joint one."""
    block, count = part.block, len(part.block)
    raw = _in_order(part, program) if part.ordered else program.free(block)
    value = program.value(block)
    if part.prior.joint:
        program.copy(raw, value)
    else:
        program.scalars(block, raw)
    program.shared["cutpoints"] = value
    program.stand_ins.append(Summand(MAIN, np.full((program.rows.size, count), -1 / count), value))
    return value


def _in_order(part: Cutpoints, program: Program) -> Slot:
    """The first cutpoint, and each later one above the last by the exponential of an entry."""
    block, count, free = part.block, len(part.block), program.free(part.block)
    gaps, rising = program.new(count), program.new(count)
    program.copy(free[:1], gaps[:1])
    if count > 1:
        program.apply(beyond, gaps[1:], raw=free[1:], bound=np.zeros(count - 1), side=np.array(1.0))
    # Below an upper bound, a larger unbounded value is a smaller cutpoint.
    lower, upper = part.bounds
    sign = -1 if np.isfinite(upper) and np.isinf(lower) else 1
    program.multiply(sign * np.tri(count), gaps, rising)

    def unbounded(values: np.ndarray) -> np.ndarray:
        raw = sign * block.unbounded(values)
        return np.append(raw[0], np.log(np.diff(raw)))

    program.inverses[block] = unbounded
    return rising


def _log_mv_student(values: np.ndarray, arguments: np.ndarray, gradient: np.ndarray) -> float:
    """Up to a constant, as a loop for the sampler. The scale matrix is ``sigma**2 (I + 1) / 2``."""
    nu, mu, sigma, count = arguments[0], arguments[1], arguments[2], len(values)
    total, squares = 0.0, 0.0
    for value in values:
        total += (value - mu) / sigma
        squares += ((value - mu) / sigma) ** 2
    distance = 2 * (squares - total**2 / (count + 1))
    for at in range(count):
        pull = (values[at] - mu) / sigma - total / (count + 1)
        gradient[at] -= 2 * (nu + count) / (nu + distance) * pull / sigma
    return -(nu + count) / 2 * math.log1p(distance / nu)


@cache
def _r2_density(link: Link) -> Any:
    def density(
        slopes: Tensor, cutpoints: Tensor, covariance: Tensor, power: Tensor
    ) -> tuple[Tensor]:
        log_sd = 0.5 * pt.log1p((slopes[:, None] * covariance * slopes).sum())
        return (link.log_slope(cutpoints * pt.exp(-log_sd)).sum() - power * log_sd,)

    return density
