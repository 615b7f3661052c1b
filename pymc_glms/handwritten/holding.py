"""Make the graph of the fitted and new rows together use what was worked out from the fitted alone.

The two graphs are walked side by side. Whatever has no row dimension, such as a column's mean or an
intercept that is centred on it, is taken from the fitted graph. A column that NumPy standardised,
before any graph was made, is put back on its fitted scale.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import ancestors

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.handwritten.observed import parameters_of
from pymc_glms.handwritten.tensors import is_lookup, is_product, replaced, same_numbers

type Point = Mapping[Tensor, np.ndarray]


def held(
    pairs: Sequence[tuple[Tensor, Tensor, bool]], point: Point, n_rows: tuple[int, int]
) -> list[Tensor]:
    """The second tensor of each pair, which is the joint graph's, with the first's constants.

    A pair's flag says that it has an entry for each level. New rows may change what is known of a
    level, such as its mean of a predictor, and that must be noticed: so it is never held. `point`
    has a value for each input of both graphs.
    """
    shapes = _shapes([x for old, new, _ in pairs for x in (old, new)], point)
    replacements: dict[Tensor, Tensor] = {}
    pending, seen, of_levels = list(pairs), set(), set()
    while pending:
        old, new, is_by_level = step = pending.pop()
        if step in seen:
            continue
        seen.add(step)
        is_real = new in shapes and old in shapes
        has_no_rows = is_real and shapes[old] == shapes[new]
        if has_no_rows and is_by_level and np.prod(shapes[new]) > 1:
            of_levels.add(new)
        elif has_no_rows:
            replacements[new] = old
            continue
        elif is_real and isinstance(old, pt.TensorConstant) and isinstance(new, pt.TensorConstant):
            replacements[new] = new.type.make_constant(_rescaled(old.data, new.data, n_rows))
        if old.owner and new.owner and len(old.owner.inputs) == len(new.owner.inputs):
            for at, (x, y) in enumerate(zip(old.owner.inputs, new.owner.inputs, strict=True)):
                is_table = (is_lookup(new) and at == 0) or (
                    is_product(new) and shapes.get(x) == shapes.get(y)
                )
                pending.append((x, y, is_by_level or is_table))
    kept = {new: old for new, old in replacements.items() if new not in of_levels}
    return replaced([new for _, new, _ in pairs], kept)


def _shapes(tensors: Sequence[Tensor], point: Point) -> dict[Tensor, tuple[int, ...]]:
    """Of each real-valued step on the way to them."""
    steps = [
        x
        for x in ancestors(parameters_of(tensors))
        if isinstance(x, pt.TensorVariable) and x.dtype.startswith("float")
    ]
    with np.errstate(all="ignore"):
        values = graphs.Evaluator(list(point), steps)(*point.values())
    return {x: np.shape(value) for x, value in zip(steps, values, strict=True)}


def _rescaled(old: np.ndarray, new: np.ndarray, n_rows: tuple[int, int]) -> np.ndarray:
    """Each column through the straight line, if there is one, that gives its fitted values."""
    if not old.ndim or (len(old), len(new)) != n_rows or old.shape[1:] != new.shape[1:]:
        return new
    columns = new.reshape(len(new), -1).copy()
    for wanted, column in zip(old.reshape(len(old), -1).T, columns.T, strict=True):
        found = column[: len(old)]
        if same_numbers(wanted, found) or not np.isfinite([*wanted, *column]).all():
            continue
        # A line joins any two points, so it says nothing of a third.
        distinct = len(np.unique(found))
        if distinct > 2 or distinct == len(np.unique(column)) == 2:
            low, high = found.argmin(), found.argmax()
            slope = (wanted[high] - wanted[low]) / (found[high] - found[low])
            column[:] = wanted[low] + slope * (column - found[low])
    return columns.reshape(new.shape)
