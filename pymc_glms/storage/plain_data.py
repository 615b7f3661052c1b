"""A design and its priors as JSON, and back. Reading makes only the classes listed here."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from pymc_glms import priors
from pymc_glms.design.columns import Column
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.redundancy import Alias
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Learned
from pymc_glms.distributions import ANY_SCALAR, Call, Domain, Prior
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import LeftSide

_CLASSES: dict[str, type] = {
    "alias": Alias,
    "column": Column,
    "expression": Expression,
    "group": GroupTerm,
    "learned": Learned,
    "left": LeftSide,
    "predictor": Predictor,
}


def _classes() -> dict[str, type]:
    return _CLASSES | {f"{function}()": kind for function, kind in SpecialTerm.kinds.items()}


def encode(value: Any) -> Any:
    """Part of a design as lists, dicts, numbers and text."""
    if is_dataclass(value):
        kind = next(name for name, cls in _classes().items() if cls is type(value))
        return {"kind": kind} | {x.name: encode(getattr(value, x.name)) for x in fields(value)}
    if isinstance(value, dict):
        return {"kind": "pairs", "pairs": encode(list(value.items()))}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(stored: Any) -> Any:
    """What `encode` was given, with tuples for all sequences."""
    if isinstance(stored, list):
        return tuple(decode(item) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if stored["kind"] == "pairs":
        return dict(decode(stored["pairs"]))
    require_choice("kind of term", stored["kind"], _classes())
    return _classes()[stored["kind"]](**{k: decode(v) for k, v in stored.items() if k != "kind"})


@dataclass(frozen=True, repr=False)
class StoredPrior(Prior):
    """A user's own prior in a loaded fit: its PyMC distribution, without its class."""

    domains = ANY_SCALAR
    text: str
    distribution: str
    values: tuple[tuple[str, Any], ...]

    def __post_init__(self) -> None:
        """Its fields are not numbers."""

    def rounded(self, digits: int = 3) -> str:
        return self.text

    def call(self, domain: Domain = "real") -> Call:
        pairs = ((k, v.call() if isinstance(v, Prior) else v) for k, v in self.values)
        return Call(self.distribution, dict(pairs))


def encode_prior(prior: Prior) -> list[Any]:
    """As ``[name, argument, ...]``, or for a prior of the user's own as its PyMC distribution."""
    name = type(prior).__name__
    if getattr(priors, name, None) is not type(prior):
        if prior.joint:
            raise ModelError(f"A fit with a joint prior of your own, {prior}, cannot be saved.")
        return _encode_call(repr(prior), prior.call())
    return [
        name,
        *(encode_prior(x) if isinstance(x, Prior) else x for x in prior.arguments.values()),
    ]


def _encode_call(text: str, call: Call) -> list[Any]:
    arguments = {
        k: _encode_call("", v) if isinstance(v, Call) else v for k, v in call.arguments.items()
    }
    return ["pymc", text, call.name, arguments]


def decode_prior(stored: list[Any]) -> Prior:
    """What `encode_prior` was given."""
    name, *arguments = stored
    if name == "pymc":
        text, distribution, values = arguments
        pairs = ((k, decode_prior(v) if isinstance(v, list) else v) for k, v in values.items())
        return StoredPrior(text, distribution, tuple(pairs))
    require_choice("prior", name, set(priors.__all__) - {"Call", "Prior"})
    return getattr(priors, name)(
        *(decode_prior(x) if isinstance(x, list) else x for x in arguments)
    )
