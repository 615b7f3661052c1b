"""Coaching for a test, tried in eight schools (Rubin 1981)."""

from pymc_glms import GLM
from pymc_glms.priors import HalfCauchy, Normal

from . import register

multilevel = register(
    "schools.multilevel",
    GLM(
        "effect | se(error) ~ 1 + (1 | school)",
        family="gaussian",
        priors={"Intercept": Normal(0, 5), "sd": HalfCauchy(5)},
        data="schools",
    ),
    title="A meta-analysis",
    teaches="Estimates that differ no more than their errors would explain are pooled strongly.",
    book="rethinking",
    chapter=15,
    topics=["multilevel models", "meta-analysis", "measurement error"],
)
