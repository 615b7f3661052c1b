"""The cutpoints of an ordinal family, which stand in for its intercept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pymc_glms.design.design import Design
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import RANGES, Call, Prior
from pymc_glms.errors import ModelError
from pymc_glms.parts.base import JointPrior, Part
from pymc_glms.parts.coefficients import Coefficients
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales, wide_prior

_KEYS = Keys([("", "cutpoints")], ("cutpoints",))
MAIN = ("mu", 0)


@dataclass(frozen=True, repr=False)
class MvStudentT(JointPrior):
    """For ``"cutpoints"``: each is ``StudentT(nu, mu, sigma)``, and they move together.

    It is a multivariate t with correlations of one half. Forty independent priors would each pull
    a little, and together squeeze the whole scale. This pulls about as hard as one.

    Examples
    --------
    >>> from pymc_glms.priors import MvStudentT
    >>> MvStudentT(3, 0, 2.5)
    MvStudentT(3, 0, 2.5)
    """

    nu: float
    mu: float
    sigma: float

    def refusal(self, key: str, specification: Specification) -> str | None:
        return None if key == "cutpoints" else "MvStudentT is a prior for 'cutpoints' only."


def threshold_names(response: Response) -> list[str]:
    """Each pair of neighbouring categories, such as ``low|mid``."""
    return [f"{low}|{high}" for low, high in pairwise(response.labels)]


class Cutpoints(Part):
    """Their prior applies where every column is at its mean. They enter with a minus sign."""

    rank = 20

    def __init__(self, design: Design, coefficients: Coefficients) -> None:
        self.design, self.coefficients = design, coefficients
        self.ordered = design.family.ordered_cutpoints
        names = [f"cutpoint[{name}]" for name in threshold_names(design.response)]
        self.block = Block(names, Section.CUTPOINTS, keys=[_KEYS] * len(names))
        if coefficients.predictor.is_centred:
            self.block.centred = list(range(len(names)))
        self.blocks, self.widths = [self.block], {"cutpoints": len(names)}

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["Cutpoints"]:
        if not design.family.has_cutpoints:
            return []
        return [cls(design, next(part for part in earlier if isinstance(part, Coefficients)))]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        return [_KEYS] if specification.family.has_cutpoints else []

    @property
    def prior(self) -> Prior:
        """All the cutpoints have one."""
        return self.block.priors[0]

    @property
    def bounds(self) -> tuple[float, float]:
        """Of their prior."""
        return RANGES["real"] if self.prior.joint else self.prior.bounds("real")

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        inflation = self.coefficients.intercept_inflation(rows, scales)
        each = wide_prior(0.0 - scales.of("mu").locations[0], inflation)
        return {self.block: [MvStudentT(each.nu, each.mu, each.sigma)] * len(self.block)}

    def name_variables(self, names: Names) -> None:
        labels = threshold_names(self.design.response)
        self.variables = [names.vector(self.block, "cutpoint", "threshold", labels)]

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """The cutpoints that give the observed shares, if the prior allows them."""
        counts = np.bincount(rows["y"].astype(int), rows.weights, len(self.block) + 1)
        below = np.cumsum(counts + 0.5)
        start = (
            self.design.link("mu").forward(below[:-1] / below[-1]) - scales.of("mu").locations[0]
        )
        lower, upper = self.bounds
        yield self.block.named(
            start if lower < start.min() <= start.max() < upper else self._spaced()
        )

    def _spaced(self) -> np.ndarray:
        """Increasing values that the prior allows."""
        count = len(self.block)
        if self.prior.joint or not self.prior.is_proper("real"):
            return self.prior.arguments.get("mu", 0.0) + np.arange(count) - (count - 1) / 2
        return self.prior.quantile(np.arange(1, count + 1) / (count + 1), "real")

    def report(self, values: np.ndarray) -> None:
        self.block.of(values)[...] += self.coefficients.shift(values)

    def recentre(self, values: np.ndarray) -> None:
        self.block.of(values)[...] -= self.coefficients.shift(values)

    def check_values(self, values: np.ndarray) -> None:
        if self.ordered and np.any(np.diff(self.block.of(values)) <= 0):
            raise ModelError("The cutpoints must increase.")

    def pymc(self, builder: Builder) -> None:
        (variable,) = self.variables
        name, call = variable.centred or variable.name, self._call(builder.np)
        if self.ordered:
            cutpoints = builder.ordered(name, call, variable.dims, self._spaced(), self.bounds)
        else:
            cutpoints = builder.random(name, call, variable.dims)
        if variable.centred:
            shift = builder.made["shift", MAIN]
            cutpoints = builder.keep(variable.name, cutpoints + shift, variable.dims)
        builder.made["cutpoints"] = cutpoints
        builder.share("cutpoints", cutpoints)

    def _call(self, np: Any) -> Call:
        if not isinstance(prior := self.prior, MvStudentT):
            return self.variables[0].prior
        count = len(self.block)
        scale = (np.eye(count) + 1) * (prior.sigma**2 / 2)
        return Call("MvStudentT", {"nu": prior.nu, "mu": np.full(count, prior.mu), "scale": scale})

    def latex(self, page: notation.Page) -> None:
        left = r"\kappa" if self.prior.joint else r"\kappa_k"
        if self.block.centred:
            left += r" - \bar{x}^\top \beta"
        line = notation.distributed(left, self.block)
        page.priors.append(rf"{line}, \text{{ ordered}}" if self.ordered else line)

    def bambi(self, translator: Translator) -> None:
        if self.bounds != RANGES["real"]:
            translator.lacks("no bounded prior for cutpoints")
        translator.thresholds(self._call(np), self._spaced(), ordered=self.ordered)
