"""Encouragement to watch Sesame Street (Regression and Other Stories, chapters 18 and 21)."""

import pandas as pd

from pymc_glms import GLM, load_dataset
from pymc_glms.priors import LKJ, Exponential, Normal

from . import register

compliance = register(
    "sesame.compliance",
    GLM(
        "watched ~ encouraged",
        family="gaussian",
        priors={
            "Intercept": Normal(0.775, 1.05),
            "encouraged": Normal(0, 2.17),
            "sigma": Exponential(2.39),
        },
        data="sesame",
    ),
    title="Who watched",
    teaches="The slope is the share of children who watched only because they were encouraged.",
    book="ros",
    chapter=[18, 21],
    topics=["experiments", "instruments"],
)

intention = register(
    "sesame.intention",
    GLM(
        "postlet ~ encouraged",
        family="gaussian",
        priors={
            "Intercept": Normal(26.7, 33.4),
            "encouraged": Normal(0, 69.2),
            "sigma": Exponential(0.0748),
        },
        data="sesame",
    ),
    title="The effect of encouragement",
    teaches="The effect of the assignment is diluted by the children whom it did not move.",
    book="ros",
    chapter=[18, 21],
    topics=["experiments", "instruments"],
)

two_stage = register(
    "sesame.two_stage",
    GLM(
        "postlet ~ watched_hat",
        family="gaussian",
        priors={
            "Intercept": Normal(26.7, 33.4),
            "watched_hat": Normal(0, 191),
            "sigma": Exponential(0.0748),
        },
        data="sesame",
    ),
    title="The second of two stages",
    teaches="Regressing on predicted watching gives the ratio of the two "
    "effects, but not its right uncertainty.",
    book="ros",
    chapter=21,
    topics=["experiments", "instruments"],
)


def _both_outcomes() -> pd.DataFrame:
    """Two rows for each child. Each predictor is zero in the row that it does not predict."""
    children = load_dataset("sesame")[["id", "encouraged", "watched", "postlet"]]
    watching = children.assign(outcome="watched", value=children["watched"], watched=0)
    letters = children.assign(outcome="postlet", value=children["postlet"], encouraged=0)
    return pd.concat([watching, letters], ignore_index=True).drop(columns="postlet")


joint = register(
    "sesame.joint",
    GLM(
        "value ~ 0 + outcome + encouraged + watched + unstr(outcome, id)",
        "sigma ~ 0 + outcome",
        family="gaussian",
        priors={"slopes": Normal(0, 100), "sigma_slopes": Normal(0, 3), "cortime": LKJ(1)},
        data=_both_outcomes,
    ),
    title="Both stages at once",
    teaches=(
        "Correlated errors give the effect of watching its right uncertainty. "
        "Predictions and checks take watching as given, so read only the coefficients."
    ),
    book="ros",
    chapter=21,
    topics=["experiments", "instruments", "covariance"],
)
