"""Columns that others add up to: dropped if the coding made them, refused if the user did."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pymc_glms.design.columns import INTERCEPT, Column, fill_columns, triangular_factor
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, first_few

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Alias:
    """A dropped column. In every fitted row it equals a weighted sum of the kept ones."""

    column: Column
    sum_of: tuple[tuple[Column, float], ...]

    def holds(self, variables: Variables) -> np.ndarray:
        """Where it still does. Any other row is of a kind about which the fit knows nothing."""
        matrix = fill_columns([self.column, *(column for column, _ in self.sum_of)], variables)
        terms = matrix * [-1.0, *(weight for _, weight in self.sum_of)]
        return np.abs(terms.sum(axis=1)) <= 1e-6 * np.abs(terms).sum(axis=1)


def drop_redundant(
    columns: Sequence[Column], matrix: np.ndarray, variables: Variables
) -> tuple[list[int], list[Alias]]:
    """The positions of the columns to keep, and the rest.

    An interaction with a factor can have a column too many, as when a cell has no rows. R's ``lm``
    drops the last such column, and so does this.
    """
    droppable = [column for column in columns if _is_coded(column, variables)]
    for column, values in zip(columns, matrix.T, strict=True):
        if column not in droppable:
            refuse_constant(column, values)
    kept, aliases = independent_columns(columns, matrix, variables.table.weights)
    if aliases and droppable:
        _refuse_collinear_numbers(columns, variables)
    for alias in aliases:
        if alias.column not in droppable:
            raise _collinear(alias)
    return kept, aliases


def refuse_constant(column: Column, values: np.ndarray) -> None:
    """Refuse a column that never varies."""
    if column != INTERCEPT and np.ptp(values) <= 1e-13 * np.abs(values).max():
        raise DataError(
            f"{column.name!r} is constant ({values[0]:g} in every row), so the data cannot tell "
            "its effect. Remove it."
        )


def refuse_collinear_terms(
    terms: Sequence[tuple[SpecialTerm, np.ndarray]],
    columns: Sequence[Column],
    matrix: np.ndarray,
    weights: np.ndarray,
    *,
    has_constant: bool,
) -> None:
    """Refuse a special term, given with its encoded rows, that is collinear with other terms."""

    def weighted(values: np.ndarray) -> np.ndarray:
        means = np.average(values, axis=0, weights=weights) if has_constant else 0.0
        return (values - means) * np.sqrt(weights[:, None])

    names, known = [column.term for column in columns], _unit_columns(weighted(matrix))
    shared: list[np.ndarray] = []
    for term, encoded in sorted(terms, key=lambda x: (x[0].has_one_slope, x[0].reads_labels)):
        slopes = term.slope_columns(encoded)
        if not slopes.size:
            # A smooth that repeats has no slope, so it is aliased only if its whole basis is.
            if encoded.size and term.is_basis and not term.joins_rows:
                shares, rest = _regress(own := weighted(encoded), known)
                if np.linalg.norm(rest) < TOLERANCE * (size := np.linalg.norm(own)):
                    raise _collinear_term(term, names, np.abs(shares).max(axis=1) / size)
            continue
        if term.has_one_slope:
            # One coefficient serves every category, so it is aliased only if all columns are.
            rest = _regress(weighted(slopes), known)[1]
            shared.append(rest.ravel() / np.sqrt(weights @ np.square(slopes).sum(axis=1)))
            if np.linalg.matrix_rank(np.column_stack(shared), TOLERANCE) < len(shared):
                raise DataError(
                    f"{term.name} is collinear with the other terms: its differences between "
                    "categories are the same in every row, or follow from other predictors, so the "
                    "data cannot tell its effect. Remove it or them; '0 +' removes the intercepts."
                )
            continue
        own = _unit_columns(weighted(slopes))
        shares, rest = _regress(own, known)
        _, sizes, directions = np.linalg.svd(rest, full_matrices=False)
        aliased = shares @ directions[sizes < TOLERANCE].T
        if term.reads_labels:  # Each step from one level to the next has a size of its own.
            shares, rest = _regress(_unit_columns(weighted(slopes > np.unique(slopes)[:-1])), known)
            aliased = np.hstack([aliased, shares[:, np.abs(rest).max(axis=0) < TOLERANCE]])
        if aliased.shape[1]:
            raise _collinear_term(term, names, aliased[:, 0])
        names, known = names + [term.name] * own.shape[1], np.hstack([known, own])


def _collinear_term(term: SpecialTerm, names: Sequence[str], shares: np.ndarray) -> DataError:
    others = dict.fromkeys(compress(names, np.abs(shares) > 1e-7))
    return DataError(
        f"{term.name} is collinear with {first_few(others or ['Intercept'])}, so the data "
        "cannot tell their effects apart. Remove one of them."
    )


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(sizes > 0, sizes, 1.0)


def _regress(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the residuals of least squares."""
    coefficients = np.linalg.lstsq(known, values)[0]
    return coefficients, values - known @ coefficients


