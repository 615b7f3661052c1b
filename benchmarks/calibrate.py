"""Simulation-based calibration as a Markdown table: ``python calibrate.py [WORD ...]``.

It covers every family, link, kind of term and prior, or the models whose titles have one of the
words. The whole table is one test at the 1% level: each quantity's p must be at least 0.01 divided
by the number of quantities in the table. The exit status says whether it passed.
"""

import multiprocessing
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import pymc_glms as pg
from pymc_glms.priors import (
    LKJ,
    R2,
    Beta,
    Cauchy,
    Constant,
    Dirichlet,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    Horseshoe,
    Laplace,
    Logistic,
    LogNormal,
    Normal,
    StudentT,
    Truncated,
    Uniform,
)

SIMULATIONS, ROWS, LEVEL = 200, 40, 0.01
# Narrow enough that outcomes neither overflow nor round to a bound.
CONSTANTS = {"sigma": Gamma(4, 4), "shape": Gamma(4, 2), "phi": Gamma(20, 0.5), "nu": Gamma(4, 0.5)}
CONSTANTS |= dict.fromkeys(["zi", "hu", "zoi", "coi"], Beta(2, 4)) | {"beta": Gamma(4, 4)}
# For links that do not hold the mean in its range. The draws that still leave it are drawn again.
IN_RANGE = {
    ("identity", "positive"): {"Intercept": Normal(6, 1), "slopes": Normal(0, 0.5)},
    ("identity", "unit"): {"Intercept": Normal(0.5, 0.05), "slopes": Normal(0, 0.04)},
    ("log", "unit"): {"Intercept": Normal(-1.5, 0.2), "slopes": Normal(0, 0.15)},
}

type Cases = Iterator[tuple[str, pg.GLM]]


def predictors() -> pd.DataFrame:
    """A censored row of `time` gives the range in which a simulated outcome is hidden."""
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
        "copies": rng.integers(1, 4, ROWS),
        "time": rng.integers(1, 4, ROWS),
        "kind": np.resize(["none", "right", "left", "interval"], ROWS),
        "until": 5,
        "wait": np.linspace(0.2, 3, ROWS),
        "gappy": np.where(np.arange(ROWS) % 3, np.linspace(-1, 1, ROWS), np.nan),
        "year": np.arange(ROWS) // 8 + np.arange(ROWS) // 24,
        "patient": np.arange(ROWS) * 7 // 6 // 3,
        "visit": np.arange(ROWS) * 7 // 6 % 3,
    }
    return pd.DataFrame(columns | {f"cost_{label}": rng.normal(size=ROWS) for label in "abcd"})


def model_of(
    name: str,
    right: str = "x + d",
    *formulas: str,
    left: str | None = None,
    link: str | None = None,
    matrices: dict[str, pd.DataFrame] | None = None,
    **priors: Any,
) -> pg.GLM:
    """A prior of None drops that key."""
    family = pg.families.get(name)
    support, own = family.support, {formula.split()[0] for formula in formulas}
    given = {"Intercept": Normal(0.5, 0.7), "slopes": Normal(0, 0.5)}
    if support.labels == "ordered":
        given = {"cutpoints": Normal(0, 1.5), "slopes": Normal(0, 0.5)}
    elif support.upper == 1 and not support.discrete:
        given = {"Intercept": Normal(-0.5, 0.3), "slopes": Normal(0, 0.2)}
    elif link and family.parameters[0].can_escape(family.link(link)):
        given = IN_RANGE[link, family.parameters[0].domain]
    given = given | {p.name: CONSTANTS[p.name] for p in family.parameters[1:] if p.name not in own}
    given = {key: prior for key, prior in (given | priors).items() if prior}
    if name == "cox":  # Its knots come from the times in the table.
        left = left or "Surv(wait, copies > 1)"
    formula = f"{left or response_for(support)} ~ {right}"
    return pg.GLM(
        formula,
        *formulas,
        family=name,
        link=link,
        priors=given,
        data=predictors(),
        matrices=matrices,
    )


