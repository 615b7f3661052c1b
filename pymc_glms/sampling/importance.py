"""Draws from an approximation at the mode, corrected by importance sampling.

Each proposal is weighted by the ratio of the posterior's density to its own. The weights are
Pareto-smoothed, and the draws are resampled by them.
No weight can mend a region that no proposal reaches, and Pareto k often misses that. So unless the
posterior is all but normal, the proposals are Student-t, and a pilot run of NUTS looks for such a
region.
"""

import numpy as np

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
# A chain comes seldom to the thin end of a ridge, and only by short steps.
LONG_PILOT = Settings(draws=2000, tune=300, chains=1, target_accept=0.95, max_treedepth=8)


def is_promising(mode: Target, departure: float) -> bool:
    """Whether a few proposals have such even weights that a quarter of them are effective."""
    proposal = _Proposal(mode, departure < NORMAL)
    log_ratios = proposal.log_ratios(proposal.draw(TRIAL_PROPOSALS, np.random.default_rng(0)))
    weights = np.exp(log_ratios - log_ratios.max())
    return bool(weights.sum() ** 2 / np.square(weights).sum() > TRIAL_PROPOSALS / 4)


def sample(
    mode: Target, departure: float, settings: Settings, rng: np.random.Generator, *, effort: int
) -> Samples:
    """With up to `effort` proposals for each draw, until half of the draws are effective."""
    count, proposal = settings.chains * settings.draws, _Proposal(mode, departure < NORMAL)
    points, log_ratios = np.empty((0, len(mode.centre))), np.empty(0)
    while True:
        more = proposal.draw(max(len(points), count, FEWEST_PROPOSALS), rng)
        points = np.vstack([points, more])
        log_ratios = np.append(log_ratios, proposal.log_ratios(more))
        weights, k = _smoothed(log_ratios)
        effective = 1 / np.square(weights).sum()
        if effective > count / 2 or len(points) >= effort * count:
            break
    findings = []
    if not (k <= GOOD_K and effective > min(ESS_LIMIT, count / 2)):
        findings.append(
            f"The posterior is too far from normal for sampler='laplace': Pareto k is {k:.2f}, "
            f"where at most {GOOD_K} can be trusted, and {effective:,.0f} of its {len(points):,} "
            "draws are effective. Use the default sampler."
        )
    elif departure >= NORMAL:
        visited = pilots.run(mode, pilots.PILOT if departure < NEAR_NORMAL else LONG_PILOT)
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
    attempt = {"proposals": len(points), "pareto_k": k, "effective_draws": float(effective)}
    mixing = Mixing.of(values, diverging, mode.density.n_exact).at_most(effective)
    attempts = (attempt | mixing.record,)
    return Samples(values, {"diverging": diverging}, mixing, attempts, tuple(findings))


class _Proposal:
    """In the coordinates of the mode: a standard normal, or a slightly wider Student-t."""

    def __init__(self, mode: Target, is_normal: bool) -> None:
        self.mode = mode
        # Standardised entries are near normal given the others, and so need no heavier tails.
        self.is_heavy = ~mode.density.is_standardised & (not is_normal)
        # The more entries there are, the more draws a given heaviness or widening would waste.
        self.size = self.is_heavy.sum()
        self.nu, self.widening = max(3, self.size / 2), 1 + 1 / max(5, self.size)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points = rng.normal(size=(count, len(self.is_heavy)))
        scales = self.widening / np.sqrt(rng.chisquare(self.nu, (count, 1)) / self.nu)
        return np.where(self.is_heavy, points * scales, points)

    def log_ratios(self, points: np.ndarray) -> np.ndarray:
        """The log of the posterior's density over the proposal's, up to a constant."""
        distances = np.square(points[:, self.is_heavy] / self.widening).sum(axis=1)
        own = -np.square(points[:, ~self.is_heavy]).sum(axis=1) / 2
        own -= (self.nu + self.size) / 2 * np.log1p(distances / self.nu)
        logps = map_in_order(lambda x: self.mode.evaluate(x)[0], np.array_split(points, 16))
        log_ratios = np.concatenate(list(logps)) - own
        return np.where(np.isfinite(log_ratios), log_ratios, -np.inf)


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
