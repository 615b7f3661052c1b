"""The columns of a smooth. These functions use NumPy alone, because ``GLM.code()`` copies them."""

from typing import Any

import numpy as np


def close_gaps(x: np.ndarray, edges: Any, moves: Any) -> np.ndarray:
    """Bring far values nearer. The edges of each vast gap move, and all else moves with them."""
    return x + np.interp(x, edges, moves)


def spline_columns(x: np.ndarray, knots: Any) -> np.ndarray:
    """A straight line, then a natural cubic spline's penalised basis. Each is about 1 in size."""
    at = (np.array(knots) - np.mean(knots)) / np.std(knots)
    u = (x - np.mean(knots)) / np.std(knots)
    lines = np.vander(at, 2)
    not_lines = np.linalg.qr(lines, mode="complete")[0][:, 2:]
    cubes = np.abs(at[:, None] - at) ** 3 @ not_lines
    whitening = np.linalg.inv(np.linalg.cholesky(not_lines.T @ cubes)).T
    trend = np.linalg.lstsq(lines, cubes)[0]
    size = np.linalg.norm((cubes - lines @ trend) @ whitening) / np.sqrt(len(at))
    # Beyond the knots the spline is straight. Its cubes would cancel there, and lose their digits.
    inside = np.clip(u, at[0], at[-1])
    apart = inside[:, None] - at
    cubic = np.abs(apart) * apart * (apart + 3 * (u - inside)[:, None])
    basis = cubic @ (not_lines @ whitening / size) - np.vander(u, 2) @ (trend @ whitening / size)
    return np.column_stack([u, basis])


def periodic_columns(x: np.ndarray, period: float, waves: int) -> np.ndarray:
    """Sines and cosines that fit into the period. A wave bends by the square of its frequency."""
    frequencies = np.arange(1, waves + 1)
    angles = np.outer(2 * np.pi * (x / period % 1), frequencies)
    return np.hstack([np.sin(angles) / frequencies**2, np.cos(angles) / frequencies**2])


def surface_columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The products of two splines: three lines, then the bases of each and of both."""
    x, x_basis, z, z_basis = first[:, :1], first[:, 1:], second[:, :1], second[:, 1:]
    both = (x_basis[:, :, None] * z_basis[:, None]).reshape(len(x), -1)
    return np.hstack([x, z, x * z, x_basis, x_basis * z, z_basis, z_basis * x, both])


def detrend(columns: np.ndarray, means: Any, trends: Any, units: Any) -> np.ndarray:
    """Centre the columns, take the lines out of the basis, and give each line its own unit."""
    lines, basis = np.hsplit(columns - means, [len(units)])
    trends = np.reshape(trends, (len(units), basis.shape[1]))
    return np.hstack([lines * units, basis - lines @ trends])
