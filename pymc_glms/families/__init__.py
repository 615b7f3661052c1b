"""The likelihoods, by brms's names, and the parts for declaring another."""

from pymc_glms.errors import ModelError, require_choice
from pymc_glms.families import (
    categories,
    continuous,
    counts,
    cox,
    ordinal,
    proportions,
    support,
    zeros,
)
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.links import IDENTITY, LOG, PROBABILITY_LINKS, Value
from pymc_glms.families.support import Support

__all__ = [
    "IDENTITY",
    "LOG",
    "PROBABILITY_LINKS",
    "Family",
    "Parameter",
    "Support",
    "Value",
    "built_in",
    "get",
    "names",
    "register",
    "support",
]

# Every named Family in these modules is listed, so a new one needs only its declaration.
_BUILT_IN: dict[str, Family] = {
    declared.name: declared()
    for module in (continuous, cox, proportions, counts, zeros, ordinal, categories)
    for declared in vars(module).values()
    if isinstance(declared, type) and issubclass(declared, Family) and hasattr(declared, "name")
}
_FAMILIES = dict(_BUILT_IN)
# The nearest spelling would lead these astray, as from "normal" to "lognormal".
_OTHER_NAMES = {"normal": "gaussian", "linear": "gaussian", "logistic": "bernoulli", "t": "student"}
# No program can have registered these names, which were built in from the start. Any later name
# may already belong to a user's family, and so a user's family may take it.
RESERVED = frozenset(
    {"gaussian", "student", "lognormal", "gamma", "beta", "bernoulli", "binomial", "beta_binomial"}
    | {"poisson", "negbinomial", "geometric", "zero_inflated_poisson", "zero_inflated_negbinomial"}
    | {"hurdle_poisson", "hurdle_negbinomial", "hurdle_lognormal"}
    | {"cumulative", "categorical", "multinomial"}
)


def get(name: str) -> Family:
    """Look up a family.

    Parameters
    ----------
    name
        One of :func:`names`.

    Returns
    -------
    Family
        Callable inside a ``pm.Model``, as a PyMC distribution is.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.families.get("negbinomial")
    <family negbinomial(mu, shape)>
    """
    if isinstance(name, str) and name not in _FAMILIES and name.lower() in _OTHER_NAMES:
        raise ModelError(f"Unknown family {name!r}. Write family={_OTHER_NAMES[name.lower()]!r}.")
    require_choice("family", name, _FAMILIES)
    return _FAMILIES[name]


def built_in(name: str) -> Family:
    """Look up one of the package's own families, even if one of yours has taken its name.

    Parameters
    ----------
    name
        The family's name.

    Returns
    -------
    Family

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.families.built_in("weibull")
    <family weibull(mu, shape)>
    """
    require_choice("family", name, _BUILT_IN)
    return _BUILT_IN[name]


def is_built_in(family: Family) -> bool:
    """Whether this is one of the package's own families."""
    return _BUILT_IN.get(family.name) == family


def names() -> list[str]:
    """List the families.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import pymc_glms as pg
    >>> "hurdle_poisson" in pg.families.names()
    True
    """
    return list(_FAMILIES)


def register[F: Family](declared: type[F]) -> type[F]:
    """Make a family of your own available by name, to ``GLM`` and to ``load_fit``.

    Parameters
    ----------
    declared
        A subclass of :class:`Family`. It may not take the name of a classic family such as
        ``"poisson"``. If it takes any other built-in name, yours wins.

    Returns
    -------
    type
        The same class, so that this can be a decorator.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> @pg.families.register
    ... class Visits(type(pg.families.get("poisson"))):
    ...     name = "visits"
    >>> pg.families.get("visits")
    <family visits(mu)>
    """
    if missing := [key for key in ("name", "parameters", "support") if not hasattr(declared, key)]:
        raise ModelError(f"{declared.__name__} must declare {', '.join(missing)}.")
    if declared.name in RESERVED:
        raise ModelError(f"{declared.name!r} is a built-in family. Give yours another name.")
    if declared.parameters[0].name != "mu":
        raise ModelError(f"The first parameter of {declared.name!r} must be called 'mu'.")
    _FAMILIES[declared.name] = declared()
    return declared
