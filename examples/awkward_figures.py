"""Draw every plot for awkward fits: 5,000 rows, 20 levels, 300 groups and long labels.

The pictures go to output/figures/. Open each one after any change to a plot.
"""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pymc_glms as pg
from pymc_glms import plots

ANSWERS = ["strongly disagree", "somewhat disagree", "neither", "somewhat agree", "strongly agree"]


def awkward_table(size):
    rng = np.random.default_rng(1)
    region, clinic = rng.integers(20, size=size), rng.integers(300, size=size)
    data = pd.DataFrame(
        {
            "year": rng.integers(2000, 2025, size),
            "income": rng.lognormal(10, 0.7, size),
            "region": [f"Autonomous region of the north-east, district {x + 1}" for x in region],
            "clinic": [f"Community clinic {x:03}" for x in clinic],
            "insured": rng.choice(["no private insurance", "private insurance"], size),
            "months": rng.uniform(1, 12, size),
        }
    )
    eta = (
        0.03 * (data["year"] - 2012)
        + rng.normal(0, 0.4, 20)[region]
        + rng.normal(0, 0.4, 300)[clinic]
    )
    eta += 0.3 * (data["insured"] == "private insurance") - 0.4 * np.log(data["income"] / 2e4)
    visits = rng.negative_binomial(2, 2 / (2 + data["months"] * np.exp(eta)))
    wait, limit = 30 * np.exp(eta) * rng.weibull(1.5, size), rng.uniform(10, 120, size)
    answer = np.digitize(eta + rng.logistic(size=size), [-2, -0.7, 0.5, 2])
    return data.assign(
        visits=visits * (rng.uniform(size=size) > 0.35 - 0.01 * (data["year"] - 2000)),
        answer=pd.Categorical.from_codes(answer, ANSWERS, ordered=True),
        returned=eta + rng.logistic(size=size) > 0,
        wait=np.minimum(wait, limit),
        censored=wait > limit,
    )


def awkward_fits(size=5000):
    right = "year + log(income) + region + insured"
    counts = f"visits ~ {right} + offset(log(months))"
    models = {
        "counts": pg.GLM(
            f"{counts} + (1 | clinic)", "zi ~ year", family="zero_inflated_negbinomial"
        ),
        "negative binomial": pg.GLM(counts, family="negbinomial"),
        "no region": pg.GLM(
            counts.replace(" + region", ""), "zi ~ year", family="zero_inflated_negbinomial"
        ),
        "Poisson": pg.GLM(counts, family="poisson"),
        "ordinal": pg.GLM(f"answer ~ {right}", family="cumulative"),
        "binary": pg.GLM("returned ~ year + insured + (1 + year | region)", family="bernoulli"),
        "waits": pg.GLM(f"wait | cens(censored) ~ {right}", family="weibull"),
    }
    return pg.fit_many(models, data=awkward_table(size), seed=1)


def quick_comparison(fits):
    """The Poisson model is so bad that its LOO takes minutes to repair, and WAIC will do."""
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        return pg.compare(fits, "waic")


def figures(fits):
    """A function that draws each figure, by name."""
    counts, ordinal, binary, waits = (fits[x] for x in ("counts", "ordinal", "binary", "waits"))
    rivals = {name: fits[name] for name in list(fits)[:4]}
    return {
        "effects-factor": lambda: plots.effects(counts, "insured"),
        "effects-levels": lambda: plots.effects(counts, "region", by="insured"),
        "effects-numeric-by": lambda: plots.effects(counts, "year", by="income"),
        "effects-points": lambda: plots.effects(counts, "income", points=True, prob=0.8),
        "effects-many-colours": lambda: plots.effects(counts, "year", by="region", points=False),
        "effects-zi": lambda: plots.effects(counts, "year", parameter="zi"),
        "effects-average": lambda: plots.effects(binary, "year", by="insured", average=True),
        "effects-ordinal": lambda: plots.effects(ordinal, "region"),
        "effects-probability": lambda: plots.effects(
            ordinal, "year", facet="insured", kind="probability"
        ),
        "effects-facets": lambda: plots.effects(binary, "year", facet="region"),
        "effects-censored": lambda: plots.effects(waits, "year", at={"income": [1e4, 5e4]}),
        "rootogram": lambda: plots.ppc_rootogram(counts),
        "rootogram-poisson": lambda: plots.ppc_rootogram(fits["Poisson"]),
        "density": lambda: plots.ppc_density(rivals),
        "bars": lambda: plots.ppc_bars(ordinal),
        "bars-by": lambda: plots.ppc_bars(ordinal, by="region"),
        "bars-binary": lambda: plots.ppc_bars(binary, by="region"),
        "bars-counts": lambda: plots.ppc_bars(counts, by="insured"),
        "rows": lambda: plots.ppc_intervals(counts),
        "rows-ordinal": lambda: plots.ppc_intervals(ordinal),
        "rows-by": lambda: plots.ppc_intervals(ordinal, by="clinic"),
        "statistic": lambda: plots.ppc_statistic(fits["Poisson"], "trend[year]"),
        "statistic-by": lambda: plots.ppc_statistic(ordinal, np.mean, by="region"),
        "survival": lambda: plots.ppc_survival(waits, by="insured"),
        "residuals": lambda: plots.residuals(fits["negative binomial"]),
        "residuals-binary": lambda: plots.residuals(binary, "raw"),
        "intervals": lambda: plots.intervals(counts),
        "ratios": lambda: plots.intervals(counts, exp=True),
        "intervals-groups": lambda: plots.intervals(counts, "r_clinic"),
        "groups": lambda: plots.group_effects(counts, "clinic"),
        "groups-slopes": lambda: plots.group_effects(binary, "region"),
        "compare": lambda: plots.compare(quick_comparison(rivals)),
        "pareto-k": lambda: plots.pareto_k(fits["Poisson"], "clinic"),
        "pairs": lambda: plots.pairs(counts),
        "trace": lambda: plots.trace(counts),
        "draws": lambda: plots.density(ordinal.average_effect("insured", summary=False)),
        "prior": lambda: plots.prior_predictive(counts.model, seed=1),
    }


if __name__ == "__main__":
    folder = Path("output") / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in figures(awkward_fits()).items():
        figure = draw()
        figure.savefig(folder / f"{name}.png", dpi=80)
        plt.close(figure)
        print(folder / f"{name}.png")
