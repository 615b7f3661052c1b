"""Days with no manuscript (Statistical Rethinking, second edition, chapter 12)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal

from . import register

zero_inflated = register(
    "monks.zero_inflated",
    GLM(
        "manuscripts ~ 1",
        "zi ~ 1",
        family="zero_inflated_poisson",
        priors={"Intercept": Normal(1, 0.5), "zi_Intercept": Normal(-1.5, 1)},
        data="monks",
    ),
    label=["2e:m12.3", "2e:m12.3_alt"],
    title="Two ways to finish nothing",
    teaches="A mixture estimates how often the monks drink, though no "
    "single day's zero can be explained.",
    book="rethinking",
    chapter=12,
    topics=["extra zeros", "counts"],
)
