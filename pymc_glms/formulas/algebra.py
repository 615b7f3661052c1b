"""R's operators on terms: ``+ - * / : ^ %in%``.

A term is a set of variables, each known by its number. Tighter operators come later in this list:
``+`` and ``-``; ``*`` and ``/``; ``%in%``; ``:``; ``^``.
"""

import re
from collections.abc import Callable, Iterable

from pymc_glms.errors import ModelError
from pymc_glms.formulas.text import NUMBER, atoms, split_outside_brackets

MAX_TERMS = 1_000

type Sum = list[frozenset[int]]

_OPERATORS = {"+", "-", "*", "/", ":", "^", "**", "%in%"}


class Expansion:
    """The terms of one right side, main effects first.

    `variables_of` gives the numbers of the variables that an atom stands for: one for a name, a
    call or a group term, and any number for a dot.
    """

    def __init__(self, text: str, variables_of: Callable[[str], list[int]]) -> None:
        self._text, self._variables_of = text, variables_of
        self._pending: list[str] = []
        self._subtracting = self._has_dot = False
        self.intercept = True
        self.terms = sorted(self._whole(text), key=len)
        if len(self.terms) > MAX_TERMS:
            raise self._too_many()

    def _whole(self, text: str) -> Sum:
        outer, self._pending = self._pending, list(atoms(text))[::-1]
        terms = [] if self._next_is("+", "-") else self._crossing()
        while self._next_is("+", "-"):
            if self._pending.pop() == "+":
                terms = self._distinct([*terms, *self._crossing()])
            else:
                self._subtracting = not self._subtracting
                removed = set(self._crossing())
                self._subtracting = not self._subtracting
                terms = [term for term in terms if term not in removed]
        if self._pending:
            raise self._out_of_place()
        self._pending = outer
        return terms

    def _crossing(self) -> Sum:
        terms = self._nesting()
        while self._next_is("*", "/"):
            operator, right = self._pending.pop(), self._nesting()
            if operator == "*":
                terms = self._distinct([*terms, *right, *self._products(terms, right)])
            else:
                terms = self._distinct([*terms, *self._products(_as_one(terms), right)])
        return terms

    def _nesting(self) -> Sum:
        terms = self._interaction()
        while self._next_is("%in%"):
            self._pending.pop()
            terms = self._products(terms, _as_one(self._interaction()))
        return terms

    def _interaction(self) -> Sum:
        terms = self._power()
        while self._next_is(":"):
            self._pending.pop()
            terms = self._products(terms, self._power())
        return terms

    def _power(self) -> Sum:
        written = self._pending[-1] if self._pending else ""
        base = terms = self._atom()
        if not self._next_is("^", "**"):
            return base
        self._pending.pop()
        exponent = self._pending.pop() if self._pending else ""
        if len(base) == 1 and "." not in atoms(written.strip("()")):
            raise ModelError(
                f"In a formula, ^ crosses terms, so {written}^{exponent} would be just {written}. "
                f"For a power, write I({written}^{exponent})."
            )
        if not exponent.isdecimal() or not exponent.strip("0"):
            raise self._out_of_place()
        for _ in range(min(int(exponent[:9]), len(base)) - 1):
            terms = self._products(base, terms)
        return terms

    def _atom(self) -> Sum:
        if not self._pending or self._pending[-1] in _OPERATORS:
            raise self._out_of_place()
        atom = self._pending.pop()
        if atom in ("0", "1"):
            # As in R, the last mention settles it, however deep in brackets it stands.
            self.intercept = (atom == "1") != self._subtracting
            return []
        if re.fullmatch(NUMBER, atom):
            raise ModelError(
                f"Cannot read {self._text!r}. Put arithmetic inside I(), as in I(2 * x)."
            )
        if atom.startswith("(") and len(split_outside_brackets(atom[1:-1], "|")) == 1:
            return self._whole(atom[1:-1])
        self._has_dot |= atom == "."
        return [frozenset([variable]) for variable in self._variables_of(atom)]

    def _products(self, left: Sum, right: Sum) -> Sum:
        if not (left and right) and not self._has_dot:
            raise self._out_of_place()
        return self._distinct(a | b for a in left for b in right)

    def _distinct(self, terms: Iterable[frozenset[int]]) -> Sum:
        found: dict[frozenset[int], None] = {}
        for term in terms:
            found[term] = None
            # Crossing n variables makes 2**n terms, so a hopeless formula is stopped early.
            if len(found) > 5 * MAX_TERMS:
                raise self._too_many()
        return list(found)

    def _next_is(self, *operators: str) -> bool:
        return bool(self._pending) and self._pending[-1] in operators

    def _out_of_place(self) -> ModelError:
        return ModelError(f"Cannot read {self._text!r}: an operator or a term is out of place.")

    def _too_many(self) -> ModelError:
        return ModelError(f"{self._text!r} expands past the limit of {MAX_TERMS:,} terms.")


def _as_one(terms: Sum) -> Sum:
    """The interaction of all the variables in some terms."""
    return [frozenset().union(*terms)] if terms else []
