"""A copy of what we read from a ``pm.Model``, which no later change to the model can reach."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import ModelError, first_few
from pymc_glms.handwritten.observed import Observed, read_observed
from pymc_glms.handwritten.tensors import (
    InputDraws,
    NamedArrays,
    frozen,
    is_random,
    replaced,
)


@dataclass(frozen=True)
class Snapshot:
    """Every tensor is a function of `inputs`, which stand for the free variables.

    Attributes
    ----------
    name
        Of the observed variable.
    priors
        Each free variable, as it would be drawn given the others.
    potentials, measured
        Each ``pm.Potential``; and each further observed variable's distribution, with its values.
    labels, predictors, is_series
        Known only for a model that we built.
    """

    name: str
    observed: Observed
    inputs: dict[str, Tensor]
    priors: dict[str, Tensor]
    potentials: dict[str, Tensor]
    measured: dict[str, tuple[Tensor, Tensor]]
    deterministics: dict[str, Tensor]
    dims: dict[str, tuple[str | None, ...]]
    coords: dict[str, tuple[Any, ...] | None]
    labels: tuple[Any, ...] | None
    predictors: tuple[str, ...] | None
    is_series: bool

    @cached_property
    def n_rows(self) -> int:
        """Of the outcome."""
        return len(self.observed.arrays["y"])

    @cached_property
    def terms(self) -> dict[str, Tensor]:
        """The potentials, and for each measured predictor a tensor of all that it is made of."""
        with graphs.building():
            made_of = {name: x.sum() + seen.sum() for name, (x, seen) in self.measured.items()}
        return self.potentials | made_of

    def logps_of_predictors(self) -> list[Tensor]:
        """Of the further observed variables."""
        with graphs.building():
            return [pm.logp(variable, seen) for variable, seen in self.measured.values()]

    def labels_along(self, name: str, axis: int) -> tuple[Any, ...] | None:
        """The coordinates of one axis of a variable, if it has any."""
        dim = self.dims[name][axis] if name in self.dims else None
        return None if dim is None else self.coords.get(dim)

    def inputs_from(self, draws: NamedArrays, rng: Any = None) -> InputDraws:
        """From the draws of each free variable. It has no new levels for `rng` to draw."""
        return {x: draws[name].astype(x.dtype, copy=False) for name, x in self.inputs.items()}

    def require_likelihood(self) -> None:
        """Refuse a model whose observed variable may not be all of its likelihood."""
        if self.is_series:
            raise ModelError(
                "This model has ar() or unstr(), and its graph gives each row only given earlier "
                "ones. Ask the formula's own fit for checks, scores and predictions."
            )
        if unknown := [name for name in self.terms if not _is_prior(name)]:
            raise ModelError(
                f"The pm.Potential {first_few(unknown)} may hold part of the likelihood, "
                f"so {self.name!r} alone cannot say what the model predicts. If it is a prior, end "
                f"its name with 'prior', as in '{unknown[0]}_prior'. Otherwise put it in "
                "the observed variable, with pm.Censored, pm.Truncated or pm.CustomDist."
            )


def take_snapshot(model: Any) -> Snapshot:
    """Refuse a model that has no one outcome."""
    if not isinstance(model, pm.Model):
        raise ModelError(f"This needs a pm.Model, not a {type(model).__name__}.")
    variable, free = outcome_variable(model), model.free_RVs
    if not free:
        raise ModelError("The model has no parameter to fit.")
    if unread := [x.name for x in model.basic_RVs if not isinstance(x, pt.TensorVariable)]:
        raise ModelError(
            f"{first_few(unread)} cannot be read, as variables of pymc.dims cannot. Write the "
            "model with the plain distributions, such as pm.Normal, and dims=."
        )
    with graphs.building():
        observed, inputs = read_observed(model, variable), {x: x.type(x.name) for x in free}
        others = [x for x in model.observed_RVs if x is not variable]
        seen = {x: model.rvs_to_values[x] for x in others}
        priors, laws = ([x.owner.clone().outputs[x.index] for x in xs] for xs in (free, others))
        measured = [x for pair in zip(laws, seen.values(), strict=True) for x in pair]
        tensors = [*observed.tensors, *priors, *model.potentials, *measured, *model.deterministics]
        # Where an observed variable feeds another, it stands for its values.
        tensors = replaced(tensors, {x: x.type.filter_variable(y) for x, y in seen.items()})
        copies = iter(frozen(tensors, inputs))
        observed = observed.with_tensors([next(copies) for _ in observed.tensors])
    return Snapshot(
        variable.name,
        observed,
        {x.name: tensor for x, tensor in inputs.items()},
        {x.name: next(copies) for x in free},
        {x.name: next(copies) for x in model.potentials},
        {x.name: (next(copies), next(copies)) for x in others},
        {
            x.name: copy
            for x, copy in zip(model.deterministics, copies, strict=True)
            if not is_random(copy)
        },
        dict(model.named_vars_to_dims),
        dict(model.coords),
        getattr(variable.tag, "labels", None),
        getattr(variable.tag, "predictors", None),
        getattr(variable.tag, "is_series", False),
    )


def outcome_variable(model: Any) -> Tensor:
    """The one observed variable that is not declared to be a prior."""
    found = model.observed_RVs
    if len(found) > 1:
        found = [x for x in found if not _is_prior(x.name)]
    if len(found) != 1:
        raise ModelError(
            "The model needs exactly one observed variable, and it has "
            f"{[x.name for x in model.observed_RVs]}. A pm.Potential does not count. If one is a "
            "model of a predictor, and not of the outcome, end its name with 'prior'."
        )
    return found[0]


def shapes_of(model: Any) -> dict[str, tuple[int, ...]]:
    """Of the free variables."""
    with graphs.building():
        shapes = model.eval_rv_shapes()
    return {x.name: tuple(map(int, shapes[x.name])) for x in model.free_RVs}


def _is_prior(name: str) -> bool:
    """PyMC adds ``_observed`` to the name of a variable whose gaps it fills."""
    return name.lower().removesuffix("_observed").endswith("prior")
