"""What a family declares, and the PyMC distribution that follows from the declaration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pymc_glms._support.lazy import Tensor, pm, pt
from pymc_glms.distributions import RANGES, Domain, Prior
from pymc_glms.errors import DataError, ModelError, require_choice
from pymc_glms.families import outliers
from pymc_glms.families.links import IDENTITY, SOFTMAX, Link, Value
from pymc_glms.families.numerics import Tails, log_between
from pymc_glms.families.support import SUM_TOLERANCE, Support

# The attributes through which a subclass can change its parent's density.
_DENSITY_PARTS = {
    "logp",
    "logp_between",
    "logp_at_threshold",
    "stop_and_go",
    "log_shares",
    "kernel",
    "normaliser",
    "counts",
    "positive",
}
_CLOSED_FORMS = ("spelling", "log_tails", "log_inner_tails", "moments_between", "random_between")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family.

    Attributes
    ----------
    name
        As in brms. The first parameter of every family is ``mu``.
    links
        The links that it allows. The first is the default, and sets the parameter's range.
    prior
        The default prior when it has no formula. With ``None``, it is a scale.
    typical
        Where the default prior of its formula's intercept is centred, on the link scale.
    latent
        The parameter is the linear predictor itself, and the link names its error distribution.
    is_scale
        It is in the outcome's units, so its default prior is scaled to the outcome's sd. Any
        `prior` is a ``LogNormal`` for its ratio to that sd.
    is_vector
        One outcome depends on several of its values, which lie along the last axis.
    is_known
        The data give it, as they do the number of trials.

    Examples
    --------
    >>> from pymc_glms.families import LOG, Parameter
    >>> from pymc_glms.priors import Gamma
    >>> Parameter("nu", (LOG,), Gamma(2, 0.1)).domain
    'positive'
    """

    name: str
    links: tuple[Link, ...]
    prior: Prior | None = None
    typical: float = 0.0
    latent: bool = False
    is_scale: bool = False
    is_vector: bool = False
    is_known: bool = False

    def __post_init__(self) -> None:
        if self.prior is None and self.name != "mu" and not (self.is_vector or self.is_known):
            object.__setattr__(self, "is_scale", True)

    @property
    def domain(self) -> Domain:
        """The range of its values."""
        return "real" if self.latent else self.links[0].domain

    def contains(self, value: Any) -> Any:
        """Which values, of an array or a tensor, are in its range."""
        lower, upper = RANGES[self.domain]
        return (value >= lower) & (value <= upper)

    def can_escape(self, link: Link) -> bool:
        """Whether a link can take it out of its range, as the identity can a probability."""
        return not self.latent and link.domain != self.domain and self.domain != "real"


TRIALS = Parameter("trials", (IDENTITY,), is_known=True)
CUTPOINTS = Parameter("cutpoints", (IDENTITY,), is_vector=True)


