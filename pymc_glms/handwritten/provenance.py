"""Read draws that were made elsewhere, and check that they are of this model and its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import graph_replace

from pymc_glms._support import graphs
from pymc_glms.errors import DataError, first_few
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import ByDraw, value_of
from pymc_glms.posterior.datatree import SAMPLED

DRAWS_COMPARED = 8
# Steps that update some variables at a time record a density from partway through a draw.
_PARTIAL_STEPS = {"accepted", "nstep_in", "p_jump"}
_REMEDY = "Pass the model that was sampled, and undo any pm.set_data."


def read_posterior(
    posterior: xr.Dataset, snapshot: Snapshot, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, np.ndarray]:
    """The draws of the free variables as (chain, draw, ...), in the order of the model's labels."""
    if absent := [name for name in shapes if name not in posterior]:
        raise DataError(f"idata has no draws of {first_few(absent)}. Pass this model's own draws.")
    found = {}
    for name, shape in shapes.items():
        array = posterior[name].transpose(*SAMPLED, ...)
        for axis, dim in enumerate(snapshot.dims.get(name, ())):
            labels = snapshot.labels_along(name, axis)
            if labels and dim in array.indexes and _is_shuffle(labels, array.indexes[dim]):
                array = array.sel({dim: list(labels)})
        if array.shape[2:] != shape:
            raise DataError(
                f"The draws of {name!r} have the shape {array.shape[2:]}, and the model's variable "
                f"has {shape}. Pass this model's own draws, with the data that it was fitted to."
            )
        found[name] = array.to_numpy()
    return found


def _is_shuffle(labels: tuple[Any, ...], index: Any) -> bool:
    return index.is_unique and set(labels) == set(index) and list(labels) != list(index)


def require_own_draws(
    model: Any, snapshot: Snapshot, idata: xr.DataTree, free: Mapping[str, np.ndarray]
) -> None:
    """Compare all that the trace records with what the model gives now."""
    if changed := _changed_data(model, idata):
        raise DataError(
            f"The draws were fitted to other values of {first_few(changed)} than the model now "
            f"holds. {_REMEDY}"
        )
    posterior = idata["posterior"].to_dataset()
    chains, draws = (posterior.sizes[dim] for dim in SAMPLED)
    at = np.divmod(np.linspace(0, chains * draws - 1, DRAWS_COMPARED).astype(int), draws)
    points = {name: array[at] for name, array in free.items()}
    stored = {name: x for name, x in snapshot.deterministics.items() if name in posterior}
    inputs = snapshot.inputs_from(points)
    for name, ours in zip(stored, ByDraw(list(stored.values()), inputs)(inputs), strict=True):
        theirs = posterior[name].transpose(*SAMPLED, ...).to_numpy()[at]
        if not _agree(np.broadcast_to(ours, (len(theirs), *ours.shape[1:])), theirs):
            raise DataError(
                f"The draws of {name!r} are not what this model makes of the other draws, so they "
                f"come from another model or from other data. {_REMEDY}"
            )
    recorded = _recorded_density(model, idata, posterior)
    if recorded is not None and not _same_density(log_density(model, points), recorded[at]):
        raise DataError(
            "The log density that the sampler recorded is not this model's, so the draws come from "
            "other data, or were changed after sampling, as Bambi changes its intercept unless "
            f"center_predictors=False. {_REMEDY}"
        )


def _changed_data(model: Any, idata: xr.DataTree) -> list[str]:
    now = {x.name: x for x in model.data_vars}
    now |= {x.name: model.rvs_to_values[x] for x in model.observed_RVs}
    return [
        str(name)
        for group in ("observed_data", "constant_data")
        if group in idata.children
        for name, then in idata[group].data_vars.items()
        if name in now and not _agree(value_of(now[name]), then.to_numpy())
    ]


def _agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """To single precision, which some samplers and files use."""
    if ours.size != theirs.size:
        return False
    ours, theirs = ours.astype(float).ravel(), theirs.astype(float).ravel()
    scale = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    return np.allclose(ours, theirs, rtol=1e-5, atol=1e-6 * scale, equal_nan=True)


def _recorded_density(model: Any, idata: xr.DataTree, posterior: xr.Dataset) -> np.ndarray | None:
    statistics = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else {}
    name = next((name for name in ("lp", "logp") if name in statistics), None)
    if name is None or model.discrete_value_vars or _PARTIAL_STEPS & set(statistics):
        return None
    density = statistics[name]
    if set(density.dims) != set(SAMPLED) or any(
        not posterior.get_index(dim).equals(density.get_index(dim)) for dim in SAMPLED
    ):
        return None
    return density.transpose(*SAMPLED).to_numpy()


def log_density(model: Any, points: Mapping[str, np.ndarray]) -> np.ndarray:
    """On the sampler's own scale, at values of the free variables."""
    with graphs.building():
        inputs = {x: x.type() for x in model.free_RVs}
        transforms = {x: model.rvs_to_transforms[x] for x in inputs}
        forward = [x if t is None else t.forward(x, *x.owner.inputs) for x, t in transforms.items()]
        values = graph_replace([pt.identity(x) for x in forward], inputs, strict=False)
        options = {"mode": pytensor.Mode("py", "stabilize"), "on_unused_input": "ignore"}
        transform = pm.compile(list(inputs.values()), values, **options)
        density = pm.compile([model.rvs_to_values[x] for x in inputs], model.logp(), **options)
    draws = zip(*(points[x.name].astype(x.dtype) for x in inputs), strict=True)
    with np.errstate(all="ignore"):
        return np.array([density(*transform(*draw)) for draw in draws])


def _same_density(ours: np.ndarray, recorded: np.ndarray) -> bool:
    """But for a constant, and for the sign that samplers built on JAX may give it."""
    usable = np.isfinite(ours + recorded)
    if usable.sum() < 2:
        return not np.isfinite(recorded).any()
    ours, recorded = ours[usable], recorded[usable]
    tolerance = 0.02 + 1e-6 * np.abs(recorded).max()
    return any(np.ptp(ours - sign * recorded) < tolerance for sign in (1, -1))
