"""What follows from the parts' graphs: predictions, draws from the priors, and the log prior.

The lines that make the ``pm.Model`` are run here with a placeholder for each variable and each
array of data. NumPy then evaluates the result for many draws at once, and nothing is compiled.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor, pm, pt
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import STANDARD_NORMAL, Call
from pymc_glms.parts.base import Part
from pymc_glms.parts.shared.block import Section
from pymc_glms.parts.shared.forms import DataSource, Prediction
from pymc_glms.parts.shared.names import Names, Variable
from pymc_glms.problem.tensors import TensorBuilder

DRAWS_AT_ONCE = 100


class Placeholders(TensorBuilder):
    """A builder whose variables are inputs. So are the deterministics that are `given`."""

    def __init__(self, names: Names, rows: Rows, given: Collection[str] = ()) -> None:
        super().__init__()
        self.names, self.rows, self.given = names, rows, given
        self.inputs: dict[str, Tensor] = {}
        self.arrays: dict[str, Tensor] = {}
        self.kept: dict[str, Tensor] = {}
        self.laws: dict[str, Call] = {}
        self.increasing: set[str] = set()

    def parameter(self, variable: Variable) -> Tensor:
        return self._input(variable.centred or variable.name, variable.dims)

    def random(self, name: str, call: Call, dims: tuple[str, ...] = ()) -> Tensor:
        self.laws[name] = call
        return self._input(name, dims)

    def ordered(
        self, name: str, call: Call, dims: tuple[str, ...], start: Any, bounds: tuple[float, float]
    ) -> Tensor:
        self.increasing.add(name)
        return self.random(name, call, dims)

    def keep(self, name: str, value: Tensor, dims: tuple[str, ...] = ()) -> Tensor:
        self.kept[name] = value
        return self._input(name, dims) if name in self.given else value

    def data(self, name: str, key: str, source: Callable[[DataSource], str] | None) -> Tensor:
        array = self.rows[key]
        tensor = pt.TensorType(array.dtype, (None,) * array.ndim)(key)
        return self.arrays.setdefault(key, tensor)

    def design(self, predictor: Predictor) -> Tensor:
        return self.data("", predictor.design_key, None)[:, int(predictor.has_intercept) :]

    def _input(self, name: str, dims: tuple[str, ...]) -> Tensor:
        shape = [len(self.names.coords[dim]) for dim in dims]
        return self.inputs.setdefault(name, pt.TensorType("float64", shape)(name))


class OfDraws:
    """Some outputs of the graph, as a function of draws by name and of rows."""

    def __init__(self, graph: Placeholders, outputs: Sequence[Tensor]) -> None:
        from pytensor.graph import ancestors

        outputs = [pt.as_tensor(x) for x in outputs]
        needed = set(ancestors(outputs))
        inputs = {name: x for name, x in graph.inputs.items() if x in needed}
        arrays = {key: x for key, x in graph.arrays.items() if x in needed}
        self.names, self.keys = list(inputs), list(arrays)
        self.vary_by_row = [not set(arrays.values()).isdisjoint(ancestors([x])) for x in outputs]
        self._evaluate = graphs.for_many_draws([*inputs.values()], [*arrays.values()], outputs)

    def __call__(self, draws: Mapping[str, np.ndarray], rows: Rows) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return self._evaluate(*(draws[x] for x in self.names), *(rows[x] for x in self.keys))


class Predictions:
    """Each part's summands and shared arguments, as functions of the reported parameters."""

    def __init__(self, parts: Sequence[Part], names: Names, rows: Rows) -> None:
        self._variables = {x.name: x for part in parts for x in part.variables}
        self._graph = graph = Placeholders(names, rows, self._variables)
        self._outputs: dict[Part, list[tuple[Any, Tensor]]] = {}
        self._functions: dict[Part, OfDraws] = {}
        for part in parts:
            graph.summands.clear()
            graph.shared.clear()
            part.pymc(graph)
            summands = [(channel, x) for channel, xs in graph.summands.items() for x in xs]
            self._outputs[part] = [*summands, *graph.shared.items()]

    def add(self, part: Part, prediction: Prediction) -> None:
        """Add a part's share, unless the rows are for another parameter and lack its columns."""
        if not self._outputs[part]:
            return
        if part not in self._functions:
            with graphs.building():
                self._functions[part] = OfDraws(self._graph, [x for _, x in self._outputs[part]])
        function, values, rows = self._functions[part], prediction.values, prediction.rows
        if not rows.arrays.keys() >= set(function.keys):
            return
        draws = {x: values[:, self._variables[x].positions] for x in function.names}
        results = zip(self._outputs[part], function(draws, rows), function.vary_by_row, strict=True)
        for (target, _), result, varies in results:
            by_row = result if varies else result[:, None]
            if isinstance(target, str):
                prediction.shared[target] = by_row
            else:
                prediction.add(target, np.broadcast_to(by_row, (len(values), rows.size)))


