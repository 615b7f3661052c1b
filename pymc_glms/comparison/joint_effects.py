"""Own effects where rows do not stand alone: in the units of ``id()``, or in a series."""

from typing import Any

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.comparison.by_unit import are_nested, last_rows, weights_by_unit
from pymc_glms.posterior import series
from pymc_glms.posterior.held_out import as_new_groups
from pymc_glms.posterior.own_effects import OwnEffects, groupings_of
from pymc_glms.posterior.predict import Posterior


def integrable(posterior: Posterior) -> tuple[type[OwnEffects], list[str]]:
    """How LOO can integrate out group effects, and those of which groupings, finest first."""
    outcome, problem = posterior.outcome, posterior.problem
    groupings = groupings_of(problem)

    def holding_whole(units: Any) -> list[str]:
        levels = {name: parts[0].levels(problem.rows) for name, parts in groupings.items()}
        return [name for name, own in levels.items() if are_nested(units, np.asarray(own))]

    if outcome.is_split:
        return EffectsOfUnits, holding_whole(outcome.units)
    if outcome.series is None:
        return OwnEffects, list(groupings)
    stay_normal = [
        name
        for name in holding_whole(outcome.series.codes)
        if all(not x.covariance and {*x.channels} == {("mu", 0)} for x in groupings[name])
    ]
    return EffectsOfSeries, stay_normal[:1]


class EffectsOfUnits(OwnEffects):
    """Its positions are those of units, each of which lies in one group."""

    @property
    def _units(self) -> np.ndarray:
        return np.asarray(self.posterior.outcome.units)

    def group_sizes(self) -> np.ndarray:
        return super().group_sizes()[:, last_rows(self._units)]

    def logp(self, positions: np.ndarray, portions: np.ndarray) -> np.ndarray:
        return super().logp(last_rows(self._units)[positions], portions)

    def _left_out(self) -> Any:
        outcome, units = self.posterior.outcome, self._units
        shares = outcome.weights / weights_by_unit(outcome)[units]
        return sparse.csr_array((shares, (units, np.arange(len(units)))))[units]


class EffectsOfSeries(OwnEffects):
    """For one grouping whose groups hold whole series. The integral has a closed form."""

    def logp(self, positions: np.ndarray, portions: np.ndarray) -> np.ndarray:
        problem, in_order = self.posterior.problem, self.posterior.outcome.series
        (level,) = self._levels()
        assert in_order
        terms = [term for term in problem.design.outcome_groups if term.name in self.groupings]
        rows = as_new_groups(problem.rows, dict.fromkeys(terms, True))
        needed = in_order.take(np.isin(level[in_order.order], level[positions]))
        found = series.log_densities(problem, self.posterior.flat, rows, needed, True, level)
        rank = np.argsort(needed.order)
        return found[:, rank[np.searchsorted(needed.order[rank], positions)]]
