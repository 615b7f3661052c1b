"""When Kyoto's cherry trees flower (Statistical Rethinking, second edition, chapter 4)."""

from pymc_glms import GLM
from pymc_glms.catalogue.datasets import rows_of
from pymc_glms.priors import Exponential, Normal

from . import register

_RECORDED_YEARS = rows_of("blossoms", "doy.notna()")

basis = register(
    "blossoms.basis",
    GLM(
        "doy ~ bs(year, df = 12)",
        family="gaussian",
        priors={"Intercept": Normal(100, 10), "slopes": Normal(0, 10), "sigma": Exponential(1)},
        data=_RECORDED_YEARS,
    ),
    title="A curve from B-splines",
    teaches="A curve is a regression on a few local bumps, and you choose how many.",
    book="rethinking",
    chapter=4,
    topics="curves",
)


smooth = register(
    "blossoms.smooth",
    basis.update("doy ~ s(year, k = 20)"),
    title="A penalised smooth",
    teaches="A prior on the bends lets the data choose how wiggly the curve is.",
    book="rethinking",
    chapter=4,
    topics="curves",
)

knots = register(
    "blossoms.knots",
    GLM(
        "doy ~ a + b",
        "a ~ 1",
        # bs() leaves out the first B-spline, which falls from 1 to 0 between 812 and 1036.
        "b ~ 0 + I((year < 1036) * ((1036 - year) / 224)^3) + bs(year, df = 16)",
        nonlinear=True,
        family="gaussian",
        priors={"a_Intercept": Normal(100, 10), "b_slopes": Normal(0, 10), "sigma": Exponential(1)},
        data=_RECORDED_YEARS,
    ),
    label="2e:m4.7",
    title="B-splines on fifteen knots",
    teaches="Seventeen weights and a mean trade off freely, and the curve is still well known.",
    book="rethinking",
    chapter=4,
    topics="curves",
)
