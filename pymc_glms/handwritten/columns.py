"""Which of a table's columns a function that builds a model reads, and what for.

No formula names them. So each column is taken away or shuffled in turn, to see what changes.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support import graphs
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError
from pymc_glms.handwritten.model_data import ArrayKey, ModelData
from pymc_glms.handwritten.snapshot import Snapshot, take_snapshot

type Build = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class ColumnUses:
    """What a model makes of each column. Any other gives at most the labels of a dimension.

    Attributes
    ----------
    predictors, trials, outcomes
        Those that a prediction needs; those that only count the trials; and those that only say
        what was observed.
    labels
        The predictors whose values name levels: text, or numbers that each get a code of their own.
    indices, steps
        For each predictor, the `ModelData.indices` that depend on it; and the `ModelData.vectors`
        that are step functions of it alone, as dummies and the codes of bands are.
    """

    predictors: tuple[str, ...]
    trials: tuple[str, ...]
    outcomes: tuple[str, ...]
    labels: frozenset[str]
    indices: dict[str, list[ArrayKey]]
    steps: dict[str, list[ArrayKey]]


def run_build(build: Build, frame: pd.DataFrame) -> Any:
    """The ``pm.Model``. The function gets a copy, as it may add columns."""
    with graphs.building():
        model = build(frame.copy())
    if not hasattr(model, "free_RVs"):
        raise ModelError(f"build must return its pm.Model, and it returned {model!r}.")
    return model


def only(frame: pd.DataFrame, names: tuple[str, ...] | list[str]) -> pd.DataFrame:
    """Some columns, by their names as text."""
    return frame.loc[:, [str(name) in names for name in frame.columns]]


def data_if_built(build: Build, frame: pd.DataFrame) -> ModelData | None:
    """None if the function raises, since whatever it raises, it has noticed a change."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ModelData.of(take_snapshot(run_build(build, frame)))
    except Exception:
        return None