def response_for(support: pg.families.Support) -> str:
    if support.joint:
        return "p(c(y, v, w), n)" if support.trials else "c(y, v, w)"
    if support.categories:
        return "level"
    return "p(y, n)" if support.trials else "y"


def families() -> Cases:
    for name in pg.families.names():
        for link in pg.families.get(name).parameters[0].links:
            yield f"{name}, {link.name}", model_of(name, link=link.name)
    yield "poisson, two responses", model_of("poisson", left="c(y, v)")
    formulas = "x + offset(log(t))", "zi ~ d + offset(log(t))"
    zi = {"zi_Intercept": Logistic(-1, 0.5), "zi_slopes": StudentT(6, 0, 0.5)}
    yield "a formula for zi", model_of("zero_inflated_negbinomial", *formulas, **zi)
    spread = {"sigma_Intercept": Normal(0, 0.5), "sigma_slopes": Normal(0, 0.3)}
    yield "a formula for sigma", model_of("gaussian", "x + d", "sigma ~ x", **spread)


def groups() -> Cases:
    sd = Exponential(1)
    yield "groups, two effects", model_of("binomial", "u + (1 + u | g)", sd=sd, cor=LKJ(2))
    three = "u + (1 + u + d | g)"
    yield "groups, three effects", model_of("poisson", three, sd=HalfNormal(0.5), cor=LKJ(1))
    yield "groups, crossed", model_of("bernoulli", "x + (1 | g) + (1 | h)", sd=sd)
    yield "groups, nested", model_of("poisson", "x + (1 | h/d)", sd=HalfNormal(0.5))
    yield "groups with cutpoints", model_of("cumulative", "x + (1 | g)", sd=sd)
    spread = {"sigma_Intercept": Normal(0, 0.5), "sd": HalfNormal(0.5)}
    yield "groups in sigma", model_of("gaussian", "x", "sigma ~ 1 + (1 | g)", **spread)


def rows() -> Cases:
    yield "weights", model_of("negbinomial", left="y | weights(copies)")
    yield "cens, a measurement", model_of("weibull", left="time | cens(kind, until)")
    yield "cens, a count", model_of("negbinomial", left="time | cens(kind, until)")
    yield "trunc, a measurement", model_of("gaussian", left="y | trunc(lb = 0, ub = n)")
    yield "trunc, a count", model_of("poisson", left="y | trunc(lb = 1)")
    yield (
        "cox, late entry and strata",
        model_of("cox", "x + strata(h)", left="Surv(wait / 4, wait, copies > 1)"),
    )
    together = "time | cens(kind, until) + trunc(ub = 20) + weights(copies)"
    yield "cens, trunc and weights", model_of("gamma", left=together)


def terms() -> Cases:
    yield "poly", model_of("poisson", "poly(x, 2)")
    yield "ns and bs", model_of("gaussian", "ns(x, df = 3) + bs(u, df = 3)")
    line = {"s(x)_line": Normal(0, 0.5)}
    yield "s", model_of("gaussian", "d + s(x, k = 6)", sds=HalfNormal(0.5), **line)
    yield "mo", model_of("bernoulli", "x + mo(h)", **{"mo(h)_share": Dirichlet(1)})
    yield "cs", model_of("sratio", "x + cs(u)")
    yield "by_category", model_of("categorical", "d + by_category(cost)")


