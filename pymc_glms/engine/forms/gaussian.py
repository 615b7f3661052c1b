"""A Gaussian block, with its effects standardised given their covariance.

The sampler needs entries that are independent under the prior and, near the mode, under the
likelihood. Independent groups are so already. Other entries are first rotated to a basis in which
they are: ``u = basis @ w``.
"""

from itertools import groupby
from typing import Any

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.design.rows import distinct_rows
from pymc_glms.engine import loops, standardise, tabulated
from pymc_glms.engine.forms.correlations import covariance_factor
from pymc_glms.engine.program import Program, Summand, fast_form
from pymc_glms.engine.steps import Slot
from pymc_glms.parts.gaussian import GaussianBlock
from pymc_glms.parts.gaussian_process import GaussianProcess
from pymc_glms.parts.groups import GroupEffects
from pymc_glms.parts.levels import LevelEffects


@fast_form(GroupEffects)
@fast_form(GaussianProcess)
def level_effects(part: LevelEffects, program: Program) -> None:
    sds, rows = program.scalars(part.sds), program.rows
    evidence = Evidence(program, part, part.design_matrices(rows))
    if part.shape:
        program.scalars(part.shape)
        basis, table = tabulated.basis_and_table(program, part, evidence.products[0][0])
    elif part.covariance:
        factor = np.linalg.cholesky(part.among(part.separations, None))
        basis = evidence.diagonalising(factor)
    else:
        basis = None
    z, w = program.free(part.effects), evidence.rotate(basis)
    if part.shape:
        tabulated.add_steps(program, table, sds, evidence, z, w)
    elif part.cors:
        _add_correlated(program, part, sds, evidence, z, w)
    else:
        evidence.standardise(sds[0], z, w)
    evidence.add_summands(basis, w)
    if program.sort_key is None:
        program.sort_key = part.levels(rows)
    program.is_local[part.effects.at] = True


def add_independent(
    program: Program,
    part: GaussianBlock,
    scale: Slot,
    span: slice = slice(None),
    factors: tuple[Any, np.ndarray] | None = None,
) -> None:
    """Add a `span` of coefficients that are ``Normal(0, scale)``.

    With one scale for all, any rotation of them has the same prior. `factors` are a sparse matrix
    and a small one, whose product is their columns.
    """
    matrix, mixing = factors or (part.design_matrices(program.rows)[0][:, span], None)
    evidence = Evidence(program, part, [matrix], span, mixing)
    basis = None if scale.shape else evidence.diagonalising(np.eye(evidence.count))
    w = evidence.rotate(basis)
    evidence.standardise(scale, program.free(part.effects)[span], w)
    evidence.add_summands(basis, w)


