"""Divorce rates in the United States.

From Statistical Rethinking, second edition, chapters 5, 7 and 15.
"""

from pymc_glms import GLM
from pymc_glms.priors import Constant, Exponential, Normal

from . import register

outcome_error = register(
    "divorce.outcome_error",
    GLM(
        "divorce | se(divorce_se, sigma = TRUE) ~ age + marriage",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="divorce",
    ),
    label="2e:m15.1",
    title="An outcome with known errors",
    teaches="Small states' rates are measured poorly, so they should count for less.",
    book="rethinking",
    chapter=15,
    topics="measurement error",
)

both_errors = register(
    "divorce.both_errors",
    GLM(
        "divorce | se(divorce_se, sigma = TRUE) ~ age + mi(marriage)",
        "marriage | mi(marriage_se) ~ age",
        family="gaussian",
        priors=outcome_error.priors
        | {
            "marriage_Intercept": Normal(0, 0.2),
            "marriage_slopes": Normal(0, 0.5),
            "marriage_sigma": Exponential(1),
        },
        data="divorce",
    ),
    title="Errors in a predictor too",
    teaches="Noise in a predictor shrinks its slope, and hands its effect to its neighbours.",
    book="rethinking",
    chapter=15,
    topics="measurement error",
)

age = register(
    "divorce.age",
    GLM(
        "divorce ~ age",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="divorce",
    ),
    label="2e:m5.1",
    title="Divorce and age at marriage",
    teaches="With both columns as z-scores, a slope is a change in standard deviations.",
    book="rethinking",
    chapter=[5, 7],
    topics="linear regression",
)

marriage = register(
    "divorce.marriage",
    GLM(
        "divorce ~ marriage",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="divorce",
    ),
    label="2e:m5.2",
    title="Divorce and the marriage rate",
    teaches="A predictor can go with the outcome and have no effect on it.",
    book="rethinking",
    chapter=[5, 7],
    topics="linear regression",
)

both = register(
    "divorce.both",
    GLM(
        "divorce ~ marriage + age",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="divorce",
    ),
    label="2e:m5.3",
    title="A spurious association",
    teaches="Once age at marriage is known, the marriage rate adds almost nothing.",
    book="rethinking",
    chapter=[5, 7],
    topics=["several predictors", "causal inference"],
)

marriage_on_age = register(
    "divorce.marriage_on_age",
    GLM(
        "marriage ~ age",
        family="gaussian",
        priors={"Intercept": Normal(0, 0.2), "slopes": Normal(0, 0.5), "sigma": Exponential(1)},
        data="divorce",
    ),
    label="2e:m5.4",
    title="One predictor from the other",
    teaches="Its residuals are the part of the marriage rate that a multiple regression uses.",
    book="rethinking",
    chapter=5,
    topics="several predictors",
)

robust = register(
    "divorce.robust",
    GLM(
        "divorce ~ marriage + age",
        family="student",
        priors={
            "Intercept": Normal(0, 0.2),
            "slopes": Normal(0, 0.5),
            "nu": Constant(2),
            "sigma": Exponential(1),
        },
        data="divorce",
    ),
    label="2e:m5.3t",
    title="Thick tails",
    teaches="Under Student's t, an outlying state such as Idaho has less influence.",
    book="rethinking",
    chapter=7,
    topics=["checking", "outliers"],
)

true_rates = register(
    "divorce.true_rates",
    GLM(
        "divorce | se(divorce_se, sigma = TRUE) ~ age + mi(marriage)",
        "marriage | mi(marriage_se) ~ 1",
        family="gaussian",
        priors={
            "Intercept": Normal(0, 0.2),
            "slopes": Normal(0, 0.5),
            "marriage_Intercept": Constant(0),
            "marriage_sigma": Constant(1),
            "sigma": Exponential(1),
        },
        data="divorce",
        center=False,
    ),
    label="2e:m15.2",
    title="Errors in both rates",
    teaches=(
        "Each state's true marriage rate is a parameter, which its measurement informs. "
        "The fit warns, because the book's model of those rates leaves out age."
    ),
    book="rethinking",
    chapter=15,
    topics="measurement error",
    trouble="incomplete imputation",
)
