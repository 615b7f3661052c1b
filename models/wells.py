"""Who changes to a safer well? (Regression and Other Stories, chapter 14)."""

from pymc_glms import GLM, register
from pymc_glms.priors import Normal

additive = register(
    "wells.additive",
    GLM(
        "switch ~ dist100 + arsenic + educ4",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "slopes": Normal(0, 2.5)},
        data="wells",
    ),
    title="Distance, arsenic and schooling",
    teaches="An average effect turns a log odds ratio into a change in probability.",
)


smooth = register(
    "wells.smooth",
    additive.update("switch ~ s(dist100) + s(arsenic) + educ4", priors={"slopes": Normal(0, 10)}),
    title="Curves in place of lines",
    teaches="A smooth lets the data say where an effect bends and where it is straight.",
)
