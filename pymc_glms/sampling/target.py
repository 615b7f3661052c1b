"""A compiled function joined to one model's data, in the sampler's coordinates."""

import ctypes
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pymc_glms.design.rows import Rows
from pymc_glms.graph.density import Structure
from pymc_glms.graph.problem import Problem
from pymc_glms.progress import Progress
from pymc_glms.sampling import inputs
from pymc_glms.sampling.kernel import Header, Kernel, kernel_for
from pymc_glms.sampling.quadratic import quadratic_inputs

_Function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)


@dataclass(frozen=True)
class Target:
    """The log posterior of ``z``, where the unconstrained vector is ``centre + rotation @ z``.

    `rotation` covers the leading entries, and the rest are only shifted. The compiled function
    reads `blocks` by address, so they live exactly as long as this object.
    """

    problem: Problem
    kernel: Kernel
    rows: Rows
    blocks: list[inputs.Arrays]
    table: np.ndarray
    centre: np.ndarray
    rotation: np.ndarray

    @classmethod
    def of(cls, problem: Problem, progress: Progress) -> "Target":
        """The posterior in its plain unconstrained coordinates."""
        kernel = kernel_for(Structure.of(problem), progress)
        rows = inputs.collapse(problem)
        shared = inputs.prior_inputs(problem) | quadratic_inputs(problem, rows, None)
        blocks = [block | shared for block in inputs.row_inputs(problem.layout, rows)]
        origin = np.zeros(problem.layout.size)
        bare = cls(problem, kernel, rows, blocks, np.zeros(0), origin, np.zeros((0, 0)))
        return bare.with_inputs({})

    def with_inputs(self, changed: inputs.Arrays) -> "Target":
        """With other data inputs."""
        windows = inputs.windows(self.problem.layout)
        needed = [name for name in self.kernel.inputs if name not in windows]
        blocks = [
            {name: np.ascontiguousarray(changed.get(name, block[name])) for name in needed}
            for block in self.blocks
        ]
        table = [
            [
                windows.get(name) or (block[name].ctypes.data, *block[name].shape, 1)[:3]
                for name in self.kernel.inputs
            ]
            for block in blocks
        ]
        return replace(self, blocks=blocks, table=np.array(table, dtype=np.int64))

    def moved(self, centre: np.ndarray, rotation: np.ndarray) -> "Target":
        """In other coordinates."""
        return replace(
            self, centre=np.ascontiguousarray(centre), rotation=np.ascontiguousarray(rotation)
        )

    def unconstrained(self, points: np.ndarray) -> np.ndarray:
        """Points in the plain coordinates."""
        result = points.copy()
        n_rotated = len(self.rotation)
        result[..., :n_rotated] = points[..., :n_rotated] @ self.rotation.T
        return result + self.centre

    def evaluate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density, up to a constant, and its gradient at each point."""
        return self._call(points, self.header)

    def constrain(self, points: np.ndarray) -> np.ndarray:
        """The parameters, as the summary reports them, at each point."""
        values = np.full(points.shape, np.nan)
        header = Header(*self.header)._replace(n_blocks=1, values=values.ctypes.data)
        self._call(points, np.array(header, dtype=np.int64))
        return self.problem.layout.from_centred(values)

    @cached_property
    def header(self) -> np.ndarray:
        """What the compiled function needs to find everything else."""
        sizes = len(self.centre), len(self.rotation), len(self.blocks)
        addresses = (array.ctypes.data for array in (self.table, self.centre, self.rotation))
        return np.array([*sizes, *addresses, 0], dtype=np.int64)

    def _call(self, points: np.ndarray, header: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.ascontiguousarray(points, dtype=float)
        logps, gradients = np.full(points.shape[:-1], np.nan), np.full(points.shape, np.nan)
        addresses = (array.ctypes.data for array in (points, gradients, logps, header))
        _Function(self.kernel.function.address)(points.size, *addresses)
        return logps, gradients
