"""A table's column as an array of numbers and a description, and back."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms.design.labels import Label
from pymc_glms.design.table import Table


def encode_column(table: Table, name: str) -> tuple[dict[str, Any], np.ndarray]:
    """Labels are stored as positions among their levels."""
    series = table.series(name)
    if series.isna().any():  # Such as an open end of an interval, or a column in mi().
        return {"name": name, "dtype": "float64"}, table.numbers(name)
    if table.is_logical(name):
        return {"name": name, "dtype": "bool"}, series.to_numpy(np.int8)
    if pd.api.types.is_numeric_dtype(series) and series.dtype.kind in "iuf":
        values = np.array(series.to_numpy(getattr(series.dtype, "numpy_dtype", series.dtype)))
        stored = values.astype(np.float64) if values.dtype.kind == "f" else values
        return {"name": name, "dtype": values.dtype.name}, stored
    factor = table.factor(name)
    kind: dict[str, Any] = {"categorical": factor.declared, "ordered": factor.ordered}
    if series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype):
        kind["times"] = str(series.dtype)
    return {"name": name, "levels": factor.levels, **kind}, factor.codes


def decode_column(entry: dict[str, Any], stored: np.ndarray) -> Any:
    """What `encode_column` was given."""
    if "levels" not in entry:
        return stored.astype(entry["dtype"])
    levels = _exactly(entry["levels"])
    if entry["categorical"]:
        return pd.Categorical.from_codes(stored, levels, entry["ordered"])
    if "times" in entry:
        return pd.Series(pd.array(levels.to_numpy(object), dtype=entry["times"]).take(stored))
    return pd.Series(levels.take(stored), dtype=levels.dtype)


def decode_frame(tree: xr.DataTree, described: dict[str, Any]) -> pd.DataFrame:
    """A file's fitted rows. A hand-written model may read no column, so its file counts them."""
    columns = {
        entry["name"]: decode_column(entry, tree["model_data"][f"column_{i}"].to_numpy())
        for i, entry in enumerate(described["columns"])
    }
    return pd.DataFrame(columns, index=range(described["rows"]) if "rows" in described else None)


def _exactly(labels: list[Label]) -> pd.Index:
    """pandas would round a huge integer beside a fraction, and refuses a lone surrogate."""
    with suppress(UnicodeError, OverflowError):
        if (inferred := pd.Index(labels)).tolist() == labels:
            return inferred
    return pd.Index(labels, dtype=object)
