"""A hand-written fit answers as a formula's does, whatever form its graph has."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from given_draws import fit_with
from helpers import flat
from pytensor.conditional.op import ifelse
from scipy import sparse, stats

import pymc_glms as pg
from pymc_glms.handwritten import rowwise

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"x": RNG.uniform(1, 3, 30), "g": np.arange(30) % 3, "y": RNG.normal(2, 1, 30)}
).assign(h=lambda data: data["g"] % 2)
X, G = DATA["x"].to_numpy(), DATA["g"].to_numpy()


def normal_with(mean, distribution=pm.Normal):
    def build(data):
        with pm.Model() as model:
            a = pm.Normal("a", 0, 3, shape=3)
            mu = mean(a, data["x"].to_numpy(), data["g"].to_numpy())
            distribution("y", mu, pm.HalfNormal("sigma"), observed=data["y"])
        return model

    return build


def draws_of(fit, name):
    return flat(fit.idata.posterior[name])


def one_hot(g):
    return pytensor.sparse.as_sparse_variable(sparse.csr_matrix(np.eye(3)[g]))


def decay(a, x, g):
    steps = pytensor.scan(
        pt.mul, outputs_info=a[0], non_sequences=a[1], n_steps=3, return_updates=False
    )
    return steps[g] * x


# A mean, and the same in NumPy for draws of `a` as (draw, 3).
FORMS = {
    "lookup": (lambda a, x, g: a[g] * x, lambda a: a[:, G] * X),
    "design": (lambda a, x, g: np.vander(x, 3) @ a, lambda a: a @ np.vander(X, 3).T),
    "transposed": (lambda a, x, g: a @ np.vander(x, 3).T, lambda a: a @ np.vander(X, 3).T),
    "sparse": (lambda a, x, g: pytensor.sparse.dot(one_hot(g), a) + x, lambda a: a[:, G] + X),
    "structured": (
        lambda a, x, g: pytensor.sparse.structured_dot(one_hot(g), a[:, None])[:, 0] + x,
        lambda a: a[:, G] + X,
    ),
    "ifelse": (
        lambda a, x, g: ifelse(a[0] < 1, a[1] * x, x ** a[2]),
        lambda a: np.where(a[:, :1] < 1, a[:, 1:2] * X, X ** a[:, 2:]),
    ),
    "steep": (
        lambda a, x, g: pt.log1p(pt.exp(500 * (x - a[0]))) / 500,
        lambda a: np.logaddexp(0, 500 * (X - a[:, :1])) / 500,
    ),
    "scan": (decay, lambda a: a[:, :1] * a[:, 1:2] ** (1 + G) * X),
    "centred": (
        lambda a, x, g: x ** a[0] - (x ** a[0]).mean(),
        lambda a: X ** a[:, :1] - (X ** a[:, :1]).mean(axis=1, keepdims=True),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_graph_gives_its_rows_in_any_batches(form, monkeypatch):
    monkeypatch.setattr("pymc_glms.posterior.draws.BATCH_CELLS", 140)
    fit = fit_with(normal_with(FORMS[form][0]), DATA)
    mean, sigma = FORMS[form][1](draws_of(fit, "a")), draws_of(fit, "sigma")[:, None]
    np.testing.assert_allclose(
        flat(fit.log_likelihood()), stats.norm.logpdf(DATA["y"], mean, sigma)
    )
    np.testing.assert_allclose(flat(fit.expected(DATA.iloc[[7, 2]])), mean[:, [7, 2]])


def mixture(name, mu, sigma, observed):
    means = pt.stack([mu, sigma * pt.ones(len(observed))], axis=1)
    return pm.NormalMixture(name, [0.5, 0.5], means, 1, observed=observed)


@pytest.mark.parametrize("distribution", [pm.Normal, pm.Logistic, mixture])
def test_the_rows_are_never_evaluated_all_at_once_for_a_score(distribution, monkeypatch):
    """Otherwise each batch of rows would cost as much as the whole table."""
    sizes, shared = [], rowwise.RowFunction.shared

    def counted(self, inputs):
        sizes.extend(x[0].size for x in shared(self, inputs))
        return shared(self, inputs)

    monkeypatch.setattr(rowwise.RowFunction, "shared", counted)
    fit_with(normal_with(FORMS["lookup"][0], distribution), DATA).log_likelihood()
    assert 0 < max(sizes) <= 3


def test_r2_and_the_groups_for_arviz():
    fit = fit_with(normal_with(FORMS["lookup"][0]), DATA, sigma=RNG.uniform(1, 2, (2, 100)))
    a, sigma = draws_of(fit, "a"), draws_of(fit, "sigma")
    explained = (a[:, G] * X).var(axis=1, ddof=1)
    np.testing.assert_allclose(flat(fit.r2()), explained / (explained + sigma**2))
    tree = fit.to_arviz(seed=1)
    wanted = stats.norm.logpdf(a, 0, 3).sum(axis=1) + stats.halfnorm.logpdf(sigma)
    np.testing.assert_allclose(flat(tree["log_prior"]["priors"]), wanted)
    assert stats.kstest(tree["prior"]["a"].to_numpy().ravel(), stats.norm(0, 3).cdf).pvalue > 0.001
    wanted = stats.norm.logpdf(DATA["y"], a[:, G] * X, sigma[:, None])
    np.testing.assert_allclose(flat(tree["log_likelihood"]["y"]), wanted)
    assert az.extract(tree, "posterior_predictive").shape == (30, 200)


@pytest.mark.parametrize(
    ("prior", "diagnosis"), [((2, 10), "ok"), ((0, 0.2), "prior and data disagree")]
)
def test_sensitivity_of_an_exact_posterior(prior, diagnosis):
    def build(data):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mean", *prior), 1, observed=data["y"])
        return model

    precision = prior[1] ** -2 + len(DATA)
    centre = (prior[0] / prior[1] ** 2 + DATA["y"].sum()) / precision
    draws = stats.norm.ppf(np.arange(0.5, 2000) / 2000, centre, precision**-0.5)
    fit = fit_with(build, DATA, mean=draws[None])
    assert fit.sensitivity().loc["mean", "diagnosis"] == diagnosis


def test_a_population_is_no_part_of_the_prior_that_is_scaled():
    def build(data):
        with pm.Model() as model:
            effects = pm.HalfNormal("sd") * pm.Normal("z", shape=3)
            pm.Normal("y", effects[data["g"].to_numpy()], 1, observed=data["y"])
        return model

    fit = fit_with(build, DATA)
    found = fit.to_arviz(False, False)["log_prior"]["priors"]
    np.testing.assert_allclose(flat(found), stats.halfnorm.logpdf(draws_of(fit, "sd")))


@pytest.mark.filterwarnings("ignore:Data in .* contains missing values")
@pytest.mark.parametrize("n_missing", [0, 4])
def test_an_observed_predictor_may_feed_the_outcome(n_missing):
    def build(data):
        with pm.Model() as model:
            x = pm.Normal("x_prior", pm.Normal("centre"), 1, observed=data["x"].to_numpy())
            pm.Normal("y", pm.Normal("b") * x, 1, observed=data["y"])
        return model

    fit = fit_with(build, DATA.assign(x=DATA["x"].mask(DATA.index < n_missing)))
    x = np.tile(X, (20, 1))
    if n_missing:
        x[:, :n_missing] = draws_of(fit, "x_prior_unobserved")
    else:
        np.testing.assert_allclose(flat(fit.expected({"x": 7}))[:, 0], 7 * draws_of(fit, "b"))
    np.testing.assert_allclose(flat(fit.expected()), draws_of(fit, "b")[:, None] * x)


def test_labels_that_are_tuples(tmp_path):
    def build(data):
        codes, cells = pd.MultiIndex.from_frame(data[["g", "h"]]).factorize()
        with pm.Model(coords={"cell": cells}) as model:
            pm.Normal("y", pm.Normal("a", dims="cell")[codes], 1, observed=data["y"])
        return model

    fit = fit_with(build, DATA)
    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc", fit.model)
    wanted = fit.idata.posterior["a"].sel(cell=["(2, 0)"])
    np.testing.assert_allclose(loaded.expected({"g": 2, "h": 0}), wanted)


def test_what_needs_a_formula_says_so():
    fit = fit_with(normal_with(FORMS["lookup"][0]), DATA)
    calls = (
        lambda: fit.summary(exp=True),
        lambda: fit.group_effects("g"),
        lambda: fit.parameter("mu"),
        lambda: fit.imputed("x"),
        lambda: fit.expected(groups="typical"),
        fit.hazard_ratios,
        fit.heterogeneity,
    )
    for call in calls:
        with pytest.raises(pg.ModelError, match="needs a formula"):
            call()


def test_a_bound_that_only_a_transform_sets_is_not_ignored_by_prior_draws():
    def build(data):
        with pm.Model() as model:
            sd = pm.Normal("sd", transform=pm.distributions.transforms.log, initval=1)
            pm.Normal("y", sd, 1, observed=data["y"])
        return model

    with pytest.raises(pg.ModelError, match="transform of its own"):
        pg.PyMCModel(build, DATA).fit(prior_only=True)


def test_survival_of_censored_waiting_times():
    def build(data):
        with pm.Model() as model:
            scale = pt.exp(pm.Normal("b") * data["x"].to_numpy())
            waits = pm.Weibull.dist(pm.HalfNormal("shape"), scale)
            limit = np.where(data["h"], data["time"], np.inf)
            pm.Censored("time", waits, lower=None, upper=limit, observed=data["time"])
        return model

    fit = fit_with(build, DATA.assign(time=np.exp(DATA["y"])))
    b, shape = draws_of(fit, "b")[:, None], draws_of(fit, "shape")[:, None]
    wanted = stats.weibull_min.sf(5, shape, scale=np.exp(b * X)).mean(axis=1)
    np.testing.assert_allclose(flat(fit.survival(5, summary=False))[:, 0], wanted)
    wanted = stats.weibull_min.sf([2, 9], shape, scale=np.exp(4 * b))
    np.testing.assert_allclose(flat(fit.survival([2, 9], {"x": 4}, summary=False)), wanted)
    medians = fit.quantiles(0.5, {"x": 1}, summary=False)
    np.testing.assert_allclose(flat(medians), np.exp(b) * np.log(2) ** (1 / shape), rtol=1e-3)
    curves = pg.plots.survival(fit, by="g").axes[0]
    assert curves.has_data()
