"""Tadpoles that survive in 48 tanks (Statistical Rethinking, second edition, chapter 13)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

multilevel = register(
    "reedfrogs.multilevel",
    GLM(
        "surv | trials(density) ~ 1 + (1 | tank)",
        family="binomial",
        priors={"Intercept": Normal(0, 1.5), "sd": Exponential(1)},
        data="reedfrogs",
    ),
    label="2e:m13.2",
    title="An intercept for each tank",
    teaches="Partial pooling pulls small tanks hardest. A typical tank is not the average one.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)

no_pooling = register(
    "reedfrogs.no_pooling",
    GLM(
        "surv | trials(density) ~ 0 + C(tank)",
        family="binomial",
        priors={"slopes": Normal(0, 1.5)},
        data="reedfrogs",
    ),
    label="2e:m13.1",
    title="Each tank by itself",
    teaches="With a fixed prior, no tank learns anything from the others.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)
