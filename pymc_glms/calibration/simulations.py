"""Draw from the priors, simulate, refit, and rank the truth among the draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms._support import seeds
from pymc_glms.calibration import uniformity
from pymc_glms.design.response import LARGEST_COUNT
from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError, warn
from pymc_glms.posterior.from_priors import draw_from_priors, prior_as_posterior, with_copies_apart
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.sample import run_refits, sample
from pymc_glms.sampling.settings import Settings

REFIT = Settings(draws=500, tune=300, chains=2)
THINNED_DRAWS = 99
STATUSES = ("ok", "divergent", "unconverged", "refused", "failed")
# With more than this share of the simulations unranked, the rest prove too little.
MOST_UNRANKED = 0.1


@dataclass(frozen=True, repr=False)
class Calibration:
    """The result of :func:`pymc_glms.calibrate`.

    Attributes
    ----------
    ranks
        A row for each simulation, and a column for each parameter and for the joint log likelihood:
        how many of the 99 thinned draws lie below the truth. NaN where there was no fit.
    simulations
        Each simulation's ``status`` and ``message``. Divergent and unconverged fits are ranked;
        refused and failed simulations cannot be.
    level
        The chance that a right model fails, over all the columns together.
    """

    ranks: pd.DataFrame
    simulations: pd.DataFrame
    level: float
    n_ranks: int = THINNED_DRAWS + 1

    @property
    def counts(self) -> dict[str, int]:
        """How many simulations had each status."""
        return {status: int((self.simulations["status"] == status).sum()) for status in STATUSES}

    @cached_property
    def p_values(self) -> pd.Series:
        """The simultaneous test of uniform ranks for each column, uncorrected."""
        ranked = self.ranks.dropna()
        tests = (
            uniformity.p_value(ranked[x].to_numpy(), self.n_ranks) if len(ranked) else np.nan
            for x in ranked
        )
        return pd.Series(list(tests), index=ranked.columns, name="p")

    @property
    def ok(self) -> bool:
        """Whether every column passes at ``level / columns``, and nine in ten were ranked."""
        enough = len(self.ranks.dropna()) >= (1 - MOST_UNRANKED) * len(self.ranks)
        return bool(enough and self.p_values.min() >= self.level / self.ranks.shape[1])

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        limit = self.level / self.ranks.shape[1]
        return (
            f"Calibration {'passes' if self.ok else 'FAILS'} at the {self.level:.2g} level "
            f"(each p must be at least {limit:.2g}).\nSimulations: {counts}.\n\n"
            f"{self.p_values.to_frame().to_string(float_format='{:.3g}'.format)}"
        )


class _Simulation(NamedTuple):
    status: str
    message: str = ""
    ranks: np.ndarray | None = None


def run_calibration(
    problem: Problem, simulations: int, seed: int, executor: Any, level: float, progress: bool
) -> Calibration:
    """The work of ``pg.calibrate``, for a bound model."""
    draw_from_priors(problem, 1, np.random.default_rng(0))  # Refuse flat priors here, and once.
    if np.any(problem.rows.weights % 1):
        raise ModelError(
            "calibrate needs whole weights, since a fraction of a row cannot be simulated."
        )
    tasks = [(problem, [seed, number]) for number in range(simulations)]
    results = [
        _Simulation("failed", f"{type(result).__name__}: {result}")
        if isinstance(result, Exception)
        else result
        for result in run_refits(_simulate_and_rank, tasks, executor, "Calibrating", progress)
    ]
    names = problem.layout.names[: problem.layout.n_summary]
    names.append("log_likelihood" if "log_likelihood" not in names else "joint log likelihood")
    ranks = [
        np.full(len(names), np.nan) if result.ranks is None else result.ranks for result in results
    ]
    statuses = pd.DataFrame([result[:2] for result in results], columns=["status", "message"])
    calibration = Calibration(pd.DataFrame(ranks, columns=names), statuses, level)
    if trouble := [
        f"{n} {status}" for status, n in calibration.counts.items() if n and status != "ok"
    ]:
        warn(f"Of {simulations} simulations, {', '.join(trouble)}. See .simulations for each.")
    return calibration


def _simulate_and_rank(problem: Problem, seed: list[int]) -> _Simulation:
    rng, support = np.random.default_rng(seed), problem.family.support
    truth = prior_as_posterior(problem, 1, rng)
    rows, _ = with_copies_apart(problem.rows)
    rows = problem.with_predictors_drawn(truth.flat[0], rows, rng)
    outcomes = truth.array(rows, "random", seeds.settle(rng))[0].astype(float)
    if not support.contains(outcomes).all() or (
        support.discrete and outcomes.max() > LARGEST_COUNT
    ):
        return _Simulation(
            "refused", "An outcome overflowed or rounded to a bound: narrow the priors."
        )
    problem = replace(problem, rows=_observe(rows, outcomes))
    samples = sample(problem, REFIT, seeds.settle(rng))
    thinned = Posterior(problem, samples.values).thinned(THINNED_DRAWS).flat
    values = np.vstack([truth.flat, thinned])
    sums = Posterior(problem, values[None]).map(lambda _, logp: logp.sum(axis=1), ["logp"])
    joint = np.sum(list(sums), axis=0)
    true, *drawn = np.column_stack([values[:, : problem.layout.n_summary], joint])
    ranks = (drawn < true).sum(axis=0) + rng.integers((drawn == true).sum(axis=0) + 1)
    if samples.mixing.divergences:
        return _Simulation("divergent", f"{samples.mixing.divergences} divergences", ranks)
    return _Simulation("unconverged" if samples.mixing.is_troubled else "ok", ranks=ranks)


def _observe(rows: Rows, outcomes: np.ndarray) -> Rows:
    """A censored row keeps its range, and stays censored if the draw falls in it."""
    if "tied_since" in rows.arrays:  # Simulated times are not rounded.
        rows = rows.replace(tied_since=np.full(rows.size, -np.inf))
    if "censored" not in rows.arrays:
        return rows.replace(y=outcomes)
    hidden = (rows["censored"] > 0) & (outcomes > rows["low"]) & (outcomes <= rows["high"])
    low, high = np.where(hidden, [rows["low"], rows["high"]], [[-np.inf], [np.inf]])
    return rows.replace(
        y=np.where(hidden, rows["y"], outcomes), censored=1.0 * hidden, low=low, high=high
    )
