"""Families for measurements."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pm, pt
from pymc_glms.distributions import Gamma as GammaPrior
from pymc_glms.distributions import LogNormal, Truncated
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter, Start
from pymc_glms.families.links import IDENTITY, LOG, Value
from pymc_glms.families.numerics import (
    HALF_LOG_2PI,
    Tails,
    beta_tails,
    gamma_tails,
    log_add_exp,
    log_any_event,
    log_complement,
    log_gamma_of_exp,
    log_mills_ratio,
    log_normal_cdf,
    log_subtract_exp,
    scaled,
)
from pymc_glms.families.shared import SHAPE, SIGMA


def _edge_terms(
    family: Family, low: Tensor | None, high: Tensor | None, parameters: dict[str, Any]
) -> list[tuple[Tensor, Tensor]]:
    """For each bound, its standard score, and the density there over the mass between the bounds.

    The density is negative for the upper bound. Integrating by parts gives truncated moments as
    sums of these terms.
    """
    mu, sigma = parameters["mu"].value, parameters["sigma"].value
    mass = family.log_mass(low, high, **parameters)
    return [
        ((bound - mu) / sigma, sign * sigma * pt.exp(family.logp(bound, **parameters) - mass))
        for bound, sign in ((low, 1), (high, -1))
        if bound is not None
    ]


class Gaussian(Family):
    name, title = "gaussian", "Normal"
    parameters = (Parameter("mu", (IDENTITY, LOG)), SIGMA)
    support = support.REAL
    pymc = "Normal(mu={mu}, sigma={sigma})"
    bambi = ("gaussian", {})
    one_mode = True

    def logp(self, y: Tensor, mu: Value, sigma: Value) -> Tensor:
        return -0.5 * pt.sqr((y - mu.value) / sigma.value) - sigma.log - HALF_LOG_2PI

    def random(self, size: Tensor, mu: Value, sigma: Value) -> Tensor:
        return pm.Normal.dist(mu.value, sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(sigma.value)

    def log_tails(self, y: Tensor, power: int, mu: Value, sigma: Value) -> Tails:
        z = (y - mu.value) / sigma.value
        return log_normal_cdf(z), log_normal_cdf(-z)

    def moments_between(self, low: Tensor, high: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
        edges = _edge_terms(self, low, high, given)
        first = sum(density for _, density in edges)
        second = 1 + sum(z * density for z, density in edges)
        mu, sigma = given["mu"].value, given["sigma"].value
        return mu + sigma * first, pt.sqr(sigma) * (second - pt.sqr(first))


class Student(Family):
    """``sigma`` is the scale. ``mu`` is the centre, which is the mean when ``nu`` exceeds 1."""

    name, title = "student", "StudentT"
    parameters = (
        Parameter("mu", (IDENTITY, LOG)),
        SIGMA,
        # Were nu free to approach zero, any two tied outcomes would make the posterior improper.
        Parameter("nu", (LOG,), Truncated(GammaPrior(2, 0.1), lower=1), typical=3.0),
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

    @staticmethod
    def residual(y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return np.sign(y - mean)

    def starts(
        self, columns: np.ndarray, y: np.ndarray | None, weights: np.ndarray
    ) -> Iterator[Start]:
        """With tails this heavy, the outliers can return without pulling the line away."""
        return (x._replace(values={"nu": 1.5}) for x in super().starts(columns, y, weights))

    def log_tails(self, y: Tensor, power: int, mu: Value, sigma: Value, nu: Value) -> Tails:
        z, degrees = (y - mu.value) / sigma.value, pt.minimum(nu.value, 1e7)
        log_odds = pt.log(degrees) - pt.log(pt.sqr(z) + 1e-30)
        outer = beta_tails(degrees / 2, np.float64(0.5), log_odds)[0] - np.log(2)
        inner = log_complement(outer)
        return pt.switch(z < 0, outer, inner), pt.switch(z < 0, inner, outer)

    def moments_between(self, low: Tensor, high: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
        mu, sigma, nu = (given[name].value for name in ("mu", "sigma", "nu"))
        edges = [(z, (nu + pt.sqr(z)) * f) for z, f in _edge_terms(self, low, high, given)]
        first = sum(term for _, term in edges) / (nu - 1)
        variance = (nu + sum(z * term for z, term in edges)) / (nu - 2) - pt.sqr(first)
        if low is None or high is None:
            first = pt.switch(nu > 1, first, np.inf if high is None else -np.inf)
            variance = pt.switch(nu > 2, variance, np.inf)
        return mu + sigma * first, pt.sqr(sigma) * variance


class Laplace(Family):
    """``mu`` is the median as well as the mean, and ``sigma`` the mean distance from it."""

    name, title = "laplace", "Laplace"
    parameters = (Parameter("mu", (IDENTITY, LOG)), SIGMA)
    support = support.REAL
    pymc = "Laplace(mu={mu}, b={sigma})"
    bambi = ("laplace", {"sigma": "b"})
    one_mode = True

    def logp(self, y: Tensor, mu: Value, sigma: Value) -> Tensor:
        return -abs(y - mu.value) / sigma.value - sigma.log - np.log(2)

    def random(self, size: Tensor, mu: Value, sigma: Value) -> Tensor:
        return pm.Laplace.dist(mu.value, sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value) -> tuple[Tensor, Tensor]:
        return mu.value, 2 * pt.sqr(sigma.value)

    def log_tails(self, y: Tensor, power: int, mu: Value, sigma: Value) -> Tails:
        z = (y - mu.value) / sigma.value
        outer = pt.switch(z < 0, z, -z) - np.log(2)
        inner = log_complement(outer)
        return pt.switch(z < 0, outer, inner), pt.switch(z < 0, inner, outer)

    def moments_between(self, low: Tensor, high: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
        edges = _edge_terms(self, low, high, given)
        first = sum((abs(z) + 1) * density for z, density in edges)
        second = 2 + sum(z * (abs(z) + 2) * density for z, density in edges)
        mu, sigma = given["mu"].value, given["sigma"].value
        return mu + sigma * first, pt.sqr(sigma) * (second - pt.sqr(first))


class ExGaussian(Family):
    """A normal of sd ``sigma`` plus an exponential of mean ``beta``. The sum has mean ``mu``."""

    name, title = "exgaussian", "ExGaussian"
    parameters = (Parameter("mu", (IDENTITY, LOG)), SIGMA, Parameter("beta", (LOG,)))
    support = support.REAL
    pymc = "ExGaussian(mu={mu} - {beta}, sigma={sigma}, nu={beta})"
    notation = "{mu} - {beta}, {sigma}, {beta}"
    one_mode = True

    def logp(self, y: Tensor, mu: Value, sigma: Value, beta: Value) -> Tensor:
        z, ratio = (y - mu.value + beta.value) / sigma.value, sigma.value / beta.value
        usual = ratio * (ratio / 2 - z) + log_normal_cdf(z - ratio)
        # As beta nears zero, those two terms cancel to noise.
        nearly_normal = log_mills_ratio(pt.maximum(ratio - z, 24.0)) - pt.sqr(z) / 2 - HALF_LOG_2PI
        return pt.switch(ratio - z > 25, nearly_normal, usual) - beta.log

    def random(self, size: Tensor, mu: Value, sigma: Value, beta: Value) -> Tensor:
        delay = beta.value * (pm.Exponential.dist(1.0, size=size) - 1)
        return Gaussian().random(size, mu, sigma) + delay

    def moments(self, mu: Value, sigma: Value, beta: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(sigma.value) + pt.sqr(beta.value)

    def log_tails(self, y: Tensor, power: int, mu: Value, sigma: Value, beta: Value) -> Tails:
        below, above = Gaussian().log_tails(y + beta.value, 0, mu, sigma)
        carried_past = self.logp(y, mu, sigma, beta) + beta.log
        return log_subtract_exp(below, carried_past), log_add_exp(above, carried_past)

    def moments_between(self, low: Tensor, high: Tensor, **given: Any) -> tuple[Tensor, Tensor]:
        """By parts: ``beta`` times this density's slope is the normal density less this one."""
        sigma, beta = given["sigma"].value, given["beta"].value
        normal = {"mu": Value(given["mu"].value - beta), "sigma": given["sigma"]}
        share = pt.exp(Gaussian().log_mass(low, high, **normal) - self.log_mass(low, high, **given))
        mean, variance = Gaussian().moments_between(low, high, **normal)
        mean -= normal["mu"].value
        edges = [
            (sigma * z + beta, beta * f / sigma) for z, f in _edge_terms(self, low, high, given)
        ]
        first = share * mean + beta + sum(x * f for x, f in edges)
        second = share * (variance + pt.sqr(mean)) + 2 * beta * first
        second += sum(pt.sqr(x) * f for x, f in edges)
        return normal["mu"].value + first, second - pt.sqr(first)


