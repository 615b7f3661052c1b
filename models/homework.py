"""Homework that the dogs ate (Statistical Rethinking, second edition, chapter 15)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Normal

from . import register

complete = register(
    "homework.complete",
    GLM(
        "score | trials(10) ~ study",
        family="binomial",
        priors={"Intercept": Normal(0, 1), "slopes": Normal(0, 0.5)},
        data="homework",
        center=False,
    ),
    label="2e:m15.3",
    title="Before the dogs",
    teaches="An unmeasured cause weakens a slope on the logit scale, even with nothing missing.",
    book="rethinking",
    chapter=15,
    topics="missing data",
)

spared = register(
    "homework.spared",
    complete.update(data=rows_of("homework", "eaten == 0")),
    label="2e:m15.4",
    title="What the dogs spared",
    teaches="Here the noisiest homes drop out, and the slope moves "
    "towards the truth. That is luck, and no rule.",
    book="rethinking",
    chapter=15,
    topics="missing data",
)
