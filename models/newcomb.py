"""Newcomb's measurements of the speed of light (Regression and Other Stories, chapter 11)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

normal = register(
    "newcomb.normal",
    GLM(
        "y ~ 1",
        family="gaussian",
        priors={"Intercept": Normal(26.2, 26.9), "sigma": Exponential(0.0931)},
        data="newcomb",
    ),
    title="A normal model that fails its check",
    teaches="It is meant to fail a predictive check: no replicated "
    "dataset has a minimum as low as the real one.",
    book="ros",
    chapter=11,
    topics=["checking", "outliers"],
)
