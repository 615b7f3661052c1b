"""A covariance matrix whose correlations have an LKJ prior."""

import numpy as np

from pymc_glms.engine import loops
from pymc_glms.engine.program import Program
from pymc_glms.engine.steps import Slot
from pymc_glms.parts.shared import correlations
from pymc_glms.parts.shared.block import Block


def covariance_factor(program: Program, sds: Slot, cors: Block) -> Slot:
    """Write the correlations and their prior, and give the matrix's Cholesky factor."""
    width = sds.size
    factor = program.new(width, width)
    power = np.array([width - 1 + 2 * cors.priors[0].arguments["eta"]])
    arguments = sds, program.free(cors), power, factor, program.value(cors)
    program.loops(loops.covariance_factor, loops.covariance_factor_gradient, *arguments)

    def unbounded(values: np.ndarray) -> np.ndarray:
        root = correlations.cholesky_factor(values, width)
        return np.arcsinh(root / np.diag(root)[:, None])[np.tril_indices(width, -1)]

    program.inverses[cors] = unbounded
    return factor
