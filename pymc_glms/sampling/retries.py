"""Run NUTS, and try again more carefully while the draws are unsound."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.memory import require_memory
from pymc_glms._support.progress import Progress
from pymc_glms.sampling import geometry
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.mixing import ESS_LIMIT, FEW_DRAWS, Mixing
from pymc_glms.sampling.settings import Attempt, Settings
from pymc_glms.sampling.target import Target

# Enough to find a step size, in coordinates that already fit the posterior.
SHORT_TUNE = 250
MOST_CONTINUATIONS = 2
# A continuation more than doubles a run only within these limits. The second counts numbers.
MOST_THINNING, LONGEST_TRACE = 16, 1e8
# Draws that are moved this much further from their mean stand for the ends of their trajectories,
# and an edge can explain this many divergences for each such end that lies beyond it.
REACH, DIVERGENCES_FOR_EACH = 1.5, 5
# nutpie's trace, the points, the values, and room for each to be copied once.
COPIES_OF_THE_DRAWS = 6


class _Run(NamedTuple):
    values: np.ndarray
    statistics: dict[str, np.ndarray]


def require_room(size: int, settings: Settings) -> None:
    """Refuse draws of this many parameters that would not fit in memory."""
    cells = settings.chains * settings.draws * settings.thin * size
    require_memory(
        COPIES_OF_THE_DRAWS * cells, "Sampling", "Ask for fewer draws, or use fewer groups."
    )


def climb_ladder(
    target: Target,
    attempts: Sequence[Attempt],
    settings: Settings,
    rng: np.random.Generator,
    bar: Progress,
    has_edge: bool,
) -> Samples:
    """Make the `attempts` in turn. Chains that only lack draws are continued instead.

    Each run is in coordinates that were learned from the one before.
    """
    ladder = settings.attempts(attempts)
    made: list[dict[str, Any]] = []
    attempt, earlier, continuations = ladder.pop(0), None, 0
    while True:
        bar.describe("Sampling again" if made else "Sampling")
        run, points = _run(target, attempt, rng, bar, earlier, has_edge)
        mixing = Mixing.of(run.values, run.statistics["diverging"], target.density.n_exact)
        used = ("tune", "target_accept", "max_treedepth", "thin")
        made.append({name: getattr(attempt, name) for name in used} | mixing.record)
        continues = mixing.only_lacks_draws and continuations < MOST_CONTINUATIONS
        if not (settings.retry and mixing.is_troubled and (continues or ladder)):
            return Samples(run.values, run.statistics, mixing, tuple(made))
        target = geometry.around_draws(target, points)
        if continues:
            factor = _lengthening(mixing, attempt, len(target.centre))
            attempt = replace(attempt, tune=settings.tune or SHORT_TUNE, thin=factor * attempt.thin)
            earlier, continuations = _every(factor, run), continuations + 1
        else:
            attempt, earlier = ladder.pop(0), None
        if has_edge and run.statistics["at_edge"].any() and settings.sampler == "nutpie":
            # The default also scales by the gradients, which do not vary towards an edge.
            attempt = replace(attempt, adaptation=settings.adaptation or "draw_diag")
        del run, points


def _lengthening(mixing: Mixing, attempt: Settings, size: int) -> int:
    """How many times as long the chains must be, for their R-hat and ESS to pass with room."""
    wanted = 2 * ESS_LIMIT * min(mixing.n_draws / FEW_DRAWS, 1) / mixing.ess_bulk.min()
    most = min(MOST_THINNING, LONGEST_TRACE / (mixing.n_draws * size)) / attempt.thin
    return max(2, int(min(np.ceil(wanted), most)))


def _every(step: int, run: _Run) -> _Run:
    kept = slice(step - 1, None, step)
    return _Run(run.values[:, kept], {key: x[:, kept] for key, x in run.statistics.items()})


def _run(
    target: Target,
    attempt: Settings,
    rng: np.random.Generator,
    bar: Progress,
    earlier: _Run | None,
    has_edge: bool,
) -> tuple[_Run, np.ndarray]:
    """One run of the sampler, and its points. It makes the draws that an `earlier` one lacks."""
    kept = earlier.values.shape[1] if earlier else 0
    settings, thin = replace(attempt, draws=attempt.draws - kept), attempt.thin
    require_room(len(target.centre), settings)
    points, statistics = target.density.run_nuts(target, settings, int(rng.integers(2**31)), bar)
    if has_edge:
        diverging = statistics["diverging"]
        at_edge = diverging.mean() <= DIVERGENCES_FOR_EACH * _share_near_edge(target, points)
        statistics |= {"at_edge": diverging & at_edge, "diverging": diverging & ~at_edge}
    points = points[:, thin - 1 :: thin]
    values, statistics = target.draws_at(points, rng), _thinned(statistics, thin)
    if earlier:
        values = np.concatenate([earlier.values, values], axis=1)
        statistics = {k: np.hstack([earlier.statistics[k], x]) for k, x in statistics.items()}
    return _Run(values, statistics), points


def _share_near_edge(target: Target, points: np.ndarray) -> float:
    """Of the draws. An edge is where the density becomes zero, as when a risk would pass one.

    NUTS calls a step over it a divergence. But turning back there misses nothing, and no shorter
    step could avoid it.
    """
    flat = points.reshape(-1, points.shape[-1])
    mean, some = flat.mean(axis=0), flat[:: max(1, len(flat) // 4000)]
    return float(np.mean(~np.isfinite(target.evaluate(mean + REACH * (some - mean))[0])))


def _thinned(statistics: dict[str, np.ndarray], thin: int) -> dict[str, np.ndarray]:
    """Thinning must not hide a divergence, so a kept draw answers for those before it."""
    return {
        name: array.reshape(len(array), -1, thin).any(axis=-1)
        if name in ("diverging", "at_edge")
        else array[:, thin - 1 :: thin]
        for name, array in statistics.items()
    }
