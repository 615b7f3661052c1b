"""Shared fits, made-up data for every family, and comparisons within Monte Carlo error."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytensor
from arviz_stats.base import array_stats
from matplotlib import mathtext

import pymc_glms as pg
from pymc_glms.sampling import geometry, paths, starts
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Target

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
REFERENCE = json.loads((FIXTURES / "reference.json").read_text())
ENTRIES = list(pg.list_models().index)
LABELS = ["low", "mid", "high"]
FAMILIES = pg.families.names()
# Evaluate a graph with NumPy, with none of the rewrites that could hide an unstable formula.
NUMPY = pytensor.Mode(linker="py", optimizer="fast_compile")


@cache
def fitted(name, seed=1):
    return pg.get_model(name).fit(seed=seed)


def problem_of(model, data=None):
    return model.description.bind(data)[0]


def target_of(model, sampler="nutpie"):
    """At the first guess. The engine serves "nutpie", and the general path "pymc"."""
    problem = problem_of(model).merged()
    density = paths.density_of(problem, sampler)
    return geometry.rough_start(density, next(starts.guesses(problem, density)))


def plain_target_of(model, sampler="nutpie"):
    """A point is the unbounded vector itself."""
    target = target_of(model, sampler)
    return Target(target.density, Coordinates.plain(target.origin))


def variables_of(problem, values):
    """Draws of the built model's variables, from flat ones."""
    return {name: array for name, (_, array) in problem.to_variables(values).items()}


def plausible_values(model, count=3):
    """Flat parameter values that are all possible, and none extreme."""
    target = target_of(model)
    points = np.random.default_rng(1).normal(0, 0.5, (count, len(target.centre)))
    return target.constrain(points)


def flat(draws):
    """An array with its chains end to end."""
    return np.asarray(draws).reshape(-1, *draws.shape[2:])


def outcomes_for(family, rng, size):
    """The left side of a formula and its columns, from NumPy alone."""
    support = pg.families.get(family).support
    counts = rng.negative_binomial(3, 0.4, size) * (rng.uniform(size=size) > 0.2)
    trials = rng.integers(5, 15, size)
    if support.joint and not support.trials:
        return "c(y, v, w)", dict(zip("yvw", rng.dirichlet([2, 5, 3], size).T, strict=True))
    if support.joint:
        return "c(y, v, w)", dict(
            zip("yvw", rng.multinomial(trials, [0.2, 0.5, 0.3]).T, strict=True)
        )
    if support.trials:
        return "p(y, n)", {"y": rng.binomial(trials, rng.beta(3, 4, size)), "n": trials}
    labels = rng.choice(LABELS, size)
    by_labels = {
        "two": rng.integers(2, size=size),
        "ordered": pd.Categorical(labels, LABELS, ordered=True),
        "unordered": labels,
    }
    if support.labels:
        return "y", {"y": by_labels[support.labels]}
    if support.discrete:
        return "y", {"y": counts}
    if support.upper == 1:
        shares = rng.beta(3, 4, size)
        return "y", {"y": np.where(counts > 0, shares, trials % 2) if support.closed else shares}
    amounts = rng.gamma(3, 1, size)
    return "y", {"y": amounts * (counts > 0) if support.closed else amounts}


def example(family, right="x + f", *formulas, after="", size=80, seed=0, **keywords):
    """A model of made-up data, with what follows the response's bar in `after`.

    It has numbers x and u, a factor f, groups g and h, an exposure t, weights w, marks of censoring
    c, and a cost for each category.
    """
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
    data["w"] = data["w"] if "w" in data else rng.integers(1, 4, size)
    data["c"] = rng.choice([0, 0, 1], size) * (data["y"] != data.get("n", 1))
    data = data.assign(**{f"cost_{label}": rng.normal(size=size) for label in LABELS})
    left = f"{left} | {after}" if after else left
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


def unrounded_code(model):
    """Its exported source, with every digit of the priors, so that densities can agree exactly."""
    with mock.patch("pymc_glms.export.code.rounded", lambda call: call):
        return model.code()


def run_code(model):
    """The model that its exported source builds."""
    scope = {}
    exec(unrounded_code(model), scope)
    return scope["build"](model.data)


def assert_typesets(latex):
    """Matplotlib's own TeX parser reads each line, and refuses unknown commands and stray marks."""
    first, *lines, last = latex.splitlines()
    assert (first, last) == (r"\begin{aligned}", r"\end{aligned}")
    for line in lines:
        plain = re.sub(r"(?<!\\)&| \\\\$|\\textstyle", "", line).replace(r"\&", "+")
        plain = plain.replace(r"\#", "+").replace('"', "'")  # Matplotlib lacks these few.
        mathtext.MathTextParser("path").parse(f"${plain}$")
