"""Format 1 stored formulas and not their design, and some of those formulas now read differently.

So the design is recovered from the names of the stored parameters, which say exactly which columns
were fitted. The formulas serve only to list the variables that a name can mention.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.columns import INTERCEPT, Column, fill_columns
from pymc_glms.design.design import Design
from pymc_glms.design.groups import GroupTerm, learn_groups
from pymc_glms.design.labels import Factor
from pymc_glms.design.predictor import Predictor, prefixes_of
from pymc_glms.design.response import Response
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import parse_left
from pymc_glms.formulas.right import Bracket, Terms
from pymc_glms.formulas.text import atoms, split_formula


class _OldVariables(Variables):
    """Labels keep their stored order, and true and false are the numbers 1 and 0."""

    def __init__(self, frame: pd.DataFrame, columns: list[dict[str, Any]]) -> None:
        super().__init__(Table(frame), Learned(), fitting=True)
        self.orders = {
            entry["name"]: tuple(entry["levels"]) for entry in columns if "levels" in entry
        }

    def factor(self, expression: Expression) -> Factor:
        factor = super().factor(expression)
        levels = self.orders.get(expression.column or "", factor.levels)
        return replace(factor, codes=factor.positions_in(levels), levels=levels)

    def is_logical(self, expression: Expression) -> bool:
        return False


def recover_design(described: dict[str, Any], frame: pd.DataFrame, family: Family) -> Design:
    """The design that was fitted."""
    variables = _OldVariables(frame, described["columns"])
    (outcome, main), *others = map(split_formula, described["formulas"])
    sides = {"mu": main} | dict(others)
    response = Response.learn(parse_left(outcome, binomial=False), family, variables)
    response.encode(variables, "likelihood")
    names = list(described["priors_in_force"])
    effects = [
        x for x in described["variables"].values() if x[0] not in described["priors_in_force"]
    ]
    predictors = {}
    for parameter in (p.name for p in family.parameters if p.name in sides):
        mentioned = list(_mentioned(sides[parameter]))
        reader = _Reader(variables, mentioned + [Expression.of_column(name) for name in frame])
        prefixes, columns = prefixes_of(parameter, response), []
        while names and (column := reader.column(names[0], prefixes[0])) is not None:
            columns.append(column)
            del names[0]
        del names[: len(columns) * (len(prefixes) - 1)]
        constant = INTERCEPT in columns or (parameter == "mu" and family.has_cutpoints)
        centred = [described["center"] and constant and column != INTERCEPT for column in columns]
        means = fill_columns(columns, variables).mean(axis=0) * np.array(centred, dtype=float)
        groups = filter(None, (reader.group(listed, prefixes[0]) for listed in effects))
        predictors[parameter] = Predictor(
            parameter,
            prefixes,
            parameter == "mu" and (response.several or family.has_baseline),
            constant,
            tuple(columns),
            tuple(means.tolist()),
            tuple(dict.fromkeys(x for x in mentioned if x.wrapper == "offset")),
            tuple(replace(group, key=f"{parameter}.{at}") for at, group in enumerate(groups)),
        )
        # Encoding learns the constants of center() and scale().
        predictors[parameter].encode(variables)
    return Design(response, described["link"], predictors, variables.learned)


def _mentioned(text: str) -> Iterator[Expression]:
    for atom in atoms(text):
        if atom.startswith("("):
            yield from _mentioned(atom[1:-1])
        elif atom[0].isalpha() or atom[0] in "`_" or atom.lstrip(".")[:1].isalpha():
            yield Expression.parse(atom)


class _Reader:
    """Reads a parameter's name as a product of the variables that one formula could have used."""

    def __init__(self, variables: Variables, candidates: list[Expression]) -> None:
        self.variables = variables
        usable = (x for x in candidates if set(x.columns) <= set(variables.table.names))
        self.candidates = sorted(usable, key=lambda x: -len(x.text))

    def column(self, name: str, prefix: str) -> Column | None:
        if name == f"{prefix}Intercept":
            return INTERCEPT
        pieces = (
            self._product(name.removeprefix(prefix), "", coded=True)
            if name.startswith(prefix)
            else None
        )
        return Column(pieces) if pieces else None

    def group(self, names: list[str], prefix: str) -> GroupTerm | None:
        """From the names of a term's effects, such as ``r_g[a,Intercept]``, level by level."""
        if not (pieces := self._product(names[0].removeprefix("r_"), "[", coded=False)):
            return None
        factors = tuple(variable for variable, _ in pieces)
        (term,) = learn_groups(Bracket(Terms(True, ()), factors, False), self.variables)
        start, width = f"r_{term.name}[{term.levels[0]},", len(names) // len(term.cells)
        columns = [self.column(name.removeprefix(start)[:-1], prefix) for name in names[:width]]
        return replace(term, columns=tuple(filter(None, columns))) if all(columns) else None

    def _product(self, text: str, end: str, *, coded: bool) -> tuple[Any, ...] | None:
        """The pieces that make up the text, up to its end or to the mark `end`."""
        for variable in (x for x in self.candidates if text.startswith(x.text)):
            rest = text.removeprefix(variable.text)
            levels = self.variables.levels(variable) if coded and rest.startswith("[") else None
            for level in levels or [None]:
                suffix = "" if level is None else f"[{level}]"
                if not rest.startswith(suffix):
                    continue
                after = rest.removeprefix(suffix)
                if after[:1] == end:
                    return ((variable, level),)
                if after[:1] == ":" and (others := self._product(after[1:], end, coded=coded)):
                    return ((variable, level), *others)
        return None
