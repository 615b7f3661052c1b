"""Putts by distance from the hole (Regression and Other Stories, chapter 22)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal, Uniform

from . import register

logistic = register(
    "golf.logistic",
    GLM(
        "y | trials(n) ~ x",
        family="binomial",
        priors={"Intercept": Normal(0, 2.5), "slopes": Normal(0, 1)},
        data="golf",
    ),
    title="Success against distance",
    teaches="A regression can be precise and still have the wrong shape.",
    book="ros",
    chapter=22,
    topics="logistic regression",
)

geometry = register(
    "golf.geometry",
    GLM(
        # 0.107083 feet is the hole's radius less the ball's.
        "y | trials(n) ~ 2 * Phi(asin(0.107083 / x) / angle) - 1",
        "angle ~ 1",
        nonlinear=True,
        family="binomial",
        link="identity",
        priors={"angle_Intercept": Uniform(0, 1)},
        data="golf",
    ),
    title="A putt goes in if its angle is good enough",
    teaches="One parameter from geometry can fit better than two from a regression.",
    book="ros",
    chapter=22,
    topics="scientific models",
)
