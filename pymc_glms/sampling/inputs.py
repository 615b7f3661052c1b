"""A bound model as the named inputs of the log posterior's graph."""

from typing import NamedTuple

import numpy as np

from pymc_glms.design.rows import Rows, distinct_rows
from pymc_glms.graph.layout import Layout
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import LKJ, Kernel

# A block of the design stays in the processor's cache between the predictor and the gradient.
BLOCK_CELLS = 40_000
MIN_BLOCK_ROWS = 512

type Arrays = dict[str, np.ndarray]


class Window(NamedTuple):
    """A part of the unconstrained vector, as a vector or a matrix."""

    start: int
    rows: int = 1
    columns: int = 1


def collapse(problem: Problem) -> Rows:
    """The distinct rows, each with the ``"weight"`` of all its copies."""
    rows, inverse = problem.rows.distinct()
    weight = np.bincount(inverse, problem.weights).astype(float)
    rows = rows.replace(weight=weight)
    return rows if weight.all() else rows.take(np.flatnonzero(weight))


def windows(layout: Layout) -> dict[str, Window]:
    """Where each parameter input lies."""
    found = {
        "scalars": Window(0, layout.n_scalar),
        "cutpoints": Window(layout.cutpoints.start, len(layout.names[layout.cutpoints])),
    }
    for name, predictor in layout.predictors.items():
        shape = [len(predictor.prefixes)] * predictor.several + [len(predictor.columns)]
        found[name] = Window(layout.coefficients[name].start, *shape)
    found |= {name: Window(position) for name, position in layout.constants.items()}
    for position, block in enumerate(layout.blocks):
        n_groups = len(block.term.cells)
        for j in range(block.width):
            found[f"group{position}.sd{j}"] = Window(block.sd.start + j)
            found[f"group{position}.z{j}"] = Window(block.effects.start + j * n_groups, n_groups)
        for at, (i, j) in enumerate(np.transpose(np.tril_indices(block.width, -1)).tolist()):
            found[f"group{position}.cor{i}.{j}"] = Window(block.cor.start + at)
    return found


def log_jacobian_weights(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """What the log and logit transforms add to the weights of ``log(x)`` and ``log(1 - x)``."""
    domains = np.array(layout.domains[: layout.n_scalar])
    return 1.0 * (domains != "real"), 1.0 * (domains == "unit")


def prior_inputs(problem: Problem) -> Arrays:
    """The priors' numbers."""
    layout = problem.layout
    table = np.array([prior.kernel() for prior in problem.priors[: layout.n_scalar]])
    table = table.reshape(layout.n_scalar, len(Kernel._fields))
    arrays = {
        f"cutpoints.{f}": table[layout.cutpoints, i].copy() for i, f in enumerate(Kernel._fields)
    }
    arrays["cutpoints.is_gap"] = 1.0 * (np.arange(len(table[layout.cutpoints])) > 0)
    table[layout.cutpoints] = Kernel()
    arrays |= {
        f"scalars.{field}": column for field, column in zip(Kernel._fields, table.T, strict=True)
    }
    domains = np.array(layout.domains[: layout.n_scalar])
    arrays["scalars.bounded"] = 1.0 * (domains != "real")
    arrays["scalars.unit"] = 1.0 * (domains == "unit")
    for field, jacobian in zip(("log", "log1m"), log_jacobian_weights(layout), strict=True):
        arrays[f"scalars.{field}"] = arrays[f"scalars.{field}"] + jacobian
    if r2 := problem.r2:
        arrays["r2.covariance"] = covariance = problem.r2_covariance
        power = r2.degrees_of_freedom(len(covariance)) + layout.cutpoints.stop
        arrays["r2.power"] = np.array([power])
    for position, block in enumerate(layout.blocks):
        for prior in problem.priors[block.cor][:1]:
            assert isinstance(prior, LKJ)
            arrays[f"group{position}.eta"] = np.array([prior.eta])
    return arrays


def row_inputs(layout: Layout, rows: Rows) -> list[Arrays]:
    """The data, in blocks. Group terms need all their rows at once."""
    n_columns = sum(len(predictor.columns) for predictor in layout.predictors.values())
    size = (
        max(1, rows.size) if layout.blocks else max(MIN_BLOCK_ROWS, BLOCK_CELLS // (n_columns + 2))
    )
    starts = range(0, max(1, rows.size), size)
    share = {"share": np.array([1 / len(starts)])}
    blocks = [_block(layout, rows.take(slice(at, at + size))) | share for at in starts]
    return _packed(blocks) if len(blocks) > 1 else blocks


def _packed(blocks: list[Arrays]) -> list[Arrays]:
    """Large data is read from main memory on every gradient, so make that read short and smooth.

    One allocation gets huge pages. An array that repeats the last block's, as weights of one and
    offsets of zero do, is stored once.
    """
    store, used = np.empty(sum(array.size for block in blocks for array in block.values())), 0
    for previous, block in zip([{}, *blocks], blocks, strict=False):
        for name, array in block.items():
            if name in previous and np.array_equal(previous[name], array):
                block[name] = previous[name]
                continue
            block[name] = store[used : used + array.size].reshape(array.shape)
            block[name][...] = array
            used += array.size
    return blocks


def _block(layout: Layout, rows: Rows) -> Arrays:
    outcome = {key: rows[key] for key in ("y", "trials") if key in rows.arrays}
    first, inverse = distinct_rows(outcome.values(), rows.size)
    arrays = {f"rows.{key}": array for key, array in outcome.items()}
    arrays |= {f"distinct.{key}": array[first] for key, array in outcome.items()}
    arrays["rows.weight"] = rows["weight"]
    arrays["distinct.weight"] = np.bincount(inverse, rows["weight"]).astype(float)
    for name, predictor in layout.predictors.items():
        arrays[f"{name}.design"] = (rows[predictor.design_key] - predictor.means).T
        arrays[f"{name}.offset"] = rows[predictor.offset_key]
    for position, block in enumerate(layout.blocks):
        arrays[f"group{position}.level"] = rows[block.term.level_key].astype(np.uint32)
        for j, column in enumerate(rows[block.term.design_key].T):
            arrays[f"group{position}.column{j}"] = column
    return arrays
