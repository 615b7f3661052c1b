"""A design matrix times a vector.

PyTensor's Numba backend sends that to gemm, which repacks the matrix on every call and is slower
than these plain loops.
"""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from pymc_glms._lazy import Tensor


def _vector_matrix(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.zeros(matrix.shape[1])
    for i in range(matrix.shape[0]):
        row, weight = matrix[i], vector[i]
        for j in range(len(row)):
            result[j] += weight * row[j]
    return result


def _matrix_vector(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.empty(matrix.shape[0])
    for i in range(matrix.shape[0]):
        row, total = matrix[i], 0.0
        for j in range(len(row)):
            total += row[j] * vector[j]
        result[i] = total
    return result


class Product(Op):
    """``vector @ matrix`` or, if not `from_left`, ``matrix @ vector``. The matrix is data."""

    __props__ = ("from_left",)

    def __init__(self, from_left: bool) -> None:
        self.from_left = from_left

    def make_node(self, matrix: Tensor, vector: Tensor) -> Any:
        return Apply(self, [matrix, vector], [pt.dvector()])

    def perform(self, node: Any, inputs: list[np.ndarray], outputs: list[Any]) -> None:
        matrix, vector = inputs
        outputs[0][0] = vector @ matrix if self.from_left else matrix @ vector

    def infer_shape(self, node: Any, shapes: list[Any]) -> list[Any]:
        return [(shapes[0][self.from_left],)]

    def pullback(
        self, inputs: list[Tensor], outputs: Any, cotangents: list[Tensor]
    ) -> list[Tensor]:
        back = Product(not self.from_left)(inputs[0], cotangents[0])
        return [grad_not_implemented(self, 0, inputs[0]), back]


@numba_funcify.register(Product)
def _compile(op: Product, **_: Any) -> Any:
    loops = _vector_matrix if op.from_left else _matrix_vector
    return numba.njit(fastmath={"reassoc", "contract"}, no_cpython_wrapper=True)(loops)
