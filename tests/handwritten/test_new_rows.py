"""A PyMCModel's prediction for new rows is right, or is refused."""

import re

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from given_draws import fit_with
from helpers import ENTRIES, flat, plausible_values, problem_of, variables_of
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.posterior.predict import Posterior

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(2000, 10, 12),
        "g": list("bdf") * 4,
        "u": [1.0, 4.0, 2.0] * 4,
        "y": RNG.normal(size=12),
        "unused": np.nan,
    },
    index=RNG.permutation(12) * 3,
)
NEW = pd.DataFrame({"x": [2050.0, 2030.0, 1990.0], "g": list("fbb"), "u": [2.0, 1.0, 1.0]})
QUICK = {"blossoms.smooth", "storable.multilevel"}


def kind_of(model):
    """Its family, and the functions and bars in its formulas."""
    return (
        model.family,
        model.nonlinear,
        frozenset(re.findall(r"\w+\(|\|", " ".join(model.formulas))),
    )


GLMS = [name for name in ENTRIES if isinstance(pg.get_model(name), pg.GLM)]
GLMS.remove("cats.cox")  # Its source ends in a potential, which predicts nothing.
FORMULAS = sorted(QUICK | {*{kind_of(pg.get_model(name)): name for name in GLMS}.values()})


def normal_with(mean):
    def build(data):
        with pm.Model() as model:
            pm.Normal("y", mean(data), 1, observed=data["y"])
        return model

    return build


def slope_on(column):
    return normal_with(lambda data: pm.Normal("b") * column(data))


def draws_of(fit, name):
    return flat(fit.idata.posterior[name])


@pytest.mark.parametrize(
    "name", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in FORMULAS]
)
def test_an_entrys_code_predicts_as_the_entry_does(name):
    model, scope = pg.get_model(name), {}
    data = model.data if len(model.data) < 400 else model.data.sample(400, random_state=1)
    model = model.update(data=data)
    exec(model.code(), scope)
    ours = Posterior(problem_of(model), plausible_values(model)[None], data)
    own = fit_with(scope["build"], data, **variables_of(ours.problem, ours.values))
    assert set(own.record.outcome.predictors) >= set(ours.outcome.predictors)
    new = data.iloc[[5, 1, 3]].copy()
    if ours.problem.series:
        with pytest.raises(pg.ModelError, match="depend on each other"):
            own.expected(new)
        return
    if "I(scale(" in model.formula:  # Its powers of a standardised column are taken in NumPy.
        with pytest.raises(pg.ModelError, match=r"wrap each in pm\.Data"):
            own.expected(new)
        return
    for column in new[list(ours.outcome.predictors)].select_dtypes(float):
        new[column] *= 1.01
    wanted = ours.labelled(ours.rows(new), "mean")
    xr.testing.assert_allclose(own.expected(new), wanted, rtol=1e-6)
    wanted = ours.labelled(ours.rows(new, "likelihood"), "logp")
    xr.testing.assert_allclose(own.log_likelihood(new), wanted, rtol=1e-6)


@pytest.mark.parametrize(
    "standardised",
    [
        lambda data: ((data["x"] - data["x"].mean()) / data["x"].std()).to_numpy(),
        lambda data: ((x := pm.Data("x", data["x"])) - x.mean()) / x.std(ddof=1),
        lambda data: (pm.Data("x", data["x"]) - data["x"].mean()) / data["x"].std(),
    ],
)
@pytest.mark.parametrize("count", [1, 3])
def test_a_column_keeps_its_fitted_mean_and_sd(standardised, count):
    fit, new = fit_with(slope_on(standardised), DATA), NEW.head(count)
    z = (new["x"].to_numpy() - DATA["x"].mean()) / DATA["x"].std()
    np.testing.assert_allclose(flat(fit.expected(new)), np.outer(draws_of(fit, "b"), z))


def test_a_square_or_product_of_standardised_columns_is_right_if_pymc_makes_it():
    def z(data, name, fitted):
        return ((data[name] - fitted[name].mean()) / fitted[name].std()).to_numpy()

    def terms(wrap, data, fitted):
        x, u = (wrap(name, z(data, name, fitted)) for name in "xu")
        return x + x**2 + x * u

    def as_is(name, values):
        return values

    with pytest.raises(pg.ModelError, match=r"squares or multiplies.*pm\.Data"):
        fit_with(slope_on(lambda data: terms(as_is, data, data)), DATA).expected(NEW)
    fit = fit_with(slope_on(lambda data: terms(pm.Data, data, data)), DATA)
    wanted = np.outer(draws_of(fit, "b"), terms(as_is, NEW, DATA))
    np.testing.assert_allclose(flat(fit.expected(NEW)), wanted)


