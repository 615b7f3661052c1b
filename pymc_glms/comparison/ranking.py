"""Scores of the same rows as a table, best first, with stacking weights."""

import warnings
from collections.abc import Mapping
from typing import Any

import arviz_stats
import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDDataLOO

from pymc_glms.comparison.results import KINDS, counts_of, standard_error, totals
from pymc_glms.comparison.splitting import require_one_question, require_same_folds
from pymc_glms.errors import ModelError

MOST_STACKED_ROWS = 1_000_000


def rank(results: Mapping[str, Any]) -> pd.DataFrame:
    """The table of ``pg.compare``."""
    kinds = {kind for kind, cls in KINDS.items() for x in results.values() if isinstance(x, cls)}
    if len(kinds) > 1:
        raise ModelError(f"Results of different criteria cannot be compared: {sorted(kinds)}.")
    if kinds == {"kfold"}:
        require_same_folds([result.folds for result in results.values()])
        require_one_question(results.values())
    table = pd.DataFrame(
        [[result.elpd, result.se, result.p] for result in results.values()],
        index=list(results),
        columns=["elpd", "se", "p"],
    )
    counts = counts_of(next(iter(results.values())).outcome)
    pointwise = np.array([result.elpd_i for result in results.values()]) / counts
    differences = pointwise - pointwise[table["elpd"].argmax()]
    table["elpd_diff"] = table["elpd"] - table["elpd"].max()
    table["dse"] = [standard_error(difference, counts) for difference in differences]
    table["weight"] = stacking_weights(np.repeat(pointwise, _repeats(counts), axis=1))
    table.attrs["criterion"] = kinds.pop()
    return table.sort_values("elpd", ascending=False, kind="stable")


def _repeats(counts: np.ndarray) -> np.ndarray:
    """ArviZ takes no weights, so rows are repeated: exactly if possible, or in proportion."""
    if np.all(counts % 1 == 0) and counts.sum() <= max(MOST_STACKED_ROWS, len(counts)):
        return counts.astype(int)
    return np.ceil(counts * min(20, MOST_STACKED_ROWS / counts.sum())).astype(int)


def stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    """The mixture of the models that predicts the rows best."""
    if len(pointwise) == 1:
        return np.ones(1)
    # ArviZ exponentiates. Each row's maximum cancels from the weights, and the floor keeps the
    # optimiser's gradient finite where a weight reaches zero.
    shifted = np.maximum(pointwise - pointwise.max(axis=0), -25.0)
    once = np.ones(pointwise.shape[1])
    results = {
        str(at): ELPDDataLOO(**totals(values, values, once, 1), warning=False, good_k=None)
        for at, values in enumerate(shifted)
    }
    with warnings.catch_warnings():
        # Its remarks on the ranking would describe the shifted values.
        warnings.simplefilter("ignore", UserWarning)
        table = arviz_stats.compare(results, method="stacking", round_to="none")
    weights = np.maximum(table.loc[list(results), "weight"].to_numpy(dtype=float), 0.0)
    return weights / weights.sum()
