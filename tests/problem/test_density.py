"""The sampler's compiled function against the built ``pm.Model``, and what it promises."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, NUMPY, example, plain_target_of, problem_of
from scipy import special

import pymc_glms as pg
from pymc_glms.engine import row_steps
from pymc_glms.families.ordinal import AdjacentCategory
from pymc_glms.priors import (
    Beta,
    Flat,
    Gamma,
    HalfNormal,
    InverseGamma,
    Logistic,
    Normal,
    StudentT,
    Weibull,
)
from pymc_glms.sampling import paths
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Target


def assert_matches_build(model, rtol=1e-6, mode=NUMPY):
    """Without group terms or R2, PyMC's unconstrained space is ours, gradients and all."""
    target, built = plain_target_of(model), model.build()
    variables = {x.centred or x.name: x.positions for x in target.density.problem.variables}
    function = built.compile_fn([built.logp(), built.dlogp()], mode=mode, on_unused_input="ignore")
    order = [variables[variable.name] for variable in built.free_RVs]
    points = np.random.default_rng(1).normal(0, 0.3, (3, target.density.problem.layout.size))
    names = [value.name for value in built.value_vars]
    theirs = [function({n: x[at] for n, at in zip(names, order, strict=True)}) for x in points]
    logps, gradients = target.evaluate(points)
    np.testing.assert_allclose(
        np.diff(logps), np.diff([logp for logp, _ in theirs]), rtol=1e-7, atol=1e-7
    )
    flat_order = np.concatenate([at.ravel() for at in order])
    np.testing.assert_allclose(
        gradients[:, flat_order], [x for _, x in theirs], rtol=rtol, atol=rtol
    )


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    assert_matches_build(example(family, "x * f + offset(log(t))"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        example("gaussian", "x", "sigma ~ f + offset(log(t))"),
        example("negbinomial", "0 + f", "shape ~ x"),
        example("zero_inflated_negbinomial", "x", "zi ~ u + offset(log(t))", center=False),
        example("bernoulli", link="probit"),
        example("cumulative", "1"),
        example("negbinomial").update("c(y, h) ~ x + f", family="poisson"),
        example("poisson", "0 + x", priors={"x": Logistic(0.2, 2)}),
        example("poisson", priors={"f[b]": StudentT(3, 1, 2), "slopes": Flat()}),
        example("cumulative", priors={"cutpoints": StudentT(4, 1, 2)}),
        *(
            example("zero_inflated_negbinomial", priors={"shape": prior, "zi": Beta(2, 3)})
            for prior in (
                Gamma(2, 3),
                InverseGamma(2, 3),
                Weibull(2, 3),
                HalfNormal(2),
                Normal(1, 2),
                StudentT(3, 0, 2),
                Flat(),
            )
        ),
    ],
    ids=repr,
)
def test_formulas_links_and_priors(model):
    assert_matches_build(model)


def test_tails_stay_finite_when_compiled():
    data = {"y": [1, 0, 1, 0], "x": [-1.0, -1.0, 1.0, 1.0]}
    for link, log_cdf in (("logit", special.log_expit), ("probit", special.log_ndtr)):
        model = pg.GLM("y ~ 0 + x", family="bernoulli", link=link, priors={"x": Flat()}, data=data)
        (far, near), gradients = plain_target_of(model).evaluate(np.array([[40.0], [0.0]]))
        assert far - near == pytest.approx(2 * log_cdf(-40.0) - 4 * np.log(0.5))
        assert gradients[0, 0] == pytest.approx((log_cdf(-40.001) - log_cdf(-39.999)) / 0.001)


def test_identical_rows_are_evaluated_once_and_reported_in_order():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"y": rng.integers(2, size=30_000), "f": rng.choice(list("abc"), 30_000)})
    model = pg.GLM("y ~ f", family="bernoulli", data=data)
    assert plain_target_of(model).density.problem.rows.size == 6
    assert_matches_build(model)
    fit = model.fit(seed=1)
    elpd = fit.waic().elpd_i.to_numpy()
    share = data.groupby("f")["y"].transform("mean")
    np.testing.assert_allclose(elpd, np.log(np.where(data["y"], share, 1 - share)), atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "link"),
    [("sratio", "cloglog"), ("sratio", "probit"), ("cratio", "cloglog"), ("acat", "logit")],
)
def test_steps_between_categories_with_their_own_slopes_and_weights(family, link):
    assert_matches_build(example(family, "u + cs(x) + cs(f)", after="weights(w)", link=link))


