"""The outcome: read as the family's support asks, and refused where it falls outside."""

from dataclasses import dataclass

import numpy as np

from pymc_glms.design.labels import Factor, Label
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.parse import LeftSide

MAX_CATEGORIES = 100
# Past this, rounding in the log density is large enough to mislead the sampler.
LARGEST_COUNT = 1e12


def check_left_side(left: LeftSide, family: Family) -> None:
    """Refuse a response that is spelt for another kind of family."""
    support, name = family.support, left.outcomes[0].text
    several = len(left.outcomes) > 1
    if support.joint and not several:
        raise ModelError(f"{family.name} needs a column for each category: c(a, b, c) ~ ...")
    if several and not (support.joint or family.several_responses):
        hint = "p(successes, trials)" if support.trials else "one response column"
        raise ModelError(f"{family.name} takes {hint}, not c(...).")
    if support.trials and not support.joint and left.trials is None:
        raise ModelError(
            f"{family.name} needs the number of trials: p({name}, trials) ~ ... "
            "For one trial in each row, use family='bernoulli'."
        )
    if left.trials is not None and not support.trials:
        raise ModelError(f"{family.name} has no trials. Write {name} ~ ..., or use 'binomial'.")
    if support.labels is None and any(outcome.wrapper for outcome in left.outcomes):
        raise ModelError(f"{family.name} needs a numeric response, not {name}.")


@dataclass(frozen=True)
class Response:
    """How a table gives the outcome.

    Attributes
    ----------
    labels
        What each position means, for an outcome that is a category; or the names of the columns,
        for several.
    """

    left: LeftSide
    family: Family
    labels: tuple[Label, ...] = ()

    @classmethod
    def learn(cls, left: LeftSide, family: Family, variables: Variables) -> "Response":
        """Find the outcome's labels in the fitted table."""
        if len(left.outcomes) > 1:
            return cls(left, family, tuple(outcome.text for outcome in left.outcomes))
        if family.support.labels is None:
            return cls(left, family)
        factor = variables.factor(left.outcomes[0])
        factor.refuse_respellings()
        if family.support.labels == "two":
            return cls(left, family, _two_labels(factor))
        return cls(left, family, _categories(factor, ordered=family.has_cutpoints))

    @property
    def name(self) -> str:
        """The outcome as the formula spells it."""
        return ", ".join(outcome.text for outcome in self.left.outcomes)

    @property
    def several(self) -> bool:
        """Whether a row has a value in each of several columns."""
        return len(self.left.outcomes) > 1

    @property
    def scores(self) -> np.ndarray:
        """Each ordered category's label, if the labels are rising numbers; or else its rank."""
        if Factor("", np.zeros(0), self.labels).is_numeric and np.all(np.diff(self.labels) > 0):
            return np.array(self.labels, dtype=float)
        return np.arange(1.0, len(self.labels) + 1)

    @property
    def trials_columns(self) -> list[str]:
        """The columns that give the number of trials."""
        trials = self.left.trials
        if isinstance(trials, Expression):
            return list(trials.columns)
        return self.left.columns if trials is None and self.family.support.trials else []

    def decode(self, outcomes: np.ndarray) -> np.ndarray:
        """Positions as their labels."""
        if self.family.support.labels is None:
            return outcomes
        mixed = len({isinstance(label, str) for label in self.labels}) > 1
        return np.array(self.labels, dtype=object if mixed else None)[outcomes.astype(np.int64)]

    def trials(self, variables: Variables) -> np.ndarray:
        """The number of trials in each row."""
        trials = self.left.trials
        if trials is None:
            return self._numbers(variables).sum(axis=1)
        if isinstance(trials, int):
            return np.full(len(variables.table), float(trials))
        values = _tidy_counts(variables.numbers(trials))
        rule = "The number of trials must be a whole number, 0 or greater"
        _refuse((values < 0) | (values % 1 != 0), values, trials.text, rule, variables)
        return values

    def outcomes(self, variables: Variables) -> np.ndarray:
        """The outcome in each row."""
        if self.family.support.labels is not None:
            return variables.positions(self.left.outcomes[0], self.labels).astype(float)
        values = self._numbers(variables)
        if self.left.trials is not None:
            trials, total = self.trials(variables), values.sum(axis=1)
            joint = self.family.support.joint
            rule = "Counts must add up to the trials" if joint else "Successes cannot exceed trials"
            _refuse(total != trials if joint else total > trials, total, self.name, rule, variables)
        return values if self.several else values[:, 0]

    def refuse_uninformative(self, outcomes: np.ndarray) -> None:
        """Refuse fitted outcomes that leave a parameter with no posterior to speak of."""
        if self.family.needs_positive and not (outcomes > 0).any():
            raise DataError(
                f"{self.name!r} has no positive value, so {self.family.name} has nothing to model "
                "beyond the hurdle."
            )
        measured = outcomes[outcomes > 0] if self.family.needs_positive else outcomes
        if not self.family.support.discrete and len(measured) > 1 and np.ptp(measured) == 0:
            raise DataError(
                f"{self.name!r} is constant at {measured[0]:g}: it has no spread to model."
            )

    def _numbers(self, variables: Variables) -> np.ndarray:
        support, columns = self.family.support, []
        rule = f"A {self.family.name} outcome must be {support.description}"
        for outcome in self.left.outcomes:
            values = variables.numbers(outcome)
            if support.discrete:
                values = _tidy_counts(values)
                too_large = values > LARGEST_COUNT
                _refuse(too_large, values, outcome.text, "The limit for a count is 1e12", variables)
            if support.trials and np.all(np.abs(values) <= 1):
                rule += ". For proportions, give the counts behind them: p(successes, trials)"
            _refuse(~support.contains(values), values, outcome.text, rule, variables)
            columns.append(values)
        return np.column_stack(columns)


