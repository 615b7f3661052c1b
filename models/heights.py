"""Mothers' and daughters' heights (Regression and Other Stories, chapter 6)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

mother = register(
    "heights.mother",
    GLM(
        "daughter_height ~ mother_height",
        family="gaussian",
        priors={
            "Intercept": Normal(63.9, 6.54),
            "mother_height": Normal(0, 2.71),
            "sigma": Exponential(0.382),
        },
        data="heights",
    ),
    title="Regression to the mean",
    teaches="A mother who is an inch taller has a daughter who is half an inch taller, on average.",
    book="ros",
    chapter=6,
    topics="linear regression",
)
