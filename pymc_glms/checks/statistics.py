"""Statistics of the observed and the replicated outcomes, gathered a block of rows at a time."""

from collections import defaultdict

import numpy as np
import pandas as pd

from pymc_glms.checks.scores import as_scores, score_moments
from pymc_glms.design.response import Response
from pymc_glms.posterior.predict import Posterior


def check_table(posterior: Posterior, seed: int) -> pd.DataFrame:
    """One row for each statistic."""
    rows = {}
    for name, (observed, replicated) in check_statistics(posterior, seed).items():
        lower, upper = np.quantile(replicated, [0.025, 0.975])
        rows[name] = [observed.mean(), lower, upper, tail_share(observed, replicated)]
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["observed", "lower", "upper", "p"]
    )
    return table.assign(ok=table["p"].between(0.025, 0.975))


def tail_share(observed: np.ndarray, replicated: np.ndarray) -> float:
    """The share of replicates above the observed value, ties counting half."""
    tied = np.isclose(replicated, observed, rtol=1e-12, atol=0)
    return float(np.where(tied, 0.5, replicated > observed).mean())


def check_statistics(posterior: Posterior, seed: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each statistic of the data and of each replicate. The data's dispersion varies by draw."""
    rows, response = posterior.problem.rows, posterior.problem.design.response
    centre = float(as_scores(response, rows["y"]).mean())
    observed, replicated = _Totals(response, centre), _Totals(response, centre)
    for where, (drawn, mean, variance) in posterior.blocks(
        rows, "random", "mean", "variance", seed=seed
    ):
        moments = score_moments(response, mean, variance)
        observed.add(rows["y"][None, where], *moments)
        replicated.add(drawn, *moments)
    theirs = replicated.statistics()
    return {name: (ours, theirs[name]) for name, ours in observed.statistics().items()}


class _Totals:
    """Running sums for each draw, taken about `centre`, so that the sd keeps its digits."""

    def __init__(self, response: Response, centre: float) -> None:
        self.response, self.support, self.centre = response, response.family.support, centre
        self.sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        self.largest = np.array(-np.inf)
        self.n_rows = 0

    def add(self, outcomes: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
        self.n_rows += outcomes.shape[1]
        values = as_scores(self.response, outcomes).astype(float)
        cells = values.reshape(len(values), -1)
        parts = {
            "first": (cells - self.centre).sum(axis=1),
            "second": np.square(cells - self.centre).sum(axis=1),
            "zeros": (cells == 0).sum(axis=1),
        }
        if self.support.categories:
            indicators = outcomes[..., None] == np.arange(len(self.response.labels))
            parts["labels"] = indicators.sum(axis=1)
            values = values if self.support.labels == "ordered" else indicators
        elif self.response.several:
            parts["labels"] = values.sum(axis=1)
        with np.errstate(all="ignore"):
            squares = np.where(variance > 0, np.square(values - mean) / variance, 0.0)
        parts["dispersion"] = np.nansum(squares.reshape(len(squares), -1), axis=1)
        for name, part in parts.items():
            self.sums[name] = self.sums[name] + part
        self.largest = np.maximum(self.largest, cells.max(axis=1))

    def statistics(self) -> dict[str, np.ndarray]:
        support, response, sums = self.support, self.response, self.sums
        n_cells = self.n_rows * len(response.left.outcomes)
        found = {}
        if support.labels != "unordered" and not support.joint:
            found["mean"] = self.centre + sums["first"] / n_cells
        if support.labels in (None, "ordered") and n_cells > 1:
            squares = np.maximum(sums["second"] - sums["first"] ** 2 / n_cells, 0.0)
            found["sd"] = np.sqrt(squares / (n_cells - 1))
        if support.labels is None:
            if support.closed and support.lower == 0:
                found["zeros"] = sums["zeros"] / n_cells
            found["max"] = self.largest
        found["dispersion"] = sums["dispersion"]
        if "labels" in sums:
            kind = "mean" if response.several else "share"
            for label, total in zip(response.labels, sums["labels"].T, strict=True):
                found[f"{kind}[{label}]"] = total / self.n_rows
        return found
