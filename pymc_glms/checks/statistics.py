"""Statistics of the observed and the replicated outcomes, gathered a batch of rows at a time.

A censored outcome enters as a draw from the range that it is known to lie in, so the completed data
can be compared with replicates like for like (Gelman, Van Mechelen, Verbeke, Heitjan and Meulders
2005).
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support import weighted
from pymc_glms.checks.at_risk import replicated_curves
from pymc_glms.checks.group_trends import with_group_trends
from pymc_glms.checks.hazards import hazard_statistics
from pymc_glms.checks.serial import Serial, times_and_series
from pymc_glms.checks.survival import enough_entered, survival_curve
from pymc_glms.checks.trends import Pair, Trends
from pymc_glms.design.labels import Label
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError
from pymc_glms.posterior.draws import Draws, at_most
from pymc_glms.posterior.imputed import completed
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.tallies import Tally, map_tallies

# A large table gets fewer replicates, though never so few that p is unsure by more than about 0.01.
MOST_CELLS, FEWEST_REPLICATES = 2_000_000, 400
# A censored or truncated draw costs about this many plain ones.
COST_OF_A_RANGE = 3
MOST_LEVELS = 500
KINDS = ("completed", "random")
QUARTILES, CURVE_STEPS = np.array([0.25, 0.5, 0.75]), np.linspace(0, 0.75, 300)


def check_table(draws: Draws, seed: int, by: Any = None, serial: Any = None) -> pd.DataFrame:
    """One row for each statistic, within each level of `by`."""
    times = None if serial is None else times_and_series(draws.outcome, serial)
    if by is None:
        return _table(check_statistics(draws, seed, times=times))
    levels = rows_by_level(draws.outcome, by).items()
    draws = _enough_replicates(draws)
    tables = {level: _table(check_statistics(draws, seed, rows, times)) for level, rows in levels}
    return pd.concat(tables, names=[by, "statistic"])


def rows_by_level(outcome: Outcome, by: Any) -> dict[Label, np.ndarray]:
    """The positions of the rows that have each value of a column."""
    if not len(outcome.frame.columns):
        raise DataError(f"by={by!r} needs the fitted rows. Pass data= to from_pymc.")
    name = str(by)
    if name not in outcome.predictors:  # The model may have imputed one of its own columns.
        outcome.table.require_complete([name], "Every row needs a value to be placed.")
    missing = outcome.table.missing(name)
    table = Table(outcome.table.series(name)[~missing].to_frame(name))
    placed = np.flatnonzero(~missing)
    factor = table.factor(name).seen()
    if len(factor.levels) > MOST_LEVELS:
        raise DataError(
            f"{by!r} has {len(factor.levels):,} values, and the limit for by= is {MOST_LEVELS}. "
            "Fit a table that has it in bands too, as from pd.qcut, and name that column."
        )
    found = {level: placed[factor.codes == at] for at, level in enumerate(table.seen_levels(name))}
    return found | ({"missing": np.flatnonzero(missing)} if missing.any() else {})


def tail_share(observed: np.ndarray, replicated: np.ndarray) -> float:
    """The share of replicates above the observed value, ties counting half."""
    tied = np.isclose(replicated, observed, rtol=1e-12, atol=0)
    return float(np.where(tied, 0.5, replicated > observed).mean())


def _enough_replicates(draws: Draws) -> Draws:
    outcome = draws.outcome
    cells = np.ceil(outcome.weights).sum() * outcome.width
    if outcome.is_censored or np.isfinite(outcome.bounds).any():
        cells *= COST_OF_A_RANGE
    return at_most(draws, max(MOST_CELLS // cells, FEWEST_REPLICATES))


def check_statistics(
    draws: Draws, seed: int, rows: np.ndarray | None = None, times: np.ndarray | None = None
) -> dict[str, Pair]:
    """The statistics that suit the outcome. Some use a draw's mean, for the data too."""
    outcome = draws.outcome
    rows = np.arange(len(outcome)) if rows is None else rows
    hazards = hazard_statistics(draws, rows, seed)
    draws = completed(_enough_replicates(draws), seed)
    totals, trends = _Totals(outcome, rows), Trends(outcome, rows, draws)
    serial = [] if times is None else [Serial(outcome, rows, times)]
    running: list[Any] = [totals, trends, *serial]

    def summarise(tally: Tally, *moments: np.ndarray) -> list[Any]:
        return [x.of_batch(tally, *moments) for x in running]

    for kind, batch in map_tallies(draws, summarise, KINDS, ["mean", "variance"], rows, seed):
        for sums, own in zip(running, batch, strict=True):
            sums.add(kind, own)
    found = totals.statistics()
    if outcome.is_censored and np.any(outcome.bounds[0] != outcome.bounds[0][0]):
        # Such a row is a late entrant or one period of a follow-up, so the rows' outcomes are no
        # sample of waits. Only a curve that allows for who is at risk describes those.
        curve = (
            _survival_statistics(draws, rows, totals.times, seed) if outcome.has_follow_up else {}
        )
        found = {"dispersion": found["dispersion"]} | curve
    found |= with_group_trends(trends, draws, seed) | hazards
    return found | {name: pair for x in serial for name, pair in x.statistics().items()}


