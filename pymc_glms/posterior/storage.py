"""A fit as one NetCDF file. docs/guides/saved-fits.md describes the format."""

import json
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms import __version__, priors
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, require_choice
from pymc_glms.files import write_atomically
from pymc_glms.fit import Fit
from pymc_glms.glm import GLM
from pymc_glms.graph.naming import Names
from pymc_glms.posterior.tables import to_datatree
from pymc_glms.sampling.diagnostics import Mixing
from pymc_glms.sampling.sample import Samples
from pymc_glms.sampling.settings import Settings

FORMAT = 1


def save_fit(fit: Fit, path: str | Path) -> None:
    """Write the draws, the model's description and the columns that it uses."""
    problem, model = fit._posterior.problem, fit.model
    table, used = Table(fit._frame), problem.design.columns
    stored = [_store_column(table, name) for name in table.names if name in used]
    names = np.array(problem.layout.names)
    description = {
        "package_version": __version__,
        "formulas": model.formulas,
        "family": model.family,
        "link": model.link,
        "center": model.center,
        "priors_given": {key: _store_prior(prior) for key, prior in model.priors.items()},
        "priors_inherited": sorted(model._inherited),
        "priors_in_force": dict(
            zip(problem.layout.names, map(_store_prior, problem.priors), strict=False)
        ),
        "variables": {x.name: names[x.positions.ravel()].tolist() for x in Names(problem).reported},
        "columns": [entry for entry, _ in stored],
        "settings": asdict(fit._settings),
        "attempts": fit._samples.attempts,
        "seed": fit._seed,
        "dropped_rows": fit._dropped,
    }
    tree = to_datatree(problem, fit._samples)
    tree["model_data"] = xr.Dataset({f"column_{i}": ("row", x) for i, (_, x) in enumerate(stored)})
    tree.attrs = {"pymc_glms_format": FORMAT, "pymc_glms_description": json.dumps(description)}
    checksums = {
        node.path: {name: {"fletcher32": True} for name in node.data_vars} for node in tree.leaves
    }
    write_atomically(path, tree.to_netcdf(engine="h5netcdf", encoding=checksums))


def load_fit(path: str | Path) -> Fit:
    """Open a fit that :meth:`Fit.save` wrote. No code from the file is run.

    Parameters
    ----------
    path
        The NetCDF file.

    Returns
    -------
    Fit
        Its data holds only the columns that the model uses.

    Raises
    ------
    DataError
        The file is damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.get_model("roaches.poisson").fit(seed=1).save("roaches.nc")
    >>> pg.load_fit("roaches.nc").model.family
    'poisson'
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", decode_cf=False) as opened:
                tree = opened.load()
        except Exception as error:
            raise DataError(
                f"{path} is truncated, damaged or not a NetCDF file: {error}"
            ) from error
    version = tree.attrs.get("pymc_glms_format")
    if not isinstance(version, int | np.integer):
        raise DataError(f"{path} is a NetCDF file, but not a fit saved by pymc_glms.")
    if version > FORMAT:
        raise DataError(
            f"{path} has format {version}, newer than this version of pymc_glms reads "
            f"(format {FORMAT}). Upgrade the package."
        )
    try:
        return _restore(tree)
    except ModelError as error:
        hint = "A family of your own must be registered before the file is loaded."
        raise ModelError(
            f"{path} describes a model that cannot be built: {error} {hint}"
        ) from error
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"{path} is damaged: its contents do not fit together ({error!r})."
        ) from error


def _restore(tree: xr.DataTree) -> Fit:
    described = json.loads(tree.attrs["pymc_glms_description"])
    frame = pd.DataFrame(
        {
            entry["name"]: _load_column(entry, tree["model_data"][f"column_{i}"].to_numpy())
            for i, entry in enumerate(described["columns"])
        }
    )
    model = GLM(
        *described["formulas"],
        family=described["family"],
        link=described["link"],
        priors={key: _load_prior(prior) for key, prior in described["priors_given"].items()},
        data=frame,
        center=described["center"],
    )._changed(_inherited=frozenset(described["priors_inherited"]))
    problem = model._bind(frame)
    layout = problem.layout
    # The stored numbers win, so that a change to the default rule never changes an old fit.
    in_force = (
        _load_prior(described["priors_in_force"][n]) for n in layout.names[: layout.n_summary]
    )
    problem = replace(problem, priors=tuple(in_force))
    draws: dict[str, np.ndarray] = {}
    for variable, names in described["variables"].items():
        array = tree["posterior"][variable].to_numpy()
        draws |= dict(
            zip(names, np.moveaxis(array.reshape(*array.shape[:2], -1), -1, 0), strict=True)
        )
    values = np.stack([draws[name] for name in layout.names], axis=-1)
    statistics = {str(name): x.to_numpy() for name, x in tree["sample_stats"].data_vars.items()}
    statistics["diverging"] = statistics["diverging"].astype(bool)
    mixing = Mixing.of(values, statistics["diverging"])
    samples = Samples(values, statistics, mixing, tuple(described["attempts"]))
    settings = Settings(**described["settings"])
    return Fit(
        model, frame, problem, samples, settings, described["seed"], described["dropped_rows"]
    )


def _store_prior(prior: priors.Prior) -> list[Any]:
    return [type(prior).__name__, *astuple(prior)]


def _load_prior(stored: list[Any]) -> priors.Prior:
    require_choice("prior", stored[0], priors.__all__)
    return getattr(priors, stored[0])(*stored[1:])


def _store_column(table: Table, name: str) -> tuple[dict[str, Any], np.ndarray]:
    series = table.series(name)
    if pd.api.types.is_numeric_dtype(series) and series.dtype.kind in "biuf":
        values = np.array(series.to_numpy(getattr(series.dtype, "numpy_dtype", series.dtype)))
        stored = values.astype({"b": np.int8, "f": np.float64}.get(values.dtype.kind, values.dtype))
        return {"name": name, "dtype": values.dtype.name}, stored
    factor = table.factor(name)
    kind = {"categorical": factor.declared, "ordered": factor.ordered}
    return {"name": name, "levels": factor.levels, **kind}, factor.codes


def _load_column(entry: dict[str, Any], stored: np.ndarray) -> Any:
    if "levels" not in entry:
        return stored.astype(entry["dtype"])
    if entry["categorical"]:
        return pd.Categorical.from_codes(stored, entry["levels"], entry["ordered"])
    return pd.Index(entry["levels"]).take(stored)
