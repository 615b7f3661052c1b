"""Elections to the House of Representatives (Regression and Other Stories, chapter 10)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

forecast = register(
    "congress.forecast",
    GLM(
        "v88_adj ~ v86_adj + inc88",
        family="gaussian",
        priors={
            "Intercept": Normal(0.544, 0.498),
            "v86_adj": Normal(0, 2.51),
            "inc88": Normal(0, 0.527),
            "sigma": Exponential(5.02),
        },
        data="congress",
    ),
    title="The last vote and incumbency",
    teaches="Simulating every district gives the uncertainty of any "
    "summary, such as the seats that are won.",
    book="ros",
    chapter=10,
    topics="several predictors",
)
