"""A model's log posterior, ready to evaluate in the sampler's coordinates."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from pymc_glms._support.parallel import map_in_order
from pymc_glms._support.progress import Progress
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.settings import Settings

type Points = tuple[np.ndarray, dict[str, np.ndarray]]  # As (chain, draw, entry), with statistics.

DRAWS_AT_ONCE = 100


class Density(Protocol):
    """The log posterior of an unbounded vector, up to a constant. Each path supplies one.

    For a formula's model, a parameter with a prior of its own stands at its place in the layout, on
    the scale of `Block.unbounded`.

    Attributes
    ----------
    n_exact
        How many entries are integrated out, and so left off the vector's end. They are standard
        normal and independent of the rest, and `constrain` takes vectors with or without them.
    work
        How many numbers one evaluation touches: a measure of its time on any machine.
    """

    n_exact: int
    work: int

    @property
    def is_local(self) -> np.ndarray:
        """The entries that are too many to rotate, such as group effects."""

    @property
    def is_standardised(self) -> np.ndarray:
        """The entries that are near standard normal, and whose meaning `restandardised` changes."""

    def evaluate(
        self, points: np.ndarray, coordinates: Coordinates
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log density and its gradient, for points given as (point, entry)."""

    def constrain(self, points: np.ndarray, coordinates: Coordinates) -> np.ndarray:
        """The parameters, as they are reported."""

    def vector_at(self, values: np.ndarray) -> np.ndarray:
        """The vector for some reported parameters. Standardised entries are left at zero."""

    def rough_rotation(self, rotated: np.ndarray) -> np.ndarray | None:
        """A guess at the posterior's shape that needs no evaluation, if there is one."""

    def restandardised(self, target: "Target") -> "Target":
        """With the standardised entries fitted to the likelihood's shape at the centre."""

    def with_rows(self, powers: np.ndarray | bool) -> "Density":
        """With each row's likelihood raised to a power. The vector keeps its meaning."""

    def for_sampling(self, mode: "Target") -> "Target":
        """The same posterior in the form that is quickest to sample, whose vector may differ."""

    def run_nuts(self, target: "Target", settings: Settings, seed: int, bar: Progress) -> Points:
        """One run of the sampler."""


@dataclass(frozen=True)
class Target:
    """A density in some coordinates."""

    density: Density
    coordinates: Coordinates

    @property
    def centre(self) -> np.ndarray:
        """The unbounded vector at the origin."""
        return self.coordinates.centre

    @property
    def origin(self) -> np.ndarray:
        """The point at the centre."""
        return np.zeros(len(self.centre))

    @property
    def height(self) -> float:
        """The log density at the centre, or minus infinity if no climb could start there."""
        logp, gradient = self.evaluate(self.origin)
        return float(logp) if np.isfinite(logp) and np.isfinite(gradient).all() else -np.inf

    def moved(self, **changes: np.ndarray) -> "Target":
        """With another centre or rotation."""
        return replace(self, coordinates=replace(self.coordinates, **changes))

    def moved_to(self, point: np.ndarray) -> "Target":
        """Centred on one of its points."""
        return self.moved(centre=self.coordinates.unbounded(point))

    @np.errstate(over="ignore", invalid="ignore")  # A climb may end where everything overflows.
    def restandardised(self) -> "Target":
        """See `Density`."""
        return self.density.restandardised(self) if self.density.is_standardised.any() else self

    def with_rows(self, powers: np.ndarray | bool) -> "Target":
        """See `Density`."""
        return replace(self, density=self.density.with_rows(powers))

    def evaluate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density and its gradient at each point."""
        flat = points.reshape(-1, len(self.centre))
        logps, gradients = self.density.evaluate(flat, self.coordinates)
        return logps.reshape(points.shape[:-1]), gradients.reshape(points.shape)

    def constrain(self, points: np.ndarray) -> np.ndarray:
        """The parameters, as they are reported, at each point."""
        values = self.density.constrain(points.reshape(-1, len(self.centre)), self.coordinates)
        return values.reshape(*points.shape[:-1], -1)

    def draws_at(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The parameters at each point, with any that were integrated out drawn given it."""
        if not (n_exact := self.density.n_exact):
            return self.constrain(points)
        flat, whole = points.reshape(-1, len(self.centre)), np.pad(self.centre, (0, n_exact))
        values, completed = np.empty((len(flat), len(whole))), self.moved(centre=whole)

        def fill(start: int, rng: np.random.Generator) -> None:
            some = slice(start, start + DRAWS_AT_ONCE)
            effects = rng.standard_normal((len(flat[some]), n_exact))
            values[some] = completed.constrain(np.hstack([flat[some], effects]))

        starts = range(0, len(flat), DRAWS_AT_ONCE)
        batches = list(zip(starts, rng.spawn(len(starts)), strict=True))
        list(map_in_order(lambda batch: fill(*batch), batches))
        return values.reshape(*points.shape[:-1], -1)

    def initial_point(self, seed: Any) -> np.ndarray:
        """A point about a posterior sd from the centre, or nearer if the density collapses."""
        point = np.random.default_rng(seed).uniform(-2, 2, len(self.centre))
        floor = self.evaluate(self.origin)[0] - 5 * len(point) - 10
        nearer = (point * 0.5**halvings for halvings in range(12))
        return next((x for x in nearer if self.evaluate(x)[0] > floor), self.origin)
