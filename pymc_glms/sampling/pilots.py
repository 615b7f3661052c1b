"""Short runs of NUTS, which find the posterior's mass where a mode does not show it.

They have a seed of their own, so the coordinates are the same for any seed of the fit.
"""

from typing import NamedTuple

import numpy as np

from pymc_glms._support.progress import Progress
from pymc_glms.sampling import geometry
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Target

PILOT = Settings(draws=100, tune=150, chains=1, target_accept=0.8, max_treedepth=6)
# It has the sampler's own long paths, which come down from a peak that is far from the mass.
SETTLING = Settings(draws=100, tune=400, chains=1, target_accept=0.8, max_treedepth=10)


class Pilot(NamedTuple):
    """Coordinates that fit the mass, the pilot's draws as unbounded vectors, and the log mass."""

    target: Target
    vectors: np.ndarray
    log_mass: float


def run(target: Target, settings: Settings = PILOT) -> np.ndarray:
    """The points of all its chains."""
    points = target.density.run_nuts(target, settings, 0, Progress())[0]
    return points.reshape(-1, points.shape[-1])


def around_mass(target: Target, runs: int = 2) -> Pilot:
    """Standardised and whitened at the median of a run. Each run gains from the last."""
    for _ in range(runs):
        points = run(target)
        vectors = target.coordinates.unbounded(points)
        # The log of a region's mass is its mean log density plus its entropy.
        log_mass = target.evaluate(points)[0].mean() + np.log(vectors.std(axis=0) + 1e-300).sum()
        target = target.moved_to(np.median(points, axis=0)).restandardised()
        # Beside an edge the curvature may be zero, and only the draws show the width.
        whitened = geometry.whitened(target)
        is_bounded = np.isfinite(whitened.evaluate(whitened.coordinates.axes() / 10)[0]).all()
        target = whitened if is_bounded else target
    return Pilot(target, vectors, log_mass)
