"""The variables and coordinates of the PyMC model, and their draws to and from the flat vector.

``build()``, ``code()`` and ``Fit.idata`` all take their names from here, so that they fit together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from pymc_glms.design.columns import INTERCEPT, Column
from pymc_glms.design.predictor import Predictor
from pymc_glms.graph.layout import GroupBlock
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import Call


@dataclass(frozen=True)
class Variable:
    """Entries of the flat vector under one name. `centred` names the form that the prior is on."""

    name: str
    positions: np.ndarray
    dims: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    centred: str | None = None


@dataclass(frozen=True)
class GroupVariables:
    """The variables of one group term.

    `partial` holds its partial correlations, moved from (-1, 1) to (0, 1). Under LKJ they are
    independent betas. PyMC's compute_log_likelihood fails on a model that has a ``pm.LKJCorr``.
    """

    block: GroupBlock
    sds: list[Variable]
    cors: list[Variable]
    effects: Variable
    standardised: str
    partial: str | None
    partial_dims: tuple[str, ...]


class Names:
    """A name for everything, each legal in PyMC and NetCDF and used once."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.coords: dict[str, list[Any]] = {}
        self._taken = {"chain", "draw", "obs", "sample"}
        layout, response = problem.layout, problem.design.response
        self.terms = {
            (name, output): self._terms(predictor, output)
            for name, predictor in layout.predictors.items()
            for output in range(len(predictor.prefixes))
        }
        self.constants = {name: self._scalar(at) for name, at in layout.constants.items()}
        self.groups = [self._group(block) for block in layout.blocks]
        self.response = self.fresh(response.name.replace(", ", "_"))
        self.label_dim = None
        if response.several or problem.family.support.categories:
            kind = "response" if problem.family.several_responses else "category"
            self.label_dim = self.dim(kind, response.labels)
        self.response_dims = ("obs", *[self.label_dim or ""] * response.several)
        self.cutpoints = self._cutpoints() if problem.family.has_cutpoints else None
        if problem.r2:
            self.r2_slopes, self.r2_shares = self.fresh("slopes"), self.fresh("shares")
            self.r2_dim = self.dim("slope", layout.names[layout.coefficients["mu"]])

    def fresh(self, wanted: str) -> str:
        """An unused name, as close to the wanted one as is legal."""
        name = wanted.replace("/", "_over_").replace("::", ":").strip(":").replace("\0", "")
        name = name if name.strip(".") and not name.endswith("__") else f"{name}x"
        base, number = name, 1
        while name in self._taken:
            name, number = f"{base}_{number}", number + 1
        self._taken.add(name)
        return name

    def dim(self, wanted: str, labels: Sequence[Any]) -> str:
        """A dimension with these labels."""
        mixed = len({isinstance(label, str) for label in labels}) > 1
        values = [str(label) if mixed else label for label in labels]
        if self.coords.get(wanted) != values:
            wanted = self.fresh(wanted)
            self.coords[wanted] = values
        return wanted

    def prior(self, variable: Variable) -> Call:
        """A variable's prior; an argument that differs between its entries is an array."""
        positions = variable.positions.ravel()
        domain = self.problem.layout.domains[positions[0]]
        first, *others = (self.problem.priors[at].call(domain) for at in positions)
        if all(call == first for call in others):
            return first
        by_entry = {
            key: [call.arguments[key] for call in (first, *others)] for key in first.arguments
        }
        return Call(first.name, {k: v[0] if len(set(v)) == 1 else v for k, v in by_entry.items()})

    def groups_of(self, predictor: Predictor, output: int) -> list[GroupVariables]:
        """The group terms of one linear predictor."""
        return [
            x for x in self.groups if x.block.predictor is predictor and x.block.output == output
        ]

    def partial_prior(self, group: GroupVariables) -> Call:
        """The LKJ prior, as it falls on the partial correlations."""
        block = group.block
        eta = vars(self.problem.priors[block.cor.start])["eta"]
        shapes = (eta + (block.width - 2 - np.tril_indices(block.width, -1)[1]) / 2).tolist()
        return Call("Beta", dict.fromkeys(("alpha", "beta"), shapes if shapes[1:] else eta))

    @property
    def reported(self) -> list[Variable]:
        """The variables that cover the flat vector."""
        found = [variable for variables in self.terms.values() for variable in variables]
        found += [self.cutpoints] if self.cutpoints else []
        found += self.constants.values()
        return found + [
            x for group in self.groups for x in (*group.sds, *group.cors, group.effects)
        ]

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of everything that `to_variables` gives."""
        dims = {name: x.dims for x in self.reported for name in (x.name, x.centred) if name}
        for group in self.groups:
            dims[group.standardised] = group.effects.dims
            if group.partial:
                dims[group.partial] = group.partial_dims
        if self.problem.r2:
            dims |= {self.r2_slopes: (self.r2_dim,), self.r2_shares: (self.label_dim or "",)}
        return dims

    def to_variables(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Every variable of the PyMC model, from flat draws."""
        layout = self.problem.layout
        centred = layout.to_centred(values[..., : layout.n_scalar])
        draws = {x.name: values.take(x.positions, axis=-1) for x in self.reported}
        draws |= {x.centred: centred.take(x.positions, axis=-1) for x in self.reported if x.centred}
        for group in self.groups:
            block = group.block
            z = np.linalg.solve(block.covariance_factor(values), block.effects_of(values))
            draws[group.standardised] = z.swapaxes(-1, -2).reshape(draws[group.effects.name].shape)
            if group.partial:
                factor, below = block.correlation_factor(values), np.tril_indices(block.width, -1)
                remaining = np.sqrt(np.square(factor)[..., ::-1].cumsum(axis=-1)[..., ::-1])
                partial = (factor[..., *below] / remaining[..., *below] + 1) / 2
                draws[group.partial] = partial if group.partial_dims else partial[..., 0]
        if self.problem.r2:
            slopes = draws[self.r2_slopes] = values[..., layout.coefficients["mu"]].copy()
            explained = (slopes @ self.problem.r2_covariance * slopes).sum(axis=-1, keepdims=True)
            link = self.problem.design.specification.link("mu")
            cumulative = link.backward(centred[..., layout.cutpoints] / np.sqrt(1 + explained))
            draws[self.r2_shares] = np.diff(cumulative, prepend=0.0, append=1.0)
        return draws

    def from_posterior(self, posterior: Mapping[str, Any]) -> np.ndarray:
        """Flat draws, as (chain, draw, parameter)."""
        arrays = [np.asarray(posterior[variable.name]) for variable in self.reported]
        values = np.empty((*arrays[0].shape[:2], self.problem.layout.size))
        for variable, array in zip(self.reported, arrays, strict=True):
            values[..., variable.positions] = array
        return values

    def _scalar(
        self, position: int, column: Column | None = None, centred: bool = False
    ) -> Variable:
        name = self.fresh(self.problem.layout.names[position])
        columns = () if column is None else (column,)
        twin = self.fresh(f"{name}_centered") if centred else None
        return Variable(name, np.array(position), (), columns, twin)

    def _terms(self, predictor: Predictor, output: int) -> list[Variable]:
        start = self.problem.layout.coefficients[predictor.parameter].start
        placed = enumerate(predictor.columns, start + output * len(predictor.columns))
        variables = []
        for term, members in groupby(placed, key=lambda member: member[1].term):
            positions, columns = zip(*members, strict=True)
            if columns[0].levels and len({type(self.problem.priors[at]) for at in positions}) == 1:
                labels = [
                    c.levels[0] if len(c.levels) == 1 else ":".join(map(str, c.levels))
                    for c in columns
                ]
                name = self.fresh(predictor.prefixes[output] + term)
                dims = (self.dim(f"{term}_level", labels),)
                variables.append(Variable(name, np.array(positions), dims, columns))
            else:
                variables += [
                    self._scalar(at, column, column == INTERCEPT and predictor.is_centred)
                    for at, column in zip(positions, columns, strict=True)
                ]
        return variables

    def _cutpoints(self) -> Variable:
        layout = self.problem.layout
        labels = [name.removeprefix("cutpoint[")[:-1] for name in layout.names[layout.cutpoints]]
        name, dim = self.fresh("cutpoint"), self.dim("threshold", labels)
        centred = layout.predictors["mu"].is_centred and not self.problem.r2
        twin = self.fresh(f"{name}_centered") if centred else None
        return Variable(name, np.arange(layout.size)[layout.cutpoints], (dim,), (), twin)

    def _group(self, block: GroupBlock) -> GroupVariables:
        everywhere = np.arange(self.problem.layout.size)
        stem = "_".join([block.term.name, *block.effect_names])
        levels = (
            [cell[0] for cell in block.term.cells]
            if len(block.term.factors) == 1
            else block.term.levels
        )
        dims = [self.dim(f"{block.term.name}_level", levels)]
        positions = block.effects_of(everywhere).T
        partial = None
        pairs: tuple[str, ...] = ()
        if block.width == 1:
            positions = positions[:, 0]
        else:
            dims.append(self.dim(f"{block.term.name}_effect", block.effect_names))
            partial = self.fresh(f"partial_{stem}")
            if block.width > 2:
                pairs = (self.dim(f"{block.term.name}_pair", self.problem.layout.names[block.cor]),)
        return GroupVariables(
            block,
            [self._scalar(at) for at in everywhere[block.sd]],
            [self._scalar(at) for at in everywhere[block.cor]],
            Variable(self.fresh(f"r_{stem}"), positions, tuple(dims)),
            self.fresh(f"z_{stem}"),
            partial,
            pairs,
        )
