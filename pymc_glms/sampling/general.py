"""The general path: the density of any ``pm.Model``, by way of PyMC's own graph.

The model's log density and its gradient are compiled once, as one function of an unbounded vector,
of the data, and of a power for each row. The search for the mode, every sampler and every refit
call that function: through Python, unless the engine supplies a quicker `Runner`.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
import pymc as pm

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms._support.progress import Progress
from pymc_glms.problem.build import build_model
from pymc_glms.problem.likelihood import kinds_of_rows
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import other_samplers
from pymc_glms.sampling.conflicts import ChosenPrior
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.geometry import MOST_ROTATED
from pymc_glms.sampling.model_graph import ModelGraph, data_of
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Points, Target

PRIOR_STARTS = 300
# The time of Python's own call, in the units of `Density.work`.
CALL = 40_000


class Runner(Protocol):
    """A graph's compiled log density, for some values of its inputs. See `Density`."""

    def evaluate(
        self, points: np.ndarray, coordinates: Coordinates
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def run_nuts(self, target: Target, settings: Settings, seed: int, bar: Progress) -> Points: ...


class PythonRunner:
    """Calls PyTensor's compiled function, which holds Python's global lock."""

    def __init__(self, graph: ModelGraph, inputs: Sequence[np.ndarray]) -> None:
        self.graph, self.inputs = graph, inputs

    def evaluate(
        self, points: np.ndarray, coordinates: Coordinates
    ) -> tuple[np.ndarray, np.ndarray]:
        function = self._in(coordinates)
        logps, gradients = np.empty(len(points)), np.empty(points.shape)
        with np.errstate(all="ignore"):
            for at, point in enumerate(points):
                logps[at], gradients[at] = function(point)
        return logps, gradients

    def run_nuts(self, target: Target, settings: Settings, seed: int, bar: Progress) -> Points:
        return other_samplers.with_nutpie(self._in(target.coordinates), target, settings, seed, bar)

    def _in(self, coordinates: Coordinates) -> other_samplers.Evaluate:
        inputs, function = self.inputs, self.graph.logp_and_gradient
        centre, rotated, rotation = coordinates.centre, coordinates.rotated, coordinates.rotation
        if len(rotated) == len(centre):
            rotated = slice(None)  # type: ignore[assignment]

        def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
            vector = centre + point
            vector[rotated] = centre[rotated] + rotation @ point[rotated]
            logp, gradient = function(vector, *inputs)
            if not np.isfinite(gradient).all():
                return -np.inf, np.zeros(len(point))
            gradient[rotated] = gradient[rotated] @ rotation
            return logp, gradient

        return evaluate


class GraphDensity:
    """The `Density` of a model. Its reported parameters are its free variables, end to end."""

    n_exact = 0

    def __init__(self, model: Any, graph: ModelGraph | None = None) -> None:
        self.graph = graph or ModelGraph(model)
        self.is_standardised = np.zeros(self.graph.size, dtype=bool)
        self.is_local = np.zeros(self.graph.size, dtype=bool)
        for places in sorted(self.graph.places.values(), key=np.size, reverse=True):
            self.is_local[places] = np.count_nonzero(~self.is_local) > MOST_ROTATED
        self.work = CALL + 3 * self.graph.cells
        data = data_of(model)
        self.inputs = [np.ones(1), *(data[name] for name in self.graph.data_names)]
        self.run_with(partial(PythonRunner, self.graph))

    def run_with(self, make_runner: Callable[[Sequence[np.ndarray]], Runner]) -> None:
        """Take runners from a function of the graph's inputs, here and in every copy."""
        self._make_runner, self.runner = make_runner, make_runner(self.inputs)

    def guesses(self) -> list[np.ndarray]:
        """Vectors to search from: PyMC's initial point, and draws from the priors."""
        graph = self.graph
        first = graph.joined(graph.initial_point)
        try:
            with graphs.building(), np.errstate(all="ignore"):
                draws = pm.draw(graph.model.free_RVs, PRIOR_STARTS, 0, mode="FAST_COMPILE")
        except (NotImplementedError, ValueError):
            # A flat prior has no draws, and a very vague one gives some that others cannot take.
            return [first]
        vectors = graph.vectors_at(dict(zip(graph.places, draws, strict=True)))
        return [first, *vectors[np.isfinite(vectors).all(axis=1)]]

    def chosen_priors(self, names: Sequence[str]) -> list[ChosenPrior]:
        """Each entry's own prior. A vector of standard normals is taken for non-centred effects."""
        graph, chosen, first = self.graph, [], 0
        probes = np.outer([0.0, 1.0, -2.0], np.ones(graph.size))
        falls = np.diff(graph.log_priors(probes), axis=0).T
        for name, values in graph.variables_at(probes[:1], list(graph.places)).items():
            places = graph.places[name].ravel()
            are_effects = places.size > 1 and np.allclose(falls[places], [-0.5, -1.5])
            for at, entry in enumerate(() if are_effects else places.tolist()):
                if np.isfinite(falls[entry]).all() and falls[entry].any():
                    log_density = partial(self._log_prior, entry)
                    chosen.append(ChosenPrior(entry, names[first + at], "its prior", log_density))
            first += values.size
        return chosen

    def evaluate(
        self, points: np.ndarray, coordinates: Coordinates
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.runner.evaluate(points, coordinates)

    def constrain(self, points: np.ndarray, coordinates: Coordinates) -> np.ndarray:
        free = self.graph.variables_at(coordinates.unbounded(points), list(self.graph.places))
        return np.hstack([x.reshape(len(points), -1) for x in free.values()])

    def vector_at(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError("Only a formula's parts offer values to start from.")

    def rough_rotation(self, rotated: np.ndarray) -> None:
        return None

    def restandardised(self, target: Target) -> Target:
        return target

    def for_sampling(self, mode: Target) -> Target:
        return mode

    def with_rows(self, powers: np.ndarray | bool) -> "GraphDensity":
        changed = copy.copy(self)
        changed.inputs = [np.array(powers, dtype=float, ndmin=1), *self.inputs[1:]]
        changed.run_with(self._make_runner)
        return changed

    def run_nuts(self, target: Target, settings: Settings, seed: int, bar: Progress) -> Points:
        if settings.sampler == "nutpie":
            return self.runner.run_nuts(target, settings, seed, bar)
        # NumPyro must see the graph itself, to turn it into JAX.
        as_graph = partial(self._logp_at, target.coordinates)
        logp = other_samplers.Compiled(target.evaluate) if settings.sampler == "pymc" else as_graph
        return other_samplers.with_pymc(logp, target, settings, seed, bar)

    def _logp_at(self, coordinates: Coordinates, point: Tensor) -> Tensor:
        rotated = point[coordinates.rotated]
        vector = coordinates.centre + rotated.set(coordinates.rotation @ rotated)
        return self.graph.logp_at(vector, self.inputs)

    def _log_prior(self, entry: int, target: Target, points: np.ndarray) -> np.ndarray:
        return self.graph.log_priors(target.coordinates.unbounded(points))[:, entry]


class BuiltDensity(GraphDensity):
    """The density of a formula's ``build()``, in the layout of its problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, model = problem, build_model(problem)
        places = {
            x.centred or x.name: x.positions for x in problem.variables if x.has_scalar_priors
        }
        # A refit has other data, and shares the graph as long as it has the same kinds of row.
        key = ("general path", *(tuple(keys) for _, keys in kinds_of_rows(problem.rows.arrays)))
        graph = problem.likelihood.remembered(
            key, lambda: ModelGraph(model, problem.names.response, places, problem.layout.size)
        )
        super().__init__(model, graph)
        for variable in (x for x in problem.variables if x.has_scalar_priors and x.block.keys):
            self.is_local[variable.positions] = False

    def constrain(self, points: np.ndarray, coordinates: Coordinates) -> np.ndarray:
        names = [variable.name for variable in self.problem.variables]
        draws = self.graph.variables_at(coordinates.unbounded(points), names)
        return self.problem.from_variables(draws, len(points))

    def vector_at(self, values: np.ndarray) -> np.ndarray:
        draws = {name: x for name, (_, x) in self.problem.to_variables(values[None]).items()}
        return self.graph.vectors_at(draws)[0]