def test_a_standardised_outcome_keeps_its_fitted_scale():
    def build(data):
        with pm.Model() as model:
            z = (data["y"] - data["y"].mean()) / data["y"].std()
            pm.Normal("z", pm.Normal("b") * data["u"].to_numpy(), 1, observed=z)
        return model

    fit, z = fit_with(build, DATA), (5 - DATA["y"].mean()) / DATA["y"].std()
    found = fit.log_likelihood({"u": 2, "y": 5})
    np.testing.assert_allclose(flat(found)[:, 0], stats.norm.logpdf(z, 2 * draws_of(fit, "b")))


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (lambda data: np.square(data["x"] - data["x"].mean()), "changes what the model says"),
        (lambda data: data["x"] > data["x"].quantile(0.7), "changes what the model says"),
        (lambda data: data.groupby("g")["x"].transform("mean"), "changes what the model says"),
        (lambda data: data["x"].shift(fill_value=0), "by its place"),
        (lambda data: data["x"].cumsum(), "by its place"),
        (lambda data: pd.Series(range(len(data))), "by its place"),
    ],
)
def test_a_column_that_is_made_from_other_rows_is_refused(column, reason):
    fit = fit_with(slope_on(lambda data: column(data).to_numpy()), DATA)
    with pytest.raises(pg.ModelError, match=reason):
        fit.expected(NEW)


def test_a_median_that_moves_between_two_fitted_values_is_refused():
    fit = fit_with(slope_on(lambda data: (data["x"] > data["x"].median()).to_numpy()), DATA)
    with pytest.raises(pg.ModelError, match="changes what the model says"):
        fit.expected(NEW.head(1).assign(x=DATA["x"].median() + 1e-9))


def test_a_rank_beyond_the_fitted_rows_is_refused():
    """The fitted rows keep their ranks, but each new one's depends on the others."""
    fit = fit_with(slope_on(lambda data: data["x"].rank().to_numpy()), DATA)
    with pytest.raises(pg.DataError, match="rank"):
        fit.expected({"x": [2100, 2090]})


def by_group(effects, sort=True):
    def build(data):
        group, levels = pd.factorize(data["g"], sort=sort)
        with pm.Model(coords={"level": levels}) as model:
            pm.Normal("y", effects(data, group), 1, observed=data["y"])
        return model

    return build


@pytest.mark.parametrize("sort", [True, False])
@pytest.mark.parametrize("is_centred", [True, False])
def test_a_new_group_is_drawn_from_the_population(sort, is_centred):
    def effects(data, group):
        sd = pm.HalfNormal("sd")
        if is_centred:
            return pm.Normal("z", 0, sd, dims="level")[group]
        return sd * pm.Normal("z", dims="level")[group]

    fit = fit_with(by_group(effects, sort), DATA, sd=np.tile([[1.0, 3.0]], 2000))
    found, sd = fit.expected({"g": list("afac")}), draws_of(fit, "sd")
    assert "a, c" in found.attrs["new_groups"]
    found = flat(found)
    np.testing.assert_allclose(found[:, 1], draws_of(fit, "z")[:, 2] * (1 if is_centred else sd))
    np.testing.assert_array_equal(found[:, 0], found[:, 2])
    covariance = np.cov(found[:, 0] / sd, found[:, 3] / sd)
    np.testing.assert_allclose(covariance, np.eye(2), atol=4 * np.sqrt(2 / 4000))
    likelihood = np.exp(flat(fit.log_likelihood({"g": "a", "y": 2.0}))[:, 0])
    misses = likelihood - stats.norm.pdf(2, 0, np.hypot(1, sd))
    assert abs(misses.mean()) < 4 * misses.std() / np.sqrt(4000)


