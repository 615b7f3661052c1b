"""The test of conflict between a prior and the data: loosen the prior, climb, and report the gain.

A prior that wins outright leaves the posterior in its own middle, so no tail can show it. With that
one prior made flat, the rest of the log density rises from the mode to where the data would put the
parameter. As in a likelihood-ratio test, a gain of z^2 / 2 is a distance of z standard errors.

A prior that has lost to the data, or whose bound has stopped them, shows in the draws instead.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_glms.distributions import RANGES, Constant, HalfCauchy, LogNormal, Prior, StudentT
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import geometry
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Target

MOST_STANDARD_ERRORS = 3.0
# Non-linear and hand-written models have no defaults, and their priors are meant to hold them in
# shape where the data would not. So only a gross conflict counts, such as a mistake of units makes.
GROSS_STANDARD_ERRORS, GROSS_TAIL = 6.0, 1e-9
# Near an sd of zero the likelihood is level, and no gradient leads away. So the parameter is moved
# by each of these many posterior sds, a row at a time, until the density falls.
_DISTANCES = (0.5 * 1.3 ** np.arange(96)).reshape(-1, 8)
# The prior is taken out by subtraction, which leaves this much of it as rounding error.
_ROUNDING = 1e-12
PRIOR_TAIL = 1e-4
# Draws' mean distance from a bound, in their own sds: 1.32 if the density is level there, and 1 if
# it rises steeply towards it.
PILED_UP = 1.25


class ChosenPrior(NamedTuple):
    """A prior that the user chose, for the parameter at one `entry` of the vector.

    `log_density` takes a target and points. It includes the Jacobian of the sampler's scale. It
    may hold the parameter up to `limit` standard errors from the data.
    """

    entry: int
    name: str
    words: str
    log_density: Callable[[Target, np.ndarray], np.ndarray]
    limit: float = GROSS_STANDARD_ERRORS


class Conflict(NamedTuple):
    """The `distance` is in standard errors, and `top` is where the data would go."""

    prior: ChosenPrior
    distance: float
    top: Target


def chosen_priors(problem: Problem) -> list[ChosenPrior]:
    """A formula's. A joint one, such as the horseshoe, is loosened through its hyperparameters."""
    chosen = []
    for part in problem.parts:
        given = {
            at: (prior, key)
            for block in part.blocks
            for at, prior, key in zip(block.positions, block.priors, block.given, strict=False)
            if key
        }
        joint = next((pair for pair in given.values() if pair[0].joint), None)
        for block in part.blocks:
            for at, prior in block.scalar_priors():
                source = given.get(at, joint if len(block) == 1 and not block.keys else None)
                if source and prior.is_proper(block.domain) and not isinstance(prior, Constant):
                    name, words = problem.layout.names[at], "{}, given as {!r}".format(*source)
                    limit = GROSS_STANDARD_ERRORS if block.has_no_unit else MOST_STANDARD_ERRORS
                    log_density = partial(_log_prior, problem, at, prior)
                    chosen.append(ChosenPrior(at, name, words, log_density, limit))
    return chosen


def _log_prior(
    problem: Problem, at: int, prior: Prior, target: Target, points: np.ndarray
) -> np.ndarray:
    values = problem.to_centred(target.constrain(points))[:, at]
    bounds = [x for x in prior.bounds(problem.layout.domains[at]) if np.isfinite(x)]
    return prior.log_density(values) + sum(np.log(np.abs(values - x)) for x in bounds)


def find(
    mode: Target, priors: Sequence[ChosenPrior], guesses: Sequence[np.ndarray]
) -> list[Conflict]:
    """The priors that hold their parameters too far from the data, the worst first.

    `guesses` are where other modes might have been, but for some prior.
    """
    found = (_loosen(mode, x, guesses) for x in priors if x.entry in mode.coordinates.rotated)
    return sorted(filter(None, found), key=lambda conflict: -conflict.distance)


