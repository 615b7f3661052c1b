"""The variables of a formula: a column, or arithmetic on columns with a fixed list of functions."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from pymc_glms.errors import ModelError

NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
QUOTED = r"`[^`]+`|\"[^\"]*\"|'[^']*'"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"(?P<quoted>{QUOTED})|{NUMBER}|(?P<name>{NAME})(?P<call>\s*\()?|\^")

_NUMPY_FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
FUNCTIONS = (*_NUMPY_FUNCTIONS, "center", "scale", "I", "C", "offset")
ALLOWED = f"Formulas may use only these functions, and no attributes: {', '.join(FUNCTIONS)}."
_RESPELT = {
    "factor": "Write C(x).",
    "as.factor": "Write C(x).",
    "cbind": "Write p(successes, trials) for a binomial outcome, or c(a, b) for several counts.",
    "poly": "Write x + I(x^2).",
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Columns(Protocol):
    """Where an expression gets its columns."""

    def numbers(self, name: str) -> np.ndarray: ...

    def has_label(self, name: str, label: str, *, must_occur: bool) -> np.ndarray: ...


@dataclass(frozen=True)
class Expression:
    """One variable of a formula.

    Attributes
    ----------
    text
        As it was written, without backticks: the name of its coefficient.
    columns
        The columns that it reads. In `source` they are ``_0``, ``_1`` and so on.
    source
        Checked Python syntax, which is walked and never run.
    wrapper
        ``"C"`` or ``"offset"``, where one of them encloses the rest.
    """

    text: str = field(compare=False)
    columns: tuple[str, ...]
    source: str
    wrapper: str | None = None

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        """A bare column."""
        return cls(name, (name,), "_0")

    @classmethod
    def parse(cls, text: str) -> "Expression":
        """Read and check an expression."""
        columns: list[str] = []

        def respell(token: re.Match[str]) -> str:
            if token["call"]:
                if token["name"] not in FUNCTIONS:
                    hint = _RESPELT.get(token["name"], "")
                    raise ModelError(f"Unknown function {token['name']}(). {ALLOWED} {hint}")
                return token[0]
            if token["name"] or token[0].startswith("`"):
                name = token[0].strip("`")
                if ".__" in (token["name"] or ""):
                    raise ModelError(f"Cannot read {text!r}. {ALLOWED}")
                if name not in columns:
                    columns.append(name)
                return f" _{columns.index(name)} "
            return "**" if token[0] == "^" else token[0]

        try:
            tree = ast.parse(_TOKEN.sub(respell, text).strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ModelError(f"Cannot read {text!r}. {ALLOWED}") from error
        wrapper = _function(tree) if _function(tree) in ("C", "offset") else None
        if wrapper and isinstance(tree, ast.Call):
            tree = tree.args[0]
        if not _is_allowed(tree):
            raise ModelError(
                f"Cannot read {text!r}. {ALLOWED} Each takes one argument, and C() and offset() "
                "cannot stand inside another."
            )
        if not columns:
            raise ModelError(f"{text!r} uses no column.")
        return cls(text.strip().replace("`", ""), tuple(columns), ast.unparse(tree), wrapper)

    @property
    def column(self) -> str | None:
        """The column's name, if this is one column with no arithmetic."""
        return self.columns[0] if self.source == "_0" else None

    @property
    def tree(self) -> ast.expr:
        """The syntax tree, without the wrapper."""
        return ast.parse(self.source, mode="eval").body

    def evaluate(self, table: Columns, learned: dict[Any, Any], fitting: bool) -> np.ndarray:
        """The values. `learned` keeps the constants of center() and scale() for new data."""

        def walk(node: Any) -> Any:
            match node:
                case ast.Name():
                    return table.numbers(self.columns[int(node.id[1:])])
                case ast.Constant(value=int() | float() as number):
                    return np.float64(number)
                case ast.UnaryOp():
                    return _OPERATORS[type(node.op)](walk(node.operand))
                case ast.BinOp():
                    return _OPERATORS[type(node.op)](walk(node.left), walk(node.right))
                case ast.Compare(ast.Name(placeholder), _, [ast.Constant(str() as label)]):
                    name = self.columns[int(placeholder[1:])]
                    equal = table.has_label(name, label, must_occur=fitting)
                    return 1.0 * _OPERATORS[type(node.ops[0])](equal, True)
                case ast.Compare():
                    left, right = walk(node.left), walk(node.comparators[0])
                    outcome = _OPERATORS[type(node.ops[0])](left, right)
                    return np.where(np.isnan(left) | np.isnan(right), np.nan, outcome)
            function, values = node.func.id, walk(node.args[0])
            if function in _NUMPY_FUNCTIONS:
                return getattr(np, function)(values)
            if function == "I":
                return values
            key = (self.columns, ast.unparse(node))
            if fitting:
                finite = np.atleast_1d(values)[np.isfinite(np.atleast_1d(values))]
                spread = finite.std(ddof=1) if function == "scale" and finite.size > 1 else 1.0
                learned[key] = (finite.mean() if finite.size else 0.0, spread or 1.0)
            mean, spread = learned[key]
            return (values - mean) / spread

        with np.errstate(all="ignore"):
            return np.asarray(walk(self.tree), dtype=float)


def _function(node: ast.expr) -> str | None:
    if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
        return getattr(node.func, "id", None)
    return None


def _compares_label(node: Any) -> bool:
    return (
        isinstance(node.left, ast.Name)
        and isinstance(node.ops[0], ast.Eq | ast.NotEq)
        and isinstance(getattr(node.comparators[0], "value", None), str)
    )


def _is_allowed(node: ast.expr) -> bool:
    match node:
        case ast.Name():
            return re.fullmatch(r"_\d+", node.id) is not None
        case ast.Constant():
            return type(node.value) in (int, float)
        case ast.UnaryOp():
            return type(node.op) in _OPERATORS and _is_allowed(node.operand)
        case ast.BinOp():
            return type(node.op) in _OPERATORS and all(map(_is_allowed, (node.left, node.right)))
        case ast.Compare(ops=[comparison], comparators=[right]) if type(comparison) in _OPERATORS:
            return _compares_label(node) or (_is_allowed(node.left) and _is_allowed(right))
        case ast.Call() if _function(node) in (*_NUMPY_FUNCTIONS, "center", "scale", "I"):
            return _is_allowed(node.args[0])
    return False
