"""Rugged terrain and national income (Statistical Rethinking, second edition, chapters 8 and 9)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

pooled = register(
    "rugged.pooled",
    GLM(
        "log_gdp_std ~ rugged_c",
        family="gaussian",
        priors={"Intercept": Normal(1, 0.1), "slopes": Normal(0, 0.3), "sigma": Exponential(1)},
        data="rugged",
        center=False,
    ),
    label="2e:m8.1",
    title="One line for the world",
    teaches="Over all countries, ruggedness has no slope.",
    book="rethinking",
    chapter=8,
    topics=["linear regression", "priors"],
)

intercepts = register(
    "rugged.intercepts",
    GLM(
        "log_gdp_std ~ 0 + region + rugged_c",
        family="gaussian",
        priors={"slopes": Normal(0, 0.3), "region": Normal(1, 0.1), "sigma": Exponential(1)},
        data="rugged",
    ),
    label="2e:m8.2",
    title="An intercept for Africa",
    teaches="An intercept for each region moves the lines apart, and keeps them parallel.",
    book="rethinking",
    chapter=8,
    topics="several predictors",
)

interaction = register(
    "rugged.interaction",
    GLM(
        "log_gdp_std ~ 0 + region + region:rugged_c",
        family="gaussian",
        priors={"slopes": Normal(0, 0.3), "region": Normal(1, 0.1), "sigma": Exponential(1)},
        data="rugged",
    ),
    label=["2e:m8.3", "2e:m9.1"],
    title="A slope for Africa",
    teaches="Rugged countries are richer in Africa and poorer "
    "elsewhere, so the slope depends on the region.",
    book="rethinking",
    chapter=[8, 9],
    topics="interactions",
)
