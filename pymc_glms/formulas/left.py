"""Split a formula's left side into the outcome and what else is known of each row."""

import ast
import re
from dataclasses import dataclass, field, replace

from pymc_glms.errors import ModelError, nearest, require_choice
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import NAME, NUMBER, Invocation, as_invocation, split_outside_brackets

type ByRow = Expression | float

# What may follow the bar, and the names that its arguments go by here.
ADDITIONS = {
    "trials": {"x": "trials"},
    "weights": {"x": "weight", "fractional": "fractional"},
    "cens": {"x": "censoring", "y2": "until"},
    "trunc": {"lb": "lb", "ub": "ub"},
    "se": {"x": "se", "sigma": "adds_sigma"},
    "id": {"x": "unit"},
}
CENSORING_CODES = {"none": 0, "right": 1, "left": -1, "interval": 2}
_FLAGS = ("fractional", "adds_sigma")
_SEVERAL = ("c", "cbind", "counts")
# Bambi names the label that counts as a success: y['yes'].
_SUCCESS = re.compile(rf"(?P<column>{NAME}|`[^`]+`)\[(?P<label>.+)\]")


@dataclass(frozen=True)
class LeftSide:
    """The response: one variable or several.

    Attributes
    ----------
    by_row
        A column or a number for each addition that was given, under the names in `ADDITIONS`.
    failures
        The second column of ``cbind(successes, failures)``, if it is a plain column.
    fractional
        Whether the weights need not be whole numbers.
    adds_sigma
        Whether an unknown ``sigma`` is added to the known standard errors.
    event
        The last argument of ``Surv``. The censoring in `by_row` is one minus this.
    unit
        The column in ``id()``, which says which rows are one unit's follow-up.
    """

    outcomes: tuple[Expression, ...]
    by_row: dict[str, ByRow] = field(default_factory=dict)
    failures: str | None = None
    fractional: bool = False
    adds_sigma: bool = False
    event: Expression | None = None
    unit: Expression | None = None

    @property
    def columns(self) -> list[str]:
        """Every column that it reads."""
        own = [name for outcome in self.outcomes for name in outcome.columns]
        units = list(self.unit.columns) if self.unit else []
        return list(dict.fromkeys(own + self.columns_for(*self.by_row) + units))

    @property
    def interval_starts(self) -> tuple[str, ...]:
        """The columns in which minus infinity is a value, and not a gap."""
        return self.outcomes[0].columns if "until" in self.by_row else ()

    @property
    def fixes_sigma(self) -> bool:
        """Whether known standard errors take the place of ``sigma``."""
        return "se" in self.by_row and not self.adds_sigma

    def columns_for(self, *additions: str) -> list[str]:
        """The columns that some additions read."""
        given = (self.by_row.get(name) for name in additions)
        return [name for x in given if isinstance(x, Expression) for name in x.columns]


def parse_left(text: str, *, binomial: bool, discrete: bool = False) -> LeftSide:
    """Read ``y``, ``c(a, b)``, ``p(y, n)``, ``cbind(y, n - y)``, ``Surv(t, e)`` or ``y | ...``."""
    response, *after = split_outside_brackets(text, "|")
    call = as_invocation(response)
    is_surv = call is not None and call.function == "Surv"
    left = _parse_surv(call, discrete) if call and is_surv else _parse_response(response, binomial)
    if len(after) > 1:
        raise ModelError(f"Cannot read {text!r}. Join what follows the bar with +.")
    by_row = dict(left.by_row)
    for addition in split_outside_brackets(after[0], "+") if after else ():
        for name, value in _parse_addition(addition).items():
            if name in by_row:
                said = " Surv() says that already." if is_surv and name in left.by_row else ""
                raise ModelError(f"{text!r} gives {addition.strip()} twice.{said}")
            by_row[name] = value
    fractional, adds_sigma = (bool(by_row.pop(name, False)) for name in _FLAGS)
    unit = by_row.pop("unit", None)
    if isinstance(unit, float) or (unit and unit.column is None):
        raise ModelError(f"In {text!r}, id() takes one column, which names each row's unit.")
    return replace(left, by_row=by_row, fractional=fractional, adds_sigma=adds_sigma, unit=unit)


def parse_measured(text: str) -> tuple[Expression, ...]:
    """Read ``x | mi()`` or ``x | mi(s)``, as the predictor and any standard error of it."""
    variable, *after = split_outside_brackets(text, "|")
    call = as_invocation(after[0]) if len(after) == 1 else None
    if not call or call.function != "mi":
        raise ModelError(f"Cannot read {text!r}. Write x | mi(), or x | mi(standard_error).")
    errors = (Expression.parse(x, may_be_constant=True) for x in call.named(["sdy"]).values())
    return (Expression.parse(variable), *errors)


