"""Which path a model takes: the engine if it can, and otherwise the general one."""

from importlib import import_module

from pymc_glms._support.memory import paused_collection
from pymc_glms.errors import DataError, ModelError, warn
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.target import Density

# The last notice's cause and kind of model. Refits and further fits of that kind do not repeat it.
_noticed: object = None


def density_of(problem: Problem, sampler: str) -> Density:
    """For a problem whose rows are merged. PyMC's and NumPyro's samplers take the general path."""
    if sampler in ("nutpie", "laplace") and (density := _from_engine(problem)):
        return density
    with paused_collection():
        from pymc_glms.sampling.general import BuiltDensity
    return BuiltDensity(problem)


def _from_engine(problem: Problem) -> Density | None:
    """This is the one place outside the engine that names it."""
    global _noticed
    try:
        with paused_collection():
            engine = import_module("pymc_glms.engine.entrance")
        return engine.density_of(problem)
    except (DataError, ModelError):
        raise
    except Exception as error:  # It rests on private interfaces, which can fail in any way.
        cause = f"{type(error).__name__}: {error}"
        notice = cause, problem.family.name, [type(part) for part in problem.parts]
        if notice != _noticed:
            _noticed = notice
            warn(
                f"The fast sampling engine does not work here ({cause}). "
                "Fits will give the same posteriors by way of PyMC's graph, but take longer."
            )
        return None
