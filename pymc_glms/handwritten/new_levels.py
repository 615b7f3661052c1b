"""Entries that a free variable gains from new rows, in the forms where they can be drawn.

A variable may grow along one axis, if its entries are independent draws from a population that the
model learns, or are one multivariate normal whose entries covary. Nothing else may grow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pytensor.graph import ancestors
from pytensor.tensor.random.op import RandomVariable

from pymc_glms._support.lazy import Tensor
from pymc_glms.errors import DataError, first_few
from pymc_glms.handwritten.priors import is_constrained, is_population
from pymc_glms.handwritten.snapshot import Snapshot
from pymc_glms.handwritten.tensors import (
    CHUNK_CELLS,
    ByDraw,
    InputDraws,
    is_data,
    some_draws,
    value_of,
)
from pymc_glms.handwritten.translation import kind_of
from pymc_glms.posterior.draws import batches

# Added to the diagonal of a conditional covariance, as a share of the prior variance.
JITTER = 1e-10


@dataclass(frozen=True)
class NewLevels:
    """One variable that is longer, along one axis, in the model of the fitted and new rows.

    Attributes
    ----------
    fitted, labels
        The positions of the fitted entries along that `axis`, and the labels of the others.
    prior, parameters
        The variable, and its distribution's parameters as functions of the other variables.
    """

    shape: tuple[int, ...]
    axis: int
    fitted: np.ndarray
    labels: list[str]
    prior: Tensor
    parameters: Sequence[Tensor] = ()

    @property
    def is_joint(self) -> bool:
        """Whether the entries along the axis are one multivariate draw."""
        return self.axis >= len(self.shape) - self.prior.owner.op.ndim_supp

    @property
    def noise_shape(self) -> tuple[int, ...]:
        """Of the new entries, which `from_noise` makes from as many standard normals."""
        return (*self.shape[: self.axis], len(self.labels), *self.shape[self.axis + 1 :])

    def draw(self, inputs: InputDraws, fitted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The whole variable, from draws of its fitted entries and of the variables before it."""
        op, count = self.prior.owner.op, len(fitted)
        if self.is_joint or kind_of(self.prior) == "NormalRV":
            # The entries come first, so that a longer walk goes on from a shorter one's steps.
            others = np.delete(self.shape, self.axis)
            noise = rng.standard_normal((len(self.labels), count, *others))
            return self.from_noise(inputs, fitted, np.moveaxis(noise, 0, self.axis + 1))
        size = (count, *self.shape[: len(self.shape) - op.ndim_supp])
        return self._around(fitted, op.rng_fn(rng, *self._parameters(inputs), size)[self._new])

    def from_noise(self, inputs: InputDraws, fitted: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The same for a normal variable. Any other gets a fingerprint of its parameters."""
        if self.is_joint:
            chunks = batches(len(fitted), self.shape[-1] ** 2, CHUNK_CELLS)
            parts = [self._conditional(some_draws(inputs, x), fitted[x], noise[x]) for x in chunks]
            return self._around(fitted, np.concatenate(parts))
        parameters, shape = self._parameters(inputs), (len(fitted), *self.shape)
        if kind_of(self.prior) == "NormalRV":
            mean, sd = (np.broadcast_to(x, shape)[self._new] for x in parameters)
            return self._around(fitted, mean + sd * noise)
        n_batch = len(shape) - self.prior.owner.op.ndim_supp
        total = sum(
            k * x.reshape(*x.shape[:n_batch], -1).sum(-1) for k, x in enumerate(parameters, 1)
        )
        mark = np.expand_dims(0.5 + np.sin(total) / 4, tuple(range(n_batch, len(shape))))
        return self._around(fitted, np.broadcast_to(mark, shape)[self._new])

    def _conditional(self, inputs: InputDraws, fitted: np.ndarray, noise: np.ndarray) -> np.ndarray:
        (mean, cov), old, new = self._parameters(inputs), self.fitted, self._new[-1]
        mean = np.broadcast_to(mean, (*mean.shape[:-1], self.shape[-1]))
        across, own = cov[..., old[:, None], new], cov[..., new[:, None], new]
        weights = np.linalg.solve(cov[..., old[:, None], old], across).swapaxes(-1, -2)
        factor = np.linalg.cholesky(own * (1 + JITTER * np.eye(len(new))) - weights @ across)
        shift = weights @ (fitted - mean[..., old])[..., None] + factor @ noise[..., None]
        return mean[..., new] + shift[..., 0]

    @cached_property
    def _parameters(self) -> ByDraw:
        roots = [x for x in ancestors(self.parameters) if x.owner is None and not is_data(x)]
        return ByDraw(self.parameters, roots)

    @cached_property
    def _new(self) -> tuple[Any, ...]:
        """The index of the new entries, in an array of (draw, ...)."""
        positions = np.setdiff1d(range(self.shape[self.axis]), self.fitted)
        return (*[slice(None)] * (self.axis + 1), positions)

    def _around(self, fitted: np.ndarray, new: np.ndarray) -> np.ndarray:
        whole = np.empty((len(fitted), *self.shape), fitted.dtype)
        whole[(*self._new[:-1], self.fitted)], whole[self._new] = fitted, new
        return whole


def find_new_levels(
    variable: Tensor, model: Any, snapshots: tuple[Snapshot, Snapshot], shapes: Sequence[Any]
) -> NewLevels:
    """From the fitted and the joint snapshot, and the variable's shape in each."""
    (fitted, joint), (old, new), name = snapshots, shapes, variable.name
    axes = [axis for axis, sizes in enumerate(zip(old, new, strict=False)) if sizes[0] != sizes[1]]
    axis = axes[0] if axes else 0
    known = fitted.labels_along(name, axis) or tuple(range(old[axis]))
    labels = joint.labels_along(name, axis) or tuple(range(new[axis]))
    positions = np.arange(len(known))
    if labels[: len(known)] != known and set(known) <= set(labels):
        index = {label: at for at, label in enumerate(labels)}
        positions = np.array([index[label] for label in known])
    # A new entry that the rows do not name has borrowed a fitted label, and goes by its position.
    taken, fresh = set(known), np.setdiff1d(range(len(labels)), positions)
    added = [str(at if labels[at] in taken else labels[at]) for at in fresh]
    levels = NewLevels(new, axis, positions, added, joint.priors[name])
    grows = len(axes) == 1 and new[axis] > old[axis]
    if not grows or is_constrained(model, variable) or not _can_be_drawn(name, levels, joint):
        raise DataError(
            f"These rows need entries of {name!r} that were not fitted ({first_few(added)}), and "
            "the model has no population to draw them from. Use only levels that the fitted rows "
            "have. New groups need a prior such as pm.Normal(name, mean, sd) with a fitted sd, and "
            "a random walk can go on if it is written as (sd * z).cumsum()."
        )
    return levels


def _can_be_drawn(name: str, levels: NewLevels, joint: Snapshot) -> bool:
    node = levels.prior.owner
    is_in_a_term = joint.inputs[name] in set(ancestors(list(joint.terms.values())))
    if is_in_a_term or not isinstance(node.op, RandomVariable):
        return False
    if not levels.is_joint:
        return is_population(joint, name)
    if kind_of(levels.prior) != "MvNormalRV":
        return False
    cov = node.op.dist_params(node)[1]
    return not is_data(cov) or bool(np.triu(value_of(cov), 1).any())
