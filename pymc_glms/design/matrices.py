"""Labelled matrices of covariances or distances, checked and put in the order of their labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.labels import label_key, plain_label
from pymc_glms.errors import DataError, ModelError, first_few, nearest
from pymc_glms.formulas.text import Invocation

# The sampler multiplies by a dense matrix of this size at every step.
MOST_LABELS = 2_000


@dataclass(frozen=True, eq=False)
class Matrix:
    """A symmetric matrix, and the name that formulas know it by."""

    name: str
    labels: tuple[str, ...]
    values: np.ndarray

    @classmethod
    def of(cls, name: str, table: Any) -> "Matrix":
        """Check a table whose rows and columns have the same labels, in any order."""
        rows, columns = _labels(name, table)
        try:
            values = table.to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"The matrix {name!r} must hold only numbers: {error}") from error
        labels = sorted(rows)
        values = values[np.ix_(rows.get_indexer(labels), columns.get_indexer(labels))]

        def pairs(where: np.ndarray) -> str:
            return first_few((labels[i], labels[j]) for i, j in np.argwhere(where)[:100])

        if (gaps := ~np.isfinite(values)).any():
            raise DataError(f"The matrix {name!r} has gaps, at {pairs(gaps)}. Fill in every cell.")
        # The tolerance allows for single precision.
        if (uneven := np.abs(values - values.T) > 1e-6 * np.abs(values).max()).any():
            raise DataError(f"The matrix {name!r} is not symmetric, at {pairs(np.triu(uneven))}.")
        return cls(name, tuple(labels), values / 2 + values.T / 2)

    def between(self, levels: Sequence[str], others: Sequence[str]) -> np.ndarray:
        """The entries for some labels, as (level, other)."""
        return self.values[np.ix_(self._positions(levels), self._positions(others))]

    def frame(self) -> pd.DataFrame:
        """As a table again."""
        return pd.DataFrame(self.values, list(self.labels), list(self.labels))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.labels)}

    def _positions(self, levels: Sequence[str]) -> list[int]:
        if absent := [level for level in levels if level not in self._places]:
            raise DataError(
                f"The matrix {self.name!r} lacks {first_few(absent)}, which the data has. Fit with "
                "a matrix that has a row and a column for every level that you will ask about, or "
                f"drop those rows. {nearest(absent[0], self.labels)}"
            )
        return [self._places[level] for level in levels]


def _labels(name: str, table: Any) -> tuple[pd.Index, pd.Index]:
    """Of the rows and of the columns, as the text by which a level is matched."""
    labelling = "Give its rows and columns the levels' names: pd.DataFrame(values, names, names)."
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"The matrix {name!r} must be a labelled pandas DataFrame. {labelling}")
    if len(table) != len(table.columns) or table.empty:
        raise DataError(
            f"The matrix {name!r} is not square: it has {len(table):,} rows and "
            f"{len(table.columns):,} columns. If a column holds the labels, use set_index on it."
        )
    if len(table) > MOST_LABELS:
        raise DataError(
            f"The matrix {name!r} has {len(table):,} labels, and the limit is {MOST_LABELS:,}. "
            "Keep only the levels that you will fit or predict."
        )
    if all(isinstance(axis, pd.RangeIndex) for axis in table.axes):
        raise DataError(
            f"The matrix {name!r} is not labelled, so its rows cannot be matched to the data. "
            f"{labelling} If the levels really are its row numbers, give those as a list."
        )
    rows, columns = (pd.Index([label_key(plain_label(x)) for x in axis]) for axis in table.axes)
    for labels in (rows, columns):
        if labels.has_duplicates:
            repeated = first_few(labels[labels.duplicated()].unique())
            raise DataError(f"The matrix {name!r} has repeated labels: {repeated}.")
    if len(unmatched := rows.symmetric_difference(columns)):
        raise DataError(
            f"The matrix {name!r} has {first_few(unmatched)} among its rows or its columns, but "
            f"not both. {labelling}"
        )
    return rows, columns


def name_in(call: Invocation, text: str | None, argument: str) -> str:
    """The name of the matrix that an argument of a call gives."""
    if not text:
        raise ModelError(
            f"{call.text} needs a matrix, as in {call.function}(g, {argument} = A) with "
            "matrices={'A': table}. For independent groups, write (1 | g)."
        )
    return text.strip("`\"'")


type Sources = Mapping[str, Matrix | Callable[[], Any]]  # A function is called when data is bound.


def sources_of(given: Any) -> Sources:
    """Check and copy the matrices that were given as tables."""
    if not isinstance(given, Mapping | None):
        raise ModelError("matrices must be a dict from names to tables, as in {'A': table}.")
    return {name: x if callable(x) else Matrix.of(name, x) for name, x in (given or {}).items()}


def loaded(sources: Sources) -> dict[str, Matrix]:
    """With each function called."""
    return {name: Matrix.of(name, x()) if callable(x) else x for name, x in sources.items()}
