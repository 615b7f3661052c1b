"""Families with extra zeros. ``zi`` and ``hu`` are the probability of the zero, as in brms."""

from typing import Any, ClassVar

import numpy as np

from pymc_glms._lazy import Tensor, pm, pt
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.continuous import Lognormal
from pymc_glms.families.counts import Count, NegativeBinomial, Poisson
from pymc_glms.families.links import LOGIT, Value
from pymc_glms.families.numerics import log_add_exp, log_any_event
from pymc_glms.priors import Beta

ZI = Parameter("zi", (LOGIT,), Beta(1, 1))
HU = Parameter("hu", (LOGIT,), Beta(1, 1))


def _zero_or(outcomes: Tensor, zero: Value, size: Tensor) -> Tensor:
    return pt.switch(pm.Uniform.dist(size=size) < zero.value, 0, outcomes)


def _moments_with_zeros(mean: Tensor, variance: Tensor, zero: Value) -> tuple[Tensor, Tensor]:
    kept = pt.exp(zero.log1m)
    return kept * mean, kept * (variance + zero.value * pt.sqr(mean))


class ZeroInflated(Family):
    """A zero with probability ``zi``, or else a count that may itself be zero."""

    counts: ClassVar[Count]
    support = support.COUNT

    def logp(self, y: Tensor, zi: Value, **rest: Any) -> Tensor:
        counted = zi.log1m + self.counts.kernel(y, **rest)
        either = pt.switch(y > 0, counted, log_add_exp(zi.log, counted))
        return either + self.counts.normaliser(y, **rest)

    def random(self, size: Tensor, zi: Value, **rest: Any) -> Tensor:
        return _zero_or(self.counts.random(size, **rest), zi, size)

    def moments(self, zi: Value, **rest: Any) -> tuple[Tensor, Tensor]:
        return _moments_with_zeros(*self.counts.moments(**rest), zi)


class Hurdle(Family):
    """A zero with probability ``hu``, or else a count that is not zero."""

    counts: ClassVar[Count]
    support = support.COUNT
    needs_positive = True

    def logp(self, y: Tensor, hu: Value, **rest: Any) -> Tensor:
        positive = self.counts.kernel(y, **rest) - log_any_event(self.counts.log_hazard(**rest))
        return pt.switch(y > 0, hu.log1m + positive, hu.log) + self.counts.normaliser(y, **rest)

    def random(self, size: Tensor, hu: Value, **rest: Any) -> Tensor:
        return _zero_or(self.counts.random_positive(size, **rest), hu, size)

    def moments(self, hu: Value, **rest: Any) -> tuple[Tensor, Tensor]:
        mean, variance = self.counts.moments(**rest)
        positive_mean = pt.exp(rest["mu"].log - log_any_event(self.counts.log_hazard(**rest)))
        positive_variance = positive_mean * pt.maximum(variance / mean + mean - positive_mean, 0.0)
        return _moments_with_zeros(positive_mean, positive_variance, hu)

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        return np.where(y > 0, y, np.nan)


class ZeroInflatedPoisson(ZeroInflated):
    name, title = "zero_inflated_poisson", "ZeroInflatedPoisson"
    counts = Poisson()
    parameters = (*counts.parameters, ZI)
    pymc = "ZeroInflatedPoisson(psi=1 - {zi}, mu={mu})"
    bambi = ("zero_inflated_poisson", {"zi": "psi"})


class ZeroInflatedNegativeBinomial(ZeroInflated):
    name, title = "zero_inflated_negbinomial", "ZeroInflatedNegativeBinomial"
    counts = NegativeBinomial()
    parameters = (*counts.parameters, ZI)
    pymc = "ZeroInflatedNegativeBinomial(psi=1 - {zi}, mu={mu}, alpha={shape})"
    bambi = ("zero_inflated_negativebinomial", {"shape": "alpha", "zi": "psi"})


class HurdlePoisson(Hurdle):
    name, title = "hurdle_poisson", "HurdlePoisson"
    counts = Poisson()
    parameters = (*counts.parameters, HU)
    pymc = "HurdlePoisson(psi=1 - {hu}, mu={mu})"
    bambi = ("hurdle_poisson", {"hu": "psi"})


class HurdleNegativeBinomial(Hurdle):
    name, title = "hurdle_negbinomial", "HurdleNegativeBinomial"
    counts = NegativeBinomial()
    parameters = (*counts.parameters, HU)
    pymc = "HurdleNegativeBinomial(psi=1 - {hu}, mu={mu}, alpha={shape})"
    bambi = ("hurdle_negativebinomial", {"shape": "alpha", "hu": "psi"})


class HurdleLognormal(Family):
    """A zero with probability ``hu``, or else a lognormal amount."""

    name, title = "hurdle_lognormal", "HurdleLogNormal"
    parameters = (*Lognormal.parameters, HU)
    support = support.ZERO_OR_POSITIVE
    pymc = "HurdleLogNormal(psi=1 - {hu}, mu={mu}, sigma={sigma})"
    bambi = ("hurdle_lognormal", {"hu": "psi"})
    needs_positive = True

    def logp(self, y: Tensor, mu: Value, sigma: Value, hu: Value) -> Tensor:
        positive = Lognormal().logp(pt.switch(y > 0, y, 1.0), mu, sigma)
        return pt.switch(y > 0, hu.log1m + positive, hu.log)

    def random(self, size: Tensor, mu: Value, sigma: Value, hu: Value) -> Tensor:
        return _zero_or(Lognormal().random(size, mu, sigma), hu, size)

    def moments(self, mu: Value, sigma: Value, hu: Value) -> tuple[Tensor, Tensor]:
        return _moments_with_zeros(*Lognormal().moments(mu, sigma), hu)

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        return np.log(np.where(y > 0, y, np.nan))
