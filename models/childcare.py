"""Child care for premature infants (Regression and Other Stories, chapter 20)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

propensity = register(
    "childcare.propensity",
    GLM(
        "treat ~ bw + bwg + hispanic + black + married + lths + hs + ltcoll + worked + "
        "prenatal + sex + first + preterm + momage + dayskidh + income",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "bw": Normal(0, 0.00391),
            "bwg": Normal(0, 11.4),
            "hispanic": Normal(0, 6.19),
            "black": Normal(0, 5.47),
            "married": Normal(0, 5.32),
            "lths": Normal(0, 5.4),
            "hs": Normal(0, 5.07),
            "ltcoll": Normal(0, 6.36),
            "worked": Normal(0, 5.15),
            "prenatal": Normal(0, 20.7),
            "sex": Normal(0, 5),
            "first": Normal(0, 5.06),
            "preterm": Normal(0, 1.06),
            "momage": Normal(0, 0.735),
            "dayskidh": Normal(0, 0.381),
            "income": Normal(0, 0.0000338),
        },
        data="childcare",
    ),
    title="A propensity score",
    teaches="Each child's chance of treatment shows which controls "
    "resemble the treated, and most do not.",
    book="ros",
    chapter=20,
    topics=["causal inference", "logistic regression"],
)

adjusted = register(
    "childcare.adjusted",
    GLM(
        "iq ~ treat + bw + bwg + hispanic + black + married + lths + hs + ltcoll + worked + "
        "prenatal + sex + first + preterm + momage + dayskidh + income",
        family="gaussian",
        priors={
            "Intercept": Normal(86.4, 50.3),
            "treat": Normal(0, 202),
            "bw": Normal(0, 0.0787),
            "bwg": Normal(0, 229),
            "hispanic": Normal(0, 124),
            "black": Normal(0, 110),
            "married": Normal(0, 107),
            "lths": Normal(0, 109),
            "hs": Normal(0, 102),
            "ltcoll": Normal(0, 128),
            "worked": Normal(0, 104),
            "prenatal": Normal(0, 416),
            "sex": Normal(0, 101),
            "first": Normal(0, 102),
            "preterm": Normal(0, 21.4),
            "momage": Normal(0, 14.8),
            "dayskidh": Normal(0, 7.67),
            "income": Normal(0, 0.00068),
            "sigma": Exponential(0.0497),
        },
        data="childcare",
    ),
    title="Adjustment by regression",
    teaches="Where treated and controls hardly overlap, the estimate "
    "leans on the model's straight lines.",
    book="ros",
    chapter=20,
    topics="causal inference",
)
