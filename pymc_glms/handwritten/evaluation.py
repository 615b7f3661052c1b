"""What each draw predicts for some rows: through our own family where there is one, or PyMC."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments import mean
from pymc.exceptions import UndefinedMomentException
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import reseed_rngs
from pytensor.graph import clone_replace, rewrite_graph

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import RANGES
from pymc_glms.errors import ModelError
from pymc_glms.families.links import IDENTITY
from pymc_glms.handwritten.observed import Observed, without_lone_column
from pymc_glms.handwritten.rowwise import RowFunction
from pymc_glms.handwritten.tensors import (
    UNCOMPILED,
    ByDraw,
    InputDraws,
    NamedArrays,
    count_draws,
    is_random,
)
from pymc_glms.posterior.draws import BatchEvaluator, Quantity, batches
from pymc_glms.posterior.quantities import evaluate
from pymc_glms.posterior.unseen import Mixture
from pymc_glms.problem.likelihood import Arguments, Likelihood

# Where PyMC has no formula for a mean, each draw's is that of this many outcomes.
REPLICATES = 8
# PyMC simulates every row at once, so it is run again for each block of this many batches.
BATCHES_IN_A_BLOCK = 200
_UNDEFINED = "In some of these rows and draws, the model's distribution is undefined."

# The graph's inputs, from the free variables' draws and a generator for any new levels.
type InputsFrom = Callable[[NamedArrays, np.random.Generator], InputDraws]
# The caller's seed, and which of its streams draws the new levels.
type Stream = tuple[int, int]


def row_model(
    observed: Observed,
    inputs_from: InputsFrom,
    pilot: NamedArrays,
    likelihood: Likelihood | None = None,
) -> "RowModel":
    """`pilot` is a few draws. A `likelihood` of the same family lends its graphs."""
    if observed.family is None:
        return FromPyMC(observed, inputs_from, pilot, None)
    likelihood = likelihood or Likelihood(observed.family, observed.links)
    return FromFamily(observed, inputs_from, pilot, likelihood)


class RowModel(ABC):
    """The distribution of each row of a graph, as a function of the free variables' draws."""

    def __init__(
        self, observed: Observed, inputs_from: InputsFrom, pilot: NamedArrays, likelihood: Any
    ) -> None:
        self.observed, self.arrays, self.likelihood = observed, observed.arrays, likelihood
        self.n_rows, self._inputs_from = len(self.arrays["y"]), inputs_from
        self._pilot = inputs_from(pilot, np.random.default_rng(0))

    @cached_property
    def positions(self) -> np.ndarray:
        """For each row, the position of one that has the same distribution."""
        return np.arange(self.n_rows)

    @abstractmethod
    def evaluator(
        self, draws: NamedArrays, rows: Rows, names: Sequence[Quantity], stream: Stream
    ) -> BatchEvaluator:
        """For all of `rows`."""

    def inputs(self, draws: NamedArrays, stream: Stream) -> InputDraws:
        """With a draw of any new levels."""
        return self._inputs_from(draws, np.random.default_rng([*stream, 7]))


class FromFamily(RowModel):
    """The graph gives the family's arguments, and the rest is as for a formula."""

    _last: tuple[Any, Any, list[np.ndarray]] = (None, None, [])
    _lock = threading.Lock()

    @cached_property
    def positions(self) -> np.ndarray:
        return self._function.representatives()

    def evaluator(
        self, draws: NamedArrays, rows: Rows, names: Sequence[Quantity], stream: Stream
    ) -> BatchEvaluator:
        shared = self._shared(draws, stream)

        def run(where: slice, number: int) -> list[np.ndarray]:
            mixture = Mixture(self.likelihood, self._arguments(shared, rows.take(where)))
            return evaluate(mixture, names, stream[0], number)

        return run

    def arguments(self, draws: NamedArrays, rows: Rows, stream: Stream) -> Arguments:
        """Of the likelihood, for some rows."""
        return self._arguments(self._shared(draws, stream), rows)

    def _shared(self, draws: NamedArrays, stream: Stream) -> list[np.ndarray]:
        """It is remembered, as callers may ask for the same draws a few rows at a time."""
        with self._lock:
            if self._last[0] is not draws or self._last[1] != stream:
                self._last = draws, stream, self._function.shared(self.inputs(draws, stream))
            return self._last[2]

    def _arguments(self, shared: list[np.ndarray], rows: Rows) -> Arguments:
        arguments = dict(zip(self._names, self._function(shared, rows["position"]), strict=True))
        self._require_in_range(arguments)
        own = {key: x[None] for key, x in rows.arrays.items() if key not in ("position", "weight")}
        return arguments | own

    @cached_property
    def _names(self) -> list[str]:
        return [name for name in self.observed.arguments if name not in self.arrays]

    @cached_property
    def _function(self) -> RowFunction:
        with graphs.building():
            return RowFunction.of(list(map(self._by_row, self._names)), self._pilot, self.n_rows)

    def _by_row(self, name: str) -> Tensor:
        """With an axis for the rows, and one for the outcome's columns if it has several."""
        family, y = self.likelihood.family, self.arrays["y"]
        n_axes = self.observed.ndim - family.support.joint
        tensor = pt.atleast_Nd(self.observed.arguments[name], n=n_axes + (name in family.vectors))
        if n_axes > y.ndim - family.support.joint:
            return tensor[:, 0]
        return tensor + np.zeros(y.shape[1]) if n_axes == 2 else tensor

    def _require_in_range(self, arguments: Mapping[str, np.ndarray]) -> None:
        family = self.likelihood.family
        for parameter in family.parameters:
            values = arguments[parameter.name]
            is_natural = self.observed.links[parameter.name] == IDENTITY
            lower, upper = RANGES[parameter.domain if is_natural else "real"]
            # A difference of two chances may round to just outside its range.
            if not (values.min() >= lower - 1e-12 and values.max() <= upper + 1e-12):
                raise ModelError(
                    f"{_UNDEFINED} The {parameter.name} of its {family.name} is missing, or "
                    f"outside ({lower:g}, {upper:g})."
                )