class JointPriors:
    """The prior of all the graph's free variables.

    Those that are `structural`, such as standardised group effects, have a distribution that
    belongs to the model and that no user chooses.
    """

    def __init__(self, parts: Sequence[Part], names: Names, rows: Rows) -> None:
        self._graph = graph = Placeholders(names, rows)
        for part in parts:
            part.pymc(graph)
        self._variables = [x for part in parts for x in part.variables]
        by_name = {x.centred or x.name: x for x in self._variables}
        # A prior for one number has exact quantiles and a density that need no graph.
        self._scalars = {
            name: x for name, x in by_name.items() if name in graph.inputs and x.has_scalar_priors
        }
        self.structural = {name for name, call in graph.laws.items() if call == STANDARD_NORMAL}
        self.structural |= {
            name
            for name, x in by_name.items()
            if name in graph.inputs and x.block.section == Section.HIDDEN and x.dims
            if not x.block.keys
        }

    def draw(
        self, count: int, rng: np.random.Generator, given: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Every variable by name. The free ones that are not `given` come from their priors."""
        draws = dict(given)
        for name in (name for name in self._graph.inputs if name not in given):
            drawn = self._draw(name, count, rng, draws)
            # The prior treats all the entries alike, so sorting is restricting.
            draws[name] = np.sort(drawn) if name in self._graph.increasing else drawn
        # A few draws at a time, since each may need a covariance matrix of its own.
        pieces = []
        for start in range(0, count, DRAWS_AT_ONCE):
            some = {name: x[start : start + DRAWS_AT_ONCE] for name, x in draws.items()}
            size, kept = min(DRAWS_AT_ONCE, count - start), self._kept(some, self._graph.rows)
            pieces.append([np.broadcast_to(x, (size, *x.shape[1:])) for x in kept])
        joined = map(np.concatenate, zip(*pieces, strict=True))
        return draws | dict(zip(self._graph.kept, joined, strict=True))

    def log_density(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """Of the priors that a user can choose, up to a constant."""
        terms = self._joint_log_densities(draws, self._graph.rows)
        for name, variable in self._scalars.items():
            if name not in self.structural:
                columns = draws[name].reshape(len(draws[name]), -1).T
                terms += [x.log_density(y) for x, y in zip(variable.priors, columns, strict=True)]
        return sum((x.reshape(len(x), -1).sum(axis=1) for x in terms), np.zeros(1))

    @cached_property
    def _kept(self) -> OfDraws:
        with graphs.building():
            return OfDraws(self._graph, list(self._graph.kept.values()))

    @cached_property
    def _joint_log_densities(self) -> OfDraws:
        graph, left_out = self._graph, self.structural | self._scalars.keys()
        with graphs.building():
            laws = {name: call for name, call in graph.laws.items() if name not in left_out}
            logps = [pm.logp(x.build(), graph.inputs[name]) for name, x in laws.items()]
            return OfDraws(graph, [*map(graphs.zero_density_where_checks_fail, logps)])

    def _draw(
        self, name: str, count: int, rng: np.random.Generator, earlier: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        from pytensor.graph import vectorize_graph

        shape = (count, *self._graph.inputs[name].type.shape)
        if variable := self._scalars.get(name):
            domain = variable.block.domain
            columns = [x.quantile(rng.uniform(size=count), domain) for x in variable.priors]
            return np.column_stack(columns).reshape(shape)
        if (call := self._graph.laws[name]) == STANDARD_NORMAL:
            return rng.normal(size=shape)
        with graphs.building():
            one = call.build(shape=shape[1:])
            known = {
                x: pt.as_tensor(earlier[k]) for k, x in self._graph.inputs.items() if k in earlier
            }
            many = vectorize_graph(one, known)
            if many.ndim == one.ndim:  # Its arguments depend on no other variable.
                many = call.build(shape=shape)
            return pm.draw(many, random_seed=rng, mode="FAST_COMPILE")
