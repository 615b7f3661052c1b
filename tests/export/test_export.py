"""Exported code, LaTeX and Bambi models."""

import ast
import math
import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from entry_fits import entry_fit
from helpers import (
    ENTRIES,
    FAMILIES,
    assert_same_means,
    assert_typesets,
    by_chain,
    example,
    fitted,
    log_density,
    plausible_values,
    problem_of,
    run_code,
    some_draws,
    variables_of,
)

import pymc_glms as pg
from pymc_glms.parts.coefficients import Coefficients
from pymc_glms.parts.cutpoints import Cutpoints
from pymc_glms.parts.family_parameters import FamilyParameter
from pymc_glms.parts.groups import GroupEffects
from pymc_glms.priors import (
    R2,
    Beta,
    Cauchy,
    Laplace,
    Logistic,
    LogNormal,
    Normal,
    StudentT,
    Truncated,
    Uniform,
)

NASTY = "a\"); print('x') # $\\input{b}^~%&<i>\n"
# What Bambi lacks, as it shows in a model's features, and as the refusal names it.
NO_BAMBI = {
    "R2": "R2",
    "Horseshoe": "horseshoe",
    "c(": "several responses",
    "varying slopes": "correlation",
    "non-linear": "non-linear",
    "se(": "standard errors",
    "by_category(": "by_category",
    **{f"{term}(": rf"{term}\(" for term in ("s", "mo", "cs", "mi", "ar", "unstr")},
    "gp(": r"(gp\(|covariance between)",
    "gr(": "covariance between",
    "Surv(": "cox",
    "Constant": "Constant",
}


def features(model):
    """What could set one model's export apart from another's. No data are read."""
    text = " ".join(model.formulas)
    patterns = {
        "groups": r"~.*\|",
        "varying slopes": r"\([^)|]*[a-z][^)|]*\|",
        "no intercept": "0 \\+",
    }
    return frozenset(
        [
            f"{model.family}/{model.link}/{len(model.formulas) > 1}",
            *re.findall(r"\w+\(", text),
            *(name for name, pattern in patterns.items() if re.search(pattern, text)),
            *(type(prior).__name__ for prior in model.priors.values()),
            *["non-linear"] * model.nonlinear,
        ]
    )


# One entry for each set of features: the books repeat most of them many times.
FORMULA_ENTRIES = sorted(
    {
        features(model): name
        for name in reversed(ENTRIES)
        if isinstance(model := pg.get_model(name), pg.GLM)
    }.values()
)


def nasty_model():
    data = example("poisson").data.rename(columns={"x": NASTY, "u": "np", "t": "lambda"})
    data["f"] = data["f"].replace({"b": NASTY})
    return pg.GLM(f"y ~ `{NASTY}` * f + np + lambda + (1 | f:h)", family="poisson", data=data)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULA_ENTRIES)
def test_code_of_every_kind_of_entry(name):
    model, draws = pg.get_model(name), some_draws(entry_fit(name))
    written, built = run_code(model), model.build()
    np.testing.assert_allclose(log_density(written, draws), log_density(built, draws), rtol=1e-8)
    assert {x.name for x in written.deterministics} == {x.name for x in built.deterministics}
    source = model.code()
    is_long = len(draws) > 15 or features(model) & {"s(", "bs(", "ns(", "gp(", "mi(", "Surv("}
    # Lines of numbers or of labels are data.
    lines = [x for x in source.splitlines() if re.match(' *[^ "].*[a-df-z]', x)]
    assert len(lines) <= (95 if is_long else 52)
    assert set(re.findall(r"^import (\w+)", source, re.MULTILINE)) <= {
        "numpy",
        "pandas",
        "pymc",
        "pytensor",
    }


