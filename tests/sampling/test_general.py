"""The general path gives the same posteriors as the engine, and takes over when it must."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import (
    assert_same_means,
    by_chain,
    example,
    fitted,
    mcse,
    problem_of,
    run_python,
    target_of,
)
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.engine import program
from pymc_glms.engine.compiled.runner import CompiledRunner
from pymc_glms.engine.forms import coefficients
from pymc_glms.parts.coefficients import Coefficients
from pymc_glms.sampling import general, geometry, modes, paths
from pymc_glms.sampling.model_graph import ModelGraph
from pymc_glms.sampling.sample import sample_density
from pymc_glms.sampling.settings import Settings


def draws_of(fit):
    return {name: by_chain(fit, name) for name in fit.summary().index}


@pytest.fixture
def no_fast_forms(monkeypatch):
    monkeypatch.delitem(program.FAST_FORMS, Coefficients)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sabotage",
    [
        'sys.modules["pymc_glms.engine"] = None',
        "import nutpie.compile_pymc as record; record.CompiledPyMCModel = lambda other: None",
    ],
    ids=["no engine", "another record"],
)
def test_with_a_broken_engine_everything_works_after_one_notice(sabotage):
    code = f"""
import sys, warnings, pymc_glms as pg
{sabotage}
with warnings.catch_warnings(record=True, action="always") as caught:
    fits = [pg.get_model("m10.15").fit(seed=1) for _ in range(2)]
    scores = fits[0].loo().elpd, fits[0].kfold(2, seed=1).elpd
