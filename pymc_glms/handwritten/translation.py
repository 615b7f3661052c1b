"""PyMC's distributions as our families, which know their moments and their tails."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pytensor.tensor as pt
from pytensor.scalar import Exp, Sigmoid

from pymc_glms import families
from pymc_glms._support.lazy import Tensor
from pymc_glms.families import Family, Value
from pymc_glms.families.links import LOG, LOGIT
from pymc_glms.handwritten.tensors import is_data, value_of

# By the name of PyMC's operation: the family, and its arguments from the operation's parameters.
_FAMILIES: dict[str, tuple[str, Callable[..., dict[str, Tensor]]]] = {
    "NormalRV": ("gaussian", lambda mu, sigma: {"mu": mu, "sigma": sigma}),
    "StudentTRV": ("student", lambda nu, mu, sigma: {"mu": mu, "sigma": sigma, "nu": nu}),
    "LaplaceRV": ("laplace", lambda mu, b: {"mu": mu, "sigma": b}),
    "ExGaussianRV": ("exgaussian", lambda mu, sd, nu: {"mu": mu + nu, "sigma": sd, "beta": nu}),
    "WaldRV": ("inverse_gaussian", lambda mu, lam, shift: {"mu": mu, "shape": lam}),
    "LogNormalRV": ("lognormal", lambda mu, sigma: {"mu": mu, "sigma": sigma}),
    "GammaRV": ("gamma", lambda shape, scale: {"mu": shape * scale, "shape": shape}),
    "WeibullBetaRV": ("weibull", lambda k, scale: {"mu": scale * pt.gamma(1 + 1 / k), "shape": k}),
    "ExponentialRV": ("exponential", lambda scale: {"mu": scale}),
    "BetaRV": ("beta", lambda a, b: {"mu": a / (a + b), "phi": a + b}),
    "PoissonRV": ("poisson", lambda mu: {"mu": mu}),
    "NegBinomialRV": ("negbinomial", lambda n, p: {"mu": n * _odds_against(p), "shape": n}),
    "BernoulliRV": ("bernoulli", lambda p: {"mu": p}),
    "BinomialRV": ("binomial", lambda n, p: {"mu": p, "trials": n}),
    "BetaBinomialRV": (
        "beta_binomial",
        lambda n, a, b: {"mu": a / (a + b), "phi": a + b, "trials": n},
    ),
    "CategoricalRV": ("categorical", lambda p: {"mu": p}),
    "MultinomialRV": ("multinomial", lambda n, p: {"mu": p, "trials": n}),
    "DirichletRV": ("dirichlet", lambda a: _shares(a)),
    "DirichletMultinomialRV": ("dirichlet_multinomial", lambda n, a: _shares(a) | {"trials": n}),
}
# A mixture of a zero and a family: the prefix of our name for it, and the chance of the zero.
_WITH_ZEROS = {"MixtureRV": ("zero_inflated_", "zi"), "_HurdleRV": ("hurdle_", "hu")}
_HAVE_ZEROS = {f"zero_inflated_{name}" for name in ("poisson", "negbinomial", "binomial")} | {
    f"hurdle_{name}" for name in ("poisson", "negbinomial", "gamma", "lognormal")
}


class Translation(NamedTuple):
    """A family with its arguments, and any bounds that truncate it, as ``lb`` and ``ub``."""

    family: Family
    arguments: dict[str, Any]
    bounds: dict[str, Tensor]


def kind_of(variable: Tensor) -> str:
    """The name of the operation that draws it."""
    return type(variable.owner.op).__name__


def translate(variable: Tensor) -> Translation | None:
    """None for a distribution that no family of ours has."""
    if hasattr(variable.tag, "family"):
        return Translation(variable.tag.family, dict(variable.tag.arguments), {})
    op, kind = variable.owner.op, kind_of(variable)
    if kind == "WaldRV" and not _is_zero(op.dist_params(variable.owner)[2]):
        return None
    if kind in _FAMILIES:
        return _plain(kind, op.dist_params(variable.owner))
    if kind in _WITH_ZEROS:
        return _with_zeros(variable, *_WITH_ZEROS[kind])
    if kind == "TruncatedNormalRV":
        *parameters, lb, ub = op.dist_params(variable.owner)
        return _truncated(_plain("NormalRV", parameters), lb, ub)
    if kind == "TruncatedRV":
        *inputs, lb, ub = variable.owner.inputs
        return _truncated(translate(op.base_rv_op.make_node(*inputs).default_output()), lb, ub)
    return None


def _plain(kind: str, parameters: list[Tensor]) -> Translation:
    name, read = _FAMILIES[kind]
    arguments = read(*(x.astype("float64") for x in parameters))
    wrapped = {key: x if key == "trials" else _on_link_scale(x) for key, x in arguments.items()}
    return Translation(families.built_in(name), wrapped, {})


def _on_link_scale(tensor: Tensor) -> Value:
    """A chance that rounds to 1 keeps its digits as a logit."""
    scalar_op = getattr(tensor.owner.op, "scalar_op", None) if tensor.owner else None
    for operation, link in ((Sigmoid, LOGIT), (Exp, LOG)):
        if isinstance(scalar_op, operation):
            return Value(tensor.owner.inputs[0].astype("float64"), link)
    return Value(tensor)


def _is_zero(tensor: Tensor) -> bool:
    return is_data(tensor) and not value_of(tensor).any()


def _shares(shapes: Tensor) -> dict[str, Tensor]:
    return {"mu": shapes / shapes.sum(axis=-1, keepdims=True), "phi": shapes.sum(axis=-1)}


def _odds_against(chance: Tensor) -> Tensor:
    value = _on_link_scale(chance)
    return pt.exp(-value.eta) if value.link == LOGIT else (1 - chance) / chance


def _truncated(whole: Translation | None, lb: Tensor, ub: Tensor) -> Translation | None:
    if whole is None or whole.bounds or not whole.family.has_tails:
        return None
    return whole._replace(bounds={"lb": lb, "ub": ub}) if is_data(lb) and is_data(ub) else None


def _with_zeros(variable: Tensor, prefix: str, parameter: str) -> Translation | None:
    _, weights, *components = variable.owner.inputs
    if len(components) != 2 or kind_of(components[0]) != "DiracDeltaRV":
        return None
    point, rest = components[0].owner.inputs[-1], translate(components[1])
    if rest is None or not _is_zero(point):
        return None
    # A hurdle truncates its counts at 1, and our family knows that.
    name = prefix + rest.family.name
    if name not in _HAVE_ZEROS or (rest.bounds and parameter == "zi"):
        return None
    arguments = rest.arguments | {parameter: Value(weights[..., 0].astype("float64"))}
    return Translation(families.built_in(name), arguments, {})
