"""Height from the lengths of two legs.

From Statistical Rethinking, second edition, chapters 6 and 9.
"""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal, Truncated

from . import register

both = register(
    "legs.both",
    GLM(
        "height ~ leg_left + leg_right",
        family="gaussian",
        priors={"Intercept": Normal(10, 100), "slopes": Normal(2, 10), "sigma": Exponential(1)},
        data="legs",
        center=False,
    ),
    label=["2e:m6.1", "2e:m5.8s"],
    title="Both legs",
    teaches="The data tell the sum of the two slopes well, and either one hardly at all.",
    book="rethinking",
    chapter=[6, 9],
    topics=["several predictors", "collinearity"],
)

left = register(
    "legs.left",
    both.update("height ~ leg_left"),
    label="2e:m6.2",
    title="One leg",
    teaches="One leg's slope is the sum of the two, and the predictions are the same.",
    book="rethinking",
    chapter=6,
    topics=["several predictors", "collinearity"],
)

constrained = register(
    "legs.constrained",
    both.update(priors={"leg_right": Truncated(Normal(2, 10), lower=0)}),
    label="2e:m5.8s2",
    title="Both legs, with one slope kept positive",
    teaches="A bound on one of two collinear slopes cuts off the other as well.",
    book="rethinking",
    chapter=9,
    topics=["priors", "collinearity"],
)
