"""A model's tensors as functions of its parameters, evaluated at many draws at once."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import ancestors, graph_replace
from pytensor.graph.traversal import toposort, walk
from pytensor.tensor.math import Dot
from pytensor.tensor.random.type import RandomType

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms._support.memory import require_memory
from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import batches

# About this many numbers are worked on at once.
CHUNK_CELLS = 1_000_000
# For a graph that is run too few times to repay compiling.
UNCOMPILED = Mode(linker="py", optimizer="fast_compile")

# The draws of each tensor that stands for a parameter, as (draw, ...).
type InputDraws = Mapping[Tensor, np.ndarray]
# The same, by the name of each variable.
type NamedArrays = Mapping[str, np.ndarray]


def frozen(tensors: Sequence[Tensor], inputs: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """Copies that take `inputs` for the free variables, and that no later change can reach."""
    tensors, replacements = _without_sparse(tensors), dict(inputs)
    for root in (x for x in ancestors(tensors, blockers=inputs) if x.owner is None):
        if isinstance(root.type, RandomType):
            replacements[root] = pt.random.shared_rng(seed=0)
        elif isinstance(root, SharedVariable):
            replacements[root] = root.type.make_constant(root.get_value(), name=root.name)
        elif isinstance(root, pt.TensorConstant) and root.data.size > 1:
            replacements[root] = root.type.make_constant(root.data.copy(), name=root.name)
    return replaced(tensors, replacements)


def _without_sparse(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """A product with a sparse design becomes a lookup of each row's few columns."""
    for node in toposort(tensors):
        if not any(type(x.type).__name__ == "SparseTensorType" for x in node.inputs):
            continue
        matrix, *dense = node.inputs
        is_design = hasattr(matrix, "data") and type(node.op).__name__ in ("Dot", "StructuredDot")
        if not is_design or not isinstance(dense[0], pt.TensorVariable):
            raise ModelError(
                "A sparse matrix can be read only in pytensor.sparse.dot(design, effects), with a "
                "constant design. Look the effects up instead, as in effects[codes]."
            )
        rows = matrix.data.tocsr()
        counts = np.diff(rows.indptr)
        is_held = np.arange(max(counts.max(), 1)) < counts[:, None]
        columns, weights = np.zeros(is_held.shape, dtype=int), np.zeros(is_held.shape)
        columns[is_held], weights[is_held] = rows.indices, rows.data
        weights = weights.reshape(*weights.shape, *[1] * (dense[0].ndim - 1))
        product = (dense[0][columns] * weights).sum(axis=1)
        return _without_sparse(replaced(tensors, {node.outputs[0]: product}))
    return tensors


def replaced(tensors: Sequence[Tensor], replacements: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """As ``graph_replace``, where a tensor may itself be one that is replaced."""
    copies = graph_replace(list(tensors), dict(replacements), strict=False)
    return [replacements.get(x, copy) for x, copy in zip(tensors, copies, strict=True)]


def is_random(*tensors: Tensor) -> bool:
    """Whether some random number goes into them."""
    return any(isinstance(x.type, RandomType) for x in ancestors(tensors))


def is_data(tensor: Tensor) -> bool:
    """Whether it depends on no parameter."""
    return not is_random(tensor) and all(
        isinstance(x, SharedVariable) or hasattr(x, "data")
        for x in ancestors([tensor])
        if x.owner is None
    )


def data_in(tensors: Sequence[Tensor]) -> dict[Tensor, np.ndarray]:
    """The data where it meets a parameter, so after any step such as ``pt.eq(arm, 2)``."""
    varying = {x for x in ancestors(tensors) if x.owner is None and not is_data(x)}
    found = list(tensors)
    for node in toposort(tensors):
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            found += node.inputs
    data = [
        x for x in dict.fromkeys(found) if x not in varying and isinstance(x, pt.TensorVariable)
    ]
    steps = [x for x in data if not isinstance(x, pt.TensorConstant)]
    with graphs.building(), np.errstate(all="ignore"):
        values = iter(graphs.Evaluator([], steps)())
    return {x: np.asarray(next(values) if x in steps else x.data) for x in data}


def outside_tables(tensors: Sequence[Tensor]) -> set[Tensor]:
    """The steps to some tensors, without those that only make a table such as ``a`` in ``a[g]``."""

    def inputs_of(x: Tensor) -> list[Tensor]:
        return x.owner.inputs[is_lookup(x) :] if x.owner else []

    return set(walk(tensors, inputs_of))


def is_lookup(tensor: Tensor) -> bool:
    """Whether it is such as ``effects[group]``."""
    return bool(tensor.owner) and type(tensor.owner.op).__name__.startswith("AdvancedSubtensor")


def is_product(tensor: Tensor) -> bool:
    """Whether it is a matrix product."""
    op = tensor.owner.op if tensor.owner else None
    return isinstance(getattr(op, "core_op", op), Dot)


def same_numbers(one: np.ndarray, other: np.ndarray, tolerance: float = 1e-9) -> bool:
    """But for rounding, which is judged against the size of the largest."""
    if one.shape != other.shape:
        return False
    one, other = one.astype(float), other.astype(float)
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, tolerance, tolerance * scale / 100, equal_nan=True)


def same_arrays(ones: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> bool:
    """`same_numbers`, for two lists."""
    return len(ones) == len(others) and all(map(same_numbers, ones, others))


def value_of(tensor: Tensor) -> np.ndarray:
    """The value of a tensor that is data."""
    with graphs.building():
        return np.asarray(graphs.Evaluator([], [tensor])()[0])


def count_draws(draws: InputDraws | NamedArrays) -> int:
    """How many draws each array has."""
    return len(next(iter(draws.values())))


def some_draws(inputs: InputDraws, which: slice | np.ndarray) -> InputDraws:
    """The same inputs at some of the draws."""
    return {tensor: draws[which] for tensor, draws in inputs.items()}


class ByDraw:
    """Some tensors as (draw, ...). One that is the same in every draw has a first axis of 1."""

    def __init__(self, tensors: Sequence[Tensor], inputs: Iterable[Tensor]) -> None:
        if is_random(*tensors):
            raise ModelError(
                "The model has random numbers that are no variable of it, as from pm.Minibatch or "
                "a .dist() inside a formula. Give each a name, so that it has draws."
            )
        used = set(ancestors(tensors))
        self._inputs = [x for x in inputs if x in used]
        with graphs.building():
            self._function = graphs.for_many_draws(self._inputs, [], tensors)

    def __call__(self, inputs: InputDraws) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return self._function(*(inputs[x] for x in self._inputs))

    def in_chunks(self, inputs: InputDraws, n_rows: int) -> list[np.ndarray]:
        """At every draw, without holding all `n_rows` rows of each step at once."""
        count = count_draws(inputs)
        first = self(some_draws(inputs, slice(1)))
        cells = count * sum(x.size for x in first)
        require_memory(cells, f"Evaluating the model at {count:,} draws", "Use fewer draws.")
        results = [np.empty((count, *x.shape[1:]), x.dtype) for x in first]
        for chunk in batches(count, n_rows, CHUNK_CELLS):
            for whole, part in zip(results, self(some_draws(inputs, chunk)), strict=True):
                whole[chunk] = part
        return results
