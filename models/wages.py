"""The quarter of birth as an instrument for education.

From Statistical Rethinking, second edition, chapter 14.
"""

from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel
from pymc_glms.priors import Exponential, Normal

from . import register

confounded = register(
    "wages.confounded",
    GLM(
        "wage ~ education",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="wages",
    ),
    label="2e:m14.4",
    title="Wages and education",
    teaches="Unmeasured ability gives education a slope, though it has no effect.",
    book="rethinking",
    chapter=14,
    topics=["causal inference", "instruments"],
)

amplified = register(
    "wages.amplified",
    GLM(
        "wage ~ education + quarter",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="wages",
    ),
    label="2e:m14.5",
    title="The instrument as a predictor",
    teaches="Adjusting for an instrument makes the bias larger.",
    book="rethinking",
    chapter=14,
    topics=["causal inference", "instruments"],
)


def instrument_model(data: pd.DataFrame) -> Any:
    """Two regressions whose errors are correlated, as an unmeasured common cause makes them."""
    import numpy as np
    import pymc as pm

    # Education predicts the wage, and the quarter of birth predicts education.
    outcomes = data[["wage", "education"]].to_numpy()
    predictors = data[["education", "quarter"]].to_numpy()

    with pm.Model(coords={"outcome": ["wage", "education"]}) as model:
        a = pm.Normal("a", 0, 0.2, dims="outcome")
        b = pm.Normal("b", 0, 0.5, dims="outcome")
        sigma = pm.Exponential("sigma", 1, dims="outcome")
        # For two variables, LKJ(2) is Beta(2, 2) stretched to run from -1 to 1.
        rho = pm.Deterministic("rho", 2 * pm.Beta("rho_unit", 2, 2) - 1)
        covariance = sigma[:, None] * sigma * (np.eye(2) + rho * (1 - np.eye(2)))
        pm.MvNormal("outcomes", mu=a + b * predictors, cov=covariance, observed=outcomes)
    return model


instrument = register(
    "wages.instrument",
    PyMCModel(instrument_model, data="wages"),
    label="2e:m14.6",
    title="Both outcomes at once",
    teaches=(
        "Correlated errors take up the confounding, and education's slope falls to zero. "
        "Predictions and checks take education as given, so read only the parameters."
    ),
    book="rethinking",
    chapter=14,
    topics=["causal inference", "instruments", "covariance"],
)
