"""Who changes to a safer well? (Regression and Other Stories, chapters 13 to 15)."""

from pymc_glms import GLM
from pymc_glms.priors import Normal

from . import register

additive = register(
    "wells.additive",
    GLM(
        "switch ~ dist100 + arsenic + educ4",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "slopes": Normal(0, 2.5)},
        data="wells",
    ),
    title="Distance, arsenic and schooling",
    teaches="An average effect turns a log odds ratio into a change in probability.",
    book="ros",
    chapter=[13, 14],
    topics="logistic regression",
)


smooth = register(
    "wells.smooth",
    additive.update("switch ~ s(dist100) + s(arsenic) + educ4", priors={"slopes": Normal(0, 10)}),
    title="Curves in place of lines",
    teaches="A smooth lets the data say where an effect bends and where it is straight.",
    book="ros",
    chapter=22,
    topics=["curves", "logistic regression"],
)

distance = register(
    "wells.distance",
    GLM(
        "switch ~ dist100",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "dist100": Normal(0, 6.5)},
        data="wells",
    ),
    title="Distance alone",
    teaches="In hundreds of metres, the slope has a size that can be read.",
    book="ros",
    chapter=13,
    topics="logistic regression",
)

arsenic = register(
    "wells.arsenic",
    GLM(
        "switch ~ dist100 + arsenic",
        family="bernoulli",
        priors={"Intercept": Normal(0, 2.5), "dist100": Normal(0, 6.5), "arsenic": Normal(0, 2.26)},
        data="wells",
    ),
    title="Distance and arsenic",
    teaches="To compare two slopes, allow for how much each predictor varies.",
    book="ros",
    chapter=13,
    topics="logistic regression",
)

interaction = register(
    "wells.interaction",
    GLM(
        "switch ~ dist100 + arsenic + dist100:arsenic",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "dist100": Normal(0, 6.5),
            "arsenic": Normal(0, 2.26),
            "dist100:arsenic": Normal(0, 2.39),
        },
        data="wells",
    ),
    title="Distance times arsenic",
    teaches="The slope of distance now applies to a well with no arsenic, and the data have none.",
    book="ros",
    chapter=14,
    topics=["logistic regression", "interactions"],
)

centered = register(
    "wells.centered",
    GLM(
        "switch ~ center(dist100) + center(arsenic) + center(dist100):center(arsenic)",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "center(dist100)": Normal(0, 6.5),
            "center(arsenic)": Normal(0, 2.26),
            "center(dist100):center(arsenic)": Normal(0, 6.1),
        },
        data="wells",
    ),
    title="The interaction, centred",
    teaches="Centred predictors give main effects for a typical household.",
    book="ros",
    chapter=14,
    topics=["logistic regression", "interactions"],
)

association = register(
    "wells.association",
    GLM(
        "switch ~ dist100 + arsenic + educ4 + assoc",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "dist100": Normal(0, 6.5),
            "arsenic": Normal(0, 2.26),
            "educ4": Normal(0, 2.49),
            "assoc": Normal(0, 5.06),
        },
        data="wells",
    ),
    title="Schooling and community associations",
    teaches="A predictor with an unclear sign adds nothing to the predictions.",
    book="ros",
    chapter=14,
    topics="logistic regression",
)

education = register(
    "wells.education",
    GLM(
        "switch ~ center(dist100) + center(arsenic) + center(educ4) + "
        "center(dist100):center(educ4) + center(arsenic):center(educ4)",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "center(dist100)": Normal(0, 6.5),
            "center(arsenic)": Normal(0, 2.26),
            "center(educ4)": Normal(0, 2.49),
            "center(dist100):center(educ4)": Normal(0, 6.44),
            "center(arsenic):center(educ4)": Normal(0, 2.32),
        },
        data="wells",
    ),
    title="Interactions with schooling",
    teaches="Binned residuals show that this model expects too much "
    "switching at the lowest arsenic.",
    book="ros",
    chapter=14,
    topics=["logistic regression", "interactions", "checking"],
)

log_arsenic = register(
    "wells.log_arsenic",
    GLM(
        "switch ~ center(dist100) + center(log(arsenic)) + center(educ4) + "
        "center(dist100):center(educ4) + center(log(arsenic)):center(educ4)",
        family="bernoulli",
        priors={
            "Intercept": Normal(0, 2.5),
            "center(dist100)": Normal(0, 6.5),
            "center(log(arsenic))": Normal(0, 4.11),
            "center(educ4)": Normal(0, 2.49),
            "center(dist100):center(educ4)": Normal(0, 6.44),
            "center(log(arsenic)):center(educ4)": Normal(0, 4.14),
        },
        data="wells",
    ),
    title="Arsenic on the log scale",
    teaches="The log lets the effect of arsenic level off, and the predictions improve.",
    book="ros",
    chapter=14,
    topics=["logistic regression", "transformations"],
)

probit = register(
    "wells.probit",
    GLM(
        "switch ~ dist100",
        family="bernoulli",
        link="probit",
        priors={"Intercept": Normal(0, 3.99), "dist100": Normal(0, 10.4)},
        data="wells",
    ),
    title="A probit link",
    teaches="Probit coefficients are about those of the logit divided by 1.6.",
    book="ros",
    chapter=15,
    topics="logistic regression",
)
