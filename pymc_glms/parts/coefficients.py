"""The intercept and the slopes of one linear predictor."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from pymc_glms.design.columns import INTERCEPT, Column
from pymc_glms.design.design import Design
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import Prior
from pymc_glms.errors import ModelError
from pymc_glms.formulas.right import term_name
from pymc_glms.parts.base import RANDOM_STARTS, Part, chain, possible_prefixes, prefixes_for
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, Prediction, Translator
from pymc_glms.parts.shared.names import Names, Variable, can_share_a_variable
from pymc_glms.parts.shared.scales import Scales, wide_prior


class Coefficients(Part):
    """``intercept + design @ slopes``.

    The intercept's prior applies where every column is at its mean, so the sampler works with
    centred columns. A joint prior on the slopes subclasses this, and overrides the methods that end
    in ``slopes``.
    """

    rank = 10

    def __init__(self, design: Design, predictor: Predictor, output: int) -> None:
        self.design, self.predictor, self.output = design, predictor, output
        self.channel, self.prefix = (predictor.parameter, output), predictor.prefixes[output]
        self.first_slope = int(predictor.has_intercept)
        self.columns = predictor.columns[self.first_slope :]
        self.means = np.array(predictor.means[self.first_slope :])
        self.intercept = self._block(predictor.columns[: self.first_slope])
        self.slopes = self._block(self.columns)
        if predictor.has_intercept and predictor.is_centred:
            self.intercept.centred = [0]
        self.blocks = [self.intercept, self.slopes]

    def _block(self, columns: Sequence[Column]) -> Block:
        parameter, prefixes = self.predictor.parameter, prefixes_for(self.predictor, self.output)
        keys = []
        for column in columns:
            names = ["Intercept"] if column == INTERCEPT else [column.name, column.term, "slopes"]
            keys.append(Keys(chain(prefixes, names), (parameter, *sorted(column.term.split(":")))))
        names = [self.prefix + column.name for column in columns]
        return Block(names, Section.COEFFICIENTS, keys=keys, link=self.design.link(parameter).name)

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["Coefficients"]:
        predictors = design.predictors.values()
        return [cls(design, p, output) for p in predictors for output in range(len(p.prefixes))]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        found = []
        for parameter, side in specification.parse().items():
            chains = [[term_name(term), "slopes"] for term in side.fixed.terms]
            if side.has_dot:
                chains.append(["*", "slopes"])
            if side.fixed.intercept and not (
                parameter == "mu" and specification.family.has_cutpoints
            ):
                chains.append(["Intercept"])
            for prefixes in possible_prefixes(specification, parameter):
                found += [
                    Keys(chain(prefixes, x), (parameter, *sorted(x[0].split(":")))) for x in chains
                ]
        return found

    def matrix(self, rows: Rows) -> np.ndarray:
        """The slopes' columns."""
        return rows[self.predictor.design_key][:, self.first_slope :]

    def shift(self, values: np.ndarray) -> np.ndarray:
        """What the slopes add where every column is at its mean."""
        return self.slopes.of(values) @ self.means[:, None]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        locations, unit = scales.of(self.predictor.parameter)
        location, levels = locations[self.output], self._levels_for_intercept()
        unit *= scales.category_inflation(self.predictor.parameter)[self.output]
        priors: dict[Block, list[Prior]] = {}
        if self.predictor.has_intercept:
            priors[self.intercept] = [
                wide_prior(location, unit * self.intercept_inflation(rows, scales))
            ]
        elif not (self.predictor.has_constant or levels):
            unit = math.hypot(unit, location)  # The slopes alone must reach the outcome's level.
        if None in self.slopes.given:
            steps = scales.own_steps(self.predictor.parameter, self.output)
            priors[self.slopes] = [
                wide_prior(location if column in levels else 0, unit / step)
                for column, step in zip(self.columns, steps, strict=True)
            ]
        return priors

    def intercept_inflation(self, rows: Rows, scales: Scales) -> float:
        """By what factor to widen the intercept's prior, for what the slopes could add to it."""
        jointly = None in self.slopes.given or 2 * len(self.columns) < rows.weights.sum()
        return scales.intercept_inflation(self.predictor.parameter, self.output, jointly=jointly)

    def _levels_for_intercept(self) -> list[Column]:
        """In a formula with ``0 +``, the indicators that stand in for the intercept."""
        if self.predictor.has_constant:
            return []
        cells = [x for x in self.columns if len(x.factors) == len(x.pieces)]
        return [column for column in cells if column.term == cells[0].term]

    def name_variables(self, names: Names) -> None:
        self.variables = [names.scalar(self.intercept, 0, INTERCEPT)] if self.intercept else []
        for term, members in groupby(enumerate(self.columns), key=lambda member: member[1].term):
            entries, columns = zip(*members, strict=True)
            if not (columns[0].levels and can_share_a_variable(self.slopes, entries)):
                self.variables += [
                    names.scalar(self.slopes, at, self.columns[at]) for at in entries
                ]
                continue
            labels = [
                x.levels[0] if len(x.levels) == 1 else ":".join(map(str, x.levels)) for x in columns
            ]
            name, dims = names.fresh(self.prefix + term), (names.dim(f"{term}_level", labels),)
            self.variables.append(Variable(name, self.slopes, np.array(entries), dims, columns))

    @property
    def slope_variables(self) -> list[Variable]:
        """A variable for each term, or for each column of a term whose priors differ in kind."""
        return [variable for variable in self.variables if variable.block is self.slopes]

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        locations, unit = scales.of(self.predictor.parameter)
        location, levels = locations[self.output], self._levels_for_intercept()
        matrix = self.matrix(rows)
        slopes = np.array([location if column in levels else 0.0 for column in self.columns])
        largest = np.maximum(matrix.max(axis=0) - self.means, self.means - matrix.min(axis=0))
        step = unit / np.where(largest > 0, largest, 1.0)
        yield self.intercept.named(location) | self.slopes.named(slopes, step)
        has_no_unit = self.slopes.has_no_unit or self.intercept.has_no_unit
        if has_no_unit or not self.design.may_have_several_modes:
            return
        # The starts are the same for any seed, so that the seed cannot change which mode is found.
        rng = np.random.default_rng(self.slopes.at.start)
        sizes = np.sqrt(np.square(matrix - self.means).mean(axis=0))
        for _ in range(RANDOM_STARTS):
            shift, *moves = 1.5 * unit * rng.normal(size=1 + len(slopes)) / np.sqrt(1 + len(slopes))
            moved = slopes + moves / np.where(sizes > 0, sizes, 1.0)
            yield self.intercept.named(location + shift) | self.slopes.named(moved, step)

    def predict(self, prediction: Prediction) -> bool:
        design = prediction.rows.arrays.get(self.predictor.design_key)
        if design is not None:
            both = prediction.values[:, self.intercept.at.start : self.slopes.at.stop]
            prediction.add(self.channel, both @ design.T)
        return True

    def report(self, values: np.ndarray) -> None:
        self.intercept.of(values)[...] -= self.shift(values)

    def recentre(self, values: np.ndarray) -> None:
        self.intercept.of(values)[...] += self.shift(values)

    def pymc(self, builder: Builder) -> None:
        effects, slopes = self.pymc_slopes(builder) if self.slopes else (None, [])
        if self.predictor.is_centred:
            effects = builder.let(f"{self.prefix}effects", effects)
            builder.made["shift", self.channel] = builder.at_means(self.predictor, effects, slopes)
        if self.intercept:
            variable = self.variables[0]
            intercept = builder.parameter(variable)
            if variable.centred:
                shift = builder.made["shift", self.channel]
                intercept = builder.keep(variable.name, intercept - shift)
            builder.add(self.channel, intercept)
        if effects is not None:
            builder.add(self.channel, effects)

    def pymc_slopes(self, builder: Builder) -> tuple[Any, list[Any]]:
        """The design times the slopes, and the slopes in order."""
        terms = {x.name: (x, builder.parameter(x)) for x in self.slope_variables}
        return builder.times_columns(self.predictor, terms), [slope for _, slope in terms.values()]

    def latex(self, page: notation.Page) -> None:
        owner = notation.owner(self.predictor, self.output)
        if self.intercept:
            page.summands[self.channel].append(rf"\alpha{owner}")
            at_means = rf" + \bar{{x}}^\top \beta{owner}" if self.intercept.centred else ""
            page.priors.append(notation.distributed(rf"\alpha{owner}{at_means}", self.intercept))
        for variable in self.slope_variables:
            column = variable.columns[0]
            is_basis = bool(variable.dims) and len(column.factors) < len(column.levels)
            index = ",".join(filter(None, ["i" * bool(column.factors), "j" * is_basis]))
            summand = self._symbol(variable, index) + notation.product(
                column, indexed=bool(variable.dims)
            )
            page.summands[self.channel].append(
                rf"\textstyle\sum_j {summand}" if is_basis else summand
            )
        self.latex_slopes(page)

    def latex_slopes(self, page: notation.Page) -> None:
        """The lines for the slopes' priors."""
        owner, levels = notation.owner(self.predictor, self.output), self.design.learned.levels
        for variable in self.slope_variables:
            entries, first = variable.entries.ravel(), variable.columns[0]
            if len({self.slopes.priors[at] for at in entries}) > 1:
                for at in entries:
                    symbol = rf"\beta{owner}_{{{notation.text(self.columns[at].name)}}}"
                    page.priors.append(notation.distributed(symbol, self.slopes, at))
                continue
            line = notation.distributed(self._symbol(variable, "j"), self.slopes, entries[0])
            skips_a_level = any(
                x in first.factors and level != levels[x][0] for x, level in first.pieces
            )
            page.priors.append(
                line + (r", \text{ 0 at the baseline}" if variable.dims and skips_a_level else "")
            )

    def _symbol(self, variable: Variable, index: str) -> str:
        owner, column = notation.owner(self.predictor, self.output), variable.columns[0]
        if not variable.dims:
            return rf"\beta{owner}_{{{notation.text(column.name)}}}"
        return rf"\beta{owner}_{{{notation.text(column.term)}[{index}]}}"

    def bambi(self, translator: Translator) -> None:
        parameter, matrix = self.predictor.parameter, self.matrix(translator.rows)
        if self.intercept:
            translator.term(parameter, "Intercept", self.variables[0].prior)
        for number, variable in enumerate(self.slope_variables):
            first = variable.columns[0]
            # Without an intercept, formulae is sure to code a factor as we do only if it is first.
            is_factor = variable.dims and len(first.pieces) == len(first.factors) == 1
            if is_factor and (self.predictor.has_constant or number == 0):
                translator.term(parameter, translator.factor(first.factors[0]), variable.prior)
                continue
            for at in variable.entries.ravel():
                name = translator.column(self.columns[at], matrix[:, at])
                translator.term(parameter, name, self.slopes.priors[at].within("real"))


def covered_by_joint_prior(key: str, prior: Prior, parts: Sequence[Part]) -> list[Coefficients]:
    """The parts whose slopes a joint prior covers. It must cover all of them, and nothing else."""
    name, covered = type(prior).__name__, []
    for part in parts:
        if isinstance(part, Coefficients):
            if key not in part.slopes.given:
                continue
            if others := {x for x in part.slopes.given if x and x != key}:
                raise ModelError(
                    f"{name} is one prior for all the slopes, so {min(others)!r} cannot have its "
                    "own."
                )
            covered.append(part)
            continue
        for block in part.blocks:
            if key in block.given:
                own = "".join(block.keys[block.given.index(key)].chain[0])
                raise ModelError(
                    f"{name} covers only ordinary columns. Give {own!r} a prior of its own."
                )
    if not covered:
        raise ModelError(f"{name} needs at least one predictor.")
    return covered
