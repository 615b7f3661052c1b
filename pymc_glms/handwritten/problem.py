"""A hand-written model's variables as one vector of named parameters, and back."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from pymc_glms.handwritten.priors import top_level_priors, total_logp
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import ByDraw, some_draws, value_of
from pymc_glms.parts.base import NamedDraws
from pymc_glms.parts.shared.names import Names

type Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class GraphProblem:
    """The `BoundModel` of a snapshot. `shapes` are of the variables that the vector holds."""

    snapshot: Snapshot
    shapes: Shapes

    @classmethod
    def of(
        cls, snapshot: Snapshot, free: Mapping[str, np.ndarray]
    ) -> tuple["GraphProblem", np.ndarray]:
        """With its values, from the draws of the free variables as (chain, draw, ...).

        The values hold the free variables, and then the deterministics that are not by row.
        """
        sampled = next(iter(free.values())).shape[:2]
        flat = {name: x.reshape(math.prod(sampled), *x.shape[2:]) for name, x in free.items()}
        inputs, tensors = snapshot.inputs_from(flat), snapshot.deterministics
        first = ByDraw(list(tensors.values()), inputs)(some_draws(inputs, slice(1)))
        # With a group for each row, only its dims tell an effect of each group from a row's mean.
        of_levels = {dim for name in free for dim in snapshot.dims.get(name, ())}
        of_levels -= {None, *snapshot.dims.get(snapshot.name, ())}
        kept = {
            name: tensors[name]
            for name, x in zip(tensors, first, strict=True)
            if snapshot.n_rows not in x.shape[1:] or of_levels & set(snapshot.dims.get(name, ()))
        }
        results = ByDraw(list(kept.values()), inputs).in_chunks(inputs, snapshot.n_rows)
        flat |= dict(zip(kept, results, strict=True))
        problem = cls(snapshot, {name: x.shape[1:] for name, x in flat.items()})
        return problem, joined(flat.values(), 1).reshape(*sampled, -1)

    @cached_property
    def observed(self) -> np.ndarray:
        return value_of(self.snapshot.observed.data["y"])

    @cached_property
    def names(self) -> Names:
        names = Names()
        names.response = self.snapshot.name
        names.response_dims = tuple(self._axes[names.response])
        names.coords = {dim: x for axes in self._axes.values() for dim, x in axes.items()}
        return names

    @property
    def parameter_names(self) -> list[str]:
        """Of each entry of the vector."""
        return [
            f"{name}[{','.join(map(str, cell))}]" if cell else name
            for name in self.shapes
            for cell in product(*self._axes[name].values())
        ]

    def to_variables(self, values: np.ndarray) -> NamedDraws:
        arrays = split(values.copy(), self.shapes)
        return {name: (tuple(self._axes[name]), x) for name, x in arrays.items()}

    def log_prior(self, values: np.ndarray) -> np.ndarray:
        draws = split(values.reshape(-1, values.shape[-1]), self.shapes)
        total = total_logp(self.snapshot, top_level_priors(self.snapshot), draws)
        return total.reshape(values.shape[:-1])

    @cached_property
    def _axes(self) -> dict[str, dict[str, list[Any]]]:
        """Each variable's dimensions and their labels, with ArviZ's names where it has none."""
        snapshot, found = self.snapshot, {}
        for name, shape in {**self.shapes, snapshot.name: self.observed.shape}.items():
            axes: dict[str, list[Any]] = {}
            for axis, size in enumerate(shape):
                dim, labels = f"{name}_dim_{axis}", snapshot.labels_along(name, axis) or ()
                if len(labels) != size:
                    labels = tuple(range(size))
                elif (own := snapshot.dims[name][axis]) and own not in axes:
                    dim = own
                # xarray would read tuples as a second dimension.
                axes[dim] = [str(x) if isinstance(x, tuple) else x for x in labels]
            found[name] = axes
        return found


def split(values: np.ndarray, shapes: Shapes) -> dict[str, np.ndarray]:
    """Arrays of these shapes, from the start of the last axis."""
    found, start = {}, 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        found[name], start = values[..., start:stop].reshape(values.shape[:-1] + shape), stop
    return found


def joined(arrays: Iterable[np.ndarray], n_leading: int) -> np.ndarray:
    """The inverse of `split`, for arrays that share some leading axes."""
    columns = [x.reshape(*x.shape[:n_leading], -1) for x in arrays]
    return np.concatenate(columns, axis=-1, dtype=float)