@pytest.mark.slow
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
    draws = variables_of(problem_of(model), plausible_values(model))
    np.testing.assert_allclose(
        log_density(run_code(model), draws), log_density(model.build(), draws), rtol=1e-7
    )
    assert_typesets(model.latex())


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
    theirs = model.to_bambi()
    theirs.build()
    ours, renamed = variables_of(problem, values), problem.family.bambi[1]
    point, coefficients = {}, defaultdict(list)
    for part in problem.parts:
        if isinstance(part, FamilyParameter):
            name, draws = renamed.get(part.name, part.name), ours[part.variables[0].name]
            point[name] = 1 - draws if name == "psi" else draws
        elif isinstance(part, Coefficients):
            name = part.predictor.parameter
            prefix = "" if name == "mu" else f"{renamed.get(name, name)}_"
            sign, flat = -1 if prefix == "psi_" else 1, []
            for x in part.variables:
                flat.append(sign * ours[x.centred or x.name].reshape(len(values), -1))
            coefficients[prefix].append(np.hstack(flat))
        elif isinstance(part, Cutpoints):
            point["threshold"] = ours["cutpoint"]
        elif isinstance(part, GroupEffects):
            label = f"{part.effect_names[0].replace('Intercept', '1')}|{part.term.name}"
            point[f"{label}_sigma"] = ours[part.sd_variables[0].name]
            point[f"{label}_offset"] = ours[part.z]
    # The coefficients come in our order, under names of Bambi's. Those of mu have no prefix.
    built = theirs.backend.model
    for prefix in sorted(coefficients, reverse=True):
        rest = np.stack(coefficients[prefix], axis=-1).reshape(len(values), -1)
        for name in [x.name for x in built.free_RVs if x.name.startswith(prefix)]:
            if name not in point:
                shape = [len(built.coords[x]) for x in built.named_vars_to_dims.get(name, ())]
                own, rest = np.hsplit(rest, [math.prod(shape)])
                point[name] = own.reshape(-1, *shape)
        assert not rest.size
    difference = log_density(built, point) - log_density(model.build(), ours)
    np.testing.assert_allclose(difference, difference[0], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULA_ENTRIES)
def test_bambi_has_the_same_density_for_each_kind_of_entry(name):
    model = pg.get_model(name)
    try:
        model.to_bambi()
    except pg.ModelError as refusal:
        lacking = features(model) & NO_BAMBI.keys()
        assert any(re.search(f"Bambi has no.*{NO_BAMBI[x]}", str(refusal)) for x in lacking)
    else:
        assert_same_density_in_bambi(
            model, problem_of(model), entry_fit(name).record.samples.flat[:3]
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        *(example(family) for family in FAMILIES if pg.families.get(family).bambi),
        example("lognormal", after="cens(c)"),
        example("gaussian", after="trunc(lb = 0.1)"),
        example(
            "gaussian", priors={"x": LogNormal(0, 1), "sigma": Uniform(0, 9), "f": Cauchy(0, 1)}
        ),
        example("poisson", "x", priors={"x": Truncated(Laplace(0, 1), -1, 2)}),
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
    assert_same_density_in_bambi(model, problem_of(model), plausible_values(model))


def test_bambi_gets_our_design_for_any_formula():
    model = example("poisson", "I(-x^2) + f * C(h > 1) + scale(u):log(t)")
    theirs = model.to_bambi().parameters["mu"].design.common.design_matrix
    np.testing.assert_allclose(theirs, problem_of(model).rows["mu.design"])


@pytest.mark.slow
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


def test_code_is_the_model_that_was_fitted_for_awkward_columns():
    data = example("poisson").data.assign(
        y=lambda d: (d["y"] + 29) / 100 * 100,
        dose=lambda d: 1.0 * (d["h"] % 3),
        day=lambda d: pd.Timestamp("2020-01-01 08:30") + pd.to_timedelta(d["h"] % 2, "D"),
    )
    assert (data["y"] % 1 > 0.5).any()
    model = pg.GLM('y ~ I(dose == "1") + C(day)', family="poisson", data=data)
    draws = variables_of(problem_of(model), plausible_values(model))
    np.testing.assert_allclose(
        log_density(run_code(model), draws), log_density(model.build(), draws), rtol=1e-9
    )


def test_code_gives_each_dimension_its_own_columns_levels():
    data = pd.DataFrame({"y": [1.0, 3, 2, 5] * 2, "k": [1, 2] * 4, "g": [1, 1, 2, 2] * 2})
    scope = {}
    exec(pg.GLM("y ~ 0 + C(k) + (1 | g)", family="gaussian", data=data).code(), scope)
    coords = scope["build"](data.assign(g=range(8), k=[5, 6] * 4)).coords
    assert sorted(coords.values(), key=len)[0] == (5, 6)
    assert coords["g_level"] == tuple(range(8))


def test_latex_gives_gamma_and_beta_one_meaning():
    assert (
        r"\operatorname{Gamma}(\mathrm{shape}, \mathrm{shape} / \mu_i)" in example("gamma").latex()
    )
    assert r"{Beta}(\mu_i \, \phi, (1 - \mu_i) \, \phi)" in example("beta").latex()
