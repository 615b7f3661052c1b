"""What varies by row besides the outcome and the predictors: trials, weights, bounds, censoring.

Truncation and censoring each become a range, open below and closed above, that is infinite where it
does not apply. A row's outcome could only have been between ``"floor"`` and ``"ceiling"``. If the
row is ``"censored"``, its outcome is known only to be between ``"low"`` and ``"high"``. Under a
baseline hazard, an event at a tied time happened between ``"tied_since"`` and that time.
"""

import numpy as np

from pymc_glms.design.labels import Label
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.families import Support
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import CENSORING_CODES, LeftSide

NONE, RIGHT, LEFT, INTERVAL = (CENSORING_CODES[x] for x in ("none", "right", "left", "interval"))
# These columns may have gaps: a bound may be infinite, and only an interval needs an end.
MAY_HAVE_GAPS = ("until", "lb", "ub")
ARRAYS = ("y", "trials", "se", "floor", "ceiling", "censored", "low", "high", "tied_since")


def refuse(bad: np.ndarray, values: np.ndarray, name: str, rule: str, variables: Variables) -> None:
    """Refuse the flagged rows, naming them, their values and the rule that they break."""
    if bad.any():
        where = variables.table.rows(bad)
        raise DataError(f"{name!r} is {first_few(values[bad])} in {where}. {rule}.")


def round_near_integers(values: np.ndarray) -> np.ndarray:
    """A count such as ``0.29 * 100`` is whole but for the last bit of its arithmetic."""
    whole = np.rint(values)
    with np.errstate(invalid="ignore"):  # A bound may be infinite.
        return np.where(np.abs(values - whole) <= 4 * np.spacing(np.abs(whole)), whole, values)


def name_of(left: LeftSide, addition: str) -> str:
    """An addition's column or number, as it was written."""
    given = left.by_row[addition]
    return given.text if isinstance(given, Expression) else f"{given:g}"


def trials(left: LeftSide, variables: Variables) -> np.ndarray:
    """The number of trials in each row."""
    values = round_near_integers(_numbers(left, "trials", variables))
    rule = "The number of trials must be a whole number, 0 or greater"
    refuse((values < 0) | (values % 1 != 0), values, name_of(left, "trials"), rule, variables)
    return values


def standard_errors(left: LeftSide, variables: Variables) -> np.ndarray:
    """Of each outcome."""
    values = _numbers(left, "se", variables)
    bad = ~np.isfinite(values) | (values <= 0 if left.fixes_sigma else values < 0)
    rule = "A standard error must be greater than 0. With se(s, sigma = TRUE) it may be 0"
    refuse(bad, values, name_of(left, "se"), rule, variables)
    return values


def weights(left: LeftSide, variables: Variables) -> np.ndarray:
    """How many times each row counts."""
    values, name = round_near_integers(_numbers(left, "weight", variables)), name_of(left, "weight")
    refuse(values < 0, values, name, "A weight cannot be negative", variables)
    if variables.fitting and not left.fractional:
        rule = (
            "A weight counts copies of a row, so it must be a whole number: other weights would "
            "make the intervals wrong. For a survey, fit the rows unweighted, with the columns "
            "that the weights were made from as predictors; then call average_prediction or "
            f"average_effect with weights={name!r} and no data=. For known variances, write "
            "y | se(standard_error) or, if they are known up to a factor, "
            f"'sigma ~ offset(-log({name}) / 2)'. To raise each row's likelihood to this power, "
            f"write weights({name}, fractional = TRUE)"
        )
        refuse(values % 1 != 0, values, name, rule, variables)
    return values


