"""The energy in primates' milk (Statistical Rethinking, second edition, chapters 5, 6 and 15)."""

from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

_COMPLETE = rows_of("milk", "neocortex.notna()")
_WEAK = {"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)}


imputed = register(
    "milk.imputed",
    GLM(
        "energy ~ mi(neocortex) + size",
        "neocortex | mi() ~ size",
        family="gaussian",
        priors={
            "Intercept": Normal(0, 0.5),
            "slopes": Normal(0, 0.5),
            "sigma": Exponential(1),
            "neocortex_Intercept": Normal(0, 0.5),
            "neocortex_slopes": Normal(0, 0.5),
            "neocortex_sigma": Exponential(1),
        },
        data="milk",
    ),
    title="A predictor with missing values",
    teaches="A model for a predictor keeps the rows that lack it, and what else they can tell.",
    book="rethinking",
    chapter=15,
    topics="missing data",
)

vague = register(
    "milk.vague",
    GLM(
        "energy ~ neocortex",
        family="gaussian",
        priors={"Intercept": Normal(0, 1), "slopes": Normal(0, 1), "sigma": Exponential(1)},
        data=_COMPLETE,
        center=False,
    ),
    label="2e:m5.5_draft",
    title="Priors that allow absurd lines",
    teaches="Draw lines from these priors, and many leave the range that a z-score can have.",
    book="rethinking",
    chapter=5,
    topics="priors",
)

neocortex = register(
    "milk.neocortex",
    GLM("energy ~ neocortex", family="gaussian", priors=_WEAK, data=_COMPLETE, center=False),
    label="2e:m5.5",
    title="Energy and the neocortex",
    teaches="By itself, the neocortex seems to have little to do with the milk.",
    book="rethinking",
    chapter=5,
    topics="linear regression",
)

size = register(
    "milk.size",
    GLM("energy ~ size", family="gaussian", priors=_WEAK, data=_COMPLETE, center=False),
    label="2e:m5.6",
    title="Energy and body size",
    teaches="By itself, body size has a weak negative slope.",
    book="rethinking",
    chapter=5,
    topics="linear regression",
)

masked = register(
    "milk.masked",
    GLM("energy ~ neocortex + size", family="gaussian", priors=_WEAK, data=_COMPLETE, center=False),
    label="2e:m5.7",
    title="A masked relationship",
    teaches="Two correlated predictors with opposite effects hide each "
    "other until both are in the model.",
    book="rethinking",
    chapter=5,
    topics="several predictors",
)

clade = register(
    "milk.clade",
    GLM(
        "energy ~ 0 + clade",
        family="gaussian",
        priors={"slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="milk",
    ),
    label="2e:m5.9",
    title="A mean for each clade",
    teaches="A factor with many levels needs only one prior if each level has its own intercept.",
    book="rethinking",
    chapter=5,
    topics="linear regression",
)

house = register(
    "milk.house",
    GLM(
        "energy ~ a + b",
        "a ~ 0 + clade",
        "b ~ 0 + house",
        nonlinear=True,
        family="gaussian",
        priors={"a_slopes": Normal(0, 0.5), "b_slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="milk",
    ),
    label="2e:m5.10",
    title="Clades and made-up houses",
    teaches="Among labels that were dealt at random, one can still seem to stand out.",
    book="rethinking",
    chapter=5,
    topics="several predictors",
)

fat = register(
    "milk.fat",
    GLM("energy ~ fat", family="gaussian", priors=_WEAK, data="milk"),
    label="2e:m6.3",
    title="Energy and fat",
    teaches="Alone, fat predicts the energy closely.",
    book="rethinking",
    chapter=6,
    topics="linear regression",
)

lactose = register(
    "milk.lactose",
    GLM("energy ~ lactose", family="gaussian", priors=_WEAK, data="milk"),
    label="2e:m6.4",
    title="Energy and lactose",
    teaches="Alone, lactose predicts the energy as closely as fat does, with the opposite sign.",
    book="rethinking",
    chapter=6,
    topics="linear regression",
)

collinear = register(
    "milk.collinear",
    GLM("energy ~ fat + lactose", family="gaussian", priors=_WEAK, data="milk"),
    label="2e:m6.5",
    title="Fat and lactose together",
    teaches="When two predictors say the same thing, each slope becomes uncertain.",
    book="rethinking",
    chapter=6,
    topics=["several predictors", "collinearity"],
)

missing = register(
    "milk.missing",
    GLM(
        "energy ~ mi(neocortex) + size",
        "neocortex | mi() ~ 1",
        family="gaussian",
        priors={
            "Intercept": Normal(0, 0.5),
            "slopes": Normal(0, 0.5),
            "neocortex_Intercept": Normal(0, 0.5),
            "neocortex_sigma": Exponential(1),
            "sigma": Exponential(1),
        },
        data="milk",
        center=False,
    ),
    label="2e:m15.5",
    title="Missing values as parameters",
    teaches=(
        "Twelve unknown neocortex values are estimated along with the slopes. "
        "The fit warns, because this first model of them leaves out body size."
    ),
    book="rethinking",
    chapter=15,
    topics="missing data",
    trouble="incomplete imputation",
)

complete = register(
    "milk.complete",
    missing.update(data=_COMPLETE),
    label="2e:m15.6",
    title="The complete cases alone",
    teaches="Dropping the incomplete rows also throws away their energy and their size.",
    book="rethinking",
    chapter=15,
    topics="missing data",
)


def correlated_model(data: pd.DataFrame) -> Any:
    """Size and neocortex are jointly normal, so a species' size informs its missing neocortex."""
    import numpy as np
    import pymc as pm

    gaps = np.flatnonzero(data["neocortex"].isna())
    size = data["size"].to_numpy()
    coords = {"predictor": ["size", "neocortex"], "species": data["species"].iloc[gaps]}

    with pm.Model(coords=coords) as model:
        imputed = pm.Flat("imputed", dims="species")
        neocortex = pm.math.as_tensor(data["neocortex"].fillna(0).to_numpy())[gaps].set(imputed)

        mean = pm.Normal("mean", 0, 0.5, dims="predictor")
        sd = pm.Exponential("sd", 1, dims="predictor")
        # For two variables, LKJ(2) is Beta(2, 2) stretched to run from -1 to 1.
        rho = pm.Deterministic("rho", 2 * pm.Beta("rho_unit", 2, 2) - 1)
        covariance = sd[:, None] * sd * (np.eye(2) + rho * (1 - np.eye(2)))
        predictors = pm.math.stack([size, neocortex], axis=1)
        pm.Potential("predictors_prior", pm.logp(pm.MvNormal.dist(mean, covariance), predictors))

        a = pm.Normal("a", 0, 0.5)
        b = pm.Normal("b", 0, 0.5, dims="predictor")
        sigma = pm.Exponential("sigma", 1)
        pm.Normal("energy", a + predictors @ b, sigma, observed=data["energy"])
    return model


correlated = register(
    "milk.correlated",
    PyMCModel(correlated_model, data="milk"),
    label="2e:m15.7",
    title="Imputation from a correlated predictor",
    teaches="Large species tend to have a large neocortex, and the imputed values should show it.",
    book="rethinking",
    chapter=15,
    topics=["missing data", "covariance"],
)
