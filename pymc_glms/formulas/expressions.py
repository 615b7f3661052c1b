"""The variables of a formula: a column, or arithmetic on columns with a fixed list of functions."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from pymc_glms._support import weighted
from pymc_glms._support.lazy import special
from pymc_glms.errors import ModelError
from pymc_glms.formulas.text import NAME, NUMBER, QUOTED, Option, as_invocation

_TOKEN = re.compile(rf"(?P<quoted>{QUOTED})|{NUMBER}|(?P<name>{NAME})(?P<call>\s*\()?|\^")

_NUMPY_FUNCTIONS = (
    "log",
    "log2",
    "log10",
    "log1p",
    "exp",
    "expm1",
    "sqrt",
    "abs",
    "sin",
    "cos",
    "tanh",
)
# These are written with the functions of a module `xp`, which is NumPy's or PyTensor's.
_OTHER_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "asin": lambda xp, x: xp.arcsin(x),
    "inv_logit": lambda xp, x: special.expit(x) if xp is np else xp.sigmoid(x),
    "log1p_exp": lambda xp, x: xp.logaddexp(0.0, x),
    "logit": lambda xp, x: xp.log(x) - xp.log1p(-x),
    "Phi": lambda xp, x: special.ndtr(x) if xp is np else 0.5 * xp.erfc(-x / 2**0.5),
}
NESTING = (*_NUMPY_FUNCTIONS, *_OTHER_FUNCTIONS, "center", "scale", "I")
_SYNONYMS = {f"np.{name}": name for name in _NUMPY_FUNCTIONS} | {"standardize": "scale"}
# These enclose a whole variable, and take the options that are listed.
_WRAPPERS = {
    "C": ("ref",),
    "factor": ("ref",),
    "as.factor": (),
    "offset": (),
    "poly": ("degree", "raw"),
    "ns": ("df", "knots"),
    "bs": ("df", "knots", "degree"),
}
ALLOWED = (
    "Formulas may use only these functions, and no attributes: "
    f"{', '.join([*NESTING, *_WRAPPERS])}, and special terms such as s(x)."
)
_RESPELT = {
    "Surv": "It is the whole response, as in Surv(time, event) ~ x.",
    "me": "For x with standard errors s, write mi(x), and add the formula 'x | mi(s) ~ .' too.",
    "ti": "For a surface, write s(x, z), which holds the main effects too.",
    "mvbind": (
        "For counts, write c(a, b) ~ x. For measurements, put the table in long form, with a row "
        "for each outcome of each unit, and write 'value ~ outcome * x + unstr(outcome, unit)' "
        "and 'sigma ~ 0 + outcome'."
    ),
    "censored": "Write y | cens(censored) ~ ...",
    "truncated": "Write y | trunc(lb = 0) ~ ...",
    "weighted": "Write y | weights(w) ~ ...",
    "constrained": "Write y | trunc(lb = 0) ~ ...",
    **dict.fromkeys(("relevel", "T", "Treatment"), 'Write C(x, ref = "level").'),
    **dict.fromkeys(("B", "binary"), 'Write I(x == "level").'),
    **dict.fromkeys(("np.power", "np.square"), "Write I(x^2)."),
    "cr": "For a curve, write s(x).",
    "hsgp": "For a Gaussian process, write gp(x), and for a smooth, s(x).",
}
MOST_NODES = 400
OPERATORS: dict[type, Callable[..., Any]] = {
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


class ColumnSource(Protocol):
    """Where an expression gets its columns."""

    weights: np.ndarray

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
        The function that encloses the rest, such as ``"C"``, ``"offset"`` or ``"poly"``.
    options
        The wrapper's other arguments.
    """

    text: str = field(compare=False)
    columns: tuple[str, ...]
    source: str
    wrapper: str | None = None
    options: tuple[tuple[str, Option], ...] = ()

    def __post_init__(self) -> None:
        if not _is_allowed(self.tree):
            raise ModelError(
                f"Cannot read {self.text!r}. {ALLOWED} Those up to I each take one argument, and "
                "the rest cannot stand inside another."
            )

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        """A bare column."""
        return cls(name, (name,), "_0")

    @classmethod
    def parse(cls, text: str, *, may_be_constant: bool = False) -> "Expression":
        """Read and check an expression. A constant, such as ``log(2)``, has no columns."""
        call = as_invocation(text)
        if not call or call.function not in _WRAPPERS:
            return cls._parse_arithmetic(text, may_be_constant)
        argument, options = call.split(_WRAPPERS[call.function])
        inner = cls._parse_arithmetic(argument)
        wrapper = "C" if call.function.endswith("factor") else call.function
        name = f"{call.function}({inner.text})" if options else call.text.replace("`", "")
        return cls(name, inner.columns, inner.source, wrapper, tuple(sorted(options.items())))

    @classmethod
    def _parse_arithmetic(cls, text: str, may_be_constant: bool = False) -> "Expression":
        columns: list[str] = []

        def respell(token: re.Match[str]) -> str:
            if token["call"]:
                function = _SYNONYMS.get(token["name"], token["name"])
                if function not in (*NESTING, *_WRAPPERS):
                    hint = _RESPELT.get(function, "Compute it as a column of the data.")
                    raise ModelError(f"Unknown function {function}(). {hint} {ALLOWED}")
                return f"{function}("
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
        if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MOST_NODES:
            raise ModelError(f"{text[:40]!r}... is too long. Compute it as a column of the data.")
        source = ast.unparse(_Stabiliser().visit(tree))
        expression = cls(text.strip().replace("`", ""), tuple(columns), source)
        if not (columns or may_be_constant):
            raise ModelError(f"{text!r} uses no column.")
        return expression

    @property
    def column(self) -> str | None:
        """The column's name, if this is one column with no arithmetic."""
        return self.columns[0] if self.source == "_0" else None

    @property
    def tree(self) -> ast.expr:
        """The syntax tree, without the wrapper."""
        return ast.parse(self.source, mode="eval").body

    @property
    def is_comparison(self) -> bool:
        """Whether its values are true or false."""
        node = self.tree
        while isinstance(node, ast.Call) and _function(node) == "I":
            node = node.args[0]
        return isinstance(node, ast.Compare)

    @property
    def looks_like_terms(self) -> bool:
        """Whether it joins columns by a bare + or *, which in a formula join terms."""
        node = self.tree
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult)):
            return False
        return all(re.search(r"\b_\d", ast.unparse(side)) for side in (node.left, node.right))

    @property
    def has_jumps(self) -> bool:
        """Whether a comparison anywhere in it makes it change in steps."""
        return any(isinstance(node, ast.Compare) for node in ast.walk(self.tree))

    @property
    def constant(self) -> float:
        """Its value, if it reads no column."""
        one_row: Any = SimpleNamespace(weights=np.ones(1))
        return float(self.evaluate(one_row, {}, True)[0])

    @property
    def is_log(self) -> bool:
        """Whether it is the log of one column."""
        return self.source in ("log(_0)", "log2(_0)", "log10(_0)")

    @property
    def is_as_is(self) -> bool:
        """Whether ``I()`` encloses all of it."""
        return _function(self.tree) == "I"

    @property
    def learns_constants(self) -> bool:
        """Whether it uses ``center`` or ``scale``, whose constants come from its own values."""
        return "center(" in self.source or "scale(" in self.source

    def applied_to(self, argument: str) -> str:
        """Its arithmetic as text, with an argument in place of its one column."""
        is_plain = re.fullmatch(rf"\w+|{NUMBER}", argument)
        return re.sub(r"\b_0\b", lambda _: argument if is_plain else f"({argument})", self.source)

    def transforms_like(self, other: "Expression") -> bool:
        """Whether it does to something what `other` does to its one column."""
        inner = (ast.unparse(node) for node in ast.walk(self.tree) if isinstance(node, ast.expr))
        spellings = (ast.unparse(ast.parse(other.applied_to(x))) for x in inner)
        return not {self.source, f"I({self.source})"}.isdisjoint(spellings)

    def evaluate(self, table: ColumnSource, learned: dict[Any, Any], fitting: bool) -> np.ndarray:
        """The values. `learned` keeps the constants of center() and scale() for new data."""

        def walk(node: Any) -> Any:
            match node:
                case ast.Name():
                    return table.numbers(self.columns[int(node.id[1:])])
                case ast.Constant(value=int() | float() as number):
                    return np.float64(number)
                case ast.UnaryOp():
                    return OPERATORS[type(node.op)](walk(node.operand))
                case ast.BinOp():
                    return OPERATORS[type(node.op)](walk(node.left), walk(node.right))
                case ast.Compare(ast.Name(placeholder), _, [ast.Constant(str() as label)]):
                    name = self.columns[int(placeholder[1:])]
                    equal = table.has_label(name, label, must_occur=fitting)
                    return 1.0 * OPERATORS[type(node.ops[0])](equal, True)
                case ast.Compare():
                    left, right = walk(node.left), walk(node.comparators[0])
                    outcome = OPERATORS[type(node.ops[0])](left, right)
                    return np.where(np.isnan(left) | np.isnan(right), np.nan, outcome)
            function, values = node.func.id, walk(node.args[0])
            if function not in ("center", "scale"):
                return apply_function(function, values, np)
            key = (self.columns, ast.unparse(node))
            if fitting:
                learned[key] = _mean_and_spread(values, table.weights, function == "scale")
            mean, spread = learned[key]
            return (values - mean) / spread

        with np.errstate(all="ignore"):
            values = np.asarray(walk(self.tree), dtype=float)
        return values if self.columns else np.full(len(table.weights), values)


