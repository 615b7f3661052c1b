"""The posterior of any PyMC model: its rows, their distribution, and its refits."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_glms.design.design import Purpose
from pymc_glms.design.rows import Rows
from pymc_glms.design.table import Table, as_frame
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.handwritten.columns import only
from pymc_glms.handwritten.evaluation import FromFamily, RowModel, row_model
from pymc_glms.handwritten.new_rows import NewRows
from pymc_glms.handwritten.outcome import read_outcome, require_possible, with_columns
from pymc_glms.handwritten.priors import total_logp
from pymc_glms.handwritten.problem import GraphProblem, split
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import ByDraw
from pymc_glms.posterior.draws import (
    BatchEvaluator,
    Draws,
    Quantity,
    Refit,
    Refitter,
    batches,
    gather,
)
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.predict import GROUPS
from pymc_glms.posterior.quantities import EFFECTS_AVERAGED
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.sampling.settings import Settings

# How many draws are used to test a graph.
PILOT_DRAWS = 3


@dataclass(frozen=True, kw_only=True)
class GraphRows(Rows):
    """Rows of a graph. Their arrays are the outcome's, and each one's ``position`` there."""

    graph: RowModel

    def take(self, positions: np.ndarray | slice) -> Self:
        return replace(self, **vars(super().take(positions)))

    def replace(self, **arrays: np.ndarray) -> Self:
        return replace(self, arrays=self.arrays | arrays)


@dataclass(frozen=True)
class GraphPosterior(Draws):
    """Its thinned copies share all but `values`.

    Attributes
    ----------
    fitted
        The fitted rows' outcome, and their distribution.
    new_rows
        None if there is no function to build the model again.
    context
        Rows that are put before any new ones, so that several tables get the same new levels.
    """

    problem: GraphProblem
    values: np.ndarray
    fitted: tuple[Outcome, RowModel]
    new_rows: NewRows | None = None
    context: pd.DataFrame | None = None

    @classmethod
    def of(
        cls, snapshot: Snapshot, free: Mapping[str, np.ndarray], frame: pd.DataFrame | None
    ) -> Self:
        """From the draws of the free variables, as (chain, draw, ...)."""
        problem, values = GraphProblem.of(snapshot, free)
        few = _pilot_draws(problem, values)
        observed, n_categories = snapshot.observed, 0
        if observed.support.categories and snapshot.labels is None:
            inputs = snapshot.inputs_from(few)
            vector = observed.arguments.get("cutpoints", observed.arguments["mu"])
            n_categories = ByDraw([vector], inputs)(inputs)[0].shape[-1]
            n_categories += "cutpoints" in observed.arguments
        graph = row_model(observed, snapshot.inputs_from, few)
        return cls(problem, values, (read_outcome(snapshot, frame, n_categories), graph))

    @classmethod
    def of_recipe(cls, recipe: Recipe, values: np.ndarray) -> Self:
        """Draws that can predict new rows and be refitted, from the free variables end to end."""
        draws = cls.of(recipe.snapshot, split(values, recipe.shapes), recipe.frame)
        outcome, graph = draws.fitted
        new_rows = NewRows(recipe, _pilot_draws(draws.problem, draws.values))
        return replace(draws, fitted=(with_columns(outcome, recipe), graph), new_rows=new_rows)

    @property
    def recipe(self) -> Recipe | None:
        """The function that builds the model, with the fitted rows."""
        return self.new_rows.recipe if self.new_rows else None

    @cached_property
    def outcome(self) -> Outcome:
        return self.fitted[0]

    @cached_property
    def variables(self) -> dict[str, np.ndarray]:
        """Each as (draw, ...)."""
        return split(self.flat, self.problem.shapes)

    @property
    def likelihood(self) -> Likelihood | None:
        return self.fitted[1].likelihood

    @property
    def refitter(self) -> Refitter | None:
        self.problem.snapshot.require_likelihood()
        return None if self.recipe is None else partial(_refit, self.recipe)

    @property
    def tied_columns(self) -> set[str]:
        return self.new_rows.tied_columns if self.new_rows else set()

    def logp_of_predictors(self) -> np.ndarray:
        snapshot = self.problem.snapshot
        return total_logp(snapshot, snapshot.logps_of_predictors(), self.variables)

    def for_groups(self, groups: str, kept: Collection[str] = ()) -> Self:
        require_choice("choice of groups", groups, GROUPS)
        if groups != "fitted":
            raise ModelError(
                f"groups={groups!r} needs a formula, to say which variables are group effects. For "
                "a group that the fit never saw, give the rows a new label."
            )
        return self

    def jointly(self, frames: Iterable[pd.DataFrame]) -> Self:
        names, fitted, novel = list(self.outcome.predictors), self.outcome.table, []
        for table in map(Table, frames):
            table.require(names)
            is_seen = [table.series(x).isin(fitted.series(x)) for x in names]
            novel.append(only(table.frame, names)[~np.all([np.ones(len(table)), *is_seen], axis=0)])
        context = pd.concat(novel).drop_duplicates()
        alone = replace(self, context=None)
        if context.empty or not alone.rows(context, "per trial").new_levels:
            return alone
        return replace(self, context=context)

    def rows(
        self, data: Any, purpose: Purpose = "prediction", only: str | None = None
    ) -> GraphRows:
        """For the purpose ``"parameter"``, the rows keep their trials and lose their bounds."""
        self.problem.snapshot.require_likelihood()
        new = None if data is None else Table(as_frame(data))
        if new is None or new.frame.equals(self.outcome.frame):
            rows = _rows_of(self.fitted[1])
        else:
            rows = self._new_rows(new, "prediction" if purpose == "parameter" else purpose)
        if purpose == "per trial" and "trials" in rows.arrays:
            return rows.replace(trials=np.ones_like(rows["trials"]))
        if purpose == "parameter":
            kept = {key: x for key, x in rows.arrays.items() if key in ("position", "trials", "y")}
            return replace(rows, arrays=kept)
        return rows

    def arguments(self, positions: np.ndarray, seed: int = 0) -> Arguments:
        rows = self.rows(None).take(positions)
        assert isinstance(rows.graph, FromFamily)
        return rows.graph.arguments(self.variables, rows, (seed, 0))

    def map[R](
        self,
        function: Callable[..., R],
        quantities: Sequence[Quantity],
        positions: np.ndarray | None = None,
        seed: int = 0,
    ) -> Iterator[R]:
        # A simulated mean is good enough only for a check, whose replicates share its noise.
        names = ["rough mean" if x == "mean" and not self.likelihood else x for x in quantities]
        return super().map(function, names, positions, seed)

    def evaluator(
        self, rows: Any, chosen: np.ndarray, quantities: Sequence[Quantity], seed: int
    ) -> BatchEvaluator:
        names = ["logp" if x == "held_out_logp" else x for x in quantities]
        if "logp" in names and not self.problem.snapshot.observed.rows_are_independent:
            raise ModelError(
                f"{self.outcome.name!r} is one multivariate observation, so its rows have no "
                "likelihoods of their own. Give what they share a variable, and observe each row "
                "given it."
            )
        rows = rows.take(chosen)
        if names != ["logp"] or not rows.new_levels:
            return rows.graph.evaluator(self.variables, rows, names, (seed, 0))
        total, slices = np.full((), -np.inf), batches(rows.size, len(self.flat))
        for stream in range(EFFECTS_AVERAGED):
            evaluate = rows.graph.evaluator(self.variables, rows, names, (seed, stream))
            total = np.logaddexp(total, gather(((x, evaluate(x, 0)[0]) for x in slices), rows.size))
        return lambda where, _: [total[:, where] - np.log(EFFECTS_AVERAGED)]

    def _new_rows(self, new: Table, purpose: Purpose) -> GraphRows:
        if self.new_rows is None:
            raise ModelError(
                "A fit from from_pymc knows only its fitted rows. To predict new rows, write a "
                "function that builds the model from a table, and fit pg.PyMCModel(build)."
            )
        count = len(new)
        if self.context is not None:
            new = Table(pd.concat([self.context, only(new.frame, self.outcome.predictors)]))
        extension, few = self.new_rows.extend(new, purpose), self.new_rows.draws
        graph = row_model(extension.observed, extension.inputs_from, few, self.likelihood)
        rows = _rows_of(graph).take(slice(-count, None))
        if purpose == "likelihood":
            require_possible(self.outcome, rows.arrays, new)
        return replace(rows, new_levels={key: x.labels for key, x in extension.new_levels.items()})


def _rows_of(graph: RowModel) -> GraphRows:
    return GraphRows(
        len(graph.positions), graph.arrays | {"position": graph.positions}, graph=graph
    )


def _pilot_draws(problem: GraphProblem, values: np.ndarray) -> dict[str, np.ndarray]:
    flat = values.reshape(-1, values.shape[-1])
    return split(flat[np.linspace(0, len(flat) - 1, PILOT_DRAWS).astype(int)], problem.shapes)


def _refit(recipe: Recipe, weights: np.ndarray, settings: Settings, seed: list[int]) -> Refit:
    samples = recipe.sample(settings, seed, weights=weights)
    free = split(samples.values, recipe.shapes)
    return Refit(GraphPosterior.of(recipe.snapshot, free, recipe.frame), samples.mixing)