def smooths() -> Cases:
    sds = HalfNormal(0.5)
    lines = {f"s(x)_line:C(d)[{level}]": Normal(0, 0.5) for level in (0, 1)}
    yield "s, by a factor", model_of("gaussian", "C(d) + s(x, by = C(d), k = 5)", sds=sds, **lines)
    lines = {f"s(x, u)_line[{name}]": Normal(0, 0.5) for name in ("x", "u", "x:u")}
    yield "s, of two columns", model_of("gaussian", "s(x, u, k = 4)", sds=sds, **lines)
    line = {"s(x)_line": Normal(0, 0.5)}
    departures = "C(d) + s(x, k = 5) + s(x, by = C(d), k = 4)"
    yield "s, with departures", model_of("gaussian", departures, sds=sds, **line)
    yield (
        "s, by a number",
        model_of(
            "poisson",
            "u + s(x, by = u, k = 4)",
            sds=HalfNormal(0.3),
            **{"s(x)_line": Normal(0, 0.2)},
        ),
    )
    yield "s, periodic", model_of("poisson", "d + s(n, period = 6, k = 5)", sds=sds)


def covarying_effects() -> Cases:
    levels, shapes = sorted(set(predictors()["g"])), {"sdgp": HalfNormal(0.5)}
    places = np.arange(len(levels)) ** 1.5
    apart = pd.DataFrame(abs(places[:, None] - places), levels, levels)
    shapes |= {"lscale": LogNormal(0, 0.5)}

    def model(family: str, right: str, *formulas: str, **priors: Any) -> pg.GLM:
        used = {name: x for name, x in {"A": 0.7**apart, "D": apart}.items() if name in right}
        return model_of(family, right, *formulas, matrices=used, **priors)

    sd, both = Exponential(2), {"sd": Exponential(2), "cor": LKJ(2)}
    yield "gr", model("gaussian", "x + (1 | gr(g, cov = A))", sd=sd)
    yield "gr with slopes", model("poisson", "x + (1 + x | gr(g, cov = A))", **both)
    yield "gp", model("gaussian", "d + gp(x)", **shapes)
    yield "gp of two columns", model("poisson", 'd + gp(x, u, cov = "matern32")', **shapes)
    yield "gp on a grid", model("binomial", "d + gp(x, k = 25)", **shapes)
    yield (
        "gp of distances",
        model("poisson", 'x + gp(g, distance = D, cov = "exponential")', **shapes),
    )
    spread = {"sigma": None, "sigma_Intercept": Normal(0, 0.5)}
    shared = "x + (1 | p | g)", "sigma ~ (1 | p | g)"
    yield "effects in two formulas", model("gaussian", *shared, **both, **spread)


def nonlinear() -> Cases:
    priors = {"top_Intercept": Normal(1.5, 0.3), "rate_Intercept": LogNormal(0, 0.3)}
    growth = "y ~ exp(top) * (1 - exp(-rate * t))", "top ~ 1 + (1 | g)", "rate ~ 1"
    keywords: dict[str, Any] = {"nonlinear": True, "link": "identity", "data": predictors()}
    model = pg.GLM(*growth, family="poisson", priors=priors | {"sd": HalfNormal(0.3)}, **keywords)
    yield "non-linear, with groups", model
    yield "Constant", model_of("student", nu=Constant(4), d=Constant(0.5))


def errors_and_time() -> Cases:
    yield "se", model_of("gaussian", "x + (1 | g)", left="y | se(t)", sigma=None, sd=Exponential(1))
    yield "se with sigma", model_of("student", left="y | se(t, sigma = TRUE)")
    own = {"gappy_Intercept": Normal(0, 0.5), "gappy_slopes": Normal(0, 0.5)}
    own |= {"gappy_sigma": Gamma(8, 8)}
    yield "mi, a measurement", model_of("gaussian", "mi(gappy) + u", **own)
    yield "mi, a count", model_of("poisson", "mi(gappy) + u", **own)
    yield "mi with errors", model_of("binomial", "mi(gappy) + u", "gappy | mi(t) ~ u", **own)
    spreads = {"sd": Exponential(1), "gappy_sd": Exponential(1)}
    yield "mi with groups", model_of("gaussian", "mi(gappy) + u + (1 | g)", **own, **spreads)
    steady = Uniform(-0.9, 0.9)
    yield "ar", model_of("gaussian", "x + ar(year, g)", ar=steady)
    yield (
        "ar with groups",
        model_of("gaussian", "x + ar(year, g) + (1 | g)", ar=steady, sd=Exponential(1)),
    )
    slopes = model_of("gaussian", "x + ar(year, g) + (0 + x | g)", ar=steady, sd=Exponential(1))
    yield "ar with group slopes", slopes
    decay, log_sd = Uniform(0, 0.9), {"sigma": None, "sigma_Intercept": Normal(0, 0.5)}
    log_sd |= {"sigma_slopes": Normal(0, 0.3)}
    yield (
        "ar at uneven times",
        model_of("gaussian", "x + ar(t, g)", "sigma ~ u", ar=decay, **log_sd),
    )
    noisy = model_of("gaussian", "x + ar(year, g)", left="y | se(t, sigma = TRUE)", ar=steady)
    yield "ar with se", noisy
    visits = "x + unstr(visit, patient)", "sigma ~ C(visit)"
    yield "unstr", model_of("gaussian", *visits, cortime=LKJ(2), **log_sd)


