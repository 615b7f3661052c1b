"""A model's records and priors as JSON, and back. Reading makes only the classes listed here."""

import base64
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from pymc_glms import families, priors
from pymc_glms.design.columns import Column
from pymc_glms.design.design import Design
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.matrices import Matrix
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.redundancy import Alias
from pymc_glms.design.response import Response
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Learned
from pymc_glms.distributions import ANY_SCALAR, Call, Domain, Prior
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import LeftSide
from pymc_glms.sampling.settings import Settings

_RECORDS: dict[str, type] = {
    "alias": Alias,
    "column": Column,
    "expression": Expression,
    "group": GroupTerm,
    "learned": Learned,
    "left": LeftSide,
    "matrix": Matrix,
    "predictor": Predictor,
    "settings": Settings,
}

# The keys of each kind of record. They belong to the format, so a key is never renamed: if a field
# is, write "key=field" here. A new field gets a new key and a default, which older files then get.
KEYS = {
    "alias": "column sum_of",
    "column": "pieces",
    "expression": "text columns source wrapper options",
    "group": "factors cells columns centring key structure shared",
    "learned": "constants levels logical bases matrices baseline",
    "left": "outcomes by_row failures fractional adds_sigma event unit",
    "matrix": "name labels values",
    "predictor": (
        "parameter prefixes several has_constant columns means offsets groups specials aliases "
        "arithmetic inputs n_uncertain role"
    ),
    "settings": (
        "draws tune chains sampler target_accept max_treedepth adaptation cores thin retry tables "
        "prior_only"
    ),
    "by_category()": "variable columns",
    "cs()": "variable columns",
    "ar()": "variable groups step signed clock",
    "mi()": "variable mean",
    "strata()": "variable levels edges rates",
    "mo()": "variable levels",
    "unstr()": "variable groups levels",
    "gp()": "variable second kernel knots origin spacing",
    "s()": (
        "variable knots means trends units second second_knots gaps period waves by levels "
        "is_departure shows_period"
    ),
}


def classes() -> dict[str, type]:
    """The class for each kind of record."""
    return _RECORDS | {f"{kind.function}()": kind for kind in SpecialTerm.kinds.values()}


def fields_by_key(kind: str) -> dict[str, str]:
    """The field that each key fills. One that `KEYS` lacks, as in a user's term, is its own key."""
    entries = (entry.partition("=") for entry in KEYS.get(kind, "").split())
    listed = {key: field or key for key, _, field in entries}
    others = (x.name for x in fields(classes()[kind]) if x.name not in listed.values())
    return listed | {name: name for name in others}


def encode(value: Any) -> Any:
    """A record as lists, dicts, numbers and text."""
    if is_dataclass(value):
        kind = next(name for name, cls in classes().items() if cls is type(value))
        names = fields_by_key(kind)
        return {"kind": kind} | {key: encode(getattr(value, names[key])) for key in names}
    if isinstance(value, dict):
        return {"kind": "pairs", "pairs": encode(list(value.items()))}
    if isinstance(value, np.ndarray):
        content = base64.b64encode(value.astype("<f8").tobytes()).decode()
        return {"kind": "array", "shape": value.shape, "content": content}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(stored: Any) -> Any:
    """What `encode` was given, with tuples for all sequences."""
    if isinstance(stored, list):
        return tuple(decode(item) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if (kind := stored["kind"]) == "pairs":
        return dict(decode(stored["pairs"]))
    if kind == "array":
        return np.frombuffer(base64.b64decode(stored["content"]), "<f8").reshape(stored["shape"])
    require_choice("kind of term", kind, classes())
    names = fields_by_key(kind)
    return classes()[kind](**{names[key]: decode(x) for key, x in stored.items() if key != "kind"})


def encode_design(design: Design) -> dict[str, Any]:
    """All of a design but its link. The family is known by its name alone."""
    return {
        "family": design.family.name,
        "left": encode(design.response.left),
        "labels": encode(design.response.labels),
        "predictors": encode(design.predictors),
        "learned": encode(design.learned),
    }


def decode_design(stored: dict[str, Any], family: Family, link: str) -> Design:
    """What `encode_design` was given. A binomial of zeros and ones was fitted as bernoulli."""
    fitted = family if stored["family"] == family.name else families.built_in(stored["family"])
    response = Response(decode(stored["left"]), fitted, decode(stored["labels"]))
    return Design(response, link, decode(stored["predictors"]), decode(stored["learned"]))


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
