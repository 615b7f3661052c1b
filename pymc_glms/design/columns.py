"""Terms to design columns, coded as R codes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pymc_glms.design.labels import Label
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.parse import Term, Terms, term_name

MAX_COLUMNS = 1_000
MAX_CELLS = 250_000_000
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class Column:
    """A product of variables. A factor's part is the indicator of one level."""

    parts: tuple[tuple[Expression, Label | None], ...]

    @property
    def term(self) -> str:
        """The term that the column belongs to."""
        return term_name(tuple(expression for expression, _ in self.parts)) or "Intercept"

    @property
    def name(self) -> str:
        """The coefficient's name, such as ``dept[B]:male``."""
        names = (x.text if level is None else f"{x.text}[{level}]" for x, level in self.parts)
        return ":".join(names) or "Intercept"

    @property
    def levels(self) -> list[Label]:
        """The levels that it indicates."""
        return [level for _, level in self.parts if level is not None]


INTERCEPT = Column(())


def plan_columns(terms: Terms, variables: Variables, limit: int = MAX_COLUMNS) -> list[Column]:
    """The columns that the terms need, counted before any is made."""
    columns = [INTERCEPT] * terms.intercept
    spanned: list[set[Expression]] = [set()] * terms.intercept
    for term in terms.terms:
        choices = [_coded_levels(part, term, spanned, variables) for part in term]
        count = len(columns) + math.prod(map(len, choices))
        if count > limit or count * len(variables.table) > MAX_CELLS:
            raise DataError(
                f"{term_name(term)!r} takes the design to {count:,} columns of "
                f"{len(variables.table):,} rows, past the limit of {limit:,} columns and "
                f"{MAX_CELLS:,} cells. If it identifies units, make it a group: (1 | id)."
            )
        cells = [Column(tuple(zip(term, levels, strict=True))) for levels in product(*choices)]
        if all(levels == variables.levels(x) for x, levels in zip(term, choices, strict=True)):
            # All the cells of some factors add up to an intercept, and one is enough.
            cells = cells[1:] if set() in spanned else cells
            spanned.append(set())
        columns += cells
        spanned.append(set(term))
    return columns


def _coded_levels(
    part: Expression, term: Term, spanned: list[set[Expression]], variables: Variables
) -> Sequence[Label | None]:
    """A factor loses its first level where the rest of its term is already in the model."""
    levels = variables.levels(part)
    if levels is None:
        return (None,)
    rest = set(term) - {part}
    covered = any(
        rest <= earlier and all(variables.levels(extra) for extra in earlier - rest)
        for earlier in spanned
        if rest or not earlier
    )
    return levels[1:] if covered else levels


def fill_columns(columns: Sequence[Column], variables: Variables) -> np.ndarray:
    """The design matrix."""
    if len(columns) * len(variables.table) > MAX_CELLS:
        raise DataError(f"The design is past the limit of {MAX_CELLS:,} cells. Use fewer rows.")
    matrix = np.ones((len(variables.table), len(columns)), order="F")
    for position, column in enumerate(columns):
        for expression, level in column.parts:
            if level is None:
                matrix[:, position] *= variables.numbers(expression)
            else:
                code = variables.learned.levels[expression].index(level)
                matrix[:, position] *= variables.codes(expression) == code
    return matrix


def triangular_factor(matrix: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The square R of a QR decomposition of ``matrix - means``, without copying the matrix."""
    factor = np.zeros((matrix.shape[1],) * 2)
    for start in range(0, len(matrix), _BLOCK_ROWS):
        factor = np.linalg.qr(np.vstack([factor, matrix[start : start + _BLOCK_ROWS] - means]), "r")
    return factor


def refuse_redundant(columns: Sequence[Column], matrix: np.ndarray, has_constant: bool) -> None:
    """Refuse a column that is constant, or that earlier columns add up to."""
    for column, values in zip(columns, matrix.T, strict=True):
        if column != INTERCEPT and np.ptp(values) <= 1e-13 * np.abs(values).max():
            raise DataError(
                f"{column.name!r} is constant ({values[0]:g} in every row), so the data cannot "
                "tell its effect. Remove it, or merge levels that never occur together."
            )
    means = matrix.mean(axis=0) * [has_constant and column != INTERCEPT for column in columns]
    factor = triangular_factor(matrix, means)
    factor /= np.linalg.norm(factor, axis=0)
    for position in np.flatnonzero(np.abs(np.diag(factor)) < 1e-9)[:1].tolist():
        weights = np.linalg.solve(factor[:position, :position], factor[:position, position])
        others = (columns[at].name for at in np.flatnonzero(np.abs(weights) > 1e-6).tolist())
        raise DataError(
            f"{columns[position].name!r} is collinear with {first_few(others)}, so the data cannot "
            "tell their effects apart. Remove one of them."
        )
