"""The lines of exported code that read the table."""

import ast
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design import expansions
from pymc_glms.design.columns import Column
from pymc_glms.design.design import Design
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.labels import Label
from pymc_glms.design.table import Table
from pymc_glms.export.source import Identifiers
from pymc_glms.export.stand_ins import Source, literal
from pymc_glms.formulas.expressions import Expression, apply_function


class DataLines:
    """Gives each variable a name, and writes the line that defines it on first use."""

    def __init__(self, design: Design, frame: pd.DataFrame, identifiers: Identifiers) -> None:
        self.design, self.table, self.identifiers = design, Table(frame), identifiers
        self.lines: list[str] = []
        self.functions: dict[str, str] = {}
        self.constants: dict[str, str] = {}  # They are long, so they come last.
        self._level_lists: list[tuple[str, str, list[Any]]] = []  # Its dim, name and levels.
        self._names: dict[Any, str] = {}
        self.weights: str | None = None
        weight = design.response.left.by_row.get("weight")
        if isinstance(weight, Expression):
            self.lines.append(f"data = data[{self.numbers(weight)} > 0]")
            self._names.clear()
            self.weights = self.numbers(weight)
        elif weight is not None:
            self.weights = self.define("weights", f"np.full(len(data), {weight!r})")

    def define(self, wanted: str, source: str, key: Any = None) -> str:
        """A name for some source, on a line of its own unless it is a name already."""
        key = key or source
        if key not in self._names:
            self._names[key] = source if source.isidentifier() else self.identifiers.fresh(wanted)
            if self._names[key] != source:
                self.lines.append(f"{self._names[key]} = {source}")
        return self._names[key]

    def numbers(self, expression: Expression) -> str:
        """The name of a numeric variable."""
        source = ast.unparse(ast.parse(self._translate(expression, expression.tree)))
        if not expression.columns:
            return self.define("constant", f"np.full(len(data), {source})")
        return self.define(expression.text.removeprefix("offset"), source)

    def codes(
        self,
        expression: Expression,
        levels: Sequence[Label] | None = None,
        *,
        keeps_order: bool = False,
    ) -> str:
        """The name of a factor's positions among its levels."""
        if levels is None and expression in self.design.learned.logical:
            return self.define(f"is_{expression.text}", f"{self.numbers(expression)}.astype(int)")
        levels = list(levels or self.design.learned.levels[expression])
        key = (expression.columns, expression.source, tuple(levels), keeps_order)
        if key in self._names:
            return self._names[key]
        stem = expression.column or expression.text
        name, listed = self.identifiers.fresh(stem), self.identifiers.fresh(f"{stem}_levels")
        self._names[key], column = name, expression.column
        values = self._read(column) if column else self.numbers(expression)
        if column and not set(self.table.series(column)) <= set(levels):
            positions = ", ".join(
                f"{literal(k)}: {at}" for k, at in self._spellings(column, levels).items()
            )
            self.lines.append(f"{listed} = {{{positions}}}")
            self.lines.append(f"{name} = np.array([{listed}[str(value)] for value in {values}])")
            return name
        is_outcome = expression in self.design.response.left.outcomes
        dim = "category" if is_outcome else f"{expression.text}_level"
        self._level_lists.append((dim, listed, levels))
        if column and not keeps_order and _sorted_labels(self.table.series(column)) == levels:
            self.lines.append(f"{name}, {listed} = pd.factorize({values}, sort=True)")
        else:
            self._index(name, listed, levels, values)
        return name

    def group(self, term: GroupTerm) -> str:
        """The name of each row's group."""
        if len(term.factors) == 1:
            # A matrix is written out for the fitted levels, so another table must keep their order.
            labels = [cell[0] for cell in term.cells]
            return self.codes(term.factors[0], labels, keeps_order=bool(term.structure))
        if term.factors not in self._names:
            levels = [list(dict.fromkeys(column)) for column in zip(*term.cells, strict=True)]
            codes = [self.codes(x, own) for x, own in zip(term.factors, levels, strict=True)]
            cells = [
                tuple(own.index(x) for own, x in zip(levels, cell, strict=True))
                for cell in term.cells
            ]
            name = self._names[term.factors] = self.identifiers.fresh(term.name)
            self._index(
                name, self.identifiers.fresh(f"{name}_cells"), cells, f"zip({', '.join(codes)})"
            )
        return self._names[term.factors]

    def series(self, factors: Sequence[Expression]) -> str:
        """The name of a number for each combination of some columns' values."""
        names = [self.table.key(name) for factor in factors for name in factor.columns]
        source = f"data.groupby({literal(names)}, observed=True).ngroup().to_numpy()"
        return self.define("series", source if names else "np.zeros(len(data), dtype=int)")

    def basis(self, expression: Expression) -> str:
        """The name of the columns of ``poly``, ``bs`` or ``ns``."""
        function, arguments = self.design.learned.bases[expression]
        values = self.numbers(
            Expression(expression.columns[0], expression.columns, expression.source)
        )
        return self.call(expansions.FUNCTIONS[function], values, **arguments)

    def constant(self, name: str, array: np.ndarray) -> str:
        """The name of a matrix that does not come from the table."""
        if (key := (array.shape, array.tobytes())) not in self._names:
            name = self._names[key] = self.identifiers.fresh(name)
            rows = "".join(f"    {row},\n" for row in array.tolist())
            self.constants[name] = f"{name} = np.array([\n{rows}])\n"
        return self._names[key]

    def call(self, function: Callable[..., Any], argument: str, **constants: Any) -> str:
        """The name of what a function of NumPy alone gives. Its source is copied into the code."""
        listed = "".join(
            f", {k}={literal(list(v) if isinstance(v, tuple) else v)}" for k, v in constants.items()
        )
        first, *more = argument.split(", ")
        wanted = f"{first}_{function.__name__ if more or 'basis' in first else 'basis'}"
        return self.define(wanted, f"{self.copied(function)}({argument}{listed})")

    def copied(self, function: Callable[..., Any]) -> str:
        """The name of a function, whose source is copied into the code with that of its helpers."""
        others = (function.__globals__.get(name) for name in function.__code__.co_names)
        helpers: list[Callable[..., Any]] = [x for x in others if inspect.isfunction(x)]
        for needed in (*helpers, function):
            source = inspect.getsource(needed).replace(" -> Any", "")
            self.functions[needed.__name__] = source.replace(": Any", "")
        return function.__name__

    def as_given(self, expression: Expression) -> str:
        """Source for a column, whatever it holds."""
        return self._read(expression.columns[0])

    def column(self, column: Column) -> str:
        """Source for a design column."""
        pieces = []
        for variable, level in column.pieces:
            if level is None:
                pieces.append(self.numbers(variable))
            elif expansions.is_basis(variable):
                pieces.append(f"{self.basis(variable)}[:, {int(level) - 1}]")
            else:
                pieces.append(f"({self.codes(variable)} == {self.position(variable, level)})")
        return " * ".join(pieces) or "np.ones(len(data))"

    def matrix(self, columns: Sequence[Column]) -> str:
        """Source for some design columns, side by side."""
        stacked = f"np.column_stack([{', '.join(map(self.column, columns))}])"
        return f"1.0 * {stacked}" if all(column.factors for column in columns) else stacked

    def position(self, expression: Expression, level: Label) -> int:
        """A level's code."""
        return self.design.learned.levels[expression].index(level)

    def coordinate(self, dim: str, labels: list[Any]) -> str:
        """Source for a dimension's labels, by way of its own column's list of levels."""
        for own_dim, name, levels in self._level_lists:
            if dim.startswith(own_dim) and labels in (levels, levels[1:]):
                return name if labels == levels else f"{name}[1:]"
        is_numbered = len(labels) > 3 and labels == list(range(1, len(labels) + 1))
        return f"range(1, {len(labels) + 1})" if is_numbered else literal(labels)

    def _read(self, name: str) -> str:
        key = self.table.key(name)
        return f"data[{literal(key if isinstance(key, int | float | tuple | np.number) else name)}]"

    def _column(self, name: str) -> str:
        has_gaps = self.table.series(name).isna().any()
        return self.define(
            name, f"{self._read(name)}.to_numpy(float{', na_value=np.nan' if has_gaps else ''})"
        )

    def _spellings(self, name: str, levels: Sequence[Label]) -> dict[str, int]:
        """Each way that a column's values print, and the level that it stands for."""
        positions = self.table.factor(name).positions_in(levels).tolist()
        return dict(zip(map(str, self.table.series(name)), positions, strict=True))

    def _index(self, name: str, listed: str, levels: list[Any], values: str) -> None:
        self.lines.append(f"{listed} = {literal(levels)}")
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
            case ast.Compare(ast.Name(key), [relation], [ast.Constant(str() as label)]):
                name = expression.columns[int(key[1:])]
                spellings = [text for text, at in self._spellings(name, [label]).items() if at == 0]
                invert = ", invert=True" if isinstance(relation, ast.NotEq) else ""
                texts = f"list(map(str, {self._read(name)}))"
                return f"1.0 * np.isin({texts}, {literal(spellings)}{invert})"
            case ast.Compare(comparators=[right]):
                sides = {
                    "left": ast.Name(inner(node.left)),
                    "comparators": [ast.Name(inner(right))],
                }
                return f"1.0 * ({respelt(**sides)})"
            case ast.Call(ast.Name("center" | "scale" as function), [argument]) if self.weights:
                mean, spread = self.design.learned.constants[expression.columns, ast.unparse(node)]
                return f"({inner(argument)} - {mean!r})" + (
                    f" / {spread!r}" if function == "scale" else ""
                )
            case ast.Call(ast.Name(function), [argument]):
                forms = {
                    "I": "{0}",
                    "center": "{0} - {0}.mean()",
                    "scale": "({0} - {0}.mean()) / {0}.std(ddof=1)",
                }
                if function in forms:
                    return forms[function].format(inner(argument))
                needs_scipy = function in ("inv_logit", "Phi")  # PyTensor has what NumPy lacks.
                value = apply_function(
                    function, Source(inner(argument)), Source("pt" if needs_scipy else "np")
                )
                return (value.eval() if needs_scipy else value).text
        return ast.unparse(node)


def _sorted_labels(series: pd.Series) -> list[Any]:
    return list(pd.factorize(series, sort=True)[1])
