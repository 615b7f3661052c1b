"""Pairs of levels, hypotheses and labelled ratios, against direct computation from the draws."""

import numpy as np
import pytest
from helpers import example, flat
from made_up import columns_of, made_up

import pymc_glms as pg


@pytest.fixture(scope="module")
def fit():
    centres = {"f[b]": 1.0, "f[c]": 1.02, "u": -0.3}
    return made_up(example("poisson", "f + u + h + log(t) + f:u + (1 | g)"), centres)


def test_every_pair_of_levels(fit):
    ours = fit.average_effect("f", "pairwise", kind="ratio", summary=False)
    a, b, c = (flat(fit.expected(fit.data.assign(f=x))).mean(axis=1) for x in "abc")
    assert list(ours["effect"].values) == ["f: b / a", "f: c / a", "f: c / b"]
    np.testing.assert_allclose(flat(ours), np.column_stack([b / a, c / a, c / b]))
    assert list(fit.average_effect("h", "pairwise").index[2:4]) == ["h: 3 - 0", "h: 2 - 1"]
    with pytest.raises(pg.ModelError, match=r"80 values. Choose two"):
        fit.average_effect("u", "pairwise")


def test_hypotheses_are_arithmetic_on_the_draws(fit):
    b = {name: x[:, 0] for name, x in columns_of(fit).items()}
    expected = {
        "f[c] > `f[b]`": (b["f[c]"] - b["f[b]"], np.mean(b["f[c]"] > b["f[b]"])),
        "-u^2 <= -0.09": (0.09 - b["u"] ** 2, np.mean(b["u"] <= -0.3)),
        "exp(-Intercept / `log(t)`)": (np.exp(-b["Intercept"] / b["log(t)"]), np.nan),
        "f[b]:u + r_g[g1,Intercept] = 1e0": (b["f[b]:u"] + b["r_g[g1,Intercept]"] - 1, np.nan),
    }
    table = fit.hypothesis(*expected, prob=0.8)
    theirs = pg.summarize({text: draws for text, (draws, _) in expected.items()}, 0.8)
    assert table.index.equals(theirs.index)
    np.testing.assert_allclose(table, theirs.assign(probability=[p for _, p in expected.values()]))
    assert 0.2 < table["probability"].iloc[0] < 0.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intercept > 0", "Did you mean 'Intercept'"),
        ("log(t) > 0", "backticks"),
        ("log(u)", "not a finite number in 60 of the 60"),
        ("scale(u)", "centres or scales"),
        ("poly(u, 2)", "arithmetic"),
        ("u == 'a'", "is a number"),
        ("print(u)", "Unknown function"),
        ("u.__class__", "Cannot read"),
        ("0 < u < 1", "Multiply them"),
        ("(u > 0) & (u < 1)", "Multiply them"),
        (["u > 0"], "as text"),
    ],
)
def test_a_hypothesis_that_is_no_arithmetic_is_refused(fit, text, message):
    with pytest.raises(pg.ModelError, match=message):
        fit.hypothesis(text)


@pytest.mark.parametrize(
    ("family", "formulas", "keywords", "heading"),
    [
        ("weibull", (), {}, "time ratio"),
        ("exponential", (), {}, "time ratio"),
        ("lognormal", (), {"after": "cens(c)"}, "time ratio"),
        ("lognormal", ("sigma ~ u",), {}, "ratio of medians; sigma: ratio"),
        ("gamma", (), {}, "ratio of means"),
        ("zero_inflated_poisson", ("zi ~ u",), {}, "rate ratio; zi: odds ratio"),
        ("bernoulli", (), {}, "odds ratio"),
        ("bernoulli", (), {"link": "log"}, "risk ratio"),
        ("binomial", (), {"link": "log"}, "risk ratio"),
        ("binomial", (), {"link": "cloglog"}, "hazard ratio"),
        ("gaussian", (), {"after": "se(t)"}, "exp(y)"),
    ],
)
def test_ratios_say_what_they_are(family, formulas, keywords, heading):
    fit = made_up(example(family, "u", *formulas, **keywords))
    table = fit.summary(exp=True)
    assert str(table[["median"]]).splitlines()[0].removesuffix("median").strip() == heading
    assert table.loc["u", "mean"] == pytest.approx(np.exp(fit.draws()["u"]).mean())


@pytest.mark.parametrize(("log", "base"), [("log", np.e), ("log2", 2), ("log10", 10)])
def test_a_logged_outcome_gives_ratios_of_the_outcome_itself(log, base):
    fit = made_up(pg.GLM(f"{log}(t) ~ u", family="gaussian", data=example("gaussian").data))
    table = fit.summary(exp=True)
    assert table.columns.name == "ratio of geometric means"
    np.testing.assert_allclose(table["mean"], (base ** fit.draws()[["Intercept", "u"]]).mean())
    with pytest.raises(pg.ModelError, match="ratio of logs"):
        fit.average_effect("u", (0, 1), kind="ratio")


@pytest.mark.parametrize(
    ("family", "formulas", "keywords"),
    [("weibull", ["shape ~ 1"], {}), ("bernoulli", [], {"link": "cloglog"})],
)
def test_a_hazard_ratio_is_the_ratio_of_cumulative_hazards(family, formulas, keywords):
    fit = made_up(example(family, "u", *formulas, **keywords))
    if family == "weibull":
        surviving = flat(fit.survival(1.0, at={"u": [0, 1]}, summary=False))[..., 0]
    else:
        surviving = 1 - flat(fit.expected({"u": [0, 1]}))
    low, high = np.log(surviving).T
    assert fit.hazard_ratios()["mean"].to_dict() == {"u": pytest.approx(np.mean(high / low))}


@pytest.mark.parametrize(
    ("marks", "line"),
    [
        ([0, 1, 1, 1], "1 exact (c = 0), 3 censored on the right (c = 1)"),
        ([False, False, True, False], "3 exact (c = False), 1 censored on the right (c = True)"),
        (
            ["left", "right", "left", "right"],
            "0 exact, 2 censored on the right (c = right), 2 censored on the left (c = left)",
        ),
    ],
)
def test_a_printed_fit_says_which_code_is_censored(marks, line):
    data = {"y": [1.0, 2, 3, 4], "c": marks}
    assert f"Outcome: {line}\n" in str(
        made_up(pg.GLM("y | cens(c) ~ 1", family="gamma", data=data))
    )


def test_a_printed_fit_names_the_codes_of_the_column_itself():
    data = {"y": [1.0, 2, 3], "status": [2, 1, 2]}
    printed = str(made_up(pg.GLM("y | cens(status == 1) ~ 1", family="gamma", data=data)))
    assert "2 exact (status = 2), 1 censored on the right (status = 1)" in printed
