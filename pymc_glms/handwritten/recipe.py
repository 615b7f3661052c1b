"""A function that builds a model, with the rows that it is fitted to."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support import graphs
from pymc_glms._support.progress import Progress
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, warn
from pymc_glms.handwritten.columns import (
    Build,
    Columns,
    only,
    read_columns,
    run_build,
    used_columns,
)
from pymc_glms.handwritten.groups import Groups
from pymc_glms.handwritten.priors import draw_from_priors
from pymc_glms.handwritten.problem import GraphProblem, joined
from pymc_glms.handwritten.snapshot import Snapshot, shapes_of, take_snapshot
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.general import GraphDensity
from pymc_glms.sampling.model_graph import ModelGraph
from pymc_glms.sampling.sample import sample_density
from pymc_glms.sampling.settings import Settings

_REMEDY = "Fill them in, or pass dropna=True."


@dataclass(frozen=True)
class Recipe:
    """All that is needed to build the model again, in this process or in another.

    Attributes
    ----------
    frame, used
        The fitted rows, and the columns that `build` reads.
    left_out
        The positions, in the caller's table, of the rows that ``dropna`` took.
    """

    build: Build
    frame: pd.DataFrame
    used: tuple[str, ...]
    left_out: tuple[int, ...] = ()

    def __reduce__(self) -> Any:
        return Recipe, (self.build, only(self.frame, self.used), self.used, self.left_out)

    @cached_property
    def model(self) -> Any:
        """The ``pm.Model``, which nobody else holds."""
        return run_build(self.build, only(self.frame, self.used))

    @cached_property
    def snapshot(self) -> Snapshot:
        """Of that model."""
        return take_snapshot(self.model)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of its free variables."""
        return shapes_of(self.model)

    @cached_property
    def columns(self) -> Columns:
        """What it makes of each column."""
        return read_columns(self.build, only(self.frame, self.used), self.snapshot)

    @cached_property
    def groups(self) -> Groups:
        """Which predictors it reads once for each group."""
        return Groups(self.build, only(self.frame, self.used), self.columns)

    def sample(
        self,
        settings: Settings,
        seed: Any,
        progress: Progress | None = None,
        weights: np.ndarray | None = None,
    ) -> Samples:
        """The free variables, end to end. `weights` are the powers of the rows' likelihoods."""
        if progress:
            progress.describe("Compiling")
        with graphs.building():  # Refits in other threads wait, and do not compile it too.
            density, guesses = self._density
        names = GraphProblem(self.snapshot, self.shapes).parameter_names
        density = density if weights is None else density.with_rows(weights)
        return sample_density(density, guesses, names, settings, seed, progress)

    def draw_from_priors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The free variables end to end, as (draw, parameter)."""
        return joined(draw_from_priors(self.model, self.snapshot, count, rng), 1)

    @cached_property
    def _density(self) -> tuple[GraphDensity, list[np.ndarray]]:
        density = GraphDensity(self.model, ModelGraph(self.model, self.snapshot.name))
        return density, density.guesses()


def bind(build: Build, frame: pd.DataFrame, dropna: bool) -> Recipe:
    """Check a table against a function that builds a model."""
    if not len(frame):
        raise DataError("The data has no rows.")
    try:
        used = used_columns(build, frame.ffill().bfill())
    except KeyError as error:
        Table(frame).require(map(str, error.args[:1]))
        raise
    if not used:
        raise ModelError(
            "build reads no column of the table that it is given, so it would fit the same model "
            "to any data. It probably reads a global table. Take every column from its argument."
        )
    table = Table(frame)
    gaps = {name: table.series(name).isna().to_numpy() for name in used}
    gaps = {name: flags for name, flags in gaps.items() if flags.any()}
    recipe = Recipe(build, frame, used)
    if gaps and dropna:
        lacking = np.any(list(gaps.values()), axis=0)
        if lacking.all():
            table.require_complete(list(gaps), "No row has them all.")
        warn(f"Dropped {table.rows(lacking)} for missing values in {', '.join(map(repr, gaps))}.")
        recipe = Recipe(build, frame[~lacking], used, tuple(np.flatnonzero(lacking).tolist()))
    elif gaps and not _models_gaps(recipe, list(gaps)):
        table.require_complete(list(gaps), _REMEDY)
    require_table_order(recipe.snapshot, Table(recipe.frame), recipe.columns.outcomes)
    return recipe


def _models_gaps(recipe: Recipe, names: list[str]) -> bool:
    """Whether `build` copes with the missing numbers, as a model that imputes them does."""
    if any(Table(recipe.frame).series(name).dtype.kind != "f" for name in names):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            has_every_row = recipe.snapshot.n_rows == len(recipe.frame)
            return has_every_row and all(map(np.isfinite, recipe.model.point_logps().values()))
    except Exception:  # Whatever the function raises, the gaps are the likely cause.
        return False


def require_table_order(snapshot: Snapshot, table: Table, outcomes: tuple[str, ...]) -> None:
    """Refuse a model whose observations are not the table's rows, one for one and as they are."""
    observed = snapshot.observed.arrays["y"]
    if len(observed) != len(table):
        raise DataError(
            f"The table has {len(table):,} rows, and {snapshot.name!r} has {len(observed):,}. "
            "The model must observe one outcome for each row, so select the rows before build."
        )
    for name in outcomes:
        if observed.ndim > 1 or table.series(name).dtype.kind not in "iuf":
            continue
        values = table.numbers(name)
        if np.array_equal(values, observed):
            continue
        if np.array_equal(np.sort(values), np.sort(observed)):
            raise DataError(
                f"{snapshot.name!r} has the values of {name!r} in another order. Sort the table "
                "before build, and not in it."
            )
        if np.array_equal(np.trunc(values), observed):
            raise DataError(
                f"{name!r} must hold whole numbers, and PyMC would cut those in "
                f"{table.rows(values != observed)}."
            )
