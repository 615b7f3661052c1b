"""Row-by-row results for many draws, made a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_glms.design.rows import Rows
from pymc_glms.errors import DataError, ModelError, require_choice, require_count
from pymc_glms.graph.linear import family_arguments
from pymc_glms.graph.pointwise import evaluate
from pymc_glms.graph.problem import Problem
from pymc_glms.memory import require_memory
from pymc_glms.posterior.new_groups import marginal_log_likelihood, population_effects

BLOCK_CELLS = 100_000


def thin(values: np.ndarray, draws: int | None) -> np.ndarray:
    """This many of the (chain, draw) entries, evenly spaced; one chain if they cannot be shared."""
    if draws is None:
        return values
    require_count("draws", draws)
    if draws > (total := values.shape[0] * values.shape[1]):
        raise ModelError(f"draws={draws} is more than the fit's {total}.")
    chains = values.reshape(1, total, *values.shape[2:]) if draws % len(values) else values
    return chains[:, np.linspace(0, chains.shape[1] - 1, draws // len(chains)).round().astype(int)]


@dataclass(frozen=True)
class Posterior:
    """Draws as (chain, draw, parameter), with the model that they belong to."""

    problem: Problem
    values: np.ndarray

    @property
    def flat(self) -> np.ndarray:
        """The draws as (draw, parameter)."""
        return self.values.reshape(-1, self.values.shape[-1])

    def thinned(self, draws: int | None) -> "Posterior":
        """With this many draws in all."""
        return Posterior(self.problem, thin(self.values, draws))

    def rows(self, data: Any, **needs: Any) -> Rows:
        """The fitted rows, or those of new data."""
        return self.problem.rows if data is None else self.problem.design.encode(data, **needs)

    def blocks(
        self, rows: Rows, *quantities: str, seed: int = 0
    ) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """Each block of rows with its quantities as (draw, row) or (draw, row, category)."""
        problem, flat = self.problem, self.flat
        width = len(problem.design.response.labels) if self.label_dim else 1
        size = max(1, BLOCK_CELLS // (len(flat) * width))
        rng, new_effects = np.random.default_rng(seed), population_effects(flat, seed)
        for start in range(0, rows.size, size):
            where = slice(start, min(start + size, rows.size))
            block = rows.take(where)
            if quantities == ("logp",):
                yield where, [marginal_log_likelihood(problem, flat, block)]
                continue
            arguments = family_arguments(problem.layout, flat, block, new_effects)
            specification = problem.design.specification
            yield where, [evaluate(specification, name, arguments, rng) for name in quantities]

    def array(self, rows: Rows, quantity: str, seed: int = 0) -> np.ndarray:
        """A quantity for all the rows, as (draw, row, ...)."""
        result = np.empty(0)
        for where, (block,) in self.blocks(rows, quantity, seed=seed):
            if not where.start:
                shape = (len(block), rows.size, *block.shape[2:])
                what = f"{shape[0]:,} draws of {rows.size:,} rows"
                require_memory(
                    int(np.prod(shape)), what, "Ask for fewer with draws=, or pass fewer rows."
                )
                result = np.empty(shape, block.dtype)
            result[:, where] = block
        return result

    @property
    def label_dim(self) -> str | None:
        """The name of the last axis of E[y], where it has one."""
        family, response = self.problem.family, self.problem.design.response
        if family.support.categories or family.support.joint:
            return "category"
        return "response" if response.several else None

    def labelled(
        self, rows: Rows, quantity: str, seed: int = 0, name: str | None = None
    ) -> xr.DataArray:
        """A quantity as a (chain, draw, obs) array."""
        response = self.problem.design.response
        flat = self.array(rows, quantity, seed)
        if quantity == "random" and response.family.support.labels:
            itemsize = response.decode(np.zeros(1)).itemsize
            require_memory(flat.size * itemsize // 8, "The labels", "Ask for fewer with draws=.")
            flat = response.decode(flat)
        chains, draws = self.values.shape[:2]
        coords: dict[str, Any] = {
            "chain": range(chains),
            "draw": range(draws),
            "obs": range(rows.size),
        }
        if flat.ndim == 3 and self.label_dim:
            coords[self.label_dim] = list(response.labels)
        groups = (group for p in self.problem.layout.predictors.values() for group in p.groups)
        new = {g.name: rows.new_levels[g.key] for g in groups if g.key in rows.new_levels}
        attrs = {}
        if new:
            treatment = "integrated over" if quantity == "logp" else "drawn from"
            listed = "; ".join(f"{group}: {', '.join(levels)}" for group, levels in new.items())
            attrs["new_groups"] = (
                f"Effects {treatment} the population for the unseen groups {listed}"
            )
        values = flat.reshape(chains, draws, *flat.shape[1:])
        return xr.DataArray(values, coords, list(coords), name or response.name, attrs)

    def contrast(self, a: Any, b: Any, kind: str, seed: int) -> xr.DataArray:
        """E[y] at the rows of `a` against that at the rows of `b`, for one trial."""
        require_choice("contrast", kind, ("difference", "ratio", "odds_ratio"))
        family = self.problem.family
        if (
            kind == "odds_ratio"
            and family.parameters[0].domain != "unit"
            and not family.has_cutpoints
        ):
            raise ModelError(f"The mean of {family.name} is no probability. Use kind='ratio'.")
        tables = [self.problem.design.encode(data, trials=False) for data in (a, b)]
        sizes = [rows.size for rows in tables]
        if sizes[0] != sizes[1] and 1 not in sizes:
            raise DataError(f"A contrast pairs rows, but a has {sizes[0]} and b has {sizes[1]}.")
        first, second = (self.labelled(rows, "mean", seed, kind) for rows in tables)
        notes = dict.fromkeys(x.attrs["new_groups"] for x in (first, second) if x.attrs)
        x, y = first.to_numpy(), second.to_numpy()
        require_memory(2 * max(x.size, y.size), "The contrast", "Ask for fewer with draws=.")
        with np.errstate(divide="ignore", invalid="ignore"):
            if kind == "odds_ratio":
                x, y = x / (1 - x), y / (1 - y)
            result = (first if sizes[0] >= sizes[1] else second).copy(
                data=x - y if kind == "difference" else x / y
            )
        return result.assign_attrs(new_groups=". ".join(notes)) if notes else result
