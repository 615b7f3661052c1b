"""The right side of a non-linear formula: arithmetic on named parameters and on columns."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeGuard

from pymc_glms.errors import ModelError, first_few
from pymc_glms.formulas.expressions import (
    NESTING,
    OPERATORS,
    Expression,
    apply_function,
    functions_in,
)
from pymc_glms.formulas.text import QUOTED

# These keep a predictor's key apart from the names of the family's parameters.
NONLINEAR, MISSING = "mu.", "mi."
_ALLOWED = (
    f"A curve may use only these functions: {', '.join(NESTING)}. A term such as C(g) or s(x) "
    "belongs in the formula of a parameter. Compute anything else as a column of the data."
)
_REMEDIES = {
    "offset": "A curve gives no column a coefficient, so write the column without offset().",
    "mi": "It belongs in the formula of a parameter, as in 'a ~ 1 + mi(x)'.",
    "ar": "Add it after the curve, as in 'y ~ a * exp(-b * time) + ar(time, group)'.",
    "unstr": "Add it after the curve, as in 'y ~ a * exp(-b * time) + unstr(time, id)'.",
}


def plain_name(predictor: str) -> str:
    """A predictor's name, as the formula has it."""
    return predictor.partition(".")[2] or predictor


def input_key(position: int) -> str:
    """Where `Rows` holds one of the arithmetic's inputs."""
    return f"input.{position}"


def split_arithmetic(
    text: str, parameters: Collection[str]
) -> tuple[Expression, tuple[Expression, ...]]:
    """The arithmetic, and its inputs: the largest pieces of it that have no parameter.

    The arithmetic's columns are then the predictors' names and the inputs' keys.
    """
    for function in functions_in(text):
        if function not in NESTING:
            remedy = _REMEDIES.get(function, _ALLOWED)
            raise ModelError(f"{function}() cannot stand in the curve {text!r}. {remedy}")
    whole = Expression.parse(text)
    if unused := [name for name in parameters if name not in whole.columns]:
        raise ModelError(f"{first_few(unused)} has a formula, but is never used in {text!r}.")
    names: list[str] = []
    inputs: list[Expression] = []

    def placeholder(name: str) -> ast.Name:
        names.extend([name] if name not in names else [])
        return ast.Name(f"_{names.index(name)}")

    def rewritten(node: Any) -> Any:
        used = [whole.columns[int(x.id[1:])] for x in ast.walk(node) if _is_placeholder(x)]
        if not used:
            return node
        if not set(used) & set(parameters):
            piece = Expression.parse(_spelt(node, whole.columns))
            inputs.extend([piece] if piece not in inputs else [])
            return placeholder(input_key(inputs.index(piece)))
        match node:
            case ast.Name():
                return placeholder(NONLINEAR + used[0])
            case ast.UnaryOp():
                return ast.UnaryOp(node.op, rewritten(node.operand))
            case ast.BinOp():
                return ast.BinOp(rewritten(node.left), node.op, rewritten(node.right))
            case ast.Call(ast.Name(function)) if function not in ("center", "scale"):
                return ast.Call(node.func, [rewritten(node.args[0])], [])
        raise ModelError(
            f"In {text!r}, {_spelt(node, whole.columns).replace('`', '')} may use only columns. A "
            "comparison with a parameter would jump, so write a smooth step with inv_logit()."
        )

    source = ast.unparse(rewritten(whole.tree))
    return Expression(whole.text, tuple(names), source), tuple(inputs)


def compute(
    arithmetic: Expression,
    values: Mapping[str, Any],
    xp: Any,
    operators: Mapping[type, Callable[..., Any]] = OPERATORS,
    apply: Callable[[str, Any, Any], Any] = apply_function,
) -> Any:
    """Walk the arithmetic with the functions of a module, such as ``pytensor.tensor``."""

    def walk(node: Any) -> Any:
        if not any(map(_is_placeholder, ast.walk(node))):
            return Expression("", (), ast.unparse(node)).constant
        match node:
            case ast.Name():
                return values[arithmetic.columns[int(node.id[1:])]]
            case ast.UnaryOp(ast.UAdd()):
                return walk(node.operand)
            case ast.UnaryOp():
                return -walk(node.operand)
            case ast.BinOp():
                return operators[type(node.op)](walk(node.left), walk(node.right))
        return apply(node.func.id, walk(node.args[0]), xp)

    return walk(arithmetic.tree)


def _is_placeholder(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and node.id.startswith("_")


def _spelt(node: ast.expr, columns: tuple[str, ...]) -> str:
    """With each column under its own name again. Quoted labels stay as they are."""

    def column(found: re.Match[str]) -> str:
        return f"`{columns[int(found[1])]}`" if found[1] else found[0]

    return re.sub(rf"{QUOTED}|\b_(\d+)\b", column, ast.unparse(node))
