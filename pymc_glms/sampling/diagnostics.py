"""Whether a set of draws can be trusted, and what to do if not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from pymc_glms.errors import first_few
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import LKJ, R2, Flat

R_HAT_LIMIT = 1.01
ESS_LIMIT = 400
PRIOR_TAIL = 1e-4
# Below this many draws in all, a healthy sampler can miss the limits above by chance.
FEW_DRAWS = 2000


@dataclass(frozen=True)
class Diagnostics:
    """The soundness of a fit, over all parameters, group effects included.

    Attributes
    ----------
    ok
        No divergences, R-hat below 1.01, bulk and tail ESS above 400, and no parameter far out in
        its prior's tail.
    divergences, max_r_hat, min_ess, min_ess_tail
        The figures behind that. `min_ess` is the bulk ESS.
    advice
        What is wrong and what to do, in words. Empty when the fit is ok.
    attempts
        The settings and figures of each run of the sampler. The last run gave the draws.

    Examples
    --------
    >>> from pymc_glms.models import roaches
    >>> diagnostics = roaches.poisson.fit(seed=1).diagnostics()
    >>> diagnostics.ok, diagnostics.divergences, len(diagnostics.attempts)
    (True, 0, 1)
    """

    ok: bool
    divergences: int
    max_r_hat: float
    min_ess: float
    min_ess_tail: float
    advice: str
    attempts: tuple[dict[str, Any], ...]

    def __str__(self) -> str:
        figures = (
            f"{self.divergences} divergences, R-hat at most {self.max_r_hat:.3f}, "
            f"bulk ESS at least {self.min_ess:.0f}"
        )
        retried = f" (after {len(self.attempts)} runs of the sampler)" * (len(self.attempts) > 1)
        return f"{'OK' if self.ok else 'NOT OK'}: {figures}{retried}. {self.advice}".strip()


@dataclass(frozen=True)
class Mixing:
    """Convergence figures for each parameter."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    divergences: int
    n_draws: int

    @classmethod
    def of(cls, values: np.ndarray, diverging: np.ndarray) -> "Mixing":
        """From draws as (chain, draw, parameter)."""
        chains, draws, size = values.shape
        by_parameter = np.moveaxis(values, -1, 0)
        if draws < 8:
            unknown = np.full(size, np.nan)
            return cls(unknown, unknown, unknown, int(diverging.sum()), chains * draws)
        # ArviZ wants two chains; the halves of one still show a drift.
        halves = (
            by_parameter[..., draws % 2 :].reshape(size, 2, -1) if chains == 1 else by_parameter
        )
        with np.errstate(all="ignore"):
            return cls(
                array_stats.rhat(halves),
                array_stats.ess(by_parameter, method="bulk"),
                array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)),
                int(diverging.sum()),
                chains * draws,
            )

    @property
    def figures(self) -> dict[str, Any]:
        """The worst of each figure."""
        return {
            "divergences": self.divergences,
            "max_r_hat": float(self.r_hat.max()),
            "min_ess": float(self.ess_bulk.min()),
            "min_ess_tail": float(self.ess_tail.min()),
        }

    @property
    def is_troubled(self) -> bool:
        """Whether it is worse than a healthy sampler would be with this many draws."""
        if self.divergences or self.n_draws >= FEW_DRAWS:
            return bool(self.divergences or self.slow().any())
        r_hat_limit = 1 + (R_HAT_LIMIT - 1) * 3 * FEW_DRAWS / self.n_draws
        return bool(self.r_hat.max() > r_hat_limit or self.ess_bulk.min() < self.n_draws / 20)

    def slow(self) -> np.ndarray:
        """Which parameters miss a limit."""
        ess = np.minimum(self.ess_bulk, self.ess_tail)
        return ~((self.r_hat < R_HAT_LIMIT) & (ess > ESS_LIMIT))


def diagnose(
    problem: Problem, values: np.ndarray, mixing: Mixing, attempts: tuple[dict[str, Any], ...]
) -> Diagnostics:
    """Judge a fit."""
    advice = []
    if mixing.divergences:
        advice.append(
            f"{mixing.divergences} draws diverged, so the posterior may be biased. Try narrower "
            "priors or a simpler model, or a target_accept nearer 1."
        )
    if (slow := mixing.slow()).any():
        names = first_few(
            name for name, flag in zip(problem.layout.names, slow, strict=True) if flag
        )
        remedy = "If that does not help, the data say little about them: try narrower priors."
        advice.append(
            f"R-hat is above {R_HAT_LIMIT} or the ESS is below {ESS_LIMIT} for {names}. "
            f"Ask for more draws. {remedy * mixing.is_troubled}".strip()
        )
    advice += _prior_conflicts(problem, values)
    return Diagnostics(not advice, advice=" ".join(advice), attempts=attempts, **mixing.figures)


def _prior_conflicts(problem: Problem, values: np.ndarray) -> list[str]:
    layout = problem.layout
    centred = layout.to_centred(values.reshape(-1, layout.size))
    medians = np.median(centred[:, : layout.n_scalar], axis=0)
    conflicts = []
    for at, (prior, median) in enumerate(zip(problem.priors, medians, strict=False)):
        if isinstance(prior, Flat | R2 | LKJ):
            continue
        law = prior.scipy()
        lowest = 0 if layout.domains[at] != "real" else -np.inf
        with np.errstate(all="ignore"):
            above = np.exp(law.logsf(median) - law.logsf(lowest))
            # A value near zero is no surprise to a prior whose density is highest there.
            thin = law.logpdf(median) < law.logpdf(law.isf(law.sf(lowest) / 2))
        if min(above, 1 - above) < PRIOR_TAIL and thin:
            key = problem.keys[at]
            source = f"given as {key!r}" if key else "a default"
            conflicts.append(f"{layout.names[at]} is near {median:.3g} under {prior}, {source}")
    if not conflicts:
        return []
    remedy = "Check the data's units, or give a wider prior."
    if any(problem.keys):
        remedy += " update(priors=None) returns to the defaults."
    return [f"The posterior lies far out in a prior's tail: {'; '.join(conflicts[:5])}. {remedy}"]
