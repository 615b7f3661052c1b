"""A group term: its sds, its correlations and each group's effects."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import linalg
from pymc_glms.design.columns import INTERCEPT
from pymc_glms.design.covariance import structure_of
from pymc_glms.design.design import Design
from pymc_glms.design.groups import MOST_CORRELATED, GroupTerm
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import STANDARD_NORMAL, Prior
from pymc_glms.errors import ModelError, first_few
from pymc_glms.formulas.right import term_name
from pymc_glms.parts.base import NamedDraws, Part, possible_prefixes, prefixes_for
from pymc_glms.parts.groups import keys
from pymc_glms.parts.groups.identification import is_confounded_with_errors
from pymc_glms.parts.levels import LevelEffects
from pymc_glms.parts.shared import correlations, notation
from pymc_glms.parts.shared.block import Block, Channel, Keys, Section
from pymc_glms.parts.shared.correlations import LKJ
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.names import Names, Variable
from pymc_glms.parts.shared.scales import Scales, scale_prior


class Member(NamedTuple):
    """A bracket in one linear predictor."""

    predictor: Predictor
    output: int
    term: GroupTerm

    @property
    def channel(self) -> Channel:
        return self.predictor.parameter, self.output

    @property
    def prefix(self) -> str:
        return self.predictor.prefixes[self.output]


class GroupEffects(LevelEffects):
    """The effects of one bracket, or of all that share a ``p`` as in ``(1 | p | g)``.

    The priors apply to a bracket's centred columns, so that a slope on a year means the same as one
    on the years since the mean. Once the user gives a prior to an sd that centring would change,
    they apply to the columns as given, as in brms. `centring` takes effects on the first kind of
    column to the second.

    Attributes
    ----------
    term, spans
        The first of its `members`' terms, which all have the same groups; and each one's effects.
    """

    rank = 50

    def __init__(self, design: Design, members: Sequence[Member]) -> None:
        self.members, self.term = members, members[0].term
        self.name, self.labels = self.term.name, self.term.labels
        self.channels = [x.channel for x in members for _ in x.term.columns]
        ends = list(accumulate(len(x.term.columns) for x in members))
        self.spans = list(map(slice, [0, *ends], ends))
        self.centring: np.ndarray | None = None
        self.covariance, self.shape = None, Block([], Section.SCALES)
        self.effect_names = [x.prefix + column.name for x in members for column in x.term.columns]
        self._declare_sds_and_cors()
        if self.term.structure:
            self._declare_structure(design)
        levels = self.term.levels
        names = [f"r_{self.name}[{x},{effect}]" for effect in self.effect_names for x in levels]
        self.effects = Block(names, Section.GROUP_EFFECTS)
        self.blocks = [self.sds, self.shape, self.cors, self.effects]

    def _declare_sds_and_cors(self) -> None:
        group, self.sds = self.name, Block([], Section.SCALES, "positive")
        for member in self.members:
            formula = member.predictor.parameter, member.predictor.role
            lead = keys.lead(*formula)
            for column in member.term.columns:
                effect = member.prefix + column.name
                self.sds.names.append(name := f"{lead}sd_{group}_{effect.removeprefix(lead)}")
                own = [("", name), ("", f"sd_{group}_{effect}")]
                self.sds.keys.append(keys.of_effects("sd", group, *formula, column.term, own))
        formulas = list(
            dict.fromkeys((x.predictor.parameter, x.predictor.role) for x in self.members)
        )
        lead = "" if formulas[1:] else lead
        short = [effect.removeprefix(lead) for effect in self.effect_names]
        names = [f"{lead}cor_{group}_{a}_{b}" for at, b in enumerate(short) for a in short[:at]]
        own = [x for one in formulas for x in keys.of_effects("cor", group, *one).chain if x[0]]
        cor_keys = [keys.of_effects("cor", group, *formulas[0], own=own)] * len(names)
        self.cors = Block(names, Section.CORRELATIONS, "correlation", cor_keys)

    def _declare_structure(self, design: Design) -> None:
        kind, call = structure_of(self.term.structure)
        predictor, output, _ = self.members[0]
        self.covariance = kind(call, design.learned.matrices)
        self.covariance.check(self.labels)
        if kind.shape and self.width > 1:
            raise ModelError(f"{call.text} gives each level one effect. Write a term for each.")

        def block(key: str, **fields: Any) -> Block:
            prefixes = prefixes_for(predictor, output)
            own = keys.of_structure(key, kind, self.name, predictor.parameter, prefixes)
            return Block(["".join(own.chain[0])], Section.SCALES, keys=[own], **fields)

        if kind.shape:
            self.shape = block(kind.shape, domain=kind.domain, is_shape=True)
        if kind.sd != "sd":
            self.sds = block(kind.sd, domain="positive")
            self.effect_names = [self.effect_names[0].replace("Intercept", kind.function)]

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["GroupEffects"]:
        sets: dict[Any, list[Member]] = {}
        for predictor in design.predictors.values():
            for term in predictor.groups:
                for output in range(len(predictor.prefixes)):
                    key = (term.shared, term.factors) if term.shared else (term.key, output)
                    sets.setdefault(key, []).append(Member(predictor, output, term))
        for members in sets.values():
            _require_one_grouping(members)
        return [cls(design, members) for members in sets.values()]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        found = []
        for parameter, side in specification.parse().items():
            for bracket in side.brackets:
                group, effects = term_name(bracket.group), bracket.effects
                terms, formula = list(map(term_name, effects.terms)), (parameter, side.role)
                if bracket.structure:
                    kind = structure_of(bracket.structure)[0]
                    found += [
                        keys.of_structure(key, kind, group, parameter, prefixes)
                        for key in (kind.sd, kind.shape)
                        if key and key != "sd"
                        for prefixes in possible_prefixes(specification, parameter)
                    ]
                    if kind.sd != "sd":
                        continue
                own = [(f"{lead}sd_{group}_", "*") for lead in (keys.lead(*formula), "")]
                for term in ["Intercept", *terms] if effects.intercept else terms:
                    found.append(keys.of_effects("sd", group, *formula, term, own))
                if bracket.shared or (terms and not bracket.independent):
                    found.append(keys.of_effects("cor", group, *formula))
        return found

    def settle(self, rows: Rows) -> None:
        matrices, moved = [], []
        for member, span in zip(self.members, self.spans, strict=True):
            centring = np.array(member.term.centring or np.eye(len(member.term.columns)))
            own = (span.start + np.flatnonzero(np.triu(centring, 1).any(axis=1))).tolist()
            is_given = any(self.sds.given[at] for at in own)
            matrices.append(np.eye(len(centring)) if is_given else centring)
            moved += [] if is_given else own
        if moved:
            self.centring, self.sds.centred = linalg.block_diag(*matrices), moved
            self.cors.centred = list(range(len(self.cors)))

    def levels(self, rows: Rows) -> np.ndarray | None:
        found = (rows.arrays.get(member.term.level_key) for member in self.members)
        return next((levels for levels in found if levels is not None), None)

    def new_labels(self, rows: Rows) -> list[str]:
        return next(
            rows.new_levels[x.term.key] for x in self.members if x.term.key in rows.new_levels
        )

    def multipliers(self, rows: Rows) -> dict[int, np.ndarray]:
        return {
            at: column
            for member, span in zip(self.members, self.spans, strict=True)
            if member.term.design_key in rows.arrays
            for at, column in enumerate(rows[member.term.design_key].T, span.start)
        }

    def centred_columns(self, rows: Rows) -> np.ndarray:
        given = super().centred_columns(rows)
        return given if self.centring is None else given @ self.centring

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        sds: list[Prior] = []
        for (predictor, _, term), span in zip(self.members, self.spans, strict=True):
            if span.start in self.sds.centred:
                steps = list(map(scales.step, self.centred_columns(rows)[:, span].T))
            else:
                # An effect at zero must undo the same group's slopes on columns far from zero.
                alike = [x for x in predictor.groups if x.factors == term.factors]
                alike = [x for x in alike if x.structure == term.structure]
                first = sum(len(x.columns) for x in alike[: alike.index(term)])
                matrix = np.column_stack([rows[x.design_key] for x in alike])
                steps = scales.partial_steps(matrix)[first : first + len(term.columns)].tolist()
            unit = scales.of(predictor.parameter).unit / np.sqrt(self.variance)
            sds += [scale_prior(unit / step) for step in steps]
        priors: dict[Block, list[Prior]] = {self.sds: sds, self.cors: [LKJ(2)] * len(self.cors)}
        if self.covariance and self.shape:
            priors[self.shape] = [self.covariance.default_prior(self.separations)]
        return priors

    def name_variables(self, names: Names) -> None:
        term = self.term
        stem = "_".join([term.name, *self.effect_names])
        levels = [cell[0] for cell in term.cells] if len(term.factors) == 1 else term.levels
        self.dims = (names.dim(f"{term.name}_level", levels),)
        entries = np.arange(len(self.effects)).reshape(self.width, self.count).T
        if self.width > 1:
            self.dims += (names.dim(f"{term.name}_effect", self.effect_names),)
            self.partial = names.fresh(f"partial_{stem}")
            self.pairs = (
                (names.dim(f"{term.name}_pair", self.cors.names),) if self.width > 2 else ()
            )
        self.sd_variables = [names.scalar(self.sds, at) for at in range(self.width)]
        self.shape_variables = [names.scalar(self.shape)] if self.shape else []
        self.cor_variables = [
            Variable(names.fresh(name), self.cors, np.array(at))
            for at, name in enumerate(self.cors.names)
        ]
        entries = entries if self.width > 1 else entries[:, 0]
        self.variable = Variable(names.fresh(f"r_{stem}"), self.effects, entries, self.dims)
        scalars = [*self.sd_variables, *self.shape_variables, *self.cor_variables]
        self.variables, self.z = [*scalars, self.variable], names.fresh(f"z_{stem}")

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """Begin with sds that move the predictor by half a unit, and also try centred slopes."""
        units = np.array([scales.of(parameter).unit for parameter, _ in self.channels])
        halves, columns = units / 2 / np.sqrt(self.variance), self.centred_columns(rows)
        means, spreads = columns.mean(axis=0), columns.std(axis=0)
        sizes = np.hypot(means, spreads)
        yield self.sds.named(halves / np.where(sizes > 0, sizes, 1.0)) | self.shape_start()
        if (far := (np.abs(means) > 3 * spreads) & (spreads > 0)).any():
            # Lines that cross near the data have huge intercepts, opposite to their slopes.
            factor = np.diag(halves / np.where(far, spreads, sizes))
            for member, span in zip(self.members, self.spans, strict=True):
                if member.term.columns[0] == INTERCEPT:
                    factor[span.start, span] -= (far * means * np.diag(factor))[span]
            sds, cors = correlations.sds_and_correlations(factor)
            yield self.sds.named(sds) | self.cors.named(cors)

    def confounded_with_sigma(
        self, parts: Sequence[Part], rows: Rows
    ) -> tuple[str, list[int]] | None:
        main = (x for x in parts if isinstance(x, GroupEffects) and {*x.channels} == {("mu", 0)})
        alike = [x for x in main if x.term.factors == self.term.factors and not x.covariance]
        if alike[:1] != [self]:  # The first term of a grouping answers for all.
            return None
        columns, level = [x.centred_columns(rows) for x in alike], rows[self.term.level_key]
        if not is_confounded_with_errors(columns, level, rows.weights):
            return None
        return self.term.name, [at for x in alike for at in x.sds.positions.tolist()]

    def report(self, values: np.ndarray) -> None:
        if self.centring is not None:
            self._transform(values, self.centring)

    def recentre(self, values: np.ndarray) -> None:
        if self.centring is not None:
            self._transform(values, np.linalg.inv(self.centring))

    def _transform(self, values: np.ndarray, matrix: np.ndarray) -> None:
        sds, cors = correlations.sds_and_correlations(matrix @ self.covariance_factor(values))
        # The other sds do not change, and a fixed one must not gain rounding noise.
        self.sds.of(values)[..., self.sds.centred] = sds[..., self.sds.centred]
        self.cors.of(values)[...] = cors
        self.set_effects(values, matrix @ self.effects_of(values))

    def check_values(self, values: np.ndarray) -> None:
        try:
            self.covariance_factor(values)
        except np.linalg.LinAlgError as error:
            raise ModelError(f"{first_few(self.cors.names)} cannot all hold at once.") from error

    def pymc(self, builder: Builder) -> None:
        sds = list(map(builder.parameter, self.sd_variables))
        z = self.pymc_among_levels(builder, builder.random(self.z, STANDARD_NORMAL, self.dims))
        scaled = z @ self._pymc_factor(builder, sds).T if self.cors else z * sds[0]
        effects = builder.keep(self.variable.name, scaled, self.dims)
        level = builder.data(
            f"{self.name}_index", self.term.level_key, lambda x: x.group(self.term)
        )
        for member, span in zip(self.members, self.spans, strict=True):
            own = span if len(member.term.columns) > 1 else span.start
            by_row = effects[level, own] if self.members[1:] else effects[level]
            builder.add(member.channel, _times_columns(builder, member.term, by_row))

    def _pymc_factor(self, builder: Builder, sds: list[Any]) -> Any:
        pt, prior = builder.pt, self.cors.priors[0]
        root = correlations.pymc_factor(builder, self.partial, self.pairs, self.width, prior)
        factor = pt.stack(sds)[:, None] * root
        if self.centring is not None:
            builder.comment(
                "The priors are for centred columns. This returns to the columns as given."
            )
            factor = pt.dot(builder.np.array(self.centring.tolist()), factor)
        factor = builder.let("factor", factor)
        sds = [
            builder.keep(x.name, pt.sqrt(factor[at] @ factor[at])) if x.centred else sds[at]
            for at, x in enumerate(self.sd_variables)
        ]
        for cor, i, j in zip(self.cor_variables, *np.tril_indices(self.width, -1), strict=True):
            builder.keep(cor.name, factor[int(i)] @ factor[int(j)] / (sds[i] * sds[j]))
        return factor

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        draws = super().auxiliary_draws(values, centred)
        if self.cors:
            unit = correlations.unit_draws(self.effect_factor(centred), self.pairs)
            draws[self.partial] = self.pairs, unit
        return draws

    def latex(self, page: notation.Page) -> None:
        group, effects, sds = notation.text(self.name), [], []
        for member in self.members:
            owner = notation.owner(member.predictor, member.output)
            for column in member.term.columns:
                slope = "" if column == INTERCEPT else f", {notation.text(column.name)}"
                summand = f"u{owner}_{{{group}[i]{slope}}}{notation.product(column)}"
                page.summands[member.channel].append(summand)
                effects.append(f"u{owner}_{{{group}{'' if self.covariance else '[j]'}{slope}}}")
                sds.append(rf"\tau{owner}_{{{group}{slope}}}")
        matrix = f"R{'' if self.members[1:] else owner}_{{{group}}}"
        listed = f"({', '.join(effects)})" if self.cors else effects[0]
        covariance = rf"\operatorname{{diag}}(\tau) \, {matrix} \, \operatorname{{diag}}(\tau)"
        covariance = covariance if self.cors else f"{{{sds[0]}}}^2"
        if self.covariance:
            times = r"\otimes" if self.cors else r"\,"
            covariance += f" {times} {self.covariance.latex()}"
        note = "" if self.centring is None else r", \text{ for centred columns}"
        if self.cors or self.covariance:
            page.priors.append(rf"{listed} &\sim \operatorname{{MVNormal}}(0, {covariance}){note}")
        else:
            page.priors.append(rf"{listed} &\sim \operatorname{{Normal}}(0, {sds[0]})")
        page.priors += [notation.distributed(sd, self.sds, at) for at, sd in enumerate(sds)]
        if self.shape:
            page.priors.append(notation.distributed(r"\rho", self.shape))
        if self.cors:
            page.priors.append(notation.distributed(matrix, self.cors))

    def bambi(self, translator: Translator) -> None:
        if self.covariance:
            translator.lacks("no covariance between the groups of a term")
        elif self.cors:
            translator.lacks(
                "no correlation between the effects of one group term, and so no LKJ prior"
            )
        else:
            column, values = self.term.columns[0], translator.rows[self.term.design_key][:, 0]
            effect = "1" if column == INTERCEPT else translator.column(column, values)
            name, prior = f"{effect}|{translator.grouping(self.term)}", self.sd_variables[0].prior
            translator.term(self.channels[0][0], name, prior, varying=True)


def _times_columns(builder: Builder, term: GroupTerm, effects: Any) -> Any:
    """A bracket's summand, from each row's effects."""
    if term.columns == (INTERCEPT,):
        return effects
    design = builder.data(f"{term.name}_design", term.design_key, lambda x: x.matrix(term.columns))
    return (effects * design).sum(axis=1) if term.columns[1:] else effects * design[:, 0]


def _require_one_grouping(members: Sequence[Member]) -> None:
    """The brackets that share a ``p`` have one covariance matrix."""
    term = members[0].term
    bracket = f"(... | {term.shared} | {term.name})"
    if len({"".join(x.term.structure.split()) for x in members}) > 1:
        raise ModelError(f"The terms {bracket} must all give {term.name} the same covariance.")
    if term.shared and any(x.predictor.role == "measured" for x in members):
        raise ModelError(
            f"The formula of a column in mi() cannot have {bracket}. Drop the {term.shared}."
        )
    if (count := sum(len(x.term.columns) for x in members)) > MOST_CORRELATED:
        raise ModelError(f"{bracket} has {count} effects, and the limit is {MOST_CORRELATED}.")
