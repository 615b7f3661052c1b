"""The constants of exported code are short, and no draws could tell."""

import re

import numpy as np
import pytest
from helpers import example, log_density, plausible_values, problem_of, variables_of

import pymc_glms as pg
from pymc_glms.priors import Normal, StudentT, Uniform

AWKWARD = example("gaussian").data.assign(
    y=lambda d: 1e6 + d["y"] / 7, x=lambda d: 2000 + d["x"], u=lambda d: d["u"] * 1e-5
)


@pytest.mark.parametrize(
    "model",
    [
        pg.GLM("y ~ x + u + f + (1 | g)", family="gaussian", data=AWKWARD),
        example("negbinomial", "x * f", "shape ~ u"),
    ],
    ids=repr,
)
def test_rounding_is_too_small_for_draws_to_show(model):
    scope = {}
    exec(model.code(), scope)
    draws = variables_of(problem_of(model), plausible_values(model, 20))
    change = log_density(scope["build"](model.data), draws) - log_density(model.build(), draws)
    # A posterior mean moves by at most this many sds. The error of 4,000 draws is 0.016.
    assert 0 < np.std(change) < 0.005
    scales = re.findall(r"(?:sigma|lam)=([\d.e-]+)", model.code())
    assert {float(x) == float(f"{float(x):.3g}") for x in scales} == {True}


def test_typed_numbers_and_bounds_keep_their_digits():
    priors = {"x": StudentT(3, 0.1234, 12.345), "u": Uniform(0, np.pi), "f": Normal(1 / 3, 1 / 7)}
    code = example("poisson", "x + u + f", priors=priors).code()
    assert "mu=0.1234, sigma=12.345" in code
    assert f"upper={np.pi}" in code
    assert "mu=0.333333, sigma=0.142857" in code


def test_the_centring_is_explained_where_there_is_any():
    assert "# The intercept's prior applies" in example("poisson").code()
    assert "# The cutpoints' prior applies" in example("cumulative").code()
    assert "prior applies" not in example("poisson", center=False).code()
