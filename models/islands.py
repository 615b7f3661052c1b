"""Tool kits and the distances between islands.

From Statistical Rethinking, second edition, chapter 14.
"""

from functools import partial
from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel, load_dataset
from pymc_glms.priors import Exponential, LogNormal, Normal

from . import register


def distances_model(data: pd.DataFrame) -> Any:
    """Tools grow with population, and societies that are near each other are alike."""
    import numpy as np
    import pymc as pm

    import pymc_glms as pg

    society, names = pd.factorize(data["culture"])
    distance = pg.load_dataset("islands", matrix="distance").loc[names, names].to_numpy()

    with pm.Model(coords={"society": names}) as model:
        a = pm.Exponential("a", 1)
        b = pm.Exponential("b", 1)
        g = pm.Exponential("g", 1)
        etasq = pm.Exponential("etasq", 2)
        rhosq = pm.Exponential("rhosq", 0.5)
        covariance = etasq * pm.math.exp(-rhosq * distance**2) + 0.01 * np.eye(len(names))
        # The mean is exp(k) a population^b / g. It is far easier to sample if each society's
        # variable is the log of what it would have with 10,000 people, and k is worked out.
        by_law = pm.math.log(a * 10_000**b / g)
        level = pm.MvNormal("level", mu=by_law, cov=covariance, dims="society")
        pm.Deterministic("k", level - by_law, dims="society")

        tools = pm.math.exp(level[society]) * (data["population"].to_numpy() / 10_000) ** b
        pm.Poisson("total_tools", mu=tools, observed=data["total_tools"])
    return model


distances = register(
    "islands.distances",
    PyMCModel(distances_model, data="islands"),
    label=["2e:m14.8", "2e:m14.8nc"],
    title="A Gaussian process on a table of distances",
    teaches="The covariance of two societies falls with their distance, "
    "at a rate that the data hardly tell.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "counts"],
)

process = register(
    "islands.process",
    GLM(
        'total_tools ~ logpop + gp(culture, distance = D, cov = "exponential")',
        family="poisson",
        priors={
            "Intercept": Normal(3, 1),
            "slopes": Normal(0, 0.5),
            "sdgp": Exponential(2),
            "lscale": LogNormal(0, 1),
        },
        data="islands",
        matrices={"D": partial(load_dataset, "islands", matrix="distance")},
    ),
    title="The islands' distances in a formula",
    teaches="One term pools the societies by distance, with a length scale in thousands of km.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "counts"],
)
