"""``mi(x)``: a predictor that is missing in places, or is measured with error.

Its true value is normal about a linear predictor of its own, and a measurement is normal about the
true value. So given what was seen of it, the true value is normal too: `TrueValues.given_seen` has
the mean and variance. Where the outcome is normal as well, that variance only widens ``sigma``.
Otherwise each uncertain row has a standard normal parameter, its *noise*, and predictions integrate
over that as they do over the effect of an unseen group.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.design.combinations import stays_normal
from pymc_glms.design.design import Design
from pymc_glms.design.missing import values_with_gaps
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.specification import Specification
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import STANDARD_NORMAL, Exponential, Prior
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import MISSING, plain_name
from pymc_glms.parts.base import Part, RowWise, TermPart
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Channel, Keys, Section
from pymc_glms.parts.shared.forms import Builder, DataSource, Prediction, Translator
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales, rounded, wide_prior


@dataclass(frozen=True)
class MissingTerm(SpecialTerm):
    """Its column has the fitted mean in each gap. Only default priors read it."""

    function = "mi"

    mean: float

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        values = values_with_gaps(variable, variables)
        seen = ~np.isnan(values)
        return cls(variable, float(np.average(values[seen], weights=variables.table.weights[seen])))

    def encode(self, variables: Variables) -> np.ndarray:
        return np.nan_to_num(values_with_gaps(self.variable, variables), nan=self.mean)[:, None]

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        return encoded


class MissingSlope(TermPart[MissingTerm]):
    """The coefficient of the true value. It is not centred."""

    term_type = MissingTerm

    def declare(self) -> list[Block]:
        self.shared_name = f"{self.key}.slope"
        name = self.prefix + self.term.name
        self.block = Block([name], Section.COEFFICIENTS, keys=[self.keys()], link=self.link)
        return [self.block]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        name = self.predictor.parameter
        step = scales.term_steps(name, self.output)[self.key][0]
        return {self.block: [wide_prior(0, scales.of(name).unit / step)]}

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        unit = scales.of(self.predictor.parameter).unit
        yield self.block.named(0.0, unit / np.abs(rows[self.key]).max())

    def pymc(self, builder: Builder) -> None:
        builder.share(self.shared_name, builder.parameter(self.variables[0]))

    def latex(self, page: notation.Page) -> None:
        variable = notation.text(self.term.variable.text)
        symbol = rf"\beta{notation.owner(self.predictor, self.output)}_{{{variable}}}"
        page.summands[self.channel].append(rf"{symbol} \, {variable}^*_i")
        page.priors.append(notation.distributed(symbol, self.block))


def given_measurement(
    centre: Any, sigma: Any, value: Any, seen: Any, error: Any
) -> tuple[Any, Any]:
    """The mean and sd of a true value that is ``Normal(centre, sigma)``, for tensors or arrays."""
    total = sigma**2 + error**2
    mean = centre + seen * sigma**2 / total * (value - centre)
    return mean, sigma * (1 - seen + seen * error / total**0.5)


def _sigma_keys(predictor: str) -> Keys:
    return Keys([(f"{plain_name(predictor)}_", "sigma")], (predictor, "sigma"))


class TrueValues(RowWise):
    """One predictor's spread about its own formula, its measurements, and its true values."""

    rank = 70

    def __init__(self, design: Design, predictor: Predictor, slopes: list[MissingSlope]) -> None:
        self.predictor, self.slopes, self.name = predictor, slopes, plain_name(predictor.parameter)
        self.value, self.seen, self.error, self.uncertain, self.sigma_name, self.noise_name = (
            f"{predictor.parameter}.{ending}"
            for ending in ("value", "seen", "error", "uncertain", "sigma", "noise")
        )
        self.sd_name = f"{predictor.parameter}.sd"
        users = {slope.predictor.parameter for slope in slopes}
        self.widens_sigma = stays_normal(
            design.family, design.link_name, design.response.left, users
        )
        count = 0 if self.widens_sigma else predictor.n_uncertain
        keys = [_sigma_keys(predictor.parameter)]
        self.sigma = Block([f"{self.name}_sigma"], Section.CONSTANTS, "positive", keys)
        self.noise = Block([f"{self.name}_noise[{at + 1}]" for at in range(count)], Section.HIDDEN)
        self.blocks = [self.sigma, self.noise]
        self.reads = [self.value, self.seen, self.error, self.sigma_name, self.noise_name]
        self.reads += [slope.shared_name for slope in slopes]

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["TrueValues"]:
        slopes = [part for part in earlier if isinstance(part, MissingSlope)]
        return [
            cls(design, predictor, [x for x in slopes if x.term.variable == predictor.inputs[0]])
            for predictor in design.measured
        ]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        sides = specification.parse().items()
        return [_sigma_keys(name) for name, side in sides if side.role == "measured"]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        rate = rounded(1 / scales.of(self.predictor.parameter).unit)
        return {self.sigma: [Exponential(rate)]}

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        yield self.sigma.named(scales.of(self.predictor.parameter).unit)

    def mode_misleads(self, is_standardised: np.ndarray) -> bool:
        """Unless it is standardised, the noise explains the outcomes at the mode."""
        return not self.noise.of(is_standardised).all()

    def name_variables(self, names: Names) -> None:
        self.variables = [names.scalar(self.sigma)]
        if count := len(self.noise):
            name, dim = f"{self.name}_noise", f"{self.name}_uncertain"
            self.variables.append(names.vector(self.noise, name, dim, range(1, count + 1)))
        self.prior_name = names.fresh(f"{self.name}_prior")

    def pymc(self, builder: Builder) -> None:
        sigma, *noise = self.variables
        builder.share(self.sigma_name, builder.parameter(sigma))
        for key in (self.value, self.seen, self.error):
            builder.share(key, self._data(builder, key))
        if noise:
            drawn = builder.random(noise[0].name, STANDARD_NORMAL, noise[0].dims)
            by_row = builder.pt.concatenate([[0], drawn])[self._data(builder, self.uncertain)]
            builder.share(self.noise_name, builder.let("noise", by_row))

    def _data(self, builder: Builder, key: str) -> Any:
        def source(data: DataSource) -> str:
            values, *errors = map(data.numbers, self.predictor.inputs)
            seen = f"np.isfinite({values})"
            uncertain = f"(~{seen} | ({errors[0]} > 0))" if errors else f"~{seen}"
            return {
                self.value: f"np.nan_to_num({values})",
                self.seen: f"1.0 * {seen}",
                self.error: f"np.nan_to_num({errors[0]})" if errors else f"np.zeros(len({values}))",
                self.uncertain: f"np.cumsum({uncertain}) * {uncertain}",
            }[key]

        return builder.data(key.removeprefix(MISSING), key, source)

    def predict(self, prediction: Prediction) -> bool:
        """The noise is left at zero, since a fitted row's own was learned from its outcome."""
        prediction.shared[self.sigma_name] = self.sigma.of(prediction.values)
        prediction.shared[self.noise_name] = np.zeros((1, prediction.rows.size))
        for key in (self.value, self.seen, self.error):
            prediction.shared[key] = prediction.rows[key][None]
        return True

    def unseen_loadings(self, values: np.ndarray, rows: Rows) -> dict[Channel, np.ndarray]:
        if self.widens_sigma or not rows[self.uncertain].any():
            return {}
        is_uncertain = np.broadcast_to(rows[self.uncertain] > 0, (len(values), rows.size))
        return {(self.noise_name, 0): 1.0 * is_uncertain[..., None]}

    def own_noise(self, values: np.ndarray, rows: Rows) -> dict[str, np.ndarray]:
        if not self.noise:
            return {}
        noise = np.pad(self.noise.of(values), ((0, 0), (1, 0)))
        return {self.noise_name: noise[:, rows[self.uncertain]]}

    def given_seen(self, values: Mapping[str, Any], let: Any = lambda _, x: x) -> tuple[Any, Any]:
        """The mean and sd of the true value, given its measurement."""
        keys = (self.predictor.parameter, self.sigma_name, self.value, self.seen, self.error)
        mean, sd = given_measurement(*(values[key] for key in keys))
        return let(f"{self.name}_mean", mean), let(f"{self.name}_sd", sd)

    def join(self, row: Row) -> None:
        values = row.values
        if not values.keys() >= {self.predictor.parameter, self.sigma_name, self.value}:
            return
        true, values[self.sd_name] = self.given_seen(values, row.let)
        if self.noise_name in values and not self.widens_sigma:
            true = row.let(
                f"{self.name}_true", true + values[self.sd_name] * values[self.noise_name]
            )
        for slope in (x for x in self.slopes if x.predictor.parameter in values):
            name = slope.predictor.parameter
            values[name] = values[name] + values[slope.shared_name] * true
        spread = row.pt.sqrt(values[self.sigma_name] ** 2 + values[self.error] ** 2)
        logp = row.normal_logp(values[self.value], values[self.predictor.parameter], spread)
        row.priors[self.prior_name] = values[self.seen] * logp

    def add_noise(self, row: Row) -> None:
        if self.widens_sigma:
            passed_on = row.values[self.slopes[0].shared_name] * row.values[self.sd_name]
            total = row.pt.sqrt(row.natural("sigma") ** 2 + passed_on**2)
            row.values["sigma"] = row.let("total_sd", total)

    def draw_data(
        self, arguments: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        spread = np.hypot(arguments[self.sigma_name], arguments[self.error])
        drawn = rng.normal(arguments[self.predictor.parameter], spread)
        return {self.value: (drawn * arguments[self.seen])[0]}

    def latex(self, page: notation.Page) -> None:
        name = notation.text(self.name)
        true, sigma = f"{name}^*_i", rf"\sigma_{{{name}}}"
        normal = r"\sim \operatorname{Normal}"
        errors = map(notation.in_row, self.predictor.inputs[1:])
        measured = next((f"{normal}({true}, {error})" for error in errors), f"= {true}")
        page.priors[:0] = [
            rf"{true} &{normal}(\mu^{{{name}}}_i, {sigma})",
            rf"{name}_i &{measured}, \text{{ where it is not missing}}",
        ]
        page.constants.append(notation.distributed(sigma, self.sigma))

    def bambi(self, translator: Translator) -> None:
        """The slope says what Bambi lacks."""
