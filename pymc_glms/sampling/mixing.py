"""R-hat and the effective sample size (ESS) of Vehtari et al. (2021).

ArviZ computes the same figures one parameter at a time, which for 10,000 groups takes longer than
the sampling. These take many parameters at once, and a test holds them to ArviZ's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft, special

from pymc_glms._support.parallel import map_in_order

R_HAT_LIMIT = 1.01
ESS_LIMIT = 400
# Below this many draws in all, a healthy sampler can miss the limits above by chance.
FEW_DRAWS = 2000
# Above this many parameters, so can the worst of them.
MANY_PARAMETERS = 100
_AT_ONCE = 32


@dataclass(frozen=True)
class Mixing:
    """Convergence figures for each parameter."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    divergences: int
    n_draws: int
    n_exact: int = 0

    @classmethod
    def of(cls, values: np.ndarray, diverging: np.ndarray, n_exact: int = 0) -> "Mixing":
        """From draws as (chain, draw, parameter).

        The last `n_exact` are drawn exactly, given the others. They can mix no worse than the worst
        of those, and so get its figures.
        """
        chains, draws, size = values.shape
        figures, measured = np.full((3, size), np.nan), values[..., : size - n_exact]
        if draws >= 8:
            batches = (
                measured[..., at : at + _AT_ONCE] for at in range(0, size - n_exact, _AT_ONCE)
            )
            found = np.hstack(list(map_in_order(_figures, list(batches))))
            figures[0], figures[1:] = found[0].max(), found[1:].min(axis=1, keepdims=True)
            figures[:, : size - n_exact] = found
        r_hat, bulk, tail = figures
        return cls(r_hat, bulk, tail, int(diverging.sum()), chains * draws, n_exact)

    @classmethod
    def recorded(
        cls, values: np.ndarray, diverging: np.ndarray, attempt: dict[str, Any]
    ) -> "Mixing":
        """As it was after an attempt, whose record says how the draws were made."""
        mixing = cls.of(values, diverging, attempt.get("drawn_exactly", 0))
        return mixing.at_most(attempt.get("effective_draws", np.inf))

    @classmethod
    def within(cls, tables: Sequence["Mixing"]) -> "Mixing":
        """The worst of each table's figures. Imputed tables' posteriors are meant to differ."""
        bulk, tail = np.min([(x.ess_bulk, x.ess_tail) for x in tables], axis=0)
        r_hat = np.max([x.r_hat for x in tables], axis=0)
        divergences = sum(x.divergences for x in tables)
        return cls(r_hat, bulk, tail, divergences, tables[0].n_draws, tables[0].n_exact)

    def at_most(self, effective: float) -> "Mixing":
        """For draws that were resampled from this many effective ones, which no order can show."""
        bulk, tail = np.minimum([self.ess_bulk, self.ess_tail], effective)
        return replace(self, ess_bulk=bulk, ess_tail=tail)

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
    def record(self) -> dict[str, Any]:
        """What an attempt keeps of it."""
        return self.figures | ({"drawn_exactly": self.n_exact} if self.n_exact else {})

    @property
    def r_hat_limit(self) -> float:
        """Raised for many parameters, so that a false alarm is no likelier than with a hundred.

        In sound chains, R-hat less one is about proportional to a chi-square on seven degrees.
        """
        counts = max(len(self.r_hat) - self.n_exact, MANY_PARAMETERS), MANY_PARAMETERS
        worst, usual = (special.chdtri(7, 0.5 / count) for count in counts)
        return float(1 + (R_HAT_LIMIT - 1) * worst / usual)

    @property
    def is_troubled(self) -> bool:
        """Whether it is worse than a healthy sampler would be with this many draws."""
        if self.divergences or self.n_draws >= FEW_DRAWS:
            return bool(self.divergences or self.slow().any())
        limit = 1 + (self.r_hat_limit - 1) * 3 * FEW_DRAWS / self.n_draws
        return bool(self.r_hat.max() > limit or self.ess_bulk.min() < self.n_draws / 20)

    @property
    def only_lacks_draws(self) -> bool:
        """Whether the chains explore the same posterior without trouble, but slowly."""
        return not self.divergences and self.r_hat.max() < 1.2

    def slow(self) -> np.ndarray:
        """Which parameters miss a limit."""
        ess = np.minimum(self.ess_bulk, self.ess_tail)
        return ~((self.r_hat < self.r_hat_limit) & (ess > ESS_LIMIT))


