"""A cat that may or may not be there (Statistical Rethinking, second edition, chapter 15)."""

from typing import Any

import pandas as pd

from pymc_glms import PyMCModel

from . import register


def cats_model(data: pd.DataFrame) -> Any:
    """Where nobody knows whether there is a cat, the song is a mixture of both cases."""
    import numpy as np
    import pymc as pm

    is_known = data["cat"].notna().to_numpy()
    cat = data["cat"].fillna(0).to_numpy()

    with pm.Model() as model:
        k = pm.Beta("k", 2, 2)
        pm.Potential("cats_prior", is_known * pm.logp(pm.Bernoulli.dist(k), cat))
        a = pm.Normal("a", 0, 1)
        b = pm.Normal("b", 0, 0.5)
        chance = pm.math.where(is_known, cat, k)
        weights = pm.math.stack([1 - chance, chance], axis=1)
        songs = pm.Poisson.dist(pm.math.exp(a + b * np.array([0, 1])))
        pm.Mixture("notes", weights, songs, observed=data["notes"])

        # Bayes's rule gives each house's chance of a cat, now that its bird has been heard.
        joint = weights * pm.math.exp(pm.logp(songs, data[["notes"]].to_numpy()))
        pm.Deterministic("cat_given_song", joint[:, 1] / joint.sum(axis=1))
    return model


cats = register(
    "birdsong.cats",
    PyMCModel(cats_model, data="birdsong"),
    label=["2e:m15.8", "2e:m15.9"],
    title="A missing yes or no",
    teaches="A discrete unknown is summed out of the likelihood, and its "
    "probability is worked out afterwards.",
    book="rethinking",
    chapter=15,
    topics=["missing data", "counts"],
)
