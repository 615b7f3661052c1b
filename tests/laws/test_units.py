"""Law 4. Under default priors, units, shifts, order and rounding noise change nothing.

Made-up draws follow from the priors alone. So two fits agree only if their priors do.
"""

import numpy as np
from answers import BY_ROW, assert_same_answers
from cases import for_cases, made_up_fit
from helpers import example

from pymc_glms.priors import Horseshoe

NUMERIC_BY = "s(s_number, by = s_number_mid"
LIMITS = ["until", "least", "most", "entry"]
UNITLESS = ["residuals", "r2", "survival"]
IN_UNITS = ["expected", "average_prediction", "average_effect", "contrast", "population"]


def measurements(table):
    """The predictors that have units."""
    return ["x", "u", "z", "curved", "gappy", *table.filter(like="_number")]


@for_cases(quick=6, most=24)
def test_the_predictors_units_and_the_order_of_the_rows(case):
    case, order = case.with_default_priors(), np.random.default_rng(1).permutation(len(case.table))
    table = case.table.iloc[order].copy()
    for name in [*measurements(table), "gappy_error"]:
        table[name] *= 1e4 if name in ("x", "curved") else 3e-5
    if case.link.name == "log" and not case.has("0"):
        table["exposure"] *= 365

    def converted(name, value):
        if name in BY_ROW:
            return value[..., order]
        return value / 1e4 if name == "average_effect" else value

    names = [*UNITLESS, *IN_UNITS, "log_likelihood", "loo", "observed statistics"]
    assert_same_answers(case.fit, made_up_fit(case.on(table)), names, converted)


@for_cases(quick=5, most=20)
def test_the_predictors_origins(case):
    # With these, the model itself says that something is special where a column is zero.
    case = case.with_default_priors().without("0", "uncentred", "(0 + x", NUMERIC_BY)
    table = case.table
    table[["x", "z", "curved", "s_number", "s_number_mid"]] += 2000
    names = ["log_likelihood", "average_effect", "population"]
    assert_same_answers(case.fit, made_up_fit(case.on(table)), names, rtol=1e-5)


@for_cases(
    lambda case: not case.family.support.discrete and case.family.support.upper == np.inf,
    quick=4,
    most=14,
)
def test_the_outcomes_unit_and_origin(case):
    case = case.with_default_priors().without("0", "offset")
    table, support = case.table, case.family.support
    shift = 5e5 if case.link.name == "identity" and support.lower < 0 else 0
    has_density = (table["y"].to_numpy() > support.lower) & (case.censoring == "none")
    table["error"] *= 1000
    table[["y", *LIMITS]] = 1000 * table[["y", *LIMITS]] + shift

    def converted(name, value):
        if name == "log_likelihood":
            return value - np.log(1000) * case.weights * has_density
        if name == "average_prediction":
            return 1000 * value + [shift, 0]
        if name in IN_UNITS:
            return 1000 * value + shift * (name in ("expected", "population"))
        return value

    names = [*UNITLESS, *IN_UNITS, "log_likelihood"]
    assert_same_answers(case.fit, made_up_fit(case.on(table)), names, converted)


@for_cases(quick=5, most=20)
def test_rounding_noise(case):
    """Most values are tied, as in a designed experiment, and then differ in their last bits."""
    case, rng = case.with_default_priors(), np.random.default_rng(1)
    table = case.table
    names = measurements(table)
    table[names] = 0.3 * np.round(3 * table[names])
    table["x"] = rng.choice([0, 0.3, 0.6, 1.2], len(table), p=[0.1, 0.7, 0.1, 0.1])
    noisy = table.copy()
    noisy[names] += 2e-16 * rng.integers(-1, 2, table[names].shape)
    fits = (made_up_fit(case.on(x)) for x in (table, noisy))
    assert_same_answers(*fits, ["draws", "average_effect"], rtol=1e-5)


def test_the_default_horseshoe_has_no_unit():
    model = example("gaussian", "x + u + f", priors={"slopes": Horseshoe()})
    moved = model.update(data=model.data.assign(y=lambda x: 1000 * x["y"], u=lambda x: x["u"] / 50))
    fits = map(made_up_fit, (model, moved))
    assert_same_answers(*fits, ["expected"], lambda _, value: 1000 * value)
