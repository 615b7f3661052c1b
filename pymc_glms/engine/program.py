"""The sampler's log posterior, as a list of steps that each part adds to.

Each routine is compiled once, for any sizes, and the program joins them at run time. The forward
steps turn the sampler's unbounded vector into parameters. Then the likelihood runs, and the
backward steps, in reverse order, carry its gradient back by the chain rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import Tensor, pm, pt, sparse
from pymc_glms.distributions import Call, Constant, Flat
from pymc_glms.engine import linear, softplus
from pymc_glms.engine.steps import Graph, Input, Slot, Step
from pymc_glms.parts.shared.block import Block, Channel
from pymc_glms.parts.shared.scales import Scales
from pymc_glms.problem.problem import Problem

# A dense matrix's cell costs about a sixth of a sparse one's.
DENSE_SHARE = 0.25
# Cells that lie in longer runs than this, on average, are quicker to take a run at a time.
LONG_RUN = 12


class Summand(NamedTuple):
    """``(matrix - means) @ slot`` in a linear predictor. The matrix may be sparse.

    If the slot holds a `block` of plain coefficients, their scales follow from the matrix. Summands
    with the same `key` have the same matrix and means, and share one copy of them.
    """

    channel: Channel
    matrix: Any
    slot: Slot
    means: np.ndarray | None = None
    block: Block | None = None
    key: str | None = None


@dataclass(frozen=True)
class Estimate:
    """A point near the mode, and the likelihood's shape there.

    Attributes
    ----------
    workspace, values
        Every slot's entries, and the parameters as they are reported.
    derivatives
        For a linear predictor, each row's slope of the log likelihood, and its curvature: minus the
        second derivative.
    """

    workspace: np.ndarray
    values: np.ndarray
    derivatives: Callable[[Channel], tuple[np.ndarray, np.ndarray]]


class Program:
    """Collects the parts' steps.

    Attributes
    ----------
    inverses
        From a block's values to its entries in the unbounded vector, unless `scalars` made them.
    knees
        Finite for an entry that is the log of its parameter only below that value. See `softplus`.
    sds
        A first guess at the posterior sd of each entry that no summand's `block` covers.
    sort_key
        Rows that are close in this use the same few columns of a sparse matrix, so share a batch.
    is_standardised, is_local
        The entries whose meaning depends on the estimate; and those that are too many to rotate.
    """

    def __init__(
        self, problem: Problem, scales: Scales, estimate: Estimate | None, knees: np.ndarray
    ) -> None:
        self.problem, self.scales, self.estimate, self.knees = problem, scales, estimate, knees
        self.size, self.rows = problem.layout.size, problem.rows
        self.forward: list[Step] = []
        self.backward: list[Step] = []
        self.summands: list[Summand] = []
        self.stand_ins: list[Summand] = []
        self.shared: dict[str, Slot] = {}
        self.inverses: dict[Block, Callable[[np.ndarray], np.ndarray]] = {}
        self.sds = np.ones(self.size)
        self.is_local = np.zeros(self.size, dtype=bool)
        self.is_standardised = np.zeros(self.size, dtype=bool)
        self.length = 2 * self.size
        self.sort_key: np.ndarray | None = None

    def free(self, block: Block) -> Slot:
        """A block's entries in the sampler's unbounded vector."""
        return Slot(block.at.start, (len(block),))

    def value(self, block: Block) -> Slot:
        """Where a block's values must be written, with intercepts and effects still centred."""
        return Slot(self.size + block.at.start, (len(block),))

    def new(self, *shape: int) -> Slot:
        """Room for an intermediate result. It starts at zero."""
        slot = Slot(self.length, shape)
        self.length += slot.size
        return slot

    def add(self, summand: Summand) -> None:
        """Add to a linear predictor."""
        self.summands.append(summand)

    def apply(
        self, function: Callable[..., tuple[Any, ...]], *outputs: Slot, **inputs: Slot | np.ndarray
    ) -> None:
        """Add a PyTensor function's log density, and write its outputs. Its gradient is derived."""
        forward, backward = graph_steps(function, outputs, inputs)
        self.forward += forward
        self.backward += backward

    def loops(
        self, forward: Callable[..., float], backward: Callable[..., float], *arguments: Any
    ) -> None:
        """Add a pair of plain functions. `backward` also gets the gradient of each slot."""
        gradients = tuple(x.gradient for x in arguments if isinstance(x, Slot))
        self.forward.append(Step(forward, arguments))
        self.backward.append(Step(backward, arguments + gradients))

    def copy(self, source: Slot | np.ndarray, target: Slot) -> None:
        """Add one vector to another."""
        self.forward.append(Step(linear.add, (source, target)))
        if isinstance(source, Slot):
            self.backward.append(Step(linear.add, (target.gradient, source.gradient)))

    def multiply(self, matrix: Any, source: Slot, target: Slot) -> None:
        """Add ``matrix @ source`` to `target`."""
        forward, backward = product_steps(matrix, source, target)
        self.forward.append(forward)
        self.backward.append(backward)

    def scalars(self, block: Block, raw: Slot | None = None) -> Slot:
        """Give each of a block's parameters its own prior, within that prior's bounds.

        `raw` replaces the block's entries in the unbounded vector.
        """
        raw, value = raw or self.free(block), self.value(block)
        bounds = np.array([prior.bounds(block.domain) for prior in block.priors]).reshape(-1, 2)
        knees = self.knees[block.at]
        kinds = [tuple(x) for x in np.isfinite(np.column_stack([bounds, knees]))]
        for (has_lower, has_upper, has_knee), run in _runs(kinds):
            lower, upper = bounds[run].T
            if has_knee:
                self.apply(softplus.above, value[run], raw=raw[run], bound=lower, knee=knees[run])
            elif has_lower and has_upper:
                self.apply(_between, value[run], raw=raw[run], lower=lower, upper=upper)
            elif has_lower:
                self.apply(beyond, value[run], raw=raw[run], bound=lower, side=np.array(1.0))
            elif has_upper:
                self.apply(beyond, value[run], raw=raw[run], bound=upper, side=np.array(-1.0))
            else:
                self.copy(raw[run], value[run])
        self._add_priors(block, value)
        return value

    def _add_priors(self, block: Block, value: Slot) -> None:
        calls = [prior.uncut().call(block.domain) for prior in block.priors]
        for signature, run in _runs(list(map(_signature, calls))):
            if isinstance(block.priors[run.start], Flat | Constant):
                continue
            name, keys, fixed = signature
            inputs = {key: np.array([float(x.arguments[key]) for x in calls[run]]) for key in keys}
            function = _PriorDensity(Call(name, {}) if keys else calls[run.start])
            (step,), _ = graph_steps(
                function, (), {"value": value[run], **inputs}, key=f"{name}{fixed}"
            )
            self.forward.append(step)


