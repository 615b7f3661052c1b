"""The other published results of the books."""

import warnings
from functools import cache

import numpy as np
import pytest
from entry_fits import entry_fit
from helpers import REFERENCE, mcse, quantile_errors

import pymc_glms as pg

pytestmark = pytest.mark.slow

# The published figures come from one run of 4,000 draws or fewer, so their error is at least ours.
BOTH_RUNS = np.sqrt(2)


@cache
def fitted(name, seed=1):
    return entry_fit(name) if seed == 1 else pg.get_model(name).fit(seed=seed)


def assert_near(draws, published, rounding, prob=None):
    """The mean, or the quantile at `prob`."""
    draws = np.asarray(draws).reshape(4, -1)
    if prob:
        assert quantile_errors(draws, prob, published, rounding) < 4 * BOTH_RUNS
    else:
        assert abs(draws.mean() - published) < 4 * BOTH_RUNS * mcse(draws) + rounding


def waic_error(fit):
    """By the delta method, from each draw's influence on the two sums."""
    logp = fit.log_likelihood().to_numpy()
    centred = logp - logp.mean(axis=(0, 1))
    influence = np.exp(centred) / np.exp(centred).mean(axis=(0, 1)) - centred**2
    return mcse(influence.sum(axis=-1))


@pytest.mark.parametrize(
    ("label", "published"),
    {
        "m10.1": 687.9,
        "m10.2": 680.5,
        "m10.3": 682.5,
        "m10.10": 80.2,
        "m10.11": 79.2,
        "m10.12": 84.6,
        "m10.13": 150.7,
        "m10.14": 141.5,
    }.items(),
)
def test_waic(label, published):
    fit = fitted(label)
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        result = fit.waic()
    assert result.waic == -2 * result.elpd
    assert abs(result.waic - published) < 4 * BOTH_RUNS * 2 * waic_error(fit) + 0.05


WITHOUT_HIGH_K = [
    name for name, x in REFERENCE.items() if x.get("high_k") == 0 and "smooth_columns" not in x
]


@pytest.mark.parametrize("name", [x for x in WITHOUT_HIGH_K if "elpd_waic" in REFERENCE[x]])
def test_waic_agrees_with_the_loo_package(name):
    fit = fitted(name)
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        elpd = fit.waic().elpd
    assert abs(elpd - REFERENCE[name]["elpd_waic"]) < 4 * BOTH_RUNS * waic_error(fit)


@pytest.mark.parametrize("name", [x for x in WITHOUT_HIGH_K if "elpd_waic" not in REFERENCE[x]])
def test_psis_agrees_with_the_loo_package(name):
    fit = fitted(name)
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        elpd = fit.loo(repair=False).elpd
    assert abs(elpd - REFERENCE[name]["elpd_psis_loo"]) < 4 * BOTH_RUNS * waic_error(fit)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", [name for name, x in REFERENCE.items() if "elpd_exact_loo" in x])
def test_loo_is_within_one_of_exact(name, seed):
    assert abs(fitted(name, seed).loo().elpd - REFERENCE[name]["elpd_exact_loo"]) < 1


def test_odds_ratio_of_the_prosocial_side():
    ratio = fitted("m10.3").contrast(
        {"prosoc_left": 1, "condition": 0}, {"prosoc_left": 0, "condition": 0}, "odds_ratio"
    )
    assert_near(ratio, 1.85, 0.005, prob=0.5)
    np.testing.assert_allclose(ratio.values.ravel(), np.exp(fitted("m10.3").draws()["prosoc_left"]))


@pytest.mark.parametrize(("prob", "published"), [(0.025, 0.114), (0.5, 0.142), (0.975, 0.169)])
def test_admission_gap(prob, published):
    gap = fitted("m10.6").contrast({"male": [1]}, {"male": [0]})
    assert_near(gap, published, 0.0005, prob=prob)


def test_half_of_the_admission_rows_have_a_high_k():
    """Five are well above 0.7 and the sixth is at it, so one run's count is between 4 and 7."""
    with pytest.warns(pg.GLMWarning, match="repair=True"):
        k = np.array([fitted("m10.6", seed).loo(repair=False).pareto_k for seed in range(1, 11)])
    *_, sixth, fifth = np.argsort(k.mean(axis=0))[:-4]
    assert k[:, fifth].mean() > 0.7
    assert abs(k[:, sixth].mean() - 0.7) < 4 * k[:, sixth].std(ddof=1) / np.sqrt(len(k))


def test_more_tools_with_high_contact():
    at = {"log_pop": 8}
    difference = fitted("m10.10").contrast(at | {"contact_high": 1}, at | {"contact_high": 0})
    assert_near(difference > 0, 0.96, 0.005)


def test_correlations_of_the_interaction_model():
    correlations = fitted("m10.10").draws().corr()
    pairs = {("Intercept", "log_pop"): -0.98, ("contact_high", "log_pop:contact_high"): -0.99}
    for pair, published in pairs.items():
        error = (1 - published**2) / np.sqrt(fitted("m10.10").diagnostics().min_ess_tail)
        assert abs(correlations.loc[pair] - published) < 4 * BOTH_RUNS * error + 0.005


def test_daily_rates_of_the_monasteries():
    rates = fitted("m10.15").expected({"monastery": [0, 1], "days": [1, 1]})
    assert_near(rates[..., 0], 1.20, 0.005)
    assert_near(rates[..., 1], 0.46, 0.005)


def test_a_binomial_is_two_poissons():
    rates = fitted("m_pois").expected().isel(obs=0)
    assert_near(rates.sel(response="admit") / rates.sum("response"), 0.388, 0.0005)
    assert_near(fitted("m_binom").parameter("mu").isel(obs=0), 0.388, 0.0005)


def test_no_replicate_is_as_low_as_newcombs_lowest_measurement():
    fit = fitted("newcomb.normal")
    assert (fit.predict(seed=1).min("obs") > fit.data["y"].min()).all()
