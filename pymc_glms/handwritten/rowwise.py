"""A model's tensors for a batch of rows, at a cost that does not depend on the other rows.

PyMC's graph gives every row at once. It is cut in two: what all rows share is evaluated once, and
the rest becomes a function of each row's own data, as a formula is of its design matrix.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import toposort, walk
from pytensor.tensor.basic import Alloc

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.design.rows import distinct_rows
from pymc_glms.handwritten.tensors import (
    ByDraw,
    InputDraws,
    data_in,
    is_data,
    outside_tables,
    replaced,
    same_arrays,
    value_of,
)


class RowFunction:
    """Tensors whose first axis has `n_rows` entries, or else one for all the rows."""

    def __init__(self, tensors: Sequence[Tensor], inputs: InputDraws, n_rows: int) -> None:
        self.n_rows, data, outside = n_rows, data_in(tensors), outside_tables(tensors)
        self._data = {x: value for x, value in data.items() if x in outside and self._axis(value)}
        by_row, shared = set(self._data), [*tensors]
        for node in toposort(tensors, blockers=data):
            if not by_row.isdisjoint(node.inputs):
                by_row.update(node.outputs)
                shared += node.inputs
        # A check's condition is a scalar and no tensor, so the cut goes before it.
        steps = walk(shared, lambda x: x.owner.inputs if x.owner and not _is_tensor(x) else [])
        shared = [x for x in steps if _is_tensor(x) and x not in by_row and x not in data]
        self._shared = ByDraw(shared, inputs)
        with graphs.building():
            stand_ins = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in shared}
            for x, value in self._data.items():
                shape = [None if size == n_rows else size for size in value.shape]
                stand_ins[x] = pt.tensor(dtype=x.dtype, shape=shape)
            fixed = {x: pt.constant(value) for x, value in data.items() if x.owner}
            results = vectorize_graph(list(tensors), fixed | stand_ins)
            results = [
                pt.atleast_Nd(y, n=x.ndim + 1) for x, y in zip(tensors, results, strict=True)
            ]
            self._function = graphs.Evaluator(list(stand_ins.values()), results)

    @classmethod
    def of(cls, tensors: Sequence[Tensor], pilot: InputDraws, n_rows: int) -> "RowFunction":
        """Cut as early as gives the same results at the `pilot` draws, in any order of the rows."""
        whole = ByDraw(tensors, pilot)(pilot)
        order = np.random.default_rng(0).permutation(n_rows)
        with suppress(Exception):  # A step such as a reshape may need every row.
            function = cls(_without_fixed_sizes(tensors), pilot, n_rows)
            shared = function.shared(pilot)
            if all(
                same_arrays(
                    function(shared, at), [x[:, at] if x.shape[1] > 1 else x for x in whole]
                )
                for at in (order, order[: min(3, n_rows - 1)])
            ):
                return function
        with graphs.building():
            every = pt.constant(np.arange(n_rows))
            picked = [
                x[every] if y.shape[1] > 1 else x for x, y in zip(tensors, whole, strict=True)
            ]
        return cls(picked, pilot, n_rows)

    def shared(self, inputs: InputDraws) -> list[np.ndarray]:
        """What all the rows share, as (draw, ...)."""
        return self._shared.in_chunks(inputs, self.n_rows)

    def __call__(self, shared: Sequence[np.ndarray], positions: np.ndarray) -> list[np.ndarray]:
        """Each tensor as (draw, row, ...), where an axis of length one stands for all."""
        own = (x.take(positions, self._axis(x)[0]) for x in self._data.values())
        with np.errstate(all="ignore"):
            return self._function(*shared, *own)

    def representatives(self) -> np.ndarray:
        """For each row, the position of the first that has the same data."""
        arrays = (np.moveaxis(x, self._axis(x)[0], 0) for x in self._data.values())
        # As bits, since a missing value equals nothing.
        bits = [x.reshape(self.n_rows, -1).astype(float, order="C").view(np.int64) for x in arrays]
        first, inverse = distinct_rows(bits, self.n_rows)
        return first[inverse]

    def _axis(self, array: np.ndarray) -> list[int]:
        """Its axis of rows, if it has one."""
        return [axis for axis, size in enumerate(array.shape) if size == self.n_rows > 1][:1]


def _without_fixed_sizes(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """A value that is repeated for each row is added to zeros instead, which are data by row."""
    for node in toposort(tensors):
        if isinstance(node.op, Alloc) and all(map(is_data, node.inputs[1:])):
            value, *sizes = node.inputs
            with graphs.building():
                repeated = value + np.zeros([int(value_of(x)) for x in sizes], value.dtype)
                return _without_fixed_sizes(replaced(tensors, {node.outputs[0]: repeated}))
    return tensors


def _is_tensor(variable: Tensor) -> bool:
    return isinstance(variable, pt.TensorVariable)
