"""The log posterior and its gradient as one C function, which nutpie calls without the GIL.

The function has nutpie's signature, ``(count, points, gradients, logps, header)``. The header is an
array of integers: see `Header`. It finds its data through a table with one row for each block of
observations and one (address or start, length, length) entry for each input of the graph.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.graph import Constant, ancestors

from pymc_glms._lazy import pt
from pymc_glms.graph.density import Density, Structure, log_posterior
from pymc_glms.graph.pointwise import GRAPH_LOCK
from pymc_glms.memory import paused_collection
from pymc_glms.progress import Progress
from pymc_glms.sampling.cache import cached_function

_DOUBLES = numba.types.CPointer(numba.float64)
_DENSITY_SIGNATURE = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.voidptr)
_COPY_SIGNATURE = numba.int64(numba.uint64, numba.uint64, _DOUBLES, _DOUBLES, numba.types.voidptr)


class Header(NamedTuple):
    """Sizes, then addresses. The point ``z`` stands for ``centre + rotation @ z``."""

    size: int
    n_rotated: int
    n_blocks: int
    table: int
    centre: int
    rotation: int
    values: int  # Where to write the constrained values, or 0.


@dataclass(frozen=True)
class Kernel:
    """The compiled function, and the names of its inputs in the order of the table."""

    function: Any
    inputs: tuple[str, ...]


_DRIVER = """
def compiled(count, points_, gradients_, logps_, header_):
    header = carray(header_, 7, np.int64)
    size, n_rotated, n_blocks = header[0], header[1], header[2]
    n_points = np.int64(count) // size
    table = carray(pointer(header[3]), (n_blocks, {n_inputs}, 3), np.int64)
    centre = carray(pointer(header[4]), size, np.float64)
    rotation = carray(pointer(header[5]), (n_rotated, n_rotated), np.float64)
    values = carray(pointer(header[6]), (n_points, size), np.float64)
    points, gradients = carray(points_, (n_points, size)), carray(gradients_, (n_points, size))
    x, gradient = np.empty(size), np.empty(size)
    status = 0
    for k in range(n_points):
        logps_[k] = np.nan  # A C function cannot raise, so an error must leave this behind.
        for i in range(size):
            step = points[k, i] if i >= n_rotated else 0.0
            if i < n_rotated:
                for j in range(n_rotated):
                    step += rotation[i, j] * points[k, j]
            x[i], gradient[i] = centre[i] + step, 0.0
        logp = 0.0
        for block in range(n_blocks):
            at = table[block]
            outputs = density({arguments})
            logp += outputs[0][0]
            {add_gradients}
            if header[6]:
                {write_values}
        for i in range(size):
            gradients[k, i] = gradient[i] if i >= n_rotated else 0.0
        for i in range(n_rotated):
            for j in range(n_rotated):
                gradients[k, j] += rotation[i, j] * gradient[i]
        logps_[k] = logp
        for i in range(size):
            if not np.isfinite(gradients[k, i] + logp):
                status = 3
    return status
"""

_HELPERS = """
@njit
def add(target, start, source):
    for i, value in enumerate(source.flat):
        target[start + i] += value

@njit
def put(target, start, source):
    for i, value in enumerate(source.flat):
        target[start + i] = value
"""

_COPY = """
def compiled(size, expanded_size, point, expanded, header):
    for i in range(size):
        expanded[i] = point[i]
    return 0
"""

_KERNELS: dict[Structure, Kernel] = {}


def kernel_for(structure: Structure, progress: Progress) -> Kernel:
    """The compiled function: from this process, from the disk, or newly made."""
    with GRAPH_LOCK:
        if structure not in _KERNELS:
            progress.describe("Compiling")
            with paused_collection():
                _KERNELS[structure] = _make_kernel(log_posterior(structure))
        return _KERNELS[structure]


def copy_function() -> Any:
    """nutpie's hook for recording a draw. Draws are constrained afterwards, so it only copies."""
    with GRAPH_LOCK:
        return cached_function(_COPY, _COPY_SIGNATURE, "", dict)


def _make_kernel(graph: Density) -> Kernel:
    outputs = [graph.logp, *graph.values.values()]
    used = list(ancestors(outputs))
    data = {name: x for name, x in graph.data.items() if x in used}
    inputs = graph.parameters | data
    names = list(inputs)
    n_parameters = len(graph.parameters)
    source = _HELPERS + _DRIVER.format(
        n_inputs=len(inputs),
        arguments=", ".join(_view(i, x, i < n_parameters) for i, x in enumerate(inputs.values())),
        add_gradients="; ".join(
            f"add(gradient, at[{i}, 0], outputs[{1 + i}])" for i in range(n_parameters)
        ),
        write_values="; ".join(
            f"put(values[k], at[{names.index(name)}, 0], outputs[{1 + n_parameters + i}])"
            for i, name in enumerate(graph.values)
        ),
    )

    def environment() -> dict[str, Any]:
        return {"density": _jit(graph, list(inputs.values()))}

    # The key is the graph itself, so an edited family can never meet its old machine code.
    described = pytensor.dprint(outputs, file="str", print_type=True, id_type="int") + str(names)
    constants = b"".join(
        np.asarray(x.data).astype(str).tobytes() for x in used if isinstance(x, Constant)
    )
    fingerprint = hashlib.sha256(described.encode() + constants).hexdigest()
    helpers = {"np": np, "carray": numba.carray, "pointer": address_as_void_pointer}
    function = cached_function(source, _DENSITY_SIGNATURE, fingerprint, environment, helpers)
    return Kernel(function, tuple(names))


def _view(i: int, tensor: Any, is_parameter: bool) -> str:
    """Source for input `i` as an array."""
    shape = f"(at[{i}, 1], at[{i}, 2])" if tensor.ndim == 2 else f"at[{i}, 1]"
    if not is_parameter:
        return f"carray(pointer(at[{i}, 0]), {shape}, np.{tensor.dtype})"
    window = f"x[at[{i}, 0] : at[{i}, 0] + at[{i}, 1] * at[{i}, 2]]"
    return f"{window}.reshape({shape})" if tensor.ndim == 2 else window


def _jit(graph: Density, inputs: list[Any]) -> Callable[..., Any]:
    gradients = pt.grad(graph.logp, list(graph.parameters.values()))
    # The whole function is cached as one entry. Numba's entries for single operations each hold
    # several signatures, and two processes that write one at once can mix them up.
    with pytensor.config.change_flags(numba__cache=False):
        outputs = [graph.logp[None], *gradients, *graph.values.values()]
        mode = pytensor.compile.get_mode("NUMBA").including("local_remove_all_assert")
        return pytensor.function(inputs, outputs, mode=mode).vm.jit_fn
