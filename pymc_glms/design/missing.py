"""A predictor whose values may be missing or measured with error, as ``mi(x)`` reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pymc_glms.design.by_row import refuse
from pymc_glms.design.columns import fill_columns, plan_columns
from pymc_glms.design.redundancy import independent_columns
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import MISSING
from pymc_glms.formulas.right import Bracket, RightSide, Term, Terms, term_name

# The special terms that a default formula takes over from the one that uses the predictor.
_INHERITED = ("s", "te", "t2", "mo")


def default_formulas(sides: Mapping[str, RightSide]) -> dict[str, RightSide]:
    """For each ``mi(x)`` with no formula of its own, a regression on the other predictors."""
    found: dict[str, RightSide] = {}
    of_outcome = [side for side in sides.values() if side.role != "measured"]
    for side in sides.values():
        for call in (call for call in side.specials if call.function == "mi"):
            variable = Expression.parse(call.split(())[0])
            if variable.column is None or variable.wrapper:
                raise ModelError(f"{call.text} takes one column. Do any arithmetic in the data.")
            if (name := MISSING + variable.text) not in sides:
                found.setdefault(name, _default_formula(variable, side, of_outcome))
    return found


def _default_formula(variable: Expression, user: RightSide, sides: list[RightSide]) -> RightSide:
    """Whatever the outcome depends on must be here, or it takes the credit for the gaps in x."""
    specials = tuple(x for x in user.specials if x.function in _INHERITED)
    calls = [call for side in sides for call in side.specials]
    read = {call.text: SpecialTerm.kinds[call.function].variables_in(call) for call in calls}
    own = [call for call in calls if call in specials or call.function == "mi"]
    taken = {name for call in own for x in read[call.text] for name in x.columns}
    brackets = [bracket for side in sides for bracket in side.brackets]
    others: list[Term] = [(x,) for side in sides for x in (*side.offsets, *side.inputs)]
    others += [term for side in sides for term in side.fixed.terms]
    others += [term for bracket in brackets for term in bracket.effects.terms]
    others += [(x,) for found in read.values() for x in found]
    others = [tuple(x for x in term if taken.isdisjoint(x.columns)) for term in others]
    borrowed = tuple(x for x in dict.fromkeys(others) if x and x not in user.fixed.terms)
    intercepts = (Bracket(Terms(True, ()), x.group, False) for x in brackets)
    return RightSide(
        Terms(True, user.fixed.terms + borrowed),
        brackets=tuple(dict.fromkeys(intercepts)),
        specials=specials,
        inputs=(variable,),
        borrowed=borrowed,
        role="measured",
    )


def without_idle_terms(side: RightSide, variables: Variables) -> RightSide:
    """A default formula, less what the fitted table cannot tell from the rest of it."""
    terms = tuple(term for term in side.fixed.terms if term not in side.borrowed)
    if side.borrowed:
        redundant = _n_redundant(terms, variables)
        for term in side.borrowed:
            if _n_redundant((*terms, term), variables) == redundant:
                terms += (term,)
    brackets = (x for x in side.brackets if _has_repeats(side.inputs[0], x.group, variables))
    return replace(side, fixed=Terms(True, terms), brackets=tuple(brackets))


def _n_redundant(terms: tuple[Term, ...], variables: Variables) -> int:
    columns = plan_columns(Terms(True, terms), variables)
    matrix = fill_columns(columns, variables)
    return len(columns) - len(independent_columns(columns, matrix, variables.table.weights)[0])


def _has_repeats(variable: Expression, group: Term, variables: Variables) -> bool:
    """Whether some group has two values. Otherwise its effects are the formula's own errors."""
    values = values_with_gaps(variable, variables)
    seen, codes = ~np.isnan(values), [variables.factor(x).codes for x in group]
    first, levels = distinct_rows([x[seen] for x in codes], int(seen.sum()))
    if np.bincount(levels, variables.table.weights[seen]).max() < 2:
        return False
    if np.ptp(values[seen]) and np.array_equal(values[seen][first][levels], values[seen]):
        raise DataError(
            f"{variable.text!r} has one value in each level of {term_name(group)!r}, but mi() "
            "gives every row a value of its own. Fill each gap from its group's other rows. If a "
            "whole group lacks it, impute it several times, and pass the list of tables to fit()."
        )
    return True


def values_with_gaps(variable: Expression, variables: Variables) -> np.ndarray:
    """A numeric column, with NaN where it is missing."""
    table, name = variables.table, variable.columns[0]
    absent = table.series(name).isna().to_numpy(dtype=bool)
    present = Table(table.frame[~absent])
    if variables.fitting and (absent.all() or present.is_factor(name) or present.is_logical(name)):
        what = "no values" if absent.all() else "labels"
        raise DataError(
            f"mi({name}) needs a column of measurements, and {name!r} has {what}. For labels, "
            "impute them several times, and pass the list of tables to fit()."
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
    if variables.fitting and np.ptp(values[seen]) == 0:
        raise DataError(f"{inputs[0].text!r} is constant, so the data cannot tell its effect.")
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
