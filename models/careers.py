"""Simulated choices among three careers (Statistical Rethinking, chapter 10)."""

import pandas as pd

from pymc_glms import GLM, load_dataset, register
from pymc_glms.priors import Normal


def _with_incomes() -> pd.DataFrame:
    return load_dataset("careers").assign(income_1=1, income_2=2, income_3=3)


intercept = register(
    "careers.intercept",
    GLM("career ~ 1", family="categorical", priors={"Intercept": Normal(0, 5)}, data="careers"),
    label="m10.16",
    title="Three shares",
    teaches="Each category's score is a log odds against the first.",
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
)
