"""What the sampler's program is made of: windows on a workspace, and steps that act on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from pymc_glms._support.lazy import Tensor, pt


@dataclass(frozen=True)
class Slot:
    """A window on the workspace. Its `gradient` is the log posterior's derivative in each entry."""

    start: int
    shape: tuple[int, ...]
    is_gradient: bool = False

    @property
    def size(self) -> int:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def gradient(self) -> "Slot":
        """The same window on the gradients."""
        return replace(self, is_gradient=True)

    def reshape(self, *shape: int) -> "Slot":
        """The same entries in another shape. With no shape, it is one number for a whole vector."""
        return replace(self, shape=shape)

    def __getitem__(self, index: int | slice) -> "Slot":
        inner = self.shape[1:]
        if isinstance(index, slice):
            first, last, _ = index.indices(self.shape[0])
            return replace(self, start=self.start + first, shape=(last - first,))
        return replace(self, start=self.start + index * math.prod(inner), shape=inner)

    def of(self, workspace: np.ndarray) -> np.ndarray:
        """Its entries in a workspace of shape (2, size), whose second row has the gradients."""
        row = workspace[int(self.is_gradient)]
        return row[self.start : self.start + self.size].reshape(self.shape)


class Input(NamedTuple):
    """What a graph must know of one of its inputs. Sizes are left to run time."""

    name: str
    ndim: int
    varies: bool


@dataclass(frozen=True)
class Graph:
    """A function of PyTensor variables that gives ``(log density, *outputs)``.

    Going ``"forward"``, its results are the outputs. Going ``"backward"``, it also takes the
    outputs' gradients, and its results are those of the inputs that vary. With no outputs it does
    ``"both"`` at once. `key`, if there is one, identifies the function without the cost of calling
    it. A `large` graph is compiled with the help of PyTensor's cache of single operations.
    """

    function: Callable[..., tuple[Any, ...]]
    inputs: tuple[Input, ...]
    output_ndims: tuple[int, ...]
    direction: Literal["forward", "backward", "both"]
    key: str | None = None
    large: bool = False

    def plain(self, *, scalar: bool = False) -> tuple[list[Tensor], list[Tensor]]:
        """The function's inputs and what it gives. With `scalar`, for one entry of each vector."""
        inputs = [_tensor(x.name, 0 if scalar else x.ndim) for x in self.inputs]
        named = {x.name: tensor for x, tensor in zip(self.inputs, inputs, strict=True)}
        return inputs, [pt.as_tensor(x).astype("float64") for x in self.function(**named)]

    def computation(self, *, scalar: bool = False) -> tuple[list[Tensor], list[Tensor]]:
        """The step's inputs; and its share of the log density, followed by its results."""
        inputs, (logp, *outputs) = self.plain(scalar=scalar)
        logp = logp.sum() if logp.ndim else logp
        if self.direction == "forward":
            return inputs, [logp, *outputs]
        varying = [tensor for x, tensor in zip(self.inputs, inputs, strict=True) if x.varies]
        seeds = [_tensor(f"seed{at}", output.ndim) for at, output in enumerate(outputs)]
        # By the chain rule, each output counts as much as the gradient that reached it.
        passed_on = sum((seed * x).sum() for seed, x in zip(seeds, outputs, strict=True))
        gradients = pt.grad(logp + passed_on, varying, disconnected_inputs="ignore")
        total = logp if self.direction == "both" else pt.constant(np.float64(0))
        return inputs + seeds, [total, *gradients]

    @property
    def n_results(self) -> int:
        """How many of the step's last arguments are added to."""
        if self.direction == "forward":
            return len(self.output_ndims)
        return sum(x.varies for x in self.inputs)


def _tensor(name: str, ndim: int) -> Tensor:
    return pt.tensor(name=name, shape=(None,) * ndim, dtype="float64")


class Step(NamedTuple):
    """One call. The routine is a `Graph`, or a plain function of arrays that Numba can compile.

    Either way it returns its share of the log density.
    """

    routine: Graph | Callable[..., float]
    arguments: tuple[Slot | np.ndarray, ...]
