"""A run of parameters, and the keys by which a user gives them priors."""

from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import special
from pymc_glms.distributions import Domain, Prior

type Channel = tuple[str, int]  # A family's argument, and which of its linear predictors.
type Key = tuple[str, str]  # A prefix such as "zi_", and what follows it. A * stands for any text.


class Keys(NamedTuple):
    """The keys that cover a parameter, the most specific first.

    `term` tells the formula's term that it belongs to from every other, so that a general key such
    as ``"slopes"`` can be inherited for the old terms alone.
    """

    chain: list[Key]
    term: tuple[str, ...]


class Section(IntEnum):
    """Where a block stands in the flat vector. The summary ends before the group effects."""

    COEFFICIENTS = auto()
    CUTPOINTS = auto()
    CONSTANTS = auto()
    SCALES = auto()
    CORRELATIONS = auto()
    GROUP_EFFECTS = auto()
    HIDDEN = auto()


@dataclass(eq=False)
class Block:
    """Parameters that stand together in the flat vector.

    Attributes
    ----------
    keys
        For each parameter; or none at all, if its prior is part of the model's structure.
    link
        For coefficients, the name of the link that they are on.
    centred
        The positions whose prior applies where the predictors are at their means.
    may_be_zero
        Whether ``Constant(0)`` may switch it off, whatever its domain.
    is_shape
        It shapes a covariance, as a length scale does, and so is not in its predictor's unit.
    at, priors, given
        Set when the model is bound: where the block lies, each parameter's prior, and the key that
        gave it (None for a default).
    has_no_unit
        Set then too: it is in the unit of a non-linear parameter, which only the user knows.
    """

    names: list[str]
    section: Section
    domain: Domain = "real"
    keys: list[Keys] = field(default_factory=list)
    link: str | None = None
    centred: list[int] = field(default_factory=list)
    may_be_zero: bool = False
    is_shape: bool = False
    at: slice = field(default_factory=lambda: slice(0, 0))
    priors: list[Prior] = field(default_factory=list)
    given: list[str | None] = field(default_factory=list)
    has_no_unit: bool = False

    def __len__(self) -> int:
        return len(self.names)

    @property
    def positions(self) -> np.ndarray:
        """Its entries' places in the flat vector."""
        return np.arange(self.at.start, self.at.stop)

    @property
    def is_in_predictors_unit(self) -> bool:
        """Whether it is a coefficient, or the sd of some."""
        return self.domain in ("real", "positive") and not self.is_shape

    def of(self, values: np.ndarray) -> np.ndarray:
        """Its share of the last axis of some draws, as a view."""
        return values[..., self.at]

    def scalar_priors(self) -> list[tuple[int, Prior]]:
        """The places and priors of the parameters that each have a distribution of their own."""
        if self.domain in ("correlation", "share"):
            return []
        return [
            (at, prior) for at, prior in enumerate(self.priors, self.at.start) if not prior.joint
        ]

    def named(self, values: Any, step: Any = np.inf) -> dict[str, float]:
        """Starting values by name. One that its prior rules out moves at most a `step` inside."""
        values = np.array(np.broadcast_to(values, len(self)), dtype=float)
        steps = np.broadcast_to(step, len(self))
        for place, prior in self.scalar_priors():
            at, (lower, upper) = place - self.at.start, prior.bounds(self.domain)
            if lower == upper:
                values[at] = lower
            elif not lower < values[at] < upper:
                nearest = np.clip(values[at], lower, upper)
                median = prior.quantile(0.5, self.domain)
                values[at] = np.clip(median, nearest - steps[at], nearest + steps[at])
        return dict(zip(self.names, values.tolist(), strict=True))

    def unbounded(self, values: np.ndarray) -> np.ndarray:
        """Its values on the sampler's scale: a log beyond one bound, and a logit between two."""
        raw = np.array(values, dtype=float)
        for place, prior in self.scalar_priors():
            at, (lower, upper) = place - self.at.start, prior.bounds(self.domain)
            if lower == upper:
                raw[at] = 0.0
            elif np.isfinite(lower) and np.isfinite(upper):
                raw[at] = special.logit((values[at] - lower) / (upper - lower))
            elif np.isfinite(lower) or np.isfinite(upper):
                raw[at] = np.log(np.minimum(values[at] - lower, upper - values[at]))
        return raw

    def bounded(self, raw: np.ndarray) -> np.ndarray:
        """The inverse of `unbounded`."""
        values = np.array(raw, dtype=float)
        for place, prior in self.scalar_priors():
            at, (lower, upper) = place - self.at.start, prior.bounds(self.domain)
            if np.isfinite(lower) and np.isfinite(upper):
                values[at] = lower + (upper - lower) * special.expit(raw[at])
            elif np.isfinite(lower):
                values[at] = lower + np.exp(raw[at])
            elif np.isfinite(upper):
                values[at] = upper - np.exp(raw[at])
        return values
