"""Votes cast in a storable-votes experiment (Regression and Other Stories, chapter 15)."""

import pandas as pd
from pymc_glms.models import register

from pymc_glms import GLM, load_dataset
from pymc_glms.priors import R2, Exponential, Normal


def _one_player() -> pd.DataFrame:
    return load_dataset("storable").query("person == 401").reset_index(drop=True)


ordered_logit = register(
    "storable.ordered_logit",
    GLM("vote ~ value", family="cumulative", priors={"slopes": R2(0.3)}, data=_one_player),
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
