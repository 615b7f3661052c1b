"""Row-by-row results for many draws, made a batch of rows at a time on every core."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_glms.design.design import Purpose
from pymc_glms.design.rows import Rows
from pymc_glms.errors import require_choice
from pymc_glms.posterior import held_out, series
from pymc_glms.posterior.draws import (
    BatchEvaluator,
    Draws,
    Quantity,
    Refit,
    Refitter,
)
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.quantities import evaluate, refuse_impossible_means
from pymc_glms.posterior.unseen import Mixture
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.sample import sample
from pymc_glms.sampling.settings import Settings

GROUPS = ("fitted", "typical", "population")


@dataclass(frozen=True)
class Posterior(Draws):
    """Draws as (chain, draw, parameter), with the model that they belong to.

    Attributes
    ----------
    frame, left_out
        The fitted rows, and the positions of those that were not fitted.
    skipped, averages
        The groupings whose fitted effects are ignored; and whether to average over the population
        of such groups, and not set their effects to zero.
    """

    problem: Problem
    values: np.ndarray
    frame: pd.DataFrame | None = None
    left_out: tuple[int, ...] = ()
    skipped: frozenset[str] = frozenset()
    averages: bool = False

    @cached_property
    def outcome(self) -> Outcome:
        """What it predicts."""
        rows = self.problem.rows
        frame = pd.DataFrame(index=range(rows.size)) if self.frame is None else self.frame
        outcome = Outcome.of(self.problem.design, rows, frame, self.left_out)
        part = self.problem.series
        return replace(outcome, series=part.units(rows)) if part else outcome

    def for_groups(self, groups: str, kept: Collection[str] = ()) -> Self:
        """With one of `GROUPS` applied to every grouping but those whose columns are all `kept`."""
        require_choice("choice of groups", groups, GROUPS)
        if groups == "fitted":
            return self
        skipped = {
            term.name
            for term in self.problem.design.groups
            if not all(name in kept for factor in term.factors for name in factor.columns)
        }
        return replace(self, skipped=frozenset(skipped), averages=groups == "population")

    def rows(self, data: Any, purpose: Purpose = "prediction", only: str | None = None) -> Rows:
        """The fitted rows, or those of new data."""
        design, own = self.problem.design, self.problem.rows
        if data is not None:
            return design.encode(data, purpose, only=only, skipped=self.skipped)
        ignored = {term.level_key for term in design.groups if term.name in self.skipped}
        return Rows(own.size, {key: x for key, x in own.arrays.items() if key not in ignored})

    def evaluator(
        self, rows: Rows, chosen: np.ndarray, quantities: Sequence[Quantity], seed: int
    ) -> BatchEvaluator:
        is_score = list(quantities) in (["logp"], ["held_out_logp"])
        if list(quantities) == ["held_out_logp"]:
            rows = held_out.with_lost_groups_as_new(self.problem, rows)
        from_other_rows = series.further_arguments(
            self.problem, self.flat, rows, quantities, chosen, seed
        )

        def run(where: slice, number: int) -> list[np.ndarray]:
            batch = rows.take(chosen[where])
            mixture = self.mixture(batch, None if is_score else seed)
            if not is_score:
                refuse_impossible_means(mixture, quantities, chosen[where])
            mixture.arguments.update(from_other_rows(chosen[where]))
            return evaluate(mixture, quantities, seed, number)

        return run

    def new_groups(self, rows: Rows) -> dict[str, list[str]]:
        terms = self.problem.design.groups
        return {x.name: rows.new_levels[x.key] for x in terms if x.key in rows.new_levels}

    @property
    def offset_keys(self) -> list[str]:
        return [x.offset_key for x in self.problem.design.predictors.values() if x.offsets]

    def logp_of_predictors(self) -> np.ndarray | float:
        if not self.problem.design.measured:
            return 0.0
        weights = self.problem.rows.weights
        return sum(self.map(lambda where, logp: logp @ weights[where], ["predictors"]))

    @property
    def likelihood(self) -> Likelihood:
        return self.problem.likelihood

    def arguments(self, positions: np.ndarray, seed: int = 0) -> Arguments:
        return self.mixture(self.rows(None).take(positions), seed).drawn([seed, 5, *positions[:1]])

    @property
    def refitter(self) -> Refitter:
        return partial(_refit, self.problem)

    def mixture(self, rows: Rows, seed: int | None = None) -> Mixture:
        """The distribution of some rows. A `seed` draws the effects of their new groups."""
        problem, flat = self.problem, self.flat
        mixes_groups = seed is None or self.averages
        is_unsure = mixes_groups or problem.design.measured
        covariances = problem.unseen_covariances(flat, rows) if is_unsure else {}
        variances = {
            channel: x
            for (channel, other), x in covariances.items()
            if channel == other and (mixes_groups or channel[0] not in problem.design.predictors)
        }
        arguments = problem.arguments(flat, rows, seed)
        return Mixture(problem.likelihood, arguments, variances, covariances)


def _refit(problem: Problem, weights: np.ndarray, settings: Settings, seed: list[int]) -> Refit:
    reweighted = replace(problem, weights=weights)
    samples = sample(reweighted, settings, seed)
    uninformed = held_out.uninformed_levels(problem, weights > 0)
    return Refit(Posterior(reweighted, samples.values), samples.mixing, uninformed)