@pytest.mark.parametrize(
    "build",
    [
        by_group(lambda data, group: pm.Normal("a", dims="level")[group]),
        by_group(lambda data, group: pm.Normal("a", shape=3)[group]),
        by_group(lambda data, group: pm.ZeroSumNormal("a", dims="level")[group]),
        normal_with(
            lambda data: pm.Normal("a", shape=3)[pd.Index(list("bdf")).get_indexer(data["g"])]
        ),
        slope_on(lambda data: (data["g"] == "b").to_numpy()),
    ],
)
def test_a_new_level_of_a_predictor_is_refused(build):
    fit = fit_with(build, DATA)
    np.testing.assert_allclose(fit.expected(NEW), fit.expected()[..., [2, 0, 0]])
    for label in ("a", "z", "B"):
        with pytest.raises(pg.DataError, match=repr(label)):
            fit.expected({"g": label})


@pytest.mark.parametrize(
    "position",
    [
        lambda u: np.searchsorted([1, 2, 4], u),
        lambda u: u.map({1: 0, 2: 1, 4: 2}).fillna(0).to_numpy(int),
        lambda u: np.where(u == 1, 0, np.where(u == 2, 1, 2)),
    ],
)
def test_a_new_number_is_not_taken_for_a_fitted_id(position):
    fit = fit_with(normal_with(lambda data: pm.Normal("a", shape=3)[position(data["u"])]), DATA)
    np.testing.assert_allclose(flat(fit.expected({"u": [4, 1]})), draws_of(fit, "a")[:, [2, 0]])
    with pytest.raises(pg.DataError, match="'u' has 3,"):
        fit.expected({"u": [4, 3]})


def test_a_new_number_falls_into_its_band():
    build = normal_with(lambda data: pm.Normal("a", shape=2)[np.digitize(data["u"], [2.5])])
    fit = fit_with(build, DATA)
    np.testing.assert_allclose(flat(fit.expected({"u": [3, 0]})), draws_of(fit, "a")[:, [1, 0]])


YEARS = DATA.assign(year=[2000, 2002, 2004, 2006] * 3, arm=[1, 2, 3] * 4)


@pytest.mark.parametrize(
    ("code", "first"),
    [
        (lambda year: year.rank(method="dense").to_numpy(), 1),
        (lambda year: pd.factorize(year, sort=True)[0], 0),
        (lambda year: pd.factorize(year)[0], 0),
    ],
)
def test_a_code_that_is_used_as_a_number_has_only_its_fitted_values(code, first):
    fit = fit_with(slope_on(lambda data: code(data["year"])), YEARS)
    wanted = np.outer(draws_of(fit, "b"), first + np.array([1, 3]))
    np.testing.assert_allclose(flat(fit.expected({"year": [2002, 2006]})), wanted)
    for years in ([2030], [2008, 2030], [2007], [2003], [1900]):
        with pytest.raises(pg.DataError, match="rank"):
            fit.expected({"year": years})


def test_a_number_whose_log_counts_up_is_no_code():
    fit = fit_with(slope_on(lambda data: np.log2(data["u"].to_numpy())), DATA)
    wanted = np.outer(draws_of(fit, "b"), [3, -1])
    np.testing.assert_allclose(flat(fit.expected({"u": [8, 0.5]})), wanted)


def walk_over(position):
    def mean(data):
        at = position(data["year"])
        return (pm.HalfNormal("sd") * pm.Normal("z", shape=int(at.max()) + 1)).cumsum()[at]

    return normal_with(mean)


@pytest.mark.parametrize("as_time", [np.array, lambda x: pd.to_datetime(x, unit="D")])
def test_a_random_walk_does_not_take_a_long_gap_for_one_step(as_time):
    data = YEARS.assign(year=as_time(YEARS["year"]))
    fit = fit_with(walk_over(lambda year: pd.factorize(year, sort=True)[0]), data)
    assert "new_groups" in fit.expected({"year": as_time([2008, 2010])}).attrs
    with pytest.raises(pg.ModelError, match="count from a fixed start"):
        fit.expected({"year": as_time([2100])})


def test_a_walk_in_the_order_of_appearance_has_no_new_years():
    fit = fit_with(walk_over(lambda year: pd.factorize(year)[0]), YEARS)
    for years in ([1998], [2010, 2008]):
        with pytest.raises(pg.ModelError, match="count from a fixed start"):
            fit.expected({"year": years})