class HalfSteps(AdjacentCategory):
    name = "half_steps"

    def log_shares(self, mu, cutpoints):
        return super().log_shares(mu, cutpoints / 2)


@pytest.mark.slow
def test_a_subclass_with_other_steps_is_not_rearranged_as_its_parent():
    parent = example("acat", "x")
    point = np.full(problem_of(parent).layout.size, 0.3)
    flat = {"cutpoints": Flat(), "slopes": Flat()}
    halved = parent.update(family=HalfSteps(), priors=flat, center=False)
    ours = plain_target_of(halved).evaluate(point)[0]
    is_cutpoint = np.char.startswith(problem_of(parent).layout.names, "cutpoint")
    plain = plain_target_of(parent.update(priors=flat, center=False))
    assert ours == pytest.approx(plain.evaluate(np.where(is_cutpoint, point / 2, point))[0])


@pytest.mark.slow
@pytest.mark.parametrize("family", ["negbinomial", "sratio", "acat"])
def test_batches_of_rows_add_up(family, monkeypatch):
    model = example(family)
    whole = len(plain_target_of(model).density.steps)
    monkeypatch.setattr(row_steps, "LEAST_BATCH", 7)
    monkeypatch.setattr(row_steps, "GREATEST_BATCH", 7)
    assert len(plain_target_of(model).density.steps) > 4 * whole
    assert_matches_build(model)


@pytest.mark.slow
@pytest.mark.parametrize(
    "family",
    [
        x
        for x in FAMILIES
        if pg.families.get(x).support.labels is None and not pg.families.get(x).support.joint
    ],
)
def test_censoring_truncation_and_weights_in_every_family(family):
    model = example(family, "x", after="cens(c, until) + trunc(ub = most) + weights(w)", size=24)
    data, support = model.data, pg.families.get(family).support
    inside = (data["y"] > 0) & (data["y"] + support.discrete < data.get("n", support.upper))
    step = 1 if support.discrete else 0.02
    data["c"] = np.where(inside, np.arange(24) % 4 - 1, 0)
    data = data.assign(
        until=data["y"] + step, most=np.where(np.arange(24) % 3, data["y"] + 3 * step, np.inf)
    )
    # NumPy's mode cannot add as many terms as this family's gradient has.
    mode = "NUMBA" if family == "exgaussian" else NUMPY
    assert_matches_build(model.update(data=data), rtol=1e-5, mode=mode)


def test_a_row_with_no_weight_is_a_row_left_out():
    priors = {"Intercept": Normal(0, 2), "slopes": Normal(0, 1)}
    model = example("poisson", priors=priors, center=False)
    weighted = replace(problem_of(model), weights=1.0 * (np.arange(80) >= 10))
    point = np.full(4, 0.1)
    density = paths.density_of(weighted.merged(), "nutpie")
    ours = Target(density, Coordinates.plain(np.zeros(4))).evaluate(point)
    theirs = plain_target_of(model.update(data=model.data[10:])).evaluate(point)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs))


def test_awkward_predictors_do_not_slow_the_sampler():
    rng = np.random.default_rng(1)
    year, common = rng.integers(2000, 2025, 500), rng.normal(size=500)
    data = {
        "y": rng.poisson(np.exp(1 + 0.3 * common)),
        "year": year,
        "income": 5e4 + 1e4 * (common + 0.01 * rng.normal(size=500)),
        "dose": 1e-6 * common,
    }
    fit = pg.GLM("y ~ year + I(year^2) + income + dose", family="poisson", center=False).fit(
        data, seed=1
    )
    assert fit.idata.sample_stats["n_steps"].mean() < 8
    assert len(fit.diagnostics().attempts) == 1
    assert fit.diagnostics().min_ess > 2000


def test_the_gradient_of_a_scalar_that_a_graph_of_categories_reads():
    data = example("acat").data
    model = pg.GLM("y ~ mi(x)", family="acat", data=data.assign(x=data["x"].mask(data["h"] == 0)))
    target = plain_target_of(model)
    point, steps = target.origin + 0.1, 1e-5 * np.eye(len(target.origin))
    slopes = (target.evaluate(point + steps)[0] - target.evaluate(point - steps)[0]) / 2e-5
    np.testing.assert_allclose(target.evaluate(point)[1], slopes, rtol=1e-5, atol=1e-5)
