"""Prior keys, defaults, update, and draws from the priors."""

import numpy as np
import pandas as pd
import pytest
from helpers import example, problem_of
from pymc_glms.models import kline, roaches, storable
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.posterior.from_priors import draw_from_priors
from pymc_glms.priors import LKJ, R2, Exponential, Flat, Gamma, Normal, StudentT

A, B, C = Normal(0, 1), Normal(0, 2), Normal(0, 3)


def in_force(model):
    return model.prior_summary()["prior"]


def prior_draws(model, count=20_000):
    problem = problem_of(model)
    values = problem.to_centred(draw_from_priors(problem, count, np.random.default_rng(1)))
    return pd.DataFrame(values, columns=problem.layout.names)


def assert_follows(draws, law):
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "make",
    [
        lambda: Normal(0, -1),
        lambda: Normal(np.nan, 1),
        lambda: Gamma(0, 1),
        lambda: R2(1),
        lambda: LKJ("2"),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(pg.ModelError, match="must"):
        make()


def test_the_most_specific_key_wins():
    priors = in_force(example("poisson", "x * f", priors={"slopes": A, "f : x": B, "f[c]:x": C}))
    assert list(priors[["x", "f[b]", "x:f[b]", "x:f[c]"]]) == [A, A, B, C]


def test_prefixes():
    priors = in_force(
        example(
            "hurdle_poisson", "x", "hu ~ x + u", priors={"slopes": A, "hu_slopes": B, "hu_u": C}
        )
    )
    assert list(priors[["x", "hu_x", "hu_u"]]) == [A, B, C]
    priors = in_force(example("categorical", "x", priors={"Intercept": A, "x": B, "mu_mid_x": C}))
    assert list(priors) == [A, B, A, C]
    priors = in_force(
        example("poisson", "(x | g) + (1 | h)", priors={"sd": A, "sd_g_x": B, "cor": LKJ(4)})
    )
    assert list(priors[1:]) == [A, A, B, LKJ(4)]


def test_the_default_rule():
    model = example("gaussian", "x + f + (1 + x | g)", size=20_001)
    y, priors = model.data["y"], in_force(model)
    # x is normal with an sd of 1, and is unrelated to f.
    scales = {name: priors[name].sigma / y.std() for name in ("Intercept", "x", "f[b]")}
    assert scales == pytest.approx(dict.fromkeys(scales, 2.5), rel=0.03)
    assert priors["Intercept"].mu == pytest.approx(y.mean())
    assert priors["sigma"].rate == pytest.approx(1 / y.std())
    assert priors["sd_g_x"].sigma == pytest.approx(y.std(), rel=0.03)
    centred = ["Intercept", "sd_g_Intercept", "cor_g_Intercept_x"]
    assert list(model.prior_summary().query("centered").index) == centred


def test_a_rare_binary_predictor_keeps_the_links_scale():
    data = {"y": np.arange(1000) % 2, "rare": np.arange(1000) < 2}
    assert in_force(pg.GLM("y ~ rare", family="bernoulli", data=data))["rare"] == StudentT(
        3, 0, 2.5
    )


def test_defaults_leave_room_for_an_interaction_with_a_year():
    rng = np.random.default_rng(1)
    year, treated = rng.integers(2000, 2021, 400), rng.integers(2, size=400)
    data = {
        "y": rng.poisson(np.exp(1 + 0.05 * treated * (year - 2010))),
        "year": year,
        "treated": treated,
    }
    slope = (
        pg.GLM("y ~ year * treated", family="poisson")
        .fit(data, seed=1)
        .summary()
        .loc["year:treated"]
    )
    assert abs(slope["mean"] - 0.05) < 4 * slope["sd"] < 0.05


def test_without_an_intercept_the_first_factor_takes_its_prior():
    model = example("poisson", "0 + f + offset(log(t))")
    rate = np.log((model.data["y"].sum() + 0.5) / model.data["t"].sum())
    assert set(map(str, in_force(model))) == {str(StudentT(3, rate, 2.5))}


def test_update():
    zinb = roaches.zero_inflated_negbinomial
    assert zinb.update(priors={"shape": Exponential(1)}).priors == zinb.priors | {
        "shape": Exponential(1)
    }
    assert zinb.update(priors=None).priors == {}
    assert "shape" not in zinb.update(priors={"shape": None}).priors
    assert zinb.update("y ~ senior").formulas[1:] == zinb.formulas[1:]
    poisson = zinb.update(family="poisson")
    assert (poisson.formulas, set(poisson.priors)) == (zinb.formulas[:1], {"Intercept", "slopes"})
    assert "shape" not in zinb.update(parameter_formulas=["shape ~ 1"]).priors
    assert storable.ordered_probit.update(family="categorical").priors == {}
    assert (
        example("bernoulli", link="probit").update("p(y, n) ~ x", family="binomial").link
        == "probit"
    )
    assert roaches.poisson.update(family="gaussian").link == "identity"
    assert (
        in_force(example("poisson", "x * u", priors={"x:u": A}).update(priors={"u:x": B}))["x:u"]
        == B
    )
    assert (
        in_force(example("poisson", "f", priors={"f[b]": A}).update("y ~ .").update("y ~ 0 + f"))[
            "f[b]"
        ]
        == A
    )
    with pytest.raises(pg.ModelError, match="'senoir'"):
        zinb.update(priors={"senoir": A})
    with pytest.raises(AttributeError, match="update"):
        zinb.family = "poisson"


def test_r2_is_one_prior():
    with pytest.raises(pg.ModelError, match="'cutpoints' cannot have its own"):
        in_force(example("cumulative", priors={"slopes": R2(0.3), "cutpoints": A}))
    with pytest.raises(pg.ModelError, match="cumulative model only"):
        example("poisson", priors={"slopes": R2(0.3)})


def test_draws_under_r2():
    model = example("cumulative", "x + u + t", priors={"slopes": R2(0.3)})
    draws = prior_draws(model)
    explained = (draws[["x", "u", "t"]] @ model.data[["x", "u", "t"]].T).var(axis=1)
    assert_follows(explained / (1 + explained), stats.beta(1.5, 1.5 * 0.7 / 0.3))
    assert_follows(
        special.expit(draws["cutpoint[low|mid]"] / np.sqrt(1 + explained)), stats.beta(1, 2)
    )


def test_draws_of_group_parameters():
    draws = prior_draws(
        example("poisson", "(x + u | g)", priors={"cor": LKJ(2), "sd": Normal(1, 1)})
    )
    for name in ("cor_g_Intercept_x", "cor_g_Intercept_u", "cor_g_x_u"):
        assert_follows(draws[name], stats.beta(2.5, 2.5, -1, 2))
    assert_follows(draws["sd_g_x"], stats.truncnorm(-1, np.inf, 1, 1))
    assert_follows(draws["r_g[g2,u]"] / draws["sd_g_u"], stats.norm())


def test_prior_predictive():
    priors = {"Intercept": Normal(5, 3), "slopes": Normal(0, 1), "sigma": Exponential(1e9)}
    model = pg.GLM("y ~ x", family="gaussian", priors=priors)
    drawn = model.prior_predictive({"x": [96, 100, 104]}, draws=5000, seed=1)
    assert drawn.dims == ("chain", "draw", "obs")
    assert_follows(drawn[0, :, 1], stats.norm(5, 3))
    assert_follows(drawn[0, :, 2], stats.norm(5, 5))
    assert (
        kline.intercept.prior_predictive(seed=1).min() >= 0
    )  # Rates of exp(300) do not wrap round.
    with pytest.raises(pg.DataError, match="scaled to the outcome"):
        model.update(priors=None).prior_predictive({"x": [1, 2]})
    with pytest.raises(pg.ModelError, match=r"flat priors on 'x'.*'slopes'"):
        example(
            "poisson", "x", priors={"Intercept": StudentT(3, 0, 1), "slopes": Flat()}
        ).prior_predictive()


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (Normal(1, 2), stats.norm(1, 2)),
        (StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (pg.priors.Cauchy(1, 2), stats.cauchy(1, 2)),
        (pg.priors.Laplace(1, 2), stats.laplace(1, 2)),
        (pg.priors.Logistic(1, 2), stats.logistic(1, 2)),
        (pg.priors.HalfNormal(2), stats.halfnorm(0, 2)),
        (pg.priors.LogNormal(1, 2), stats.lognorm(2, scale=np.e)),
        (pg.priors.Truncated(StudentT(4, 0, 2), lower=0), stats.t(4, 0, 2)),
        (Exponential(2), stats.expon(scale=0.5)),
        (Gamma(3, 2), stats.gamma(3, scale=0.5)),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_log_density_is_scipys_up_to_a_constant(prior, law):
    values = np.array([0.1, 0.7, 3, 20])
    np.testing.assert_allclose(np.diff(prior.log_density(values)), np.diff(law.logpdf(values)))
