"""A function that builds a PyMC model from a table, as a member of the catalogue."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_glms._support import seeds
from pymc_glms.api.glm import data_source
from pymc_glms.design.table import as_frame
from pymc_glms.errors import DataError, ModelError, require_count
from pymc_glms.handwritten.source import source_of
from pymc_glms.sampling.settings import Settings

# These, and the imports inside methods, wait until they are needed only because they are slow.
if TYPE_CHECKING:
    import xarray as xr

    from pymc_glms.api.fit import Fit
    from pymc_glms.api.job import Job
    from pymc_glms.handwritten.posterior import GraphPosterior
    from pymc_glms.handwritten.recipe import Recipe


class PyMCModel:
    """Any PyMC model, as a function from a table to a ``pm.Model``.

    It stands wherever a `GLM` does: in the catalogue, on the command line and in :func:`fit_many`.

    Parameters
    ----------
    build
        Takes a DataFrame, and returns a model with one observed variable that has a value for each
        row. It is called again for new rows, so it must give the same model for the same table.
    data
        The model's own rows: a table, the name of a dataset, or a function that returns a table.

    Examples
    --------
    >>> import pymc as pm, pymc_glms as pg
    >>> def build(data):
    ...     with pm.Model() as model:
    ...         pm.Binomial("y", data["n"], pm.Beta("p", 1, 1), observed=data["y"])
    ...     return model
    >>> pg.PyMCModel(build, data="basketball").build().free_RVs
    [p]
    """

    def __init__(self, build: Callable[[pd.DataFrame], Any], data: Any = None) -> None:
        if not callable(build):
            raise ModelError(
                f"PyMCModel takes a function from a table to a pm.Model, not a "
                f"{type(build).__name__}. For a model that is already sampled, use pg.from_pymc."
            )
        self._build, self._source = build, data_source(data)
        self._origin = self

    @property
    def function(self) -> Callable[[pd.DataFrame], Any]:
        """The function that it was given."""
        return self._build

    @property
    def origin(self) -> PyMCModel:
        """For a fit's model, the one whose own rows were fitted; otherwise the model itself."""
        return self._origin

    @property
    def data(self) -> pd.DataFrame | None:
        """The model's own rows, as a fresh DataFrame; None if it has none."""
        return None if self._source is None else self._frame(None)

    def build(self, data: Any = None, *, dropna: bool = False) -> Any:
        """Call the function on a table.

        Parameters
        ----------
        data, dropna
            As for `fit`.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> from pymc_glms.models import boxes
        >>> boxes.strategies.build().free_RVs
        [share]
        """
        from pymc_glms.handwritten.columns import run_build

        return run_build(
            self._build, bind_rows(self, data, dropna).frame if dropna else self._frame(data)
        )

    def fit(
        self,
        data: Any = None,
        *,
        seed: seeds.Seed = None,
        progress: bool = True,
        dropna: bool = False,
        **settings: Any,
    ) -> Fit[PyMCModel]:
        """Sample the posterior, with the search for its mode and the retries of :meth:`GLM.fit`.

        Parameters
        ----------
        data, seed, progress, **settings
            As for :meth:`GLM.fit`, such as ``draws=2000`` or ``prior_only=True``.
        dropna
            Drop rows that lack a value in a column that the function reads.

        Returns
        -------
        Fit

        Examples
        --------
        >>> from pymc_glms.models import boxes
        >>> round(float(boxes.strategies.fit(seed=1).summary().loc["share[2]", "mean"]), 2)
        0.14
        """
        job = prepare_handwritten(self, data, dropna, Settings.of(settings), seeds.settle(seed))
        return job.run(progress)

    def prior_predictive(
        self, data: Any = None, draws: int = 500, seed: seeds.Seed = None
    ) -> xr.DataArray:
        """Simulate outcomes from the priors alone.

        Parameters
        ----------
        data, draws, seed
            The table, how many datasets to simulate, and the seed.

        Returns
        -------
        xarray.DataArray
            With dims ``(chain, draw, obs)`` and one chain.

        Raises
        ------
        ModelError
            Some prior is flat, or is a ``pm.Potential``.

        Examples
        --------
        >>> from pymc_glms.models import boxes
        >>> boxes.strategies.prior_predictive(draws=100, seed=1).shape
        (1, 100, 629)
        """
        require_count("draws", draws)
        settled = seeds.settle(seed)
        prior = prior_of(self, data, draws, np.random.default_rng([settled, 1]))
        return prior.labelled(prior.rows(None), "random", settled)

    def code(self, data: Any = None) -> str:
        """Give the function's own source, with the imports and helpers that it uses.

        Parameters
        ----------
        data
            Not used, since the source is the same for any table.

        Returns
        -------
        str
            Source that defines ``build(data)``.

        Examples
        --------
        >>> from pymc_glms.models import kline
        >>> "pm.MvNormal(" in kline.spatial.code()
        True
        """
        return source_of(self._build)

    def __repr__(self) -> str:
        return f"PyMCModel({getattr(self._build, '__name__', self._build)})"

    def _frame(self, data: Any) -> pd.DataFrame:
        if data is None and self._source is None:
            raise DataError("This model has no data of its own. Pass data=.")
        if data is None:
            data = self._source() if callable(self._source) else self._source
        return as_frame(data)


def bind_rows(model: PyMCModel, data: Any, dropna: bool = False) -> Recipe:
    """Check a table, or the model's own, against the model."""
    from pymc_glms.handwritten.recipe import bind

    return bind(model.function, model._frame(data), dropna)


def prior_of(model: PyMCModel, data: Any, count: int, rng: np.random.Generator) -> GraphPosterior:
    """Draws from the priors, as one chain that can predict as a fit does."""
    from pymc_glms.handwritten.posterior import GraphPosterior

    recipe = bind_rows(model, data)
    return GraphPosterior.of_recipe(recipe, recipe.draw_from_priors(count, rng)[None])


def prepare_handwritten(
    model: PyMCModel, data: Any, dropna: bool, settings: Settings, seed: int
) -> Job[PyMCModel]:
    """Check all that needs no compiling, and tie the model to the fitted rows."""
    from pymc_glms.api.job import Job
    from pymc_glms.handwritten.record import GraphRecord

    recipe = bind_rows(model, data, dropna)
    is_own = data is None and not recipe.left_out
    record = partial(GraphRecord.of_recipe, recipe, settings=settings, seed=seed, is_own=is_own)
    tied = with_rows(model, recipe.frame, is_own=is_own)
    return Job(tied, settings, seed, recipe.sample, recipe.draw_from_priors, record)


def with_rows(model: PyMCModel, frame: pd.DataFrame, *, is_own: bool) -> PyMCModel:
    """A fit's model, whose data is the fitted rows."""
    fitted = PyMCModel(model.function, frame)
    if is_own:
        fitted._origin = model.origin
    return fitted
