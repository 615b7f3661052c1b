"""The arrays that describe a table's rows to a model."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Rows:
    """Arrays with one entry per row: ``"y"``, those of `by_row`, and the predictors'.

    A group that the fit never saw is numbered after the fitted ones, and named in `new_levels`.
    """

    size: int
    arrays: dict[str, np.ndarray]
    new_levels: dict[str, list[Any]] = field(default_factory=dict)
    _memory: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    def __getitem__(self, key: str) -> np.ndarray:
        return self.arrays[key]

    @property
    def weights(self) -> np.ndarray:
        """How many times each row counts."""
        return self.arrays["weight"] if "weight" in self.arrays else np.ones(self.size)

    @property
    def copies(self) -> np.ndarray:
        """How often each row's predictors count, even in a refit that leaves its outcome out."""
        return self.arrays.get("copies", self.weights)

    def take(self, positions: np.ndarray | slice) -> "Rows":
        """Some of the rows."""
        size = len(range(self.size)[positions] if isinstance(positions, slice) else positions)
        arrays = {key: x[positions] for key, x in self.arrays.items()}
        return Rows(size, arrays, self.new_levels, self._memory)

    def replace(self, **arrays: np.ndarray) -> "Rows":
        """The same rows with other arrays."""
        return Rows(self.size, self.arrays | arrays, self.new_levels, self._memory)

    def remembered[T](self, key: Hashable, draws: np.ndarray, make: Callable[[], T]) -> T:
        """Something about the new levels that all batches of these rows share, for these draws."""
        known = self._memory.get(key)
        if known is None or known[0] is not draws:
            known = self._memory[key] = draws, make()
        return known[1]

    def distinct(self) -> tuple["Rows", np.ndarray]:
        """The rows that differ in more than weight, and each original row's position among them."""
        arrays = [array for key, array in self.arrays.items() if key != "weight"]
        first, inverse = distinct_rows(arrays, self.size)
        return (self if len(first) == self.size else self.take(first)), inverse


def distinct_rows(arrays: Iterable[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and each row's number among the distinct ones."""
    codes = np.zeros(size, dtype=np.int64)
    # Hashing a column at a time is exact, and far quicker than sorting whole rows.
    for column in (column for array in arrays for column in np.atleast_2d(array.T)):
        column_codes, values = pd.factorize(column)
        codes, combinations = pd.factorize(codes * len(values) + column_codes)
        if len(combinations) == size:
            break
    return np.unique(codes, return_index=True)[1], codes
