"""Law 1, for the samplers. On either path, they draw from the built model's density."""

import numpy as np
import pymc as pm
from cases import for_cases
from densities import COUNT, log_density
from internals import SamplersDensity
from numpy.testing import assert_allclose
from scipy import linalg

STEP = 1e-5


def assert_samples_the_built_model(case, sampler, *, at_mode):
    density, built = SamplersDensity(case.model, sampler, at_mode=at_mode), case.built
    assert density.is_engines == (sampler == "nutpie"), "The engine has stepped aside."
    steps = STEP * np.eye(density.size)

    def free_entries(points):
        """Of the built model. The last share of a whole follows from the others."""
        draws = density.variables(points)
        columns = [
            draws[x.name][..., :-1] if isinstance(x.owner.op, pm.Dirichlet) else draws[x.name]
            for x in built.free_RVs
        ]
        return np.hstack([x.reshape(len(points), -1) for x in columns])

    def slopes(function, point):
        return (function(point + steps) - function(point - steps)) / (2 * STEP)

    points = np.random.default_rng(1).normal(0, 0.3, (COUNT, density.size))
    # A sampler may have more entries than the model has. Those that are redundant stay put.
    redundant = linalg.null_space(slopes(free_entries, points[0]).T, rcond=1e-9)
    points[:, abs(redundant).sum(axis=1) > 1e-3] = 0
    while not np.isfinite(density.evaluate(points)[0]).all() and points.any():
        points = np.round(points / 2, 6)  # Some mean was out of range.
    logps, gradients = density.evaluate(points)
    assert len(set(logps)) == COUNT

    log_jacobians = [np.log(linalg.svdvals(slopes(free_entries, x))).sum() for x in points]
    theirs = log_density(built, density.variables(points)) + log_jacobians
    assert_allclose(np.diff(logps), np.diff(theirs), rtol=1e-6, atol=1e-4)
    differences = slopes(lambda x: density.evaluate(x)[0], points[0])
    assert_allclose(gradients[0], differences, rtol=1e-4, atol=1e-4)


def has_effects(case):
    return case.has("(", "s(", "horseshoe")


@for_cases(has_effects, quick=3, most=14)
def test_the_engine(case):
    assert_samples_the_built_model(case, "nutpie", at_mode=True)


@for_cases(quick=1, most=8)
def test_the_engine_at_its_first_guess(case):
    assert_samples_the_built_model(case, "nutpie", at_mode=False)


@for_cases(quick=0, most=5)
def test_the_general_path(case):
    assert_samples_the_built_model(case, "pymc", at_mode=False)
