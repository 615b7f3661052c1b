"""Fish caught by visitors to a park (data from Statistical Rethinking's R package)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

zero_inflated = register(
    "fish.zero_inflated",
    GLM(
        "fish_caught ~ livebait + persons + child + offset(log(hours))",
        "zi ~ persons + child + camper",
        family="zero_inflated_negbinomial",
        priors={
            "Intercept": Normal(0, 2.5),
            "slopes": Normal(0, 1),
            "zi_Intercept": Normal(0, 1.5),
            "zi_slopes": Normal(0, 1),
            "shape": Exponential(1),
        },
        data="fish",
    ),
    title="Visitors who never fished",
    teaches="A predictor can act on both parts of a model, and an average effect adds them up.",
    book="rethinking",
    chapter=12,
    topics=["extra zeros", "counts", "overdispersion"],
)
