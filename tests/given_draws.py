"""Fits of hand-written models whose draws are given, so that nothing is sampled."""

import numpy as np
import pandas as pd
import xarray as xr

import pymc_glms as pg
from pymc_glms.handwritten.posterior import GraphPosterior
from pymc_glms.handwritten.problem import joined
from pymc_glms.handwritten.recipe import bind
from pymc_glms.handwritten.record import GraphRecord


def trace(**draws):
    """As ``pm.sample`` gives, from arrays as (chain, draw, ...)."""
    variables = {
        name: (["chain", "draw", *(f"{name}_dim_{k}" for k in range(x.ndim - 2))], x)
        for name, x in draws.items()
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})


def fit_with(build, data, **draws):
    """A PyMCModel's fit. A variable that is not given gets draws between 0.5 and 1.5."""
    frame, rng = pd.DataFrame(data), np.random.default_rng(0)
    recipe = bind(build, frame, dropna=False)
    sampled = next((x.shape[:2] for x in draws.values()), (2, 10))
    free = {
        name: draws[name] if name in draws else rng.uniform(0.5, 1.5, (*sampled, *shape))
        for name, shape in recipe.shapes.items()
    }
    found = GraphPosterior.of_recipe(recipe, joined(free.values(), 2))
    return pg.Fit(pg.PyMCModel(build, frame), GraphRecord.of(found, {}))
