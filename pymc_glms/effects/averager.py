"""Averages over a table's rows, within cells, made a batch of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support.listed import as_list, is_one_value
from pymc_glms._support.memory import require_memory
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.table import Table, as_frame
from pymc_glms.effects.roles import roles_of
from pymc_glms.errors import DataError, ModelError, require_choice
from pymc_glms.posterior.draws import Draws, count_of

type Setting = dict[str, Any]


@dataclass(frozen=True)
class Bootstrap:
    """The Bayesian bootstrap (Rubin 1981), for the chance of which units a survey sampled.

    Attributes
    ----------
    units, counts
        Each row's sampling unit; and for each unit, how many independent ones it sums.
    """

    units: np.ndarray
    counts: np.ndarray
    seed: int

    def factors(self, rows: np.ndarray, draws: int) -> np.ndarray:
        """For some rows' weights, as (draw, row). A unit's are the same in any batch or call."""
        units, inverse = np.unique(self.units[rows], return_inverse=True)
        drawn = [
            np.random.default_rng([self.seed, 8, unit]).gamma(count, 1 / count, draws)
            for unit, count in zip(units, self.counts[units], strict=True)
        ]
        return np.array(drawn)[inverse].T


class BatchSums(NamedTuple):
    """The cells that a batch of rows falls in, with its weighted sums and its weights there."""

    cells: np.ndarray
    sums: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class CellMeans:
    """Weighted means within cells, in which one row stands for all those identical to it.

    Attributes
    ----------
    rows, cells, weights
        The rows' positions in the table, cell after cell; their cells; and their weights.
    count
        The number of cells.
    scales
        What each row's value is multiplied by.
    bootstrap
        For a survey, whose weights differ from draw to draw.
    """

    rows: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    count: int
    scales: np.ndarray | None = None
    bootstrap: Bootstrap | None = None

    def add_up(self, where: slice, values: np.ndarray) -> BatchSums:
        """For the values of a batch of `rows`, as (draw, row, ...)."""
        present, values = np.unique(self.cells[where]), np.atleast_3d(values)
        membership = (self.cells[where] == present[:, None]) * self.weights[where]
        factors = np.ones((1, values.shape[1], 1))
        if self.bootstrap is not None:
            factors = self.bootstrap.factors(self.rows[where], len(values))[..., None]
            values = values * factors
        scaled = membership if self.scales is None else membership * self.scales[where]
        # Curves and polynomials lie in memory as (time or term, draw, row), so this copies nothing.
        sums = np.tensordot(scaled, np.moveaxis(values, -1, 0), (1, 2)).swapaxes(1, 2)
        return BatchSums(present, sums, np.tensordot(membership, factors, (1, 1)))

    def means(self, batches: Iterable[BatchSums]) -> np.ndarray:
        """From the results of `add_up`, as (draw, cell, label). A cell with no weight has NaN."""
        totals: list[np.ndarray] = []
        for cells, *parts in batches:
            totals = totals or [np.zeros((self.count, *x.shape[1:])) for x in parts]
            for total, part in zip(totals, parts, strict=True):
                total[cells] += part
        sums, weights = totals
        return (sums / np.where(weights > 0, weights, np.nan)).swapaxes(0, 1)


class Averager:
    """The rows to average over, their weights, and the cells of `by` that they fall in."""

    def __init__(
        self,
        posterior: Draws,
        data: Any,
        at: Mapping[Any, Any] | None,
        by: Any,
        weights: Any,
        seed: int,
        quantity: str = "mean",
    ) -> None:
        self.roles = roles_of(posterior)
        self.posterior, self.seed, self.quantity = self.roles.posterior, seed, quantity
        self.table = self.roles.table if data is None else Table(as_frame(data))
        # Fitted rows that stand for other people are a survey. A table in `data` is a census.
        self.is_fitted, self.is_survey = data is None, data is None and weights is not None
        self.by = [str(name) for name in as_list(by)]
        self.hold(at, self.roles.settable)
        self.table.require_complete(self.by, "Every row needs a value to be placed.")
        factors = [self.table.factor(name).seen() for name in self.by]
        self.levels = {name: self.table.seen_levels(name) for name in self.by}
        self.shape = tuple(len(factor.levels) for factor in factors)
        self.count = count = int(np.prod(self.shape))
        cells = 2 * count * count_of(posterior) * posterior.outcome.width
        require_memory(
            cells, f"An average for each of {count:,} cells", "Name fewer columns in by=."
        )
        self.cells = np.zeros(len(self.table), dtype=int)
        if factors:
            self.cells += np.ravel_multi_index([factor.codes for factor in factors], self.shape)
        self.weight_column, self.weights = weights, self._weights(weights)

    def hold(self, at: Mapping[Any, Any] | None, settable: list[str]) -> None:
        """Set `at`, the values for each column, and `listed`, the columns that were given lists."""
        if at is not None and not isinstance(at, Mapping):
            raise ModelError(f"at must be a dict such as {{'age': [30, 60]}}, not {at!r}.")
        self.at: dict[str, list[Any]] = {}
        for name, given in (at or {}).items():
            require_choice("predictor in at=", str(name), settable)
            self.at[str(name)] = values = as_list(given)
            if not values or not all(map(is_one_value, values)):
                raise ModelError(
                    f"at= needs a value or a list of values for {name!r}, not {given!r}."
                )
        self.listed = [str(name) for name, given in (at or {}).items() if not is_one_value(given)]
        if repeated := [name for name in self.by if name in self.at or self.by.count(name) > 1]:
            raise ModelError(f"{repeated[0]!r} is named twice in at= and by=. Name it once.")

    def settings(self) -> Iterator[Setting]:
        """Each combination of the values in `at`."""
        return (dict(zip(self.at, values, strict=True)) for values in product(*self.at.values()))

    def frame(self, setting: Setting) -> pd.DataFrame:
        """The rows, with some columns set."""
        return self.table.assign(setting)

    def with_true_values(self, rows: Any, setting: Setting) -> Any:
        """Each row keeps its own uncertain ``mi(x)``, unless that is set to one value."""
        free = [x for x in self.roles.imputed if x not in setting or not is_one_value(setting[x])]
        return self.roles.with_true_values(rows, self.table, free)

    def average(self, setting: Setting, scale: np.ndarray | None = None) -> np.ndarray:
        """As (draw, cell, label), with each row's value times its `scale`."""
        name = self.quantity.partition(":")[2] or None
        rows = self.posterior.rows(self.frame(setting), "parameter" if name else "per trial", name)
        rows = self.with_true_values(rows, setting)
        cells = self.cell_means(rows.distinct()[1], scale)
        return cells.means(
            self.posterior.map_rows(rows, cells.add_up, [self.quantity], cells.rows, self.seed)
        )

    def cell_means(self, kinds: np.ndarray, scale: np.ndarray | None = None) -> CellMeans:
        """Rows with the same number in `kinds` are identical, so are evaluated once in a cell."""
        bootstrap = self._bootstrap() if self.is_survey else None
        if bootstrap:
            kinds = distinct_rows([kinds, bootstrap.units], len(kinds))[1]
        pairs = self.cells * len(kinds) + kinds
        _, rows, at = np.unique(pairs, return_index=True, return_inverse=True)
        weights = np.bincount(at, self.weights)
        if scale is not None:
            scale = np.bincount(at, self.weights * scale) / np.where(weights > 0, weights, 1.0)
        return CellMeans(rows, self.cells[rows], weights, self.count, scale, bootstrap)

    def labelled(
        self, results: list[np.ndarray], name: str, inner: tuple[str, list[Any]] | None = None
    ) -> xr.DataArray:
        """One result for each setting, each as (draw, cell, inner, label). `inner` names a dim."""
        outcome, (chains, length) = self.posterior.outcome, self.posterior.values.shape[:2]
        values = np.stack(results, axis=1)
        dims = [(x, self.at[x]) for x in self.listed] + list(self.levels.items())
        if inner:
            dims.append(inner)
        if values.shape[-1] > 1:
            dims.append((outcome.label_dim, list(outcome.labels)))
        coords: dict[str, Any] = {"chain": range(chains), "draw": range(length)}
        for dim, labels in dims:
            while dim in coords:
                dim += "_"
            coords[dim] = pd.Index(labels)
        notes = [self.roles.groups_heading, f"survey ({self.weight_column})" * self.is_survey]
        heading = "; ".join(filter(None, notes))
        values = values.reshape(tuple(map(len, coords.values())))
        return xr.DataArray(
            values, coords, list(coords), name, {"over": heading} if heading else {}
        )

    def _bootstrap(self) -> Bootstrap:
        table = self.table
        if self.roles.clusters:
            codes = [table.factor(name).codes for name in self.roles.clusters]
            first, units = distinct_rows(codes, len(table))
            return Bootstrap(units, np.ones(len(first)), self.seed)
        people = self._weights(None)
        return Bootstrap(np.arange(len(table)), np.where(people > 0, people, 1.0), self.seed)

    def _weights(self, name: Any) -> np.ndarray:
        table = self.table
        if name is None:
            return self.roles.weights(table) * self.roles.trials(table)
        if not pd.api.types.is_scalar(name):
            raise ModelError(
                "weights names a column of the data. Add the weights to it as a column."
            )
        table.require_complete([str(name)], "Every row needs a weight.")
        weights = table.numbers(str(name))
        if (weights < 0).any() or not weights.any():
            where = (
                f"negative in {table.rows(weights < 0)}" if weights.any() else "zero in every row"
            )
            raise DataError(f"The weights {name!r} are {where}. They must count people or units.")
        return weights
