"""Under ``id()``, it is a unit that is left out and scored, with all its rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pymc_glms.design.design import Purpose
from pymc_glms.design.rows import Rows
from pymc_glms.posterior.draws import BatchEvaluator, BoundModel, Draws, Quantity, Refit, Refitter
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.problem.likelihood import Arguments
from pymc_glms.sampling.settings import Settings


def last_rows(units: np.ndarray) -> np.ndarray:
    """The position of each unit's last row, which stands for it in messages and strata."""
    return len(units) - 1 - np.unique(units[::-1], return_index=True)[1]


def are_nested(units: np.ndarray, sets: np.ndarray) -> bool:
    """Whether each unit's rows all lie in one set."""
    return bool(np.all(sets == sets[last_rows(units)][units]))


def weights_by_unit(outcome: Outcome) -> np.ndarray:
    """How many times each unit counts: as often as its lightest row. With no units, each row."""
    if outcome.units is None or not outcome.is_split:
        return outcome.weights
    weights = np.full(outcome.units.max() + 1, np.inf)
    np.minimum.at(weights, outcome.units, outcome.weights)
    return weights


def by_unit(draws: Draws) -> Draws:
    """The draws as they are scored."""
    outcome = draws.outcome
    return ByUnit(draws.problem, draws.values, draws, outcome) if outcome.is_split else draws


@dataclass(frozen=True)
class ByUnit(Draws):
    """Draws whose rows are the units of `by_row`, and whose one quantity is the log likelihood.

    `whole` is the outcome by row.
    """

    problem: BoundModel
    values: np.ndarray
    by_row: Draws
    whole: Outcome

    @cached_property
    def units(self) -> np.ndarray:
        """A number for each fitted row's unit."""
        assert self.whole.units is not None
        return self.whole.units

    @cached_property
    def shares(self) -> np.ndarray:
        """How many times each row counts in one copy of its unit."""
        return self.whole.weights / self.outcome.weights[self.units]

    @cached_property
    def outcome(self) -> Outcome:
        whole, last = self.whole, last_rows(self.units)
        arrays = {key: x[last] for key, x in whole.by_row.items()}
        arrays["weight"] = weights_by_unit(whole)
        frame = whole.frame.iloc[last]
        return replace(whole, y=whole.y[last], frame=frame, by_row=arrays, units=None)

    @property
    def likelihood(self) -> None:
        return None

    @property
    def refitter(self) -> Refitter | None:
        refit = self.by_row.refitter
        return refit and partial(_refit, refit, self.whole)

    def for_groups(self, groups: str, kept: Collection[str] = ()) -> Self:
        raise NotImplementedError

    def arguments(self, positions: np.ndarray, seed: int = 0) -> Arguments:
        raise NotImplementedError

    def rows(self, data: Any, purpose: Purpose = "prediction", only: str | None = None) -> Rows:
        return Rows(len(self.outcome), {"unit": np.arange(len(self.outcome))})

    def evaluator(
        self, rows: Rows, chosen: np.ndarray, quantities: Sequence[Quantity], seed: int
    ) -> BatchEvaluator:
        """A unit's rows share its group effects, so a refit's own draws of them are used."""
        order, sizes = np.argsort(self.units, kind="stable"), np.bincount(self.units)
        starts, ends = (np.cumsum(sizes) - sizes)[chosen], np.cumsum([0, *sizes[chosen]])
        members = order[np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes[chosen])]
        by_row = replace(self.by_row, values=self.values)  # type: ignore[type-var]
        of_rows, shares = by_row.evaluator(by_row.rows(None), members, ["logp"], seed), self.shares

        def evaluate(where: slice, number: int) -> list[np.ndarray]:
            own = slice(ends[where.start], ends[where.stop])
            (logp,) = of_rows(own, number)
            return [np.add.reduceat(logp * shares[members[own]], ends[where] - own.start, axis=1)]

        return evaluate


def _refit(
    refitter: Refitter, whole: Outcome, weights: np.ndarray, settings: Settings, seed: list[int]
) -> Refit:
    refit = refitter(
        whole.weights * (weights / weights_by_unit(whole))[whole.units], settings, seed
    )
    draws = refit.draws
    return refit._replace(draws=ByUnit(draws.problem, draws.values, draws, whole))
