"""Random outcomes within a range, for truncated rows and for the values of censored ones."""

import numpy as np

from pymc_glms.families import Family
from pymc_glms.problem.likelihood import Arguments, Likelihood

# Plain draws are cheap, so they are tried for as long as at least this share of them lands inside.
LEAST_ACCEPTANCE = 0.03


def draw_within(
    likelihood: Likelihood,
    arguments: Arguments,
    outcomes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    seed: list[int],
) -> np.ndarray:
    """Replace the `outcomes` that are not above `low` and at most `high` by draws that are."""
    if type(likelihood.family).random_between is not Family.random_between:
        (drawn,) = likelihood.evaluate("random between", arguments, (seed, 0), low=low, high=high)
        drawn = drawn.clip(np.nextafter(low, np.inf), high)
        return np.where((outcomes > low) & (outcomes <= high), outcomes, drawn)
    outcomes = outcomes.copy()
    cells = np.nonzero(~((outcomes > low) & (outcomes <= high)))

    def at_cells(array: np.ndarray) -> np.ndarray:
        return np.broadcast_to(array, outcomes.shape + array.shape[2:])[cells][None]

    def cell_arguments() -> Arguments:
        return {name: at_cells(x) for name, x in arguments.items() if name in likelihood.inputs}

    acceptance, stream = 1.0, 0
    while cells[0].size and acceptance >= LEAST_ACCEPTANCE:
        drawn, stream = likelihood.random(cell_arguments(), seed, stream), stream + 1
        inside = ((drawn > at_cells(low)) & (drawn <= at_cells(high)))[0]
        outcomes[cells] = drawn[0]
        cells, acceptance = tuple(axis[~inside] for axis in cells), inside.mean()
    if cells[0].size:
        shares = np.random.default_rng(seed).uniform(size=(1, cells[0].size))
        found = quantiles(likelihood, cell_arguments(), at_cells(low), at_cells(high), shares)
        outcomes[cells] = found[0]
    return outcomes


def at_rows(arguments: Arguments, rows: np.ndarray) -> Arguments:
    """The arguments of some rows, which may repeat."""
    return {name: x if x.shape[1] == 1 else x[:, rows] for name, x in arguments.items()}


def log_tails(likelihood: Likelihood, arguments: Arguments, y: np.ndarray) -> np.ndarray:
    """The logs of ``P(Y <= y)`` and ``P(Y > y)`` with no bounds, for any y, as (2, draw, row)."""
    support = likelihood.family.support
    least = support.lower if support.closed else np.nextafter(support.lower, 1)
    before, past = y < least, y >= arguments.get("trials", support.upper)
    inside = np.where(before | past, 0.5, y)
    own = {name: x for name, x in arguments.items() if name in likelihood.inputs}
    tails = likelihood.evaluate("tails", own, y=np.floor(inside) if support.discrete else inside)
    if not (before.any() or past.any()):
        return np.array(tails)
    return np.where(before, [[[-np.inf]], [[0.0]]], np.where(past, [[[0.0]], [[-np.inf]]], tails))


def quantiles(
    likelihood: Likelihood,
    arguments: Arguments,
    low: np.ndarray,
    high: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Invert the distribution function by halving, in whichever tail keeps its digits."""
    support = likelihood.family.support
    largest = min(support.upper, 1e18 if support.discrete else 1e150)
    first = np.maximum(low, np.nextafter(max(support.lower, -1e150), -np.inf))
    last = np.minimum(high, arguments.get("trials", largest))
    below_low, above_low = log_tails(likelihood, arguments, low)
    below_high, above_high = log_tails(likelihood, arguments, high)
    use_upper = above_low < below_high
    from_low, from_high = np.where(use_upper, [above_low, above_high], [below_low, below_high])
    goal = np.logaddexp(np.log1p(-shares) + from_low, np.log(shares) + from_high)
    # Halving the floats' own order, and not their values, finds any magnitude in 64 steps.
    left, right = _ranks(first), _ranks(last)
    for _ in range(64):
        middle = (left >> 1) + (right >> 1) + ((left | right) & 1)
        below, above = log_tails(likelihood, arguments, _floats(middle))
        reached = np.where(use_upper, above <= goal, below >= goal)
        left, right = np.where(reached, left, middle), np.where(reached, middle, right)
        if support.discrete and np.all(np.floor(_floats(right)) - np.floor(_floats(left)) <= 1):
            break
    return np.floor(_floats(right)) if support.discrete else _floats(right)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.sign(values).astype(np.int64) * np.abs(values.astype(float)).view(np.int64)


def _floats(ranks: np.ndarray) -> np.ndarray:
    return np.sign(ranks) * np.abs(ranks).view(np.float64)
