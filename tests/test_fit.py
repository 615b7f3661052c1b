"""Fitting: seeds, retries, warnings, progress, and what a Fit gives."""

import os
import pty
import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, by_chain, example, fitted, fitted_example, mcse
from pymc_glms.models import kline, roaches, separation
from scipy import special, stats

import pymc_glms as pg
from pymc_glms._support import memory
from pymc_glms.engine.compiled import nuts as sampling
from pymc_glms.priors import Flat, Gamma, Normal


def test_the_seed_alone_settles_the_draws():
    draws = roaches.poisson.fit(seed=1, cores=1).draws()
    pd.testing.assert_frame_equal(draws, fitted("roaches.poisson").draws())
    assert not draws.equals(roaches.poisson.fit(seed=2).draws())
    assert not roaches.poisson.fit().draws().equals(roaches.poisson.fit().draws())


def test_a_conjugate_posterior():
    y = np.array([3, 0, 5, 2, 4])
    fit = pg.GLM("y ~ 1", family="poisson", priors={"Intercept": Flat()}).fit({"y": y}, seed=1)
    rate, exact = np.exp(by_chain(fit, "Intercept")), stats.gamma(y.sum(), scale=1 / len(y))
    assert abs(rate.mean() - exact.mean()) < 4 * mcse(rate)
    assert abs(rate.std() - exact.std()) < 4 * mcse(rate, method="sd")


@pytest.fixture
def diverging(monkeypatch):
    """Mark a draw as divergent in each of the first `runs[0]` runs."""
    real, runs = sampling.run, [0]

    def run(runner, target, settings, *rest):
        points, statistics = real(runner, target, settings, *rest)
        if settings.chains > 1:  # The engine's test of itself is no attempt.
            statistics["diverging"][0, 0] |= runs[0] > 0
            runs[0] -= 1
        return points, statistics

    monkeypatch.setattr(sampling, "run", run)
    return runs


def test_trouble_is_retried_and_recorded(diverging):
    diverging[0] = 2
    fit = kline.additive.fit(seed=1, draws=700)
    attempts = fit.diagnostics().attempts
    assert [(x["target_accept"], x["divergences"]) for x in attempts] == [
        (0.8, 1),
        (0.95, 1),
        (0.99, 0),
    ]
    assert fit.diagnostics().ok
    assert fit.idata.posterior.sizes["draw"] == 700


def test_lasting_trouble_warns_once_and_keeps_the_callers_settings(diverging):
    diverging[0] = 99
    with pytest.warns(pg.GLMWarning, match="diverged.*narrower priors") as caught:
        fit = kline.additive.fit(seed=1, target_accept=0.7, max_treedepth=8)
    assert [warning.filename for warning in caught] == [__file__]
    assert [(x["target_accept"], x["max_treedepth"]) for x in fit.diagnostics().attempts] == [
        (0.7, 8)
    ] * 4
    assert fit.diagnostics().divergences == 1  # Though thinning dropped that draw.
    assert "NOT OK" in repr(fit)


@pytest.mark.parametrize(("draws", "chains"), [(50, 4), (100, 1), (3, 2)])
def test_few_draws_are_no_reason_to_retry(draws, chains):
    with pytest.warns(pg.GLMWarning, match="more draws"):
        fit = kline.additive.fit(seed=1, draws=draws, chains=chains)
    assert len(fit.diagnostics().attempts) == 1
    assert fit.draws().shape == (draws * chains, 3)


def test_a_posterior_in_a_priors_tail_names_the_prior():
    rescaled = roaches.poisson.data.assign(roach100=lambda d: d["roach100"] / 100)
    with pytest.warns(pg.GLMWarning, match=r"roach100 is near .* under Normal\(0, 3.32\)"):
        fit = roaches.poisson.fit(rescaled, seed=1)
    assert not fit.diagnostics().ok
    assert "Normal(0, 3.32)" in repr(fit)
    assert roaches.poisson.update(priors=None).fit(rescaled, seed=1).diagnostics().ok