def require_scale_of_outcome(left: LeftSide, variables: Variables) -> None:
    """Beside ``log(t)``, a bare end or bound could be on either scale, so it must say which."""
    outcome = left.outcomes[0]
    if outcome.column is not None or len(outcome.columns) > 1:
        return
    for addition in (name for name in MAY_HAVE_GAPS if name in left.by_row):
        given, name = left.by_row[addition], name_of(left, addition)
        if isinstance(given, Expression):
            is_clear = given.is_as_is or given.transforms_like(outcome)
            is_clear &= not given.learns_constants
        elif np.isinf(given):
            is_clear = True
        else:  # A bound that the transformation leaves as it is, such as 0 beside t / 60.
            moved = Expression.parse(outcome.applied_to(repr(given)), may_be_constant=True)
            is_clear = moved.evaluate(variables.table, {}, True)[0] == given
            is_clear &= not outcome.learns_constants
        if is_clear:
            continue
        remedy = f"Write {outcome.applied_to(name)} or, if it is on that scale already, I({name})."
        if outcome.learns_constants:
            remedy = "Give the transformed values of both a column of their own, and model those."
        role = "end" if addition == "until" else "bound"
        raise ModelError(
            f"The response is {outcome.text}, and its {role} {name} must be on the same scale. "
            f"{remedy}"
        )


def truncation(left: LeftSide, support: Support, variables: Variables) -> dict[str, np.ndarray]:
    """The range that the outcomes were confined to."""
    size = len(variables.table)
    lb = _numbers(left, "lb", variables) if "lb" in left.by_row else np.full(size, -np.inf)
    ub = _numbers(left, "ub", variables) if "ub" in left.by_row else np.full(size, np.inf)
    for name, values in {"lb": lb, "ub": ub}.items():
        if name in left.by_row:
            rule = "A bound cannot be missing. For no bound in a row, make it infinite"
            refuse(np.isnan(values), values, name_of(left, name), rule, variables)
    if support.discrete:
        lb, ub = np.ceil(round_near_integers(lb)), np.floor(round_near_integers(ub))
    floor = np.where(lb <= support.lower, -np.inf, lb - 1 if support.discrete else lb)
    ceiling = np.where(ub >= support.upper, np.inf, ub)
    empty = (floor >= ceiling) | (ub < support.lower) | (lb > support.upper)
    name = name_of(left, "lb" if "lb" in left.by_row else "ub")
    rule = "The bounds leave no possible outcome"
    refuse(empty, lb if "lb" in left.by_row else ub, name, rule, variables)
    return {"floor": floor, "ceiling": ceiling}


def censoring_codes(left: LeftSide, variables: Variables) -> np.ndarray:
    """Each row's kind of censoring, as one of `CENSORING_CODES`."""
    if left.event:
        return 1 - events(left.event, variables)
    expression = left.by_row["censoring"]
    assert isinstance(expression, Expression)
    factor = variables.factor(expression)
    codes = np.array([code_of(level) for level in factor.levels])[factor.codes]
    rule = "Censoring is 'none', 'right', 'left' or 'interval'; or 0, 1, -1 or 2; or True for right"
    labels = np.array(factor.levels, dtype=object)[factor.codes]
    refuse(np.isnan(codes), labels, expression.text, rule, variables)
    return codes


def events(event: Expression, variables: Variables) -> np.ndarray:
    """Whether each row of ``Surv`` ends in the event, as 0 or 1."""
    name, rule = event.text, "In Surv(), 1 or True is the event, and 0 or False is censored"
    if event.column and not (factor := variables.factor(event).seen()).is_numeric:
        raise DataError(
            f"{name!r} has the labels {first_few(factor.levels)}. {rule}. Say which label is the "
            f"event, as in {name} == {factor.levels[-1]!r}."
        )
    values = variables.numbers(event)
    if set(values) <= {1, 2}:
        rule += f". If 2 is the event, write {name} == 2"
    else:
        rule += f". Write {name} == 1 for one kind of event, or {name} > 0 for any"
    refuse((values != 0) & (values != 1), values, name, rule, variables)
    return values


