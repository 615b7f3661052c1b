"""Simulated basketball shots (Regression and Other Stories, chapter 15)."""

from pymc_glms import GLM
from pymc_glms.priors import Flat, Gamma, Normal, StudentT

from . import register

binomial = register(
    "basketball.binomial",
    GLM(
        "p(y, n) ~ weight",
        family="binomial",
        priors={"Intercept": Normal(0, 2.5), "slopes": Normal(0, 0.09)},
        data="basketball",
    ),
    title="Successes out of twenty shots",
    teaches="What residuals and checks look like when the binomial model is true.",
    book="ros",
    chapter=15,
    topics="logistic regression",
)

beta_binomial = register(
    "basketball.beta_binomial",
    binomial.update(
        family="beta_binomial",
        priors={"Intercept": StudentT(3, 0, 2.5), "slopes": Flat(), "phi": Gamma(0.01, 0.01)},
    ),
    title="Room for overdispersion",
    teaches="With no overdispersion to find, phi grows large and the binomial comes back.",
    book="ros",
    chapter=15,
    topics="overdispersion",
)
