"""The arrays that a model was built from, so that two builds of one function can be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pytensor.graph import ancestors

from pymc_glms.design.rows import distinct_rows
from pymc_glms.handwritten.observed import parameters_of
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import data_in, is_lookup, outside_tables, same_numbers

# Where an array is: "prediction", "trials", "outcome", "priors" or "terms", and its number there.
# A column of a matrix adds its own number. Every build of a function has the same keys.
type ArrayKey = tuple[str, int] | tuple[str, int, int]


@dataclass(frozen=True)
class ModelData:
    """The data of a graph, as it is where it meets a parameter.

    Attributes
    ----------
    by_row
        The arrays that the rows read directly, and not through a lookup or a prior.
    indices
        Those that pick entries of another, as ``g`` does in ``a[g]`` or in ``one_hot(g) @ a``.
    """

    n_rows: int
    arrays: dict[ArrayKey, np.ndarray]
    by_row: frozenset[ArrayKey]
    indices: dict[ArrayKey, np.ndarray]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "ModelData":
        """Of a snapshot's likelihood and priors."""
        observed = snapshot.observed
        trials = [observed.arguments["trials"]] if "trials" in observed.arrays else []
        parts = {
            "prediction": [x for x in observed.parameters if x not in trials],
            "trials": trials,
            "outcome": list(observed.data.values()),
            "priors": parameters_of(snapshot.priors.values()),
            "terms": list(snapshot.terms.values()),
        }
        arrays: dict[ArrayKey, np.ndarray] = {}
        by_row, indices = set[ArrayKey](), dict[ArrayKey, np.ndarray]()
        for part, tensors in parts.items():
            direct = outside_tables(tensors) if part not in ("priors", "terms") else set()
            positions = {x for y in ancestors(tensors) if is_lookup(y) for x in y.owner.inputs[1:]}
            for number, (tensor, array) in enumerate(data_in(tensors).items()):
                arrays[key := (part, number)] = array
                if tensor in direct and snapshot.n_rows in array.shape:
                    by_row.add(key)
                if tensor in positions and array.size > 1:
                    indices[key] = array
                elif part == "prediction" and _is_one_hot(array):
                    indices[key] = array.argmax(axis=1)
        return cls(snapshot.n_rows, arrays, frozenset(by_row), indices)

    @cached_property
    def vectors(self) -> dict[ArrayKey, np.ndarray]:
        """The values by row that go into a prediction: vectors, and the columns of matrices."""
        found: dict[ArrayKey, np.ndarray] = {}
        for key in sorted(key for key in self.by_row if key[0] == "prediction"):
            matrix = self._rows_first(self.arrays[key])
            if matrix.shape[1] != self.n_rows:  # That would be distances between the rows.
                found |= {(key[0], key[1], at): column for at, column in enumerate(matrix.T)}
        return found

    def changes(self, other: "ModelData") -> set[ArrayKey]:
        """The arrays, and the `vectors`, that differ in another build."""
        ours, theirs = self.arrays | self.vectors, other.arrays | other.vectors
        shared = ours.keys() & theirs.keys()
        return (ours.keys() ^ theirs.keys()) | {
            key for key in shared if not same_numbers(ours[key], theirs[key])
        }

    def keeps_terms(self, joint: "ModelData") -> bool:
        """Whether more rows leave any potential's arrays by level as they were."""
        changed = (key for key in self.changes(joint) & self.arrays.keys() if key[0] == "terms")
        return not any(
            self.arrays[key].size > 1
            and self.arrays[key].shape == np.shape(joint.arrays.get(key, 0))
            for key in changed
        )

    def not_shuffled(self, shuffled: "ModelData", order: np.ndarray) -> set[ArrayKey]:
        """The arrays that do not follow, where the table's rows are put in another `order`.

        Levels may be numbered as they appear, so codes may be renamed, and an array with an entry
        for each level may come in any order.
        """

        def follows(key: ArrayKey, before: np.ndarray, after: np.ndarray | None) -> bool:
            if after is None or before.shape != after.shape:
                return False
            if key not in self.by_row:
                is_alike = same_numbers(np.sort(before, axis=None), np.sort(after, axis=None))
                return is_alike or key in self.indices or before.size == 1
            moved = before
            for axis in np.flatnonzero(np.array(before.shape) == self.n_rows):
                if same_numbers(moved := moved.take(order, axis), after):
                    return True
            is_code = np.array_equal(before, before.round()) and 0 <= before.min() <= 1
            old, new = (
                distinct_rows([self._rows_first(x)], self.n_rows)[1] for x in (before, after)
            )
            return is_code and np.array_equal(pd.factorize(old[order])[0], new)

        return {k for k, x in self.arrays.items() if not follows(k, x, shuffled.arrays.get(k))}

    def _rows_first(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, array.shape.index(self.n_rows), 0).reshape(self.n_rows, -1)


def _is_one_hot(array: np.ndarray) -> bool:
    is_binary = array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all()
    return bool(is_binary and (array.sum(axis=1) == 1).all())
