"""A treatment that works by preventing a fungus.

From Statistical Rethinking, second edition, chapters 6 and 7.
"""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, LogNormal, Normal

from . import register

growth = register(
    "fungus.growth",
    GLM(
        "h1 ~ 0 + h0",
        family="gaussian",
        priors={"h0": LogNormal(0, 0.25), "sigma": Exponential(1)},
        data="fungus",
    ),
    label="2e:m6.6",
    title="Growth as a proportion",
    teaches="A line through the origin has one slope, which is the "
    "factor by which the plants grew.",
    book="rethinking",
    chapter=[6, 7],
    topics="linear regression",
)

post_treatment = register(
    "fungus.post_treatment",
    GLM(
        "h1 ~ 0 + h0 + h0:treatment + h0:fungus",
        family="gaussian",
        priors={"slopes": Normal(0, 0.5), "h0": LogNormal(0, 0.2), "sigma": Exponential(1)},
        data="fungus",
    ),
    label="2e:m6.7",
    title="Adjusting for a consequence",
    teaches="With the fungus in the model the treatment seems "
    "useless, though this model predicts best.",
    book="rethinking",
    chapter=[6, 7],
    topics=["causal inference", "experiments"],
)

treatment = register(
    "fungus.treatment",
    post_treatment.update("h1 ~ 0 + h0 + h0:treatment"),
    label="2e:m6.8",
    title="The treatment's whole effect",
    teaches="To measure a treatment's effect, leave out whatever it causes.",
    book="rethinking",
    chapter=[6, 7],
    topics=["causal inference", "experiments"],
)
