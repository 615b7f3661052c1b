"""Building PyTensor graphs safely, and evaluating them with NumPy on any thread."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pt

_LOCK = threading.RLock()
# A loop, over a batch or in a scan, keeps its working values in the node, which threads share.
_LOOP_LOCK = threading.RLock()
_EXPONENTIALS = ("Exp", "Expm1", "Sigmoid", "Erf", "Erfc")


@contextmanager
def building() -> Iterator[None]:
    """Build graphs one thread at a time, and in double precision whatever ``floatX`` says."""
    import pytensor

    with _LOCK, pytensor.config.change_flags(floatX="float64"):
        yield


def despite_damaged_cache[T](compile_: Callable[[], T]) -> T:
    """Compile something, and again without Numba's cache if an entry there cannot be read."""
    import pytensor

    with building():
        try:
            return compile_()
        except (pickle.UnpicklingError, EOFError):
            with pytensor.config.change_flags(numba__cache=False):
                return compile_()


class Evaluator:
    """A graph as a function. It compiles nothing and keeps no state, so threads can share it.

    With `stabilise`, it gets the rewrites of a compiled density, so ``log1p(exp(x))``, for one,
    does not overflow.
    """

    def __init__(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], *, stabilise: bool = False
    ) -> None:
        from pytensor.graph import Constant, FunctionGraph, rewrite_graph
        from pytensor.graph.rewriting.basic import MergeOptimizer

        graph = FunctionGraph(outputs=list(outputs), clone=False)
        graph, copies = graph.clone_get_equiv()
        _inliner().rewrite(graph)
        MergeOptimizer().rewrite(graph)
        if stabilise and _may_overflow(graph):
            with building():
                rewrite_graph(graph, include=("canonicalize", "stabilize"))
        self._inputs = [copies.get(x) for x in inputs]
        self._outputs = graph.outputs
        self._fixed = {x: x.data for x in graph.variables if isinstance(x, Constant)}
        self._shared = [x for x in graph.inputs if x not in self._inputs]
        nodes = graph.toposort()
        last_use = {x: node for node in nodes for x in node.inputs if x not in graph.outputs}
        self._nodes = [
            (node, {x for x in node.inputs if last_use.get(x) is node}) for node in nodes
        ]
        for node in nodes:
            node.op.prepare_node(node, None, None, "py")

    def __call__(self, *arguments: Any) -> list[Any]:
        values = self._fixed | {x: x.get_value() for x in self._shared}
        values.update(zip(self._inputs, arguments, strict=True))
        for node, finished in self._nodes:
            results = _perform(node, [values[x] for x in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
            for variable in finished:
                del values[variable]
        return [values[x] for x in self._outputs]


@cache
def _inliner() -> Any:
    """Replaces an ``OpFromGraph``, whose compiled function threads cannot share, by its graph."""
    from pytensor.compile.builders import OpFromGraph
    from pytensor.compile.rewriting import inline_ofg_node
    from pytensor.graph.rewriting.basic import in2out, node_rewriter

    @node_rewriter([OpFromGraph])
    def inline(_: Any, node: Any) -> list[Tensor]:
        return inline_ofg_node(node)

    return in2out(inline, ignore_newtrees=False, failure_callback=None)


def _may_overflow(graph: Any) -> bool:
    """Whether it takes the log of an exponential, or divides by one. Rewriting takes a while."""
    exponentials: set[Tensor] = set()
    for node in graph.toposort():
        name = type(getattr(node.op, "scalar_op", None) or node.op).__name__
        if name in ("Log", "Log1p", "TrueDiv") and node.inputs[-1] in exponentials:
            return True
        if name in _EXPONENTIALS or exponentials.intersection(node.inputs):
            exponentials.update(node.outputs)
    return False


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    """PyTensor would take a few operations a piece at a time, where NumPy takes whole arrays."""
    core = getattr(node.op, "core_op", None)
    if type(core).__name__ == "Dot":
        return [np.einsum("...ij,...jk->...ik", *inputs, optimize=True)]
    if core is not None and type(core).__name__ == "Join":
        ndim = node.op.batch_ndim(node)
        batch = np.broadcast_shapes(*(x.shape[:ndim] for x in inputs))
        pieces = [np.broadcast_to(x, batch + x.shape[ndim:]) for x in inputs]
        return [np.concatenate(pieces, axis=ndim + core.axis)]
    elementwise = type(getattr(node.op, "scalar_op", None)).__name__
    if elementwise == "Clip":
        return [np.asarray(np.clip(*inputs))]
    if elementwise == "Sigmoid":
        return [_sigmoid(inputs[0], node.outputs[0].dtype)]
    if type(core or node.op).__name__ == "IfElse":
        condition, *branches = inputs
        pairs = zip(branches[: len(node.outputs)], branches[len(node.outputs) :], strict=True)
        return [np.where(np.transpose(condition), yes.T, no.T).T for yes, no in pairs]
    if type(node.op).__name__ == "MultinomialRV":
        rng, size, trials, shares = inputs
        return [rng, rng.multinomial(trials, shares, size)]
    results: list[list[Any]] = [[None] for _ in node.outputs]
    with _LOOP_LOCK if core or hasattr(node.op, "fgraph") else nullcontext():
        node.op.perform(node, inputs, results)
    return [result[0] for result in results]


def _sigmoid(x: np.ndarray, dtype: str) -> np.ndarray:
    """SciPy's ``expit`` with NumPy's vectorised ``exp``. Temporary arrays would undo the gain."""
    result = np.negative(x, out=np.empty_like(x, dtype), dtype=dtype)
    with np.errstate(over="ignore", under="ignore"):
        np.exp(result, out=result)
        result += 1
        return np.reciprocal(result, out=result)


def for_many_draws(
    by_draw: Sequence[Tensor], shared: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Evaluator:
    """The graph for one draw, as a function whose first inputs have a first axis of draws.

    So has every output. One that is the same in all draws has length one there.
    """
    from pytensor.graph import vectorize_graph

    batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in by_draw]
    results = vectorize_graph(list(outputs), dict(zip(by_draw, batched, strict=True)))
    results = [pt.atleast_Nd(x, n=one.ndim + 1) for x, one in zip(results, outputs, strict=True)]
    return Evaluator([*batched, *shared], results, stabilise=True)


def zero_density_where_checks_fail(logp: Tensor) -> Tensor:
    """PyMC's checks of parameters, as minus infinity in just the rows that fail them."""
    from pytensor.graph import graph_replace
    from pytensor.graph.traversal import toposort
    from pytensor.raise_op import CheckAndRaise

    def conditions(truth: Tensor, checked: Tensor) -> list[Tensor]:
        gathers = ("All", "MakeVector", "ScalarFromTensor")
        if truth.owner and type(truth.owner.op).__name__ in gathers:
            return [x for inner in truth.owner.inputs for x in conditions(inner, checked)]
        # A mixture's check of its weights runs along the components, and not along the rows.
        lengths = zip(truth.type.shape[::-1], checked.type.shape[::-1], strict=False)
        is_by_row = truth.ndim <= checked.ndim and all(x in (1, None, rows) for x, rows in lengths)
        return [truth if is_by_row else truth.all()]

    for node in toposort([logp]):
        if isinstance(node.op, CheckAndRaise) and hasattr(node.op, "can_be_replaced_by_ninf"):
            checked, holds = node.inputs
            for condition in conditions(holds, checked):
                checked = pt.switch(condition, checked, -np.inf)
            if node.outputs[0] is not logp:
                checked = graph_replace(logp, {node.outputs[0]: checked})
            return zero_density_where_checks_fail(checked)
    return logp
