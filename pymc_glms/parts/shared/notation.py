"""Pieces of LaTeX. The user's text reaches it only through `text`."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pymc_glms.design.columns import Column
from pymc_glms.design.predictor import Predictor
from pymc_glms.distributions import Constant, Flat, Prior
from pymc_glms.formulas.expressions import Expression
from pymc_glms.parts.shared.block import Block, Channel

_GREEK = ("mu", "sigma", "phi", "nu", "tau", "theta", "lambda", "omega", "kappa", "rho")
# Escapes for math mode, where LaTeX, MathJax and KaTeX agree; inside \text they do not.
_ESCAPES = {c: f"\\{c}" for c in "_%$#&{} "} | {c: f"{{{c}}}" for c in "<>:-+=*,|"}
_ESCAPES |= {"\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", "`": "'"}
_RELATIONS = {
    ast.Lt: "<",
    ast.LtE: r"\leq",
    ast.Gt: ">",
    ast.GtE: r"\geq",
    ast.Eq: "=",
    ast.NotEq: r"\neq",
}
_FUNCTIONS = {
    "I": "",
    "Phi": r"\Phi",
    "asin": r"\arcsin",
    **{name: f"\\{name}" for name in ("exp", "log", "sin", "cos", "tanh")},
    "log1p_exp": r"\operatorname{softplus}",
    "inv_logit": r"\operatorname{logit}^{-1}",
}


class Page:
    """What the parts write: the summands of each linear predictor, and the lines for the priors."""

    def __init__(self) -> None:
        self.summands: dict[Channel, list[str]] = defaultdict(list)
        self.priors: list[str] = []
        self.constants: list[str] = []
        self.arguments: dict[str, str] = {}  # The family's, where they are not its parameters.


def text(words: object) -> str:
    """Upright text."""
    escaped = (_ESCAPES.get(c, c if c.isprintable() else r"\ ") for c in str(words))
    return rf"\mathrm{{{''.join(escaped)}}}"


def symbol(parameter: str) -> str:
    """A family's parameter."""
    return f"\\{parameter}" if parameter in _GREEK else text(parameter)


def number(value: float) -> str:
    """To four significant digits."""
    digits, _, exponent = f"{value + 0:.4g}".partition("e")
    if exponent:
        return rf"{digits} \times 10^{{{int(exponent)}}}"
    return digits.replace("inf", r"\infty")


def in_row(expression: Expression) -> str:
    """A variable's value in row i."""
    name = expression.text
    return f"{text(name[name.index('(') + 1 : -1] if expression.wrapper == 'offset' else name)}_i"


def by_row(given: Expression | float) -> str:
    """A variable's value in row i, or a number for all rows."""
    return in_row(given) if isinstance(given, Expression) else number(given)


def arithmetic_in_row(expression: Expression) -> str:
    """A variable's value in row i, with its arithmetic typeset."""
    symbols = [f"{text(name)}_i" for name in expression.columns]
    typeset = arithmetic(expression.tree, symbols)
    return typeset if isinstance(expression.tree, ast.Name | ast.Call) else f"({typeset})"


def arithmetic(node: Any, symbols: Sequence[str]) -> str:
    """A formula's syntax tree, whose placeholders have these symbols."""

    def inner(child: Any, *bracketed: type) -> str:
        typeset = arithmetic(child, symbols)
        needs_brackets = isinstance(getattr(child, "op", None), bracketed)
        return rf"\left({typeset}\right)" if needs_brackets else typeset

    sums = ast.Add, ast.Sub, ast.USub
    match node:
        case ast.Name():
            return symbols[int(node.id[1:])]
        case ast.Constant(str() as label):
            return text(label)
        case ast.Constant(int() | float() as value):
            return f"{value:g}" if 1e-4 <= value < 1e6 else number(value)
        case ast.UnaryOp():
            return "-" * isinstance(node.op, ast.USub) + inner(node.operand, *sums)
        case ast.BinOp(left, ast.Add(), right):
            return f"{inner(left)} + {inner(right)}"
        case ast.BinOp(left, ast.Sub(), right):
            return f"{inner(left)} - {inner(right, *sums)}"
        case ast.BinOp(left, ast.Mult(), right):
            sign = r"\cdot" if isinstance(right, ast.Constant) else r"\,"
            return f"{inner(left, ast.Add, ast.Sub)} {sign} {inner(right, *sums)}"
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{inner(left)}}}{{{inner(right)}}}"
        case ast.BinOp(left, _, right):
            return f"{{{inner(left, ast.operator, ast.unaryop)}}}^{{{inner(right)}}}"
        case ast.Compare(left, [relation], [right]):
            return f"[{inner(left)} {_RELATIONS[type(relation)]} {inner(right)}]"
    name = _FUNCTIONS.get(node.func.id, text(node.func.id).replace("mathrm", "operatorname", 1))
    return rf"{name}\left({inner(node.args[0])}\right)"


def law(prior: Prior) -> str:
    """A distribution with its arguments."""
    name = text(type(prior).__name__).replace("mathrm", "operatorname", 1)
    numbers = [number(value) for value in prior.arguments.values() if isinstance(value, float)]
    return f"{name}({', '.join(numbers)})" if numbers else name


def distributed(left: str, block: Block, entry: int = 0) -> str:
    """The line that gives a parameter its prior, with the range where that cuts it."""
    prior = block.priors[entry]
    if isinstance(prior, Constant):
        return f"{left} &= {number(prior.value)}"
    line = rf"{left} &\sim {law(prior.uncut())}"
    if prior.joint or block.domain in ("correlation", "share") or isinstance(prior, Flat):
        return line
    lower, upper = prior.bounds(block.domain)
    if (lower, upper) == prior.uncut().support():
        return line
    if (lower, upper) == (0, float("inf")):
        return rf"{line}, \text{{ positive}}"
    return rf"{line}, \text{{ within }} ({number(lower)}, {number(upper)})"


def owner(predictor: Predictor, output: int) -> str:
    """The superscript that says whose coefficient this is."""
    prefix = predictor.prefixes[output][:-1]
    if not prefix:
        return ""
    return f"^{{{text(prefix.removeprefix('mu_') if predictor.several else prefix)}}}"


def product(column: Column, *, indexed: bool = False) -> str:
    """A column's variables. A coefficient that is `indexed` by level needs no indicator."""
    pieces = []
    for variable, level in column.pieces:
        if level is None:
            pieces.append(in_row(variable))
        elif variable not in column.factors:
            pieces.append(f"{text(variable.text)}_{{i,{'j' if indexed else level}}}")
        elif not indexed:
            pieces.append(f"[{in_row(variable)} = {text(level)}]")
    return "".join(rf" \, {piece}" for piece in pieces)
