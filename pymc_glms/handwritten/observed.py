"""A model's observed variable, as the tensors that say what each row's outcome may be."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import ModelError
from pymc_glms.families import Family, Support, Value, support
from pymc_glms.families.links import Link
from pymc_glms.handwritten import translation
from pymc_glms.handwritten.tensors import is_data, is_random, value_of

# By a word in the name of PyMC's distribution, where no family of ours says it.
_POSITIVE = ("gamma", "lognormal", "exponential", "weibull", "wald", "half", "pareto", "rice")


@dataclass(frozen=True)
class Observed:
    """The distribution before any censoring, and the data of each row.

    Attributes
    ----------
    family, links
        Ours, where one is the same distribution.
    arguments
        The family's, on the scale of their links. With no family, PyMC's own ``variable``.
    data
        ``y``; any bounds of truncation (``lb``, ``ub``) and of censoring (``lower``, ``upper``);
        or, in a model that we built, the arrays of ``design/by_row.py``.
    """

    family: Family | None
    links: dict[str, Link]
    arguments: dict[str, Tensor]
    data: dict[str, Tensor]

    @property
    def tensors(self) -> list[Tensor]:
        """All of them, in the order of `with_tensors`."""
        return [*self.arguments.values(), *self.data.values()]

    def with_tensors(self, tensors: Sequence[Tensor]) -> "Observed":
        """The same distribution, from another graph."""
        count = len(self.arguments)
        arguments = dict(zip(self.arguments, tensors[:count], strict=True))
        data = dict(zip(self.data, tensors[count:], strict=True))
        return replace(self, arguments=arguments, data=data)

    @property
    def parameters(self) -> list[Tensor]:
        """What a prediction rests on."""
        bounds = [self.data[key] for key in ("lb", "ub", "floor", "ceiling") if key in self.data]
        return parameters_of(list(self.arguments.values())) + bounds

    @property
    def rows_are_independent(self) -> bool:
        """Whether each row has a likelihood of its own."""
        return self.family is not None or self.arguments["variable"].owner.op.ndim_supp < self.ndim

    @property
    def ndim(self) -> int:
        """Of the outcome, as the model has it."""
        return self.data["y"].ndim

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """``y``, and the other arrays of each row under the names of ``design/by_row.py``."""
        y = without_lone_column(value_of(self.data["y"]).astype(float))
        tensors = dict(self.data)
        if "trials" in self.arguments and is_data(self.arguments["trials"]):
            tensors["trials"] = self.arguments["trials"]
        found = {}
        for key, tensor in tensors.items():
            array = without_lone_column(value_of(tensor).astype(float))
            is_by_cell = key == "y" or (key == "trials" and not self._support_for(y).joint)
            found[key] = np.broadcast_to(array, y.shape if is_by_cell else len(y))
        if "lb" in found:
            found |= _truncation(found.pop("lb"), found.pop("ub"), self._support_for(y))
        if "lower" in found:
            found |= _censoring(found.pop("lower"), found.pop("upper"), found, self._support_for(y))
        return found

    @property
    def support(self) -> Support:
        """What the outcome can be, as far as its distribution tells."""
        return self._support_for(self.arrays["y"])

    def _support_for(self, y: np.ndarray) -> Support:
        if self.family is not None:
            return self.family.support
        variable = self.arguments["variable"]
        op = variable.owner.op
        name = type(getattr(op, "base_rv_op", op)).__name__.lower()
        if "multinomial" in name:
            return support.COUNT_VECTOR
        if variable.dtype.startswith(("int", "bool")):
            return support.COUNT if y.min() >= 0 else Support("a whole number", "probability")
        return support.POSITIVE if any(word in name for word in _POSITIVE) else support.REAL


def read_observed(model: Any, variable: Tensor) -> Observed:
    """From the model's own graph."""
    y = model.rvs_to_values[variable]
    if y.ndim not in (1, 2):
        raise ModelError(
            f"{variable.name!r} must be observed as a vector, or as a matrix with a row for each "
            "unit."
        )
    by_row: Mapping[str, Tensor] = getattr(variable.tag, "by_row", {})
    data = {"y": y} | {key: x for key, x in by_row.items() if key != "trials"}
    if translation.kind_of(variable) == "CensoredRV":
        variable, data["lower"], data["upper"] = variable.owner.inputs
    if not all(map(is_data, data.values())):
        raise ModelError("The outcome and the bounds that censor it must be data, not parameters.")
    found = translation.translate(variable)
    if found is None or ("lower" in data and not found.family.has_tails):
        observed = Observed(None, {}, {"variable": variable}, data)
    else:
        links = {key: x.link for key, x in found.arguments.items() if isinstance(x, Value)}
        tensors = {key: pt.as_tensor(getattr(x, "eta", x)) for key, x in found.arguments.items()}
        observed = Observed(found.family, links, tensors, data | found.bounds)
    is_matrix = y.ndim == 2 and value_of(y).shape[1] > 1
    has_labels = found is not None and found.family.support.labels
    if is_matrix and (has_labels or observed.data.keys() & {"lower", "lb"}):
        raise ModelError(
            "The outcome has several columns, which can be neither "
            "categories nor censored or truncated. Give each observation a row of its own."
        )
    return observed


def parameters_of(tensors: Iterable[Tensor]) -> list[Tensor]:
    """The tensors themselves or, of random variables, the real numbers that they are drawn with."""
    found = []
    for tensor in tensors:
        if is_random(tensor):
            found += parameters_of(tensor.owner.inputs) if tensor.owner else []
        elif getattr(tensor, "dtype", "").startswith("float"):
            found.append(tensor)
    return found


def without_lone_column(array: np.ndarray, axis: int = 1) -> np.ndarray:
    """An outcome of shape (n, 1) is a vector."""
    return array.squeeze(axis) if array.ndim > axis and array.shape[axis] == 1 else array


def _truncation(lb: np.ndarray, ub: np.ndarray, values: Support) -> dict[str, np.ndarray]:
    below = np.ceil(lb) - 1 if values.discrete else lb
    return {
        "floor": np.where(lb <= values.lower, -np.inf, below),
        "ceiling": np.where(ub >= values.upper, np.inf, np.floor(ub) if values.discrete else ub),
    }


def _censoring(
    lower: np.ndarray, upper: np.ndarray, arrays: Mapping[str, np.ndarray], values: Support
) -> dict[str, np.ndarray]:
    """PyMC records the bound that was reached, so a count of "4 or more" is our "more than 3"."""
    y = arrays["y"]
    is_left, is_right = y <= lower, y >= upper
    low = np.where(is_right, upper - 1 if values.discrete else upper, -np.inf)
    high = np.where(is_left, lower, np.inf)
    censored = is_left | is_right
    return {
        "y": np.where(is_right, low, y),
        "censored": 1.0 * censored,
        "low": np.maximum(low, arrays.get("floor", -np.inf)),
        "high": np.minimum(high, arrays.get("ceiling", np.inf)),
    }
