"""The engine's shortcuts for a normal likelihood, against the rows' own sums and closed forms."""

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of, target_of
from scipy import stats

import pymc_glms as pg
from pymc_glms.engine import collapsed, normal
from pymc_glms.priors import Constant, Flat, Gamma, HalfNormal
from pymc_glms.sampling import driver, geometry
from pymc_glms.sampling.confounding import sigma_with_groups
from pymc_glms.sampling.mixing import mean_ess


def table(size=600, noise=1.0, groups=20):
    rng = np.random.default_rng(1)
    g, year, x = (
        rng.integers(groups, size=size),
        rng.integers(2000, 2025, size),
        rng.normal(size=size),
    )
    y = 1e4 + 3 * year + x + rng.normal(0, 2, groups)[g] + noise * rng.normal(size=size)
    columns = {"y": y, "year": year, "x": x, "g": g, "h": g // 4, "k": rng.integers(3, size=size)}
    return pd.DataFrame(columns | {"w": rng.integers(1, 4, size), "t": rng.normal(0, noise, size)})


@pytest.mark.parametrize(
    ("formula", "noise"),
    [
        ("y | weights(w) ~ year + I(year^2) + x + offset(t)", 1.0),
        ("y ~ year + x + (1 | g) + (1 | h)", 1.0),
        ("y | weights(w) ~ x + (1 + year | g) + (0 + factor(k) | h)", 1.0),
        ("y ~ year + x + (1 | g)", 1e-5),
        ("y ~ year + x + factor(g)", 1e-5),
    ],
)
def test_condensed_rows_have_the_likelihood_of_all_the_rows(formula, noise):
    mode = geometry.around_mode(
        target_of(pg.GLM(formula, family="gaussian", data=table(noise=noise)))
    )
    problem, summands = mode.density.problem, mode.density.program.summands
    assert normal.condensed(problem, summands, problem.rows)[1].size < 200
    points = np.random.default_rng(1).normal(size=(4, problem.layout.size))
    ours = mode.evaluate(points)[0] - mode.with_rows(False).evaluate(points)[0]
    given = problem.arguments(mode.constrain(points), problem.rows)
    assert np.median(given["sigma"]) < 5 * noise
    logps = stats.norm.logpdf(problem.rows["y"], given["mu"], given["sigma"])
    # The rows' own sum rounds too: each residual by 1e-12, which is 1e-7 of the least noise.
    np.testing.assert_allclose(
        np.diff(ours), np.diff(logps @ problem.rows.weights), atol=1e-6 + 1e-9 / noise
    )


def test_effects_are_integrated_out_only_where_they_are_independent():
    model = pg.GLM("y ~ year + x + (1 + x | g)", family="gaussian", data=table(groups=100))
    start = target_of(model)
    mode, problem = geometry.around_mode(start), start.density.problem
    assert collapsed.first_entry(problem, mode) == problem.layout.n_summary
    assert collapsed.first_entry(problem, start) is None
    assert collapsed.first_entry(problem, mode.with_rows(np.arange(600) > 0)) is None


@pytest.mark.parametrize("method", ["tune", "proposals"])
def test_integrated_effects_have_the_posterior_of_the_closed_form(method, monkeypatch, tmp_path):
    """With a flat prior on the mean, all but the two sds integrate out, and those go on a grid."""
    monkeypatch.setattr(driver, "DEAR", 0 if method == "proposals" else np.inf)
    rng, groups, size = np.random.default_rng(1), 150, 2
    y = rng.normal(0, 2, (groups, 1)) + rng.normal(size=(groups, size))
    data = {"y": y.ravel(), "g": np.repeat(np.arange(groups), size)}
    priors = {"Intercept": Flat(), "sigma": HalfNormal(5), "sd": HalfNormal(5)}
    fit = pg.GLM("y ~ 1 + (1 | g)", family="gaussian", priors=priors).fit(data, seed=1)
    assert {method, "drawn_exactly"} <= fit.diagnostics().attempts[-1].keys()
    fit.save(tmp_path / "fit.nc")
    assert (
        pg.load_fit(tmp_path / "fit.nc")
        .summary(group_effects=True)
        .equals(fit.summary(group_effects=True))
    )

    sigma, sd = np.meshgrid(np.linspace(0.5, 2, 200), np.linspace(1, 4, 200))
    means, between = y.mean(axis=1), sd**2 + sigma**2 / size
    log_density = (
        -groups * (size - 1) * np.log(sigma)
        - np.square(y - means[:, None]).sum() / (2 * sigma**2)
        - (groups - 1) / 2 * np.log(between)
        - groups * means.var() / (2 * between)
        - (sigma**2 + sd**2) / 50
    )
    weights, kept = np.exp(log_density - log_density.max()), sd**2 / between
    effect = kept * (means[0] - means.mean())
    variance = kept * sigma**2 / size + kept**2 * between / groups
    exact = [np.average(x, weights=weights) for x in (sigma, sd, effect, effect**2 + variance)]

    posterior = fit.idata.posterior
    own = posterior["r_g_Intercept"][..., 0]
    draws = np.stack([posterior["sigma"], posterior["sd_g_Intercept"], own, own**2], axis=-1)
    errors = draws.std(axis=(0, 1)) / np.sqrt(
        np.minimum(mean_ess(draws), fit.diagnostics().min_ess)
    )
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - exact) < 4.5 * errors)


def visits(months):
    rng, subjects = np.random.default_rng(1), 60
    subject, month = np.repeat(np.arange(subjects), len(months)), np.tile(months, subjects)
    y = rng.normal(0, 3, subjects)[subject] + rng.normal(0, 3, len(month))
    return pd.DataFrame(
        {"y": y, "subject": subject, "month": month, "day": rng.normal(size=len(y))}
    )[3:]


@pytest.mark.parametrize(
    ("right", "months", "is_confounded"),
    [
        ("(1 | subject)", [1], True),
        ("(1 | subject)", [1, 2], False),
        ("(1 + month | subject)", [2019, 2020], True),
        ("(1 + month | subject)", [1, 2, 3], False),
        ("(1 + month || subject)", [1, 2], False),
        ("(1 + day | subject)", [1, 2], False),
        ("(0 + factor(month) | subject)", [1, 2, 3], True),
        ("(0 + factor(month) || subject)", [1, 2, 3], True),
    ],
)
def test_effects_that_could_be_errors_are_found(right, months, is_confounded):
    model = pg.GLM(f"y ~ {right}", family="gaussian", data=visits(months))
    assert bool(sigma_with_groups(problem_of(model))) == is_confounded
    assert not sigma_with_groups(problem_of(model.update(priors={"sigma": Constant(1)})))


@pytest.mark.slow
def test_one_row_for_each_visit_is_a_fit_that_says_who_split_the_variation():
    formula = "y ~ factor(month) + (0 + factor(month) | subject)"
    model = pg.GLM(formula, family="gaussian", data=visits([1, 2, 3]))
    with pytest.warns(pg.GLMWarning, match="Only the priors split.*give sigma a prior"):
        model.fit(seed=1)
    fit = model.update(priors={"sigma": Gamma(20, 20)}).fit(seed=1)
    assert fit.diagnostics().ok
    assert "Only the priors split" in repr(fit)
    draws, third = fit.draws(), model.data.query("month == 3")["y"]
    assert draws["sigma"].std() == pytest.approx(20**-0.5, rel=0.15)  # The prior's own.
    total = np.hypot(draws["sigma"], draws["sd_subject_factor(month)[3]"])
    assert abs(total.mean() - third.std()) < total.std()
