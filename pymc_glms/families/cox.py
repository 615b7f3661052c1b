"""Proportional hazards, over a baseline hazard that is constant between knots."""

import numpy as np

from pymc_glms._support.lazy import Tensor, pm, pt
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.links import IDENTITY, LOG, Value
from pymc_glms.families.numerics import Tails, log_complement

# A finite stand-in for the end of the last interval.
NEVER = 1e200


class Cox(Family):
    """The hazard is ``mu * exp(baseline[k])`` from ``knots[k]`` to the next. They start at 0."""

    name, title = "cox", "Cox"
    parameters = (Parameter("mu", (LOG,)),)
    auxiliary = (
        Parameter("baseline", (IDENTITY,), is_vector=True),
        Parameter("knots", (IDENTITY,), is_vector=True, is_known=True),
    )
    support = support.POSITIVE
    pymc_survival = (
        "at_risk = np.clip(value[..., None] - {knots}, 0, np.diff({knots}, append=np.inf))\n"
        "return pt.exp(-{mu} * (at_risk * pt.exp({baseline})).sum(axis=-1))"
    )
    pymc_hazard = (
        "interval = np.eye(len({knots}))[np.searchsorted({knots}[1:], value)]\n"
        "return {mu} * (interval * pt.exp({baseline})).sum(axis=-1)"
    )
    notation = r"\text{{hazard }} {mu} \, h_0(t)"
    one_mode = True

    def logp(self, y: Tensor, mu: Value, baseline: Tensor, knots: Tensor) -> Tensor:
        log_hazard = mu.log + _entry(baseline, _interval(y, knots))
        return log_hazard + self.log_tails(y, 0, mu, baseline, knots)[1]

    def log_tails(self, y: Tensor, power: int, mu: Value, baseline: Tensor, knots: Tensor) -> Tails:
        at, rates = _interval(y, knots), pt.exp(baseline)
        within = _entry(rates, at) * (y - _entry(knots, at))
        above = -mu.value * (_entry(_before(rates[..., :-1] * pt.diff(knots)), at) + within)
        return log_complement(above), above

    def random(self, size: Tensor, mu: Value, baseline: Tensor, knots: Tensor) -> Tensor:
        reached, rates = pm.Exponential.dist(1.0, size=size) / mu.value, pt.exp(baseline)
        cumulative = _before(rates[..., :-1] * pt.diff(knots))
        at = _interval(reached, cumulative)
        return _entry(knots, at) + (reached - _entry(cumulative, at)) / _entry(rates, at)

    def moments(self, mu: Value, baseline: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
        return self.moments_between(None, None, mu=mu, baseline=baseline, knots=knots)

    def moments_between(
        self, low: Tensor | None, high: Tensor | None, **given: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Sums over the intervals, in each of which the wait is a truncated exponential."""
        origin = pt.as_tensor(np.float64(0) if low is None else low)
        limits = origin[..., None], NEVER if high is None else high[..., None]
        knots, rates = given["knots"], given["mu"].value[..., None] * pt.exp(given["baseline"])
        ends = pt.concatenate([knots[..., 1:], pt.full_like(knots[..., :1], NEVER)], axis=-1)
        starts, ends = (pt.clip(x, *limits) - limits[0] for x in (knots, ends))
        hazards = pt.minimum(rates * (ends - starts), 700.0)
        reached = pt.exp(-_before(hazards[..., :-1]))
        # The chance of the event within an interval, and its moments about the interval's start.
        chance = -pt.expm1(-hazards)
        first = chance / rates - (hazards / rates) * (1 - chance)
        second = 2 * first / rates - pt.sqr(hazards / rates) * (1 - chance)
        total, mean, square = (
            (reached * x).sum(axis=-1)
            for x in (
                chance,
                starts * chance + first,
                starts * (starts * chance + 2 * first) + second,
            )
        )
        return origin + mean / total, pt.maximum(square / total - pt.sqr(mean / total), 0.0)

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        """The baseline has the table's overall rate of events, so ``mu`` is near 1 and unitless."""
        return np.ones_like(y)


def _interval(values: Tensor, starts: Tensor) -> Tensor:
    """Which of some intervals, each open below and closed above, holds each value."""
    return (values[..., None] > starts[..., 1:]).sum(axis=-1)


def _entry(vectors: Tensor, at: Tensor) -> Tensor:
    """One entry along the last axis for each position. The other axes broadcast."""
    ndim = max(vectors.ndim, at.ndim + 1)
    vectors, at = (pt.atleast_Nd(x, n=ndim) for x in (vectors, at[..., None]))
    shared = [
        axis for axis in range(ndim - 1) if vectors.type.shape[axis] == at.type.shape[axis] == 1
    ]
    return pt.specify_broadcastable(pt.take_along_axis(vectors, at, axis=-1)[..., 0], *shared)


def _before(steps: Tensor) -> Tensor:
    """Zero, and then the running sums, along the last axis."""
    return pt.concatenate([pt.zeros_like(steps[..., :1]), pt.cumsum(steps, axis=-1)], axis=-1)
