"""The sampler's coordinates."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Coordinates:
    """A point ``z`` stands for the unbounded vector ``centre + rotation @ z``.

    The rotation covers the entries listed in `rotated`. The rest are only shifted.
    """

    centre: np.ndarray
    rotated: np.ndarray
    rotation: np.ndarray

    def __post_init__(self) -> None:
        # Machine code reads these by address.
        for name, dtype in (("centre", float), ("rotated", np.int64), ("rotation", float)):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype=dtype))

    @classmethod
    def plain(cls, centre: np.ndarray) -> "Coordinates":
        """With no rotation."""
        return cls(centre, np.zeros(0), np.zeros((0, 0)))

    def unbounded(self, points: np.ndarray) -> np.ndarray:
        """The vectors that some points stand for."""
        result = points.copy()
        result[..., self.rotated] = points[..., self.rotated] @ self.rotation.T
        return result + self.centre

    def point_at(self, vector: np.ndarray) -> np.ndarray:
        """The point that stands for a vector."""
        point = vector - self.centre
        point[self.rotated] = np.linalg.solve(self.rotation, point[self.rotated])
        return point

    def axes(self) -> np.ndarray:
        """A unit step along each rotated coordinate."""
        steps = np.zeros((len(self.rotated), len(self.centre)))
        steps[np.arange(len(steps)), self.rotated] = 1.0
        return steps
