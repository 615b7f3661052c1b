"""Whole datasets, observed or replicated, in which each copy of a weighted row has its own outcome.

A row of modest weight is simulated a copy at a time. A heavy row is simulated in bulk: its possible
outcomes are put in bins, and one multinomial draw shares its copies among them. A bin is a single
category or count wherever there are few enough of those, and then nothing is approximate.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pymc_glms._support.memory import require_memory
from pymc_glms._support.parallel import map_in_order
from pymc_glms.errors import DataError
from pymc_glms.posterior.draws import Draws, batches, count_of
from pymc_glms.posterior.outcome import copies_of
from pymc_glms.problem.binned import Bins, count_bins, distinct_distributions

# Up to this many copies are simulated one by one. Past the most, they must be simulated in bulk.
FEW_COPIES, MOST_COPIES = 10_000, 5_000_000
# A row in bulk can fill a batch of the usual size, and rows of one distribution should share one.
BATCHES_AT_ONCE = 8


class Tally(NamedTuple):
    """Datasets as entries: each is a value that some copies of one row have.

    `values` and `counts` are (dataset, entry, ...), and have one dataset where all share it.
    """

    rows: np.ndarray
    values: np.ndarray
    counts: np.ndarray

    def among(self, rows: np.ndarray) -> "Tally":
        """The entries of some rows."""
        kept = np.isin(self.rows, rows)
        return Tally(self.rows[kept], self.values[:, kept], self.counts[:, kept])

    def total(self, cells: np.ndarray) -> np.ndarray:
        """The sum over each dataset's copies of some cells, which are (dataset, entry, ...)."""
        sums = self.counts[:, None] @ cells.reshape(*cells.shape[:2], -1)
        return sums.reshape(len(sums), *cells.shape[2:])

    def datasets(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each dataset's values and their counts, with any response columns pooled."""
        for values, counts in zip(*self._cells(), strict=True):
            yield values.ravel(), counts.ravel()

    def written_out(self) -> Iterator[np.ndarray]:
        """Each dataset with an outcome for every copy. The counts must be whole."""
        require_memory(2 * int(self.counts[0].sum()), "Writing out every copy", "Use check().")
        for values, counts in zip(*self._cells(), strict=True):
            copies = np.repeat(values, counts[:, 0].astype(np.int64), axis=0)
            yield copies.reshape(-1, *self.values.shape[2:])

    def quantiles(self, shares: Sequence[float]) -> np.ndarray:
        """Of all the datasets together."""
        values, counts = self._cells()
        unequal = counts if np.ptp(self.counts) else None  # Without weights, NumPy need not sort.
        return np.quantile(values, shares, weights=unequal, method="inverted_cdf")

    def _cells(self) -> tuple[np.ndarray, ...]:
        return np.broadcast_arrays(np.atleast_3d(self.values), self.counts[..., None])


def map_tallies[R](
    draws: Draws,
    function: Callable[..., R],
    kinds: Sequence[str],
    moments: Sequence[str] = (),
    rows: np.ndarray | None = None,
    seed: int = 0,
) -> Iterator[tuple[str, R]]:
    """Call ``function(tally, *moments)`` on batches of entries, and say which kind each was.

    The kinds are ``"completed"`` and ``"random"``. The moments are quantities of `Draws` too, and
    come as (draw, entry, ...).
    """
    outcome = draws.outcome
    rows = np.arange(len(outcome)) if rows is None else rows
    heavy = _worth_binning(draws, rows)
    copies, counts = copies_of(outcome.weights[rows[~heavy]])
    positions = rows[~heavy][copies]

    def one_by_one(where: slice, *arrays: np.ndarray) -> list[R]:
        return [
            function(Tally(positions[where], values, counts[None, where]), *arrays[len(kinds) :])
            for values in arrays[: len(kinds)]
        ]

    if positions.size:
        for results in draws.map(one_by_one, [*kinds, *moments], positions, seed):
            yield from zip(kinds, results, strict=True)
    if heavy.any():
        for kind in kinds:
            for result in _map_in_bulk(draws, function, kind, moments, rows[heavy], seed):
                yield kind, result


def tally_of(draws: Draws, kind: str, seed: int) -> Tally:
    """All the rows' entries of one kind, for every draw."""
    parts: list[Tally] = []
    for _, part in map_tallies(draws, lambda tally: tally, [kind], seed=seed):
        parts.append(part)
        if len(parts) % 100 == 0:
            cells = sum(part.values.size for part in parts)
            require_memory(2 * cells, "Simulating these datasets", "Use check() instead.")

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        most = max(map(len, arrays))
        return np.concatenate([np.broadcast_to(x, (most, *x.shape[1:])) for x in arrays], axis=1)

    return Tally(
        np.concatenate([part.rows for part in parts]),
        joined([part.values for part in parts]),
        joined([part.counts for part in parts]),
    )


def _worth_binning(draws: Draws, rows: np.ndarray) -> np.ndarray:
    """Which rows have more copies than they would have bins."""
    outcome = draws.outcome
    copies, heavy = np.ceil(outcome.weights[rows]), np.zeros(len(rows), dtype=bool)
    if copies.sum() <= max(FEW_COPIES, 2 * len(rows)):
        return heavy
    if draws.likelihood and outcome.y.ndim == 1:
        if outcome.labels:
            return copies > len(outcome.labels)
        if draws.likelihood.family.has_tails:
            low, high = np.array(outcome.bounds)[:, rows]
            typical = draws.thinned(1).arguments(rows)
            return copies > count_bins(draws.likelihood, typical, low, high, copies)
    if copies.sum() > MOST_COPIES:
        raise DataError(
            f"The weights add up to {copies.sum():,.0f} rows. Copies of {outcome.name} can only be "
            f"simulated one by one, and the limit is {MOST_COPIES:,}. Check a fit to a sample."
        )
    return heavy


def _map_in_bulk[R](
    draws: Draws,
    function: Callable[..., R],
    kind: str,
    moments: Sequence[str],
    rows: np.ndarray,
    seed: int,
) -> Iterator[R]:
    outcome, likelihood = draws.outcome, draws.likelihood
    assert likelihood
    if kind == "completed":
        exact, rows = rows[~outcome.censored[rows]], rows[outcome.censored[rows]]

        def as_observed(where: slice, *arrays: np.ndarray) -> R:
            some = exact[where]
            return function(
                Tally(some, outcome.y[None, some], outcome.weights[None, some]), *arrays
            )

        if exact.size:
            yield from draws.map(as_observed, moments, exact, seed)
    if not rows.size:
        return
    ends = np.column_stack(outcome.ranges if kind == "completed" else outcome.bounds)
    # Rows of one distribution go side by side, so that a batch works out its chances once.
    _, alike = distinct_distributions(likelihood, draws.thinned(1).arguments(rows), ends[rows])
    rows = rows[np.argsort(alike, kind="stable")]
    copies = np.ceil(outcome.weights[rows])
    low, high = ends[rows].T
    bins = Bins.of(likelihood, draws.thinned(1).arguments(rows), low, high, copies)

    def run(where: slice) -> R:
        some = rows[where]
        arguments = draws.arguments(some, seed)
        rng = np.random.default_rng([seed, some[0], kind == "random"])
        values, chances = bins.draw(arguments, where, rng)
        counts = rng.multinomial(copies[where].astype(np.int64), chances)
        counts = counts * (outcome.weights[some] / copies[where])[:, None]
        at, place = np.nonzero(counts.any(axis=0))
        found = likelihood.moments(arguments) if moments else []
        named = dict(zip(("mean", "variance"), found, strict=False))
        tally = Tally(some[at], values[:, at, place], counts[:, at, place])
        return function(tally, *(named[name][:, at] for name in moments))

    cells = count_of(draws) * bins.size * outcome.width
    yield from map_in_order(run, batches(len(rows), -(-cells // BATCHES_AT_ONCE)))
