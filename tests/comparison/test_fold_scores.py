"""A held-out row's score, and how many draws it rests on."""

import numpy as np

from pymc_glms.comparison.kfold import _score


def test_the_effective_draws_are_those_that_carry_the_mean():
    """In the first row four draws of a hundred have all the density, and in the second all do."""
    logp = np.column_stack([np.where(np.arange(100) < 4, -1.0, -900), np.full(100, -3.0)])
    np.testing.assert_allclose(_score(logp), [[np.log(0.04) - 1, -3], [4, 100]])
