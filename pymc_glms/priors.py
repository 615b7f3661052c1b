"""Prior distributions, for the ``priors`` argument of :class:`~pymc_glms.GLM`.

Examples
--------
>>> from pymc_glms.priors import Exponential, Normal
>>> {"slopes": Normal(0, 1), "shape": Exponential(1)}
{'slopes': Normal(0, 1), 'shape': Exponential(1)}
"""

from pymc_glms.distributions import (
    Beta,
    Call,
    Cauchy,
    Constant,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    Logistic,
    LogNormal,
    Normal,
    Prior,
    StudentT,
    Truncated,
    Uniform,
    Weibull,
)
from pymc_glms.parts.cutpoints import MvStudentT
from pymc_glms.parts.horseshoe import Horseshoe
from pymc_glms.parts.monotonic import Dirichlet
from pymc_glms.parts.r2 import R2
from pymc_glms.parts.shared.correlations import LKJ

__all__ = [
    "LKJ",
    "R2",
    "Beta",
    "Call",
    "Cauchy",
    "Constant",
    "Dirichlet",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "Horseshoe",
    "InverseGamma",
    "Laplace",
    "LogNormal",
    "Logistic",
    "MvStudentT",
    "Normal",
    "Prior",
    "StudentT",
    "Truncated",
    "Uniform",
    "Weibull",
]
