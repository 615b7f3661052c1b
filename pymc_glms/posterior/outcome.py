"""What a fit predicts, and for which rows. Each kind of outcome says how to read it as numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pymc_glms._support.memory import require_memory
from pymc_glms.design import by_row
from pymc_glms.design.design import Design
from pymc_glms.design.follow_up import span_of, units_of
from pymc_glms.design.labels import Label
from pymc_glms.design.rows import Rows
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError
from pymc_glms.families import Family, Support
from pymc_glms.parts.residuals import Units


def copies_of(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position once for each time that it counts, and the weight of each copy."""
    repeats = np.maximum(np.ceil(weights), 1)
    what = f"Writing out {repeats.sum():,.0f} copies of the weighted rows"
    require_memory(4 * int(repeats.sum()), what, "Use smaller weights.")
    positions = np.repeat(np.arange(len(weights)), repeats.astype(np.int64))
    return positions, (weights / repeats)[positions]


@dataclass(frozen=True)
class Outcome:
    """An outcome that is one number in each row. The subclasses are the other kinds.

    Attributes
    ----------
    y, labels
        The observed values; for categories, their positions among the labels.
    by_row
        The response's other arrays, under the names of ``design/by_row.py``: any ``trials``,
        ``weight``, ``floor`` and ``ceiling``, and ``censored`` with its ``low`` and ``high``.
    frame, predictors, label_columns
        The fitted rows, the columns that predict them, and those that the model reads as labels.
    left_out
        The positions, in the caller's table, of the rows that were not fitted.
    residual
        The family's standardised residual, from outcomes and their mean and variance.
    series
        Where outcomes depend on their neighbours, the rows of each series in order.
    units
        Where ``id()`` says which rows are one unit's follow-up, a number for each row's unit.
    span
        The times outside which the model says nothing. Only a baseline hazard has such limits.
    """

    name: str
    support: Support
    y: np.ndarray
    frame: pd.DataFrame
    labels: tuple[Label, ...] = ()
    by_row: dict[str, np.ndarray] = field(default_factory=dict)
    predictors: tuple[str, ...] = ()
    label_columns: frozenset[str] = frozenset()
    trials_name: str = "trials"
    left_out: tuple[int, ...] = ()
    residual: Callable[..., np.ndarray] = Family.residual
    series: Units | None = None
    units: np.ndarray | None = None
    span: tuple[float, float] = (-np.inf, np.inf)

    # The name of the last axis of E[y], where it has one; and whether an outcome has a size.
    label_dim = ""
    is_number = True

    @staticmethod
    def kind_for(support: Support, several: bool) -> type["Outcome"]:
        """The class for a family's outcome."""
        if several:
            return Counts if support.joint else Several
        return {None: Outcome, "two": Binary, "ordered": Ordered, "unordered": Unordered}[
            support.labels
        ]

    @staticmethod
    def of(
        design: Design, rows: Rows, frame: pd.DataFrame, left_out: tuple[int, ...] = ()
    ) -> "Outcome":
        """The outcome of a bound model."""
        response, keys = design.response, (*by_row.ARRAYS, "weight")
        return Outcome.kind_for(design.family.support, response.several)(
            response.name,
            design.family.support,
            rows.arrays.get("y", np.zeros(0)),
            frame,
            response.labels,
            {key: rows[key] for key in keys if key in rows.arrays and key != "y"},
            tuple(design.predictor_columns()),
            frozenset(design.label_columns),
            by_row.name_of(response.left, "trials")
            if "trials" in response.left.by_row
            else "total",
            left_out,
            # A family's own residual relies on a shape that truncation destroys.
            (Family if "floor" in rows.arrays else design.family).residual,
            units=units_of(response.left, Table(frame)),
            span=span_of(design.learned),
        )

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def table(self) -> Table:
        """The fitted rows, to read columns from."""
        return Table(self.frame)

    @cached_property
    def weights(self) -> np.ndarray:
        """How many times each row counts."""
        return self.by_row.get("weight", np.ones(len(self)))

    @property
    def is_censored(self) -> bool:
        """Whether some outcome was not seen exactly."""
        return bool(self.censored.any())

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each outcome could only have been above the first, and at most the second."""
        unbounded = np.full(len(self), np.inf)
        return self.by_row.get("floor", -unbounded), self.by_row.get("ceiling", unbounded)

    @cached_property
    def censored(self) -> np.ndarray:
        """Which rows were not seen exactly."""
        return self.by_row.get("censored", np.zeros(len(self))) > 0

    @property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each outcome is known to be above the first, and at most the second."""
        low, high = np.nextafter(self.y, -np.inf), self.y
        if self.is_censored:
            low = np.where(self.censored, self.by_row["low"], low)
            high = np.where(self.censored, self.by_row["high"], high)
        return low, high

    @property
    def right_censored(self) -> np.ndarray:
        """Which rows are censored on the right."""
        if not self.is_censored:
            return self.censored
        return self.censored & (self.ranges[1] >= self.bounds[1])

    @property
    def exits(self) -> np.ndarray:
        """Where each row's follow-up ends."""
        return np.where(self.right_censored, *self.ranges)

    @property
    def has_follow_up(self) -> bool:
        """Whether rows enter late or are censored on the right, and are otherwise exact."""
        floor, ceiling = self.bounds
        if np.isfinite(ceiling).any() or np.isfinite(self.ranges[1][self.censored]).any():
            return False
        return self.is_censored or bool(np.any(floor != floor[0]))

    @property
    def is_split(self) -> bool:
        """Whether ``id()`` gives some unit several rows."""
        return self.units is not None and self.units.max() + 1 < len(self)

    @property
    def has_mean(self) -> bool:
        """Not if some units outlast a follow-up beyond which the model says nothing."""
        return bool(np.isinf(self.span[1]) or not self.right_censored.any())

    def require_mean(self) -> None:
        """Refuse a question about E[y], unless it `has_mean`."""
        if not self.has_mean:
            raise ModelError(
                f"The mean of {self.name} depends on times after the follow-up ends at "
                f"{self.span[1]:.6g}, of which cox says nothing. Use survival(times), "
                "restricted_mean(limit), quantiles(), hazard_ratios() or pg.plots.survival; or ask "
                "for the parameter 'mu', which is the relative hazard."
            )

    @property
    def width(self) -> int:
        """How many numbers E[y] has in a row."""
        return len(self.labels) if self.label_dim else 1

    def some_copies(self, most: int) -> np.ndarray:
        """The rows of all the copies or, if there are more than `most`, of that many, evenly."""
        if np.ceil(self.weights).sum() <= most:
            return copies_of(self.weights)[0]
        counted = np.cumsum(self.weights)
        return np.searchsorted(counted, (np.arange(most) + 0.5) / most * counted[-1])

    def decode(self, outcomes: np.ndarray) -> np.ndarray:
        """Positions as their labels."""
        if self.support.labels is None:
            return outcomes
        mixed = len({isinstance(label, str) for label in self.labels}) > 1
        return np.array(self.labels, dtype=object if mixed else None)[
            outcomes.astype(np.int64, copy=False)
        ]

    def as_numbers(self, outcomes: np.ndarray) -> np.ndarray:
        """Outcomes, observed or drawn, as numbers that can be averaged."""
        return outcomes

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of `as_numbers`, from the family's own."""
        return mean, variance

    def by_label(self, outcomes: np.ndarray) -> np.ndarray:
        """Outcomes in the shape of E[y]."""
        return outcomes

    def per_trial(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Successes as shares of the trials, which is NaN for a row with none."""
        if "trials" not in self.by_row:
            return values
        trials = np.where(self.by_row["trials"] > 0, self.by_row["trials"], np.nan)[rows]
        return values / (trials[:, None] if self.label_dim else trials)

    @property
    def axis_label(self) -> str:
        """What `as_numbers` and `per_trial` give, in the data's names."""
        return f"{self.name} / {self.trials_name}" if "trials" in self.by_row else self.name

    @property
    def statistics(self) -> list[str]:
        """The rows of ``check()`` that describe all the outcomes together."""
        if not self.has_mean:
            return ["dispersion"]
        has_zeros = self.support.closed and self.support.lower == 0
        return ["mean", "sd", *(["zeros"] if has_zeros else []), "max", "dispersion"]

    @property
    def plots(self) -> list[str]:
        """The predictive plots that suit it best."""
        if self.is_censored:
            return ["ppc_survival"]
        return ["ppc_density", "ppc_rootogram"] if self.support.discrete else ["ppc_density"]


class Binary(Outcome):
    """0 or 1."""

    @property
    def axis_label(self) -> str:
        return f"share with {self.name} = {self.labels[1]}"

    @property
    def statistics(self) -> list[str]:
        return ["mean", "dispersion"]

    @property
    def plots(self) -> list[str]:
        return ["ppc_bars"]


class Unordered(Outcome):
    """One of several categories."""

    label_dim, is_number = "category", False

    def by_label(self, outcomes: np.ndarray) -> np.ndarray:
        return 1.0 * (outcomes[..., None] == np.arange(len(self.labels)))

    def as_numbers(self, outcomes: np.ndarray) -> np.ndarray:
        return self.by_label(outcomes)

    @property
    def statistics(self) -> list[str]:
        return ["dispersion", "share"]

    @property
    def plots(self) -> list[str]:
        return ["ppc_bars"]


class Ordered(Unordered):
    """A category that counts as its score."""

    is_number = True

    @cached_property
    def scores(self) -> np.ndarray:
        """Each category's label, if the labels are rising numbers; or else its rank."""
        if not any(isinstance(x, str) for x in self.labels) and np.all(np.diff(self.labels) > 0):
            return np.array(self.labels, dtype=float)
        return np.arange(1.0, len(self.labels) + 1)

    def as_numbers(self, outcomes: np.ndarray) -> np.ndarray:
        return self.scores[outcomes.astype(np.int64, copy=False)]

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = self.scores - self.scores.mean()
        expected = mean @ centred
        return expected + self.scores.mean(), mean @ np.square(centred) - np.square(expected)

    @property
    def statistics(self) -> list[str]:
        return ["mean", "sd", "dispersion", "share"]


class Several(Outcome):
    """A count in each of several columns."""

    label_dim, is_number = "response", False

    @property
    def statistics(self) -> list[str]:
        return [*super().statistics, "mean by label"]


class Counts(Several):
    """Counts or shares of categories, whose total is given."""

    label_dim = "category"

    @property
    def statistics(self) -> list[str]:
        return [name for name in super().statistics if name != "mean"]