def reordered(frame: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    """Some rows, as a table of their own. An index of labels stays with its rows."""
    rows = frame.iloc[order]
    return rows.reset_index(drop=True) if frame.index.dtype.kind in "iu" else rows


def used_columns(build: Build, frame: pd.DataFrame) -> tuple[str, ...]:
    """Those without which it builds another model. Many are tried at once, as most are idle."""
    whole, kept = ModelData.of(take_snapshot(run_build(build, frame))), Table(frame).names
    pending = [kept]
    while pending:
        names = pending.pop()
        rest = [name for name in kept if name not in names]
        if (other := data_if_built(build, only(frame, rest))) and not whole.changes(other):
            kept = rest
        elif len(names) > 1:
            pending += [names[: len(names) // 2], names[len(names) // 2 :]]
    return tuple(dict.fromkeys(kept))


def read_roles(build: Build, frame: pd.DataFrame, whole: ModelData) -> ColumnUses:
    """`frame` has only the used columns, and `whole` is the data of its model."""
    table = Table(frame)
    reads = {name: _arrays_that_read(build, table, name, whole) for name in table.names}
    roles: dict[str, list[str]] = {"prediction": [], "trials": [], "outcome": []}
    for name, keys in reads.items():
        parts = {key[0] for key in keys}
        if table.series(name).nunique() < 2:  # It cannot be shuffled, so it is taken to matter.
            is_trials = np.array_equal(table.series(name), whole.arrays.get(("trials", 0), ()))
            parts = {"trials" if is_trials else "prediction"}
        if parts:
            roles[next((role for role in roles if role in parts), "prediction")].append(name)
    predictors, readers = roles["prediction"], Counter(x for keys in reads.values() for x in keys)
    indices = {name: [key for key in whole.indices if key in reads[name]] for name in predictors}
    labels, steps = set(), {}
    for name in predictors:
        own = [key for key in whole.vectors if key in reads[name] and readers[key] == 1]
        own = [key for key in own if key[:2] not in whole.indices]
        found = _steps(build, table, name, whole, own)
        steps[name] = list(found or ())
        # Bands are not moved by a jitter, and take in new values. Dummies and ranks are moved.
        codes = [whole.vectors[key] for key, is_moved in (found or {}).items() if is_moved]
        codes += [whole.indices[key] for key in indices[name]]
        if found is None or _names_levels(table.series(name), codes):
            labels.add(name)
    trials, outcomes = tuple(roles["trials"]), tuple(roles["outcome"])
    return ColumnUses(tuple(predictors), trials, outcomes, frozenset(labels), indices, steps)


def _names_levels(series: pd.Series, codes: list[np.ndarray]) -> bool:
    """Whether the codes tell all its values apart. A code for each group comes only from labels."""
    if any(len(x) != len(series) for x in codes):
        return True
    return bool(codes) and is_constant_within(series, [x.reshape(len(x), -1) for x in codes])


def _arrays_that_read(build: Build, table: Table, name: str, whole: ModelData) -> set[ArrayKey]:
    """Those that change with a column's order, or else with its distinct values."""
    series, size = table.series(name), len(table)
    shuffled = np.random.default_rng(0).permutation(size)
    # A shuffle changes nothing where each row has a level of its own, and may leave a short column
    # as it was. So the second order repeats a value, and moves every other.
    repeated, found = np.r_[0, : size - 1], set[ArrayKey]()
    for order in (shuffled, repeated):
        if (other := data_if_built(build, table.assign({name: series.array[order]}))) is None:
            return found or {*whole.indices, ("prediction", -1)}
        changed = whole.changes(other)
        found |= changed & whole.indices.keys() if found else changed
        if found and not (holds_text(series) and series.is_unique):
            break
    return found


def _steps(
    build: Build, table: Table, name: str, whole: ModelData, keys: list[ArrayKey]
) -> dict[ArrayKey, bool] | None:
    """Which of some vectors stay codes when a column is jittered, and whether each is moved.

    None if the column holds no quantity, and so cannot be jittered.
    """
    series = table.series(name)
    if holds_text(series):
        return None
    if series.dtype.kind not in "iuf" or series.nunique() < 2:
        return {}
    values = table.numbers(name)
    gap, middle = np.diff(np.unique(series.dropna())).min(), (series.min() + series.max()) / 2
    jitter = min(gap, 1) * np.random.default_rng(0).uniform(0.1, 0.4, len(values))
    inwards = values + np.where(values < middle, jitter, -jitter)
    if (other := data_if_built(build, table.assign({name: inwards}))) is None:
        return None

    def is_step(key: ArrayKey) -> bool:
        if series.nunique() > 2 and not np.ptp(whole.vectors[key] - values):
            return False  # It is the column itself, cast to integers.
        after = other.vectors.get(key, np.zeros(1))
        return np.array_equal(after, after.round()) or len(np.unique(after)) <= 2 < len(after)

    moved = whole.changes(other)
    return {key: key in moved for key in keys if is_step(key)}


def holds_text(series: pd.Series) -> bool:
    """Whether it is text or categories."""
    return series.dtype.kind == "O" and not isinstance(series.iloc[0], int | float)


def is_constant_within(series: pd.Series, groups: Sequence[Any]) -> bool:
    """Whether the rows that agree in all of some columns agree in this one."""
    codes = pd.factorize(series)[0]
    first, group = distinct_rows(map(np.asarray, groups), len(codes))
    return np.array_equal(codes, codes[first][group])


def columns_in_graph(snapshot: Snapshot, table: Table) -> tuple[str, ...]:
    """With no function to run, the predictors are the columns that the graph holds in some form."""
    vectors = [x for x in ModelData.of(snapshot).vectors.values() if len(np.unique(x)) > 1]
    return tuple(
        name
        for name in dict.fromkeys(table.names)
        if name != snapshot.name and any(_is_made_from(x, table.series(name)) for x in vectors)
    )


def _is_made_from(vector: np.ndarray, series: pd.Series) -> bool:
    """Whether it orders the rows as a numeric column does, or is constant within each label."""
    if series.dtype.kind in "biuf":
        return series.rank().equals(pd.Series(vector, series.index).rank())
    groups = pd.Series(vector).groupby(series.astype(str).to_numpy())
    is_code = groups.ngroups == len(np.unique(vector))
    is_dummy = set(vector) == {0, 1} and (groups.first() == 1).sum() == 1
    return groups.ngroups < len(vector) and (is_code or is_dummy) and groups.nunique().max() == 1
