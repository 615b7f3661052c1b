"""Integrals over standard normal variables, in every draw and row at once.

No fixed rule is both quick for a near-normal integrand and right for a sharp one. So a few pilot
draws are integrated thoroughly, and the rest get the smallest rule that agrees on those.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from pymc_glms._support.lazy import special, stats
from pymc_glms.posterior.draws import BATCH_CELLS

MOST_NODES = 5000
# With more variables than this, a grid has too many nodes.
MOST_ON_A_GRID = 3
# The relative error that is allowed, and how far a grid reaches, by the number of variables.
TOLERANCES, REACHES = (1e-7, 1e-5, 3e-4, 2e-3), (37, 12, 7)
# Errors of one sign add up over a table's rows, so their mean has a limit of its own.
MOST_BIAS = 1e-3
# Past this many variables, finding their correlations would cost more than the integral.
MOST_CORRELATED = 12
MOST_SWEEPS = 40
ROUGHLY = 0.05

# From the variables, as (variable, draw, row), to values as (draw, row, ...).
type Function = Callable[[np.ndarray], np.ndarray]
# The function for some of the draws, which may repeat.
type Integrand = Callable[[np.ndarray | slice], Function]


class Rule(NamedTuple):
    """Nodes as (node, variable), with weights that add up to one."""

    nodes: np.ndarray
    weights: np.ndarray


def extreme_draws(values: np.ndarray) -> np.ndarray:
    """The two draws where some row's value, from (draw, row), is most above its usual one."""
    return np.argsort((values - values.mean(axis=0)).max(axis=1))[-2:]


def expectation(
    integrand: Integrand,
    shape: tuple[int, ...],
    pilot: np.ndarray,
    tolerance: float = 0.0,
    bias: float = MOST_BIAS,
) -> np.ndarray:
    """The mean of a function of standard normal variables, whose shape is (variable, draw, row).

    The `pilot` draws should be the hardest, so that a rule that suits them suits all.
    """
    dimensions, n_draws, n_rows = shape
    tolerance = max(tolerance, TOLERANCES[min(dimensions, len(TOLERANCES)) - 1])

    tried = partial(_totals, integrand, pilot, n_rows)

    def agree(found: tuple[np.ndarray, ...], wanted: tuple[np.ndarray, ...]) -> bool:
        # A mean may be zero, so the error is measured against the mean of the absolute value.
        errors = np.nan_to_num((found[0] - wanted[0]) / wanted[1])
        return np.abs(errors).max() <= tolerance and abs(errors.mean()) <= bias

    thorough = _thorough_rules(dimensions)
    best = next(thorough)
    wanted = tried(best)
    for finer in thorough:
        found, wanted = wanted, tried(finer)
        if agree(found, wanted):
            break
        best = finer
    cheaper = _hermite_rules(dimensions, fewer_than=len(best.nodes))
    best = next((rule for rule in cheaper if agree(tried(rule), wanted)), best)
    by_node = _terms(best, integrand, np.arange(n_draws), n_rows)
    return sum((terms.sum(axis=0) for terms in by_node), np.zeros(()))


def converges(integrand: Integrand, shape: tuple[int, ...], pilot: np.ndarray) -> bool:
    """Whether the finest rules roughly agree on the `pilot` draws. Across a pole they do not."""
    rules = list(_thorough_rules(shape[0]))[-3:]
    totals, sizes = np.stack([_totals(integrand, pilot, shape[2], x) for x in rules], axis=1)
    return not np.any(np.ptp(totals, axis=0) > ROUGHLY * sizes.min(axis=0))


