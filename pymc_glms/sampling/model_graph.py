"""A ``pm.Model`` as functions of one unbounded vector."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, ancestors, graph_replace, rewrite_graph

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import ModelError, first_few


def data_of(model: Any) -> dict[str, np.ndarray]:
    """The values of a model's ``pm.Data``, and the lengths of its dims."""
    return {name: np.asarray(x.get_value()) for name, x in _changeable(model).items()}


def _changeable(model: Any) -> dict[str, Tensor]:
    lengths = {f"length of {dim}": x for dim, x in model.dim_lengths.items()}
    named = lengths | {x.name: x for x in model.data_vars}
    return {name: x for name, x in named.items() if hasattr(x, "get_value")}


class ModelGraph:
    """Compiles the log density and its gradient when first asked, and leaves all else to NumPy.

    Parameters
    ----------
    outcome
        The observed variable whose rows can be raised to powers. The default is the first.
    places, size
        Where some free variables must stand in the vector, and its least length. The others fill
        the gaps in order, and any gap that is left is a standard normal that nothing depends on.

    Attributes
    ----------
    vector, inputs
        What the log density is a function of. The inputs are the rows' powers, and then the data.
    by_row, rest
        The log density of each of the outcome's rows, and the sum of all its other terms.
    """

    def __init__(
        self,
        model: Any,
        outcome: str | None = None,
        places: Mapping[str, np.ndarray] = {},
        size: int = 0,
    ) -> None:
        if discrete := [x.name for x in model.discrete_value_vars]:
            raise ModelError(
                f"NUTS cannot sample the discrete variable {first_few(discrete)}. Sum it out, as "
                "pm.Mixture does, or sample the model yourself and use pg.from_pymc."
            )
        self.model, self._lock = model, threading.Lock()
        self.made: dict[Any, Any] = {}  # Further functions, each made when first needed.
        with graphs.building():
            point = model.initial_point(0)
            self.initial_point = {
                x.name: point[model.rvs_to_values[x].name] for x in model.free_RVs
            }
            self._place(places, size)
            self.vector = pt.tensor("vector", shape=(self.size,), dtype="float64")
            self.inputs, (self.by_row, self.rest) = self._write_logp(outcome)
            self.logp = self.by_row.sum() + self.rest

    @property
    def cells(self) -> int:
        """How many numbers the log density reads."""
        constants = (x.data for x in ancestors([self.logp]) if isinstance(x, Constant))
        return self.size + sum(np.size(x) for x in (*constants, *data_of(self.model).values()))

    def logp_and_gradient(
        self, vector: np.ndarray, *inputs: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """For values of `inputs`."""
        compiled = self._compiled
        with self._lock:  # A compiled function keeps its arguments in itself.
            logp, gradient = compiled(vector, *inputs)
        return float(logp), gradient

    def logp_at(self, vector: Tensor, inputs: Sequence[Any]) -> Tensor:
        """The same log density, as a graph."""
        given = zip([self.vector, *self.inputs], [vector, *inputs], strict=True)
        replacements = {old: old.type.filter_variable(pt.as_tensor(new)) for old, new in given}
        logp = graph_replace(self.logp, replacements, strict=False)
        # JAX passes over PyMC's checks of parameters, so a failed one must be a density of zero.
        return rewrite_graph(logp, include=["canonicalize", "local_check_parameter_to_ninf_switch"])

    def joined(self, unbounded: Mapping[str, np.ndarray]) -> np.ndarray:
        """The vector, or vectors, that hold each free variable's transformed values."""
        name, places = next(iter(self.places.items()))
        leading = unbounded[name].shape[: unbounded[name].ndim - places.ndim]
        vector = np.zeros((*leading, self.size))
        for name, places in self.places.items():
            vector[..., places] = unbounded[name]
        return vector

    def variables_at(self, vectors: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Some free variables or deterministics, for many vectors."""
        if (key := tuple(names)) not in self.made:
            with graphs.building():
                outputs = self.model.replace_rvs_by_values([self.model[name] for name in names])
                outputs = self._of_vector(outputs)
                self.made[key] = graphs.for_many_draws([self.vector], [], outputs)
        with np.errstate(all="ignore"):
            return dict(zip(names, self.made[key](vectors), strict=True))

    def vectors_at(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """The vectors for many draws of the free variables."""
        free = self.model.free_RVs
        if "inverse" not in self.made:
            with graphs.building():
                inputs = {x: x.type() for x in free}
                outputs = [self._transformed(x) for x in free]
                outputs = [inputs.get(x, x) for x in outputs]
                outputs = graph_replace(outputs, inputs, strict=False)
                self.made["inverse"] = graphs.for_many_draws([*inputs.values()], [], outputs)
        with np.errstate(all="ignore"):
            unbounded = self.made["inverse"](*(draws[x.name] for x in free))
        return self.joined(dict(zip(self.places, unbounded, strict=True)))

    def log_priors(self, vectors: np.ndarray) -> np.ndarray:
        """With the Jacobians, as (vector, entry); or NaN where an entry has no prior of its own.

        That is so for one whose prior is multivariate, or depends on another variable.
        """
        if "priors" not in self.made:
            with graphs.building():
                model, total = self.model, pt.full((self.size,), np.nan, dtype="float64")
                for x in model.free_RVs:
                    (logp,), places = model.logp([x], sum=False), self.places[x.name]
                    is_root = set(model.basic_RVs).isdisjoint(ancestors(x.owner.inputs))
                    if is_root and logp.ndim == places.ndim:
                        total = total[places.ravel()].set(logp.ravel())
                outputs = self._of_vector([pt.as_tensor(total)])
                self.made["priors"] = graphs.for_many_draws([self.vector], [], outputs)
        with np.errstate(all="ignore"):
            return np.broadcast_to(self.made["priors"](vectors)[0], vectors.shape)

    @cached_property
    def _compiled(self) -> Any:
        return graphs.despite_damaged_cache(self._compile)

    def _compile(self) -> Any:
        logp = pm.pytensorf.rewrite_pregrad(self.logp)
        inputs, outputs = [self.vector, *self.inputs], [logp, pt.grad(logp, self.vector)]
        compiled = pm.compile(inputs, outputs, on_unused_input="ignore", trust_input=True)
        # Numba compiles, or reads its cache, at the first call.
        data = data_of(self.model)
        compiled(self.joined(self.initial_point), np.ones(1), *map(data.get, self.data_names))
        return compiled

    def _place(self, wanted: Mapping[str, np.ndarray], size: int) -> None:
        shapes = {name: x.shape for name, x in self.initial_point.items()}
        self.size = max(size, sum(x.size for x in self.initial_point.values()))
        taken = [at for name in shapes if name in wanted for at in wanted[name].ravel()]
        gaps = np.setdiff1d(np.arange(self.size), taken)
        self.places: dict[str, np.ndarray] = {}
        for name, shape in shapes.items():
            if name in wanted:
                self.places[name] = np.asarray(wanted[name])
            else:
                own, gaps = np.split(gaps, [int(np.prod(shape))])
                self.places[name] = own.reshape(shape)
        self._gaps = gaps

    def _write_logp(self, outcome: str | None) -> tuple[list[Tensor], list[Tensor]]:
        model, row_powers = self.model, pt.dvector("rows")
        others = [*model.observed_RVs, *model.potentials]
        logps = model.logp([*model.free_RVs, *others], jacobian=False, sum=False)
        jacobians = [self._log_jacobian(x) for x in model.free_RVs if model.rvs_to_transforms[x]]
        terms = [-0.5 * pt.sqr(self.vector[self._gaps])] if self._gaps.size else []
        terms += model.replace_rvs_by_values(jacobians) if jacobians else []
        outcome = outcome or next((x.name for x in model.observed_RVs), None)
        by_row = pt.zeros(1)
        for variable, logp in zip([*model.free_RVs, *others], logps, strict=True):
            if variable.name == outcome and logp.ndim:
                by_row = logp.sum(axis=tuple(range(1, logp.ndim))) if logp.ndim > 1 else logp
                # One power stands for all the rows, and a power of zero silences an impossible row.
                powers = row_powers[pt.minimum(pt.arange(by_row.shape[0]), row_powers.size - 1)]
                by_row = pt.switch(powers > 0, powers * by_row, 0.0)
            else:
                terms.append(logp)
        outputs = self._of_vector([by_row, pt.add(*(x.sum() for x in terms), 0.0)])
        needed = set(ancestors(outputs))
        data = {name: x for name, x in _changeable(model).items() if x in needed}
        inputs = {x: x.type(name) for name, x in data.items()}
        self.data_names = list(data)
        return [row_powers, *inputs.values()], graph_replace(outputs, inputs)

    def _transformed(self, variable: Tensor) -> Tensor:
        transform = self.model.rvs_to_transforms[variable]
        return transform.forward(variable, *variable.owner.inputs) if transform else variable

    def _log_jacobian(self, variable: Tensor) -> Tensor:
        transform, value = (
            x[variable] for x in (self.model.rvs_to_transforms, self.model.rvs_to_values)
        )
        return transform.log_jac_det(value, *variable.owner.inputs)

    def _of_vector(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        values = (self.model.rvs_to_values[x] for x in self.model.free_RVs)
        replacements = {
            value: value.type.filter_variable(_entries(self.vector, places).astype(value.dtype))
            for value, places in zip(values, self.places.values(), strict=True)
        }
        outputs = [replacements.get(x, x) for x in outputs]
        return graph_replace(outputs, replacements, strict=False)


def _entries(vector: Tensor, places: np.ndarray) -> Tensor:
    """A slice, where the places are a run, compiles and runs faster than a list of them."""
    flat = places.ravel()
    if not places.ndim:
        return vector[int(places)]
    is_run = flat.size and np.all(np.diff(flat) == 1)
    return vector[slice(int(flat[0]), int(flat[-1]) + 1) if is_run else flat].reshape(places.shape)
