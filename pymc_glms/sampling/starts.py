"""Where the search for a formula's modes begins. The family and the parts offer the places."""

from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest

import numpy as np

from pymc_glms.errors import ModelError, first_few
from pymc_glms.parts.shared.block import Section
from pymc_glms.parts.shared.scales import Scales
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.target import Density, Target


def guesses(problem: Problem, density: Density) -> Iterator[np.ndarray]:
    """The unbounded vectors of `_values`."""
    return map(density.vector_at, _values(problem))


def require_possible_means(problem: Problem) -> None:
    """Refuse a formula whose mean is out of range wherever the search would begin."""
    if not problem.likelihood.can_escape:
        return
    fewest = np.ones(problem.rows.size, dtype=bool)
    for values in _values(problem):
        outside = problem.likelihood.out_of_range(problem.arguments(values[None], problem.rows))[0]
        if not outside.any():
            return
        fewest = min(fewest, outside, key=np.sum)
    raise ModelError(
        f"Wherever the priors have mass, the formula gives {problem.design.response.name!r} a mean "
        f"that {problem.family.name} cannot have, or no number at all, as in the rows at positions "
        f"{first_few(np.flatnonzero(fewest))}. Check the formula and the link, and give priors "
        "that keep the mean in range."
    )


def _values(problem: Problem) -> Iterator[np.ndarray]:
    """Reported parameters: the parts' first starts together, then their second ones, and so on."""
    layout, scales = problem.layout, Scales(problem.design, problem.rows)
    places = {name: at for at, name in enumerate(layout.names)}

    def changed(values: np.ndarray, starts: Iterable[dict[str, float] | None]) -> np.ndarray:
        values = values.copy()
        for start in filter(None, starts):
            values[[places[name] for name in start]] = list(start.values())
        return values

    neutral = (block.named(0.0) for block in layout.blocks if block.scalar_priors())
    rounds = zip_longest(*(part.starts(problem.rows, scales) for part in problem.parts))
    first = changed(np.zeros(layout.size), [*neutral, *next(rounds)])
    yield problem.to_reported(first.copy())
    yield from (problem.to_reported(changed(first, starts)) for starts in rounds)
    # A narrow prior with heavy tails has a mode of its own, if it disagrees with the data.
    medians = {
        block.names[at - block.at.start]: float(prior.quantile(0.5, block.domain))
        for block in layout.blocks
        if block.section == Section.COEFFICIENTS
        for at, prior in block.scalar_priors()
        if block.given[at - block.at.start] and prior.is_proper(block.domain)
    }
    if medians:
        yield problem.to_reported(changed(first, [medians]))


def without_outliers(
    problem: Problem, start: Target, fit: Callable[[Target], Target]
) -> Iterator[Target]:
    """The family's starts, each from a `fit` to the rows that it names."""
    design, rows, layout = problem.design, problem.rows, problem.layout
    if not design.may_have_several_modes or design.is_nonlinear:
        return
    main = design.predictors["mu"]
    special = (term.slope_columns(rows[term.key("mu")]) for term in main.specials)
    columns = np.hstack([rows[main.design_key] - main.means, *special])
    y = rows["y"] - rows[main.offset_key] if design.is_linear_in_outcome else None
    for kept, values in problem.family.starts(columns, y, rows.weights):
        mode = fit(start.with_rows(kept)).with_rows(True)
        vector = mode.centre.copy()
        for block in (x for x in layout.blocks if len(x) == 1 and x.names[0] in values):
            inside = block.named(values[block.names[0]])
            vector[block.at] = block.unbounded(np.array([*inside.values()]))
        yield mode.moved(centre=vector, rotation=start.coordinates.rotation)
