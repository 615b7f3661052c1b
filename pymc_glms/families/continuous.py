"""Families for measurements."""

import numpy as np

from pymc_glms._lazy import Tensor, pm, pt
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.links import IDENTITY, LOG, Value
from pymc_glms.families.numerics import HALF_LOG_2PI, log_gamma_of_exp
from pymc_glms.families.shared import SHAPE, SIGMA
from pymc_glms.priors import Gamma as GammaPrior


class Gaussian(Family):
    name, title = "gaussian", "Normal"
    parameters = (Parameter("mu", (IDENTITY, LOG)), SIGMA)
    support = support.REAL
    pymc = "Normal(mu={mu}, sigma={sigma})"
    bambi = ("gaussian", {})

    def logp(self, y: Tensor, mu: Value, sigma: Value) -> Tensor:
        return -0.5 * pt.sqr((y - mu.value) / sigma.value) - sigma.log - HALF_LOG_2PI

    def random(self, size: Tensor, mu: Value, sigma: Value) -> Tensor:
        return pm.Normal.dist(mu.value, sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(sigma.value)


class Student(Family):
    """``sigma`` is the scale. ``mu`` is the centre, which is the mean when ``nu`` exceeds 1."""

    name, title = "student", "StudentT"
    parameters = (
        Parameter("mu", (IDENTITY, LOG)),
        SIGMA,
        Parameter("nu", (LOG,), GammaPrior(2, 0.1), typical=3.0),
    )
    support = support.REAL
    pymc = "StudentT(nu={nu}, mu={mu}, sigma={sigma})"
    bambi = ("t", {})

    def logp(self, y: Tensor, mu: Value, sigma: Value, nu: Value) -> Tensor:
        half = nu.value / 2
        # Past this the log-gammas cancel to noise, and the series is exact to double precision.
        small = pt.minimum(half, 2e3)
        exact = pt.gammaln(small + 0.5) - pt.gammaln(small) - 0.5 * pt.log(small)
        normaliser = pt.switch(half < 1e3, exact, -1 / (8 * half) + 1 / (192 * half**3))
        distance = pt.log1p(pt.sqr((y - mu.value) / sigma.value) / nu.value)
        return normaliser - (half + 0.5) * distance - sigma.log - HALF_LOG_2PI

    def random(self, size: Tensor, mu: Value, sigma: Value, nu: Value) -> Tensor:
        return pm.StudentT.dist(nu.value, mu=mu.value, sigma=sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value, nu: Value) -> tuple[Tensor, Tensor]:
        inflation = pt.switch(nu.value > 2, nu.value / (nu.value - 2), np.inf)
        return mu.value, pt.sqr(sigma.value) * inflation


class Lognormal(Family):
    """``mu`` and ``sigma`` are the mean and standard deviation of the outcome's log."""

    name, title = "lognormal", "LogNormal"
    parameters = (Parameter("mu", (IDENTITY,)), SIGMA)
    support = support.POSITIVE
    pymc = "LogNormal(mu={mu}, sigma={sigma})"
    bambi = ("lognormal", {})

    def logp(self, y: Tensor, mu: Value, sigma: Value) -> Tensor:
        return Gaussian().logp(pt.log(y), mu, sigma) - pt.log(y)

    def random(self, size: Tensor, mu: Value, sigma: Value) -> Tensor:
        return pm.LogNormal.dist(mu.value, sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value) -> tuple[Tensor, Tensor]:
        mean = pt.exp(mu.value + pt.sqr(sigma.value) / 2)
        return mean, pt.sqr(mean) * pt.expm1(pt.sqr(sigma.value))

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        return np.log(y)


class Gamma(Family):
    """Mean ``mu`` and variance ``mu**2 / shape``."""

    name, title = "gamma", "Gamma"
    parameters = (Parameter("mu", (LOG,)), SHAPE)
    support = support.POSITIVE
    pymc = "Gamma(alpha={shape}, beta={shape} / {mu})"
    bambi = ("gamma", {"shape": "alpha"})

    def logp(self, y: Tensor, mu: Value, shape: Value) -> Tensor:
        log_ratio = pt.log(y) - mu.log
        normaliser = shape.value * (shape.log - 1) - log_gamma_of_exp(shape.log)
        return shape.value * (log_ratio - pt.expm1(log_ratio)) + normaliser - pt.log(y)

    def random(self, size: Tensor, mu: Value, shape: Value) -> Tensor:
        return mu.value * pm.Gamma.dist(shape.value, shape.value, size=size)

    def moments(self, mu: Value, shape: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(mu.value) / shape.value
