"""When Kyoto's cherry trees flower (Statistical Rethinking, second edition, chapter 4)."""

import pandas as pd

from pymc_glms import GLM, load_dataset, register
from pymc_glms.priors import Exponential, Normal


def _recorded_years() -> pd.DataFrame:
    return load_dataset("blossoms").dropna(subset="doy").reset_index(drop=True)


basis = register(
    "blossoms.basis",
    GLM(
        "doy ~ bs(year, df = 12)",
        family="gaussian",
        priors={"Intercept": Normal(100, 10), "slopes": Normal(0, 10), "sigma": Exponential(1)},
        data=_recorded_years,
    ),
    title="A curve from B-splines",
    teaches="A curve is a regression on a few local bumps, and you choose how many.",
)


smooth = register(
    "blossoms.smooth",
    basis.update("doy ~ s(year, k = 20)"),
    title="A penalised smooth",
    teaches="A prior on the bends lets the data choose how wiggly the curve is.",
)
