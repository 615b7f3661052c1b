"""Two parameters of which only the sum matters.

From Statistical Rethinking, second edition, chapter 9.
"""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

vague = register(
    "noise.vague",
    GLM(
        "y ~ a + b",
        "a + b ~ 1",
        nonlinear=True,
        family="gaussian",
        priors={
            "a_Intercept": Normal(0, 1000),
            "b_Intercept": Normal(0, 1000),
            "sigma": Exponential(1),
        },
        data="noise",
    ),
    label="2e:m9.4",
    title="Parameters that are not identified",
    teaches="The posterior is a long thin ridge: each parameter is "
    "unknown, and their sum is precise.",
    book="rethinking",
    chapter=9,
    topics=["sampling", "collinearity"],
)

weak = register(
    "noise.weak",
    vague.update(priors={"a_Intercept": Normal(0, 10), "b_Intercept": Normal(0, 10)}),
    label="2e:m9.5",
    title="The ridge shortened",
    teaches="Weak priors shorten the ridge, and leave the sum as it was.",
    book="rethinking",
    chapter=9,
    topics=["sampling", "priors"],
)
