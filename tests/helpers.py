"""Shared fits, made-up data for every family, and comparisons within Monte Carlo error."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor
from arviz_stats.base import array_stats

import pymc_glms as pg

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
REFERENCE = json.loads((FIXTURES / "reference.json").read_text())
ENTRIES = list(pg.list_models().index)
FAMILIES = pg.families.names()
# Evaluate a graph with NumPy, with none of the rewrites that could hide an unstable formula.
NUMPY = pytensor.Mode(linker="py", optimizer="fast_compile")


@cache
def fitted(name, seed=1):
    return pg.get_model(name).fit(seed=seed)


def outcomes_for(family, rng, size):
    """The left side of a formula and its columns, from NumPy alone."""
    support = pg.families.get(family).support
    counts = rng.negative_binomial(3, 0.4, size) * (rng.uniform(size=size) > 0.2)
    trials = rng.integers(5, 15, size)
    if support.joint:
        return "c(y, v, w)", dict(
            zip("yvw", rng.multinomial(trials, [0.2, 0.5, 0.3]).T, strict=True)
        )
    if support.trials:
        return "p(y, n)", {"y": rng.binomial(trials, rng.beta(3, 4, size)), "n": trials}
    labels = rng.choice(["low", "mid", "high"], size)
    by_labels = {
        "two": rng.integers(2, size=size),
        "ordered": pd.Categorical(labels, ["low", "mid", "high"], ordered=True),
        "unordered": labels,
    }
    if support.labels:
        return "y", {"y": by_labels[support.labels]}
    if support.discrete:
        return "y", {"y": counts}
    if support.upper == 1:
        return "y", {"y": rng.beta(3, 4, size)}
    amounts = rng.gamma(3, 1, size)
    return "y", {"y": amounts * (counts > 0) if support.closed else amounts}


def example(family, right="x + f", *formulas, size=80, seed=0, **keywords):
    """A model of made-up data with a number x, a factor f, groups g and h, and an exposure t."""
    rng = np.random.default_rng(seed)
    left, outcomes = outcomes_for(family, rng, size)
    predictors = {
        "x": rng.normal(3, 1, size),
        "u": rng.normal(size=size),
        "f": rng.choice(list("abc"), size),
        "g": rng.choice([f"g{i}" for i in range(6)], size),
        "h": rng.integers(4, size=size),
        "t": rng.uniform(0.5, 2, size),
    }
    data = pd.DataFrame(outcomes | predictors)
    return pg.GLM(f"{left} ~ {right}", *formulas, family=family, data=data, **keywords)


@cache
def fitted_example(family):
    return example(family).fit(seed=1)


def mcse(draws, **method):
    """For draws as (chain, draw)."""
    return float(array_stats.mcse(np.asarray(draws, dtype=float), **method))


def quantile_errors(draws, prob, value, rounding):
    """How many standard errors the share of draws below a rounded value lies from `prob`.

    That share's error is binomial. The quantile's own error needs the density in the tail, and
    its estimate is often a third off.
    """
    least, most = np.mean(draws < value - rounding), np.mean(draws <= value + rounding)
    ess = array_stats.ess(draws, method="quantile", prob=prob)
    return max(least - prob, prob - most, 0) / np.sqrt(prob * (1 - prob) / ess)


def by_chain(fit, name):
    return (
        fit.draws(group_effects=True)[name]
        .to_numpy()
        .reshape(fit.idata.posterior.sizes["chain"], -1)
    )


def reference_inflation(name, n_draws, ess):
    """How much the reference's own error adds to ours, for a figure with no stated error."""
    rates = [(x["sd"] / x["mcse"]) ** 2 for x in REFERENCE[name]["posterior"].values() if x["mcse"]]
    return np.sqrt(1 + min(ess, n_draws) / min(rates))


def assert_same_means(first, second):
    """Two dicts of (chain, draw) arrays agree within four combined standard errors."""
    assert first.keys() == second.keys()
    for name, draws in first.items():
        error = np.hypot(mcse(draws), mcse(second[name]))
        assert abs(np.mean(draws) - np.mean(second[name])) < 4 * error, name


def log_density(model, point, jacobian=False):
    """A PyMC model's log density at values of its free variables, as a function of the draw."""
    values, outputs = [], model.logp(jacobian=jacobian)
    function = model.compile_fn(
        outputs, inputs=model.value_vars, mode=NUMPY, on_unused_input="ignore"
    )
    for variable in model.free_RVs:
        value, transform = (
            np.asarray(point[variable.name], dtype=float),
            model.rvs_to_transforms[variable],
        )
        if transform is not None:
            symbolic = variable.type()
            forward = pytensor.function(
                [symbolic], transform.forward(symbolic, *variable.owner.inputs), mode=NUMPY
            )
            value = np.array(
                [
                    forward(
                        one.reshape(variable.type.shape) if variable.type.shape == (1,) else one
                    )
                    for one in value
                ]
            )
        values.append(value)
    names = [value.name for value in model.value_vars]
    return np.array(
        [function(dict(zip(names, draw, strict=True))) for draw in zip(*values, strict=True)]
    )


def some_draws(fit, count=3):
    return {name: x.to_numpy()[0, :count] for name, x in fit.idata.posterior.data_vars.items()}


def run_python(code, *arguments, cwd=None, env=None, python=sys.executable):
    """The standard output of a new process, which must succeed and warn of nothing."""
    command = [python, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {})
    )
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr, done.stderr
    return done.stdout
