"""Priors for one number. Each names a PyMC distribution, and every other form follows from that."""

import math
from dataclasses import dataclass, fields
from functools import cache, lru_cache, partial
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from pymc_glms._support import quick_laws
from pymc_glms._support.lazy import Tensor, pm, special, stats
from pymc_glms._support.tabulated import TabulatedLaw
from pymc_glms.errors import ModelError

type Domain = Literal[
    "real",
    "positive",
    "unit",
    "autocorrelation",
    "positive autocorrelation",
    "correlation",
    "share",
]

RANGES: dict[Domain, tuple[float, float]] = {
    "real": (-math.inf, math.inf),
    "positive": (0.0, math.inf),
    "unit": (0.0, 1.0),
    "autocorrelation": (-1.0, 1.0),
    "positive autocorrelation": (0.0, 1.0),
    "correlation": (-1.0, 1.0),
    "share": (0.0, 1.0),
}
ANY_SCALAR: tuple[Domain, ...] = ("real", "positive", "unit")


class Call(NamedTuple):
    """A PyMC distribution by name and arguments, to be built or written out as source."""

    name: str
    arguments: dict[str, Any]

    def build(self, name: str | None = None, **keywords: Any) -> Tensor:
        """A variable of the enclosing model or, without a name, a ``.dist``."""
        arguments = {}
        for key, value in self.arguments.items():
            if isinstance(value, Call):
                value = value.build()
            arguments[key] = np.float64(value) if isinstance(value, float) else value
        kind: Any = getattr(pm, self.name, None)
        if not hasattr(kind, "dist"):
            raise ModelError(
                f"PyMC has no distribution {self.name!r}. A prior of your own takes the name and "
                "the arguments of a PyMC distribution, or has a method `call` that gives them."
            )
        return kind(name, **arguments, **keywords) if name else kind.dist(**arguments, **keywords)


STANDARD_NORMAL = Call("Normal", {})


@dataclass(frozen=True, repr=False)
class Prior:
    """What all priors share. A frozen dataclass that derives from it is a prior of your own.

    The class's name and fields are those of a PyMC distribution, unless it overrides `call`.

    Attributes
    ----------
    domains
        The kinds of parameter that it suits: ``"real"``, ``"positive"`` or ``"unit"``.
    signed
        The fields that may be zero or negative. The others must be positive.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from pymc_glms.priors import Prior
    >>> @dataclass(frozen=True, repr=False)
    ... class Gumbel(Prior):
    ...     mu: float
    ...     beta: float
    >>> Gumbel(0, 2)
    Gumbel(0, 2)
    """

    domains: ClassVar[tuple[Domain, ...]] = ("real", "positive")
    signed: ClassVar[tuple[str, ...]] = ("mu", "alpha", "lower", "upper")
    pymc_name: ClassVar[str] = ""
    # A joint prior covers all the slopes of a formula at once, and may let them outnumber the rows.
    joint: ClassVar[bool] = False
    allows_collinear: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.pymc_name = cls.pymc_name or cls.__name__

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Prior) or (value is None and field.default is None):
                continue
            where = f"{type(self).__name__}'s {field.name}"
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ModelError(f"{where} must be a finite number, not {value!r}.")
            if field.name not in self.signed and value <= 0:
                raise ModelError(f"{where} must be positive, not {value!r}.")
            object.__setattr__(self, field.name, float(value))

    def __repr__(self) -> str:
        return self.rounded(6)

    @property
    def arguments(self) -> dict[str, Any]:
        """The fields, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def rounded(self, digits: int = 3) -> str:
        """The prior as it is typed, to this many significant digits."""
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Prior):
                shown.append(value.rounded(digits))
            elif value is not None:
                number = f"{float(f'{value:.{digits}g}') + 0:.12g}"
                optional = field.default is None or isinstance(field.default, Real)
                shown.append(f"{field.name}={number}" if optional else number)
        return f"{type(self).__name__}({', '.join(shown)})"

    def call(self, domain: Domain = "real") -> Call:
        """The PyMC distribution, before it is cut to the parameter's range."""
        return Call(self.pymc_name, self.arguments)

    def scipy(self) -> Any:
        """The same as a frozen SciPy distribution. The default is a table of PyMC's draws."""
        return _tabulated(self)

    @property
    def law(self) -> Any:
        """The SciPy distribution, before any truncation."""
        return _law(self.uncut())

    def support(self) -> tuple[float, float]:
        """Where the density is not zero."""
        lower, upper = _quick_law(self.uncut()).support()
        return float(lower), float(upper)

    def bounds(self, domain: Domain) -> tuple[float, float]:
        """The values that a parameter with this range can take under the prior."""
        (lower, upper), (lowest, highest) = self.support(), RANGES[domain]
        return max(lower, lowest), min(upper, highest)

    def is_proper(self, domain: Domain) -> bool:
        """Whether the density has a finite integral."""
        return True

    def uncut(self) -> "Prior":
        """The prior whose density this one has within its bounds, up to a constant."""
        return self

    def within(self, domain: Domain) -> Call:
        """The PyMC distribution for a parameter with this range."""
        inner, (lower, upper) = self.uncut(), self.bounds(domain)
        call = inner.call(domain)
        if inner.support() == (lower, upper) or call.name == "Truncated":
            return call
        if call.name in ("Flat", "Uniform"):
            if (lower, upper) == RANGES["positive"]:
                return Call("HalfFlat", {})
            return Call("Uniform", {"lower": lower, "upper": upper})
        halved = call.name in ("Normal", "StudentT") and call.arguments["mu"] == 0
        if halved and (lower, upper) == RANGES["positive"]:
            return Call(f"Half{call.name}", {k: v for k, v in call.arguments.items() if k != "mu"})
        limits = {"lower": lower, "upper": upper}
        return Call(
            "Truncated", {"dist": call} | {k: v for k, v in limits.items() if math.isfinite(v)}
        )

    @np.errstate(divide="ignore")  # An end may be at infinity.
    def quantile(self, share: Any, domain: Domain) -> np.ndarray:
        """The values that have these shares of the prior below them."""
        law, (lower, upper) = _quick_law(self.uncut()), self.bounds(domain)
        if law.cdf(lower) > 0.5:  # Far to the right, only the upper tail keeps its digits.
            return law.isf(law.sf(lower) - share * (law.sf(lower) - law.sf(upper)))
        return law.ppf(law.cdf(lower) + share * (law.cdf(upper) - law.cdf(lower)))

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        inner = self.uncut()
        return self.law.logpdf(values) if inner is self else inner.log_density(values)


