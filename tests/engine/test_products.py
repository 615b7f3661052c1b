"""A matrix times a vector as steps, in whichever form its pattern calls for."""

import numpy as np
import pytest
from scipy import sparse

from pymc_glms.engine.compiled.runner import CompiledRunner
from pymc_glms.engine.program import product_steps
from pymc_glms.engine.steps import Slot
from pymc_glms.sampling.coordinates import Coordinates

ROW, COLUMN = np.indices((60, 20))
SCATTER = np.random.default_rng(2).uniform(size=(60, 20))


@pytest.mark.parametrize(
    ("pattern", "loop"),
    [
        (SCATTER < 0.1, "sparse_product"),
        ((SCATTER < 0.9) & (abs(COLUMN - 6) <= 1), "combine_columns"),
        ((abs(ROW - 3 * COLUMN) <= 7) & (COLUMN % 3 == 0), "combine_runs"),
        (SCATTER < 0, "combine_columns"),
    ],
)
def test_a_sparse_product_and_its_transpose(pattern, loop):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=pattern.shape) * pattern
    forward, backward = product_steps(sparse.csr_array(matrix), Slot(0, (20,)), Slot(20, (60,)))
    assert forward.routine.__name__ == loop
    # The product is fed back as its own gradient.
    feedback = product_steps(np.eye(60), Slot(20, (60,)), Slot(20, (60,)).gradient)[0]
    x, runner = rng.normal(size=(1, 20)), CompiledRunner([forward, feedback, backward], 80)
    gradient = runner.evaluate(x, Coordinates.plain(np.zeros(20)))[1]
    np.testing.assert_allclose(gradient, x @ matrix.T @ matrix, atol=1e-12)
