"""Presidential elections and the economy (Regression and Other Stories, chapters 7 to 9)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

growth = register(
    "hibbs.growth",
    GLM(
        "vote ~ growth",
        family="gaussian",
        priors={
            "Intercept": Normal(52.1, 14),
            "growth": Normal(0, 10),
            "sigma": Exponential(0.178),
        },
        data="hibbs",
    ),
    title="The vote against growth",
    teaches="A forecast is uncertain about the line, and far more about the election around it.",
    book="ros",
    chapter=[7, 8, 9],
    topics="linear regression",
)
