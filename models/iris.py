"""Three species of iris, told apart by their measurements."""

from pymc_glms import GLM
from pymc_glms.priors import Normal, StudentT

from . import register

categorical = register(
    "iris.categorical",
    GLM(
        "species ~ sepal_length + sepal_width + petal_length + petal_width",
        family="categorical",
        priors={"Intercept": StudentT(3, 0, 2.5), "slopes": Normal(0, 8)},
        data="iris",
    ),
    title="Categorical logit",
    teaches="The coefficients can be vague while the probabilities are sharp.",
    book="ros",
    chapter=15,
    topics="categories",
)