def _totals(
    integrand: Integrand, pilot: np.ndarray, n_rows: int, rule: Rule
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the function, and of its absolute value."""
    total = size = np.zeros(())
    for terms in _terms(rule, integrand, pilot, n_rows):
        total, size = total + terms.sum(axis=0), size + np.abs(terms).sum(axis=0)
    return total, size


def log_expectation(
    log_integrand: Integrand,
    start: np.ndarray,
    pilot: np.ndarray,
    tolerance: float,
    bias: float = MOST_BIAS,
) -> np.ndarray:
    """The log of the mean of a likelihood, from its log. The nodes are centred on the integrand."""

    def with_prior(draws: np.ndarray | slice) -> Function:
        function = log_integrand(draws)
        return lambda z: np.fmax(function(z), -np.inf) - 0.5 * _squared_length(z)

    with np.errstate(all="ignore"):
        peak, axes, height = _find_peak(with_prior(slice(None)), start)
        is_possible, height = np.isfinite(height), np.nan_to_num(height, neginf=0.0)

        def against_normal_curve(draws: np.ndarray | slice) -> Function:
            function, centre, top = with_prior(draws), peak[:, draws], height[draws]
            scale = axes[:, :, draws]

            def ratio(x: np.ndarray) -> np.ndarray:
                if not x.any():
                    return 1.0 * is_possible[draws]
                z = centre + sum(along * axis for along, axis in zip(x, scale, strict=True))
                return np.exp(np.minimum(function(z) - top + 0.5 * _squared_length(x), 700.0))

            return ratio

        log_volume = np.log(np.diagonal(axes)).sum(axis=-1)
        # An unusually flat peak may be a shoulder, and a sharp one may have a long tail.
        pilot = np.unique([pilot, extreme_draws(log_volume), extreme_draws(-log_volume)])
        mean = expectation(against_normal_curve, start.shape, pilot, tolerance, bias)
        return height + np.log(mean) + log_volume


def _squared_length(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("v...,v...->...", vectors, vectors)


def _terms(
    rule: Rule, integrand: Integrand, draws: np.ndarray, n_rows: int
) -> Iterator[np.ndarray]:
    """The function times the weights, as (node, draw, row, ...), a few nodes at a time."""
    # Where there are few cells, many nodes are taken in one call, as if they were more draws.
    at_once = min(len(rule.nodes), max(1, BATCH_CELLS // (4 * len(draws) * n_rows)))
    for start in range(0, len(rule.nodes), at_once):
        nodes, weights = (x[start : start + at_once] for x in rule)
        if not start or len(nodes) < at_once:
            function = integrand(np.tile(draws, len(nodes)))
        values = function(np.repeat(nodes.T, len(draws), axis=1)[..., None])
        yield (values.reshape(len(nodes), len(draws), *values.shape[1:]).T * weights).T


def _hermite_rules(dimensions: int, fewer_than: int) -> Iterator[Rule]:
    """Gauss-Hermite rules, which are exact for polynomials."""
    for count in (1, 2, 3, 4, 5, 7, 9, 12, 16, 22, 30):
        if count**dimensions < fewer_than:
            yield _hermite(count, dimensions)


@cache
def _hermite(count: int, dimensions: int) -> Rule:
    return _grid(*np.polynomial.hermite_e.hermegauss(count), dimensions)


def _thorough_rules(dimensions: int) -> Iterator[Rule]:
    """Ever finer rules that reach far into the tails, and need no great smoothness."""
    if dimensions > MOST_ON_A_GRID:
        yield from (_scattered(exponent, dimensions) for exponent in (7, 9, 11))
        return
    for level in range(14):
        if len((rule := _trapezoid(0.5 ** (level / 2), dimensions)).nodes) > MOST_NODES:
            return
        yield rule


@cache
def _trapezoid(step: float, dimensions: int) -> Rule:
    """Even steps, which a sinh lengthens in the tails."""
    reach = REACHES[dimensions - 1]
    count = int(3 * np.arcsinh(reach / 3) / step)
    evenly = np.arange(-count, count + 1) * step / 3
    nodes = 3 * np.sinh(evenly)
    return _grid(nodes, np.cosh(evenly) * np.exp(-(nodes**2) / 2), dimensions, reach)


def _grid(nodes: np.ndarray, weights: np.ndarray, dimensions: int, reach: float = np.inf) -> Rule:
    cells = np.array(list(product(range(len(nodes)), repeat=dimensions)))
    cells = cells[np.linalg.norm(nodes[cells], axis=1) <= reach]
    products = weights[cells].prod(axis=1)
    return Rule(nodes[cells], products / products.sum())


@cache
def _scattered(exponent: int, dimensions: int) -> Rule:
    """Sobol's evenly spread points, as quantiles of a normal curve that is a little too wide."""
    shares = stats.qmc.Sobol(dimensions, rng=0).random_base2(exponent)
    width = 1 + 1 / dimensions
    nodes = width * special.ndtri(shares)
    weights = special.softmax(-0.5 * (1 - width**-2) * np.square(nodes).sum(axis=1))
    return Rule(nodes, weights)


def _find_peak(function: Function, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The peak of a log posterior with a standard normal prior, its axes, and its height.

    This is Newton's method along one axis at a time. Each axis is scaled to unit curvature, and
    the later ones are made conjugate to it, so a normal posterior is solved in one sweep. The axes,
    as (axis, variable, draw, row), stay triangular.
    """
    peak, height, probe = start.copy(), function(start), 0.01
    axes = np.eye(len(start))[:, :, None, None] * np.ones(start.shape[1:])
    radius = np.full(start.shape, 6.0)  # The longest step that is trusted, in the prior's sds.
    for _ in range(MOST_SWEEPS):
        settled = True
        for at, axis in enumerate(axes):
            above, below = function(peak + probe * axis), function(peak - probe * axis)
            curvature, of_prior = (2 * height - above - below) / probe**2, _squared_length(axis)
            is_peaked = np.isfinite(curvature) & (curvature > 0.999 * of_prior)
            curvature = np.where(is_peaked, curvature, of_prior)
            for later in axes[at + 1 :] if len(axes) <= MOST_CORRELATED else ():
                aside = peak + probe * later
                mixed = (
                    above + function(aside) - height - function(aside + probe * axis)
                ) / probe**2
                later -= np.where(is_peaked & np.isfinite(mixed), mixed / curvature, 0.0) * axis
            scale = np.maximum(curvature**-0.5, 1e-8)
            axis *= scale
            length = np.sqrt(of_prior) * scale
            slope = np.nan_to_num((above - below) / (2 * probe) * scale)
            step = np.clip(slope, -radius[at] / length, radius[at] / length)
            reached = function(peak + step * axis)
            # A short step hardly matters, and one that gains what was foreseen has arrived.
            surprise = np.abs(reached - height - slope**2 / 2)
            settled &= not ((np.abs(step) > 0.3) & ~(surprise < 0.01)).any()
            better = reached >= height
            peak += np.where(better, step, 0.0) * axis
            height = np.where(better, reached, height)
            radius[at] = np.where(better, 2 * radius[at], np.maximum(np.abs(step), 1) * length / 3)
        if settled:
            break
    return peak, axes, height