def test_a_random_walk_from_a_fixed_start_takes_every_step():
    build = walk_over(lambda year: year.to_numpy() - 2000)
    fit = fit_with(build, YEARS, sd=np.ones((1, 2000)), z=np.zeros((1, 2000, 7)))
    np.testing.assert_allclose(fit.expected({"year": 2031}).std(), 5, rtol=4 / np.sqrt(4000))


@pytest.mark.parametrize("first", [0, 1])
def test_a_value_in_no_band_is_refused(first):
    def band(data):
        return pd.cut(data["u"], [0, 1.5, 3, 5]).cat.codes.to_numpy(float) + first

    fit = fit_with(slope_on(band), DATA)
    np.testing.assert_allclose(
        flat(fit.expected({"u": 4.5}))[:, 0], draws_of(fit, "b") * (first + 2)
    )
    for value in (9, -1):
        with pytest.raises(pg.DataError, match="none of the bands"):
            fit.expected({"u": [2, value]})


@pytest.mark.parametrize("column", [lambda u: u - 1, lambda u: u.astype(int) - 1])
def test_a_number_may_rightly_be_minus_one(column):
    fit, new = (
        fit_with(slope_on(lambda data: column(data["u"].to_numpy())), DATA),
        np.array([0, -1]),
    )
    wanted = np.outer(draws_of(fit, "b"), column(new))
    np.testing.assert_allclose(flat(fit.expected({"u": new})), wanted)


@pytest.mark.parametrize(
    "dummies",
    [
        lambda arm: np.column_stack([arm == 2, arm == 3]),
        lambda arm: pd.get_dummies(arm, drop_first=True).to_numpy(),
        lambda arm: pt.stack([pt.eq(arm.to_numpy(), level) for level in (2, 3)], axis=1),
        lambda arm: np.eye(3)[arm - 1, 1:],
    ],
)
def test_whole_numbers_that_are_made_into_dummies_are_levels(dummies):
    def mean(data):
        matrix = dummies(data["arm"]).astype("float64")
        return matrix @ pm.Normal("b", shape=pt.as_tensor(matrix).type.shape[1])

    fit = fit_with(normal_with(mean), YEARS)
    b = draws_of(fit, "b").mean(axis=0)
    np.testing.assert_allclose(pg.plots.effects_table(fit, "arm")["mean"], [0, *b])
    np.testing.assert_allclose(fit.average_effect("arm")["mean"], b)
    with pytest.raises(pg.DataError):
        fit.expected({"arm": 4})


@pytest.mark.parametrize(
    "column", [lambda year: year - year.min(), lambda year: year > 2002, lambda year: year == 2000]
)
def test_other_whole_numbers_are_measurements(column):
    fit = fit_with(slope_on(lambda data: column(data["year"]).to_numpy()), YEARS)
    assert not fit.record.outcome.label_columns
    wanted = draws_of(fit, "b") * column(pd.Series([2000, 2011]))[1]
    np.testing.assert_allclose(flat(fit.expected({"year": 2011}))[:, 0], wanted)


def of_groups(data, how="first", name="u"):
    return data.groupby("g", sort=False)[name].agg(how).to_numpy()


def centred(u):
    return pm.Normal("a", pm.Normal("b") * u, pm.HalfNormal("sd"), dims="level")


def non_centred(u):
    return pm.Normal("b") * u + pm.HalfNormal("sd") * pm.Normal("z", dims="level")


ONCE_FOR_EACH_GROUP = {
    "prior": lambda data, at: centred(of_groups(data))[at],
    "last": lambda data, at: centred(of_groups(data, "last"))[at],
    "median": lambda data, at: centred(of_groups(data, "median"))[at],
    "greatest": lambda data, at: pm.Normal("b") * of_groups(data, "max")[at],
    "mean": lambda data, at: non_centred(of_groups(data, "mean"))[at],
    "unique": lambda data, at: centred(data["u"].unique())[at],
    "lookup": lambda data, at: non_centred(of_groups(data))[at],
    "one-hot": lambda data, at: np.eye(at.max() + 1)[at] @ non_centred(of_groups(data)),
    "numpy": lambda data, at: pm.Normal("b") * of_groups(data)[at],
    "pairs": lambda data, at: (pm.Normal("b") * data.drop_duplicates(["g", "u"])["u"].array)[at],
    "also by row": lambda data, at: centred(of_groups(data))[at] + data["u"].to_numpy(),
}