@cache
def _tabulated(prior: Prior) -> TabulatedLaw:
    return TabulatedLaw(prior.call().build)


@lru_cache(maxsize=4096)
def _law(prior: Prior) -> Any:
    """Freezing a SciPy distribution takes a millisecond, which adds up over many refits."""
    return prior.scipy()


def _quick_law(prior: Prior) -> Any:
    """As `_law`, for bounds and quantiles, which every fit asks of its default priors."""
    if type(prior) is Normal:
        return quick_laws.symmetric(prior.mu, prior.sigma, special.ndtr, special.ndtri)
    if type(prior) is StudentT:
        cdf, ppf = partial(special.stdtr, prior.nu), partial(special.stdtrit, prior.nu)
        return quick_laws.symmetric(prior.mu, prior.sigma, cdf, ppf)
    if type(prior) is Exponential:
        return quick_laws.exponential(prior.rate)
    if type(prior) is HalfCauchy:
        return quick_laws.half_cauchy(prior.sigma)
    if type(prior) is LogNormal:
        return quick_laws.log_normal(prior.mu, prior.sigma)
    if type(prior) is Uniform:
        return quick_laws.uniform(prior.lower, prior.upper)
    return _law(prior)


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """Normal with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> from pymc_glms.priors import Normal
    >>> Normal(0, 2.5)
    Normal(0, 2.5)
    """

    mu: float
    sigma: float

    def scipy(self) -> Any:
        return stats.norm(self.mu, self.sigma)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Without SciPy's distributions, which take half a second to import."""
        return -np.square((values - self.mu) / self.sigma) / 2


@dataclass(frozen=True, repr=False)
class StudentT(Prior):
    """Student's t with `nu` degrees of freedom, location `mu` and scale `sigma`.

    Examples
    --------
    >>> from pymc_glms.priors import StudentT
    >>> StudentT(3, 0, 2.5)
    StudentT(3, 0, 2.5)
    """

    nu: float
    mu: float
    sigma: float

    def scipy(self) -> Any:
        return stats.t(self.nu, self.mu, self.sigma)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return -(self.nu + 1) / 2 * np.log1p(np.square((values - self.mu) / self.sigma) / self.nu)