def test_a_tiny_sigma_is_no_conflict():
    x = np.linspace(0, 1, 50)
    y = 1e6 * x + np.random.default_rng(1).normal(size=50)
    fit = pg.GLM("y ~ x", family="gaussian").fit({"x": x, "y": y}, seed=1)
    assert fit.diagnostics().ok
    assert 0.6 < fit.summary().loc["sigma", "mean"] < 1.4


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (separation.logistic.update(priors={"Intercept": Flat(), "slopes": Flat()}), "'x'"),
        (
            pg.GLM(
                "y ~ x",
                family="bernoulli",
                priors={"x": Flat()},
                data={"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]},
            ),
            "'x'",
        ),
        (
            pg.GLM(
                "y ~ f",
                family="poisson",
                priors={"Intercept": Flat(), "slopes": Flat()},
                data={"y": [3, 5, 0, 0, 2, 1, 0, 0], "f": list("aabbccdd")},
            ),
            r"'f\[[bd]\]'",
        ),
        (
            example("poisson").update(
                family="negbinomial",
                priors={"shape": Flat()},
                data={"y": [2, 3] * 9, "x": range(18), "f": list("abc") * 6},
            ),
            "'shape'",
        ),
    ],
)
def test_an_improper_posterior_is_refused(model, named):
    with pytest.raises(pg.ModelError, match=f"improper.*{named}.*proper prior"):
        model.fit(seed=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This fit is not sound")
def test_a_funnel_with_no_mode_is_still_sampled():
    """The neck gives divergences, and the warning says so. The rest has the right shape."""
    priors = {"Intercept": Normal(0, 1), "sigma": Gamma(1, 1)}
    fit = pg.GLM("y ~ 1", family="gaussian", priors=priors).fit({"y": [0.5]}, seed=1)
    neck, sigma = 0.2, by_chain(fit, "sigma")
    grid = np.linspace(neck, 20, 20_001)
    density = np.exp(-grid) * stats.norm.pdf(0.5, 0, np.hypot(1, grid))
    errors = (sigma - np.average(grid, weights=density)) * (sigma > neck)
    assert abs(errors.mean()) < 4 * mcse(errors)


def test_an_exact_fit_is_refused():
    x = np.random.default_rng(1).normal(size=200)
    with pytest.raises(pg.DataError, match="give 'y' exactly"):
        pg.GLM("y ~ x", family="gaussian").fit({"x": x, "y": 2 * x + 1}, seed=1)


def test_a_flat_prior_that_the_data_bound_is_accepted():
    assert separation.logistic.update(priors={"slopes": Flat()}).fit(seed=1).diagnostics().ok


@pytest.mark.parametrize(
    "settings",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"tune": -1},
        {"sampler": "stan"},
        {"target_accept": 1},
        {"seed": -1},
    ],
)
def test_bad_settings(settings, no_compiling):
    with pytest.raises(pg.ModelError, match=next(iter(settings))):
        kline.additive.fit(**settings)


def test_summary_agrees_with_arviz():
    fit = fitted("roaches.negbinomial")
    ours = fit.summary(prob=0.8)
    theirs = az.summary(fit.idata, ci_prob=0.8, ci_kind="eti", round_to="none").loc[ours.index]
    for column in ("mean", "sd", "ess_bulk", "r_hat"):
        np.testing.assert_allclose(ours[column], theirs[column], rtol=1e-3)
    np.testing.assert_allclose(ours[["lower", "upper"]], theirs[["eti80_lb", "eti80_ub"]])
    np.testing.assert_allclose(
        ours["mad_sd"], stats.median_abs_deviation(fit.draws(), scale="normal")
    )


def test_predictions_against_a_hand_calculation():
    fit = fitted("roaches.zero_inflated_negbinomial")
    b, data = fit.draws(), fit.data
    columns, exposure = ["roach100", "treatment", "senior"], np.log(data["exposure2"].to_numpy())
    x = np.column_stack([np.ones(len(data)), data[columns]]).T
    mu = np.exp(b[["Intercept", *columns]].to_numpy() @ x + exposure)
    zi = special.expit(
        b[[f"zi_{name}" for name in ("Intercept", *columns)]].to_numpy() @ x + exposure
    )
    shape, y = b[["shape"]].to_numpy(), data["y"].to_numpy()
    likelihood = zi * (y == 0) + (1 - zi) * stats.nbinom.pmf(y, shape, shape / (shape + mu))
    by_hand = [
        (fit.parameter("zi"), zi),
        (fit.expected(), (1 - zi) * mu),
        (fit.log_likelihood(), np.log(likelihood)),
    ]
    for ours, theirs in by_hand:
        np.testing.assert_allclose(ours.to_numpy().reshape(4000, -1), theirs, rtol=1e-9, atol=1e-12)
    assert fit.parameter("zi", data[[*columns, "exposure2"]].head(2)).shape == (4, 1000, 2)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_predictive_draws_have_the_expected_mean(family):
    fit = fitted_example(family)
    expected, drawn = fit.expected(), fit.predict(seed=1)
    assert drawn.equals(fit.predict(seed=1))
    assert not drawn.equals(fit.predict(seed=2))
    assert fit.log_likelihood().dims == ("chain", "draw", "obs")
    if pg.families.get(family).support.categories:
        np.testing.assert_allclose(expected.sum("category"), 1)
        drawn = drawn == expected["category"]
    errors = (drawn - expected).mean("obs").to_numpy().reshape(4000, -1)
    assert (np.abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / np.sqrt(4000)).all()


