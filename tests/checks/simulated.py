"""Fits of data that a model simulated, with the true parameters standing in for the posterior.

With no parameter to estimate, the data is one more replicate, so every p must be uniform.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, example, problem_of

import pymc_glms as pg
from pymc_glms.api.base import Results
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import Record


def fit_with(model, data, draws):
    """A stand-in for a fit, from a table of draws under the parameters' names."""
    problem, selection = model.description.bind(data)
    values = pd.DataFrame(draws)[problem.layout.names].to_numpy(dtype=float)[None]
    posterior = Posterior(problem, values, selection.frame)
    return Results(Record(posterior, None, problem.layout.names, 0, 0, seed=1))


def fit_at(model, data, truth, count=400):
    """Every draw is the truth."""
    return fit_with(model, data, {name: np.full(count, value) for name, value in truth.items()})


def truth_of(model, data, rng):
    """Moderate values for every parameter of a model, whatever its family."""
    problem = problem_of(model, data)
    layout = problem.layout
    by_domain = {"real": 0.4, "positive": 1.2, "unit": 0.2, "correlation": 0.2}
    values = np.array([[by_domain[domain] for domain in layout.domains]])
    for at, name in enumerate(layout.names):
        if name.startswith("cutpoint"):
            values[0, at] = at - 2.0
        elif name in ("nu", "phi"):
            values[0, at] = 6.0
    values[0, layout.n_summary :] = np.nan
    return dict(zip(layout.names, problem.completed(values[0], rng), strict=True))


def one_in_four_quick(cases):
    """The others are marked as slow."""
    return [
        pytest.param(*x, marks=[pytest.mark.slow] if at % 4 else []) for at, x in enumerate(cases)
    ]


ROW_FEATURES = {
    "plain": "",
    "groups": "",
    "weights": "weights(count)",
    "cens": "cens(c)",
    "intervals": "cens(c, end)",
    "trunc": "trunc(lb = entry, ub = top)",
    "all three": "cens(c) + trunc(lb = entry) + weights(count)",
}
CASES = [
    (family, feature)
    for family in FAMILIES
    for feature, after in ROW_FEATURES.items()
    if family != "cox"  # Its knots follow the simulated times, so no parameters stay the truth.
    if pg.families.get(family).has_tails or not ("cens" in after or "trunc" in after)
]


def simulated(family, feature, size, seed=0, count=400, weights=(1, 2, 5)):
    """A fit at the truth. Its predictor u is constant in groups of three, and decides follow-up.

    Rows of one predictor and outcome are merged, as they are in a table of frequencies.
    """
    rng, after = np.random.default_rng(seed), ROW_FEATURES[feature]
    right = "u + (1 | trio)" if feature == "groups" else "u"
    model = example(family, right, size=size, seed=seed)
    trio = np.arange(size) // 3
    data = model.data.assign(
        trio=trio,
        block=trio // 20,
        u=rng.uniform(-2, 2, size)[trio],
        count=rng.choice(weights, size),
    )
    truth = truth_of(model, data, rng)
    if "cens" in after or "trunc" in after:
        pilot = model.simulate(truth, data, seed=rng)["y"]
        early, middle, late = np.quantile(pilot, [0.3, 0.6, 0.9], method="lower")
        data["entry"] = np.where(rng.uniform(size=size) < 0.6, np.minimum(early, 4), -np.inf)
        data["top"] = np.where(rng.uniform(size=size) < 0.5, late, np.inf)
    uncensored = " + ".join(x for x in after.split(" + ") if not x.startswith("cens"))
    data = example(family, right, after=uncensored).simulate(truth, data, seed=rng)
    if feature == "intervals":
        y, inside = data["y"], (data["y"] > middle) & (data["y"] <= late)
        data = data.assign(
            y=np.where(inside, middle, np.maximum(y, early)), c=2 * inside - (y <= early), end=late
        )
    elif "cens" in after:
        limit = np.where(data["u"] > 0, middle, late)
        data = data.assign(y=np.minimum(data["y"], limit), c=data["y"] > limit)
    if "weights" in after:
        alike = data.reset_index().groupby(["index", *data.columns], observed=True).size()
        data = alike.reset_index(name="copies").assign(count=lambda d: d["copies"])
    return fit_at(example(family, right, after=after), data, truth, count)
