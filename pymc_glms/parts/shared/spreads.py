"""A column's step: a typical change in it, by itself or adjusted for the other columns.

Steps are continuous in the data, so values that differ by rounding count as ties.
"""

import numpy as np

from pymc_glms._support import weighted
from pymc_glms.design.columns import triangular_factor

_TO_SD = 1.88  # A normal's sd, over the geometric mean of its distances from the median.
_SLACK = 1e-9  # So that rounding cannot move a quantile where the weights balance exactly.


def step(values: np.ndarray, weights: np.ndarray) -> float:
    """A typical change in a column, which neither outliers nor ties can distort.

    It is the sd of a normal column, the distance between an indicator's two values, and the size of
    a constant.
    """
    distances = np.abs(values - weighted.quantile(values, weights, 0.5 - _SLACK))
    return _typical(distances, weights) or float(abs(values[0])) or 1.0


def _typical(distances: np.ndarray, weights: np.ndarray) -> float:
    """The geometric mean of some distances, in which those that are next to nothing fade out."""
    if not (greatest := distances.max()):
        return 0.0
    shares = np.maximum(distances / greatest, 1e-30)
    negligible = max(1e-3 * weighted.quantile(shares, weights, 7 / 8 - _SLACK), 1e-11)
    counted = weights / (1 + (negligible / shares) ** 4)
    return float(greatest * min(_TO_SD * np.exp(np.average(np.log(shares), weights=counted)), 1))


def partial_steps(
    matrix: np.ndarray, weights: np.ndarray, variances: np.ndarray | float = 0.0
) -> np.ndarray:
    """For each column, a typical change in it, adjusted for the other columns.

    Least squares estimates a coefficient as ``contrast @ y``. For a lone indicator the contrast's
    absolute values add up to two over the step, however rare it is. Any excess over that is
    extrapolation, and is added to the step's inverse. So the step of a year beside its square is
    tiny, and that coefficient may be huge.

    Given the outcomes' `variances`, in units, a step is also at most half the inverse of the
    estimate's standard error. A column that those before it reproduce exactly gets NaN.
    """
    steps = np.full(matrix.shape[1], np.nan)
    factor = triangular_factor(matrix, np.zeros(len(steps)), weights)
    sizes = np.linalg.norm(factor, axis=0) + 1e-300
    # With a tiny ridge, each diagonal entry is a column's distance from those before it.
    factor = np.linalg.qr(np.vstack([factor / sizes, 1e-14 * np.eye(len(sizes))]), "r")
    kept = np.flatnonzero(np.abs(np.diag(factor)) > 1e-12)
    if len(kept) < len(steps):
        matrix, factor = matrix[:, kept], np.linalg.qr(factor[:, kept], "r")
    root = np.linalg.inv(factor) / sizes[kept, None]  # Of the estimates' covariance.
    if np.square(weights @ matrix @ root).sum() > (1 - 1e-6) * weights.sum():
        own = [step(values, weights) for values in matrix.T]
    else:  # No columns add up to a constant, so a slope is measured from zero.
        own = [_typical(np.abs(values), weights) for values in matrix.T]
    is_slope, inflation = np.ptp(matrix, axis=0) > 0, np.ones(len(own))
    inflation[is_slope] = prior_inflation(root[is_slope] @ root[is_slope].T)
    for at, row in enumerate(root @ root.T):
        contrast = weights * (matrix @ row)
        reach = max(1 / own[at], np.abs(contrast).sum() - 1 / own[at]) * inflation[at]
        steps[kept[at]] = 1 / max(reach, 2 * np.sqrt(np.sum(variances * contrast**2)))
    return steps


def prior_inflation(covariance: np.ndarray) -> np.ndarray:
    """By what factor to widen each prior, for estimates with a covariance of this shape.

    Sixty levels' coefficients all move with their baseline. Sixty priors would each pull a little
    on it, and together a lot. Widened like this, they pull about as hard as four.
    """
    sds = np.sqrt(np.diag(covariance))
    with_others = np.square(covariance / sds / sds[:, None]).sum(axis=1) - 1
    return np.sqrt(np.maximum(with_others, 1))