@pytest.mark.parametrize("form", ONCE_FOR_EACH_GROUP)
@pytest.mark.parametrize(
    ("labels", "order"),
    [(list("bdf"), "unused"), pytest.param([10, 20, 30], "g", marks=pytest.mark.slow)],
)
def test_a_group_cannot_have_a_second_value_of_what_is_read_once_for_it(form, labels, order):
    data = DATA.assign(g=labels * 4).sort_values(order, kind="stable")
    fit = fit_with(by_group(ONCE_FOR_EACH_GROUP[form], sort=False), data)
    own = fit.expected({"g": labels[::-1], "u": [2, 4, 1]})
    np.testing.assert_allclose(
        own, fit.expected()[..., [list(data["g"]).index(x) for x in labels[::-1]]]
    )
    for values in ([7], [0], [1, 4, 1]):
        with pytest.raises(pg.DataError, match="'u' once for each group of 'g'"):
            fit.expected({"g": labels[0], "u": values})


@pytest.mark.parametrize("how", ["first", "mean"])
def test_a_new_group_has_one_value_of_its_own(how):
    build = by_group(lambda data, at: non_centred(of_groups(data, how))[at], sort=False)
    fit = fit_with(build, DATA, sd=np.zeros((1, 5)))
    found = fit.expected({"g": list("acd"), "u": [7, 4, 4]})
    np.testing.assert_allclose(flat(found), np.outer(draws_of(fit, "b"), [7, 4, 4]))
    with pytest.raises(pg.DataError, match="once for each group"):
        fit.expected({"g": "a", "u": [3, 7]})


@pytest.mark.parametrize("rows", [3, 12])
def test_a_treatment_of_clusters_is_not_ignored(rows):
    data = DATA.assign(t=["drug", "placebo", "drug"] * 4).head(rows)
    build = by_group(lambda data, at: centred(of_groups(data, name="t") == "drug")[at], sort=False)
    with pytest.raises(pg.DataError, match="'t' once for each group"):
        fit_with(build, data).average_effect("t")


def test_groups_may_be_named_by_two_columns():
    def mean(data):
        cells = data.groupby(["g", "half"], sort=False)
        return (pm.Normal("b") * cells["u"].first().to_numpy())[cells.ngroup().to_numpy()]

    data = DATA.assign(half=np.repeat(["early", "late"], 6), u=[1, 2, 3] * 2 + [4, 5, 6] * 2)
    with pytest.raises(pg.DataError, match="each group of 'g', 'half'"):
        fit_with(normal_with(mean), data).expected({"g": "b", "half": "late", "u": 1})


@pytest.mark.parametrize(
    "column",
    [
        lambda data, fitted: data["u"],
        lambda data, fitted: (data["u"] - fitted["u"].mean()) / fitted["u"].std(),
        lambda data, fitted: data["u"] * data["x"] - (fitted["u"] * fitted["x"]).mean(),
        lambda data, fitted: pd.Series(
            pd.factorize(pd.concat([fitted, data])["t"])[0][-len(data) :]
        ),
    ],
)
def test_a_groups_predictor_that_is_read_by_row_may_take_any_value(column):
    def effects(data, at):
        return pm.Normal("a", dims="level")[at] + pm.Normal("b") * column(data, data).to_numpy()

    data, new = DATA.assign(t=list("pqp") * 4), NEW.assign(u=[7.0, 1, 3], t=list("qpq"))
    fit = fit_with(by_group(effects), data)
    wanted = draws_of(fit, "a")[:, [2, 0, 0]] + np.outer(draws_of(fit, "b"), column(new, data))
    np.testing.assert_allclose(flat(fit.expected(new)), wanted)


def test_a_gaussian_process_is_continued_from_its_fitted_values():
    def kernel(x):
        return np.exp(-np.square(x[:, None] - x) / 200) + 0.01 * np.eye(len(x))

    def process(data):
        cov = pm.HalfNormal("variance") * kernel(data["x"].to_numpy())
        return pm.MvNormal("f", 0, cov=cov)

    f = np.sin(DATA["x"].to_numpy() / 10)
    draws = {"variance": np.full((1, 2000), 2.0), "f": np.tile(f, (1, 2000, 1))}
    found = flat(fit_with(normal_with(process), DATA, **draws).expected(NEW))
    cov = 2 * kernel(np.append(DATA["x"], NEW["x"]))
    weights = np.linalg.solve(cov[:12, :12], cov[:12, 12:])
    sd = np.sqrt(np.diag(cov[12:, 12:] - cov[12:, :12] @ weights))
    assert (abs(found.mean(axis=0) - f @ weights) < 4 * sd / np.sqrt(2000)).all()
    np.testing.assert_allclose(found.std(axis=0), sd, rtol=4 / np.sqrt(4000))