@dataclass(frozen=True, repr=False)
class Logistic(Prior):
    """Logistic with location `mu` and scale `s`: at (0, 1), uniform on a logit's probability.

    Examples
    --------
    >>> from pymc_glms.priors import Logistic
    >>> Logistic(0, 1)
    Logistic(0, 1)
    """

    mu: float
    s: float

    def scipy(self) -> Any:
        return stats.logistic(self.mu, self.s)


@dataclass(frozen=True, repr=False)
class Cauchy(Prior):
    """Cauchy with median `mu` and scale `sigma`: half of it lies within `sigma` of `mu`.

    Examples
    --------
    >>> from pymc_glms.priors import Cauchy
    >>> Cauchy(0, 2.5)
    Cauchy(0, 2.5)
    """

    domains = ANY_SCALAR
    mu: float
    sigma: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("Cauchy", {"alpha": self.mu, "beta": self.sigma})

    def scipy(self) -> Any:
        return stats.cauchy(self.mu, self.sigma)


@dataclass(frozen=True, repr=False)
class HalfCauchy(Prior):
    """The positive half of a ``Cauchy(0, sigma)``.

    Examples
    --------
    >>> from pymc_glms.priors import HalfCauchy
    >>> HalfCauchy(1)
    HalfCauchy(1)
    """

    domains = ANY_SCALAR
    sigma: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("HalfCauchy", {"beta": self.sigma})

    def scipy(self) -> Any:
        return stats.halfcauchy(scale=self.sigma)


@dataclass(frozen=True, repr=False)
class Laplace(Prior):
    """The double exponential, with centre `mu` and scale `b`.

    Examples
    --------
    >>> from pymc_glms.priors import Laplace
    >>> Laplace(0, 1)
    Laplace(0, 1)
    """

    domains = ANY_SCALAR
    mu: float
    b: float

    def scipy(self) -> Any:
        return stats.laplace(self.mu, self.b)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """SciPy's underflows in the far tails."""
        return -np.abs(values - self.mu) / self.b


@dataclass(frozen=True, repr=False)
class LogNormal(Prior):
    """A positive number whose log is ``Normal(mu, sigma)``.

    Examples
    --------
    >>> from pymc_glms.priors import LogNormal
    >>> LogNormal(0, 1)
    LogNormal(0, 1)
    """

    domains = ANY_SCALAR
    mu: float
    sigma: float

    def scipy(self) -> Any:
        return stats.lognorm(self.sigma, scale=math.exp(self.mu))


@dataclass(frozen=True, repr=False)
class Uniform(Prior):
    """Equally likely anywhere from `lower` to `upper`, and impossible elsewhere.

    Examples
    --------
    >>> from pymc_glms.priors import Uniform
    >>> Uniform(0, 50)
    Uniform(0, 50)
    """

    domains = ANY_SCALAR
    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise ModelError(f"In {self}, lower must be less than upper.")

    def scipy(self) -> Any:
        return stats.uniform(self.lower, self.upper - self.lower)

    def support(self) -> tuple[float, float]:
        return self.lower, self.upper


@dataclass(frozen=True, repr=False)
class Flat(Prior):
    """Constant over the parameter's range: improper, unless the parameter is a probability.

    Examples
    --------
    >>> from pymc_glms.priors import Flat
    >>> Flat()
    Flat()
    """

    domains = ANY_SCALAR

    def scipy(self) -> Any:
        return stats.uniform()

    def support(self) -> tuple[float, float]:
        return RANGES["real"]

    def quantile(self, share: Any, domain: Domain) -> np.ndarray:
        lower, upper = RANGES[domain if self.is_proper(domain) else "unit"]
        return lower + np.asarray(share) * (upper - lower)

    def is_proper(self, domain: Domain) -> bool:
        return domain in ("unit", "autocorrelation")

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return np.zeros_like(values)


@dataclass(frozen=True, repr=False)
class Constant(Prior):
    """The parameter is fixed at a `value`, and is not estimated.

    Examples
    --------
    >>> from pymc_glms.priors import Constant
    >>> Constant(4)
    Constant(4)
    """

    domains, signed = ANY_SCALAR, ("value",)

    value: float

    def support(self) -> tuple[float, float]:
        return self.value, self.value

    def quantile(self, share: Any, domain: Domain) -> np.ndarray:
        return np.full(np.shape(share), self.value)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return np.zeros_like(values)


