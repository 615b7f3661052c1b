"""The figures: what they draw, and what they leave alone."""

import io
import re
import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import FAMILIES, example, fitted, fitted_example
from matplotlib.figure import Figure

import pymc_glms as pg
from pymc_glms import plots


def words(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return " | ".join(
        text.get_text() for text in figure.findobj(matplotlib.text.Text) if text.get_visible()
    )


def fits(*names):
    return {name: fitted(name) for name in names}


def waic_table(*names):
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        return pg.compare(fits(*names), "waic")


def contact_difference():
    return fitted("m10.10").contrast(
        {"log_pop": 8, "contact_high": 1}, {"log_pop": 8, "contact_high": 0}
    )


TREATMENTS = ["prosoc_left", "condition"]
# Each figure of the two chapters: one call, its number of panels, and words that it must show.
CHAPTER_FIGURES = {
    "roaches": (
        lambda: plots.ppc_density(
            fits("roaches.poisson", "roaches.negbinomial", "roaches.zero_inflated_negbinomial")
        ),
        3,
        "log10(y + 1)",
    ),
    "basketball": (lambda: plots.residuals(fitted("basketball.binomial")), 1, "predicted y"),
    "votes": (lambda: plots.effects(fitted("storable.ordered_logit"), "value"), 1, "vote"),
    "chimpanzee waic": (lambda: plots.compare(waic_table("m10.1", "m10.2", "m10.3")), 1, "WAIC"),
    "kline waic": (
        lambda: plots.compare(waic_table("m10.10", "m10.11", "m10.12", "m10.13", "m10.14")),
        1,
        "m10.14",
    ),
    "treatments": (
        lambda: plots.effects(
            fits("m10.1", "m10.2", "m10.3"), TREATMENTS, weights="waic", data_by="actor"
        ),
        1,
        "Weights: m10.1 0.0",
    ),
    "actors": (lambda: plots.effects(fitted("m10.4"), TREATMENTS, facet="actor"), 7, "actor = 7"),
    "actor 2": (lambda: plots.density(fitted("m10.4").draws()["actor[2]"]), 1, "100.0% above"),
    "gender": (lambda: plots.ppc_intervals(fitted("m10.6"), by="dept"), 1, "admit / applications"),
    "departments": (
        lambda: plots.ppc_intervals(fitted("m10.9"), by="dept"),
        1,
        "male, within dept",
    ),
    "pareto": (lambda: plots.pareto_k(fitted("m10.6")), 1, "above it"),
    "pairs m10.3": (lambda: plots.pairs(fitted("m10.3")), 9, "prosoc_left"),
    "pairs b.good": (lambda: plots.pairs(fitted("b.good")), 4, "r = -0.9"),
    "pairs m10.10": (lambda: plots.pairs(fitted("m10.10")), 16, "r = -0.99"),
    "pairs m10.10.c": (lambda: plots.pairs(fitted("m10.10.c")), 16, "log_pop_c"),
    "intervals": (lambda: plots.intervals(fitted("m10.10")), 1, "log_pop:contact_high"),
    "contact": (lambda: plots.density(contact_difference()), 1, "below 0"),
    "islands": (
        lambda: plots.effects(
            fits("m10.10", "m10.11", "m10.12"), "log_pop", by="contact", weights="loo"
        ),
        1,
        "contact = high",
    ),
    "careers": (lambda: plots.ppc_bars(fitted("m10.16")), 1, "career"),
    "named axis": (lambda: plots.density(contact_difference(), xlabel="tools"), 1, "tools"),
    "two rates": (lambda: plots.density(fitted("m_pois").expected(), None), 1, "reject"),
    "waiting": (lambda: plots.effects(fitted("m10.18"), "x"), 1, "observed"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAPTER_FIGURES)
def test_chapter_figures(name):
    draw, panels, expected = CHAPTER_FIGURES[name]
    settings = dict(matplotlib.rcParams)
    figure = draw()
    assert isinstance(figure, Figure)
    assert len(figure.axes) == panels
    assert expected in words(figure)
    assert dict(matplotlib.rcParams) == settings


ONE_PANEL = {
    "ppc_density": plots.ppc_density,
    "ppc_rootogram": plots.ppc_rootogram,
    "ppc_bars": plots.ppc_bars,
    "ppc_survival": plots.ppc_survival,
    "ppc_intervals": plots.ppc_intervals,
    "ppc_statistic": lambda fit, ax: plots.ppc_statistic(fit, "dispersion", ax=ax),
    "residuals": plots.residuals,
    "effects": lambda fit, ax: plots.effects(fit, "x", ax=ax),
    "effects of a factor": lambda fit, ax: plots.effects(fit, "f", ax=ax),
    "intervals": plots.intervals,
    "pareto_k": plots.pareto_k,
    "prior_predictive": lambda fit, ax: plots.prior_predictive(fit.model, seed=1, ax=ax),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_each_plot_draws_or_names_one_that_does(family):
    fit = fitted_example(family)
    figure, axes = plt.subplots(len(ONE_PANEL))
    for plot, ax in zip(ONE_PANEL.values(), axes, strict=True):
        try:
            assert plot(fit, ax=ax) is figure
        except pg.ModelError as error:
            instead = str(error).rpartition("pg.plots.")[2].rstrip(".")
            assert ONE_PANEL[instead](fit, ax=ax) is figure
        assert ax.has_data()
        assert ax.get_xlabel()


def test_the_rootogram_has_bins_of_one_width_and_accounts_for_every_row():
    fit = fitted("roaches.negbinomial")
    figure, y = plots.ppc_rootogram(fit), fit.data["y"]
    rows = np.array([bar.get_height() for bar in figure.axes[0].patches]) ** 2
    last, beyond = map(int, re.search(r"above (\d+): (\d+) observed", words(figure)).groups())
    assert len(rows) <= 32
    assert beyond == (y > last).sum()
    np.testing.assert_allclose(
        rows, [(y == 0).sum(), *np.histogram(y, len(rows) - 1, (0.5, last + 0.5))[0]]
    )


def test_densities_integrate_to_one():
    curves = plots.ppc_density(fitted("roaches.negbinomial")).axes[0].lines
    assert len(curves) == 101
    assert np.trapezoid(curves[-1].get_ydata(), curves[-1].get_xdata()) == pytest.approx(
        1, abs=0.01
    )


def test_effects_draws_the_expected_value_and_says_where():
    fit = fitted("roaches.poisson")
    figure = plots.effects(fit, "roach100", by="treatment", at={"senior": 1})
    treated = [line for line in figure.axes[0].lines if line.get_linestyle() == "-"][1]
    new = {
        "roach100": treated.get_xdata(),
        "treatment": 1,
        "senior": 1,
        "exposure2": fit.data["exposure2"].mean(),
    }
    np.testing.assert_allclose(treated.get_ydata(), fit.expected(new).mean(["chain", "draw"]))
    assert "Held at senior = 1, exposure2 = 1.021." in words(figure)
    with pytest.raises(pg.ModelError, match="does not depend on 'mean_TU'"):
        plots.effects(fitted("m10.11"), "mean_TU")


def test_a_statistic_of_ones_own():
    fit = fitted("roaches.poisson")
    (ax,) = plots.ppc_statistic(fit, np.median).axes
    assert ax.lines[0].get_xdata()[0] == fit.data["y"].median()
    assert "median of y" in words(ax.figure)


def test_checks_of_imputed_tables_take_the_first_tables_draws_and_effects_take_all():
    rng = np.random.default_rng(1)
    x = rng.normal(size=100)
    table = pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=100)})
    fit = pg.GLM("y ~ x", family="gaussian").fit([table, table.assign(x=-x)], seed=1)
    _, observed = plots.ppc_statistic(fit, "dispersion").axes[0].patches
    heights, edges, _ = observed.get_data()
    # Under a table's own draws, its sum of squared Pearson residuals is chi-squared.
    assert np.average((edges[:-1] + edges[1:]) / 2, weights=heights) == pytest.approx(100, rel=0.1)
    draws = fit.draws()
    own = draws[:4000].mean()
    points = plots.residuals(fit, "raw").axes[0].lines[1]
    np.testing.assert_allclose(points.get_xdata(), own["Intercept"] + own["x"] * x, atol=1e-9)
    curve = plots.effects_table(fit, "x")
    both = draws["Intercept"].mean() + draws["x"].mean() * curve.index.to_numpy(float)
    np.testing.assert_allclose(curve["mean"], both, atol=1e-9)


