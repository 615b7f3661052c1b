"""The posterior of any model, as checks, comparison, answers and plots read it.

`Draws` does the batching and the labelling. A formula's posterior and a hand-written model's each
add three things: how a table becomes rows, those rows' distribution, and how to refit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support.memory import require_memory
from pymc_glms._support.parallel import map_in_order
from pymc_glms.design.design import Purpose
from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError, require_count
from pymc_glms.parts.base import NamedDraws
from pymc_glms.parts.shared.names import Names
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.sampling.mixing import Mixing, mean_ess
from pymc_glms.sampling.settings import Settings

BATCH_CELLS = 100_000
CANNOT_REFIT = "A fit from from_pymc cannot be refitted. Make the model a pg.PyMCModel."

# One of the names that `Draws` lists, ``"parameter:<name>"``, or a function of the arguments.
type Quantity = str | Callable[[Arguments], np.ndarray]
# From a batch's slice of the chosen rows, and its number, which picks a random stream: each
# quantity, as (draw, row, ...).
type BatchEvaluator = Callable[[slice, int], list[np.ndarray]]


class BoundModel(Protocol):
    """A model with its fitted rows, as ArviZ's groups and the check of sensitivity read it."""

    @property
    def names(self) -> Names:
        """Of the observed variable and its dimensions, with every dimension's labels."""

    @property
    def observed(self) -> np.ndarray:
        """The outcomes, as PyMC has them."""

    def to_variables(self, values: np.ndarray) -> NamedDraws:
        """PyMC's variables, from values as (..., parameter)."""

    def log_prior(self, values: np.ndarray) -> np.ndarray:
        """The log density of the top-level priors, up to a constant."""


class Draws(ABC):
    """A posterior that can say what each draw predicts, for the fitted rows or for a table's.

    The quantities are ``"logp"`` (of one copy of the row), ``"mean"``, ``"variance"``, ``"random"``
    and ``"completed"``: the observed outcome, with a draw in place of any censored value.
    ``"held_out_logp"`` gives the same mean likelihood as ``"logp"``, with less noise: a refit may
    average over whatever none of its rows informs.

    A subclass is a frozen dataclass, whose `values` are (chain, draw, parameter).
    """

    problem: BoundModel
    values: np.ndarray

    @cached_property
    @abstractmethod
    def outcome(self) -> Outcome:
        """What it predicts, and from which columns."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood | None:
        """None if the outcome has no family of ours."""

    @property
    @abstractmethod
    def refitter(self) -> "Refitter | None":
        """None if the model cannot be fitted again."""

    @abstractmethod
    def for_groups(self, groups: str, kept: Collection[str] = ()) -> Self:
        """With this choice of group effects, except for the groupings by the columns `kept`."""

    @abstractmethod
    def rows(self, data: Any, purpose: Purpose = "prediction", only: str | None = None) -> Rows:
        """The rows of a table, or for None the fitted rows. `only` names one parameter."""

    @abstractmethod
    def arguments(self, positions: np.ndarray, seed: int = 0) -> Arguments:
        """The arguments of `likelihood` for some of the fitted rows."""

    @abstractmethod
    def evaluator(
        self, rows: Rows, chosen: np.ndarray, quantities: Sequence[Quantity], seed: int
    ) -> BatchEvaluator:
        """For the rows at the positions `chosen`. Several threads may call the result at once."""

    def jointly(self, frames: Iterable[pd.DataFrame]) -> Self:
        """Draws that predict each of these tables with the same draw of any unseen level."""
        return self

    def new_groups(self, rows: Rows) -> Mapping[str, Sequence[str]]:
        """By grouping, the levels that the rows name and the fit never saw."""
        return rows.new_levels

    @property
    def tied_columns(self) -> set[str]:
        """Columns that can be predicted only in their fitted combinations."""
        return set()

    @property
    def offset_keys(self) -> list[str]:
        """The arrays of its rows that are known to hold offsets."""
        return []

    def logp_of_predictors(self) -> np.ndarray | float:
        """In each draw, the log likelihood of what was seen of any predictors that have a model."""
        return 0.0

    @cached_property
    def flat(self) -> np.ndarray:
        """The draws as (draw, parameter)."""
        return self.values.reshape(-1, self.values.shape[-1])

    def thinned(self, draws: int | None) -> Self:
        """With this many draws in all."""
        if draws is None:
            return self
        return replace(self, values=thin(self.values, draws))  # type: ignore[type-var]

    def map[R](
        self,
        function: Callable[..., R],
        quantities: Sequence[Quantity],
        positions: np.ndarray | None = None,
        seed: int = 0,
    ) -> Iterator[R]:
        """`map_rows`, for the fitted rows."""
        return self.map_rows(self.rows(None), function, quantities, positions, seed)

    def map_rows[R](
        self,
        rows: Rows,
        function: Callable[..., R],
        quantities: Sequence[Quantity],
        positions: np.ndarray | None = None,
        seed: int = 0,
    ) -> Iterator[R]:
        """Call ``function(where, *arrays)`` on each batch of rows, as (draw, row, ...).

        `where` is the batch's slice of `positions`, which are all the rows by default.
        """
        chosen = np.arange(rows.size) if positions is None else positions
        evaluate = self.evaluator(rows, chosen, quantities, seed)

        def run(numbered: tuple[int, slice]) -> R:
            number, where = numbered
            return function(where, *evaluate(where, number))

        slices = batches(len(chosen), len(self.flat) * self.outcome.width)
        return map_in_order(run, list(enumerate(slices)))

    def array(self, rows: Rows, quantity: Quantity, seed: int = 0) -> np.ndarray:
        """A quantity for all of some rows, as (draw, row, ...)."""
        return gather(self.map_rows(rows, keep_batch, [quantity], seed=seed), rows.size)

    def labelled(
        self, rows: Rows, quantity: str, seed: int = 0, name: str | None = None
    ) -> xr.DataArray:
        """A quantity as a (chain, draw, obs) array. A log likelihood includes its row's weight."""
        if quantity == "mean":
            self.outcome.require_mean()
        flat = self.array(rows, quantity, seed)
        if quantity == "logp":
            flat *= rows.weights
        elif quantity == "random" and not self.outcome.has_mean:  # The model does not say when.
            flat[flat > self.outcome.span[1]] = np.inf
        result = labelled(self, flat, name, decode=quantity == "random")
        if new := self.new_groups(rows):
            treatment = "integrated over" if quantity == "logp" else "drawn from"
            listed = "; ".join(f"{group}: {', '.join(levels)}" for group, levels in new.items())
            result.attrs["new_groups"] = (
                f"Effects {treatment} the population for the unseen groups {listed}"
            )
        return result

    def identical_rows(self) -> np.ndarray:
        """A number for each row, which rows share if every quantity is the same for them."""
        return self.rows(None).distinct()[1]

    def efficiency(self) -> float:
        """The mean ESS per draw over the model's variables, as ArviZ's LOO takes it."""
        chains, draws = self.values.shape[:2]
        if chains == 1:
            return 1.0
        variables = (x for _, x in self.problem.to_variables(self.values).values())
        columns = [x.reshape(chains, draws, -1) for x in variables]
        # A few hundred of the groups' effects tell the mean as well as all of them.
        step = 1 + sum(x.shape[-1] for x in columns) // 500
        ess = mean_ess(np.concatenate([x[..., ::step] for x in columns], axis=-1))
        return float(np.nanmean(ess)) / (chains * draws)


