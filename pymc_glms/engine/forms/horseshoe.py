"""Slopes under the horseshoe, each standardised given its own scale."""

import numpy as np

from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.engine.forms.coefficients import add_intercept
from pymc_glms.engine.forms.gaussian import add_independent
from pymc_glms.engine.program import Program, fast_form
from pymc_glms.parts.horseshoe import ShrunkSlopes, slope_scale


@fast_form(ShrunkSlopes)
def shrunk_slopes(part: ShrunkSlopes, program: Program) -> None:
    add_intercept(part, program)
    scale = program.new(part.count)
    program.apply(
        _scale,
        scale,
        local=program.scalars(part.local),
        tau=program.scalars(part.tau)[0],
        slab=program.scalars(part.slab)[0],
        sigma=program.value(part.sigma)[0] if part.sigma else np.array(1.0),
        step=part.steps,
    )
    add_independent(program, part, scale)
    program.is_local[part.slopes.at] = program.is_local[part.local.at] = True


def _scale(
    local: Tensor, tau: Tensor, slab: Tensor, sigma: Tensor, step: Tensor
) -> tuple[Tensor, Tensor]:
    return pt.zeros_like(local), slope_scale(local, tau, slab, sigma, pt) / step
