"""Simulation-based calibration of every family and link, as a Markdown table.

The whole table is one test at the 1% level: each quantity's p must be at least 0.01 divided by the
number of quantities in the table. The exit status says whether it passed.
"""

import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

import pymc_glms as pg
from pymc_glms.priors import (
    LKJ,
    R2,
    Beta,
    Exponential,
    Gamma,
    HalfNormal,
    Logistic,
    Normal,
    StudentT,
)

SIMULATIONS, ROWS, LEVEL = 200, 40, 0.01
# Narrow enough that outcomes neither overflow nor round to a bound.
CONSTANTS = {"sigma": Gamma(4, 4), "shape": Gamma(4, 2), "phi": Gamma(20, 0.5), "nu": Gamma(4, 0.5)}
CONSTANTS |= {"zi": Beta(2, 4), "hu": Beta(2, 4)}


def predictors():
    rng = np.random.default_rng(0)
    columns = {
        "x": rng.normal(2, 1, ROWS),
        "u": rng.normal(size=ROWS),
        "d": rng.integers(2, size=ROWS),
        "t": rng.uniform(0.5, 2, ROWS),
        "n": rng.integers(3, 15, ROWS),
        "g": np.arange(ROWS) % 8,
        "h": rng.integers(4, size=ROWS),
        "level": pd.Categorical(["a"] * ROWS, list("abcd"), ordered=True),
    }
    return pd.DataFrame(columns)


def model_of(name, right="x + d", *formulas, left=None, link=None, **priors):
    family = pg.families.get(name)
    support, own = family.support, {formula.split()[0] for formula in formulas}
    by_kind = "level" if support.categories else "p(y, n)" if support.trials else "y"
    left = left or ("p(c(y, v, w), n)" if support.joint else by_kind)
    given = (
        {"cutpoints": Normal(0, 1.5)} if family.has_cutpoints else {"Intercept": Normal(0.5, 0.7)}
    )
    if support.upper == 1 and not support.discrete:
        given = {"Intercept": Normal(-0.5, 0.3), "slopes": Normal(0, 0.2)}
    given = {"slopes": Normal(0, 0.5)} | given
    given |= {p.name: CONSTANTS[p.name] for p in family.parameters[1:] if p.name not in own}
    if isinstance(priors.get("slopes"), R2):
        del given["cutpoints"]
    return pg.GLM(
        f"{left} ~ {right}",
        *formulas,
        family=name,
        link=link,
        priors=given | priors,
        data=predictors(),
    )


def cases():
    for name in pg.families.names():
        for link in pg.families.get(name).parameters[0].links:
            yield f"{name}, {link.name}", model_of(name, link=link.name)
    yield "poisson, two responses", model_of("poisson", left="c(y, v)")
    yield (
        "zero_inflated_negbinomial, a formula for zi",
        model_of(
            "zero_inflated_negbinomial",
            "x + offset(log(t))",
            "zi ~ d + offset(log(t))",
            zi_Intercept=Logistic(-1, 0.5),
            zi_slopes=StudentT(6, 0, 0.5),
        ),
    )
    spread = {"sigma_Intercept": Normal(0, 0.5), "sigma_slopes": Normal(0, 0.3)}
    yield "gaussian, a formula for sigma", model_of("gaussian", "x + d", "sigma ~ x", **spread)
    yield (
        "cumulative, logit, R2 with three slopes",
        model_of("cumulative", "x + u + d", slopes=R2(0.3)),
    )
    yield (
        "cumulative, probit, R2 with one slope",
        model_of("cumulative", "x", link="probit", slopes=R2(0.3)),
    )
    yield (
        "binomial, (1 + u \\| g)",
        model_of("binomial", "u + (1 + u | g)", sd=Exponential(1), cor=LKJ(2)),
    )
    yield (
        "poisson, (1 + u + d \\| g)",
        model_of("poisson", "u + (1 + u + d | g)", sd=HalfNormal(0.5), cor=LKJ(1)),
    )
    yield (
        "bernoulli, crossed groups",
        model_of("bernoulli", "x + (1 | g) + (1 | h)", sd=Exponential(1)),
    )


def calibrate_case(number):
    warnings.simplefilter("ignore", pg.GLMWarning)  # The table has the counts.
    with ThreadPoolExecutor(1) as one_core:
        return pg.calibrate(list(cases())[number][1], SIMULATIONS, number, one_core, progress=False)


def main():
    titles, models = zip(*cases(), strict=True)
    quantities = sum(len(model._bind_for_simulation(model.data).priors) + 1 for model in models)
    limit, passed = LEVEL / quantities, True
    print("| model | quantities | lowest p | divergent | unconverged | refused | failed | result |")
    print("| --- |" + " ---: |" * 6 + " --- |", flush=True)
    # Processes, so that different structures compile at the same time.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for title, result in zip(titles, pool.map(calibrate_case, range(len(titles))), strict=True):
            own = replace(result, level=limit * result.ranks.shape[1])
            passed &= own.ok
            cells = [
                title,
                len(own.p_values),
                f"{own.p_values.min():.2g}",
                *list(own.counts.values())[1:],
            ]
            print(
                "|",
                " | ".join(map(str, cells)),
                "|",
                "passes" if own.ok else "FAILS",
                "|",
                flush=True,
            )
    print(f"\n{quantities} quantities, so each p must be at least {limit:.2g}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