def test_averages_are_per_trial_and_need_no_outcome():
    def build(data):
        with pm.Model() as model:
            eta = pm.Normal("b") * data["u"].to_numpy()
            pm.Binomial("k", data["n"], logit_p=eta, observed=data["k"])
        return model

    data = DATA.assign(n=np.arange(12) + 3, k=np.arange(12) % 3)
    fit = fit_with(build, data)
    b = draws_of(fit, "b")[:, None]
    chances = special.expit(b * data["u"].to_numpy())
    slope = fit.average_effect("u", summary=False).to_numpy().ravel()
    wanted = np.average(b * chances * (1 - chances), axis=1, weights=data["n"])
    np.testing.assert_allclose(slope, wanted, rtol=1e-5)
    ratio = fit.contrast({"u": 1}, {"u": 0}, "odds_ratio")
    np.testing.assert_allclose(flat(ratio), np.exp(b))
    np.testing.assert_allclose(flat(fit.expected({"u": 1, "n": 50})), 50 * special.expit(b))
    assert pg.plots.effects(fit, "u").axes[0].get_ylabel() == "k / n"
    for wrong, message in [
        ({"u": 1}, "no column 'n'"),
        ({"u": np.nan, "n": 5, "k": 1}, "Missing or infinite values: 'u'"),
        ({"u": 1, "n": 5, "k": 6}, "must be a whole number of successes"),
        ({"u": 1, "n": 5, "k": 1.5}, "whole numbers"),
    ]:
        with pytest.raises(pg.DataError, match=message):
            fit.log_likelihood(wrong)


def test_a_mean_out_of_range_is_refused():
    def build(data):
        with pm.Model() as model:
            pm.Poisson("k", pm.HalfNormal("b") * data["u"].to_numpy(), observed=data["k"])
        return model

    with pytest.raises(pg.ModelError, match="outside"):
        fit_with(build, DATA.assign(k=range(12))).expected({"u": -1})

    def without_a_family(data):
        with pm.Model() as model:
            pm.Logistic("y", 0, pm.HalfNormal("b") * data["u"].to_numpy(), observed=data["y"])
        return model

    with pytest.raises(pg.ModelError, match="It needs s > 0"):
        fit_with(without_a_family, DATA).log_likelihood({"u": [1, -1], "y": 0})


def test_a_table_that_the_model_does_not_observe_row_for_row_is_refused():
    build = slope_on(lambda data: data["x"].to_numpy())
    for changed, data, message in [
        (lambda data: build(data.sort_values("x")), DATA, "another order"),
        (lambda data: build(data[data["g"] != "b"]), DATA, "12 rows, and 'y' has 8"),
        (build, DATA.drop(columns="x"), "no column 'x'"),
        (build, DATA.assign(x=DATA["x"].shift()), "Missing.*'x'.*dropna"),
        (build, DATA.assign(y=DATA["y"].shift()), "Missing.*'y'.*dropna"),
    ]:
        with pytest.raises(pg.DataError, match=message):
            pg.PyMCModel(changed, data).fit()


@pytest.mark.parametrize(
    "build",
    [
        lambda data: slope_on(lambda rows: rows["x"].to_numpy())(DATA),
        slope_on(lambda data: DATA["x"].to_numpy()),
        slope_on(lambda data: pm.Data("x", DATA["x"])),
        slope_on(lambda data: DATA["x"].to_numpy()[: len(data)]),
        slope_on(lambda data: data.assign(x=DATA["x"].reset_index(drop=True))["x"].to_numpy()),
        slope_on(lambda data: DATA["x"].to_numpy() * data["u"].to_numpy()),
        lambda data: slope_on(lambda _: data["x"].to_numpy())(DATA),
        normal_with(lambda data: pm.Normal("a", shape=3)[pd.factorize(DATA["g"])[0]]),
        normal_with(lambda data: pm.Normal("true", DATA["x"].to_numpy(), 1)),
    ],
)
def test_a_column_from_a_global_table_is_refused(build):
    with pytest.raises(pg.ModelError, match="global table"):
        pg.PyMCModel(build).fit(DATA.assign(y=-DATA["y"]).reset_index(drop=True))


