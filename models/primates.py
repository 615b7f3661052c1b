"""Brain size, group size and the family tree of the primates.

From Statistical Rethinking, second edition, chapter 14.
"""

from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel, load_dataset
from pymc_glms.priors import Constant, Exponential, LogNormal, Normal, Weibull

from . import register

independent = register(
    "primates.independent",
    GLM(
        "brain_z ~ body_z + group_z",
        family="gaussian",
        priors={
            # An Exponential(1) prior on the variance is a Weibull(2, 1) prior on the sd.
            "Intercept": Normal(0, 1),
            "slopes": Normal(0, 0.5),
            "sigma": Weibull(2, 1),
        },
        data="primates",
    ),
    label="2e:m14.9",
    title="Species as if unrelated",
    teaches="With the family tree ignored, larger groups clearly go with larger brains.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "several predictors"],
)


def _correlations() -> pd.DataFrame:
    shared = load_dataset("primates", matrix="covariance")
    return shared / shared.to_numpy().max()


def _distances() -> pd.DataFrame:
    distances = load_dataset("primates", matrix="distance")
    return distances / distances.to_numpy().max()


_LINE = {"Intercept": Normal(0, 1), "slopes": Normal(0, 0.5)}

brownian = register(
    "primates.brownian",
    GLM(
        "brain_z ~ body_z + group_z + (1 | gr(name, cov = R))",
        family="gaussian",
        # The book's model has no residual beside the tree's, so sigma is all but zero.
        priors=_LINE | {"sd": Weibull(2, 1), "sigma": Constant(0.0001)},
        data="primates",
        matrices={"R": _correlations},
    ),
    label="2e:m14.10",
    title="Covariance from shared branches",
    teaches="Once related species may be alike, group size no longer predicts the brain.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "phylogeny"],
)

process = register(
    "primates.process",
    GLM(
        'brain_z ~ body_z + group_z + gp(name, distance = D, cov = "exponential")',
        family="gaussian",
        priors=_LINE | {"sdgp": Exponential(1), "lscale": LogNormal(0, 1), "sigma": Exponential(1)},
        data="primates",
        matrices={"D": _distances},
    ),
    title="A Gaussian process along the tree",
    teaches="With wide priors, the data choose how fast likeness decays, and how much is noise.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "phylogeny"],
)


def decay_model(data: pd.DataFrame) -> Any:
    """The covariance of two species decays with their distance along the tree."""
    import numpy as np
    import pymc as pm

    import pymc_glms as pg

    tree = pg.load_dataset("primates", matrix="distance")
    distance = tree.loc[data["name"], data["name"]].to_numpy() / tree.to_numpy().max()

    with pm.Model() as model:
        a = pm.Normal("a", 0, 1)
        b_body = pm.Normal("b_body", 0, 0.5)
        b_group = pm.Normal("b_group", 0, 0.5)
        etasq = pm.TruncatedNormal("etasq", 1, 0.25, lower=0)
        rhosq = pm.TruncatedNormal("rhosq", 3, 0.25, lower=0)
        mu = a + b_body * data["body_z"].to_numpy() + b_group * data["group_z"].to_numpy()
        covariance = etasq * pm.math.exp(-rhosq * distance) + 0.01 * np.eye(len(data))
        pm.MvNormal("brain_z", mu=mu, cov=covariance, observed=data["brain_z"].to_numpy())
    return model


ornstein_uhlenbeck = register(
    "primates.ornstein_uhlenbeck",
    PyMCModel(decay_model, data="primates"),
    label="2e:m14.11",
    title="Covariance that decays along the tree",
    teaches="The data find far less covariance than the book's prior "
    "expects, and group size keeps a small slope.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "phylogeny"],
)
