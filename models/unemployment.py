"""The United States' unemployment rate (after Regression and Other Stories, chapter 11)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal, Uniform

from . import register

autoregressive = register(
    "unemployment.autoregressive",
    GLM(
        "y ~ 1 + ar(year)",
        family="gaussian",
        priors={"Intercept": Normal(6, 3), "sigma": Exponential(1), "ar": Uniform(-1, 1)},
        data="unemployment",
    ),
    title="Each year resembles the last",
    teaches="Seventy correlated years say far less about the mean than seventy independent ones.",
    book="ros",
    chapter=11,
    topics=["covariance", "time series"],
)

lagged = register(
    "unemployment.lagged",
    GLM(
        "y ~ y_lag",
        family="gaussian",
        priors={
            "Intercept": Normal(5.81, 4.02),
            "y_lag": Normal(0, 2.48),
            "sigma": Exponential(0.622),
        },
        data=rows_of("unemployment", "y_lag.notna()"),
    ),
    title="This year from last year",
    teaches="A regression on the previous value is the simplest model of a series.",
    book="ros",
    chapter=11,
    topics=["checking", "time series"],
)
