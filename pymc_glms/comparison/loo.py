"""Leave-one-out by Pareto-smoothed importance sampling, repaired where that fails."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from pymc_glms._lazy import special
from pymc_glms.comparison.repair import Repair, repair_row
from pymc_glms.comparison.results import LooResult, Outcome, by_row, log_mean_exp, totals
from pymc_glms.errors import ModelError, require_count, warn
from pymc_glms.graph.naming import Names
from pymc_glms.posterior.predict import Posterior
from pymc_glms.sampling.sample import run_refits

FEWEST_DRAWS = 100
# Pareto k is an estimate. A row whose true k is 0.85 passes one time in five, and is then off by
# 0.5 to 0.8. In a small table, where refits are cheap, near misses are repaired too.
DOUBTFUL_K, DOUBTFUL_VARIANCE = 0.45, 0.25
SMALL_TABLE, MOST_DOUBTFUL = 1000, 10


class LeaveOneOut:
    """One fit's LOO. It remembers its work, which comparisons, plots and reports all ask for."""

    def __init__(self, posterior: Posterior, outcome: Outcome) -> None:
        self.posterior, self.outcome = posterior, outcome
        self._repairs: dict[tuple[int, int], Repair] = {}

    @property
    def good_k(self) -> float:
        """The Pareto k up to which this many draws are enough."""
        return float(min(1 - 1 / np.log10(len(self.posterior.flat)), 0.7))

    @cached_property
    def psis(self) -> pd.DataFrame:
        """Plain PSIS for each row. ``first`` is the first row that is identical to it."""
        posterior = self.posterior
        if len(posterior.flat) < FEWEST_DRAWS:
            raise ModelError(f"LOO needs a fit with at least {FEWEST_DRAWS} draws.")
        rows, inverse = posterior.problem.rows.distinct()
        efficiency, table = _relative_efficiency(posterior), np.empty((rows.size, 4))
        for where, (logp,) in posterior.blocks(rows, "logp"):
            weights, k = zip(*(_smooth(one, efficiency) for one in logp.T.copy()), strict=True)
            elpd = special.logsumexp(np.array(weights) + logp.T, axis=1)
            table[where] = np.column_stack([elpd, logp.var(axis=0), k, log_mean_exp(logp)])
        first = np.unique(inverse, return_index=True)[1][inverse]
        return pd.DataFrame(
            table[inverse], columns=["elpd", "variance", "pareto_k", "lppd"]
        ).assign(first=first)

    def result(
        self, repair: bool, max_repairs: int, seed: int, executor: Any, progress: bool
    ) -> LooResult:
        """LOO, with a warning for each row that is left unreliable."""
        require_count("max_repairs", max_repairs, minimum=0)
        psis = self.psis
        failed = psis["pareto_k"] > self.good_k
        high = psis[failed]
        if repair:
            high = psis[failed | self._doubtful(failed, max_repairs - high["first"].nunique())]
            self._repair(sorted(set(high["first"])), max_repairs, seed, executor, progress)
        skipped = Repair("not attempted")
        found = [self._repairs[seed, first] if repair else skipped for first in high["first"]]
        repairs = pd.DataFrame(found, index=high.index.rename("obs"), columns=list(Repair._fields))
        repairs = repairs.assign(
            repaired=repairs["elpd"].notna(),
            pareto_k=high["pareto_k"],
            psis=high["elpd"],
            elpd=repairs["elpd"].astype(float).fillna(high["elpd"]),
        )
        elpd = psis["elpd"].to_numpy(copy=True)
        elpd[high.index] = repairs["elpd"]
        left = psis.index.isin(repairs.index[~repairs["repaired"]]) & failed.to_numpy()
        if left.any():
            causes = "; ".join(dict.fromkeys(repairs["method"][~repairs["repaired"]]))
            remedy = (
                f"They could not be repaired ({causes})."
                if repair
                else "Use loo() with repair=True."
            )
            warn(f"LOO is unreliable: Pareto k is high in {self.outcome.rows(left)}. {remedy}")
        return LooResult(
            **totals(elpd, psis["lppd"].to_numpy(), len(self.posterior.flat)),
            warning=bool(left.any()),
            good_k=self.good_k,
            pareto_k=by_row(psis["pareto_k"].to_numpy(copy=True)),
            outcome=self.outcome,
            repairs=repairs,
        )

    def _doubtful(self, failed: pd.Series, room: int) -> pd.Series:
        psis = self.psis
        near = psis[
            ~failed & (psis["pareto_k"] > DOUBTFUL_K) & (psis["variance"] > DOUBTFUL_VARIANCE)
        ]
        count = min(room, MOST_DOUBTFUL) if psis["first"].nunique() <= SMALL_TABLE else 0
        return psis["first"].isin(
            near.drop_duplicates("first").nlargest(max(count, 0), "pareto_k")["first"]
        )

    def _repair(
        self, rows: list[int], limit: int, seed: int, executor: Any, progress: bool
    ) -> None:
        if len(rows) > limit:
            raise ModelError(
                f"{len(rows)} rows have a high Pareto k, more than max_repairs={limit}. The model "
                "probably misses something. Use kfold(), or raise max_repairs."
            )
        posterior, problem = self.posterior, self.posterior.problem
        pending = [row for row in rows if (seed, row) not in self._repairs]
        logps = (
            posterior.array(problem.rows.take(np.array([row])), "logp")[:, 0] for row in pending
        )
        tasks = [(problem, row, logp, seed) for row, logp in zip(pending, logps, strict=True)]
        results = run_refits(repair_row, tasks, executor, "Repairing LOO", progress)
        for row, result in zip(pending, results, strict=True):
            if isinstance(result, Exception):
                raise result
            self._repairs[seed, row] = result


def _relative_efficiency(posterior: Posterior) -> float:
    """The mean ESS per draw over the model's variables, as ``az.loo`` takes it."""
    chains, draws = posterior.values.shape[:2]
    if chains == 1:
        return 1.0
    variables = Names(posterior.problem).to_variables(posterior.values).values()
    stacked = np.concatenate([x.reshape(chains, draws, -1) for x in variables], axis=-1)
    with np.errstate(all="ignore"):
        ess = array_stats.ess(np.moveaxis(stacked, -1, 0), method="mean")
    return float(np.nanmean(ess)) / (chains * draws)


def _smooth(logp: np.ndarray, efficiency: float) -> tuple[np.ndarray, float]:
    """Normalised log weights and Pareto k for one row."""
    if np.ptp(logp) > 1e-9:
        try:
            with np.errstate(all="ignore"):
                weights, k = array_stats.psislw(logp, r_eff=efficiency)
            return weights, float(np.nan_to_num(k, nan=np.inf, posinf=np.inf))
        except ValueError:
            return -logp - special.logsumexp(-logp), np.inf
    # The row is equally likely under every draw, as with zero trials: there is no tail to fit.
    return np.full(len(logp), -np.log(len(logp))), 0.0
