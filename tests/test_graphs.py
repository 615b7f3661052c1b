"""Graphs that NumPy evaluates, for many draws and on several threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytensor.tensor as pt
import pytest
from pytensor.conditional.op import ifelse
from scipy import special

from pymc_glms._support.graphs import Evaluator, for_many_draws


def test_threads_can_share_a_graph_that_loops_over_the_draws():
    x = pt.tensor(dtype="float64", shape=(3,))
    function = for_many_draws([x], [], [pt.concatenate([[0], pt.sort(x)])])
    batches = np.random.default_rng(1).normal(size=(8, 2000, 3))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = [result for (result,) in pool.map(function, batches)]
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(results, np.insert(np.sort(batches), 0, 0, axis=-1))


def test_threads_can_share_a_graph_with_an_inner_graph():
    x = pt.dvector()
    function = Evaluator([x], [pt.logaddexp(x, 2 * x)])
    batches = np.random.default_rng(1).normal(size=(64, 20_000))
    with ThreadPoolExecutor(4) as pool:
        results = [result for (result,) in pool.map(function, batches)]
    np.testing.assert_allclose(results, np.logaddexp(batches, 2 * batches))


@pytest.mark.parametrize(
    ("naive", "exact"),
    [
        (lambda x: pt.log1p(pt.exp(x)), lambda x: np.logaddexp(0, x)),
        (lambda x: pt.log(1 + pt.exp(x)), lambda x: np.logaddexp(0, x)),
        (lambda x: pt.exp(x) / (1 + pt.exp(x)), special.expit),
        (lambda x: pt.log(pt.sigmoid(x)), special.log_expit),
        (lambda x: pt.log(1 - pt.sigmoid(x)), lambda x: special.log_expit(-x)),
        (lambda x: pt.log(pt.exp(x) + pt.exp(2 * x)), lambda x: np.logaddexp(x, 2 * x)),
        (lambda x: pt.log(pt.special.softmax(x)), lambda x: special.log_softmax(x, axis=1)),
        (lambda x: pt.log(pt.exp(x).sum()), lambda x: special.logsumexp(x, axis=1)),
    ],
)
def test_a_naive_formula_does_not_overflow(naive, exact):
    x, draws = pt.dvector(), np.array([[-900.0, 0.5], [2.0, 900.0]])
    np.testing.assert_allclose(for_many_draws([x], [], [naive(x)])(draws)[0], exact(draws))


def test_each_draw_takes_its_own_branch():
    sign, x = pt.dscalar(), pt.as_tensor([1.0, 2.0, 3.0])
    (found,) = for_many_draws([sign], [], [ifelse(sign > 0, x, sign * x)])(np.array([5.0, -2.0]))
    np.testing.assert_array_equal(found, [[1, 2, 3], [-2, -4, -6]])


@pytest.mark.parametrize(
    "values", [np.r_[-np.inf, -800:800:0.37, np.inf, np.nan], np.arange(3, dtype="uint32"), 0.5]
)
def test_a_sigmoid_is_exact_in_both_tails(values):
    values = np.asarray(values)
    x = pt.as_tensor(values).type()
    (found,) = Evaluator([x], [pt.sigmoid(x)])(values)
    np.testing.assert_allclose(found, special.expit(values), rtol=1e-15, atol=1e-322)
