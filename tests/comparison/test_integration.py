"""LOO with the row's own group effects integrated out."""

import numpy as np
import pandas as pd
import pytest
from helpers import example, plausible_values, problem_of
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.posterior.own_effects import OwnEffects
from pymc_glms.posterior.predict import Posterior
from pymc_glms.priors import Exponential, Flat

ROWS = np.array([0, 3, 7])


def made_up(model):
    problem = problem_of(model)
    return Posterior(problem, plausible_values(model, 6)[None]), problem.layout.names


def test_crossed_and_correlated_effects_against_normal_algebra():
    model = example("gaussian", "1 + (1 + u | g) + (1 | h)", after="weights(w)", size=30)
    (posterior, names), data = made_up(model), model.data
    ours = OwnEffects(posterior, ["g", "h"]).logp(ROWS, np.ones(3))
    for values, found in zip(posterior.flat, ours, strict=True):
        draw = pd.Series(values, names)

        def effects(group, term, draw=draw):
            return draw[[f"r_{group}[{level},{term}]" for level in data[group]]].to_numpy()

        all_effects = np.c_[effects("g", "Intercept"), effects("g", "u"), effects("h", "Intercept")]
        sds = draw[["sd_g_Intercept", "sd_g_u", "sd_h_Intercept"]].to_numpy()
        prior = np.diag(sds**2)
        prior[0, 1] = prior[1, 0] = sds[0] * sds[1] * draw["cor_g_Intercept_u"]
        columns = np.c_[np.ones(30), data["u"], np.ones(30)]
        for row, value in zip(ROWS, found, strict=True):
            own = (
                columns
                * (data[["g", "g", "h"]] == data.loc[row, ["g", "g", "h"]].to_numpy()).values
            )
            rest = data["y"] - draw["Intercept"] - ((columns - own) * all_effects).sum(axis=1)
            precisions = (data["w"].to_numpy() - (data.index == row)) / draw["sigma"] ** 2
            covariance = np.linalg.inv(np.linalg.inv(prior) + own.T * precisions @ own)
            mean = own[row] @ covariance @ (own.T * precisions) @ rest
            sd = np.sqrt(own[row] @ covariance @ own[row] + draw["sigma"] ** 2)
            assert value == pytest.approx(stats.norm.logpdf(rest[row], mean, sd), abs=1e-5)


def several_responses():
    data = example("multinomial", size=24).data
    return pg.GLM("c(y, v) ~ (1 | g)", family="poisson", data=data)


@pytest.mark.parametrize(
    "make",
    [
        lambda: example("weibull", "u + (1 | g)", after="cens(c) + weights(w)", size=24),
        lambda: example("negbinomial", "(1 | g)", "shape ~ (1 | g)", size=24),
        lambda: example("cumulative", "(1 + u || g)", size=24),
        lambda: example("categorical", "(1 | g)", size=24),
        several_responses,
    ],
    ids=["censored", "two parameters", "independent slopes", "categories", "responses"],
)
def test_any_family_against_a_grid_of_effects(make, monkeypatch):
    # One draw is checked, so each gets the accuracy that only their average needs.
    monkeypatch.setattr("pymc_glms.posterior.own_effects.TOLERANCE", 1e-3)
    model = make()
    (posterior, names), groups = made_up(model), model.data["g"]
    problem, values = posterior.problem, posterior.flat[0]
    ours = OwnEffects(posterior, ["g"]).logp(ROWS, np.ones(3))[0]
    for row, found in zip(ROWS, ours, strict=True):
        at = [i for i, name in enumerate(names) if name.startswith(f"r_g[{groups[row]},")]
        sds = [values[names.index(f"sd_g_{names[i].split(',')[1][:-1]}")] for i in at]
        z = np.reshape(np.meshgrid(*[np.linspace(-6, 6, 121)] * len(at)), (len(at), -1)).T
        grid = np.tile(values, (len(z), 1))
        grid[:, at] = z * sds
        members = np.flatnonzero(groups == groups[row])
        logp = Posterior(problem, grid[None]).array(problem.rows.take(members), "logp")
        joint = logp @ problem.rows.weights[members] - (z**2).sum(axis=1) / 2
        without = joint - logp[:, members == row][:, 0]
        assert found == pytest.approx(
            special.logsumexp(joint) - special.logsumexp(without), abs=3e-3
        )


def test_an_effect_for_every_row_needs_no_refits():
    rng = np.random.default_rng(0)
    y = rng.poisson(np.exp(1.5 + rng.normal(size=90)))
    priors = {"Intercept": Flat(), "sd": Exponential(1)}
    fit = pg.GLM("y ~ (1 | row)", family="poisson", priors=priors).fit(
        {"y": y, "row": range(90)}, seed=1
    )
    result = fit.loo(max_repairs=2)
    eta, (means, sds) = np.arange(-8, 10, 0.02), np.mgrid[0.7:2.3:0.03, 0.5:1.8:0.03].reshape(2, -1)
    by_row = (
        0.02 * stats.poisson.pmf(y[:, None], np.exp(eta)) @ stats.norm.pdf(eta[:, None], means, sds)
    )
    exact = -np.log((1 / by_row) @ special.softmax(np.log(by_row).sum(axis=0) - sds))
    # The sum errs as the posterior mean of the log likelihood does, whose sd is about 1.
    assert result.elpd == pytest.approx(exact.sum(), abs=0.3)
    repairs = result.repairs
    assert (abs(repairs["elpd"] - exact[repairs.index]) < 5 * repairs["mcse"]).all()
    assert repairs["psis"].sum() > exact[repairs.index].sum() + 10
    assert "integration" in str(result)


def test_errors_do_not_add_up_over_many_binary_pairs():
    rng, g, x = np.random.default_rng(1), np.repeat(range(1500), 2), np.tile([0, 1], 1500)
    y = 1 * (rng.random(3000) < special.expit(-0.5 + x + rng.normal(0, 2, 1500)[g]))
    fit = pg.GLM("y ~ x + (1 | g)", family="bernoulli").fit({"y": y, "x": x, "g": g}, seed=1)
    intercept, slope, sd = fit.draws().to_numpy().T[..., None]
    (nodes, weights), exact = np.polynomial.hermite_e.hermegauss(100), 0.0
    for pair, count in zip(*np.unique(y.reshape(-1, 2), axis=0, return_counts=True), strict=True):
        signs = 2 * pair - 1
        both = [special.expit(signs[k] * (intercept + slope * k + sd * nodes)) for k in (0, 1)]
        for other in both:
            exact -= count * np.log(np.mean(other @ weights / (both[0] * both[1] @ weights)))
    assert fit.loo().elpd == pytest.approx(exact, abs=2)
