"""The way into the engine, and its quick test of itself."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pymc_glms._support.progress import Progress
from pymc_glms.engine import forms  # noqa: F401  # Importing them declares them.
from pymc_glms.engine.density import EngineDensity
from pymc_glms.engine.program import FAST_FORMS
from pymc_glms.parts.base import Part
from pymc_glms.parts.levels import LevelEffects
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import geometry, starts
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Density

if TYPE_CHECKING:
    from pymc_glms.sampling.general import GraphDensity

TESTED_ROWS = 64
_TRIAL_RUN = Settings(draws=2, tune=2, chains=1, target_accept=0.8, max_treedepth=1)


def density_of(problem: Problem) -> Density:
    """From the parts' fast forms, if all have one. An engine that fails its test raises."""
    if not all(map(_has_fast_form, problem.parts)):
        from pymc_glms.sampling.general import BuiltDensity

        return accelerated(BuiltDensity(problem))
    # Refits share the likelihood, and so the verdict.
    problem.likelihood.remembered("engine tested", lambda: _test(problem))
    return EngineDensity(problem)


def accelerated(density: "GraphDensity") -> Density:
    """The same density, with its whole graph as machine code."""
    from pymc_glms.engine import whole_graph  # It imports PyMC, which fast forms seldom need.

    whole_graph.accelerate(density)
    return density


def _has_fast_form(part: Part) -> bool:
    """The engine interpolates kernels, so they must be smooth."""
    return type(part) in FAST_FORMS and (not isinstance(part, LevelEffects) or part.is_smooth)


def _test(problem: Problem) -> None:
    """A few rows are quick to test. They may lack what a part needs, so only all can fail it."""
    if problem.rows.size > TESTED_ROWS and not problem.series:
        some = np.linspace(0, problem.rows.size - 1, TESTED_ROWS).astype(int)
        with suppress(Exception):
            return _compare_with_graph(replace(problem, rows=problem.rows.take(some)))
    return _compare_with_graph(problem)


def _compare_with_graph(problem: Problem) -> None:
    """The change in the likelihood between two points must be the graph's."""
    density = EngineDensity(problem)
    points = np.random.default_rng(0).normal(0, 0.1, (2, problem.layout.size))
    for guess in starts.guesses(problem, density):
        target = geometry.rough_start(density, guess)
        if np.isnan(values := target.constrain(points)).any():
            raise ArithmeticError("its parameters are not numbers")
        with np.errstate(invalid="ignore"):
            expected = problem.likelihood.logp(problem.sequential_arguments(values))
            expected = expected @ problem.rows.weights
        if np.isfinite(expected).all():
            break
    else:
        return  # No start is possible, and the search for the mode will say so.
    logps = target.evaluate(points)[0]
    found = logps - target.with_rows(False).evaluate(points)[0]
    rounding = 1e-9 * (np.abs(logps).max() + np.abs(expected).max() + 1)
    error = abs(np.diff(found - expected)[0])
    if not (np.isfinite(error) and error <= rounding + 1e-3 * abs(np.diff(expected)[0])):
        raise ArithmeticError("its likelihood is not that of the model's graph")
    density.run_nuts(target, _TRIAL_RUN, 0, Progress())
