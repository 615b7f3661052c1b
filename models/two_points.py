"""A mean and a spread from two observations (Statistical Rethinking, second edition, chapter 9)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Normal

from . import register

vague = register(
    "two_points.vague",
    GLM(
        "y ~ 1",
        family="gaussian",
        priors={"Intercept": Normal(0, 1000), "sigma": Exponential(0.0001)},
        data="two_points",
    ),
    label="2e:m9.2",
    title="A wild chain",
    teaches=(
        "This fit is meant to fail: two observations cannot tame nearly flat priors, "
        "and the sampler diverges."
    ),
    book="rethinking",
    chapter=9,
    topics=["sampling", "priors"],
    trouble="poor sampling",
)

weak = register(
    "two_points.weak",
    vague.update(priors={"Intercept": Normal(1, 10), "sigma": Exponential(1)}),
    label="2e:m9.3",
    title="The chain tamed",
    teaches="Weakly informative priors are enough to make the same model easy to sample.",
    book="rethinking",
    chapter=9,
    topics=["sampling", "priors"],
)
