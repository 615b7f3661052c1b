"""Simulated choices among three careers (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM, register
from pymc_glms.priors import Normal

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
