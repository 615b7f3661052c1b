"""``ar(time, group)``: residuals that follow a stationary AR(1) within each group.

Residuals that are k steps apart have the correlation ``ar**k``, and each has the sd
``sigma / sqrt(1 - ar**2)``. Given its neighbours in time, a residual depends on no other. So the
joint density is a product over rows, each given the one before, and no matrix is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from pymc_glms._support.lazy import pt
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import RANGES, Domain, Prior, Uniform
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.residuals import GIVEN, ROUNDING, CorrelatedResiduals, Units, WithinUnits
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, DataSource, Prediction
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.shared.scales import Scales

_KEYS = Keys([("", "ar")], ("mu", "ar"))
_ARGUMENTS = ("time", "gr", "p", "cov", "step")
DAY = 86_400
# As a share of a step. Months, years and the days on which clocks change differ by less.
UNEVENNESS = 1 / 8


def previous_rows(time: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Each row's predecessor in its series. The first has itself."""
    order, previous = np.lexsort((time, series)), np.arange(len(time))
    follows = series[order][1:] == series[order][:-1]
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


def in_seconds(times: pd.Series) -> np.ndarray:
    """Durations, or dates since 1970, in seconds."""
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.to_timestamp()
    if not isinstance(times.iloc[0], pd.Timedelta):
        times = pd.to_datetime(times, utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")
    return times.dt.total_seconds().to_numpy()


def kalman_filter(z: Any, noise: Any, correlation: Any, order: Any) -> Any:
    """Each residual's mean and variance, given measurements `z` of it and the earlier ones."""
    from pytensor import scan

    def update(z: Any, noise: Any, correlation: Any, mean: Any, variance: Any) -> Any:
        mean, variance = correlation * mean, 1 - correlation**2 * (1 - variance)
        gain = variance / (variance + noise)
        return mean + gain * (z - mean), gain * noise

    in_order = [pt.as_tensor(x)[order] for x in (z, noise, correlation)]
    found = scan(update, in_order, [np.float64(0), np.float64(0)], return_updates=False)
    return [x[pt.argsort(order)] for x in found]


def _clock_of(variable: Expression, variables: Variables) -> str:
    if variable.column is None:
        return "numbers"
    times = variables.table.series(variable.column)
    kind = infer_dtype(times)
    if kind.startswith("timedelta"):
        return "durations"
    if kind.startswith(("date", "period")):
        return "dates in a time zone" if getattr(times.iloc[0], "tzinfo", None) else "dates"
    is_iso = kind == "string" and times.str.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?").all()
    return "dates" if is_iso else "numbers"


def _likely_steps(units: Units) -> list[float]:
    """The median gap, and the mean of those near it, which many months add up to."""
    gaps = np.diff(units.position)[units.follows[1:]]
    if not gaps.any():
        return [1.0]
    median = float(np.median(gaps[gaps > 0]))
    single = gaps[np.rint(gaps / median) == 1]
    is_calendar = single.size and ROUNDING * median < np.ptp(single) < 2 * UNEVENNESS * median
    return [median, float(single.mean())] if is_calendar else [median]


@dataclass(frozen=True)
class AutoregressionTerm(WithinUnits):
    """A row's position is its time, in steps.

    Attributes
    ----------
    clock, step
        What kind of column the times are; and one step, in its units or else in seconds.
    signed
        Whether the data can tell a negative ``ar``: all gaps are near whole steps, and some
        are odd.
    """

    function = "ar"

    step: float = 1.0
    signed: bool = True
    clock: str = "numbers"

    @classmethod
    def variables_in(cls, call: Invocation) -> tuple[Expression, ...]:
        given = call.named(_ARGUMENTS)
        if "time" not in given or given.get("p", "1") != "1" or given.get("cov", "T")[:1] != "T":
            raise ModelError(
                f"Cannot read {call.text}. Write ar(time) or ar(time, group), which is of the "
                "first order and is brms's cov = TRUE."
            )
        return cls.parse(given["time"], given.get("gr"))

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Any]]:
        time, *groups = cls.variables_in(call)
        given = call.named(_ARGUMENTS)
        step = call.option("step", given["step"]) if "step" in given else None
        if step is not None and not (isinstance(step, float) and 0 < step < np.inf):
            raise ModelError(
                f"In {call.text}, step must be a positive number: in the time's own units or, for "
                "dates, in days."
            )
        return time, {"groups": tuple(groups), "step": step}

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        term = cls(variable, options["groups"], clock=_clock_of(variable, variables))
        if step := options["step"]:
            steps = [step * (1 if term.clock == "numbers" else DAY)]
        else:
            steps = _likely_steps(Units.of(*term.encode(variables).T))
        for step in reversed(steps):
            gaps = replace(term, step=step).checked_units(variables).gaps
            if not np.any(gaps % 1) and np.any(gaps % 2):
                return replace(term, step=step)
        return replace(term, step=steps[0], signed=False)

    @property
    def slack(self) -> float:
        return UNEVENNESS if self.signed else super().slack

    def positions(self, variables: Variables) -> np.ndarray:
        if (clock := _clock_of(self.variable, variables)) != self.clock:
            raise DataError(
                f"The times in {self.variable.text!r} were fitted as {self.clock}, and here they "
                f"are not: they read as {clock}. Convert the column."
            )
        if clock == "numbers":
            return variables.numbers(self.variable) / self.step
        try:
            return in_seconds(variables.table.series(self.variable.columns[0])) / self.step
        except ValueError as error:
            raise DataError(f"Cannot read the dates in {self.variable.text!r}: {error}") from error

    @property
    def step_in_words(self) -> str:
        """Such as ``7 days``."""
        if self.clock == "numbers":
            return f"{self.step:.6g}"
        sizes = {"day": DAY, "hour": 3600, "minute": 60}
        name, size = next((x for x in sizes.items() if self.step >= x[1]), ("second", 1))
        return f"{self.step / size:.6g} {name}{'s' * (self.step != size)}"


