"""Any PyMC model as a program, so that it runs on every core, and is compiled only once.

Its whole graph is one step. If the outcome has many rows, the end of their likelihood is a step of
its own, in a vectorised loop. What does not depend on the parameters is computed beforehand, and
reaches the steps as arrays.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, ancestors, clone_replace, rewrite_graph
from pytensor.graph.traversal import toposort, walk
from pytensor.sparse import SparseTensorType
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.type import DenseTensorType

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms._support.progress import Progress
from pymc_glms.engine.compiled import elementwise, nuts, operands, pieces
from pymc_glms.engine.compiled.runner import CompiledRunner
from pymc_glms.engine.program import graph_steps
from pymc_glms.engine.steps import Slot
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.general import GraphDensity
from pymc_glms.sampling.model_graph import ModelGraph
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Points, Target

# With fewer, the loop does not repay a second compilation.
MANY_ROWS = 2000
# Constants as short as this stay in the graph, since they may be its shapes.
SHORT = 8

type Function = Callable[..., Any]


class Runner(CompiledRunner):
    """See `general.Runner`."""

    def run_nuts(self, target: Target, settings: Settings, seed: int, bar: Progress) -> Points:
        return nuts.run(self, target, settings, seed, bar)


def accelerate(density: GraphDensity) -> None:
    """Unless its graph holds code or sparse arrays, in which a cached step could not see edits."""
    graph = density.graph
    with graphs.building():
        if "program" not in graph.made:
            make = partial(_tested_program, graph, density.inputs)
            graph.made["program"] = graphs.despite_damaged_cache(make)
    if graph.made["program"]:
        density.run_with(graph.made["program"].runner)


def _tested_program(graph: ModelGraph, inputs: Sequence[np.ndarray]) -> "GraphProgram | None":
    """Its log density must be the graph's, near the initial point."""
    logp, by_row = _stabilised([graph.logp, graph.by_row])
    is_sparse = any(isinstance(x.type, SparseTensorType) for x in ancestors([logp]))
    if is_sparse or pieces.libraries_of([logp]) - {"pytensor", "pymc_glms"}:
        return None
    point = np.random.default_rng(0).normal(0, 0.1, (1, graph.size))
    first = graph.joined(graph.initial_point)
    evaluate = graphs.Evaluator([graph.vector, *graph.inputs], [logp, by_row])
    with np.errstate(all="ignore"):
        expected, by_row = evaluate(first + point[0], *inputs)
    program = GraphProgram(graph, logp, _row_loop(graph) if len(by_row) >= MANY_ROWS else None)
    (found,), _ = program.runner(inputs).evaluate(point, Coordinates.plain(first))
    if np.isfinite(expected) and not np.isclose(found, expected, rtol=1e-6):
        raise ArithmeticError("its log density is not that of the model's graph")
    return program


class GraphProgram:
    """The functions of a graph's steps, which serve any values of its inputs."""

    def __init__(self, graph: ModelGraph, logp: Tensor, rows: "RowLoop | None") -> None:
        self._first, self._rows, vector = graph.joined(graph.initial_point), rows, graph.vector
        # The likelihood's parameters pass from the main step to the loop.
        passed = [x.squeeze() for x in rows.varying] if rows else []
        by_row = [x.squeeze() for x in rows.fixed] if rows else []
        outputs = [_stabilised(graph.rest) if rows else logp, *passed]
        fixed = _fixed(outputs, vector)
        self._function = _function([vector, *fixed], outputs)
        self._evaluators = [
            graphs.Evaluator([vector, *graph.inputs], x) for x in (fixed, passed, by_row)
        ]

    def runner(self, inputs: Sequence[np.ndarray]) -> Runner:
        """For some values of the graph's inputs."""
        with np.errstate(all="ignore"):
            fixed, passed, by_row = (x(self._first, *inputs) for x in self._evaluators)
        slots, length = [], len(self._first)
        for x in passed:
            slots.append(Slot(length, np.shape(x)))
            length += np.size(x)
        vector = Slot(0, self._first.shape)
        forward, backward = graph_steps(self._function, slots, _named([vector, *fixed]), large=True)
        if self._rows:
            gradients = [slot.gradient for slot in slots]
            forward += graph_steps(self._rows.function, gradients, _named([*slots, *by_row]))[0]
        return Runner([*forward, *backward], length)


