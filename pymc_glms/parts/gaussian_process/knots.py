"""From a row's point to the knots that carry a process. ``code()`` copies these NumPy functions."""

from typing import Any

import numpy as np


def positions_among(known: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where each point stands among the known ones. Any other stands just past their end."""
    codes = np.unique(np.vstack([known, points]) + 0.0, axis=0, return_inverse=True)[1]
    positions = np.full(len(codes), len(known))
    positions[codes[: len(known)]] = np.arange(len(known))
    return positions[codes[len(known) :]]


def cubic_stencils(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots of a unit grid about each point, four to an axis, and their weights (Keys 1981)."""
    dimensions = steps.shape[1]
    offsets = np.indices([4] * dimensions).reshape(dimensions, -1).T - 1
    cells = np.floor(steps)[:, None] + offsets
    far = np.abs(steps[:, None] - cells)
    weights = np.where(far < 1, 1 - 2.5 * far**2 + 1.5 * far**3, (1 - far) * (2 - far) ** 2 / 2)
    return cells, weights.prod(axis=-1)


def knots_and_weights(knots: np.ndarray, *columns: Any, origin: Any, spacing: float) -> np.ndarray:
    """Each row's knots, then their weights. With no grid, a row's one knot is its own point."""
    points = np.column_stack(columns)
    if not spacing:
        return np.column_stack([positions_among(knots, points), np.ones(len(points))])
    cells, weights = cubic_stencils((points - origin) / spacing)
    fitted = np.round((knots - origin) / spacing)
    positions = positions_among(fitted, cells.reshape(-1, len(columns)))
    return np.hstack([positions.reshape(weights.shape), weights])
