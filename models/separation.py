"""A predictor that almost separates the outcomes (Statistical Rethinking, chapter 10)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal

from . import register

logistic = register(
    "separation.logistic",
    GLM(
        "y ~ x",
        family="bernoulli",
        priors={"Intercept": Normal(0, 10), "slopes": Normal(0, 10)},
        data="separation",
    ),
    label="b.good",
    title="Separation",
    teaches="Where maximum likelihood runs off to infinity, even a weak prior gives an answer.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "priors"],
)
