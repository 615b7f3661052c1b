"""A family with its links, censoring and truncation, evaluated by NumPy on whole arrays of draws.

Censoring replaces a row's density by the mass of a range, and truncation divides by the mass of a
range. So both need only one more quantity from the family, and `Likelihood.row_logp` has the
formula.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.design.design import Design
from pymc_glms.design.rows import distinct_rows
from pymc_glms.families import Family, Value
from pymc_glms.families.links import IDENTITY, Link
from pymc_glms.parts.base import Part, RowWise
from pymc_glms.parts.shared.block import Channel
from pymc_glms.parts.shared.joining import Row

# A parameter with a formula is its linear predictor, and the others are on their natural scale.
# Axes are (draw, row), with a third for categories, and axes of length one broadcast.
type Arguments = dict[str, np.ndarray]


def in_use(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """In which rows the outcome and each end of a range enter the likelihood: arrays or tensors."""
    used = {
        key: abs(arrays[key]) < np.inf
        for key in ("floor", "ceiling", "tied_since")
        if key in arrays
    }
    if "censored" in arrays:
        used["y"] = arrays["censored"] < 1
        used |= {key: ~used["y"] & (abs(arrays[key]) < np.inf) for key in ("low", "high")}
    return used


def kinds_of_rows(arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[Any, list[str]]]:
    """The rows whose likelihoods have the same terms, and the arrays that those terms read."""
    used = {key: rows.ravel() for key, rows in in_use(arrays).items()}
    always = ["y"] if "y" in arrays and "y" not in used else []
    kinds = sum((rows << at for at, rows in enumerate(used.values())), np.zeros(1, dtype=int))
    present = np.unique(kinds)
    for kind in present:
        rows = np.flatnonzero(kinds == kind) if len(present) > 1 else slice(None)
        yield rows, always + [key for at, key in enumerate(used) if kind >> at & 1]


def _distinct(arguments: Arguments) -> tuple[Arguments, Any]:
    """Those of each distinct row, and each row's place among them. Two draws tell rows apart."""
    if not (by_row := [x[[0, -1]].swapaxes(0, 1) for x in arguments.values() if x.shape[1] > 1]):
        return arguments, slice(None)
    first, inverse = distinct_rows([x.reshape(len(x), -1) for x in by_row], len(by_row[0]))
    return {k: x if x.shape[1] == 1 else x[:, first] for k, x in arguments.items()}, inverse


def central_differences(
    logp: Callable[[Arguments], np.ndarray], arguments: Arguments, channel: Channel, step: float
) -> np.ndarray:
    """The slope of `logp` in one linear predictor, and minus its second derivative."""
    name, output = channel

    def shifted(shift: float) -> np.ndarray:
        moved = arguments[name].copy()
        np.atleast_3d(moved)[..., output] += shift
        return logp(arguments | {name: moved})

    below, at, above = map(shifted, (-step, 0.0, step))
    with np.errstate(invalid="ignore"):
        return np.array([(above - below) / (2 * step), (2 * at - above - below) / step**2])


