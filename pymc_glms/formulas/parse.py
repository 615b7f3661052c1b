"""Split a formula into its response, terms, offsets and group terms.

formulaic does the algebra of ``+ - * / : ^``. It sees only placeholders, because it would run a
variable's text as Python.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import formulaic
from formulaic.errors import FormulaicError

from pymc_glms.errors import ModelError
from pymc_glms.formulas.expressions import ALLOWED, NAME, NUMBER, QUOTED, Expression

type Term = tuple[Expression, ...]

MAX_TERMS = 1_000
_ATOM = re.compile(rf"`[^`]+`|{NUMBER}|{NAME}(?P<call>\s*\()?|%in%|\S")
_BAR_ADVICE = (
    "A group term goes in brackets of its own, as in y ~ x + (1 | g) or y ~ x + (1 + x | g)."
)


@dataclass(frozen=True)
class Terms:
    """Fixed terms, main effects first."""

    intercept: bool
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Bracket:
    """``(effects | group)``. The effects of one bracket are correlated."""

    effects: Terms
    group: Term


@dataclass(frozen=True)
class RightSide:
    """Everything after the tilde."""

    fixed: Terms
    offsets: tuple[Expression, ...]
    brackets: tuple[Bracket, ...]

    @property
    def expressions(self) -> list[Expression]:
        """Every variable, once."""
        terms = [*self.fixed.terms, self.offsets]
        for bracket in self.brackets:
            terms += [*bracket.effects.terms, bracket.group]
        return list(dict.fromkeys(expression for term in terms for expression in term))


@dataclass(frozen=True)
class LeftSide:
    """The response: one variable or several, with the number of trials if it was given."""

    outcomes: tuple[Expression, ...]
    trials: Expression | int | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        trials = [self.trials] if isinstance(self.trials, Expression) else []
        return [name for expression in (*self.outcomes, *trials) for name in expression.columns]


def term_name(term: Term) -> str:
    """A term as it is written, such as ``a:b``."""
    return ":".join(expression.text for expression in term)


def split_formula(formula: str) -> tuple[str, str]:
    """The text on either side of the tilde."""
    if not isinstance(formula, str):
        raise ModelError(f"A formula must be text such as 'y ~ x', not {formula!r}.")
    sides = [side.strip() for side in split_outside_brackets(formula, "~")]
    if len(sides) != 2 or not all(sides):
        raise ModelError(
            f"{formula!r} is not a formula. Write 'y ~ x', or 'y ~ 1' for no predictor."
        )
    return sides[0], sides[1]


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at a character wherever it is neither quoted nor bracketed."""
    cuts = [at for at, mark, depth in _marks(text) if mark == separator and depth == 0]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, None], strict=True)]


def parse_left(text: str) -> LeftSide:
    """Read ``y``, ``log(y)``, ``p(successes, trials)`` or ``c(a, b)``."""
    if len(split_outside_brackets(text, "|")) > 1:
        raise ModelError(f"Cannot read {text!r}. For trials, write p(successes, trials) ~ ...")
    call = re.match(r"(p|prop|proportion|c)\s*\(", text)
    if not call or _closing(text, call.end() - 1) != len(text) - 1:
        outcome = Expression.parse(text)
        if outcome.wrapper == "offset":
            raise ModelError("An offset belongs after the tilde.")
        return LeftSide((outcome,))
    arguments = [part.strip() for part in split_outside_brackets(text[call.end() : -1], ",")]
    if call[1] == "c":
        outcomes = tuple(map(Expression.parse, arguments))
        if len(set(outcomes)) < max(2, len(outcomes)):
            raise ModelError(f"{text!r} needs two or more different columns.")
        return LeftSide(outcomes)
    if len(arguments) != 2:
        raise ModelError(f"Cannot read {text!r}. Write p(successes, trials).")
    successes, trials = arguments
    count = int(trials) if trials.isdecimal() else Expression.parse(trials)
    return LeftSide(parse_left(successes).outcomes, count)


def has_dot(text: str) -> bool:
    """Whether a right side uses ``.``, and so cannot be read without the table's columns."""
    return any(atom == "." for atom in _atoms(text))


@lru_cache(maxsize=256)
def parse_right(text: str, dot: tuple[str, ...] = ()) -> RightSide:
    """Read a right side. `dot` holds the columns that ``.`` stands for."""
    if len(split_outside_brackets(text, "|")) > 1:
        raise ModelError(f"Cannot read {text!r}. {_BAR_ADVICE}")
    variables: dict[Expression | tuple[Bracket, ...], str] = {}
    skeleton = _skeleton(text, variables, dot)
    by_placeholder = {placeholder: variable for variable, placeholder in variables.items()}
    intercept, terms, offsets = False, [], []
    brackets: list[Bracket] = []
    for placeholders in _expand(skeleton, text):
        if placeholders == ["1"]:
            intercept = True
            continue
        if not set(placeholders) <= set(by_placeholder):
            raise ModelError(f"Cannot read {text!r}. Put arithmetic inside I(), as in I(2 * x).")
        parts = [by_placeholder[key] for key in sorted(placeholders, key=lambda p: int(p[1:]))]
        plain = [
            part for part in parts if isinstance(part, Expression) and part.wrapper != "offset"
        ]
        if len(plain) == len(parts):
            terms.append(tuple(plain))
        elif len(parts) > 1:
            raise ModelError(f"In {text!r}, an offset or a group term is part of an interaction.")
        elif isinstance(parts[0], Expression):
            offsets.append(parts[0])
        else:
            brackets += parts[0]
    if any(getattr(v, "wrapper", None) == "offset" and v not in offsets for v in variables):
        raise ModelError(f"An offset cannot be subtracted in {text!r}. Write + offset(-x).")
    return RightSide(Terms(intercept, tuple(terms)), tuple(offsets), tuple(dict.fromkeys(brackets)))


