"""Deal rows into folds. A row of weight 3 is dealt as three copies of that row would be."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms.comparison.by_unit import are_nested, last_rows, weights_by_unit
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, require_count
from pymc_glms.parts.residuals import Units
from pymc_glms.posterior.outcome import Outcome

FOLDS = 10
# NumPy deals no more without replacement. So many copies fill the folds evenly by chance alone.
MOST_DEALT = 1e9


class Split(NamedTuple):
    """How much of each row each fold holds, as (fold, row); under ``id()``, of each unit.

    If there are `units`, each one's rows are predicted together: a row given the earlier ones.
    """

    held_out: np.ndarray
    units: Units | None = None


def held_out_of(
    outcome: Outcome,
    seed: int,
    k: int = FOLDS,
    stratify: str | None = None,
    group: str | None = None,
    folds: Any = None,
) -> Split:
    """For one outcome. `folds` may be the split that `one_split` chose for several."""
    if isinstance(folds, Split):
        return folds
    if sum(option is not None for option in (stratify, group, folds)) > 1:
        raise ModelError("Give only one of stratify, group and folds.")
    options, table = (k, seed, stratify, group, folds), outcome.table
    if units := outcome.series:
        if not units.codes.any():
            raise ModelError("A fold holds whole series, and here is only one. Use loo().")
        by_series = _by_unit(table, units.codes, np.ones(units.codes.max() + 1), "series", *options)
        return Split(by_series[:, units.codes], units)
    if outcome.units is not None and outcome.is_split:
        return Split(_by_unit(table, outcome.units, weights_by_unit(outcome), "units", *options))
    return Split(held_out_weights(table, outcome.weights, *options))


def folds_by_row(outcome: Outcome, held_out: np.ndarray) -> np.ndarray:
    """Each row's fold or, where some row's copies are in several, its weight in each."""
    is_shared = np.count_nonzero(held_out) > held_out.shape[1]
    folds = held_out.T if is_shared else held_out.argmax(axis=0)
    return folds[outcome.units] if outcome.is_split else folds


def one_split(
    outcomes: Sequence[Outcome], scored: Sequence[Any], seed: int, options: dict[str, Any]
) -> dict[str, Any]:
    """Options that ask all the outcomes one question, which any `scored` results have answered.

    If some have series, all are scored on the whole series of the one that has the fewest.
    """
    series = [x for x in (*(x.units for x in scored), *(x.series for x in outcomes)) if x]
    if outcomes and series:
        coarsest = min(series, key=lambda units: units.codes.max())
        split = held_out_of(replace(outcomes[0], series=coarsest), seed, **options)
        for units in series:
            _require_whole(units.codes, coarsest.codes, "series")
        require_one_question(scored, coarsest)
        options = {"folds": split}
    folds = (folds_by_row(x, held_out_of(x, seed, **options).held_out) for x in outcomes)
    require_same_folds([*(x.folds for x in scored), *folds])
    return options


def require_one_question(results: Iterable[Any], units: Units | None = None) -> None:
    """Refuse k-fold results that did not all predict the same sets of rows together.

    A row is easier to predict beside the others of its series, unless they have nothing in common.
    """
    asked = [x.units for x in results if x.rows_covary] + [units] * bool(units)
    if len({x and pd.factorize(x.codes)[0].tobytes() for x in asked}) > 1:
        raise ModelError(
            "These scores answer different questions: one predicts each row given the earlier rows "
            "of its series, and another does not. Give the fits themselves to pg.compare."
        )


def require_same_folds(splits: Sequence[np.ndarray]) -> None:
    """They may differ in how their folds are numbered."""
    forms = (pd.factorize(x)[0] if x.ndim == 1 else np.unique(x, axis=1) for x in splits)
    if len({form.tobytes() for form in forms}) > 1:
        raise ModelError(
            "The folds were split differently. Use the same seed, or compare the fits."
        )


def held_out_weights(
    table: Table,
    weights: np.ndarray,
    k: int,
    seed: int,
    stratify: str | None = None,
    group: str | None = None,
    folds: Any = None,
) -> np.ndarray:
    """For rows that are independent."""
    if folds is not None:
        return _whole_rows(_given_folds(folds, len(weights)), weights)
    require_count("k", k, minimum=2)
    rng, column = np.random.default_rng(seed), stratify if group is None else group
    codes = np.zeros(len(weights), dtype=int)
    if column is not None:
        codes = _level_codes(table, column)
    if group is not None:
        _require_enough(k, int(codes.max()) + 1, f"levels of {group!r}")
        return _whole_rows(_deal(np.zeros(codes.max() + 1), k, rng)[codes], weights)
    copies = np.ceil(weights).astype(np.int64)
    _require_enough(k, int(copies.sum()), "rows")
    if copies.max() == 1:
        return _whole_rows(_deal(codes, k, rng), weights)
    dealt = _deal_copies(copies, codes, k, rng)
    return np.where(dealt == copies, weights, dealt * (weights / copies.clip(min=1)))


def _by_unit(
    table: Table,
    units: np.ndarray,
    weights: np.ndarray,
    noun: str,
    k: int,
    seed: int,
    stratify: str | None,
    group: str | None,
    folds: Any,
) -> np.ndarray:
    """As (fold, unit), for sets of rows that are never split. A last row gives the stratum."""
    last = last_rows(units)
    if folds is not None:
        _require_whole(units, folds := _given_folds(folds, len(units)), noun)
        return _whole_rows(folds[last], weights)
    if group is not None:
        _require_whole(units, _level_codes(table, group), noun)
    require_count("k", k, minimum=2)
    _require_enough(k, int(np.ceil(weights).sum()), noun)
    return held_out_weights(Table(table.frame.iloc[last]), weights, k, seed, stratify, group)


def _level_codes(table: Table, column: str) -> np.ndarray:
    table.require_complete([str(column)], "Every row needs a value to be given a fold.")
    return table.factor(str(column)).seen().codes


def _require_whole(units: np.ndarray, sets: np.ndarray, noun: str) -> None:
    if not are_nested(units, sets):
        raise ModelError(
            f"A fold must hold whole {noun}, which must be the same in every model. Leave out "
            f"group and folds, or name a group that contains whole {noun}."
        )


def _given_folds(folds: Any, n_rows: int) -> np.ndarray:
    codes, labels = pd.factorize(np.asarray(folds).ravel(), sort=True)
    if len(codes) != n_rows or len(labels) < 2 or codes.min() < 0:
        raise DataError(f"folds must name one of two or more folds for each of {n_rows:,} rows.")
    return codes


def _require_enough(k: int, count: int, units: str) -> None:
    if k > count:
        raise DataError(f"{k} folds need at least {k} {units}, and there are {count}.")


def _whole_rows(folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights * (np.arange(folds.max() + 1)[:, None] == folds)


def _deal(strata: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit's fold. The shuffled units are dealt out in turn, stratum after stratum."""
    order = rng.permutation(len(strata))
    return np.argsort(order[np.argsort(strata[order], kind="stable")]) % k


def _deal_copies(
    copies: np.ndarray, strata: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """What `_deal` would give the copies, counted by (fold, row) without writing them out."""
    dealt, turn = np.zeros((k, len(copies)), dtype=np.int64), 0
    for rows in pd.Series(strata).groupby(strata).indices.values():
        left, total = copies[rows], int(copies[rows].sum())
        if total >= MOST_DEALT:
            dealt[:, rows] = rng.multinomial(left, np.full(k, 1 / k)).T
            continue
        for fold in range(k):
            size = len(range((fold - turn) % k, total, k))
            dealt[fold, rows] = rng.multivariate_hypergeometric(left, size)
            left = left - dealt[fold, rows]
        turn += total
    return dealt
