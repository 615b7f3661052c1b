"""Instructors' looks and their evaluations (Regression and Other Stories, chapter 10)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

additive = register(
    "beauty.additive",
    GLM(
        "eval ~ beauty + female",
        family="gaussian",
        priors={
            "Intercept": Normal(4, 1.39),
            "beauty": Normal(0, 1.76),
            "female": Normal(0, 2.81),
            "sigma": Exponential(1.8),
        },
        data="beauty",
    ),
    title="Parallel lines for men and women",
    teaches="A slope can be clear and still explain very little of the variation.",
    book="ros",
    chapter=10,
    topics="several predictors",
)

interaction = register(
    "beauty.interaction",
    GLM(
        "eval ~ beauty + female + beauty:female",
        family="gaussian",
        priors={
            "Intercept": Normal(4, 1.39),
            "beauty": Normal(0, 1.76),
            "female": Normal(0, 2.81),
            "beauty:female": Normal(0, 2.62),
            "sigma": Exponential(1.8),
        },
        data="beauty",
    ),
    title="A slope for men and a slope for women",
    teaches="An interaction is measured less precisely than the slope that it modifies.",
    book="ros",
    chapter=10,
    topics="interactions",
)
