"""Tool kits of ten Oceanic societies (Statistical Rethinking, chapters 11, 12 and 14)."""

from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel
from pymc_glms.priors import Exponential, Normal

from . import register

interaction = register(
    "kline.interaction",
    GLM(
        "total_tools ~ log_pop + contact_high + log_pop:contact_high",
        family="poisson",
        priors={"Intercept": Normal(0, 100), "slopes": Normal(0, 1)},
        data="kline",
    ),
    label="m10.10",
    title="Population, contact and their interaction",
    teaches="Two coefficients can each straddle zero while their joint effect does not.",
    book="rethinking",
    chapter=11,
    topics=["counts", "interactions"],
)

additive = register(
    "kline.additive",
    interaction.update("total_tools ~ log_pop + contact_high"),
    label="m10.11",
    title="Population and contact",
    teaches="On a log link, effects that add on the linear scale multiply the count.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

population = register(
    "kline.population",
    interaction.update("total_tools ~ log_pop"),
    label="m10.12",
    title="Population alone",
    teaches="A log predictor with a log link is a power law.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

contact = register(
    "kline.contact",
    interaction.update("total_tools ~ contact_high"),
    label="m10.13",
    title="Contact alone",
    teaches="A predictor can make predictions worse when a stronger one is missing.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

intercept = register(
    "kline.intercept",
    interaction.update("total_tools ~ 1"),
    label="m10.14",
    title="No predictors",
    teaches="The baseline for comparing the other tool models.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

centered = register(
    "kline.centered",
    interaction.update(
        "total_tools ~ log_pop_c + contact_high + log_pop_c:contact_high",
        priors={"Intercept": Normal(0, 10), "slopes": Normal(0, 10)},
    ),
    label="m10.10.c",
    title="The interaction with population centred",
    teaches="Centring a predictor removes the correlations and makes the main effects readable.",
    book="rethinking",
    chapter=11,
    topics=["counts", "interactions"],
)

multilevel = register(
    "kline.multilevel",
    population.update(
        "total_tools ~ log_pop + (1 | culture)",
        priors={"Intercept": Normal(0, 10), "sd": Exponential(1)},
    ),
    title="An intercept for each society",
    teaches="A varying intercept for every row is a way to allow for overdispersion.",
    book="rethinking",
    chapter=13,
    topics=["multilevel models", "overdispersion"],
)


def spatial_model(data: pd.DataFrame) -> Any:
    """Tools grow with population, and societies that are near each other are alike."""
    import numpy as np
    import pymc as pm

    # A society is known by where it lives.
    places = data.drop_duplicates(["lat", "lon"])
    society = data.groupby(["lat", "lon"], sort=False).ngroup().to_numpy()
    # Straight lines between them, through the globe, in thousands of kilometres.
    lat, lon = np.radians(places["lat"].to_numpy()), np.radians(places["lon"].to_numpy())
    points = 6.371 * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    squared_distance = np.square(points[:, :, None] - points[:, None, :]).sum(axis=0)

    with pm.Model(coords={"society": places["culture"]}) as model:
        # The growth law: how fast tools are invented (a, b), and how fast they are lost (g).
        a = pm.Exponential("a", 1)
        b = pm.Exponential("b", 1)
        g = pm.Exponential("g", 1)
        # The Gaussian process: two societies' k covary less the further apart they are.
        variance = pm.Exponential("variance", 2)
        decay = pm.Exponential("decay", 0.5)
        covariance = variance * pm.math.exp(-decay * squared_distance) + 0.01 * np.eye(len(places))
        # The mean is exp(k) a population^b / g. It is far easier to sample if each society's
        # variable is the log of what it would have with 10,000 people, and k is worked out.
        by_law = pm.math.log(a * 10_000**b / g)
        level = pm.MvNormal("level", mu=by_law, cov=covariance, dims="society")
        pm.Deterministic("k", level - by_law, dims="society")

        tools = pm.math.exp(level[society]) * (data["population"].to_numpy() / 10_000) ** b
        pm.Poisson("total_tools", mu=tools, observed=data["total_tools"])
    return model


spatial = register(
    "kline.spatial",
    PyMCModel(spatial_model, data="islands"),
    dataset="islands",
    title="A Gaussian process over the map",
    teaches="Groups can be pooled by distance, so that neighbours inform each other most.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "counts"],
)

scientific = register(
    "kline.scientific",
    GLM(
        "total_tools ~ exp(a) * population^b / g",
        "a + b ~ 0 + contact",
        "g ~ 1",
        nonlinear=True,
        family="poisson",
        link="identity",
        priors={
            "a_slopes": Normal(1, 1),
            "b_slopes": Exponential(1),
            "g_Intercept": Exponential(1),
        },
        data="kline",
    ),
    label="2e:m11.11",
    title="Tools as the balance of invention and loss",
    teaches="A law from theory gives no tools to no people, which a regression cannot promise.",
    book="rethinking",
    chapter=11,
    topics=["scientific models", "counts"],
)

one_rate = register(
    "kline.one_rate",
    GLM("total_tools ~ 1", family="poisson", priors={"Intercept": Normal(3, 0.5)}, data="kline"),
    label="2e:m11.9",
    title="One rate, with a prior on the scale of tools",
    teaches="On a log link, a prior must be narrow if it is not to expect billions of tools.",
    book="rethinking",
    chapter=11,
    topics=["counts", "priors"],
)

by_contact = register(
    "kline.by_contact",
    GLM(
        "total_tools ~ 0 + contact + contact:scale(log_pop)",
        family="poisson",
        priors={"slopes": Normal(0, 0.2), "contact": Normal(3, 0.5)},
        data="kline",
    ),
    label="2e:m11.10",
    title="A curve for each level of contact",
    teaches="Hawaii alone bends the curve of low contact, as its Pareto k shows.",
    book="rethinking",
    chapter=11,
    topics=["counts", "interactions"],
)

overdispersed = register(
    "kline.overdispersed",
    scientific.update(family="negbinomial", link="identity", priors={"shape": Exponential(1)}),
    label="2e:m12.2",
    title="The law of tools, with overdispersion",
    teaches="A negative binomial expects more variation, so Hawaii has less influence.",
    book="rethinking",
    chapter=12,
    topics=["overdispersion", "scientific models"],
)