def _is_coded(column: Column, variables: Variables) -> bool:
    return len(column.pieces) > 1 and any(x in variables.learned.levels for x in column.variables)


def independent_columns(
    columns: Sequence[Column], matrix: np.ndarray, weights: np.ndarray
) -> tuple[list[int], list[Alias]]:
    """Go through the columns in order, and keep each that the earlier ones cannot make."""
    has_constant = INTERCEPT in columns
    means = matrix.mean(axis=0) * [has_constant and column != INTERCEPT for column in columns]
    factor = triangular_factor(matrix, means, weights)
    sizes = np.linalg.norm(factor, axis=0)
    if np.all(np.abs(np.diag(factor)) > TOLERANCE * sizes):
        return list(range(len(columns))), []
    kept: list[int] = []
    aliases, basis = [], np.zeros((len(factor), 0))
    for position, vector in enumerate(factor.T):
        rest = vector - basis @ (basis.T @ vector)
        rest -= basis @ (basis.T @ rest)  # A second pass removes the first one's rounding.
        if np.linalg.norm(rest) > TOLERANCE * sizes[position]:
            kept.append(position)
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            continue
        shares = np.linalg.lstsq(factor[:, kept] / sizes[kept], vector)[0]
        amounts = np.where(np.abs(shares) > 1e-7 * sizes[position], shares / sizes[kept], 0.0)
        if has_constant:
            constant = means[position] - means[kept] @ amounts
            size = abs(means[position]) + np.abs(means[kept]) @ np.abs(amounts)
            amounts[0] = constant if abs(constant) > 1e-9 * size else 0.0
        sum_of = ((columns[at], float(x)) for at, x in zip(kept, amounts, strict=True) if x)
        aliases.append(Alias(columns[position], tuple(sum_of)))
    return kept, aliases


def _refuse_collinear_numbers(columns: Sequence[Column], variables: Variables) -> None:
    """In ``x:f + z:f``, a z that is twice x is the user's doing, and not the coding's."""
    numeric = (
        Column(tuple(piece for piece in column.pieces if piece[0] not in variables.learned.levels))
        for column in columns
    )
    distinct = [column for column in dict.fromkeys(numeric) if column != INTERCEPT]
    matrix = fill_columns(distinct, variables)
    for column, values in zip(distinct, matrix.T, strict=True):
        if len(column.pieces) == 1:
            refuse_constant(column, values)
    for alias in independent_columns(distinct, matrix, variables.table.weights)[1]:
        raise _collinear(alias)


def _collinear(alias: Alias) -> DataError:
    others = [column.name for column, _ in alias.sum_of if column != INTERCEPT]
    return DataError(
        f"{alias.column.name!r} is collinear with {first_few(others)}, so the data cannot tell "
        "their effects apart. Remove one of them. With more columns than rows, give the slopes a "
        "Horseshoe prior."
    )