type FastForm = Callable[[Any, Program], None]

FAST_FORMS: dict[type, FastForm] = {}


def fast_form(kind: type) -> Callable[[FastForm], FastForm]:
    """Declare the function that writes one kind of part into a program.

    A subclass does not inherit it, since its graph may differ.
    """

    def declare(function: FastForm) -> FastForm:
        FAST_FORMS[kind] = function
        return function

    return declare


def graph_steps(
    function: Callable[..., tuple[Any, ...]],
    outputs: Sequence[Slot],
    inputs: dict[str, Slot | np.ndarray],
    key: str | None = None,
    *,
    large: bool = False,
) -> tuple[list[Step], list[Step]]:
    """The forward and the backward steps of a PyTensor function. See `Graph`."""
    inputs = {n: x if isinstance(x, Slot) else np.asarray(x, float) for n, x in inputs.items()}
    described = tuple(Input(n, len(x.shape), isinstance(x, Slot)) for n, x in inputs.items())
    gradients = [x.gradient for x in inputs.values() if isinstance(x, Slot)]
    ndims, seeds = tuple(len(x.shape) for x in outputs), [x.gradient for x in outputs]
    graph = partial(Graph, function, described, ndims, key=key, large=large)
    if not outputs:
        return [Step(graph("both"), (*inputs.values(), *gradients))], []
    forward = Step(graph("forward"), (*inputs.values(), *outputs))
    return [forward], [Step(graph("backward"), (*inputs.values(), *seeds, *gradients))]


