"""Simulated waiting times (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal

from . import register

geometric = register(
    "waiting.geometric",
    GLM(
        "y ~ x",
        family="geometric",
        priors={"Intercept": Normal(0, 10), "slopes": Normal(0, 1)},
        data="waiting",
        center=False,
    ),
    label="m10.18",
    title="Failures before the first success",
    teaches="A wait in whole steps is a count, and a shorter wait means a likelier success.",
    book="rethinking",
    chapter=11,
    topics=["counts", "survival"],
)
