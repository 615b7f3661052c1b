"""How the likelihood of a batch of rows is cut into steps. The default is the family's graph."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pymc_glms.design.rows import Rows, distinct_rows
from pymc_glms.engine import log_likelihoods
from pymc_glms.engine.program import Program, graph_steps
from pymc_glms.engine.steps import Slot, Step
from pymc_glms.families import Family
from pymc_glms.problem.likelihood import kinds_of_rows


class Batch(NamedTuple):
    """The positions of some rows of one kind, and the arrays that their likelihood reads."""

    where: np.ndarray
    keys: list[str]


class Arrangement:
    """The family's own graph. A subclass is a quicker arrangement of the same sum, for some family.

    Attributes
    ----------
    by_row
        The arguments that it wants for each row, even where all rows share them.
    """

    by_row: tuple[str, ...] = ()

    def __init__(self, program: Program, rows: Rows, batch_size: int) -> None:
        self.likelihood, self.rows, self.batch_size = program.problem.likelihood, rows, batch_size
        self._sort_key = program.sort_key if rows.size == program.rows.size else None
        self._constants: dict[tuple[float, int], np.ndarray] = {}

    @staticmethod
    def suits(family: Family) -> bool:
        """Whether it gives this family's density. That of a subclass may be another."""
        return True

    def kinds(self) -> Iterator[Batch]:
        """The rows that may share a batch."""
        for where, keys in kinds_of_rows(self.rows.arrays):
            yield Batch(np.arange(self.rows.size)[where], keys)

    def batches(self) -> Iterator[Batch]:
        """Every row, once."""
        for where, keys in self.kinds():
            if self._sort_key is not None:
                where = where[np.argsort(self._sort_key[where], kind="stable")]
            for start in range(0, len(where), self.batch_size):
                yield Batch(where[start : start + self.batch_size], keys)

    def steps(
        self, batch: Batch, by_row: dict[str, Slot], shared: dict[str, Slot]
    ) -> Iterator[Step]:
        """A batch's log likelihood and its gradient, from the family's arguments."""
        weight = self.column("weight", batch)
        own = {key: self.column(key, batch) for key in batch.keys}
        inputs = self.inputs(batch, by_row, shared)
        yield from self.predictor_steps(batch, inputs)
        if "y" in own:
            kind: log_likelihoods.Kind = (
                "by row" if self._sets_outcomes_apart(shared) else "density"
            )
            yield self._step(kind, inputs | {"y": own["y"], "weight": weight})
        for low, high, sign in (("low", "high", 1), ("floor", "ceiling", -1)):
            if ends := {end: own[x] for end, x in {"low": low, "high": high}.items() if x in own}:
                yield self._step("mass", inputs | ends | {"weight": self.stored(sign * weight)})

    def inputs(
        self, batch: Batch, by_row: dict[str, Slot], shared: dict[str, Slot]
    ) -> dict[str, Any]:
        """All that the family and the row-wise parts read."""
        data = {x: self.column(x, batch) for x in self.likelihood.inputs if x in self.rows.arrays}
        return by_row | shared | data

    def predictor_steps(self, batch: Batch, inputs: dict[str, Any]) -> Iterator[Step]:
        """The density of any predictors that have a model of their own."""
        if "copies" in self.rows.arrays:
            yield self._step("predictors", inputs | {"weight": self.column("copies", batch)})

    def last_steps(self, shared: dict[str, Slot]) -> Iterator[Step]:
        """The summands that `steps` left out, once for each distinct outcome."""
        exact = self.rows.arrays.get("censored", np.zeros(self.rows.size)) == 0
        if self._sets_outcomes_apart(shared) and exact.any():
            known = (x.name for x in self.likelihood.family.auxiliary if x.is_known)
            outcome = {key: self.rows[key][exact] for key in ("y", *known)}
            first, inverse = distinct_rows(outcome.values(), int(exact.sum()))
            weight = np.bincount(inverse, self.rows.weights[exact])
            distinct: dict[str, Any] = {key: array[first] for key, array in outcome.items()}
            yield self._step("by outcome", {**shared, **distinct, "weight": weight})

    def column(self, key: str, batch: Batch) -> np.ndarray:
        """A batch's share of one of the rows' arrays."""
        return self.stored(self.rows[key][batch.where])

    def stored(self, values: np.ndarray) -> np.ndarray:
        """Every gradient reads the data from memory, so a constant vector is stored once."""
        if values.ndim > 1 or np.any(values != values[0]):
            return values
        return self._constants.setdefault((values[0], len(values)), values.astype(float))

    def _sets_outcomes_apart(self, shared: dict[str, Slot]) -> bool:
        """Counts repeat, and their summands with a constant parameter are the costly ones."""
        support = self.likelihood.family.support
        return support.discrete and not (support.labels or support.joint) and bool(shared)

    def _step(self, kind: log_likelihoods.Kind, inputs: dict[str, Any]) -> Step:
        return graph_steps(log_likelihoods.term(self.likelihood, kind), (), inputs)[0][0]