def product_steps(matrix: Any, source: Slot, target: Slot) -> tuple[Step, Step]:
    """The forward and the backward step of ``target += matrix @ source``."""
    if not sparse.issparse(matrix):
        columns = np.ascontiguousarray(matrix.T, dtype=float)
        return (
            Step(linear.combine_columns, (columns, source, target)),
            Step(linear.project_on_columns, (columns, target.gradient, source.gradient)),
        )
    cells = matrix.tocsc().sorted_indices().tocoo()
    used = slice(int(cells.col.min()), int(cells.col.max()) + 1) if cells.nnz else slice(0, 0)
    if cells.nnz >= DENSE_SHARE * target.size * source[used].size:
        return product_steps(matrix[:, used].toarray(), source[used], target)
    runs = _runs_down_columns(cells)
    if cells.nnz > LONG_RUN * len(runs):
        return (
            Step(linear.combine_runs, (runs, cells.data, source, target)),
            Step(linear.project_on_runs, (runs, cells.data, target.gradient, source.gradient)),
        )
    # A sum must wait for the last one into the same place, so neighbours should share none.
    order = np.argsort(_earlier_equals(cells.row) + _earlier_equals(cells.col), kind="stable")
    # Unsigned positions spare Numba its check for negative ones.
    rows, columns = (x[order].astype(np.uint32) for x in (cells.row, cells.col))
    entries = cells.data[order]
    return (
        Step(linear.sparse_product, (rows, columns, entries, source, target)),
        Step(linear.sparse_product, (columns, rows, entries, target.gradient, source.gradient)),
    )


def _runs_down_columns(cells: Any) -> np.ndarray:
    """Of cells in the order of their columns, as `linear.combine_runs` takes them."""
    is_first = (np.diff(cells.col, prepend=-1) != 0) | (np.diff(cells.row, prepend=-1) != 1)
    places = np.flatnonzero(is_first)
    lengths = np.diff(places, append=cells.nnz)
    # Unsigned positions spare Numba its check for negative ones.
    return np.column_stack([cells.col[places], cells.row[places], lengths, places]).astype(
        np.uint64
    )


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same value."""
    order, counts = np.argsort(values, kind="stable"), np.empty(len(values), dtype=int)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts


def beyond(raw: Tensor, bound: Tensor, side: Tensor) -> tuple[Tensor, Tensor]:
    """A value above or below a bound, and the log Jacobian of getting it from `raw`."""
    return raw, bound + side * pt.exp(raw)


def _between(raw: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    return -pt.softplus(raw) - pt.softplus(-raw), lower + (upper - lower) * pt.sigmoid(raw)


class _PriorDensity:
    """PyMC's own log density. Arguments that are plain numbers arrive as data."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def __call__(self, value: Tensor, **arguments: Tensor) -> tuple[Tensor]:
        dist = Call(self.call.name, self.call.arguments | arguments).build()
        return (pm.logp(dist, value, warn_rvs=False),)


def _signature(call: Call) -> tuple[str, tuple[str, ...], str]:
    """The distribution, the arguments that can be data, and the text of any that cannot."""
    if all(isinstance(value, Real) for value in call.arguments.values()):
        return call.name, tuple(call.arguments), ""
    return call.name, (), repr(call.arguments)


def _runs[T](kinds: Sequence[T]) -> list[tuple[T, slice]]:
    """Each stretch of equal entries."""
    runs, start = [], 0
    for kind, members in groupby(kinds):
        stop = start + len(list(members))
        runs.append((kind, slice(start, stop)))
        start = stop
    return runs
