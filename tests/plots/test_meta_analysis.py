"""A meta-analysis's table and figures, against closed forms and metafor."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import example
from made_up import made_up
from scipy import stats

import pymc_glms as pg

TRIALS = pd.DataFrame({"study": list("CAB"), "y": [0.9, -0.2, 0.5], "s": [0.3, 0.1, 0.4]})
EXACT = {"Intercept": 0.25, "sd_study_Intercept": 0.3, "sigma": 0.3, "r_study[C,Intercept]": 0.1}


def fit_of(right, data=TRIALS, truth=EXACT):
    return made_up(pg.GLM(f"y | {right}", family="gaussian", data=data), truth, 1e-6)


def forest(right, data=TRIALS, **keywords):
    return pg.plots.forest(fit_of(right, data), **keywords).axes[0]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def weights(ax):
    return [float(x.get_text()[:-1]) for x in ax.texts if re.fullmatch(r"-?[\d.]+%", x.get_text())]


def ends(lines):
    return np.array(lines.get_segments())[..., 0].T


def assert_new_study(ax):
    """The 97.5% point of 1,200 normal draws has a standard error of 0.08 sds."""
    exact = stats.norm.interval(0.95, 0.25, 0.3)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), exact, atol=4 * 0.08 * 0.3)


def test_each_study_is_drawn_as_observed_and_as_pooled():
    ax = forest("se(s) ~ 1 + (1 | study)")
    assert names(ax) == [*"CAB", "mean", "a new study"]
    observed, pooled = map(ends, ax.collections[::2])
    np.testing.assert_allclose(observed, stats.norm.interval(0.95, TRIALS["y"], TRIALS["s"]))
    np.testing.assert_allclose(pooled, [[0.35, 0.65, 0.65]] * 2, rtol=1e-5)
    np.testing.assert_allclose(ax.patches[0].get_xy()[:, 0], 0.25, rtol=1e-5)
    assert_new_study(ax)
    precisions = 1 / (TRIALS["s"] ** 2 + 0.3**2)
    np.testing.assert_allclose(weights(ax), 100 * precisions / precisions.sum(), atol=0.05)
    np.testing.assert_allclose(ax.collections[1].get_sizes() / precisions, 6.4, rtol=1e-5)
    assert "0.90 (0.31 to 1.49)" in [x.get_text() for x in ax.texts]


def test_estimates_from_one_study_share_its_weight():
    data = pd.DataFrame({"study": list("AAAB"), "y": [0.1, 0.3, 0.2, 0.4], "s": 0.1})
    each = [1 / (0.1**2 + 3 * 0.3**2)] * 3 + [1 / (0.1**2 + 0.3**2)]
    ours = weights(forest("se(s) ~ 1 + (1 | study)", data))
    np.testing.assert_allclose(ours, 100 * np.array(each) / sum(each), atol=0.05)


def test_related_species_share_their_weight():
    tree = pd.DataFrame([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]], list("CAB"), list("CAB"))
    formula = "y | se(s) ~ 1 + (1 | gr(study, cov = A))"
    model = pg.GLM(formula, family="gaussian", data=TRIALS, matrices={"A": tree})
    ax = pg.plots.forest(made_up(model, EXACT, 1e-6)).axes[0]
    sums = np.linalg.inv(np.diag(TRIALS["s"] ** 2) + 0.3**2 * tree).sum(axis=0)
    np.testing.assert_allclose(weights(ax), 100 * sums / sums.sum(), atol=0.05)


@pytest.mark.parametrize(
    ("right", "tau", "i2"),
    [
        ("se(s) ~ 1 + (1 | study)", 0.5597, 0.9222),
        ("se(s, sigma = TRUE) ~ 1", 0.5597, 0.9222),
        ("se(s) ~ latitude + (1 | study)", 0.27632, 0.68393),
    ],
)
def test_i2_is_metafors_at_metafors_tau(right, tau, i2):
    """The BCG vaccine trials (Colditz and others 1994), as log risk ratios."""
    cases = [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27]
    sizes = [123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913]
    control_cases = [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29]
    control_sizes = [139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854]
    a, n, b, m = np.array([cases, sizes, control_cases, control_sizes])
    data = {"y": np.log(a / n * m / b), "s": np.sqrt(1 / a - 1 / n + 1 / b - 1 / m)}
    data |= {"study": range(13), "latitude": [44, 55, 42, 52, 13, 44, 19, 13, 27, 42, 18, 33, 33]}
    truth = {"Intercept": -0.7, "latitude": 1e-9, "sd_study_Intercept": tau, "sigma": tau}
    table = fit_of(right, data, truth).heterogeneity()
    np.testing.assert_allclose(table.loc[["tau", "I2"], "median"], [tau, i2], atol=1e-4)
    exact = stats.norm.interval(0.95, -0.7, tau)
    np.testing.assert_allclose(table.loc["new_study", ["lower", "upper"]], exact, atol=0.32 * tau)


@pytest.mark.parametrize(
    "right", ["arm + (1 | study / arm)", "arm + (1 | study) + (1 | arm:study)"]
)
def test_subgroups_have_their_own_means_though_the_moderator_is_in_a_grouping(right):
    data = pd.DataFrame({"study": np.arange(6) // 2, "arm": list("ab") * 3, "y": range(6), "s": 1})
    fit = fit_of(f"se(s) ~ {right}", data)
    assert fit.heterogeneity().loc["tau", "median"] == pytest.approx(0.5, rel=1e-5)
    ax = pg.plots.forest(fit, "study", by="arm").axes[0]
    assert names(ax)[:6] == ["arm = a", *"012", "mean of a", "arm = b"]
    means = [diamond.get_xy()[1, 0] for diamond in ax.patches]
    np.testing.assert_allclose(means, [0.25, 0.65, 0.45], rtol=1e-5)


def test_subgroups_that_the_model_ignores_get_no_means():
    ax = forest("se(s) ~ 1 + (1 | study)", TRIALS.assign(arm=list("aba")), by="arm")
    assert names(ax) == ["arm = a", "C", "B", "arm = b", "A", "mean", "a new study"]
    assert "add arm to the formula" in " ".join(ax.texts[-1].get_text().split())


def test_every_study_is_named_and_no_zero_has_a_sign():
    data = pd.DataFrame({"study": [f"S{x}" for x in range(60)], "s": 0.3})
    ax = forest("se(s) ~ 1 + (1 | study)", data.assign(y=np.linspace(-1e-9, 1, 60)))
    assert names(ax)[:-2] == list(data["study"])
    assert ax.figure.get_figheight() > 60 * 0.17
    assert not any(re.search(r"-0\.0+\b", x.get_text()) for x in ax.texts)


@pytest.mark.parametrize(("right", "tau"), [("1", 0), ("1 + (1 | study)", 0.3), ("s", 0)])
def test_a_funnel_has_the_limits_of_new_estimates(right, tau):
    ax = pg.plots.funnel(fit_of(f"se(s) ~ {right}")).axes[0]
    centre, slope = (0, 0.4) if right == "s" else (0.25, 0)
    x, errors = ax.collections[0].get_paths()[0].vertices.T
    np.testing.assert_allclose(np.abs(x - centre), 1.96 * np.hypot(errors, tau), 0.16, 1e-5)
    points = [TRIALS["y"] - 0.25 + centre - slope * TRIALS["s"], TRIALS["s"]]
    np.testing.assert_allclose(ax.lines[1].get_data(), points, atol=1e-5)
    assert ax.yaxis_inverted()
    ratios = pg.plots.funnel(fit_of(f"se(s) ~ {right}"), exp=True).axes[0].lines[1].get_xdata()
    np.testing.assert_allclose(np.log(ratios), points[0], atol=1e-5)


def test_an_unknown_sigma_pools_as_group_effects_do():
    ax = forest("se(s, sigma = TRUE) ~ 1", label="study")
    precision = 0.3**-2 + TRIALS["s"] ** -2
    exact = (0.25 / 0.3**2 + TRIALS["y"] / TRIALS["s"] ** 2) / precision
    misses = (ax.lines[0].get_xdata() - exact) * np.sqrt(precision)
    assert np.abs(misses).max() < 4 * 1.25 / np.sqrt(60)
    assert_new_study(ax)


def test_one_common_effect_on_a_log_axis():
    ax = forest("se(s) ~ 1", exp=True)
    assert (ax.get_xscale(), ax.get_yticklabels()[-1].get_text()) == ("log", "mean")
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], np.exp(TRIALS["y"]))
    with pytest.raises(pg.ModelError, match="share one true effect"):
        fit_of("se(s) ~ 1").heterogeneity()


@pytest.mark.parametrize(
    "right", ["se(s){} ~ 1", "se(s){} ~ 1 + (1 | study)", "se(s, sigma = TRUE){} ~ 1"]
)
def test_truncation_does_not_move_the_true_effects_of_given_parameters(right):
    ours, plain = (forest(right.format(x)) for x in (" + trunc(lb = y - 0.1, ub = 1)", ""))
    np.testing.assert_allclose(ours.patches[0].get_xy()[:, 0], 0.25, rtol=1e-5)
    for line, expected in zip(ours.lines, plain.lines, strict=True):
        np.testing.assert_allclose(line.get_xdata(), expected.get_xdata())


@pytest.mark.parametrize("exp", [False, True])
def test_a_censored_study_is_a_range_and_is_pooled_as_one(exp):
    data = TRIALS.assign(c=["left", "right", "interval"], end=2)
    ax = forest("se(s, sigma = TRUE) + cens(c, end) ~ 1", data, exp=exp)
    back = np.log if exp else np.asarray
    first, last = back(ax.get_xlim())
    assert not len(ax.collections[1].get_offsets())
    np.testing.assert_allclose(back(ends(ax.collections[-1])), [[first, -0.2, 0.5], [0.9, last, 2]])
    effects, errors = np.linspace(-2, 3, 5001)[:, None], TRIALS["s"].to_numpy()
    low, high = (stats.norm.cdf(x, effects, errors) for x in ([-99, -0.2, 0.5], [0.9, 99, 2]))
    below = (stats.norm.pdf(effects, 0.25, 0.3) * (high - low)).cumsum(axis=0)
    medians = effects[(below < below[-1] / 2).sum(axis=0), 0]
    np.testing.assert_allclose(
        back(ax.lines[0].get_xdata()), medians, atol=4 * 1.25 * 0.3 / 60**0.5
    )


def test_outcomes_that_cannot_be_logs_are_refused_an_exponential():
    with pytest.raises(pg.ModelError, match="exp=True is for logs"):
        forest("se(s) ~ 1", TRIALS.assign(y=3000), exp=True)


@pytest.mark.parametrize("intercept", [0.25, 3e6, 200])
def test_long_labels_and_numbers_leave_all_the_text_in_the_figure(intercept):
    data = TRIALS.assign(study=TRIALS["study"] + " Vandenbroucke-Grauls and colleagues (1990)")
    model = pg.GLM("y | se(s) ~ s + (1 | study)", family="gaussian", data=data)
    figure = pg.plots.forest(made_up(model, {"Intercept": intercept}), exp=intercept == 200)
    figure.draw_without_rendering()
    for text in (*figure.axes[0].texts, *figure.axes[0].get_yticklabels()):
        box = text.get_window_extent()
        assert 0 <= box.x0 < box.x1 <= figure.bbox.x1


def test_a_forest_needs_standard_errors():
    with pytest.raises(pg.ModelError, match="group_effects"):
        pg.plots.forest(made_up(example("gaussian", "1 + (1 | g)")))


def test_imputed_tables_pool_the_heterogeneity_and_not_each_rows_residual():
    rng = np.random.default_rng(1)
    x = rng.normal(size=20)
    table = pd.DataFrame({"x": x, "y": rng.normal(2 * x, 0.5), "s": 0.2})
    model = pg.GLM("y | se(s, sigma=TRUE) ~ x", family="gaussian")
    fit = model.fit([table, table.assign(x=rng.permutation(x))], seed=1)
    draws = fit.draws()
    assert fit.heterogeneity()["mean"]["tau"] == pytest.approx(draws["sigma"].mean())
    own = draws[:4000].mean()
    (points,) = (one for one in pg.plots.funnel(fit).axes[0].lines if one.get_marker() == "o")
    np.testing.assert_allclose(points.get_xdata(), table["y"] - own["Intercept"] - own["x"] * x)
