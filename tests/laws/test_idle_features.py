"""Law 3. A feature that does nothing changes nothing."""

from answers import BY_ROW, QUESTIONS, assert_same_answers
from cases import (
    SERIES,
    SMALL,
    UNCENTRED,
    addition,
    for_cases,
    is_possible,
    made_up_fit,
    prior,
    term,
)
from densities import first_draws, log_density, source_of, terms_of
from numpy.testing import assert_allclose

from pymc_glms.priors import LKJ, Constant


def with_idle_features(case):
    """The model with every idle feature that it lacks and can take."""
    support = case.family.support
    lowest, highest = max(support.lower, -1e100), min(support.upper, 1e100)
    idle = {
        "weights": addition("weights(one)"),
        "cens": addition("cens(zero)"),
        "trunc": addition(f"trunc(lb = {lowest}, ub = {1e12 if support.discrete else highest})"),
        "offset": term("offset(zero)"),
        "own priors": prior("the default for correlations", cor=LKJ(2)),
    }
    if case.has("mi("):  # With a bound, a gap can need a parameter that it otherwise does not.
        del idle["trunc"]
    for name, feature in idle.items():
        if not case.has(name) and is_possible([*case.features, feature]):
            case = case.plus(feature)
    return case.on(case.table.assign(one=1, zero=0))


@for_cases(quick=6, most=20)
def test_idle_features_change_no_answer(case):
    names = [name for name in QUESTIONS if name != "observed statistics"]  # "check" has them.
    assert_same_answers(case.fit, made_up_fit(with_idle_features(case)), names)


@for_cases(
    lambda case: case.has("unweighted") and case.has("uncensored", "unbounded"), quick=3, most=10
)
def test_idle_features_change_no_density(case):
    model, draws = with_idle_features(case), first_draws(case.fit)
    plain = log_density(case.built, draws)
    for built in (model.build(), source_of(model)(model.data)):
        assert_allclose(log_density(built, draws), plain, rtol=1e-7)


@for_cases(lambda case: case.has(*SERIES), quick=2, most=6)
def test_correlations_of_zero_are_the_independent_model(case):
    independent = case.without(*SERIES)
    model = case.model.update(priors={"ar" if case.has("ar(") else "cortime": Constant(0)})
    names = [*BY_ROW, "waic", "loo", "r2", "average_prediction", "average_effect", "survival"]
    assert_same_answers(independent.fit, made_up_fit(model), names)
    draws = first_draws(independent.fit)
    for built in (model.build(), source_of(model)(model.data)):
        assert_allclose(log_density(built, draws), log_density(independent.built, draws))


@for_cases(lambda case: case.has("mi("), quick=2, most=8)
def test_with_nothing_missing_mi_is_the_plain_column(case):
    """The outcome and the slope have the same density. `test_whole_fits` compares posteriors."""
    case = case.with_default_priors().without("mi(", "uncentred")
    case = case.plus(prior("given slopes", slopes=SMALL), UNCENTRED)
    table = case.table.fillna({"gappy": 0.5})
    models = [case.plus(term(text)).on(table) for text in ("mi(gappy)", "gappy")]
    draws = first_draws(made_up_fit(models[0]))
    draws["gappy"] = draws["mi(gappy)"]
    imputing, plain = (terms_of(model.build(), draws) for model in models)
    assert_allclose(imputing["y"], plain["y"])
    assert_allclose(imputing["mi(gappy)"], plain["gappy"])
