"""A predictor whose values may be missing or measured with error, as ``mi(x)`` reads it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pymc_glms.design.by_row import refuse
from pymc_glms.design.columns import fill_columns, plan_columns
from pymc_glms.design.redundancy import independent_columns
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.special import variables_in
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import MISSING
from pymc_glms.formulas.right import Bracket, RightSide, Term, Terms, term_name
from pymc_glms.formulas.text import split_outside_brackets

# The special terms that a default formula takes over from the one that uses the predictor.
_INHERITED = ("s", "te", "t2", "mo")
_IMPUTE = "and pass the list of tables to fit()"
# A column belongs to whole groups if this share of them have one value, which allows for slips.
_NEARLY_ALL = 0.9


def require_allowed(sides: Mapping[str, RightSide], variables: Variables) -> None:
    """The rule for ``mi()``: one column, a measurement of each row, read by ``mi()`` alone.

    The model gives every row a normal true value of its own. Under anything else it would be
    wrong, in ways that the data need not show.
    """
    measured = [side.inputs[0] for side in sides.values() if side.role == "measured"]
    if not measured:
        return
    if len(measured) > 1:
        raise ModelError(
            f"mi() can take only one column, and has {first_few(x.text for x in measured)}. It "
            "would take them as independent, and each would get some of the other's slope. For "
            "gaps, impute the table several times, and pass the list of tables to fit(). For known "
            "errors in both, write a PyMCModel. A column that is known exactly needs no mi()."
        )
    variable, name = measured[0], measured[0].text
    others = [x for side in sides.values() for x in _read_as_exact(side)]
    for other in (x for x in others if variable.column in x.columns):
        raise ModelError(
            f"{other.text!r} would take {name!r} as exact, and mi({name}) does not. So {name!r} "
            f"can stand only in mi(), and in no interaction, power or smooth. For those, write "
            "a PyMCModel, or pass fit() a list of tables from an imputation that allows for them."
        )
    values = values_with_gaps(variable, variables)
    if len(distinct := np.unique(values[~np.isnan(values)])) < 3:
        raise DataError(
            f"mi({name}) needs a column of measurements, and {name!r} has no value but "
            f"{first_few(distinct.tolist())}. If it is a yes or a no, impute it several times "
            f"by logistic regression, {_IMPUTE}."
        )
    groupings = [bracket.group for side in sides.values() for bracket in side.brackets]
    groupings += [(x,) for side in sides.values() for x in _fixed(side) if variables.levels(x)]
    for group in dict.fromkeys(groupings):
        is_alike = _alike_within(variable, group, variables)
        if is_alike.size and is_alike.mean() >= _NEARLY_ALL:
            raise DataError(
                f"{name!r} has one value in each level of {term_name(group)!r}, but mi() gives "
                "every row a value of its own. Fill each gap from its group's other rows. If a "
                f"whole group lacks it, impute one value for it several times, {_IMPUTE}. "
                "If it has a known error, fit a table with one row for each group."
            )


def _fixed(side: RightSide) -> list[Expression]:
    return [x for term in side.fixed.terms for x in term]


def _read_as_exact(side: RightSide) -> list[Expression]:
    own = replace(side, inputs=()) if side.role == "measured" else side
    calls = (call for call in side.specials if call.function != "mi")
    return own.expressions + variables_in(calls)


def _alike_within(variable: Expression, group: Term, variables: Variables) -> np.ndarray:
    """For each group in which the variable was seen twice or more, whether it has one value."""
    values = values_with_gaps(variable, variables)
    seen, codes = ~np.isnan(values), [variables.factor(x).codes for x in group]
    first, levels = distinct_rows([x[seen] for x in codes], int(seen.sum()))
    differing = np.bincount(levels, values[seen] != values[seen][first][levels])
    return differing[np.bincount(levels, variables.table.weights[seen]) >= 2] == 0


def default_formulas(sides: Mapping[str, RightSide]) -> dict[str, RightSide]:
    """For each ``mi(x)`` with no formula or with a dot, a regression on the other predictors."""
    found: dict[str, RightSide] = {}
    of_outcome = [side for side in sides.values() if side.role != "measured"]
    for side in sides.values():
        for call in (call for call in side.specials if call.function == "mi"):
            variable = Expression.parse(call.split(())[0])
            if variable.column is None or variable.wrapper:
                raise ModelError(f"{call.text} takes one column. Do any arithmetic in the data.")
            written = sides.get(name := MISSING + variable.text)
            if name not in found and (written is None or written.has_dot):
                default = _default_formula(variable, side, of_outcome)
                found[name] = _joined(default, written) if written else default
    return found


def require_plain_dot(text: str) -> None:
    """In the formula of ``mi(x)``, a dot stands for whole terms, so it can only be added to."""
    if not re.match(r"\.\s*(\+|$)", text) or len(split_outside_brackets(text, "-")) > 1:
        raise ModelError(
            f"In the formula of a column in mi(), write '~ .' or '~ . + z', and not '~ {text}'. "
            "To leave a predictor out, name the others."
        )


def _joined(default: RightSide, written: RightSide) -> RightSide:
    terms = tuple(dict.fromkeys(default.fixed.terms + written.fixed.terms))
    specials = {(x.function, x.positional[:1]): x for x in default.specials + written.specials}
    groups = {bracket.group for bracket in written.brackets}
    return replace(
        written,
        fixed=Terms(True, terms),
        brackets=tuple(x for x in default.brackets if x.group not in groups) + written.brackets,
        specials=tuple(specials.values()),
        has_dot=False,
        borrowed=tuple(x for x in default.borrowed if x not in written.fixed.terms),
    )


def _default_formula(variable: Expression, user: RightSide, sides: list[RightSide]) -> RightSide:
    """Whatever the outcome depends on must be here, or it takes the credit for the gaps in x."""
    specials = tuple(x for x in user.specials if x.function in _INHERITED)
    calls = [call for side in sides for call in side.specials]
    own = [call for call in calls if call in specials or call.function == "mi"]
    taken = {name for x in variables_in(own) for name in x.columns}
    brackets = [bracket for side in sides for bracket in side.brackets]
    others: list[Term] = [(x,) for side in sides for x in (*side.offsets, *side.inputs)]
    others += [term for side in sides for term in side.fixed.terms]
    others += [term for bracket in brackets for term in bracket.effects.terms]
    others += [(x,) for x in variables_in(calls)]
    others = [tuple(x for x in term if taken.isdisjoint(x.columns)) for term in others]
    borrowed = tuple(x for x in dict.fromkeys(others) if x and x not in user.fixed.terms)
    intercepts = tuple(dict.fromkeys(Bracket(Terms(True, ()), x.group, False) for x in brackets))
    return RightSide(
        Terms(True, user.fixed.terms + borrowed),
        brackets=intercepts,
        specials=specials,
        inputs=(variable,),
        borrowed=borrowed + intercepts,
        role="measured",
    )


def without_redundant_terms(side: RightSide, variables: Variables) -> RightSide:
    """A formula, less the borrowed terms that the fitted table cannot tell from the rest of it."""
    terms = tuple(term for term in side.fixed.terms if term not in side.borrowed)
    if borrowed := [term for term in side.fixed.terms if term in side.borrowed]:
        redundant = _n_redundant(terms, variables)
        for term in borrowed:
            if _n_redundant((*terms, term), variables) == redundant:
                terms += (term,)
    # Where no group has two values, its effects are the formula's own errors.
    brackets = tuple(
        x
        for x in side.brackets
        if x not in side.borrowed or _alike_within(side.inputs[0], x.group, variables).size
    )
    return replace(side, fixed=replace(side.fixed, terms=terms), brackets=brackets)


def _n_redundant(terms: tuple[Term, ...], variables: Variables) -> int:
    columns = plan_columns(Terms(True, terms), variables)
    matrix = fill_columns(columns, variables)
    return len(columns) - len(independent_columns(columns, matrix, variables.table.weights)[0])


def values_with_gaps(variable: Expression, variables: Variables) -> np.ndarray:
    """A numeric column, with NaN where it is missing."""
    table, name = variables.table, variable.columns[0]
    absent = table.series(name).isna().to_numpy(dtype=bool)
    present = Table(table.frame[~absent])
    if variables.fitting and (absent.all() or present.is_factor(name) or present.is_logical(name)):
        what = "no values" if absent.all() else "labels"
        raise DataError(
            f"mi({name}) needs a column of measurements, and {name!r} has {what}. If it is a "
            f"factor, impute it several times by a method for labels, {_IMPUTE}."
        )
    values = np.full(len(table), np.nan)
    values[~absent] = present.numbers(name)
    refuse(np.isinf(values), values, name, "Make it missing, or drop the row", variables)
    return values


def encode(
    predictor: str, inputs: Sequence[Expression], variables: Variables, *, exact: bool
) -> dict[str, np.ndarray]:
    """Each row's value, whether it was seen, and its standard error unless it counts as `exact`.

    Rows whose true value is uncertain are numbered from 1, and the others have 0.
    """
    values = values_with_gaps(inputs[0], variables)
    seen, errors = ~np.isnan(values), np.zeros(len(values))
    if inputs[1:] and not exact:
        errors = inputs[1].evaluate(variables.table, variables.learned.constants, variables.fitting)
        rule = "A standard error must be a finite number, 0 or greater"
        refuse(seen & ~((errors >= 0) & (errors < np.inf)), errors, inputs[1].text, rule, variables)
    uncertain = ~seen | (errors > 0)
    return {
        f"{predictor}.value": np.where(seen, values, 0.0),
        f"{predictor}.seen": 1.0 * seen,
        f"{predictor}.error": np.where(seen, errors, 0.0),
        f"{predictor}.uncertain": np.cumsum(uncertain) * uncertain,
    }
