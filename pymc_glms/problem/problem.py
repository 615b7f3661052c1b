"""A model bound to data: all that a sampler, a worker or an exporter needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design import by_row, imputations
from pymc_glms.design.design import Design, learn_design
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import Prior
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.families import Family
from pymc_glms.parts.base import JointPrior, NamedDraws, Part, prefixes_for
from pymc_glms.parts.residuals import CorrelatedResiduals
from pymc_glms.parts.shared.block import Block, Section
from pymc_glms.parts.shared.forms import Prediction
from pymc_glms.parts.shared.names import Names, Variable
from pymc_glms.parts.shared.scales import Scales
from pymc_glms.priors import LKJ, Constant, Dirichlet, Flat
from pymc_glms.problem.conditionals import given_earlier
from pymc_glms.problem.layout import Layout
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.problem.placeholders import JointPriors, Predictions
from pymc_glms.problem.prior_keys import Choices

MOST_REDRAWS = 200

type Covariances = dict[tuple[Any, ...], np.ndarray]  # By pair of channels, as (draw, row).


def find_parts(design: Design) -> list[Part]:
    """The parts of a design, before any prior has had its say."""
    parts: list[Part] = []
    for kind in Part.kinds:
        parts += kind.find(design, parts)
    return parts


def blocks_of(parts: list[Part]) -> list[Block]:
    """Every part's blocks."""
    return [block for part in parts for block in part.blocks]


