"""Say where no data could tell a normal model's errors from a part's effects."""

from typing import NamedTuple

from pymc_glms.distributions import Constant
from pymc_glms.families.continuous import Gaussian, Lognormal
from pymc_glms.problem.problem import Problem


class Confounding(NamedTuple):
    """What to say. It `is_deliberate` if the user chose one of the priors that decide."""

    words: str
    is_deliberate: bool


def _has_normal_errors(problem: Problem) -> bool:
    """Whether the outcome, or its log, is normal about the main predictor, with one sigma."""
    design, is_normal = problem.design, isinstance(problem.family, Gaussian | Lognormal)
    return is_normal and design.link_name == "identity" and "sigma" in problem.layout.names


def sigma_with_groups(problem: Problem) -> Confounding | None:
    """For the first grouping whose effects only the priors can tell from sigma."""
    if problem.series:
        words = problem.series.confounded_groups(problem.parts)
        return Confounding(words, is_deliberate=False) if words else None
    if not _has_normal_errors(problem):
        return None
    layout = problem.layout
    for found in (
        part.confounded_with_sigma(problem.parts, problem.rows) for part in problem.parts
    ):
        if found is None:
            continue
        name, spreads = found[0], [layout.names.index("sigma"), *found[1]]
        if any(isinstance(layout.priors[at], Constant) for at in spreads):
            continue
        words = (
            f"Only the priors split the variation between sigma and the effects of {name!r}, "
            "since each group has no more rows than effects. The slopes do not rest on that split."
        )
        if layout.given.keys() & spreads:
            return Confounding(words, is_deliberate=True)
        remedy = f"Remove one of the effects of {name!r}, or give sigma a prior from what you know."
        return Confounding(f"{words} {remedy}", is_deliberate=False)
    return None