class Refit(NamedTuple):
    """Draws that still answer for every row, and the names of what only the prior informs."""

    draws: Draws
    mixing: Mixing
    uninformed: Sequence[str] = ()


# From the power of each row's likelihood, the settings and a seed. It goes to other processes.
type Refitter = Callable[[np.ndarray, Settings, list[int]], Refit]


def count_of(draws: Draws) -> int:
    """The number of draws in all."""
    return draws.values.shape[0] * draws.values.shape[1]


def at_most[D: Draws](draws: D, count: float) -> D:
    """Thinned, if there are more."""
    return draws.thinned(int(count)) if count < count_of(draws) else draws


def thin(values: np.ndarray, draws: int | None) -> np.ndarray:
    """This many of the (chain, draw) entries, evenly spaced; one chain if they cannot be shared."""
    if draws is None:
        return values
    require_count("draws", draws)
    if draws > (total := values.shape[0] * values.shape[1]):
        raise ModelError(f"draws={draws} is more than the fit's {total}.")
    chains = values.reshape(1, total, *values.shape[2:]) if draws % len(values) else values
    return chains[:, np.linspace(0, chains.shape[1] - 1, draws // len(chains)).round().astype(int)]


def batches(count: int, cells_in_each: int, most_cells: int | None = None) -> list[slice]:
    """Slices of some rows or draws. By default each fits in the processor's cache."""
    size = max(1, (most_cells or BATCH_CELLS) // cells_in_each)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def keep_batch(where: slice, array: np.ndarray) -> tuple[slice, np.ndarray]:
    """The function to map, for `gather`."""
    return where, array


def gather(results: Iterable[tuple[slice, np.ndarray]], n_rows: int) -> np.ndarray:
    """Batches as one array of (draw, row, ...), if there is the memory for it."""
    whole = np.empty(0)
    for where, batch in results:
        if not where.start:
            shape = (len(batch), n_rows, *batch.shape[2:])
            what = f"{shape[0]:,} draws of {n_rows:,} rows"
            require_memory(
                int(np.prod(shape)), what, "Ask for fewer with draws=, or pass fewer rows."
            )
            whole = np.empty(shape, batch.dtype)
        whole[:, where] = batch
    return whole


def array_of(
    draws: Draws, quantity: str, positions: np.ndarray | None = None, seed: int = 0
) -> np.ndarray:
    """A quantity for some of the fitted rows, as (draw, row, ...)."""
    n_rows = len(draws.outcome) if positions is None else len(positions)
    return gather(draws.map(keep_batch, [quantity], positions, seed), n_rows)


def labelled(
    draws: Draws, flat: np.ndarray, name: str | None = None, *, decode: bool = False
) -> xr.DataArray:
    """An array of (draw, row, ...) as (chain, draw, obs, ...)."""
    outcome = draws.outcome
    if decode and outcome.support.labels:
        itemsize = outcome.decode(np.zeros(1)).itemsize
        require_memory(flat.size * itemsize // 8, "The labels", "Ask for fewer with draws=.")
        flat = outcome.decode(flat)
    chains, length = draws.values.shape[:2]
    coords: dict[str, Any] = {
        "chain": range(chains),
        "draw": range(length),
        "obs": range(flat.shape[1]),
    }
    if flat.ndim == 3 and outcome.label_dim:
        coords[outcome.label_dim] = list(outcome.labels)
    values = flat.reshape(chains, length, *flat.shape[1:])
    return xr.DataArray(values, coords, list(coords), name or outcome.name)
