"""How a step tells its piece where its arrays are.

A piece is a C function of a record and the workspace. The record has `FIELDS` integers for each
argument: an address, a 1 if that address is an offset into the workspace, and four lengths.
"""

from collections.abc import Sequence

import numba
import numpy as np

from pymc_glms.engine.steps import Slot

MOST_AXES = 4
FIELDS = 2 + MOST_AXES
SIGNATURE = numba.float64(numba.types.CPointer(numba.int64), numba.int64)


def contiguous(arguments: Sequence[Slot | np.ndarray]) -> tuple[Slot | np.ndarray, ...]:
    """A record has no strides, so an array that is a view with gaps is copied."""
    return tuple(x if isinstance(x, Slot) else np.asarray(x, order="C") for x in arguments)


def record(arguments: Sequence[Slot | np.ndarray], length: int) -> list[int]:
    """For a workspace that has `length` values, and then as many gradients."""
    fields = []
    for x in arguments:
        if isinstance(x, Slot):
            fields += [8 * (x.start + length * x.is_gradient), 1]
        else:
            fields += [x.ctypes.data, 0]
        fields += [*x.shape, *[1] * (MOST_AXES - len(x.shape))]
    return fields


def view_source(position: int, ndim: int, dtype: str) -> str:
    """Source for an argument as an array."""
    first = FIELDS * position
    shape = "".join(f"record[{first + 2 + axis}], " for axis in range(ndim))
    return f"carray(pointer(record[{first}] + record[{first + 1}] * work), ({shape}), np.{dtype})"
