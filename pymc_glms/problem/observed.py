"""The observed variable of a built model whose rows are weighted, censored or truncated."""

from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_glms._support.lazy import Tensor
from pymc_glms.families import Value
from pymc_glms.problem.bounded import draw_within
from pymc_glms.problem.likelihood import Likelihood, in_use, kinds_of_rows
from pymc_glms.problem.problem import Problem


class ObservedByRow:
    """Its inputs are the family's arguments, and the arrays of ``design/by_row.py``."""

    def __init__(
        self, problem: Problem, arguments: dict[str, Any], by_row: dict[str, Tensor]
    ) -> None:
        links = {name: x.link for name, x in arguments.items() if isinstance(x, Value)}
        self.family, self.rows = problem.family, problem.rows
        self.likelihood = Likelihood(problem.family, links)
        inputs = {name: getattr(x, "eta", x) for name, x in arguments.items()} | by_row
        self.inputs = dict(inputs)
        if "weight" in inputs and problem.rows["y"].ndim == 2 and not self.family.support.joint:
            self.inputs["weight"] = inputs["weight"][:, None]

    def variable(self, name: str, observed: Tensor, dims: tuple[str, ...]) -> Tensor:
        """Add it to the enclosing model."""
        # No graph of a fixed size can draw from far out in a tail, so truncation needs NumPy.
        draws = {"random": self._truncated} if "floor" in self.inputs else {"dist": self._random}
        return pm.CustomDist(
            name,
            *self.inputs.values(),
            logp=self._logp,
            signature=self.family.signature(self.inputs),
            dtype=observed.dtype,
            class_name=self.family.name,
            observed=observed,
            dims=dims,
            **draws,
        )

    def _named(self, inputs: Any) -> dict[str, Any]:
        return dict(zip(self.inputs, inputs, strict=True))

    def _logp(self, y: Tensor, *inputs: Tensor) -> Tensor:
        named, total = self._named(inputs) | {"y": y.astype("float64")}, 0.0
        used = in_use(named)
        given = {name: named[name] for name in self.likelihood.inputs if name in named}
        for _, keys in kinds_of_rows(self.rows.arrays):
            is_kind = reduce(and_, (x if key in keys else ~x for key, x in used.items()), np.True_)
            own = {key: pt.switch(is_kind, named[key], self._stand_in(key)) for key in keys}
            total += pt.switch(is_kind, self.likelihood.row_logp(given | own), 0.0)
        return named.get("weight", 1.0) * total

    def _stand_in(self, key: str) -> float:
        """Every branch is evaluated in every row, so other kinds get possible values."""
        lower, upper = (0.0, 1.0) if self.family.support.discrete else (0.25, 0.75)
        return {"high": upper, "ceiling": upper, "tied_since": 0.0}.get(key, lower)

    def _random(self, *inputs: Tensor) -> Tensor:
        arguments = self.likelihood.wrap(self._named(inputs[:-1]))
        return self.family.random_outcomes(arguments, size=inputs[-1])

    def _truncated(self, *inputs: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        named = self._named(inputs)
        cores = {k: np.shape(x)[-1:] if k in self.family.vectors else () for k, x in named.items()}
        batches = (np.shape(x)[: np.ndim(x) - len(cores[k])] for k, x in named.items())
        shape = np.broadcast_shapes(() if size is None else tuple(size), *batches)
        flat = {
            k: np.broadcast_to(x, shape + cores[k]).reshape(1, -1, *cores[k])
            for k, x in named.items()
        }
        seed = int(rng.integers(2**63))
        drawn = self.likelihood.random(flat, seed)
        inside = draw_within(
            self.likelihood, flat, drawn, flat["floor"], flat["ceiling"], [seed, 1]
        )
        return inside.reshape(shape)
