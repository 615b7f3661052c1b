"""The kinds of outcome that a family can describe."""

import math
from dataclasses import dataclass
from typing import Any, Literal

# How far from one the shares of a whole may add up to.
SUM_TOLERANCE = 1e-6

type Measure = Literal[
    "density", "probability", "density with a mass at zero", "density with masses at 0 and 1"
]


@dataclass(frozen=True)
class Support:
    """The values that an outcome may take, and how it is read from a table.

    Attributes
    ----------
    description
        Completes "the outcome must be ...".
    measure
        What a likelihood value is. Only fits with the same measure can be compared.
    lower, upper, closed
        The bounds, and whether they belong to the range.
    trials
        The outcome counts successes out of a number of trials.
    labels
        The outcome is a category, held as its position among the labels.
    joint
        One row's outcome is a vector of counts or shares, with a given total.
    """

    description: str
    measure: Measure
    lower: float = -math.inf
    upper: float = math.inf
    closed: bool = False
    trials: bool = False
    labels: Literal["two", "ordered", "unordered"] | None = None
    joint: bool = False

    @property
    def discrete(self) -> bool:
        """Whether the outcome is a whole number."""
        return self.measure == "probability"

    @property
    def dtype(self) -> str:
        """The type that PyMC gives such an outcome."""
        return "int64" if self.discrete else "float64"

    @property
    def categories(self) -> bool:
        """Whether the expected value is a probability for each of several labels."""
        return self.labels in ("ordered", "unordered")

    @property
    def amounts(self) -> bool:
        """Whether the outcome is a count or a size, from zero up with no ceiling."""
        return self.lower == 0 and self.upper == math.inf and not (self.labels or self.trials)

    def contains(self, y: Any) -> Any:
        """Which values, of an array or a tensor, are in range."""
        if not self.closed:
            return (y > self.lower) & (y < self.upper)
        inside = (y >= self.lower) & (y <= self.upper)
        return inside & (y % 1 <= 0) if self.discrete else inside


def _whole(description: str, **kind: Any) -> Support:
    return Support(description, "probability", lower=0, closed=True, **kind)


REAL = Support("a finite number", "density")
POSITIVE = Support("greater than 0", "density", lower=0)
ZERO_OR_POSITIVE = Support("0 or greater", "density with a mass at zero", lower=0, closed=True)
PROPORTION = Support("strictly between 0 and 1", "density", lower=0, upper=1)
ZERO_TO_ONE = Support(
    "from 0 to 1", "density with masses at 0 and 1", lower=0, upper=1, closed=True
)
COUNT = _whole("a whole number, 0 or greater")
SUCCESSES = _whole("a whole number of successes, from 0 to the number of trials", trials=True)
BINARY = _whole("0 or 1, or one of two labels", upper=1, labels="two")
ORDERED = _whole("an ordered category", labels="ordered")
UNORDERED = _whole("a category", labels="unordered")
COUNT_VECTOR = _whole("a whole number, 0 or greater, in each column", trials=True, joint=True)
SIMPLEX = Support("strictly between 0 and 1 in each column", "density", 0, 1, joint=True)
