"""Pieces of log densities that stay accurate in the tails.

Each branch of a ``switch`` gets a safe argument: a NaN in the branch that is not taken would still
reach the gradient. Only operations that NumPy, Numba and JAX all have are used.
"""

import math

from pymc_glms._support.lazy import Tensor, pt

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)

type Tails = tuple[Tensor, Tensor]  # The logs of the mass at or below a point, and above it.


def times(count: Tensor, log: Tensor) -> Tensor:
    """``count * log``, where zero times minus infinity is zero."""
    return pt.switch(pt.eq(count, 0), 0.0, count * log)


def log_or_minus_infinity(x: Tensor) -> Tensor:
    """``log(x)``, whose gradient is a number even at zero."""
    return pt.switch(pt.eq(x, 0), -math.inf, pt.log(pt.switch(pt.eq(x, 0), 1.0, x)))


def log1p_exp_minus_abs(x: Tensor) -> Tensor:
    """``log(1 + exp(-|x|))``, the smooth part that ``softplus(x)`` and ``softplus(-x)`` share."""
    return pt.log1p(pt.exp(pt.switch(x > 0, -x, x)))


def softplus(x: Tensor) -> Tensor:
    """``log(1 + exp(x))``."""
    return pt.switch(x > 0, x, 0.0) + log1p_exp_minus_abs(x)


def log_softplus(x: Tensor) -> Tensor:
    """``log(log(1 + exp(x)))``."""
    return pt.switch(x < -35, x, pt.log(softplus(pt.maximum(x, -36.0))))


def log_add_exp(a: Tensor, b: Tensor) -> Tensor:
    """``log(exp(a) + exp(b))``."""
    return pt.switch(a - b > 0, a, b) + log1p_exp_minus_abs(a - b)


def log_any_event(log_rate: Tensor) -> Tensor:
    """``log(1 - exp(-rate))``: the log chance that a Poisson count is not zero."""
    rate = pt.exp(pt.clip(log_rate, -36.0, 6.0))
    return pt.switch(log_rate < -35, log_rate, pt.log(-pt.expm1(-rate)))


def log_normal_cdf(x: Tensor) -> Tensor:
    """The log of the standard normal distribution function."""
    near = pt.log(0.5 * pt.erfc(-pt.maximum(x, -26.0) / math.sqrt(2)))
    depth = pt.maximum(-x, 24.0)
    far = -0.5 * pt.sqr(depth) - HALF_LOG_2PI + log_mills_ratio(depth)
    return pt.switch(x < -25, far, near)


def log_mills_ratio(x: Tensor) -> Tensor:
    """The log of the standard normal's mass above ``x`` over its density, for ``x`` from 24 up."""
    step = 1 / pt.sqr(x)
    series = step * (-1 + step * (3 + step * (-15 + step * (105 - 945 * step))))
    return pt.log1p(series) - pt.log(x)


def log_rising_ratio(log_base: Tensor, count: Tensor) -> Tensor:
    """``log(Gamma(base + count) / (Gamma(base) * base**count))``, which tends to 0 with ``1/base``.

    For a large base the two log-gammas cancel to noise, so Stirling's series takes over.
    """
    log_small = pt.minimum(log_base, 8.0)
    small, steps = pt.exp(log_small), pt.maximum(count, 1)
    exact = pt.gammaln(small + steps) - pt.gammaln(small + 1) - (steps - 1) * log_small
    large = pt.exp(pt.clip(log_base, 6.0, 300.0))
    series = (large + count - 0.5) * pt.log1p(count / large) - count
    return pt.switch(log_base < 7, exact, series + (1 / (large + count) - 1 / large) / 12)


def log_gamma_of_exp(log_x: Tensor) -> Tensor:
    """``log(Gamma(x))`` from ``log(x)``, finite even where ``x`` underflows."""
    return pt.gammaln(pt.exp(log_x) + 1) - log_x


def log_choose(trials: Tensor, successes: Tensor) -> Tensor:
    """The log binomial coefficient."""
    return pt.gammaln(trials + 1) - pt.gammaln(successes + 1) - pt.gammaln(trials - successes + 1)


def log_complement(log: Tensor) -> Tensor:
    """``log(1 - exp(log))``."""
    return pt.log(-pt.expm1(pt.minimum(log, -1e-300)))


def log_subtract_exp(a: Tensor, b: Tensor) -> Tensor:
    """``log(exp(a) - exp(b))``."""
    return a + log_complement(b - a)


def log_between(low: Tails, high: Tails) -> Tensor:
    """The log of the mass between two points, taken from whichever tail keeps its digits."""
    right = low[1] < low[0]
    larger, smaller = pt.switch(right, low[1], high[0]), pt.switch(right, high[1], low[0])
    return log_subtract_exp(larger, smaller)


def scaled(tails: Tails, log_factor: Tensor) -> Tails:
    """Both tails times a factor."""
    return tails[0] + log_factor, tails[1] + log_factor


def gamma_tails(shape: Tensor, log_x: Tensor) -> Tails:
    """Of a Gamma(shape, 1) at ``x``."""
    from pymc_glms.families import incomplete  # It imports PyTensor.

    return incomplete.log_gamma_tails(shape, log_x)


def beta_tails(a: Tensor, b: Tensor, log_odds: Tensor) -> Tails:
    """Of a Beta(a, b) at the point with these log odds."""
    from pymc_glms.families import incomplete  # It imports PyTensor.

    return incomplete.log_beta_tails(a, b, log_odds)


def beta_binomial_tails(a: Tensor, b: Tensor, count: Tensor, trials: Tensor) -> Tails:
    """Of a beta-binomial at a count."""
    from pymc_glms.families import incomplete  # It imports PyTensor.

    return incomplete.log_beta_binomial_tails(a, b, count, trials)


def within(count: Tensor, tails: Tails, most: Tensor = math.inf) -> Tails:
    """The tails of a count, which hold nothing below zero and nothing above `most`."""
    # A finite stand-in for minus infinity keeps differences and gradients finite.
    nothing = -1e300
    lower = pt.switch(count < 0, nothing, pt.switch(count >= most, 0.0, tails[0]))
    return lower, pt.switch(count < 0, 0.0, pt.switch(count >= most, nothing, tails[1]))


def log_sum(terms: Tensor) -> Tensor:
    """``log(sum(exp(terms)))`` along the last axis."""
    from pytensor.gradient import disconnected_grad

    largest = disconnected_grad(terms.max(axis=-1))
    return largest + pt.log(pt.exp(terms - largest[..., None]).sum(axis=-1))