def starts_at_minus_infinity(left: LeftSide, variables: Variables) -> np.ndarray:
    """Which rows are intervals with no lower end."""
    if "until" not in left.by_row:
        return np.zeros(len(variables.table), dtype=bool)
    y = left.outcomes[0].evaluate(variables.table, variables.learned.constants, variables.fitting)
    rule = "Only an interval may start there. Mark the row as 'interval'"
    is_interval = censoring_codes(left, variables) == INTERVAL
    refuse(np.isneginf(y) & ~is_interval, y, left.outcomes[0].text, rule, variables)
    return np.isneginf(y)


def code_of(label: Label) -> float:
    """The code that a label stands for, or NaN."""
    spellings = CENSORING_CODES | {str(code): code for code in CENSORING_CODES.values()}
    return spellings.get(str(label).strip().lower(), np.nan)


def censoring(
    left: LeftSide, support: Support, arrays: dict[str, np.ndarray], variables: Variables
) -> dict[str, np.ndarray]:
    """The range that each censored outcome is known to lie in, and a finite ``"y"``.

    An interval that starts at minus infinity is a row that is censored on the left at its end.
    """
    codes, y, name = censoring_codes(left, variables), arrays["y"], left.outcomes[0].text
    low = np.where((codes == RIGHT) | (codes == INTERVAL), y, -np.inf)
    high = np.where(codes == LEFT, y, np.inf)
    if (codes == INTERVAL).any():
        if "until" not in left.by_row:
            raise _intervals_without_ends(left, codes, variables)
        until = _numbers(left, "until", variables)
        rule = "An interval must end after it starts"
        refuse((codes == INTERVAL) & ~(until > y), until, name_of(left, "until"), rule, variables)
        high = np.where(codes == INTERVAL, np.floor(until) if support.discrete else until, high)
    low = np.maximum(low, arrays.get("floor", -np.inf))
    high = np.minimum(high, arrays.get("ceiling", np.inf))
    largest = arrays.get("trials", support.upper)
    impossible = (low >= np.minimum(high, largest)) | (
        high < support.lower if support.closed else high <= support.lower
    )
    rule = "It is censored there, but no possible outcome lies beyond it"
    refuse((codes != NONE) & impossible, y, name, rule, variables)
    rule = "An interval with neither end says nothing: leave the row out"
    refuse(np.isinf(y) & np.isinf(high), y, name, rule, variables)
    y = np.where(np.isinf(y), np.minimum(high, largest), y)
    if not support.closed:
        low = np.where(low <= support.lower, -np.inf, low)
    high = np.where(high >= largest, np.inf, high)
    return {"y": y, "censored": 1.0 * (codes != NONE), "low": low, "high": high}


def tied_since(ties: tuple[tuple[float, float], ...], arrays: dict[str, np.ndarray]) -> np.ndarray:
    """For an event at one of the tied times, the start of its range; for other rows, -inf."""
    y, (starts, times) = arrays["y"], np.array(ties).T
    at = np.searchsorted(times[:-1], y)
    starts = np.maximum(starts[at], arrays.get("floor", 0.0))
    is_tied = (y == times[at]) & (starts < y) & (arrays.get("censored", 0) == 0)
    return np.where(is_tied, starts, -np.inf)


def _intervals_without_ends(left: LeftSide, codes: np.ndarray, variables: Variables) -> DataError:
    marks = name_of(left, "censoring")
    advice = f"Name the column where the intervals end: cens({marks}, upper)."
    if left.columns_for("censoring") and set(codes) <= {RIGHT, INTERVAL}:
        advice = (
            "If it is coded as in R's survival package, with 1 for censored and 2 for the event, "
            f"write cens({marks} == 1). If 2 does mean an interval, name the column where the "
            f"intervals end: cens({marks}, upper)."
        )
    where = variables.table.rows(codes == INTERVAL)
    return DataError(f"{marks!r} marks an interval in {where}. {advice}")


def _numbers(left: LeftSide, addition: str, variables: Variables) -> np.ndarray:
    given = left.by_row[addition]
    if not isinstance(given, Expression):
        return np.full(len(variables.table), given)
    if addition in MAY_HAVE_GAPS:
        return given.evaluate(variables.table, variables.learned.constants, variables.fitting)
    return variables.numbers(given)
