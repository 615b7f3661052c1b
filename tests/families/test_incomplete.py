"""The tails that the sampler compiles, which share no code with those that NumPy evaluates."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

from pymc_glms.families import incomplete

_rng = np.random.default_rng(1)
A, B = np.exp(_rng.uniform(-1, 3, (2, 50)))
X = _rng.normal(size=50)
TRIALS = _rng.integers(1, 40, 50)
COUNT = _rng.integers(0, TRIALS)


@pytest.mark.parametrize(
    ("tails", "arguments", "distribution", "at"),
    [
        (incomplete.log_gamma_tails, (A, X + 1), stats.gamma(A), np.exp(X + 1)),
        (incomplete.log_beta_tails, (A, B, X), stats.beta(A, B), special.expit(X)),
        (
            incomplete.log_beta_binomial_tails,
            (A, B, COUNT, TRIALS),
            stats.betabinom(TRIALS, A, B),
            COUNT,
        ),
    ],
    ids=["gamma", "beta", "beta-binomial"],
)
def test_compiled_tails_are_scipys(tails, arguments, distribution, at):
    inputs = [pt.vector() for _ in arguments]
    below, above = pytensor.function(inputs, tails(*inputs), mode="NUMBA")(*arguments)
    np.testing.assert_allclose(np.exp(below), distribution.cdf(at), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(np.exp(above), distribution.sf(at), rtol=1e-9, atol=1e-12)
