"""Data as people hold it gives the clean result, or a refusal that names the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import (
    by_chain,
    example,
    fitted,
    fitted_example,
    log_density,
    problem_of,
    quantile_errors,
    some_draws,
    variables_of,
)
from scipy import special, stats

import pymc_glms as pg
from pymc_glms.priors import LKJ, Constant, Normal

rng = np.random.default_rng(1)
CLEAN = pd.DataFrame(
    {
        "y": rng.poisson(3, 40),
        "n": rng.integers(20, 31, 40),
        "a": rng.integers(10, 31, 40),
        "flag": np.tile([0, 1], 20),
        "x": rng.normal(size=40),
        "f": rng.choice(["low", "mid", "top"], 40),
        "g": rng.integers(1, 6, 40),
    }
)
MODEL = pg.GLM("p(y, n) ~ I(a**2) + flag + f + offset(log(a)) + (1 | g)", family="binomial")


def assert_same_problem(first, second):
    assert first.layout.names == second.layout.names
    assert first.layout.priors == second.layout.priors
    for key, array in first.rows.arrays.items():
        np.testing.assert_array_equal(array, second.rows[key])


def changed(column, values):
    return CLEAN.assign(**{column: values})


def with_value(column, value, row=3):
    values = CLEAN[column].astype(object)
    values[row] = value
    return changed(column, values)


NUMBERS = ["y", "n", "a", "flag", "g"]
MESSY = {
    **{
        dtype: CLEAN.astype(dict.fromkeys(NUMBERS, dtype))
        for dtype in (
            "Int64",
            "Float32",
            "int8",
            "uint8",
            "float32",
            "float64",
            "object",
            "int64[pyarrow]",
        )
    },
    **{
        f"flag {dtype}": CLEAN.astype({"flag": dtype})
        for dtype in ("bool", "boolean", "bool[pyarrow]")
    },
    **{
        f"text {dtype}": CLEAN.astype({"f": dtype})
        for dtype in ("object", "string[pyarrow]", "category")
    },
    "decimals": changed("a", [Decimal(int(a)) for a in CLEAN["a"]]),
    "counts as a categorical": CLEAN.astype({"y": "category"}),
    "counts from arithmetic": changed("y", CLEAN["y"] * 0.1 * 10),
    "groups as text": CLEAN.astype({"g": str}),
    "groups as both": changed("g", [str(g) if i % 2 else g for i, g in enumerate(CLEAN["g"])]),
    "shuffled index": CLEAN.set_axis(rng.permutation(40)),
    "duplicated index": CLEAN.set_axis([7] * 40),
    "text index": CLEAN.set_axis([f"r{i}" for i in range(40)]),
    "dict": {name: column.to_numpy() for name, column in CLEAN.items()},
    "polars": pl.from_pandas(CLEAN),
    "polars categorical": pl.from_pandas(CLEAN).with_columns(pl.col("f").cast(pl.Categorical)),
    "gaps elsewhere": changed("x", np.nan),
    "repeated names elsewhere": pd.concat([CLEAN, CLEAN[["x"]]], axis=1),
    "level never seen": changed("f", pd.Categorical(CLEAN["f"], ["low", "none", "mid", "top"])),
}


@pytest.mark.parametrize("name", MESSY)
def test_same_as_clean(name):
    assert_same_problem(problem_of(MODEL, MESSY[name]), problem_of(MODEL, CLEAN))
    design = problem_of(MODEL, CLEAN).design
    for key, array in design.encode(MESSY[name], "likelihood").arrays.items():
        np.testing.assert_array_equal(array, design.encode(CLEAN, "likelihood")[key])


def test_the_callers_data_is_neither_changed_nor_shared():
    data = CLEAN.copy()
    model = pg.GLM("y ~ x", family="poisson", data=data)
    fit = model.fit(data, seed=1)
    pd.testing.assert_frame_equal(data, CLEAN)
    data.loc[0, "y"] = 999
    pd.testing.assert_frame_equal(model.data, CLEAN)
    pd.testing.assert_frame_equal(fit.data, CLEAN)


@pytest.mark.parametrize(
    "name",
    [
        "mu",
        "shape",
        "sigma",
        "draw",
        "chain",
        "obs",
        "t_offset",
        "mu_offset",
        "a.b",
        "größe",
        "x a",
        "a/b",
        "y_observed",
    ],
)
def test_awkward_column_names(name):
    spelt = name if name.replace(".", "").isidentifier() else f"`{name}`"
    fit = pg.GLM(f"y ~ {spelt}", family="poisson").fit(CLEAN.rename(columns={"x": name}), seed=1)
    plain = pg.GLM("y ~ x", family="poisson").fit(CLEAN, seed=1)
    assert list(fit.summary().index) == ["Intercept", name]
    np.testing.assert_array_equal(fit.draws(), plain.draws())
    np.testing.assert_allclose(
        log_density(fit.model.build(), some_draws(fit)),
        log_density(plain.model.build(), some_draws(plain)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "family", ["gaussian", "negbinomial", "binomial", "cumulative", "hurdle_lognormal"]
)
def test_row_order_dtypes_and_units_leave_the_log_density_alone(family, seed):
    rng = np.random.default_rng(seed)
    model = example(family, "x + f + offset(log(t)) + (1 | g)", seed=seed)
    scale, shift, days = 10 ** rng.uniform(-6, 5), rng.uniform(-100, 100), 10 ** rng.uniform(-3, 3)
    other = model.data.assign(x=lambda d: (d["x"] + shift) * scale, t=lambda d: d["t"] * days)
    other = other.sample(frac=1, random_state=seed).convert_dtypes(dtype_backend="pyarrow")
    problem = problem_of(model, None)
    layout, x = problem.layout, problem.layout.names.index("x")
    values = np.sort(rng.uniform(0.1, 0.4, (2, layout.size)))
    constants = [name.startswith(("Intercept", "cutpoint")) for name in layout.names]
    moved = values.copy()
    moved[:, x] /= scale
    sign = -1 if family == "cumulative" else 1
    moved[:, constants] -= sign * (values[:, [x]] * shift + np.log(days))
    ours = log_density(model.build(), variables_of(problem, values))
    theirs = log_density(model.build(other), variables_of(problem_of(model, other), moved))
    np.testing.assert_allclose(theirs - np.log(scale), ours, rtol=1e-7)


def test_the_outcomes_units_do_not_matter():
    model = example("gaussian")
    summary = model.fit(model.data.assign(y=lambda d: 1e9 + 1e5 * d["y"]), seed=1).summary()
    summary.loc["Intercept", "mean"] -= 1e9
    plain = fitted_example("gaussian").summary()
    assert (
        abs(summary["mean"] / 1e5 - plain["mean"])
        < 4 * plain["sd"] * np.sqrt(2 / plain["ess_bulk"])
    ).all()


@pytest.mark.parametrize("family", ["poisson", "negbinomial"])
def test_counts_near_a_million(family):
    y = np.random.default_rng(1).poisson(1e6 * np.exp(0.5 * CLEAN["x"]))
    summary = pg.GLM("y ~ x", family=family).fit(changed("y", y), seed=1).summary()
    truth = pd.Series({"Intercept": np.log(1e6), "x": 0.5})
    summary = summary.loc[truth.index]
    assert (abs(summary["mean"] - truth) < 4 * summary["sd"]).all()


def test_new_data_keeps_what_was_learned():
    fit = pg.GLM("y ~ scale(x) + center(a) + f", family="poisson").fit(CLEAN, seed=1)
    one = CLEAN.iloc[[7]]
    np.testing.assert_allclose(fit.log_likelihood(one)[..., 0], fit.log_likelihood()[..., 7])
    reordered = CLEAN.assign(f=pd.Categorical(CLEAN["f"], ["top", "other", "mid", "low"])).drop(
        columns="y"
    )
    some = (CLEAN["f"] != "low").to_numpy()
    np.testing.assert_allclose(fit.expected(reordered[some]), fit.expected()[..., some])
    assert fit.predict(reordered.head(1)).shape == (4, 1000, 1)


def test_a_label_may_be_a_number_here_and_text_there():
    fit = pg.GLM("y ~ C(g)", family="poisson").fit(CLEAN, seed=1)
    for spelling in (["3", "5"], [3.0, 5.0], pd.Categorical([3, 5])):
        assert fit.expected({"g": spelling}).equals(fit.expected({"g": [3, 5]}))


def test_category_responses():
    def names(values, family):
        return problem_of(pg.GLM("y ~ 1", family=family), {"y": values}).layout.names

    assert names([10, 2, 1, 2], "cumulative") == ["cutpoint[1|2]", "cutpoint[2|10]"]
    assert names([10.0, 2.0, 1.0], "categorical") == ["mu_2_Intercept", "mu_10_Intercept"]
    unseen = pd.Categorical(["hi", "lo"] * 10, ["lo", "mid", "hi"], ordered=True)
    fit = pg.GLM("y ~ 1", family="cumulative").fit({"y": unseen}, seed=1)
    assert list(fit.summary().index) == ["cutpoint[lo|mid]", "cutpoint[mid|hi]"]
    assert fit.expected().sel(category="mid").mean() < 0.1


@pytest.mark.parametrize(
    "values",
    [
        [False, True, True],
        ["no", "yes", "yes"],
        [1, 2, 2],
        pd.Categorical(["z", "a", "a"], ["z", "a"]),
        [0.0, 1.0, 1.0],
    ],
)
def test_bernoulli_responses(values):
    np.testing.assert_array_equal(
        problem_of(pg.GLM("y ~ 1", family="bernoulli"), {"y": values}).rows["y"], [0, 1, 1]
    )


@pytest.mark.parametrize(
    ("formula", "family", "data"),
    [
        ("y ~ x", "bernoulli", {"y": np.arange(1000) % 3 == 0, "x": np.arange(1000) < 1}),
        ("y ~ 1", "bernoulli", {"y": [1]}),
        ("y ~ 1", "poisson", {"y": [0]}),
        ("y ~ 1", "gaussian", {"y": [3.0]}),
    ],
)
def test_thin_data_has_a_finite_posterior(formula, family, data):
    fit = pg.GLM(formula, family=family).fit(data, seed=1)
    assert fit.diagnostics().ok
    assert (fit.summary()[["lower", "upper"]].abs() < 25).all(axis=None)


def test_separation_gives_the_posterior_that_the_default_priors_imply():
    x = CLEAN["x"].to_numpy()
    fit = pg.GLM("y ~ x", family="bernoulli").fit({"y": x > 0, "x": x}, seed=1)
    assert fit.diagnostics().ok
    # The slope's tail is the prior's, so its grid is in logs and reaches far.
    level, slope = np.meshgrid(np.linspace(-60, 60, 601), np.geomspace(0.1, 2000, 400))
    eta = level[..., None] + slope[..., None] * (x - x.mean())
    mass = slope * np.exp(special.log_expit(np.sign(x) * eta).sum(axis=-1))
    for values, prior in zip((level, slope), fit.model.prior_summary()["prior"], strict=True):
        mass *= stats.t.pdf(values, prior.nu, prior.mu, prior.sigma)
    below = (mass.sum(axis=1).cumsum() - mass.sum(axis=1) / 2) / mass.sum()
    for share in (0.025, 0.5, 0.975):
        quantile = np.interp(share, below, slope[:, 0])
        assert quantile_errors(by_chain(fit, "x"), share, quantile, 0) < 4


def test_dropna_drops_a_row_from_every_formula():
    model = pg.GLM("y ~ x", "shape ~ a", family="negbinomial")
    gappy = CLEAN.assign(
        x=CLEAN["x"].mask(CLEAN.index == 2), a=CLEAN["a"].mask(CLEAN.index == 9), n=np.nan
    )
    with pytest.warns(pg.GLMWarning, match="Dropped 2 of 40 rows.*2, 9"):
        fit = model.fit(gappy, dropna=True, seed=1)
    assert fit.draws().equals(model.fit(CLEAN.drop(index=[2, 9]), seed=1).draws())
    assert "2 more dropped" in repr(fit)
    assert len(fit.data) == len(fit.model.data) == 38


REFUSED = [
    ("y ~ x", "poisson", with_value("x", np.nan), "'x' in row 3.*dropna=True"),
    (
        "y ~ x",
        "poisson",
        changed("x", CLEAN["x"].mask(CLEAN.index > 37, np.inf)),
        "'x' in rows 38, 39",
    ),
    ("y ~ f", "poisson", with_value("f", None), "'f' in row 3"),
    ("y ~ f", "poisson", with_value("f", " "), "'f' in row 3"),
    ("y ~ (1 | g)", "poisson", with_value("g", pd.NA).set_axis([0] * 40), "'g' in position 3"),
    ("y ~ x", "poisson", with_value("y", 2.7), "2.7 in row 3.*whole number"),
    ("y ~ x", "poisson", with_value("y", -1), "-1.* in row 3.*0 or greater"),
    ("y ~ x", "poisson", with_value("y", 1e17), "limit for a count"),
    ("p(y, n) ~ x", "binomial", with_value("y", 99), "99.* in row 3.*cannot exceed"),
    ("p(y, n) ~ x", "binomial", with_value("n", 30.5), "'n' is 30.5"),
    ("x ~ a", "lognormal", CLEAN, "greater than 0"),
    ("x ~ a", "hurdle_lognormal", CLEAN, "0 or greater"),
    ("flag ~ a", "beta", CLEAN, "strictly between"),
    ("y ~ offset(log(a))", "poisson", with_value("a", 0), "row 3, where 'a' is 0"),
    ("y ~ offset(log(a))", "poisson", with_value("a", -2), "row 3, where 'a' is -2"),
    ("log(y) ~ x", "gaussian", with_value("y", 0), r"log\(y\) is not finite"),
    (
        "y ~ x",
        "poisson",
        changed("x", ["1,5", "12", "n/a", "7"] * 10),
        r"mostly numbers.*'n/a'.*C\(x\)",
    ),
    ("y ~ a", "poisson", with_value("a", "n/a"), "mostly numbers"),
    ("y ~ x", "poisson", changed("x", ["2020-01-05", "2021-03-04"] * 20), "mostly dates"),
    (
        "y ~ x",
        "poisson",
        changed("x", pd.date_range("2020", periods=40)),
        "dates or durations.*Timestamp",
    ),
    (
        "y ~ offset(log(x))",
        "poisson",
        changed("x", pd.to_timedelta(CLEAN["a"], "D")),
        "dates or durations",
    ),
    ("y ~ x", "poisson", changed("x", CLEAN["x"] * 1j), "must hold numbers"),
    ("y ~ x", "poisson", changed("x", [[1]] * 40), "one number or label"),
    ("y ~ log(f)", "poisson", CLEAN, "'f' must hold numbers"),
    ("f ~ x", "poisson", CLEAN, "'f' must hold numbers"),
    ("y ~ f", "poisson", with_value("f", "Low "), "'low' and 'Low '"),
    ("y ~ (1 | f)", "poisson", with_value("f", "LOW"), "'LOW' and 'low'"),
    ("f ~ x", "categorical", with_value("f", "LOW"), "'LOW' and 'low'"),
    ("y ~ I(f == 'lwo')", "poisson", CLEAN, "never holds 'lwo'.*'low'"),
    ("f ~ x", "cumulative", CLEAN, "Declare the order"),
    ("g ~ x", "cumulative", CLEAN.astype({"g": "category"}), "Declare the order"),
    ("x ~ a", "cumulative", CLEAN, "look like measurements"),
    ("f ~ x", "bernoulli", CLEAN, "'top'.*categorical"),
    ("y ~ x", "bernoulli", changed("y", [0.2, 0.7] * 20), r"p\(successes, trials\)"),
    (
        "p(y, n) ~ x",
        "binomial",
        changed("y", CLEAN["y"] / CLEAN["n"]),
        "For proportions, give the counts",
    ),
    ("p(c(y, a), n) ~ x", "multinomial", CLEAN, "add up to the trials"),
    ("y ~ x + a", "poisson", changed("a", 0.1), "'a' is constant"),
    ("y ~ x + n + a", "poisson", changed("a", 3 - 2 * CLEAN["x"]), "'a' is collinear with 'x',"),
    ("y ~ f + C(a)", "poisson", changed("a", CLEAN["f"]), "collinear"),
    ("y ~ f", "poisson", changed("f", "low"), "'f' has only one level"),
    ("y ~ (1 | f)", "poisson", changed("f", "low"), "'f' has only one level"),
    ("y ~ x", "poisson", CLEAN.head(0), "no rows"),
    ("y ~ x", "hurdle_poisson", changed("y", 0), "'y' has no positive value"),
    ("y ~ x", "gaussian", changed("y", 2), "'y' is constant"),
    ("y ~ . - idd", "poisson", CLEAN, "no column 'idd'"),
    ("y | weights(x) ~ a", "poisson", CLEAN, "'x' is -.* in rows .*cannot be negative"),
    ("y | weights(a) ~ x", "poisson", with_value("a", np.nan), "'a' in row 3"),
    ("y | cens(g) ~ x", "poisson", CLEAN, "'g' is .* in rows .*'none', 'right'"),
    ("n | cens(flag, y) ~ x", "poisson", changed("flag", 2), "'y' is .*must end after"),
    ("y | trunc(lb = 3) ~ x", "poisson", CLEAN, "'y' is .* in rows .*within the bounds"),
    ("y | cens(flag) ~ x", "poisson", changed("flag", True), "every row as censored on the right"),
    ("y ~ bs(g, df = 8)", "poisson", CLEAN, r"bs\(g\) needs at least 9 distinct"),
    ("y ~ poly(flag, 2)", "poisson", CLEAN, "needs at least 3 distinct"),
    ("y ~ s(g, k = 10)", "poisson", CLEAN, r"s\(g\) with k = 10 needs"),
    ("y ~ mo(f)", "poisson", CLEAN, r"mo\(f\) needs .*ordered"),
    ("y ~ mo(g)", "poisson", CLEAN.astype({"g": "category"}), r"mo\(g\) needs .*ordered"),
    ("f ~ by_category(x)", "categorical", CLEAN.assign(x_low=1, x_top=2), "'x_mid'"),
    ("y ~ C(f, ref = 'lwo')", "poisson", CLEAN, "no level 'lwo'.*'low'"),
    ("y ~ x", "poisson", changed("y", ["0", "1", "2", "3+"] * 10), r"Replace '3\+' with numbers"),
    ("y ~ flga", "poisson", CLEAN, "no column 'flga'. Did you mean 'flag'"),
    (
        "y ~ x",
        "poisson",
        pd.concat([CLEAN, CLEAN[["x"]]], axis=1),
        "More than one column is called 'x'",
    ),
    ("y ~ x", "poisson", {"y": [1, 2], "x": [1, 2, 3]}, "one length"),
    ("y ~ x", "poisson", {"y": CLEAN["y"], "x": CLEAN["x"][::-1]}, "different indexes"),
    ("y ~ x", "poisson", CLEAN.to_numpy(), "DataFrame"),
    (
        "y ~ id",
        "poisson",
        {"y": [1] * 200_000, "id": [f"p{i}" for i in range(200_000)]},
        r"'id'.*200,000 columns.*limit of 1,000.*\(1 \| id\)",
    ),
]


@pytest.mark.parametrize(
    ("formula", "family", "data", "message"), REFUSED, ids=[x[3] for x in REFUSED]
)
def test_refused_before_compiling(formula, family, data, message, no_compiling):
    with pytest.raises(pg.DataError, match=message):
        pg.GLM(formula, family=family).fit(data)


def test_identifiers_are_not_mistaken_for_numbers():
    data = changed("f", ["1_11", "11_1", "3E2", "300"] * 10)
    assert (
        len(problem_of(pg.GLM("y ~ (1 | f)", family="poisson"), data).design.groups[0].cells) == 4
    )


def test_one_row_as_a_series_or_a_record():
    fit = fitted("kline.additive")
    for row in (fit.data.iloc[0], [fit.data.iloc[0].to_dict()]):
        assert fit.expected(row).equals(fit.expected(fit.data.head(1)))


def test_declared_levels_may_differ_by_case():
    data = changed("f", pd.Categorical(["a", "A"] * 20, ["a", "A"]))
    assert problem_of(pg.GLM("y ~ f", family="poisson"), data).layout.names == ["Intercept", "f[A]"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_value("f", "new"), "'f' has the level 'new' in row 3.*'low', 'mid', 'top'"),
        (CLEAN.drop(columns="a"), "no column 'a'.*needed are"),
        (CLEAN.drop(columns="n"), "no column 'n'"),
        (with_value("a", np.nan), "'a' in row 3"),
        (with_value("a", 0), "row 3, where 'a' is 0"),
        (with_value("flag", "yes"), "'flag' must hold numbers"),
        (with_value("g", "01"), "both 1 and '01'"),
        (with_value("y", 1.5), "whole number"),
        (CLEAN.head(0), "no rows"),
    ],
)
def test_refused_in_new_data(data, message):
    with pytest.raises(pg.DataError, match=message):
        problem_of(MODEL, CLEAN).design.encode(data, "likelihood")


@pytest.mark.parametrize(
    ("formulas", "keywords", "message"),
    [
        (["y ~ x"], {"family": "poison"}, "Did you mean 'poisson'"),
        (["y ~ x"], {"family": "bernoulli", "link": "probt"}, "Did you mean 'probit'"),
        (["y ~ x"], {"family": "poisson", "link": "logit"}, "'log'"),
        (["y ~ x", "shap ~ x"], {"family": "negbinomial"}, "Did you mean 'shape'"),
        (["y ~ x", "shape ~ x", "shape ~ a"], {"family": "negbinomial"}, "two formulas"),
        (["y ~ x"], {"family": "binomial"}, r"p\(y, trials\)"),
        (["y ~ x"], {"family": "multinomial"}, r"c\(a, b, c\)"),
        (["g ~ 0 + x"], {"family": "cumulative"}, "cutpoints"),
        (
            ["y ~ x"],
            {"family": "poisson", "priors": {"intercept": Normal(0, 1)}},
            "Did you mean 'Intercept'",
        ),
        (
            ["y ~ f"],
            {"family": "poisson", "priors": {"f[tip]": Normal(0, 1)}},
            r"Did you mean 'f\[top\]'",
        ),
        (["y ~ x"], {"family": "poisson", "priors": {"sd": Normal(0, 1)}}, "'sd' names nothing"),
        (["y ~ x"], {"family": "poisson", "priors": {"x": LKJ(2)}}, "may be any number"),
        (
            ["y ~ x"],
            {"family": "zero_inflated_poisson", "priors": {"zi": Normal(0, 1)}},
            "use Beta",
        ),
        (["y ~ x"], {"family": "poisson", "priors": {"x": "Normal(0, 1)"}}, "pg.priors"),
        (["y ~ shape"], {"family": "negbinomial"}, "both be called 'shape'"),
        (["y ~ (1 | g) + (1 + x | g)"], {"family": "poisson"}, "both be called 'sd_g_Intercept'"),
    ],
)
def test_bad_models(formulas, keywords, message, no_compiling):
    with pytest.raises(pg.ModelError, match=message):
        pg.GLM(*formulas, **keywords).fit(CLEAN.assign(shape=CLEAN["x"]))


def test_a_callers_data_is_never_filtered():
    everyone = pg.load_dataset("earnings")
    assert len(fitted("earnings.positive").data) < len(everyone)
    with pytest.raises(pg.DataError, match=r"log\(earn\) is not finite"):
        pg.get_model("earnings.positive").fit(everyone)


def test_equal_labels_are_one_group():
    bands = pd.cut(CLEAN["a"], [0, 20, 40])
    fit = pg.GLM("y ~ (1 | g)", family="poisson").fit(changed("g", bands), seed=1)
    expected = fit.expected({"g": [pd.Interval(0.0, 20.0)]})
    assert expected.equals(fit.expected({"g": [pd.Interval(0, 20)]}))
    assert not expected.attrs


def test_columns_that_are_named_by_integers():
    data = pd.DataFrame({0: CLEAN["y"], 1: CLEAN["x"]})
    model = pg.GLM("`0` ~ `1`", family="poisson")
    drawn = model.simulate({"Intercept": 5, "1": 0}, data, seed=1)
    assert list(drawn.columns) == [0, 1]
    assert drawn[0].min() > 100
    assert pg.plots.effects(model.fit(data, seed=1), 1).axes[0].get_xlabel() == "1"


@pytest.mark.parametrize(
    ("formulas", "keywords", "spelling"),
    [
        (["y ~ a", CLEAN], {"family": None}, "family='gaussian', data=table"),
        (["y ~ a", CLEAN], {}, "not a DataFrame.*data=table"),
        (["y ~ b[n] + a"], {}, r"0 \+ C\(n\)"),
        (["y ~ b[n] * a", "b ~ 1"], {"nonlinear": True}, r"'b ~ 0 \+ C\(n\)'"),
        (["y ~ a"], {"family": "normal"}, "family='gaussian'"),
        (["y ~ a"], {"priors": {"a": stats.norm()}}, r"pg.priors.Normal\(0, 1\)"),
        (["y ~ sin(2 * pi * a)"], {}, "write 3.14159"),
        (["y ~ k * sin(np.pi * a)", "k ~ 1"], {"nonlinear": True}, "write 3.14159"),
        (["y ~ ti(a, n)"], {}, r"s\(x, z\)"),
        (["mvbind(y, n) ~ a"], {}, "long form"),
        (["y ~ me(a, n)"], {}, r"'x \| mi\(s\) ~ \.'"),
    ],
)
def test_another_librarys_spelling_leads_to_ours(formulas, keywords, spelling):
    with pytest.raises((pg.DataError, pg.ModelError), match=spelling):
        pg.GLM(*formulas, **{"family": "gaussian"} | keywords).prior_summary(CLEAN)


def test_fits_that_are_not_in_a_list_are_told_to_be():
    with pytest.raises(pg.ModelError, match="in one list"):
        pg.compare(fitted_example("poisson"), fitted_example("poisson"))


@pytest.mark.parametrize("right", ["x + known", "known + x"])
def test_a_column_with_a_fixed_slope_is_collinear_with_nothing(right):
    x, noise = np.random.default_rng(9).normal(size=(2, 60))
    data = {"x": x, "known": x, "y": 2 * x + 0.3 * noise}
    model = pg.GLM(f"y ~ {right}", family="gaussian", priors={"known": Constant(1)})
    slope = model.fit(data, seed=1).summary().loc["x"]
    assert slope["mean"] == pytest.approx(np.polyfit(x, data["y"], 1)[0] - 1, abs=slope["sd"] / 5)
    with pytest.raises(pg.DataError, match="collinear"):
        model.update(priors={"known": Normal(1, 1)}).fit(data)