def priors() -> Cases:
    r2 = {"slopes": R2(0.3), "cutpoints": None}
    yield "R2, three slopes", model_of("cumulative", "x + u + d", **r2)
    yield "R2, one slope", model_of("cumulative", "x", link="probit", **r2)
    yield "Horseshoe", model_of("gaussian", "x + u + d + t", slopes=Horseshoe(0.3, 1))
    yield "Dirichlet", model_of("poisson", "mo(h)", **{"mo(h)_share": Dirichlet(3)})
    heavy = {"slopes": Cauchy(0, 0.5), "sigma": HalfCauchy(1)}
    yield "Cauchy, HalfCauchy", model_of("gaussian", **heavy)
    yield "Laplace, LogNormal", model_of("poisson", x=Laplace(0, 0.3), d=LogNormal(-1, 0.5))
    bounded = {"x": Uniform(-1, 1), "d": Truncated(Normal(0, 1), 0), "sigma": Uniform(0.5, 2)}
    yield "Uniform, Truncated", model_of("gaussian", **bounded)
    yield "default priors", model_of("cumulative", slopes=None, cutpoints=None)


def cases() -> list[tuple[str, pg.GLM]]:
    return [
        *families(),
        *groups(),
        *rows(),
        *terms(),
        *smooths(),
        *covarying_effects(),
        *nonlinear(),
        *errors_and_time(),
        *priors(),
    ]


def calibrate_case(number: int) -> Any:
    warnings.simplefilter("ignore", pg.GLMWarning)  # The table has the counts.
    with ThreadPoolExecutor(1) as one_core:
        return pg.calibrate(cases()[number][1], SIMULATIONS, number, one_core, progress=False)


def main(words: list[str]) -> int:
    titles = {
        number: title
        for number, (title, _) in enumerate(cases())
        if not words or any(word in title for word in words)
    }
    results = {}
    # Processes, since much of a small refit is Python, which threads would take in turn.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for title, result in zip(titles.values(), pool.map(calibrate_case, titles), strict=True):
            lowest = result.p_values.min()
            print(f"{title}: lowest p {lowest:.2g}, {result.counts}", file=sys.stderr, flush=True)
            results[title] = result
    quantities = sum(result.ranks.shape[1] for result in results.values())
    limit, passed = LEVEL / quantities, True
    print("| model | quantities | lowest p | divergent | unconverged | refused | failed | result |")
    print("| --- |" + " ---: |" * 6 + " --- |")
    for title, result in results.items():
        ok = replace(result, level=limit * result.ranks.shape[1]).ok
        passed &= ok
        troubles = list(result.counts.values())[1:]
        cells = [title, len(result.p_values), f"{result.p_values.min():.2g}", *troubles]
        print("|", " | ".join(map(str, cells)), "|", "passes" if ok else "FAILS", "|")
    print(f"\n{quantities} quantities, so each p must be at least {limit:.2g}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
