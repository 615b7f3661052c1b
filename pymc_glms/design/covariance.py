"""Covariance structures: how the effects of a grouping's levels covary."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from pymc_glms.design.matrices import Matrix
from pymc_glms.distributions import Domain, Prior
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.formulas.text import Invocation, as_invocation


class Covariance:
    """The covariance of the levels' effects is ``sd**2 * kernel(separations, shape)``.

    Declaring a subclass adds its `function` to the formula language, as in ``(1 | function(g))``.
    Levels are given to it as their labels' text.

    Attributes
    ----------
    function
        What it is called in a formula.
    shape, domain
        The name and the range of the kernel's one parameter, if it has one. The kernel then gives
        correlations.
    sd
        The prior key of the effects' sd. With another than ``"sd"``, that is named after the call.
    known
        Every level that it can place, if they are a finite list.
    """

    kinds: ClassVar[dict[str, type["Covariance"]]] = {}
    function: ClassVar[str]
    shape: ClassVar[str | None] = None
    domain: ClassVar[Domain] = "positive"
    sd: ClassVar[str] = "sd"
    known: Sequence[Any] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "function" in vars(cls):
            require_choice("domain", cls.domain, ["positive", "unit", "autocorrelation", "real"])
            Covariance.kinds[cls.function] = cls

    def __init__(self, call: Invocation, matrices: Mapping[str, Matrix]) -> None:
        """Read the call's options, which may name one of the model's matrices."""

    @classmethod
    def matrices_in(cls, call: Invocation) -> list[str]:
        """Check a call before any data is seen, and name the matrices that it needs."""
        call.named(["x"])
        return []

    def check(self, levels: Sequence[Any]) -> None:
        """Refuse fitted levels that it cannot place."""
        self.separations(levels, levels[:1])

    def separations(self, levels: Sequence[Any], others: Sequence[Any]) -> np.ndarray:
        """What the kernel needs to know of each pair, such as its distance, as (level, other)."""
        raise NotImplementedError

    def kernel(self, xp: Any, separations: Any, shape: Any) -> Any:
        """Each pair's covariance. `xp` is NumPy or PyTensor."""
        raise NotImplementedError

    def default_prior(self, separations: np.ndarray) -> Prior:
        """For the `shape`, given the fitted levels' separations."""
        raise ModelError(f"{self.function}() has no default_prior. Give {self.shape!r} a prior.")

    def latex(self) -> str:
        """The matrix, in which any shape is rho."""
        return r"K(\rho)" if self.shape else "K"


def structure_of(text: str) -> tuple[type[Covariance], Invocation]:
    """The kind of covariance that a bracket's `structure` calls for, and that call."""
    call = as_invocation(text)
    assert call
    require_choice("covariance structure", call.function, Covariance.kinds)
    return Covariance.kinds[call.function], call
