"""Children's test scores and their mothers (Regression and Other Stories, chapters 10 to 12)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

school = register(
    "kidiq.school",
    GLM(
        "kid_score ~ mom_hs",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "mom_hs": Normal(0, 124),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="One indicator",
    teaches="The slope of an indicator is a difference between two means.",
    book="ros",
    chapter=10,
    topics="linear regression",
)

iq = register(
    "kidiq.iq",
    GLM(
        "kid_score ~ mom_iq",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "mom_iq": Normal(0, 3.4),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="One continuous predictor",
    teaches="A slope compares children whose mothers differ by one point of IQ.",
    book="ros",
    chapter=[10, 11],
    topics="linear regression",
)

additive = register(
    "kidiq.additive",
    GLM(
        "kid_score ~ mom_hs + mom_iq",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "mom_hs": Normal(0, 124),
            "mom_iq": Normal(0, 3.4),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="Both predictors",
    teaches="Each slope compares children who are alike in the other predictor.",
    book="ros",
    chapter=[10, 11],
    topics="several predictors",
)

interaction = register(
    "kidiq.interaction",
    GLM(
        "kid_score ~ mom_hs + mom_iq + mom_hs:mom_iq",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "mom_hs": Normal(0, 124),
            "mom_iq": Normal(0, 3.4),
            "mom_hs:mom_iq": Normal(0, 1.16),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="A slope for each level of schooling",
    teaches="Beside an interaction, a main effect applies where the "
    "other predictor is zero, here an IQ of 0.",
    book="ros",
    chapter=[10, 11, 12],
    topics="interactions",
)

centered = register(
    "kidiq.centered",
    GLM(
        "kid_score ~ center(mom_hs) + center(mom_iq) + center(mom_hs):center(mom_iq)",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "center(mom_hs)": Normal(0, 124),
            "center(mom_iq)": Normal(0, 3.4),
            "center(mom_hs):center(mom_iq)": Normal(0, 8.66),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="The interaction, centred",
    teaches="After centring, each main effect applies at the other predictor's mean.",
    book="ros",
    chapter=12,
    topics=["interactions", "transformations"],
)

work = register(
    "kidiq.work",
    GLM(
        "kid_score ~ C(mom_work)",
        family="gaussian",
        priors={
            "Intercept": Normal(86.8, 51),
            "C(mom_work)[2]": Normal(0, 123),
            "C(mom_work)[3]": Normal(0, 152),
            "C(mom_work)[4]": Normal(0, 102),
            "sigma": Exponential(0.049),
        },
        data="kidiq",
    ),
    title="A factor with four levels",
    teaches="Each level's coefficient is its difference from the baseline.",
    book="ros",
    chapter=12,
    topics="linear regression",
)
