"""How long cats wait to be adopted (after the examples of Statistical Rethinking's R package)."""

from pymc_glms import GLM, families
from pymc_glms.priors import Exponential, Normal

from . import register

# A family of the user's own may have taken either name, so these ask for the built-in ones.
exponential = register(
    "cats.exponential",
    GLM(
        "days_to_event | cens(censored) ~ black",
        family=families.built_in("exponential"),
        priors={"Intercept": Normal(4, 2), "slopes": Normal(0, 1)},
        data="cats",
    ),
    title="Censored waiting times",
    teaches="A cat that left in another way still shows that its wait was at least that long.",
    book="rethinking",
    chapter=11,
    topics="survival",
)


weibull = register(
    "cats.weibull",
    exponential.update(family=families.built_in("weibull"), priors={"shape": Exponential(1)}),
    title="A chance of adoption that may change",
    teaches="The Weibull's shape says whether the daily chance rises or falls with the wait.",
    book="rethinking",
    chapter=11,
    topics="survival",
)


cox = register(
    "cats.cox",
    GLM(
        "Surv(days_to_event, 1 - censored) ~ black",
        family=families.built_in("cox"),
        priors={"slopes": Normal(0, 1)},
        data="cats",
    ),
    title="Cox's proportional hazards",
    teaches="A baseline hazard of any shape leaves only the ratio of two hazards to be assumed.",
    book="rethinking",
    chapter=11,
    topics="survival",
)
