"""One row's exact leave-one-out density, as a ratio of marginal likelihoods.

With the row's likelihood raised to a power ``w``, the marginal likelihood is ``Z(w)``, and the
density wanted is ``Z(1) / Z(0)``. Bridge sampling between the fit (1) and a refit without the row
(0) estimates that ratio well only if the two overlap. Where they do not, a refit at a power in
between splits the gap. Every parameter is integrated over, the effect of the row's group included.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import Refitter, array_of
from pymc_glms.sampling.settings import Settings

REFIT = Settings(draws=1500, tune=300, chains=2)
MOST_REFITS = 32
# Identical distributions overlap by 0.5. At 0.2 one bridge's error is about 0.04.
LEAST_OVERLAP = 0.2


class Repair(NamedTuple):
    """The outcome for one row. Without an `elpd`, `method` says what went wrong."""

    method: str
    refits: int = 0
    elpd: float = np.nan
    mcse: float = np.nan


def repair_row(
    refitter: Refitter,
    settings: Settings,
    weights: np.ndarray,
    row: int,
    fitted_logp: np.ndarray,
    seed: int,
) -> Repair:
    """`fitted_logp` is the row's log likelihood at each draw of the full fit."""
    logps = {1.0: min(weights[row], 1.0) * fitted_logp}
    elpd = variance = 0.0
    gaps = [(0.0, 1.0)]
    while gaps:
        low, high = gaps.pop()
        for power in {low, high} - logps.keys():
            if len(logps) > MOST_REFITS:
                return Repair(f"no overlap after {MOST_REFITS} refits", MOST_REFITS)
            try:
                logps[power] = _refit(
                    refitter, settings, weights, row, power, [seed, row, len(logps)]
                )
            except ModelError as error:
                return Repair(f"a refit failed: {error}", len(logps))
        log_ratio, overlap, error_squared = _bridge(
            (high - low) * logps[low], (high - low) * logps[high]
        )
        if overlap >= LEAST_OVERLAP:
            elpd, variance = elpd + log_ratio, variance + error_squared
            continue
        # The spread falls as the power rises, so the halfway point in overlap lies nearer `low`.
        spreads = [
            np.subtract(*np.quantile(logps[power], [0.9, 0.1])) + 1e-12 for power in (low, high)
        ]
        middle = low + (high - low) * np.clip(1 / (1 + np.sqrt(spreads[0] / spreads[1])), 1e-6, 0.5)
        gaps += [(low, middle), (middle, high)]
    return Repair("bridge sampling", len(logps) - 1, elpd, np.sqrt(variance))


def _refit(
    refitter: Refitter,
    settings: Settings,
    weights: np.ndarray,
    row: int,
    power: float,
    seed: list[int],
) -> np.ndarray:
    """The log likelihood of the row's left-out portion, in a refit that gives it this power."""
    weights = weights.copy()
    portion = min(weights[row], 1.0)
    weights[row] -= portion * (1 - power)
    draws, mixing, _ = refitter(weights, settings, seed)
    if mixing.is_troubled:
        raise ModelError("it did not converge")
    logp = array_of(draws, "logp", np.array([row]))
    # Without its row, a vague prior can reach rates that overflow.
    return np.nan_to_num(portion * logp[:, 0], nan=-1e300, neginf=-1e300)


def _bridge(from_low: np.ndarray, from_high: np.ndarray) -> tuple[float, float, float]:
    """Bennett's (1976) estimate of the log ratio of two normalising constants.

    The arguments are draws of ``d``, the log ratio of the two unnormalised densities, under each.
    The estimate ``c`` solves ``mean_low(expit(d - c)) = mean_high(expit(c - d))``. That common
    value is the overlap, and the delta method gives the variance. Meng and Wong (1996) show that no
    other bridge has a smaller one.
    """

    def imbalance(guess: float) -> float:
        return special.expit(from_low - guess).mean() - special.expit(guess - from_high).mean()

    # Outside this range there is no overlap to speak of.
    lowest, highest = from_high.min() - 20, max(from_low.max(), from_high.max()) + 20
    if imbalance(lowest) <= 0:
        return np.nan, 0.0, np.inf
    estimate = optimize.brentq(imbalance, lowest, highest, maxiter=2000)
    sides = special.expit(from_low - estimate), special.expit(estimate - from_high)
    overlap = float(sides[0].mean())
    # A log likelihood mixes at about half the rate of the draws.
    return estimate, overlap, sum(2 * x.var() / len(x) for x in sides) / max(overlap, 1e-6) ** 2
