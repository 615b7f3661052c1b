"""Simulated choices among three careers (Statistical Rethinking, chapter 10)."""

from typing import Any

import pandas as pd

from pymc_glms import GLM, PyMCModel, load_dataset
from pymc_glms.priors import Normal

from . import register


def _with_incomes() -> pd.DataFrame:
    return load_dataset("careers").assign(income_1=1, income_2=2, income_3=3)


intercept = register(
    "careers.intercept",
    GLM("career ~ 1", family="categorical", priors={"Intercept": Normal(0, 5)}, data="careers"),
    label="m10.16",
    title="Three shares",
    teaches="Each category's score is a log odds against the first.",
    book="rethinking",
    chapter=11,
    topics="categories",
)

family_income = register(
    "careers.family_income",
    intercept.update(
        "career ~ family_income", priors={"slopes": Normal(0, 5)}, data="careers_income"
    ),
    label="m10.17",
    dataset="careers_income",
    title="Choices that depend on family income",
    teaches="A coefficient's sign does not say which way its category's probability moves.",
    book="rethinking",
    chapter=11,
    topics="categories",
)


income = register(
    "careers.income",
    GLM(
        "career ~ 0 + by_category(income)",
        family="categorical",
        priors={"slopes": Normal(0, 5)},
        data=_with_incomes,
    ),
    title="Choices that depend on what each career pays",
    teaches="A predictor that belongs to the options, and not to the chooser, has one coefficient.",
    book="rethinking",
    chapter=11,
    topics="categories",
)


def pay_model(data: pd.DataFrame) -> Any:
    """A career's score is its own intercept, plus a slope times its pay."""
    import numpy as np
    import pymc as pm

    with pm.Model(coords={"option": [1, 2]}) as model:
        a = pm.Normal("a", 0, 1, dims="option")
        b = pm.HalfNormal("b", 0.5)
        # The first two careers pay 1 and 2. The third is the baseline, with a score of zero.
        scores = pm.math.concatenate([a + b * np.array([1, 2]), [0]])
        pm.Categorical("career", logit_p=scores, observed=data["career"].to_numpy(int) - 1)
    return model


pay = register(
    "careers.pay",
    PyMCModel(pay_model, data="careers_pay"),
    label="2e:m11.13",
    dataset="careers_pay",
    title="Intercepts and a slope for pay",
    teaches="Everyone sees the same pay, so the intercepts can imitate "
    "its slope, and only the priors part them.",
    book="rethinking",
    chapter=11,
    topics="categories",
)

family = register(
    "careers.family",
    GLM(
        "career ~ family_income",
        family="categorical",
        priors={"Intercept": Normal(0, 1.5), "slopes": Normal(0, 1)},
        data="careers_family",
        center=False,
    ),
    label="2e:m11.14",
    dataset="careers_family",
    title="Family income, against the last career",
    teaches="A predictor that belongs to the chooser has a slope for each option but the baseline.",
    book="rethinking",
    chapter=11,
    topics="categories",
)
