"""Effects that are integrated out while the sampler runs, and drawn afterwards.

In a normal model the standardisation of the last group term is exact, so its entries are standard
normal and independent of all others. With them held at zero, the density is the marginal one of the
rest, which has far fewer dimensions.
"""

from dataclasses import replace
from typing import Any, cast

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


def without_last_effects(problem: Problem, mode: Target) -> Target:
    """The marginal posterior of the other entries, or the same target if there is none."""
    if (first := first_entry(problem, mode)) is None:
        return mode
    # It is only sampled. Whatever reshapes a density is done to the whole one.
    density, coordinates = cast(Density, Collapsed(mode.density, first)), mode.coordinates
    if not len(coordinates.rotated) < first <= geometry.MOST_ROTATED:
        return Target(density, replace(coordinates, centre=mode.centre[:first]))
    rotation = np.eye(first)  # So few are left that all can be rotated.
    rotation[np.ix_(coordinates.rotated, coordinates.rotated)] = coordinates.rotation
    coordinates = Coordinates(mode.centre[:first], np.arange(first), rotation)
    return geometry.whitened(Target(density, coordinates))


class Collapsed:
    """The engine's density of a shorter vector, for which it takes the other entries to be zero."""

    def __init__(self, whole: Any, first: int) -> None:
        self.is_local, self.is_standardised = whole.is_local[:first], whole.is_standardised[:first]
        self.n_exact, self.work = len(whole.is_local) - first, whole.work
        self.evaluate, self.constrain, self.run_nuts = (
            whole.evaluate,
            whole.constrain,
            whole.run_nuts,
        )

    def complete(
        self, points: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
    ) -> np.ndarray:
        vectors = np.empty((len(points), len(self.is_local) + self.n_exact))
        rng.standard_normal(out=vectors)
        vectors[:, : -self.n_exact] = coordinates.unbounded(points)
        return self.constrain(vectors, Coordinates.plain(np.zeros(vectors.shape[1])))
