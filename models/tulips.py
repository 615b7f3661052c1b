"""Tulips need both water and light (Statistical Rethinking, second edition, chapter 8)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

additive = register(
    "tulips.additive",
    GLM(
        "blooms_std ~ water_cent + shade_cent",
        family="gaussian",
        priors={"Intercept": Normal(0.5, 0.25), "slopes": Normal(0, 0.25), "sigma": Exponential(1)},
        data="tulips",
    ),
    label="2e:m8.4",
    title="Water and shade",
    teaches="With no interaction, water must help as much in deep shade as in full light.",
    book="rethinking",
    chapter=8,
    topics="several predictors",
)

interaction = register(
    "tulips.interaction",
    additive.update("blooms_std ~ water_cent * shade_cent", priors={"slopes": Normal(0, 0.25)}),
    label="2e:m8.5",
    title="Water helps only in the light",
    teaches="A product of two predictors lets each one's slope depend on the other.",
    book="rethinking",
    chapter=8,
    topics="interactions",
)
