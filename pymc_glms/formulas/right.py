"""Split a formula's right side into its terms, offsets, group terms and special terms."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from pymc_glms.errors import ModelError
from pymc_glms.formulas.algebra import Expansion
from pymc_glms.formulas.expressions import ALLOWED, Expression
from pymc_glms.formulas.text import NAME, Invocation, as_invocation, split_outside_brackets

type Term = tuple[Expression, ...]
# What a formula predicts: a family's parameter, a non-linear formula's, or a column in mi().
type Role = Literal["family", "nonlinear", "measured"]

_BAR_ADVICE = (
    "A group term goes in brackets of its own, as in y ~ x + (1 | g) or y ~ x + (1 + x | g)."
)
_INTERCEPT = Expression.of_column("Intercept")


@dataclass(frozen=True)
class Terms:
    """Fixed terms, main effects first. ``0 + Intercept`` gives an intercept that is not centred."""

    intercept: bool
    terms: tuple[Term, ...]
    centred: bool = True


@dataclass(frozen=True)
class Bracket:
    """``(effects | group)``, or with `independent` effects ``(effects || group)``.

    Attributes
    ----------
    structure
        The call that says how the groups covary, such as ``gr(species, cov = A)``, if they do.
    shared
        The ``p`` of ``(effects | p | group)``. Brackets with the same one are correlated.
    """

    effects: Terms
    group: Term
    independent: bool
    structure: str = ""
    shared: str = ""


class Functions(NamedTuple):
    """The names of the special terms, and of the covariance structures."""

    specials: tuple[str, ...]
    structures: tuple[str, ...]


@dataclass(frozen=True)
class Special:
    """A term such as ``s(x)``, which a part of its own will read.

    Two are the same term if their `compact` text, which has no spaces, is the same.
    """

    compact: str
    call: Invocation = field(compare=False)


@dataclass(frozen=True)
class RightSide:
    """Everything after the tilde. `mentioned` also has the variables that were subtracted.

    A non-linear formula has `arithmetic` and its `inputs`, in place of terms. The formula for a
    predictor with missing values has that predictor, and any standard error of it, as `inputs`.
    Its default has `borrowed` terms, which stay only if the data can tell them from the others.
    """

    fixed: Terms
    offsets: tuple[Expression, ...] = ()
    brackets: tuple[Bracket, ...] = ()
    specials: tuple[Invocation, ...] = ()
    mentioned: tuple[Expression, ...] = ()
    has_dot: bool = False
    arithmetic: Expression | None = None
    inputs: tuple[Expression, ...] = ()
    borrowed: tuple[Term | Bracket, ...] = ()
    role: Role = "family"

    @property
    def expressions(self) -> list[Expression]:
        """Every variable outside the special terms, once."""
        terms = [*self.fixed.terms, self.offsets, self.inputs]
        for bracket in self.brackets:
            terms += [*bracket.effects.terms, bracket.group]
        return list(dict.fromkeys(expression for term in terms for expression in term))


def term_name(term: Term) -> str:
    """A term as it is written, such as ``a:b``."""
    return ":".join(expression.text for expression in term)


@lru_cache(maxsize=256)
def parse_right(text: str, functions: Functions, dot: tuple[str, ...] = ()) -> RightSide:
    """Read a right side. `dot` has the columns that ``.`` stands for."""
    if len(split_outside_brackets(text, "|")) > 1:
        raise ModelError(f"Cannot read {text!r}. {_BAR_ADVICE}")
    numbers: dict[Expression | Special | tuple[Bracket, ...], int] = {}
    dots = []

    def variables_of(atom: str) -> list[int]:
        if atom == ".":
            dots.append(atom)
            return [numbers.setdefault(Expression.of_column(name), len(numbers)) for name in dot]
        found = (_read_atom(x, text, functions) for x in _distribute(atom))
        return [numbers.setdefault(variable, len(numbers)) for variable in found]

    expansion = Expansion(text, variables_of)
    variables = list(numbers)
    terms, offsets, calls = [], [], []
    brackets: list[Bracket] = []
    for term in expansion.terms:
        first, *_ = members = [variables[number] for number in sorted(term)]
        plain = [x for x in members if isinstance(x, Expression) and x.wrapper != "offset"]
        if len(plain) == len(members):
            terms.append(tuple(plain))
        elif len(members) > 1:
            listed = ", ".join(f"{name}()" for name in functions.specials)
            raise ModelError(
                f"In {text!r}, an offset, a group term or one of {listed} is part of an "
                "interaction. Each must stand alone."
            )
        elif isinstance(first, Expression):
            offsets.append(first)
        elif isinstance(first, Special):
            calls.append(first.call)
        else:
            brackets += first
    mentioned = tuple(x for x in variables if isinstance(x, Expression))
    if any(x.wrapper == "offset" and x not in offsets for x in mentioned):
        raise ModelError(f"An offset cannot be subtracted in {text!r}. Write + offset(-x).")
    fixed = Terms(expansion.intercept, tuple(terms))
    if not fixed.intercept and (_INTERCEPT,) in terms:
        fixed = Terms(True, tuple(term for term in terms if term != (_INTERCEPT,)), centred=False)
        mentioned = tuple(x for x in mentioned if x != _INTERCEPT)
    distinct = tuple(dict.fromkeys(brackets))
    return RightSide(fixed, tuple(offsets), distinct, tuple(calls), mentioned, bool(dots))


def _distribute(atom: str) -> list[str]:
    """As in brms, ``cs`` encloses terms and not arithmetic: ``cs(x + z)`` is ``cs(x) + cs(z)``."""
    call = as_invocation(atom)
    if not call or call.function != "cs" or call.keywords or len(call.positional) != 1:
        return [atom]
    numbers: dict[str, int] = {}
    terms = Expansion(call.positional[0], lambda x: [numbers.setdefault(x, len(numbers))]).terms
    if not terms or any(len(term) > 1 for term in terms):
        raise ModelError(
            f"{call.text} must enclose variables that are joined by +, and no interaction. For a "
            "product or a ratio of numbers, use I(), as in cs(x + z + I(x * z))."
        )
    return [f"cs({text})" for text, number in numbers.items() if {number} in terms]


def _read_atom(
    atom: str, text: str, functions: Functions
) -> Expression | Special | tuple[Bracket, ...]:
    if atom.startswith("("):
        return _parse_bracket(atom[1:-1], functions)
    if call := as_invocation(atom):
        # With a table of distances, a process is over the levels of a grouping.
        if call.function in functions.specials and "distance" not in call.keywords:
            return Special(re.sub(r"\s", "", atom), call)
        if call.function in functions.structures:
            return _parse_bracket(f"1 | {atom}", functions)
    if re.match(rf"`.|{NAME}", atom):
        return Expression.parse(atom)
    raise ModelError(f"Cannot read {atom!r} in {text!r}. {ALLOWED}")


def _parse_bracket(text: str, functions: Functions) -> tuple[Bracket, ...]:
    sides = [side.strip() for side in split_outside_brackets(text, "|")]
    shared = sides[1] if len(sides) == 3 else ""
    if len(sides) not in (2, 3) or not (sides[0] and sides[-1] and re.fullmatch(r"\w*", shared)):
        raise ModelError(f"Cannot read ({text}). {_BAR_ADVICE}")
    grouping, structure = sides[-1], ""
    if (call := as_invocation(grouping)) and call.function in functions.structures:
        grouping, structure = next(iter(call.positional), "1"), call.text
    left, right = parse_right(sides[0], functions), parse_right(grouping, functions)
    if special := left.specials + right.specials:
        raise ModelError(f"{special[0].text} cannot stand inside a group term.")
    nested = any(side.offsets or side.brackets or side.has_dot for side in (left, right))
    if nested or not right.fixed.terms or not (left.fixed.intercept or left.fixed.terms):
        raise ModelError(f"Cannot read ({text}). {_BAR_ADVICE}")
    if structure and sum(map(len, right.fixed.terms)) > 1:
        raise ModelError(f"{structure} takes one column, whose values are the levels' labels.")
    independent = len(sides) == 3 and not shared
    return tuple(Bracket(left.fixed, x, independent, structure, shared) for x in right.fixed.terms)
