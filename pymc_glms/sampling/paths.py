"""Which path a model takes: the engine if it can, and otherwise the general one."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pymc_glms._support.memory import paused_collection
from pymc_glms.errors import DataError, ModelError, warn
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.target import Density

if TYPE_CHECKING:
    from pymc_glms.sampling.general import GraphDensity

# The last notice's cause and kind of model. Refits and further fits of that kind do not repeat it.
_noticed: object = None


def density_of(problem: Problem, sampler: str) -> Density:
    """For a problem whose rows are merged. PyMC's and NumPyro's samplers take the general path."""
    if sampler in ("nutpie", "laplace"):
        kind = problem.family.name, [type(part) for part in problem.parts]
        if density := _in_engine(lambda engine: engine.density_of(problem), kind):
            return density
    with paused_collection():
        from pymc_glms.sampling.general import BuiltDensity
    return BuiltDensity(problem)


def accelerate(density: "GraphDensity") -> None:
    """Let the engine run a hand-written model's graph, if it can."""
    _in_engine(lambda engine: engine.accelerated(density), "hand-written")


def _in_engine(call: Callable[[Any], Density], kind: object) -> Density | None:
    """This is the one place outside the engine that names it."""
    global _noticed
    try:
        with paused_collection():
            engine = import_module("pymc_glms.engine.entrance")
        return call(engine)
    except (DataError, ModelError):
        raise
    except Exception as error:  # It rests on private interfaces, which can fail in any way.
        cause = f"{type(error).__name__}: {error}"
        if (cause, kind) != _noticed:
            _noticed = cause, kind
            warn(
                f"The fast sampling engine does not work here ({cause}). "
                "Fits will give the same posteriors by way of PyMC's graph, but take longer."
            )
        return None
