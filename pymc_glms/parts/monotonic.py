"""``mo(x)``: an ordered predictor whose effect only rises or only falls, in steps of any size.

With D steps between its levels, the effect at level i is ``b * D * sum(share[:i])``. So ``b`` is
the average step, and the shares say where the change happens (Bürkner and Charpentier 2020).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.design.labels import Label
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import Call, Prior
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.formulas.expressions import Expression
from pymc_glms.parts.base import TermPart
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Section
from pymc_glms.parts.shared.forms import Builder
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales, wide_prior

MOST_LEVELS = 100
MOST_STARTS = 12


@dataclass(frozen=True, repr=False)
class Dirichlet(Prior):
    """For ``"mo(x)_share"``: at 1 every split is as likely, and above 1 even steps are likelier.

    Examples
    --------
    >>> from pymc_glms.priors import Dirichlet
    >>> Dirichlet(2)
    Dirichlet(2)
    """

    domains = ("share",)
    concentration: float


@dataclass(frozen=True)
class MonotonicTerm(SpecialTerm):
    """The levels in order: the declared ones that occur, or all whole numbers in their range."""

    function, reads_labels = "mo", True
    levels: tuple[Label, ...]

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        factor, name = variables.factor(variable).seen(), f"mo({variable.text})"
        whole = [level for level in factor.levels if isinstance(level, int)]
        if not factor.ordered and (factor.declared or len(whole) < len(factor.levels)):
            raise DataError(
                f"{name} needs whole numbers or an ordered Categorical, and {variable.text!r} has "
                f"{first_few(factor.levels)} in no stated order. Declare it: "
                "pd.Categorical(column, [lowest, ..., highest], ordered=True)."
            )
        count = len(factor.levels) if factor.ordered else whole[-1] - whole[0] + 1
        if not 3 <= count <= MOST_LEVELS:
            raise DataError(
                f"{name} needs 3 to {MOST_LEVELS} levels, and has {count:,}. Use "
                f"{variable.text} itself" + (", or s() of its numbers." if count > 3 else ".")
            )
        return cls(
            variable, factor.levels if factor.ordered else tuple(range(whole[0], whole[-1] + 1))
        )

    def encode(self, variables: Variables) -> np.ndarray:
        return variables.positions(self.variable, self.levels)

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        return encoded[:, None].astype(float)


class Monotonic(TermPart[MonotonicTerm]):
    """It is zero at the lowest level, and is not centred."""

    term_type = MonotonicTerm

    def declare(self) -> list[Block]:
        self.name, self.count = self.prefix + self.term.name, len(self.term.levels) - 1
        self.slope = Block([self.name], Section.COEFFICIENTS, keys=[self.keys(0)], link=self.link)
        names = [f"{self.name}_share[{step}]" for step in range(1, self.count + 1)]
        self.shares = Block(names, Section.COEFFICIENTS, "share", [self.keys(1)] * self.count)
        return [self.slope, self.shares]

    @classmethod
    def key_names(cls, variable: Expression) -> list[list[str]]:
        return [[f"mo({variable.text})", "slopes"], [f"mo({variable.text})_share"]]

    @property
    def concentration(self) -> float:
        """Of the shares' prior."""
        return self.shares.priors[0].arguments["concentration"]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        # From the lowest level to the highest is one step, as between the levels of a factor.
        name = self.predictor.parameter
        share_left = scales.term_steps(name, self.output)[self.key][0] / scales.step(rows[self.key])
        slope = wide_prior(0, scales.of(name).unit / (self.count * share_left))
        return {self.slope: [slope], self.shares: [Dirichlet(1)] * self.count}

    def name_variables(self, names: Names) -> None:
        numbers = range(1, self.count + 1)
        shares = names.vector(self.shares, f"{self.name}_share", f"{self.term.name}_step", numbers)
        self.variables = [names.scalar(self.slope), shares]

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        slope = self.slope.named(0.0, scales.of(self.predictor.parameter).unit / self.count)
        yield slope | self.shares.named(1 / self.count)
        # If the truth is not monotonic, a rise and a fall can each be a mode. A climb that starts
        # with nearly all the change in one step sets off the way that this step favours.
        for step in np.unique(np.linspace(0, self.count - 1, MOST_STARTS).round()):
            sizes = np.where(np.arange(self.count) == step, 50.0, 1.0)
            yield slope | self.shares.named(sizes / sizes.sum())

    def check_values(self, values: np.ndarray) -> None:
        if not np.allclose(self.shares.of(values).sum(axis=-1), 1):
            raise ModelError(f"The shares of {self.name} must add up to 1.")

    def pymc(self, builder: Builder) -> None:
        slope, share = self.variables
        average = builder.parameter(slope)
        call = Call("Dirichlet", {"a": builder.np.full(self.count, self.concentration)})
        shares = builder.random(share.name, call, share.dims)
        reached = builder.let("reached", builder.pt.concatenate([[0], builder.pt.cumsum(shares)]))
        variable, levels = self.term.variable, self.term.levels
        level = builder.data(f"{self.key}_level", self.key, lambda x: x.codes(variable, levels))
        builder.add(self.channel, average * self.count * reached[level])

    def latex(self, page: notation.Page) -> None:
        tag = f"{notation.owner(self.predictor, self.output)}_{{{notation.text(self.term.name)}}}"
        steps = rf"\textstyle\sum_{{j < {notation.in_row(self.term.variable)}}} \delta_j"
        page.summands[self.channel].append(rf"{self.count} \, \beta{tag} {steps}")
        page.priors += [
            notation.distributed(rf"\beta{tag}", self.slope),
            notation.distributed(r"\delta", self.shares),
        ]