def mean_ess(values: np.ndarray) -> np.ndarray:
    """The ESS of each parameter's mean, from draws as (chain, draw, parameter)."""
    batches = (values[..., at : at + _AT_ONCE] for at in range(0, values.shape[-1], _AT_ONCE))
    with np.errstate(all="ignore"):
        return np.concatenate([_ess(_halves(np.moveaxis(batch, -1, 0))) for batch in batches])


def _figures(batch: np.ndarray) -> np.ndarray:
    draws = np.ascontiguousarray(np.moveaxis(batch, -1, 0))
    halves = _halves(draws)
    with np.errstate(all="ignore"):
        scores, folded = _normal_scores(halves), np.abs(halves - _quantile(halves, 0.5))
        r_hat = np.maximum(_r_hat(scores), _r_hat(_normal_scores(folded)))
        tails = [_ess(1.0 * (halves <= bound)) for bound in _quantile(draws, [0.05, 0.95])]
        figures = np.array([r_hat, _ess(scores), np.minimum(*tails)])
    # A parameter that is fixed has nothing to explore. Chains that are all stuck differ.
    is_fixed = np.ptp(draws, axis=(1, 2)) <= 1e-14 * np.abs(draws).max(axis=(1, 2))
    return np.where(is_fixed, [[1.0], [draws[0].size], [draws[0].size]], figures)


def _halves(draws: np.ndarray) -> np.ndarray:
    """Each chain as two, so that a drift within it shows."""
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _quantile(draws: np.ndarray, share: Any) -> np.ndarray:
    """As NumPy's, whose partial sort is slower than its whole one."""
    ordered = np.sort(draws.reshape(len(draws), -1)).T
    place = np.asarray(share)[..., None] * (len(ordered) - 1)
    below, above = (ordered[side(place[..., 0]).astype(int)] for side in (np.floor, np.ceil))
    return (below + (above - below) * (place % 1))[..., None, None]


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """The normal quantile of each draw's rank. A draw that the sampler repeated shares its rank."""
    flat = draws.reshape(len(draws), -1)
    count = flat.shape[1]
    order = np.argsort(flat, axis=1) + count * np.arange(len(flat))[:, None]
    ordered, is_first = flat.ravel()[order], np.ones(flat.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=flat.size)
    # The scores of whole and half ranks, since tied draws get the mean of theirs.
    table = special.ndtri((np.arange(2 * count) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty(flat.size)
    scores[order.ravel()] = table[2 * (firsts % count) + ties - 1].repeat(ties)
    return scores.reshape(draws.shape)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    between = draws.mean(axis=-1).var(axis=-1, ddof=1)
    return np.sqrt(between / draws.var(axis=-1, ddof=1).mean(axis=-1) + 1 - 1 / draws.shape[-1])


def _ess(draws: np.ndarray) -> np.ndarray:
    """By Geyer's sum of pairs of autocorrelations, for as long as they are positive and falling."""
    size, chains, length = draws.shape
    means, padded = draws.mean(axis=-1), fft.next_fast_len(2 * length)
    spectrum = np.fft.rfft(draws - means[..., None], padded)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).mean(axis=1)
    covariances = np.fft.irfft(power, padded)[:, :length] / length
    within = covariances[:, :1] * length / (length - 1)
    total = covariances[:, :1] + means.var(axis=-1, ddof=1)[:, None]
    rho = 1 - (within - covariances) / total
    rho[:, 0] = 1.0
    n_pairs = max((length - 1) // 2, 1)
    even, pairs = (
        rho[:, 0 : 2 * n_pairs : 2],
        rho[:, 0 : 2 * n_pairs : 2] + rho[:, 1 : 2 * n_pairs : 2],
    )
    counted = np.minimum(np.logical_and.accumulate(pairs > 0, axis=1).sum(axis=1), n_pairs - 1)
    falling = np.minimum.accumulate(pairs, axis=1) * (np.arange(n_pairs) < counted[:, None])
    last, last_pair = even[np.arange(size), counted], pairs[np.arange(size), counted]
    time = -1 + 2 * falling.sum(axis=1) + np.where((last > 0) | (last_pair >= 0), last, 0.0)
    ess = chains * length / np.maximum(time, 1 / np.log10(chains * length))
    return np.where(total[:, 0] == 0, chains * length, ess)
