"""Leave-one-out by Pareto-smoothed importance sampling, repaired where that fails."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support.parallel import single_threaded_blas
from pymc_glms.comparison.integration import integrate_out_groups
from pymc_glms.comparison.pointwise import Pointwise, is_doubtful
from pymc_glms.comparison.repair import REFIT, Repair, repair_row
from pymc_glms.comparison.results import LooResult, by_row, counts_of, totals
from pymc_glms.errors import DataError, ModelError, require_count, warn
from pymc_glms.posterior.draws import CANNOT_REFIT, array_of, count_of
from pymc_glms.sampling.sample import run_refits

# In a small table, where refits are cheap, rows whose Pareto k is nearly too high get one too.
SMALL_TABLE, MOST_DOUBTFUL = 1000, 10
# Among so few rows, each influences the group sds too, so integration may not be enough.
TINY_TABLE = 50


class LeaveOneOut:
    """One fit's LOO. It remembers its repairs."""

    def __init__(self, pointwise: Pointwise, sampler: str) -> None:
        self.pointwise, self.settings = pointwise, replace(REFIT, sampler=sampler)
        self._repairs: dict[tuple[int, int], Repair] = {}

    def result(
        self, repair: bool, max_repairs: int, seed: int, executor: Any, progress: bool
    ) -> LooResult:
        """LOO, with a warning for each row that is left unreliable."""
        require_count("max_repairs", max_repairs, minimum=0)
        good_k, draws = self.pointwise.good_k, self.pointwise.draws
        psis, counts = self.pointwise.table, counts_of(draws.outcome)
        if counts.sum() < 2:
            raise DataError("LOO predicts each row from the others, so it needs two rows or more.")
        repair = repair and draws.refitter is not None
        failed = psis["pareto_k"] > good_k
        found = dict.fromkeys(psis["first"][failed], Repair("not attempted"))
        if repair:
            integrated = self._integrated
            found |= {
                row: Repair("integration", 0, elpd, mcse)
                for row, elpd, mcse in integrated[["elpd", "mcse"]].itertuples()
            }
            rows = self._rows_to_refit(max_repairs)
            found |= self._refit(rows, seed, executor, progress)
        high = psis[psis["first"].isin(found)]
        repairs = pd.DataFrame(
            [found[first] for first in high["first"]],
            high.index.rename("obs"),
            list(Repair._fields),
        )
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
            if draws.refitter is None:
                remedy = f"This hand-written model's LOO is not repaired. {CANNOT_REFIT}"
            warn(
                f"LOO is unreliable: Pareto k is high in {draws.outcome.table.rows(left)}. {remedy}"
            )
        return LooResult(
            **totals(elpd, psis["lppd"].to_numpy(), counts, count_of(draws)),
            warning=bool(left.any()),
            good_k=good_k,
            pareto_k=by_row(psis["pareto_k"].to_numpy(copy=True)),
            outcome=self.pointwise.outcome,
            repairs=repairs,
        )

    @cached_property
    def _integrated(self) -> pd.DataFrame:
        with single_threaded_blas():  # Its matrices are many and small.
            return integrate_out_groups(self.pointwise)

    def _rows_to_refit(self, limit: int) -> list[int]:
        """The distinct rows whose k is still high, and then the nearest misses."""
        psis, good_k = self.pointwise.table, self.pointwise.good_k
        distinct, integrated = psis[psis["first"] == psis.index], self._integrated
        k = distinct["pareto_k"].copy()
        k[integrated.index] = np.minimum(k[integrated.index], integrated["pareto_k"])
        failed = k.index[k > good_k].tolist()
        if len(failed) > limit:
            raise ModelError(
                f"{len(failed)} rows are too influential for PSIS, with a high Pareto k, and need "
                f"refits: more than max_repairs={limit}. Outliers do that, and so do many "
                "parameters for few rows. Use kfold(), or raise max_repairs."
            )
        latest = distinct.drop(integrated.index)
        if len(distinct) <= TINY_TABLE:
            latest = integrated.combine_first(distinct)
        near = latest[is_doubtful(latest)].drop(failed, errors="ignore")
        room = min(limit - len(failed), MOST_DOUBTFUL) if len(distinct) <= SMALL_TABLE else 0
        return sorted([*failed, *near.nlargest(room, "pareto_k").index])

    def _refit(
        self, rows: list[int], seed: int, executor: Any, progress: bool
    ) -> dict[int, Repair]:
        pending = [row for row in rows if (seed, row) not in self._repairs]
        draws = self.pointwise.draws
        shared = draws.refitter, self.settings, draws.outcome.weights
        logps = (array_of(draws, "logp", np.array([row]))[:, 0] for row in pending)
        tasks = [(*shared, row, logp, seed) for row, logp in zip(pending, logps, strict=True)]
        in_turn = self.settings.sampler != "nutpie"
        results = run_refits(
            repair_row, tasks, executor, "Repairing LOO", progress, in_turn=in_turn
        )
        for row, result in zip(pending, results, strict=True):
            if isinstance(result, Exception):
                raise result
            self._repairs[seed, row] = result
        return {row: self._repairs[seed, row] for row in rows}
