"""Earnings, height and sex in a 1990 survey (Regression and Other Stories, chapter 15)."""

import pandas as pd

from pymc_glms import GLM, load_dataset, register
from pymc_glms.priors import Exponential, Flat, Logistic, Normal, StudentT


def _earners() -> pd.DataFrame:
    return load_dataset("earnings").query("earn > 0").reset_index(drop=True)


positive = register(
    "earnings.positive",
    GLM(
        "log(earn) ~ height + male",
        family="gaussian",
        priors={
            "Intercept": Normal(9.7, 2.3),
            "height": Normal(0, 0.58),
            "male": Normal(0, 4.6),
            "sigma": Exponential(1.1),
        },
        data=_earners,
    ),
    title="Log earnings of those who earn",
    teaches="On the log scale, coefficients are proportional differences.",
)

heteroscedastic = register(
    "earnings.heteroscedastic",
    positive.update(priors=None).update(
        parameter_formulas=["sigma ~ male"],
        priors={
            "Intercept": StudentT(3, 9.9, 2.5),
            "slopes": Flat(),
            "sigma_Intercept": StudentT(3, 0, 2.5),
            "sigma_slopes": Flat(),
        },
    ),
    title="Unequal variances",
    teaches="The residual sd can have a formula, just as the mean has.",
)

zero = register(
    "earnings.zero",
    GLM(
        "no_earnings ~ height + male",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "height": Normal(0, 0.65), "male": Normal(0, 5.17)},
        data="earnings",
    ),
    title="Who earns nothing",
    teaches="The first step of a two-step model is a logistic regression.",
)

hurdle_lognormal = register(
    "earnings.hurdle_lognormal",
    GLM(
        "earn ~ height + male",
        "hu ~ height + male",
        family="hurdle_lognormal",
        priors={
            "Intercept": StudentT(3, 9.7, 2.5),
            "slopes": Flat(),
            "hu_Intercept": Logistic(0, 1),
            "hu_slopes": Flat(),
            "sigma": StudentT(3, 0, 2.5),
        },
        data="earnings",
    ),
    title="Both steps in one model",
    teaches="A hurdle model is the two-step model, and predicts in dollars directly.",
)
