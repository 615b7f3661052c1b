"""The ways into the driver: for a formula's model, and for one that is written in PyMC."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_glms._support.parallel import run_in_turn, run_tasks, single_threaded_blas
from pymc_glms._support.progress import Progress, show_progress
from pymc_glms.distributions import Constant
from pymc_glms.errors import ModelError
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import conflicts, confounding, driver, improper, paths, retries, starts
from pymc_glms.sampling.diagnostics import Samples, pooled
from pymc_glms.sampling.settings import Settings

if TYPE_CHECKING:
    from pymc_glms.sampling.general import GraphDensity


def sample(
    problem: Problem, settings: Settings, seed: Any, progress: Progress | None = None
) -> Samples:
    """Draws of a formula's model, which depend on the problem, the settings and the seed alone."""
    layout, bar = problem.layout, progress or Progress()
    if layout.size == sum(isinstance(prior, Constant) for prior in layout.priors.values()):
        raise ModelError("The model has no parameter to fit. Add an intercept or a predictor.")
    retries.require_room(layout.size * (1 + len(problem.other_tables)), settings)
    if problem.other_tables:
        tables = enumerate((problem.rows, *problem.other_tables))
        alone = replace(problem, other_tables=())
        return pooled(
            [sample(replace(alone, rows=x), settings, [seed, at], bar) for at, x in tables]
        )
    starts.require_possible_means(problem)
    with single_threaded_blas():
        bar.describe("Compiling")
        problem = problem.merged()
        samples = driver.draw(_task_of(problem, settings), settings, seed, bar)
    findings = [x for part in problem.parts for x in part.findings(samples.flat)]
    confounded = confounding.sigma_with_groups(problem)
    # Confounding goes first, since it can cause what else was found.
    causes = [confounded.words] if confounded and not confounded.is_deliberate else []
    return replace(samples, findings=(*causes, *samples.findings, *findings))


def _task_of(problem: Problem, settings: Settings) -> driver.Task:
    density = paths.density_of(problem, settings.sampler)
    return driver.Task(
        density,
        guesses=list(starts.guesses(problem, density)),
        names=problem.layout.names[: problem.layout.n_summary],
        priors=conflicts.chosen_priors(problem),
        more_starts=partial(starts.without_outliers, problem),
        check=partial(improper.require_posterior, problem),
        mode_misleads=any(part.mode_misleads(density.is_standardised) for part in problem.parts),
        first_attempt=max(part.first_attempt for part in problem.parts),
        has_edge=problem.design.parameter("mu").can_escape(problem.design.link("mu")),
    )


def sample_density(
    density: "GraphDensity",
    guesses: Sequence[np.ndarray],
    names: Sequence[str],
    settings: Settings,
    seed: Any,
    progress: Progress | None = None,
) -> Samples:
    """Draws of any ``pm.Model``. `names` are those of its free variables' entries."""
    retries.require_room(len(guesses[0]), settings)
    with single_threaded_blas():
        task = driver.Task(density, guesses, names, density.chosen_priors(names))
        return driver.draw(task, settings, seed, progress or Progress())


def run_refits[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    executor: Any,
    description: str,
    progress: bool,
    *,
    in_turn: bool = False,
) -> list[T | Exception]:
    """Run tasks that each sample a problem, under one progress bar."""
    with show_progress(progress and bool(tasks)) as bar:
        bar.describe(description)
        if in_turn and executor is None:
            return run_in_turn(function, tasks, bar)
        return run_tasks(function, tasks, executor, bar)
