"""The lines of exported code that read the table."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.columns import Column
from pymc_glms.design.labels import Label
from pymc_glms.design.predictor import GroupTerm
from pymc_glms.design.table import Table
from pymc_glms.export.source import Identifiers, literal, wrapped
from pymc_glms.formulas.expressions import Expression
from pymc_glms.graph.problem import Problem


class DataLines:
    """Gives each variable a name, and writes the line that defines it on first use."""

    def __init__(self, problem: Problem, frame: pd.DataFrame, identifiers: Identifiers) -> None:
        self.problem, self.table, self.identifiers = problem, Table(frame), identifiers
        self.lines: list[str] = []
        self.level_lists: dict[str, list[Any]] = {}
        self._names: dict[Any, str] = {}

    def numbers(self, expression: Expression) -> str:
        """The name of a numeric variable."""
        if expression.column is not None:
            return self._column(expression.column)
        key = (expression.columns, expression.source)
        if key not in self._names:
            source = ast.unparse(ast.parse(self._translate(expression, expression.tree)))
            self._define(key, expression.text.removeprefix("offset"), source)
        return self._names[key]

    def codes(self, expression: Expression, levels: Sequence[Label] | None = None) -> str:
        """The name of a factor's positions among its levels."""
        levels = list(levels or self.problem.design.learned.levels[expression])
        key = (expression.columns, expression.source, tuple(levels))
        if key not in self._names:
            stem = expression.column or expression.text
            name, listed = self.identifiers.fresh(stem), self.identifiers.fresh(f"{stem}_levels")
            values, spelt = self._labels(expression, levels)
            if expression.column and self._factorizes(expression.column, levels):
                self.lines.append(f"{name}, {listed} = pd.factorize({values}, sort=True)")
            else:
                self._index(name, listed, spelt, values)
            self._names[key], self.level_lists[listed] = name, levels
        return self._names[key]

    def group(self, term: GroupTerm) -> str:
        """The name of each row's group."""
        if len(term.factors) == 1:
            return self.codes(term.factors[0], [cell[0] for cell in term.cells])
        if term.factors not in self._names:
            by_factor = zip(term.factors, zip(*term.cells, strict=True), strict=True)
            values, spelt = zip(
                *(self._labels(x, list(levels)) for x, levels in by_factor), strict=True
            )
            name = self._names[term.factors] = self.identifiers.fresh(term.name)
            cells = list(zip(*spelt, strict=True))
            self._index(
                name, self.identifiers.fresh(f"{name}_cells"), cells, f"zip({', '.join(values)})"
            )
        return self._names[term.factors]

    def column(self, column: Column) -> list[str]:
        """The factors whose product is a design column."""
        return [
            self.numbers(x) if level is None else f"({self.codes(x)} == {self.position(x, level)})"
            for x, level in column.parts
        ]

    def position(self, expression: Expression, level: Label) -> int:
        """A level's code."""
        return self.problem.design.learned.levels[expression].index(level)

    def coordinate(self, labels: list[Any]) -> str:
        """Source for a dimension's labels, by way of a list of levels if one holds them."""
        for name, levels in self.level_lists.items():
            if labels in (levels, levels[1:]):
                return name if labels == levels else f"{name}[1:]"
        return literal(labels)

    def _define(self, key: Any, wanted: str, source: str) -> None:
        self._names[key] = self.identifiers.fresh(wanted)
        self.lines.append(f"{self._names[key]} = {source}")

    def _read(self, name: str) -> str:
        return f"data[{literal(self._label_of(name))}]"

    def _label_of(self, name: str) -> Any:
        label = self.table.series(name).name
        return int(label) if isinstance(label, int | np.integer) else name

    def _column(self, name: str) -> str:
        if name not in self._names:
            self._define(name, name, f"{self._read(name)}.to_numpy(float)")
        return self._names[name]

    def _labels(self, expression: Expression, levels: list[Any]) -> tuple[str, list[Any]]:
        """Source for the values, and the levels as those values spell them."""
        if expression.column is None:
            return self.numbers(expression), levels
        if set(self.table.series(expression.column)) <= set(levels):
            return self._read(expression.column), levels
        return f"{self._read(expression.column)}.astype(str)", list(map(str, levels))

    def _factorizes(self, name: str, levels: list[Any]) -> bool:
        return list(pd.factorize(self.table.series(name), sort=True)[1]) == levels

    def _index(self, name: str, listed: str, levels: list[Any], values: str) -> None:
        self.lines += wrapped(f"{listed} = [", list(map(literal, levels)), ", ", "]", 4)
        self.lines.append(f"{name} = np.array([{listed}.index(value) for value in {values}])")

    def _translate(self, expression: Expression, node: Any) -> str:
        def inner(child: Any) -> str:
            return f"({self._translate(expression, child)})"

        def respelt(**children: Any) -> str:
            return ast.unparse(type(node)(**vars(node) | children))

        match node:
            case ast.Name():
                return self._column(expression.columns[int(node.id[1:])])
            case ast.UnaryOp():
                return respelt(operand=ast.Name(inner(node.operand)))
            case ast.BinOp():
                return respelt(left=ast.Name(inner(node.left)), right=ast.Name(inner(node.right)))
            case ast.Compare(ast.Name(key), _, [ast.Constant(str())]):
                text = f"{self._read(expression.columns[int(key[1:])])}.astype(str)"
                return f"({respelt(left=ast.Name(text))}).to_numpy(float)"
            case ast.Compare(comparators=[right]):
                sides = {
                    "left": ast.Name(inner(node.left)),
                    "comparators": [ast.Name(inner(right))],
                }
                return f"1.0 * ({respelt(**sides)})"
            case ast.Call(ast.Name(function), [argument]):
                forms = {
                    "I": "{0}",
                    "center": "{0} - {0}.mean()",
                    "scale": "({0} - {0}.mean()) / {0}.std(ddof=1)",
                }
                return forms.get(function, f"np.{function}({{0}})").format(inner(argument))
        return ast.unparse(node)