class _Stabiliser(ast.NodeTransformer):
    """Respells the softplus and the logistic function, in which ``exp(u)`` would overflow."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """``log1p(exp(u))`` and ``log(1 + exp(u))`` are ``log1p_exp(u)``."""
        self.generic_visit(node)
        power = None
        if _function(node) == "log1p":
            power = node.args[0]
        elif _function(node) == "log":
            power = _added_to_one(node.args[0])
        if isinstance(power, ast.Call) and _function(power) == "exp":
            return ast.Call(ast.Name("log1p_exp"), power.args, [])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """``exp(u) / (1 + exp(u))`` is ``inv_logit(u)``, also after a factor."""
        self.generic_visit(node)
        power = _added_to_one(node.right) if isinstance(node.op, ast.Div) else None
        if not (isinstance(power, ast.Call) and _function(power) == "exp"):
            return node
        logistic = ast.Call(ast.Name("inv_logit"), power.args, [])
        match node.left:
            case above if ast.dump(above) == ast.dump(power):
                return logistic
            case ast.BinOp(factor, ast.Mult(), above) if ast.dump(above) == ast.dump(power):
                return ast.BinOp(factor, ast.Mult(), logistic)
        return node


def _added_to_one(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.BinOp(ast.Constant(1), ast.Add(), other):
            return other
        case ast.BinOp(other, ast.Add(), ast.Constant(1)):
            return other
    return None


def functions_in(text: str) -> list[str]:
    """The functions that it calls outside quotes, each by its usual name."""
    return [_SYNONYMS.get(x["name"], x["name"]) for x in _TOKEN.finditer(text) if x["call"]]


def apply_function(name: str, values: Any, xp: Any) -> Any:
    """One of a formula's functions that treat each row by itself."""
    if name in _OTHER_FUNCTIONS:
        return _OTHER_FUNCTIONS[name](xp, values)
    return values if name == "I" else getattr(xp, name)(values)


def _mean_and_spread(values: Any, weights: np.ndarray, scaled: bool) -> tuple[float, float]:
    values = np.broadcast_to(values, weights.shape)
    finite = np.isfinite(values)
    if not finite.any():
        return 0.0, 1.0
    spread = weighted.sd(values[finite], weights[finite]) if scaled else 1.0
    return float(np.average(values[finite], weights=weights[finite])), spread or 1.0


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
            return type(node.op) in OPERATORS and _is_allowed(node.operand)
        case ast.BinOp():
            return type(node.op) in OPERATORS and all(map(_is_allowed, (node.left, node.right)))
        case ast.Compare(ops=[comparison], comparators=[right]) if type(comparison) in OPERATORS:
            return _compares_label(node) or (_is_allowed(node.left) and _is_allowed(right))
        case ast.Call() if _function(node) in NESTING:
            return _is_allowed(node.args[0])
    return False
