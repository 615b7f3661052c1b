"""Prior distributions, for the ``priors`` argument of :class:`~pymc_glms.GLM`.

Examples
--------
>>> from pymc_glms.priors import Exponential, Normal
>>> {"slopes": Normal(0, 1), "shape": Exponential(1)}
{'slopes': Normal(0, 1), 'shape': Exponential(1)}
"""

import math
from dataclasses import astuple, dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

from pymc_glms._lazy import stats
from pymc_glms.errors import ModelError

__all__ = [
    "LKJ",
    "R2",
    "Beta",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfNormal",
    "InverseGamma",
    "Logistic",
    "Normal",
    "StudentT",
]

type Domain = Literal["real", "positive", "unit", "correlation"]


class Call(NamedTuple):
    """A PyMC distribution by name and arguments, to be built or written out as source."""

    name: str
    arguments: dict[str, Any]


class Kernel(NamedTuple):
    """A log density, up to a constant, as the weights of seven functions of ``x``.

    With ``z = (x - location) / scale`` it is::

        - square * z**2 - log_square * log1p(z**2) + logistic * log(sigmoid(z) * sigmoid(-z))
        + log * log(x) + log1m * log(1 - x) - linear * x - reciprocal / x

    Every scalar prior has this form, so changing a prior changes numbers and compiles nothing.
    """

    location: float = 0.0
    scale: float = 1.0
    square: float = 0.0
    log_square: float = 0.0
    logistic: float = 0.0
    log: float = 0.0
    log1m: float = 0.0
    linear: float = 0.0
    reciprocal: float = 0.0


@dataclass(frozen=True, repr=False)
class Prior:
    """What all priors share. Every argument but a location ``mu`` must be positive."""

    domains: ClassVar[tuple[Domain, ...]] = ("real", "positive")

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            where = f"{type(self).__name__}'s {field.name}"
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ModelError(f"{where} must be a finite number, not {value!r}.")
            if field.name != "mu" and value <= 0:
                raise ModelError(f"{where} must be positive, not {value!r}.")
            object.__setattr__(self, field.name, float(value))

    def __repr__(self) -> str:
        return self.rounded(6)

    def rounded(self, digits: int = 3) -> str:
        """The prior as it is typed, to this many significant digits."""
        shortened = (float(f"{value:.{digits}g}") for value in astuple(self))
        return f"{type(self).__name__}({', '.join(f'{value + 0:.12g}' for value in shortened)})"

    def kernel(self) -> Kernel:
        """The log density, for the sampler."""
        return Kernel()

    def scipy(self) -> Any:
        """The frozen SciPy distribution, before any truncation."""
        raise NotImplementedError

    def call(self, domain: Domain) -> Call:
        """The PyMC distribution for a parameter with this range."""
        call = Call(type(self).__name__, dict(vars(self)))
        if domain == "real":
            return call
        if call.name != "Logistic" and call.arguments["mu"] == 0:
            del call.arguments["mu"]
            return Call(f"Half{call.name}", call.arguments)
        return Call("Truncated", {"dist": call, "lower": 0.0})


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """Normal with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> Normal(0, 2.5)
    Normal(0, 2.5)
    """

    mu: float
    sigma: float

    def kernel(self) -> Kernel:
        return Kernel(self.mu, self.sigma, square=0.5)

    def scipy(self) -> Any:
        return stats.norm(self.mu, self.sigma)


@dataclass(frozen=True, repr=False)
class StudentT(Prior):
    """Student's t with `nu` degrees of freedom, location `mu` and scale `sigma`.

    Examples
    --------
    >>> StudentT(3, 0, 2.5)
    StudentT(3, 0, 2.5)
    """

    nu: float
    mu: float
    sigma: float

    def kernel(self) -> Kernel:
        return Kernel(self.mu, self.sigma * math.sqrt(self.nu), log_square=(self.nu + 1) / 2)

    def scipy(self) -> Any:
        return stats.t(self.nu, self.mu, self.sigma)


