"""rstanarm's prior on the share of an ordinal model's latent variance that the predictors explain.

With K columns, ``R2 ~ Beta(K/2, (K/2)(1 - m)/m)``, the standardised slopes point in a uniformly
random direction, and the categories' shares are ``Dirichlet(1)``. That makes the slopes
multivariate t with ``K (1 - m) / m`` degrees of freedom. Given the slopes, the cutpoints are sorted
draws of the latent error, stretched by the latent sd ``sqrt(1 + slopes' covariance slopes)``.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import Call
from pymc_glms.errors import ModelError
from pymc_glms.parts.base import JointPrior, NamedDraws, Part
from pymc_glms.parts.coefficients import Coefficients, covered_by_joint_prior
from pymc_glms.parts.cutpoints import MAIN, Cutpoints, threshold_names
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.names import Names, Variable


@dataclass(frozen=True, repr=False)
class R2(JointPrior):
    """The prior `mean` share of latent variance that an ordinal model's predictors explain.

    Give it as ``"slopes"``. It sets the cutpoints' prior too.

    Examples
    --------
    >>> from pymc_glms.priors import R2
    >>> R2(0.3)
    R2(0.3)
    """

    mean: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mean >= 1:
            raise ModelError(f"R2's mean must lie between 0 and 1, not {self.mean!r}.")

    def refusal(self, key: str, specification: Specification) -> str | None:
        family = specification.family
        if key == "slopes" and family.has_cutpoints and family.ordered_cutpoints:
            return None
        return "R2 is a prior for the 'slopes' of a cumulative model only."

    def take_over(self, key: str, parts: list[Part]) -> list[Part]:
        (plain,) = covered_by_joint_prior(key, self, parts)
        cutpoints = next(part for part in parts if isinstance(part, Cutpoints))
        if own := cutpoints.block.given[0]:
            raise ModelError(
                f"R2 is one prior for all slopes and cutpoints, so {own!r} cannot have its own."
            )
        slopes = R2Slopes(plain, self)
        replaced: dict[Part, Part] = {plain: slopes, cutpoints: R2Cutpoints(slopes, key)}
        return [replaced.get(part, part) for part in parts]


class R2Slopes(Coefficients):
    """The slopes, as a multivariate t."""

    def __init__(self, plain: Coefficients, prior: R2) -> None:
        super().__init__(plain.design, plain.predictor, plain.output)
        self.slopes.given, self.prior = plain.slopes.given, prior
        self.nu = len(self.slopes) * (1 - prior.mean) / prior.mean

    def settle(self, rows: Rows) -> None:
        total = rows.weights.sum()
        about_means = np.cov(self.matrix(rows), rowvar=False, aweights=rows.weights, ddof=0)
        self.covariance = np.atleast_2d(about_means) * total / max(total - 1, total / 2)

    def latent_sd(self, values: np.ndarray) -> np.ndarray:
        """With a last axis of length one."""
        slopes = self.slopes.of(values)
        return np.sqrt(1 + (slopes @ self.covariance * slopes).sum(axis=-1, keepdims=True))

    def name_variables(self, names: Names) -> None:
        super().name_variables(names)
        self.vector = names.vector(self.slopes, "slopes", "slope", self.slopes.names)

    def pymc_slopes(self, builder: Builder) -> tuple[Any, list[Any]]:
        builder.comment(f"{self.prior} is a multivariate t on the slopes.")
        covariance = builder.let("covariance", builder.np.array(self.covariance.tolist()))
        origin = builder.np.zeros(len(self.slopes))
        scale = builder.np.linalg.inv(covariance) / self.nu
        call = Call("MvStudentT", {"nu": self.nu, "mu": origin, "scale": scale})
        slopes = builder.random(self.vector.name, call, self.vector.dims)
        builder.keep_entries(self.slope_variables, slopes)
        latent_sd = builder.pt.sqrt(1 + slopes @ covariance @ slopes)
        builder.made["latent_sd"] = builder.let("latent_sd", latent_sd)
        return builder.pt.dot(builder.design(self.predictor), slopes), [slopes]

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        return {self.vector.name: (self.vector.dims, self.slopes.of(values).copy())}

    def latex_slopes(self, page: notation.Page) -> None:
        page.priors.append(rf"(\beta, \kappa) &\sim {notation.law(self.prior)}")

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no R2 prior")


class R2Cutpoints(Cutpoints):
    """The cutpoints, given the slopes."""

    coefficients: R2Slopes

    def __init__(self, slopes: R2Slopes, key: str) -> None:
        super().__init__(slopes.design, slopes)
        self.block.given = [key] * len(self.block)
        self.link = self.design.link("mu")

    def name_variables(self, names: Names) -> None:
        response = self.design.response
        name, dims = names.fresh("cutpoint"), (names.dim("threshold", threshold_names(response)),)
        self.variables = [Variable(name, self.block, np.arange(len(self.block)), dims)]
        self.shares, self.category = names.fresh("shares"), names.dim("category", response.labels)

    def pymc(self, builder: Builder) -> None:
        (variable,) = self.variables
        call = Call("Dirichlet", {"a": builder.np.ones(len(self.block) + 1)})
        below = builder.pt.cumsum(builder.random(self.shares, call, (self.category,)))[:-1]
        below = builder.let("below", below)
        cutpoints = builder.made["latent_sd"] * self.link.forward_graph(below, builder.pt)
        if self.block.centred:
            cutpoints = cutpoints + builder.made["shift", MAIN]
        builder.share("cutpoints", builder.keep(variable.name, cutpoints, variable.dims))

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        below = self.link.backward(self.block.of(centred) / self.coefficients.latent_sd(values))
        return {self.shares: ((self.category,), np.diff(below, prepend=0.0, append=1.0))}

    def latex(self, page: notation.Page) -> None:
        """The slopes' line covers them."""

    def bambi(self, translator: Translator) -> None:
        """The slopes say what Bambi lacks."""
