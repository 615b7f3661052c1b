"""Earnings, height and sex in a 1990 survey (Regression and Other Stories, chapters 6 to 15)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Flat, Logistic, Normal, StudentT

from . import register

_EARNERS = rows_of("earnings", "earn > 0")

positive = register(
    "earnings.positive",
    GLM(
        "log(earn) ~ height + male",
        family="gaussian",
        priors={
            "Intercept": Normal(9.7, 2.3),
            "height": Normal(0, 0.58),
            "male": Normal(0, 4.6),
            "sigma": Exponential(1.1),
        },
        data=_EARNERS,
    ),
    title="Log earnings of those who earn",
    teaches="On the log scale, coefficients are proportional differences.",
    book="ros",
    chapter=[12, 15],
    topics="transformations",
)

heteroscedastic = register(
    "earnings.heteroscedastic",
    positive.update(priors=None).update(
        parameter_formulas=["sigma ~ male"],
        priors={
            "Intercept": StudentT(3, 9.9, 2.5),
            "slopes": Flat(),
            "sigma_Intercept": StudentT(3, 0, 2.5),
            "sigma_slopes": Flat(),
        },
    ),
    title="Unequal variances",
    teaches="The residual sd can have a formula, just as the mean has.",
    book="ros",
    chapter=15,
    topics=["transformations", "unequal variances"],
)

zero = register(
    "earnings.zero",
    GLM(
        "no_earnings ~ height + male",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "height": Normal(0, 0.65), "male": Normal(0, 5.17)},
        data="earnings",
    ),
    title="Who earns nothing",
    teaches="The first step of a two-step model is a logistic regression.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "logistic regression"],
)

hurdle_lognormal = register(
    "earnings.hurdle_lognormal",
    GLM(
        "earn ~ height + male",
        "hu ~ height + male",
        family="hurdle_lognormal",
        priors={
            "Intercept": StudentT(3, 9.7, 2.5),
            "slopes": Flat(),
            "hu_Intercept": Logistic(0, 1),
            "hu_slopes": Flat(),
            "sigma": StudentT(3, 0, 2.5),
        },
        data="earnings",
    ),
    title="Both steps in one model",
    teaches="A hurdle model is the two-step model, and predicts in dollars directly.",
    book="ros",
    chapter=15,
    topics="extra zeros",
)

weight = register(
    "earnings.weight",
    GLM(
        "weight ~ height",
        family="gaussian",
        priors={
            "Intercept": Normal(156, 86.5),
            "height": Normal(0, 22.6),
            "sigma": Exponential(0.0289),
        },
        data=rows_of("earnings", "weight.notna()"),
    ),
    title="Weight from height",
    teaches="An intercept describes a person of height zero, unless the predictor is centred.",
    book="ros",
    chapter=[9, 10],
    topics="linear regression",
)

height = register(
    "earnings.height",
    GLM(
        "earnk ~ height",
        family="gaussian",
        priors={
            "Intercept": Normal(21.1, 56.3),
            "height": Normal(0, 14.7),
            "sigma": Exponential(0.0444),
        },
        data="earnings",
    ),
    title="Earnings in thousands of dollars",
    teaches="A line through skewed amounts predicts negative earnings for many people.",
    book="ros",
    chapter=12,
    topics="linear regression",
)

additive = register(
    "earnings.additive",
    GLM(
        "earnk ~ height + male",
        family="gaussian",
        priors={
            "Intercept": Normal(21.1, 56.3),
            "height": Normal(0, 14.7),
            "male": Normal(0, 117),
            "sigma": Exponential(0.0444),
        },
        data="earnings",
    ),
    title="Height and sex",
    teaches="A coefficient is a comparison between people, and need not be an effect.",
    book="ros",
    chapter=[6, 12],
    topics="several predictors",
)

interaction = register(
    "earnings.interaction",
    GLM(
        "earnk ~ height + male + height:male",
        family="gaussian",
        priors={
            "Intercept": Normal(21.1, 56.3),
            "height": Normal(0, 14.7),
            "male": Normal(0, 117),
            "height:male": Normal(0, 1.66),
            "sigma": Exponential(0.0444),
        },
        data="earnings",
    ),
    title="A slope of height for each sex",
    teaches="With height uncentred, the coefficient of sex compares people of height zero.",
    book="ros",
    chapter=12,
    topics="interactions",
)

log_height = register(
    "earnings.log_height",
    GLM(
        "log(earn) ~ height",
        family="gaussian",
        priors={
            "Intercept": Normal(9.72, 2.26),
            "height": Normal(0, 0.584),
            "sigma": Exponential(1.11),
        },
        data=_EARNERS,
    ),
    title="Log earnings from height",
    teaches="A slope of 0.06 on the log scale is about 6% more for each inch.",
    book="ros",
    chapter=12,
    topics="transformations",
)

log_log = register(
    "earnings.log_log",
    GLM(
        "log(earn) ~ log(height) + male",
        family="gaussian",
        priors={
            "Intercept": Normal(9.72, 2.26),
            "log(height)": Normal(0, 39.2),
            "male": Normal(0, 4.6),
            "sigma": Exponential(1.11),
        },
        data=_EARNERS,
    ),
    title="Both in logs",
    teaches="With both sides in logs, the slope is an elasticity: percent for percent.",
    book="ros",
    chapter=12,
    topics="transformations",
)

log_interaction = register(
    "earnings.log_interaction",
    GLM(
        "log(earn) ~ z_height + male + z_height:male",
        family="gaussian",
        priors={
            "Intercept": Normal(9.72, 2.26),
            "z_height": Normal(0, 2.24),
            "male": Normal(0, 4.6),
            "z_height:male": Normal(0, 3.4),
            "sigma": Exponential(1.11),
        },
        data=_EARNERS,
    ),
    title="An interaction on the log scale",
    teaches="With height as a z-score, the coefficient of sex compares people of average height.",
    book="ros",
    chapter=12,
    topics=["transformations", "interactions"],
)

any_earnings = register(
    "earnings.any_earnings",
    GLM(
        "any_earnings ~ height + male",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "height": Normal(0, 0.652), "male": Normal(0, 5.17)},
        data="earnings",
    ),
    title="Who earns anything",
    teaches="Modelling the opposite outcome changes the sign of "
    "every coefficient, and nothing else.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "logistic regression"],
)
