"""The results of LOO, WAIC and k-fold, which remember what outcome they scored."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold

from pymc_glms._lazy import special
from pymc_glms.design.table import Table
from pymc_glms.errors import first_few
from pymc_glms.graph.problem import Problem


@dataclass(frozen=True)
class Outcome:
    """What a fit predicts, and for which rows. `frame` holds only the columns that it uses."""

    name: str
    measure: str
    values: np.ndarray
    trials: np.ndarray | None
    frame: pd.DataFrame

    @classmethod
    def of(cls, problem: Problem, frame: pd.DataFrame) -> "Outcome":
        """The outcome of a bound model."""
        response, support = problem.design.response, problem.family.support
        measure = support.measure + " given each row's total" * support.joint
        used = frame.loc[:, [str(name) in problem.design.columns for name in frame.columns]]
        values = problem.rows["y"]
        return cls(
            response.name, measure, response.decode(values), problem.rows.arrays.get("trials"), used
        )

    def rows(self, flags: np.ndarray) -> str:
        """Name the flagged rows."""
        return Table(self.frame).rows(flags)

    def difference(self, other: "Outcome") -> str | None:
        """Why the two cannot be compared, if they cannot."""
        if len(self.values) != len(other.values):
            return f"they have different rows: {len(self.values):,} and {len(other.values):,}"
        if self.values.shape != other.values.shape:
            return f"they have different outcomes: {self.name} and {other.name}"
        unequal = _differ(self.values, other.values)
        if unequal.any():
            what = "rows" if self.name == other.name else "outcomes"
            where = self.rows(unequal)
            return f"they have different {what}: {self.name} and {other.name} differ in {where}"
        if self.measure != other.measure:
            return f"one gives a {self.measure} and the other a {other.measure}".replace(
                "probability", "probability mass"
            )
        if not (self.trials is None or other.trials is None or (self.trials == other.trials).all()):
            return f"their trials differ in {self.rows(self.trials != other.trials)}"
        # Equal outcomes can hide other rows. A new index alone is innocent, and so are new units.
        if not self.frame.index.equals(other.frame.index):
            shared = [name for name in self.frame if name in other.frame]
            pairs = ((n, self.frame[n].to_numpy(), other.frame[n].to_numpy()) for n in shared)
            if changed := [name for name, ours, theirs in pairs if _differ(ours, theirs).any()]:
                return f"they have different rows: the index and {first_few(changed)} differ"
        return None


def _differ(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if ours.dtype.kind in "biuf" and theirs.dtype.kind in "biuf":
        unequal = ~np.isclose(ours, theirs, rtol=1e-12, atol=0)
    else:
        unequal = ours.astype(str) != theirs.astype(str)
    return unequal.reshape(len(ours), -1).any(axis=1)


@dataclass(kw_only=True, repr=False)
class LooResult(ELPDDataLOO):
    """ArviZ's ``ELPDData`` for LOO: ``elpd``, ``se``, ``p``, ``elpd_i`` and ``pareto_k``.

    Attributes
    ----------
    repairs
        The rows with a high or doubtful Pareto k, by position: the ``method`` that repaired it
        (or why none did), the ``refits`` that took, the ``psis`` and final ``elpd``, and the Monte
        Carlo standard error ``mcse``. ``pareto_k`` keeps the values from before the repair.
    """

    outcome: Outcome
    repairs: pd.DataFrame

    def __str__(self) -> str:
        high = f"{int((self.pareto_k > self.good_k).sum())} of {self.n_data_points:,} rows"
        lines = [_estimates(self, "elpd_loo"), f"Pareto k is above {self.good_k:.2f} in {high}."]
        if repaired := int(self.repairs["repaired"].sum()):
            lines.append(f"Rows repaired by refits and bridge sampling: {repaired} (see .repairs).")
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
    """ArviZ's ``ELPDData`` for k-fold, with each row's fold in ``folds``."""

    outcome: Outcome
    folds: np.ndarray

    def __str__(self) -> str:
        return f"{_estimates(self, 'elpd_kfold')}, from {self.n_folds} folds"


def _estimates(result: ELPDData, label: str) -> str:
    return f"{label} {result.elpd:.1f} (se {result.se:.1f}), p {result.p:.1f}"


def by_row(values: np.ndarray) -> xr.DataArray:
    """Pointwise values, labelled by position."""
    return xr.DataArray(values, {"obs": range(len(values))}, "obs")


def log_mean_exp(log_terms: np.ndarray) -> np.ndarray:
    """The log of the average over draws."""
    return special.logsumexp(log_terms, axis=0) - np.log(len(log_terms))


def standard_error(pointwise: np.ndarray) -> float:
    """Of the sum over rows, as ArviZ and the loo package compute it."""
    return float(np.sqrt(len(pointwise) * pointwise.var(ddof=1))) if len(pointwise) > 1 else 0.0


def totals(elpd_i: np.ndarray, lppd_i: np.ndarray, n_samples: int) -> dict[str, Any]:
    """The fields that every result has."""
    return {
        "elpd": float(elpd_i.sum()),
        "se": standard_error(elpd_i),
        "p": float((lppd_i - elpd_i).sum()),
        "elpd_i": by_row(elpd_i),
        "n_samples": n_samples,
        "n_data_points": len(elpd_i),
        "scale": "log",
    }