class Autoregression(CorrelatedResiduals[AutoregressionTerm]):
    """A Markov chain, whose cost is linear in the length of a series."""

    rank, term_type = 55, AutoregressionTerm
    graph_input, reads = "ar.previous", ("ar", *GIVEN)

    def declare(self) -> list[Block]:
        domain: Domain = "autocorrelation" if self.term.signed else "positive autocorrelation"
        self.block = Block(["ar"], Section.CONSTANTS, domain, [_KEYS], may_be_zero=True)
        return [self.block]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        return [_KEYS for x in specification.parse()["mu"].specials if x.function == "ar"]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        return {self.block: [Uniform(*RANGES[self.block.domain])]}

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """Neighbours begin correlated. Over long gaps the likelihood is flat unless they are."""
        gaps = self.units(rows).gaps
        yield self.block.named(0.5 ** (1 / np.median(gaps[gaps > 0])) if gaps.any() else 0.5)

    @property
    def is_markov(self) -> bool:
        return not self.has_noise

    def describe(self) -> str:
        step, time = self.term.step_in_words, self.term.variable.text
        return f"ar is the residuals' correlation across a step of {step} in {time}"

    def predict(self, prediction: Prediction) -> bool:
        prediction.shared["ar"] = self.block.of(prediction.values)
        return True

    def whitening(self, values: np.ndarray, units: Units) -> np.ndarray:
        ar, (gaps, inverse) = self.block.of(values), np.unique(units.gaps, return_inverse=True)
        if np.any(gaps % 1) and np.any(ar < 0):
            raise DataError(
                f"Some of these times are a fraction of a step of {self.term.step_in_words} apart, "
                "and a negative 'ar', which the fit allows, has no meaning there. Keep to whole "
                "steps, or refit with priors={'ar': Uniform(0, 1)}."
            )
        correlation = np.where(gaps > 0, ar**gaps, 0.0)
        diagonal = 1 / np.sqrt(1 - np.square(correlation))
        # A unit's first row has no correlation, so the last entry of the lower band is zero.
        return np.array([diagonal[:, inverse], (-correlation * diagonal)[:, np.roll(inverse, -1)]])

    def linked(self, rows: Rows) -> Rows:
        units, steps = self.units(rows), np.empty(rows.size)
        steps[units.order] = units.gaps
        found = {"previous": previous_rows(*rows[self.key].T), "steps": steps, "order": units.order}
        return rows.replace(**{f"ar.{name}": array for name, array in found.items()})

    def pymc(self, builder: Builder) -> None:
        term = self.term

        def times(data: DataSource) -> str:
            if term.clock == "numbers":
                return data.numbers(term.variable)
            return data.define(
                "seconds", f"{data.copied(in_seconds)}({data.as_given(term.variable)})"
            )

        def previous(data: DataSource) -> str:
            arguments = f"{times(data)}, {data.series(term.groups)}"
            return data.define("previous", f"{data.copied(previous_rows)}({arguments})")

        def steps(data: DataSource) -> str:
            gaps = f"{times(data)} - {times(data)}[{previous(data)}]"
            gaps = gaps if term.step == 1 else f"({gaps}) / {term.step!r}"
            return f"np.round({gaps})" if term.signed else gaps

        def order(data: DataSource) -> str:
            return f"np.lexsort(({times(data)}, {data.series(term.groups)}))"

        builder.share("ar", builder.parameter(self.variables[0]))
        for source in (previous, steps, order) if self.has_noise else (previous, steps):
            key = f"ar.{source.__name__}"
            builder.share(key, builder.data(source.__name__, key, source))

    def marginal_sd(self, row: Row) -> Any:
        """A known standard error is that of the outcome, and not of one step's innovation."""
        sd = row.natural(self.scale)
        if self.scale == "se":
            return sd
        return row.let("residual_sd", sd / row.pt.sqrt(1 - row.values["ar"] ** 2))

    def given_earlier(self, row: Row, z: Any, sd: Any) -> tuple[Any, Any]:
        pt, values = row.pt, row.values
        steps, previous = values["ar.steps"], values["ar.previous"]
        power = values["ar"] ** pt.where(steps > 0, steps, 1)
        correlation = row.let("correlation", pt.where(steps > 0, power, 0))
        explained = correlation**2
        if self.has_noise:
            noise = (values["se"] / sd) ** 2
            filtered = row.call(kalman_filter, z, noise, correlation, values["ar.order"])
            filtered = row.let("filtered", filtered)
            z, explained = filtered[0], explained * (1 - filtered[1][previous])
        return correlation * z[previous], pt.sqrt(1 - explained)

    def latex(self, page: notation.Page) -> None:
        term, time = self.term, notation.text(self.term.variable.text)
        gap = f"|{time}_i - {time}_j|"
        if term.step != 1 or term.clock != "numbers":
            gap += f" / {notation.text(term.step_in_words)}"
        within = r", \text{ within a series}" if term.groups else ""
        sigma = r"\sigma_i" if "sigma" in self.design.predictors else r"\sigma"
        page.arguments["sigma"] = rf"{sigma} / \sqrt{{1 - \rho^2}}"
        page.priors.insert(0, rf"\operatorname{{cor}}(i, j) &= \rho^{{{gap}}}{within}")
        page.constants.append(notation.distributed(r"\rho", self.block))