@dataclass(frozen=True, repr=False)
class Exponential(Prior):
    """Exponential with mean ``1 / rate``.

    Examples
    --------
    >>> from pymc_glms.priors import Exponential
    >>> Exponential(1)
    Exponential(1)
    """

    rate: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("Exponential", {"lam": self.rate})

    def scipy(self) -> Any:
        return stats.expon(scale=1 / self.rate)

    def support(self) -> tuple[float, float]:
        # An entry truncates one at import, and listing the entries should not wait for SciPy.
        return RANGES["positive"]


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """Gamma with mean ``shape / rate``.

    Examples
    --------
    >>> from pymc_glms.priors import Gamma
    >>> Gamma(2, 0.1)
    Gamma(2, 0.1)
    """

    shape: float
    rate: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("Gamma", {"alpha": self.shape, "beta": self.rate})

    def scipy(self) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)

    def support(self) -> tuple[float, float]:
        # A family's default truncates one at import, which should not wait for SciPy.
        return RANGES["positive"]


@dataclass(frozen=True, repr=False)
class InverseGamma(Prior):
    """The reciprocal of a ``Gamma(shape, rate=scale)``.

    Examples
    --------
    >>> from pymc_glms.priors import InverseGamma
    >>> InverseGamma(0.4, 0.3)
    InverseGamma(0.4, 0.3)
    """

    shape: float
    scale: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("InverseGamma", {"alpha": self.shape, "beta": self.scale})

    def scipy(self) -> Any:
        return stats.invgamma(self.shape, scale=self.scale)


@dataclass(frozen=True, repr=False)
class Weibull(Prior):
    """Weibull with this `shape` and `scale`.

    ``Weibull(2, 1)`` on a standard deviation is ``Exponential(1)`` on the variance.

    Examples
    --------
    >>> from pymc_glms.priors import Weibull
    >>> Weibull(2, 1)
    Weibull(2, 1)
    """

    shape: float
    scale: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("Weibull", {"alpha": self.shape, "beta": self.scale})

    def scipy(self) -> Any:
        return stats.weibull_min(self.shape, scale=self.scale)


@dataclass(frozen=True, repr=False)
class HalfNormal(Prior):
    """The positive half of a ``Normal(0, sigma)``.

    Examples
    --------
    >>> from pymc_glms.priors import HalfNormal
    >>> HalfNormal(1)
    HalfNormal(1)
    """

    sigma: float

    def scipy(self) -> Any:
        return stats.halfnorm(scale=self.sigma)


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """Beta with mean ``a / (a + b)``, for a constant probability such as ``zi``.

    Examples
    --------
    >>> from pymc_glms.priors import Beta
    >>> Beta(1, 4)
    Beta(1, 4)
    """

    domains = ("real", "unit")
    a: float
    b: float

    def call(self, domain: Domain = "real") -> Call:
        return Call("Beta", {"alpha": self.a, "beta": self.b})

    def scipy(self) -> Any:
        return stats.beta(self.a, self.b)


@dataclass(frozen=True, repr=False)
class Truncated(Prior):
    """Another `prior` for one number, cut off below `lower` and above `upper`.

    Examples
    --------
    >>> from pymc_glms.priors import Normal, Truncated
    >>> Truncated(Normal(0, 1), lower=0)
    Truncated(Normal(0, 1), lower=0)
    """

    domains = ANY_SCALAR
    prior: Prior
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        scalar = isinstance(self.prior, Prior) and set(self.prior.domains) & set(ANY_SCALAR)
        if not scalar or self.prior.joint:
            raise ModelError(f"Truncated must be given a prior for one number, not {self.prior!r}.")
        if isinstance(self.uncut(), Flat):
            raise ModelError("A flat prior must be bounded with Uniform(lower, upper).")
        for name, infinite in (("lower", -math.inf), ("upper", math.inf)):
            if getattr(self, name) == infinite:
                object.__setattr__(self, name, None)
        super().__post_init__()
        lower, upper = self.support()
        if lower >= upper:
            raise ModelError(f"The bounds of {self} must leave some of the prior between them.")

    def support(self) -> tuple[float, float]:
        lower, upper = self.prior.support()
        return (
            lower if self.lower is None else max(lower, self.lower),
            upper if self.upper is None else min(upper, self.upper),
        )

    def uncut(self) -> Prior:
        return self.prior.uncut()