def test_binned_residuals_keep_equal_predictions_together():
    assert len(plots.residuals(fitted("m10.3"), "raw").axes[0].lines[-1].get_xdata()) == 3


def test_names_are_not_read_as_mathematics():
    name = r"$\frac$ _x"
    data = example("poisson").data.rename(columns={"x": name}).replace({"f": {"a": name}})
    fit = pg.GLM(f"y ~ `{name}` + f", family="poisson").fit(data, seed=1)
    for figure in (
        plots.effects(fit, name, by="f"),
        plots.trace(fit),
        plots.pairs(fit),
        plots.density(fit.draws()),
    ):
        assert r"\$\frac\$ _x" in words(figure)


def test_every_possible_share_of_a_few_rows_has_its_own_bin():
    model = example("bernoulli", "x", size=20)
    counts, edges, _ = plots.prior_predictive(model, seed=1).axes[0].patches[0].get_data()
    np.testing.assert_allclose((edges[1:] + edges[:-1]) / 2, np.arange(21) / 20, atol=1e-12)
    assert counts.sum() == 500


def test_effects_shows_the_population_of_groups_unless_the_group_is_plotted():
    fit = fitted("ucbadmit.multilevel")
    new = {"male": [0, 1], "applications": 1}
    for at, expected in (
        ({}, fit.expected(new, groups="population")),
        ({"dept": "F"}, fit.expected(new | {"dept": "F"})),
    ):
        np.testing.assert_allclose(
            plots.effects_table(fit, "male", at=at, prob=0.8), pg.summarize(expected, 0.8)
        )
    assert "Averaged over the population of dept" in words(plots.effects(fit, "male"))
    assert "For a typical dept" in words(plots.effects(fit, "male", groups="typical"))


