"""Age, marriage and happiness (Statistical Rethinking, second edition, chapter 6)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

_ADULTS = rows_of("happiness", "age >= 18")

collider = register(
    "happiness.collider",
    GLM(
        "happiness ~ 0 + status + adulthood",
        family="gaussian",
        priors={"status": Normal(0, 1), "adulthood": Normal(0, 2), "sigma": Exponential(1)},
        data=_ADULTS,
    ),
    label="2e:m6.9",
    title="Marriage as a collider",
    teaches="Age and happiness both lead to marriage, so adjusting for it makes them seem related.",
    book="rethinking",
    chapter=6,
    topics="causal inference",
)

age = register(
    "happiness.age",
    GLM(
        "happiness ~ adulthood",
        family="gaussian",
        priors={"Intercept": Normal(0, 1), "slopes": Normal(0, 2), "sigma": Exponential(1)},
        data=_ADULTS,
        center=False,
    ),
    label="2e:m6.10",
    title="Age alone",
    teaches="Without the collider, age has no slope, which is the truth.",
    book="rethinking",
    chapter=6,
    topics="causal inference",
)
