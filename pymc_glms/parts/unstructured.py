"""``unstr(visit, id)``: any correlation among the residuals of one unit's visits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.design.columns import INTERCEPT
from pymc_glms.design.labels import Label
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import Constant, Prior
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.base import NamedDraws, Part
from pymc_glms.parts.groups import GroupEffects
from pymc_glms.parts.residuals import CorrelatedResiduals, WithinUnits
from pymc_glms.parts.shared import correlations, notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales

MOST_VISITS = 24
_KEYS = Keys([("", "cortime")], ("mu", "unstr"))


@dataclass(frozen=True)
class UnstructuredTerm(WithinUnits):
    """A row's position is that of its visit among the `levels`."""

    function = "unstr"

    levels: tuple[Label, ...]

    @classmethod
    def variables_in(cls, call: Invocation) -> tuple[Expression, ...]:
        if len(given := call.named(["time", "gr"])) < 2:
            raise ModelError(f"Cannot read {call.text}. Write unstr(visit, id).")
        return cls.parse(given["time"], given["gr"])

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Any]]:
        visit, *groups = cls.variables_in(call)
        return visit, {"groups": tuple(groups)}

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        visits = variables.factor(variable).seen()
        visits.refuse_respellings()
        if len(visits.levels) > MOST_VISITS:
            raise DataError(
                f"{variable.text!r} has {len(visits.levels):,} values, and the limit for the "
                f"visits of unstr(visit, id) is {MOST_VISITS}, since each pair has a correlation. "
                "Name each row's planned visit or, for many or irregular times, use ar(time, id)."
            )
        term = cls(variable, options["groups"], visits.levels)
        term.checked_units(variables)
        return term

    def positions(self, variables: Variables) -> np.ndarray:
        found = variables.factor(self.variable).positions_in(self.levels)
        return np.where(found < 0, np.nan, found)


class Unstructured(CorrelatedResiduals[UnstructuredTerm]):
    """The correlations are listed row by row below the diagonal."""

    rank, term_type = 55, UnstructuredTerm

    def declare(self) -> list[Block]:
        levels, self.width = self.term.levels, len(self.term.levels)
        self.pairs = [f"{a}, {b}" for at, b in enumerate(levels) for a in levels[:at]]
        names, keys = [f"cortime[{pair}]" for pair in self.pairs], [_KEYS] * len(self.pairs)
        self.block = Block(names, Section.CORRELATIONS, "correlation", keys, may_be_zero=True)
        return [self.block]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        return [_KEYS for x in specification.parse()["mu"].specials if x.function == "unstr"]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        return {self.block: [correlations.LKJ(1)] * len(self.block)}

    @property
    def eta(self) -> float | None:
        """Of the LKJ prior; None if the correlations are fixed at zero."""
        prior = self.block.priors[0]
        return None if isinstance(prior, Constant) else prior.arguments["eta"]

    def describe(self) -> str:
        visit, units = self.term.variable.text, ":".join(x.text for x in self.term.groups)
        return f"cortime is the correlation of one {units}'s residuals at two values of {visit}"

    def confounded_groups(self, parts: Sequence[Part]) -> str | None:
        """A unit's intercept adds a constant to its covariance matrix, which is already free."""
        sigma, term = self.design.predictors.get("sigma"), self.term
        columns = sigma.columns_needed(()) if sigma else []
        if self.eta is None or self.scale == "se" or not {*columns} <= {*term.variable.columns}:
            return None
        for part in (x for x in parts if isinstance(x, GroupEffects) and not x.covariance):
            is_own = {*part.term.factors} == {*term.groups} and part.channels[0] == ("mu", 0)
            if is_own and INTERCEPT in part.term.columns and not part.sds.given[0]:
                return (
                    f"{term.name} already allows for all that the rows of one {part.name!r} share, "
                    "so only the priors tell that from their group effects. Remove the group term."
                )
        return None

    def correlations(self, values: np.ndarray) -> np.ndarray:
        root = correlations.cholesky_factor(self.block.of(values), self.width)
        return root @ root.swapaxes(-1, -2)

    def check_values(self, values: np.ndarray) -> None:
        try:
            self.correlations(values)
        except np.linalg.LinAlgError as error:
            raise ModelError(f"{first_few(self.block.names)} cannot all hold at once.") from error

    def name_variables(self, names: Names) -> None:
        self.variables = [names.vector(self.block, "cortime", "visit_pair", self.pairs)]
        self.partial = names.fresh("partial_cortime")

    def pymc(self, builder: Builder) -> None:
        pt, (variable,) = builder.pt, self.variables
        below, matrix = builder.np.tril_indices(self.width, -1), pt.eye(self.width)
        if self.eta is not None:
            prior = self.block.priors[0]
            root = correlations.pymc_factor(builder, self.partial, variable.dims, self.width, prior)
            matrix = root @ root.T
        matrix = builder.let("correlations", matrix)
        builder.keep(variable.name, matrix[below], variable.dims)
        self.share_correlations(
            builder, matrix, lambda x: x.codes(self.term.variable, self.term.levels)
        )

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        if self.eta is None:
            return {}
        root = correlations.cholesky_factor(self.block.of(values), self.width)
        dims = self.variables[0].dims
        return {self.partial: (dims, correlations.unit_draws(root, dims))}

    def latex(self, page: notation.Page) -> None:
        visit = notation.text(self.term.variable.text)
        page.priors.insert(
            0, rf"\operatorname{{cor}}(i, j) &= R_{{{visit}_i, {visit}_j}}, \text{{ within a unit}}"
        )
        page.constants.append(notation.distributed("R", self.block))
