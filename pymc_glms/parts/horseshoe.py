"""The regularised horseshoe of Piironen and Vehtari (2017), as brms has it.

Each slope is ``Normal(0, tau * local)``, where that scale is held softly below ``sqrt(slab)``. The
global ``tau`` pulls every slope towards zero, and the heavy tail of a ``local`` scale lets one
escape.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import STANDARD_NORMAL, InverseGamma, Prior, StudentT
from pymc_glms.parts.base import JointPrior, Part
from pymc_glms.parts.coefficients import Coefficients, covered_by_joint_prior
from pymc_glms.parts.family_parameters import FamilyParameter
from pymc_glms.parts.gaussian import GaussianBlock
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Section
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales


@dataclass(frozen=True, repr=False)
class Horseshoe(JointPrior):
    """For ``"slopes"``: most are near zero, and a few may be large.

    Attributes
    ----------
    scale_global
        The scale of the shrinkage that all slopes share, as a multiple of ``sigma`` where the
        family has one. The default expects a tenth of the columns to matter.
    scale_slab, df_slab
        A slope that escapes has a Student t prior with this scale and these degrees of freedom.
        Without `scale_slab`, the whole prior is scaled to the outcome and to each column. With it,
        the prior is on the slopes as they are, as in brms, so put the columns on one scale first.
    df, df_global
        The degrees of freedom of each slope's own scale, and of the global one.

    Examples
    --------
    >>> from pymc_glms.priors import Horseshoe
    >>> Horseshoe(0.02)
    Horseshoe(scale_global=0.02, df=1, df_global=1, df_slab=4)
    """

    allows_collinear = True
    scale_global: float | None = None
    scale_slab: float | None = None
    df: float = 1
    df_global: float = 1
    df_slab: float = 4

    def refusal(self, key: str, specification: Specification) -> str | None:
        return None if key.endswith("slopes") else "Horseshoe is a prior for 'slopes' only."

    def take_over(self, key: str, parts: list[Part]) -> list[Part]:
        covered = covered_by_joint_prior(key, self, parts)
        sigma = next(
            (x.block for x in parts if isinstance(x, FamilyParameter) and x.name == "sigma"), None
        )
        replaced: dict[Part, Part] = {x: ShrunkSlopes(x, self, sigma) for x in covered}
        return [replaced.get(part, part) for part in parts]


def slope_scale(local: Any, tau: Any, slab: Any, sigma: Any, xp: Any = np) -> Any:
    """Each slope's prior sd, in NumPy or PyTensor."""
    plain = sigma * tau * local
    return plain / xp.sqrt(1 + plain * plain / slab)


