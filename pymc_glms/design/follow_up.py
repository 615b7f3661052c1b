"""What the fitted table says of its follow-up as a whole: its units, and its event times."""

from typing import Any

import numpy as np

from pymc_glms.design import by_row
from pymc_glms.design.response import Response
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.errors import DataError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import LeftSide

# One row may end at 0.1 + 0.2, and the next start at 0.3.
ROUNDING = 1e-10
# As a share of the median time of an event.
NEGLIGIBLE_GAP = 0.05
# As in a histogram, the best number of intervals grows as the cube root of the number of events.
KNOTS_BY_CUBE_ROOT, FEWEST_KNOTS, MOST_KNOTS = 4, 4, 50


def units_of(left: LeftSide, table: Table) -> np.ndarray | None:
    """A number from 0 for each row's unit, if the formula has ``id()`` and the table its column."""
    if left.unit is None or left.unit.column not in table.names:
        return None
    table.require_complete(left.unit.columns, "Every row needs its unit.")
    factor = table.factor(left.unit.columns[0]).seen()
    factor.refuse_respellings()
    return factor.codes


def span_of(learned: Learned) -> tuple[float, float]:
    """The times at which a baseline hazard was seen. A brief gap at the start does not count."""
    if not (baseline := learned.baseline):
        return -np.inf, np.inf
    start, middle = baseline["first_entry"], baseline["knots"][len(baseline["knots"]) // 2]
    return start if start > NEGLIGIBLE_GAP * middle else -np.inf, baseline["end"]


def learn(response: Response, table: Table, learned: Learned) -> None:
    """Check the rows of each unit, and place the knots of any baseline hazard."""
    left, has_hazard = response.left, response.family.has_baseline_hazard
    table = Table(table.frame, left.interval_starts)
    if left.unit:
        table.require(left.unit.columns)
    if not (has_hazard or left.unit):
        return
    if absent := [name for name in left.columns if name not in table.names]:
        if has_hazard:
            raise DataError(
                f"A baseline hazard takes its knots from the times, and the data has no "
                f"{first_few(absent)}. To make up waiting times, use family='weibull'."
            )
        return
    variables = Variables(table, Learned(), fitting=True)
    if has_hazard and "until" not in left.by_row:
        variables.learned.baseline = _stand_in_for_zero(variables.numbers(left.outcomes[0]))
    arrays = response.encode(variables, "likelihood")
    if left.unit and (has_hazard or "lb" in left.by_row):
        _refuse_overlaps(left.unit, units_of(left, table), arrays, variables)
    if has_hazard:
        response.refuse_uninformative(arrays)
        learned.baseline = variables.learned.baseline | baseline_of(arrays)


def _stand_in_for_zero(times: np.ndarray) -> dict[str, Any]:
    """A time of zero was rounded down. It counts as half of the next, which keeps the order."""
    return {"instant": float(times[times > 0].min() / 2)} if times.max() > 0 else {}


def baseline_of(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The knots, the overall rate of events, the span of the follow-up, and the tied times.

    Times are tied because they were rounded. So each tie comes with the event time before it, and
    its events count by their mean density since then. That agrees with Efron's rule for ties.
    """
    y, weights = arrays["y"], arrays.get("weight", np.ones(len(arrays["y"])))
    is_exact = arrays.get("censored", np.zeros(len(y))) == 0
    ends = np.where(is_exact, y, arrays.get("high", np.inf))
    has_ended = is_exact | (ends < arrays.get("ceiling", np.inf))
    entries = np.maximum(arrays.get("floor", 0 * y), 0)
    exits = np.where(has_ended, ends, y)
    usable = has_ended & (ends > entries.min())
    if not usable.any():
        raise DataError("No event comes after the follow-up starts, so there is no hazard to fit.")
    times, at = np.unique(ends[usable], return_inverse=True)
    counts = np.bincount(at, weights[usable])
    exact, at = np.unique(y[is_exact], return_inverse=True)
    is_tied = np.bincount(at, np.ceil(weights[is_exact])) > 1
    ties = np.column_stack([np.append(0.0, exact)[:-1], exact])[is_tied]
    return {
        "knots": tuple(_knots(times, counts, entries.min(), exits.max()).tolist()),
        "rate": float(f"{weights @ has_ended / (weights @ (exits - entries)):.12g}"),
        "first_entry": float(entries.min()),
        "end": float(exits.max()),
        "ties": tuple(map(tuple, ties.tolist())),
    }


def _knots(times: np.ndarray, counts: np.ndarray, first_entry: float, end: float) -> np.ndarray:
    """Zero, and quantiles of the event times. They crowd at the ends, where hazards bend most."""
    count = int(np.clip(KNOTS_BY_CUBE_ROOT * np.cbrt(counts.sum()), FEWEST_KNOTS, MOST_KNOTS))
    shares = np.sin(np.pi / 2 * np.arange(1, count + 1) / count) ** 2
    chosen = np.searchsorted(np.cumsum(counts) / counts.sum(), shares - 1e-9)
    # A time that holds many of the events gets an interval to itself.
    before_spikes = np.flatnonzero(counts[1:] > 2 * counts.sum() / count)
    inner = times[np.union1d(chosen, before_spikes)]
    return np.append(0.0, inner[inner < end] if inner[0] < end else (first_entry + end) / 2)


def _refuse_overlaps(
    unit: Expression, units: Any, arrays: dict[str, np.ndarray], variables: Variables
) -> None:
    floor = arrays.get("floor", np.zeros(len(units)))
    order = np.lexsort([arrays["y"], floor, units])
    owners, starts, stops = (x[order] for x in (units, floor, arrays["y"]))
    overlaps = np.zeros(len(units), dtype=bool)
    overlaps[order[1:]] = (owners[1:] == owners[:-1]) & (
        starts[1:] < stops[:-1] - ROUNDING * np.abs(stops[:-1])
    )
    rule = (
        "Such a row starts before another row of its unit has stopped, and one unit's rows cannot "
        "overlap. Give each row's start, as in Surv(start, stop, event). If the rows are separate "
        f"waits, as of two eyes, write (1 | {unit.text}) on the right in place of id()"
    )
    labels = variables.table.series(unit.columns[0]).to_numpy()
    by_row.refuse(overlaps, labels, unit.text, rule, variables)
