"""Law 9. Each linear predictor is what its formula says, as computed outside the package."""

import numpy as np
from cases import for_cases
from densities import COUNT
from helpers import flat
from numpy.testing import assert_allclose
from predictors import Predictor
from scipy import special, stats

LINKS = {
    "identity": lambda x: x,
    "log": np.log,
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda x: np.log(-np.log1p(-x)),
    "cauchit": stats.cauchy.ppf,
}


def predictors_of(case):
    """For each: the package's values as (draw, row), its right side, its prefix and category."""
    fit, family = case.fit, case.family

    def values(name):
        return flat(fit.parameter(name, case.table[case.is_certain]))[:COUNT]

    sides = dict(formula.split(" ~ ") for formula in fit.model.formulas)
    for parameter in (x for x in family.parameters[1:] if x.name in sides):
        name = parameter.name
        yield LINKS[parameter.links[0].name](values(name)), sides[name], f"{name}_", None
    right, mu = next(iter(sides.values())), values("mu")
    if family.has_baseline:
        baseline, *others = fit.parameter("mu")["category"].to_numpy()
        for at, label in enumerate(others, 1):
            yield np.log(mu[..., at] / mu[..., 0]), right, f"mu_{label}_", (baseline, label)
        return
    eta = mu if family.parameters[0].latent else LINKS[case.link.name](mu)
    if case.has("non-linear"):
        b = fit.draws()[["b_Intercept"]][:COUNT]
        bend = np.exp(b.to_numpy()) * np.tanh(case.table["z"].to_numpy()[case.is_certain]) / 20
        assert_allclose(eta, values("a") + bend, atol=1e-6)
        yield values("a"), sides["a"], "a_", None
    elif case.has("c(y, v)"):
        yield from ((eta[..., at], right, f"{name}_", None) for at, name in enumerate("yv"))
    else:
        yield eta, right, "", None


@for_cases()
def test_the_linear_predictor_is_the_formulas(case):
    draws, rows = case.fit.draws(group_effects=True)[:COUNT], case.is_certain
    for ours, right, prefix, category in predictors_of(case):
        outside = Predictor(case.table, case.weights.astype(int), draws, prefix, category)
        rest = (ours - outside.of(right)[:, rows]).T
        if outside.unnamed:
            columns = np.hstack(outside.unnamed)[rows]
            rest -= columns @ np.linalg.lstsq(columns, rest, rcond=1e-9)[0]
        assert np.ptp(ours, axis=1).min() > 1e-4  # Or the next line could hardly fail.
        assert_allclose(rest, 0, atol=1e-7, err_msg=f"{prefix} ~ {right}")
