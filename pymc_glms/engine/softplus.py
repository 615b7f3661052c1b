"""An sd that may be near zero, sampled as ``knee * softplus(x)`` in place of ``exp(x)``.

The log of such an sd has a long flat tail on the left, which NUTS crosses slowly, and a wall on the
right, where it diverges. The softplus is the exponential below its knee, and straight above it.
"""

import numpy as np

from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.parts.shared.block import Section
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Target

# So many sds above the mode, a normal's log density has fallen by 8. Further than this is a wall.
PROBE, WALL = 4, 10
# In posterior sds of the parameter itself.
KNEE = 0.7


def above(raw: Tensor, bound: Tensor, knee: Tensor) -> tuple[Tensor, Tensor]:
    """The log Jacobian of getting a value above a bound from `raw`, and that value."""
    return -pt.softplus(-raw), bound + knee * pt.softplus(raw)


def knees_at(problem: Problem, mode: Target) -> tuple[np.ndarray, Coordinates]:
    """Each entry's knee, or infinity to keep its log; and the mode's coordinates with those."""
    knees, rotated = np.full(problem.layout.size, np.inf), mode.coordinates.rotated
    centre, rotation = mode.centre.copy(), mode.coordinates.rotation.copy()
    for row in np.flatnonzero(np.isin(rotated, _logs_of_scales(problem))):
        at, sd = rotated[row], np.linalg.norm(rotation[row])
        probe = mode.origin
        probe[rotated] = PROBE * rotation[row] / sd
        if mode.height - mode.evaluate(probe)[0] > WALL:
            knees[at], height = KNEE * sd * np.exp(centre[at]), 1 / (KNEE * sd)
            slope = -np.expm1(-height)  # Of the softplus, where it has that height.
            centre[at], rotation[row] = height + np.log(slope), rotation[row] * height / slope
    return knees, Coordinates(centre, rotated, rotation)


def _logs_of_scales(problem: Problem) -> list[int]:
    """Not of coefficients or length scales, whose ridges tend to be straight in their logs."""
    return [
        at
        for block in problem.layout.blocks
        if block.section in (Section.CONSTANTS, Section.SCALES)
        if block.domain == "positive" and not block.is_shape
        for at, prior in block.scalar_priors()
        if prior.bounds(block.domain)[1] == np.inf
    ]