def test_methods_do_not_change_the_fit():
    fit = kline.additive.fit(seed=1)
    before = fit.expected()
    for table in (fit.draws(), fit.summary(), fit.data):
        table.iloc[:, 1] = 0
    fit.idata.posterior["log_pop"].values[:] = 0
    fit.expected().values[:] = 0
    assert fit.expected().equals(before)
    assert fit.summary().equals(fitted("kline.additive").summary())
    assert fit.data.equals(kline.additive.data)
    assert "log_likelihood" not in fit.idata


def test_an_answer_too_large_for_memory(monkeypatch):
    fit = fitted("roaches.poisson")
    monkeypatch.setattr(memory, "available_bytes", lambda: 2_000_000)
    for method in (fit.expected, fit.predict, fit.log_likelihood):
        with pytest.raises(MemoryError, match=r"4,000 draws of 262 rows.*draws="):
            method()
        assert method(draws=100).shape == (4, 25, 262)
    assert fit.to_arviz(draws=40).log_likelihood["y"].shape == (4, 10, 262)
    assert fit.expected(draws=7).shape == (1, 7, 262)


def test_contrasts():
    fit = fitted("basketball.binomial")
    heavy, light = {"weight": [250, 300]}, {"weight": 200}
    b = fit.draws().to_numpy()
    share = special.expit(b @ [[1, 1, 1], [250, 300, 200]])
    np.testing.assert_allclose(
        fit.contrast(heavy, light).values.reshape(-1, 2), share[:, :2] - share[:, 2:]
    )
    np.testing.assert_allclose(
        fit.contrast(light, heavy, "ratio").values.reshape(-1, 2), share[:, 2:] / share[:, :2]
    )
    with pytest.raises(pg.DataError, match="a has 2 and b has 3"):
        fit.contrast(heavy, {"weight": [1, 2, 3]})
    with pytest.raises(pg.ModelError, match="kind='ratio'"):
        fitted("kline.intercept").contrast({"a": [1]}, {"a": [1]}, "odds_ratio")


def test_printing():
    data = {"<b>y</b>": ["no", "yes", "yes", "no", "yes", "no"], "x": [1, 2, 3, 4, 5, 7]}
    fit = pg.GLM("`<b>y</b>` ~ x", family="bernoulli", priors={"x": Normal(0, 1)}).fit(data, seed=1)
    assert "'yes' is 1" in repr(fit)
    assert len(repr(fit).splitlines()) < 15
    assert "&lt;b&gt;y" in fit._repr_html_()
    assert "0 divergences" in fit._repr_html_()
    assert set(np.unique(fit.predict())) == {"no", "yes"}


def test_a_printed_prior_says_when_it_is_for_the_centred_intercept():
    centred, plain = (example("poisson", center=x).fit(seed=1) for x in (True, False))
    marked = [line.split()[0] for line in repr(centred).splitlines() if line.endswith("*")]
    assert marked == ["Intercept"]
    assert "at their means" in repr(centred)
    assert "at their means" in centred._repr_html_()
    assert "*" not in repr(plain)


def test_a_healthy_fit_is_silent(capfd):
    roaches.negbinomial.update(priors={"shape": Gamma(2, 2)}).fit(seed=1)
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["model.fit(draws=400_000)", "pg.fit_many([model] * 4, draws=400_000)"]
)
def test_a_terminal_shows_progress_and_ctrl_c_stops_the_fit(call):
    fitted("roaches.negbinomial")
    code = "import pymc_glms as pg; model = pg.get_model('roaches.negbinomial')"
    code += f"; {call}; print('done')"
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=theirs, stdout=subprocess.PIPE, env=environment
    ) as process:
        os.close(theirs)
        screen = b""
        while screen.count(b"%") < 12:
            screen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"KeyboardInterrupt" not in screen:
            screen += os.read(ours, 4096)
        assert process.communicate()[0] == b""
    os.close(ours)
    assert b"Sampling" in screen or b"Fitting" in screen
    assert process.returncode != 0


def test_a_constant_has_an_sd_of_exactly_zero():
    model = pg.GLM("y ~ 1", family="gaussian", priors={"sigma": pg.priors.Constant(0.7)})
    assert model.fit({"y": [1.0, 2.5, 2.0]}, seed=1).summary().loc["sigma", "sd"] == 0
