"""From any density to its draws: find the posterior's mass, measure its shape, and sample there."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from pymc_glms._support.progress import Progress
from pymc_glms.errors import ModelError
from pymc_glms.sampling import conflicts, geometry, importance, modes, pilots, retries
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.geometry import CURVED, NEAR_NORMAL, NORMAL
from pymc_glms.sampling.settings import LADDER, Settings
from pymc_glms.sampling.target import Density, Target

# In a normal posterior longer steps are safe, and reach an independent draw with fewer gradients.
NORMAL_ACCEPT = 0.7
# Along a curved ridge longer steps diverge, or miss its narrow end without diverging. With
# many effects such short steps are too dear, and the attempt before comes first.
ATTEMPT_FOR_CURVES = 2
# Still smaller steps only take the chains deeper into a funnel's neck, for minutes.
ATTEMPTS_FOR_FUNNELS = 2
# From this `Density.work`, NUTS takes over a second, and importance sampling is tried first.
DEAR = 200_000
# The `Density.work` for each effect, where groups have about ten rows.
WORK_OF_AN_EFFECT = 200
FUNNEL = (
    "The posterior has no clear peak. If effects are drawn with an sd that may be near zero, write "
    "them as mean + sd * z, with a standard normal z. If a prior allows impossible values, such as "
    "a chance above one, give it bounds."
)

type PartialFit = Callable[[Target], Target]


@dataclass(frozen=True)
class Task:
    """A density to sample, and what its model declares about it.

    Attributes
    ----------
    guesses, names
        Unbounded vectors to search from, and the names of the first reported parameters.
    priors
        Those that are tested against the data.
    more_starts
        Further places to search from, given the first and a way to fit a part of the rows.
    check
        Raises an error if the climbs from that first start show that there is no posterior.
    mode_misleads, first_attempt
        Whether to pass over the search for modes, and how far up the ladder to begin.
    has_edge
        Whether the mean can leave its range. In other models a density of zero may be an overflow.
    """

    density: Density
    guesses: Sequence[np.ndarray]
    names: Sequence[str]
    priors: Sequence[conflicts.ChosenPrior]
    more_starts: Callable[[Target, PartialFit], Iterable[Target]] = lambda start, fit: ()
    check: Callable[[Target, modes.Search], None] = lambda start, search: None
    mode_misleads: bool = False
    first_attempt: int = 0
    has_edge: bool = False


def draw(task: Task, settings: Settings, seed: Any, bar: Progress) -> Samples:
    """The draws depend on the task, the settings and the seed alone."""
    bar.describe("Finding the mode")
    rng, search = np.random.default_rng(seed), modes.Search()
    start, *others = modes.promising(task.density, task.guesses)
    if not task.mode_misleads:
        search.climb_from(chain([start], others, task.more_starts(start, geometry.around_mode)))
        task.check(start, search)
        search.explore(task.priors, task.guesses)
    if search.peaks:
        mode = search.best.density.for_sampling(search.best)
        samples = _from_mode(task, mode, settings, rng, bar)
    elif settings.sampler == "laplace":
        raise ModelError(
            "This posterior's mass lies far from its mode, so sampler='laplace' cannot describe "
            "it. Use the default sampler."
        )
    else:
        samples = _from_pilots(task, search.most_promising or start, settings, rng, bar)
    findings = search.findings(task.names, samples.flat)
    return replace(samples, findings=(*samples.findings, *findings))


def _from_mode(
    task: Task, mode: Target, settings: Settings, rng: np.random.Generator, bar: Progress
) -> Samples:
    density, departure = mode.density, geometry.departure(mode)
    if settings.sampler == "laplace":
        proposal, effort = importance.Proposal(mode, departure), 8 if settings.retry else 1
        weighted = importance.propose(proposal, settings.chains * settings.draws, effort, rng)
        return importance.resample(proposal, weighted, settings, rng)
    is_small = not (density.n_exact or (density.is_local | density.is_standardised).any())
    is_dear = density.work > DEAR and not settings.chooses_nuts
    if is_dear and departure < NEAR_NORMAL:
        bar.describe("Sampling")
        if samples := _by_importance(importance.Proposal(mode, departure), settings, rng):
            return samples
    target, first = mode, task.first_attempt
    if departure > CURVED:
        pilot = pilots.around_mass(mode)
        # Effects that nothing standardises peak at a huge sd, where the curvature is no guide.
        if np.any((mode.centre < pilot.vectors.min(0)) | (mode.centre > pilot.vectors.max(0))):
            target, is_small = pilot.target, False
        first = max(first, ATTEMPT_FOR_CURVES if is_small else ATTEMPT_FOR_CURVES - 1)
    elif _has_thin_evidence(mode):
        target = pilots.around_mass(mode, runs=1).target
    ladder = list(LADDER[first:])
    # Unless a pilot found the mass, tuning must learn the scale of any entry that the mode did not.
    has_scales = departure <= CURVED and density.is_standardised[density.is_local].all()
    if has_scales or target is not mode:
        ladder[0] = ladder[0]._replace(tune=retries.SHORT_TUNE)
    if departure < NORMAL and is_small and not first:
        ladder[0] = ladder[0]._replace(target_accept=NORMAL_ACCEPT)
    return retries.climb_ladder(target, ladder, settings, rng, bar, task.has_edge)


def _by_importance(
    proposal: importance.Proposal, settings: Settings, rng: np.random.Generator
) -> Samples | None:
    """The draws, if they pass every test and a third of them are effective."""
    if not proposal.is_promising():
        return None
    count = settings.chains * settings.draws
    weighted = importance.propose(proposal, count, 2, rng)
    if not weighted.effective > count / 3:
        return None
    samples = importance.resample(proposal, weighted, settings, rng)
    return samples if not samples.findings and samples.mixing.ess_bulk.min() > count / 3 else None


def _has_thin_evidence(mode: Target) -> bool:
    """Whether many effects each rest on a few rows, and are not integrated out.

    Their distributions are then skewed, and their sd peaks well below its mass. Standardised at a
    pilot's median instead, they mix up to eight times as fast.
    """
    n_local = len(mode.centre) - len(mode.coordinates.rotated)
    return not mode.density.n_exact and mode.density.work < WORK_OF_AN_EFFECT * n_local


def _from_pilots(
    task: Task, start: Target, settings: Settings, rng: np.random.Generator, bar: Progress
) -> Samples:
    """For a posterior that peaks far from its mass, against an edge, or not at all."""
    others = task.more_starts(start, lambda target: pilots.around_mass(target).target)
    found = (pilots.around_mass(x) for x in chain([start], others))
    target = max(found, key=lambda pilot: pilot.log_mass).target
    is_funnel = not (task.mode_misleads or task.has_edge)
    ladder = LADDER[task.first_attempt :][: ATTEMPTS_FOR_FUNNELS if is_funnel else None]
    samples = retries.climb_ladder(target, ladder, settings, rng, bar, task.has_edge)
    if is_funnel and samples.mixing.is_troubled:
        return replace(samples, findings=(FUNNEL,))
    return samples
