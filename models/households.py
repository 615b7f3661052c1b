"""Gifts of food among 25 households (Statistical Rethinking, second edition, chapter 14)."""

from typing import Any

import pandas as pd

from pymc_glms import PyMCModel

from . import register


def relations_model(data: pd.DataFrame) -> Any:
    """A gift depends on who gives, on who receives, and on the tie between the two."""
    import numpy as np
    import pymc as pm

    households = np.union1d(data["giver"], data["receiver"])
    giver = np.searchsorted(households, data["giver"])
    receiver = np.searchsorted(households, data["receiver"])
    dyad, dyads = pd.factorize(data["dyad"])
    coords = {
        "household": households,
        "role": ["giving", "receiving"],
        "dyad": dyads,
        "way": [0, 1],
    }

    def correlated(z: Any, rho: Any) -> Any:
        """Two columns of standard normals, mixed so that they have this correlation."""
        return pm.math.stack([z[:, 0], rho * z[:, 0] + pm.math.sqrt(1 - rho**2) * z[:, 1]], axis=1)

    with pm.Model(coords=coords) as model:
        a = pm.Normal("a", 0, 1)
        # For two variables, LKJ(k) is Beta(k, k) stretched to run from -1 to 1.
        rho_roles = pm.Deterministic("rho_roles", 2 * pm.Beta("rho_roles_unit", 4, 4) - 1)
        sd_roles = pm.Exponential("sd_roles", 1, dims="role")
        z_roles = pm.Normal("z_roles", dims=("household", "role"))
        roles = sd_roles * correlated(z_roles, rho_roles)
        # The two directions of a pair are alike, so they share one sd.
        rho_ties = pm.Deterministic("rho_ties", 2 * pm.Beta("rho_ties_unit", 8, 8) - 1)
        sd_ties = pm.Exponential("sd_ties", 1)
        ties = sd_ties * correlated(pm.Normal("z_ties", dims=("dyad", "way")), rho_ties)

        tie = ties[dyad, data["direction"].to_numpy()]
        rate = pm.math.exp(a + roles[giver, 0] + roles[receiver, 1] + tie)
        pm.Poisson("gifts", rate, observed=data["gifts"])
    return model


relations = register(
    "households.relations",
    PyMCModel(relations_model, data="households"),
    label="2e:m14.7",
    title="The social relations model",
    teaches="Households that give more receive less, and yet within a pair the gifts are balanced.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "counts", "networks"],
)
