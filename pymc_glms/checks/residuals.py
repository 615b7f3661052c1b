"""One residual for each fitted row."""

import numpy as np

from pymc_glms._lazy import special
from pymc_glms.checks.scores import as_scores, score_moments
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.posterior.predict import Posterior


def fitted_moments(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """The posterior means of E[y] and Var[y]. The latter is NaN where it is mostly infinite."""
    response = posterior.problem.design.response
    rows, inverse = posterior.problem.rows.distinct()
    means, variances = np.empty(rows.size), np.empty(rows.size)
    for where, moments in posterior.blocks(rows, "mean", "variance"):
        mean, variance = score_moments(response, *moments)
        finite = np.isfinite(variance)
        means[where] = mean.mean(axis=0)
        usable = np.where(finite.mean(axis=0) > 0.5, finite.sum(axis=0), np.nan)
        variances[where] = variance.sum(axis=0, where=finite) / usable
    return means[inverse], variances[inverse]


def residuals(posterior: Posterior, kind: str, seed: int) -> np.ndarray:
    """Raw, Pearson or randomised quantile residuals."""
    require_choice("kind of residual", kind, ("pearson", "raw", "quantile"))
    problem, response = posterior.problem, posterior.problem.design.response
    if response.several or problem.family.support.labels == "unordered":
        plot = "ppc_intervals" if response.several else "ppc_bars"
        raise ModelError(
            f"{response.name} is not one number in each row, so it has no residual. "
            f"Use check() or pg.plots.{plot}."
        )
    if kind == "quantile":
        return _quantile_residuals(posterior, seed)
    mean, variance = fitted_moments(posterior)
    raw = as_scores(response, problem.rows["y"]) - mean
    if kind == "raw":
        return raw
    if np.isnan(variance).any():
        raise ModelError(f"The variance of {response.name} is infinite. Use kind='quantile'.")
    return np.divide(raw, np.sqrt(variance), out=np.zeros_like(raw), where=variance > 0)


def _quantile_residuals(posterior: Posterior, seed: int) -> np.ndarray:
    rows = posterior.problem.rows
    ranks = np.random.default_rng([seed, 1]).uniform(size=rows.size)
    for where, (drawn,) in posterior.blocks(rows, "random", seed=seed):
        observed = rows["y"][where]
        ranks[where] = (drawn < observed).sum(axis=0) + ranks[where] * (
            1 + (drawn == observed).sum(axis=0)
        )
    return special.ndtri(ranks / (len(posterior.flat) + 1))
