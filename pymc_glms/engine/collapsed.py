"""Effects that are integrated out while the sampler runs, and drawn afterwards.

In a normal model the standardisation of the last group term is exact, so its entries are standard
normal and independent of all others. With them held at zero, the density is the marginal one of the
rest, which has far fewer dimensions.
"""

from dataclasses import replace

import numpy as np

from pymc_glms.engine import normal
from pymc_glms.parts.shared.block import Section
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import geometry
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Density, Target

# In sds. A score or an information that is this nearly right biases nothing that draws can show.
TOLERANCE = 1e-5


def first_entry(problem: Problem, target: Target) -> int | None:
    """Where the entries begin that can be integrated out, if there are too many to rotate."""
    last = [block for block in problem.layout.blocks if len(block)][-1]
    first, coordinates = last.at.start, target.coordinates
    if last.section != Section.GROUP_EFFECTS or not normal.is_plain(problem):
        return None
    if np.any(coordinates.rotated >= first):
        return None
    # Coordinates that were not fitted at a mode fail this, and so does a later part's summand.
    points = np.random.default_rng(0).normal(0, 1.5, (4, problem.layout.size))
    departures = target.evaluate(points)[1] + coordinates.unbounded(points)
    return first if np.all(np.abs(departures[:, first:]) < TOLERANCE) else None


def at_mode(marginal: Density, mode: Target) -> Target:
    """A marginal density, in coordinates that fit it, from the whole density's mode."""
    coordinates, size = mode.coordinates, len(mode.centre) - marginal.n_exact
    if not len(coordinates.rotated) < size <= geometry.MOST_ROTATED:
        return Target(marginal, replace(coordinates, centre=mode.centre[:size]))
    rotation = np.eye(size)  # So few are left that all can be rotated.
    rotation[np.ix_(coordinates.rotated, coordinates.rotated)] = coordinates.rotation
    coordinates = Coordinates(mode.centre[:size], np.arange(size), rotation)
    return geometry.whitened(Target(marginal, coordinates))
