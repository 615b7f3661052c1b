"""What the fit of a hand-written model holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.handwritten.posterior import GraphPosterior
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.posterior.record import Record
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.mixing import Mixing


@dataclass(frozen=True)
class GraphRecord(Record):
    """`is_own` says that the fitted rows are the model's own."""

    pooled: GraphPosterior
    is_own: bool = False

    @property
    def draws(self) -> GraphPosterior:
        return self.pooled

    @classmethod
    def of(
        cls,
        draws: GraphPosterior,
        statistics: Mapping[str, np.ndarray],
        attempts: tuple[dict[str, Any], ...] = (),
        findings: tuple[str, ...] = (),
        **fields: Any,
    ) -> Self:
        """With what the sampler recorded. The deterministics count towards the mixing."""
        diverging = statistics.get("diverging", np.zeros(draws.values.shape[:2])).astype(bool)
        mixing = Mixing.recorded(draws.values, diverging, attempts[-1] if attempts else {})
        statistics = {**statistics, "diverging": diverging}
        samples = Samples(draws.values, statistics, mixing, attempts, findings)
        return cls._named(draws, samples, **fields)

    @classmethod
    def of_recipe(cls, recipe: Recipe, samples: Samples, **fields: Any) -> Self:
        """From samples of the free variables."""
        draws = GraphPosterior.of_recipe(recipe, samples.values)
        if draws.values.shape == samples.values.shape:
            return cls._named(draws, samples, **fields)
        return cls.of(draws, samples.statistics, samples.attempts, samples.findings, **fields)

    @classmethod
    def _named(cls, draws: GraphPosterior, samples: Samples, seed: int = 0, **fields: Any) -> Self:
        names = draws.problem.parameter_names
        return cls(draws, samples, names, len(names), len(names), seed, **fields)

    def draw_from_priors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if (recipe := self.draws.recipe) is None:
            return super().draw_from_priors(count, rng)
        return GraphPosterior.of_recipe(recipe, recipe.draw_from_priors(count, rng)[None]).flat