print(*(str(x.message)[:24] for x in caught))
print(fits[0].diagnostics().ok, fits[0].check()["ok"].all(), abs(scores[0] - scores[1]) < 5)
"""
    assert run_python(code).splitlines() == ["The fast sampling engine", "True True True"]


def test_an_engine_that_disagrees_with_the_graph_steps_aside(monkeypatch):
    def doubled(part, program_, value):
        program_.add(program.Summand(part.channel, 2 * part.matrix(program_.rows), value))

    monkeypatch.setattr(coefficients, "add_slopes", doubled)
    monkeypatch.setattr(paths, "_noticed", None)
    monkeypatch.setattr(general, "BuiltDensity", lambda problem: "the general path")
    problem = example("poisson").description.bind()[0].merged()
    with pytest.warns(pg.GLMWarning, match="not that of the model's graph"):
        assert paths.density_of(problem, "nutpie") == "the general path"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["roaches.negbinomial", "kline.multilevel", "storable.ordered_logit", "iris.categorical"],
)
def test_a_part_with_no_fast_form_is_sampled_to_the_same_posterior(name, request):
    by_engine = draws_of(fitted(name))
    request.getfixturevalue("no_fast_forms")
    assert_same_means(draws_of(pg.get_model(name).fit(seed=2)), by_engine)


@pytest.mark.slow
def test_refits_compile_nothing(no_fast_forms, monkeypatch):
    compiled, compile_graph = [], ModelGraph.__init__
    monkeypatch.setattr(
        ModelGraph, "__init__", lambda *given: compiled.append(compile_graph(*given))
    )
    model = pg.get_model("kline.population")
    fit = model.fit(seed=1)
    assert fit.loo().repairs["repaired"].all()
    assert len(compiled) == 1
    assert pg.calibrate(pg.get_model("basketball.binomial"), 4, seed=1).counts["ok"] == 4
    assert len(compiled) == 2


@pytest.mark.slow
def test_a_model_in_awkward_units_finds_its_exact_posterior():
    year = np.arange(2000.0, 2030)
    columns = np.column_stack([np.ones(30), year, year**2])
    y = 1e4 * np.random.default_rng(1).normal((year - 2015) ** 2 / 50)
    with pm.Model() as model:
        pm.Normal("y", columns @ pm.Flat("b", shape=3), 1e4, observed=y)
    density = general.GraphDensity(model)
    samples = sample_density(density, density.guesses(), ["a", "b", "c"], Settings(), 1)
    exact, covariance = np.polyfit(year - 2015, y, 2, w=np.full(30, 1e-4), cov="unscaled")
    curve = samples.values[..., 2]
    assert len(samples.attempts) == 1
    assert abs(curve.mean() - exact[0]) < 4 * mcse(curve)
    assert abs(curve.std() - np.sqrt(covariance[0, 0])) < 4 * mcse(curve, method="sd")


@pytest.mark.slow
@pytest.mark.parametrize("is_centred", [True, False])
def test_hand_written_group_effects_are_sampled_at_their_mass_in_few_steps(is_centred):
    """Centred effects have no highest point, and the others peak at a huge sd."""
    rng, group = np.random.default_rng(1), np.arange(900) % 30
    y = rng.normal(rng.normal(0, 0.5, 30)[group])

    def build(data):
        with pm.Model() as model:
            mean, sd = pm.Normal("mean"), pm.HalfNormal("sd")
            if is_centred:
                effects = pm.Normal("effects", mean, sd, shape=30)
            else:
                effects = mean + sd * pm.Normal("z", shape=30)
            pm.Normal("y", effects[data["g"].to_numpy()], 1, observed=data["y"])
        return model

    fit = pg.PyMCModel(build).fit({"y": y, "g": group}, seed=1)
    means, sds = np.bincount(group, y) / 30, np.linspace(0.01, 2, 200)
    covariances = (1 + (sd**2 + 1 / 30) * np.eye(30) for sd in sds)
    density = stats.norm.pdf(sds) * [
        stats.multivariate_normal.pdf(means, cov=x) for x in covariances
    ]
    draws = by_chain(fit, "sd")
    assert abs(draws.mean() - np.average(sds, weights=density)) < 4 * mcse(draws)
    assert fit.idata.sample_stats["n_steps"].mean() < 16


@pytest.mark.slow
def test_a_hand_written_funnel_is_named_without_the_longest_retries():
    def build(data):
        with pm.Model() as model:
            effects = pm.Normal("effects", pm.Normal("mean", 0, 5), pm.HalfNormal("sd", 5), shape=8)
            pm.Normal("effect", effects, data["error"].to_numpy(), observed=data["effect"])
        return model

    with pytest.warns(pg.GLMWarning, match="mean \\+ sd \\* z"):
        fit = pg.PyMCModel(build, data="schools").fit(seed=1)
    assert max(x["target_accept"] for x in fit.diagnostics().attempts) == 0.95


@pytest.mark.slow
def test_no_climb_takes_a_funnels_neck_for_a_peak():
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mean", 0, 5), pm.HalfNormal("sd", 5), shape=8)
        pm.Normal("y", effects, 10, observed=np.linspace(-5, 25, 8))
    density = general.GraphDensity(model)
    ends = [geometry.around_mode(x) for x in modes.promising(density, density.guesses())]
    assert len(ends) > 10
    assert not any(map(geometry.is_peak, ends))


def test_laplace_is_corrected_to_a_skewed_posterior():
    y = np.array([3, 0, 5, 2, 4, 9, 3])
    model = pg.GLM("y ~ 1", family="poisson", priors={"Intercept": pg.priors.Flat()})
    fit = model.fit({"y": y}, sampler="laplace", draws=10_000, seed=1)
    draws, exact = fit.draws()["Intercept"], stats.loggamma(y.sum(), loc=-np.log(len(y)))
    error = exact.std() / np.sqrt(fit.diagnostics().min_ess)
    assert abs(np.log(y.mean()) - exact.mean()) > 10 * error  # The mode alone would fail.
    assert abs(draws.mean() - exact.mean()) < 4 * error


def test_laplace_reaches_a_tail_that_the_normal_does_not():
    """The log of an sd that may be near zero has an exponential tail."""
    rng = np.random.default_rng(5)
    errors = rng.uniform(0.1, 0.5, 25)
    y = rng.normal(0, np.hypot(errors, 0.1))
    priors = {"Intercept": pg.priors.Constant(0), "sd": pg.priors.HalfNormal(1)}
    model = pg.GLM("y | se(s) ~ 1 + (1 | study)", family="gaussian", priors=priors)
    fit = model.fit({"y": y, "s": errors, "study": range(25)}, sampler="laplace", seed=1)
    sds = np.linspace(0, 1, 10_001)[:, None]
    density = stats.norm.pdf(sds[:, 0]) * stats.norm.pdf(y, 0, np.hypot(errors, sds)).prod(axis=1)
    lowest = sds[np.searchsorted(np.cumsum(density) / density.sum(), 0.025), 0]
    error = np.sqrt(0.025 * 0.975 / fit.diagnostics().min_ess)
    assert abs((fit.draws()["sd_study_Intercept"] < lowest).mean() - 0.025) < 4 * error


def test_laplace_says_when_it_fails():
    with pytest.warns(pg.GLMWarning, match="too far from normal"):
        fit = pg.get_model("chimpanzees.multilevel").fit(sampler="laplace", seed=1)
    assert not fit.diagnostics().ok


def test_without_retries_the_first_run_is_kept():
    with pytest.warns(pg.GLMWarning, match="diverged"):
        fit = pg.get_model("kline.multilevel").fit(seed=1, target_accept=0.05, retry=False)
    assert len(fit.diagnostics().attempts) == 1


def test_tuning_that_memory_cannot_hold_is_refused():
    with pytest.raises(pg.ModelError, match="less tuning"):
        pg.get_model("kline.intercept").fit(tune=10**10)


def test_one_huge_outlier_is_no_tie():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.append(1e14, (2 * x + 0.3 * rng.normal(size=200))[1:])
    slope = pg.GLM("y ~ x", family="student").fit({"x": x, "y": y}, seed=1).summary().loc["x"]
    assert abs(slope["mean"] - 2) < 4 * 0.3 / np.sqrt(200) * 1.5


def test_an_own_familys_checks_of_its_parameters_hold():
    class Risk(type(pg.families.get("bernoulli"))):
        name = "risk"
        parameters = (pg.families.Parameter("mu", (pg.families.LOG,)),)

        def logp(self, y, mu):
            return pm.logp(pm.Bernoulli.dist(p=mu.value), y)

    model = pg.GLM("y ~ 1", family=Risk(), data={"y": [1] * 9 + [0]})
    target = target_of(model)
    at = [target.coordinates.point_at(np.array([x])) for x in (-0.1, 0.1)]
    assert np.isfinite(target.evaluate(np.array(at))[0]).tolist() == [True, False]


def test_an_own_family_may_be_a_mixture_of_pymcs():
    class Contaminated(type(pg.families.get("gaussian"))):
        name = "contaminated"

        def logp(self, y, mu, sigma):
            parts = [pm.Normal.dist(mu.value, times * sigma.value) for times in (1, 5)]
            return pm.logp(pm.Mixture.dist([0.9, 0.1], parts), y)

    y, priors = np.array([0.3, -1.0, 8.0]), {"sigma": pg.priors.Constant(1)}
    model = pg.GLM("y ~ 1", family=Contaminated(), data={"y": y}, priors=priors, center=False)
    built = model.build()
    (logp,) = built.compile_logp(built.observed_RVs, sum=False)({"Intercept": 0.0})
    assert logp == pytest.approx(np.log(0.9 * stats.norm.pdf(y) + 0.1 * stats.norm.pdf(y, 0, 5)))


@pytest.mark.slow
def test_an_own_family_with_an_inner_graph_takes_the_engine():
    class Mixed(type(pg.families.get("gaussian"))):
        name = "mixed"

        def logp(self, y, mu, sigma):
            z = (y - mu.value) / sigma.value
            return pt.logaddexp(-(z**2) / 2, -(z**2) / 50 - 4) - sigma.log

    target = target_of(pg.GLM("y ~ 1", family=Mixed(), data={"y": [0.3, -1.0, 8.0]}))
    assert not isinstance(target.density, general.GraphDensity)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_an_engine_that_gives_nan_steps_aside_with_a_notice_for_each_kind_of_model(
    family, monkeypatch
):
    def broken(self, points, coordinates):
        return np.full(len(points), np.nan), np.full(points.shape, np.nan)

    monkeypatch.setattr(CompiledRunner, "evaluate", broken)
    monkeypatch.setattr(general, "BuiltDensity", lambda problem: "the general path")
    with pytest.warns(pg.GLMWarning, match="does not work here"):
        assert (
            paths.density_of(problem_of(example(family)).merged(), "nutpie") == "the general path"
        )


@pytest.mark.slow
def test_the_engine_is_not_blamed_for_what_a_few_rows_lack():
    rng = np.random.default_rng(3)
    x = 1.0 * rng.integers(0, 5, 3000)
    y = 1 * (rng.random(3000) < special.expit(x - 1))
    data = {"y": y, "x": np.where(rng.random(3000) < 0.4, np.nan, x)}
    target = target_of(pg.GLM("y ~ mi(x)", family="bernoulli", data=data))
    assert not isinstance(target.density, general.GraphDensity)


@pytest.mark.slow
def test_priors_that_cannot_be_simulated_leave_the_first_guess():
    with pm.Model() as model:
        share = pm.Beta("p", pm.Gamma("a", 0.001, 0.001), pm.Gamma("b", 0.001, 0.001))
        pm.Binomial("y", 10, share, observed=[4, 5])
    np.testing.assert_allclose(general.GraphDensity(model).guesses()[0], 0, atol=1e-12)


def chance_with_a_normal_prior(data):
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Normal("p", 0.5, 0.25), observed=data["y"])
    return model


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This fit is not sound")
def test_a_failed_check_of_a_parameter_is_a_density_of_zero_for_numpyro_too():
    pytest.importorskip("numpyro")
    model = pg.PyMCModel(chance_with_a_normal_prior)
    draws = by_chain(model.fit({"y": [1] * 20}, sampler="numpyro", retry=False, seed=1), "p")
    grid = np.linspace(0, 1, 10_001)
    exact = np.average(grid, weights=grid**20 * stats.norm.pdf(grid, 0.5, 0.25))
    assert abs(draws.mean() - exact) < 4 * mcse(draws)


@pytest.mark.slow
def test_numpyro_says_what_it_cannot_sample():
    pytest.importorskip("numpyro")
    with pytest.raises(pg.ModelError, match=r"numpyro.*default sampler"):
        example("gamma", "1", after="cens(c)").fit(sampler="numpyro", seed=1)
