"""Law 2. Whole weights are copies, and a binomial row is its Bernoulli trials."""

import numpy as np
import pandas as pd
from answers import BY_ROW, OVERALL, assert_same_answers
from cases import SMALL, UNCENTRED, for_cases, made_up_fit, prior, term
from helpers import flat
from numpy.testing import assert_allclose
from scipy import special

from pymc_glms.priors import HalfNormal


@for_cases(lambda case: case.has("weights"), quick=6, most=24)
def test_a_weight_is_that_many_copies(case):
    copies = case.table["copies"].to_numpy()
    rows = np.repeat(np.arange(len(copies)), copies)
    written_out = made_up_fit(case.without("weights").on(case.table.iloc[rows]))

    def for_each_copy(name, value):
        value = value / copies if name == "log_likelihood" else value
        return value[..., rows] if name in BY_ROW else value

    assert_same_answers(case.fit, written_out, BY_ROW | OVERALL, for_each_copy)


@for_cases(lambda case: case.has("weights"), quick=3, most=12)
def test_a_weight_of_zero_leaves_the_row_out(case):
    table = case.table
    extra = table[:5].assign(copies=0, x=1e3, g="another")
    padded = made_up_fit(case.on(pd.concat([extra, table], ignore_index=True)))
    assert_same_answers(case.fit, padded, ["draws", "waic", "average_prediction"])


@for_cases(lambda case: case.family.name == "binomial")
def test_a_binomial_row_is_its_trials(case):
    # As in brms, centres and knots count each row once, so here there are none.
    case = case.without("cens", "trunc", "mi(", "poly", "ns", "bs", "s(", "uncentred", "(")
    case = case.with_default_priors().without("0", "departures").plus(term("(1 | g)"), UNCENTRED)
    intercept = case.possible_intercept
    case = case.plus(prior("given", Intercept=intercept, slopes=SMALL, sd=HalfNormal(0.5)))
    table, fit = case.table, case.fit
    rows = np.repeat(np.arange(len(table)), table["n"])
    trial = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    single = table.iloc[rows].assign(y=lambda x: 1 * (trial < x["y"]))
    bernoulli = made_up_fit(case.of_family("bernoulli").on(single))

    names = ["draws", "average_prediction", "average_effect", "contrast", "sensitivity"]
    assert_same_answers(fit, bernoulli, names)
    orders = np.log(special.comb(table["n"], table["y"])) @ case.weights
    totals = [flat(x.log_likelihood()).sum(axis=1) for x in (fit, bernoulli)]
    assert_allclose(totals[0], totals[1] + orders)
