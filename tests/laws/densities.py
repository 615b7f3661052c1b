"""The log density of a PyMC model at some draws, evaluated with nothing compiled."""

import numpy as np
from helpers import unrounded_code
from internals import Evaluator
from pymc.logprob import conditional_logp
from pytensor.graph import graph_replace

COUNT = 3


def source_of(model):
    """The function that a model's exported source defines."""
    scope = {}
    exec(unrounded_code(model), scope)
    return scope["build"]


def first_draws(fit):
    return {name: x.to_numpy()[0, :COUNT] for name, x in fit.idata.posterior.data_vars.items()}


def terms_of(built, draws):
    """Each variable's and each potential's log density, as (draw, ...)."""
    free = {variable: variable.type() for variable in built.free_RVs}
    values = free | {variable: built.rvs_to_values[variable] for variable in built.observed_RVs}
    logps = conditional_logp(values)
    terms = {variable.name: logps[value] for variable, value in values.items()}
    terms |= {x.name: graph_replace(x, free, strict=False) for x in built.potentials}
    function = Evaluator(list(free.values()), list(terms.values()))
    points = zip(*(draws[variable.name] for variable in free), strict=True)
    with np.errstate(all="ignore"):
        results = [function(*map(np.asarray, point)) for point in points]
    return {name: np.array(x) for name, x in zip(terms, zip(*results, strict=True), strict=True)}


def log_density(built, draws):
    """Their total, for each draw."""
    return sum(x.reshape(COUNT, -1).sum(axis=1) for x in terms_of(built, draws).values())
