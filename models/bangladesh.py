"""Contraception by district (the exercises of Statistical Rethinking, chapters 13 and 14)."""

from pymc_glms import GLM
from pymc_glms.priors import LKJ, Exponential, Normal

from . import register

districts = register(
    "bangladesh.districts",
    GLM(
        "contraception ~ 1 + (1 | district)",
        family="bernoulli",
        priors={"Intercept": Normal(0, 1.5), "sd": Exponential(1)},
        data="bangladesh",
    ),
    title="An intercept for each district",
    teaches="A district with two women is pooled almost wholly, and "
    "one with a hundred only a little.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)

urban = register(
    "bangladesh.urban",
    GLM(
        "contraception ~ urban + (1 + urban | district)",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 1.5),
            "slopes": Normal(0, 0.5),
            "sd": Exponential(1),
            "cor": LKJ(2),
        },
        data="bangladesh",
        center=False,
    ),
    title="Town and country in each district",
    teaches="Where rural use is high, the towns add less, so intercepts "
    "and slopes are negatively correlated.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "multilevel models"],
)
