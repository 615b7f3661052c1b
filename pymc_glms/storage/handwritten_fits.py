"""Write and read the fit of a ``PyMCModel``. The file holds its draws and columns, and no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._version import __version__
from pymc_glms.errors import ModelError
from pymc_glms.handwritten.columns import Build, run_build
from pymc_glms.handwritten.posterior import GraphPosterior
from pymc_glms.handwritten.problem import joined
from pymc_glms.handwritten.provenance import log_density, read_posterior
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.record import GraphRecord
from pymc_glms.posterior.datatree import to_datatree
from pymc_glms.storage.columns import decode_frame, encode_column
from pymc_glms.storage.files import HANDWRITTEN_KEY, write_tree
from pymc_glms.storage.schema import decode, encode

_DRAWS_COMPARED = 3


def save_handwritten(record: GraphRecord, path: str | Path) -> None:
    """With a sample of the log density, by which the model is known again."""
    draws, recipe = record.draws, record.draws.recipe
    if recipe is None:
        raise ModelError(
            "A fit from from_pymc cannot be saved. Save its idata with to_netcdf, or make the "
            "model a pg.PyMCModel."
        )
    stored = [encode_column(draws.outcome.table, name) for name in recipe.used]
    description = {
        "package_version": __version__,
        "has_own_rows": record.is_own,
        "rows": len(recipe.frame),
        "columns": [column for column, _ in stored],
        "log_density_sample": _density_sample(recipe.model, draws.variables),
        "settings": encode(record.settings),
        "attempts": record.samples.attempts,
        "findings": record.samples.findings,
        "seed": record.seed,
        "left_out": recipe.left_out,
    }
    tree = to_datatree(draws.problem, draws.values, record.samples.statistics)
    tree = tree.map_over_datasets(_with_plain_labels)
    tree["model_data"] = xr.Dataset({f"column_{i}": ("row", x) for i, (_, x) in enumerate(stored)})
    tree.attrs = {HANDWRITTEN_KEY: json.dumps(description)}
    if not was_fitted_with(tree, recipe.build):
        raise ModelError(
            "A file keeps only the table's columns, and build makes another model from those. If "
            "it reads the table's index, make that a column with reset_index()."
        )
    write_tree(tree, path)


def was_fitted_with(tree: xr.DataTree, build: Build) -> bool:
    """Whether a function builds the very model that was fitted, priors included."""
    described = json.loads(tree.attrs[HANDWRITTEN_KEY])
    frame, posterior = decode_frame(tree, described), tree["posterior"].data_vars
    variables = {str(name): x.to_numpy().reshape(-1, *x.shape[2:]) for name, x in posterior.items()}
    try:
        found = _density_sample(run_build(build, frame), variables)
    except Exception:  # Another function may need other columns, or other variables.
        return False
    return np.allclose(found, described["log_density_sample"], rtol=1e-9, atol=1e-6)


def restore_handwritten(tree: xr.DataTree, build: Build) -> GraphRecord:
    """With the function that it `was_fitted_with`."""
    described = json.loads(tree.attrs[HANDWRITTEN_KEY])
    frame, posterior = decode_frame(tree, described), tree["posterior"].to_dataset()
    recipe = Recipe(build, frame, tuple(frame.columns), tuple(described["left_out"]))
    free = read_posterior(posterior, recipe.snapshot, recipe.shapes)
    draws = GraphPosterior.of_recipe(recipe, joined(free.values(), 2))
    statistics = {str(name): x.to_numpy() for name, x in tree["sample_stats"].data_vars.items()}
    return GraphRecord.of(
        draws,
        statistics,
        tuple(described["attempts"]),
        tuple(described["findings"]),
        settings=decode(described["settings"]),
        seed=described["seed"],
        is_own=described["has_own_rows"],
    )


def _with_plain_labels(group: xr.Dataset) -> xr.Dataset:
    """NetCDF holds only numbers and text, and loading takes the labels from the model."""
    unfit = {dim: x for dim, x in group.indexes.items() if x.dtype.kind not in "iuf"}
    return group.assign_coords({dim: list(map(str, x)) for dim, x in unfit.items()})


def _density_sample(model: Any, variables: dict[str, np.ndarray]) -> list[float]:
    return log_density(model, {x: y[:_DRAWS_COMPARED] for x, y in variables.items()}).tolist()