def _zero_out_of_range(logp: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A family's log density, made minus infinity where ``mu`` has left its range."""

    @wraps(logp)
    def guarded(family: "Family", y: Tensor, *args: Any, **parameters: Any) -> Tensor:
        mu = parameters["mu"] if "mu" in parameters else args[0]
        return family._where_possible(logp(family, y, *args, **parameters), mu)

    return guarded


class Start(NamedTuple):
    """A place to look for another mode: fit some `rows` alone, then set some `values` by name."""

    rows: np.ndarray
    values: dict[str, float]


class Family:
    """A likelihood, declared once. Fitting, prediction and export all derive from it.

    A subclass sets the attributes and writes `logp`, `random` and `moments`. These get each
    parameter as a :class:`Value`, and the `auxiliary` ones as plain tensors. An instance is called
    like a PyMC distribution, with parameters on their natural scale.

    Attributes
    ----------
    name, title
        For ``family=``, and for the model's notation.
    parameters, support
        See :class:`Parameter` and :class:`Support`.
    pymc
        The stock PyMC spelling for ``GLM.code()``, such as ``"Poisson(mu={mu})"``.
    pymc_survival, pymc_hazard
        Where PyMC has no distribution function, lines that return the chance above ``value``; and
        where it has no such distribution at all, lines that return the hazard there.
    bambi
        Bambi's name for the family, and for each parameter that it names otherwise. A key that is
        no parameter here is one of Bambi's, to be fixed at the given number.
    several_responses
        ``c(a, b) ~ ...`` gives each column its own coefficients.
    needs_positive
        The outcome must have a positive value, since zeros say nothing about ``mu``.
    notation
        The arguments in ``GLM.latex()``, where they are not simply the parameters.
    one_mode
        With a formula for ``mu`` alone, the likelihood has one peak, so one search finds it.
    ordered_cutpoints
        For ordered categories: the cutpoints must increase.

    Examples
    --------
    >>> import pymc as pm, pymc_glms as pg
    >>> family = pg.families.get("zero_inflated_poisson")
    >>> with pm.Model():
    ...     y = family("y", mu=pm.Exponential("mu", 1), zi=0.25, observed=[0, 3, 1])
    >>> float(family.mean(mu=4, zi=0.25).eval())
    3.0
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""
    parameters: ClassVar[tuple[Parameter, ...]]
    support: ClassVar[Support]
    pymc: ClassVar[str | None] = None
    pymc_survival: ClassVar[str | None] = None
    pymc_hazard: ClassVar[str | None] = None
    bambi: ClassVar[tuple[str, dict[str, Any]] | None] = None
    several_responses: ClassVar[bool] = False
    needs_positive: ClassVar[bool] = False
    notation: ClassVar[str | None] = None
    one_mode: ClassVar[bool] = False
    ordered_cutpoints: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "logp" in vars(cls):
            cls.logp = _zero_out_of_range(cls.logp)  # type: ignore[method-assign]
        # What a parent says of its density does not hold for a child that has another.
        if _DENSITY_PARTS & vars(cls).keys():
            for name in ("pymc", "pymc_survival", "pymc_hazard", "bambi", "notation", "one_mode"):
                if name not in vars(cls):
                    setattr(cls, name, getattr(Family, name))
            if cls.__module__.rpartition(".")[0] != __package__:
                for name in _CLOSED_FORMS:
                    if name not in vars(cls):
                        setattr(cls, name, getattr(Family, name))

    def logp(self, y: Tensor, *args: Any, **parameters: Any) -> Tensor:
        """The log density with all its constants.

        Write it as a sum. The sampler leaves out terms of the data alone, and evaluates terms of
        the outcome and constant parameters once per distinct outcome.
        """
        raise NotImplementedError

    def random(self, size: Tensor, *args: Any, **parameters: Any) -> Tensor:
        """Random outcomes of shape `size`, made from PyMC's ``.dist`` variables."""
        raise NotImplementedError

    def random_between(self, low: Tensor, high: Tensor, **parameters: Any) -> Tensor:
        """Optionally, outcomes with ``low < Y <= high``, where either end may be infinite."""
        raise NotImplementedError

    def moments(self, *args: Any, **parameters: Any) -> tuple[Tensor, Tensor]:
        """The outcome's mean and variance; for categories, those of each one's indicator."""
        raise NotImplementedError

    def log_tails(self, y: Tensor, *args: Any, **parameters: Any) -> Tails:
        """The logs of ``P(Y <= y)`` and ``P(Y > y)``. Only censoring and truncation need it.

        The first argument after `y` is ``power``. At 1 or 2, each outcome is weighted by ``Y`` or
        by ``Y**2`` (for counts, by ``Y (Y - 1)``), which gives the truncated moments.
        """
        raise ModelError(f"The family {self.name} has no `log_tails`, which cens and trunc need.")

    def log_inner_tails(self, y: Tensor, *args: Any, **parameters: Any) -> Tails:
        """`log_tails` without extra masses at the ends, which would swamp a small difference."""
        return self.log_tails(y, *args, **parameters)

    def log_mass(
        self, low: Tensor | None, high: Tensor | None, power: int = 0, **parameters: Any
    ) -> Tensor:
        """The log of ``P(low < Y <= high)``. A bound that is None is absent."""
        if low is None:
            mass = self.log_tails(high, power, **parameters)[0]
        elif high is None:
            mass = self.log_tails(low, power, **parameters)[1]
        else:
            ends = (self.log_inner_tails(end, power, **parameters) for end in (low, high))
            mass = log_between(*ends)
        return self._where_possible(mass, parameters["mu"])

    def moments_between(
        self, low: Tensor | None, high: Tensor | None, **parameters: Any
    ) -> tuple[Tensor, Tensor]:
        """The mean and variance, given that ``low < Y <= high``."""
        mass, first, second = (self.log_mass(low, high, k, **parameters) for k in range(3))
        mean, square = pt.exp(first - mass), pt.exp(second - mass)
        if self.support.discrete:
            square += mean
        return mean, pt.maximum(square - pt.sqr(mean), 0.0)

    def on_scale_of_mu(self, y: np.ndarray) -> np.ndarray:
        """The outcome as an estimate of ``mu``, NaN where it says nothing: for default priors."""
        return y

    def starts(
        self, columns: np.ndarray, y: np.ndarray | None, weights: np.ndarray
    ) -> Iterator[Start]:
        """For a model that may have several modes. `y` is given if it is linear in the columns."""
        for rows in outliers.rows_without_outliers(columns, y, weights):
            yield Start(rows, {})

    @staticmethod
    def residual(y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """A residual with mean 0 and sd 1, for the checks of trends. It should have light tails."""
        has_sd = np.isfinite(variance) & (variance > 0)
        return (y - mean) * np.where(has_sd, variance**-0.5, 1.0)

    def spelling(self, link: Link) -> str | None:
        """The stock PyMC spelling under a link."""
        return self.pymc

    def __call__(self, name: str, **keywords: Any) -> Tensor:
        """Add the distribution to the enclosing ``pm.Model``."""
        return self.variable(name, self._take_natural(keywords), **keywords)

    def dist(self, **keywords: Any) -> Tensor:
        """The distribution outside any model, as PyMC's ``.dist`` gives it."""
        return self.variable(None, self._take_natural(keywords), **keywords)

    def mean(self, **parameters: Any) -> Tensor:
        """The mean, as a tensor; each category's probability where there are categories."""
        return self._natural_moments(parameters)[0]

    def variance(self, **parameters: Any) -> Tensor:
        """The variance, as a tensor of the same shape as the mean."""
        return self._natural_moments(parameters)[1]

    def __repr__(self) -> str:
        return f"<family {self.name}({', '.join(self.arguments)})>"

    # A copy that was sent to a worker must find the function compiled for the original.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:
        """The parameters that take no formula, since the data or a part of the model gives them."""
        return (TRIALS,) * self.support.trials + (CUTPOINTS,) * self.has_cutpoints

    @property
    def arguments(self) -> list[str]:
        """The names of all the parameters."""
        return [parameter.name for parameter in (*self.parameters, *self.auxiliary)]

    @property
    def vectors(self) -> set[str]:
        """The names of those that are vectors."""
        return {x.name for x in (*self.parameters, *self.auxiliary) if x.is_vector}

    @property
    def has_cutpoints(self) -> bool:
        """Whether cutpoints stand in for the intercept."""
        return self.support.labels == "ordered"

    @property
    def has_baseline(self) -> bool:
        """Whether ``mu`` is a vector of probabilities, with the first category as baseline."""
        return SOFTMAX in self.parameters[0].links

    @property
    def has_baseline_hazard(self) -> bool:
        """Whether ``mu`` multiplies a hazard whose shape is learned from the fitted times."""
        return "knots" in self.arguments

    @property
    def has_tails(self) -> bool:
        """Whether it defines `log_tails`, which censoring, bounds and survival curves need."""
        return type(self).log_tails is not Family.log_tails

    def parameter(self, name: str) -> Parameter:
        """The parameter with this name."""
        return next(parameter for parameter in self.parameters if parameter.name == name)

    def link(self, name: str | None) -> Link:
        """The link of ``mu`` with this name, or the default."""
        links = {link.name: link for link in self.parameters[0].links}
        if name is None:
            return self.parameters[0].links[0]
        require_choice(f"{self.name} link", name, links)
        return links[name]

    def batch_shape(self, arguments: Mapping[str, Any]) -> Tensor:
        """The shape of the outcomes that these arguments describe."""
        tensors = {name: getattr(given, "eta", given) for name, given in arguments.items()}
        return pt.broadcast_shape(
            *(x[..., 0] if name in self.vectors else x for name, x in tensors.items())
        )

    def random_outcomes(self, arguments: Mapping[str, Any], size: Any = None) -> Tensor:
        """`random` in the outcome's type. Without a `size`, the arguments set the shape."""
        shape = size if isinstance(size, pt.TensorVariable) else self.batch_shape(arguments)
        return self.random(shape, **arguments).astype(self.support.dtype)

    def variable(self, name: str | None, arguments: Mapping[str, Any], **keywords: Any) -> Tensor:
        """The random variable, from parameters on any link scale."""
        links = {key: given.link for key, given in arguments.items() if isinstance(given, Value)}

        def restore(tensors: tuple[Tensor, ...]) -> dict[str, Any]:
            named = zip(arguments, tensors, strict=True)
            return {key: Value(x, links[key]) if key in links else x for key, x in named}

        def random(*inputs: Tensor) -> Tensor:
            return self.random_outcomes(restore(inputs[:-1]), size=inputs[-1])

        def logp(y: Tensor, *inputs: Tensor) -> Tensor:
            return self._guarded_logp(y.astype("float64"), restore(inputs))

        keywords |= {
            "dist": random,
            "logp": logp,
            "signature": self.signature(arguments),
            "class_name": self.name,
        }
        tensors = [getattr(given, "eta", given) for given in arguments.values()]
        if name is None:
            return pm.CustomDist.dist(*tensors, **keywords)
        self._check_observed(keywords.get("observed"))
        if keywords.get("observed") is None and self.support.measure == "density":
            transforms = pm.distributions.transforms
            bounded = {(0.0, np.inf): transforms.log, (0.0, 1.0): transforms.logodds}
            transform = bounded.get((self.support.lower, self.support.upper))
            keywords.setdefault("default_transform", transform)
        variable = pm.CustomDist(name, *tensors, **keywords)
        # With these, from_pymc has the outcome's exact moments.
        variable.tag.family, variable.tag.arguments = self, dict(arguments)
        return variable

    def signature(self, arguments: Iterable[str]) -> str:
        """Which arguments are vectors, and whether the outcome is, in PyMC's notation."""
        inputs = ",".join(f"({name})" if name in self.vectors else "()" for name in arguments)
        return f"{inputs}->{'(categories)' if self.support.joint else '()'}"

    def _where_possible(self, log: Tensor, mu: Value) -> Tensor:
        declared = self.parameters[0]
        if mu.link in declared.links and declared.can_escape(mu.link):
            return pt.switch(declared.contains(mu.value), log, -np.inf)
        return log

    def _check_observed(self, observed: Any) -> None:
        # PyMC would cast 2.7 to the count 2.
        if observed is not None and not isinstance(observed, pt.TensorVariable):
            values = np.asarray(observed, dtype=float)
            if not np.all(self.support.contains(values) | np.isnan(values)):
                raise DataError(f"A {self.name} outcome must be {self.support.description}.")

    def _guarded_logp(self, y: Tensor, arguments: dict[str, Any]) -> Tensor:
        """`logp`, made minus infinity for an impossible outcome or parameter."""
        possible = self.support.contains(y)
        if self.support.joint:
            total = arguments.get("trials", 1.0)
            possible = possible.all(axis=-1) & (abs(y.sum(axis=-1) - total) < SUM_TOLERANCE)
        elif self.support.trials:
            possible &= y <= arguments["trials"]
        elif self.support.categories:
            possible &= y < self.moments(**arguments)[0].shape[-1]
        conditions = []
        for parameter in self.parameters:
            given = arguments[parameter.name]
            if parameter.can_escape(given.link):
                conditions.append(parameter.contains(given.value))
                if parameter.is_vector:
                    conditions.append(abs(given.eta.sum(axis=-1) - 1) < SUM_TOLERANCE)
        logp = pt.switch(possible, self.logp(y, **arguments), -np.inf)
        if not conditions:
            return logp
        check = pm.distributions.dist_math.check_parameters
        return check(logp, *conditions, msg=f"the parameters of {self.name} are in range")

    def _take_natural(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Remove the family's own arguments from `keywords`, and wrap them."""
        if missing := [name for name in self.arguments if name not in keywords]:
            raise ModelError(f"{self.name} needs {', '.join(f'{name}=' for name in missing)}.")
        taken = {
            name: pt.as_tensor(keywords.pop(name)).astype("float64") for name in self.arguments
        }
        for parameter in self.parameters:
            link = self.link(keywords.pop("link", None)) if parameter.latent else IDENTITY
            taken[parameter.name] = Value(taken[parameter.name], link)
        return taken

    def _natural_moments(self, parameters: dict[str, Any]) -> tuple[Tensor, Tensor]:
        arguments = self._take_natural(parameters)
        for unknown in parameters:
            require_choice(f"{self.name} parameter", unknown, self.arguments)
        return pt.broadcast_arrays(*self.moments(**arguments))
