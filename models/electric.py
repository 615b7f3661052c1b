"""An experiment with educational television.

From Regression and Other Stories, chapters 16, 19 and 20.
"""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

treatment = register(
    "electric.treatment",
    GLM(
        "post_test ~ treatment",
        family="gaussian",
        priors={
            "Intercept": Normal(97.1, 44.4),
            "treatment": Normal(0, 88.6),
            "sigma": Exponential(0.0563),
        },
        data="electric",
    ),
    title="Treated against controls",
    teaches="In a randomised experiment, a difference of means estimates the effect.",
    book="ros",
    chapter=[16, 19],
    topics="experiments",
)

pretest = register(
    "electric.pretest",
    GLM(
        "post_test ~ treatment + pre_test",
        family="gaussian",
        priors={
            "Intercept": Normal(97.1, 44.4),
            "treatment": Normal(0, 88.6),
            "pre_test": Normal(0, 1.31),
            "sigma": Exponential(0.0563),
        },
        data="electric",
    ),
    title="Adjusted for the pre-test",
    teaches="A predictor that was measured beforehand makes the estimate far more precise.",
    book="ros",
    chapter=[16, 19],
    topics="experiments",
)

by_grade = register(
    "electric.by_grade",
    GLM(
        "post_test ~ 0 + C(grade) + C(grade):treatment + C(grade):pre_test",
        "sigma ~ 0 + C(grade)",
        family="gaussian",
        priors={"slopes": Normal(0, 100), "sigma_slopes": Normal(2, 1)},
        data="electric",
    ),
    title="A regression for each grade",
    teaches="The effect is largest in the first grade, where it is also least certain.",
    book="ros",
    chapter=19,
    topics=["experiments", "interactions"],
)

interaction = register(
    "electric.interaction",
    GLM(
        "post_test ~ treatment + pre_test + treatment:pre_test",
        family="gaussian",
        priors={
            "Intercept": Normal(112, 15.4),
            "treatment": Normal(0, 30.5),
            "pre_test": Normal(0, 1.82),
            "treatment:pre_test": Normal(0, 0.283),
            "sigma": Exponential(0.162),
        },
        data=rows_of("electric", "grade == 4"),
    ),
    title="An effect that depends on the pre-test",
    teaches="With an interaction, the treatment's coefficient is not its average effect.",
    book="ros",
    chapter=19,
    topics=["experiments", "interactions"],
)

supplement = register(
    "electric.supplement",
    GLM(
        "post_test ~ supp + pre_test",
        family="gaussian",
        priors={
            "Intercept": Normal(102, 25.6),
            "supp": Normal(0, 51.3),
            "pre_test": Normal(0, 2.37),
            "sigma": Exponential(0.0976),
        },
        data=rows_of("electric", "grade == 2 and treatment == 1"),
    ),
    title="An observational study inside the experiment",
    teaches="Teachers chose how to use the programme, so this "
    "comparison rests on the pre-test alone.",
    book="ros",
    chapter=20,
    topics=["causal inference", "experiments"],
)