def describe(conflicts: Sequence[Conflict]) -> list[str]:
    """In words."""
    named = "; ".join(
        f"{x.prior.name} is {x.distance:.0f} standard errors away under {x.prior.words}"
        for x in conflicts[:5]
    )
    advice = (
        f"A prior holds the posterior far from where the data alone would put it: {named}. Check "
        "the data's units, or give a wider prior."
    )
    return [advice] if conflicts else []


def _loosen(mode: Target, prior: ChosenPrior, guesses: Sequence[np.ndarray]) -> Conflict | None:
    rotated, rotation = mode.coordinates.rotated, mode.coordinates.rotation
    at = np.searchsorted(rotated, prior.entry)
    unit = rotation[at] / np.linalg.norm(rotation[at])
    # One posterior sd of the parameter, with the others following as their regression on it says.
    step = np.zeros(len(mode.centre))
    step[rotated] = rotation @ unit
    # The last axis is empty, and the others leave the parameter where it is.
    others = np.pad(rotation @ linalg.null_space(unit[None]), ((0, 0), (0, 1)))
    others[at] = 0.0
    start, best = mode.moved(rotation=others), None
    ends = _ascent(start, step, prior)
    if forbidden := _forbidden_start(start, prior, guesses):
        ends += _ascent(
            forbidden.moved_to(geometry.climb(forbidden, forbidden.origin)), step, prior
        )
    for end in ends:
        gain = _height(end, prior) - _height(start, prior)
        if 2 * gain > prior.limit**2:
            # Effects that are free to fit the noise gain height, but lose as much in volume.
            gain += min(0.0, _log_volume(end) - _log_volume(start))
        if 2 * gain > (best.distance if best else prior.limit) ** 2:
            best = Conflict(prior, float(np.sqrt(2 * gain)), mode.moved(centre=end.centre))
    return best


def _forbidden_start(
    mode: Target, prior: ChosenPrior, guesses: Sequence[np.ndarray]
) -> Target | None:
    """Of the guesses that this prior all but rules out, the highest without it."""
    line = Target(mode.density, Coordinates.plain(mode.centre))
    points = np.vstack([line.origin, *(guess - mode.centre for guess in guesses)])
    points[:, mode.density.is_standardised] = 0.0
    with np.errstate(all="ignore"):
        own = prior.log_density(line, points)
    points = points[own < own[0] - prior.limit**2]
    if not len(points):
        return None
    return mode.moved(centre=mode.centre + points[_heights(line, points, prior).argmax()])


def _ascent(start: Target, step: np.ndarray, prior: ChosenPrior) -> list[Target]:
    """The places passed in moving the parameter, and then all the others, in turn."""
    places = [start]
    for _ in range(geometry.USUAL_ROUNDS):
        rise, moved = _line_search(places[-1], step, prior)
        # Within an sd or so the others have already followed. After a long move they may gain more.
        distance = abs(moved.centre - places[-1].centre)[prior.entry] / step[prior.entry]
        if not 0.5 < rise * distance < np.inf:
            break
        places += [moved, moved.moved_to(geometry.climb(moved, moved.origin))]
    return places


def _line_search(start: Target, step: np.ndarray, prior: ChosenPrior) -> tuple[float, Target]:
    line = Target(start.density, Coordinates.plain(start.centre))
    top = base = _height(line, prior)
    best = line.origin
    # Over many sds the regression may not hold, as at a prior's kink, so it also goes alone.
    alone = step * (np.arange(len(step)) == prior.entry)
    for direction in (step, -step, alone, -alone):
        for distances in _DISTANCES:
            points = np.outer(distances, direction)
            heights = _heights(line, points, prior)
            if heights.max() > top:
                top, best = heights.max(), points[heights.argmax()]
            if not heights[-1] > top - 1:
                break
    return top - base, start.moved(centre=start.centre + best)


def _height(target: Target, prior: ChosenPrior) -> float:
    return float(_heights(target, target.origin[None], prior)[0])


