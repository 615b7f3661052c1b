"""Predicting the leaves of mesquite bushes (Regression and Other Stories, chapter 12)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

raw = register(
    "mesquite.raw",
    GLM(
        "weight ~ diam1 + diam2 + canopy_height + total_height + density + group",
        family="gaussian",
        priors={
            "Intercept": Normal(560, 1610),
            "diam1": Normal(0, 1830),
            "diam2": Normal(0, 2020),
            "canopy_height": Normal(0, 4210),
            "total_height": Normal(0, 3400),
            "density": Normal(0, 1010),
            "group[MCD]": Normal(0, 3210),
            "sigma": Exponential(0.00156),
        },
        data="mesquite",
    ),
    title="Weight on its own scale",
    teaches="Sizes multiply, so an additive model fits badly and one large bush sways it.",
    book="ros",
    chapter=12,
    topics="transformations",
)

logs = register(
    "mesquite.logs",
    GLM(
        "log(weight) ~ log(diam1) + log(diam2) + log(canopy_height) + log(total_height) + "
        "log(density) + group",
        family="gaussian",
        priors={
            "Intercept": Normal(5.92, 2.28),
            "log(diam1)": Normal(0, 5.8),
            "log(diam2)": Normal(0, 4.36),
            "log(canopy_height)": Normal(0, 6.64),
            "log(total_height)": Normal(0, 6.77),
            "log(density)": Normal(0, 4.1),
            "group[MCD]": Normal(0, 4.56),
            "sigma": Exponential(1.09),
        },
        data="mesquite",
    ),
    title="Everything in logs",
    teaches="In logs, each slope is the percentage change in weight for one percent of a size.",
    book="ros",
    chapter=12,
    topics="transformations",
)

volume = register(
    "mesquite.volume",
    GLM(
        "log(weight) ~ log(canopy_volume)",
        family="gaussian",
        priors={
            "Intercept": Normal(5.92, 2.28),
            "log(canopy_volume)": Normal(0, 2.02),
            "sigma": Exponential(1.09),
        },
        data="mesquite",
    ),
    title="Volume alone",
    teaches="One predictor that is built from three does most of their work.",
    book="ros",
    chapter=12,
    topics="transformations",
)

derived = register(
    "mesquite.derived",
    GLM(
        "log(weight) ~ log(canopy_volume) + log(canopy_area) + log(canopy_shape) + "
        "log(total_height) + log(density) + group",
        family="gaussian",
        priors={
            "Intercept": Normal(5.92, 2.28),
            "log(canopy_volume)": Normal(0, 2.02),
            "log(canopy_area)": Normal(0, 2.58),
            "log(canopy_shape)": Normal(0, 8.51),
            "log(total_height)": Normal(0, 6.77),
            "log(density)": Normal(0, 4.1),
            "group[MCD]": Normal(0, 4.56),
            "sigma": Exponential(1.09),
        },
        data="mesquite",
    ),
    title="Volume, area and shape",
    teaches="The same model in other predictors predicts the same, and is easier to read.",
    book="ros",
    chapter=12,
    topics="transformations",
)
