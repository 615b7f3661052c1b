"""Each routine of a program as a C function: from this process, the disk, or the compiler."""

import ctypes
import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms._support.memory import paused_collection
from pymc_glms.engine.compiled import elementwise, operands
from pymc_glms.engine.compiled.cache import cached_function
from pymc_glms.engine.steps import Graph, Slot, Step

HELPERS = {"np": np, "carray": numba.carray, "pointer": address_as_void_pointer}
_Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64)
# Numba's ``flat`` reads stray memory for a scalar array that is not known to be contiguous.
_ADD = """
@njit
def add(source, target):
    flat = target.reshape(-1)
    for i, value in enumerate(source.ravel()):
        flat[i] += value
"""


class Piece(NamedTuple):
    """A function's address, and the object that keeps it alive."""

    address: int
    owner: Any


_BY_KEY: dict[Any, Piece] = {}


def piece_for(step: Step) -> Piece:
    """The compiled routine. It depends on no size and no number in the step's arguments."""
    routine = step.routine
    if not isinstance(routine, Graph):
        kinds = (
            (len(x.shape), "float64" if isinstance(x, Slot) else x.dtype.name)
            for x in step.arguments
        )
        return _loops(routine, tuple(kinds))
    if routine.key is None:
        return _graph(routine)
    if (key := (routine.key, routine.inputs)) not in _BY_KEY:
        _BY_KEY[key] = _graph(routine)
    return _BY_KEY[key]


def _compile(source: str, fingerprint: str, dependencies: Callable[[], dict[str, Any]]) -> Piece:
    with graphs.building(), paused_collection():
        function = cached_function(source, operands.SIGNATURE, fingerprint, dependencies, HELPERS)
    return Piece(function.address, function)


@cache
def _loops(function: Callable[..., float], kinds: tuple[tuple[int, str], ...]) -> Piece:
    def dependencies() -> dict[str, Any]:
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
        # A call would reach this copy now and the cached one later, which may round otherwise.
        options["forceinline"] = True
        return {"loops": numba.njit(function, fastmath={"reassoc", "contract", "nsz"}, **options)}

    views = ", ".join(operands.view_source(at, *kind) for at, kind in enumerate(kinds))
    source = f"def compiled(record, work):\n    return loops({views})"
    return _compile(
        source,
        function.__name__ + inspect.getsource(sys.modules[function.__module__]),
        dependencies,
    )


@lru_cache(maxsize=256)
def _graph(graph: Graph) -> Piece:
    fingerprint = graph.key
    with graphs.building():
        if fingerprint is None:
            # The key is the graph itself, so an edited family can never meet its old machine code.
            inputs, outputs = graph.plain()
            if libraries_of(outputs) - {"pytensor", "pymc", "pymc_glms"}:
                return _callback(graph)
            fingerprint = _fingerprint(inputs, outputs, list(toposort(outputs)))
    described = f"{fingerprint}{graph.inputs}{graph.direction}"
    source = "def compiled(record, work):\n    return run(record, work)"
    return _compile(source, described, lambda: {"run": _as_function(graph)})


def _ndims(graph: Graph) -> list[int]:
    """Of every argument of the step."""
    inputs, outputs = [x.ndim for x in graph.inputs], list(graph.output_ndims)
    if graph.direction == "forward":
        return inputs + outputs
    return inputs + outputs + [x.ndim for x in graph.inputs if x.varies]


def _as_function(graph: Graph) -> Any:
    ndims = _ndims(graph)
    if max(ndims) <= 1 and elementwise.is_elementwise(graph.plain()[1]):
        inputs, outputs = graph.computation(scalar=True)
        if elementwise.is_elementwise(outputs):
            return elementwise.loop_over_rows(inputs, outputs, [ndim == 1 for ndim in ndims])
    inputs, outputs = graph.computation()
    # Numba's entries for single operations each hold several signatures, and two processes that
    # write one at once can mix them up. With fast maths, a cached function may round otherwise.
    caches = graph.large and pytensor.config.numba__cache
    with pytensor.config.change_flags(numba__cache=caches, numba__fastmath=False):
        mode = pytensor.compile.get_mode("NUMBA").including("local_remove_all_assert")
        function = pytensor.function(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn
    views = [operands.view_source(at, ndim, "float64") for at, ndim in enumerate(ndims)]
    # A C function cannot raise, and the sampler treats NaN as a failure.
    call = f"    results = graph({', '.join(views[: len(inputs)])})"
    lines = ["try:", call, "except Exception:", "    return np.nan"]
    for at in range(len(inputs), len(ndims)):
        lines.append(
            f"add(results[{at - len(inputs) + 1}], "
            f"{operands.view_source(at, max(ndims[at], 1), 'float64')})"
        )
    scope = HELPERS | {"graph": function, "njit": partial(numba.njit, no_cpython_wrapper=True)}
    exec(
        _ADD
        + "@njit(inline='always')\ndef run(record, work):\n    "
        + "\n    ".join([*lines, "return results[0].item()"]),
        scope,
    )
    return scope["run"]


def libraries_of(outputs: Sequence[Tensor]) -> set[str]:
    """Whose code a graph's operations run. No fingerprint could see edits to a user's own."""
    found = set()
    for node in toposort(outputs):
        op = getattr(node.op, "scalar_op", None) or getattr(node.op, "core_op", node.op)
        is_wrapped = hasattr(op, "_FromFunctionOp__fn")
        found.add("the user" if is_wrapped else type(op).__module__.partition(".")[0])
        if inner := getattr(op, "fgraph", None):
            found |= libraries_of(inner.outputs)
    return found


def _fingerprint(inputs: Sequence[Tensor], outputs: Sequence[Tensor], nodes: Sequence[Any]) -> str:
    names, lines = {x: f"input{at}" for at, x in enumerate(inputs)}, []

    def name(x: Tensor) -> str:
        if x in names:
            return names[x]
        data = x.data if isinstance(x, Constant) else x.get_value()
        return f"{x.type}{np.asarray(data).tolist()!r}"

    for at, node in enumerate(nodes):
        inner = ""
        if graph := getattr(node.op, "fgraph", None):
            inner = _fingerprint(graph.inputs, graph.outputs, graph.toposort())
        lines.append(
            f"{node.op}{inner}({', '.join(map(name, node.inputs))}) "
            f"{[x.type for x in node.outputs]}"
        )
        names |= {x: f"{at}.{position}" for position, x in enumerate(node.outputs)}
    return hashlib.sha256("\n".join([*lines, *map(name, outputs)]).encode()).hexdigest()


def _callback(graph: Graph) -> Piece:
    """Python's own evaluation of a graph, behind a C function. It is slow, but always current."""
    evaluator, ndims = graphs.Evaluator(*graph.computation()), _ndims(graph)
    n_inputs = len(ndims) - graph.n_results

    def run(record: Any, work: int) -> float:
        arrays = []
        for at, ndim in enumerate(ndims):
            address, in_work, *shape = record[operands.FIELDS * at : operands.FIELDS * (at + 1)]
            start = ctypes.cast(address + in_work * work, ctypes.POINTER(ctypes.c_double))
            arrays.append(np.ctypeslib.as_array(start, tuple(shape)).reshape(shape[:ndim]))
        try:
            with np.errstate(all="ignore"):
                logp, *results = evaluator(*arrays[:n_inputs])
                for target, result in zip(arrays[n_inputs:], results, strict=True):
                    target += result
        except Exception:  # A C function cannot raise, and the sampler treats this as a failure.
            return np.nan
        return float(logp)

    function = _Callback(run)
    return Piece(ctypes.cast(function, ctypes.c_void_p).value or 0, function)
