"""Find the mode that holds the posterior's mass.

Chains that all start at one mode agree with each other, so R-hat cannot see that it is a lesser
one. Where there can be several, the search starts from several places, and weighs each mode that it
finds by Laplace's approximation: its height times its volume.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pymc_glms.errors import ModelError, first_few
from pymc_glms.sampling import conflicts, geometry, pilots
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.target import Density, Target

# Of the guesses, or of the peaks along one parameter, only this many of the highest are climbed.
MOST_CLIMBS = 14
# A climb down a funnel's neck is long, and where this many end there, the rest would too.
MOST_LOST_CLIMBS = 4
# Peaks that are nearer than this many posterior sds are one mode to a sampler.
NEAR = 3.0
FAIR_SHARE = 0.05
# A grid along one parameter is refined until it has this many points for each peak.
POINTS_FOR_A_PEAK, GRID_SIZES = 32, (64, 512, 4096, 32_768)


def promising(density: Density, guesses: Sequence[np.ndarray]) -> list[Target]:
    """The first guess and the highest of the others, of those whose density is not zero."""
    first, *others = (Target(density, Coordinates.plain(vector)) for vector in guesses)
    others.sort(key=lambda guess: -guess.height)
    if possible := [x.centre for x in (first, *others[:MOST_CLIMBS]) if x.height > -np.inf]:
        return [geometry.rough_start(density, vector) for vector in possible]
    raise ModelError(
        "The log density is not finite at the starting values. Check that the priors allow the "
        "data, and that each offset is on the scale of the link: an exposure t is offset(log(t))."
    )


class Search:
    """Climbs, and what they have found.

    Attributes
    ----------
    peaks, ends
        The separate modes; and where each climb ended, be it in a funnel's neck or at an edge.
    most_promising
        The start of the climb that ended highest.
    """

    def __init__(self) -> None:
        self.peaks: list[Target] = []
        self.ends: list[Target] = []
        self.most_promising: Target | None = None
        self._conflicts: list[conflicts.Conflict] = []
        self._too_rugged: list[str] = []

    @property
    def best(self) -> Target:
        """The mode with the most mass."""
        return max(self.peaks, key=_log_mass)

    def climb_from(self, starts: Iterable[Target]) -> None:
        """Add the modes above some starts."""
        lost = 0
        for start in starts:
            if (end := self._climb(start)) is None:
                continue
            if all(end.height > other.height for other in self.ends):
                self.most_promising = start
            self.ends.append(end)
            if geometry.is_peak(end):
                self._add(geometry.past_kinks(end))
            elif all(end.height > peak.height for peak in self.peaks):
                lost += 1
            if lost == MOST_LOST_CLIMBS:
                return

    def explore(
        self, priors: Sequence[conflicts.ChosenPrior], guesses: Sequence[np.ndarray]
    ) -> None:
        """Look around the best mode for a better one, and so on.

        One may lie where the data would go without some prior, or elsewhere in a prior's range.
        """
        explored = None
        while self.peaks and (explored is None or _log_mass(self.best) > _log_mass(explored) + 1):
            explored, self._too_rugged = self.best, []
            self._conflicts = conflicts.find(explored, priors, guesses[1 : 1 + MOST_CLIMBS])
            self.climb_from(conflict.top for conflict in self._conflicts)
            for prior in priors:
                values = np.unique([vector[prior.entry] for vector in guesses])
                # Fewer than these are no draws from the prior, and do not span it.
                if len(values) > POINTS_FOR_A_PEAK:
                    self.climb_from(self._peaks_along(explored, prior, values[np.isfinite(values)]))

    def findings(self, names: Sequence[str], draws: np.ndarray) -> list[str]:
        """What is wrong, in words. `names` are those of the draws' first columns."""
        found = conflicts.describe(self._conflicts)
        if self._too_rugged:
            found.append(
                f"The posterior has too many peaks along {first_few(self._too_rugged)} to search "
                "them all, so the draws may cover a lesser one. Give it a narrower prior."
            )
        ranked = sorted(self.peaks, key=_log_mass, reverse=True)
        return found + (_missed_rival(ranked[0], ranked[1], names, draws) if ranked[1:] else [])

    def _climb(self, start: Target) -> Target | None:
        """The top above a start, unless a quick climb shows it to be a known mode."""
        if not self.ends:
            return geometry.around_mode(start)
        if start.height == -np.inf:
            return None
        if start.density.is_standardised.any():
            return geometry.around_mode(start.restandardised())
        top = start.moved_to(geometry.climb(start, start.origin))
        return None if any(_distance(x, top) < 1 for x in self.peaks) else geometry.around_mode(top)

    def _add(self, peak: Target) -> None:
        """If it is a new mode, or a better end to the climb of a known one."""
        apart = [x for x in self.peaks if min(_distance(x, peak), _distance(peak, x)) > NEAR]
        if len(apart) == len(self.peaks) or _log_mass(peak) > _log_mass(self.best) + 1:
            self.peaks = [*apart, peak]

    def _peaks_along(
        self, mode: Target, prior: conflicts.ChosenPrior, values: np.ndarray
    ) -> Iterator[Target]:
        """Starts on a grid of one parameter, such as a period, with the others held at a mode."""
        line = Target(mode.density, Coordinates.plain(mode.centre))
        axis = np.arange(len(mode.centre)) == prior.entry
        for size in GRID_SIZES:
            steps = np.quantile(values, np.linspace(0, 1, size)) - mode.centre[prior.entry]
            batches = steps.reshape(-1, GRID_SIZES[0])
            heights = np.hstack([line.evaluate(np.outer(x, axis))[0] for x in batches])
            with np.errstate(invalid="ignore"):
                rises = heights[1:-1] - [heights[:-2], heights[2:]]
            # On a plateau, rounding makes peaks of no height.
            tops = 1 + np.flatnonzero((rises.min(axis=0) > 0) & (rises.max(axis=0) > 1e-3))
            if len(tops) < size / POINTS_FOR_A_PEAK:
                break
        else:
            self._too_rugged.append(prior.name)
        for at in tops[np.argsort(-heights[tops])[:MOST_CLIMBS]]:
            if not steps[at - 1] <= 0 <= steps[at + 1]:
                yield geometry.rough_start(mode.density, mode.centre + steps[at] * axis)


