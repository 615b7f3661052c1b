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
    ColumnUses,
    data_if_built,
    only,
    read_roles,
    reordered,
    run_build,
    used_columns,
)
from pymc_glms.handwritten.model_data import ModelData
from pymc_glms.handwritten.priors import draw_from_priors
from pymc_glms.handwritten.problem import GraphProblem, joined
from pymc_glms.handwritten.snapshot import Snapshot, shapes_of, take_snapshot
from pymc_glms.handwritten.tensors import ByDraw
from pymc_glms.sampling import paths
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
    def data(self) -> ModelData:
        """The arrays that it was built from."""
        return ModelData.of(self.snapshot)

    @cached_property
    def roles(self) -> ColumnUses:
        """What it makes of each column."""
        return read_roles(self.build, only(self.frame, self.used), self.data)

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
        paths.accelerate(density)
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
    require_table_order(recipe.snapshot, Table(recipe.frame), recipe.roles.outcomes)
    if not used or _holds_other_rows(recipe):
        raise ModelError(
            "build has values for each row that do not come from the table that it is given, so "
            "they would not follow that table's rows. It probably reads a global table. Take every "
            "column from its argument."
        )
    return recipe


def _holds_other_rows(recipe: Recipe) -> bool:
    """Whether some array follows neither the table's order nor its length.

    A lag, or a trend in the row's position, does not follow the order, but may still be fitted.
    """
    frame, size = only(recipe.frame, recipe.used), len(recipe.frame)
    order = np.random.default_rng(0).permutation(size)
    if (shuffled := data_if_built(recipe.build, reordered(frame, order))) is None:
        return False
    data, moved = recipe.data, recipe.data.changes(shuffled)
    stuck = data.not_shuffled(shuffled, order)
    # A prior may have a value for each row too.
    stuck |= {key for key, x in data.arrays.items() if size in x.shape and np.ptp(1.0 * x)} - moved
    if stuck & data.by_row:
        return not _fits_length(recipe, 2 * size)
    return bool(stuck) and not _fits_length(recipe, size - 1) and not _fits_length(recipe, 2 * size)


def _fits_length(recipe: Recipe, length: int) -> bool:
    """Whether the table, cut or repeated to this length, gives a model of just that many rows."""
    size = len(recipe.frame)
    other = Recipe(recipe.build, reordered(recipe.frame, np.arange(length) % size), recipe.used)
    try:
        with warnings.catch_warnings(action="ignore"):
            point = {name: np.full((1, *shape), 0.5) for name, shape in other.shapes.items()}
            inputs = other.snapshot.inputs_from(point)
            found = ByDraw(other.snapshot.observed.parameters, inputs)(inputs)
    except Exception:  # Such as the two lengths meeting in a sum.
        return False
    # pandas fills a column that is too short with missing values.
    gaps, new_gaps = (
        {k for k, x in y.data.arrays.items() if pd.isna(x).any()} for y in (recipe, other)
    )
    is_whole = other.snapshot.n_rows == length and new_gaps <= gaps
    return is_whole and all(x.shape[1:2] != (size,) for x in found)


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