class Likelihood:
    """Its graphs are built once for each bound model, so a refit sees an edited family."""

    def __init__(
        self,
        family: Family,
        links: Mapping[str, Link],
        derived: Sequence[RowWise] = (),
        nonlinear_parameters: Sequence[str] = (),
    ) -> None:
        self.nonlinear_parameters = nonlinear_parameters
        self.family, self.links, self.derived = family, dict(links), derived
        reads = (name for part in derived for name in part.reads)
        self.inputs = list(dict.fromkeys([*family.arguments, *links, *reads]))
        self._made: dict[Any, Any] = {}

    @classmethod
    def of(cls, design: Design, parts: Sequence[Part]) -> "Likelihood":
        """The likelihood of a design."""
        links = {name: design.link(name) for name in design.predictors}
        derived = [part for part in parts if isinstance(part, RowWise)]
        return cls(design.family, links, derived, design.nonlinear_parameters)

    def __reduce__(self) -> Any:
        return Likelihood, (self.family, self.links, self.derived, self.nonlinear_parameters)

    def remembered[T](self, key: Any, make: Callable[[], T]) -> T:
        """Something made from the family's graphs, made only once."""
        if key not in self._made:
            with graphs.building():
                if key not in self._made:  # Another thread may have made it meanwhile.
                    self._made[key] = make()
        return self._made[key]

    def finish(self, row: Row, *, noise: bool = True) -> Row:
        """Let the parts make the family's parameters and, with `noise`, the outcome's own."""
        for part in self.derived:
            part.join(row)
        for part in self.derived if noise else ():
            part.add_noise(row)
        return row

    def wrap(self, tensors: Mapping[str, Tensor], *, noise: bool = True) -> dict[str, Any]:
        """The family's own arguments from some tensors, with each parameter as a `Value`."""
        row = self.finish(Row(tensors, self.links), noise=noise)
        parameters = {parameter.name for parameter in self.family.parameters}
        return {
            name: Value(x, row.links.get(name, IDENTITY)) if name in parameters else x
            for name, x in row.values.items()
            if name in self.family.arguments
        }

    def logp_of_predictors(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """By row, the log density of each predictor that has a model of its own."""
        return self.finish(Row(tensors, self.links), noise=False).priors

    @property
    def can_escape(self) -> bool:
        """Whether the formula can give ``mu`` a value that is impossible."""
        is_nonlinear = bool(self.nonlinear_parameters)
        return is_nonlinear or self.family.parameters[0].can_escape(self.links.get("mu", IDENTITY))

    def out_of_range(self, arguments: Arguments) -> np.ndarray:
        """Where it does, as (draw, row)."""
        (mu,) = self.evaluate("parameter:mu", arguments)
        is_possible = self.family.parameters[0].contains(mu) & np.isfinite(mu)
        return np.atleast_3d(~is_possible).any(axis=-1)

    def row_logp(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """The log likelihood of one kind of row, from just the tensors that this kind reads."""
        given, logp = self.wrap(tensors), pt.as_tensor(np.float64(0))
        if (since := tensors.get("tied_since")) is not None:
            logp = self.family.log_mass(since, tensors["y"], **given) - pt.log(tensors["y"] - since)
        elif "y" in tensors:
            logp = self.family.logp(tensors["y"], **given)
        elif tensors.keys() & {"low", "high"}:
            logp = self.family.log_mass(tensors.get("low"), tensors.get("high"), **given)
        if tensors.keys() & {"floor", "ceiling"}:
            mass = self.family.log_mass(tensors.get("floor"), tensors.get("ceiling"), **given)
            logp = pt.switch(mass > -np.inf, logp - mass, -np.inf)
        return graphs.zero_density_where_checks_fail(logp)

    def logp(self, arguments: Arguments) -> np.ndarray:
        """Each row's log likelihood, for one copy of the row."""
        return self._kind_by_kind("logp", arguments, arguments)[0]

    def moments(self, arguments: Arguments, *, variance: bool = True) -> list[np.ndarray]:
        """The mean, and the variance if it is wanted, of the outcome before any censoring."""
        ends, inverse = arguments.keys() & {"floor", "ceiling"}, slice(None)
        if self.family.has_baseline_hazard:  # Its moments are long sums, so equal rows share them.
            arguments, inverse = _distinct(
                {x: arguments[x] for x in (*self.inputs, *ends) if x in arguments}
            )
        bounds = {key: arguments[key] for key in ends}
        found = self._kind_by_kind("moments" if variance else "mean", arguments, bounds)
        return [x[:, inverse] for x in found]

    def random(self, arguments: Arguments, seed: Any, stream: int = 0) -> np.ndarray:
        """Outcomes with no bounds. Each `stream` of a seed is independent of the others."""
        return self.evaluate("random", arguments, seed=(seed, stream))[0]

    def evaluate(
        self, quantity: str, arguments: Arguments, seed: Any = None, **more: np.ndarray
    ) -> list[np.ndarray]:
        """One of `_graph`'s quantities. `more` is what it needs besides the family's values."""
        inputs = {k: v for k, v in arguments.items() if k in self.inputs} | more
        results = self._run(quantity, inputs, 2, seed)
        cells = np.broadcast_shapes(*(x.shape[:2] for x in (*arguments.values(), *more.values())))
        return [np.broadcast_to(result, cells + result.shape[2:]) for result in results]

    def log_survival(self, arguments: Arguments, times: np.ndarray) -> np.ndarray:
        """The log of ``P(Y > t)`` with no bounds, as (time, draw, row)."""
        support, times = self.family.support, times[:, None, None]
        before = times < support.lower if support.closed else times <= support.lower
        outside = before | (times >= support.upper)
        low = np.where(outside, 0.5, times)
        inputs = {k: v[None] for k, v in arguments.items() if k in self.inputs}
        (logs,) = self._run("mass", inputs | {"low": np.floor(low) if support.discrete else low}, 3)
        if outside.any():
            logs = np.where(outside, np.where(before, 0.0, -np.inf), logs)
        cells = np.broadcast_shapes(*(x.shape[:2] for x in arguments.values()))
        return np.broadcast_to(logs, (len(times), *cells))

    def _run(self, quantity: str, inputs: Arguments, n_axes: int, seed: Any = None) -> list[Any]:
        """The first `n_axes` of the inputs broadcast."""
        shapes = tuple(
            (name, tuple(1 if n == 1 and at < n_axes else None for at, n in enumerate(x.shape)))
            for name, x in inputs.items()
        )
        function, count = self.remembered(
            (quantity, shapes), lambda: self._function(quantity, shapes)
        )
        streams = (
            np.random.SeedSequence(seed[0], spawn_key=(seed[1] * count + k,)) for k in range(count)
        )
        arrays = (np.asarray(array, dtype=float) for array in inputs.values())
        with np.errstate(all="ignore"):
            return function(*arrays, *map(np.random.default_rng, streams))

    def _kind_by_kind(self, quantity: str, arguments: Arguments, by_row: Arguments) -> list[Any]:
        results: list[np.ndarray] = []
        for rows, keys in kinds_of_rows(by_row):
            some = {name: x if x.shape[1] == 1 else x[:, rows] for name, x in arguments.items()}
            found = self.evaluate(quantity, some, **{key: some[key] for key in keys})
            if isinstance(rows, slice):
                return found
            cells = np.broadcast_shapes(*(x.shape[:2] for x in arguments.values()))
            results = results or [np.empty(cells) for _ in found]
            for result, part in zip(results, found, strict=True):
                result[:, rows] = part
        return results

    def _function(self, quantity: str, shapes: tuple[Any, ...]) -> tuple[graphs.Evaluator, int]:
        from pytensor.graph import ancestors
        from pytensor.tensor.random.type import RandomGeneratorType

        inputs = {name: pt.tensor(shape=shape, dtype="float64") for name, shape in shapes}
        outputs = [pt.as_tensor(output) for output in self._graph(quantity, inputs)]
        roots = (x for x in ancestors(outputs) if not x.owner)
        generators = [x for x in roots if isinstance(x.type, RandomGeneratorType)]
        return graphs.Evaluator([*inputs.values(), *generators], outputs), len(generators)

    def _graph(self, quantity: str, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        family, given = self.family, self.wrap(inputs, noise=not quantity.startswith("parameter:"))
        bounds = inputs.get("floor"), inputs.get("ceiling")
        match quantity.split(":", 1):
            case ["logp"]:
                logp = self.row_logp(inputs)
                return (logp.sum(axis=-1) if logp.ndim == 3 else logp,)
            case ["random"]:
                return (family.random_outcomes(given),)
            case ["random between"]:
                return (family.random_between(inputs["low"], inputs["high"], **given),)
            case ["mean"] | ["moments"]:
                if inputs.keys() & {"floor", "ceiling"}:
                    moments = family.moments_between(*bounds, **given)
                else:
                    moments = family.moments(**given)
                return moments[:1] if quantity == "mean" else moments
            case ["predictors"]:
                return (sum(self.logp_of_predictors(inputs).values()),)
            case ["slope", name]:
                eta = self.finish(Row(inputs, self.links), noise=False).values["mu"]
                return (pt.grad(eta.sum(), inputs[name]),)
            case ["mu and sigma"]:
                return given["mu"].value, given["sigma"].value
            case ["tails"]:
                return family.log_tails(inputs["y"], 0, **given)
            case ["mass"]:
                return (family.log_mass(inputs.get("low"), inputs.get("high"), **given),)
        name = quantity.removeprefix("parameter:")
        if name not in given:
            return (self.finish(Row(inputs, self.links), noise=False).values[name],)
        return (given[name].eta if family.parameter(name).latent else given[name].value,)
