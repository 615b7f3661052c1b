"""A programme for Chile's weakest schools (Regression and Other Stories, chapter 21)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

discontinuity = register(
    "chile.discontinuity",
    GLM(
        "read92 ~ eligible + rule2",
        family="gaussian",
        priors={
            "Intercept": Normal(61.2, 18.6),
            "eligible": Normal(0, 38),
            "rule2": Normal(0, 6.75),
            "sigma": Exponential(0.134),
        },
        data=rows_of("chile", "abs(rule2) < 5"),
    ),
    title="A jump at the cutoff",
    teaches="Near the cutoff, schools on its two sides are alike but for their eligibility.",
    book="ros",
    chapter=21,
    topics="causal inference",
)

adjusted = register(
    "chile.adjusted",
    GLM(
        "read92 ~ eligible + rule2 + read88 + math88",
        family="gaussian",
        priors={
            "Intercept": Normal(61.2, 18.6),
            "eligible": Normal(0, 38),
            "rule2": Normal(0, 6.75),
            "read88": Normal(0, 4.15),
            "math88": Normal(0, 4.93),
            "sigma": Exponential(0.134),
        },
        data=rows_of("chile", "abs(rule2) < 5"),
    ),
    title="The jump, adjusted for earlier scores",
    teaches="Earlier scores allow for other differences between the two sides.",
    book="ros",
    chapter=21,
    topics="causal inference",
)
