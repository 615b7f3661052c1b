"""Manuscripts counted by the day and by the week (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM, register
from pymc_glms.priors import Normal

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
)
