"""Rank fits of the same rows, and average their predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support import seeds
from pymc_glms._support.lazy import special
from pymc_glms.api.base import Results
from pymc_glms.api.fit import Fit
from pymc_glms.api.glm import GLM
from pymc_glms.api.pymc_model import PyMCModel
from pymc_glms.api.registry import name_models
from pymc_glms.comparison.blend import mix
from pymc_glms.comparison.ranking import rank
from pymc_glms.comparison.results import KINDS, KFoldResult
from pymc_glms.comparison.sameness import require_comparable
from pymc_glms.comparison.splitting import one_split
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.posterior.draws import CANNOT_REFIT, Draws

type Fits = Fit | Mapping[str, Fit] | Sequence[Fit]

_SPLIT = ("k", "stratify", "group", "folds")
_OPTIONS = {
    "loo": ("repair", "max_repairs", "seed", "executor", "progress"),
    "waic": ("seed", "executor", "progress"),
    "kfold": (*_SPLIT, "seed", "executor", "progress"),
}


def by_name(fits: Any, allowed: tuple[type, ...] = (Results,)) -> dict[str, Any]:
    """A dict as it is. The members of a list are named after their catalogue entry or formula."""
    members = list(fits.values()) if isinstance(fits, Mapping) else fits
    members = list(members) if isinstance(members, list | tuple) else [members]
    if not members:
        raise ModelError("There are no fits to use. Give at least one.")
    for member in members:
        if isinstance(member, GLM | PyMCModel):
            raise ModelError(f"{member!r} has not been fitted. Call its fit(), or use pg.fit_many.")
        if not isinstance(member, allowed):
            raise ModelError(
                "This takes fits, as from model.fit() or pg.from_pymc, not a "
                f"{type(member).__name__}."
            )
    if isinstance(fits, Mapping):
        return dict(fits)
    # A score has no model to be named after, and neither has a bare ``pm.Model``.
    models = {
        at: x.model for at, x in enumerate(members) if hasattr(getattr(x, "model", None), "fit")
    }
    names = dict(zip(models, name_models(list(models.values())), strict=True))
    return {names.get(at, f"model {at + 1}"): x for at, x in enumerate(members)}


def compare(fits: Any, criterion: str = "loo", **options: Any) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict.

    Parameters
    ----------
    fits
        A dict or a list of fits, or of the results of their ``loo``, ``waic`` or ``kfold``.
    criterion
        ``"loo"`` (repaired), ``"waic"`` or ``"kfold"`` (the same folds for all).
    **options
        For that method of each fit, such as ``k=5`` or ``executor=``.

    Returns
    -------
    pandas.DataFrame
        Best first, unrounded: ``elpd``, ``se``, ``p``, ``elpd_diff`` from the best, its standard
        error ``dse``, and the stacking ``weight``.

    Raises
    ------
    ModelError
        The fits differ in outcome, rows or folds, or one has a density and another a probability.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.compare(pg.fit_many(["m10.12", "m10.14"], seed=1)).index[0]
    'kline.population'
    """
    if isinstance(criterion, (Fit, *KINDS.values())):
        raise ModelError("Give the fits in one list or dict, as in pg.compare([one, another]).")
    require_choice("criterion", criterion, KINDS)
    for name in options:
        require_choice(f"option for {criterion}", name, _OPTIONS[criterion])
    named = by_name(fits, (Fit, *KINDS.values()))
    unscored = {name: x for name, x in named.items() if isinstance(x, Fit)}
    require_comparable(
        {n: x.record.outcome if n in unscored else x.outcome for n, x in named.items()}
    )
    if criterion == "waic":  # It refits nothing, so its options have nothing to act on.
        options = {}
    if criterion == "kfold":
        if any(x.pointwise.draws.refitter is None for x in unscored.values()):
            raise ModelError(f"{CANNOT_REFIT} Or use criterion='loo'.")
        options["seed"] = seed = seeds.settle(options.get("seed"))
        outcomes = [x.record.outcome for x in unscored.values()]
        scored = [x for x in named.values() if isinstance(x, KFoldResult)]
        split = {name: options.pop(name) for name in _SPLIT if name in options}
        options |= one_split(outcomes, scored, seed, split)
    return rank(named | {name: getattr(x, criterion)(**options) for name, x in unscored.items()})


def average(
    fits: Fits,
    data: Any = None,
    weights: str | Mapping[str, float] | Sequence[float] = "stacking",
    kind: str = "expected",
    seed: seeds.Seed = None,
    *,
    draws: int | None = None,
) -> xr.DataArray:
    """Mix the draws of several fits, each in proportion to its weight.

    Parameters
    ----------
    fits
        A dict or a list of fits of the same rows.
    data
        The rows to predict. The default is the fitted rows.
    weights
        ``"stacking"``; ``"waic"`` or ``"loo"``, proportional to ``exp(elpd)``; or numbers, by name
        or in order.
    kind
        ``"expected"`` or ``"predict"``.
    seed, draws
        The seed, and how many draws to give in all.

    Returns
    -------
    xarray.DataArray
        With dims ``(chain, draw, obs)``, and the weights in its ``weights`` attribute.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.average(pg.fit_many(["m10.11", "m10.12"], seed=1), weights=[3, 1], seed=1).shape
    (4, 1000, 10)
    """
    require_choice("kind", kind, ("expected", "predict"))
    named = by_name(fits)
    shares, quantity = model_weights(named, weights), "mean" if kind == "expected" else "random"

    def predict(posterior: Draws, own_seed: int) -> xr.DataArray:
        return posterior.labelled(posterior.rows(data), quantity, own_seed)

    posteriors = [fit.record.draws_for(data) for fit in named.values()]
    mixed = mix(
        posteriors,
        list(shares.values()),
        predict,
        seeds.settle(seed),
        draws,
        is_mean=kind == "expected",
    )
    return mixed.assign_attrs(weights=shares)


def model_weights(fits: Mapping[str, Fit], weights: Any) -> dict[str, float]:
    """Weights that add up to one, in the order of `fits`."""
    require_comparable({name: fit.record.outcome for name, fit in fits.items()})
    if isinstance(weights, str):
        require_choice("weights", weights, ("stacking", "waic", "loo"))
        if len(fits) == 1:
            return dict.fromkeys(fits, 1.0)
        table = compare(fits, "waic" if weights == "waic" else "loo").loc[list(fits)]
        weights = (
            table["weight"] if weights == "stacking" else special.softmax(table["elpd"].to_numpy())
        )
    if isinstance(weights, Mapping | pd.Series):
        if set(dict(weights)) != set(fits):
            raise ModelError(f"The weights must be named {list(fits)}, not {list(dict(weights))}.")
        weights = [weights[name] for name in fits]
    shares = pd.to_numeric(np.ravel(weights), errors="coerce").astype(float)
    if shares.shape != (len(fits),) or not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        raise ModelError(
            f"Give {len(fits)} weights, none negative and not all zero; not {weights}."
        )
    return dict(zip(fits, (shares / shares.sum()).tolist(), strict=True))
