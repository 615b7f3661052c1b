"""Draws from a hand-written model's priors."""

from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import ancestors

from pymc_glms._support import graphs
from pymc_glms.errors import ModelError, first_few
from pymc_glms.handwritten.draws import HandwrittenDraws
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import UNCOMPILED, is_data, value_of
from pymc_glms.posterior.from_priors import independent_samples
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.settings import Settings


def prior_as_posterior(recipe: Recipe, count: int, seed: int) -> HandwrittenDraws:
    """As one chain that can predict as a fit does."""
    return HandwrittenDraws.of_recipe(recipe, _draw(recipe, count, seed))


def sample_priors(recipe: Recipe, settings: Settings, seed: int, progress: Any = None) -> Samples:
    """Independent draws of the free variables, in place of a sampler's."""
    free = _draw(recipe, settings.chains * settings.draws, seed).values()
    columns = [x.reshape(settings.chains, settings.draws, -1) for x in free]
    return independent_samples(np.concatenate(columns, axis=-1, dtype=float))


def _draw(recipe: Recipe, count: int, seed: int) -> dict[str, np.ndarray]:
    model, snapshot = recipe.model, recipe.snapshot
    snapshot.require_likelihood()
    if snapshot.terms:
        raise ModelError(f"Nothing can be drawn from the prior {first_few(snapshot.terms)}.")
    try:
        with graphs.building(), np.errstate(all="ignore"):
            rng = np.random.default_rng([seed, 1])
            draws = pm.draw(model.free_RVs, count, rng, mode=UNCOMPILED)
    except NotImplementedError as error:
        raise ModelError(f"{error}. Give every variable a proper prior.") from error
    free = {}
    for variable, drawn in zip(model.free_RVs, draws, strict=True):
        array = drawn.reshape(1, count, *recipe.shapes[variable.name])
        if _is_ordered(model.rvs_to_transforms[variable]):
            _require_sortable(snapshot, variable.name)
            array = np.sort(array)
        free[variable.name] = array
    return free


def _is_ordered(transform: Any) -> bool:
    steps = getattr(transform, "transform_list", [transform])
    return any(isinstance(step, pm.distributions.transforms.Ordered) for step in steps)


def _require_sortable(snapshot: Snapshot, name: str) -> None:
    """PyMC's draws ignore the order. Sorting gives it, if the entries all have one prior."""
    node = snapshot.priors[name].owner
    is_parent = snapshot.inputs[name] in set(ancestors(list(snapshot.priors.values())))
    parameters = node.op.dist_params(node)
    if is_parent or not all(is_data(x) and np.ptp(value_of(x)) == 0 for x in parameters):
        raise ModelError(
            f"The ordered variable {name!r} can be drawn only if its entries share one fixed "
            "prior, and no other prior depends on it."
        )
