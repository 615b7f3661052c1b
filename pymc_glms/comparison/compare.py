"""Rank fits of the same rows, and average their predictions."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from pymc_glms import seeds
from pymc_glms._lazy import special
from pymc_glms.catalogue.registry import name_models
from pymc_glms.comparison.results import (
    KFoldResult,
    LooResult,
    Outcome,
    WaicResult,
    standard_error,
    totals,
)
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.fit import Fit
from pymc_glms.memory import require_memory
from pymc_glms.posterior.predict import Posterior

type Fits = Fit | Mapping[str, Fit] | Sequence[Fit]

_RESULTS = {"loo": LooResult, "waic": WaicResult, "kfold": KFoldResult}


def by_name(fits: Any, allowed: tuple[type, ...] = (Fit,)) -> dict[str, Any]:
    """A dict as it is. The members of a list are named after their catalogue entry or formula."""
    members = list(fits.values()) if isinstance(fits, Mapping) else fits
    members = list(members) if isinstance(members, list | tuple) else [members]
    if not members or not all(isinstance(member, allowed) for member in members):
        raise ModelError("Give a dict or a list of fits, such as {'poisson': model.fit()}.")
    if isinstance(fits, Mapping):
        return dict(fits)
    if all(isinstance(member, Fit) for member in members):
        return dict(zip(name_models([fit.model for fit in members]), members, strict=True))
    return {f"model {number}": member for number, member in enumerate(members, 1)}


def require_comparable(outcomes: Mapping[str, Outcome]) -> None:
    """Refuse fits that do not predict the same thing for the same rows."""
    (first, reference), *others = outcomes.items()
    for name, outcome in others:
        if reason := reference.difference(outcome):
            raise ModelError(f"{first!r} and {name!r} cannot be compared or averaged: {reason}.")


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
    require_choice("criterion", criterion, _RESULTS)
    named = by_name(fits, (Fit, *_RESULTS.values()))
    require_comparable(
        {n: x._outcome if isinstance(x, Fit) else x.outcome for n, x in named.items()}
    )
    if criterion == "waic":  # It refits nothing, so these have nothing to act on.
        options = {k: v for k, v in options.items() if k not in ("seed", "executor", "progress")}
    if criterion == "kfold":
        options["seed"] = seeds.settle(options.get("seed"))  # One seed gives them one split.
    results = {
        n: getattr(x, criterion)(**options) if isinstance(x, Fit) else x for n, x in named.items()
    }
    kinds = {kind for kind, cls in _RESULTS.items() for x in results.values() if isinstance(x, cls)}
    if len(kinds) > 1:
        raise ModelError(f"Results of different criteria cannot be compared: {sorted(kinds)}.")
    if (
        kinds == {"kfold"}
        and len({pd.factorize(x.folds)[0].tobytes() for x in results.values()}) > 1
    ):
        raise ModelError(
            "The folds were split differently. Use the same seed, or compare the fits."
        )
    table = pd.DataFrame(
        [[result.elpd, result.se, result.p] for result in results.values()],
        index=list(results),
        columns=["elpd", "se", "p"],
    )
    pointwise = np.array([result.elpd_i for result in results.values()])
    differences = pointwise - pointwise[table["elpd"].argmax()]
    table["elpd_diff"] = table["elpd"] - table["elpd"].max()
    table["dse"] = list(map(standard_error, differences))
    table["weight"] = _stacking_weights(pointwise)
    table.attrs["criterion"] = kinds.pop()
    return table.sort_values("elpd", ascending=False, kind="stable")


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
    quantity = "mean" if kind == "expected" else "random"
    return mix(named, model_weights(named, weights), data, quantity, seeds.settle(seed), draws)


def mix(
    named: Mapping[str, Fit],
    shares: dict[str, float],
    data: Any,
    quantity: str,
    seed: int,
    draws: int | None,
    **needs: Any,
) -> xr.DataArray:
    """Take each fit's share of the draws, and shuffle them together."""
    rng = np.random.default_rng(seed)
    smallest = min((fit._posterior for fit in named.values()), key=lambda x: len(x.flat))
    chains, length = smallest.thinned(draws).values.shape[:2]
    counts = np.diff(np.round(np.cumsum([0, *shares.values()]) * chains * length)).astype(int)
    parts = []
    for fit, count in zip(named.values(), counts, strict=True):
        problem, flat = fit._posterior.problem, fit._posterior.flat
        chosen = Posterior(problem, rng.choice(flat, max(count, 1), replace=False)[None])
        parts.append(
            chosen.labelled(chosen.rows(data, **needs), quantity, seeds.settle(rng))[0, :count]
        )
    require_memory(
        2 * sum(part.size for part in parts), "The average", "Ask for fewer with draws=."
    )
    mixed = np.concatenate(_aligned(parts))[rng.permutation(chains * length)]
    coords: dict[Any, Any] = {"chain": range(chains), "draw": range(length)}
    coords |= {dim: parts[0][dim].to_numpy() for dim in parts[0].dims[1:]}
    attrs = {key: value for part in parts for key, value in part.attrs.items()} | {
        "weights": shares
    }
    values = mixed.reshape(chains, length, *mixed.shape[1:])
    return xr.DataArray(values, coords, list(coords), parts[0].name, attrs)


def model_weights(fits: Mapping[str, Fit], weights: Any) -> dict[str, float]:
    """Weights that add up to one, in the order of `fits`."""
    require_comparable({name: fit._outcome for name, fit in fits.items()})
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
    shares = np.asarray(weights, dtype=float)
    if shares.shape != (len(fits),) or not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        raise ModelError(
            f"Give {len(fits)} weights, none negative and not all zero; not {weights}."
        )
    return dict(zip(fits, (shares / shares.sum()).tolist(), strict=True))


def _stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    if len(pointwise) == 1:
        return np.ones(1)
    # ArviZ exponentiates. Each row's maximum cancels from the weights, and the floor keeps the
    # optimiser's gradient finite where a weight reaches zero.
    shifted = np.maximum(pointwise - pointwise.max(axis=0), -25.0)
    results = {
        str(at): ELPDDataLOO(**totals(values, values, 1), warning=False, good_k=None)
        for at, values in enumerate(shifted)
    }
    with warnings.catch_warnings():
        # Its remarks on the ranking would describe the shifted values.
        warnings.simplefilter("ignore", UserWarning)
        table = arviz_stats.compare(results, method="stacking", round_to="none")
    weights = np.maximum(table.loc[list(results), "weight"].to_numpy(dtype=float), 0.0)
    return weights / weights.sum()


def _aligned(parts: list[xr.DataArray]) -> list[np.ndarray]:
    """The arrays with their categories in one order."""
    first = parts[0]
    for part in parts:
        if part.ndim != first.ndim or (
            part.ndim == 3 and set(part[part.dims[2]].values) != set(first[first.dims[2]].values)
        ):
            raise ModelError(
                "The fits' expected values are of different kinds. Use kind='predict'."
            )
    if first.ndim == 3:
        parts = [part.sel({part.dims[2]: first[first.dims[2]].to_numpy()}) for part in parts]
    return [part.to_numpy() for part in parts]
