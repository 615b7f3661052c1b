"""The cycles of lynx and hares (Statistical Rethinking, second edition, chapter 16)."""

from typing import Any

import pandas as pd

from pymc_glms import PyMCModel

from . import register


def cycles_model(data: pd.DataFrame) -> Any:
    """Hares feed the lynx and lynx kill the hares, as in Lotka and Volterra's equations."""
    import numpy as np
    import pymc as pm
    import pytensor

    species = data["species"].map({"lynx": 0, "hare": 1}).to_numpy(int)
    quarters = 4 * (data["year"].to_numpy() - 1900)
    if (quarters < 0).any():
        raise ValueError("The populations start in 1900, so no year may be earlier.")

    with pm.Model(coords={"species": ["lynx", "hare"]}) as model:
        hare_births = pm.TruncatedNormal("hare_births", 1, 0.5, lower=0)
        hare_deaths = pm.TruncatedNormal("hare_deaths", 0.05, 0.05, lower=0)  # For each lynx.
        lynx_births = pm.TruncatedNormal("lynx_births", 0.05, 0.05, lower=0)  # For each hare.
        lynx_deaths = pm.TruncatedNormal("lynx_deaths", 1, 0.5, lower=0)
        start = pm.LogNormal("start", np.log(10), 1, dims="species")
        trapped = pm.Beta("trapped", 40, 200, dims="species")
        sigma = pm.Exponential("sigma", 1, dims="species")

        def next_quarter(logs: Any, alone: Any, for_each_other: Any) -> Any:
            """One Runge-Kutta step for the logs of the two populations."""

            def change(at: Any) -> Any:
                return (alone + for_each_other * pm.math.exp(at[::-1])) / 4

            k1 = change(logs)
            k2 = change(logs + k1 / 2)
            k3 = change(logs + k2 / 2)
            k4 = change(logs + k3)
            return logs + (k1 + 2 * k2 + 2 * k3 + k4) / 6

        alone = pm.math.stack([-lynx_deaths, hare_births])
        for_each_other = pm.math.stack([lynx_births, -hare_deaths])
        later = pytensor.scan(
            next_quarter,
            outputs_info=pm.math.log(start),
            non_sequences=[alone, for_each_other],
            n_steps=int(quarters.max()) + 1,
            return_updates=False,
        )
        path = pm.math.concatenate([pm.math.log(start)[None], later]) + pm.math.log(trapped)
        # A time between two steps lies on the line that joins them.
        step, part = quarters.astype(int), quarters % 1
        mu = (1 - part) * path[step, species] + part * path[step + 1, species]
        pm.LogNormal("pelts", mu, sigma[species], observed=data["pelts"])
    return model


cycles = register(
    "lynx.cycles",
    PyMCModel(cycles_model, data="lynx"),
    label="2e:m16.5",
    title="Predators and prey",
    teaches="Two differential equations make the cycles, and the pelts are a noisy share of each.",
    book="rethinking",
    chapter=16,
    topics=["scientific models", "time series"],
)
