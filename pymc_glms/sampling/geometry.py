"""Coordinates in which the posterior is close to a standard normal."""

import numpy as np
from scipy import linalg, optimize

from pymc_glms.design.columns import triangular_factor
from pymc_glms.graph.default_priors import intercept_like, outcome_spread, predictor_scale
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import Flat
from pymc_glms.sampling.quadratic import quadratic_inputs
from pymc_glms.sampling.target import Target

# Group effects are rotated too while the whole vector is this short; the cost is its square.
MOST_ROTATED = 128
MOST_ROUNDS = 8


def rough_start(target: Target) -> Target:
    """A first guess from the data's scales alone: a QR of each design, no likelihood."""
    problem, layout = target.problem, target.problem.layout
    ends = [block.effects.stop for block in layout.blocks if block.effects.stop <= MOST_ROTATED]
    centre, rotation = np.zeros(layout.size), np.eye(max([layout.n_summary, *ends]))
    for name, predictor in layout.predictors.items():
        scale = predictor_scale(problem.design, problem.rows, name)
        factor = triangular_factor(problem.rows[predictor.design_key], predictor.means) / scale.unit
        intercepts = intercept_like(predictor)
        width = len(predictor.columns)
        for output, location in enumerate(scale.locations):
            at = layout.coefficients[name].start + output * width + np.arange(width)
            centre[at] = [location * (column in intercepts) for column in predictor.columns]
            priors = [problem.priors[position] for position in at]
            precision = [0 if p == Flat() or problem.r2 else 1 / p.kernel().scale for p in priors]
            root = np.linalg.qr(np.vstack([factor, np.diag(precision).reshape(width, width)]), "r")
            rotation[np.ix_(at, at)] = linalg.solve_triangular(root, np.eye(width))
        for block in layout.blocks:
            if block.predictor is predictor:
                sizes = np.sqrt(np.square(problem.rows[block.term.design_key]).mean(axis=0))
                centre[block.sd] = np.log(0.5 * scale.unit / sizes)
    for parameter in problem.family.parameters:
        if parameter.name in layout.constants:
            spread = parameter.prior is None
            start = (
                np.log(outcome_spread(problem.design, problem.rows))
                if spread
                else parameter.typical
            )
            centre[layout.constants[parameter.name]] = start
    if problem.family.has_cutpoints:
        centre[layout.cutpoints] = _cutpoints_of_shares(problem)
    return target.moved(centre, rotation)


def around_mode(target: Target) -> Target:
    """Centred on the mode and whitened by the curvature there.

    Standardised group effects put the Laplace approximation's determinant into the density, so for
    group scales this is close to the marginal mode, and not at zero.
    """
    layout = target.problem.layout
    for round_number in range(MOST_ROUNDS):
        if layout.blocks and round_number:
            estimate = target.constrain(np.zeros(layout.size))
            target = target.with_inputs(quadratic_inputs(target.problem, target.rows, estimate))
            centre = np.where(np.arange(layout.size) < layout.n_summary, target.centre, 0.0)
            target = target.moved(centre, target.rotation)
        target, stretch = _whiten(target)
        step = _climb(target)
        target = target.moved(target.unconstrained(step), target.rotation)
        if round_number and stretch < 2 and np.abs(step).max() < 0.3:
            break
    return target


def describes_posterior(mode: Target) -> bool:
    """Whether the mode's curvature holds for a step in every direction. In a funnel it fails."""
    origin = np.zeros(len(mode.centre))
    steps = 0.01 * np.eye(len(mode.rotation), len(mode.centre))
    logps, gradients = mode.evaluate(np.vstack([origin, steps, -steps, steps.sum(axis=0)]))
    return bool(np.isfinite(gradients).all() and logps.min() > logps[0] - 1 - 0.01 * len(steps))


def around_draws(target: Target, points: np.ndarray) -> Target:
    """Centred and whitened by an earlier run, which sees the skew that the mode cannot."""
    points = points.reshape(-1, points.shape[-1])
    n_rotated = len(target.rotation)
    if len(points) < 20 * n_rotated or not n_rotated:
        return target
    covariance = np.atleast_2d(np.cov(points[:, :n_rotated], rowvar=False))
    root = np.linalg.cholesky(
        covariance + 1e-4 * (1 + np.trace(covariance) / n_rotated) * np.eye(n_rotated)
    )
    return target.moved(target.unconstrained(np.median(points, axis=0)), target.rotation @ root)


def _cutpoints_of_shares(problem: Problem) -> np.ndarray:
    counts = np.bincount(
        problem.rows["y"].astype(int), minlength=len(problem.design.response.labels)
    )
    cumulative = np.cumsum(counts + 0.5)
    cutpoints = problem.design.specification.link("mu").forward(cumulative[:-1] / cumulative[-1])
    offset = problem.rows[problem.design.predictors["mu"].offset_key].mean()
    return np.concatenate([cutpoints[:1] + offset, np.log(np.diff(cutpoints))])


def _whiten(target: Target) -> tuple[Target, float]:
    """Rotate by the Hessian at the centre, and say by what factor the worst direction changed."""
    step = 1e-4
    probes = step * np.eye(len(target.rotation), len(target.centre))
    _, (above, below) = target.evaluate(np.stack([probes, -probes]))
    with np.errstate(all="ignore"):
        hessian = (below - above)[:, : len(probes)] / (2 * step)
    if not np.isfinite(hessian).all():
        return target, np.inf
    curvatures, directions = np.linalg.eigh(hessian / 2 + hessian.T / 2)
    # Away from the mode a curvature may be negative or nearly zero.
    scales = np.maximum(np.abs(curvatures), 1e-3) ** -0.5
    # The symmetric root keeps each axis near its own parameter, which suits a diagonal mass matrix.
    rotation = target.rotation @ (directions * scales) @ directions.T
    return target.moved(target.centre, rotation), float(np.exp(np.abs(np.log(scales)).max()))


def _climb(target: Target) -> np.ndarray:
    origin = np.zeros(len(target.centre))
    start = float(target.evaluate(origin)[0])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logp, gradient = target.evaluate(point)
        if np.isfinite(logp) and np.isfinite(gradient).all() and logp > start - 1e10:
            return start - float(logp), -gradient
        # A finite wall, which the line search can back away from.
        return 1e10, np.zeros_like(point)

    options = {"maxiter": 100, "gtol": 1e-3, "ftol": 1e-12}
    return optimize.minimize(loss, origin, jac=True, method="L-BFGS-B", options=options).x
