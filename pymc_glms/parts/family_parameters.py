"""A parameter of the family that has no formula, such as ``sigma`` or ``zi``."""

from collections.abc import Iterator, Sequence

import numpy as np

from pymc_glms.design.design import Design
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import Exponential, Gamma, LogNormal, Prior
from pymc_glms.errors import ModelError
from pymc_glms.families import Parameter
from pymc_glms.parts.base import RANDOM_STARTS, Part
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.scales import Scales, rounded


def _keys(name: str) -> Keys:
    return Keys([("", name)], (name,))


class FamilyParameter(Part):
    """One number for all rows. The family gets it on its natural scale, whatever its link."""

    rank = 0

    def __init__(self, design: Design, parameter: Parameter) -> None:
        self.design, self.parameter, self.name = design, parameter, parameter.name
        self.block = Block([self.name], Section.CONSTANTS, parameter.domain, [_keys(self.name)])
        self.blocks = [self.block]

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["FamilyParameter"]:
        taken = {*design.predictors, *(["sigma"] if design.response.left.fixes_sigma else [])}
        return [cls(design, p) for p in design.family.parameters if p.name not in taken]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        names = (parameter.name for parameter in specification.family.parameters)
        taken = {*specification.right_sides, *(["sigma"] if specification.left.fixes_sigma else [])}
        return [_keys(name) for name in names if name not in taken]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        if prior := self.parameter.prior:
            if self.parameter.is_scale:
                centre = prior.arguments["mu"] + np.log(scales.outcome_spread)
                prior = LogNormal(rounded(centre), prior.arguments["sigma"])
            return {self.block: [prior]}
        rate = rounded(1 / scales.outcome_spread)
        # With a coefficient for every row the data cannot keep the spread from zero, so this must.
        saturated = scales.informative_rows <= len(self.design.predictors["mu"].columns)
        return {self.block: [Gamma(8, 8 * rate) if saturated else Exponential(rate)]}

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        parameter, link = self.parameter, self.parameter.links[0]
        typical = np.log(scales.outcome_spread) if parameter.is_scale else parameter.typical
        moves = 1.5 * np.random.default_rng(self.block.at.start).normal(size=RANDOM_STARTS)
        for move in (0.0, *(moves if self.design.may_have_several_modes else ())):
            yield self.block.named(link.backward(np.array(typical + move)))

    def check_values(self, values: np.ndarray) -> None:
        if self.block.domain == "positive" and np.any(self.block.of(values) == 0):
            raise ModelError(f"{self.name!r} must be greater than 0.")

    def pymc(self, builder: Builder) -> None:
        builder.made[self.name] = builder.parameter(self.variables[0])
        builder.share(self.name, builder.made[self.name])

    def latex(self, page: notation.Page) -> None:
        page.constants.append(notation.distributed(notation.symbol(self.name), self.block))

    def bambi(self, translator: Translator) -> None:
        translator.constant(self.name, self.variables[0].prior)
