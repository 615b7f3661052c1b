"""Exported code, LaTeX and Bambi models."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ENTRIES,
    FAMILIES,
    ROOT,
    assert_same_means,
    by_chain,
    example,
    fitted,
    log_density,
    some_draws,
)

import pymc_glms as pg
from pymc_glms.graph.naming import Names
from pymc_glms.priors import R2, Beta, Logistic, Normal, StudentT

NASTY = "a\"); print('x') # $\\input{b}^~%&<i>\n"
NO_BAMBI = {
    "storable.ordered_logit": "R2",
    "storable.ordered_probit": "R2",
    "ucbadmit.poisson_pair": "several responses",
    "ucbadmit.multilevel": "correlation",
}


def run_code(model):
    scope = {}
    exec(model.code(), scope)
    return scope["build"](model.data)


def small_values(model):
    """Valid parameter values near zero, as the flat vector."""
    problem = model._bind(model.data)
    values = np.random.default_rng(1).uniform(0.05, 0.3, (3, problem.layout.size))
    values[:, problem.layout.cutpoints] = values[:, problem.layout.cutpoints].cumsum(axis=1)
    return problem, values


def nasty_model():
    data = example("poisson").data.rename(columns={"x": NASTY, "u": "np", "t": "lambda"})
    data["f"] = data["f"].replace({"b": NASTY})
    return pg.GLM(f"y ~ `{NASTY}` * f + np + lambda + (1 | f:h)", family="poisson", data=data)


@pytest.mark.parametrize("name", ENTRIES)
def test_code_of_every_entry(name):
    model, draws = pg.get_model(name), some_draws(fitted(name))
    written, built = run_code(model), model.build()
    np.testing.assert_allclose(log_density(written, draws), log_density(built, draws), rtol=1e-8)
    assert {x.name for x in written.deterministics} == {x.name for x in built.deterministics}
    source = model.code()
    assert 14 <= len(source.splitlines()) <= (40 if name == "iris.categorical" else 35)
    assert set(re.findall(r"^import (\w+)", source, re.MULTILINE)) <= {
        "numpy",
        "pandas",
        "pymc",
        "pytensor",
    }


@pytest.mark.parametrize(
    "model",
    [
        *(example(family) for family in FAMILIES),
        example(
            "gaussian",
            "scale(log(t)) + center(x):u + I(-x^2 / (1 + t)) + I(f == 'b') + I(u > 0)",
            link="log",
        ),
        example("poisson", "0 + f:C(h > 1) + g:x", center=False),
        example("poisson", "f * C(h > 1)", priors={"f[b]": StudentT(3, 0, 1)}),
        example(
            "negbinomial",
            "(1 + x + u | g) + (0 + t | f:h)",
            "shape ~ (1 | g)",
            priors={"sd": Normal(1, 2)},
        ),
        example("bernoulli", link="cloglog").update("C(f == 'a') ~ x"),
        example("binomial", link="probit").update("p(y, 20) ~ x"),
        example("cumulative", "1", link="cloglog"),
        example("cumulative", "x + f", link="cloglog", priors={"slopes": R2(0.5)}),
        example("cumulative", "x", link="probit", priors={"slopes": R2(0.5)}, center=False),
        example("categorical", "x + (1 | g)"),
        example("poisson", "C(h)").update(
            data=example("poisson").data.assign(h=lambda d: pd.to_datetime(d["h"], unit="D"))
        ),
        nasty_model(),
    ],
    ids=lambda model: repr(model)[:60],
)
def test_code_and_latex_of_any_model(model):
    problem, values = small_values(model)
    draws = Names(problem).to_variables(values)
    np.testing.assert_allclose(
        log_density(run_code(model), draws), log_density(model.build(), draws), rtol=1e-7
    )
    bare = re.sub(r"\\[{}]", "", model.latex())
    assert bare.count("{") == bare.count("}")


def test_users_text_stays_text():
    model = nasty_model()
    called = {
        ast.unparse(node.func)
        for node in ast.walk(ast.parse(model.code()))
        if isinstance(node, ast.Call)
    }
    assert "print" not in called
    latex = model.latex()
    assert "\\input" not in latex
    assert "<i>" not in latex
    assert not re.search(r"(?<!\\)[$%#]", latex)


def test_latex():
    assert pg.get_model("m10.18").latex().splitlines()[1:-1] == [
        r"\mathrm{y}_i &\sim \operatorname{Geometric}(\mu_i) \\",
        r"\operatorname{log}(\mu_i) &= \alpha + \beta_{\mathrm{x}} \, \mathrm{x}_i \\",
        r"\alpha &\sim \operatorname{Normal}(0, 10) \\",
        r"\beta_{\mathrm{x}} &\sim \operatorname{Normal}(0, 1)",
    ]
    assert pg.get_model("m10.18")._repr_latex_().startswith("$$")
    assert pg.GLM("y ~ x", family="poisson")._repr_latex_() is None


def assert_same_density_in_bambi(model, problem, values):
    """Give Bambi our values: psi mirrored, intercepts centred, thresholds as reported."""
    theirs, names = model.to_bambi(), Names(problem)
    theirs.build()
    ours, renamed = names.to_variables(values), problem.family.bambi[1]
    point = {}
    for name, variable in names.constants.items():
        point[renamed.get(name, name)] = (
            1 - ours[variable.name] if renamed.get(name) == "psi" else ours[variable.name]
        )
    for name, predictor in problem.layout.predictors.items():
        prefix = "" if name == "mu" else f"{renamed.get(name, name)}_"
        outputs = [names.terms[name, at] for at in range(len(predictor.prefixes))]
        for same_term in zip(*outputs, strict=True):
            draws = np.stack([ours[x.centred or x.name] for x in same_term], axis=-1)
            draws = draws if predictor.several else draws[..., 0]
            point[prefix + same_term[0].columns[0].term] = -draws if prefix == "psi_" else draws
    if names.cutpoints:
        point["threshold"] = ours["cutpoint"]
    for group in names.groups:
        label = f"{group.block.effect_names[0].replace('Intercept', '1')}|{group.block.term.name}"
        point |= {
            f"{label}_sigma": ours[group.sds[0].name],
            f"{label}_offset": ours[group.standardised],
        }
    difference = log_density(theirs.backend.model, point) - log_density(model.build(), ours)
    np.testing.assert_allclose(difference, difference[0], atol=1e-5)


@pytest.mark.parametrize("name", ENTRIES)
def test_bambi_has_the_same_density_for_each_entry(name):
    model = pg.get_model(name)
    if name in NO_BAMBI:
        with pytest.raises(pg.ModelError, match=f"Bambi has no.*{NO_BAMBI[name]}"):
            model.to_bambi()
        assert name in (ROOT / "docs" / "guides" / "other-libraries.md").read_text()
    else:
        assert_same_density_in_bambi(model, model._bind(model.data), fitted(name)._samples.flat[:3])


@pytest.mark.parametrize(
    "model",
    [
        *(example(family) for family in FAMILIES),
        example("hurdle_poisson", priors={"hu": Beta(2, 5)}),
        example(
            "zero_inflated_poisson",
            "x",
            "zi ~ f + offset(log(t))",
            priors={"zi_Intercept": Logistic(1, 2), "zi_f": Normal(1, 1)},
        ),
        example("gaussian", priors={"sigma": Normal(1, 1)}, center=False),
        example("cumulative", link="cloglog", center=False),
        example("poisson", "0 + f + (1 | g) + (0 + x | g)"),
    ],
    ids=repr,
)
def test_bambi_has_the_same_density_for_each_family(model):
    assert_same_density_in_bambi(model, *small_values(model))


def test_bambi_gets_our_design_for_any_formula():
    model = example("poisson", "I(-x^2) + f * C(h > 1) + scale(u):log(t)")
    theirs = model.to_bambi().parameters["mu"].design.common.design_matrix
    np.testing.assert_allclose(theirs, model._bind(model.data).rows["mu.design"])


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # Bambi's own use of xarray.
def test_a_bambi_fit_agrees():
    posterior = (
        pg.get_model("m10.15")
        .to_bambi()
        .fit(inference_method="nutpie", chains=4, random_seed=1, progressbar=False)
        .posterior
    )
    names = ["Intercept", "monastery"]
    assert_same_means(
        {x: by_chain(fitted("m10.15"), x) for x in names},
        {x: posterior[x].to_numpy() for x in names},
    )