class Evidence:
    """A normal approximation to what the data say of a block's effects, at the estimate.

    Attributes
    ----------
    products
        ``Z' W Z`` for each pair of effects, where ``W`` has the rows' curvatures.
    information, scores
        Once `rotate` has run: each entry's own share of that, as (effect, effect, entry); and a
        slot of the scores, which follow the predictors' earlier summands.
    sigma
        Both are to be divided by its square.
    """

    def __init__(
        self,
        program: Program,
        part: GaussianBlock,
        matrices: list[Any],
        span: slice = slice(None),
        mixing: np.ndarray | None = None,
    ) -> None:
        self.program, self.channels = program, part.channels
        self.matrices, self.mixing, self.effects = (
            matrices,
            mixing,
            program.value(part.effects)[span],
        )
        self.count = self.effects.size // len(matrices)
        program.is_standardised[part.effects.positions[span]] = True
        self.sigma, variance = standardise.sigma_to_follow(program, matrices)
        self._derivatives = {}
        for channel in dict.fromkeys(part.channels):
            slope, curvature = standardise.derivatives(program, channel)
            curvature = _discounted(program, part, channel, curvature)
            self._derivatives[channel] = variance * slope, variance * curvature
        pairs = zip(part.channels, matrices, strict=True)
        self._whitened = [standardise.whitened(program, *pair) for pair in pairs]
        effects = range(len(matrices))
        self.products = [[self._product(i, j) for j in effects] for i in effects]

    def _product(self, i: int, j: int) -> Any:
        """Effects in different predictors are taken to be measured apart."""
        curvature = self._derivatives[self.channels[i]][1] * (self.channels[i] == self.channels[j])
        product = self._whitened[i].T @ (sparse.diags_array(curvature) @ self._whitened[j])
        return product if self.mixing is None else self.mixing.T @ (product @ self.mixing)

    def diagonalising(self, factor: np.ndarray) -> np.ndarray:
        """The square root of ``factor @ factor.T`` whose columns the data measure separately."""
        return factor @ np.linalg.eigh(factor.T @ (self.products[0][0] @ factor))[1]

    def rotate(self, basis: np.ndarray | None) -> Slot:
        """Find `information` and `scores` for ``w``, and give the slot to write ``w`` to."""
        program, width = self.program, len(self.matrices)
        estimate = standardise.estimate_of(program, self.effects).reshape(width, self.count)
        self.information = np.empty((width, width, self.count))
        for i, j in np.ndindex(width, width):
            product = self.products[i][j]
            own = product.diagonal() if basis is None else (basis * (product @ basis)).sum(axis=0)
            self.information[i, j] = np.maximum(own, 0) if i == j else own
        columns = basis
        if basis is not None:
            estimate = np.linalg.solve(basis, estimate.T).T
            columns = basis if self.mixing is None else self.mixing @ basis
        self.scores = program.new(width * self.count)
        for at, (channel, matrix) in enumerate(zip(self.channels, self._whitened, strict=True)):
            slope, curvature = self._derivatives[channel]
            score = slope @ matrix if columns is None else slope @ matrix @ columns
            score = score + (self.information[at] * estimate).sum(axis=0)
            target = self._of_effects(self.scores, at)
            standardise.add_scores(program, channel, matrix, curvature, score, target, columns)
        return self.effects if basis is None else program.new(self.effects.size)

    def standardise(self, scale: Slot, z: Slot, w: Slot) -> None:
        """For entries that each have one effect, which is ``Normal(0, scale)``."""
        evidence = {
            "score": self.scores,
            "information": self.information[0, 0],
            "sigma": self.sigma,
        }
        self.program.apply(standardise.standardised, w, scale=scale, z=z, **evidence)

    def add_summands(self, basis: np.ndarray | None, w: Slot) -> None:
        """Turn ``w`` into ``u``, and add ``Z u`` to the predictors."""
        program, source, first = self.program, self.effects, 0
        for at in range(len(self.matrices)) if basis is not None else ():
            program.multiply(basis, self._of_effects(w, at), self._of_effects(self.effects, at))
        if self.mixing is not None:
            source = program.new(len(self.mixing))
            program.multiply(self.mixing, self.effects, source)
        pairs = zip(self.channels, self.matrices, strict=True)
        for channel, members in groupby(pairs, key=lambda pair: pair[0]):
            matrix, *more = (matrix for _, matrix in members)
            matrix = sparse.hstack([matrix, *more], format="csr") if more else matrix
            program.add(Summand(channel, matrix, source[first : first + matrix.shape[1]]))
            first += matrix.shape[1]

    def _of_effects(self, slot: Slot, at: int) -> Slot:
        return slot[at * self.count : (at + 1) * self.count]


def _add_correlated(
    program: Program, part: LevelEffects, sds: Slot, evidence: Evidence, z: Slot, w: Slot
) -> None:
    """For entries that each have several effects."""
    width, count = part.width, part.count
    factor = covariance_factor(program, sds, part.cors)
    by_effect = [slot.reshape(width, count) for slot in (evidence.scores, z, w)]
    kept = program.new(3, width, width, count), program.new(2, width, count)
    given = factor, evidence.sigma.reshape(1), evidence.information
    program.loops(loops.effects, loops.effects_gradient, *given, *by_effect, *kept)


def _discounted(
    program: Program, part: GaussianBlock, channel: tuple[str, int], curvature: np.ndarray
) -> np.ndarray:
    """Rows that share a finer group's effect say less about a level than their number."""
    if program.estimate is None or not isinstance(part, LevelEffects):
        return curvature
    rows, parts = program.rows, program.problem.parts
    for finer in parts[parts.index(part) + 1 :]:
        if isinstance(finer, GroupEffects) and channel in finer.channels and not finer.covariance:
            _, cell = distinct_rows([np.asarray(x.levels(rows)) for x in (part, finer)], rows.size)
            root = finer.covariance_factor(program.estimate.values)
            own = (x for x in finer.multipliers(rows).items() if finer.channels[x[0]] == channel)
            variances = np.square(sum(np.outer(x, root[at]) for at, x in own)).sum(axis=1)
            variances *= standardise.whitened(program, channel, np.ones(rows.size)) ** 2
            curvature = curvature / (1 + np.bincount(cell, curvature * variances)[cell])
    return curvature
