"""Posteriors with several modes, or with none."""

import numpy as np
import pandas as pd
import pytest
from helpers import target_of
from scipy import optimize

import pymc_glms as pg
from pymc_glms.priors import (
    LKJ,
    Cauchy,
    HalfCauchy,
    Horseshoe,
    Laplace,
    LogNormal,
    Normal,
    Truncated,
    Uniform,
)
from pymc_glms.sampling import geometry, modes, starts

ROBUST = pg.GLM("y ~ x", family="student")


@pytest.mark.parametrize(("outliers", "slope"), [(50, 2), (75, 2), (150, 0.27)])
def test_outliers_far_out_in_a_predictor(outliers, slope):
    """Past a fifth of the rows they are no outliers, and the least squares line holds the mass."""
    r = np.random.default_rng(0)
    x = r.normal(size=500)
    y = 2 * x + 0.3 * r.normal(size=500)
    x[:outliers] += 6
    fit = ROBUST.fit({"x": x, "y": y}, seed=1)
    assert fit.summary().loc["x", "mean"] == pytest.approx(slope, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "priors"),
    [
        ("x + z", {"slopes": Horseshoe()}),
        ("x + z", {"x": LogNormal(0, 1)}),
        ("x + z", {"x": Truncated(Cauchy(0, 5), lower=0)}),
        ("x + C(site)", {}),
    ],
    ids=["shrunk", "positive", "truncated", "beside 70 levels"],
)
def test_the_same_outliers_whatever_the_slopes_prior_or_company(right, priors):
    r = np.random.default_rng(0)
    x, z = r.normal(size=(2, 700))
    y = 2 * x + 0.3 * r.normal(size=700)
    x[:70] += 7
    data = {"x": x, "y": y, "z": z, "site": np.arange(700) % 70}
    fit = pg.GLM(f"y ~ {right}", family="student", priors=priors).fit(data, seed=1)
    assert fit.summary().loc["x", "mean"] == pytest.approx(2, abs=0.06)


