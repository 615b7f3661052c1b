"""Coordinates in which the posterior is close to a standard normal."""

import numpy as np
from scipy import optimize

from pymc_glms.distributions import Domain, Prior
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Density, Target

# Group effects are rotated too while the whole vector is this short; the cost is its square.
MOST_ROTATED = 128
# The search goes on past the first number of rounds only while it still gains height.
USUAL_ROUNDS, MOST_ROUNDS = 8, 60
# The coordinates have settled once whitening changes no scale by this factor, and a climb moves no
# entry by this many sds.
SETTLED_STRETCH, SETTLED_STEP = 2.0, 0.3
# Away from the mode a curvature may be negative or nearly zero, and a step must stay finite.
LEAST_CURVATURE = 1e-3
# Of a peak, as a share of its parameters' sizes. Deep in a funnel's neck there is less.
LEAST_WIDTH = 1e-12
# By its `departure`, a posterior is all but normal below the first, near enough for importance
# sampling below the second, and curved beyond the third.
NORMAL, NEAR_NORMAL, CURVED = 0.02, 0.3, 2.0


def count_bounds(prior: Prior, domain: Domain) -> int:
    """With none, the sampler has the parameter itself; with one, a log; with two, a logit."""
    return 0 if prior.joint else int(np.isfinite(prior.bounds(domain)).sum())


def rough_start(density: Density, vector: np.ndarray) -> Target:
    """Centred on a guess, with steps that are of about the posterior's size."""
    everything = len(vector) <= MOST_ROTATED
    rotated = np.flatnonzero(~density.is_local | (density.is_standardised & everything))
    rotation = density.rough_rotation(rotated)
    if rotation is not None:
        return Target(density, Coordinates(vector, rotated, rotation))
    target = Target(density, Coordinates(vector, rotated, np.eye(len(rotated))))
    return target.moved(rotation=np.diag(_step_sizes(target)))


def _step_sizes(target: Target) -> np.ndarray:
    """Along each axis, a step over which the log density's second difference is about one."""
    axes, height = target.coordinates.axes(), target.evaluate(target.origin)[0]
    sizes, unsettled = np.ones(len(axes)), np.arange(len(axes))
    for _ in range(12):
        falls = _second_differences(target, height, sizes[unsettled, None] * axes[unsettled])
        with np.errstate(all="ignore"):
            sizes[unsettled] *= np.clip(falls**-0.5, 1 / 30, 5)
        unsettled = unsettled[(falls < 0.1) | (falls > 10)]
    return sizes


