"""``gp``, held to exact normal computations."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from exact_normal import ExactNormal, assert_draws_match, assert_parameters_match
from helpers import flat, problem_of
from made_up import made_up
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern

import pymc_glms as pg
from pymc_glms.effects.coefficients import group_draws
from pymc_glms.priors import Constant, Gamma, LogNormal, Normal

ORDERS = {"exp_quad": np.inf, "exponential": 0.5, "matern32": 1.5, "matern52": 2.5}
PRIORS = {"Intercept": Normal(0, 1), "sdgp": Gamma(4, 4), "sigma": Gamma(4, 12)}
FITTED = 40


def field(count, dimensions, seed=1):
    """Places in metres, far from the origin."""
    rng = np.random.default_rng(seed)
    points = 50_000 + rng.uniform(0, 1000, (count, dimensions))
    points[-2:] += 150
    y = np.sin(points / 150).sum(axis=1) + rng.normal(0, 0.3, count)
    return points, pd.DataFrame(points, columns=["x", "z"][:dimensions]).assign(y=y)


@cache
def study(term, kernel, dimensions):
    points, table = field(FITTED + 5, dimensions)
    table["place"] = [f"place {at}" for at in range(len(table))]
    distances = pd.DataFrame(cdist(points, points), table["place"], table["place"])
    priors = PRIORS | {"lscale": LogNormal(5.5, 0.5)}
    formula = f'y ~ gp({term}, cov = "{kernel}")'
    matrices = {"D": distances} if "= D" in term else {}
    model = pg.GLM(formula, family="gaussian", priors=priors, matrices=matrices)
    correlations = cache(lambda lscale: Matern(lscale, nu=ORDERS[kernel])(points))
    exact = ExactNormal(
        table["y"][:FITTED],
        lambda sd, lscale, sigma: 1 + sd**2 * correlations(lscale) + sigma**2 * np.eye(len(table)),
        18,
        sd=(stats.gamma(4, scale=1 / 4), 0.25, 4),
        lscale=(stats.lognorm(0.5, scale=np.exp(5.5)), 60, 2000),
        sigma=(stats.gamma(4, scale=1 / 12), 0.03, 0.8),
    )
    return model.fit(table[:FITTED], seed=1), exact, table[FITTED:]


STUDIES = [
    ("x", "exp_quad", 1),
    ("x, z", "matern32", 2),
    pytest.param("place, distance = D", "exponential", 2, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("term", "kernel", "dimensions"), STUDIES)
def test_the_posterior_new_points_and_loo_are_exact(term, kernel, dimensions):
    fit, exact, new = study(term, kernel, dimensions)
    name = f"gp({term.removesuffix(', distance = D')})"
    assert fit.diagnostics().ok
    assert_parameters_match(
        fit, exact, {f"sdgp_{name}": "sd", f"lscale_{name}": "lscale", "sigma": "sigma"}
    )
    assert_draws_match(fit.predict(new, seed=1), *exact.others())
    logps = fit.log_likelihood(new).to_numpy().reshape(-1, len(new))
    ours = special.logsumexp(logps, axis=0) - np.log(len(logps))
    np.testing.assert_allclose(ours, exact.log_density_of_others(new["y"]), atol=0.1)
    loo = fit.loo(progress=False)
    assert loo.elpd == pytest.approx(exact.held_out(np.arange(FITTED)).sum(), abs=0.5)


@pytest.mark.parametrize("kernel", ORDERS)
@pytest.mark.parametrize("dimensions", [1, 2])
def test_new_points_have_the_kernels_conditional_covariance(kernel, dimensions):
    points, table = field(14, dimensions)
    formula = f'y ~ 0 + gp({", ".join(table.columns[:-1])}, cov = "{kernel}")'
    priors = {"sdgp": Constant(2), "lscale": Constant(150), "sigma": Constant(1)}
    fit = pg.GLM(formula, family="gaussian", priors=priors).fit(table[:8], prior_only=True, seed=1)
    whole = 4 * Matern(150, nu=ORDERS[kernel])(points) + 4e-8 * np.eye(14)
    gain = np.linalg.solve(whole[:8, :8], whole[:8, 8:])
    # Separate calls give values of the same functions.
    drawn = np.concatenate([fit.expected(x, seed=1) for x in (table[:11], table[11:])], axis=-1)
    errors = drawn[..., 8:] - drawn[..., :8] @ gain
    wanted = whole[8:, 8:] - whole[8:, :8] @ gain
    assert_draws_match(errors, np.zeros(6), wanted, effective=3000)


def test_an_average_slope_is_that_of_the_exact_curve():
    fit, exact, _ = study("x", "exp_quad", 1)
    x, h = fit.data["x"].to_numpy(), 0.5
    points, contrast = (
        np.r_[x, x + h, x - h][:, None],
        np.repeat([1, -1], len(x)) / (2 * h * len(x)),
    )

    def covariance(sd, lscale, sigma):
        noise = np.diag(sigma**2 * (np.arange(len(points)) < len(x)))
        return 1 + sd**2 * np.exp(-(((points - points.T) / lscale) ** 2) / 2) + noise

    slopes = ExactNormal.__new__(ExactNormal)
    vars(slopes).update(vars(exact) | {"covariance": covariance})
    mean, spread = slopes.others()
    found, sd = fit.average_effect("x").iloc[0], np.sqrt(contrast @ spread @ contrast)
    assert found["mean"] == pytest.approx(contrast @ mean, abs=0.13 * sd)
    assert found["sd"] == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize(("dimensions", "knots"), [(1, 30), (2, 150)])
def test_a_grid_has_nearly_the_kernels_covariance(dimensions, knots):
    points, table = field(300, dimensions)
    formula = f"y ~ 0 + gp({', '.join(table.columns[:-1])}, k = {knots})"
    priors = {"sdgp": Constant(1), "lscale": Constant(250), "sigma": Constant(1)}
    fit = pg.GLM(formula, family="gaussian", priors=priors).fit(table, prior_only=True, seed=1)
    new = np.vstack([points[:6], points[:3] + 900])
    drawn = fit.expected(dict(zip("xz", new.T, strict=False)), seed=1)
    assert_draws_match(drawn, np.zeros(9), Matern(250, nu=np.inf)(new), effective=3000)


def test_a_grid_that_is_too_coarse_is_not_ok():
    _, table = field(200, 1)
    table["y"] += np.sin(table["x"] / 15)
    with pytest.warns(pg.GLMWarning, match=r"too coarse.*gp\(x, k = 40\)"):
        assert (
            not pg.GLM("y ~ gp(x, k = 20)", family="gaussian", priors={"lscale": LogNormal(3, 0.3)})
            .fit(table, seed=1)
            .diagnostics()
            .ok
        )


@pytest.mark.parametrize("options", ["", ", k = 25"])
def test_units_change_only_the_length_scale(options):
    _, table = field(50, 2)
    in_km = table.assign(x=table["x"] / 1000 - 7, z=table["z"] / 1000 + 3)
    models = [pg.GLM(f"y ~ gp(x, z{options})", family="gaussian", data=x) for x in (table, in_km)]
    metres, km = (model.prior_summary()["prior"] for model in models)
    assert metres["lscale_gp(x, z)"].mu - km["lscale_gp(x, z)"].mu == pytest.approx(np.log(1000))
    fits = [made_up(x, {"lscale_gp(x, z)": k}) for x, k in zip(models, (300, 0.3), strict=True)]
    np.testing.assert_allclose(fits[0].expected(), fits[1].expected())


@pytest.mark.parametrize("term", ["gp(scale(x), scale(z))", "gp(x, z, iso = TRUE)"])
def test_each_remedy_for_unlike_columns_has_the_distances_that_it_says(term):
    table = field(8, 2)[1].assign(z=lambda table: table["z"] / 1000)
    points = table[["x", "z"]]
    points, lscale = (points, 300) if "iso" in term else (points / points.std(), 1)
    priors = {"Intercept": Constant(0), "sdgp": Constant(1), "lscale": Constant(lscale)}
    model = pg.GLM(f"y ~ {term}", family="gaussian", data=table, priors=priors)
    draws = pd.DataFrame(flat(model.fit(prior_only=True, seed=1).expected()))
    assert_draws_match(draws, np.zeros(8), Matern(lscale, nu=np.inf)(points), effective=len(draws))


def test_distances_over_a_globe_serve_every_kernel():
    rng = np.random.default_rng(1)
    points = rng.normal([3, 0, 0], 1, (10, 3))
    arcs = np.arccos((1 - cdist(points, points, "cosine")).clip(-1, 1)).round(2)
    table = {"place": list("abcdefghij"), "y": rng.poisson(5, 10)}
    given = {"D": pd.DataFrame(arcs, table["place"], table["place"])}
    model = pg.GLM("y ~ gp(place, distance = D)", family="poisson", data=table, matrices=given)
    fit = model.update(priors={"sdgp": Constant(1), "lscale": Constant(1)}).fit(
        prior_only=True, seed=1
    )
    assert_draws_match(
        group_draws(fit.record, "place"), np.zeros(10), np.exp(-(arcs**2) / 2), effective=2000
    )


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("gp(x, z, y2)", "one or two columns"),
        ("gp(x, by = place)", "no argument 'by'"),
        ('gp(x, cov = "matern")', "matern32"),
        ("gp(x, z, iso = FALSE)", r"only be TRUE.*s\(x, z\)"),
        ("gp(x, I(z / 1000))", r"one length scale.*gp\(scale\(x\), .*iso = TRUE"),
        ("gp(x, k = 5000)", "at most 1,000"),
        ("gp(place)", "distance = D"),
        ("gp(place, distance = A)", "does not hold distances"),
        ("gp(place, distance = D)", "not positive semi-definite"),
        ("(1 + x | gp(place, distance = D, cov = 'exponential'))", "one effect"),
    ],
)
def test_refusals(term, words, no_compiling):
    table = field(4, 2)[1].assign(place=list("abcd"))
    star = np.array([[0, 1, 1, 1], [1, 0, 2, 2], [1, 2, 0, 2], [1, 2, 2, 0]])
    given = {k: pd.DataFrame(x, [*"abcd"], [*"abcd"]) for k, x in (("A", np.eye(4)), ("D", star))}
    given = {name: matrix for name, matrix in given.items() if f"= {name}" in term}
    with pytest.raises((pg.ModelError, pg.DataError), match=words):
        pg.GLM(f"y ~ {term}", family="gaussian", matrices=given).fit(table)


def test_a_rough_process_has_no_slope():
    table = {"x": np.arange(12.0), "y": np.sin(np.arange(12.0))}
    fit = pg.GLM('y ~ gp(x, cov = "exponential")', family="gaussian").fit(table, prior_only=True)
    with pytest.raises(pg.ModelError, match=r"no slope.*values=\(a, b\)"):
        fit.average_effect("x")


@pytest.mark.parametrize("kernel", ORDERS)
def test_every_kernel_can_be_interpolated(kernel):
    table = pd.DataFrame(np.random.default_rng(1).lognormal(size=(300, 3)), columns=[*"xzy"])
    model = pg.GLM(f'y ~ gp(x, z, cov = "{kernel}")', family="gaussian", data=table)
    assert all(getattr(part, "is_smooth", True) for part in problem_of(model).parts)
