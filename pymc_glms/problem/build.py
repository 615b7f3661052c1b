"""The model as an ordinary ``pm.Model``."""

import copy
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.design.by_row import ARRAYS
from pymc_glms.design.predictor import Predictor
from pymc_glms.distributions import RANGES, Call
from pymc_glms.parts.shared.forms import DataSource
from pymc_glms.problem.observed import ObservedByRow
from pymc_glms.problem.problem import Problem
from pymc_glms.problem.tensors import TensorBuilder


def build_model(problem: Problem) -> Any:
    """Priors, linear predictors and the likelihood, with every array of the data a ``pm.Data``."""
    coords = problem.names.coords | {"obs": range(problem.rows.size)}
    with graphs.building(), pm.Model(coords=coords, model=None) as model:
        builder = ModelBuilder(problem)
        for part in problem.parts:
            part.pymc(builder)
        builder.add_likelihood()
    return model


def ordered_transform(bounds: tuple[float, float]) -> Any:
    """PyMC's transform for an increasing vector within some bounds."""
    transforms = pm.distributions.transforms
    if bounds == RANGES["real"]:
        return transforms.ordered
    lower, upper = (bound if np.isfinite(bound) else None for bound in bounds)
    return transforms.Chain(
        [transforms.Interval(lower, upper), transforms.Ordered(ascending=lower is not None)]
    )


class ModelBuilder(TensorBuilder):
    """The `Builder` whose values are PyMC's own."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.rows = problem.graph_rows()
        self.names = copy.deepcopy(problem.names)
        self._designs: dict[str, Tensor] = {}

    def random(self, name: str, call: Call, dims: tuple[str, ...] = ()) -> Tensor:
        return call.build(name, dims=dims or None)

    def ordered(
        self, name: str, call: Call, dims: tuple[str, ...], start: Any, bounds: tuple[float, float]
    ) -> Tensor:
        # An initval would order the start too, but compute_log_likelihood refuses those.
        def logp(value: Tensor) -> Tensor:
            density = pm.logp(call.build(), value)
            return density.sum(axis=-1) if density.ndim == value.ndim else density

        return pm.CustomDist(
            name,
            dist=lambda size: pt.sort(call.build(shape=len(start))),
            logp=logp,
            support_point=lambda *_: pt.as_tensor(start),
            signature="->(threshold)",
            class_name=f"Ordered{call.name}",
            default_transform=ordered_transform(bounds),
            dims=dims,
        )

    def keep(self, name: str, value: Tensor, dims: tuple[str, ...] = ()) -> Tensor:
        return pm.Deterministic(name, value, dims=dims or None)

    def data(
        self, name: str, key: str, source: Callable[[DataSource], str] | None = None
    ) -> Tensor:
        name, array = self.names.fresh(name.replace(".", "_")), self.rows[key]
        dims = ("obs", self.names.fresh(f"{name}_column")) if array.ndim == 2 else "obs"
        return pm.Data(name, np.ascontiguousarray(array), dims=dims)

    def design(self, predictor: Predictor) -> Tensor:
        name, first = predictor.parameter, int(predictor.has_intercept)
        if name not in self._designs:
            dim = self.names.fresh(f"{name}_column")
            pm.modelcontext(None).add_coord(dim, [x.name for x in predictor.columns[first:]])
            matrix = np.ascontiguousarray(self.rows[predictor.design_key][:, first:])
            self._designs[name] = pm.Data(
                self.names.fresh(f"{name}_design"), matrix, dims=("obs", dim)
            )
        return self._designs[name]

    def add_likelihood(self) -> None:
        """The observed variable, once every part has had its say."""
        problem, rows, tensors = self.problem, self.rows, {}
        for name, predictor in problem.design.predictors.items():
            offset = self.data(f"{name}_offset", predictor.offset_key)
            etas = [
                reduce(add, self.summands[name, at], offset)
                for at in range(len(predictor.prefixes))
            ]
            tensors[name] = pt.stack(etas, axis=-1) if predictor.several else etas[0]
        tensors |= self.shared
        keys = (key for key in (*ARRAYS, "weight") if key != "y" and key in rows.arrays)
        by_row = {key: tensors[key] if key in tensors else self.data(key, key) for key in keys}
        name, dims = problem.names.response, problem.names.response_dims
        observed = pm.Data(self.names.fresh(f"{name}_observed"), problem.observed, dims=dims)
        self._add_predictors_densities(tensors, by_row.get("weight", 1.0))
        arguments = problem.likelihood.wrap(tensors | by_row | {"y": observed})
        if by_row.keys() - {"trials", "se"}:
            outcome = ObservedByRow(problem, arguments, by_row).variable(name, observed, dims)
        else:
            outcome = problem.family.variable(name, arguments, observed=observed, dims=dims)
        # By these, from_pymc reads the rows as the fit does.
        if problem.series:
            outcome.tag.is_series = True
            return
        outcome.tag.by_row, outcome.tag.family = by_row, problem.family
        outcome.tag.arguments = arguments
        outcome.tag.labels = problem.design.response.labels
        outcome.tag.predictors = tuple(problem.design.predictor_columns())

    def _add_predictors_densities(self, tensors: dict[str, Tensor], weights: Tensor) -> None:
        if "copies" in self.rows.arrays:
            weights = self.data("copies", "copies")
        for name, logp in self.problem.likelihood.logp_of_predictors(tensors).items():
            pm.Potential(name, weights * logp)
