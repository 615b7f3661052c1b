"""Formulas mean what they mean in R, and reach nothing but the table."""

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of

import pymc_glms as pg

rng = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=60),
        "a": rng.uniform(1, 2, 60),
        "b": rng.uniform(1, 2, 60),
        "f": np.tile(list("qpr"), 20),
        "g": np.tile(list("uv"), 30),
        "k": np.tile([10, 2, 2, 1], 15),
    }
)
a, b = DATA["a"], DATA["b"]


def bound(formula, data=DATA):
    model = pg.GLM(formula, family="gaussian", data=data)
    return problem_of(model)


@pytest.mark.parametrize(
    ("right", "names"),
    {
        "a*b": "Intercept a b a:b",
        "b:a + a + b": "Intercept a b b:a",
        "a + b + b:a": "Intercept a b a:b",
        "(a + b + k)^2 - a:k": "Intercept a b k a:b b:k",
        "f": "Intercept f[q] f[r]",
        "0 + f + g": "f[p] f[q] f[r] g[v]",
        "a + f - 1": "a f[p] f[q] f[r]",
        "a * f": "Intercept a f[q] f[r] a:f[q] a:f[r]",
        "g / a": "Intercept g[v] g[u]:a g[v]:a",
        "f * g": "Intercept f[q] f[r] g[v] f[q]:g[v] f[r]:g[v]",
        "g + g:f": "Intercept g[v] g[u]:f[q] g[u]:f[r] g[v]:f[q] g[v]:f[r]",
        "0 + g:f": "g[u]:f[p] g[u]:f[q] g[u]:f[r] g[v]:f[p] g[v]:f[q] g[v]:f[r]",
        "C(k)": "Intercept C(k)[2] C(k)[10]",
        ". - k - f": "Intercept a b g[v]",
        ". + offset(log(a)) + (1 | f)": "Intercept b g[v] k sd_f_Intercept",
        "I((a+b)*a) + I(a+b*a)": "Intercept I((a+b)*a) I(a+b*a)",
        "(a | g)": "Intercept sd_g_Intercept sd_g_a cor_g_Intercept_a",
        "(1 | g) + (0 + a | g)": "Intercept sd_g_Intercept sd_g_a",
        "(1 + a || g)": "Intercept sd_g_Intercept sd_g_a",
        "(1 + f || g)": "Intercept sd_g_Intercept sd_g_f[q] sd_g_f[r]",
        "(. - k - f - g)^2": "Intercept a b a:b",
        "(. - k - f - g) * a": "Intercept a b a:b",
        "(0 + f):a": "f[p]:a f[q]:a f[r]:a",
        "(a - 1)": "a",
        "a %in% g": "Intercept a:g[u] a:g[v]",
        "(a + b + k)^10": "Intercept a b k a:b a:k b:k a:b:k",
        "I(a>1.5):b": "Intercept I(a>1.5)[False]:b I(a>1.5)[True]:b",
        "factor(k)": "Intercept factor(k)[2] factor(k)[10]",
        "C(f, ref = 'q')": "Intercept C(f)[p] C(f)[r]",
        "0 + Intercept + a": "Intercept a",
        "poly(a, 2) + ns(b, df = 2)": "Intercept poly(a)[1] poly(a)[2] ns(b)[1] ns(b)[2]",
        "(1 | g/f)": "Intercept sd_g_Intercept sd_g:f_Intercept",
    }.items(),
)
def test_terms(right, names):
    found = bound(f"y ~ {right}").prior_table().index.drop("sigma")
    assert list(found) == names.split()


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(-a**2)", -(a**2)),
        ("I(-a^2 + 2^-b)", -(a**2) + 2**-b),
        ("I(a/100)", a / 100),
        ("I(1e-3*a)", a / 1000),
        ("log(a + 1)", np.log1p(a)),
        ("center(sqrt(a))", np.sqrt(a) - np.sqrt(a).mean()),
        ("scale(a)", (a - a.mean()) / a.std()),
        ("I(a > 1.5)", a > 1.5),
        ("I(f == 'q')", DATA["f"] == "q"),
        ("I(a * (g != 'u'))", a * (DATA["g"] == "v")),
    ],
)
def test_values(term, values):
    np.testing.assert_allclose(bound(f"y ~ {term}").rows["mu.design"][:, 1], values)


def test_offsets_add_up():
    np.testing.assert_allclose(
        bound("y ~ offset(log(a)) + offset(-b)").rows["mu.offset"], np.log(a) - b
    )


def test_a_declared_order_sets_the_baseline_and_unseen_levels_go():
    declared = DATA.assign(f=pd.Categorical(DATA["f"], ["never", "r", "q", "p"]))
    assert bound("y ~ f", declared).layout.names[:3] == ["Intercept", "f[q]", "f[p]"]


@pytest.mark.parametrize(
    ("formula", "message"),
    {
        "y ~ a | g": r"\(1 \| g\)",
        "y | trials(k) ~ a": "has no trials",
        "cbind(y, k) ~ a": "one response column",
        "y ~ Surv(a, k)": "whole response",
        "censored(y, k) ~ a": r"cens\(",
        "weighted(y, k) ~ a": r"weights\(",
        "y ~ relevel(f, 'q')": "ref =",
        "y ~ a + a^2": r"I\(a\^2\)",
        "y ~ a^100000000": r"I\(",
        "y ~ " + "(" * 1200 + "a" + ")" * 1200: "nested",
        "y ~ s(a):f": "stand alone",
        "y ~ cs(a)": "'sratio'",
        "y ~ by_category(a)": "'categorical'",
        "y ~ np.tan(a)": "only these functions.*log1p",
        "y ~ I(a.__class__)": "no attributes",
        "y ~ I(a.real)": "no attributes",
        "y ~ I((a).real)": "no attributes",
        "y ~ I(a[0])": "only these functions",
        "y ~ I(print('x'))": "Unknown function print",
        "y ~ I([a for a in b])": "only these functions",
        "y ~ I((lambda: a)())": "only these functions",
        "y ~ {a + 1": "never closed",
        "y ~ log(a, 2)": "one argument",
        "y ~ log(a": "never closed",
        "y ~ a +": "out of place",
        "y ~ a b": "out of place",
        "y ~ 2 * a": "I\\(|out of place",
        "y ~ a:offset(b)": "part of an interaction",
        "y ~ a - offset(b)": "cannot be subtracted",
        "y ~ (1 | )": "brackets of its own",
        "y ~ 0": "no terms",
        "y ~ y": "cannot also be a predictor",
        "y": "not a formula",
        "y ~ a ~ b": "not a formula",
        "c(y, a) ~ b": "one response column",
        "p(y, k) ~ b": "has no trials",
        "y ~ " + "*".join(f"x{i}" for i in range(40)): "limit",
        "y ~ (" + "+".join(f"x{i}" for i in range(40)) + ")^20": "limit",
    }.items(),
    ids=lambda value: value[:30],
)
def test_refused(formula, message):
    with pytest.raises(pg.ModelError, match=message):
        bound(formula)


@pytest.mark.parametrize(
    ("term", "message"),
    [("s(x, k = 5, k = 9)", "gives k twice"), ("ar(x, g, 1, TRUE, -2)", "step must be a positive")],
)
def test_no_argument_is_ignored(term, message):
    with pytest.raises(pg.ModelError, match=message):
        pg.GLM(f"y ~ {term}", family="gaussian")
