"""What a hand-written model predicts, in the form that checks, plots and comparison read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.labels import plain_label
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError
from pymc_glms.families import Family, support
from pymc_glms.handwritten.columns import columns_in_graph
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.posterior.outcome import Outcome


def read_outcome(snapshot: Snapshot, frame: pd.DataFrame | None, n_categories: int) -> Outcome:
    """From the graph alone, which knows categories only by position."""
    observed, by_row = snapshot.observed, dict(snapshot.observed.arrays)
    y, values = by_row.pop("y"), observed.support
    frame = pd.DataFrame(index=range(len(y))) if frame is None else frame
    if len(frame) != len(y):
        raise DataError(
            f"data has {len(frame):,} rows, and the model has {len(y):,}. Pass the fitted rows."
        )
    if values.joint and values.trials:
        by_row["trials"] = y.sum(axis=1)
    labels: Sequence[Any] = ()
    if snapshot.labels is not None:
        labels = snapshot.labels
    elif y.ndim == 2:
        labels = snapshot.labels_along(snapshot.name, 1) or range(y.shape[1])
    elif values.labels:
        labels = range(n_categories if values.categories else 2)
    table = Table(frame)
    predictors = snapshot.predictors or columns_in_graph(snapshot, table)
    # A family's own residual relies on a shape that truncation destroys.
    family = Family if observed.family is None or "floor" in by_row else observed.family
    return Outcome.kind_for(values, y.ndim == 2)(
        snapshot.name,
        values,
        y,
        frame,
        tuple(map(plain_label, labels)),
        by_row,
        tuple(name for name in predictors if name in table.names),
        residual=family.residual,
    )


def with_columns(outcome: Outcome, recipe: Recipe) -> Outcome:
    """With what the function that builds the model shows of its columns."""
    columns, table = recipe.roles, outcome.table
    trials = (
        x for x in columns.trials if np.array_equal(table.series(x), outcome.by_row["trials"])
    )
    outcome = replace(
        outcome,
        predictors=columns.predictors,
        label_columns=frozenset(x for x in columns.labels if _is_whole(table.series(x))),
        trials_name=next(trials, "trials"),
        left_out=recipe.left_out,
    )
    if outcome.support.labels and len(columns.outcomes) == 1:
        return _with_labels(outcome, columns.outcomes[0])
    return outcome


def _is_whole(series: pd.Series) -> bool:
    """Fractions that pick a level, as coordinates do, are still shown as measurements."""
    return series.dtype.kind in "iuf" and not (series % 1).any()


def _with_labels(outcome: Outcome, name: str) -> Outcome:
    """Name the categories as the column does, if it names each."""
    factor = outcome.table.factor(name)
    pairs = set(zip(outcome.y.astype(int).tolist(), factor.codes.tolist(), strict=True))
    count = len(outcome.labels)
    if len(factor.levels) == count and all(position == code for position, code in pairs):
        outcome = replace(outcome, labels=factor.levels)
        if factor.ordered and outcome.support.categories:
            ordered = Outcome.kind_for(support.ORDERED, several=False)
            return ordered(**vars(replace(outcome, support=support.ORDERED)))
    elif len(pairs) == len(dict(pairs)) == len(factor.seen().levels) == count:
        return replace(outcome, labels=tuple(factor.levels[code] for _, code in sorted(pairs)))
    return outcome


def require_possible(outcome: Outcome, arrays: dict[str, np.ndarray], table: Table) -> None:
    """Refuse new outcomes that the model's distribution cannot have."""
    y = arrays["y"]
    possible = outcome.support.contains(y) | (arrays.get("censored", 0) > 0)
    if "trials" in arrays and not outcome.support.joint:
        possible &= y <= arrays["trials"]
    if outcome.support.categories:
        possible &= y < len(outcome.labels)
    if "floor" in arrays:
        possible &= (y >= arrays["floor"]) & (y <= arrays["ceiling"])
    if (wrong := ~possible.reshape(len(y), -1).all(axis=1)).any():
        raise DataError(
            f"{outcome.name!r} must be {outcome.support.description} that the model allows, and "
            f"is not in {table.rows(wrong)}."
        )