def test_a_global_table_may_be_looked_up_by_label():
    known = DATA.assign(name=list("abcdefghijkl"))
    x = known.set_index("name")["x"]
    fit = fit_with(slope_on(lambda data: x[data["name"]].to_numpy()), known[["name", "y"]])
    wanted = np.outer(draws_of(fit, "b"), x[["k", "a"]])
    np.testing.assert_allclose(flat(fit.expected({"name": ["k", "a"]})), wanted)


def over_years(level):
    """`level` gives each distinct year's value, from those years."""

    def mean(data):
        years, at = np.unique(data["year"], return_inverse=True)
        return level(years)[at]

    return normal_with(mean)


def decaying(times):
    return 0.9 ** np.abs(times[:, None] - times)


def as_text(years):
    return [f"year {x}" for x in years]


def steps(years):
    return pm.HalfNormal("sd") * pm.Normal("z", shape=len(years))


@pytest.mark.parametrize(
    "level",
    [
        lambda years: pt.dot(np.tri(len(years)), steps(years)),
        lambda years: pm.MvNormal("f", np.zeros(len(years)), decaying(np.arange(len(years)))),
        lambda years: np.linalg.cholesky(decaying(np.arange(len(years)))) @ steps(years),
        lambda years: pm.StudentT("z", 4, sigma=pm.HalfNormal("sd"), shape=len(years)).cumsum(),
        lambda years: pm.Normal("f", pm.Normal("b") * np.arange(len(years)), 1),
    ],
)
@pytest.mark.parametrize("as_time", [np.array, pytest.param(as_text, marks=pytest.mark.slow)])
def test_the_order_of_the_years_is_not_taken_for_their_distance(level, as_time):
    fit = fit_with(over_years(level), YEARS.assign(year=as_time(YEARS["year"])))
    for years in ([2070], [*range(2008, 2020, 2), 2090, *range(2020, 2040, 2)]):
        with pytest.raises(pg.ModelError, match="by its place"):
            fit.expected({"year": as_time(years)})


@pytest.mark.parametrize("is_centred", [True, False])
def test_two_new_points_of_a_process_are_compared_in_one_draw(is_centred):
    def level(years):
        cov = pm.HalfNormal("variance") * decaying(years)
        if is_centred:
            return pm.MvNormal("f", np.zeros(len(years)), cov)
        return pt.linalg.cholesky(cov) @ pm.Normal("f", shape=len(years))

    fit = fit_with(over_years(level), YEARS, variance=np.ones((1, 2000)), f=np.zeros((1, 2000, 4)))
    cov = decaying(np.array([2006, 2010, 2013]))
    given = cov[1:, 1:] - np.outer(cov[0, 1:], cov[0, 1:])
    for found in (
        fit.contrast({"year": 2013}, {"year": 2010}),
        fit.average_effect("year", (2010, 2013), summary=False),
    ):
        assert float(found.var()) == pytest.approx(given @ [1, -1] @ [1, -1], rel=4 / np.sqrt(1000))


def in_a_curve(top):
    def effects(data, at):
        return top()[at] * pt.exp(-pm.HalfNormal("rate") * data["u"].to_numpy())

    return by_group(effects)


@pytest.mark.parametrize(
    "build",
    [
        in_a_curve(lambda: pm.Normal("top", 0, 100, dims="level")),
        in_a_curve(lambda: pm.Normal("top", dims="level")),
        in_a_curve(lambda: pm.LogNormal("top", dims="level") * pm.HalfNormal("k")),
        by_group(lambda _, at: pm.MvNormal("top", 0, 100 * np.eye(at.max() + 1))[at]),
        by_group(
            lambda _, at: pm.Normal(
                "top",
                0,
                pm.HalfNormal("sd"),
                dims="level",
                transform=pm.distributions.transforms.log,
            )[at]
        ),
    ],
)
def test_a_level_with_no_learned_population_is_not_drawn(build):
    with pytest.raises(pg.DataError, match="no population"):
        fit_with(build, DATA).expected({"g": "z", "u": 1})