def _survival_statistics(
    draws: Draws, rows: np.ndarray, times: np.ndarray, seed: int
) -> dict[str, Pair]:
    """The Kaplan-Meier curve at some times, from when enough rows have entered."""
    outcome, start = draws.outcome, enough_entered(draws.outcome, rows)
    y, times = outcome.y[rows], times[times > start]
    if not times.size:
        return {}
    # A replicate can have events below the data's lowest value.
    first = np.nextafter(start, np.inf) if np.isfinite(start) else y.min() - 10 * np.ptp(outcome.y)
    first = max(first, outcome.support.lower)
    steps = np.hstack([first, times, weighted.quantiles(y, outcome.weights[rows], CURVE_STEPS)])
    steps = np.unique((np.ceil(steps) if outcome.support.discrete else steps)[steps >= first])
    curves = replicated_curves(draws, rows, steps, FEWEST_REPLICATES, seed)
    values, shares = survival_curve(outcome, rows, start)
    since = f" since {start:.4g}" if np.isfinite(start) else ""
    return {
        f"survival[{time:.4g}{since}]": (
            np.full(len(curves), shares[values <= time].min(initial=1.0)),
            curves[:, np.searchsorted(steps, time)],
        )
        for time in times
    }


def _table(statistics: dict[str, Pair]) -> pd.DataFrame:
    rows = {}
    for name, (observed, replicated) in statistics.items():
        lower, upper = np.quantile(replicated, [0.025, 0.975])
        rows[name] = [observed.mean(), lower, upper, tail_share(observed, replicated)]
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["observed", "lower", "upper", "p"]
    )
    return table.assign(ok=table["p"].between(0.025, 0.975))


class _Totals:
    """Running sums for each draw, taken about `centre`, so that the sd keeps its digits."""

    def __init__(self, outcome: Outcome, rows: np.ndarray) -> None:
        y, weights = outcome.y[rows], outcome.weights[rows]
        self.outcome, self.n_rows = outcome, weights.sum()
        self.centre = float(np.average(outcome.as_numbers(y), axis=0, weights=weights).mean())
        self.sums: dict[str, dict[str, Any]] = {kind: defaultdict(float) for kind in KINDS}
        self.times = np.zeros(0)
        if outcome.is_censored:
            self.times = np.unique(weighted.quantiles(y, weights, QUARTILES))

    def of_batch(self, tally: Tally, *moments: np.ndarray) -> dict[str, Any]:
        outcome = self.outcome
        values, (mean, variance) = outcome.as_numbers(tally.values), outcome.moments(*moments)

        def total(cells: np.ndarray) -> np.ndarray:
            sums = tally.total(cells)
            return sums if sums.ndim == 1 else sums.sum(axis=1)

        with np.errstate(all="ignore"):
            squares = np.square(values - mean) / variance
        deviations = values - self.centre
        sums = {
            "first": total(deviations),
            "second": total(np.square(deviations)),
            "dispersion": total(np.where(np.isfinite(squares), squares, 0.0)),
        }
        if "zeros" in outcome.statistics:
            sums["zeros"] = total(values == 0)
        if "max" in outcome.statistics:
            largest = np.atleast_3d(values).max(axis=2)
            sums["max"] = np.where(tally.counts > 0, largest, -np.inf).max(axis=1)
        if outcome.label_dim:
            sums["labels"] = tally.total(outcome.by_label(tally.values))
        if self.times.size:
            sums["survival"] = np.column_stack([total(values > time) for time in self.times])
        return sums

    def add(self, kind: str, batch: dict[str, Any]) -> None:
        sums = self.sums[kind]
        for name, part in batch.items():
            sums[name] = (
                np.maximum(sums.get(name, part), part) if name == "max" else sums[name] + part
            )

    def statistics(self) -> dict[str, Pair]:
        observed, replicated = map(self._statistics, self.sums.values())
        return {name: (ours, replicated[name]) for name, ours in observed.items()}

    def _statistics(self, sums: dict[str, Any]) -> dict[str, np.ndarray]:
        outcome, n_rows = self.outcome, self.n_rows
        n_cells = n_rows * outcome.y[0].size
        known = {
            "mean": self.centre + sums["first"] / n_cells,
            "zeros": sums["zeros"] / n_cells,
            "max": sums["max"],
            "dispersion": sums["dispersion"],
        }
        if n_cells > 1:
            known["sd"] = np.sqrt(
                np.maximum(sums["second"] - sums["first"] ** 2 / n_cells, 0.0) / (n_cells - 1)
            )
        found = {name: known[name] for name in outcome.statistics if name in known}
        if "labels" in sums:
            kind = "share" if "share" in outcome.statistics else "mean"
            found |= {
                f"{kind}[{x}]": total / n_rows
                for x, total in zip(outcome.labels, sums["labels"].T, strict=True)
            }
        if "survival" in sums:
            found |= {
                f"survival[{x:.4g}]": total / n_rows
                for x, total in zip(self.times, sums["survival"].T, strict=True)
            }
        return found
