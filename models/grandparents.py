"""Education over three generations (Statistical Rethinking, second edition, chapter 6)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

collider = register(
    "grandparents.collider",
    GLM(
        "child ~ parent + grandparent",
        family="gaussian",
        priors={"Intercept": Normal(0, 1), "slopes": Normal(0, 1), "sigma": Exponential(1)},
        data="grandparents",
        center=False,
    ),
    label="2e:m6.11",
    title="An unmeasured cause makes a collider",
    teaches="Adjusting for the parent gives the grandparent a harmful effect that does not exist.",
    book="rethinking",
    chapter=6,
    topics="causal inference",
)

neighbourhood = register(
    "grandparents.neighbourhood",
    collider.update(
        "child ~ parent + grandparent + neighbourhood", priors={"slopes": Normal(0, 1)}
    ),
    label="2e:m6.12",
    title="With the neighbourhood measured",
    teaches="Once the common cause is in the model, the slopes are those of the simulation.",
    book="rethinking",
    chapter=6,
    topics="causal inference",
)