def _parse_response(text: str, binomial: bool) -> LeftSide:
    call = as_invocation(text)
    if success := _SUCCESS.fullmatch(text.strip()):
        label = success["label"].strip("'\"")
        compared = Expression.parse(f"{success['column']} == {label!r}")
        return LeftSide((replace(compared, text=success[0].replace("`", "")),))
    if not call or call.function not in ("p", "prop", "proportion", *_SEVERAL):
        outcome = Expression.parse(text)
        if outcome.wrapper not in (None, "C"):
            raise ModelError(f"{outcome.wrapper}() belongs after the tilde.")
        return LeftSide((outcome,))
    if call.function == "cbind" and binomial:
        return _successes_and_failures(call)
    if call.function in _SEVERAL:
        outcomes = tuple(map(Expression.parse, call.positional))
        if call.keywords or len(set(outcomes)) < max(2, len(outcomes)):
            raise ModelError(f"{call.text!r} needs two or more different columns.")
        return LeftSide(outcomes)
    if len(call.positional) != 2 or call.keywords:
        raise ModelError(f"Cannot read {call.text!r}. Write p(successes, trials).")
    successes, trials = call.positional
    outcomes = _parse_response(successes, binomial=False).outcomes
    return LeftSide(outcomes, {"trials": _column_or_number(trials)})


def _parse_surv(call: Invocation, discrete: bool) -> LeftSide:
    """``Surv(start, stop, event)`` is ``stop | cens(1 - event) + trunc(lb = start)``."""
    if call.keywords.keys() - {"time", "time2", "event"} or not (call.positional or call.keywords):
        raise ModelError(
            f"Cannot read {call.text!r}. Write Surv(time, event) or Surv(start, stop, event). For "
            "censoring on the left or in intervals, write time | cens(kind, upper)."
        )
    given = call.named(["time", "time2", "event"])
    *times, event = (given[name] for name in ("time", "time2", "event") if name in given)
    if not times:
        return LeftSide((Expression.parse(event),))
    *start, stop = times
    happened = Expression.parse(event, may_be_constant=True)
    by_row: dict[str, ByRow] = {"censoring": _changed(happened, "1 - {}")}
    if start:
        lb = _column_or_number(start[0])
        if discrete:  # The start itself is not at risk, and a bound of trunc() is.
            lb = _changed(lb, "{} + 1") if isinstance(lb, Expression) else lb + 1
        by_row["lb"] = lb
    return LeftSide((Expression.parse(stop),), by_row, event=happened)


def _changed(expression: Expression, template: str) -> Expression:
    text = expression.text if expression.column else f"({expression.text})"
    source = ast.unparse(ast.parse(template.format(f"({expression.source})")))
    return Expression(template.format(text), expression.columns, source)


def _successes_and_failures(call: Invocation) -> LeftSide:
    if len(call.positional) != 2 or call.keywords:
        raise ModelError(f"Cannot read {call.text!r}. Write cbind(successes, failures).")
    successes, failures = call.positional
    outcome, rest = Expression.parse(successes), Expression.parse(failures)
    total, _, subtracted = failures.rpartition("-")
    is_difference = isinstance(rest.tree, ast.BinOp) and isinstance(rest.tree.op, ast.Sub)
    # With n - y, new data can give n alone.
    if is_difference and subtracted.strip() == successes:
        return LeftSide((outcome,), {"trials": _column_or_number(total)})
    trials = Expression.parse(f"{successes} + {failures}")
    return LeftSide((outcome,), {"trials": trials}, rest.column)


def _parse_addition(text: str) -> dict[str, ByRow]:
    call = as_invocation(text)
    if call and call.function == "mi":
        raise ModelError(
            "mi() is for a predictor, whose formula comes after the main one. A row with no "
            "outcome says nothing, so give dropna=True. For its standard errors, write y | se(s)."
        )
    if not call or call.function not in ADDITIONS:
        name = call.function if call else text.strip()
        raise ModelError(f"{text.strip()!r} cannot follow the bar. {nearest(name, ADDITIONS)}")
    names = ADDITIONS[call.function]
    given = call.named(list(names))
    if not given or ("x" in names and "x" not in given):
        raise ModelError(f"{call.text} needs a column.")
    return {names[key]: _parse_argument(call, names[key], text) for key, text in given.items()}


def _parse_argument(call: Invocation, name: str, text: str) -> ByRow:
    if name in _FLAGS:
        if not isinstance(flag := call.option(name, text), bool):
            raise ModelError(f"In {call.text}, {text} must be TRUE or FALSE.")
        return flag
    if name != "censoring":
        return _column_or_number(text)
    if not text.startswith(("'", '"')):
        return Expression.parse(text, may_be_constant=True)
    word = str(call.option(name, text))
    require_choice("kind of censoring", word, CENSORING_CODES)
    return Expression(word, (), str(CENSORING_CODES[word]))


def _column_or_number(text: str) -> ByRow:
    if re.fullmatch(rf"\s*[-+]?({NUMBER}|Inf)\s*", text):
        return float(text)
    return Expression.parse(text, may_be_constant=True)
