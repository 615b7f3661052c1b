"""Draw from the priors, simulate, refit, and rank the truth among the draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms import seeds
from pymc_glms.calibration import uniformity
from pymc_glms.design.response import LARGEST_COUNT
from pymc_glms.errors import ModelError, require_count, warn
from pymc_glms.glm import GLM
from pymc_glms.graph.problem import Problem
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.simulate import draw_from_priors, prior_as_posterior
from pymc_glms.sampling.sample import run_refits, sample
from pymc_glms.sampling.settings import Settings

REFIT = Settings(draws=500, tune=300, chains=2)
THINNED_DRAWS = 99
STATUSES = ("ok", "divergent", "unconverged", "refused", "failed")
# With more than this share of the simulations unranked, the rest prove too little.
MOST_UNRANKED = 0.1


@dataclass(frozen=True, repr=False)
class Calibration:
    """The result of :func:`calibrate`.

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


def calibrate(
    model: GLM,
    simulations: int = 200,
    seed: seeds.Seed = None,
    executor: Any = None,
    *,
    data: Any = None,
    level: float = 0.01,
    progress: bool = True,
) -> Calibration:
    """Check by simulation that fitting a model gives its posterior.

    Each simulation draws parameters from the priors, draws outcomes from them, and refits with the
    same priors. If all is well, the truth's rank among the draws is uniform.

    Parameters
    ----------
    model
        With proper priors. Default priors are settled once, on the data as given.
    simulations, seed
        How many, and the seed. The result depends on the seed and not on the executor.
    executor, progress
        As for :func:`fit_many`.
    data
        The predictors. The default is the model's own rows.
    level
        The chance that a right model fails.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.calibrate(pg.get_model("basketball.binomial"), simulations=20, seed=1).ranks.shape
    (20, 3)
    """
    require_count("simulations", simulations)
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ModelError(f"level must lie between 0 and 1, not {level!r}.")
    problem, settled = model._bind_for_simulation(model._frame(data)), seeds.settle(seed)
    draw_from_priors(problem, 1, np.random.default_rng(0))  # Refuse flat priors here, and once.
    tasks = [(problem, [settled, number]) for number in range(simulations)]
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
    outcomes = truth.array(problem.rows, "random", seeds.settle(rng))[0].astype(float)
    if not support.contains(outcomes).all() or (
        support.discrete and outcomes.max() > LARGEST_COUNT
    ):
        return _Simulation(
            "refused", "An outcome overflowed or rounded to a bound: narrow the priors."
        )
    problem = replace(problem, rows=problem.rows.replace(y=outcomes))
    samples = sample(problem, REFIT, seeds.settle(rng))
    thinned = Posterior(problem, samples.values).thinned(THINNED_DRAWS).flat
    values = np.vstack([truth.flat, thinned])
    blocks = Posterior(problem, values[None]).blocks(problem.rows, "logp")
    joint = np.sum([logp.sum(axis=1) for _, (logp,) in blocks], axis=0)
    true, *drawn = np.column_stack([values[:, : problem.layout.n_summary], joint])
    ranks = (drawn < true).sum(axis=0) + rng.integers((drawn == true).sum(axis=0) + 1)
    if samples.mixing.divergences:
        return _Simulation("divergent", f"{samples.mixing.divergences} divergences", ranks)
    return _Simulation("unconverged" if samples.mixing.is_troubled else "ok", ranks=ranks)