@dataclass(frozen=True)
class Problem:
    """A likelihood and a list of parts, with the rows that they describe.

    Attributes
    ----------
    weights
        The power of each row's likelihood, where a refit replaces the rows' own weights.
    other_tables
        Further imputations of the same rows. Each is sampled by itself, and the draws are pooled.
    """

    design: Design
    rows: Rows
    likelihood: Likelihood
    parts: list[Part]
    layout: Layout
    names: Names
    weights: np.ndarray | None = None
    other_tables: tuple[Rows, ...] = ()

    @classmethod
    def bind(
        cls,
        specification: Specification,
        frame: pd.DataFrame,
        choices: Choices,
        *,
        outcome: bool = True,
    ) -> "Problem":
        """Check a table against a model, and settle every prior."""
        design, rows = _learn(specification, frame, choices, outcome=outcome)
        return cls.assemble(design, rows, choices)

    @classmethod
    def bind_imputed(
        cls, specification: Specification, frames: list[pd.DataFrame], choices: Choices
    ) -> "Problem":
        """One design and one set of priors, from all the tables together."""
        imputations.require_same_rows(frames)
        for number, frame in enumerate(frames, 1):
            try:
                design, _ = _learn(specification, frame, choices)
            except DataError as error:
                raise DataError(f"In table {number}: {error}") from error
        if design.measured or not design.rows_are_independent:
            raise ModelError("mi(), ar() and unstr() take one table, not imputed ones.")
        outcomes = design.response.left.outcomes[0].columns if design.family.support.labels else ()
        imputations.require_same_levels(frames, {*design.label_columns, *outcomes})
        stacked = pd.concat(frames, ignore_index=True)
        design, rows = _learn(specification, stacked, choices, n_tables=len(frames))
        problem = cls.assemble(design, rows.replace(weight=rows.weights / len(frames)), choices)
        first, *others = (design.encode(frame, "likelihood") for frame in frames)
        return replace(problem, rows=first, other_tables=tuple(others))

    @classmethod
    def without_priors(cls, design: Design, rows: Rows) -> "Problem":
        """Enough to predict from given parameters. Flat priors stand in for all."""
        flat = {"correlation": LKJ(1), "share": Dirichlet(1)}
        blocks = blocks_of(find_parts(design))
        stand_ins = {name: flat.get(x.domain, Flat()) for x in blocks for name in x.names if x.keys}
        return cls.assemble(design, rows, Choices(), stand_ins)

    @classmethod
    def assemble(
        cls, design: Design, rows: Rows, choices: Choices, stored: Mapping[str, Prior] | None = None
    ) -> "Problem":
        """Find the parts and their priors. `stored` priors, by name, win over the default rule."""
        parts = find_parts(design)
        choices.assign(blocks_of(parts))
        for key, prior in choices.priors.items():
            if isinstance(prior, JointPrior):
                parts = prior.take_over(key, parts)
        for block in (x for x in blocks_of(parts) if x.is_in_predictors_unit):
            block.has_no_unit = any(x.term[0] in design.nonlinear_parameters for x in block.keys)
        layout, scales = Layout(blocks_of(parts)), Scales(design, rows)
        if stored is None:
            _require_priors_without_units(layout.blocks)
        for part in parts:
            part.settle(rows)
            keyed = [block for block in part.blocks if block.keys]
            wanting = [x.keys[x.given.index(None)].chain[0] for x in keyed if None in x.given]
            defaults: dict[Block, list[Prior]] = {}
            if stored is not None:
                defaults = {block: [stored[name] for name in block.names] for block in keyed}
            elif wanting and "y" not in rows.arrays:
                raise DataError(
                    f"Default priors are scaled to the outcome, and the data has no "
                    f"{design.response.name!r}. Add it, or give {''.join(wanting[0])!r} a prior."
                )
            elif wanting:
                defaults = part.default_priors(rows, scales)
            for block in keyed:
                given = enumerate(block.given)
                block.priors = [
                    choices.priors[key] if key else defaults[block][at] for at, key in given
                ]
        likelihood = Likelihood.of(design, parts)
        return cls(design, rows, likelihood, parts, layout, _name_everything(design, parts))

    @property
    def family(self) -> Family:
        """The likelihood's family."""
        return self.design.family

    @property
    def series(self) -> CorrelatedResiduals | None:
        """The part that makes rows depend on each other, if there is one."""
        return next((x for x in self.parts if isinstance(x, CorrelatedResiduals)), None)

    @property
    def variables(self) -> list[Variable]:
        """The PyMC variables that cover the flat vector."""
        return [variable for part in self.parts for variable in part.variables]

    @property
    def observed(self) -> np.ndarray:
        """A copy of the outcomes, in the type that PyMC gives the family's variable."""
        return self.rows["y"].astype(self.family.support.dtype)

    def graph_rows(self) -> Rows:
        """The rows, with any arrays by which the graph finds each one's neighbours in a series."""
        return self.series.linked(self.rows) if self.series else self.rows

    def width(self, argument: str) -> int | None:
        """How many entries an argument of the family has in each row, if it is a vector."""
        if predictor := self.design.predictors.get(argument):
            return len(predictor.prefixes) if predictor.several else None
        return next((x.widths[argument] for x in self.parts if argument in x.widths), None)

    def summands(
        self, parts: Sequence[Part], values: np.ndarray, rows: Rows, seed: int | None = None
    ) -> Prediction:
        """What some of the parts add to the linear predictors."""
        prediction = Prediction(values, rows, seed)
        for part in parts:
            if not part.predict(prediction):
                self._from_graphs(Predictions).add(part, prediction)
        return prediction

    def arguments(self, values: np.ndarray, rows: Rows, seed: int | None = None) -> Arguments:
        """The family's arguments as (draw, row, ...), for `values` of shape (draw, parameter)."""
        prediction = self.summands(self.parts, values, rows, seed)
        arguments = dict(prediction.shared)
        for name in dict.fromkeys(name for name, _ in prediction.by_row):
            if (width := self.width(name)) is None:
                total = prediction.by_row[name, 0]
            else:
                total = np.stack([prediction.by_row[name, at] for at in range(width)], axis=-1)
            if name in self.design.predictors and self.design.predictors[name].offsets:
                offset = rows[self.design.predictors[name].offset_key]
                total = total + (offset if width is None else offset[:, None])
            arguments[name] = total
        return arguments | {key: rows[key][None] for key in by_row.ARRAYS if key in rows.arrays}

    def sequential_arguments(self, values: np.ndarray) -> Arguments:
        """For its own rows, such that their log likelihoods add up to the joint one."""
        arguments = self.arguments(values, self.rows) | given_earlier(self, values)
        for part in self.likelihood.derived:
            arguments |= part.own_noise(values, self.rows)
        return arguments

    def with_predictors_drawn(
        self, values: np.ndarray, rows: Rows, rng: np.random.Generator
    ) -> Rows:
        """With new values for the predictors that have a model of their own, given one draw."""
        for part in self.likelihood.derived:
            rows = rows.replace(**part.draw_data(self.arguments(values[None], rows), rng))
        return rows

    def unseen_covariances(self, values: np.ndarray, rows: Rows) -> Covariances:
        """What unseen effects add to a row's linear predictors is normal, with these."""
        totals: Covariances = {}
        for part in self.parts:
            loadings = part.unseen_loadings(values, rows)
            for pair in product(loadings, repeat=2):
                shared = np.einsum("drk,drk->dr", *(loadings[channel] for channel in pair))
                totals[pair] = totals.get(pair, 0) + shared
        return totals

    def to_centred(self, values: np.ndarray) -> np.ndarray:
        """The parameters as the priors see them."""
        centred = values.copy()
        for part in self.parts:
            part.recentre(centred)
        return centred

    def to_reported(self, centred: np.ndarray) -> np.ndarray:
        """The parameters for the columns as given. It works in place."""
        for part in self.parts:
            part.report(centred)
        return centred

    def to_variables(self, values: np.ndarray) -> NamedDraws:
        """Every variable of the PyMC model, from flat draws."""
        centred, draws = self.to_centred(values), {}
        for part in self.parts:
            for x in part.variables:
                draws[x.name] = x.dims, values.take(x.positions, axis=-1)
                if x.centred:
                    draws[x.centred] = x.dims, centred.take(x.positions, axis=-1)
            draws |= part.auxiliary_draws(values, centred)
        return draws

    def from_variables(self, draws: Mapping[str, np.ndarray], count: int) -> np.ndarray:
        """Flat draws, as (draw, parameter)."""
        values = np.empty((count, self.layout.size))
        for variable in self.variables:
            values[:, variable.positions] = draws[variable.name]
        return values

    def log_prior(self, values: np.ndarray) -> np.ndarray:
        """The log density of the priors that a user can choose, up to a constant."""
        flat = values.reshape(-1, self.layout.size)
        draws = {name: x for name, (_, x) in self.to_variables(flat).items()}
        total = self._from_graphs(JointPriors).log_density(draws)
        return np.broadcast_to(total, len(flat)).reshape(values.shape[:-1])

    def draw_from_priors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Parameters as (draw, parameter), among those that keep every row's mean in its range."""
        priors, kept = self._from_graphs(JointPriors), np.empty((0, self.layout.size))
        batch = max(count, 100) if self.likelihood.can_escape else count
        for _ in range(MOST_REDRAWS):
            drawn = self.from_variables(priors.draw(batch, rng, {}), batch)
            kept = np.vstack([kept, drawn[self.keeps_in_range(drawn)]])
            if len(kept) >= count:
                return kept[:count]
        raise ModelError(
            f"Nearly every draw from the priors puts the mean of {self.design.response.name!r} "
            "out of its range in some row. Give priors that keep it inside."
        )

    def keeps_in_range(self, values: np.ndarray) -> np.ndarray:
        """Which draws give every row a possible mean."""
        inside = np.ones(len(values), dtype=bool)
        size = max(1, 100_000 // len(values))
        for start in range(0, self.rows.size, size) if self.likelihood.can_escape else ():
            arguments = self.arguments(values, self.rows.take(slice(start, start + size)))
            inside &= ~self.likelihood.out_of_range(arguments).any(axis=1)
        return inside

    def completed(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With each NaN drawn given the other values, as group effects are given their sds."""
        # An sd of exactly zero could not be divided by.
        least = np.where(np.array(self.layout.domains) == "positive", 1e-100, -np.inf)
        priors, known = self._from_graphs(JointPriors), np.nan_to_num(values)
        for part in self.parts:
            part.check_values(known)
        variables = self.to_variables(np.maximum(known, least)[None])
        given = {name: x for name, (_, x) in variables.items() if name not in priors.structural}
        drawn = self.from_variables(priors.draw(1, rng, given), 1)[0]
        return np.where(np.isnan(values), drawn, values)

    def merged(self) -> "Problem":
        """With each distinct row once, under the weight that all its copies have in this fit."""
        own = self.rows.weights if self.weights is None else self.weights
        if self.series:
            return replace(self, rows=self.series.reweighted(self.rows, own), weights=None)
        rows, inverse = self.rows.distinct()
        weights = np.bincount(inverse, own)
        rows = rows.replace(weight=weights)
        if self.design.measured:
            rows = rows.replace(copies=np.bincount(inverse, self.rows.weights))
        elif not weights.all():
            rows = rows.take(np.flatnonzero(weights))
        return replace(self, rows=rows, weights=None)

    def _from_graphs[T](self, kind: Callable[[list[Part], Names, Rows], T]) -> T:
        return self.likelihood.remembered(
            kind, lambda: kind(self.parts, self.names, self.graph_rows())
        )

    def prior_table(self) -> pd.DataFrame:
        """One row for each parameter that has a prior key."""
        rows = {
            name: (prior, "given" if key else "default", at in block.centred)
            for block in self.layout.blocks
            if block.keys
            for at, (name, prior, key) in enumerate(
                zip(block.names, block.priors, block.given, strict=True)
            )
        }
        table = pd.DataFrame(list(rows.values()), list(rows), ["prior", "source", "centered"])
        return table.rename_axis("parameter")


def _learn(
    specification: Specification, frame: pd.DataFrame, choices: Choices, **options: Any
) -> tuple[Design, Rows]:
    """The design, as far as the given priors have a say in it."""
    collinear = choices.allowing_collinear(specification)
    design, rows = learn_design(
        specification, frame, collinear=collinear, is_fixed=choices.fixes, **options
    )
    return _uncentred_where_fixed(design, choices), rows


def _uncentred_where_fixed(design: Design, choices: Choices) -> Design:
    """An intercept that is fixed is the one that is reported, and not its centred twin."""
    predictors = dict(design.predictors)
    for name, predictor in predictors.items():
        keys = (
            f"{prefix}Intercept" for prefix in (*prefixes_for(predictor, 0), *predictor.prefixes)
        )
        if any(isinstance(choices.priors.get(key), Constant) for key in keys):
            predictors[name] = replace(predictor, means=(0.0,) * len(predictor.means))
    return replace(design, predictors=predictors)


def _require_priors_without_units(blocks: list[Block]) -> None:
    wanting = {
        "".join(keys.chain[-1] if block.section == Section.COEFFICIENTS else keys.chain[0]): None
        for block in blocks
        if block.has_no_unit
        for keys, given in zip(block.keys, block.given, strict=True)
        if given is None
    }
    if wanting:
        raise ModelError(
            "The parameters of a non-linear formula have no natural unit, so each needs a prior. "
            f"These keys are missing from priors: {first_few(wanting, 30)}."
        )


def _name_everything(design: Design, parts: list[Part]) -> Names:
    names, response = Names(), design.response
    for part in parts:
        part.name_variables(names)
    names.response, names.response_dims = names.fresh(response.name.replace(", ", "_")), ("obs",)
    if response.several:
        kind = "response" if design.family.several_responses else "category"
        names.response_dims += (names.dim(kind, response.labels),)
    return names