def _log_mass(mode: Target) -> float:
    return mode.height + np.linalg.slogdet(mode.coordinates.rotation)[1]


def _distance(mode: Target, other: Target) -> float:
    """In the sds of `mode`. Standardised entries mean other things in each, so do not count."""
    there = np.where(mode.density.is_standardised, mode.centre, other.centre)
    return float(np.linalg.norm(mode.coordinates.point_at(there)))


def _missed_rival(
    best: Target, rival: Target, names: Sequence[str], draws: np.ndarray
) -> list[str]:
    """What to say of a second mode with a fair share of the mass, if the draws missed it."""
    share = 1 / (1 + np.exp(min(_log_mass(best) - _log_mass(rival), 100)))
    if share < FAIR_SHARE:
        return []
    draws = draws[:, : len(names)]

    def is_outside(values: np.ndarray) -> np.ndarray:
        return (values < draws.min(axis=0)) | (values > draws.max(axis=0))

    # Chains that come and go weigh a mode better than its curvature does.
    if not (is_missed := is_outside(rival.constrain(rival.origin)[: len(names)])).any():
        return []
    # An sd of effects can peak far from its mass. Then a chain from any peak joins the draws.
    settled = pilots.around_mass(rival).target
    visited = settled.constrain(pilots.run(settled, pilots.SETTLING))[:, : len(names)]
    here, there = np.median(draws, axis=0), np.median(visited, axis=0)
    if not (missed := np.flatnonzero(is_missed & is_outside(there))).size:
        return []
    at = max(
        missed.tolist(), key=lambda at: abs(there[at] - here[at]) / (draws[:, at].std() or np.inf)
    )
    return [
        f"The posterior has two separate modes, and the draws cover only one. {names[at]} is near "
        f"{here[at]:.3g} in it, and near {there[at]:.3g} in another with about "
        f"{share:.0%} of their mass. If two parameters can change places, put them in "
        "order. Otherwise the data may mix two populations, or disagree with a prior: add the "
        "predictor that tells them apart, or change the prior."
    ]