def _heights(target: Target, points: np.ndarray, prior: ChosenPrior) -> np.ndarray:
    """The log density without the prior."""
    with np.errstate(all="ignore"):
        own = prior.log_density(target, points)
        heights = target.evaluate(points)[0] - own - _ROUNDING * np.abs(own)
    return np.where(np.isfinite(heights), heights, -np.inf)


def _log_volume(target: Target) -> float:
    """Of Laplace's approximation to the other parameters, up to a constant.

    Entries that are too many to rotate get their mean curvature, from Hutchinson's estimator.
    """
    hessian = geometry.curvature(target, target.coordinates.axes()[:-1])
    log_volume = -np.linalg.slogdet(hessian)[1] / 2 if np.isfinite(hessian).all() else -np.inf
    unrotated = ~target.density.is_standardised
    unrotated[target.coordinates.rotated] = False
    if count := unrotated.sum():
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (1, len(unrotated))) * unrotated
        log_volume -= count / 2 * np.log(abs(geometry.curvature(target, signs).item()))
    return float(log_volume)


def strained_priors(problem: Problem, values: np.ndarray) -> list[str]:
    """Name the priors in whose far tail the draws lie, or against whose bound they pile up."""
    layout = problem.layout
    priors = {at: x for at, x in layout.scalar_priors.items() if at < layout.n_summary}
    flat, given, unitless = values.reshape(-1, layout.size), layout.given, layout.unitless
    centred = problem.to_centred(flat[:: max(1, len(flat) // 2000)])
    in_tails, at_bounds = [], []
    for at, prior in priors.items():
        name, domain, draws = layout.names[at], layout.domains[at], centred[:, at]
        if not prior.is_proper(domain) or isinstance(prior, Constant):
            continue
        source = f"given as {given[at]!r}" if at in given else "a default"
        median = np.median(draws)
        tail = GROSS_TAIL if at in unitless else PRIOR_TAIL
        lowest, middle, highest = prior.quantile(np.array([tail, 0.5, 1 - tail]), domain)
        # A default's heavy tail is there to give way, and the data that reach it overrule it.
        # A default's bound is part of the family, as nu > 1 is in brms.
        gives_way = domain == "real" or isinstance(prior, StudentT | HalfCauchy | LogNormal)
        is_exempt = at not in given and (gives_way or prior.bounds(domain) != RANGES[domain])
        is_far_out = not is_exempt and not lowest < median < highest
        # A value near zero is no surprise to a prior whose density is highest there.
        if is_far_out and prior.log_density(median) < prior.log_density(middle):
            in_tails.append(f"{name} is near {median:.3g} under {prior}, {source}")
        for bound in set(prior.bounds(domain)) - set(RANGES[domain]) if at in given else ():
            distance = abs(draws.mean() - bound)
            is_near = distance < PILED_UP * draws.std() and distance < abs(middle - bound) / 2
            if is_near and _likelihood_reaches(problem, centred, at, bound):
                at_bounds.append(f"{name} against {bound:g} under {prior}, {source}")
    advice = []
    if in_tails:
        advice.append(
            f"The posterior lies far out in a prior's tail: {'; '.join(in_tails[:5])}. Check the "
            "data's units, or give a wider prior."
        )
    if at_bounds:
        advice.append(
            f"The posterior piles up against a prior's bound: {'; '.join(at_bounds[:5])}. The data "
            "favour values beyond it, so move the bound unless such values are impossible."
        )
    return advice


def _likelihood_reaches(problem: Problem, centred: np.ndarray, at: int, bound: float) -> bool:
    """Skew can look like piling at a bound, so check the likelihood there."""
    pair = centred[[np.abs(centred[:, at] - bound).argmin()] * 2]
    pair[1, at] = bound + (pair[0, at] - bound) / 100
    arguments = problem.sequential_arguments(problem.to_reported(pair))
    here, there = problem.likelihood.logp(arguments) @ problem.rows.weights
    return bool(there > here - 1)
