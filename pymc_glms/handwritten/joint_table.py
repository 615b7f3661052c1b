"""The fitted rows with new ones below them, as one table for a model's function to build on."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.design import Purpose
from pymc_glms.design.table import Table
from pymc_glms.handwritten.columns import only
from pymc_glms.handwritten.recipe import Recipe


def joint_table(recipe: Recipe, new: Table, purpose: Purpose) -> pd.DataFrame:
    """A column that the purpose does not need has the first fitted row's value in each new row."""
    columns, fitted = recipe.roles, Table(only(recipe.frame, recipe.used))
    needed = list(columns.predictors)
    if purpose in ("prediction", "likelihood"):
        needed += columns.trials
    if purpose == "likelihood":
        needed += columns.outcomes
    new.require(needed)
    complete = [name for name in needed if not fitted.series(name).isna().any()]
    new.require_complete(complete, "Fill them in, or drop those rows.")
    with_roles = (*columns.predictors, *columns.trials, *columns.outcomes)
    names_of_levels = (x for x in recipe.used if x not in with_roles and x in new.names)
    needed += [name for name in names_of_levels if not new.missing(name).any()]
    first = np.append(np.arange(len(fitted)), np.zeros(len(new), dtype=int))
    joint = Table(fitted.frame.iloc[first].set_axis(_index(fitted.frame.index, new.frame.index)))
    return joint.assign({name: _joined(fitted, new, name) for name in needed})


def unseen_values(joint: Table, name: str, n_fitted: int) -> pd.Series:
    """The distinct values that a column has only in the new rows."""
    series = joint.series(name)
    new = series.iloc[n_fitted:]
    return new[~new.isin(series.iloc[:n_fitted])].drop_duplicates()


def _index(fitted: pd.Index, new: pd.Index) -> pd.Index:
    if fitted.dtype.kind in "iu":
        new = pd.RangeIndex(fitted.max() + 1, fitted.max() + 1 + len(new))
    return fitted.append(new)


def _joined(fitted: Table, new: Table, name: str) -> Any:
    """In the fitted column's type, where the new values allow it."""
    old = fitted.series(name)
    if old.dtype.kind in "biuf":
        values = np.append(old.to_numpy(dtype=float, na_value=np.nan), new.numbers(name))
        dtype = getattr(old.dtype, "numpy_dtype", old.dtype)
        with np.errstate(invalid="ignore"):
            is_exact = np.array_equal(values.astype(dtype), values)
        return values.astype(dtype) if is_exact else values
    if old.dtype.kind in "mM":
        return pd.concat([old, new.series(name).astype(old.dtype)]).array
    # A label is known however it is typed, so a row takes the fitted rows' own spelling of it.
    known = old.drop_duplicates()
    factor = Table(known.to_frame(name)).factor(name)
    new.factor(name).refuse_respellings(factor.levels)
    at = new.factor(name).positions_in([factor.levels[code] for code in factor.codes])
    labels = np.where(at < 0, new.series(name).to_numpy(object), known.to_numpy(object)[at])
    values = np.append(old.to_numpy(object), labels)
    if not isinstance(old.dtype, pd.CategoricalDtype):
        return pd.Series(values).infer_objects().array
    added = [label for label in pd.unique(labels) if label not in old.cat.categories]
    return pd.Categorical(values, [*old.cat.categories, *added], old.cat.ordered)
