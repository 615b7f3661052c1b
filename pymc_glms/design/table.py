"""The caller's table, read one checked column at a time."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pymc_glms.design.labels import Factor
from pymc_glms.errors import DataError, ModelError, first_few, nearest
from pymc_glms.formulas.expressions import ALLOWED

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_NUMBER_AS_TEXT = re.compile(r"\s*[-+<>]?[$€£]?\s*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\s*[%$€£]?\s*")
_DATE_AS_TEXT = re.compile(r"\s*\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ T].*)?")


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame that shares nothing changeable with the caller's data."""
    if isinstance(data, pd.DataFrame):
        return data.copy()
    if isinstance(data, Mapping | pd.Series):
        return _from_mapping(dict(data))
    if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    if not hasattr(data, "to_pandas"):
        raise DataError(
            "The data must be a pandas or polars DataFrame, or a dict of columns, "
            f"not {type(data).__name__}."
        )
    frame = pd.DataFrame(data.to_pandas())
    for name, dtype in frame.dtypes.items():
        # Outside pandas, the categories of an unordered column are in no chosen order.
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            frame[name] = frame[name].astype(object)
    return frame


def _from_mapping(data: Mapping[str, Any]) -> pd.DataFrame:
    indexes = [column.index for column in data.values() if isinstance(column, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise DataError("The Series in the dict have different indexes. Align them in a DataFrame.")
    one_row = all(pd.api.types.is_scalar(column) for column in data.values())
    try:
        return pd.DataFrame(dict(data), index=[0] if one_row else None, copy=True)
    except ValueError as error:
        shapes = {name: np.shape(column) for name, column in data.items()}
        raise DataError(f"The columns must be vectors of one length, not {shapes}.") from error


def column_hint(name: str, known: Iterable[str]) -> str:
    """What to write in place of a name that is no column."""
    if name.rpartition(".")[2] == "pi":
        return "A formula has no named constants, so for pi write 3.14159265."
    return nearest(name, known)


class Table:
    """A frame whose columns are read as numbers or labels, and refused where that is unclear."""

    def __init__(self, frame: pd.DataFrame, interval_starts: Collection[str] = ()) -> None:
        self.frame, self.interval_starts = frame, interval_starts
        self.names = [str(name) for name in frame.columns]
        self.weights = np.ones(len(frame))

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, name: str) -> pd.Series:
        """One column as it was given."""
        return self.frame.iloc[:, self.names.index(name)]

    def key(self, name: str) -> Any:
        """What the frame itself calls a column, which need not be text."""
        return self.frame.columns[self.names.index(name)] if name in self.names else name

    def assign(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """A copy of the frame with some columns set."""
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[self.key(name)] = values
        return frame

    def is_logical(self, name: str) -> bool:
        """Whether a column holds True and False."""
        return infer_dtype(self.series(name)) == "boolean"

    def seen_levels(self, name: str) -> list[Any]:
        """A column's values in order, as a reader should see them: False and True stay so."""
        levels = self.factor(name).seen().levels
        return list(map(bool, levels) if self.is_logical(name) else levels)

    def require(self, names: Iterable[str]) -> None:
        """Refuse a table that has no rows, or does not have exactly one of each column."""
        needed = list(dict.fromkeys(names))
        if absent := [name for name in needed if name not in self.names]:
            owner, dot, attribute = absent[0].partition(".")
            if dot and owner in (*self.names, "np", "pd") and attribute != "pi":
                raise ModelError(f"There is no column {absent[0]!r}. {ALLOWED}")
            raise DataError(
                f"The data has no column {first_few(absent)}. "
                f"{column_hint(absent[0], self.names)} "
                f"The columns needed are {first_few(needed, 20)}."
            )
        if repeated := [name for name in needed if self.names.count(name) > 1]:
            raise DataError(f"More than one column is called {first_few(repeated)}. Rename them.")
        if not len(self):
            raise DataError(f"The data has no rows for {first_few(needed)}.")

    def missing(self, name: str) -> np.ndarray:
        """Which rows of a column are missing, blank or infinite. An interval may start at -inf."""
        series = self.series(name)
        if name in self.interval_starts:
            series = series.replace(-np.inf, 0.0)
        if pd.api.types.is_numeric_dtype(series) and series.dtype.kind != "c":
            return ~np.isfinite(series.to_numpy(dtype=float, na_value=np.nan))
        absent = series.isna().to_numpy(dtype=bool)
        present = Factor.of(name, series[~absent])
        unusable = [
            not level.strip() if isinstance(level, str) else not np.isfinite(float(level))
            for level in present.levels
        ]
        flags = absent.copy()
        flags[~absent] = np.array(unusable, dtype=bool)[present.codes]
        return flags

    def require_complete(self, names: Sequence[str], remedy: str) -> None:
        """`require` these columns, and refuse missing or infinite values in any of them."""
        self.require(names)
        gaps = {name: flags for name in dict.fromkeys(names) if (flags := self.missing(name)).any()}
        if gaps:
            places = "; ".join(f"{name!r} in {self.rows(flags)}" for name, flags in gaps.items())
            if gaps.keys() & set(self.interval_starts):
                remedy = f"An interval with no lower end starts at -inf. For other gaps: {remedy}"
            raise DataError(f"Missing or infinite values: {places}. {remedy}")

    def rows(self, flags: np.ndarray) -> str:
        """Name the flagged rows: by the index where that tells them apart, or else by position."""
        unique = self.frame.index.is_unique
        names = self.frame.index[flags] if unique else np.flatnonzero(flags)
        noun = "row" if unique else "position"
        if len(names) == 1:
            return f"{noun} {first_few(names)}"
        total = f" ({len(names):,} in all)" if len(names) > 5 else ""
        return f"{noun}s {first_few(names)}{total}"

    def is_factor(self, name: str) -> bool:
        """Whether a predictor holds labels. Numbers or dates typed as text are refused."""
        series = self.series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            return True
        if infer_dtype(series) in _NUMBERS | _TIMES | {"complex"}:
            return False
        factor = self.factor(name)
        if factor.is_numeric:
            return False
        counts = np.bincount(factor.codes)
        for what, pattern in (("numbers", _NUMBER_AS_TEXT), ("dates", _DATE_AS_TEXT)):
            matches = [pattern.fullmatch(str(level)) is not None for level in factor.levels]
            if counts[matches].sum() > len(self) / 2:
                raise DataError(
                    f"Column {name!r} is text, but its values are mostly {what} "
                    f"({_oddest_first(factor)}). {_how_to_convert(factor)}, "
                    f"or write C({name}) if they are labels."
                )
        return True

    def factor(self, name: str) -> Factor:
        """A column as labels."""
        return Factor.of(name, self.series(name))

    def has_label(self, name: str, label: str, *, must_occur: bool) -> np.ndarray:
        """Which rows hold a label."""
        factor = self.factor(name)
        factor.refuse_respellings([label])
        found = factor.positions_in([label]) == 0
        if must_occur and not found.any():
            levels = map(str, factor.levels)
            raise DataError(f"Column {name!r} never holds {label!r}. {nearest(label, levels)}")
        return found

    def numbers(self, name: str) -> np.ndarray:
        """A column as float64, so that no arithmetic on it overflows."""
        series = self.series(name)
        kind = infer_dtype(series)
        if kind in _NUMBERS:
            return series.to_numpy(dtype=float)
        if kind in _TIMES:
            raise DataError(
                f"Column {name!r} holds dates or durations, which have no natural unit. Convert it "
                "to numbers, as with (column - pd.Timestamp('2020-01-01')) / pd.Timedelta(days=1), "
                f"from the same date in every table, or write C({name}) if they are labels."
            )
        factor = self.factor(name).seen()
        if not factor.is_numeric:
            raise DataError(
                f"Column {name!r} must hold numbers here, but has {_oddest_first(factor)}. "
                f"{_how_to_convert(factor)}."
            )
        return np.array(factor.levels, dtype=float)[factor.codes]


def _oddest_first(factor: Factor) -> str:
    return first_few(sorted(factor.levels, key=lambda x: str(x).replace(".", "", 1).isdecimal()))


def _how_to_convert(factor: Factor) -> str:
    """Advice that works on these very labels."""
    labels = pd.Series([str(level) for level in factor.levels])
    unread = labels[pd.to_numeric(labels, errors="coerce").isna()]
    if unread.empty:
        return "Convert it with pd.to_numeric"
    if all(_DATE_AS_TEXT.fullmatch(label) for label in unread):
        return "Convert it with pd.to_datetime, and then to a number of days"
    return f"Replace {first_few(unread, 3)} with numbers or missing values, and convert the column"
