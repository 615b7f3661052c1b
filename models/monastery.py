"""Manuscripts counted by the day and by the week (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal

from . import register

exposure = register(
    "monastery.exposure",
    GLM(
        "y ~ monastery + offset(log(days))",
        family="poisson",
        priors={"Intercept": Normal(0, 100), "slopes": Normal(0, 1)},
        data="monastery",
    ),
    label="m10.15",
    title="Counts over different periods",
    teaches="An offset puts daily and weekly counts on one scale.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

weak_prior = register(
    "monastery.weak_prior",
    exposure.update(priors={"Intercept": Normal(0, 1)}, center=False),
    label="2e:m11.12",
    title="Exposure, with a weak prior on the rate",
    teaches="The log of the period's length enters with a slope that is fixed at one.",
    book="rethinking",
    chapter=11,
    topics="counts",
)