def _skeleton(text: str, variables: dict, dot: Sequence[str]) -> str:
    """The text with a placeholder for each variable and group term."""

    def placeholder(variable: Expression | tuple[Bracket, ...]) -> str:
        return variables.setdefault(variable, f"v{len(variables)}")

    pieces = []
    for atom in _atoms(text):
        if atom == ".":
            others = [placeholder(Expression.of_column(name)) for name in dot]
            pieces.append(f"({' + '.join(others or ['1'])})")
        elif atom.startswith("(") and len(split_outside_brackets(atom[1:-1], "|")) > 1:
            pieces.append(placeholder(_parse_bracket(atom[1:-1])))
        elif atom.startswith("("):
            pieces.append(f"({_skeleton(atom[1:-1], variables, dot)})")
        elif re.fullmatch(rf"[-+*/:^]|%in%|{NUMBER}", atom):
            pieces.append(atom)
        elif re.match(rf"`.|{NAME}", atom):
            pieces.append(placeholder(Expression.parse(atom)))
        else:
            raise ModelError(f"Cannot read {atom!r} in {text!r}. {ALLOWED}")
    return " ".join(pieces).replace("* *", "**")


def _expand(skeleton: str, text: str) -> list[list[str]]:
    # Crossing n variables makes 2**n terms, so a hopeless formula is stopped before it is expanded.
    if _most_terms(skeleton) > 20 * MAX_TERMS:
        raise ModelError(f"{text!r} expands past the limit of {MAX_TERMS:,} terms.")
    try:
        return [[factor.expr for factor in term.factors] for term in formulaic.Formula(skeleton)]
    except (FormulaicError, RecursionError, TypeError) as error:
        raise ModelError(f"Cannot read {text!r}: an operator or a term is out of place.") from error


def _most_terms(skeleton: str) -> int:
    """An upper bound on the work of expanding: every operator is counted as a full crossing."""
    total = 0
    for summand in split_outside_brackets(skeleton.replace("-", "+").replace("**", "^"), "+"):
        count, last, previous = 1, 1, ""
        for atom in _atoms(summand):
            if previous == "^" and atom.isdecimal():
                count *= last ** min(max(int(atom) - 1, 0), 64)
            elif atom.startswith(("(", "v")):
                last = _most_terms(atom[1:-1]) if atom.startswith("(") else 1
                count = count * last + (count + last if previous in ("*", "/") else 0)
            previous = atom
        total += count
    return total


def _parse_bracket(text: str) -> tuple[Bracket, ...]:
    sides = split_outside_brackets(text, "|")
    independent = len(sides) == 3 and not sides[1]
    if (len(sides) != 2 and not independent) or not (sides[0].strip() and sides[-1].strip()):
        raise ModelError(f"Cannot read ({text}). {_BAR_ADVICE}")
    left, right = parse_right(sides[0]), parse_right(sides[-1])
    effects = left.fixed
    nested = left.offsets or left.brackets or right.offsets or right.brackets
    if nested or has_dot(text) or not right.fixed.terms or not (effects.intercept or effects.terms):
        raise ModelError(f"Cannot read ({text}). {_BAR_ADVICE}")
    blocks = [effects]
    if independent:
        blocks = [Terms(True, ())] * effects.intercept + [Terms(False, (t,)) for t in effects.terms]
    return tuple(Bracket(block, group) for group in right.fixed.terms for block in blocks)


def _atoms(text: str) -> Iterator[str]:
    """Names, numbers, operators, whole calls and whole brackets."""
    position = 0
    while found := _ATOM.search(text, position):
        position = found.end()
        if found["call"] or found[0] == "(":
            position = _closing(text, position - 1) + 1
        yield text[found.start() : position]


def _marks(text: str) -> Iterator[tuple[int, str, int]]:
    """Each unquoted character with the number of brackets around it."""
    depth = 0
    for found in re.finditer(rf"{QUOTED}|\S", text):
        depth -= found[0] == ")"
        yield found.start(), found[0], depth
        depth += found[0] == "("


def _closing(text: str, opening: int) -> int:
    for at, mark, depth in _marks(text[opening:]):
        if mark == ")" and depth == 0:
            return opening + at
    raise ModelError(f"A bracket is never closed in {text!r}.")
