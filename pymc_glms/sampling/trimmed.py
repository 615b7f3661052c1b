"""Starting values that ignore outliers, by least trimmed squares (Rousseeuw and Van Driessen 2006).

A heavy-tailed likelihood has a mode for each cluster of rows that one line can pass through. Lines
through a few random rows are each refitted, a few times, to the rows nearest to them.
"""

from collections.abc import Iterator

import numpy as np

from pymc_glms import weighted
from pymc_glms._lazy import sparse
from pymc_glms.parts.shared.program import unbounded
from pymc_glms.parts.shared.spreads import is_two_valued
from pymc_glms.sampling import geometry
from pymc_glms.sampling.target import Target

LINES, REFITS, KEPT = 60, 4, 3
# The share of the rows that a line must fit. Below a half, each of two equal clusters is found.
SHARE = 0.4
MOST_ROWS, MOST_COLUMNS = 1000, 60
CENTRAL_STEPS = 2.5


def regression(target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The main coefficients' entries, their columns, and the outcome if it is a measurement."""
    problem, rows = target.problem, target.program.rows
    main = geometry.plain_coefficients(target).get(("mu", 0))
    if (
        main is None
        or problem.family.support.lower > -np.inf
        or problem.design.link_name != "identity"
    ):
        return None
    return *main, rows["y"] - rows[problem.design.predictors["mu"].offset_key]


def starts(start: Target) -> Iterator[np.ndarray]:
    """The first guess, with the coefficients and the spread of each of the best lines."""
    if (found := regression(start)) is None:
        return
    entries, columns, outcome = found
    rng, weights = np.random.default_rng(0), start.program.rows.weights
    size = int(min(weights.sum(), MOST_ROWS))
    count = int(SHARE * size)
    if len(entries) > MOST_COLUMNS or count <= len(entries):
        return
    rows = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * weights.sum() / size)
    scale = np.linalg.norm(columns[rows], axis=0) + 1e-300
    x, y = columns[rows] / scale, outcome[rows]
    chosen = rng.integers(size, size=(LINES, len(entries) + 1))
    # Many outliers far out in the predictors spoil nearly every random line.
    steps = [start.program.scales.step(column) for column in columns.T]
    remoteness = np.linalg.norm((columns[rows] - np.median(columns[rows], axis=0)) / steps, axis=1)
    chosen[::2] = np.argsort(remoteness)[chosen[::2] // 2]
    for _ in range(REFITS):
        lines = (np.linalg.pinv(x[chosen]) @ y[chosen, None])[..., 0]
        misses = np.abs(y - lines @ x.T)
        chosen = np.argpartition(misses, count, axis=1)[:, :count]
    spreads = np.take_along_axis(misses, chosen, axis=1).max(axis=1)
    remaining = np.argsort(spreads)
    for _ in range(KEPT):
        if not remaining.size:
            return
        best = remaining[0]
        yield _with_line(start, entries, lines[best] / scale, spreads[best])
        gaps = np.abs((lines[remaining] - lines[best]) @ x.T).mean(axis=1)
        remaining = remaining[gaps > 2 * spreads[best] + 1e-9 * weighted.sd(y, np.ones(size))]


def central_rows(target: Target) -> np.ndarray:
    """Which rows are not far out in any column. The others have the leverage to make a mode."""
    program = target.program
    farthest = np.zeros(program.rows.size)
    for summand in program.summands:
        if summand.channel == ("mu", 0) and not sparse.issparse(summand.matrix):
            for values in (x for x in summand.matrix.T if not is_two_valued(x)):
                distances = np.abs(values - program.scales.median(values))
                farthest = np.maximum(farthest, distances / program.scales.step(values))
    return farthest <= max(CENTRAL_STEPS, program.scales.median(farthest))


def _with_line(start: Target, entries: np.ndarray, line: np.ndarray, spread: float) -> np.ndarray:
    vector = start.centre.copy()
    vector[entries] = line
    parameters = {parameter.name: parameter for parameter in start.problem.family.parameters}
    for block in start.problem.layout.blocks:
        if block.domain == "positive" and len(block) == 1 and block.names[0] in parameters:
            is_spread = parameters[block.names[0]].prior is None
            least = 1e-3 * start.program.scales.outcome_spread
            # Any other constant is taken to be degrees of freedom, which outliers make few.
            vector[block.at] = unbounded(block, max(spread, least) if is_spread else 1.5)
    return vector
