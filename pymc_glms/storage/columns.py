"""A table's column as an array of numbers and a description, and back."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.table import Table


def encode_column(table: Table, name: str) -> tuple[dict[str, Any], np.ndarray]:
    """Labels are stored as positions among their levels."""
    series = table.series(name)
    if series.isna().any():  # Only the ends of intervals may have gaps.
        return {"name": name, "dtype": "float64"}, table.numbers(name)
    if table.is_logical(name):
        return {"name": name, "dtype": "bool"}, series.to_numpy(np.int8)
    if pd.api.types.is_numeric_dtype(series) and series.dtype.kind in "iuf":
        values = np.array(series.to_numpy(getattr(series.dtype, "numpy_dtype", series.dtype)))
        stored = values.astype(np.float64) if values.dtype.kind == "f" else values
        return {"name": name, "dtype": values.dtype.name}, stored
    factor = table.factor(name)
    kind = {"categorical": factor.declared, "ordered": factor.ordered}
    return {"name": name, "levels": factor.levels, **kind}, factor.codes


def decode_column(entry: dict[str, Any], stored: np.ndarray) -> Any:
    """What `encode_column` was given."""
    if "levels" not in entry:
        return stored.astype(entry["dtype"])
    if entry["categorical"]:
        return pd.Categorical.from_codes(stored, entry["levels"], entry["ordered"])
    return pd.Index(entry["levels"]).take(stored)
