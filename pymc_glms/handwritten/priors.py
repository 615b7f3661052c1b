"""A hand-written model's priors: which are populations, their density, and draws from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import ancestors
from pytensor.graph.traversal import toposort
from pytensor.scalar import Mul
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import Subtensor

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import ModelError, first_few
from pymc_glms.handwritten.observed import parameters_of
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import (
    UNCOMPILED,
    ByDraw,
    count_draws,
    is_data,
    is_lookup,
    is_product,
    outside_tables,
    value_of,
)
from pymc_glms.handwritten.translation import kind_of

# The parameters of a standard variable, from the last one back.
_STANDARD = {"NormalRV": (1, 0), "StudentTRV": (1, 0), "LaplaceRV": (1, 0)}


def prior_parameters(snapshot: Snapshot, name: str) -> list[Tensor]:
    """Of a free variable's distribution."""
    node = snapshot.priors[name].owner
    if isinstance(node.op, RandomVariable):
        return list(node.op.dist_params(node))
    return parameters_of(node.inputs)


def is_hierarchical(snapshot: Snapshot, name: str) -> bool:
    """Whether a variable's prior has a parameter that is fitted."""
    return not all(map(is_data, prior_parameters(snapshot, name)))


def is_population(snapshot: Snapshot, name: str) -> bool:
    """Whether the model learns the distribution of a variable's entries.

    It does if their prior has a parameter that is fitted, as in a centred effect or a Gaussian
    process; and if they are standard variables times a fitted scale, as in a non-centred one.
    """
    prior = snapshot.priors[name]
    if is_hierarchical(snapshot, name) or not prior.ndim:
        return bool(prior.ndim)
    standard = _STANDARD.get(kind_of(prior), ())
    wanted = zip(reversed(prior_parameters(snapshot, name)), standard, strict=False)
    matches = [(value_of(x) == value).all() for x, value in wanted]
    return bool(matches) and all(matches) and _is_scaled(snapshot, snapshot.inputs[name])


def _is_scaled(snapshot: Snapshot, variable: Tensor) -> bool:
    """Follow it through indexing, running totals and products, until it meets a scale."""
    views = {variable}
    for node in toposort([*snapshot.observed.parameters, *parameters_of(snapshot.priors.values())]):
        if views.isdisjoint(node.inputs):
            continue
        result, others = node.outputs[0], [x for x in node.inputs if x not in views]
        if is_product(result) and not all(map(is_data, others)):
            return True
        if _is_multiple(result) and any(map(_has_scale, others)):
            return True
        is_view = isinstance(node.op, DimShuffle | Subtensor | CumOp) or is_lookup(result)
        if is_view or is_product(result) or _is_multiple(result):
            views.add(result)
    return False


def _is_multiple(tensor: Tensor) -> bool:
    return bool(tensor.owner) and isinstance(getattr(tensor.owner.op, "scalar_op", None), Mul)


def _has_scale(tensor: Tensor) -> bool:
    """Whether some factor of it is fitted, and is no curve in a measurement as ``exp(-k t)`` is."""
    if _is_multiple(tensor) or (tensor.owner and isinstance(tensor.owner.op, DimShuffle)):
        return any(map(_has_scale, tensor.owner.inputs))
    measurements = (
        x for x in outside_tables([tensor]) if hasattr(x, "data") and np.size(x.data) > 1
    )
    positions = {x for y in ancestors([tensor]) if is_lookup(y) for x in ancestors(y.owner.inputs)}
    return not is_data(tensor) and positions.issuperset(measurements)


def top_level_priors(snapshot: Snapshot) -> list[Tensor]:
    """The log densities that power-scaling counts as the prior. A population's is the model's."""
    snapshot.require_likelihood()
    names = [name for name in snapshot.priors if not is_population(snapshot, name)]
    with graphs.building():
        logps = [pm.logp(snapshot.priors[name], snapshot.inputs[name]) for name in names]
    return [*logps, *snapshot.potentials.values()]


def total_logp(
    snapshot: Snapshot, logps: Sequence[Tensor], draws: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The sum of some log densities in each draw."""
    inputs = snapshot.inputs_from(draws)
    with graphs.building():
        totals = [graphs.zero_density_where_checks_fail(x).sum() for x in logps]
    found = ByDraw(totals, inputs).in_chunks(inputs, snapshot.n_rows)
    return sum(found, np.zeros(count_draws(draws)))


def draw_from_priors(
    model: Any, snapshot: Snapshot, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each free variable, as (draw, ...). PyMC's own draws ignore potentials and transforms."""
    snapshot.require_likelihood()
    if snapshot.terms:
        raise ModelError(f"Nothing can be drawn from the prior {first_few(snapshot.terms)}.")
    try:
        with graphs.building(), np.errstate(all="ignore"):
            draws = pm.draw(model.free_RVs, count, rng, mode=UNCOMPILED)
    except NotImplementedError as error:
        raise ModelError(f"{error}. Give every variable a proper prior.") from error
    except ValueError as error:
        raise ModelError(
            f"Some prior draws are impossible ({error}). Narrow the priors."
        ) from error
    found = []
    for variable, drawn in zip(model.free_RVs, draws, strict=True):
        drawn = drawn[None] if count == 1 else drawn
        if is_constrained(model, variable):
            _require_sortable(snapshot, variable.name, model.rvs_to_transforms[variable])
            drawn = np.sort(drawn)
        found.append(drawn)
    return found


def is_constrained(model: Any, variable: Tensor) -> bool:
    """Whether a transform of the user's own may keep it from values that its prior allows."""
    transform = model.rvs_to_transforms[variable]
    with graphs.building():
        bare = pm.Model(model=None)
        copy = bare.register_rv(variable.owner.clone().outputs[variable.index], "copy")
    return transform is not None and type(transform) is not type(bare.rvs_to_transforms[copy])


def _require_sortable(snapshot: Snapshot, name: str, transform: Any) -> None:
    """Sorting gives the draws of an ordered variable, if its entries all have one prior."""
    steps = getattr(transform, "transform_list", [transform])
    is_ordered = any(isinstance(step, pm.distributions.transforms.Ordered) for step in steps)
    is_parent = snapshot.inputs[name] in set(ancestors(list(snapshot.priors.values())))
    parameters = prior_parameters(snapshot, name)
    is_alike = all(is_data(x) and np.ptp(value_of(x)) == 0 for x in parameters)
    if not is_ordered or is_parent or not is_alike:
        raise ModelError(
            f"{name!r} has a transform of its own, which draws from its prior would ignore. Bound "
            "it with pm.Truncated instead. An ordered variable can be drawn if its entries share "
            "one fixed prior, and no other prior depends on it."
        )
