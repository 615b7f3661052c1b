"""Waiting times by cafe and time of day (Statistical Rethinking, second edition, chapter 14)."""

from pymc_glms import GLM
from pymc_glms.priors import LKJ, Exponential, Normal

from . import register

varying_slopes = register(
    "cafes.varying_slopes",
    GLM(
        "wait ~ afternoon + (1 + afternoon | cafe)",
        family="gaussian",
        priors={
            "Intercept": Normal(5, 2),
            "slopes": Normal(-1, 0.5),
            "sd": Exponential(1),
            "cor": LKJ(2),
            "sigma": Exponential(1),
        },
        data="cafes",
        center=False,
    ),
    label="2e:m14.1",
    title="An intercept and a slope for each cafe",
    teaches="When intercepts and slopes are correlated, a cafe's mornings inform its afternoons.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "multilevel models"],
)
