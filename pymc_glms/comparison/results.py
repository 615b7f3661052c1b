"""The results of LOO, WAIC and k-fold, which remember what outcome they scored."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold

from pymc_glms._support import weighted
from pymc_glms.comparison.by_unit import weights_by_unit
from pymc_glms.parts.residuals import Units
from pymc_glms.posterior.outcome import Outcome


@dataclass(kw_only=True, repr=False)
class LooResult(ELPDDataLOO):
    """ArviZ's ``ELPDData`` for LOO: ``elpd``, ``se``, ``p``, ``elpd_i`` and ``pareto_k``.

    Under ``id()``, these and the other scores have an entry for each unit, in its levels' order.

    Attributes
    ----------
    repairs
        The rows with a high or doubtful Pareto k, by position: the ``method`` that repaired it,
        ``"integration"`` or ``"bridge sampling"`` (or why none did), the ``refits`` that took, the
        ``psis`` and final ``elpd``, and the Monte Carlo standard error ``mcse``. ``pareto_k`` keeps
        the values from before the repair.
    """

    outcome: Outcome
    repairs: pd.DataFrame

    def __str__(self) -> str:
        noun = "units" if self.outcome.is_split else "rows"
        high = f"{int((self.pareto_k > self.good_k).sum())} of {self.n_data_points:,} {noun}"
        lines = [_estimates(self, "elpd_loo"), f"Pareto k is above {self.good_k:.2f} in {high}."]
        methods = self.repairs["method"][self.repairs["repaired"]]
        for method, count in methods.value_counts().items():
            lines.append(f"{noun.title()} repaired by {method}: {count:,} (see .repairs).")
        return "\n".join(lines)


@dataclass(kw_only=True, repr=False)
class WaicResult(ELPDData):
    """WAIC as ``elpd``, ``se``, ``p``, ``elpd_i`` and ``p_i``, and on the deviance scale."""

    _kind: ClassVar[str] = "waic"
    outcome: Outcome
    p_i: xr.DataArray

    @property
    def waic(self) -> float:
        """``-2 * elpd``, as the books print it."""
        return -2 * self.elpd

    @property
    def waic_se(self) -> float:
        """The standard error of `waic`."""
        return 2 * self.se

    def __str__(self) -> str:
        return f"{_estimates(self, 'elpd_waic')}\nWAIC {self.waic:.1f} (se {self.waic_se:.1f})"


@dataclass(kw_only=True, repr=False)
class KFoldResult(ELPDDataLOOKFold):
    """ArviZ's ``ELPDData`` for k-fold, with each row's fold in ``folds``.

    Where weighted rows have copies in several folds, ``folds`` has a column for each fold, with the
    weight that it holds of each row.
    ``units`` has the series whose rows were predicted together, if any were. That changes nothing
    unless ``rows_covary``, through their residuals or their groups' effects.
    ``min_ess`` is the lowest bulk ESS of any parameter in any refit.
    """

    outcome: Outcome
    folds: np.ndarray
    units: Units | None
    rows_covary: bool
    min_ess: float

    def __str__(self) -> str:
        return f"{_estimates(self, 'elpd_kfold')}, from {self.n_folds} folds"


def _estimates(result: ELPDData, label: str) -> str:
    return f"{label} {result.elpd:.1f} (se {result.se:.1f}), p {result.p:.1f}"


def by_row(values: np.ndarray) -> xr.DataArray:
    """Pointwise values, labelled by position."""
    return xr.DataArray(values, {"obs": range(len(values))}, "obs")


def portions_of(outcome: Outcome) -> np.ndarray:
    """How much of each row is left out at a time: one copy, or all of a row that weighs less."""
    return np.minimum(weights_by_unit(outcome), 1.0)


def counts_of(outcome: Outcome) -> np.ndarray:
    """How many such portions each row has."""
    return np.maximum(weights_by_unit(outcome), 1.0)


def standard_error(pointwise: np.ndarray, counts: np.ndarray) -> float:
    """Of the sum over portions, with the sample variance, as R's loo package has it."""
    return float(np.sqrt(counts.sum()) * weighted.sd(pointwise, counts))


def totals(
    elpd: np.ndarray, lppd: np.ndarray, counts: np.ndarray, n_samples: int
) -> dict[str, Any]:
    """The fields that every result has, from the values for one portion of each row."""
    return {
        "elpd": float(counts @ elpd),
        "se": standard_error(elpd, counts),
        "p": float(counts @ (lppd - elpd)),
        "elpd_i": by_row(counts * elpd),
        "n_samples": n_samples,
        "n_data_points": len(elpd),
        "scale": "log",
    }


KINDS = {"loo": LooResult, "waic": WaicResult, "kfold": KFoldResult}