class RowLoop(NamedTuple):
    """A function of `varying` and `fixed` that gives a row's log density, and its gradient."""

    function: Function
    varying: list[Tensor]
    fixed: list[Tensor]


def _row_loop(graph: ModelGraph) -> RowLoop | None:
    """As much of the likelihood's end as treats each row by itself, if one loop can hold that."""
    by_row = _stabilised(graphs.zero_density_where_checks_fail(graph.by_row))
    varies = _dependants([by_row], graph.vector)

    def within(x: Tensor) -> list[Tensor]:
        is_inside = x in varies and x.owner and isinstance(x.owner.op, Elemwise)
        return x.owner.inputs if is_inside and not x.type.broadcastable[0] else []

    ends = [x for x in walk([by_row], within) if not within(x) and not _is_number(x)]
    varying, fixed = [x for x in ends if x in varies], [x for x in ends if x not in varies]
    # What comes before the loop is computed again on the way back, so it must be little.
    if not varying or any(map(_is_table, varies.intersection(ancestors(varying)))):
        return None
    scalars = [pt.dscalar() for _ in ends]
    logp = _rebuilt([by_row], [*varying, *fixed], scalars)[0]
    gradients = pt.grad(logp, scalars[: len(varying)], disconnected_inputs="ignore")
    outputs = _stabilised([logp, *gradients])
    if not elementwise.is_elementwise(outputs):
        return None
    return RowLoop(lambda **new: _rebuilt(outputs, scalars, [*new.values()]), varying, fixed)


def _rebuilt(outputs: list[Tensor], old: list[Tensor], new: list[Tensor]) -> list[Tensor]:
    """An elementwise graph, with inputs of another shape. They hold truth values as numbers."""
    made = {x: pt.neq(y, 0) if x.dtype == "bool" else y for x, y in zip(old, new, strict=True)}

    def find(x: Tensor) -> Tensor:
        return made[x] if x in made else pt.constant(x.data.reshape(()))

    for node in toposort(outputs, blockers=old):
        made |= zip(node.outputs, node.op(*map(find, node.inputs), return_list=True), strict=True)
    return list(map(find, outputs))


def _stabilised(logp: Any) -> Any:
    """As PyMC has it before it takes a gradient. A failed check is a density of zero."""
    rewrites = (
        "ShapeOpt",
        "local_shape_to_shape_i",
        "canonicalize",
        "local_check_parameter_to_ninf_switch",
    )
    return pm.pytensorf.rewrite_pregrad(rewrite_graph(logp, include=rewrites, clone=True))


def _dependants(outputs: Sequence[Tensor], vector: Tensor) -> set[Tensor]:
    found = {vector}
    for node in toposort(outputs):
        if found.intersection(node.inputs):
            found.update(node.outputs)
    return found


def _fixed(outputs: Sequence[Tensor], vector: Tensor) -> list[Tensor]:
    """The last arrays behind some outputs that do not depend on the vector."""
    varies = _dependants(outputs, vector)

    def is_fixed(x: Tensor) -> bool:
        is_short = isinstance(x, Constant) and np.size(x.data) <= SHORT
        is_array = isinstance(x.type, DenseTensorType) and x.ndim <= operands.MOST_AXES
        return is_array and x not in varies and not is_short

    behind = walk(outputs, lambda x: x.owner.inputs if x.owner and not is_fixed(x) else [])
    return list(filter(is_fixed, behind))


def _function(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Function:
    """A step's arguments are doubles of any length."""

    def function(**given: Tensor) -> list[Tensor]:
        pairs = zip(inputs, given.values(), strict=True)
        new = {old: old.type.filter_variable(x.astype(old.dtype)) for old, x in pairs}
        return clone_replace(list(outputs), new)

    return function


def _is_table(x: Tensor) -> bool:
    """Whether it may have several numbers for each row, as the chances of categories do."""
    lengths = [length or MANY_ROWS for length in getattr(x.type, "shape", ()) if length != 1]
    return len(lengths) > 1 and max(lengths) >= MANY_ROWS


def _is_number(x: Tensor) -> bool:
    return isinstance(x, Constant) and x.data.size == 1


def _named(arguments: Sequence[Any]) -> dict[str, Any]:
    return {f"argument{at}": x for at, x in enumerate(arguments)}