def held_near(effects, means):
    pm.Potential("effects_prior", -pt.sqr(effects - means))
    return effects


@pytest.mark.parametrize(
    "effects",
    [
        lambda means, at: pm.Normal("a", pm.Normal("c") * means, 0.3)[at],
        lambda means, at: held_near(pm.Flat("a", shape=3), pm.Normal("c") * means)[at],
        lambda means, at: pm.Normal("c") * means[at],
        lambda means, at: np.eye(3)[at] @ (pm.Normal("c") * means + pm.Normal("a", shape=3)),
    ],
)
def test_a_groups_mean_of_a_predictor_is_not_left_behind(effects):
    def mean(data, at):
        return effects(of_groups(data, "mean", "x"), at) + pm.Normal("b") * data["x"].to_numpy()

    with pytest.raises(pg.ModelError, match="group's mean"):
        fit_with(by_group(mean, sort=False), DATA).average_effect("x", (2000, 2001))


def test_a_declared_level_with_no_rows_has_its_own_entry():
    def build(data):
        with pm.Model(coords={"g": data["g"].cat.categories}) as model:
            effect = pm.Normal("a", 0, pm.HalfNormal("sd"), dims="g")
            pm.Normal("y", effect[data["g"].cat.codes.to_numpy()], 1, observed=data["y"])
        return model

    fit = fit_with(build, DATA.assign(g=pd.Categorical(DATA["g"], list("bcdf"))))
    np.testing.assert_allclose(flat(fit.expected({"g": ["c", "f"]})), draws_of(fit, "a")[:, [1, 3]])


SPREAD = pd.DataFrame({"x": RNG.gamma(3, 10, 100), "y": RNG.normal(size=100)})


@pytest.mark.parametrize(
    ("column", "derivative"),
    [
        (lambda x: x.astype("float32"), np.ones_like),
        (lambda x: np.log(x.astype("float32")), np.reciprocal),
        (lambda x: np.maximum(x - 30, 0), lambda x: x > 30),
    ],
)
def test_a_slope_is_not_lost_in_a_step_too_short_to_see(column, derivative):
    fit = fit_with(slope_on(lambda data: column(data["x"].to_numpy())), SPREAD)
    wanted = draws_of(fit, "b") * derivative(SPREAD["x"].to_numpy()).mean()
    np.testing.assert_allclose(
        flat(fit.average_effect("x", summary=False))[:, 0], wanted, rtol=1e-4
    )


def test_a_slope_is_zero_where_a_curve_is_level():
    fit = fit_with(slope_on(lambda data: np.maximum(data["x"].to_numpy() - 30, 0)), SPREAD)
    assert (fit.average_effect("x", at={"x": 20}) == 0).all(axis=None)


@pytest.mark.parametrize(
    "column",
    [
        lambda x: x.round(3),
        lambda x: x.round(1),
        lambda x: x.astype(int),
        lambda x: x.astype("float16"),
        lambda x: x > 30,
    ],
)
def test_a_column_that_is_rounded_has_no_slope(column):
    fit = fit_with(slope_on(lambda data: column(data["x"].to_numpy())), SPREAD)
    with pytest.raises(pg.ModelError, match="rounds"):
        fit.average_effect("x")


def test_a_slope_is_refused_for_the_reason_that_its_predictions_are():
    fit = fit_with(by_group(ONCE_FOR_EACH_GROUP["lookup"], sort=False), DATA)
    with pytest.raises(pg.DataError, match="once for each group"):
        fit.average_effect("u")
    fit = fit_with(slope_on(lambda data: np.square(data["x"] - data["x"].mean()).to_numpy()), DATA)
    with pytest.raises(pg.ModelError, match="changes what the model says"):
        fit.average_effect("x")


def test_a_plot_averages_over_the_groups_with_their_own_values():
    def effects(data, at):
        return centred(of_groups(data))[at] + pm.Normal("c") * data["x"].to_numpy()

    fit = fit_with(by_group(effects, sort=False), DATA)
    wanted = draws_of(fit, "a").mean() + draws_of(fit, "c").mean() * DATA["x"].min()
    np.testing.assert_allclose(pg.plots.effects_table(fit, "x")["mean"].iloc[0], wanted)