def test_effects_of_a_comparison_are_at_the_values_that_occur():
    fit = example("poisson", "I(h == 1)").fit(seed=1)
    table = plots.effects_table(fit, "h")
    np.testing.assert_allclose(table, pg.summarize(fit.expected({"h": range(4)})))
    assert table["mean"].nunique() == 2


def test_effects_of_a_parameter_and_averaged_over_the_rows():
    fit = fitted("roaches.zero_inflated_poisson")
    zi = fit.parameter("zi", {"treatment": [0, 1], "senior": 1, "roach100": 0})
    table = plots.effects_table(fit, "treatment", at={"senior": 1, "roach100": 0}, parameter="zi")
    np.testing.assert_allclose(table, pg.summarize(zi))
    averaged = plots.effects_table(fit, "treatment", average=True)
    np.testing.assert_allclose(averaged, fit.average_prediction(at={"treatment": [0, 1]}))


def test_a_number_gives_its_colours_to_three_quantiles_or_to_a_list():
    fit = fitted("roaches.poisson")
    assert len(plots.effects_table(fit, "treatment", by="exposure2").index.unique("exposure2")) == 3
    table = plots.effects_table(fit, "roach100", at={"roach100": [0, 3], "exposure2": [1, 2]})
    assert (table.index[0], table.index[-1]) == ((1, 0), (2, 3))


def test_observed_means_allow_for_exposure():
    fit = fitted("monastery.exposure")
    lines = plots.effects(fit, "monastery", at={"days": 7}).axes[0].lines
    totals = fit.data.groupby("monastery")[["y", "days"]].sum()
    np.testing.assert_allclose(lines[-1].get_ydata(), 7 * totals["y"] / totals["days"])
    assert {line.get_linestyle() for line in lines} == {"None"}
    assert len(plots.effects(fit, "monastery", points=False).axes[0].lines) == 1


def test_intervals_select_a_term():
    labels = plots.intervals(fitted("m10.9"), "dept").axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == [f"dept[{x}]" for x in "ABCDEF"]


def test_a_hopeless_model_is_left_off_the_scale():
    table = pd.DataFrame({"elpd": [-100, -103, -5000], "se": 9, "dse": [0, 2, 400]}, list("abc"))
    figure = plots.compare(table)
    assert figure.axes[0].get_xlim()[0] > -10
    assert "-4,900.0 ± 400.0" in words(figure)


def test_a_statistic_of_categories():
    fit = fitted_example("cumulative")
    line = plots.ppc_statistic(fit, np.mean).axes[0].lines[0]
    assert line.get_xdata()[0] == pytest.approx(fit.data["y"].cat.codes.mean() + 1)
    with pytest.raises(pg.ModelError, match=r"np\.mean\(y == 'high'"):
        plots.ppc_statistic(fitted_example("categorical"), np.mean)


def test_a_density_is_labelled_by_a_name_that_is_the_number_zero():
    assert plots.density(pd.Series([1.0, 2.0, 4.0], name=0)).axes[0].get_xlabel() == "0"
