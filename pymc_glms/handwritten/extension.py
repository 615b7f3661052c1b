"""A hand-written model, built again on the fitted rows with some new ones below them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import ModelError
from pymc_glms.handwritten.columns import run_build
from pymc_glms.handwritten.holding import held
from pymc_glms.handwritten.new_levels import NewLevels, find_new_levels
from pymc_glms.handwritten.observed import Observed
from pymc_glms.handwritten.priors import is_hierarchical, prior_parameters
from pymc_glms.handwritten.recipe import Recipe
from pymc_glms.handwritten.snapshot import Snapshot, shapes_of, take_snapshot
from pymc_glms.handwritten.tensors import ByDraw, InputDraws, NamedArrays, same_numbers

# The step, in sds of a new entry, over which a prediction's slope is taken.
STEP = 1e-4


@dataclass(frozen=True)
class Extension:
    """The joint model, in which whatever has no rows is held as it was fitted.

    Attributes
    ----------
    priors
        The parameters of each prior that is hierarchical, or that has `new_levels`.
    """

    fitted: Snapshot
    joint: Snapshot
    observed: Observed
    priors: dict[str, list[Tensor]]
    new_levels: dict[str, NewLevels]

    @classmethod
    def of(cls, recipe: Recipe, frame: pd.DataFrame, draws: NamedArrays) -> "Extension":
        """`draws` show the shapes of the graph's steps."""
        model, fitted = run_build(recipe.build, frame), recipe.snapshot
        joint, shapes = take_snapshot(model), shapes_of(model)
        if list(shapes) != list(recipe.shapes) or joint.n_rows != len(frame):
            raise ModelError(
                "With these rows, build makes other variables than those that were fitted."
            )
        levels = {
            name: find_new_levels(model[name], model, (fitted, joint), (recipe.shapes[name], shape))
            for name, shape in shapes.items()
            if shape != recipe.shapes[name]
        }
        point = {tensor: x[0, ...] for tensor, x in fitted.inputs_from(draws).items()}
        for name, tensor in joint.inputs.items():
            point[tensor] = np.resize(point[fitted.inputs[name]], shapes[name])
        names = [name for name in shapes if name in levels or is_hierarchical(fitted, name)]
        before, after = ({x: prior_parameters(y, x) for x in names} for y in (fitted, joint))
        tensors = zip(fitted.observed.tensors, joint.observed.tensors, strict=True)
        pairs = [(old, new, False) for old, new in tensors]
        pairs += [(*x, True) for name in names for x in zip(before[name], after[name], strict=True)]
        with graphs.building():
            copies = iter(held(pairs, point, (fitted.n_rows, joint.n_rows)))
        observed = joint.observed.with_tensors([next(copies) for _ in joint.observed.tensors])
        priors = {name: [next(copies) for _ in after[name]] for name in names}
        levels = {name: replace(x, parameters=priors[name]) for name, x in levels.items()}
        return cls(fitted, joint, observed, priors, levels)

    def inputs_from(self, draws: NamedArrays, rng: np.random.Generator) -> InputDraws:
        """For both graphs, from the free variables' draws and with a draw of the new levels."""
        inputs = dict(self.fitted.inputs_from(draws))
        for (name, tensor), own in zip(
            self.joint.inputs.items(), rng.spawn(len(self.joint.inputs)), strict=True
        ):
            inputs[tensor] = inputs[self.fitted.inputs[name]]
            if name in self.new_levels:
                inputs[tensor] = self.new_levels[name].draw(inputs, inputs[tensor], own)
        return inputs

    def keeps_fitted_model(self, draws: NamedArrays, with_outcome: bool) -> bool:
        """Whether the fitted rows' distributions, and their levels' priors, are as they were."""
        inputs = self.inputs_from(draws, np.random.default_rng(0))

        def is_kept(old: Sequence[Tensor], new: Sequence[Tensor], positions: np.ndarray) -> bool:
            values = ByDraw([*old, *new], inputs)(inputs)
            return len(old) == len(new) and all(
                same_numbers(x, _fitted_part(y, x.shape, positions))
                for x, y in zip(values[: len(old)], values[len(old) :], strict=True)
            )

        old, new = (
            [*x.parameters, *(x.data.values() if with_outcome else ())]
            for x in (self.fitted.observed, self.observed)
        )
        entries = {name: x.fitted for name, x in self.new_levels.items()}
        return is_kept(old, new, np.arange(self.fitted.n_rows)) and all(
            is_kept(prior_parameters(self.fitted, name), tensors, entries.get(name, np.arange(0)))
            for name, tensors in self.priors.items()
        )

    def moments(self, draws: NamedArrays, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd, over the new levels, of the parameters of the last `count` rows.

        They are given the first draw, and to first order: each new entry takes a step in turn.
        """
        sizes = {name: math.prod(x.noise_shape) for name, x in self.new_levels.items()}
        steps, start = STEP * np.eye(1 + sum(sizes.values()), k=-1), 0
        repeated = {name: np.repeat(x[:1], len(steps), axis=0) for name, x in draws.items()}
        inputs = dict(self.fitted.inputs_from(repeated))
        for name, tensor in self.joint.inputs.items():
            inputs[tensor] = inputs[self.fitted.inputs[name]]
            if levels := self.new_levels.get(name):
                noise = steps[:, start : (start := start + sizes[name])]
                noise = noise.reshape(len(steps), *levels.noise_shape)
                inputs[tensor] = levels.from_noise(inputs, inputs[tensor], noise)
        found = ByDraw(self.observed.parameters, inputs).in_chunks(inputs, self.joint.n_rows)
        own = [x[:, -count:] for x in found if x.shape[1:2] == (self.joint.n_rows,)]
        values = np.hstack([np.zeros((len(steps), 0)), *(x.reshape(len(x), -1) for x in own)])
        with np.errstate(invalid="ignore"):  # A bound may be infinite.
            return values[0], np.linalg.norm(values - values[0], axis=0) / STEP


def _fitted_part(array: np.ndarray, shape: tuple[int, ...], positions: np.ndarray) -> np.ndarray:
    for axis, (size, wanted) in enumerate(zip(array.shape, shape, strict=False)):
        if size > wanted == len(positions):
            array = array.take(positions, axis)
    return array
