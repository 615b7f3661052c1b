"""Group terms: fitted groups, unseen ones, and scores that integrate over them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import example, fitted
from scipy import integrate, special, stats

import pymc_glms as pg


@cache
def slopes_fit():
    return example("binomial", "x + (1 + x | g)").fit(seed=1)


def test_effects_are_left_out_unless_asked_for():
    fit = fitted("kline.multilevel")
    assert len(fit.summary()) == 3
    draws = fit.draws(group_effects=True)
    assert list(draws.columns) == list(fit.summary(group_effects=True).index)
    row = fit.data.iloc[9]
    eta = (
        draws["Intercept"]
        + draws["log_pop"] * row["log_pop"]
        + draws[f"r_culture[{row['culture']},Intercept]"]
    )
    np.testing.assert_allclose(fit.expected()[..., 9].values.ravel(), np.exp(eta))
    assert "new_groups" not in fit.expected(fit.data).attrs


def test_an_unseen_group_gets_one_effect_for_all_its_rows():
    fit = fitted("kline.multilevel")
    new = pd.DataFrame({"log_pop": 8.0, "culture": ["Atlantis", *["Tonga"] * 60, "Mu", "Atlantis"]})
    expected, draws = fit.expected(new), fit.draws()
    assert "culture: Atlantis, Mu" in expected.attrs["new_groups"]
    np.testing.assert_array_equal(expected[..., 0], expected[..., -1])
    np.testing.assert_array_equal(expected[..., 0], fit.expected(new.tail(1))[..., 0])
    effects = (
        np.log(expected.values.reshape(4000, -1)[:, -2:].T)
        - (draws["Intercept"] + 8 * draws["log_pop"]).to_numpy()
    )
    z = effects / draws["sd_culture_Intercept"].to_numpy()
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-4
    assert abs(np.corrcoef(z)[0, 1]) < 4 / np.sqrt(4000)


@pytest.mark.parametrize("tools", [0, 30, 50_000])
def test_held_out_likelihood_against_quadrature(tools):
    fit = fitted("kline.multilevel")
    new = {"total_tools": [tools, tools], "log_pop": [8.0, 8.0], "culture": ["Mu", "Tonga"]}
    ours = fit.log_likelihood(new).values.reshape(4000, 2)
    eta = np.linspace(-12, 14, 260_001)
    for at, (intercept, slope, sd) in fit.draws().head(5).iterrows():
        terms = stats.poisson.logpmf(tools, np.exp(eta)) + stats.norm.logpdf(
            eta, intercept + 8 * slope, sd
        )
        assert ours[at, 0] == pytest.approx(special.logsumexp(terms) + np.log(1e-4), abs=1e-3)
    known = fit.expected(new).values.reshape(4000, 2)[:, 1]
    np.testing.assert_allclose(ours[:, 1], stats.poisson.logpmf(tools, known))


def test_held_out_likelihood_with_correlated_effects():
    fit = slopes_fit()
    ours = fit.log_likelihood({"y": 9, "n": 10, "x": 6.0, "g": "new"}).values.ravel()
    for at, (intercept, slope, sd_1, sd_2, cor) in fit.draws().head(3).iterrows():
        law = stats.norm(
            intercept + 6 * slope, np.sqrt(sd_1**2 + 36 * sd_2**2 + 12 * cor * sd_1 * sd_2)
        )
        exact = law.expect(lambda eta: stats.binom.pmf(9, 10, special.expit(eta)))
        assert ours[at] == pytest.approx(np.log(exact), abs=1e-3)


def test_held_out_likelihood_with_two_linear_predictors():
    fit = example("categorical", "x + (1 | g)").fit(seed=1)
    ours = fit.log_likelihood({"y": "mid", "x": 3.0, "g": "new"}, draws=4).values.ravel()[0]
    a_1, b_1, a_2, b_2, sd_1, sd_2 = fit.draws().iloc[0]
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    low, mid = np.exp(a_1 + 3 * b_1 + sd_1 * z)[:, None], np.exp(a_2 + 3 * b_2 + sd_2 * z)
    assert ours == pytest.approx(
        np.log(weights @ (mid / (1 + low + mid)) @ weights / (2 * np.pi)), abs=5e-3
    )


@cache
def exact_kline_loo():
    """Leave-one-out for kline.multilevel, by quadrature over effects and parameters."""
    data = pg.load_dataset("kline")
    x, y = data["log_pop_c"].to_numpy(), data["total_tools"].to_numpy()
    intercept, slope = np.meshgrid(np.linspace(2.2, 4.6, 61), np.linspace(-0.5, 1.0, 61))
    log_sds, eta = np.linspace(np.log(0.01), np.log(4), 40), np.linspace(1, 6, 1001)
    centres = np.linspace(-2, 9, 1101)
    likelihood = stats.poisson.pmf(y[:, None], np.exp(eta))
    joint, without = 0.0, 0.0
    for sd in np.exp(log_sds):
        by_centre = integrate.trapezoid(
            likelihood[:, None] * stats.norm.pdf(eta, centres[:, None], sd), eta
        )
        rows = np.array(
            [np.interp(intercept + slope * x[i], centres, by_centre[i]) for i in range(10)]
        )
        prior = stats.norm.pdf(intercept, 0, 10) * stats.norm.pdf(slope) * np.exp(-sd) * sd
        joint += (prior * rows.prod(axis=0)).sum()
        without += np.array([(prior * np.delete(rows, i, 0).prod(axis=0)).sum() for i in range(10)])
    return np.log(joint / without)


def test_loo_with_one_row_in_each_group():
    result = fitted("kline.multilevel").loo()
    repairs = result.repairs
    assert len(repairs) >= 6
    assert (abs(repairs["elpd"] - exact_kline_loo()[repairs.index]) < 4 * repairs["mcse"]).all()
    assert abs(result.elpd - exact_kline_loo().sum()) < 1


def test_grouped_folds_integrate_over_the_held_out_effect():
    result = fitted("kline.multilevel").kfold(10, seed=1, group="culture")
    # An average of 4,000 bounded terms whose relative sd is near 1.
    np.testing.assert_allclose(result.elpd_i, exact_kline_loo(), atol=0.15)


def test_many_well_measured_groups_mix_at_once():
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(150), 30)
    y = rng.poisson(np.exp(3 + rng.normal(0, 0.8, 150)[group]))
    fit = pg.GLM("y ~ (1 | g)", family="poisson").fit({"y": y, "g": group}, seed=1)
    assert len(fit.diagnostics().attempts) == 1
    assert fit.diagnostics().min_ess > 2000
    sd = fit.summary().loc["sd_g_Intercept"]
    assert abs(sd["mean"] - 0.8) < 4 * sd["sd"]
    assert max(array.size for array in fit.record.draws.problem.rows.arrays.values()) == len(y)
