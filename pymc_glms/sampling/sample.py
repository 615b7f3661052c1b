"""Sample a posterior, and try again more carefully while the draws are unsound."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_glms.errors import ModelError
from pymc_glms.graph.density import Structure
from pymc_glms.graph.problem import Problem
from pymc_glms.memory import require_memory
from pymc_glms.parallel import run_tasks, single_threaded_blas
from pymc_glms.progress import Progress, show_progress
from pymc_glms.sampling import geometry
from pymc_glms.sampling.diagnostics import Mixing
from pymc_glms.sampling.improper import refuse_exact_fit, refuse_improper
from pymc_glms.sampling.kernel import kernel_for
from pymc_glms.sampling.nuts import run_nutpie
from pymc_glms.sampling.settings import DEFAULT_TUNE, Settings
from pymc_glms.sampling.target import Target


@dataclass(frozen=True)
class Samples:
    """Draws as (chain, draw, parameter), and how they were made."""

    values: np.ndarray
    statistics: dict[str, np.ndarray]
    mixing: Mixing
    attempts: tuple[dict[str, Any], ...]

    @property
    def flat(self) -> np.ndarray:
        """The draws as (draw, parameter)."""
        return self.values.reshape(-1, self.values.shape[-1])


def sample(
    problem: Problem, settings: Settings, seed: Any, progress: Progress | None = None
) -> Samples:
    """Draws that depend on the problem, the settings and the seed alone."""
    cells = (
        settings.chains * ((settings.tune or DEFAULT_TUNE) + settings.draws) * problem.layout.size
    )
    require_memory(3 * cells, "Sampling", "Ask for fewer draws, or use fewer groups.")
    rng, progress = np.random.default_rng(seed), progress or Progress()
    attempts: list[dict[str, Any]] = []
    with single_threaded_blas():
        start, target = _prepare(problem, progress)
        # A group's effect rests on that group's rows alone, however many there are in all.
        informed_by = 0 if problem.layout.blocks else target.rows.size
        for attempt in settings.attempts(problem.layout.size, informed_by):
            progress.describe("Sampling again, more carefully" if attempts else "Sampling")
            run_seed = int(rng.integers(2**31))
            if attempt.sampler == "nutpie":
                points, statistics = run_nutpie(target, attempt, run_seed, progress)
                points = points[:, attempt.thin - 1 :: attempt.thin]
                values = target.constrain(points)
            else:
                from pymc_glms.sampling.other_samplers import run_pymc

                with progress.paused():
                    values, statistics = run_pymc(target, attempt, run_seed, progress.visible)
                values = values[:, attempt.thin - 1 :: attempt.thin]
            statistics = _thin(statistics, attempt.thin)
            mixing = Mixing.of(values, statistics["diverging"])
            used = ("tune", "target_accept", "max_treedepth", "thin")
            attempts.append({name: getattr(attempt, name) for name in used} | mixing.figures)
            if not mixing.is_troubled:
                break
            # Chains that disagree widely are no guide, and the mode may have misled them.
            if not mixing.r_hat.max() < 1.2:
                target = start
            elif attempt.sampler == "nutpie":
                target = geometry.around_draws(target, points)
    return Samples(values, statistics, mixing, tuple(attempts))


def run_refits[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    executor: Any,
    description: str,
    progress: bool,
) -> list[T | Exception]:
    """Run tasks that each sample the problem that is their first argument."""
    with show_progress(progress and bool(tasks)) as bar:
        # Here, Ctrl-C can stop the compiler; in a pool's thread it cannot.
        for structure in {Structure.of(task[0]) for task in tasks} if executor is None else ():
            with suppress(Exception):  # The task will meet the same error, and answer for it.
                kernel_for(structure, bar)
        bar.describe(description)
        return run_tasks(function, tasks, executor, bar)


def _prepare(problem: Problem, progress: Progress) -> tuple[Target, Target]:
    """The target in rough coordinates, and in the best that are known before sampling."""
    start = geometry.rough_start(Target.of(problem, progress))
    progress.describe("Finding the mode")
    logp, gradient = start.evaluate(np.zeros(problem.layout.size))
    if not np.isfinite(logp + gradient).all():
        raise ModelError(
            "The log density is not finite at the starting values. Check that each offset is on "
            "the scale of the link: an exposure t is offset(log(t))."
        )
    mode = geometry.around_mode(start)
    refuse_exact_fit(start, mode)
    refuse_improper(start, mode)
    return start, mode if geometry.describes_posterior(mode) else start


def _thin(statistics: dict[str, np.ndarray], thin: int) -> dict[str, np.ndarray]:
    """Thinning must not hide a divergence, so a kept draw answers for those before it."""
    kept = {name: array[:, thin - 1 :: thin] for name, array in statistics.items()}
    diverging = statistics["diverging"]
    return kept | {"diverging": diverging.reshape(len(diverging), -1, thin).any(axis=-1)}
