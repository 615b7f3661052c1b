"""``(1 | gr(species, cov = A))``: effects whose covariance is a known matrix, times ``sd**2``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pymc_glms.design.covariance import Covariance
from pymc_glms.design.matrices import Matrix, name_in
from pymc_glms.errors import DataError
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.levels import JITTER
from pymc_glms.parts.shared import notation


class KnownCovariance(Covariance):
    """As from a family tree or a pedigree."""

    function = "gr"

    def __init__(self, call: Invocation, matrices: Mapping[str, Matrix]) -> None:
        self.matrix = matrices[self.matrices_in(call)[0]]
        self.known = self.matrix.labels

    @classmethod
    def matrices_in(cls, call: Invocation) -> list[str]:
        return [name_in(call, call.named(["x", "cov"]).get("cov"), "cov")]

    def check(self, levels: Sequence[Any]) -> None:
        values, variance = self.matrix.values, np.diag(self.separations(levels, levels)).mean()
        if variance > 0 and (lowest := np.linalg.eigvalsh(values)[0]) > -JITTER * variance / 2:
            return
        if not np.diag(values).any():
            remedy = "If it holds distances, write gp(..., distance = ...) in place of this term."
        elif variance > 0 and lowest > -1e-3 * variance:
            remedy = f"If it was rounded, add {-2 * lowest:.1g} to its diagonal."
        else:
            remedy = "Check how it was computed."
        raise DataError(
            f"The matrix {self.matrix.name!r} is not positive semi-definite, so no effects can "
            f"have these covariances. {remedy}"
        )

    def separations(self, levels: Sequence[Any], others: Sequence[Any]) -> np.ndarray:
        return self.matrix.between(levels, others)

    def kernel(self, xp: Any, separations: Any, shape: Any) -> Any:
        return separations

    def latex(self) -> str:
        return notation.text(self.matrix.name)
