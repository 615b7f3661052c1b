"""Partial pooling where the truth is known (Statistical Rethinking, second edition, chapter 13)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

multilevel = register(
    "ponds.multilevel",
    GLM(
        "survivors | trials(tadpoles) ~ 1 + (1 | pond)",
        family="binomial",
        priors={"Intercept": Normal(0, 1.5), "sd": Exponential(1)},
        data="ponds",
    ),
    label="2e:m13.3",
    title="Sixty simulated ponds",
    teaches="On average, pooled estimates are nearer the truth than raw "
    "shares, most of all in small ponds.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)
