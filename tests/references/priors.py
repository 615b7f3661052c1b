"""Priors, each as SciPy's distribution and as the code that programs/priors.stanfunctions reads."""

from typing import NamedTuple

import numpy as np
from scipy import stats


class Prior(NamedTuple):
    code: int
    a: float
    b: float
    law: object


def uniform(lower, upper):
    return Prior(0, 0, 0, stats.uniform(lower, upper - lower))


def flat():
    """The law gives only its support."""
    return Prior(0, 0, 0, stats.norm())


def normal(mean, sd, lower=None):
    if lower is None:
        return Prior(1, mean, sd, stats.norm(mean, sd))
    return Prior(1, mean, sd, stats.truncnorm((lower - mean) / sd, np.inf, mean, sd))


def lognormal(mean, sd):
    return Prior(2, mean, sd, stats.lognorm(sd, scale=np.exp(mean)))


def gamma(shape, rate):
    return Prior(3, shape, rate, stats.gamma(shape, scale=1 / rate))


def exponential(rate, lower=0):
    return Prior(3, 1, rate, stats.expon(lower, 1 / rate))


def student_3(mean, scale):
    return Prior(4, mean, scale, stats.t(3, mean, scale))


def logistic(mean, scale):
    return Prior(5, mean, scale, stats.logistic(mean, scale))


def as_data(priors):
    code, a, b, laws = zip(*priors, strict=True)
    lowest, highest = zip(*(law.support() for law in laws), strict=True)
    return {"P": len(code), "code": code, "a": a, "b": b, "lowest": lowest, "highest": highest}
