"""From a saved file to a fit."""

from pathlib import Path
from typing import Any

import xarray as xr

from pymc_glms.api.fit import Fit
from pymc_glms.api.glm import from_description
from pymc_glms.api.pymc_model import PyMCModel, with_rows
from pymc_glms.api.registry import entries
from pymc_glms.errors import DataError, ModelError
from pymc_glms.storage.files import HANDWRITTEN_KEY, read_tree, restore


def load_fit(path: str | Path, model: PyMCModel | None = None) -> Any:
    """Open a fit that :meth:`Fit.save` wrote. No code from the file is run.

    Parameters
    ----------
    path
        The NetCDF file.
    model
        The `PyMCModel` that was fitted, unless it is an entry of the catalogue. A fit of a `GLM`
        needs none.

    Returns
    -------
    Fit
        Its data holds only the columns that the model uses.

    Raises
    ------
    DataError
        The file is damaged, is not a saved fit, or has a newer format.
    ModelError
        `model` is missing, or is not the one that was fitted.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.get_model("roaches.poisson").fit(seed=1).save("roaches.nc")
    >>> pg.load_fit("roaches.nc").model.family
    'poisson'
    """
    tree = read_tree(path)
    if HANDWRITTEN_KEY in tree.attrs:
        return _load_handwritten(tree, path, model)
    if model is not None:
        raise ModelError(f"{path} is the fit of a formula, and holds its model. Leave out model=.")
    record = restore(tree, path)
    return Fit(from_description(record.description), record)


def _load_handwritten(tree: xr.DataTree, path: str | Path, model: Any) -> Any:
    from pymc_glms.storage.handwritten_fits import restore_handwritten, was_fitted_with

    offered = [x.model for x in entries()] if model is None else [model]
    candidates = (x for x in offered if isinstance(x, PyMCModel))
    try:
        found = next((x for x in candidates if was_fitted_with(tree, x.function)), None)
        record = restore_handwritten(tree, found.function) if found else None
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise DataError(f"{path} is damaged: its contents do not fit together.") from error
    if found is None or record is None:
        if isinstance(model, PyMCModel):
            raise ModelError(f"{path} was fitted with another model than {model!r}.")
        raise ModelError(
            f"{path} is the fit of a PyMCModel, and a file holds no code. Pass that PyMCModel as "
            "model=, or import the module that registers it."
        )
    return Fit(with_rows(found, record.outcome.frame, is_own=record.is_own), record)