class FromPyMC(RowModel):
    """Any other distribution. Its variance is simulated, and is the same in every draw.

    It has one more quantity: ``"rough mean"``, which is simulated where PyMC has no formula.
    """

    _lock = threading.Lock()

    def evaluator(
        self, draws: NamedArrays, rows: Rows, names: Sequence[Quantity], stream: Stream
    ) -> BatchEvaluator:
        if "mean" in names and self._mean is None:
            raise ModelError(
                "PyMC has no formula for the mean of this distribution. Use predict(), and average "
                "its draws."
            )
        inputs, positions = self.inputs(draws, stream), rows["position"]
        width = self.arrays["y"][0].size
        size = BATCHES_IN_A_BLOCK * batches(rows.size, count_draws(inputs) * width)[0].stop

        @lru_cache(maxsize=2)
        def block(number: int) -> list[np.ndarray]:
            some = positions[number * size : (number + 1) * size]
            return self._block(inputs, some, names, stream[0])

        def run(where: slice, _: int) -> list[np.ndarray]:
            first, last = where.start // size, (where.stop - 1) // size
            with self._lock:
                parts = [block(number) for number in range(first, last + 1)]
            arrays = parts[0] if first == last else list(map(np.hstack, zip(*parts, strict=True)))
            return [x[:, where.start - first * size : where.stop - first * size] for x in arrays]

        return run

    def _block(
        self, inputs: InputDraws, rows: np.ndarray, names: Sequence[Quantity], seed: int
    ) -> list[np.ndarray]:
        means = lru_cache(lambda: self._means(inputs, rows, seed))
        makers: dict[Quantity, Callable[[], np.ndarray]] = {
            "mean": means,
            "rough mean": means,
            "logp": lambda: self._logp(inputs, rows),
            "variance": lambda: self._variances(inputs, rows, means(), seed),
            "random": lambda: self._random(inputs, rows, [seed, 0]),
            "completed": lambda: self._completed(inputs, rows, seed),
        }
        if not makers.keys() >= set(names):
            raise ModelError("This needs a distribution that is one of pg.families.names().")
        try:
            return [makers[name]() for name in names]
        except ParameterValueError as error:
            raise ModelError(f"{_UNDEFINED} It needs {error}.") from error

    @cached_property
    def _variable(self) -> Tensor:
        return self.observed.arguments["variable"]

    @cached_property
    def _mean(self) -> RowFunction | None:
        with graphs.building():
            try:
                tensor = mean(self._variable) + pt.zeros_like(self.observed.data["y"], "float64")
            except (NotImplementedError, UndefinedMomentException):
                return None
            return None if is_random(tensor) else RowFunction.of([tensor], self._pilot, self.n_rows)

    @cached_property
    def _log_masses(self) -> RowFunction:
        """Each row's log density, and then its log mass in each of the `_tails`."""
        y = self.arrays["y"]
        if y.ndim != self.observed.ndim:
            y = y[:, None]
        functions = [pm.logp, *(tail for tail, _, _ in self._tails())]
        with graphs.building():
            value = pt.constant(y.astype(self._variable.dtype))
            tensors = [self._graph_of(function, value) for function in functions]
        return RowFunction.of(tensors, self._pilot, self.n_rows)

    def _graph_of(self, function: Callable, value: Tensor) -> Tensor:
        """``pm.logp`` or one of its kin, by row."""
        (copy,) = clone_replace([function(self._variable, value)], copy_inputs_over=True)
        stable = rewrite_graph(copy, include=("canonicalize", "stabilize"))
        return stable.sum(axis=tuple(range(1, stable.ndim)))

    def _in_batches(self, function: RowFunction, inputs: InputDraws, rows: np.ndarray) -> list[Any]:
        shared, count = function.shared(inputs), count_draws(inputs)
        parts = [
            [np.broadcast_to(x, (count, len(some), *x.shape[2:])) for x in function(shared, some)]
            for some in (rows[where] for where in batches(len(rows), count))
        ]
        return list(map(np.hstack, zip(*parts, strict=True)))

    def _means(self, inputs: InputDraws, rows: np.ndarray, seed: int) -> np.ndarray:
        if self._mean is None:
            draws = (self._random(inputs, rows, [seed, 2 + k]) for k in range(REPLICATES))
            return sum(draws, np.zeros(())) / REPLICATES
        (means,) = self._in_batches(self._mean, inputs, rows)
        if np.isnan(means).any():
            raise ModelError(_UNDEFINED)
        return without_lone_column(means, 2)

    def _variances(self, inputs: InputDraws, rows: np.ndarray, means: np.ndarray, seed: int) -> Any:
        squares = np.square(self._random(inputs, rows, [seed, 1]) - means)
        excess = 1 + 1 / REPLICATES if self._mean is None else 1
        return np.broadcast_to(squares.mean(axis=0) / excess, means.shape)

    def _logp(self, inputs: InputDraws, rows: np.ndarray) -> np.ndarray:
        logp, *masses = self._in_batches(self._log_masses, inputs, rows)
        for (_, _, is_in_tail), mass in zip(self._tails(), masses, strict=True):
            logp = np.where(is_in_tail[rows], mass, logp)
        return logp

    def _tail_mass(self, tail: Callable, inputs: InputDraws, rows: np.ndarray) -> Callable:
        """As a function of these rows' outcomes, which are (draw, row)."""
        with graphs.building():
            value = pt.tensor(dtype=self._variable.dtype, shape=(None,) * self.observed.ndim)
            function = ByDraw([self._graph_of(tail, value)], [*inputs, value])

        def mass(y: np.ndarray) -> np.ndarray:
            values = np.tile(self.arrays["y"], (count_draws(inputs), 1)).astype(value.dtype)
            values[:, rows] = y
            given = {**inputs, value: values if value.ndim == 1 else values[..., None]}
            return function.in_chunks(given, self.n_rows)[0][:, rows]

        return mass

    def _tails(
        self, rows: np.ndarray | slice = slice(None)
    ) -> list[tuple[Callable, int, np.ndarray]]:
        """For each side that some row is censored on: its log mass, direction and rows."""
        if "censored" not in self.arrays:
            return []
        sides = [(pm.logccdf, 1, "low"), (pm.logcdf, -1, "high")]
        found = [(tail, sign, np.isfinite(self.arrays[end][rows])) for tail, sign, end in sides]
        return [side for side in found if side[2].any()]

    def _completed(self, inputs: InputDraws, rows: np.ndarray, seed: int) -> np.ndarray:
        """A censored value is drawn from its tail under each draw, by halving its log distance."""
        y = completed = self.arrays["y"][None, rows]
        whole = np.floor if self.observed.support.discrete else np.asarray
        rng, steps = np.random.default_rng([seed, rows[0], 1]), 32 / 2.0 ** np.arange(18)
        for tail, sign, is_in_tail in self._tails(rows):
            mass_beyond = self._tail_mass(tail, inputs, rows)
            mass = mass_beyond(y)
            goal = mass + np.log(rng.uniform(size=mass.shape))
            near = np.full(mass.shape, np.log(np.abs(self.arrays["y"]).max() + 1) - 20)
            start = y + is_in_tail * (sign < 0 and self.observed.support.discrete)
            for step in steps:
                probe = whole(start + sign * np.exp(near + step) * is_in_tail)
                near += step * (mass_beyond(probe) > goal)
            # Of the two ends that are left, the greater is the one that rounds down to the count.
            edge = start + sign * np.exp(near + (steps[-1] if sign > 0 else 0))
            completed = np.where(is_in_tail, whole(edge), completed)
        return completed

    @cached_property
    def _simulator(self) -> tuple[Any, dict[Tensor, Tensor]]:
        with graphs.building():
            options = {"on_unused_input": "ignore", "return_updates": True}
            return pm.compile(list(self._pilot), self._variable, mode=UNCOMPILED, **options)

    def _random(self, inputs: InputDraws, rows: np.ndarray, seed: list[int]) -> np.ndarray:
        draws = zip(*(inputs[x] for x in self._pilot), strict=True)
        function, generators = self._simulator
        reseed_rngs(list(generators), [*seed, int(rows[0])])
        try:
            drawn = np.array([function(*draw)[rows] for draw in draws])
        except NotImplementedError as error:
            raise ModelError(
                "PyMC cannot simulate the outcome. Give its CustomDist a dist= or a random=."
            ) from error
        return without_lone_column(drawn, 2)
