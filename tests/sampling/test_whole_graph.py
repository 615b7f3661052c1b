"""The engine runs any PyMC model's graph, with SciPy's density and on every core."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import mcse
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.engine import whole_graph
from pymc_glms.sampling import general, paths
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.sample import sample_density
from pymc_glms.sampling.settings import Settings

pytestmark = pytest.mark.slow
ROWS = whole_graph.MANY_ROWS


def accelerated(model):
    density = general.GraphDensity(model)
    paths.accelerate(density)
    return density


def at(density, vector):
    (logp,), (gradient,) = density.evaluate(vector[None], Coordinates.plain(0 * vector))
    return logp, gradient


@pytest.mark.parametrize(("rows", "n_steps"), [(50, 1), (ROWS, 3)])
def test_the_density_and_its_gradient_are_scipys_with_any_powers_of_the_rows(rows, n_steps):
    r = np.random.default_rng(0)
    x, group, y = r.normal(size=rows), r.integers(12, size=rows), r.integers(6, size=rows)
    with pm.Model() as model:
        slope, effects = pm.Normal("slope"), pm.Normal("effects", shape=12)
        eta = slope * pm.Data("x", x) + effects[pm.Data("group", group)]
        pm.Binomial("y", 5, logit_p=eta, observed=y)
    density, vector = accelerated(model), r.normal(size=13)
    assert len(density.runner._steps) == n_steps
    chance = special.expit(vector[0] * x + vector[1:][group])
    for powers in (np.ones(1), r.integers(3, size=rows)):
        logp, gradient = at(density.with_rows(powers), vector)
        by_row, scores = powers * stats.binom.logpmf(y, 5, chance), powers * (y - 5 * chance)
        assert logp == pytest.approx(by_row.sum() + stats.norm.logpdf(vector).sum())
        np.testing.assert_allclose(gradient, [scores @ x, *np.bincount(group, scores)] - vector)


def test_a_row_that_is_left_out_may_be_impossible():
    x = np.append(np.ones(ROWS - 1), -1.0)
    with pm.Model() as model:
        pm.Poisson("y", pm.Normal("rate", 2, 1) * x, observed=np.ones(ROWS))
    density, vector = accelerated(model), np.array([2.0])
    assert at(density, vector)[0] == -np.inf
    logp, gradient = at(density.with_rows(x > 0), vector)
    assert logp == pytest.approx((ROWS - 1) * stats.poisson.logpmf(1, 2) + stats.norm.logpdf(0))
    assert gradient == pytest.approx([(ROWS - 1) * (1 / 2 - 1)])


def test_a_point_at_which_the_graph_raises_an_error_has_no_density():
    with pm.Model() as model:
        place = pt.cast(pm.Normal("a") ** 2, "int64")
        pm.Normal("y", pt.max(model["a"] * pt.arange(2 + place) * np.ones(2)), observed=0.5)
    density = accelerated(model)
    assert at(density, np.array([0.5]))[0] == pytest.approx(stats.norm.logpdf([0.5, 0]).sum())
    assert np.isnan(at(density, np.array([3.0]))[0])


def test_other_values_in_a_table_compile_nothing():
    def with_outcomes(y):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mean"), 1, observed=y)
        return accelerated(model)

    first, second = (with_outcomes(np.arange(20.0) + shift) for shift in (0, 1))
    assert first.runner._pieces[0].address == second.runner._pieces[0].address
    assert [at(x, np.zeros(1))[1][0] for x in (first, second)] == [190, 210]


def test_a_graph_with_a_users_own_code_stays_in_python():
    @pytensor.wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def doubled(x):
        return 2 * x

    with pm.Model() as model:
        pm.Normal("y", pm.Normal("slope") * doubled(pm.Data("x", [1.0, 2])), observed=[1.0, 1])
    assert isinstance(accelerated(model).runner, general.PythonRunner)


def test_a_program_that_disagrees_with_the_graph_steps_aside(monkeypatch):
    monkeypatch.setattr(whole_graph.Runner, "evaluate", lambda *_: (np.zeros(1), None))
    monkeypatch.setattr(paths, "_noticed", None)
    with pm.Model() as model:
        pm.Normal("a")
    with pytest.warns(pg.GLMWarning, match="not that of the model's graph"):
        density = accelerated(model)
    assert at(density, np.ones(1))[0] == pytest.approx(stats.norm.logpdf(1))


def test_a_fit_and_its_refits_draw_the_same_on_any_number_of_cores():
    """With y = 1, ..., 6 and a unit prior, the mean is Normal(sum / (n + 1), 1 / (n + 1))."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean"), 1, observed=np.arange(1.0, 7))
    density = accelerated(model)
    for kept in (6, 3):
        some = density.with_rows(np.arange(6) < kept)
        assert isinstance(some.runner, whole_graph.Runner)
        one, two = (
            sample_density(some, density.guesses(), ["mean"], Settings(cores=x), 1).values[..., 0]
            for x in (1, 2)
        )
        np.testing.assert_array_equal(one, two)
        assert abs(one.mean() - kept / 2) < 4 * mcse(one)
        assert abs(one.std() - (kept + 1) ** -0.5) < 4 * mcse(one, method="sd")