def test_rows_that_are_far_out_only_in_a_combination_of_predictors():
    r = np.random.default_rng(0)
    x, gap, noise = r.normal(size=(3, 800))
    data = {"x": x, "u": x + 0.1 * gap + 0.8 * (np.arange(800) < 80), "y": 2 * gap + 0.3 * noise}
    model = pg.GLM("y ~ x + u", family="student", priors={"u": LogNormal(2, 2)})
    assert model.fit(data, seed=1).summary().loc["u", "mean"] == pytest.approx(20, abs=0.6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_mode_of_a_monotonic_effect_over_counts_from_zero_to_half_a_million(seed):
    r = np.random.default_rng(seed)
    level = r.integers(6, size=600)
    data = {"y": r.poisson(np.exp(3.0 * level - 2)), "level": level}
    density = target_of(pg.GLM("y ~ mo(level)", family="poisson", data=data)).density
    search = modes.Search()
    search.climb_from(modes.promising(density, list(starts.guesses(density.problem, density))))
    mode = search.best
    # A hundred rows at the lowest level hold about 14 events, so the slope's error is 0.054.
    assert mode.constrain(mode.origin)[1] == pytest.approx(3, abs=4 * 0.054)


def test_a_monotonic_effect_takes_the_better_direction_though_the_trend_points_the_other_way():
    means = np.array([-6, 2, 1.5, 1, 0.5, 0, -0.5, -1, -1.5, -2, -2.5, -3])
    level = np.arange(2400) % 12
    rising, falling = (optimize.isotonic_regression(means, increasing=x).x for x in (True, False))
    assert np.polyfit(range(12), means, 1)[0] < 0
    assert np.square(means - rising).sum() < 0.8 * np.square(means - falling).sum()
    data = {"y": means[level] + np.random.default_rng(0).normal(size=2400), "level": level}
    fit = pg.GLM("y ~ mo(level)", family="gaussian").fit(data, seed=1)
    assert fit.summary().loc["mo(level)", "mean"] == pytest.approx(np.ptp(rising) / 11, abs=0.05)


def test_groups_whose_counts_differ_by_orders_of_magnitude():
    r = np.random.default_rng(1)
    g, z, effects = np.arange(600) % 30, r.normal(size=600), r.normal(0, 4, 30)
    data = {"y": r.poisson(np.exp(8 + effects[g])), "g": g, "z": z}
    fit = pg.GLM("y ~ z + (1 | g)", family="poisson").fit(data, seed=1)
    assert len(fit.diagnostics().attempts) == 1
    assert fit.summary().loc["sd_g_Intercept", "mean"] == pytest.approx(effects.std(), abs=0.4)


def lines_by_year():
    r = np.random.default_rng(0)
    g, year = np.repeat(np.arange(30), 11), np.tile(np.arange(2010, 2021), 30)
    y = r.normal(0, 1, 30)[g] + r.normal(0, 0.3, 30)[g] * (year - 2015) + r.normal(0, 0.5, 330)
    return pd.DataFrame({"y": y, "year": year, "g": g})


def test_a_group_slope_on_a_year_predicts_as_a_centred_one_does():
    data = lines_by_year()
    plain, centred = (
        pg.GLM(f"y ~ {x} + (1 + {x} | g)", family="gaussian").fit(data, seed=1)
        for x in ("year", "center(year)")
    )
    assert plain.summary().loc["sigma", "mean"] == pytest.approx(0.5, abs=0.05)
    assert plain.summary().loc["sd_g_year", "mean"] == pytest.approx(0.3, abs=0.1)
    ours, theirs = pg.summarize(plain.expected()), pg.summarize(centred.expected())
    assert (abs(ours["mean"] - theirs["mean"]) < 5 * theirs["sd"] * np.sqrt(2 / 2000)).all()


def test_the_same_under_priors_for_the_columns_as_given():
    priors = {"sd": HalfCauchy(100), "cor": LKJ(1)}
    model = pg.GLM("y ~ year + (1 + year | g)", family="gaussian", priors=priors)
    assert model.fit(lines_by_year(), seed=1).summary().loc["sigma", "mean"] < 0.6


def test_two_modes_with_a_fair_share_each():
    noise = np.random.default_rng(0).normal(0, 0.1, 50)
    data = {"y": np.concatenate([noise - 5, 5 - noise])}
    model = pg.GLM("y ~ 1", family="student", priors={"nu": pg.priors.Uniform(0.3, 0.5)})
    with pytest.warns(pg.GLMWarning, match="two separate modes"):
        assert not model.fit(data, seed=1).diagnostics().ok


def test_a_second_mode_that_the_draws_reach_is_no_finding():
    best = geometry.around_mode(target_of(ROBUST.update(data={"y": [1, 3, 2, 6], "x": range(4)})))
    rival = best.moved(centre=best.coordinates.unbounded(best.origin + 1))
    search, names = modes.Search(), ["a", "b", "c", "d"]
    search.peaks = [best, rival]
    points = np.random.default_rng(1).normal(size=(1000, 4))
    assert not search.findings(names, best.constrain(points))
    assert search.findings(names, best.constrain(points / 100))


def test_a_peak_from_which_a_chain_joins_the_draws_is_no_second_mode():
    """As when the sd of non-centred effects peaks, more than once, far above its mass."""
    x = np.linspace(-1, 1, 200)
    data = {"x": x, "y": x + np.random.default_rng(0).normal(size=200)}
    mode = geometry.around_mode(target_of(pg.GLM("y ~ x", family="gaussian", data=data)))
    search = modes.Search()
    # They are equally high. The draws cover the first one's slope, and not the second one's.
    search.peaks = [mode.moved_to(np.array(point)) for point in ([6.0, 0, 8], [0, 6.0, 8])]
    draws = mode.constrain(np.random.default_rng(1).normal(size=(4000, 3)))
    assert not search.findings(["Intercept", "x", "sigma"], draws)


def test_a_mode_at_a_priors_kink_gets_steps_of_the_posteriors_size():
    x = np.linspace(-1, 1, 20)
    data, priors = {"x": x, "y": x**2}, {"x": Laplace(0, 0.01)}
    model = pg.GLM("y ~ x", family="gaussian", priors=priors, data=data)
    mode = geometry.past_kinks(geometry.around_mode(target_of(model)))
    at = model.description.bind()[0].layout.names.index("x")
    step = np.linalg.norm(mode.coordinates.rotation[at])
    # The data say little, so the posterior's sd is about the prior's.
    assert 0.1 < step / (0.01 * np.sqrt(2)) < 2


def test_a_narrow_prior_with_heavy_tails_gives_way():
    x = np.linspace(-1, 1, 100)
    data = {"x": x, "y": 3 * x + np.random.default_rng(0).normal(size=100)}
    with pytest.warns(pg.GLMWarning, match="tail"):
        fit = pg.GLM("y ~ x", family="gaussian", priors={"x": Cauchy(0, 1e-4)}).fit(data, seed=1)
    assert fit.summary().loc["x", "mean"] == pytest.approx(3, abs=0.6)


def test_tied_outcomes():
    def with_zeros(count):
        return {"y": np.append(np.zeros(count), np.random.default_rng(0).normal(size=100 - count))}

    model = ROBUST.update("y ~ 1")
    assert model.fit(with_zeros(35), seed=1).diagnostics().ok
    with pytest.raises(pg.DataError, match="60 of the 100 values of 'y' are tied at 0"):
        model.fit(with_zeros(60), seed=1)


def test_many_outliers_among_several_predictors_leave_a_sound_fit():
    r = np.random.default_rng(3)
    data = pd.DataFrame(r.normal(size=(400, 3)), columns=list("abc"))
    data["y"] = data @ np.array([1, -1, 2]) + 0.2 * r.normal(size=400)
    data.loc[:59, "c"] -= 8
    fit = ROBUST.update("y ~ a + b + c").fit(data, seed=1)
    assert fit.diagnostics().ok
    assert fit.summary().loc["c", "mean"] == pytest.approx(2, abs=0.06)


def cycles(length, period):
    t = np.arange(float(length))
    waves = 2 * np.sin(2 * np.pi * t / period + 1) + np.sin(2 * np.pi * t / 30)
    return {"t": t, "y": np.random.default_rng(0).normal(waves)}


def periodic():
    curve = "y ~ a * sin(6.283185 * t / p) + b * cos(6.283185 * t / p)"
    priors = {
        "a_Intercept": Normal(0, 3),
        "b_Intercept": Normal(0, 3),
        "p_Intercept": Uniform(2, 60),
    }
    return pg.GLM(curve, "a + b + p ~ 1", family="gaussian", nonlinear=True, priors=priors)


@pytest.mark.slow
@pytest.mark.parametrize(("length", "period"), [(240, 7), (240, 2.3), (1000, 4.7), (100, 12)])
def test_the_strongest_of_two_cycles_is_found(length, period):
    found = periodic().fit(cycles(length, period), seed=1).summary().loc["p_Intercept"]
    assert abs(found["mean"] - period) < 4 * found["sd"] < period / 10


@pytest.mark.slow
def test_more_peaks_than_can_be_searched_are_no_sound_fit():
    data = cycles(100, 7)
    data["t"] = np.random.default_rng(1).uniform(0, 1e5, 100)
    with pytest.warns(pg.GLMWarning, match="too many peaks along 'p_Intercept'"):
        periodic().fit(data, seed=1)


def test_a_narrow_prior_with_heavy_tails_holds_the_mass_against_weak_data():
    """The data are four errors from its middle, a factor of 3,000, and its tail there is 1e-7."""
    priors = {"Intercept": Cauchy(4, 1e-6), "sigma": pg.priors.Constant(2)}
    with pytest.warns(pg.GLMWarning, match="4 standard errors"):
        fit = pg.GLM("y ~ 1", family="gaussian", priors=priors).fit({"y": [-1, 1] * 2}, seed=1)
    assert fit.summary().loc["Intercept", "median"] == pytest.approx(4, abs=1e-5)


def test_two_climbs_to_one_mode_are_one_peak():
    start, search = target_of(pg.get_model("reedfrogs.multilevel")), modes.Search()
    search.climb_from([start, start.moved_to(start.origin + 1)])
    assert (len(search.ends), len(search.peaks)) == (2, 1)
