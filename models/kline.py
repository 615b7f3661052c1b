"""Tool kits of ten Oceanic societies (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM, register
from pymc_glms.priors import Exponential, Normal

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
)

additive = register(
    "kline.additive",
    interaction.update("total_tools ~ log_pop + contact_high"),
    label="m10.11",
    title="Population and contact",
    teaches="On a log link, effects that add on the linear scale multiply the count.",
)

population = register(
    "kline.population",
    interaction.update("total_tools ~ log_pop"),
    label="m10.12",
    title="Population alone",
    teaches="A log predictor with a log link is a power law.",
)

contact = register(
    "kline.contact",
    interaction.update("total_tools ~ contact_high"),
    label="m10.13",
    title="Contact alone",
    teaches="A predictor can make predictions worse when a stronger one is missing.",
)

intercept = register(
    "kline.intercept",
    interaction.update("total_tools ~ 1"),
    label="m10.14",
    title="No predictors",
    teaches="The baseline for comparing the other tool models.",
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
)

multilevel = register(
    "kline.multilevel",
    population.update(
        "total_tools ~ log_pop + (1 | culture)",
        priors={"Intercept": Normal(0, 10), "sd": Exponential(1)},
    ),
    title="An intercept for each society",
    teaches="A varying intercept for every row is a way to allow for overdispersion.",
)
