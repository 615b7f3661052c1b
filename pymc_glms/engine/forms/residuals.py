"""Residuals that are correlated within units. All the rows are one batch, sorted by unit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.design.rows import Rows
from pymc_glms.engine import residual_loops
from pymc_glms.engine.arrangement import Arrangement, Batch
from pymc_glms.engine.forms.correlations import covariance_factor
from pymc_glms.engine.program import Program, fast_form, graph_steps
from pymc_glms.engine.steps import Slot, Step
from pymc_glms.parts.autoregression import Autoregression
from pymc_glms.parts.residuals import CorrelatedResiduals
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.unstructured import Unstructured
from pymc_glms.problem.likelihood import Likelihood

# The Cholesky factor of the positions' correlation matrix, among a program's shared slots.
FACTOR = "residual.factor"


@fast_form(Autoregression)
def autoregression(part: Autoregression, program: Program) -> None:
    program.shared["ar"] = program.scalars(part.block)[0]


@fast_form(Unstructured)
def unstructured(part: Unstructured, program: Program) -> None:
    width, block = part.width, part.block
    if part.eta is None:
        program.scalars(block)
        factor = program.new(width, width)
        program.copy(np.eye(width).ravel(), factor.reshape(factor.size))
    else:
        program.copy(np.ones(width), sds := program.new(width))
        factor = covariance_factor(program, sds, block)
    program.shared[FACTOR] = factor


class ResidualsByUnit(Arrangement):
    """The parts' graph standardises each residual, and a loop gives their joint density."""

    def __init__(self, program: Program, rows: Rows, batch_size: int) -> None:
        super().__init__(program, rows, batch_size)
        assert program.problem.series
        self.program, self.part = program, program.problem.series
        self.units = self.part.units(rows)

    def batches(self) -> Iterator[Batch]:
        order = self.units.order
        if FACTOR in self.program.shared:
            order = order[np.concatenate([rows.ravel() for _, rows in self.units.patterns])]
        yield Batch(order, ["y"])

    def steps(
        self, batch: Batch, by_row: dict[str, Slot], shared: dict[str, Slot]
    ) -> Iterator[Step]:
        keys = (x for x in ("weight", "y", *self.likelihood.inputs) if x in self.rows.arrays)
        data = {key: self.column(key, batch) for key in keys}
        inputs: dict[str, Any] = by_row | {k: x for k, x in shared.items() if k != FACTOR} | data
        z, noise = self.program.new(self.rows.size), self.program.new(self.rows.size)
        outputs = (z, noise) if self.part.has_noise else (z,)
        forward, backward = graph_steps(_standardiser(self.likelihood, self.part), outputs, inputs)
        yield from forward
        if FACTOR in shared:
            yield self._by_pattern(shared[FACTOR], data["weight"], z)
        else:
            yield self._filter(shared["ar"].reshape(1), data["weight"], z, noise)
        yield from backward

    def _filter(self, ar: Slot, weight: np.ndarray, z: Slot, noise: Slot) -> Step:
        gaps, gap_of = np.unique(self.units.gaps, return_inverse=True)
        scratch = self.program.new(2, len(gaps)), self.program.new(3, z.size)
        given = ar, gaps, gap_of.astype(np.uint32), weight, z, noise
        gradients = ar.gradient, z.gradient, noise.gradient
        return Step(residual_loops.autoregressive, (*given, *scratch, *gradients))

    def _by_pattern(self, factor: Slot, weight: np.ndarray, z: Slot) -> Step:
        counts, sizes = np.array([rows.shape for _, rows in self.units.patterns]).T
        padded = [np.resize(positions, factor.shape[0]) for positions, _ in self.units.patterns]
        given = factor, np.array(padded, dtype=np.uint32), sizes, counts, weight, z
        scratch = self.program.new(4, *factor.shape)
        return Step(residual_loops.unstructured, (*given, scratch, factor.gradient, z.gradient))


def _standardiser(likelihood: Likelihood, part: CorrelatedResiduals) -> Callable[..., Any]:
    def standardised(weight: Tensor, **tensors: Tensor) -> tuple[Tensor, ...]:
        """The log Jacobian, the residual in sds, and any known error's variance in those units."""
        row = likelihood.finish(Row(tensors, likelihood.links), noise=False)
        sd = part.marginal_sd(row)
        found = -weight * pt.log(sd), (tensors["y"] - row.natural("mu")) / sd
        return (*found, pt.sqr(tensors["se"] / sd)) if part.has_noise else found

    return likelihood.remembered("standardised residuals", lambda: standardised)
