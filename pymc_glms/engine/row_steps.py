"""The likelihood's steps, which stand between the parts' forward and backward ones."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.design.rows import Rows
from pymc_glms.engine import hazards, linear, normal, ordered, softmax
from pymc_glms.engine.arrangement import Arrangement, Batch
from pymc_glms.engine.forms.residuals import ResidualsByUnit
from pymc_glms.engine.program import Program, Summand, product_steps
from pymc_glms.engine.steps import Step
from pymc_glms.problem.likelihood import Likelihood

# A batch of the design stays in the processor's cache between the predictor and the gradient.
BATCH_CELLS = 8_000
LEAST_BATCH, GREATEST_BATCH = 256, 2048


def arrangement_for(likelihood: Likelihood) -> type[Arrangement]:
    """The quickest that suits."""
    if hazards.Hazards.suits(likelihood.family):
        return hazards.Hazards
    if likelihood.derived:
        return Arrangement
    quicker = ordered.BetweenCutpoints, ordered.Thresholds, ordered.Adjacent, softmax.Softmax
    return next((x for x in quicker if x.suits(likelihood.family)), Arrangement)


class RowSteps:
    """For each batch of rows: its linear predictors, the likelihood, and the way back."""

    def __init__(self, program: Program, rows: Rows) -> None:
        self.problem = problem = program.problem
        kind = ResidualsByUnit if problem.series else arrangement_for(problem.likelihood)
        summands = list(program.summands)
        by_row = [*problem.design.predictors, *(x.channel[0] for x in summands), *kind.by_row]
        self.widths = {name: problem.width(name) for name in by_row}
        self.shared = {k: slot for k, slot in program.shared.items() if k not in self.widths}
        ones = np.ones((rows.size, 1))
        for name in program.shared.keys() & self.widths.keys():
            slot = program.shared[name]
            summands += [Summand((name, at), ones, slot[at : at + 1]) for at in range(slot.size)]
        if normal.is_plain(problem):
            summands, rows = normal.condensed(problem, summands, rows)
        self.summands = summands
        # Categories share one design matrix, which should be copied only once.
        self._keys = [x.key or at for at, x in enumerate(summands)]
        distinct: dict[Hashable, Summand] = dict(zip(self._keys, summands, strict=True))
        width = sum(x.matrix.shape[1] for x in distinct.values() if not sparse.issparse(x.matrix))
        size = int(np.clip(BATCH_CELLS // (1 + width), LEAST_BATCH, GREATEST_BATCH))
        size = rows.size if problem.series else min(size, rows.size)
        self.room = {k: program.new((width or 1) * size) for k, width in self.widths.items()}
        self.arrangement = kind(program, rows, size)
        self.batches = list(self.arrangement.batches())
        self._matrices = {key: self._in_batches(x) for key, x in distinct.items()}

    def __iter__(self) -> Iterator[Step]:
        for number, batch in enumerate(self.batches):
            yield from self._batch(batch, [self._matrices[key][number] for key in self._keys])
        yield from self.arrangement.last_steps(self.shared)

    def _batch(self, batch: Batch, matrices: list[Any]) -> Iterator[Step]:
        count, predictors = len(batch.where), self.problem.design.predictors
        slots = {k: self.room[k].reshape(width or 1, count) for k, width in self.widths.items()}
        for name, slot in slots.items():
            key = predictors[name].offset_key if name in predictors else None
            offset = self.arrangement.column(key, batch) if key else np.zeros(count)
            for at in range(slot.shape[0]):
                yield Step(linear.restart, (offset, slot[at], slot[at].gradient))
        products = [
            product_steps(matrix, x.slot, slots[x.channel[0]][x.channel[1]])
            for x, matrix in zip(self.summands, matrices, strict=True)
        ]
        yield from (forward for forward, _ in products)
        by_row = {k: x if self.widths[k] else x[0] for k, x in slots.items()}
        yield from self.arrangement.steps(batch, by_row, self.shared)
        yield from (backward for _, backward in products)

    def _in_batches(self, summand: Summand) -> list[Any]:
        """A batch of a dense matrix lies column by column, inside one allocation for them all."""
        matrix, means = summand.matrix, 0.0 if summand.means is None else summand.means
        if sparse.issparse(matrix):
            return [matrix[batch.where] for batch in self.batches]
        if matrix.shape[1] == 1:
            column = (matrix - means)[:, 0]
            return [self.arrangement.stored(column[x.where])[:, None] for x in self.batches]
        ends = np.cumsum([len(batch.where) * matrix.shape[1] for batch in self.batches])
        stores = np.split(np.empty(matrix.size), ends[:-1])
        parts = [store.reshape(matrix.shape[1], -1).T for store in stores]
        for part, batch in zip(parts, self.batches, strict=True):
            part[...] = matrix[batch.where] - means
        return parts