@dataclass(frozen=True, repr=False)
class Logistic(Prior):
    """Logistic with location `mu` and scale `s`: at (0, 1), uniform on a logit's probability.

    Examples
    --------
    >>> Logistic(0, 1)
    Logistic(0, 1)
    """

    mu: float
    s: float

    def kernel(self) -> Kernel:
        return Kernel(self.mu, self.s, logistic=1.0)

    def scipy(self) -> Any:
        return stats.logistic(self.mu, self.s)


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """Constant over the parameter's range: improper, unless the parameter is a probability.

    Examples
    --------
    >>> Flat()
    Flat()
    """

    domains = ("real", "positive", "unit")

    def scipy(self) -> Any:
        return stats.uniform()

    def call(self, domain: Domain) -> Call:
        return Call({"real": "Flat", "positive": "HalfFlat", "unit": "Uniform"}[domain], {})


@dataclass(frozen=True, repr=False)
class Exponential(Prior):
    """Exponential with mean ``1 / rate``.

    Examples
    --------
    >>> Exponential(1)
    Exponential(1)
    """

    domains = ("positive",)
    rate: float

    def kernel(self) -> Kernel:
        return Kernel(linear=self.rate)

    def scipy(self) -> Any:
        return stats.expon(scale=1 / self.rate)

    def call(self, domain: Domain) -> Call:
        return Call("Exponential", {"lam": self.rate})


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """Gamma with mean ``shape / rate``.

    Examples
    --------
    >>> Gamma(2, 0.1)
    Gamma(2, 0.1)
    """

    domains = ("positive",)
    shape: float
    rate: float

    def kernel(self) -> Kernel:
        return Kernel(log=self.shape - 1, linear=self.rate)

    def scipy(self) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)

    def call(self, domain: Domain) -> Call:
        return Call("Gamma", {"alpha": self.shape, "beta": self.rate})


@dataclass(frozen=True, repr=False)
class InverseGamma(Prior):
    """The reciprocal of a ``Gamma(shape, rate=scale)``.

    Examples
    --------
    >>> InverseGamma(0.4, 0.3)
    InverseGamma(0.4, 0.3)
    """

    domains = ("positive",)
    shape: float
    scale: float

    def kernel(self) -> Kernel:
        return Kernel(log=-self.shape - 1, reciprocal=self.scale)

    def scipy(self) -> Any:
        return stats.invgamma(self.shape, scale=self.scale)

    def call(self, domain: Domain) -> Call:
        return Call("InverseGamma", {"alpha": self.shape, "beta": self.scale})


@dataclass(frozen=True, repr=False)
class HalfNormal(Prior):
    """The positive half of a ``Normal(0, sigma)``.

    Examples
    --------
    >>> HalfNormal(1)
    HalfNormal(1)
    """

    domains = ("positive",)
    sigma: float

    def kernel(self) -> Kernel:
        return Kernel(scale=self.sigma, square=0.5)

    def scipy(self) -> Any:
        return stats.halfnorm(scale=self.sigma)

    def call(self, domain: Domain) -> Call:
        return Call("HalfNormal", {"sigma": self.sigma})


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """Beta with mean ``a / (a + b)``, for a constant probability such as ``zi``.

    Examples
    --------
    >>> Beta(1, 4)
    Beta(1, 4)
    """

    domains = ("unit",)
    a: float
    b: float

    def kernel(self) -> Kernel:
        return Kernel(log=self.a - 1, log1m=self.b - 1)

    def scipy(self) -> Any:
        return stats.beta(self.a, self.b)

    def call(self, domain: Domain) -> Call:
        return Call("Beta", {"alpha": self.a, "beta": self.b})


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """For the correlations within a group term: uniform at ``eta=1``, nearer zero above it.

    Examples
    --------
    >>> LKJ(2)
    LKJ(2)
    """

    domains = ("correlation",)
    eta: float


@dataclass(frozen=True, repr=False)
class R2(Prior):
    """The prior `mean` share of latent variance that an ordinal model's predictors explain.

    Give it as ``"slopes"``. It sets the cutpoints' prior too.

    Examples
    --------
    >>> R2(0.3)
    R2(0.3)
    """

    domains = ()
    mean: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mean >= 1:
            raise ModelError(f"R2's mean must lie between 0 and 1, not {self.mean!r}.")

    def degrees_of_freedom(self, slopes: int) -> float:
        """A beta prior on R2 with a uniform direction is a multivariate t on the slopes."""
        return slopes * (1 - self.mean) / self.mean