class Lognormal(Family):
    """``mu`` and ``sigma`` are the mean and standard deviation of the outcome's log."""

    name, title = "lognormal", "LogNormal"
    parameters = (Parameter("mu", (IDENTITY,)), SIGMA)
    support = support.POSITIVE
    pymc = "LogNormal(mu={mu}, sigma={sigma})"
    bambi = ("lognormal", {})
    one_mode = True

    def logp(self, y: Tensor, mu: Value, sigma: Value) -> Tensor:
        return Gaussian().logp(pt.log(y), mu, sigma) - pt.log(y)

    def random(self, size: Tensor, mu: Value, sigma: Value) -> Tensor:
        return pm.LogNormal.dist(mu.value, sigma.value, size=size)

    def moments(self, mu: Value, sigma: Value) -> tuple[Tensor, Tensor]:
        mean = pt.exp(mu.value + pt.sqr(sigma.value) / 2)
        return mean, pt.sqr(mean) * pt.expm1(pt.sqr(sigma.value))

    @staticmethod
    def residual(y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        sigma = np.sqrt(np.log1p(variance / np.square(mean)))
        return np.log(y / mean) / sigma + sigma / 2

    def log_tails(self, y: Tensor, power: int, mu: Value, sigma: Value) -> Tails:
        shift = power * pt.sqr(sigma.value)
        tails = Gaussian().log_tails(pt.log(y) - shift, 0, mu, sigma)
        return scaled(tails, power * (mu.value + shift / 2))

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        return np.log(y)


class Gamma(Family):
    """Mean ``mu`` and variance ``mu**2 / shape``."""

    name, title = "gamma", "Gamma"
    parameters = (Parameter("mu", (LOG, IDENTITY)), SHAPE)
    support = support.POSITIVE
    pymc = "Gamma(alpha={shape}, beta={shape} / {mu})"
    bambi = ("gamma", {"shape": "alpha"})
    notation = "{shape}, {shape} / {mu}"
    one_mode = True

    def logp(self, y: Tensor, mu: Value, shape: Value) -> Tensor:
        log_ratio = pt.log(y) - mu.log
        # For a large shape the exact terms cancel to noise, so Stirling's series takes over.
        small, large = pt.minimum(shape.log, 10.0), pt.maximum(shape.log, 8.0)
        exact = pt.exp(small) * (small - 1) - log_gamma_of_exp(small)
        normaliser = pt.switch(shape.log < 9, exact, large / 2 - HALF_LOG_2PI - pt.exp(-large) / 12)
        return shape.value * (log_ratio - pt.expm1(log_ratio)) + normaliser - pt.log(y)

    def random(self, size: Tensor, mu: Value, shape: Value) -> Tensor:
        return mu.value * pm.Gamma.dist(shape.value, shape.value, size=size)

    def moments(self, mu: Value, shape: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(mu.value) / shape.value

    def log_tails(self, y: Tensor, power: int, mu: Value, shape: Value) -> Tails:
        log_scale = mu.log - shape.log
        moment = sum(log_scale + pt.log(shape.value + k) for k in range(power))
        return scaled(gamma_tails(shape.value + power, pt.log(y) - log_scale), moment)


class InverseGaussian(Family):
    """Mean ``mu`` and variance ``mu**3 / shape``."""

    name, title = "inverse_gaussian", "InverseGaussian"
    parameters = (
        Parameter("mu", (LOG, IDENTITY)),
        Parameter("shape", (LOG,), LogNormal(2, 4), is_scale=True),
    )
    support = support.POSITIVE
    pymc = "Wald(mu={mu}, lam={shape})"
    bambi = ("wald", {"shape": "lam"})

    def logp(self, y: Tensor, mu: Value, shape: Value) -> Tensor:
        distance = pt.sqr(pt.expm1(pt.log(y) - mu.log)) / y
        return (shape.log - shape.value * distance) / 2 - 1.5 * pt.log(y) - HALF_LOG_2PI

    def random(self, size: Tensor, mu: Value, shape: Value) -> Tensor:
        return pm.Wald.dist(mu=mu.value, lam=shape.value, size=size)

    def moments(self, mu: Value, shape: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.exp(3 * mu.log - shape.log)

    def log_tails(self, y: Tensor, power: int, mu: Value, shape: Value) -> Tails:
        root, ratio = pt.sqrt(shape.value / y), y / mu.value
        below, above = log_normal_cdf(root * (ratio - 1)), log_normal_cdf(root * (1 - ratio))
        mirrored = 2 * shape.value / mu.value + log_normal_cdf(-root * (ratio + 1))
        plain = log_add_exp(below, mirrored), log_subtract_exp(above, mirrored)
        first = scaled((log_subtract_exp(below, mirrored), log_add_exp(above, mirrored)), mu.log)
        if power < 2:
            return first if power else plain
        # Integrating by parts gives the second moment from the other two.
        below, above = (log_add_exp(a, b - shape.log) for a, b in zip(plain, first, strict=True))
        edge = np.log(2) + 2 * pt.log(y) + self.logp(y, mu, shape) - shape.log
        return scaled((log_subtract_exp(below, edge), log_add_exp(above, edge)), 2 * mu.log)


class Weibull(Family):
    """A waiting time with mean ``mu``. Its hazard rises with time if ``shape`` exceeds 1."""

    name, title = "weibull", "Weibull"
    parameters = (Parameter("mu", (LOG,)), SHAPE)
    support = support.POSITIVE
    pymc = "Weibull(alpha={shape}, beta={mu} / pt.gamma(1 + 1 / {shape}))"
    bambi = ("weibull", {"shape": "alpha"})
    notation = r"{shape}, {mu} / \Gamma(1 + 1 / {shape})"
    one_mode = True

    def logp(self, y: Tensor, mu: Value, shape: Value) -> Tensor:
        log_hazard = shape.value * (pt.log(y) - self._log_scale(mu, shape))
        return log_hazard - pt.exp(log_hazard) + shape.log - pt.log(y)

    def random(self, size: Tensor, mu: Value, shape: Value) -> Tensor:
        hazard = pm.Exponential.dist(1.0, size=size)
        return pt.exp(self._log_scale(mu, shape) + pt.log(hazard) / shape.value)

    def moments(self, mu: Value, shape: Value) -> tuple[Tensor, Tensor]:
        spread = pt.gammaln(1 + 2 / shape.value) - 2 * pt.gammaln(1 + 1 / shape.value)
        return mu.value, pt.sqr(mu.value) * pt.expm1(spread)

    def log_tails(self, y: Tensor, power: int, mu: Value, shape: Value) -> Tails:
        log_scale = self._log_scale(mu, shape)
        log_hazard = shape.value * (pt.log(y) - log_scale)
        if power == 0:
            return log_any_event(log_hazard), -pt.exp(log_hazard)
        order = 1 + power / shape.value
        return scaled(gamma_tails(order, log_hazard), power * log_scale + pt.gammaln(order))

    def _log_scale(self, mu: Value, shape: Value) -> Tensor:
        return mu.log - pt.gammaln(1 + 1 / shape.value)


class Exponential(Family):
    """A waiting time with mean ``mu`` and a constant hazard."""

    name, title = "exponential", "Exponential"
    parameters = (Parameter("mu", (LOG,)),)
    support = support.POSITIVE
    pymc = "Exponential(scale={mu})"
    bambi = ("exponential", {})
    notation = "1 / {mu}"
    one_mode = True

    def logp(self, y: Tensor, mu: Value) -> Tensor:
        return -mu.log - y * pt.exp(-mu.log)

    def random(self, size: Tensor, mu: Value) -> Tensor:
        return mu.value * pm.Exponential.dist(1.0, size=size)

    def moments(self, mu: Value) -> tuple[Tensor, Tensor]:
        return mu.value, pt.sqr(mu.value)

    def log_tails(self, y: Tensor, power: int, mu: Value) -> Tails:
        return Weibull().log_tails(y, power, mu, Value(pt.as_tensor(np.float64(1))))