def _second_differences(target: Target, height: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The size of the log density's second difference over each step from the centre's `height`."""
    with np.errstate(all="ignore"):
        heights = target.evaluate(np.stack([steps, -steps]))[0]
        return np.nan_to_num(np.abs(2 * height - heights.sum(axis=0)), nan=np.inf)


def around_mode(target: Target) -> Target:
    """Centred on the mode and whitened by the curvature there.

    Standardised group effects put the Laplace approximation's determinant into the density, so for
    group scales this is close to the marginal mode, and not at zero.
    """
    highest, rounds_without_gain = target, 0
    for round_number in range(MOST_ROUNDS):
        if round_number:
            target = _settled(target)
        target, stretch = _whiten(target)
        step = climb(target, target.origin)
        target = target.moved_to(step)
        if round_number and stretch < SETTLED_STRETCH and np.abs(step).max() < SETTLED_STEP:
            return target
        rounds_without_gain = 0 if target.height > highest.height + 1 else rounds_without_gain + 1
        highest = target if target.height > highest.height else highest
        if round_number + 1 >= USUAL_ROUNDS and rounds_without_gain > 3:
            break
    # Group terms that imitate each other can keep the rounds from settling, or lead them astray.
    return target if target.height > highest.height - 1 else highest


def _settled(target: Target) -> Target:
    """Restandardised, which is a step of Newton's method for the effects, until they nearly fit.

    A climb from effects that fit badly would raise their sd to make up for it, without limit.
    """
    for _ in range(MOST_ROUNDS):
        before, target = target.height, target.restandardised()
        if not target.height > before + len(target.centre):
            break
    return target


def whitened(target: Target) -> Target:
    """By the curvature at its centre, which need not be a mode."""
    for _ in range(USUAL_ROUNDS):
        target, stretch = _whiten(target)
        if stretch < SETTLED_STRETCH:
            break
    return target


def past_kinks(mode: Target) -> Target:
    """At a kink, as a Laplace prior has, the curvature is huge. Whole steps see the true width."""
    axes, height = mode.coordinates.axes(), mode.evaluate(mode.origin)[0]
    for _ in range(USUAL_ROUNDS):
        hessian = curvature(mode, axes, step=1.0)
        if not np.isfinite(hessian).all():
            break
        directions = np.linalg.eigh(hessian)[1]
        falls = _second_differences(mode, height, directions.T @ axes)
        if not np.any(falls < 0.5):
            break
        scales = np.where(falls < 0.5, np.maximum(falls, LEAST_CURVATURE) ** -0.5, 1.0)
        mode = mode.moved(rotation=mode.coordinates.rotation @ (directions * scales) @ directions.T)
    return mode


def is_peak(end: Target) -> bool:
    """Whether a climb came to rest at a mode, and not in a funnel's neck or against an edge."""
    steps = 0.01 * end.coordinates.axes()
    logps, gradients = end.evaluate(np.vstack([end.origin, steps, -steps, steps.sum(axis=0)]))
    is_at_rest = np.isfinite(gradients).all() and np.abs(gradients[0]).max() < 1
    is_smooth = logps.min() > logps[0] - 1 - 0.01 * len(steps)
    return bool(is_at_rest and is_smooth and not _is_pinched(end.coordinates))


def _is_pinched(coordinates: Coordinates) -> bool:
    """Whether some direction is so narrow that only rounding stopped the climb."""
    rotation, centre = coordinates.rotation, coordinates.centre[coordinates.rotated]
    sizes = np.maximum(np.abs(centre), np.linalg.norm(rotation, axis=1))
    return bool(np.any(np.linalg.svd(rotation / sizes[:, None], compute_uv=False) < LEAST_WIDTH))


def departure(mode: Target) -> float:
    """How far the posterior departs from its normal approximation: 0 if it is normal.

    In the worst tenth of that approximation, the log density is lower or higher by this times
    ``1 + sqrt(dimensions)``. Standardised entries are near normal by construction, so are left out.
    """
    axes = mode.coordinates.axes()[~mode.density.is_standardised[mode.coordinates.rotated]]
    scores = np.random.default_rng(0).normal(size=(100, len(axes)))
    shortfalls = mode.height - np.square(scores).sum(axis=1) / 2 - mode.evaluate(scores @ axes)[0]
    tenths = np.quantile(np.nan_to_num(shortfalls, nan=np.inf), [0.1, 0.9], method="higher")
    return float(np.abs(tenths).max() / (1 + np.sqrt(len(axes))))


def around_draws(target: Target, points: np.ndarray) -> Target:
    """Centred and whitened by an earlier run, which sees the skew that the mode cannot."""
    points, coordinates = points.reshape(-1, points.shape[-1]), target.coordinates
    count = len(coordinates.rotated)
    if len(points) < 20 * count or not count:
        return target
    covariance = np.atleast_2d(np.cov(points[:, coordinates.rotated], rowvar=False))
    root = np.linalg.cholesky(
        covariance + 1e-4 * (1 + np.trace(covariance) / count) * np.eye(count)
    )
    centre = coordinates.unbounded(np.median(points, axis=0))
    return target.moved(centre=centre, rotation=coordinates.rotation @ root)


def curvature(target: Target, directions: np.ndarray, step: float = 1e-4) -> np.ndarray:
    """Minus the second derivatives at the centre, along some directions."""
    _, (above, below) = target.evaluate(np.stack([step * directions, -step * directions]))
    with np.errstate(all="ignore"):
        hessian = (below - above) @ directions.T / (2 * step)
        return hessian / 2 + hessian.T / 2


def climb(target: Target, start: np.ndarray) -> np.ndarray:
    """A point at a peak, uphill from `start`."""
    height = float(target.evaluate(start)[0])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logp, gradient = target.evaluate(point)
        if np.isfinite(gradient).all() and height - 1e10 < logp < np.inf:
            return height - float(logp), -gradient
        # A finite wall, which the line search can back away from.
        return 1e10, np.zeros_like(point)

    options = {"maxiter": 100, "gtol": 1e-3, "ftol": 1e-12}
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x


def _whiten(target: Target) -> tuple[Target, float]:
    """Rotate by the Hessian at the centre, and say by what factor the worst direction changed."""
    hessian = curvature(target, target.coordinates.axes())
    if not np.isfinite(hessian).all():
        return target, np.inf
    curvatures, directions = np.linalg.eigh(hessian)
    scales = np.maximum(np.abs(curvatures), LEAST_CURVATURE) ** -0.5
    # The symmetric root keeps each axis near its own parameter, which suits a diagonal mass matrix.
    rotation = target.coordinates.rotation @ (directions * scales) @ directions.T
    if not np.linalg.slogdet(rotation).sign:  # Deep in a funnel's neck, rounding flattens it.
        return target, np.inf
    return target.moved(rotation=rotation), float(np.exp(np.abs(np.log(scales)).max(initial=0.0)))
