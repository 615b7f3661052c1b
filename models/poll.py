"""A poll that is adjusted for party (Regression and Other Stories, chapter 17)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

linear = register(
    "poll.linear",
    GLM(
        "vote ~ pid",
        family="gaussian",
        priors={
            "Intercept": Normal(0.45, 1.24),
            "pid[Independent]": Normal(0, 2.8),
            "pid[Republican]": Normal(0, 2.65),
            "sigma": Exponential(2.01),
        },
        data=rows_of("poll", "vote.notna()"),
    ),
    title="Support within each party",
    teaches="Predict for each party, and average with the parties' shares of the voters.",
    book="ros",
    chapter=17,
    topics="poststratification",
)

logistic = register(
    "poll.logistic",
    GLM(
        "vote ~ pid",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "pid[Independent]": Normal(0, 5.62),
            "pid[Republican]": Normal(0, 5.32),
        },
        data=rows_of("poll", "vote.notna()"),
    ),
    title="The same, as a logistic regression",
    teaches="With a parameter for each cell, the link hardly changes the poststratified estimate.",
    book="ros",
    chapter=17,
    topics=["poststratification", "logistic regression"],
)
