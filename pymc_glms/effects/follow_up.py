"""What the follow-up can support: whom a curve is averaged over, and whether a mean is known."""

import numpy as np
import pandas as pd

from pymc_glms.design.rows import distinct_rows
from pymc_glms.effects.averager import Averager
from pymc_glms.errors import ModelError, first_few
from pymc_glms.posterior.draws import Draws, at_most
from pymc_glms.posterior.outcome import Outcome

PILOT_CELLS, PILOT_DRAWS = 2_000_000, (20, 400)


def rows_to_average(averager: Averager, units: np.ndarray | None) -> np.ndarray:
    """Which of the table's rows stand for its `units`: the first of each, in each cell of ``by``.

    The fitted rows are refused unless they are known to be a sample of units from time zero.
    """
    table, outcome = averager.table, averager.roles.outcome
    is_fitted, everyone = averager.is_fitted, np.ones(len(table), dtype=bool)
    if units is None and not (is_fitted and np.isfinite(outcome.bounds).any()):
        return everyone
    free = [x for x in averager.roles.predictors if x not in averager.at]
    table.require(free)
    codes = {name: pd.factorize(table.series(name))[0] for name in free}

    def varying_within(*groups: np.ndarray) -> list[str]:
        count = len(distinct_rows(groups, len(table))[0])
        return [x for x in free if len(distinct_rows([*groups, codes[x]], len(table))[0]) > count]

    if not (averaged := varying_within(averager.cells)):
        return everyone
    remedy = "with at=, or give data= with one row for each unit to average over"
    if units is not None and (changing := varying_within(averager.cells, units)):
        raise ModelError(
            f"{first_few(changing)} changes between the rows that id() gives one unit, and a curve "
            f"holds it still. Set it {remedy}. If it only says which period it is, leave it out: "
            "the baseline of family='cox' changes with time by itself."
        )
    if is_fitted:
        _require_entry_at_zero(outcome, f"{first_few(averaged)} {remedy}.")
    assert units is not None
    order = np.argsort(outcome.bounds[0], kind="stable") if is_fitted else np.arange(len(table))
    first = distinct_rows([averager.cells[order], units[order]], len(table))[0]
    return np.isin(np.arange(len(table)), order[first])


def _require_entry_at_zero(outcome: Outcome, remedy: str) -> None:
    floor, ceiling = outcome.bounds
    if outcome.units is None:
        raise ModelError(
            "Some rows start late or are truncated, so an average over the fitted rows would count "
            "the hardy too often. If a unit has several rows, name it in the formula, as in "
            f"Surv(start, stop, event) | id(patient). Otherwise set {remedy}"
        )
    if (
        np.isfinite(ceiling).any()
        or not np.isin(outcome.units, outcome.units[np.isinf(floor)]).all()
    ):
        raise ModelError(
            "Some of the units in id() enter late or are truncated, so the fitted rows lack those "
            f"whose event came first, and their average would be wrong. Set {remedy}"
        )


def require_means(outcome: Outcome, *, of_fitted_rows: bool) -> None:
    """Refuse E[y] where it is unknown, or where a row may be one period of a unit's follow-up."""
    outcome.require_mean()
    floor = outcome.bounds[0]
    may_be_split = outcome.is_censored and outcome.has_follow_up and np.any(floor != floor[0])
    if of_fitted_rows and may_be_split and (outcome.units is None or outcome.is_split):
        declare = "" if outcome.is_split else " If each row is a whole unit, say so with id()."
        raise ModelError(
            f"Rows start at different times, and the mean of {outcome.name} in a part of one "
            "unit's follow-up is no one's expected time. Use survival(times), "
            f"restricted_mean(limit), hazard_ratios() or pg.plots.survival.{declare}"
        )


def require_within_span(outcome: Outcome, since: float, times: np.ndarray) -> None:
    """A baseline hazard is known only where some row was at risk."""
    first, last = outcome.span
    if max(times.max(), since) > last:
        raise ModelError(
            f"The follow-up ends at {last:.12g}, and cox says nothing beyond it. Ask about earlier "
            "times or, to extrapolate, use a family such as 'weibull'."
        )
    if since < first:
        raise ModelError(
            f"No row is at risk before {first:.12g}, and cox says nothing of that time. Give "
            "since=, at that time or later, to describe those who reach it."
        )


def end_of_follow_up(outcome: Outcome) -> float:
    """The last time at which a row was seen, or infinity if none is censored on the right."""
    return float(outcome.exits.max()) if outcome.right_censored.any() else np.inf


def extrapolation_of_means(
    posterior: Draws,
    frame: pd.DataFrame,
    seed: int,
    cells: np.ndarray | None = None,
    weights: np.ndarray | float = 1.0,
) -> str:
    """The `extrapolation_note` for each row's E[y], or for its average in each of some `cells`."""
    end = end_of_follow_up(posterior.outcome)
    if np.isinf(end) or posterior.outcome.support.trials:
        return ""
    few = at_most(posterior, np.clip(PILOT_CELLS // len(frame), *PILOT_DRAWS))

    def by_row(where: slice, means: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        return np.array([np.median(means, axis=0), np.minimum(drawn, end).mean(axis=0)])

    batches = few.map_rows(few.rows(frame, "per trial"), by_row, ["mean", "random"], seed=seed)
    cells = np.arange(len(frame)) if cells is None else cells
    sums = [
        np.bincount(cells, weights * x) for x in (np.ones(len(frame)), *np.hstack(list(batches)))
    ]
    totals, means, within = np.array(sums)[:, sums[0] > 0]
    return extrapolation_note(posterior.outcome, means / totals, within / totals)


def extrapolation_note(outcome: Outcome, means: np.ndarray, within: np.ndarray) -> str:
    """A warning if any of `means` rests largely on times beyond the follow-up, or else "".

    `within` has the same means, restricted to the follow-up.
    """
    end = end_of_follow_up(outcome)
    if not np.any((means > end) | (outcome.support.amounts & (within < means / 2))):
        return ""
    return (
        f"The mean of {outcome.name} lies largely beyond the follow-up, which ends at {end:.6g}, "
        "so it rests on the family's tail and not on data. Prefer survival(times), or "
        "restricted_mean(limit) with a limit inside the follow-up."
    )
