"""Income and the presidential vote (Regression and Other Stories, chapters 13 and 14)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Normal

from . import register

income = register(
    "nes.income",
    GLM(
        "rvote ~ income",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "income": Normal(0, 2.28)},
        data=rows_of("nes", "year == 1992 and (rvote == 1 or dvote == 1)"),
    ),
    title="The vote of 1992",
    teaches="A quarter of a logistic slope is the most that one step can change the probability.",
    book="ros",
    chapter=[13, 14],
    topics="logistic regression",
)

separation = register(
    "nes.separation",
    GLM(
        "rvote ~ female + black + income",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "female": Normal(0, 5.01),
            "black": Normal(0, 9.1),
            "income": Normal(0, 2.08),
        },
        data=rows_of("nes", "year == 1964 and rvote.notna()"),
    ),
    title="Separation in 1964",
    teaches="No black respondent voted Republican, so only the "
    "prior keeps that coefficient finite.",
    book="ros",
    chapter=14,
    topics=["logistic regression", "priors"],
)
