"""Proportional hazards, over a baseline hazard that is constant between knots."""

from typing import Any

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
        "elapsed = pt.maximum(value[..., None] - {knots}, 0)\n"
        "at_risk = pt.concatenate([-pt.diff(elapsed), elapsed[..., -1:]], axis=-1)\n"
        "return pt.exp(-{mu} * (at_risk * pt.exp({baseline})).sum(axis=-1))"
    )
    pymc_hazard = (
        "interval = pt.gt(value[..., None], {knots}[..., 1:]).sum(axis=-1, keepdims=True)\n"
        "is_within = pt.eq(interval, pt.arange({knots}.shape[-1]))\n"
        "return {mu} * (is_within * pt.exp({baseline})).sum(axis=-1)"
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
        return _time_at(pm.Exponential.dist(1.0, size=size) / mu.value, baseline, knots)

    def random_between(self, low: Tensor, high: Tensor, **given: Any) -> Tensor:
        start, end = (-self.log_tails(pt.clip(x, 0, NEVER), 0, **given)[1] for x in (low, high))
        chance = -pt.expm1(start - end)
        reached = start - pt.log1p(-pm.Uniform.dist(0, chance))
        return _time_at(reached / given["mu"].value, given["baseline"], given["knots"])

    def moments(self, mu: Value, baseline: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
        return self.moments_between(None, None, mu=mu, baseline=baseline, knots=knots)

    def moments_between(
        self, low: Tensor | None, high: Tensor | None, **given: Any
    ) -> tuple[Tensor, Tensor]:
        """Sums over the intervals, in each of which the wait is a truncated exponential."""
        origin = pt.as_tensor(np.float64(0) if low is None else low)
        limits = origin[..., None], NEVER if high is None else high[..., None]
        knots, mu, scales = given["knots"], given["mu"].value, pt.exp(-given["baseline"])
        ends = pt.concatenate([knots[..., 1:], pt.full_like(knots[..., :1], NEVER)], axis=-1)
        starts, ends = (pt.clip(x, *limits) - limits[0] for x in (knots, ends))
        integrals, minus_mu = (ends - starts) / scales, -mu[..., None]
        reached = pt.exp(minus_mu * _before(integrals[..., :-1]))
        minus_chances = reached * pt.expm1(minus_mu * integrals)

        def expected(values: Tensor) -> Tensor:
            return -(minus_chances * values).sum(axis=-1)

        # The integrals of the survival curve, and of twice the time times that.
        outlasted = ((reached + minus_chances) * ((ends - starts) * scales)).sum(-1)
        first = expected(scales) / mu
        second = 2 * (expected(starts * scales) + expected(pt.sqr(scales)) / mu - outlasted) / mu
        if high is not None:
            total, width = expected(1.0), high - origin
            first, second = (
                (x - (1 - total) * width**k) / total for k, x in enumerate((first, second), 1)
            )
        return origin + first, pt.maximum(second - pt.sqr(first), 0.0)

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        """The baseline has the table's overall rate of events, so ``mu`` is near 1 and unitless."""
        return np.ones_like(y)


def _time_at(integral: Tensor, baseline: Tensor, knots: Tensor) -> Tensor:
    """When the baseline hazard's integral reaches a value."""
    rates = pt.exp(baseline)
    cumulative = _before(rates[..., :-1] * pt.diff(knots))
    at = _interval(integral, cumulative)
    return _entry(knots, at) + (integral - _entry(cumulative, at)) / _entry(rates, at)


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
