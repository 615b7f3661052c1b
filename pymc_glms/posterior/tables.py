"""The draws as a summary table, and as ArviZ's DataTree."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms import __version__
from pymc_glms.errors import ModelError
from pymc_glms.graph.naming import Names
from pymc_glms.graph.problem import Problem
from pymc_glms.sampling.sample import Samples

_MAD_TO_SD = 1.482602218505602


def summarise(names: list[str], samples: Samples, prob: float) -> pd.DataFrame:
    """One row for each of the leading parameters."""
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise ModelError(f"prob must lie between 0 and 1, not {prob!r}.")
    shown = slice(len(names))
    draws = samples.flat[:, shown]
    lower, median, upper = np.quantile(draws, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=0)
    columns = {
        "mean": draws.mean(axis=0),
        "sd": pd.DataFrame(draws).std().to_numpy(),
        "median": median,
        "mad_sd": _MAD_TO_SD * np.median(np.abs(draws - median), axis=0),
        "lower": lower,
        "upper": upper,
        "ess_bulk": samples.mixing.ess_bulk[shown],
        "ess_tail": samples.mixing.ess_tail[shown],
        "r_hat": samples.mixing.r_hat[shown],
    }
    return pd.DataFrame(columns, index=names, copy=True)


def to_datatree(
    problem: Problem, samples: Samples, pointwise: Mapping[str, np.ndarray] = {}
) -> xr.DataTree:
    """The built model's variables. `pointwise` adds groups from (draw, row, ...) arrays."""
    names = Names(problem)
    chains, draws = samples.values.shape[:2]
    coords = names.coords | {
        "chain": range(chains),
        "draw": range(draws),
        "obs": range(problem.rows.size),
    }
    attrs = {"inference_library": "pymc_glms", "inference_library_version": __version__}

    def dataset(variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]]) -> xr.Dataset:
        used = dict.fromkeys(dim for dims, _ in variables.values() for dim in dims)
        return xr.Dataset(variables, {dim: coords[dim] for dim in used}, attrs)

    sampled, dims = ("chain", "draw"), names.dims
    groups: dict[str, Any] = {
        "posterior": {
            n: (sampled + dims[n], x) for n, x in names.to_variables(samples.values).items()
        },
        "sample_stats": {name: (sampled, x.copy()) for name, x in samples.statistics.items()},
        "observed_data": {names.response: (names.response_dims, problem.observed)},
    }
    for group, flat in pointwise.items():
        array = flat.reshape(chains, draws, *flat.shape[1:])
        groups[group] = {names.response: ((sampled + names.response_dims)[: array.ndim], array)}
    return xr.DataTree.from_dict({name: dataset(variables) for name, variables in groups.items()})
