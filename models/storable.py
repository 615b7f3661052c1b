"""Votes cast in a storable-votes experiment (Regression and Other Stories, chapter 15)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import R2, Exponential, Normal

from . import register

_ONE_PLAYER = rows_of("storable", "person == 401")

ordered_logit = register(
    "storable.ordered_logit",
    GLM("vote ~ value", family="cumulative", priors={"slopes": R2(0.3)}, data=_ONE_PLAYER),
    title="Ordered logit for one player",
    teaches="Cutpoints divide a latent scale into ordered categories.",
    book="ros",
    chapter=15,
    topics="categories",
)

ordered_probit = register(
    "storable.ordered_probit",
    ordered_logit.update(link="probit"),
    title="Ordered probit for one player",
    teaches="Another link rescales the coefficients and hardly moves the probabilities.",
    book="ros",
    chapter=15,
    topics="categories",
)

multilevel = register(
    "storable.multilevel",
    ordered_logit.update(
        "vote ~ value + (1 | person)",
        priors={"cutpoints": Normal(0, 5), "slopes": Normal(0, 1), "sd": Exponential(1)},
        data="storable",
    ),
    title="All players together",
    teaches="A varying intercept shifts all of one player's cutpoints at once.",
    book="ros",
    chapter=15,
    topics=["multilevel models", "categories"],
)
