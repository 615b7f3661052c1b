"""What a model of estimates with known standard errors says of each study, and of the next."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError
from pymc_glms.parts.levels import LevelEffects
from pymc_glms.posterior.draws import Quantity, array_of, at_most
from pymc_glms.posterior.estimates import estimates
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import FitRecord
from pymc_glms.problem.likelihood import Arguments

# Each draw gives this many new studies, so that chance hardly moves the ends of their interval.
NEW_STUDIES = 20
DRAWS_FOR_WEIGHTS = 400


class MetaAnalysis:
    """True effects differ by group terms, or by the ``sigma`` of ``se(s, sigma = TRUE)``.

    Attributes
    ----------
    posterior, fitted
        All the draws; and those for each row's own results, which differ with imputed tables.
    moderators
        The columns that the mean effect depends on.
    is_heterogeneous
        False if studies with the same moderators share one true effect.
    """

    def __init__(self, record: FitRecord) -> None:
        self.posterior, self.outcome, self.seed = record.pooled, record.outcome, record.seed
        self.fitted = record.draws
        if "se" not in self.outcome.by_row:
            raise ModelError(
                "A meta-analysis needs each row's standard error, as in y | se(s) ~ 1 + "
                "(1 | study). For other groups, use group_effects()."
            )
        self.design = design = record.draws.problem.design
        self.has_sigma, self.errors = design.response.left.adds_sigma, self.outcome.by_row["se"]
        if self.has_sigma and design.family.name != "gaussian":
            raise ModelError(
                f"Under {design.family.name}, sigma does not part a study's true effect from its "
                "error. Write se(s) ~ 1 + (1 | study)."
            )
        self.population = record.pooled.for_groups("population")
        self.moderators = design.predictor_columns(self.population.skipped, "mu")
        self.is_heterogeneous = bool(design.outcome_groups or self.has_sigma)

    def heterogeneity(self, prob: float) -> pd.DataFrame:
        """The sd of the true effects, its share of the variance, and a new study's effect."""
        if not self.is_heterogeneous:
            raise ModelError(
                "This model assumes that the studies share one true effect, so it cannot say how "
                "much they differ. Add a term such as (1 | study)."
            )
        between = self._tau_squared(self.population)
        draws = np.column_stack([np.sqrt(between), between / (between + self._typical_variance())])
        new = estimates(self.new_estimates(0.0)[:, None], ["new_study"], prob)
        return pd.concat([estimates(draws, ["tau", "I2"], prob), new])

    def mean(
        self, rows: np.ndarray | slice = slice(None), kept: Collection[str] = ()
    ) -> np.ndarray:
        """Draws of the mean effect at some rows' moderators, and in their groups of `kept`."""
        posterior = self.posterior.for_groups("population", kept)
        chosen, weights = _true_effects(posterior).take(rows), self.outcome.weights[rows]
        return _average(posterior, chosen, weights, ["mean"])

    @cached_property
    def overall(self) -> np.ndarray:
        """Draws of `mean` for all the rows."""
        return self.mean()

    def residuals(self) -> np.ndarray:
        """Each estimate, less what its moderators predict."""
        population = self.fitted.for_groups("population")
        means = population.map_rows(
            _true_effects(population), lambda _, x: x.mean(axis=0), ["mean"]
        )
        return self.outcome.y - np.hstack(list(means))

    def studies(self) -> np.ndarray:
        """Each row's true effect, as (draw, row)."""
        rows = _true_effects(self.fitted)
        means = self.fitted.array(rows, "mean")
        if not self.has_sigma:
            return means
        between = self.fitted.array(rows, "variance")
        reliability = between / (between + self.errors**2)
        observed = array_of(self.fitted, "completed", seed=self.seed)
        centres = means + reliability * (observed - means)
        return np.random.default_rng(self.seed).normal(centres, np.sqrt(reliability) * self.errors)

    def new_estimates(self, error: float) -> np.ndarray:
        """Draws of what a new study with this standard error would report, about `overall`."""
        counted = self.outcome.weights.cumsum()
        some = np.searchsorted(counted, (np.arange(NEW_STUDIES) + 0.5) / NEW_STUDIES * counted[-1])
        rows = _true_effects(self.population).take(some).replace(se=np.full(NEW_STUDIES, error))
        drawn, means = (self.population.array(rows, x, self.seed) for x in ("random", "mean"))
        return (self.overall[:, None] + drawn - means).ravel()

    def weights(self) -> np.ndarray:
        """Each exact estimate's share in the inverse-variance mean, at the median heterogeneity.

        These are the row sums of the estimates' precision matrix, so that estimates from one study,
        or from related species, share their weight.
        """
        few, exact = at_most(self.population, DRAWS_FOR_WEIGHTS), ~self.outcome.censored
        own = np.median(self._tau_squared(replace(few, skipped=frozenset())))
        covariance = np.diag((self.errors**2 + own) / self.outcome.weights)
        problem = self.posterior.problem
        for name in dict.fromkeys(term.name for term in self.design.outcome_groups):
            parts = [x for x in problem.parts if isinstance(x, LevelEffects) and x.name == name]
            shared = sum(_covariance_of_rows(x, few.flat, problem.rows) for x in parts)
            # That is on the link's scale, and the estimates are not.
            variance = np.median(self._variance_of_groups(replace(few, skipped=frozenset([name]))))
            covariance += variance * shared / np.diag(shared).mean()
        shares = np.full(len(exact), np.nan)
        shares[exact] = np.linalg.solve(covariance[np.ix_(exact, exact)], np.ones(exact.sum()))
        return shares / shares[exact].sum()

    def _tau_squared(self, posterior: Posterior) -> np.ndarray:
        """Draws of the variance from the skipped groups and from sigma, averaged over the rows."""
        total = self._variance_of_groups(posterior)
        if self.has_sigma:
            rows = _true_effects(posterior)
            total += _average(posterior, rows, self.outcome.weights, ["variance"])
        return total

    def _variance_of_groups(self, posterior: Posterior) -> np.ndarray:
        centre = self.overall.mean()  # The squares of large means would cancel.

        def square(arguments: Arguments) -> np.ndarray:
            return np.square(posterior.likelihood.moments(arguments, variance=False)[0] - centre)

        def variance(means: np.ndarray, squares: np.ndarray) -> np.ndarray:
            return np.maximum(squares - np.square(means - centre), 0)

        rows = _true_effects(posterior)
        return _average(posterior, rows, self.outcome.weights, ["mean", square], variance)

    def _typical_variance(self) -> float:
        """Of a study's error (Higgins and Thompson 2002), given the moderators."""
        known, main = self.errors > 0, self.design.predictors["mu"]
        if not known.any():
            return 0.0
        counts, precisions = self.outcome.weights[known], self.errors[known] ** -2
        columns = self.posterior.problem.rows[main.design_key][known]
        columns = np.column_stack([np.ones(len(counts)), columns - columns.mean(axis=0)])
        basis = linalg.orth(columns * np.sqrt(counts * precisions)[:, None])
        if (freedom := counts.sum() - basis.shape[1]) <= 0:
            return float(counts.sum() / (counts @ precisions))
        return float(freedom / (precisions @ (counts - np.square(basis).sum(axis=1))))


