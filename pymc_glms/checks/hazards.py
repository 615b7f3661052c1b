"""Does a predictor's hazard ratio change with time more than the model allows?

This is the score test of Grambsch and Therneau (1994), with the model's own hazards as the weights
of the rows at risk. It asks whether a slope that drifts with the rank of time would fit better. If
none would, the statistic is chi-squared, with a degree of freedom for each column of the predictor.
"""

import numpy as np

from pymc_glms._support import weighted
from pymc_glms._support.lazy import sparse, stats
from pymc_glms.checks.at_risk import log_survival
from pymc_glms.checks.trends import Pair
from pymc_glms.parts.baseline_hazard import BaselineHazard
from pymc_glms.posterior.draws import Draws, at_most, batches, count_of
from pymc_glms.posterior.predict import Posterior

PERIODS, FEWEST_EVENTS = 20, 10
# The test allows for error in the slopes, so the hazards need only a few draws.
MOST_CELLS, FEWEST_DRAWS, MOST_DRAWS = 5_000_000, 4, 100
REPLICATES = 4000


def hazard_statistics(draws: Draws, rows: np.ndarray, seed: int) -> dict[str, Pair]:
    """The rows ``hazards[x]``, for a formula's model of continuous waiting times."""
    outcome = draws.outcome
    if not isinstance(draws, Posterior) or not outcome.support.amounts or outcome.support.closed:
        return {}
    is_complete = not (outcome.is_censored or np.isfinite(outcome.bounds[1]).any())
    if not (outcome.has_follow_up or (is_complete and draws.problem.family.has_baseline_hazard)):
        return {}
    columns, tested = _columns(draws, rows)
    if not tested or outcome.weights[rows] @ ~outcome.censored[rows] < FEWEST_EVENTS:
        return {}
    observed, expected = _events(draws, rows, seed)
    (score, drift), (information, cross_information, drift_information) = _scores(
        columns, observed, expected, _strata(draws)[rows]
    )
    # The efficient score: the constant slopes were estimated, so their score is projected out.
    projection = cross_information @ np.linalg.pinv(information, 1e-10, hermitian=True)
    drift, covariance = (
        drift - projection @ score,
        drift_information - projection @ cross_information,
    )
    found, shares = {}, (np.arange(REPLICATES) + 0.5) / REPLICATES
    for name, own in tested.items():
        variances, axes = np.linalg.eigh(covariance[np.ix_(own, own)])
        if (kept := variances > 1e-8 * observed.sum()).any():
            statistic = np.sum(np.square(drift[own] @ axes)[kept] / variances[kept])
            replicates = stats.chi2.ppf(shares, kept.sum())
            found[f"hazards[{name}]"] = np.full(REPLICATES, statistic), replicates
    return found


def _columns(posterior: Posterior, rows: np.ndarray) -> tuple[np.ndarray, dict[str, list[int]]]:
    """The standardised columns that have slopes, and for each predictor those that are its alone.

    A number that has no such column, as in ``s(x)``, is tested as it stands.
    """
    design, table = posterior.problem.design, posterior.outcome.table
    main, tested = design.predictors["mu"], {}
    columns = list(posterior.problem.rows[main.design_key][rows].T)
    reads = [{name for x in column.variables for name in x.columns} for column in main.columns]
    others = design.label_columns | {name for x in main.offsets for name in x.columns}
    for name in design.predictor_columns([term.name for term in design.groups], "mu"):
        if own := [at for at, names in enumerate(reads) if names == {name}]:
            tested[name] = own
        elif name not in others and not (table.is_factor(name) or table.missing(name).any()):
            tested[name] = [len(columns)]
            columns.append(table.numbers(name)[rows])
    matrix = np.reshape(columns, (-1, len(rows))).T
    sds = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
    return (matrix - matrix.mean(axis=0)) / sds, tested


def _strata(posterior: Posterior) -> np.ndarray:
    problem = posterior.problem
    baselines = (x.stratum_of(problem.rows) for x in problem.parts if isinstance(x, BaselineHazard))
    return next(baselines, np.zeros(problem.rows.size, dtype=int))


def _events(posterior: Posterior, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The observed and the expected events as (row, period). Periods share the events evenly."""
    outcome = posterior.outcome
    y, weights, entries = outcome.y[rows], outcome.weights[rows], outcome.bounds[0][rows].clip(0)
    events = weights * ~outcome.censored[rows]
    shares = np.arange(1, PERIODS + 1) / PERIODS
    ends = np.unique(weighted.quantiles(y[events > 0], events[events > 0], shares))
    observed = events[:, None] * (np.searchsorted(ends[:-1], y)[:, None] == np.arange(len(ends)))
    since = outcome.by_row.get("tied_since", outcome.y)[rows]
    exits = np.where(np.isfinite(since), (since + y) / 2, y)
    edges = np.clip(np.append(0, ends), entries[:, None], exits[:, None])
    some = at_most(posterior, np.clip(MOST_CELLS // edges.size, FEWEST_DRAWS, MOST_DRAWS))
    logs = [
        log_survival(posterior, some, rows[where], edges[where], seed).mean(axis=0)
        for where in batches(len(rows), count_of(some) * edges.shape[1])
    ]
    return observed, weights[:, None] * -np.diff(np.vstack(logs).clip(min=-1e300)).clip(max=0)


def _scores(
    columns: np.ndarray, observed: np.ndarray, expected: np.ndarray, strata: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The scores for a slope and for its drift, and their information times 1, time and its square.

    Each stratum has a free hazard in each period, so only the rows at risk together are compared.
    """
    member = sparse.csr_array((np.ones(len(strata)), (strata, np.arange(len(strata)))))
    counts, totals = member @ observed, member @ expected
    counts = np.where(totals > 0, counts, 0.0)
    observed = observed * (counts > 0)[strata]
    expected = expected * np.divide(counts, totals, out=0 * totals, where=totals > 0)[strata]
    by_period = counts.sum(axis=0)
    time = (np.cumsum(by_period) - by_period / 2) / by_period.sum() - 0.5
    sums = np.stack([member @ (columns * x[:, None]) for x in expected.T], axis=1)
    rooted = (sums / np.sqrt(np.where(counts > 0, counts, 1))[..., None]).reshape(counts.size, -1)
    scores = [(observed - expected) @ time**power @ columns for power in range(2)]
    information = [
        (columns.T * (expected @ time**power)) @ columns
        - (rooted.T * np.tile(time**power, len(counts))) @ rooted
        for power in range(3)
    ]
    return scores, information