class ShrunkSlopes(Coefficients, GaussianBlock):
    """The scales are parameters too, but stay out of the summary."""

    # Small steps are needed where a slope's posterior has both a spike and a slab.
    first_attempt = 2

    def __init__(self, plain: Coefficients, prior: Horseshoe, sigma: Block | None) -> None:
        super().__init__(plain.design, plain.predictor, plain.output)
        # Cutpoints know the plain part, so its blocks must stay the ones in use.
        self.intercept, self.slopes = plain.intercept, plain.slopes
        self.effects, self.channels = self.slopes, [self.channel]
        self.prior, self.sigma = prior, sigma if self.predictor.parameter == "mu" else None
        names = [f"{self.prefix}horseshoe_local[{column.name}]" for column in self.columns]
        self.local = Block(names, Section.HIDDEN, "positive")
        self.tau = Block([f"{self.prefix}horseshoe_global"], Section.HIDDEN, "positive")
        self.slab = Block([f"{self.prefix}horseshoe_slab"], Section.HIDDEN, "positive")
        self.blocks = [*plain.blocks, self.local, self.tau, self.slab]

    def settle(self, rows: Rows) -> None:
        prior, count, total = self.prior, len(self.slopes), rows.weights.sum()
        expected = max(0.5, min(count, total) / 10)
        global_scale = prior.scale_global or expected / (count - expected) / math.sqrt(total)
        slab_scale, self.steps = prior.scale_slab, np.ones(count)
        if slab_scale is None:
            scales, name = Scales(self.design, rows), self.predictor.parameter
            if self.design.link(name).domain != "real":
                self.sigma = None  # It has the outcome's unit, and the slopes have none.
            slab_scale = 2 * scales.unit(name)
            global_scale *= 1 if self.sigma else scales.unit(name)
            self.steps = np.array([scales.step(values) for values in self.matrix(rows).T])
        self.is_wide = 2 * count > rows.distinct()[0].size
        fixed: dict[Block, Prior] = {
            self.local: StudentT(prior.df, 0, 1),
            self.tau: StudentT(prior.df_global, 0, global_scale),
            self.slab: InverseGamma(prior.df_slab / 2, prior.df_slab / 2 * slab_scale**2),
        }
        for block, each in fixed.items():
            block.priors, block.given = [each] * len(block), [None] * len(block)

    def mode_misleads(self, is_standardised: np.ndarray) -> bool:
        """With many columns, the highest density is where they fit every row exactly."""
        return self.is_wide

    def design_matrices(self, rows: Rows) -> list[Any]:
        return [self.matrix(rows) - self.means]

    def scales(self, values: np.ndarray) -> np.ndarray:
        sigma = self.sigma.of(values) if self.sigma else 1.0
        local, tau, slab = (x.of(values) for x in (self.local, self.tau, self.slab))
        return (slope_scale(local, tau, slab, sigma) / self.steps)[..., None, :]

    def name_variables(self, names: Names) -> None:
        super().name_variables(names)
        labels = [column.name for column in self.columns]
        local = names.vector(self.local, f"{self.prefix}horseshoe_local", "slope", labels)
        self.hidden = [local, names.scalar(self.tau), names.scalar(self.slab)]
        self.variables += self.hidden
        self.z, self.dims = names.fresh(f"{self.prefix}horseshoe_z"), local.dims

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        shrinkage = self.local.named(1.0)
        for block in (self.tau, self.slab):
            shrinkage |= block.named(block.priors[0].quantile(0.5, block.domain))
        return (start | shrinkage for start in super().starts(rows, scales))

    def pymc_slopes(self, builder: Builder) -> tuple[Any, list[Any]]:
        builder.comment("The horseshoe: a scale for each slope, one for all, and a soft ceiling.")
        local, tau, slab = map(builder.parameter, self.hidden)
        z = builder.random(self.z, STANDARD_NORMAL, self.dims)
        plain = builder.let(
            "plain", builder.made["sigma"] * tau * local if self.sigma else tau * local
        )
        slopes = z * plain / builder.pt.sqrt(1 + plain**2 / slab)
        if self.prior.scale_slab is None:
            builder.comment("Those are the effects of a typical change in each column.")
            slopes = slopes / builder.np.array(self.steps.tolist())
        slopes = builder.let("slopes", slopes)
        builder.keep_entries(self.slope_variables, slopes)
        return builder.pt.dot(builder.design(self.predictor), slopes), [slopes]

    def latex_slopes(self, page: notation.Page) -> None:
        owner = notation.owner(self.predictor, self.output)
        plain = r"\sigma \tau \lambda_j" if self.sigma else r"\tau \lambda_j"
        step = r"s_j \, " if self.prior.scale_slab is None else ""
        note = r", \text{ for a typical change } s_j" if step else ""
        page.priors += [
            rf"{step}\beta{owner}_j &\sim \operatorname{{Normal}}(0, {plain} / "
            rf"\sqrt{{1 + ({plain})^2 / c^2}}){note}",
            notation.distributed(r"\lambda_j", self.local),
            notation.distributed(r"\tau", self.tau),
            notation.distributed("c^2", self.slab),
        ]

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no horseshoe prior")
