"""The Gaussian block: ``Z u``, where the effects ``u`` are normal with a learned covariance.

Group effects, smooths, Gaussian processes and horseshoe slopes are all one. Each of `count` entries
has one or more effects, and ``u = scales * (R z L')`` for a standard normal ``z``. Here ``R`` and
``L`` are the Cholesky factors of the correlations among one entry's effects, and among the entries.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pymc_glms._support.lazy import linalg
from pymc_glms.design.rows import Rows
from pymc_glms.parts.base import NamedDraws, Part
from pymc_glms.parts.shared.block import Block, Channel


class GaussianBlock(Part):
    """A part with such effects. By default each entry has one, and the entries are independent.

    Attributes
    ----------
    effects
        The first effect of every entry, then the second, and so on.
    channels
        The linear predictor that each of an entry's effects feeds.
    z, dims
        The name and the dimensions of the standard normal variable in its graph.
    """

    effects: Block
    channels: list[Channel]
    z: str
    dims: tuple[str, ...]

    def design_matrices(self, rows: Rows) -> list[Any]:
        """``Z`` for each effect, as (row, entry), on the columns that the priors apply to."""
        raise NotImplementedError

    def scales(self, values: np.ndarray) -> np.ndarray:
        """Draws of the effects' prior sds. They broadcast against (..., effect, entry)."""
        raise NotImplementedError

    def effect_factor(self, values: np.ndarray) -> np.ndarray:
        """Draws of ``R``."""
        return np.ones((*values.shape[:-1], 1, 1))

    def entry_factors(self, values: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        """Each ``L``, after the draws that share it. Independent entries have none."""
        return iter(())

    @property
    def width(self) -> int:
        """How many effects an entry has."""
        return len(self.channels)

    @property
    def count(self) -> int:
        """How many entries there are."""
        return len(self.effects) // self.width

    def effects_of(self, values: np.ndarray) -> np.ndarray:
        """Draws of ``u``, as (..., effect, entry)."""
        return self.effects.of(values).reshape(*values.shape[:-1], self.width, self.count)

    def set_effects(self, values: np.ndarray, effects: np.ndarray) -> None:
        """Write draws of ``u`` in place."""
        self.effects.of(values)[...] = effects.reshape(*values.shape[:-1], -1)

    def effects_for(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        """``u`` from ``z``, for values as (draw, parameter)."""
        correlated = self.effect_factor(values) @ z
        for draws, factor in self.entry_factors(values):
            correlated[draws] = correlated[draws] @ factor.T
        return self.scales(values) * correlated

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """``z`` from ``u``, for values as (draw, parameter)."""
        z = self.effects_of(values) / self.scales(values)
        if self.width > 1:
            z = np.linalg.solve(self.effect_factor(values), z)
        for draws, factor in self.entry_factors(values):
            columns = z[draws].reshape(-1, self.count).T
            solved = linalg.solve_triangular(factor, columns, lower=True, check_finite=False)
            z[draws] = solved.T.reshape(-1, self.width, self.count)
        return z

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        z = self.whitened(centred.reshape(-1, centred.shape[-1])).swapaxes(1, 2)
        return {self.z: (self.dims, z.reshape(*centred.shape[:-1], *z.shape[1:][: len(self.dims)]))}
