"""The draws as ArviZ's DataTree, under the names of the built model's variables."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms._support.memory import require_memory
from pymc_glms._version import __version__
from pymc_glms.errors import DataError, ModelError, warn
from pymc_glms.parts.base import NamedDraws
from pymc_glms.posterior.draws import BoundModel, Draws, thin
from pymc_glms.posterior.record import Record

SAMPLED = ("chain", "draw")


def to_datatree(
    problem: BoundModel, values: np.ndarray, statistics: Mapping[str, np.ndarray]
) -> xr.DataTree:
    """The posterior, the sampler's statistics and the observed data."""
    named = problem.names
    groups: dict[str, NamedDraws] = {
        "posterior": _by_draw(problem.to_variables(values)),
        "sample_stats": {name: (SAMPLED, x.copy()) for name, x in statistics.items()},
        "observed_data": {named.response: (named.response_dims, problem.observed)},
    }
    return xr.DataTree.from_dict({name: _dataset(problem, x) for name, x in groups.items()})


def to_arviz(
    record: Record, log_likelihood: bool, predictive: bool, seed: int, draws: int | None
) -> xr.DataTree:
    """With the groups that ArviZ's LOO, predictive plots and prior checks need."""
    posterior, problem = record.pooled.thinned(draws), record.pooled.problem
    statistics = {name: thin(x, draws) for name, x in record.samples.statistics.items()}
    tree = to_datatree(problem, posterior.values, statistics)

    log_likelihood = log_likelihood and not record.why_unscored
    if predictive and posterior.outcome.is_censored:
        warn(
            "There is no posterior_predictive group, since ArviZ would set uncensored replicates "
            "beside censored data. Use plots.ppc_survival or check(), and predictive=False here."
        )
        predictive = False
    if log_likelihood or predictive:
        fitted = record.draws.thinned(draws and max(draws // record.settings.tables, 1))
        for name, group in _by_copy(fitted, log_likelihood, predictive, seed).items():
            tree[name] = group
    tree["log_prior"] = _dataset(
        problem, {"priors": (SAMPLED, problem.log_prior(posterior.values))}
    )
    with suppress(ModelError):
        prior = record.draw_from_priors(len(posterior.flat), np.random.default_rng(seed))
        tree["prior"] = _dataset(problem, _by_draw(problem.to_variables(prior[None])))
    return tree


def _by_copy(
    posterior: Draws, log_likelihood: bool, predictive: bool, seed: int
) -> dict[str, xr.Dataset]:
    """The groups that go by row. ArviZ takes no weights, so each copy of a row is written out."""
    problem, weights = posterior.problem, posterior.outcome.weights
    if (fractional := weights % 1 != 0).any():
        raise DataError(
            f"ArviZ takes no weights, and those of {posterior.outcome.table.rows(fractional)} are "
            "not whole, so it would misread the rows. Use loo() and check(), and give "
            "log_likelihood=False and predictive=False here."
        )
    require_memory(
        (log_likelihood + predictive) * len(posterior.flat) * int(weights.sum()),
        f"Writing out {weights.sum():,.0f} rows for ArviZ",
        "Ask for fewer with draws=, or use loo() and check().",
    )
    copies = np.repeat(np.arange(len(weights)), weights.astype(int))
    rows = posterior.rows(None).take(copies)
    name, dims = problem.names.response, problem.names.response_dims

    def by_draw(quantity: str) -> NamedDraws:
        flat = posterior.array(rows, quantity, seed)
        array = flat.reshape(*posterior.values.shape[:2], *flat.shape[1:])
        return {name: ((SAMPLED + dims)[: array.ndim], array)}

    groups: dict[str, NamedDraws] = {"observed_data": {name: (dims, problem.observed[copies])}}
    if len(copies) > len(weights):
        groups["constant_data"] = {"row": (dims[:1], copies)}
    if log_likelihood:
        groups["log_likelihood"] = by_draw("logp")
    if predictive:
        groups["posterior_predictive"] = by_draw("random")
    return {group: _dataset(problem, variables) for group, variables in groups.items()}


def _by_draw(variables: NamedDraws) -> NamedDraws:
    return {name: (SAMPLED + dims, array) for name, (dims, array) in variables.items()}


def _dataset(problem: BoundModel, variables: NamedDraws) -> xr.Dataset:
    sizes = {
        dim: n
        for dims, array in variables.values()
        for dim, n in zip(dims, array.shape, strict=True)
    }
    # The copies of weighted rows outnumber the rows' labels.
    known = {dim: x for dim, x in problem.names.coords.items() if len(x) == sizes.get(dim)}
    coords: dict[str, Any] = {dim: known.get(dim, range(n)) for dim, n in sizes.items()}
    attrs = {"inference_library": "pymc_glms", "inference_library_version": __version__}
    return xr.Dataset(variables, coords, attrs)
