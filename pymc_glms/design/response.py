"""The outcome: read as the family's support asks, and refused where it falls outside."""

from dataclasses import dataclass

import numpy as np

from pymc_glms.design import by_row
from pymc_glms.design.by_row import refuse
from pymc_glms.design.labels import Factor, Label
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.families import Family
from pymc_glms.families.support import SUM_TOLERANCE
from pymc_glms.formulas.left import LeftSide

MAX_CATEGORIES = 100
# Past this, rounding in the log density is large enough to mislead the sampler.
LARGEST_COUNT = 1e12


def check_left_side(left: LeftSide, family: Family) -> None:
    """Refuse a response that is spelt for another kind of family."""
    support, name = family.support, left.outcomes[0].text
    several, has_trials = len(left.outcomes) > 1, "trials" in left.by_row
    if support.joint and not several:
        raise ModelError(f"{family.name} needs a column for each category: c(a, b, c) ~ ...")
    if several and not (support.joint or family.several_responses):
        hint = "p(successes, trials)" if support.trials else "one response column"
        raise ModelError(f"{family.name} takes {hint}, not c(...).")
    if len(left.outcomes) > MAX_CATEGORIES:
        raise ModelError(
            f"The response has {len(left.outcomes):,} columns, and the limit is {MAX_CATEGORIES}. "
            "Add some of them together."
        )
    if support.trials and not support.joint and not has_trials:
        raise ModelError(
            f"{family.name} needs the number of trials: p({name}, trials) ~ ... "
            "For one trial in each row, use family='bernoulli'."
        )
    if has_trials and not support.trials:
        raise ModelError(f"{family.name} has no trials. Write {name} ~ ..., or use 'binomial'.")
    if support.labels is None and any(outcome.wrapper for outcome in left.outcomes):
        raise ModelError(f"{family.name} needs a numeric response, not {name}.")
    if support.categories and left.outcomes[0].is_comparison and name.endswith("]"):
        raise ModelError(
            f"{name} is 1 for one label and 0 for the rest, which suits family='bernoulli'. For "
            f"{family.name}, write the column alone, and order its labels in a pandas Categorical."
        )
    if left.unit and not left.by_row.keys() & {"censoring", "lb"}:
        raise ModelError(
            "id() says which rows are one unit's follow-up, so it goes with Surv(), cens() or "
            f"trunc(). For other rows of one unit, write (1 | {left.unit.text}) after the tilde."
        )
    if left.by_row.keys() & {"censoring", "lb", "ub"}:
        if support.labels or several:
            raise ModelError(
                "Surv, cens and trunc need an outcome that is one number, and that of "
                f"{family.name} here is not. For waiting times, use 'cox' or 'weibull'."
            )
        if not family.has_tails:
            raise ModelError(
                f"cens and trunc need a method `log_tails` in the family {family.name}."
            )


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
    def is_truncated(self) -> bool:
        """Whether the formula bounds the outcome."""
        return bool(self.left.by_row.keys() & {"lb", "ub"})

    @property
    def is_censored(self) -> bool:
        """Whether the formula allows for censored rows."""
        return "censoring" in self.left.by_row

    def columns_needed(self, purpose: str, table: Table) -> tuple[list[str], list[str]]:
        """The columns that must be complete, and those that may have gaps."""
        left = self.left
        if purpose == "parameter":
            return [], []
        complete, present = [], left.columns_for("lb", "ub")
        if self._needs_trials(purpose):
            complete += left.columns_for("trials")
        if self._has_errors(purpose, table):
            complete += left.columns_for("se")
        totals_are_trials = self.family.support.trials and "trials" not in left.by_row
        if purpose == "likelihood" or (totals_are_trials and purpose == "prediction"):
            complete += [name for outcome in left.outcomes for name in outcome.columns]
        if purpose == "likelihood":
            complete += left.columns_for("censoring")
            if left.unit and left.unit.column in table.names:
                complete += left.unit.columns
            present += left.columns_for("until")
            if self._has_weights(table):
                complete += left.columns_for("weight")
        return complete, present

    def encode(self, variables: Variables, purpose: str) -> dict[str, np.ndarray]:
        """The outcome's arrays that serve a purpose."""
        left, support = self.left, self.family.support
        arrays: dict[str, np.ndarray] = {}
        if purpose == "parameter":
            return arrays
        if support.trials and not self._needs_trials(purpose):
            arrays["trials"] = np.ones(len(variables.table))
        elif "trials" in left.by_row:
            arrays["trials"] = trials = by_row.trials(left, variables)
            rule = "The limit for trials is 1e12. For rare events, use poisson with an offset"
            refuse(trials > LARGEST_COUNT, trials, by_row.name_of(left, "trials"), rule, variables)
        elif support.trials:
            arrays["trials"] = self._numbers(variables).sum(axis=1)
        if self._has_errors(purpose, variables.table):
            arrays["se"] = by_row.standard_errors(left, variables)
        elif "se" in left.by_row:
            arrays["se"] = np.full(len(variables.table), np.nan)
        if self.is_truncated:
            arrays |= by_row.truncation(left, support, variables)
        if purpose == "likelihood":
            arrays["y"] = self._outcomes(variables, arrays)
            if self.is_censored:
                arrays |= by_row.censoring(left, support, arrays, variables)
            if ties := variables.learned.baseline.get("ties"):
                arrays["tied_since"] = by_row.tied_since(ties, arrays)
            if self._has_weights(variables.table):
                arrays["weight"] = by_row.weights(left, variables)
        return arrays

    def refuse_uninformative(self, arrays: dict[str, np.ndarray]) -> None:
        """Refuse fitted outcomes that leave a parameter with no posterior to speak of."""
        outcomes = arrays["y"]
        if self.family.needs_positive and not (outcomes > 0).any():
            raise DataError(
                f"{self.name!r} has no positive value, so {self.family.name} has nothing to model "
                "beyond the hurdle."
            )
        if self.left.event and arrays["censored"].all():
            raise DataError(
                f"{self.left.event.text!r} marks no event, so nothing bounds {self.name!r}. Check "
                "its coding: in Surv(), 1 or True means the event."
            )
        if self.is_censored and arrays["censored"].all():
            for side, bound, limit in (("right", "high", "ceiling"), ("left", "low", "floor")):
                if np.all(np.isinf(arrays[bound]) | (arrays[bound] == arrays.get(limit))):
                    raise DataError(
                        f"{by_row.name_of(self.left, 'censoring')!r} marks every row as censored "
                        f"on the {side}, so nothing bounds {self.name!r} on that side. Check its "
                        "coding: 1 or True means censored, and 0 or False means observed."
                    )
            return
        measured = outcomes[outcomes > 0] if self.family.needs_positive else outcomes
        has_spread = not (self.family.support.discrete or self.left.fixes_sigma)
        if has_spread and len(measured) > 1 and np.ptp(measured) == 0:
            raise DataError(
                f"{self.name!r} is constant at {measured[0]:g}: it has no spread to model."
            )

    def _needs_trials(self, purpose: str) -> bool:
        # Bounds are counts of successes, which mean nothing without the trials.
        return purpose != "per trial" or self.is_truncated

    def _has_errors(self, purpose: str, table: Table) -> bool:
        """New rows that lack their standard errors still have a mean, unless they are truncated."""
        is_given = all(name in table.names for name in self.left.columns_for("se"))
        return "se" in self.left.by_row and (
            is_given or purpose == "likelihood" or self.is_truncated
        )

    def _has_weights(self, table: Table) -> bool:
        """New rows that lack the column count once each."""
        names = self.left.columns_for("weight")
        return "weight" in self.left.by_row and all(name in table.names for name in names)

    def _outcomes(self, variables: Variables, arrays: dict[str, np.ndarray]) -> np.ndarray:
        support = self.family.support
        if support.labels is not None:
            return variables.positions(self.left.outcomes[0], self.labels).astype(float)
        values = self._numbers(variables)
        if "trials" in self.left.by_row:
            trials, total = arrays["trials"], values.sum(axis=1)
            if support.joint:
                refuse(
                    total != trials, total, self.name, "Counts must add up to the trials", variables
                )
            refuse(total > trials, total, self.name, "Successes cannot exceed trials", variables)
        elif support.joint and not support.trials:
            total = values.sum(axis=1)
            rule = "Shares must add up to 1. Divide each column by the row's total"
            refuse(np.abs(total - 1) >= SUM_TOLERANCE, total, self.name, rule, variables)
        if self.several:
            return values
        y = values[:, 0]
        if self.left.event and "lb" in self.left.by_row:
            rule = "A stop must come after its start. Leave out the rows that last no time"
            starts = np.maximum(arrays["floor"], support.lower - support.discrete)
            refuse(y <= starts, y, self.name, rule, variables)
        if self.is_truncated:
            below = y <= arrays["floor"] if support.discrete else y < arrays["floor"]
            rule = "An outcome must lie within the bounds of trunc()"
            refuse(
                (below & np.isfinite(y)) | (y > arrays["ceiling"]), y, self.name, rule, variables
            )
        return y

    def _numbers(self, variables: Variables) -> np.ndarray:
        support, columns = self.family.support, []
        rule = f"A {self.family.name} outcome must be {support.description}"
        open_below = by_row.starts_at_minus_infinity(self.left, variables)
        for outcome in self.left.outcomes:
            values = variables.numbers(outcome, excused=open_below)
            if "instant" in variables.learned.baseline:
                values = np.where(values == 0, variables.learned.baseline["instant"], values)
            if support.discrete:
                values = by_row.round_near_integers(values)
                too_large = values > LARGEST_COUNT
                refuse(too_large, values, outcome.text, "The limit for a count is 1e12", variables)
            if support.trials and np.all(np.abs(values) <= 1):
                rule += ". For proportions, give the counts behind them: p(successes, trials)"
            allowed = open_below | support.contains(np.where(open_below, 0.0, values))
            if self.is_censored:  # A wait may be known only to have lasted more than no time.
                codes = by_row.censoring_codes(self.left, variables)
                allowed |= (values == support.lower) & (codes > 0)
            refuse(~allowed, values, outcome.text, rule, variables)
            columns.append(values)
        return np.column_stack(columns)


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
