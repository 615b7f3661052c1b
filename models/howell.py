"""Heights of the !Kung San (Statistical Rethinking, second edition, chapters 4, 5 and 16)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Beta, Exponential, LogNormal, Normal, Uniform

from . import register

_ADULTS = rows_of("howell", "age >= 18")

mean = register(
    "howell.mean",
    GLM(
        "height ~ 1",
        family="gaussian",
        priors={"Intercept": Normal(178, 20), "sigma": Uniform(0, 50)},
        data=_ADULTS,
    ),
    label="2e:m4.1",
    title="One mean and one spread",
    teaches="A normal model has two parameters, and a posterior for both at once.",
    book="rethinking",
    chapter=4,
    topics=["linear regression", "priors"],
)

narrow_prior = register(
    "howell.narrow_prior",
    mean.update(priors={"Intercept": Normal(178, 0.1)}),
    label="2e:m4.2",
    title="A prior that is sure and wrong",
    teaches="This fit is meant to warn: the prior holds the mean at 178 "
    "cm, so sigma grows to reach the data.",
    book="rethinking",
    chapter=4,
    topics="priors",
    trouble="prior conflict",
)

line = register(
    "howell.line",
    GLM(
        "height ~ center(weight)",
        family="gaussian",
        priors={"Intercept": Normal(178, 20), "slopes": LogNormal(0, 1), "sigma": Uniform(0, 50)},
        data=_ADULTS,
    ),
    label=["2e:m4.3", "2e:m4.3b"],
    title="Height against weight",
    teaches="With the predictor centred, the intercept is the mean "
    "height. A prior can keep a slope positive.",
    book="rethinking",
    chapter=4,
    topics=["linear regression", "priors"],
)

quadratic = register(
    "howell.quadratic",
    GLM(
        "height ~ scale(weight) + I(scale(weight)^2)",
        family="gaussian",
        priors={
            "Intercept": Normal(178, 20),
            "slopes": Normal(0, 1),
            "scale(weight)": LogNormal(0, 1),
            "sigma": Uniform(0, 50),
        },
        data="howell",
        center=False,
    ),
    label="2e:m4.5",
    title="A parabola through all ages",
    teaches=(
        "A squared term bends the line, and the model is still a linear regression. "
        "The fit warns, because the bend is far larger than the book's prior expects."
    ),
    book="rethinking",
    chapter=4,
    topics="curves",
    trouble="prior conflict",
)

cubic = register(
    "howell.cubic",
    GLM(
        "height ~ scale(weight) + I(scale(weight)^2) + I(scale(weight)^3)",
        family="gaussian",
        priors={
            "Intercept": Normal(178, 20),
            "slopes": Normal(0, 10),
            "scale(weight)": LogNormal(0, 1),
            "sigma": Uniform(0, 50),
        },
        data="howell",
        center=False,
    ),
    label="2e:m4.6",
    title="A cubic through all ages",
    teaches="Each further power fits the sample better, and explains nothing about growth.",
    book="rethinking",
    chapter=4,
    topics="curves",
)

sex = register(
    "howell.sex",
    GLM(
        "height ~ 0 + sex",
        family="gaussian",
        priors={"slopes": Normal(178, 20), "sigma": Uniform(0, 50)},
        data="howell",
    ),
    label="2e:m5.8",
    title="A mean for each sex",
    teaches="An intercept for each level gives both the same prior, "
    "and their difference is a contrast.",
    book="rethinking",
    chapter=5,
    topics="linear regression",
)

cylinder = register(
    "howell.cylinder",
    GLM(
        "relative_weight ~ log(3.141593 * k * p^2 * relative_height^3)",
        "k + p ~ 1",
        nonlinear=True,
        family="lognormal",
        priors={
            "k_Intercept": Exponential(0.5),
            "p_Intercept": Beta(2, 18),
            "sigma": Exponential(1),
        },
        data="howell",
    ),
    label="2e:m16.1",
    title="People as cylinders",
    teaches="Geometry gives weight as the cube of height. The data tell "
    "only the product of k and p squared.",
    book="rethinking",
    chapter=16,
    topics="scientific models",
)
