"""Arithmetic on the parameters, read as a formula's arithmetic is and never run as Python."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_glms.errors import ModelError, first_few, nearest
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import NAME, NUMBER, QUOTED
from pymc_glms.posterior.estimates import estimates
from pymc_glms.posterior.record import Record

_PIECE = rf"{NAME}(?:\[[^\]`]*\])?"
_TOKEN = re.compile(rf"{QUOTED}|{NUMBER}|(?P<name>{_PIECE}(?::{_PIECE})*)|[<>!=]?=")


class _DrawColumns:
    """The draws, as the columns that an expression reads."""

    def __init__(self, record: Record) -> None:
        self.draws = dict(zip(record.names[: record.n_shown], record.samples.flat.T, strict=False))
        self.weights = np.ones(len(record.samples.flat))

    def numbers(self, name: str) -> np.ndarray:
        if name not in self.draws:
            raise ModelError(
                f"The model has no parameter {name!r}. {nearest(name, self.draws)} A name such as "
                "`log(x)` needs its backticks."
            )
        return self.draws[name]

    def has_label(self, name: str, label: str, *, must_occur: bool) -> np.ndarray:
        raise ModelError(f"A parameter is a number, so {name!r} cannot be compared with {label!r}.")


def hypotheses(record: Record, texts: Sequence[str], prob: float) -> pd.DataFrame:
    """A row for each text."""
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ModelError("Give each hypothesis as text, as in hypothesis('x > 0', 'x - z').")
    parameters, columns, probabilities = _DrawColumns(record), [], []
    for text in texts:
        expression, probability = _read(text, parameters), np.nan
        if isinstance(tree := expression.tree, ast.Compare):
            # Two sides are equal with probability zero, whatever the data say.
            if not isinstance(tree.ops[0], ast.Eq | ast.NotEq):
                probability = _evaluate(expression, parameters).mean()
            if not isinstance(getattr(tree.comparators[0], "value", 0), str):
                difference = ast.BinOp(tree.left, ast.Sub(), tree.comparators[0])
                expression = replace(expression, source=ast.unparse(difference))
        columns.append(_evaluate(expression, parameters))
        probabilities.append(probability)
    return estimates(np.column_stack(columns), list(texts), prob).assign(probability=probabilities)


def _read(text: str, parameters: _DrawColumns) -> Expression:
    unquoted = re.sub(QUOTED, "", text)
    for name in parameters.draws:
        if re.match(r"[^\[]*\(", name) and re.search(rf"\b{re.escape(name)}", unquoted):
            raise ModelError(f"{name} is the name of a parameter. Put it in backticks: `{name}`.")
    if re.search(r"[<>][^()]*[<>]|[&|]", re.sub(r"\[.*?\]", "", unquoted)):
        raise ModelError(
            f"{text!r} joins comparisons. Multiply them, as in (0 < x) * (x < 1): the mean of that "
            "is the probability that both hold."
        )

    def respell(token: re.Match[str]) -> str:
        if token["name"] and not re.fullmatch(NAME, token[0]):
            return f"`{token[0]}`"
        return "==" if token[0] == "=" else token[0]

    expression = Expression.parse(_TOKEN.sub(respell, text))
    if expression.wrapper:
        raise ModelError(f"{text!r} is a term of a formula. A hypothesis is arithmetic.")
    return expression


def _evaluate(expression: Expression, parameters: _DrawColumns) -> np.ndarray:
    learned: dict = {}
    values = expression.evaluate(parameters, learned, fitting=True)
    if learned:
        raise ModelError(f"{expression.text!r} centres or scales the draws. Leave that out.")
    if (undefined := ~np.isfinite(values)).any():
        raise ModelError(
            f"{expression.text!r} is not a finite number in {undefined.sum():,} of the "
            f"{len(values):,} draws of {first_few(expression.columns)}. Check what it takes the "
            "log or the root of, and what it divides by."
        )
    return values
