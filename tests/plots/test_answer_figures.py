"""The figures of answers draw the numbers that the methods give."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import example, flat
from made_up import made_up
from scipy import special, stats

import pymc_glms as pg
from pymc_glms import plots


def test_a_curve_passes_through_the_means_of_widely_spread_groups():
    rng, size = np.random.default_rng(1), 20_000
    x, g = rng.uniform(-4, 4, size), np.arange(size) % 200
    effects = 3 * stats.norm.ppf((np.arange(200) + 0.5) / 200)
    data = {"x": x, "g": g, "y": rng.uniform(size=size) < special.expit(1 + x + effects[g])}
    model = pg.GLM("y ~ x + (1 | g)", family="bernoulli", data=data)
    fit = made_up(model, {"Intercept": 1, "x": 1, "sd_g_Intercept": 3}, 0.01)
    curve, means = plots.effects(fit, "x").axes[0].lines
    misses = np.interp(means.get_xdata(), *curve.get_data()) - means.get_ydata()
    assert np.abs(misses).max() < 4 * 0.5 / np.sqrt(size / 10)


def test_a_few_groups_that_leave_the_population_vague_are_averaged_themselves():
    fit = made_up(example("poisson", "u + (1 | g)"), {"sd_g_Intercept": 3}, 0.9)
    table = plots.effects_table(fit, "u")
    np.testing.assert_allclose(table, fit.average_prediction(at={"u": table.index}))
    caption = plots.effects(fit, "u").axes[0].texts[0].get_text()
    assert caption == "Averaged over the fitted values of g."


def test_a_code_is_held_at_a_value_that_occurs_and_the_caption_can_go():
    data = example("gaussian").data.assign(sex=np.sign(np.arange(80) % 3))
    fit = made_up(pg.GLM("y ~ x + sex", family="gaussian", data=data))
    table = plots.effects_table(fit, "x")
    np.testing.assert_allclose(table, pg.summarize(fit.expected({"x": table.index, "sex": 1})))
    assert "Held at sex = 1." in plots.effects(fit, "x").axes[0].texts[0].get_text()
    assert not plots.effects(fit, "x", caption=False).axes[0].texts


@pytest.mark.parametrize(("right", "other"), [("f + s(x, by = f)", "f"), ("s(x, u)", "u")])
def test_a_smooth_has_a_curve_for_each_value_of_its_other_column(right, other):
    fit = made_up(example("gaussian", right))
    table = plots.effects_table(fit, "x")
    assert len(table.index.unique(other)) == 3
    np.testing.assert_allclose(table, pg.summarize(fit.expected(table.index.to_frame())))
    assert plots.effects_table(fit, "x", at={other: table.index[0][0]}).index.names == ["x"]


@pytest.mark.parametrize("right", ["f + s(x, by = f)", "f * bs(x, df = 4)", "f * (x + I(x^2))"])
def test_a_levels_own_spline_keeps_to_its_own_range(right):
    data = example("gaussian").data
    data = data.assign(x=data["x"] + data["f"].map({"a": 0, "b": 1, "c": 2}).astype(float))
    fit = made_up(pg.GLM(f"y ~ {right}", family="gaussian", data=data))
    for roles in ({"by": "f"}, {"facet": "f"}):
        drawn = plots.effects_table(fit, "x", **roles).reset_index()
        ours, theirs = (x.groupby("f")["x"].agg(["min", "max"]) for x in (drawn, data))
        np.testing.assert_allclose(ours, theirs, atol=np.ptp(data["x"]) / 59)
    asked = plots.effects_table(fit, "x", by="f", at={"x": [3, 9]}).reset_index()
    assert (asked.groupby("f")["x"].agg(np.ptp) == 6).all()


def test_a_few_wild_draws_take_neither_the_line_nor_the_axis():
    fit = made_up(example("poisson", "u"), {"Intercept": 1, "u": 0.1}, draws=100)
    fit.record.draws.values[0, :4, 1] = 9  # Of 200, so that they are just outside the interval.
    ax = plots.effects(fit, "u", points=False).axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), plots.effects_table(fit, "u")["median"])
    fit.record.draws.values[0, :20, 1] = np.linspace(1, 2, 20)
    fit.record.draws.values[0, 0, 1] = 9
    ax = plots.effects(fit, "u", points=False).axes[0]
    assert ax.get_ylim()[1] < plots.effects_table(fit, "u")["upper"].max() / 2
    assert "off the scale" in ax.texts[0].get_text()


def test_what_is_constant_within_a_panel_keeps_its_value():
    subject = np.arange(80) % 8
    data = example("gaussian").data.assign(subject=subject, dose=subject**2, site=subject // 3)
    model = pg.GLM("y ~ x + dose + (1 | site) + (1 | subject)", family="gaussian", data=data)
    fit = made_up(model, spread=0.9)
    for keywords in ({"facet": "subject"}, {"by": "subject"}, {"at": {"subject": 5}}):
        table = plots.effects_table(fit, "x", **keywords)
        rows = {"subject": 5} | table.index.to_frame(index=False).to_dict("series")
        rows |= {"dose": rows["subject"] ** 2, "site": rows["subject"] // 3}
        np.testing.assert_allclose(table, pg.summarize(fit.expected(rows)))


def test_places_are_averaged_over_and_not_held_at_their_mean():
    fit = made_up(example("gaussian", "w + s(x, u)"))
    table = plots.effects_table(fit, "w")
    np.testing.assert_allclose(table, fit.average_prediction(at={"w": table.index}))


def test_estimates_are_sized_by_their_precision():
    data = {"y": [1.0, 2, 4, 3], "x": [0, 1, 2, 3], "s": [0.1, 0.2, 0.4, 0.2]}
    fit = made_up(pg.GLM("y | se(s) ~ x", family="gaussian", data=data))
    areas = plots.effects(fit, "x").axes[0].collections[-1].get_sizes()
    np.testing.assert_allclose(areas / areas[0], [1, 1 / 4, 1 / 16, 1 / 4])


def test_axes_take_their_words_from_a_codebook():
    fit = made_up(example("binomial", "x"))
    words = {"x": "Feet, n of them", "y": "Holed ($)", "n": "Tried", "unused": "Nothing"}
    (ax,) = plots.relabel(plots.effects(fit, "x"), words).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Feet, n of them", r"Holed (\$) / Tried")
    (ax,) = plots.relabel(plots.effects(fit, "x"), words | {"y / n": "Share holed"}).axes
    assert ax.get_ylabel() == "Share holed"


def test_ratios_are_drawn_on_a_log_axis_without_the_baseline():
    fit = made_up(example("negbinomial", "u + f"), spread=0.9)
    ax, table = plots.intervals(fit, exp=True).axes[0], fit.summary(exp=True).drop("Intercept")
    assert [x.get_text() for x in ax.get_yticklabels()] == list(table.index)
    assert ax.get_xscale() == "log" and ax.get_xlabel().startswith("rate ratio")
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    with pytest.raises(pg.ModelError, match="log of a ratio 'shape'"):
        plots.intervals(fit, "shape", exp=True)


@pytest.mark.parametrize("right", ["u + s(x) + (1 | g)", "s(x) + s(u)", "f + s(x, by = f)"])
def test_a_smooth_is_drawn_as_its_own_share_of_the_predictor(right):
    fit = made_up(example("poisson", right), spread=0.9)
    ax, ratios = (plots.smooth(fit, "x", exp).axes[0] for exp in (False, True))
    _, curve, rug, *_ = ax.lines
    own = fit.data[fit.data["f"] == "a"] if "by" in right else fit.data
    np.testing.assert_allclose(rug.get_xdata(), np.sort(own["x"]))

    def log_rate(x):
        return np.log(flat(fit.expected({"x": x, "u": 0, "f": "a"}, groups="typical")))

    # Each curve averages zero over all the fitted rows.
    exact = log_rate(curve.get_xdata()) - log_rate(fit.data["x"]).mean(axis=1, keepdims=True)
    drawn = np.isfinite(curve.get_ydata())
    assert np.ptp(curve.get_xdata()[drawn]) == pytest.approx(np.ptp(own["x"]), rel=0.02)
    np.testing.assert_allclose(curve.get_ydata()[drawn], exact.mean(axis=0)[drawn], atol=1e-9)
    expected = np.exp(exact.mean(axis=0))
    np.testing.assert_allclose(ratios.lines[1].get_ydata()[drawn], expected[drawn])
    assert ratios.get_yscale() == "log" and ratios.get_ylabel().endswith("rate ratio")


def test_a_process_is_drawn_about_its_average():
    data = example("gaussian").data.assign(x=np.arange(80) % 5 * 1.0)
    fit = made_up(pg.GLM("y ~ gp(x)", family="gaussian", data=data), {"lscale_gp(x)": 1}, 0.9)
    means = flat(fit.expected({"x": range(5)}))
    exact = (means - means.mean(axis=1, keepdims=True)).mean(axis=0)
    curve = plots.smooth(fit, "x").axes[0].lines[1]
    np.testing.assert_allclose(curve.get_ydata()[[0, -1]], exact[[0, -1]], atol=1e-9)


def test_the_effects_of_a_process_are_labelled_by_its_term():
    places = pd.Index(list("abcd"))
    distances = pd.DataFrame(abs(np.arange(4.0) - np.arange(4)[:, None]), places, places)
    data = example("gaussian").data.assign(place=np.tile(places, 20))
    for term, label in [
        ("gp(place, distance = D)", "effect of gp(place)"),
        ("(0 + x | place)", "effect on x"),
    ]:
        matrices = {"D": distances} if "D" in term else None
        model = pg.GLM(f"y ~ x + {term}", family="gaussian", data=data, matrices=matrices)
        assert plots.group_effects(made_up(model), "place").axes[0].get_xlabel() == label


@pytest.mark.parametrize("term", ["s(x, u)", "gp(x, u)"])
def test_the_name_of_a_surface_gives_its_map(term):
    fit = made_up(example("gaussian", term))
    panel, colour_bar = plots.smooth(fit, term).axes
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("x", "u")
    assert colour_bar.get_ylabel() == f"{term}: adds to y"


def test_a_smooth_is_found_by_column_name_or_parameter():
    fit = made_up(example("gaussian", "w + s(x, u)", "sigma ~ s(x)"))
    assert plots.smooth(fit, "x").axes[0].get_legend().texts[0].get_text().startswith("u = ")
    assert plots.smooth(fit, ["x", "u"]).axes[0].get_ylabel() == "u"
    for ax in (
        plots.smooth(fit, "s(x)").axes[0],
        plots.smooth(fit, "x", parameter="sigma").axes[0],
    ):
        assert ax.get_ylabel() == "sigma_s(x): adds to the log of sigma"
    with pytest.raises(pg.ModelError, match=r"no smooth .* of 'w'.*plots\.effects"):
        plots.smooth(fit, "w")
    with pytest.raises(pg.ModelError, match="Drop exp="):
        plots.smooth(fit, "x", exp=True)


@pytest.mark.parametrize("size", [300, 1800])
def test_an_averaged_curve_is_the_mean_of_every_rows_curve(size):
    fit = made_up(example("poisson", "x + u + f + (1 | g)", after="weights(w)", size=size))
    table, data = plots.effects_table(fit, "u", average=True), fit.data
    for u in table.index[[0, 41]]:
        exact = np.average(flat(fit.expected(data.assign(u=u))), axis=1, weights=data["w"])
        np.testing.assert_allclose(table.loc[u, ["mean", "sd"]], [exact.mean(), exact.std(ddof=1)])


def test_a_few_rows_are_in_the_order_of_their_predictor():
    data = {"x": [2.5, 0.5, 1.5], "y": [7.0, 9, 8]}
    ax = plots.ppc_intervals(made_up(pg.GLM("y ~ x", family="gaussian", data=data))).axes[0]
    assert [x.get_text() for x in ax.get_xticklabels()] == ["0.5", "1.5", "2.5"]
    assert list(ax.lines[-1].get_ydata()) == [9, 8, 7]


def test_two_values_get_two_bins_and_short_names():
    data = {"x": [-1 / 3] * 2 + [2 / 3] * 8, "y": [0, 0, 0] + [1] * 7}
    fit = made_up(pg.GLM("y ~ x", family="bernoulli", data=data))
    assert list(plots.ppc_intervals(fit).axes[0].lines[-1].get_ydata()) == [0, 7 / 8]
    names = plots.effects(fit, "x").axes[0].get_xticklabels()
    assert [x.get_text() for x in names] == ["-0.3333", "0.6667"]


def test_a_cycle_is_averaged_over_and_not_held_at_its_middle():
    fit = made_up(example("gaussian", "u + s(x, period = 4)"))
    table = plots.effects_table(fit, "u")
    np.testing.assert_allclose(table, fit.average_prediction(at={"u": table.index}))


def test_each_line_is_one_draw_of_the_parameters():
    fit = made_up(example("gaussian", "x + f"))
    draws = fit.draws()
    ax = plots.effects(fit, "x", at={"f": fit.data["f"].min()}, lines=7, points=False).axes[0]
    drawn = [np.polyfit(*line.get_data(), 1) for line in ax.lines]
    distances = np.abs(np.array(drawn)[:, None] - draws[["x", "Intercept"]].to_numpy()).sum(axis=2)
    assert distances.min(axis=1).max() < 1e-9
    assert (len(set(distances.argmin(axis=1))), len(ax.collections)) == (7, 0)
    assert len(plots.effects(fit, "x", by="f", lines=7, points=False).axes[0].lines) == 21
    with pytest.raises(pg.ModelError, match="more than the 60 draws"):
        plots.effects(fit, "f", lines=61)


def test_two_measurements_give_a_map():
    fit = made_up(example("gaussian", "x + u"), {"Intercept": 0.001, "x": 1, "u": -2}, 0.001)
    contours = plots.effects(fit, ["x", "u"]).axes[0].collections[0]
    x, u = contours.get_paths()[4].vertices.T
    heights = [(x - 2 * u).min(), (x - 2 * u).max()]
    np.testing.assert_allclose(heights, contours.levels[4:6], atol=0.01)


def test_a_map_of_repeated_places_on_a_lattice_has_no_holes():
    x, u = np.divmod(np.arange(500) % 25, 5)
    data = {"x": x, "u": u, "y": np.random.default_rng(1).normal(size=500)}
    fit = made_up(pg.GLM("y ~ s(x, u, k = 3)", family="gaussian", data=data))
    paths = plots.effects(fit, ["x", "u"]).axes[0].collections[0].get_paths()
    assert any(path.contains_point((1.5, 2.5)) for path in paths)


def test_a_map_leaves_places_far_from_the_rows_blank():
    rng = np.random.default_rng(1)
    x, side = rng.uniform(0, 1, 600), rng.choice(["up", "down"], 600)
    data = pd.DataFrame({"x": x, "u": x, "v": np.where(side == "up", x, 1 - x), "side": side})
    data = data.assign(u=x + rng.normal(0, 0.005, 600), y=rng.poisson(1, 600))
    model = pg.GLM("y ~ x + u", family="poisson", data=data)
    fit = made_up(model, {"Intercept": 0.001, "x": 8, "u": -8}, 0.001)
    contours = plots.effects(fit, ["x", "u"]).axes[0].collections[0]
    # A tenth of the map from its diagonal, x - u is 0.14; in a corner, it is 1.
    assert 8 * 0.1 < np.log(contours.zmax) < 8 * 0.17
    assert contours.levels[-1] < 5
    with pytest.raises(pg.ModelError, match="map would be blank"):
        plots.effects(fit, ["x", "u"], at={"x": [0, 0.2], "u": [0.8, 1]})
    fit = made_up(pg.GLM("y ~ x + v + side", family="poisson", data=data))
    down, up = plots.effects(fit, ["x", "v"], facet="side").axes[:2]
    for ax, diagonal in ((down, lambda x: 1 - x), (up, lambda x: x)):
        across, along = np.vstack([path.vertices for path in ax.collections[0].get_paths()]).T
        assert 0.1 < np.abs(along - diagonal(across)).max() < 0.15


def test_survival_curves_lie_over_the_product_limit():
    data = pd.DataFrame(
        {
            "t": [1.5, 3, 4, 5, 3, 6, 7, 8],
            "entry": [1, 1, 1, 3.5, 2, 2, 2, 2],
            "c": [0, 0, 1, 0, 1, 0, 0, 1],
            "arm": list("aaaabbbb"),
        }
    )
    fit = made_up(pg.GLM("t | cens(c) + trunc(lb = entry) ~ arm", family="exponential", data=data))
    model_a, model_b, data_a, data_b = plots.survival(fit, by="arm").axes[0].lines
    times = model_a.get_xdata()
    assert (times[0], times[-1]) == (2, 8)
    table = fit.survival(times, by="arm", since=2)["mean"]
    is_followed = np.append(0, times[:-1]) < 5
    np.testing.assert_allclose(model_a.get_ydata(), table["a"].where(is_followed))
    np.testing.assert_allclose(model_b.get_ydata(), table["b"])
    np.testing.assert_allclose(data_a.get_data(), [[2, 3, 4, 5], [1, 0.5, 0.5, 0]])
    np.testing.assert_allclose(data_b.get_ydata(), [1, 1, 2 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("left", "since"),
    [
        ("t | cens(c)", 3),
        ("t | cens(c) + trunc(lb = entry)", 0.5),
        ("t | cens(c) + trunc(lb = entry)", 3),
        ("t | cens(c) + trunc(lb = later)", 1),
        ("t | cens(c) + trunc(lb = two)", None),
        ("t | trunc(lb = two)", None),
        ("t | trunc(ub = top)", None),
        ("t | trunc(lb = half, ub = top)", 0.5),
    ],
)
def test_a_true_curve_lies_on_the_datas_though_the_rows_differ_widely(left, since):
    rng, size = np.random.default_rng(1), 8000
    x, entry = rng.choice([-1, 1], size), rng.uniform(0, 5, size)
    wait = rng.exponential(np.exp(1 + x))
    ends = 10 if "cens" in left else np.inf
    data = pd.DataFrame({"x": x, "t": wait.clip(max=ends), "c": wait > ends, "entry": entry})
    data = data.assign(later=entry * (x > 0), two=2, half=entry.round() / 4, top=4)
    for name in ("entry", "later", "two", "half", "top"):
        if name in left:
            data = data[(data["t"] > data[name]) != (name == "top")]
    truth = {"Intercept": 1, "x": 1}
    fit = made_up(pg.GLM(f"{left} ~ x", family="exponential", data=data), truth, 1e-6)
    model, observed = plots.survival(fit, since=since).axes[0].lines
    values, shares = observed.get_data()
    misses = model.get_ydata() - shares[np.searchsorted(values, model.get_xdata(), "right") - 1]
    # Kolmogorov's 99.9% bound for 2,000 rows. Late entrants tell about that much.
    assert np.abs(misses).max() < 1.95 / np.sqrt(2000)


def test_counts_that_enter_late_can_end_at_zero():
    data = {"y": [0, 0, 1, 3, 4, 4], "least": [0, 0, 0, 0, 0, 2]}
    fit = made_up(pg.GLM("y | trunc(lb = least) ~ 1", family="poisson", data=data))
    exact = stats.poisson(np.exp(fit.draws().to_numpy())).sf(range(5)).mean(axis=0)
    np.testing.assert_allclose(plots.survival(fit).axes[0].lines[0].get_ydata(), exact)


def test_survival_of_a_count_below_a_bound():
    fit = made_up(pg.GLM("y | trunc(ub = 3) ~ 1", family="poisson", data={"y": [0, 1, 1, 3]}))
    law = stats.poisson(np.exp(fit.draws().to_numpy()))
    exact = 1 - law.cdf(range(4)) / law.cdf(3)
    np.testing.assert_allclose(plots.survival(fit).axes[0].lines[0].get_ydata(), exact.mean(axis=0))
    with pytest.raises(pg.ModelError, match="lower value of since"):
        plots.survival(fit, since=9)


def test_each_copy_of_a_weighted_row_has_its_own_prior_outcome():
    data, priors = {"y": [0, 1], "w": 500}, {"Intercept": pg.priors.Normal(0, 0.01)}
    model = pg.GLM("y | weights(w) ~ 1", family="bernoulli", data=data, priors=priors)
    counts, edges, _ = plots.prior_predictive(model, seed=1).axes[0].patches[0].get_data()
    assert counts[np.abs(edges[:-1] - 0.5) < 0.2].sum() == 500


@pytest.mark.slow
def test_a_hand_written_model_is_not_held_at_a_place_that_nobody_lives_in():
    def build(data):
        place, places = pd.factorize(data["lon"])
        with pm.Model() as model:
            level = pm.Normal("level", 0, pm.HalfNormal("sd"), shape=len(places))
            mean = level[place] + pm.Normal("b") * data["x"].to_numpy() + data["u"].to_numpy()
            pm.Normal("y", mean, 1, observed=data["y"].to_numpy())
        return model

    data = example("gaussian", size=12).data.assign(lon=np.linspace(-170, 170, 12))
    fit = pg.PyMCModel(build, data).fit(prior_only=True, draws=50, seed=1)
    table = plots.effects_table(fit, "x")
    at = {"x": table.index[[0, -1]], "u": data["u"].mean()}
    np.testing.assert_allclose(table.iloc[[0, -1]], fit.average_prediction(at=at))
    caption = " ".join(plots.effects(fit, "x").axes[0].texts[0].get_text().split())
    assert caption.startswith("Averaged over the fitted values of lon. Held at u")


def test_the_priors_of_a_hand_written_model():
    def build(data):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("level", 100, 1), 0.01, observed=data["y"].to_numpy())
        return model

    (ax,) = plots.prior_predictive(pg.PyMCModel(build, {"y": [1.0, 2, 3]}), seed=1).axes
    assert abs(ax.lines[0].get_ydata().mean() - 100) < 4 / np.sqrt(60)
