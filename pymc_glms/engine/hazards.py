"""The likelihood of ``cox``, in which a row's cumulative baseline hazard is a sparse product.

A row that outlasts a stretch of time adds ``-mu * H`` to the log likelihood, and one that ends
within a stretch adds ``log(1 - exp(-mu * H))``, where ``H`` is the baseline's integral there. An
exact event adds the log hazard. The tests hold this to the family's graph.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pymc_glms._support.lazy import Tensor, pt, sparse
from pymc_glms.design.rows import Rows
from pymc_glms.engine import linear
from pymc_glms.engine.arrangement import Arrangement, Batch
from pymc_glms.engine.program import Program, Summand, fast_form, graph_steps, product_steps
from pymc_glms.engine.steps import Slot, Step
from pymc_glms.families import Family
from pymc_glms.families.cox import Cox
from pymc_glms.families.numerics import log_complement
from pymc_glms.parts.baseline_hazard import MAIN, BaselineHazard
from pymc_glms.parts.shared.scales import DEGREES, WIDTH
from pymc_glms.sampling.geometry import MOST_ROTATED


@fast_form(BaselineHazard)
def baseline_hazard(part: BaselineHazard, program: Program) -> None:
    """It shares the log hazards, and the hazards followed by their integrals up to each knot."""
    widths: list[Any] = [part.scales, 1.0, WIDTH]
    for block, scale in zip(part.blocks, widths, strict=False):
        scales, value = np.resize(scale, len(block)), program.value(block)
        program.copy(program.free(block), value)
        program.apply(_student, value=value, scale=scales)
        program.sds[block.at] = np.minimum(scales, 0.3)
    program.is_local[part.steps.at] = len(part.steps) > MOST_ROTATED
    if part.term:
        columns = sparse.csr_array(part.term.slope_columns(part.stratum_of(program.rows)))
        program.add(Summand(MAIN, columns, program.value(part.levels)))
    size, count = part.knots.size, part.knots.shape[1]
    logs, table = program.new(size), program.new(2 * size)
    walks = []
    for passed, middle in zip(part.passed, part.middle, strict=True):
        steps = np.arange(passed[0], passed[-1])
        walks.append(1.0 * (steps < passed[:, None]) - (steps < middle))
    program.copy(part.log_rate.repeat(count), logs)
    program.multiply(_by_stratum(walks), program.value(part.steps), logs)
    program.multiply(_by_stratum(part.log_time[..., None]), program.value(part.trends), logs)
    program.apply(_exponential, table[:size], log=logs)
    lengths = np.tri(count, k=-1) * np.diff(part.knots, append=0)[:, None]
    program.multiply(_by_stratum(lengths), table[:size], table[size:])
    program.shared |= {"baseline": logs, "baseline.table": table}


class Hazards(Arrangement):
    """It serves any part that changes ``mu`` row by row."""

    def __init__(self, program: Program, rows: Rows, batch_size: int) -> None:
        super().__init__(program, rows, batch_size)
        self.part = next(x for x in program.problem.parts if isinstance(x, BaselineHazard))
        self.room, self.stratum = program.new(batch_size), self.part.stratum_of(rows)
        self.events = np.zeros(self.part.knots.size)

    @staticmethod
    def suits(family: Family) -> bool:
        return type(family).logp is Cox.logp and type(family).log_tails is Cox.log_tails

    def steps(
        self, batch: Batch, by_row: dict[str, Slot], shared: dict[str, Slot]
    ) -> Iterator[Step]:
        inputs = {
            k: x for k, x in self.inputs(batch, by_row, shared).items() if "baseline" not in k
        }
        yield from self.predictor_steps(batch, inputs)
        ends, weight = (
            {x: self.rows[x][batch.where] for x in batch.keys},
            self.column("weight", batch),
        )
        entry = ends.get("floor", np.zeros(len(weight)))
        is_exact = "y" in ends and "tied_since" not in ends
        low = ends.get("tied_since", ends.get("low", ends.get("y", entry)))
        stretches: list[tuple[Any, ...]] = []
        if is_exact or np.any(low > entry):
            stretches.append(
                (self._outlasts, entry, low, weight, {"event": np.array(1.0 * is_exact)})
            )
        if is_exact:
            np.add.at(self.events, self._place(batch, low)[0], weight)
        elif (high := ends.get("high", ends.get("y"))) is not None:
            stretches.append((self._ends_within, low, high, weight, {}))
        if "ceiling" in ends:
            stretches.append((self._ends_within, entry, ends["ceiling"], -weight, {}))
        hazard = self.room[: len(weight)]
        for function, start, stop, power, more in stretches:
            matrix = self._integral(batch, stop) - self._integral(batch, start)
            forward, backward = product_steps(matrix, shared["baseline.table"], hazard)
            yield Step(
                linear.restart, (self.stored(np.zeros(len(weight))), hazard, hazard.gradient)
            )
            yield forward
            term = self.likelihood.remembered(function.__name__, function)
            yield from graph_steps(term, (), inputs | more | {"weight": power, "hazard": hazard})[0]
            yield backward

    def last_steps(self, shared: dict[str, Slot]) -> Iterator[Step]:
        """The exact events' log baseline hazards, once for each interval."""
        yield from graph_steps(_times, (), {"count": self.events, "log": shared["baseline"]})[0]

    def _place(self, batch: Batch, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each time's interval, among all the strata's, and how far into that it is."""
        knots, stratum = self.part.knots, self.stratum[batch.where]
        at = (times[:, None] > knots[stratum, 1:]).sum(axis=1)
        return stratum * knots.shape[1] + at, times - knots[stratum, at]

    def _integral(self, batch: Batch, times: np.ndarray) -> Any:
        """What takes the shared table to the cumulative baseline hazard at each row's time."""
        (at, within), size = self._place(batch, times), len(self.events)
        cells = np.tile(np.arange(len(at)), 2), np.append(at, size + at)
        return sparse.csr_array((np.append(within, 1.0 * (times > 0)), cells), (len(at), 2 * size))

    def _outlasts(self) -> Any:
        wrap = self.likelihood.wrap

        def term(weight: Tensor, hazard: Tensor, event: Tensor, **tensors: Tensor) -> tuple[Tensor]:
            mu = wrap(tensors)["mu"]
            return (weight * (event * mu.log - mu.value * hazard),)

        return term

    def _ends_within(self) -> Any:
        wrap = self.likelihood.wrap

        def term(weight: Tensor, hazard: Tensor, **tensors: Tensor) -> tuple[Tensor]:
            return (weight * log_complement(-wrap(tensors)["mu"].value * hazard),)

        return term


def _by_stratum(matrices: Iterable[np.ndarray]) -> Any:
    return sparse.block_diag(list(map(sparse.csr_array, matrices)), "csr")


def _student(value: Tensor, scale: Tensor) -> tuple[Tensor]:
    return (-(DEGREES + 1) / 2 * pt.log1p(pt.sqr(value / scale) / DEGREES),)


def _exponential(log: Tensor) -> tuple[Tensor, Tensor]:
    return pt.zeros_like(log), pt.exp(log)


def _times(count: Tensor, log: Tensor) -> tuple[Tensor]:
    return (count * log,)
