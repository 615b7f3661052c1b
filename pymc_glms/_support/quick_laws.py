"""The default priors' quantiles without ``scipy.stats``, whose import is a fifth of a small fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import special

type Function = Callable[[Any], Any]


class QuickLaw(NamedTuple):
    """Part of a frozen SciPy distribution. Its functions take values within its `ends`."""

    cdf: Function
    sf: Function
    ppf: Function
    isf: Function
    ends: tuple[float, float] = (-np.inf, np.inf)

    def support(self) -> tuple[float, float]:
        return self.ends


def symmetric(centre: float, scale: float, cdf: Function, ppf: Function) -> QuickLaw:
    """From the functions of the standard form."""

    def distance(share: Any) -> Any:
        # stdtrit gives an infinite quantile the wrong sign.
        return scale * np.copysign(ppf(share), share - 0.5)

    return QuickLaw(
        lambda x: cdf((x - centre) / scale),
        lambda x: cdf((centre - x) / scale),
        lambda share: centre + distance(share),
        lambda share: centre - distance(share),
    )


def uniform(lower: float, upper: float) -> QuickLaw:
    """Between two ends."""
    middle, width = (lower + upper) / 2, upper - lower
    law = symmetric(middle, width, lambda z: z + 0.5, lambda share: share - 0.5)
    return law._replace(ends=(lower, upper))


def log_normal(mu: float, sigma: float) -> QuickLaw:
    """By the mean and the sd of its log."""
    log = symmetric(mu, sigma, special.ndtr, special.ndtri)
    return QuickLaw(
        lambda x: log.cdf(np.log(x)),
        lambda x: log.sf(np.log(x)),
        lambda share: np.exp(log.ppf(share)),
        lambda share: np.exp(log.isf(share)),
        (0.0, np.inf),
    )


def half_cauchy(scale: float) -> QuickLaw:
    """By its median."""
    return QuickLaw(
        lambda x: np.arctan2(x, scale) / (np.pi / 2),
        lambda x: np.arctan2(scale, x) / (np.pi / 2),
        lambda share: scale * np.sin(share * np.pi / 2) / np.sin((1 - share) * np.pi / 2),
        lambda share: scale * np.sin((1 - share) * np.pi / 2) / np.sin(share * np.pi / 2),
        (0.0, np.inf),
    )


def exponential(rate: float) -> QuickLaw:
    """By one over its mean."""
    return QuickLaw(
        lambda x: -np.expm1(-rate * x),
        lambda x: np.exp(-rate * x),
        lambda share: -np.log1p(-share) / rate,
        lambda share: -np.log(share) / rate,
        (0.0, np.inf),
    )
