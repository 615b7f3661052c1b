"""Draws from an approximation at the mode, corrected by importance sampling.

Each proposal is weighted by the ratio of the posterior's density to its own. The weights are
Pareto-smoothed, and the draws are resampled by them. No weight can mend a region that no proposal
reaches, and Pareto k often misses that. So unless the posterior is all but normal, the proposals
are Student-t, and a pilot run of NUTS looks for such a region.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_glms._support.parallel import map_in_order
from pymc_glms.sampling import pareto, pilots
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.geometry import NEAR_NORMAL, NORMAL
from pymc_glms.sampling.mixing import ESS_LIMIT, Mixing
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Target

GOOD_K = 0.7
# Pareto k cannot be estimated from fewer.
FEWEST_PROPOSALS, TRIAL_PROPOSALS = 1000, 160
# The share of a pilot's draws that may have a larger weight than any proposal.
MOST_MISSED = 0.02
# The whole curvature is used if its cells are no more than this, nor than four times the density's
# `work`. Then a product with it costs less than an evaluation.
MOST_CELLS = 10_000_000
# The centre's step is from a mean of this many pairs of gradients, and at most so many sds long.
PAIRS, LONGEST_STEP = 20, 3
BATCHES = 16
SHORT_PILOT = Settings(draws=50, tune=60, chains=2, target_accept=0.8, max_treedepth=6)
# A chain comes seldom to the thin end of a ridge, and only by short steps.
LONG_PILOT = Settings(draws=2000, tune=300, chains=1, target_accept=0.95, max_treedepth=8)


class Weighted(NamedTuple):
    """Proposals, with their smoothed weights, which add up to one, and Pareto k."""

    points: np.ndarray
    log_ratios: np.ndarray
    weights: np.ndarray
    k: float

    @property
    def effective(self) -> float:
        """How many independent draws they are worth."""
        return _effective(self.weights)


def propose(proposal: "Proposal", count: int, effort: int, rng: np.random.Generator) -> Weighted:
    """Twice as many each time, up to `effort` for each draw, until half the draws are effective."""
    points, log_ratios = proposal.draw(max(count, FEWEST_PROPOSALS), rng)
    while True:
        weighted = Weighted(points, log_ratios, *_smoothed(log_ratios))
        if len(points) >= effort * count or weighted.effective > count / 2:
            return weighted
        more, ratios = proposal.draw(len(points), rng)
        points, log_ratios = np.vstack([points, more]), np.append(log_ratios, ratios)


def resample(
    proposal: "Proposal", weighted: Weighted, settings: Settings, rng: np.random.Generator
) -> Samples:
    """The draws, and any sign that they cannot be trusted."""
    count, mode, effective = settings.chains * settings.draws, proposal.mode, weighted.effective
    points, log_ratios, weights, k = weighted
    findings = []
    if not (k <= GOOD_K and effective > min(ESS_LIMIT, count / 2)):
        findings.append(
            f"The posterior is too far from normal for sampler='laplace': Pareto k is {k:.2f}, "
            f"where at most {GOOD_K} can be trusted, and {effective:,.0f} of its {len(points):,} "
            "draws are effective. Use the default sampler."
        )
    elif proposal.departure >= NORMAL:
        visited = pilots.run(mode, SHORT_PILOT if proposal.departure < NEAR_NORMAL else LONG_PILOT)
        missed = np.mean(proposal.log_ratios(visited) > log_ratios.max())
        if missed > MOST_MISSED:
            findings.append(
                "The posterior is too far from normal for sampler='laplace': a short run of NUTS "
                f"spent {missed:.0%} of its time where the approximation does not reach. Use the "
                "default sampler."
            )
    # Systematic resampling repeats as few draws as the weights allow.
    picks = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.uniform()) / count)
    picks = rng.permutation(picks.clip(max=len(points) - 1)).reshape(settings.chains, -1)
    values, diverging = mode.draws_at(points[picks], rng), np.zeros(picks.shape, dtype=bool)
    attempt = {"proposals": len(points), "pareto_k": k, "effective_draws": effective}
    mixing = Mixing.of(values, diverging, mode.density.n_exact).at_most(effective)
    attempts = (attempt | mixing.record,)
    return Samples(values, {"diverging": diverging}, mixing, attempts, tuple(findings))


class Proposal:
    """Laplace's approximation at a mode: a normal, or a slightly wider Student-t.

    `root` is a factor of the precision and its inverse, which takes standard scores to points.
    """

    def __init__(self, mode: Target, departure: float) -> None:
        self.mode, self.departure, self.root = mode, departure, _root_of_curvature(mode)
        if mode.density.is_standardised.any():
            self.mode = mode.moved_to(self._towards_mass())
        # Standardised entries are near normal given the others, and so need no heavier tails.
        self.is_heavy = ~mode.density.is_standardised & (departure >= NORMAL)
        # The more entries there are, the more draws a given heaviness or widening would waste.
        self.size = self.is_heavy.sum()
        self.nu, self.widening = max(3, self.size / 2), 1 + 1 / max(5, self.size)

    def is_promising(self) -> bool:
        """Whether a few proposals have such even weights that a quarter of them are effective."""
        log_ratios = self.draw(TRIAL_PROPOSALS, np.random.default_rng(0))[1]
        return _effective(np.exp(log_ratios - log_ratios.max())) > TRIAL_PROPOSALS / 4

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points, and their `log_ratios`."""
        scores = rng.normal(size=(count, len(self.is_heavy)))
        scales = self.widening / np.sqrt(rng.chisquare(self.nu, (count, 1)) / self.nu)
        scores[:, self.is_heavy] *= scales

        def evaluated(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = self._points(scores)
            return points, self._log_ratios(points, scores)

        points, ratios = zip(*map_in_order(evaluated, np.array_split(scores, BATCHES)), strict=True)
        return np.vstack(points), np.concatenate(ratios)

    def log_ratios(self, points: np.ndarray) -> np.ndarray:
        """The log of the posterior's density over the proposal's, up to a constant."""
        return self._log_ratios(points, points if self.root is None else points @ self.root[0])

    def _points(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.root is None else scores @ self.root[1]

    def _towards_mass(self) -> np.ndarray:
        """A Newton step on the density's average over the effects, which peaks off the mode."""
        is_effect = self.mode.density.is_standardised
        scores = np.random.default_rng(0).normal(size=(PAIRS, len(is_effect))) * is_effect
        points = self._points(scores)
        # In a pair of opposite points, the gradient's linear part cancels.
        slope = self.mode.evaluate(np.stack([points, -points]))[1].mean(axis=(0, 1))
        slope = slope if self.root is None else self.root[1] @ slope
        return self._points(
            np.where(np.isfinite(slope), slope.clip(-LONGEST_STEP, LONGEST_STEP), 0)
        )

    def _log_ratios(self, points: np.ndarray, scores: np.ndarray) -> np.ndarray:
        distances = np.square(scores[:, self.is_heavy] / self.widening).sum(axis=1)
        own = -np.square(scores[:, ~self.is_heavy]).sum(axis=1) / 2
        own -= (self.nu + self.size) / 2 * np.log1p(distances / self.nu)
        log_ratios = self.mode.evaluate(points)[0] - own
        return np.where(np.isfinite(log_ratios), log_ratios, -np.inf)


def _root_of_curvature(mode: Target) -> tuple[np.ndarray, np.ndarray] | None:
    """A factor of the precision and its inverse, or None to take the coordinates as they are.

    Entries that are too many to rotate are standardised one by one, which misses the correlations
    among those of crossed terms. NUTS does not mind, but importance weights do.
    """
    size = len(mode.centre)
    others = np.setdiff1d(np.arange(size), mode.coordinates.rotated)
    if not others.size or size**2 > min(MOST_CELLS, 4 * mode.density.work):
        return None
    hessian, slope, step = np.eye(size), mode.evaluate(mode.origin)[1], 1e-4
    batches = np.array_split(others, BATCHES)
    slopes = map_in_order(lambda at: mode.evaluate(step * hessian[at])[1], batches)
    hessian[others] = (slope - np.vstack(list(slopes))) / step
    hessian[:, others] = hessian[others].T
    try:
        # Upper triangular, so that the effects, which come last, are drawn given the rest.
        root = np.ascontiguousarray(np.linalg.cholesky(hessian[::-1, ::-1])[::-1, ::-1])
    except np.linalg.LinAlgError:
        return None
    return root, linalg.lapack.dtrtri(root)[0]


def _effective(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _smoothed(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights that add up to one, and Pareto k."""
    weights = np.exp(log_ratios - log_ratios.max())
    # With weights this even, the tail that k describes cannot matter, and may be only rounding.
    if weights.mean() > 1 / 4:
        return weights / weights.sum(), 0.0
    order = np.argsort(weights)[None, -pareto.tail_length(len(weights)) - 1 :]
    tail, k = pareto.smoothed_tail(weights[order[:, 1:]], weights[order[:, :1]])
    weights[order[:, 1:]] = tail * (weights[order[:, 1:]] > 0)
    return weights / weights.sum(), float(np.nan_to_num(k.item(), nan=np.inf, posinf=np.inf))