def _tidy_counts(values: np.ndarray) -> np.ndarray:
    """A count such as ``0.29 * 100`` is whole but for the last bit of its arithmetic."""
    whole = np.rint(values)
    return np.where(np.abs(values - whole) <= 4 * np.spacing(np.abs(whole)), whole, values)


def _refuse(
    bad: np.ndarray, values: np.ndarray, name: str, rule: str, variables: Variables
) -> None:
    if bad.any():
        where = variables.table.rows(bad)
        raise DataError(f"{name!r} is {first_few(values[bad])} in {where}. {rule}.")


def _two_labels(factor: Factor) -> tuple[Label, ...]:
    seen = factor.seen().levels
    levels = factor.levels if len(factor.levels) == 2 else seen
    if set(levels) <= {0, 1}:
        return (0, 1)
    if any(isinstance(level, float) for level in seen):
        raise DataError(
            f"{factor.name!r} has the values {first_few(seen)}, but a bernoulli outcome is 0 or 1. "
            "For proportions, give the counts with family='binomial' and p(successes, trials), "
            "or use family='beta'."
        )
    if len(levels) != 2:
        raise DataError(
            f"{factor.name!r} has the labels {first_few(seen)}, but a bernoulli outcome has two. "
            "For more, use family='categorical' or 'cumulative'; for counts of successes, "
            "'binomial' with p(successes, trials); for fewer, declare both in a pandas Categorical."
        )
    return levels


def _categories(factor: Factor, *, ordered: bool) -> tuple[Label, ...]:
    if ordered and not factor.ordered and (factor.declared or not factor.is_numeric):
        raise DataError(
            f"{factor.name!r} has the labels {first_few(factor.levels)} in no stated order. "
            "Declare the order: pd.Categorical(column, [lowest, ..., highest], ordered=True)."
        )
    levels = factor.levels if factor.ordered else factor.seen().levels
    if not factor.declared and any(isinstance(level, float) for level in levels):
        raise DataError(
            f"{factor.name!r} has the values {first_few(levels)}, which look like measurements. "
            "If they are categories, declare them in a pandas Categorical."
        )
    if not 2 <= len(levels) <= MAX_CATEGORIES:
        raise DataError(
            f"{factor.name!r} has {len(levels):,} categories ({first_few(levels)}). "
            f"It needs at least 2, and the limit is {MAX_CATEGORIES}."
        )
    return levels
