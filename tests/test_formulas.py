"""Formulas mean what they mean in R, and reach nothing but the table."""

import numpy as np
import pandas as pd
import pytest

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
    return model._bind(model.data)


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
        ("a:I(g != 'u')", a * (DATA["g"] == "v")),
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
        "y | trials(k) ~ a": r"p\(successes, trials\)",
        "cbind(y, k) ~ a": r"p\(successes, trials\)",
        "y ~ factor(k)": r"Write C\(x\)",
        "y ~ np.log(a)": "only these functions.*log1p",
        "y ~ I(a.__class__)": "no attributes",
        "y ~ I(a.real)": "no attributes",
        "y ~ I((a).real)": "no attributes",
        "y ~ I(a[0])": "only these functions",
        "y ~ I(print('x'))": "Unknown function print",
        "y ~ I([a for a in b])": "only these functions",
        "y ~ I((lambda: a)())": "only these functions",
        "y ~ {a + 1}": "only these functions",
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
