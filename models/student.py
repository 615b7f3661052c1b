"""Mathematics grades and 26 predictors (Regression and Other Stories, section 12.7)."""

import pandas as pd

from pymc_glms import GLM, load_dataset
from pymc_glms.priors import Exponential, Horseshoe, Normal

from . import register

_TERMS = (
    "school + sex + age + address + famsize + Pstatus + Medu + Fedu + traveltime + studytime + "
    "failures + schoolsup + famsup + paid + activities + nursery + higher + internet + romantic + "
    "famrel + freetime + goout + Dalc + Walc + health + absences"
)


def _standardised() -> pd.DataFrame:
    graded = load_dataset("student").query("G3mat > 0").reset_index(drop=True)
    predictors = graded[_TERMS.split(" + ")]
    return graded.assign(**(predictors - predictors.mean()) / predictors.std())


horseshoe = register(
    "student.horseshoe",
    GLM(
        f"G3mat ~ {_TERMS}",
        family="gaussian",
        priors={
            "Intercept": Normal(12, 8),
            "sigma": Exponential(0.3),
            "slopes": Horseshoe(scale_global=0.0162, scale_slab=0.73),
        },
        data=_standardised,
    ),
    title="A few predictors out of many",
    teaches="The horseshoe shrinks most slopes almost to zero, and spares the large ones.",
    book="ros",
    chapter=12,
    topics=["overfitting", "priors"],
)