def _true_effects(posterior: Posterior) -> Rows:
    """The fitted rows without error. Truncation selects estimates, and bounds no true effect."""
    rows = posterior.rows(None)
    observed = ("y", "floor", "ceiling", "censored", "low", "high")
    arrays = {key: x for key, x in rows.arrays.items() if key not in observed}
    return replace(rows, arrays=arrays | {"se": np.zeros(rows.size)})


def _covariance_of_rows(part: LevelEffects, draws: np.ndarray, rows: Rows) -> np.ndarray:
    """What a group term adds to the fitted rows' linear predictors, at its median covariance."""
    root, levels = part.covariance_factor(draws), part.levels(rows)
    columns = np.column_stack(list(part.multipliers(rows).values()))
    among = np.eye(part.count)
    for _, factor in part.entry_factors(np.median(draws, axis=0, keepdims=True)):
        among = factor @ factor.T
    within = columns @ np.median(root @ root.swapaxes(1, 2), axis=0) @ columns.T
    return within * among[levels][:, levels]


def _average(
    posterior: Posterior,
    rows: Rows,
    weights: np.ndarray,
    quantities: Sequence[Quantity],
    function: Callable[..., np.ndarray] = np.asarray,
) -> np.ndarray:
    """Draws of the weighted mean over some rows, of a function of their quantities."""
    distinct, inverse = rows.distinct()
    shares = np.bincount(inverse, weights) / weights.sum()
    sums = posterior.map_rows(distinct, lambda at, *x: function(*x) @ shares[at], quantities)
    return sum(sums, np.zeros(len(posterior.flat)))
