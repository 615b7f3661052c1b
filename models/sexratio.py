"""Do beautiful parents have more daughters? (Regression and Other Stories, chapter 9)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

weak = register(
    "sexratio.weak",
    GLM(
        "y ~ x",
        family="gaussian",
        priors={"Intercept": Normal(49.4, 11.1), "x": Normal(0, 7.04), "sigma": Exponential(0.225)},
        data="sexratio",
    ),
    title="Five points and a weak prior",
    teaches="With a weak prior, noisy data suggest an effect far larger than any that is known.",
    book="ros",
    chapter=9,
    topics="priors",
)

informative = register(
    "sexratio.informative",
    weak.update(priors={"Intercept": Normal(48.8, 0.5), "x": Normal(0, 0.2)}),
    title="Five points and what is already known",
    teaches="Where earlier studies say much and the data little, "
    "the posterior stays near the prior.",
    book="ros",
    chapter=9,
    topics="priors",
)
