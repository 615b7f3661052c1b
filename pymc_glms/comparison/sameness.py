"""Whether two fits predict the same thing for the same rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pymc_glms.design.labels import label_key
from pymc_glms.errors import ModelError, first_few
from pymc_glms.posterior.outcome import Outcome


def require_comparable(outcomes: Mapping[str, Outcome]) -> None:
    """Refuse fits that do not."""
    (first, reference), *others = outcomes.items()
    for name, outcome in others:
        if reason := _other_outcome(reference, outcome) or _other_rows(reference, outcome):
            raise ModelError(f"{first!r} and {name!r} cannot be compared or averaged: {reason}.")


def in_order_of(reference: Outcome, outcome: Outcome) -> list[int] | None:
    """Where the reference's labels stand among the outcome's, if both have the same ones."""
    ours, theirs = (list(map(label_key, x.labels)) for x in (reference, outcome))
    return [theirs.index(label) for label in ours] if sorted(ours) == sorted(theirs) else None


def _other_outcome(one: Outcome, other: Outcome) -> str | None:
    if len(one) != len(other):
        return f"they have different rows: {len(one):,} and {len(other):,}"
    if one.y.shape != other.y.shape:
        return f"they have different outcomes: {one.name} and {other.name}"
    theirs = other.y[:, in_order_of(one, other) or slice(None)] if one.y.ndim == 2 else other.y
    unequal = _differ(one.decode(one.y), other.decode(theirs))
    # A censored row's recorded value only marks its range, which is compared below.
    unequal &= ~(one.censored & other.censored)
    # A hand-written model knows its categories only by position.
    by_position = any(x.labels == tuple(range(len(x.labels))) for x in (one, other) if x.labels)
    if unequal.any() and not (by_position and np.array_equal(one.y, theirs)):
        what = "rows" if one.name == other.name else "outcomes"
        rows = one.table.rows(unequal)
        return f"they have different {what}: {one.name} and {other.name} differ in {rows}"
    ours, others = _measure(one), _measure(other)
    if ours != others:
        return f"one gives a {ours} and the other a {others}"
    have_trials = "trials" in one.by_row and "trials" in other.by_row
    if have_trials and (unequal := one.by_row["trials"] != other.by_row["trials"]).any():
        return f"their trials differ in {one.table.rows(unequal)}"
    if (unequal := _differ(one.weights, other.weights)).any():
        return f"their weights differ in {one.table.rows(unequal)}"
    units = [pd.factorize(x.units)[0].tobytes() if x.is_split else None for x in (one, other)]
    if units[0] != units[1]:
        return (
            "id() does not give their rows the same units, so they would leave out different ones"
        )
    return _other_ranges(one, other)


def _other_ranges(one: Outcome, other: Outcome) -> str | None:
    """A wider censored range, or narrower bounds, would raise a fit's score for nothing."""
    pair, step = (one, other), float(one.support.discrete)
    lowest = max(x.support.lower for x in pair) - step
    tops = [x.by_row.get("trials", x.support.upper) for x in pair]
    highest = np.minimum(tops[0], tops[1])
    bounds = [np.clip(x.bounds, lowest, highest) for x in pair]
    # Bounds that all rows share, against none, only choose another distribution.
    is_choice = any("floor" not in x.by_row for x in pair) and all(
        (ends == ends[0]).all() for x in pair for ends in x.bounds
    )
    if not is_choice and (unequal := _differ(*(x.T for x in bounds))).any():
        return f"they are truncated differently in {one.table.rows(unequal)}"
    if not (one.is_censored or other.is_censored):
        return None
    floor, ceiling = np.maximum(*bounds)[0], np.minimum(*bounds)[1]
    ranges = [
        np.clip(np.where(x.censored, x.ranges, [x.y - step, x.y]), floor, ceiling) for x in pair
    ]
    if (unequal := _differ(*(x.T for x in ranges))).any():
        return f"they are censored differently in {one.table.rows(unequal)}"
    return None


def _measure(outcome: Outcome) -> str:
    measure = outcome.support.measure.replace("probability", "probability mass")
    return f"{measure} given each row's total" if outcome.support.joint else measure


def _other_rows(one: Outcome, other: Outcome) -> str | None:
    """Equal outcomes can hide other rows. A new index alone is innocent, and so are new units."""
    if one.left_out and other.left_out and one.left_out != other.left_out:
        return (
            "they have different rows: other ones were dropped from each. Drop them once, for both"
        )
    ours, theirs = one.frame.index, other.frame.index
    shared = [name for name in one.table.names if name in other.table.names]
    shared = [x for x in shared if one.table.names.count(x) == other.table.names.count(x) == 1]
    pairs = {x: (one.table.series(x).to_numpy(), other.table.series(x).to_numpy()) for x in shared}
    if ours.equals(theirs):
        # After reset_index only the other columns can tell, though one may be redefined.
        others = [
            name
            for name, pair in pairs.items()
            if name != one.name and len(set(map(str, pair[0]))) > 1
        ]
        moved = [name for name in others if _differ(*map(_ranks, pairs[name])).any()]
        if len(moved) >= 2 and moved == others:
            return f"they have different rows: {first_few(moved)} differ"
        return None
    if changed := [name for name, pair in pairs.items() if _differ(*pair).any()]:
        return f"they have different rows: the index and {first_few(changed)} differ"
    renumbered = any(x.equals(pd.RangeIndex(len(x))) for x in (ours, theirs))
    if not renumbered and 0 < ours.isin(theirs).sum() < len(ours):
        return f"they have different rows: only one has {first_few(ours[~ours.isin(theirs)])}"
    return None


def _ranks(values: np.ndarray) -> np.ndarray:
    """What no change of units or of labels alters: which rows tie, and for numbers their order."""
    if values.dtype.kind in "iuf":
        ranks = pd.Series(values).rank().to_numpy()
        return np.abs(ranks - np.nanmean(ranks)) if not np.isnan(ranks).all() else ranks
    return pd.factorize(_as_text(values))[0]


def _as_text(values: np.ndarray) -> np.ndarray:
    """A cell of an unused column may hold anything, such as a tuple, which ``astype`` unpacks."""
    return np.vectorize(str, [object])(values) if values.dtype == object else values.astype(str)


def _differ(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if ours.dtype.kind in "biuf" and theirs.dtype.kind in "biuf":
        unequal = ~np.isclose(ours, theirs, rtol=1e-12, atol=0, equal_nan=True)
    else:
        unequal = _as_text(ours) != _as_text(theirs)
    return unequal.reshape(len(ours), -1).any(axis=1)
